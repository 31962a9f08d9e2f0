"""Each rule of the connections has packets that trip it, and near neighbours that do not.

The packets are packed here, with no help from the golden host.
"""

import struct
from dataclasses import replace

import pytest

from ibgold import Packet
from ibgold.check.record import Record
from ibgold.check.transport import flow, monitor
from ibgold.mad import cm
from ibgold.mad.datagram import MAD, Method, MgmtClass
from ibgold.mad.requests import mad_packet
from support.network import checked, serious
from support.specimens import DATA

A, B, QP_A, QP_B = 4, 9, 0x40, 0x90  # LIDs, and the queue pair at each
MTU, WRAP = 256, 1 << 24
SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND = 0, 1, 2, 4
FIRST, MIDDLE, LAST, ONLY = 6, 7, 8, 10
R_FIRST, R_MIDDLE, R_LAST, R_ONLY = 13, 14, 15, 16
UC = 0x20


def packet(opcode, psn, rest=b"", *, back=False, asks=True, qp=None, flags=None):
    pad = -len(rest) % 4
    qp, flags = qp or (QP_A if back else QP_B), pad << 4 if flags is None else flags
    body = struct.pack(">BBHII", opcode, flags, 0xFFFF, qp, asks << 31 | psn % WRAP) + rest
    lids = (A, B) if back else (B, A)
    lrh = struct.pack(">4H", 2, lids[0], (len(body) + pad) // 4 + 3, lids[1])
    return Packet.seal(lrh + body + bytes(pad))


def reth(length, at=0):
    return struct.pack(">QII", 0x1000 + at, 5, length)


def send(psn, data=b"data", **options):
    return packet(SEND, psn, data, **options)


def write(psn, length, service=0):
    """All its packets."""
    if length <= MTU:
        return [packet(ONLY + service, psn, reth(length) + bytes(length))]
    *middles, last = range(MTU, length, MTU)
    return [
        packet(FIRST + service, psn, reth(length) + bytes(MTU)),
        *(packet(MIDDLE + service, psn + at // MTU, bytes(MTU)) for at in middles),
        packet(LAST + service, psn + last // MTU, bytes(length - last)),
    ]


def read(psn, length, at=0):
    return packet(12, psn, reth(length, at))


def data(opcode, psn, size):
    return packet(opcode, psn, bytes(4 * (opcode != R_MIDDLE) + size), back=True, asks=False)


def ack(psn, syndrome=0x1F, **options):
    return packet(17, psn, bytes([syndrome, 0, 0, 0]), back=True, asks=False, **options)


def add(psn, at=0):
    return packet(20, psn, struct.pack(">QIQQ", 0x1000 + at, 5, 1, 0))


def result(psn, value):
    return packet(18, psn, struct.pack(">IQ", 0, value), back=True, asks=False)


def cm_packet(message, *, back=False):
    header = MAD(mgmt_class=MgmtClass.COM_MGT, method=Method.SEND, attribute_id=message.ID)
    slid, dlid = (B, A) if back else (A, B)
    return mad_packet(header.replace(data=message.pack()).pack(), slid=slid, dlid=dlid)


# A sends from PSN 1000, and B from 5000000.
REQ = cm_packet(cm.REQ(local_comm_id=1, local_qpn=QP_A, starting_psn=5_000_000, path_mtu=1))
REP = cm_packet(
    cm.REP(local_comm_id=2, remote_comm_id=1, local_qpn=QP_B, starting_psn=1000), back=True
)
CM = [REQ, REP, cm_packet(cm.RTU(local_comm_id=1, remote_comm_id=2))]
DREQ = cm_packet(cm.DREQ(local_comm_id=1, remote_comm_id=2, remote_qpn=QP_B))
W = write(10, 700)
RESPONSE = [data(R_FIRST, 10, MTU), data(R_MIDDLE, 11, MTU), data(R_LAST, 12, 188)]
V, WARN = "violation", "warning"

# Each has the rule, its severity, packets that break it, and packets that do not.
CASES = {
    "a PSN is used twice": ("rc.psn", V, [send(1), send(1, b"else")], [send(1), send(1)]),
    "for another kind": ("rc.psn", V, [*W, send(11)], [*W, W[1], W[2], send(13)]),
    "for another address": ("rc.psn", V, [read(1, 8), read(1, 8, 4)], [read(1, 8), read(1, 4)]),
    "a Write's data changes": (
        "rc.psn",
        WARN,
        [*write(1, 4), packet(ONLY, 1, reth(4) + b"else")],
        [*write(1, 4), packet(ONLY, 1, reth(4) + bytes(4), asks=False)],
    ),
    "a Read takes too few PSNs": (
        "rc.psn",
        V,
        [read(10, 700), *RESPONSE, send(12)],
        [read(10, 700), *RESPONSE, send(13)],
    ),
    "which only its response shows": (
        "rc.psn",
        V,
        [read(10, 700), send(11), *RESPONSE],
        [read(10, 700), send(11), data(R_ONLY, 10, 700)],
    ),
    "or the largest MTU": ("rc.psn", V, [read(1, 5000), send(2)], [read(1, 5000), send(3)]),
    "a Read inside a Read": (
        "rc.psn",
        V,
        [read(10, 700), RESPONSE[0], read(11, 700, 700)],
        [read(10, 700), RESPONSE[0], read(11, 444, 256), *RESPONSE[1:]],
    ),
    "the PSN wraps": (
        "rc.psn",
        WARN,
        [send(WRAP - 1), send(1)],
        [send(WRAP - 1), send(0), send(1), ack(1)],
    ),
    "a gap is never filled": ("rc.psn", WARN, [send(1), send(3)], [send(1), send(3), send(2)]),
    "nor acknowledged": (
        "rc.psn",
        WARN,
        [send(1), ack(1), send(3)],
        [send(1), ack(1), send(3), ack(3)],
    ),
    "it jumps far back": ("rc.psn", WARN, [send(0xFFFF), send(0)], [send(9), send(0)]),
    "an ACK is ahead": ("rc.psn", WARN, [send(1), ack(2)], [send(1), ack(2), send(2)]),
    "a NAK is inside a Read": (
        "rc.psn",
        V,
        [read(10, 700), *RESPONSE, send(13), ack(11, 0x60)],
        [read(10, 700), *RESPONSE, send(13), ack(13, 0x60), send(13), ack(13)],
    ),
    "on UC the PSN stands still": (
        "rc.psn",
        V,
        [write(10, 700, UC)[0], packet(MIDDLE + UC, 10, bytes(MTU))],
        [packet(SEND + UC, 10, b"data"), packet(SEND + UC, 10, b"else")],
    ),
    "it starts with its own PSN": ("rc.psn", V, [*CM, send(5_000_000)], [*CM, send(1000)]),
    "or before the agreed one": ("rc.psn", WARN, [*CM, send(999)], [*CM, send(1001), send(1000)]),
    "no Last": ("rc.opcode-order", V, [W[0], send(11)], [W[0], send(13), W[1], W[2]]),
    "no First": ("rc.opcode-order", V, [send(10), W[1]], [W[1], W[2]]),
    "no First after the CM": (
        "rc.opcode-order",
        V,
        [*CM, packet(SEND_LAST, 1000, b"data")],
        [*CM, packet(SEND_LAST, 1001, b"data"), packet(SEND_FIRST, 1000, bytes(MTU))],
    ),
    "a Send inside a Write": (
        "rc.opcode-order",
        V,
        [W[0], packet(SEND_MIDDLE, 11, bytes(MTU))],
        [packet(SEND_FIRST, 10, bytes(MTU)), packet(SEND_MIDDLE, 11, bytes(MTU))],
    ),
    "a late packet does not fit": (
        "rc.opcode-order",
        V,
        [W[0], W[2], send(11)],
        [W[0], W[2], W[1]],
    ),
    "on UC too": (
        "rc.opcode-order",
        V,
        [write(10, 700, UC)[0], packet(SEND + UC, 11)],
        [write(10, 700, UC)[0], packet(SEND + UC, 13)],
    ),
    "a Middle ends a Write": (
        "rc.opcode-order",
        V,
        [write(10, 512)[0], packet(MIDDLE, 11, bytes(MTU))],
        write(10, 512),
    ),
    "a response starts with a Middle": (
        "rc.opcode-order",
        V,
        [send(9), read(10, 700), data(R_MIDDLE, 10, MTU)],
        [read(10, 700), data(R_MIDDLE, 10, MTU)],
    ),
    "a First is inside a response": (
        "rc.opcode-order",
        WARN,
        [read(10, 700), RESPONSE[0], data(R_FIRST, 11, MTU)],
        [read(10, 700), RESPONSE[0], read(11, 444, 256), data(R_FIRST, 11, MTU)],
    ),
    "a Send gets a Read's response": (
        "rc.opcode-order",
        V,
        [*CM, send(1000), data(R_ONLY, 1000, 4)],
        [*CM, read(1000, 4), data(R_ONLY, 1000, 4), ack(1000)],
    ),
    "or an atomic's": (
        "rc.opcode-order",
        V,
        [*CM, send(1000), result(1000, 1)],
        [*CM, add(1000), result(1000, 1)],
    ),
    "a First is short": (
        "rc.length",
        V,
        [packet(SEND_FIRST, 1, bytes(252))],
        [packet(SEND_FIRST, 1, bytes(512))],
    ),
    "the MTU changes": (
        "rc.length",
        V,
        [*W, packet(SEND_FIRST, 13, bytes(512))],
        [*W, send(13, bytes(256))],
    ),
    "it is not the CM's": (
        "rc.length",
        V,
        [*CM, send(1000), send(1001, bytes(257))],
        [send(1000), send(1001, bytes(257))],
    ),
    "no MTU is that large": (
        "rc.length",
        V,
        [send(0), send(1, bytes(4097))],
        [send(0), send(1, bytes(4096))],
    ),
    "a Last is empty": ("rc.length", V, [packet(SEND_LAST, 1)], [send(1, b"")]),
    "an Only is not its DMALen": (
        "rc.length",
        V,
        [packet(ONLY, 1, reth(5) + bytes(8))],
        write(1, 5),
    ),
    "a First is all of its DMALen": (
        "rc.length",
        V,
        [packet(FIRST, 1, reth(MTU) + bytes(MTU))],
        write(1, MTU + 1),
    ),
    "a Last is not the rest": (
        "rc.length",
        V,
        [W[0], packet(LAST, 12, bytes(192)), W[1]],
        [W[0], W[2], W[1]],
    ),
    "a Last comes too soon": ("rc.length", V, [W[0], packet(LAST, 11, bytes(MTU))], W),
    "a response is short": (
        "rc.length",
        V,
        [read(1, 9), data(R_ONLY, 1, 8)],
        [read(1, 9), data(R_ONLY, 1, 9)],
    ),
    "a Read has a payload": ("rc.length", V, [packet(12, 1, reth(4) + bytes(4))], [read(1, 4)]),
    "a RETH is missing": ("rc.length", V, [packet(ONLY, 1, bytes(8))], write(1, 0)),
    "TVer": ("rc.header", V, [send(0), send(1, flags=1)], [send(0), send(1, flags=0xC0)]),
    "a reserved syndrome": ("rc.header", V, [send(1), ack(1, 0x40)], [send(1), ack(1, 0x00)]),
    "an unaligned atomic": ("rc.atomic", V, [add(1, 4)], [add(1, 8)]),
    "an atomic is executed twice": (
        "rc.atomic",
        V,
        [add(1), result(1, 7), add(1), result(1, 8)],
        [add(1), result(1, 7), add(1), result(1, 7)],
    ),
    "a NAK is ignored": ("rc.nak", WARN, [*W, ack(11, 0x60)], [*W, ack(11, 0x60), W[1], W[2]]),
    "an RNR NAK never ends": (
        "rc.nak",
        WARN,
        [send(1), ack(1, 0x21)] * 4,
        [*[send(1), ack(1, 0x21)] * 20, send(1), ack(1)],
    ),
    "a fatal NAK": ("rc.nak", WARN, [*W, ack(10, 0x62), *W, *W, *W], [*W, ack(12)]),
    "even with no request in sight": (
        "rc.nak",
        WARN,
        [ack(5), ack(6, 0x61)],
        [ack(5), ack(6, 0x60), ack(6)],
    ),
    "no answer": ("rc.no-ack", WARN, [send(1)] * 8, [*[send(1)] * 8, send(2)]),
    "no answer yet": (
        "rc.no-ack",
        WARN,
        [send(0), ack(0), *[send(1)] * 3],
        [send(0), ack(0), *[send(1)] * 2],
    ),
    "the peer falls silent": (
        "rc.no-ack",
        V,
        [send(9), ack(9), *W * 8],
        [send(9), ack(9), *W * 8, ack(12)],
    ),
    "or never speaks": (
        "rc.no-ack",
        V,
        [*CM, *[send(1000)] * 8, DREQ],
        [*CM, send(1000), DREQ, *[send(1000)] * 8],
    ),
    "its ACKs are not taken": ("rc.no-ack", V, [send(1), ack(1)] * 8, [send(1), ack(1)] * 3),
    "another service": ("cm.mismatch", V, [*CM, packet(SEND + UC, 1000)], [*CM, send(1000)]),
    "another QP": ("cm.mismatch", WARN, [*CM, send(1000, qp=QP_A)], [*CM, send(77, qp=QP_A)]),
    "an ACK to another QP": (
        "cm.mismatch",
        WARN,
        [*CM, send(1000), ack(1000, qp=QP_B)],
        [*CM, send(1000), ack(77, qp=QP_B)],
    ),
}


def records(packets, times=None):
    times = times or range(1000, 1000 * len(packets) + 1, 1000)
    return [
        Record(it, "", n, time) for n, (it, time) in enumerate(zip(packets, times, strict=True), 1)
    ]


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_a_rule_trips_alone_and_spares_its_neighbour(name, fast):
    rule, severity, faulty, legal = CASES[name]
    assert {each[1:] for each in serious(records(faulty), fast=fast)} == {(rule, severity)}
    assert serious(records(legal), fast=fast) == []


def test_a_fault_and_the_nak_that_it_draws_are_one_cause():
    assert serious(records([W[0], send(11), ack(11, 0x61)])) == [(2, "rc.opcode-order", V)]


def test_a_queue_pair_may_be_used_anew_after_a_pause():
    packets = [send(0), send(1), ack(1), send(0), send(1, b"else"), ack(1)]
    checker = checked(records(packets, [1, 2, 3, 2 * 10**9, 2 * 10**9 + 1, 2 * 10**9 + 2]))
    assert (checker.findings, len(checker.connections)) == ([], 2)
    assert serious(records(packets)) == [(5, "rc.psn", V)]


def test_nothing_is_held_across_a_gap_in_the_capture():
    first, second = records([W[0], send(11)])
    assert serious([first, replace(second, after_gap=True)]) == []


def test_the_sends_of_a_links_test_are_listed_as_not_checked():
    checker = checked(records([send(0, bytes([n]), asks=False) for n in range(9)]))
    assert checker.findings == []
    assert any("link's test" in reason for reason in checker.reasons)


def test_connections_with_the_same_psns_are_not_blamed_for_each_other():
    others = [packet(12, 1, reth(9), qp=0x91), packet(R_ONLY, 1, bytes(13), back=True, qp=0x41)]
    packets = [read(1, 8), others[0], others[1], data(R_ONLY, 1, 8)]
    assert serious(records(packets)) == []
    # Here the capture lacks the Read that this response is for.
    assert serious(records([read(1, 8), send(5, qp=0x91), others[1]])) == [(3, "rc.length", WARN)]


@pytest.mark.parametrize(("opcode", "words"), [(0x64, "UD"), (0xA4, "XRC"), (0x1C, "XRC")])
def test_what_is_not_followed_is_listed_as_not_checked(opcode, words):
    checker = checked(records([send(0), packet(opcode, 1, bytes(16)), send(2)][opcode != 0x1C :]))
    assert checker.findings == []
    assert any(words in reason for reason in checker.reasons)


def test_memory_is_bounded(monkeypatch):
    for module, name in ((monitor, "MOST_FLOWS"), (monitor, "MOST_CONNECTIONS")):
        monkeypatch.setattr(module, name, 8)
    busy = [each for n in range(40) for each in (send(n), send(0, qp=0x100 + n))]
    checker = checked(records([*busy, send(39, b"else")]))
    assert [each.rule for _, each in checker.findings] == ["rc.psn"]
    assert (len(checker.connections), checker.unlisted_connections) == (8, 33)
    assert any("the quietest were forgotten" in reason for reason in checker.reasons)
    old = [send(n) for n in range(2 * flow.MOST_REMEMBERED + 1)]
    assert serious(records([*old, send(0, b"else")])) == []
    assert serious(records([*old, send(flow.MOST_REMEMBERED + 1, b"else")])) != []


REPORTED = {
    "psn-reused-after-read.pcap": [(5, "rc.psn", "is 102, and should be 103")],
    "read-then-send.pcap": [],
    "broken-write.hex": [
        (1, "rc.length", "carries 100 bytes"),
        (2, "rc.length", "carries 100 bytes"),
        (5, "rc.length", "carries 8 bytes, and should carry 4096"),
        (2, "rc.psn", "from 10 to 500"),
        (2, "rc.opcode-order", "First follows the RDMA Write First"),
    ],
    "nak-sequence-error.pcap": [(7, "rc.nak", "PSN 20, which packet 3 carried")],
    "no-ack.pcap": [(8, "rc.no-ack", "PSN 7 is sent 8 times")],
    "udp-length-omits-icrc.pcap": [(1, "frame.length", "UDP length is 100, and should be 104")],
    "ip-length-omits-icrc.pcap": [(1, "frame.length", "IP length is 120, and should be 124")],
    "icrc-over-zero-ip-length.pcap": [
        (n, "crc.icrc", "zeros for the IP length") for n in (1, 2, 3)
    ],
    "nat.pcap": [(1, "crc.icrc", "covers the IP addresses")],
    "roce-in-ila.csv": [],
    "from-ip-header.hex": [],
    "rocev1-frame.hex": [],
    "vlan-9100.pcap": [(1, "roce.checksum", "is 0x1234, and should be 0x2EAB")],  # as tshark says
}


@pytest.mark.parametrize("name", REPORTED)
def test_a_reported_case_gives_the_right_value(ibgold, name):
    found = ibgold("check", DATA / "transport" / name, "--json").json["findings"]
    found = [each for each in found if each["severity"] != "note"]
    assert [(each["packet"], each["rule"]) for each in found] == [it[:2] for it in REPORTED[name]]
    for each, (*_, words) in zip(found, REPORTED[name], strict=True):
        assert words in f"{each['message']} {each['cause']}"


def test_the_verdict_has_a_line_for_each_connection(ibgold):
    words = " ".join(ibgold("check", DATA / "rxe/rping-lost-write.pcap").out.split())
    assert (
        "RC: 192.0.2.2 QP 0x13 to 192.0.2.1 QP 0x12, TCP port 7001. The CM established it. "
        "From 192.0.2.2: 6 Sends (96 bytes), all acknowledged. From 192.0.2.1: 3 Reads, 3 Writes, "
        "6 Sends (18096 bytes), 1 packet sent again, 1 NAK, all acknowledged. Closed by the DREQ"
    ) in words


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("rxe/cm-reject.pcap", "with reason 8"),
        ("transport/no-ack.pcap", "PSN 7 is sent 8 times"),
        ("transport/nak-sequence-error.pcap", "sequence error at PSN 20"),
    ],
)
def test_a_connection_that_stopped_is_no_plain_pass(ibgold, name, words):
    assert ibgold("check", DATA / name).out.startswith("WARN: ")
    [connection] = ibgold("check", DATA / name, "--json").json["connections"]
    assert (connection["failed"], words in connection["stopped"]) == (True, True)
