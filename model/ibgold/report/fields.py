"""Every field of a packet by name, beside its bytes."""

from collections.abc import Iterator

from rich.text import Text

from ibgold.check.finding import Record, hexed
from ibgold.mad.packet import Packet
from ibgold.report.verdict import place
from ibgold.report.words import count
from ibgold.wire import dissect
from ibgold.wire.dissect import RESERVED, Placed
from ibgold.wire.layout import Octets
from ibgold.wire.link_packet import FlowControl, LinkPacket

_ROW_SIZE = 8
_DUMP_ROW_SIZE = 16


def fields_of(record: Record) -> list[Placed]:
    """The fields worth showing: not reserved zeros, nor CRCs that the reader made up."""
    if record.link_packet:
        size = len(record.data)
        if size < LinkPacket.SIZE:
            return list(dissect.place_bytes("Fragment", 0, size))
        surplus = dissect.place_bytes("Surplus", LinkPacket.SIZE, size)
        return [*dissect.place(FlowControl, 0), *surplus]
    hidden = ("icrc", "vcrc") if record.abridged_at is not None else ()
    return [
        placed
        for placed in Packet(record.data).dissect()
        if placed.name not in hidden
        and (placed.name != RESERVED or placed.field.to_bits(placed.field.read(record.data)))
    ]


def field_table(record: Record) -> Text:
    size = count(len(record.data), "byte")
    if record.abridged_at is not None:
        size = f"abridged after {record.abridged_at} bytes and filled with zeros"
    elif record.cut_off:
        size = f"cut off after {size}"
    lines, layer = [Text(f"{place(record)}, {size}", "bold")], None
    for placed in fields_of(record):
        if placed.layer not in (layer, placed.field.label):
            lines.append(Text(f"  {placed.layer}", "cyan"))
        layer = placed.layer
        lines += _rows(placed, record.data)
    return Text("\n").join(lines)


def _rows(placed: Placed, data: bytes) -> Iterator[Text]:
    field = placed.field
    start, raw = field.span.start, data[field.span]
    if isinstance(field, Octets) and not field.show and len(raw) > _ROW_SIZE:
        yield _row(start, "", field.label, count(len(raw), "byte") + ", all zero" * (not any(raw)))
        for at in range(0, len(raw.rstrip(b"\0")), _DUMP_ROW_SIZE):
            yield Text(f"  {start + at:>5}  {hexed(raw[at : at + _DUMP_ROW_SIZE])}", "dim")
    else:
        shown = hexed(raw[:_ROW_SIZE]) + ".." * (len(raw) > _ROW_SIZE)
        yield _row(start, shown, field.label, placed.text(data))


def _row(offset: int, raw: str, label: str, value: str) -> Text:
    return Text.assemble((f"  {offset:>5}  {raw:<21}", "dim"), f"{label:<24} {value}")
