"""Which fields of a record are shown, and a quick way to give each a row of text.

Packets of one plan share a table. Each row of it remembers its text for the values that it has
seen, because most fields take only a few values even when no two packets are alike.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from operator import getitem, itemgetter

from ibgold.check.record import Form, Record
from ibgold.mad.packet import Packet
from ibgold.wire import roce
from ibgold.wire.dissect import RESERVED, Placed, place, place_bytes, tile
from ibgold.wire.headers import BTH
from ibgold.wire.layers import Plan
from ibgold.wire.lazy import memoized
from ibgold.wire.link_packet import FlowControl, LinkPacket

# Takes a field and whether it starts a layer. Gives a function from the field's bytes to its text.
Style = Callable[[Placed, bool], Callable[[bytes], str]]

# These bound the memory.
_MOST_TABLES = _MOST_ROWS = 2048
_MOST_TEXTS = 256  # of one row
_LONGEST_KEPT = 64  # bytes
_NEVER_ALIKE = ("payload", "icrc", "vcrc")


class Table:
    """The rows of `head`, if there is one, and then a row for each of `places`."""

    def __init__(self, places: Iterable[Placed], style: Style, head: "Table | None" = None) -> None:
        self._rows: list[_Row] = head._rows[:] if head else []
        self._spans: list[slice] = head._spans[:] if head else []
        layer = None
        for placed in places:
            field = placed.field
            row = _Row if placed.name in _NEVER_ALIKE else _shared_row
            self._rows.append(row(placed, placed.layer not in (layer, field.label), style))
            self._spans.append(field.span)
            layer = placed.layer
        # With fewer than two items it would not give a tuple.
        self._cut = itemgetter(*self._spans, slice(0), slice(0))

    def text(self, data: bytes) -> str:
        return "".join(map(getitem, self._rows, self._cut(data)))


def table_of(record: Record, style: Style) -> Table:
    """The fields worth showing: not reserved zeros, nor CRCs that the reader made up."""
    data, form = record.data, record.tap.form
    if record.link_packet:
        return _link_table(len(data), style)
    if form is Form.SRP:
        from ibgold.srp import Command

        return Table(Command(data).dissect(), style)
    if form is Form.ROCE:
        native = roce.as_native(data)
        return _roce_table(
            roce.locate(data), Packet(native).plan if native else None, len(data), style
        )
    has_crcs = form is not Form.MAD and record.abridged_at is None
    return _packet_table(Packet.of(data).plan, has_crcs, style)


class _Row(dict[bytes, str]):
    """The text for each value of one field."""

    __slots__ = ("_reserved", "_room", "_write")

    def __init__(self, placed: Placed, starts_layer: bool, style: Style, room: int = 0) -> None:
        self._write, self._room = style(placed, starts_layer), room
        self._reserved = placed.field if placed.name == RESERVED else None

    def __missing__(self, held: bytes) -> str:
        field = self._reserved
        text = "" if field and not field.to_bits(field.from_span(held)) else self._write(held)
        if self._room:
            if len(self) >= self._room:
                self.clear()
            self[held] = text
        return text


@memoized(_MOST_ROWS)
def _shared_row(placed: Placed, starts_layer: bool, style: Style) -> _Row:
    room = _MOST_TEXTS if placed.field.width <= 8 * _LONGEST_KEPT else 0
    return _Row(placed, starts_layer, style, room)


@memoized(_MOST_TABLES)
def _packet_table(plan: Plan, has_crcs: bool, style: Style) -> Table:
    head, end = None, plan.payload_at
    if plan.lower and not plan.upper and plan.lower[-1][0] < end < plan.size:
        # The payload has no fields, so packets of every size can share their headers' rows.
        head = _packet_table(Plan(plan.lower, (), end, end, end, end, end), True, style)
        places = list(plan._replace(lower=()).places())
    else:
        places = tile(plan.places(), plan.size)
    shown = (each for each in places if has_crcs or each.name not in ("icrc", "vcrc"))
    return Table(shown, style, head)


@memoized(_MOST_TABLES)
def _link_table(size: int, style: Style) -> Table:
    if size < LinkPacket.SIZE:
        return Table(place_bytes("Fragment", 0, size), style)
    return Table([*place(FlowControl, 0), *place_bytes("Surplus", LinkPacket.SIZE, size)], style)


@memoized(_MOST_TABLES)
def _roce_table(parts: roce.Frame | None, plan: Plan | None, size: int, style: Style) -> Table:
    from ibgold.wire.ethernet import envelope_of  # most captures need none of it

    if not (parts and parts.fits(size)):
        return Table(place_bytes("Frame", 0, size), style)
    transport = [*place(BTH, parts.bth), *place_bytes("Payload", parts.bth + BTH.SIZE, parts.icrc)]
    if plan:
        shift = 8 * (parts.bth - roce.NATIVE_BTH_AT)
        transport = [
            replace(each, field=replace(each.field, offset=each.field.offset + shift))
            for each in tile(plan.places(), plan.size)
            if 8 * roce.NATIVE_BTH_AT <= each.field.offset < 8 * plan.icrc_at
        ]
    envelope = [each for at, layout in envelope_of(parts) for each in place(layout, at)]
    places = [*tile(envelope, parts.bth), *transport, *place_bytes("ICRC", parts.icrc, parts.end)]
    return Table(places, style)
