"""Every field of a packet by name, beside its bytes."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text

from ibgold.check.finding import hexed
from ibgold.check.record import Form, Record
from ibgold.mad.packet import Packet
from ibgold.report.verdict import place
from ibgold.report.words import count
from ibgold.wire import dissect, roce
from ibgold.wire.dissect import RESERVED, Placed
from ibgold.wire.headers import BTH
from ibgold.wire.layout import Octets
from ibgold.wire.link_packet import FlowControl, LinkPacket

if TYPE_CHECKING:
    from ibgold.mad.message import Message

_ROW_SIZE = 8
_DUMP_ROW_SIZE = 16


class Decoded(NamedTuple):
    record: Record
    message: "Message | None" = None  # the RMPP message that it completes
    uses: str = ""  # as in "uses the data-out descriptor 1 of the SRP_CMD in packet 3"


def fields_of(record: Record) -> list[Placed]:
    """The fields worth showing: not reserved zeros, nor CRCs that the reader made up."""
    if record.link_packet:
        size = len(record.data)
        if size < LinkPacket.SIZE:
            return list(dissect.place_bytes("Fragment", 0, size))
        surplus = dissect.place_bytes("Surplus", LinkPacket.SIZE, size)
        return [*dissect.place(FlowControl, 0), *surplus]
    data, form = record.data, record.tap.form
    if form is Form.SRP:
        from ibgold.srp import Command

        return shown(Command(data).dissect(), data)
    if form is Form.ROCE:
        return shown(_roce_fields(data), data)
    places = shown(Packet(data).dissect(), data)
    if form is Form.MAD or record.abridged_at is not None:
        return [placed for placed in places if placed.name not in ("icrc", "vcrc")]
    return places


def shown(places: Iterable[Placed], data: bytes) -> list[Placed]:
    return [
        each
        for each in places
        if each.name != RESERVED or each.field.to_bits(each.field.read(data))
    ]


def _roce_fields(data: bytes) -> list[Placed]:
    parts = roce.locate(data)
    if not parts or not parts.has_room or parts.end > len(data):
        return list(dissect.place_bytes("Frame", 0, len(data)))
    return [
        *dissect.place_bytes("Ethernet", 0, parts.ip),
        *dissect.place_bytes("IP", parts.ip, parts.udp),
        *dissect.place_bytes("UDP", parts.udp, parts.bth),
        *dissect.place(BTH, parts.bth),
        *dissect.place_bytes("Payload", parts.bth + BTH.SIZE, parts.icrc),
        *dissect.place_bytes("ICRC", parts.icrc, parts.end),
    ]


def decoded_text(packet: Decoded) -> Text:
    record, message, uses = packet
    parts = [field_table(record), *[Text(f"  It {uses}.")] * bool(uses)]
    if message:
        parts.append(Text(f"\nIt completes {message}, {count(len(message), 'byte')}", "bold"))
        for name, data, places in message.sections():
            parts += [Text(f" {name}", "bold"), *_table(shown(places, data), data)]
    return Text("\n").join(parts)


def field_table(record: Record) -> Text:
    size = count(len(record.data), "byte")
    if record.abridged_at is not None:
        size = f"abridged after {record.abridged_at} bytes and filled with zeros"
    elif record.cut_off:
        size = f"cut off after {size}"
    title = Text(f"{place(record)}, {size}", "bold")
    return Text("\n").join([title, *_table(fields_of(record), record.data)])


def _table(places: Iterable[Placed], data: bytes) -> Iterator[Text]:
    layer = None
    for placed in places:
        if placed.layer not in (layer, placed.field.label):
            yield Text(f"  {placed.layer}", "cyan")
        layer = placed.layer
        yield from _rows(placed, data)


def _rows(placed: Placed, data: bytes) -> Iterator[Text]:
    field = placed.field
    start, raw = field.span.start, data[field.span]
    if isinstance(field, Octets) and not field.show and len(raw) > _ROW_SIZE:
        yield _row(start, "", field.label, count(len(raw), "byte") + ", all zero" * (not any(raw)))
        for at in range(0, len(raw.rstrip(b"\0")), _DUMP_ROW_SIZE):
            yield Text(f"  {start + at:>5}  {hexed(raw[at : at + _DUMP_ROW_SIZE])}", "dim")
    else:
        start_of = hexed(raw[:_ROW_SIZE]) + ".." * (len(raw) > _ROW_SIZE)
        yield _row(start, start_of, field.label, placed.text(data))


def _row(offset: int, raw: str, label: str, value: str) -> Text:
    return Text.assemble((f"  {offset:>5}  {raw:<21}", "dim"), f"{label:<24} {value}")
