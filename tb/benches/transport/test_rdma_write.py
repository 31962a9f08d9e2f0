"""The example that streams by RDMA Write: under the stage, under OpenSM, and with faults in it."""

import json
import shutil

import pytest

from cocotbext.ib import simulate
from cocotbext.ib.sim.simulators import why_unusable
from ibgold.fabric import tools
from paths import BENCHES, EXAMPLES, needs

EXAMPLE = EXAMPLES / "rdma_write"
# Each is the rule that must name it, the text that is right, and the text that takes its place.
FAULTS = {
    "the PSN stands still": ("rc.psn", "psn = first_psn + next;", "psn = first_psn;"),
    "the PSN counts messages": ("rc.psn", "first_psn + next;", "first_psn + next / PER_MESSAGE;"),
    "the PSN skips": ("rc.psn", "first_psn + next;", "first_psn + 2 * next;"),
    "the PSN wraps at 16 bits": (
        "rc.psn",
        "psn = first_psn + next;",
        "psn = {first_psn[23:16], first_psn[15:0] + next[15:0]};",
    ),
    "a retry has new data": (
        "rc.psn",
        "in_buffer = filled - oldest",
        "in_buffer = filled - next + (next == highest ? 0 : next - highest + 1)",
    ),
    "a retry starts a message": (
        "rc.psn",
        "is_first = next % PER_MESSAGE == 0;",
        "is_first = next % PER_MESSAGE == 0 || next == oldest && next != highest;",
    ),
    "the Last is a Middle": (
        "rc.opcode-order",
        "is_last ? WRITE_LAST :",
        "is_last ? WRITE_MIDDLE :",
    ),
    "a Middle is a Send's": ("rc.opcode-order", "WRITE_MIDDLE = 8'h07", "WRITE_MIDDLE = 8'h01"),
    "DMALen is that of one packet": ("rc.length", "DMA_LEN = PER_MESSAGE * MTU", "DMA_LEN = MTU"),
    "DMALen has its bytes swapped": (
        "rc.nak",
        "header = DMA_LEN",
        "header = swapped(DMA_LEN)",
    ),
    "PadCnt is not 0": ("rc.length", "{opcode, 8'h00,", "{opcode, 8'h10,"),
    "TVer is not 0": ("rc.header", "{opcode, 8'h00,", "{opcode, 8'h01,"),
    "DestQP is its own": ("rc.header", "{8'd0, host_qpn}", "{8'd0, own_qpn}"),
    "the P_Key is 0": ("rc.header", "8'h00, 16'hFFFF}", "8'h00, 16'h0000}"),
    "the R_Key has its bytes swapped": ("rc.nak", "header = r_key", "header = swapped(r_key)"),
    "the address leaves the ring": ("rc.nak", " * MTU % RING", " * MTU"),
    "it never asks for an ACK": ("rc.no-ack", "{ack_req, 7'd0, psn}", "{8'd0, psn}"),
    "it takes no ACK": ("rc.no-ack", "rx_word[23:0] == own_qpn", "rx_word[23:0] == host_qpn"),
    "it has no timer": ("rc.retry", "has_expired = timer == TIMEOUT", "has_expired = 0"),
    "a NAK covers its own PSN": ("rc.retry", "+ {23'd0, is_ack}", "+ 1"),
    "it takes an ACK for any QP": ("rc.retry", " && rx_word[23:0] == own_qpn", ""),
    "it takes an ACK with an old PSN": ("rc.psn", " && distance < in_flight", ""),
}
QUICK = {"the PSN skips", "a retry has new data", "it has no timer"}
FLAWS = {
    "it ignores a NAK": (
        "if (syndrome == NAK_SEQUENCE) must_go_back <= 1'b1;",
        "if (syndrome == NAK_SEQUENCE) {timer} <= 0;",
    ),
    "it goes on after a fatal NAK": ("else if (!is_ack) failed <= 1'b1;", ""),
}


def verify_writer(ibgold, tmp_path, right, wrong, *options):
    text = (EXAMPLE / "rdma_writer.v").read_text()
    assert text.count(right) == 1
    # writer.toml holds the samples constant, and a packet with the wrong ones must show.
    text = text.replace(right, wrong).replace("<= sample;", "<= {filled, fill_word};")
    (tmp_path / "rdma_writer.v").write_text(text)
    shutil.copy(EXAMPLE / "writer.toml", tmp_path)
    status, output = ibgold("verify", "writer.toml", "--json", *options)
    return status, json.loads(output)


def test_the_writer_passes(ibgold, tmp_path):
    status, report = verify_writer(ibgold, tmp_path, "endmodule", "endmodule", "--strict")
    passed = [each["name"] for each in report["tests"] if each["result"] == "pass"]
    assert (status, report["findings"], len(passed)) == (0, [], 6)
    assert report["coverage"]["requests out"]["PSN wrapped"]


@pytest.mark.parametrize(
    "name", [pytest.param(it, marks=() if it in QUICK else pytest.mark.long) for it in FAULTS]
)
def test_a_planted_fault_is_named(ibgold, tmp_path, name):
    rule, *change = FAULTS[name]
    status, report = verify_writer(ibgold, tmp_path, *change, "-x")
    first = report["findings"][0]
    assert (status, first["rule"], first["severity"]) == (1, rule, "violation"), first["message"]


@pytest.mark.long
@pytest.mark.parametrize("name", FLAWS)
def test_a_flaw_that_a_real_peer_survives_is_only_a_warning(ibgold, tmp_path, name):
    status, report = verify_writer(ibgold, tmp_path, *FLAWS[name])
    assert (status, {each["rule"] for each in report["findings"]}) == (0, {"rc.retry"})


def test_a_link_partner_offers_the_golden_host(build_dir):
    needs(why_unusable("icarus"))
    simulate(
        EXAMPLE / "writer.toml", [BENCHES / "transport/link_partner_bench.py"], build_dir=build_dir
    )


@pytest.mark.long
def test_the_whole_endpoint_passes_the_stage(ibgold):
    needs(why_unusable("verilator"))
    options = "--sim", "verilator", "--stage", "transport", "--strict"
    status, output = ibgold("verify", EXAMPLE / "ibgold.toml", *options)
    assert (status, "6 passed" in output) == (0, True), output


@pytest.mark.long
def test_opensm_brings_it_up_and_it_writes_256_kb_over_a_lossy_cable(build_dir):
    needs(why_unusable("verilator") or tools.why_unusable())
    benches = [EXAMPLE / "bench.py"]
    simulate(
        EXAMPLE / "ibgold.toml",
        benches,
        simulator="verilator",
        build_dir=build_dir,
        transactor=True,
    )
