"""Every RMPP rule has captures that trip it, each with a near neighbour that does not."""

import pytest

from ibgold import Severity
from ibgold.check.sa import rules as sa_rules
from ibgold.check.sa.rmpp import RMPPMonitor
from ibgold.rmpp import segments
from ibgold.sa import PathRecord, table
from support.monitors import ids_in, verdicts, watch
from support.transfers import ack, capture, carry, control, data, down, nodes, up

[ONLY], (FIRST, LAST), (A, B, C, D, E) = data(1), data(2), data(8)
VENDOR = [down(mad) for mad in segments(bytes([1, 0x30, 1, 2]).ljust(40, b"\0") + b"x" * 250)]
PATHS = [down(mad) for mad in segments(table(PathRecord, [PathRecord(preference=1)] * 3))]


def long(packet, length):
    return packet.edit(payload_length=length)


def strided(units):
    return [packet.edit(attribute_offset=units) for packet in (FIRST, LAST)]


# The packets, the number of the one to blame, and the neighbour.
CASES = {
    "rmpp.header": [
        ([it.edit(rmpp_version=2) for it in (A, B)], 1, [A.edit(rmpp_version=2, active=0)]),
        ([A.edit(rmpp_type=0)], 1, [A.edit(r_resp_time=0)]),
        ([A, ack(1, 3).edit(rmpp_status=1), down(control(4, 124), method=0x92)], 2, [A, ack(1, 3)]),
        ([A, up(control(3, 118))], 2, [A]),
    ],
    "rmpp.flags": [
        ([FIRST.edit(first=0), up(control(4, 120))], 1, [FIRST]),
        ([FIRST, LAST.edit(first=1)], 2, [FIRST, LAST]),
        ([FIRST.edit(segment_number=0), LAST.edit(segment_number=1)], 1, [FIRST, LAST]),
        ([FIRST, LAST.edit(last=0)], 2, [long(FIRST, 0), LAST.edit(last=0)]),
        ([A, B.edit(last=1), C, D, E], 2, [A, long(B, 220), C, D, E]),
        ([A, ack(1, 9), B.edit(last=1), ack(2, 9)], 3, [A, ack(1, 9), B, ack(2, 9)]),
        ([FIRST.edit(last=1), LAST], 1, [FIRST, LAST]),
    ],
    "rmpp.payload-length": [
        ([long(FIRST, 440), LAST], 1, [long(FIRST, 0), LAST]),
        ([FIRST, long(LAST, 100)], 2, [long(FIRST, 260), long(LAST, 40)]),
        ([long(LAST, 100)], 1, [LAST]),
        ([LAST, long(FIRST, 440)], 2, [LAST, FIRST]),
        ([long(FIRST, 440)], 1, [long(FIRST, 376)]),
        ([long(ONLY, 0), long(ONLY, 0)], 1, [ONLY, ONLY]),
        ([long(A, 220), B, C], 1, [A, B, C]),
        ([long(PATHS[0], 268)], 1, PATHS),
        ([long(VENDOR[0], 250), VENDOR[1]], 1, VENDOR),
        ([long(VENDOR[1], 221)], 1, [long(VENDOR[1], 220)]),
    ],
    "rmpp.ack": [
        ([A, ack(2, 1)], 2, [A, ack(1, 1)]),
        ([FIRST, ack(1, 9), LAST, ack(3, 9)], 4, [FIRST, ack(1, 9), LAST, ack(2, 9), ack(1, 9)]),
    ],
    "rmpp.window": [
        ([A, ack(1, 2), B, C, D, ack(2, 5), C, D, E], 4, [A, ack(1, 2), B, ack(2, 5), C, D, E]),
    ],
    "rmpp.early-segment": [
        ([A, B, C, D, E, ack(1, 9), ack(5, 9)], 2, [A, B, C, D, E]),
        ([A, ack(1, 2), B, C, D, E, ack(5, 9)], 4, [A, B, C, D, E, ack(5, 9)]),
        ([A, ack(1, 2), B, C], 4, [ack(1, 2), B, C]),
    ],
    "rmpp.missing-segment": [([A, B, D, E], 4, [A, B, D, E, C]), ([A, C], 2, [B, D])],
    "rmpp.ended": [
        ([A, up(control(3, 1)), up(control(3, 1))], 2, [A]),
        ([A, C, down(control(4, 126), method=0x92)], 3, [A, B]),
    ],
    "sa.attribute-offset": [
        (strided(112), 1, strided(14)),
        (strided(7), 1, strided(28)),
        (strided(0), 1, data(0)),
    ],
}


def test_every_rule_has_a_case():
    assert CASES.keys() == ids_in(sa_rules, "rmpp.", "sa.attribute")


@pytest.mark.parametrize(
    ("rule", "faulty", "at", "legal"),
    [
        pytest.param(rule, *case, id=f"{rule} {number}")
        for rule, cases in CASES.items()
        for number, case in enumerate(cases, start=1)
    ],
)
def test_a_rule_trips_alone_and_spares_its_neighbour(rule, faulty, at, legal):
    assert verdicts(RMPPMonitor(), faulty) == [(at, rule)]
    assert verdicts(RMPPMonitor(), legal) == []


@pytest.mark.parametrize("padding", [b"\0", b"\xa5"], ids=["zeros", "stale bytes"])
def test_the_field_case_is_given_the_right_lengths(padding):
    last = down(LAST.payload[:80].ljust(256, padding), payload_length=100)
    found = watch(RMPPMonitor(), [long(FIRST, 440), ack(1, 9), last, ack(2, 9), last])
    assert [(at, it.rule, it.offset, it.expected, it.actual) for at, it in found] == [
        (1, "rmpp.payload-length", 60, "264", "440"),
        (3, "rmpp.payload-length", 60, "44", "100"),
    ]
    assert {it.severity for _, it in found} == {Severity.VIOLATION}


@pytest.mark.parametrize(("size", "expected"), [(2, ["264", "44"]), (3, ["376", "156"])])
def test_the_padding_tells_how_many_records_there_are(size, expected):
    first, last = data(size)
    found = watch(RMPPMonitor(), [long(first, 440), long(last, 220)])
    assert [it.expected for _, it in found] == expected


@pytest.mark.parametrize("seed", range(4))
def test_no_part_of_a_troubled_transfer_is_a_violation(seed):
    packets = capture(carry(nodes(9), seed=seed, trouble=0.2, window=2)[2])
    views = [packets, *([it for it in packets if it.lrh.slid == lid] for lid in (1, 2))]
    for view in views:
        for cut in range(len(view)):
            found = watch(RMPPMonitor(), view[cut:]) + watch(RMPPMonitor(), view[:cut])
            assert [it for _, it in found if it.severity == Severity.VIOLATION] == []


def test_one_transaction_id_may_serve_many_transfers_cut_anywhere():
    sizes = 8, 2, 2, 12, 0, 5
    packets = [it for size in sizes for it in capture(carry(nodes(size), seed=0, window=2)[2])]
    for view in packets, [it for it in packets if it.lrh.slid == 1]:
        assert [cut for cut in range(len(view)) if watch(RMPPMonitor(), view[cut:])] == []
