"""Dumps with a column of offsets: xxd, hexdump, od, tshark -x, Wireshark, and the kernel's.

The offsets show how many bytes each row holds, and so where its column of characters starts.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ibgold.capture.text.fields import Decoded, Field, decoded_place
from ibgold.capture.text.window import Window
from ibgold.wire.data_packet import MAX_PACKET_SIZE

MAX_SIZE = 64 << 20  # bytes from the first offset of a dump to the last, in one window
MAX_REPEATED = 16 << 20  # bytes that the `*` lines of one window may stand for
_OFFSET = r"(?:0x)?([0-9a-f]{4,16}|[0-9a-f]{2,3}(?=:\s))"
# Behind a log's own prefix, only the kernel's form is plain enough.
_ROW = re.compile(
    rf"(?:[\s>|]*+|.{{1,100}}? (?=[0-9a-f]{{8}}: [0-9a-f]{{2}})){_OFFSET}(?:(:)\s*+|\s++|$)",
    re.IGNORECASE,
)
_TWO_WORDS = re.compile(r"[0-9a-f]:?[ \t]++(?:0x)?[0-9a-f]{2,}+[ \t]++[0-9a-f]{2}", re.IGNORECASE)
_WORD = re.compile(r"(\s*)(?:0x)?([0-9a-f]+)(?!\S)", re.IGNORECASE)
_OCTAL_SIZES = {3: 1, 6: 2}  # od's default is octal words; by their digits
_NO_PACKET = re.compile(r"(?!Frame|Packet).{1,80} \(\d+ bytes?\):$")  # tshark's other sources
_BLANKS = str.maketrans("", "", " .|<>")
_LONGEST_ROW = 400  # characters


class _Row(NamedTuple):
    line: int
    offset: str
    has_colon: bool
    data: bytes
    digits: int  # of its first word
    is_repeated: bool = False  # a `*` line follows

    @property
    def word(self) -> int:
        if self.has_colon:
            return (self.digits + 1) // 2
        return _OCTAL_SIZES.get(self.digits, self.digits // 2)


def dumps(window: Window, problems: dict[int, str]) -> Iterator[Decoded]:
    """The rows of each dump. One whose offsets do not fit gives `problems`, by line, instead."""
    line, end, room = window.first, window.first + len(window.lines), MAX_REPEATED
    for start, text in enumerate(window.lines, window.first):
        if start < line or not _TWO_WORDS.search(text, 0, 140):
            continue
        if not (rows := _rows_from(window, start, end)):
            continue
        line = rows[-1].line + 1 + rows[-1].is_repeated
        steps = _steps(rows, problems, window)
        if steps is None:
            continue
        if sum(steps) > MAX_SIZE:
            raise ValueError(
                f"line {start}: a dump holds more than the limit of {MAX_SIZE >> 20} MiB"
            )
        is_packet = not _NO_PACKET.match(window.line(start - 1))
        fields = _fields(rows, steps) if is_packet else {}
        room -= sum(len(fields[it.line].text) // 3 for it in rows if it.is_repeated and is_packet)
        if room < 0:
            raise ValueError(f"the `*` lines stand for more than {MAX_REPEATED >> 20} MiB")
        yield from (Decoded(each, fields.get(each)) for each in range(start, line))


def _rows_from(window: Window, start: int, end: int) -> list[_Row]:
    """Those of the dump that starts here, if one does."""
    first = _row(window.line(start), start)
    if not first or not first.data:
        return []
    rows, is_from_zero = [first], not int(first.offset, 16)
    for number in range(start + 1, end):
        text = window.line(number)
        if (mark := text.strip(" \t>|")) == "*":
            rows[-1] = rows[-1]._replace(is_repeated=True)
        elif mark:
            row, before = _row(text, number), rows[-1]
            if not row or row.has_colon != first.has_colon or not before.data:
                break
            if len(row.offset) != len(first.offset) and not row.has_colon:
                break
            if int(row.offset, 16) <= int(before.offset, 16):
                break
            if not is_from_zero and len(rows) == 1 and not _may_follow(first, row):
                break
            rows.append(row)
    is_alone = len(rows) == 1 and not (is_from_zero and len(first.data) > 1)
    return [] if is_alone else rows


def _may_follow(first: _Row, row: _Row) -> bool:
    return bool(row.data) and any(
        _steps_in(radix, [first, row]) == [len(first.data)] for radix in (16, 8, 10)
    )


def _row(line: str, number: int) -> _Row | None:
    if len(line) > _LONGEST_ROW or not (match := _ROW.match(line)):
        return None
    offset, colon, rest = match[1], bool(match[2]), line[match.end() :].rstrip()
    first = _WORD.match(rest)
    digits = len(first[2]) if first else 0
    # In plain hex, the first word is like the second.
    if (rest and not first) or (not colon and digits == len(offset)):
        return None
    data, used = _full_row(rest, digits) or _words(rest, digits, colon)
    is_dump = len(rest) - used < 40 or len(rest[used:].strip()) <= len(data) + 4
    return _Row(number, offset, colon, data, digits) if is_dump else None  # no packet may hide


def _full_row(text: str, digits: int) -> tuple[bytes, int] | None:
    """The quick way, for the usual row of 16 bytes and then two spaces."""
    if digits not in (2, 4, 8):
        return None
    end = text.find("  ", 32 + 32 // digits - 1)
    try:
        data = bytes.fromhex(text[:end] if end > 0 else text)
    except ValueError:
        return None
    is_full = len(data) == 16 and (end if end > 0 else len(text)) <= 33 + 32 // digits
    is_last = len(text) - end <= 21 if end > 0 else True
    return (data, end if end > 0 else len(text)) if is_full and is_last else None


def _words(text: str, digits: int, has_colon: bool) -> tuple[bytes, int]:
    """The bytes up to the column of characters, which may look like hex itself; and their end."""
    at, data = 0, bytearray()
    while (match := _WORD.match(text, at)) and len(word := match[2]) <= digits:
        if len(match[1]) > 1 and at and _shows(text[at:], data):
            break
        if not has_colon and len(word) == digits in _OCTAL_SIZES and not word.strip("01234567"):
            size = _OCTAL_SIZES[digits]
            data += (int(word, 8) % (1 << 8 * size)).to_bytes(size)
        elif len(word) % 2:
            break
        else:
            data += bytes.fromhex(word)
        at = match.end()
        if len(word) < digits:
            break
    return bytes(data), at


def _shows(text: str, data: bytearray) -> bool:
    """In any order, since some tools swap the words and not the characters."""
    printed = "".join(chr(byte) for byte in data if 0x20 < byte < 0x7F).translate(_BLANKS)
    return sorted(text.strip().translate(_BLANKS)) == sorted(printed)


def _steps_in(radix: int, rows: list[_Row]) -> list[int] | None:
    try:
        return [b - a for a, b in pairwise(int(row.offset, radix) for row in rows)]
    except ValueError:
        return None


def _steps(rows: list[_Row], problems: dict[int, str], window: Window) -> list[int] | None:
    """From each offset to the next. Nothing but the sizes of the rows tells their radix."""
    misfits = []
    for radix in (16, 10) if rows[0].has_colon else (16, 8, 10):
        if (steps := _steps_in(radix, rows)) is None:
            continue
        misfit = next(
            (it for it in zip(rows, rows[1:], steps, strict=False) if not _fits(*it)), None
        )
        if misfit:
            misfits.append(misfit)
        elif rows[-1].is_repeated and window.is_last:
            problems[rows[-1].line + 1] = "no offset follows the `*` to say how far it goes"
            return None
        else:
            return steps
    row, following, step = max(misfits, key=lambda each: each[0].line)
    problems[row.line] = (
        f"holds {len(row.data)} bytes, but the next offset, {following.offset}, "
        f"is {step} further on; a byte is mistyped, or a line is missing"
    )
    return None


def _fits(row: _Row, following: _Row, step: int) -> bool:
    size = len(row.data)
    if row.is_repeated:
        return step > size and (not step % size or not following.data)
    return step == size or (not following.data and size - row.word < step < size)


def _fields(rows: list[_Row], steps: list[int]) -> dict[int, Field]:
    place, word, fields = decoded_place("dump"), rows[0].word, {}
    for row, step in zip(rows, [*steps, len(rows[-1].data)], strict=True):
        data = row.data
        if step > len(data):
            # No packet is longer, so more of the same would tell nothing new.
            step = min(step, MAX_PACKET_SIZE + step % len(data))
            data = (data * -(-step // len(data)))[: step + -step % word]
        if step < len(data):  # od fills a last word with zeros, at its high end
            data = data[:-word] + data[-word:][len(data) - step :]
        if data:
            fields[row.line] = Field(row.line, data.hex(" ", -word), place)
    fields[rows[0].line].opens = not int(rows[0].offset, 16)
    return fields
