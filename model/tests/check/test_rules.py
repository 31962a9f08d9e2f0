"""Every rule has packets that trip it, each with a near neighbour that does not."""

import pytest

from ibgold import (
    BTH,
    GRH,
    LRH,
    Device,
    Endpoint,
    LinkPacket,
    NodeDescription,
    NodeInfo,
    Packet,
    Severity,
    check_packet,
    subn_get,
)
from ibgold.check.checker import Checker
from ibgold.check.packet import rules
from ibgold.check.record import Record
from ibgold.check.rule import Rule
from ibgold.report.rulebook import markdown
from support.specimens import (
    EXAMPLES,
    FPGA_REPLY,
    LINK_PACKET,
    ROOT,
    data_packet,
    flipped,
    with_vcrc,
)

IDENTITY = {"vendor_id": 0x555545, "description": "my endpoint"}

GET, REPLY = subn_get(NodeInfo), FPGA_REPLY
BY_LID = subn_get(NodeInfo, to_lid=2)
DATA, GLOBAL = data_packet(), data_packet(grh=GRH())
RAW = with_vcrc(bytes.fromhex("00000002 00050001") + b"twelve bytes")
STRANGE = GET.edit(method=0x03, hop_pointer=0, attribute_id=0x02C9)
TWO_HOPS = REPLY.edit(hop_count=2, return_path=bytes([0, 6, 1]))


def link(data):
    return Record(data, link_packet=True)


def on_vl15(payload, **more):
    return Packet.build(GET.lrh, GET.bth, payload, **more)


def described(text):
    return Endpoint(Device(description=text)).respond(subn_get(NodeDescription))


CASES = {
    "frame.double-vcrc": [(REPLY + REPLY.vcrc, REPLY), (with_vcrc(RAW), RAW)],
    "frame.length": [
        (REPLY[:100], REPLY),
        (REPLY[:5], REPLY),
        (RAW[:-1], RAW),
        (data_packet(bytes(4200)), data_packet(bytes(4196))),
        (link(LINK_PACKET + b"\0"), link(LINK_PACKET)),
    ],
    "crc.icrc": [(with_vcrc(flipped(DATA[:-2], 20)), with_vcrc(flipped(DATA[:-2], 12)))],
    "crc.vcrc": [(flipped(DATA, 0), DATA.edit(vl=1)), (flipped(RAW, 9), RAW)],
    "crc.lpcrc": [(link(flipped(LINK_PACKET, 1)), link(LINK_PACKET))],
    "link.header": [
        (link(LinkPacket.build(op=2)), link(LinkPacket.build(op=1))),
        (link(LinkPacket.build(vl=15)), link(LinkPacket.build(vl=14))),
    ],
    "lrh.version": [(DATA.edit(lver=1), DATA.edit(vl=1))],
    "lrh.dlid": [
        (DATA.edit(dlid=0), DATA.edit(dlid=1)),
        (DATA.edit(dlid=0xFFFF), GLOBAL.edit(dlid=0xFFFE)),
        (BY_LID.edit(dlid=0xC000), BY_LID.edit(dlid=0xBFFF)),
    ],
    "grh.pay-len": [(GLOBAL.edit(pay_len=16), GLOBAL.edit(pay_len=20))],
    "grh.header": [
        (GLOBAL.edit(ip_ver=4), GLOBAL.edit(tclass=4)),
        (EXAMPLES["spec_global"], Packet(EXAMPLES["spec_global"]).edit(nxt_hdr=0x1B)),
    ],
    "smp.transport": [
        (BY_LID.edit(vl=0), BY_LID.edit(sl=1)),
        (GET.edit(dest_qp=1), GET.edit(p_key=0, q_key=7)),
        (GET.edit(opcode=0x04), GET),
        (on_vl15(GET.payload, grh=GRH()), on_vl15(GET.payload)),
        (on_vl15(GET.payload[:-4]), GET),
    ],
    "smp.header": [
        (GET.edit(base_version=2), GET.edit(class_version=2)),
        (BY_LID.edit(mgmt_class=0x04), BY_LID),
    ],
    "smp.permissive-lid": [
        (BY_LID.edit(dlid=0xFFFF), GET.edit(slid=1)),
        (BY_LID.edit(slid=0xFFFF), GET.edit(dlid=2)),
    ],
    "smp.direction": [(REPLY.edit(direction=0), REPLY), (GET.edit(direction=1), GET)],
    "smp.hop-pointer": [
        (GET.edit(hop_pointer=0), GET.edit(hop_pointer=0, hop_count=0)),
        (GET.edit(hop_pointer=3), GET.edit(hop_pointer=2)),
        (GET.edit(hop_count=64), GET.edit(hop_count=63)),
    ],
    "smp.return-route": [
        (REPLY.edit(hop_pointer=0), TWO_HOPS),
        (REPLY.edit(hop_pointer=2), TWO_HOPS.edit(hop_pointer=2)),
        (REPLY.edit(hop_pointer=2), REPLY.edit(hop_pointer=2, dr_dlid=5)),
        (REPLY.edit(hop_pointer=0), REPLY.edit(hop_pointer=0, hop_count=0)),
        (REPLY.edit(return_path=b""), REPLY.edit(return_path=b"\0\2")),
    ],
    "smp.node-info": [
        (REPLY.edit(node_guid=0), REPLY.edit(system_image_guid=0)),
        (REPLY.edit(port_guid=0), REPLY.edit(port_guid=1)),
        (REPLY.edit(num_ports=255), REPLY.edit(num_ports=254)),
        (REPLY.edit(node_type=4), REPLY.edit(node_type=3)),
        (REPLY.edit(local_port_num=0), REPLY.edit(local_port_num=0, node_type=2)),
        (REPLY.edit(local_port_num=2), REPLY.edit(local_port_num=2, num_ports=2)),
        (REPLY.edit(data=b""), GET.edit(data=b"")),
    ],
    "smp.partition-cap": [(REPLY.edit(partition_cap=0), REPLY.edit(partition_cap=1))],
    "smp.identity": [
        (REPLY.edit(vendor_id=0x0002C9), REPLY.edit(device_id=0x1234)),
        (described("my endpoint 2"), described("my endpoint\0stale bytes")),
    ],
    "smp.refused": [(REPLY.edit(status=0x0C, data=b""), GET.edit(status=0x0C))],
    "smp.speed-negotiation": [(STRANGE, GET.edit(attribute_id=0x02C9))],
    "capture.abridged": [(Record(GET, abridged_at=160), GET)],
    "capture.cut-off": [(Record(GET[:100], cut_off=True), GET)],
}


def check(case):
    return Checker(IDENTITY).feed(case if isinstance(case, Record) else Record(case))


def test_every_rule_has_a_case():
    declared = {each.id for each in vars(rules).values() if isinstance(each, Rule)}
    of_captures = {"capture.abridged", "capture.cut-off"}
    assert {rule for rule, pairs in CASES.items() if pairs} == declared - {
        "roce.checksum"
    } | of_captures


@pytest.mark.parametrize(
    ("rule", "faulty", "legal"),
    [
        pytest.param(rule, *pair, id=f"{rule} {number}")
        for rule, pairs in CASES.items()
        for number, pair in enumerate(pairs, start=1)
    ],
)
def test_a_rule_trips_alone_and_spares_its_neighbour(rule, faulty, legal):
    assert [finding.rule for finding in check(faulty)] == [rule]
    assert check(legal) == []


def test_a_finding_about_a_field_gives_its_place_and_both_values():
    [finding] = check_packet(GLOBAL.edit(pay_len=16))
    assert (finding.offset, finding.expected, finding.actual) == (12, "20", "16")
    assert finding.message == "GRH.PayLen is 16, and should be 20."


@pytest.mark.parametrize(
    ("packet", "severity", "passes", "passes_strictly"),
    [
        (STRANGE, Severity.NOTE, True, True),
        (DATA.edit(dlid=0), Severity.WARNING, True, False),
        (DATA.edit(lver=1), Severity.VIOLATION, False, False),
    ],
    ids=["note", "warning", "violation"],
)
def test_severity_decides_the_verdict(packet, severity, passes, passes_strictly):
    checker = Checker()
    checker.feed(Record(packet))
    checker.feed(Record(GET))
    assert (checker.packets, checker.counts()) == (2, {severity: 1})
    assert (checker.passed(), checker.passed(strict=True)) == (passes, passes_strictly)


@pytest.mark.parametrize(
    "packet",
    [REPLY, BY_LID, GLOBAL, Packet.build(LRH(dlid=2), BTH(dest_qp=0x48), bytes(40))],
    ids=str,
)
def test_a_good_packet_abridged_at_any_byte_raises_no_alarm(packet):
    for given in range(8, len(packet) - 6):
        record = Record(packet[:given].ljust(len(packet), b"\0"), abridged_at=given)
        assert [finding.rule for finding in check(record)] == ["capture.abridged"], given


def test_the_given_part_of_an_abridged_packet_is_still_checked():
    checker = Checker()
    found = checker.feed(Record(REPLY.edit(direction=0), abridged_at=33))
    assert [finding.rule for finding in found] == ["capture.abridged", "smp.direction"]
    [skipped] = checker.not_checked
    assert {"crc.icrc", "crc.vcrc", "frame.length"} <= set(skipped.rules)


def test_the_rule_reference_is_up_to_date():
    assert (ROOT / "docs" / "rules.md").read_text() == markdown(), "run `make docs`"
