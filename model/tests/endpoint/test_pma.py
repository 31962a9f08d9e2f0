"""The PMA: which MADs it takes, how it answers, and what each counter counts."""

import pytest

from ibgold import (
    GRH,
    ClassPortInfo,
    Drop,
    LinkPacket,
    Method,
    NodeInfo,
    Outcome,
    Packet,
    PKeyTable,
    PortCounters,
    PortCountersExtended,
    SLtoVLMappingTable,
    check_packet,
    perf_clear,
    perf_get,
    subn_get,
)
from support.manager import active_port, body, credited_port, data_of, errors, nonzero, sent, store
from support.specimens import data_packet, flipped

GET = perf_get(PortCounters, to_lid=2)
EXTENDED = perf_get(PortCountersExtended, to_lid=2)
CLASS = perf_get(ClassPortInfo, to_lid=2)

STATUSES = {
    "ClassPortInfo": (CLASS, 0),
    "PortCounters": (GET, 0),
    "PortCountersExtended": (EXTENDED, 0),
    "a status in the request": (GET.edit(status=0x1C), 0),
    "version ahead of method": (GET.edit(class_version=2, method=0x10), 0x04),
    "method ahead of attribute": (GET.edit(method=0x10, attribute_id=0xFF), 0x08),
    "PortSamplesControl": (GET.edit(attribute_id=0x10), 0x0C),
    "Set(ClassPortInfo)": (CLASS.edit(method=Method.SET), 0x0C),
    "ClassPortInfo with a modifier": (CLASS.edit(attribute_modifier=1), 0x1C),
    "PortCounters with a modifier": (GET.edit(attribute_modifier=1), 0x1C),
    "port 0": (GET.edit(port_select=0), 0x1C),
    "all ports": (EXTENDED.edit(port_select=0xFF), 0x1C),
    "clearing port 2": (perf_clear(PortCounters, to_lid=2, port_select=2), 0x1C),
}


@pytest.mark.parametrize(("asked", "status"), STATUSES.values(), ids=STATUSES)
def test_the_status_of_a_reply(asked, status):
    port, asked = active_port(), asked.edit(tid=0x0102030405060708)
    port.receive(b"")
    reply = port.respond(asked)
    assert (reply.mad.method, reply.mad.status) == (Method.GET_RESP, status)
    assert reply[36:52] == asked[36:52], "TID, attribute and modifier come back unchanged"
    assert any(reply.mad.data) == (status == 0)
    assert (errors(port), port.deliver(), check_packet(reply)) == ({"rcv_errors": 1}, None, [])


def test_class_port_info_claims_the_extended_counters_alone():
    assert active_port().respond(CLASS).mad.data.rstrip(b"\0").hex(" ", 4) == "01010200 00000008"


def test_a_reply_goes_back_to_the_asking_qp_on_its_sl():
    port = active_port(lid=4, lmc=1)
    store(port, SLtoVLMappingTable(vls=(0,) * 9 + (1,)))
    replies = [port.respond(GET.edit(dlid=5, slid=0x77, sl=9, src_qp=0x1234, psn=8)) for _ in "12"]
    assert [reply[:28].hex(" ", 4) for reply in replies] == [
        f"10920077 00480005 6400ffff 00001234 0000000{psn} 80010000 00000001" for psn in (0, 1)
    ]


@pytest.mark.parametrize(
    ("table", "asked", "answered"),
    [((0xFFFF,), 0x7FFF, 0xFFFF), ((0x7FFF,), 0xFFFF, 0x7FFF), ((0xFFFF, 0x0005), 0x8005, 0x0005)],
)
def test_a_reply_bears_the_ports_own_key_to_that_partition(table, asked, answered):
    port = active_port()
    store(port, PKeyTable(p_keys=table))
    assert port.respond(GET.edit(p_key=asked)).bth.p_key == answered


def test_under_flow_control_a_reply_waits_for_credit():
    port = credited_port()
    assert port.receive(GET) == Outcome()
    port.receive(LinkPacket.build(fctbs=5, fccl=4))
    assert sent(port) == [LinkPacket.build(fccl=260)], "the request's credit is back already"
    port.receive(LinkPacket.build(fctbs=5, fccl=5))
    assert [str(each) for each in data_of(sent(port))] == ["Perf GetResp(PortCounters)"]


def test_a_reply_on_an_sl_without_a_vl_is_discarded_and_counted():
    port = active_port()
    assert port.receive(GET.edit(sl=15)) == Outcome()
    assert (sent(port), errors(port)) == ([], {"xmit_discards": 1})


FOR_THE_USER = {
    "CM": GET.edit(mgmt_class=0x07),
    "a response": GET.edit(method=Method.GET_RESP),
    "a trap": GET.edit(method=Method.TRAP),
    "TrapRepress": GET.edit(method=Method.TRAP_REPRESS),
    "BaseVersion 2": GET.edit(base_version=2),
    "multicast": GET.edit(dlid=0xC000),
    "with a GRH": Packet.build(GET.lrh, GET.bth, GET.payload, grh=GRH(), deth=GET.deth),
}


@pytest.mark.parametrize("packet", FOR_THE_USER.values(), ids=FOR_THE_USER)
def test_other_mads_on_qp1_go_to_the_user(packet):
    port = active_port()
    assert (port.receive(packet), port.deliver()) == (Outcome(), packet[:-6])


def test_traffic_is_counted_in_words_without_link_packets_or_damaged_packets():
    port = credited_port()
    port.receive(LinkPacket.build(fccl=100))
    before = port.port_counters_extended
    for dlid, payload in [(2, 0), (2, 1), (0xC000, 100), (2, 8), (0xFFFE, 4)]:  # 59 words
        port.receive(data_packet(bytes(payload), dlid=dlid))
    port.receive(flipped(data_packet(), 9))
    port.receive(subn_get(NodeInfo))  # 72 words each way
    for dlid in (0xC000, 0xC001, 0xC002, 1):  # 32 words
        port.send(body(28, dlid=dlid))
    port.send(body(sl=15))
    sent(port)

    after = port.port_counters_extended
    assert {name: count - getattr(before, name) for name, count in nonzero(after).items()} == {
        "rcv_data": 59 + 72,
        "rcv_pkts": 6,
        "unicast_rcv_pkts": 4,
        "multicast_rcv_pkts": 2,
        "xmit_data": 32 + 72,
        "xmit_pkts": 5,
        "unicast_xmit_pkts": 2,
        "multicast_xmit_pkts": 3,
    }
    for name in ("xmit_data", "rcv_data", "xmit_pkts", "rcv_pkts"):
        assert getattr(port.port_counters, name) == getattr(after, name)


@pytest.mark.parametrize("packet", [data_packet(), flipped(GET, 50), b"", LinkPacket.build()])
def test_ebp_is_a_remote_error_whatever_else_is_wrong(packet):
    port = active_port()
    assert port.receive(packet, bad=True) == Outcome(drop=Drop.BAD_END)
    assert errors(port) == {"rcv_remote_physical_errors": 1}


@pytest.mark.parametrize(
    ("packet", "drop", "counted"),
    [(subn_get(NodeInfo), Drop.VL15_FULL, {"vl15_dropped": 1}), (GET, Drop.PMA_FULL, {})],
)
def test_a_full_agent_counts_only_the_smps_that_it_loses(packet, drop, counted):
    port = active_port()
    port.node.agents_full = True
    assert (port.receive(packet).drop, errors(port)) == (drop, counted)


# Each counter's bit in CounterSelect as Linux's ib_pma.h has it, and its offset and width as
# libibmad's fields.c has them. Linux names no bit for the three counters of a switch.
COUNTERS = {
    PortCounters: {
        "symbol_errors": (0x0001, 32, 16),
        "link_error_recoveries": (0x0002, 48, 8),
        "link_downed": (0x0004, 56, 8),
        "rcv_errors": (0x0008, 64, 16),
        "rcv_remote_physical_errors": (0x0010, 80, 16),
        "rcv_switch_relay_errors": (0x0020, 96, 16),
        "xmit_discards": (0x0040, 112, 16),
        "xmit_constraint_errors": (0x0080, 128, 8),
        "rcv_constraint_errors": (0x0100, 136, 8),
        "local_link_integrity_errors": (0x0200, 152, 4),
        "excessive_buffer_overruns": (0x0400, 156, 4),
        "vl15_dropped": (0x0800, 176, 16),
        "xmit_data": (0x1000, 192, 32),
        "rcv_data": (0x2000, 224, 32),
        "xmit_pkts": (0x4000, 256, 32),
        "rcv_pkts": (0x8000, 288, 32),
    },
    PortCountersExtended: {
        "xmit_data": (0x01, 64, 64),
        "rcv_data": (0x02, 128, 64),
        "xmit_pkts": (0x04, 192, 64),
        "rcv_pkts": (0x08, 256, 64),
        "unicast_xmit_pkts": (0x10, 320, 64),
        "unicast_rcv_pkts": (0x20, 384, 64),
        "multicast_xmit_pkts": (0x40, 448, 64),
        "multicast_rcv_pkts": (0x80, 512, 64),
    },
}


def saturated_port():
    port = active_port()
    for name in COUNTERS[PortCounters] | COUNTERS[PortCountersExtended]:
        port.link_port.counters.add(name, 1 << 64)
    return port


def counts(kind, reply):
    bits = int.from_bytes(reply[92:284])
    places = COUNTERS[kind].items()
    return {name: bits >> 1536 - at - width & (1 << width) - 1 for name, (_, at, width) in places}


def all_ones(kind):
    return {name: (1 << width) - 1 for name, (_, _, width) in COUNTERS[kind].items()}


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind, names in COUNTERS.items() for name in names]
)
def test_counters_stop_at_all_ones_and_each_select_bit_clears_its_own(kind, name):
    port, bit = saturated_port(), COUNTERS[kind][name][0]
    reply = port.respond(perf_clear(kind, to_lid=2, counter_select=bit, **{name: 5}))
    assert counts(kind, reply) == all_ones(kind) | {name: 0}
    assert reply.mad.data[:4] == b"\0\1" + bit.to_bytes(2)
    [other] = COUNTERS.keys() - {kind}
    assert counts(other, port.respond(perf_get(other, to_lid=2))) == all_ones(other)


@pytest.mark.parametrize("kind", COUNTERS)
def test_a_get_clears_nothing(kind):
    reply = saturated_port().respond(perf_get(kind, to_lid=2, counter_select=0xFFFF))
    assert counts(kind, reply) == all_ones(kind)


def test_a_counter_that_had_stopped_counts_from_zero_once_cleared():
    port = active_port()
    for _ in range(300):
        port.set_link(False)
        port.set_link(True)
    assert port.respond(GET).attribute(PortCounters).link_error_recoveries == 255
    port.respond(perf_clear(PortCounters, to_lid=2))
    port.set_link(False)
    port.set_link(True)
    assert port.respond(GET).attribute(PortCounters).link_error_recoveries == 1


def test_a_reply_on_vl15_counts_as_unicast_whatever_its_dlid(active):
    before = active.port_counters_extended
    assert active.respond(subn_get(NodeInfo, slid=0xC001)).lrh.dlid == 0xC001
    after = active.port_counters_extended
    assert (after.unicast_xmit_pkts, after.multicast_xmit_pkts) == (before.unicast_xmit_pkts + 1, 0)
