"""The header and the attributes of subnet administration (SA)."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from ibgold.mad.attributes import Attribute, NodeDescription, NodeInfo, PortInfo, show_mtu
from ibgold.mad.notice import Notice, NoticeType, Trap, notice_form
from ibgold.wire.headers import show_gid, show_lid
from ibgold.wire.layout import Field, Layout, named, titles, uint

SA_CLASS_VERSION = 2
RECORD_UNIT = 8  # bytes, in AttributeOffset
ANY_LID = ANY_TYPE = ANY_TRAP = 0xFFFF
ANY_PRODUCER = 0xFFFFFF
CLASS_MANAGER = 4  # a ProducerType
PORT_TRAPS = (Trap.GID_IN_SERVICE, Trap.GID_OUT_OF_SERVICE)
GROUP_TRAPS = (Trap.GROUP_CREATED, Trap.GROUP_DELETED)

_selector = named({0: "greater than", 1: "less than", 2: "exactly", 3: "the best"})
_join_states = named(
    {1: "full member", 2: "non-member", 4: "send only", 8: "send-only full member"}
)
_GBITS = {2: 2.5, 3: 10, 4: 30, 5: 5, 6: 20, 7: 40, 8: 60, 9: 80, 10: 120}
_rate = named({code: f"{gbits} Gb/s" for code, gbits in _GBITS.items()})


@dataclass(frozen=True)
class Nested(Field):
    """A whole attribute inside a record."""

    layout: type[Layout] = Layout

    def text(self, value: Layout) -> str:
        return repr(value)

    def from_bits(self, bits: int) -> Layout:
        return self.layout.unpack(bits.to_bytes(self.layout.SIZE))

    def to_bits(self, value: Any) -> int:
        if not isinstance(value, self.layout):
            raise TypeError(f"{self.label} takes a {self.layout.TITLE}, not {type(value).__name__}")
        return int.from_bytes(value.pack())


def _nested(layout: type[Layout], offset: int) -> Any:
    field = Nested(layout.TITLE, offset, 8 * layout.SIZE, layout=layout)
    return dataclasses.field(default=layout(), metadata={"field": field})


def _repr_in_full(record: Layout) -> str:
    fields = (f"{name}={getattr(record, name)!r}" for name in record.FIELDS)
    return f"{record.TITLE}({', '.join(fields)})"


class SAHeader(Layout, size=20, title="SA"):
    """It follows the RMPP header in every segment. AttributeOffset is the records' stride."""

    sm_key: int = uint("SM_Key", 0, 64)
    attribute_offset: int = uint(
        "AttributeOffset", 64, 16, lambda units: f"{units} ({RECORD_UNIT * units} bytes)"
    )
    component_mask: int = uint("ComponentMask", 96, 64)


class NodeRecord(Attribute, size=108):
    ID = 0x0011

    lid: int = uint("LID", 0, 16, show_lid)
    node_info: NodeInfo = _nested(NodeInfo, 32)
    node_description: NodeDescription = _nested(NodeDescription, 352)

    __repr__ = _repr_in_full


class PortInfoRecord(Attribute, size=68):
    ID = 0x0012

    endport_lid: int = uint("EndportLID", 0, 16, show_lid)
    port_num: int = uint("PortNum", 16, 8)
    options: int = uint("Options", 24, 8)
    port_info: PortInfo = _nested(PortInfo, 32)

    __repr__ = _repr_in_full


class PathRecord(Attribute, size=64):
    ID = 0x0035

    service_id: int = uint("ServiceID", 0, 64)
    dgid: int = uint("DGID", 64, 128, show_gid)
    sgid: int = uint("SGID", 192, 128, show_gid)
    dlid: int = uint("DLID", 320, 16, show_lid)
    slid: int = uint("SLID", 336, 16, show_lid)
    raw_traffic: int = uint("RawTraffic", 352, 1)
    flow_label: int = uint("FlowLabel", 356, 20)
    hop_limit: int = uint("HopLimit", 376, 8)
    tclass: int = uint("TClass", 384, 8)
    reversible: int = uint("Reversible", 392, 1)
    numb_path: int = uint("NumbPath", 393, 7)
    p_key: int = uint("P_Key", 400, 16)
    qos_class: int = uint("QoSClass", 416, 12)
    sl: int = uint("SL", 428, 4)
    mtu_selector: int = uint("MTUSelector", 432, 2, _selector)
    mtu: int = uint("MTU", 434, 6, show_mtu)
    rate_selector: int = uint("RateSelector", 440, 2, _selector)
    rate: int = uint("Rate", 442, 6, _rate)
    packet_life_time_selector: int = uint("PacketLifeTimeSelector", 448, 2, _selector)
    packet_life_time: int = uint("PacketLifeTime", 450, 6)
    preference: int = uint("Preference", 456, 8)


class MCMemberRecord(Attribute, size=52):
    """A port's membership of a multicast group. Set joins it, and Delete leaves it."""

    ID = 0x0038

    mgid: int = uint("MGID", 0, 128, show_gid)
    port_gid: int = uint("PortGID", 128, 128, show_gid)
    q_key: int = uint("Q_Key", 256, 32)
    mlid: int = uint("MLID", 288, 16, show_lid)
    mtu_selector: int = uint("MTUSelector", 304, 2, _selector)
    mtu: int = uint("MTU", 306, 6, show_mtu)
    tclass: int = uint("TClass", 312, 8)
    p_key: int = uint("P_Key", 320, 16)
    rate_selector: int = uint("RateSelector", 336, 2, _selector)
    rate: int = uint("Rate", 338, 6, _rate)
    packet_life_time_selector: int = uint("PacketLifeTimeSelector", 344, 2, _selector)
    packet_life_time: int = uint("PacketLifeTime", 346, 6)
    sl: int = uint("SL", 352, 4)
    flow_label: int = uint("FlowLabel", 356, 20)
    hop_limit: int = uint("HopLimit", 376, 8)
    scope: int = uint("Scope", 384, 4)
    join_state: int = uint("JoinState", 388, 4, _join_states)
    proxy_join: int = uint("ProxyJoin", 392, 1)


class InformInfo(Attribute, size=36):
    """A subscription; by default, to every generic trap from anywhere.

    For a vendor's traps, TrapNumber holds the DeviceID and ProducerType the VendorID.
    """

    ID = 0x0003

    gid: int = uint("GID", 0, 128, show_gid)
    lid_range_begin: int = uint(
        "LIDRangeBegin", 128, 16, named({ANY_LID: "any"}, "0x{:04X}"), default=ANY_LID
    )
    lid_range_end: int = uint("LIDRangeEnd", 144, 16)
    is_generic: int = uint("IsGeneric", 176, 8, default=1)
    subscribe: int = uint("Subscribe", 184, 8, default=1)
    type: int = uint(
        "Type", 192, 16, named(titles(NoticeType) | {ANY_TYPE: "any"}), default=ANY_TYPE
    )
    trap_number: int = uint(
        "TrapNumber", 208, 16, named(titles(Trap) | {ANY_TRAP: "any"}), default=ANY_TRAP
    )
    qpn: int = uint("QPN", 224, 24)
    resp_time_value: int = uint("RespTimeValue", 251, 5)
    producer_type: int = uint(
        "ProducerType", 264, 24, named({ANY_PRODUCER: "any"}), default=ANY_PRODUCER
    )


class GIDNotice(Notice, size=64, title="Notice"):
    """Traps 64 to 67, in which the subnet manager tells of a port or a multicast group."""

    gid: int = uint("GID", 128, 128, show_gid)


class Issuer(Layout, size=16, title="Notice"):
    """What the SA appends to the Notice of a Report."""

    issuer_gid: int = uint("IssuerGID", 0, 128, show_gid)


RECORDS: dict[int, type[Attribute]] = {
    kind.ID: kind for kind in (NodeRecord, PortInfoRecord, PathRecord, MCMemberRecord, InformInfo)
}


def stride_of(kind: type[Layout]) -> int:
    """The bytes from one record of a table to the next."""
    return kind.SIZE + -kind.SIZE % RECORD_UNIT


def read_notice(data: bytes) -> Notice:
    notice = Notice.unpack(data)
    if notice.is_generic and notice.trap_number in PORT_TRAPS + GROUP_TRAPS:
        return GIDNotice.unpack(data)
    return notice_form(data).unpack(data)
