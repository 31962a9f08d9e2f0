"""Bytes that are no InfiniBand packet, but that users paste as one: above all, a bare MAD."""

import re
from collections.abc import Iterable, Iterator

from ibgold.capture import rules
from ibgold.capture.raw.detect import starts_packet
from ibgold.capture.rules import remark
from ibgold.check.finding import finding
from ibgold.check.record import DEVICE, HOST, Form, Record, Tap
from ibgold.endpoint.port import DEFAULT_GID_PREFIX
from ibgold.mad.attributes import NodeDescription, NodeInfo, NodeType, PortInfo
from ibgold.mad.datagram import (
    MAD_SIZE,
    RESPONSE_BIT,
    SMP,
    DirectedSMP,
    MadHeader,
    Method,
    MgmtClass,
)
from ibgold.mad.requests import SM_LID, mad_packet, smp_packet

UMAD_HEADER_SIZE = 64  # what libibumad puts before a MAD
SMP_DATA_SIZE = 64
_AGENT_LID = 2
# BaseVersion, MgmtClass, ClassVersion and Method.
MAD_START = re.compile(rb"\x01[\x01-\x4f\x81][\x01\x02][\x01-\x1f\x81-\x9f]")
_SRP_COMMAND = re.compile(rb"\x02[\0-\x07]\0\0\0.{11}\0{4}.{28}", re.DOTALL)
_CQE_SIZE, _CQE_ERRORS = 64, (0xD, 0xE)
_CAPTURE_MAGICS = re.compile(rb"\xd4\xc3\xb2\xa1|\x4d\x3c\xb2\xa1|\xa1\xb2(\xc3\xd4|<M)|\n\r\r\n")


def starts_mad(data: bytes) -> bool:
    """As an LRH, BaseVersion 1 would be a link version that does not exist."""
    return MAD_START.match(data) is not None


def refusal(data: bytes) -> str:
    """What these bytes are, if they are something that users mistake for a packet."""
    if _CAPTURE_MAGICS.match(data):
        return "this is a dump of a pcap file; give the file itself"
    if len(data) == _CQE_SIZE and not any(data[:16]) and data[-1] >> 4 in _CQE_ERRORS:
        return (
            "these 64 bytes look like an mlx5 completion entry, which is no packet and never "
            "crossed a cable; capture the port with ibdump"
        )
    if _SRP_COMMAND.match(data):
        return "this looks like an SRP_CMD with no packet around it; pass --as srp"
    if starts_mad(data):
        return f"this starts as a bare MAD does, but has {len(data)} bytes, not {MAD_SIZE}"
    return ""


def numbered(records: Iterable[Record]) -> Iterator[Record]:
    """Number the packets. Say once if packets were made up around MADs."""
    number, has_mads = 0, False
    for record in records:
        if record.tap.form is Form.MAD and not has_mads:
            has_mads, message = True, "The LRH, the BTH and the CRCs around each MAD are made up."
            yield remark(record.file, finding(rules.BARE_MAD, message), line=record.line)
        if record.number:
            record.number = number = number + 1
        yield record


def mad_records(data: bytes, file: str) -> list[Record]:
    """The MADs, if `data` is those."""
    if len(data) == UMAD_HEADER_SIZE + MAD_SIZE and not starts_packet(data):
        mad = data[UMAD_HEADER_SIZE:]
        return [mad_record(mad, file)] if starts_mad(mad) else []
    places = range(0, len(data), MAD_SIZE)
    if len(data) % MAD_SIZE or not all(starts_mad(data[at : at + 4]) for at in places):
        return []
    return [mad_record(data[at : at + MAD_SIZE], file) for at in places]


def mad_record(mad: bytes, file: str) -> Record:
    """The packet that would carry `mad` on the manager's cable."""
    header, side = MadHeader.unpack(mad), HOST
    to_manager = bool(header.method & RESPONSE_BIT) or header.method == Method.TRAP
    if header.mgmt_class == MgmtClass.SUBN_ADM:
        to_manager = to_manager == (header.method & ~RESPONSE_BIT == Method.REPORT)
    dlid, slid = (SM_LID, _AGENT_LID) if to_manager else (_AGENT_LID, SM_LID)
    if header.mgmt_class == MgmtClass.SUBN_DIRECTED_ROUTE:
        smp = DirectedSMP.unpack(mad)
        if not smp.hop_count:
            side = DEVICE  # it is for the manager's own port, and not for the one across the cable
        elif not smp.hop_pointer:
            smp = smp.replace(hop_pointer=1)
        packet = smp_packet(smp)
    elif header.mgmt_class == MgmtClass.SUBN_LID_ROUTED:
        packet = smp_packet(SMP.unpack(mad), dlid=dlid, slid=slid)
    else:
        packet = mad_packet(mad, dlid=dlid, slid=slid)
    return Record(packet, file, tap=Tap(side, Form.MAD))


def smpdump_record(
    data: bytes, file: str, attribute: int | None, modifier: int, status: int
) -> Record:
    """smpdump prints only a reply's data. Raises ValueError if that does not show what it is."""
    if attribute is None:
        attribute = _attribute_of(data)
    reply = SMP(
        method=Method.GET_RESP, status=status & 0x7FFF, attribute_id=attribute & 0xFFFF, data=data
    )
    return mad_record(reply.replace(attribute_modifier=modifier).pack(), file)


def _attribute_of(data: bytes) -> int:
    if data[:2] == b"\1\1" and data[2] in set(NodeType):
        return NodeInfo.ID
    if re.fullmatch(rb"[ -~]+\0*", data):
        return NodeDescription.ID
    port = PortInfo.unpack(data)
    if port.gid_prefix in (0, DEFAULT_GID_PREFIX) and port.link_width_active and port.port_state:
        return PortInfo.ID
    raise ValueError(
        "these are the 64 data bytes of an SMP, which do not say what attribute they are; "
        "put the smpdump command on the line before them"
    )
