"""A logic analyser's table: a row for each clock, and a column for each bus, slice or bit."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ibgold.capture import rules
from ibgold.capture.rules import remark
from ibgold.capture.samples.sample import Sample
from ibgold.check.finding import finding
from ibgold.check.record import Record, Tap

MAX_WIDTH = 4096  # bits; a wider column is ignored
_RANGE = re.compile(r"\[(\d{1,6})(?:(?::|\.\.)(\d{1,6}))?\]$")
_DIGIT_BITS = {"binary": 1, "octal": 3, "hex": 4}
_EXPONENT = re.compile(r"\d[.,]\d+e[+-]\d+", re.IGNORECASE)


Cells = Callable[[str], list[str]]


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
        return cls(position, re.sub(r"[|.]", "/", name.strip()), high, low, radix)

    @property
    def width(self) -> int:
        return abs(self.high - self.low) + 1


class Row(NamedTuple):
    line: int
    sample: int
    text: str
    after_gap: bool


def lines_from(text: str, title: str) -> tuple[list[tuple[int, str]], Cells]:
    """A table's numbered lines, from the one with `title` on, and what splits them into cells."""
    lines = list(enumerate(text.splitlines(), start=1))
    at = next((n for n, (_, line) in enumerate(lines) if title in line.lower()), None)
    if at is None:
        raise ValueError(f"the table has no line with {title!r}")
    comma = max(",;\t", key=lines[at][1].count)
    # Vivado does not escape a quote inside quotes, so the csv module would lose its place.
    quoted = re.compile(rf'(?:^|{comma})( ?".{{0,200}}?"(?={comma}|$)|[^{comma}]*)')

    def cells(line: str) -> list[str]:
        found = quoted.findall(line) if '"' in line else line.split(comma)
        found = [each.strip(' "') for each in found]
        while len(found) > 1 and not found[-1]:
            found.pop()
        return found

    rows = [each for each in lines[at + 1 :] if each[1].strip(f' "{comma}')]
    while rows and comma not in rows[-1][1] and not rows[-1][1].isdigit():
        rows.pop()  # words behind a table that was pasted
    return [lines[at], *rows], cells


class Table:
    needs_clock = False

    def __init__(
        self,
        columns: Sequence[Column],
        count: int,
        rows: list[Row],
        cells: Cells,
        file: str,
    ) -> None:
        """A row has `count` cells."""
        self._cells, self._rows, self._count = cells, rows, count
        by_path: dict[str, list[Column]] = {}
        for column in columns:
            if column.width <= MAX_WIDTH:
                by_path.setdefault(column.path, []).append(column)
        self._parts = {path: _covering(parts) for path, parts in by_path.items()}
        self.widths = {p: sum(each.width for each in parts) for p, parts in self._parts.items()}
        self.remarks: list[Record] = []
        if rows and len(cells(rows[-1].text)) < self._count:
            message = f"The file ends inside line {(line := rows.pop().line)}."
            self.remarks.append(remark(file, finding(rules.TRUNCATED, message), line=line))

    def samples(self, paths: Sequence[str], clock: str | None) -> tuple[Tap, Iterator[Sample]]:
        return Tap(), self._samples([[self._settled(c) for c in self._parts[p]] for p in paths])

    def _samples(self, signals: list[list[Column]]) -> Iterator[Sample]:
        for line, sample, text, after_gap in self._rows:
            cells = self._cells(text)
            if len(cells) != self._count:
                raise ValueError(f"line {line} has {len(cells)} columns, not {self._count}")
            try:
                values = ["".join([_bits(cells[c.position], c) for c in each]) for each in signals]
            except ValueError as error:
                raise ValueError(f"line {line}: {error}") from None
            yield Sample(values, sample, line, after_gap=after_gap)

    def _settled(self, column: Column) -> Column:
        """With no radix given, a column is hex unless its values have a digit for each bit."""
        if column.radix or column.width == 1:
            return column._replace(radix=column.radix or "binary")
        rows = (self._cells(row.text) for row in self._rows[:1024])
        sizes = (len(cells[column.position]) for cells in rows if len(cells) == self._count)
        is_binary = max(sizes, default=0) == column.width
        return column._replace(radix="binary" if is_binary else "hex")


def _covering(parts: list[Column]) -> list[Column]:
    """Those that make up the signal, highest first. Single bits need no radix, so they go first."""
    widest = max(parts, key=lambda each: each.width)
    for choice in ([each for each in parts if each.width == 1], parts):
        ordered = sorted(choice, key=lambda each: each.low, reverse=widest.high >= widest.low)
        is_joined = all(abs(upper.low - lower.high) == 1 for upper, lower in pairwise(ordered))
        if is_joined and widest.width <= sum(each.width for each in ordered) <= MAX_WIDTH:
            return ordered
    return [widest]


@lru_cache(1 << 14)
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
