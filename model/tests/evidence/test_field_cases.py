"""Faults that were reported of real devices, each tried on the model.

Cases 1 and 2 are mistakes in the ICRC, and are in test_mistakes.py.
"""

from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from ibgold import (
    BTH,
    GRH,
    LRH,
    ClassPortInfo,
    Device,
    Drop,
    Endpoint,
    GUIDInfo,
    KeyViolation,
    LedInfo,
    LinkPacket,
    NodeDescription,
    NodeInfo,
    Notice,
    Packet,
    PhysicalState,
    PKeyTable,
    PortCountersExtended,
    PortInfo,
    PortState,
    SLtoVLMappingTable,
    VLArbitrationTable,
    perf_get,
    subn_get,
    subn_set,
    trap_repress,
)
from support.cable import Cable
from support.manager import (
    HIGH,
    KEY,
    LOW,
    MS,
    SECOND,
    US,
    active_port,
    arbitration,
    body,
    change,
    credited_port,
    data_of,
    errors,
    get,
    port_in,
    sent,
    sent_until,
    store,
)
from support.specimens import data_packet

FULL, LIMITED = 2, range(3, 8)  # LIDs


class Partition:
    """One full member and five limited ones, behind a switch that copies each multicast."""

    def __init__(self, *, repress, **settings):
        self.ports = {lid: active_port(lid=lid, **settings) for lid in (FULL, *LIMITED)}
        for lid, port in self.ports.items():
            store(port, PKeyTable(p_keys=(0x7FFF, 0x8001 if lid == FULL else 0x0001)))
        self.repress, self.traps, self.delivered = repress, [], Counter()

    def arp(self, now, sender):
        self.wait(now)
        bth = BTH(p_key=0x8001 if sender == FULL else 0x0001, dest_qp=0xFFFFFF)
        request = Packet.build(LRH(dlid=0xC000, slid=sender), bth, bytes(60), grh=GRH())
        assert self.ports[sender].send(request[:-6]) is None
        [packet] = sent(self.ports[sender])
        for lid, port in self.ports.items():
            if lid != sender:
                port.receive(packet)
                self.delivered[lid] += port.deliver() is not None
        self.wait(now)

    def wait(self, end):
        for port in self.ports.values():
            while port.deadline is not None and port.deadline <= end:
                for at, trap in sent_until(port, port.deadline):
                    self.traps.append((at, trap))
                    if self.repress:
                        port.receive(trap_repress(trap))
            port.advance(end)

    def chatter(self):
        """In one second, each limited member asks 10 times."""
        for number in range(50):
            self.arp(number * 20 * MS, LIMITED[number % 5])
        assert +self.delivered == {FULL: 50}
        assert {lid: errors(port) for lid, port in self.ports.items()} == {FULL: {}} | {
            lid: {"p_key_violations": 40} for lid in LIMITED
        }
        return self

    def traps_by_port(self):
        return Counter(trap.lrh.slid for _, trap in self.traps)


def test_p_key_case_each_multicast_of_a_limited_member_makes_the_other_four_trap():
    partition = Partition(repress=True, subnet_timeout=0).chatter()
    notices = [trap.attribute(KeyViolation) for _, trap in partition.traps]
    assert {(each.trap_number, each.key, each.lid2) for each in notices} == {(257, 1, 0xC000)}
    assert Counter((each.issuer_lid, each.lid1) for each in notices) == {
        (issuer, sender): 10 for issuer in LIMITED for sender in LIMITED if issuer != sender
    }


def test_p_key_case_the_full_member_reaches_all_and_raises_no_trap():
    partition = Partition(repress=True)
    partition.arp(0, FULL)
    assert (partition.delivered, partition.traps) == (dict.fromkeys(LIMITED, 1), [])


@pytest.mark.parametrize("repress", [False, True])
@pytest.mark.parametrize(("timeout", "most"), [(16, 4), (18, 1)])  # 0.27 s, and OpenSM's 1.07 s
def test_p_key_case_subnet_timeout_bounds_the_storm(timeout, most, repress):
    partition = Partition(repress=repress, subnet_timeout=timeout).chatter()
    assert partition.traps_by_port() == dict.fromkeys(LIMITED, most)


@pytest.mark.parametrize(("repress", "sends"), [(False, 10), (True, 1)])
def test_p_key_case_trap_repress_ends_the_resends(repress, sends):
    partition = Partition(repress=repress, subnet_timeout=18)
    partition.arp(0, LIMITED[0])
    partition.wait(10 * SECOND)
    assert partition.traps_by_port() == dict.fromkeys(LIMITED[1:], sends)
    assert len({trap for _, trap in partition.traps}) == 4, "a resend is the same packet"


def test_p_key_case_suppression_silences_the_storm():
    partition = Partition(repress=False, multicast_p_key_trap_suppression_enabled=1).chatter()
    assert partition.traps == []


@pytest.mark.parametrize("modifier", [0, 1])
def test_case_3_local_port_num_is_the_arrival_port_whatever_is_asked_or_written(modifier):
    port = active_port()
    change(port, local_port_num=2)
    assert port.respond(subn_get(PortInfo, modifier)).attribute(PortInfo).local_port_num == 1


def test_case_4_the_reply_to_a_set_carries_the_new_state():
    port = port_in(PortState.INIT, flow_control=True)
    assert change(port, port_state=3)[1].port_state == 3


def test_case_5_a_port_starts_in_init_however_ready_its_peer_is():
    port = Endpoint(flow_control=True)
    port.receive(LinkPacket.build())
    port.receive(data_packet(dlid=0xC000))
    assert port.respond(subn_get(PortInfo)).smp.data[32] == 0x12


@pytest.mark.parametrize(
    ("physical", "state"),
    [(PhysicalState.POLLING, PortState.INIT), (PhysicalState.DISABLED, PortState.DOWN)],
)
def test_case_6_a_bad_lid_does_not_block_a_change_of_physical_state(physical, state):
    status, info = change(active_port(), lid=0, port_physical_state=physical)
    assert (status, info.port_state, info.lid) == (0x1C, state, 2)


def answers(port, request):
    return port.respond(request).mad.status == 0


def trap_after(port, cause):
    cause(port)
    return [trap.attribute(Notice).trap_number for trap in sent(port)]


def _suppresses(port):
    change(port, multicast_p_key_trap_suppression_enabled=1)
    return trap_after(port, lambda port: port.receive(data_packet(dlid=0xC000, p_key=1))) == []


def _maps_sls(port):
    store(port, SLtoVLMappingTable(vls=(15, 0)))
    return [port.send(body(sl=sl)) is None for sl in (0, 1)] == [False, True]


# How to tell whether each bit of CapabilityMask would be true.
CAPABILITIES = {
    1: lambda port: answers(port, subn_get(NodeInfo, attribute_id=0x20)),  # SMInfo
    2: lambda port: answers(port, subn_get(Notice)),
    3: lambda port: trap_after(port, lambda port: port.receive(data_packet(p_key=1))) == [257],
    6: _maps_sls,
    9: lambda port: answers(port, subn_set(LedInfo(led_mask=1))),
    11: lambda port: port.respond(subn_get(NodeInfo)).attribute(NodeInfo).system_image_guid != 0,
    22: lambda port: trap_after(port, lambda port: port.set_capabilities(1 << 16)) == [144],
    29: _suppresses,
}
each_device = pytest.mark.parametrize(
    "device",
    [
        Device(data_vls=1, mtu=256, guid_cap=1, partition_cap=1),
        Device(),
        Device(data_vls=8, mtu=2048, guid_cap=255, partition_cap=70, system_image_guid=7),
    ],
    ids=lambda device: f"{device.data_vls} VLs",
)


@each_device
def test_case_7_capability_mask_claims_exactly_what_is_there(device):
    there = sum(1 << bit for bit, works in CAPABILITIES.items() if works(active_port(device)))
    assert get(active_port(device)).capability_mask == there


def room(port, kind, modifiers):
    """How many entries of a table keep a value."""
    [(name, field)] = kind.FIELDS.items()
    full = kind(**{name: (1,) * (field.width // field.entry_width)})
    replies = [port.respond(subn_set(full, modifier)) for modifier in modifiers]
    return sum(entry != 0 for each in replies for entry in getattr(each.attribute(kind), name))


@each_device
def test_case_7_each_table_has_the_room_that_its_cap_says(device):
    port = active_port(device)
    info, node = get(port), port.respond(subn_get(NodeInfo)).attribute(NodeInfo)
    assert room(port, GUIDInfo, range(33)) == info.guid_cap == device.guid_cap
    assert room(port, PKeyTable, range(4)) == node.partition_cap == device.partition_cap
    assert room(port, VLArbitrationTable, [LOW, 0x2_0000]) == info.vl_arbitration_low_cap
    assert room(port, VLArbitrationTable, [HIGH, 0x4_0000]) == info.vl_arbitration_high_cap
    assert (info.vl_arbitration_low_cap >= device.data_vls) == (device.data_vls > 1)
    reported = port.respond(subn_get(VLArbitrationTable, 0x1_0001)).smp.status
    assert reported == (0 if info.vl_arbitration_low_cap else 0x0C)


@each_device
def test_case_7_each_vl_of_vl_cap_carries_a_packet_of_mtu_cap_both_ways(device):
    port = credited_port(device)
    info = get(port)
    vls, mtu = [*range({1: 1, 2: 2, 3: 4, 4: 8}[info.vl_cap])], 128 << info.mtu_cap
    assert (len(vls), mtu) == (device.data_vls, device.mtu)
    for vl in vls:
        port.receive(LinkPacket.build(vl=vl, fccl=66))
        port.receive(data_packet(bytes(mtu), vl=vl))
        port.send(body(20 + mtu, sl=vl))
    assert [each.lrh.vl for each in data_of(sent(port))] == vls
    assert [each[0] >> 4 for each in iter(port.deliver, None)] == vls


@each_device
def test_case_7_class_port_info_claims_exactly_what_is_there(device):
    port, extended = active_port(device), perf_get(PortCountersExtended, to_lid=2)
    port.receive(data_packet(dlid=0xC000))
    there = {
        0x0100: answers(port, extended.edit(port_select=0xFF)),
        0x0200: port.respond(extended).attribute(PortCountersExtended).multicast_rcv_pkts == 1,
    }
    claims = port.respond(perf_get(ClassPortInfo, to_lid=2)).attribute(ClassPortInfo)
    assert claims.capability_mask == sum(bit for bit, works in there.items() if works)
    assert claims.capability_mask2 == 0


def test_case_8_the_node_is_the_same_whatever_happens_to_its_port():
    def identity(port):
        return [port.respond(subn_get(kind)).smp.data for kind in (NodeInfo, NodeDescription)]

    device = Device(node_guid=0x11, port_guid=0x22)
    port, fresh = active_port(device), identity(Endpoint(device))
    store(port, GUIDInfo(guids=(0x33, 0x44)))
    change(port, port_state=PortState.DOWN, lid=9)
    assert identity(port) == fresh
    assert fresh[0][12:28] == (0x11).to_bytes(8) + (0x22).to_bytes(8)


def cabled(*tables, vls=(2, 2)):
    ports = [Endpoint(Device(data_vls=count), flow_control=True) for count in vls]
    cable = Cable(*ports)
    cable.bring_up(*tables)
    return cable, ports


def saturate(cable, duration, *, users_take=True):
    """Keep VL0 full in both directions."""
    until = cable.now + duration
    packets = [body(4116, dlid=2, slid=1), body(4116)]
    while cable.now < until:
        for end, packet in zip(cable.ends, packets, strict=True):
            assert end.endpoint.send(packet) is None
            while users_take and end.endpoint.deliver():
                pass
        cable.run(4 * US)


@pytest.mark.parametrize("users_take", [True, False], ids=["full load", "stalled"])
def test_case_9_the_sma_answers_within_resp_time_value_under_load(users_take):
    cable, _ = cabled()
    saturate(cable, 100 * US, users_take=users_take)
    asked_at = cable.now
    promised = 4096 << cable.ask(1, subn_get(PortInfo)).attribute(PortInfo).resp_time_value
    assert cable.now - asked_at <= 2 * (4124 + 292) < promised, "one data packet each way, at most"


def test_case_10_a_wrong_key_that_is_no_violation_leaves_the_lease_running():
    port = active_port(m_key=KEY, m_key_protect_bits=1, m_key_lease_period=2)
    assert port.receive(subn_set(LedInfo(), m_key=1)).drop == Drop.M_KEY
    seen = []
    for now in (1 * SECOND, 3 * SECOND):
        port.advance(now)
        info = port.respond(subn_get(PortInfo, m_key=1)).attribute(PortInfo)
        seen.append((info.m_key_protect_bits, info.m_key, info.m_key_violations))
    assert seen == [(1, 0, 1), (0, KEY, 1)]


def test_case_11_an_idle_vl_is_kept_up_beside_a_saturated_one_though_no_table_names_it():
    cable, ports = cabled((arbitration((0, 255)), LOW))
    updates, start = defaultdict(list), cable.now

    def watch(side, packet, whole, drop):
        if isinstance(packet, LinkPacket):
            updates[side, packet.fields.vl].append(cable.now)

    cable.watch = watch
    saturate(cable, 2 * MS)
    assert sorted(updates) == [(0, 0), (0, 1), (1, 0), (1, 1)]
    for times in updates.values():
        assert max(b - a for a, b in pairwise([start, *times, cable.now])) <= 65_536 * 4
    for port in ports:
        assert 4 * port.port_counters.xmit_data > 0.95 * 2 * MS, "a byte takes 1 ns"
        assert (port.retrains, errors(port)) == (0, {})


def test_case_11_ends_that_differ_in_their_vls_trip_the_wider_ones_watchdog():
    cable, (wide, narrow) = cabled(vls=(2, 1))
    cable.run(2 * MS)
    assert (wide.retrains, narrow.retrains) == (1, 0)
    assert (errors(wide), list(errors(narrow))) == ({}, ["rcv_errors"])


def test_case_12_a_brief_retrain_keeps_the_state_the_counters_and_the_credit():
    port = credited_port()
    port.receive(LinkPacket.build(fctbs=7, fccl=3))
    port.receive(b"noise")
    port.send(body())
    sent(port)
    before = get(port)
    port.set_link(False)
    port.send(body())
    assert sent_until(port, 9 * MS) == []
    port.set_link(True)
    updates = [LinkPacket.build(vl=0, fctbs=1, fccl=262), LinkPacket.build(vl=1, fccl=255)]
    assert sent(port) == [*updates, Packet.seal(body())]
    assert (get(port), port.retrains) == (before, 0)
    assert errors(port) == {"rcv_errors": 1, "link_error_recoveries": 1}


@pytest.mark.parametrize(("held", "counted"), [(0x8001, {}), (0x0001, {"p_key_violations": 1})])
def test_case_13_an_smp_needs_no_p_key_and_a_limited_member_needs_a_full_one(held, counted):
    port = active_port()
    store(port, PKeyTable(p_keys=(held,)))
    assert answers(port, subn_get(NodeInfo, p_key=0))
    port.receive(data_packet(p_key=0x0001))
    assert (errors(port), port.deliver() is None) == (counted, bool(counted))
