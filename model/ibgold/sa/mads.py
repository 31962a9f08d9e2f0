"""What the SA and its clients send each other."""

from collections.abc import Iterable
from typing import Any

from ibgold.mad.attributes import Attribute
from ibgold.mad.datagram import MAD_SIZE, MadHeader, Method, MgmtClass
from ibgold.mad.message import Message
from ibgold.mad.notice import Notice
from ibgold.mad.packet import Packet
from ibgold.mad.records import (
    RECORD_UNIT,
    SA_CLASS_VERSION,
    InformInfo,
    Issuer,
    PathRecord,
    SAHeader,
    stride_of,
)
from ibgold.mad.requests import SM_LID, mad_packet
from ibgold.mad.rmpp import WHOLE_MESSAGE, RMPPHeader

_BY_LIDS = 0x30  # the bits of a PathRecord's DLID and SLID, in ComponentMask


def get_table(kind: type[Attribute], *, from_lid: int, **fields: Any) -> Packet:
    """A request for every record of a kind, to the SA at LID 1. `fields` go to `Packet.edit`."""
    mad = _single(Method.GET_TABLE, kind, b"")
    return mad_packet(mad, dlid=SM_LID, slid=from_lid).edit(**fields)


def get_path(dlid: int, *, from_lid: int, **fields: Any) -> Packet:
    """A request for one PathRecord, from `from_lid` to `dlid`; otherwise as `get_table`."""
    mad = _single(Method.GET, PathRecord, PathRecord(dlid=dlid, slid=from_lid).pack())
    packet = mad_packet(mad, dlid=SM_LID, slid=from_lid)
    return packet.edit(**{"component_mask": _BY_LIDS} | fields)


def set_inform_info(info: InformInfo, *, from_lid: int, **fields: Any) -> Packet:
    """A request that starts or ends a subscription; otherwise as `get_table`."""
    mad = _single(Method.SET, InformInfo, info.pack())
    return mad_packet(mad, dlid=SM_LID, slid=from_lid).edit(**fields)


def table(kind: type[Attribute], records: Iterable[Attribute], *, tid: int = 0) -> Message:
    """The SA's answer to a GetTable, for RMPP to carry."""
    stride, data = stride_of(kind), []
    for record in records:
        if not isinstance(record, kind):
            raise TypeError(f"a table of {kind.TITLE}s cannot hold a {type(record).__name__}")
        data.append(record.pack().ljust(stride, b"\0"))
    sa = SAHeader(attribute_offset=stride // RECORD_UNIT if data else 0)
    headers = _common(Method.GET_TABLE_RESP, kind, tid), WHOLE_MESSAGE, sa
    return Message(b"".join([*(header.pack() for header in headers), *data]))


def report(notice: Notice, issuer_gid: int, tid: int) -> bytes:
    return _single(Method.REPORT, Notice, notice.pack() + Issuer(issuer_gid=issuer_gid).pack(), tid)


def _common(method: Method, kind: type[Attribute], tid: int) -> MadHeader:
    return MadHeader(
        mgmt_class=MgmtClass.SUBN_ADM,
        class_version=SA_CLASS_VERSION,
        method=method,
        tid=tid,
        attribute_id=kind.ID,
    )


def _single(method: Method, kind: type[Attribute], data: bytes, tid: int = 0) -> bytes:
    """A MAD that needs no RMPP."""
    headers = _common(method, kind, tid).pack() + bytes(RMPPHeader.SIZE + SAHeader.SIZE)
    return (headers + data).ljust(MAD_SIZE, b"\0")
