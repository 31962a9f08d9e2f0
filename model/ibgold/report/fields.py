"""Every field of a packet by name, beside its bytes: as text, and as JSON."""

import json
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text

from ibgold.check.record import Record
from ibgold.report.field_rows import Table, table_of
from ibgold.report.verdict import place
from ibgold.report.words import count, summary
from ibgold.wire.dissect import Placed
from ibgold.wire.layout import Field, Octets
from ibgold.wire.lazy import memoized

if TYPE_CHECKING:
    from ibgold.mad.message import Message

_ROW_SIZE = 8
_DUMP_ROW_SIZE = 16
_DUMP_ROW = re.compile("(.{1,35}) ?")  # four words of hex
# The colour of each kind of line.
_STYLES = {
    r"\A.*|(?m:^It completes .*|^ \S.*)": "bold",
    r"(?m)^  (?!It )[^ \d].*": "cyan",
    r"(?m)^  [ \d]{5}  ([0-9A-F]+( [0-9A-F]+)*$|.{21})": "dim",
}


class Decoded(NamedTuple):
    record: Record
    message: "Message | None" = None  # the RMPP message that it completes
    uses: str = ""  # as in "uses the data-out descriptor 1 of the SRP_CMD in packet 3"


def decoded_text(packet: Decoded) -> str:
    record, message, uses = packet
    size = count(len(record.data), "byte")
    if record.abridged_at is not None:
        size = f"abridged after {record.abridged_at} bytes and filled with zeros"
    elif record.cut_off:
        size = f"cut off after {size}"
    text = f"{place(record)}, {size}{table_of(record, _text_row).text(record.data)}"
    if uses:
        text += f"\n  It {uses}."
    if message:
        text += f"\n\nIt completes {message}, {count(len(message), 'byte')}"
        for name, data, places in message.sections():
            text += f"\n {name}{Table(places, _text_row).text(data)}"
    return text


def coloured(decoded: str) -> Text:
    """What `decoded_text` gave, for a terminal."""
    text = Text(decoded)
    for pattern, style in _STYLES.items():
        text.highlight_regex(pattern, style)
    return text


def field_table(record: Record) -> Text:
    return coloured(decoded_text(Decoded(record)))


def decoded_json(packet: Decoded) -> str:
    """One item of the list "decoded", indented for its place in the document."""
    record, message, uses = packet
    head = {"file": record.file, "packet": record.number, "line": record.line}
    head |= {"sample": record.sample, "time": record.time, "summary": summary(record)}
    items = [f'"{key}": {_json(value)}' for key, value in head.items()]
    items.append(f'"bytes": "{record.data[: record.abridged_at].hex()}"')
    items.append(_json_fields(table_of(record, _json_row), record.data))
    if message:
        sections = [
            {"name": name} | json.loads(f"{{{_json_fields(Table(places, _json_row), data)}}}")
            for name, data, places in message.sections()
        ]
        whole = {"summary": str(message), "bytes": message.hex(), "sections": sections}
        items.append('"message": ' + json.dumps(whole, indent=2).replace("\n", "\n      "))
    if uses:
        items.append(f'"uses": {_json(uses)}')
    return "    {\n      " + ",\n      ".join(items) + "\n    }"


def _text_row(placed: Placed, starts_layer: bool) -> Callable[[bytes], str]:
    field = placed.field
    start, size = field.span.start, field.span.stop - field.span.start
    before = (f"\n  {placed.layer}" if starts_layer else "") + _line_start(start)
    label, more = f"{field.label:<24} ", ".." if size > _ROW_SIZE else ""

    def row(held: bytes) -> str:
        hexed = held[:_ROW_SIZE].hex(" ", -4).upper() + more
        return f"{before}{hexed:<21}{label}{field.text(field.from_span(held))}"

    def short_number(held: bytes) -> str:
        value = int.from_bytes(held) >> shift & mask
        return f"{before}{held.hex(' ', -4).upper():<21}{label}{text(value)}"

    def dump(held: bytes) -> str:
        used = len(held.rstrip(b"\0"))
        lines = -(-used // _DUMP_ROW_SIZE)
        hexed = held[: lines * _DUMP_ROW_SIZE].hex(" ", -4).upper()
        rows = _dump_form(start, lines) % tuple(_DUMP_ROW.findall(hexed))
        return f"{before}{'':<21}{label}{size} bytes{rows or ', all zero'}"

    if type(field) is Field and not more:
        shift, mask, text = -field.end % 8, (1 << field.width) - 1, field.text
        return short_number
    return dump if isinstance(field, Octets) and not field.show and more else row


def _line_start(offset: int) -> str:
    return f"\n  {offset:>5}  "


@memoized(512)
def _dump_form(start: int, lines: int) -> str:
    return "".join(f"{_line_start(start + line * _DUMP_ROW_SIZE)}%s" for line in range(lines))


def _json_row(placed: Placed, _: bool) -> Callable[[bytes], str]:
    field, indent = placed.field, "\n" + " " * 10
    before = (
        f',\n        {{{indent}"name": {_json(placed.label)},{indent}"bit_offset": {field.offset},'
        f'{indent}"bit_width": {field.width},{indent}"value": "'
    )
    digits = f"0{(field.width + 3) // 4}x"  # in hex, since many JSON readers would round a GUID

    def row(held: bytes) -> str:
        value = field.from_span(held)
        bits = value.hex() if isinstance(value, bytes) else format(field.to_bits(value), digits)
        return f'{before}{bits}",{indent}"text": {_json(field.text(value))}\n        }}'

    return row


def _json_fields(table: Table, data: bytes) -> str:
    rows = table.text(data).removeprefix(",")
    return f'"fields": [{rows}\n      ]' if rows else '"fields": []'


def _json(value: object) -> str:
    """`json.dumps` is slow to start on anything but a string."""
    return "null" if value is None else json.dumps(value) if isinstance(value, str) else str(value)
