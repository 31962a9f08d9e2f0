"""The management datagram (MAD), in the forms of subnet management (SMPs) and performance."""

from enum import IntEnum

from ibgold.wire.headers import PERMISSIVE_LID, show_lid
from ibgold.wire.layout import Layout, named, octets, titles, uint

MAD_SIZE = 256
BASE_VERSION = 1
SMP_CLASS_VERSION = 1
PERF_CLASS_VERSION = 1
MAX_HOP_COUNT = 63
RESPONSE_BIT = 0x80


class MgmtClass(IntEnum):
    SUBN_LID_ROUTED = 0x01
    SUBN_ADM = 0x03
    PERF = 0x04
    COM_MGT = 0x07
    SUBN_DIRECTED_ROUTE = 0x81


class Method(IntEnum):
    """GetResp answers a Set too. GetTable is the SA's."""

    GET = 0x01
    SET = 0x02
    SEND = 0x03
    TRAP = 0x05
    REPORT = 0x06
    TRAP_REPRESS = 0x07
    GET_TABLE = 0x12
    GET_RESP = 0x81
    REPORT_RESP = 0x86
    GET_TABLE_RESP = 0x92


class Status(IntEnum):
    OK = 0x0000
    BUSY = 0x0001
    REDIRECT = 0x0002
    BAD_VERSION = 0x0004
    UNSUPPORTED_METHOD = 0x0008
    UNSUPPORTED_ATTRIBUTE = 0x000C
    INVALID_FIELD = 0x001C


class SAStatus(IntEnum):
    """The SA's own codes, in the top byte of Status."""

    NO_RESOURCES = 0x0100
    REQUEST_INVALID = 0x0200
    NO_RECORDS = 0x0300
    TOO_MANY_RECORDS = 0x0400
    INVALID_GID = 0x0500
    INSUFFICIENT_COMPONENTS = 0x0600
    REQUEST_DENIED = 0x0700


METHOD_NAMES = titles(Method)
CLASS_NAMES = titles(MgmtClass) | {MgmtClass.SUBN_LID_ROUTED: "SubnLIDRouted"}
SMP_ATTRIBUTE_NAMES = {
    0x0002: "Notice",
    0x0010: "NodeDescription",
    0x0011: "NodeInfo",
    0x0012: "SwitchInfo",
    0x0014: "GUIDInfo",
    0x0015: "PortInfo",
    0x0016: "P_KeyTable",
    0x0017: "SLtoVLMappingTable",
    0x0018: "VLArbitrationTable",
    0x0020: "SMInfo",
    0x0031: "LedInfo",
}
PERF_ATTRIBUTE_NAMES = {
    0x0001: "ClassPortInfo",
    0x0012: "PortCounters",
    0x001D: "PortCountersExtended",
}
SA_ATTRIBUTE_NAMES = {
    0x0001: "ClassPortInfo",
    0x0002: "Notice",
    0x0003: "InformInfo",
    0x0011: "NodeRecord",
    0x0012: "PortInfoRecord",
    0x0014: "SwitchInfoRecord",
    0x0018: "SMInfoRecord",
    0x0020: "LinkRecord",
    0x0030: "GUIDInfoRecord",
    0x0031: "ServiceRecord",
    0x0033: "P_KeyTableRecord",
    0x0035: "PathRecord",
    0x0038: "MCMemberRecord",
    0x003A: "MultiPathRecord",
    0x00F3: "InformInfoRecord",
}
_CM_MESSAGES = (
    "REQ",
    "MRA",
    "REJ",
    "REP",
    "RTU",
    "DREQ",
    "DREP",
    "SIDR_REQ",
    "SIDR_REP",
    "LAP",
    "APR",
)
_ATTRIBUTE_NAMES: dict[int, dict[int, str]] = {
    MgmtClass.COM_MGT: {0x0001: "ClassPortInfo", **dict(enumerate(_CM_MESSAGES, 0x0010))},
    MgmtClass.SUBN_LID_ROUTED: SMP_ATTRIBUTE_NAMES,
    MgmtClass.SUBN_DIRECTED_ROUTE: SMP_ATTRIBUTE_NAMES,
    MgmtClass.SUBN_ADM: SA_ATTRIBUTE_NAMES,
    MgmtClass.PERF: PERF_ATTRIBUTE_NAMES,
}
# The classes that may use RMPP, and the byte at which their headers end.
RMPP_DATA_AT = {
    MgmtClass.SUBN_ADM.value: 56,
    **dict.fromkeys((0x06, 0x10, 0x12), 64),  # device management and administration, and boot
    **dict.fromkeys(range(0x30, 0x50), 40),  # vendors' classes that have an OUI
}
_STATUS_NAMES: dict[int, str] = {
    Status.BUSY: "busy",
    Status.REDIRECT: "redirect",
    Status.BAD_VERSION: "unsupported version",
    Status.UNSUPPORTED_METHOD: "unsupported method",
    Status.UNSUPPORTED_ATTRIBUTE: "unsupported method and attribute",
    Status.INVALID_FIELD: "invalid field or modifier",
}
show_status = named(_STATUS_NAMES, "0x{:04X}")
_SA_STATUS_NAMES = {
    it.value: it.name.replace("_", " ").lower().replace("gid", "GID") for it in SAStatus
}
show_sa_status = named({**_STATUS_NAMES, **_SA_STATUS_NAMES}, "0x{:04X}")


def show_path(path: bytes) -> str:
    return ",".join(map(str, path.rstrip(b"\0") or b"\0"))


class MadHeader(Layout, size=24):
    """What every class shares. Only directed-route SMPs use the class-specific bytes 6 and 7."""

    base_version: int = uint("BaseVersion", 0, 8, default=BASE_VERSION)
    mgmt_class: int = uint("MgmtClass", 8, 8, named(CLASS_NAMES, "0x{:02X}"))
    class_version: int = uint("ClassVersion", 16, 8, default=1)
    method: int = uint("Method", 24, 8, named(METHOD_NAMES, "0x{:02X}"), default=Method.GET)
    status: int = uint("Status", 32, 16, show_status)
    tid: int = uint("TransactionID", 64, 64)
    attribute_id: int = uint("AttributeID", 128, 16)
    attribute_modifier: int = uint("AttributeModifier", 160, 32)


def name_attribute(mad: MadHeader) -> str:
    names = _ATTRIBUTE_NAMES.get(mad.mgmt_class, {})
    return names.get(mad.attribute_id) or f"0x{mad.attribute_id:04X}"


def describe(mad: MadHeader) -> str:
    """The class, unless it is an SMP's, then the method and the attribute."""
    method = METHOD_NAMES.get(mad.method) or f"Method 0x{mad.method:02X}"
    call = f"{method}({name_attribute(mad)})"
    if isinstance(mad, SMP):
        return call
    return f"{CLASS_NAMES.get(mad.mgmt_class) or f'Class 0x{mad.mgmt_class:02X}'} {call}"


def is_rmpp(mad: bytes) -> bool:
    """Whether a MAD is part of an RMPP transfer, judged with no layout so as to be quick.

    Outside the SA a class need not use RMPP, so there the version must vouch for the Active flag.
    """
    mgmt_class, version, is_active = mad[1], mad[MadHeader.SIZE], mad[MadHeader.SIZE + 2] & 1 == 1
    if not is_active or mgmt_class not in RMPP_DATA_AT:
        return False
    return mgmt_class == MgmtClass.SUBN_ADM or version == 1


def _with_default(layout: type[Layout], name: str, default: int) -> int:
    field = layout.FIELDS[name]
    declared: int = uint(field.label, field.offset, field.width, field.show, default=default)
    return declared


class MAD(MadHeader, size=MAD_SIZE):
    """A MAD of a class whose data ibgold does not decode."""

    data: bytes = octets("Data", 192, 1856)


class AdministrationMAD(MAD, size=MAD_SIZE, title="MAD"):
    """A MAD of the SA."""

    status: int = uint("Status", 32, 16, show_sa_status)
    attribute_id: int = uint("AttributeID", 128, 16, named(SA_ATTRIBUTE_NAMES, "0x{:04X}"))


class PerfMAD(MAD, size=MAD_SIZE, title="MAD"):
    """A performance management MAD."""

    mgmt_class: int = _with_default(MadHeader, "mgmt_class", MgmtClass.PERF)
    attribute_id: int = uint("AttributeID", 128, 16, named(PERF_ATTRIBUTE_NAMES, "0x{:04X}"))
    data: bytes = octets("Data", 512, 1536)


class SMP(MadHeader, size=MAD_SIZE):
    """A LID-routed SMP, and the base of a directed-route one."""

    mgmt_class: int = _with_default(MadHeader, "mgmt_class", MgmtClass.SUBN_LID_ROUTED)
    attribute_id: int = uint("AttributeID", 128, 16, named(SMP_ATTRIBUTE_NAMES, "0x{:04X}"))
    m_key: int = uint("M_Key", 192, 64)
    data: bytes = octets("Data", 512, 512)


class DirectedSMP(SMP, size=MAD_SIZE, title="SMP"):
    """A directed-route SMP. Entry 0 of each path is unused.

    On the k-th link from the subnet manager HopPointer is k, in both directions.
    """

    mgmt_class: int = _with_default(MadHeader, "mgmt_class", MgmtClass.SUBN_DIRECTED_ROUTE)
    direction: int = uint("D", 32, 1, named({0: "outbound", 1: "returning"}))
    status: int = uint("Status", 33, 15, show_status)
    hop_pointer: int = uint("HopPointer", 48, 8)
    hop_count: int = uint("HopCount", 56, 8)
    dr_slid: int = uint("DrSLID", 256, 16, show_lid, default=PERMISSIVE_LID)
    dr_dlid: int = uint("DrDLID", 272, 16, show_lid, default=PERMISSIVE_LID)
    initial_path: bytes = octets("InitialPath", 1024, 512, show_path)
    return_path: bytes = octets("ReturnPath", 1536, 512, show_path)
