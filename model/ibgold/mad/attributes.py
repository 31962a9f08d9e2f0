"""The subnet management attributes that the SMA serves."""

from collections.abc import Iterator
from enum import IntEnum
from typing import ClassVar

from ibgold.wire.headers import show_lid
from ibgold.wire.layout import Layout, named, octets, table, titles, uint

_RESERVED_PORT = 255
P_KEYS_PER_BLOCK = 32
GUIDS_PER_BLOCK = 8
ARBITRATION_ENTRIES_PER_BLOCK = 32
SM_INFO = 0x0020  # an attribute that only a subnet manager serves


class NodeType(IntEnum):
    CHANNEL_ADAPTER = 1
    SWITCH = 2
    ROUTER = 3


class PortState(IntEnum):
    NO_CHANGE = 0
    DOWN = 1
    INIT = 2
    ARMED = 3
    ACTIVE = 4


class PhysicalState(IntEnum):
    NO_CHANGE = 0
    SLEEP = 1
    POLLING = 2
    DISABLED = 3
    TRAINING = 4
    LINK_UP = 5
    ERROR_RECOVERY = 6


class Mtu(IntEnum):
    BYTES_256 = 1
    BYTES_512 = 2
    BYTES_1024 = 3
    BYTES_2048 = 4
    BYTES_4096 = 5


class Capability(IntEnum):
    """Bits of PortInfo.CapabilityMask."""

    IS_SM = 1 << 1
    TRAP = 1 << 3
    SL_MAPPING = 1 << 6
    LED_INFO = 1 << 9
    SYSTEM_IMAGE_GUID = 1 << 11
    COMMUNICATION_MANAGEMENT = 1 << 16
    DEVICE_MANAGEMENT = 1 << 19
    VENDOR_CLASS = 1 << 20
    CAPABILITY_MASK_NOTICE = 1 << 22
    CLIENT_REREGISTER = 1 << 25
    MULTICAST_P_KEY_TRAP_SUPPRESSION = 1 << 29


def _sets(*names: str) -> dict[int, str]:
    """A name for each combination of these flags, the first being bit 0."""
    return {
        code: ", ".join(name for bit, name in enumerate(names) if code >> bit & 1)
        for code in range(1, 1 << len(names))
    }


def _show_string(string: bytes) -> str:
    # repr keeps a device's control characters away from the terminal.
    return repr(string.rstrip(b"\0").decode(errors="replace"))


_widths = named(_sets("1x", "4x", "8x", "12x") | {255: "all supported"})
_speeds = named(_sets("SDR", "DDR", "QDR") | {15: "all supported"})
show_mtu = named({code: f"{128 << code} bytes" for code in Mtu})
_vls = named({1: "VL0", 2: "VL0-1", 3: "VL0-3", 4: "VL0-7", 5: "VL0-14"})
_physical = named(titles(PhysicalState))


class Attribute(Layout, size=0):
    ID: ClassVar[int]


class NodeDescription(Attribute, size=64):
    """UTF-8 text, which need not end in a NUL."""

    ID = 0x0010

    node_string: bytes = octets("NodeString", 0, 512, _show_string)


class NodeInfo(Attribute, size=40):
    ID = 0x0011

    base_version: int = uint("BaseVersion", 0, 8)
    class_version: int = uint("ClassVersion", 8, 8)
    node_type: int = uint("NodeType", 16, 8, named(titles(NodeType)))
    num_ports: int = uint("NumPorts", 24, 8)
    system_image_guid: int = uint("SystemImageGUID", 32, 64)
    node_guid: int = uint("NodeGUID", 96, 64)
    port_guid: int = uint("PortGUID", 160, 64)
    partition_cap: int = uint("PartitionCap", 224, 16, str)
    device_id: int = uint("DeviceID", 240, 16)
    revision: int = uint("Revision", 256, 32)
    local_port_num: int = uint("LocalPortNum", 288, 8)
    vendor_id: int = uint("VendorID", 296, 24)


class PortInfo(Attribute, size=64):
    ID = 0x0015

    m_key: int = uint("M_Key", 0, 64)
    gid_prefix: int = uint("GIDPrefix", 64, 64)
    lid: int = uint("LID", 128, 16, show_lid)
    master_sm_lid: int = uint("MasterSMLID", 144, 16, show_lid)
    capability_mask: int = uint("CapabilityMask", 160, 32)
    diag_code: int = uint("DiagCode", 192, 16)
    m_key_lease_period: int = uint("M_KeyLeasePeriod", 208, 16, str)
    local_port_num: int = uint("LocalPortNum", 224, 8)
    link_width_enabled: int = uint("LinkWidthEnabled", 232, 8, _widths)
    link_width_supported: int = uint("LinkWidthSupported", 240, 8, _widths)
    link_width_active: int = uint("LinkWidthActive", 248, 8, _widths)
    link_speed_supported: int = uint("LinkSpeedSupported", 256, 4, _speeds)
    port_state: int = uint("PortState", 260, 4, named(titles(PortState)))
    port_physical_state: int = uint("PortPhysicalState", 264, 4, _physical)
    link_down_default_state: int = uint("LinkDownDefaultState", 268, 4, _physical)
    m_key_protect_bits: int = uint("M_KeyProtectBits", 272, 2)
    lmc: int = uint("LMC", 277, 3)
    link_speed_active: int = uint("LinkSpeedActive", 280, 4, _speeds)
    link_speed_enabled: int = uint("LinkSpeedEnabled", 284, 4, _speeds)
    neighbor_mtu: int = uint("NeighborMTU", 288, 4, show_mtu)
    master_sm_sl: int = uint("MasterSMSL", 292, 4)
    vl_cap: int = uint("VLCap", 296, 4, _vls)
    init_type: int = uint("InitType", 300, 4)
    vl_high_limit: int = uint("VLHighLimit", 304, 8)
    vl_arbitration_high_cap: int = uint("VLArbitrationHighCap", 312, 8)
    vl_arbitration_low_cap: int = uint("VLArbitrationLowCap", 320, 8)
    init_type_reply: int = uint("InitTypeReply", 328, 4)
    mtu_cap: int = uint("MTUCap", 332, 4, show_mtu)
    vl_stall_count: int = uint("VLStallCount", 336, 3)
    hoq_life: int = uint("HOQLife", 339, 5)
    operational_vls: int = uint("OperationalVLs", 344, 4, _vls)
    partition_enforcement_inbound: int = uint("PartitionEnforcementInbound", 348, 1)
    partition_enforcement_outbound: int = uint("PartitionEnforcementOutbound", 349, 1)
    filter_raw_inbound: int = uint("FilterRawInbound", 350, 1)
    filter_raw_outbound: int = uint("FilterRawOutbound", 351, 1)
    m_key_violations: int = uint("M_KeyViolations", 352, 16, str)
    p_key_violations: int = uint("P_KeyViolations", 368, 16, str)
    q_key_violations: int = uint("Q_KeyViolations", 384, 16, str)
    guid_cap: int = uint("GUIDCap", 400, 8)
    client_reregister: int = uint("ClientReregister", 408, 1)
    multicast_p_key_trap_suppression_enabled: int = uint(
        "MulticastPKeyTrapSuppressionEnabled", 409, 2
    )
    subnet_timeout: int = uint("SubnetTimeout", 411, 5)
    resp_time_value: int = uint("RespTimeValue", 419, 5)
    local_phy_errors: int = uint("LocalPhyErrors", 424, 4)
    overrun_errors: int = uint("OverrunErrors", 428, 4)
    max_credit_hint: int = uint("MaxCreditHint", 432, 16, str)
    link_round_trip_latency: int = uint("LinkRoundTripLatency", 456, 24, str)
    capability_mask2: int = uint("CapabilityMask2", 480, 16)
    link_speed_ext_active: int = uint("LinkSpeedExtActive", 496, 4)
    link_speed_ext_supported: int = uint("LinkSpeedExtSupported", 500, 4)
    link_speed_ext_enabled: int = uint("LinkSpeedExtEnabled", 507, 5)


def unusable_fields(node: NodeInfo) -> Iterator[str]:
    """The fields for which OpenSM ignores a node, or hangs on it."""
    if node.node_type not in tuple(NodeType):
        yield "node_type"
        return  # a shifted or empty attribute breaks many fields at once
    if not (node.node_guid and node.port_guid):
        yield "port_guid" if node.node_guid else "node_guid"
    if not first_port(node) <= node.local_port_num <= node.num_ports:
        yield "local_port_num"
    if node.num_ports == _RESERVED_PORT:
        yield "num_ports"


def first_port(node: NodeInfo) -> int:
    return 0 if node.node_type == NodeType.SWITCH else 1


def takes_link_down(wanted: PortInfo) -> bool:
    """Whether a Set of `wanted` takes the link down.

    PortState Down does. So does Sleep, Polling or Disabled, if PortState asks for no change.
    """
    retrains = PhysicalState.SLEEP <= wanted.port_physical_state <= PhysicalState.DISABLED
    return wanted.port_state == PortState.DOWN or (retrains and not wanted.port_state)


class PKeyTable(Attribute, size=64, title="P_KeyTable"):
    """One block of the table; the low 16 bits of the modifier say which."""

    ID = 0x0016

    p_keys: tuple[int, ...] = table("P_Keys", 0, 16 * P_KEYS_PER_BLOCK, entry_width=16)


class GUIDInfo(Attribute, size=64):
    """One block of the port's GUIDs; the modifier says which. The first GUID is read-only."""

    ID = 0x0014

    guids: tuple[int, ...] = table("GUIDs", 0, 64 * GUIDS_PER_BLOCK, entry_width=64)


class SLtoVLMappingTable(Attribute, size=8):
    """The VL of each SL. VL15 means that the SL's packets are discarded."""

    ID = 0x0017

    vls: tuple[int, ...] = table("VLs", 0, 64, entry_width=4)


class VLArbitrationTable(Attribute, size=64):
    """Entries of ``VL << 8 | weight``, where a weight counts 64-byte blocks and 0 skips."""

    ID = 0x0018
    LOW = 1 << 16  # the modifiers of each table's first 32 entries
    HIGH = 3 << 16

    entries: tuple[int, ...] = table("Entries", 0, 512, entry_width=16)


class LedInfo(Attribute, size=4):
    ID = 0x0031

    led_mask: int = uint("LedMask", 0, 1)


def entries_of(attribute_id: int, block: int, node: NodeInfo, port: PortInfo) -> int:
    """How many entries a block of a P_Key, GUID or arbitration table has, by the port's caps.

    The arbitration blocks count from 1, as in the modifier: two low, and then two high.
    """
    if attribute_id == PKeyTable.ID:
        cap, size = node.partition_cap, P_KEYS_PER_BLOCK
    elif attribute_id == GUIDInfo.ID:
        cap, size = port.guid_cap, GUIDS_PER_BLOCK
    else:
        table, block = divmod(block - 1, 2)
        caps = {0: port.vl_arbitration_low_cap, 1: port.vl_arbitration_high_cap}
        cap, size = caps.get(table, 0), ARBITRATION_ENTRIES_PER_BLOCK
    return max(0, min(cap - block * size, size))


ATTRIBUTES: dict[int, type[Attribute]] = {kind.ID: kind for kind in Attribute.__subclasses__()}
