"""Dumps with a column of offsets: xxd, hexdump, od, tshark -x, Wireshark, and the kernel's."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ibgold.capture.raw.split import Lines, Run
from ibgold.capture.text.hex_lines import TAKEN

MAX_SIZE = 64 << 20  # of what the `*` lines of one file may stand for
_ROW = re.compile(
    r"(?:0x)?([0-9a-f]{4,16}|[0-9a-f]{2,3}(?=:\s))(?:(:)\s*|\s+|$)(.*)", re.IGNORECASE
)
# Behind a log's own prefix, only the kernel's form is plain enough.
_LOGGED = re.compile(r".{1,100}? (?=[0-9a-f]{8}: [0-9a-f]{2})")
_WORD = re.compile(r"(\s*)(?:0x)?([0-9a-f]+)(?!\S)", re.IGNORECASE)
_OCTAL_SIZES = {3: 1, 6: 2}  # od's default is octal words; by their digits
_NO_PACKET = re.compile(r"(?!Frame|Packet).{1,80} \(\d+ bytes?\):$")  # tshark's other sources
_BLANKS = str.maketrans("", "", " .|<>")


class _Row(NamedTuple):
    at: int  # among the lines
    offset: str
    has_colon: bool
    data: bytes
    digits: int  # of its first word
    is_repeated: bool = False  # a `*` line follows


def take_dumps(lines: list[str]) -> list[list[Run]]:
    """The dumps, grouped by the size of their words. Raises ValueError."""
    groups: dict[int, list[Run]] = {}
    index, room = 0, MAX_SIZE
    while index < len(lines):
        if not (rows := _rows_from(lines, index)):
            index += 1
            continue
        run, end = _run(rows, room), rows[-1].at + 1 + rows[-1].is_repeated
        if not (index and _NO_PACKET.match(lines[index - 1])):
            groups.setdefault(run.word, []).append(run)
        lines[index:end], index, room = [TAKEN] * (end - index), end, room - len(run.data)
    return list(groups.values())


def _rows_from(lines: list[str], start: int) -> list[_Row]:
    """Those of the dump that starts here, if one does."""
    first = _row(lines, start)
    if not first or not first.data:
        return []
    rows, is_from_zero = [first], not int(first.offset, 16)
    for index in range(start + 1, len(lines)):
        if lines[index].strip() == "*":
            rows[-1] = rows[-1]._replace(is_repeated=True)
        elif lines[index].strip():
            row = _row(lines, index)
            if not row or row.has_colon != first.has_colon:
                break
            if len(row.offset) != len(first.offset) and not row.has_colon:
                break
            if int(row.offset, 16) <= int(rows[-1].offset, 16) or not rows[-1].data:
                break
            is_next = int(row.offset, 16) == int(first.offset, 16) + len(first.data)
            if not is_from_zero and len(rows) == 1 and not (is_next and row.data):
                break
            rows.append(row)
    is_alone = len(rows) == 1 and not (is_from_zero and len(first.data) > 1)
    return [] if is_alone else rows


def _row(lines: list[str], index: int) -> _Row | None:
    line = lines[index]
    match = _ROW.match(line)
    if not (match and match[2]) and ": " in line and (logged := _LOGGED.match(line)):
        match = _ROW.match(line, logged.end())
    if not match:
        return None
    offset, colon, rest = match.groups()
    first = _WORD.match(rest)
    digits = len(first[2]) if first else 0
    # In plain hex, the first word is like the second.
    if (rest.strip() and not first) or (not colon and digits == len(offset)):
        return None
    return _Row(index, offset, bool(colon), b"".join(_words(rest, digits, bool(colon))), digits)


def _words(text: str, digits: int, has_colon: bool) -> Iterator[bytes]:
    """Up to the column of characters, which may look like hex itself."""
    at, seen = 0, bytearray()
    while (match := _WORD.match(text, at)) and len(match[2]) <= digits:
        word = match[2]
        if len(match[1]) > 1 and at and _shows(text[at : at + 4 * len(seen) + 80], seen):
            return
        if not has_colon and len(word) == digits in _OCTAL_SIZES and not word.strip("01234567"):
            size = _OCTAL_SIZES[digits]
            data = (int(word, 8) % (1 << 8 * size)).to_bytes(size)
        elif len(word) % 2:
            return
        else:
            data = bytes.fromhex(word)
        yield data
        if len(word) < digits or len(seen := seen + data) > 256:
            return
        at = match.end()


def _shows(text: str, data: bytearray) -> bool:
    """In any order, since some tools swap the words and not the characters."""
    printed = "".join(chr(byte) for byte in data if 0x20 < byte < 0x7F).translate(_BLANKS)
    return sorted(text.strip().translate(_BLANKS)) == sorted(printed)


def _run(rows: list[_Row], room: int) -> Run:
    """Nothing but the sizes of the rows tells the radix of their offsets."""
    problems = []
    for radix in (16, 10) if rows[0].has_colon else (16, 8, 10):
        try:
            offsets = [int(row.offset, radix) for row in rows]
        except ValueError:
            continue
        steps = [after - before for before, after in pairwise(offsets)]
        pairs = zip(rows, rows[1:], steps, strict=False)
        problem = next((each for each in pairs if not _fits(*each)), None)
        if not problem:
            if offsets[-1] - offsets[0] > room:
                raise ValueError(f"the dumps hold more than the limit of {MAX_SIZE >> 20} MiB")
            return _joined(rows, steps)
        problems.append(problem)
    row, following, step = max(problems, key=lambda each: each[0].at)
    raise ValueError(
        f"line {row.at + 1} holds {len(row.data)} bytes, but the next offset, "
        f"{following.offset}, is {step} further on; a byte is mistyped, or a line is missing"
    )


def _fits(row: _Row, following: _Row, step: int) -> bool:
    size = len(row.data)
    if row.is_repeated:
        return step > size and (not step % size or not following.data)
    return step == size or (not following.data and size - _word_size(row) < step < size)


def _word_size(row: _Row) -> int:
    return (row.digits + 1) // 2 if row.has_colon else _OCTAL_SIZES.get(row.digits, row.digits // 2)


def _joined(rows: list[_Row], steps: list[int]) -> Run:
    if rows[-1].is_repeated:
        raise ValueError(
            f"line {rows[-1].at + 2}: no offset follows the `*` to say how far it goes"
        )
    data, lines = bytearray(), Lines()
    for row, step in zip(rows, [*steps, len(rows[-1].data)], strict=True):
        if row.data:
            lines.add(len(data), row.at + 1)
            data += row.data * -(-step // len(row.data))
    size = None if rows[-1].data else sum(steps)
    return Run(bytes(data), lines, _word_size(rows[0]), size)
