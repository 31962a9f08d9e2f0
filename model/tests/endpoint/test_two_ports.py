"""A node with two ports. The expected behaviour is that of Linux's qib driver."""

import pytest

from ibgold import (
    Device,
    Drop,
    Endpoint,
    GUIDInfo,
    Host,
    NodeInfo,
    PhysicalState,
    PKeyTable,
    PortCounters,
    PortCountersExtended,
    PortInfo,
    PortState,
    SLtoVLMappingTable,
    load_device,
    perf_clear,
    perf_get,
    subn_get,
    subn_set,
)
from support.cable import Cable
from support.manager import KEY, LOW, SECOND, arbitration, body, change, errors, get, store

GUID = 0x0011_7500_0000_0010
DEVICE = Device(num_ports=2, node_guid=GUID)


@pytest.fixture
def ports():
    first = Endpoint(DEVICE)
    return first, first.connect(2)


def read(endpoint, kind, modifier=0, **fields):
    return endpoint.respond(subn_get(kind, modifier, **fields)).attribute(kind)


@pytest.mark.parametrize("number", [1, 2])
def test_node_info_and_the_return_path_name_the_port_with_the_cable(number):
    endpoint = Endpoint(DEVICE, port=number)
    reply = endpoint.respond(subn_get(NodeInfo))
    node = reply.attribute(NodeInfo)
    assert (node.num_ports, node.local_port_num, node.node_guid) == (2, number, GUID)
    assert node.port_guid == read(endpoint, GUIDInfo).guids[0] == GUID + number - 1
    assert reply.smp.return_path[1] == number


def test_the_port_with_no_cable_is_read_through_the_other():
    endpoint = Endpoint(DEVICE, port=2)
    Host(lid=5).bring_up(endpoint)
    assert read(endpoint, PortInfo, 0) == read(endpoint, PortInfo, 2) == endpoint.port_info
    assert (endpoint.port_info.port_state, endpoint.port_info.lid) == (PortState.ACTIVE, 5)
    other = read(endpoint, PortInfo, 1)
    assert (other.port_state, other.port_physical_state) == (PortState.DOWN, PhysicalState.POLLING)
    assert (other.lid, other.local_port_num) == (0, 2)
    assert endpoint.respond(subn_get(PortInfo, 3)).smp.status == 0x1C
    assert errors(endpoint.connect(1)) == {}


def test_a_set_of_the_other_port_is_answered_as_a_get(ports):
    first, second = ports
    before = get(second)
    reply = first.respond(subn_set(before.replace(lid=9, master_sm_lid=1, port_state=3), 2))
    assert (reply.smp.status, reply.attribute(PortInfo)) == (0, before.replace(local_port_num=1))
    assert (get(first).lid, get(second)) == (0, before)


@pytest.mark.parametrize(
    ("table", "modifier"),
    [
        (PKeyTable(p_keys=(0xFFFF, 0x8001)), 1 << 16),
        (SLtoVLMappingTable(vls=(1, 1)), 1),
        (arbitration((1, 9)), LOW | 1),
        (GUIDInfo(guids=(GUID + 1, 7)), 0),
    ],
    ids=["P_KeyTable", "SLtoVL", "VLArbitration", "GUIDInfo"],
)
def test_a_table_is_that_of_the_port_that_the_request_came_in_by(ports, table, modifier):
    """The modifier names port 1, where a switch would look for a port number."""
    first, second = ports
    before = read(first, type(table), modifier)
    store(second, table, modifier)
    assert read(second, type(table), modifier) == table != before
    assert read(first, type(table), modifier) == before


@pytest.mark.parametrize(("protected", "counts"), [([0], [1, 0]), ([1], [0, 1]), ([0, 1], [1, 1])])
def test_the_other_ports_port_info_needs_the_m_key_of_both(ports, protected, counts):
    for at in protected:
        change(ports[at], lid=2 + at, master_sm_lid=1, m_key=KEY, m_key_protect_bits=2)
    assert ports[0].receive(subn_get(PortInfo, 2)).drop == Drop.M_KEY
    assert [port.port_info.m_key_violations for port in ports] == counts
    assert ports[0].respond(subn_get(PortInfo, 2, m_key=KEY)).smp.status == 0


def test_the_other_ports_m_key_is_hidden_by_its_own_protect_bits(ports):
    change(ports[1], lid=3, master_sm_lid=1, m_key=KEY, m_key_protect_bits=1)
    assert read(ports[0], PortInfo, 2).m_key == 0
    assert read(ports[0], PortInfo, 2, m_key=KEY).m_key == KEY


def test_the_ports_share_one_time(ports):
    first, second = ports
    change(second, lid=3, master_sm_lid=1, m_key=KEY, m_key_protect_bits=2, m_key_lease_period=1)
    second.receive(subn_get(NodeInfo))
    assert (first.deadline, second.deadline) == (None, SECOND)
    first.advance(SECOND)
    assert second.port_info.m_key_protect_bits == 0


@pytest.mark.parametrize("kind", [PortCounters, PortCountersExtended])
def test_port_select_must_name_the_port_that_the_request_came_in_by(ports, kind):
    first, second = ports
    Host(lid=2).bring_up(first)
    Host(lid=3).bring_up(second)
    before = first.port_counters, first.port_counters_extended
    assert second.respond(perf_clear(kind, to_lid=3, port=1)).mad.status == 0x1C
    second.respond(perf_clear(kind, to_lid=3, port=2))
    counts = second.respond(perf_get(kind, to_lid=3, port=2)).attribute(kind)
    assert (counts.port_select, counts.rcv_pkts) == (2, 1)
    assert (first.port_counters, first.port_counters_extended) == before


def test_a_cable_from_one_port_to_the_other_carries_data():
    first = Endpoint(DEVICE, flow_control=True)
    second = first.connect(2)
    cable = Cable(first, second)
    cable.bring_up()
    first.send(sent := body(dlid=2, slid=1))
    cable.run(10_000)
    assert (second.deliver(), first.deliver()) == (sent, None)


def test_num_ports_is_a_key_of_the_file(tmp_path):
    (path := tmp_path / "ibgold.toml").write_text("[device]\nnum_ports = 2\n")
    assert read(Endpoint(load_device(path), port=2), NodeInfo).num_ports == 2


def test_a_port_that_cannot_exist_is_refused():
    with pytest.raises(ValueError, match="there is no port 2: num_ports is 1"):
        Endpoint(port=2)
    with pytest.raises(ValueError, match="num_ports must be from 1"):
        Device(num_ports=0)
    with pytest.raises(ValueError, match="no GUID for port 2"):
        Device(num_ports=2, port_guid=(1 << 64) - 1)
