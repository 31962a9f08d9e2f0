"""The requests that OpenSM and the diagnostic tools really sent, played to the model."""

import pytest

from ibgold import (
    ClassPortInfo,
    Device,
    Endpoint,
    LinkPacket,
    Outcome,
    PKeyTable,
    PortCounters,
    PortState,
    check_packet,
    perf_get,
)
from support.manager import KEY, SECOND, body, errors, sent, sent_until
from support.specimens import recorded

# Like the port that they were talking to.
DEVICE = Device(partition_cap=64, data_vls=4, mtu=2048)


def play(port, requests):
    """The replies, from a port whose peer is always ready."""
    replies = []
    for request in requests:
        if port.port_info.port_state == PortState.ARMED:
            port.receive(LinkPacket.build())
        replies.append(port.respond(request))
        assert check_packet(request) == []
    return replies


def statuses(replies):
    return [reply.mad.status for reply in replies]


def after(run):
    port = Endpoint(DEVICE)
    play(port, recorded(f"opensm-{run}"))
    return port


@pytest.mark.parametrize("flow_control", [False, True])
@pytest.mark.parametrize("run", ["plain", "partitions", "qos", "mkey"])
def test_every_request_of_opensm_succeeds_and_the_port_ends_active(run, flow_control):
    port = Endpoint(DEVICE, flow_control=flow_control)
    replies = play(port, recorded(f"opensm-{run}"))
    assert set(statuses(replies)) == {0}
    assert [finding for reply in replies for finding in check_packet(reply)] == []
    info = port.port_info
    assert (info.port_state, info.lid, info.master_sm_lid) == (PortState.ACTIVE, 2, 1)
    assert errors(port) == {}


def test_a_port_with_one_vl_refuses_just_what_asks_for_more():
    requests = recorded("opensm-qos")
    replies = play(Endpoint(Device(data_vls=1)), requests)
    refusals = {"Set(PortInfo)": 0x1C, "Set(VLArbitrationTable)": 0x0C}
    assert statuses(replies) == [refusals.get(str(request), 0) for request in requests]


def test_the_m_key_of_opensm_is_taken():
    info = after("mkey").port_info
    assert (info.m_key, info.m_key_protect_bits) == (KEY, 2)


def test_the_partitions_of_opensm_are_enforced():
    port, ask = after("partitions"), perf_get(ClassPortInfo, to_lid=2)
    [table] = [each for each in recorded("opensm-partitions") if str(each) == "Set(P_KeyTable)"]
    assert table.attribute(PKeyTable) == PKeyTable(p_keys=(0x7FFF, 0x0010, 0x8020))
    admitted, refused = [0xFFFF, 0x8010, 0x0020, 0x8020], [0x7FFF, 0x0010, 0x8030]
    keys = admitted + refused
    assert [key for key in keys if port.receive(ask.edit(p_key=key)).reply] == admitted


def test_the_sl_to_vl_table_of_opensm_is_followed():
    port = after("qos")
    [table] = [each for each in recorded("opensm-qos") if str(each) == "Set(SLtoVLMappingTable)"]
    for sl in range(16):
        port.send(body(sl=sl))
    vls = {packet.lrh.sl: packet.lrh.vl for packet in sent(port)}
    assert "".join(str(vls.get(sl, "f")) for sl in range(16)) == table.smp.data[:8].hex()
    assert errors(port) == {"xmit_discards": 1}, "it maps SL15 to VL15"


def test_the_trap_repress_of_opensm_ends_a_trap_257():
    port, (repress, *sweep) = after("plain"), recorded("opensm-repress")
    port.receive(perf_get(PortCounters, to_lid=2, p_key=0x8123, src_qp=0x77))
    [trap] = sent(port)
    assert trap.smp.data == repress.smp.data, "the Notice is the one that OpenSM took and echoed"
    assert port.receive(repress.edit(tid=trap.smp.tid)) == Outcome()
    assert sent_until(port, 9 * SECOND) == []
    assert statuses(play(port, sweep)) == [0, 0]


def test_ibportstate_takes_the_link_down_and_back_to_init():
    port = after("plain")
    assert statuses(play(port, recorded("ibportstate-down"))) == [0, 0, 0]
    assert (port.port_info.port_state, port.port_info.lid) == (PortState.INIT, 2)


def test_perfquery_reads_the_counters():
    replies = play(after("plain"), recorded("perfquery"))
    counters, asked = replies[1].attribute(PortCounters), len(recorded("opensm-plain")) + 2
    assert statuses(replies) == [0, 0]
    assert (counters.port_select, counters.rcv_pkts, counters.xmit_pkts) == (1, asked, asked - 1)
