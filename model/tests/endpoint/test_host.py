"""The host's bring-up, held against what OpenSM really sent."""

import pytest

from ibgold import (
    BringUpError,
    Device,
    Endpoint,
    Host,
    Method,
    NodeDescription,
    NodeInfo,
    PKeyTable,
    PortInfo,
    PortState,
    check_packet,
    subn_get,
)
from ibgold.mad.requests import port_info_set
from support.specimens import flipped, recorded

# What a subnet manager decides in a Set(PortInfo), apart from the number of VLs.
DECIDED = [
    "m_key",
    "gid_prefix",
    "lid",
    "master_sm_lid",
    "port_state",
    "port_physical_state",
    "link_down_default_state",
    "lmc",
    "neighbor_mtu",
    "master_sm_sl",
    "subnet_timeout",
    "local_phy_errors",
    "overrun_errors",
]


def step(request):
    smp = request.smp
    sets_port = (smp.method, smp.attribute_id) == (Method.SET, PortInfo.ID)
    decided = {name: getattr(request.attribute(PortInfo), name) for name in DECIDED * sets_port}
    return str(request), smp.attribute_modifier, smp.hop_count, smp.initial_path[:2], decided


def bring_up(tamper):
    """Bring up an endpoint whose replies pass through `tamper`, and give the requests."""
    host, endpoint, requests = Host(), Endpoint(), []
    while host.request:
        requests.append(host.request)
        host.receive(tamper(endpoint.respond(host.request)))
    return requests


def only(kind, **fields):
    """Tamper with the replies that carry one attribute."""
    return lambda reply: reply.edit(**fields) if reply.smp.attribute_id == kind.ID else reply


@pytest.mark.parametrize(
    ("run", "capacity", "p_keys"), [("plain", 8, [0xFFFF]), ("partitions", 64, [0x7FFF, 0x8001])]
)
def test_the_host_asks_what_opensm_asks_in_the_same_order(run, capacity, p_keys):
    exchange = Host(p_keys=p_keys).bring_up(Endpoint(Device(partition_cap=capacity)))
    theirs = recorded(f"opensm-{run}")
    assert [step(request) for request in exchange[::2]] == [step(each) for each in theirs]


def test_bring_up_gives_the_lid_and_the_keys_in_packets_that_break_no_rule():
    endpoint, keys = Endpoint(Device(partition_cap=34)), range(0x8001, 0x8023)
    exchange = Host(lid=0x123, p_keys=keys).bring_up(endpoint)
    assert [finding for packet in exchange for finding in check_packet(packet)] == []
    assert endpoint.port_info.port_state == PortState.ACTIVE
    second = endpoint.respond(subn_get(PKeyTable, 1, to_lid=0x123)).attribute(PKeyTable)
    assert second == PKeyTable(p_keys=(0x8021, 0x8022))


def test_each_request_has_its_own_tid():
    tids = [request.smp.tid for request in Host().bring_up(Endpoint())[::2]]
    assert len(set(tids)) == len(tids) > 1


def test_a_port_that_is_already_active_is_not_armed_again(active):
    sets = [each for each in Host().bring_up(active) if str(each) == "Set(PortInfo)"]
    assert [each.attribute(PortInfo).port_state for each in sets] == [PortState.NO_CHANGE]


def test_each_request_may_go_unanswered_three_times():
    host, endpoint = Host(), Endpoint()
    while request := host.request:
        for _ in range(3):
            host.receive(None)
            assert host.request == request
        host.receive(endpoint.respond(request))
    assert endpoint.port_info.port_state == PortState.ACTIVE


DISCARDED = [
    (lambda reply: None, "nothing came back"),
    (lambda reply: reply + reply.vcrc, "is not what PktLen says"),
    (lambda reply: flipped(reply, -1), "the VCRC is wrong"),
    (lambda reply: reply.edit(mgmt_class=0x01), "not a directed-route SMP"),
    (lambda reply: reply.edit(base_version=0), "BaseVersion"),
    (lambda reply: reply.edit(vl=0), "QP0 on VL15"),
    (lambda reply: reply.edit(dlid=9), "QP0 on VL15"),
    (lambda reply: reply.edit(direction=0), "D bit"),
    (lambda reply: reply.edit(method=Method.GET), "not a GetResp"),
    (lambda reply: reply.edit(hop_pointer=3), "directed route does not end at the host"),
    (lambda reply: reply.edit(dr_slid=0), "directed route does not end at the host"),
    (lambda reply: reply.edit(tid=1), "TransactionID"),
    (lambda reply: reply.edit(attribute_modifier=1), "AttributeModifier"),
    (lambda reply: reply.edit(hop_count=0), "HopCount"),
    (lambda reply: reply.edit(dlid=1), "not addressed"),
]


@pytest.mark.parametrize(("tamper", "reason"), DISCARDED)
def test_the_host_gives_up_on_the_fourth_unusable_reply_and_says_why(tamper, reason):
    host = Host()
    reply = tamper(Endpoint().respond(host.request))
    for _ in range(3):
        host.receive(reply)
    with pytest.raises(BringUpError, match=rf"Get\(NodeInfo\) in 4 tries: .*{reason}"):
        host.receive(reply)


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (only(NodeInfo, status=0x0C), r"GetResp\(NodeInfo\) has status 0x000C"),
        (only(PKeyTable, status=0x1C), r"GetResp\(P_KeyTable\) has status 0x001C"),
        (only(NodeInfo, node_type=0), "NodeType is 0"),
        (only(NodeInfo, num_ports=255), "NumPorts is 255"),
        (only(NodeInfo, local_port_num=0), "LocalPortNum is 0"),
        (only(NodeInfo, node_guid=0), "NodeGUID is 0x0+"),
        (only(NodeInfo, port_guid=0), "PortGUID is 0x0+"),
        (only(PortInfo, local_port_num=2), "LocalPortNum is 2, above NumPorts"),
        (only(PortInfo, status=0x0C, data=b""), r"GetResp\(PortInfo\) has status 0x000C"),
        (only(PortInfo, lmc=3), "asked for LMC 0, but its reply shows 3"),
        (only(PortInfo, port_state=15), "its reply shows 15"),
        (only(PortInfo, lid=0), "asked for LID 0x0002, but its reply shows 0x0000"),
        (only(PortInfo, port_state=PortState.DOWN), "shows Down"),
        (only(PortInfo, port_state=PortState.INIT), r"3 \(Armed\), but its reply shows 2 \(Init\)"),
    ],
)
def test_bring_up_fails_at_the_step_that_went_wrong(tamper, message):
    with pytest.raises(BringUpError, match=message):
        bring_up(tamper)


@pytest.mark.parametrize(
    "tamper",
    [
        only(NodeDescription, status=0x0C),
        only(NodeDescription, tid=1),
        lambda reply: reply.edit(hop_pointer=0),
        only(PortInfo, master_sm_lid=0, m_key=3, mtu_cap=0),
    ],
    ids=["description refused", "description lost", "HopPointer 0", "values that it replaces"],
)
def test_bring_up_survives_what_a_real_host_tolerates(tamper):
    assert bring_up(tamper)[-1].attribute(PortInfo).port_state == PortState.ACTIVE


@pytest.mark.parametrize(
    "tamper", [lambda reply: reply.edit(port_state=PortState.DOWN), lambda reply: None]
)
def test_a_port_that_goes_down_for_a_new_mtu_is_armed_in_the_next_sweep(tamper):
    host, endpoint, tampered = Host(), Endpoint(), 0
    while request := host.request:
        reply, wanted = endpoint.respond(request), port_info_set(request)
        if wanted and wanted.port_state == PortState.DOWN:
            reply, tampered = tamper(reply), tampered + 1
        host.receive(reply)
    assert tampered
    assert endpoint.port_info.port_state == PortState.ACTIVE


def test_more_keys_than_the_port_holds_are_refused():
    with pytest.raises(BringUpError, match="2 P_Keys do not fit PartitionCap 1"):
        Host(p_keys=[0xFFFF, 0x8001]).bring_up(Endpoint(Device(partition_cap=1)))


@pytest.mark.parametrize("lid", [0, 1, 0xC000])
def test_a_lid_that_no_other_port_can_have_is_refused(lid):
    with pytest.raises(ValueError, match="lid must be from 2 to 0xbfff"):
        Host(lid=lid)


def test_a_reply_after_the_end_is_a_misuse():
    host = Host()
    last = host.bring_up(Endpoint())[-1]
    with pytest.raises(RuntimeError, match="bring-up is over"):
        host.receive(last)
