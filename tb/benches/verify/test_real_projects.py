"""RTL as projects write it: file lists, several clocks, structs, interfaces, records and DPI."""

import json
import shutil
from pathlib import Path

import pytest

from cocotbext.ib import RtlFabric
from cocotbext.ib.sim.simulators import why_unusable
from cocotbext.ib.verify.jobs import Job, verify
from ibgold import NodeInfo, read_packets
from ibgold.config.file import load_config
from ibgold.fabric import tools
from ibgold.suite.plan import plan
from paths import BENCHES, EXAMPLES, ROOT, TINY_VERILOG, TINY_VHDL, needs, report

FIRST = "--test=get_node_info"
A_FEW = ["get_node_info", "second_vcrc_is_dropped", "back_pressure_changes_nothing"]
PACKED_PORTS = """
[dut]
top = "packed_ports"
sources = {sources}
reset = {{ signal = "control[1]" }}
rx = {{ data = "rx.data", keep = "rx.keep", valid = "rx.valid", last = "rx.last" }}

[dut.tx]
data = "tx[33:2]"
keep = "tx[37:34]"
last = "tx[38]"
valid = "tx[39]"
ready = "control[2]"
"""
# A queue with room for the drift of one short test stands in for an elastic buffer.
OWN_RX_CLOCK = """
module top #(parameter TRAINING_SCALE = 1) (
    input sys_clk, rx_clk, rst,
    input [15:0] rx_data, input [1:0] rx_k, output [15:0] tx_data, output [1:0] tx_k
);
  reg [17:0] queue[0:63], word = 0;
  reg [5:0] written = 0, read = 0;
  always @(posedge rx_clk) begin
    queue[written] <= {rx_k, rx_data};
    written <= rst ? 8 : written + 1;
  end
  always @(posedge sys_clk) begin
    word <= ^queue[read] === 1'bx ? 0 : queue[read];
    read <= rst ? 0 : read + 1;
  end
  ib_symbol_endpoint #(.LANES(1), .TRAINING_SCALE(TRAINING_SCALE)) u_core (
      .clk(sys_clk), .rst(rst), .rx_data(word[15:0]), .rx_k(word[17:16]), .rx_error(2'b0),
      .rx_quiet(1'b0), .tx_data(tx_data), .tx_k(tx_k),
      .s_axis_user_tvalid(1'b0), .m_axis_user_tready(1'b1), .user_capabilities(32'b0));
endmodule
"""
# The writer sees each read as a pulse of one fast clock, and its own clock is the slower.
PULSE_ACROSS = (
    "{read_seen, read_meta} <= {read_meta, read_gray};",
    """{pulse_seen, pulse_meta} <= {pulse_meta, !is_empty};
    if (pulse_seen) read_meta <= read_meta + 1'b1;
    read_seen <= gray(read_meta);""",
    "  wire is_full",
    "  logic pulse_meta = 0, pulse_seen = 0;\n  wire is_full",
)


def edit(path, *changes):
    text = Path(path).read_text()
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    Path(path).write_text(text)


def packed_ports():
    sources = [str(BENCHES / "verify" / name) for name in ("packed_ports.sv", "any_width.sv")]
    Path("ibgold.toml").write_text(PACKED_PORTS.format(sources=json.dumps(sources)))


@pytest.fixture
def two_clocks(ibgold):
    """The example here, with its package listed last, and the ibgold.toml that `init` drafts."""
    needs(why_unusable("verilator"))
    assert ibgold("example", "two_clocks", ".")[0] == 0
    Path("ibgold.toml").unlink()
    edit("top.f", "rtl/hca_pkg.sv\n", "", "hca_top.sv\n", "hca_top.sv\nrtl/hca_pkg.sv\n")
    assert ibgold("init", "top.f")[0] == 0


def test_the_examples_file_is_what_init_drafts(two_clocks):
    drafted, kept = (load_config(it / "ibgold.toml") for it in (Path(), EXAMPLES / "two_clocks"))
    assert drafted.dut == kept.dut


def test_icarus_says_that_it_has_no_interface_ports(ibgold, two_clocks):
    status, text = ibgold("verify", FIRST, "--sim=icarus")
    assert (status, "use --sim verilator" in text) == (2, True), text


@pytest.mark.long
def test_two_clocks_go_from_init_to_a_pass_and_to_active_under_opensm(ibgold, two_clocks):
    status, text = ibgold("verify", "--strict")
    assert (status, "on verilator" in text) == (0, True), text
    assert sum(each["result"] == "pass" for each in report()["tests"]) >= 78
    assert ibgold("verify", FIRST, "--waves")[0] == 0
    status, text = ibgold("check", "ibgold-results/job-1/waves.vcd", "--map", "ibgold.toml")
    assert (status, "as far as NodeInfo" in text) == (0, True), text
    needs(tools.why_unusable())
    with RtlFabric("ibgold.toml") as fabric:
        assert "Active" in fabric.run("smpquery", "portinfo", fabric.lid).stdout


@pytest.mark.long
def test_a_pulse_that_the_slower_clock_misses_is_caught_and_one_clock_would_hide_it(
    ibgold, two_clocks
):
    edit("rtl/beat_fifo.sv", *PULSE_ACROSS)
    status, text = ibgold("verify", "--stage=discover", "-x")
    assert (status, report()["findings"][0]["rule"]) == (1, "smp.no-reply"), text
    edit(
        "ibgold.toml",
        'clock = { signal = "rx_clk", mhz = 125 }',
        "",
        '"tx.clk"',
        '"tx.clk", "rx_clk"',
    )
    status, text = ibgold("verify", "--stage=discover")
    assert status == 0, text


@pytest.mark.parametrize("transactor", [True, False], ids=["transactor", "per-clock"])
def test_members_and_slices_of_packed_ports_pass(ibgold, transactor):
    packed_ports()
    job = Job(plan([], A_FEW, range(1)))
    verdict = verify(load_config(Path("ibgold.toml")), job, Path(), "icarus", transactor=transactor)
    assert [each.result for each in verdict.results] == ["pass"] * len(A_FEW)


def test_check_reads_the_same_map_in_the_waves_of_a_run(ibgold):
    packed_ports()
    assert ibgold("verify", FIRST, "--waves")[0] == 0
    status, text = ibgold("check", "ibgold-results/job-1/waves.fst", "--map", "ibgold.toml")
    assert (status, text.splitlines()[0]) == (0, "PASS: 6 packets, no violation"), text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tx[33:2]", "tx[31:0]", "tx[31:0]"),
        ("rx.data", "rx.dat", "did you mean rx.data"),
        ('"control[2]"', '"control[1]"', "control[1] is already driven as dut.reset"),
        ("[dut.tx]", '[dut.tx]\nclock = { signal = "clk", mhz = 250 }', "gives clk 250 MHz"),
    ],
)
def test_a_wrong_member_slice_or_clock_is_one_line(ibgold, old, new, message):
    packed_ports()
    edit("ibgold.toml", old, new)
    status, text = ibgold("verify", FIRST)
    assert (status, message in text, text.count("\n")) == (2, True, 1), text


def test_records_in_vhdl_pass_discover(ibgold):
    needs(why_unusable("ghdl"))
    assert ibgold("init", *sorted(TINY_VHDL.glob("*.vhd")))[0] == 0
    drafted, kept = load_config(Path("ibgold.toml")), load_config(TINY_VHDL / "records.toml")
    assert (drafted.dut.rx, drafted.dut.tx) == (kept.dut.rx, kept.dut.tx)
    status, text = ibgold("verify", "--stage", "discover")
    assert (status, "21 passed" in text) == (0, True), text


@pytest.mark.parametrize("library", ["-y lib +libext+.v", "-v lib/guid_rom.v"])
def test_a_library_of_a_file_list_is_searched_and_followed(ibgold, library):
    source = (TINY_VERILOG / "tiny_hca.v").read_text()
    Path("tiny_hca.v").write_text(source.replace("endmodule", "guid_rom u_rom ();\nendmodule"))
    Path("top.f").write_text(f"{library}\ntiny_hca.v\n")
    Path("lib").mkdir()
    for word in ("apple", "berry"):
        Path("lib/guid_rom.v").write_text(f'module guid_rom; initial $display("{word}"); endmodule')
        assert ibgold("init", "top.f", "--force")[0] == 0
        assert ibgold("verify", FIRST)[0] == 0
        assert word in Path("ibgold-results/job-1/run.log").read_text()


@pytest.mark.long
def test_dpi_in_c_is_compiled_and_built_again_when_its_header_changes(ibgold):
    needs(why_unusable("verilator"))
    shutil.copy(TINY_VERILOG / "tiny_hca.v", ".")
    shim = 'import "DPI-C" function longint guid();\n  wire [319:0] NODE_INFO'
    edit("tiny_hca.v", "localparam [319:0] NODE_INFO", shim, "GUID, GUID", "guid(), guid()")
    Path("guid.c").write_text('#include "guid.h"\nlong long guid(void) { return GUID; }\n')
    Path("top.f").write_text("tiny_hca.v\nguid.c\n")
    assert ibgold("init", "top.f")[0] == 0
    for guid in (41, 42):
        Path("guid.h").write_text(f"#define GUID {guid}\n")
        status, text = ibgold("verify", FIRST)
        assert status == 0, text
        assert read_packets("ibgold-results/packets.pcap")[1].attribute(NodeInfo).node_guid == guid
    assert "only for --sim verilator" in ibgold("verify", FIRST, "--sim=icarus")[1]


@pytest.mark.long
def test_an_array_of_interfaces_with_a_parameter_and_a_clock_that_the_device_makes(ibgold):
    needs(why_unusable("verilator"))
    sources = [BENCHES / "verify" / name for name in ("interface_ports.sv", "any_width.sv")]
    assert ibgold("init", *sources, "-Prx.BYTES=3", "-Ptx.BYTES=3")[0] == 0
    dut = load_config(Path("ibgold.toml")).dut
    assert (dut.rx.keep, dut.tx.clock.signal) == ("rx[0].tkeep", "tx_clk_out")
    edit("ibgold.toml", "[dut.rx]", '[dut.rx]\nclock = { signal = "tx_clk_out", mhz = 125 }')
    status, text = ibgold("verify", *(f"--test={name}" for name in A_FEW), "--strict")
    assert (status, "3 passed" in text) == (0, True), text


def test_a_transceivers_receiver_may_have_a_clock_of_its_own(ibgold):
    Path("top.sv").write_text(OWN_RX_CLOCK)
    assert ibgold("init", ROOT / "hdl/files.f", "top.sv")[0] == 0
    assert load_config(Path("ibgold.toml")).dut.rx.clock.signal == "rx_clk"
    edit(
        "ibgold.toml",
        "training = 1000",
        "training = 10000",
        "TRAINING_SCALE = 1000",
        "TRAINING_SCALE = 10000",
    )
    status, text = ibgold("verify", FIRST, "--strict")
    assert status == 0, text
