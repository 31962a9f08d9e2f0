"""The SMA's status codes, its identity and its tables."""

import pytest

from ibgold import (
    Device,
    Endpoint,
    GUIDInfo,
    LedInfo,
    Method,
    NodeDescription,
    NodeInfo,
    Notice,
    PKeyTable,
    PortInfo,
    SLtoVLMappingTable,
    VLArbitrationTable,
    subn_get,
    subn_set,
)
from support.manager import HIGH, LOW, arbitration

UNKNOWN, SWITCH_INFO, SM_INFO = 0x00FF, 0x0012, 0x0020

STATUSES = {
    "ClassVersion 2": (subn_get(NodeInfo, class_version=2), 0x04),
    "version ahead of method": (subn_get(NodeInfo, class_version=0, method=0x10), 0x04),
    "undefined method": (subn_get(NodeInfo, method=0x10), 0x08),
    "a method of the SA alone": (subn_get(NodeInfo, method=Method.GET_TABLE), 0x08),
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
    "SMInfo": (subn_get(NodeInfo, attribute_id=SM_INFO), 0x0C),
    "Get(Notice)": (subn_get(Notice), 0x0C),
    "Set(Notice)": (subn_set(Notice()), 0x0C),
    "GUIDInfo block 0": (subn_get(GUIDInfo), 0),
    "GUIDInfo block 1": (subn_get(GUIDInfo, 1), 0x1C),
    "GUIDInfo block 65536": (subn_set(GUIDInfo(), 0x1_0000), 0x1C),
    "VLArb with a switch's port number": (subn_get(VLArbitrationTable, LOW | 1), 0),
    "VLArb block 0": (subn_get(VLArbitrationTable, 0), 0x1C),
    "VLArb low, upper half": (subn_get(VLArbitrationTable, 0x2_0000), 0x1C),
    "VLArb high, upper half": (subn_set(VLArbitrationTable(), 0x4_0000), 0x1C),
    "VLArb block 5": (subn_get(VLArbitrationTable, 0x5_0000), 0x1C),
    "LedInfo with a modifier": (subn_set(LedInfo(led_mask=1), 1), 0x1C),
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


def written_then_read(endpoint, attribute, modifier=0):
    """The data in the reply to a Set, which a Get then repeats."""
    reply = endpoint.respond(subn_set(attribute, modifier)).smp
    again = endpoint.respond(subn_get(type(attribute), modifier)).smp
    assert (reply.status, again.status, again.data) == (0, 0, reply.data)
    return reply.data


@pytest.mark.parametrize(("capacity", "held"), [(1, [1]), (8, [8]), (9, [8, 1]), (19, [8, 8, 3])])
def test_guid_info_holds_guid_cap_entries_and_the_first_is_read_only(capacity, held):
    endpoint = Endpoint(Device(port_guid=0x77, guid_cap=capacity))
    assert endpoint.respond(subn_get(GUIDInfo)).attribute(GUIDInfo) == GUIDInfo(guids=(0x77,))
    for number, size in enumerate(held):
        guids = tuple(0xAB << 56 | 8 * number + at for at in range(8))
        kept = guids[:size] if number else (0x77, *guids[1:size])
        data = written_then_read(endpoint, GUIDInfo(guids=guids), number)
        assert GUIDInfo.unpack(data) == GUIDInfo(guids=kept)
    assert endpoint.respond(subn_get(GUIDInfo, len(held))).smp.status == 0x1C
    assert endpoint.respond(subn_get(NodeInfo)).attribute(NodeInfo).port_guid == 0x77


@pytest.mark.parametrize("modifier", [0, 0x0101], ids=["no ports", "a switch's ports"])
def test_the_sl_to_vl_table_keeps_any_vl(modifier):
    data = written_then_read(Endpoint(), SLtoVLMappingTable(vls=tuple(range(16))[::-1]), modifier)
    assert data == bytes.fromhex("fedcba9876543210").ljust(64, b"\0")


@pytest.mark.parametrize(("modifier", "other"), [(LOW, HIGH), (HIGH, LOW)])
def test_an_arbitration_table_keeps_eight_entries_without_their_reserved_bits(modifier, other):
    endpoint, get_other = Endpoint(), subn_get(VLArbitrationTable, other)
    before = endpoint.respond(get_other).smp.data
    table = arbitration(*((0xF0 | at % 16, 0x80 + at) for at in range(32)))
    data = written_then_read(endpoint, table, modifier)
    assert data == bytes.fromhex("0080 0181 0282 0383 0484 0585 0686 0787").ljust(64, b"\0")
    assert endpoint.respond(get_other).smp.data == before


def test_the_led_starts_off_and_follows_its_one_bit():
    endpoint = Endpoint()
    assert endpoint.respond(subn_get(LedInfo)).smp.data == bytes(64)
    assert written_then_read(endpoint, LedInfo(led_mask=1)) == b"\x80" + bytes(63)
    assert endpoint.respond(subn_set(LedInfo(), data=b"\x7f" * 64)).smp.data == bytes(64)
