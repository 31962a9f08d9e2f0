"""Captures of signals: their maps, their windows, and the ports of transceivers."""

import pytest

from ibgold import NodeInfo, subn_get
from support.formats import (
    AXI_MAP,
    UPDATE,
    bits_of,
    clocks,
    ila,
    ila_of_symbols,
    signaltap,
    symbol_clocks,
    waves,
)
from support.specimens import FPGA_REPLY

GET = subn_get(NodeInfo, tid=FPGA_REPLY.smp.tid)
DOUBLED = FPGA_REPLY + b"\x90\xaa"
GOOD = clocks([GET, FPGA_REPLY])
BITS = bits_of(GOOD)
SYMBOL_MAP = '[dut.tx]\ndata = "tx_data"\nk = "tx_k"\nlanes = {}\n'


@pytest.fixture
def check(ibgold, saved):
    def run(content, port_map=AXI_MAP):
        options = ["--map", saved(port_map, "map.toml")] if port_map else []
        return ibgold("check", saved(content, "capture"), "--json", *options)

    return run


def rules(run):
    return [(each["rule"], each["packet"]) for each in run.json["findings"]]


def without(*roles, bits=BITS):
    return {name: width for name, width in bits.items() if name[4:] not in roles}


def test_a_finding_is_placed_by_line_and_sample_or_by_time(check, with_tools):
    samples = clocks([GET, DOUBLED])
    first = next(at for at, each in enumerate(samples) if each["tx_tvalid"])
    [found] = check(ila(samples, BITS)).json["findings"]
    assert (found["line"], found["sample"], found["time"]) == (first + 3, first, None)
    [found] = check(with_tools(waves, samples, BITS)).json["findings"]
    assert (found["line"], found["sample"], found["time"]) == (None, None, 4 + 8 * (first + 1))


@pytest.mark.parametrize("roles", [(), ("last",), ("last", "keep")], ids=str)
def test_a_window_may_open_and_close_anywhere(check, roles):
    for start in range(0, len(GOOD) // 2, 9):
        run = check(ila(GOOD[start : len(GOOD) - 20 - start // 2], without(*roles)))
        assert (run.status, {rule for rule, _ in rules(run)}) == (0, {"capture.cut-off"}), start


def test_a_short_packet_inside_the_window_is_too_short(check):
    assert rules(check(ila(clocks([GET, FPGA_REPLY[:200]]), BITS))) == [("frame.length", 2)]


def test_windows_are_not_joined(check):
    samples = GOOD[:50] + GOOD[-50:]
    assert rules(check(ila(samples, BITS, window=50))) == [
        ("capture.cut-off", 1),
        ("capture.cut-off", 2),
    ]


def test_without_keep_a_second_vcrc_is_a_warning_and_the_length_is_not_checked(check):
    run = check(ila(clocks([GET, DOUBLED]), without("keep")))
    assert (run.status, rules(run)) == (0, [("frame.spare-bytes", 2)])
    assert "frame.double-vcrc" in run.json["not_checked"][0]["rules"]
    assert rules(check(ila(GOOD, without("keep")))) == []


def test_valid_alone_frames_a_narrow_bus(check):
    samples = clocks([GET, DOUBLED, UPDATE, DOUBLED], 2, idle=0)
    run = check(ila(samples, without("keep", "last", bits=bits_of(samples, 2))))
    assert rules(run) == [("frame.double-vcrc", 2), ("frame.double-vcrc", 4)]


@pytest.mark.parametrize(("stated", "severity"), [("", "note"), ('first_byte = "lsb"', "warning")])
def test_the_crcs_decide_the_byte_order(check, stated, severity):
    run = check(ila(clocks([GET], order="big"), BITS), f'[dut.rx]\nprefix = "rx_"\n{stated}')
    assert [(each["rule"], each["severity"]) for each in run.json["findings"]] == [
        ("capture.byte-order", severity)
    ]


def test_the_guessed_map_can_be_saved_and_used(check):
    content = ila(clocks([GET, DOUBLED], order="big"), BITS)
    note, found = check(content, None).json["findings"]
    assert (note["rule"], found["rule"]) == ("capture.map", "frame.double-vcrc")
    assert check(content, note["message"].partition("\n")[2]).json["findings"] == [found]


@pytest.mark.parametrize(
    "names",
    [("rx_", "tx_"), ("u_rx/", "u_tx/"), ("h2d_", "d2h_"), ("slot_0_axis_", "slot_1_axis_")],
    ids=str,
)
@pytest.mark.parametrize("reply", [DOUBLED, bytes(290)], ids=["doubled", "zeros"])
def test_the_guess_leaves_no_stream_out_unsaid(check, names, reply):
    content = (
        ila(clocks([GET, reply]), BITS).replace("u0/rx_", names[0]).replace("u0/tx_", names[1])
    )
    run = check(content, None)
    if any(reply) or "tx" in names[1]:
        assert (run.status, run.json["packets"]) == (1, 2)
    else:
        assert f"not checked: top/{names[1]}tdata" in run.json["findings"][0]["message"]


@pytest.mark.parametrize(("idle", "found"), [(3, []), (500, [("smp.no-reply", 1)])])
def test_silence_shows_once_the_window_has_run_on(check, idle, found):
    assert rules(check(ila(clocks([GET], idle=idle), BITS))) == found


def test_a_slow_stream_may_be_cut_off_too(check):
    slow = [each for sample in GOOD for each in (sample, *[GOOD[0]] * 40)]
    assert {rule for rule, _ in rules(check(ila(slow[830:-830], without("last"))))} == {
        "capture.cut-off"
    }


def test_a_whole_packet_at_the_edge_is_not_cut_off(check):
    assert rules(check(ila(clocks([GET.edit(pkt_len=290)], idle=0), BITS))) == [("frame.length", 1)]


@pytest.mark.parametrize("roles", [(), ("last",)], ids=str)
def test_unknown_bits_in_a_packet_break_the_stream(check, roles):
    lines = ila(GOOD, without(*roles)).splitlines()
    cells = lines[60].split(",")
    lines[60] = ",".join([*cells[:3], "xxxxxxxx", *cells[4:]])
    assert rules(check("\n".join(lines)))[0] == ("stream.protocol", 1)


def test_a_direction_that_was_not_probed_is_left_out(check):
    run = check(ila(GOOD, {name: width for name, width in BITS.items() if "tx" in name}))
    assert (run.json["packets"], rules(run)) == (1, [("capture.map", None)])


def test_a_hole_in_keep_breaks_the_stream(check):
    samples = [
        each | {"tx_tkeep": 5} if at == len(GOOD) - 9 else each for at, each in enumerate(GOOD)
    ]
    assert ("stream.protocol", 2) in rules(check(ila(samples, BITS)))


def test_signaltap_may_have_two_rows_for_each_clock(check):
    doubled = [each | {"clk": level} for each in GOOD for level in (0, 1)]
    run = check(signaltap(doubled, BITS | {"clk": 1}))
    assert (run.json["packets"], rules(run)) == (2, [])


def test_a_vcd_from_a_logic_analyser_has_no_clock(check):
    codes = dict(zip(BITS, "abcdefghij", strict=True))
    lines = ["$timescale 1ps $end", *(f"$var reg {n} {codes[s]} {s} $end" for s, n in BITS.items())]
    lines.append("$enddefinitions $end")
    for at, sample in enumerate(GOOD):
        lines += [f"#{at}", *(f"b{value:b} {codes[name]}" for name, value in sample.items())]
    run = check("\n".join([*lines, ""]))
    assert (run.json["packets"], rules(run)) == (2, [])


TWICE = (
    ila(GOOD, BITS)
    .replace("top/u0/rx_tkeep", "top/u1/tx_tdata")
    .replace("top/u0/tx_tv", "top/u2/tx_tv")
)
REFUSED = [
    (
        ila(GOOD, BITS),
        '[dut.tx]\ndata = "tx_data"\nvalid = "tx_tvalid"',
        "no signal 'tx_data'; did you mean tx_tdata",
    ),
    (ila(GOOD, BITS), "[device]", "neither [dut.rx] nor [dut.tx]"),
    (
        ila(GOOD, BITS),
        '[dut.tx]\ndata = "tx_tkeep"\nvalid = "tx_tvalid"',
        "4 bits wide, not whole bytes",
    ),
    (TWICE, '[dut.tx]\nprefix = "tx_"', "may be top/u1/tx_tdata or top/u0/tx_tdata"),
    (
        ila(GOOD, BITS).replace(",ffff02f0,", ",1.00E+05,"),
        AXI_MAP,
        "a spreadsheet has rewritten it",
    ),
    (ila(GOOD, without("valid")), None, "pass --map with a file"),
    (ila(GOOD[:3], BITS), AXI_MAP, "no packet found"),
]


@pytest.mark.parametrize(
    ("content", "port_map", "cause"), REFUSED, ids=[each[2] for each in REFUSED]
)
def test_a_map_that_does_not_fit_is_refused_with_its_cause(check, content, port_map, cause):
    run = check(content, port_map)
    assert (run.status, len(run.err.splitlines())) == (2, 1)
    assert cause in run.err


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize("has_map", [True, False])
def test_packets_and_training_are_recovered_from_a_transceiver_port(check, lanes, has_map):
    run = check(ila_of_symbols([UPDATE, DOUBLED], lanes, 20), has_map and SYMBOL_MAP.format(lanes))
    training, found = run.json["findings"][-2:]
    assert training["message"] == f"tx: link up at {lanes}x, after 20 TS1 and 20 TS2."
    assert (run.status, found["rule"], found["packet"]) == (1, "frame.double-vcrc", 2)


def test_a_link_that_never_trained_has_no_packet_but_says_how_far_it_got(ibgold, saved):
    content = ila(symbol_clocks([])[:80], {"tx_data": 16, "tx_k": 2})
    run = ibgold("check", saved(content), "--map", saved(SYMBOL_MAP.format(1), "map.toml"))
    assert run.status == 2
    assert "no packet found. tx: still training at 1x: 9 TS1" in run.err


@pytest.mark.parametrize(("reset", "faults"), [(1, 0), (0, 1)])
def test_symbols_are_judged_outside_reset_and_the_finding_says_which_side(check, reset, faults):
    clocks = [each | {"rst": 0} for each in symbol_clocks([UPDATE, UPDATE])]
    clocks.insert(-9, {"tx_data": 0xFDFD, "tx_k": 3, "rst": reset})  # two EGPs with no packet
    run = check(ila(clocks, {"tx_data": 16, "tx_k": 2, "rst": 1}), SYMBOL_MAP.format(1))
    found = [each["message"] for each in run.json["findings"] if each["rule"].startswith("phy.")]
    assert [each[:4] for each in found[:1]] == ["tx: "] * faults
