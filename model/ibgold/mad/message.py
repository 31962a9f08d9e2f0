"""What lies behind the common header in the classes that may use RMPP."""

from collections.abc import Iterator
from typing import Self

from ibgold.mad.attributes import Attribute
from ibgold.mad.datagram import (
    RESPONSE_BIT,
    MadHeader,
    MgmtClass,
    describe,
    is_rmpp,
    name_attribute,
)
from ibgold.mad.notice import Notice
from ibgold.mad.records import RECORD_UNIT, RECORDS, Issuer, Nested, SAHeader, read_notice
from ibgold.mad.rmpp import (
    PAYLOAD_AT,
    RMPP_AT,
    TYPE_NAMES,
    RMPPAck,
    RMPPData,
    Segmenting,
    rmpp_header,
    show_rmpp_status,
)
from ibgold.wire.dissect import Placed, place_bytes, tile
from ibgold.wire.layers import Layer, place_layers
from ibgold.wire.lazy import lazy


class Message(bytes):
    """A whole RMPP message, as software sees it: one MAD's headers, and then all of the data."""

    def __new__(cls, data: bytes) -> Self:
        if len(data) < MadHeader.SIZE or len(data) < Segmenting.of(data).data_at:
            raise ValueError(f"{len(data)} bytes are too few for the headers of an RMPP message")
        return super().__new__(cls, data)

    @lazy
    def header(self) -> MadHeader:
        return MadHeader.unpack(self)

    @property
    def data(self) -> bytes:
        return self[Segmenting.of(self).data_at :]

    @lazy
    def stride(self) -> int | None:
        """The bytes from one record to the next, if this is the SA's answer with a table."""
        header = self.header
        if header.mgmt_class != MgmtClass.SUBN_ADM or not header.method & RESPONSE_BIT:
            return None
        return RECORD_UNIT * SAHeader.unpack(self[PAYLOAD_AT:]).attribute_offset

    def records(self) -> list[Attribute]:
        """The records of a table. One that the data holds only in part is left out."""
        kind = RECORDS.get(self.header.attribute_id)
        if not kind or self.stride is None:
            raise ValueError(f"{self} is not a table of records that ibgold knows")
        return [kind.unpack(each.ljust(kind.SIZE, b"\0")) for each in self._cut()]

    def sections(self) -> Iterator[tuple[str, bytes, list[Placed]]]:
        """For each record, and then for any other data: a title, the bytes, and their fields."""
        records, name = self._cut(), name_attribute(self.header)
        for number, record in enumerate(records, start=1):
            layers = self._record_layers(record, 0, "")
            places = place_layers(layers, layers[0].end if layers else len(record))
            yield f"{name} {number}", record, tile(places, len(record))
        if rest := self.data[sum(map(len, records)) :]:
            yield "Data", rest, list(place_bytes("Data", 0, len(rest)))

    def __str__(self) -> str:
        return describe(self.header)

    def __repr__(self) -> str:
        return f"<Message {self}, {len(self)} bytes>"

    def _cut(self) -> list[bytes]:
        data, stride = self.data, self.stride
        if not stride:
            return []
        # The last record needs no padding behind it.
        kind = RECORDS.get(self.header.attribute_id)
        least = min(stride, kind.SIZE) if kind else stride
        return [data[at : at + stride] for at in range(0, len(data) - least + 1, stride)]

    def _record_layers(self, record: bytes, at: int, suffix: str) -> list[Layer]:
        kind = RECORDS.get(self.header.attribute_id)
        if not kind:
            return []
        whole = kind.unpack(record.ljust(kind.SIZE, b"\0"))
        parts = [(0, whole)] + [
            (field.span.start, getattr(whole, name))
            for name, field in kind.FIELDS.items()
            if isinstance(field, Nested)
        ]
        return [
            Layer(at + start, part, part.TITLE + suffix, len(record) - start)
            for start, part in parts
            if start < len(record)
        ]


def mad_layers(mad: bytes, at: int) -> list[Layer]:
    """The layers of one MAD that starts at byte `at`, after its common header.

    Records are shown in a first segment only, since later ones may start in the middle of one.
    """
    message, rmpp, segmenting = Message(mad), rmpp_header(mad), Segmenting.of(mad)
    layers = [Layer(at + RMPP_AT, rmpp)]
    if message.header.mgmt_class != MgmtClass.SUBN_ADM:
        return layers if is_rmpp(mad) else []
    layers.append(Layer(at + PAYLOAD_AT, SAHeader.unpack(mad[PAYLOAD_AT:])))
    at += segmenting.data_at
    if isinstance(rmpp, RMPPData) and rmpp.segment_number == 1:
        size = segmenting.size_by_last(rmpp.payload_length, 1) if rmpp.last else None
        table = message if size is None else Message(segmenting.join([mad], size))
        for number, record in enumerate(table._cut(), start=1):
            layers += table._record_layers(record, at, f" {number}" if number > 1 else "")
            at += len(record)
    elif not rmpp.active and message.header.attribute_id == Notice.ID:
        issuer = Issuer.unpack(message.data[Notice.SIZE :])
        layers += [Layer(at, read_notice(message.data)), Layer(at + Notice.SIZE, issuer)]
    elif not rmpp.active:
        layers += message._record_layers(message.data, at, "")
    return layers


def mad_remark(mad: bytes) -> str:
    """What a one-line summary adds to the method and attribute, if anything."""
    rmpp, message = rmpp_header(mad), Message(mad)
    if not is_rmpp(mad):
        header = message.header
        is_notice = (header.mgmt_class, header.attribute_id) == (MgmtClass.SUBN_ADM, Notice.ID)
        notice = Notice.unpack(message.data)
        return f"trap {notice.trap_number}" if is_notice and notice.is_generic else ""
    if isinstance(rmpp, RMPPData):
        return f"RMPP segment {rmpp.segment_number}" + (" (last)" if rmpp.last else "")
    if isinstance(rmpp, RMPPAck):
        return f"RMPP ACK {rmpp.segment_number}, window to {rmpp.new_window_last}"
    kind = TYPE_NAMES.get(rmpp.rmpp_type, f"type {rmpp.rmpp_type}")
    return f"RMPP {kind}, status {show_rmpp_status(rmpp.rmpp_status)}"
