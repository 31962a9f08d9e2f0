"""Bytes that are not written as numbers: a string with escapes, or Base64."""

import base64
import binascii
import re
from collections.abc import Container, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from ibgold.capture.raw.bare_mad import starts_mad
from ibgold.capture.raw.detect import has_valid_crc, starts_packet
from ibgold.capture.text.fields import Decoded, Field, decoded_place
from ibgold.capture.text.window import Window
from ibgold.wire.data_packet import stated_size

_STRING = re.compile(
    r"""(?:\bb|(?<!\w))(?:"((?>(?:\\.|[^"\\])*))"|'((?>(?:\\.|[^'\\])*))')""", re.IGNORECASE
)
_ESCAPED = re.compile(r"""(?>(?:\\x[0-9a-fA-F]{2}|\\[\\'"nrt0]|[ -\[\]-~])*)""")
_UNQUOTED = re.compile(r"(?<![^\s=:>])(?>(?:\\x[0-9a-f]{2}){2,})(?![^\s,;])", re.IGNORECASE)
# A run of its characters that is not hex: a long one, or that of a link packet.
_BASE64 = re.compile(r"(?<![\w+/])(?![0-9a-fA-F]*+(?![G-Zg-z+/]))[A-Za-z0-9+/]{24,}+={0,2}")
_BASE64_LINK_PACKET = re.compile(r"(?<![\w+/])[A-H][A-Za-z0-9+/]{7}(?![\w+/=])")  # Op 0 or 1
_BASE64_ROW = re.compile(r"[\s>]*+([A-Za-z0-9+/]*+(?:={1,2}+(?!\w))?)")
_LEAST_ROW = 32  # characters, in any row of Base64 but the last
_NOT_HEX = re.compile(r"[G-Zg-z+/]")


class _Row(NamedTuple):
    line: int
    span: tuple[int, int]
    text: str


def strings(window: Window, used: Container[int]) -> Iterator[Decoded]:
    """As C and Python write them. A string that is no bytes is left to be reported."""
    for number, line in enumerate(window.lines, window.first):
        if "\\" not in line or number in used:
            continue
        quoted = [(each.span(), each[1] or each[2] or "") for each in _STRING.finditer(line)]
        parts = [(span, text) for span, text in quoted if "\\x" in text.lower()]
        parts = parts or [(each.span(), each[0]) for each in _UNQUOTED.finditer(line)]
        if line.count("\\x") > sum(text.count("\\x") for _, text in parts) + 1:
            field = Field(number, "", decoded_place("string"))
            field.doubt = "a string of bytes does not start and end on this line; join its lines"
            yield Decoded(number, field)
            continue
        for span, text in parts:
            place = decoded_place("string", line[: span[0]][-80:])
            if _ESCAPED.fullmatch(text := text.replace("\\X", "\\x")):
                digits = text.encode().decode("unicode_escape").encode("latin-1").hex(" ")
                field = Field(number, digits, place, span[0])
            else:
                field = Field(number, "", place, span[0])
                if text.count("\\x") > 4:
                    field.doubt = "the string has an escape or a character that is no byte"
            yield Decoded(number, field, span)


def base64_blocks(window: Window, used: Container[int]) -> Iterator[Decoded]:
    """Any word of eight letters is Base64, so its bytes must look like a packet too."""
    after = 0
    for number, line in enumerate(window.lines, window.first):
        if number < after or number in used or not _NOT_HEX.search(line):
            continue
        for match in (*_BASE64.finditer(line), *_BASE64_LINK_PACKET.finditer(line)):
            rows = [_Row(number, match.span(), match[0])]
            if len(match[0]) >= _LEAST_ROW:
                _add_wrapped_rows(rows, window)
            if found := list(_decoded(rows, line[: match.start()][-80:])):
                after = rows[-1].line + 1
                yield from found


def _add_wrapped_rows(rows: list[_Row], window: Window) -> None:
    """A mailer wraps a line anywhere, so a row need not hold whole bytes."""
    missing = stated_size(_from_base64(rows[0].text[:12])) * 4 / 3 - len(rows[0].text)
    while "=" not in (last := rows[-1]).text and not window.line(last.line)[last.span[1] :].strip():
        line = window.line(last.line + 1)
        row = _BASE64_ROW.match(line)
        assert row
        is_alone = not line[row.end() :].strip() and len(last.text) >= _LEAST_ROW
        is_base64 = is_alone or "=" in row[1] or (missing > 0 and line[row.end() :][:1] in " ;")
        if not (row[1] and is_base64) or (
            missing <= 0 and len(row[1]) < _LEAST_ROW and not is_alone
        ):
            return
        rows.append(_Row(last.line + 1, row.span(1), row[1]))
        missing -= len(row[1])


def _from_base64(text: str) -> bytes:
    """No bytes if its length is impossible."""
    try:
        return base64.b64decode(text + "==")
    except binascii.Error:
        return b""


def _decoded(rows: list[_Row], before: str) -> Iterator[Decoded]:
    data, place = _from_base64("".join(row.text for row in rows)), decoded_place("Base64", before)
    # A packet whose first bytes are damaged still has the zeros of its headers.
    is_packet = starts_packet(data) or starts_mad(data) or b"\0\0" in data[:32]
    if has_valid_crc(data) or (len(data) > 16 and is_packet):
        ends = [0, *(end * 3 // 4 for end in accumulate(len(row.text) for row in rows))]
        for row, (start, stop) in zip(rows, pairwise(ends), strict=True):
            field = Field(row.line, data[start:stop].hex(" "), place, row.span[0])
            yield Decoded(row.line, field if field.text else None, row.span)
    elif not data and starts_packet(_from_base64(rows[0].text[:12])):
        field = Field(rows[0].line, "", place, rows[0].span[0])
        field.doubt = "a packet starts here in Base64, and a character is missing or wrong"
        yield Decoded(field.line, field, rows[0].span)
