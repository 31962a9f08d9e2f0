"""Each profile shows its behaviour, and the golden model does not."""

import pytest

from ibgold import (
    GRH,
    Device,
    Endpoint,
    Host,
    LedInfo,
    LocalChange,
    Method,
    MKeyViolation,
    NodeInfo,
    Notice,
    Packet,
    PhysicalState,
    PKeyTable,
    PortCounters,
    PortInfo,
    PortState,
    SLtoVLMappingTable,
    TimeScale,
    VLArbitrationTable,
    perf_get,
    subn_get,
    subn_set,
)
from support.manager import KEY, LOW, MS, SECOND, US, sent, sent_until, traps_of
from support.profiles import PROFILES
from support.specimens import data_packet

GET = subn_get(NodeInfo, tid=7)
PATIENCE = 100 * US
BEHAVIOURS = []  # the profiles that show it, and a function that says whether a port does


def ask(port, request):
    """The reply, whether it comes at once or later; or None."""
    if reply := port.receive(request).reply:
        return reply
    later = (packet for _, packet in sent_until(port, port.node.now + PATIENCE))
    return next((packet for packet in later if not packet.is_trap), None)


def read(port, kind, modifier=0, **fields):
    return ask(port, subn_get(kind, modifier, tid=7, **fields)).attribute(kind)


def setting(port, to_lid=None, **fields):
    unchanged = {"port_state": 0, "port_physical_state": 0, "lid": 2, "master_sm_lid": 1}
    return subn_set(port.port_info.replace(**unchanged | fields), to_lid=to_lid, tid=7)


def active(port):
    host = Host()
    while host.request:
        host.receive(ask(port, host.request))
    assert port.port_info.port_state == PortState.ACTIVE
    return port


def traps(port, duration=MS):
    packets = sent(port) + [packet for _, packet in sent_until(port, port.node.now + duration)]
    return traps_of(packets)


def shown_by(*names):
    def register(behaviour):
        BEHAVIOURS.append((names, behaviour))
        return behaviour

    return register


@shown_by("sm-lid-starts-permissive", "qib")
def master_sm_lid_is_0xffff_after_reset(port):
    return read(port, PortInfo).master_sm_lid == 0xFFFF


@shown_by("lid-starts-permissive", "ipxe", "connectx")
def lid_is_0xffff_after_reset(port):
    return read(port, PortInfo).lid == 0xFFFF


@shown_by("shows-down")
def the_reply_to_down_shows_down(port):
    shown = ask(port, setting(port, port_state=PortState.DOWN)).attribute(PortInfo)
    return (shown.port_state, read(port, PortInfo).port_state) == (PortState.DOWN, PortState.INIT)


@shown_by("no-reply-to-link-down", "qib")
def a_set_of_down_is_done_and_gets_no_reply(port):
    reply = ask(active(port), setting(port, port_state=PortState.DOWN))
    return (reply, read(port, PortInfo).port_state) == (None, PortState.INIT)


@shown_by("all-or-nothing-set")
def one_bad_field_stops_the_others_and_the_physical_state(port):
    request = setting(port, lid=0, subnet_timeout=9, port_physical_state=PhysicalState.DISABLED)
    before = port.port_info
    return (ask(port, request).smp.status, port.port_info) == (0x1C, before)


@shown_by("qp1-p-key-not-counted", "qib")
def only_qps_above_1_count_a_bad_p_key(port):
    assert ask(active(port), perf_get(PortCounters, to_lid=2, p_key=0x8123)) is None
    port.receive(data_packet(b"", dlid=2, p_key=0x8123))
    return read(port, PortInfo).p_key_violations == 1


@shown_by("slow-replies", "qib")
def a_reply_takes_longer_than_resp_time_value(port):
    at_once = port.receive(GET).reply
    times = [0] if at_once else [at for at, _ in sent_until(port, MS)]
    return times == [70 * US] and 4096 << read(port, PortInfo).resp_time_value < 70 * US


@shown_by("pkt-len-of-16-bits", "qib", "ipxe")
def a_reserved_bit_above_pkt_len_drops_the_packet(port):
    return ask(port, Packet.seal(GET[:4] + bytes([GET[4] | 0x08]) + GET[5:-6])) is None


@shown_by("no-reply-at-hop-count-0", "qib")
def hop_count_0_gets_no_reply(port):
    return ask(port, GET.edit(hop_pointer=0, hop_count=0)) is None


@shown_by("directed-reply-to-permissive")
def a_directed_reply_goes_to_0xffff(port):
    return ask(port, GET.edit(slid=1)).lrh.dlid == 0xFFFF


@shown_by("reply-from-own-lid", "qib", "ipxe")
def a_directed_reply_comes_from_the_ports_lid(port):
    return ask(active(port), GET).lrh.slid == 2


@shown_by("reply-from-own-lid", "qib", "ipxe")
def the_reply_to_a_set_of_the_lid_comes_from_the_new_one(port):
    return ask(active(port), setting(port, to_lid=2, lid=9)).lrh.slid == 9


@shown_by("capabilities-change")
def capability_mask_changes_with_trap_144(port):
    before = read(active(port), PortInfo).capability_mask
    told = [trap.attribute(LocalChange).capability_mask for trap in traps(port)]
    return told == [read(port, PortInfo).capability_mask] != [before]


@shown_by("system-image-guid-changes")
def system_image_guid_changes_with_trap_145(port):
    before = read(active(port), NodeInfo).system_image_guid
    told = [(it.attribute(Notice).trap_number, it.smp.data[16:24]) for it in traps(port)]
    after = read(port, NodeInfo).system_image_guid
    return after != before and told == [(145, after.to_bytes(8))]


@shown_by("stores-few-fields", "ipxe")
def four_fields_are_not_stored_and_it_shows_polling(port):
    reply = ask(port, setting(port, subnet_timeout=9, m_key=KEY, lmc=1, neighbor_mtu=1))
    info = reply.attribute(PortInfo)
    shown = info.subnet_timeout, info.m_key, info.lmc, info.neighbor_mtu, info.port_physical_state
    return (reply.smp.status, info.lid, shown) == (0, 2, (0, 0, 0, 4, PhysicalState.POLLING))


@shown_by("answers-any-smp", "ipxe")
def tid_0_is_replaced(port):
    return ask(port, GET.edit(tid=0)).smp.tid == 0x6950_5845_0000_0001


@shown_by("answers-any-smp", "ipxe")
def responses_and_misrouted_smps_are_answered(port):
    response = ask(port, GET.edit(method=Method.GET_RESP, direction=1))
    misrouted = ask(port, GET.edit(hop_count=2))
    return bool(response and misrouted and misrouted.smp.hop_count == 2)


@shown_by("answers-any-smp", "ipxe")
def unknown_methods_and_ports_are_not_refused(port):
    replies = ask(port, GET.edit(method=0x04)), ask(port, subn_get(PortInfo, 9, tid=7))
    return [(it.smp.status, it.smp.attribute_modifier) for it in replies] == [(0, 0), (0, 9)]


@shown_by("no-pma", "ipxe")
def the_pma_gives_no_reply(port):
    return ask(active(port), perf_get(PortCounters, to_lid=2)) is None


@shown_by("one-vl-with-arbitration-caps", "qib")
def it_has_arbitration_caps_and_refuses_the_table(port):
    info, status = read(port, PortInfo), ask(port, subn_get(VLArbitrationTable, LOW)).smp.status
    return (info.vl_cap, info.vl_arbitration_low_cap, status) == (1, 16, 0x08)


@shown_by("one-key-of-each-partition", "qib")
def a_partitions_second_key_reads_as_0(port):
    reply = ask(port, subn_set(PKeyTable(p_keys=(0xFFFF, 0x7FFF, 0x8001, 0x0001))))
    return reply.attribute(PKeyTable).p_keys[:4] == (0xFFFF, 0x7FFF, 0x8001, 0)


@shown_by("takes-grh-on-qp0", "qib")
def an_smp_with_a_grh_is_answered(port):
    reply = ask(port, Packet.build(GET.lrh, GET.bth, GET.payload, grh=GRH(sgid=1, dgid=2)))
    return bool(reply and (reply.grh.sgid, reply.grh.dgid, reply.smp.tid) == (2, 1, 7))


@shown_by("cable-in-port-2")
def the_cable_is_in_port_2(port):
    node, counters = read(active(port), NodeInfo), perf_get(PortCounters, to_lid=2, port=2)
    return (node.num_ports, node.local_port_num, ask(port, counters).mad.status) == (2, 2, 0)


@shown_by("qib")
def trap_256_has_the_ports_own_lid_and_is_sent_once(port):
    ask(active(port), setting(port, m_key=KEY, m_key_protect_bits=2))
    port.receive(subn_get(NodeInfo, to_lid=2))
    return [trap.attribute(MKeyViolation).lid for trap in traps(port, 3 * SECOND)] == [2]


@shown_by("qib")
def a_bad_q_key_is_not_counted(port):
    assert ask(active(port), perf_get(PortCounters, to_lid=2, q_key=1)) is None
    return read(port, PortInfo).q_key_violations == 0


@shown_by("qib")
def an_active_port_goes_back_to_armed(port):
    reply = ask(active(port), setting(port, port_state=PortState.ARMED))
    return (reply.smp.status, reply.attribute(PortInfo).port_state) == (0, PortState.ARMED)


@shown_by("qib", "ipxe")
def active_from_init_is_ignored_with_status_0(port):
    reply = ask(port, setting(port, port_state=PortState.ACTIVE))
    return (reply.smp.status, reply.attribute(PortInfo).port_state) == (0, PortState.INIT)


@shown_by("qib", "connectx")
def it_has_no_led(port):
    return ask(port, subn_get(LedInfo)).smp.status == 0x0C


@shown_by("ipxe")
def an_unknown_attribute_or_version_gets_no_reply(port):
    return not (ask(port, subn_get(SLtoVLMappingTable)) or ask(port, GET.edit(class_version=2)))


@shown_by("ipxe")
def an_illegal_lid_is_stored(port):
    return ask(port, setting(port, lid=0xC000)).attribute(PortInfo).lid == 0xC000


@shown_by("ipxe")
def a_bad_p_key_is_neither_shown_nor_trapped(port):
    active(port).receive(data_packet(b"", dlid=2, p_key=0x8123))
    return (traps(port), read(port, PortInfo).p_key_violations) == ([], 0)


@shown_by("connectx")
def it_runs_at_edr_and_serves_its_vendors_attribute(port):
    info, status = read(port, PortInfo), ask(port, GET.edit(attribute_id=0xFF90)).smp.status
    return (info.capability_mask >> 14 & 1, info.link_speed_ext_active, status) == (1, 2, 0)


@pytest.mark.parametrize(
    ("names", "behaviour"), BEHAVIOURS, ids=[behaviour.__name__ for _, behaviour in BEHAVIOURS]
)
def test_a_behaviour_is_shown_by_its_profiles_and_not_by_the_model(names, behaviour):
    assert [name for name in names if not behaviour(PROFILES[name]())] == []
    assert not behaviour(Endpoint())


def test_every_profile_has_a_behaviour_here():
    assert {name for names, _ in BEHAVIOURS for name in names} == PROFILES.keys()


@pytest.mark.parametrize("name", PROFILES)
def test_the_host_brings_every_profile_up(name):
    port = active(PROFILES[name](Device(node_guid=5), False, TimeScale()))
    assert (read(port, NodeInfo).node_guid, read(port, PortInfo, to_lid=2).lid) == (5, 2)
