"""The watcher, on symbols that are written out here and owe nothing to the model's transmitter."""

import random

import pytest

from ibgold import check_packet
from ibgold.check.phy import rules as phy_rules
from ibgold.check.phy.monitor import ReceivedPacket, SymbolFinding, SymbolMonitor
from ibgold.check.rule import Rule
from ibgold.wire.symbols import BAD, COM, EBP, EGP, PAD, QUIET, SDP, SKP, SLP
from support.specimens import FPGA_REPLY, LINK_PACKET

REPLY = SDP + FPGA_REPLY.decode("latin-1") + EGP
UPDATE = SLP + LINK_PACKET.decode("latin-1") + EGP
NUMBERS = "\0\1\2\4"


def ts(body, count, numbers=NUMBERS):
    return [(COM + number + body * 14) * count for number in numbers]


def alike(symbols):
    return [symbols] * 4


def idle(count):
    return alike(random.Random(count).randbytes(count).decode("latin-1"))


TS1, TS2, SKIP = ts("\x4a", 10), ts("\x45", 16), alike(COM + 3 * SKP)
STOPPED = [lane[:9].ljust(16, "\0") for lane in TS1]
TRAINING = [TS1, SKIP, TS1, TS2, idle(40)]
TRAFFIC = [REPLY, UPDATE, idle(41), SKIP, REPLY, idle(42)]


def cable(parts, width=4, skew=(0, 0, 0, 0)):
    """A part is a list with each lane's symbols, or a string to deal out."""
    lanes = [QUIET * each for each in skew[:width]]
    for part in parts:
        for lane in range(width):
            lanes[lane] += part[lane::width] if isinstance(part, str) else part[lane]
    return [lane[: min(map(len, lanes))] for lane in lanes]


def watched(lanes, step=2):
    watch, seen = SymbolMonitor(len(lanes)), []
    for at in range(0, len(lanes[0]), step):
        seen += watch.feed([lane[at : at + step] for lane in lanes], 4 * at, 4)
    seen += watch.finish()
    packets = [each for each in seen if isinstance(each, ReceivedPacket)]
    return (
        packets,
        [each.finding for each in seen if isinstance(each, SymbolFinding)],
        watch.progress,
    )


@pytest.mark.parametrize("before", [(0, 1, 2, 6), (6, 0, 3, 0), (0, 6, 6, 6)], ids=str)
@pytest.mark.parametrize("after", [(6, 0, 0, 0), (1, 5, 0, 6), (3, 6, 1, 0)], ids=str)
def test_a_reset_may_bring_another_skew(before, after):
    runs = cable([TS1], skew=before), alike("\0" * 70), cable([*TRAINING, *TRAFFIC], skew=after)
    packets, found, progress = watched([lane.replace(QUIET, "\0") for lane in cable(runs)])
    assert (len(packets), found, progress[:13]) == (3, [], "link up at 4x")


@pytest.mark.parametrize("step", [1, 2, 4, 5000])
@pytest.mark.parametrize("width", [1, 4])
def test_packets_come_back_with_their_times(width, step):
    packets, found, progress = watched(cable([*TRAINING, *TRAFFIC], width, (3, 0, 6, 1)), step)
    start = 4 * (3 + 36 * 16 + 4 + 40)
    assert packets[:2] == [
        ReceivedPacket(FPGA_REPLY, start),
        ReceivedPacket(LINK_PACKET, start + 4 * 292 // width, link_packet=True),
    ]
    assert (len(packets), found) == (3, [])
    assert progress == f"link up at {width}x, after 20 TS1 and 16 TS2"


@pytest.mark.parametrize(
    ("width", "skew"), [(1, (0,)), (4, (0, 0, 0, 0)), (4, (6, 0, 3, 5)), (4, (0, 6, 6, 1))]
)
def test_a_capture_may_begin_and_end_anywhere(width, skew):
    lanes = cable([ts("\x4a", 3), SKIP, ts("\x45", 8), idle(40), *TRAFFIC], width, skew)
    for at in range(len(lanes[0])):
        for part in ([lane[at:] for lane in lanes], [lane[:at] for lane in lanes]):
            packets, found, _ = watched(part, 64)
            assert {each.rule for each in found} <= {"phy.skew-assumed"}, at
            assert found or all(p.cut_off or p.data in (FPGA_REPLY, LINK_PACKET) for p in packets)


@pytest.mark.parametrize("around", [idle(60), 5 * "\0\1\2\3\4\5\6\7"], ids=["idle", "a VCRC"])
def test_the_skew_shows_even_where_there_is_no_comma(around):
    lanes = cable([around, REPLY, around], skew=(2, 6, 0, 1))
    packets, found, progress = watched([lane[8:] for lane in lanes])
    assert ([each.data for each in packets], found, progress) == ([FPGA_REPLY], [], "link up at 4x")


@pytest.mark.parametrize("start", [[], TRAINING], ids=["up", "training"])
@pytest.mark.parametrize("dead", [QUIET, BAD, "\0"], ids=["quiet", "errors", "zeros"])
def test_a_1x_link_on_a_port_of_four_lanes(dead, start):
    [lane] = cable([*start, *TRAFFIC], 1)
    packets, found, progress = watched([lane, *[dead * len(lane)] * 3])
    assert (len(packets), found) == (3, [])
    assert progress.startswith("link up at 1x")


@pytest.mark.parametrize("width", [1, 4])
def test_a_second_vcrc_is_left_for_the_checker_to_name(width):
    doubled = REPLY[:-1] + "\x90\xaa" + EGP + 2 * PAD
    [packet], found, _ = watched(cable([*TRAINING, doubled, idle(30)], width))
    assert found == []
    assert [each.rule for each in check_packet(packet.data)] == ["frame.double-vcrc"]


@pytest.mark.parametrize(
    "rest", [[], [TS1], [alike(QUIET * 40)]], ids=["the end", "a retrain", "no signal"]
)
def test_a_packet_that_is_cut_off_is_no_fault(rest):
    [packet], found, _ = watched(cable([*TRAINING, REPLY[:100], *rest]))
    assert (packet.data, packet.cut_off, found) == (FPGA_REPLY[:99], True, [])


def test_ebp_is_told():
    [packet], found, _ = watched(cable([*TRAINING, REPLY[:-1] + EBP]))
    assert (packet.bad, found) == (True, [])


@pytest.mark.parametrize(
    ("parts", "progress"),
    [
        ([TS1], "still training at 4x: 9 TS1, ending in TS1"),
        ([TS1, alike(QUIET * 50)], "still training at 4x: 10 TS1, ending in silence"),
        ([TS1, TS2], "still training at 4x: 10 TS1 and 15 TS2, ending in TS2"),
        (TRAINING, "trained as far as idle at 4x, after 20 TS1 and 16 TS2"),
        ([*TRAFFIC, TS1], "link was up, then still training at 4x: 9 TS1, ending in TS1"),
        ([alike("\0" * 99)], "no training set or packet, only data symbols"),
        ([alike(BAD * 99)], "no training set or packet, only coding errors"),
    ],
)
def test_progress(parts, progress):
    assert watched(cable(parts))[1:] == ([], progress)


def corrupted(at, symbol):
    return REPLY[:at] + symbol + REPLY[at + 1 :]


def swapped(lanes):
    return ["".join(lane[at : at + 2][::-1] for at in range(0, len(lane), 2)) for lane in lanes]


def up(*parts):
    return [*TRAINING, UPDATE, idle(50), *parts, idle(51), *TRAFFIC]


# The rule, words of its finding, the faulty symbols, and their legal neighbour.
CASES = [
    ("phy.coding", "after 19 bytes", up(corrupted(20, BAD)), up(corrupted(20, "\xfe"))),
    ("phy.delimiter", "no end delimiter", up(corrupted(291, "\0")), up(corrupted(291, EBP))),
    ("phy.delimiter", "without its K flag", up(corrupted(291, "\xfd")), up(REPLY)),
    ("phy.delimiter", "no start delimiter", up(corrupted(0, "\xfb")), up(REPLY, REPLY)),
    ("phy.delimiter", "broken by PAD", up(corrupted(50, PAD)), up(corrupted(50, "\xf7"))),
    ("phy.delimiter", "an ordered set", up(REPLY[:8], SKIP, REPLY[8:]), up(REPLY, SKIP)),
    ("phy.symbol", "Lane 0 has K28.1", up(alike("\u013c" * 99)), up(alike("\x3c" * 99))),
    ("phy.symbol", "Lane 2 has a coding error", up(f"aa{BAD}a"), [alike(BAD * 99), *up()]),
    ("phy.training-set", "inverted", [ts("\xb5", 9)], [TS1]),
    ("phy.training-set", "reverse order", [TS1[::-1]], [TS1]),
    ("phy.training-set", "wrong order", [swapped(TS1)], [TS2]),
    ("phy.training-set", "lane 3", [ts("\x4a", 9, "\0\1\2\3")], [ts("\x4a", 1, "\0\1\2\3"), TS1]),
    ("phy.training-set", "K flag is low", [[s.replace(COM, "\xbc") for s in TS1]], [idle(160)]),
    ("phy.training-set", "4A 00", [STOPPED, idle(40)] * 4, [TS1, STOPPED, alike("\0" * 40)] * 4),
    ("phy.sequence", "only 7", [TS1, ts("\x45", 7), *TRAFFIC], [TS1, ts("\x45", 8), *TRAFFIC]),
    ("phy.lanes", "starts on lane 2", up("ab" + REPLY + "cd"), up("abcd" + REPLY)),
    ("phy.lanes", "lane 2", [[*TS1[:2], QUIET * 160, TS1[3]]], [[TS1[0], *[QUIET * 160] * 3]]),
    ("phy.lanes", "changed", up(["", "a", "", ""], SKIP), up(["a"] * 4, SKIP)),
    ("phy.lanes", "missing from lane 3", up([*SKIP[:3], "abcd"]), up(SKIP, SKIP)),
    ("phy.skip", "6 SKP", up(alike(COM + 6 * SKP)), up([COM + n * SKP for n in (1, 5, 2, 3)])),
    ("phy.skip", "No skip set", up(idle(9000)), up(idle(4500), SKIP, idle(4500))),
    ("phy.skip", "No skip set", [*TRAINING, idle(9000)], [idle(9000)]),
    ("phy.skew-assumed", "none was assumed", [corrupted(9, "a")], [corrupted(9, "a"), REPLY]),
]


@pytest.mark.parametrize(
    ("rule", "words", "faulty", "legal"), CASES, ids=[" ".join(case[:2]) for case in CASES]
)
def test_a_rule_trips_once_and_spares_its_neighbour(rule, words, faulty, legal):
    found = watched(cable(faulty), 64)[1]
    assert [each.rule for each in found] == [rule]
    assert words in found[0].message + found[0].cause
    assert watched(cable(legal), 64)[1] == []


def test_every_rule_has_a_case():
    rules = {each.id for each in vars(phy_rules).values() if isinstance(each, Rule)}
    of_the_suite = {"phy.no-link", "phy.retrain", "phy.bad-end"}  # see tb/benches
    assert {case[0] for case in CASES} == rules - of_the_suite


@pytest.mark.parametrize("seed", range(20))
def test_any_symbols_are_borne_and_how_they_are_fed_changes_nothing(seed):
    rng = random.Random(seed)
    pieces = [COM, SKP, SDP, SLP, EGP, EBP, BAD, QUIET, "\0", "\x4a" * 14, TS1[0][:16], "abc"]
    lanes = ["".join(rng.choices(pieces, k=300))[:500] for _ in range(4)][: 1 + seed % 2 * 3]
    assert watched(lanes, 1)[0] == watched(lanes, 500)[0]
