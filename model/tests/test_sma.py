"""The SMA's status codes, its identity and its P_Key table."""

import pytest

from ibgold import (
    Device,
    Endpoint,
    Method,
    NodeDescription,
    NodeInfo,
    PKeyTable,
    PortInfo,
    subn_get,
    subn_set,
)

UNKNOWN, SWITCH_INFO = 0x00FF, 0x0012

STATUSES = {
    "ClassVersion 2": (subn_get(NodeInfo, class_version=2), 0x04),
    "version ahead of method": (subn_get(NodeInfo, class_version=0, method=0x10), 0x04),
    "undefined method": (subn_get(NodeInfo, method=0x10), 0x08),
    "method ahead of attribute": (subn_get(NodeInfo, method=0x04, attribute_id=UNKNOWN), 0x08),
    "unknown attribute": (subn_get(NodeInfo, attribute_id=UNKNOWN), 0x0C),
    "SwitchInfo": (subn_get(NodeInfo, attribute_id=SWITCH_INFO), 0x0C),
    "Set(NodeInfo)": (subn_set(NodeInfo(node_guid=7)), 0x0C),
    "Set(NodeDescription)": (subn_set(NodeDescription(node_string=b"new")), 0x0C),
    "NodeInfo with a modifier": (subn_get(NodeInfo, 1), 0x1C),
    "NodeDescription with a modifier": (subn_get(NodeDescription, 1), 0x1C),
    "the arrival port": (subn_get(PortInfo, 0), 0),
    "port 1": (subn_get(PortInfo, 1), 0),
    "port 1 with OpenSM's bit 31": (subn_get(PortInfo, 0x8000_0001), 0),
    "port 2": (subn_get(PortInfo, 2), 0x1C),
    "Set of port 2": (subn_set(PortInfo(lid=5, master_sm_lid=1, neighbor_mtu=1), 2), 0x1C),
    "a status in the request": (subn_get(NodeInfo, status=0x1C), 0),
}


@pytest.mark.parametrize(("asked", "status"), STATUSES.values(), ids=STATUSES)
def test_the_status_of_a_reply(asked, status):
    endpoint = Endpoint()
    reply = endpoint.respond(asked)
    assert (reply.smp.method, reply[32:34]) == (Method.GET_RESP, (0x8000 | status).to_bytes(2))
    assert reply[36:52] == asked[36:52], "TID, attribute and modifier come back unchanged"
    assert any(reply.smp.data) == (status == 0)
    assert endpoint.port_info == Endpoint().port_info


def test_node_info_tells_the_device_identity():
    identity = {
        "system_image_guid": 0x1111,
        "node_guid": 0x2222,
        "port_guid": 0x3333,
        "partition_cap": 44,
        "device_id": 0x55,
        "revision": 0x66,
        "vendor_id": 0x77,
    }
    node = Endpoint(Device(**identity)).respond(subn_get(NodeInfo)).attribute(NodeInfo)
    assert {name: getattr(node, name) for name in identity} == identity


def test_the_port_guid_defaults_to_the_node_guid():
    reply = Endpoint(Device(node_guid=0x2222)).respond(subn_get(NodeInfo))
    assert reply.attribute(NodeInfo).port_guid == 0x2222


@pytest.mark.parametrize("guid", [0, 0x1111])
def test_a_system_image_guid_is_advertised_only_if_there_is_one(guid):
    port = Endpoint(Device(system_image_guid=guid)).port_info
    assert port.capability_mask >> 11 & 1 == bool(guid)


@pytest.mark.parametrize("text", ["", "Zürich", "x" * 64])
def test_the_description_is_utf_8_filled_with_zeros(text):
    reply = Endpoint(Device(description=text)).respond(subn_get(NodeDescription))
    assert reply.smp.data == text.encode().ljust(64, b"\0")


def test_the_data_of_a_get_does_not_leak_into_its_reply():
    dirty = subn_get(NodeInfo, data=b"\xaa" * 64)
    assert Endpoint().respond(dirty) == Endpoint().respond(subn_get(NodeInfo))


def block(endpoint, number):
    return endpoint.respond(subn_get(PKeyTable, number)).attribute(PKeyTable)


def test_a_new_p_key_table_holds_only_the_default_key():
    endpoint = Endpoint(Device(partition_cap=40))
    assert [block(endpoint, 0), block(endpoint, 1)] == [PKeyTable(p_keys=(0xFFFF,)), PKeyTable()]


@pytest.mark.parametrize(
    ("capacity", "held"), [(1, [1]), (32, [32]), (33, [32, 1]), (70, [32, 32, 6])]
)
def test_the_p_key_table_holds_partition_cap_entries_and_no_more(capacity, held):
    endpoint = Endpoint(Device(partition_cap=capacity))
    keys = [tuple(range(0x8001 + 32 * number, 0x8021 + 32 * number)) for number in range(4)]
    kept = [PKeyTable(p_keys=keys[number][:size]) for number, size in enumerate(held)]
    replies = [endpoint.respond(subn_set(PKeyTable(p_keys=keys[at]), at)) for at in range(4)]

    assert [reply.smp.status for reply in replies] == [0] * len(held) + [0x1C] * (4 - len(held))
    assert [reply.attribute(PKeyTable) for reply in replies[: len(held)]] == kept
    assert [block(endpoint, number) for number in range(len(held))] == kept


def test_the_port_number_in_a_p_key_modifier_is_for_switches():
    assert block(Endpoint(), 0x0003_0000) == PKeyTable(p_keys=(0xFFFF,))
