"""A logic analyser's table: a row for each clock, and a column for each bus, slice or bit."""

import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain, islice, pairwise
from operator import getitem, itemgetter
from typing import IO, NamedTuple, TextIO

from ibgold.capture import rules
from ibgold.capture.rules import remark
from ibgold.capture.samples.sample import Sample
from ibgold.check.finding import finding
from ibgold.check.record import Record, Tap

MAX_SIZE, MAX_LINE_SIZE = 4 << 30, 1 << 20
_CHUNK_SIZE = 1 << 16
MAX_WIDTH = 4096  # bits; a wider column is ignored
_RANGE = re.compile(r"\[(\d{1,6})(?:(?::|\.\.)(\d{1,6}))?\]$")
_DIGIT_BITS = {"binary": 1, "octal": 3, "hex": 4}
_EXPONENT = re.compile(r"\d[.,]\d+e[+-]\d+", re.IGNORECASE)


class Column(NamedTuple):
    position: int
    path: str
    high: int
    low: int
    radix: str | None  # None if the file does not say

    @classmethod
    def of(cls, position: int, title: str, radix: str | None) -> "Column":
        bits = _RANGE.search(title)
        high, low = (int(bits[1]), int(bits[2] or bits[1])) if bits else (0, 0)
        name = title[: bits.start()] if bits else title
        name = re.sub(r"\[([A-Za-z_]\w*)\]", r".\1", name)  # Vivado writes a member as rx[data]
        return cls(position, re.sub(r"[|.]", "/", name.strip()), high, low, radix)

    @property
    def width(self) -> int:
        return abs(self.high - self.low) + 1


CsvRow = tuple[int, int, list[str], bool]  # its line, its sample, its cells, and if a gap is before


class Spool:
    """A copy of a text on disk. Each signal reads it anew, so that none is kept in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def lines(self, after: int = 0) -> Iterator[tuple[int, str]]:
        """With their numbers. Several such iterators may run at once."""
        return islice(enumerate(chain.from_iterable(self._chunks()), start=1), after, None)

    def _chunks(self) -> Iterator[list[str]]:
        at = 0
        while True:
            self._file.seek(at)
            if not (chunk := self._file.read(_CHUNK_SIZE) + self._file.readline()):
                return
            at += len(chunk)
            yield chunk.decode().removesuffix("\n").split("\n")


@contextmanager
def spooled(text: TextIO) -> Iterator[Spool]:
    """Raises ValueError."""
    with tempfile.TemporaryFile() as file:
        while chunk := text.read(_CHUNK_SIZE):
            rest = text.readline(MAX_LINE_SIZE + 1)
            if len(rest) > MAX_LINE_SIZE:
                raise ValueError(f"a line is longer than the limit of {MAX_LINE_SIZE} characters")
            file.write((chunk + rest).encode(errors="replace"))
            if file.tell() > MAX_SIZE:
                raise ValueError(f"larger than the limit of {MAX_SIZE >> 30} GiB for a CSV")
        yield Spool(file)


class Table(ABC):
    needs_clock = False

    def __init__(self, spool: Spool, file: str, title: str) -> None:
        """The table starts on the first line that has `title`. Raises ValueError."""
        self._spool, self._file = spool, file
        self.header, line = next(
            ((n, it) for n, it in spool.lines() if title in it.lower()), (0, "")
        )
        if not line:
            raise ValueError(f"the table has no line with {title!r}")
        self._comma = comma = max(",;\t", key=line.count)
        # Vivado does not escape a quote inside quotes, so the csv module would lose its place.
        self._quoted = re.compile(rf'(?:^|{comma})( ?".{{0,200}}?"(?={comma}|$)|[^{comma}]*)')
        self.titles = self.cells(line)
        self.remarks: list[Record] = []

    def set_columns(self, columns: Iterable[Column]) -> None:
        by_path: dict[str, list[Column]] = {}
        for column in columns:
            if column.width <= MAX_WIDTH:
                by_path.setdefault(column.path, []).append(column)
        self._parts = {path: _covering(parts) for path, parts in by_path.items()}
        self.widths = {p: sum(each.width for each in parts) for p, parts in self._parts.items()}

    @abstractmethod
    def rows(self) -> Iterator[CsvRow]:
        """One for each clock."""

    def cells(self, line: str) -> list[str]:
        if '"' in line:
            found = [each.strip(' "') for each in self._quoted.findall(line)]
        else:
            found = line.split(self._comma)
            found = [each.strip() for each in found] if " " in line else found
        while len(found) > 1 and not found[-1]:
            found.pop()
        return found

    def lines_of_cells(self) -> Iterator[tuple[int, list[str]]]:
        """The lines below the titles. The last may be cut short, and words may follow it."""
        count, split = len(self.titles), self.cells
        short: tuple[int, list[str]] | None = None
        for number, line in self._spool.lines(self.header):
            cells = split(line)
            if len(cells) == count and not short:
                yield number, cells
            elif len(cells) >= count:
                number, cells = short or (number, cells)
                raise ValueError(f"line {number} has {len(cells)} columns, not {count}")
            elif any(cells):
                short = short or (number, cells)
        if short and short[1][0].lstrip("-").isdigit():
            found = finding(rules.TRUNCATED, f"The file ends inside line {short[0]}.")
            self.remarks = [remark(self._file, found, line=short[0])]

    def samples(self, paths: Sequence[str], clock: str | None) -> tuple[Tap, Iterator[Sample]]:
        return Tap(), self._samples([[self._with_radix(c) for c in self._parts[p]] for p in paths])

    def _samples(self, signals: list[list[Column]]) -> Iterator[Sample]:
        columns = [column for each in signals for column in each]
        pick = itemgetter(*(each.position for each in columns), columns[0].position)
        converters = [_Bits(each) for each in columns]
        spans = list(pairwise([0, *accumulate(map(len, signals))]))
        before, values = None, list[str]()
        for line, sample, cells, after_gap in self.rows():
            if (picked := pick(cells)) != before:  # an idle port repeats its row
                try:
                    before, values = picked, list(map(getitem, converters, picked))
                except ValueError as error:
                    raise ValueError(f"line {line}: {error}") from None
                if len(columns) > len(signals):
                    values = ["".join(values[start:stop]) for start, stop in spans]
            yield Sample(values, sample, line, None, after_gap)

    def _with_radix(self, column: Column) -> Column:
        """With no radix given, a column is hex unless its values have a digit for each bit."""
        if column.radix or column.width == 1:
            return column._replace(radix=column.radix or "binary")
        sizes = (len(cells[column.position]) for _, cells in islice(self.lines_of_cells(), 1024))
        is_binary = max(sizes, default=0) == column.width
        return column._replace(radix="binary" if is_binary else "hex")


class _Bits(dict[str, str]):
    """The bits of a column's cells. It remembers the first few, which covers every flag."""

    def __init__(self, column: Column) -> None:
        self._column, self._width = column, column.width
        self._base = {"hex": 16, "binary": 2, "unsigned": 10}.get(column.radix or "")

    def __missing__(self, cell: str) -> str:
        bits = ""
        if self._base and cell.isalnum():
            try:  # noqa: SIM105 (it runs for every beat)
                bits = f"{int(cell, self._base):b}".zfill(self._width)
            except ValueError:
                pass
        if len(bits) != self._width:
            bits = _bits(cell, self._column)
        if len(self) < 1024:
            self[cell] = bits
        return bits


def _covering(parts: list[Column]) -> list[Column]:
    """Those that make up the signal, highest first. Single bits need no radix, so they go first."""
    widest = max(parts, key=lambda each: each.width)
    for choice in ([each for each in parts if each.width == 1], parts):
        ordered = sorted(choice, key=lambda each: each.low, reverse=widest.high >= widest.low)
        is_joined = all(abs(upper.low - lower.high) == 1 for upper, lower in pairwise(ordered))
        if is_joined and widest.width <= sum(each.width for each in ordered) <= MAX_WIDTH:
            return ordered
    return [widest]


def _bits(cell: str, column: Column) -> str:
    text, width, radix = cell.lower(), column.width, column.radix or ""
    text = text.removeprefix("0x").removesuffix("h") if radix == "hex" else text
    if re.fullmatch(r"[xzu]+", text):
        return "x" * width
    try:
        if size := _DIGIT_BITS.get(radix):
            digits = ("x" * size if d in "xzu" else f"{int(d, 1 << size):0{size}b}" for d in text)
            bits = "".join(digits)
        elif radix in ("signed", "unsigned"):
            bits = f"{int(text) + (text.startswith('-') << width):b}"
        else:
            raise ValueError
    except ValueError:
        bits = ""
    if not bits or "1" in bits[:-width] or "-" in bits:
        name = column.path.rpartition("/")[2]
        advice = "export it in hex or binary"
        if _EXPONENT.fullmatch(text):
            advice = "a spreadsheet has rewritten it, so use the file as it was exported"
        raise ValueError(
            f"{name} is {cell[:40]!r}, which is no {width}-bit {radix} number; {advice}"
        )
    return bits[-width:].zfill(width)
