"""The bytes of a column under one reading, and the rows that they were written in."""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, pairwise

from ibgold.capture.raw.detect import starts_link_packet, starts_packet
from ibgold.capture.text.fields import Field, numbers_on
from ibgold.capture.text.readings import Reading, decoder, has_unknown_bits
from ibgold.capture.text.window import Window

_ZEROS = r"\b(0+|zeroe?s?|0\W?s)\b"
_ABRIDGED = re.compile(
    rf"\b(rest|others?|remain\w*|else|all|then|followed)\b.{{0,40}}?{_ZEROS}"
    rf"|{_ZEROS}.{{0,20}}?\b(end|follow|on|fill\w*|padd\w*)\b"
    r"|^\W*(snip\w*|truncated|omitted|abridged|etc)\W*$"
    r"|^[\s>(\[]*(\.{3}|\u2026)"
    r"|[0-9a-f][ ,]{0,2}[(\[]?(\.{3}|\u2026)(?=[\s)\]]*$|[0-9a-f]{4}| \(?[a-z]{3})",
    re.IGNORECASE,
)


class Stream:
    """Positions are offsets into `data`. A row is the part of one field that is still free."""

    def __init__(
        self, fields: Iterable[Field], reading: Reading, window: Window, *, is_mixed: bool
    ) -> None:
        """`is_mixed` if the fields come from several columns, so that some may be no data."""
        self.reading, self.window, self.is_mixed = reading, window, is_mixed
        self.fields: list[Field] = []
        self.words: list[int] = []  # the size of each row's first word
        self.offsets: dict[int, int] = {}  # by row, where it is not the whole of its field
        self.cuts: set[int] = set()  # where a packet was taken out, or the text marks a start
        self.holes: list[int] = []  # where a field makes no sense under this reading
        self.neighbours: dict[int, list[Field]] = {}  # the taken fields beside each cut
        parts: list[bytes] = []
        size, decode, flags = 0, decoder(reading), reading.flags
        for field in fields:
            if field.taken:
                reached = 0
                for offset, data in field.rest:
                    if offset > reached:
                        self._cut(size, field)
                    self.offsets[len(parts)] = offset
                    self.fields.append(field)
                    self.words.append(1)
                    parts.append(data)
                    size, reached = size + len(data), offset + len(data)
                if not field.rest or reached < field.size:
                    self._cut(size, field)
                continue
            if flags and not self._has_flags(field):
                continue
            data, word = decode(field.text)
            if field.opens:
                self.cuts.add(size)
            if data:
                self.fields.append(field)
                self.words.append(word)
                parts.append(data)
                size += len(data)
            elif size not in self.cuts or not size:
                self.holes.append(size)
        self.data = b"".join(parts)
        self.starts = [0, *accumulate(map(len, parts))]

    def _cut(self, at: int, field: Field) -> None:
        self.cuts.add(at)
        self.neighbours.setdefault(at, [field, field])[1] = field

    def _has_flags(self, field: Field) -> bool:
        numbers = numbers_on(self.window.line(field.line))
        return all(numbers[at : at + 1] == [value] for at, value in self.reading.flags)

    def row(self, at: int) -> int:
        return bisect(self.starts, at) - 1

    def row_end(self, at: int) -> int:
        return self.starts[self.row(at) + 1]

    def lines_between(self, start: int, stop: int) -> int:
        return self.fields[self.row(stop)].line - self.fields[self.row(start)].line

    def is_row_start(self, at: int) -> bool:
        return self.starts[self.row(at)] == at

    def is_one_row(self, start: int, stop: int) -> bool:
        return self.is_row_start(start) and stop <= self.row_end(start)

    def has_one_word_rows(self, at: int) -> bool:
        row = self.row(at)
        return self.starts[row + 1] - self.starts[row] == self.words[row]

    def opens(self, at: int) -> bool:
        """Whether nothing before `at` can go on there."""
        if at >= len(self.data) or at in self.cuts:
            return at <= len(self.data)
        head = self.data[at : at + 8]
        return starts_packet(head) or starts_link_packet(head)

    def is_set_apart(self, start: int, at: int) -> bool:
        """Whether the layout ends at `at` what began at `start`: by a line's end, or by a gap."""
        if at >= len(self.data) or not self.is_row_start(at):
            return at == len(self.data)
        if self.is_mixed or self.is_one_row(start, at):
            return True
        first, row = self.row(start), self.row(at)
        if not self._is_free_text(row):
            return False
        lines = [each.line for each in self.fields[first : row + 1]]
        *inner, gap = (after - before for before, after in pairwise(lines))
        return gap > max(1, *inner, 1)

    def _is_free_text(self, row: int) -> bool:
        """In a log every row of a column is data. In a mail, other numbers may start a line."""
        return self.fields[row].place.is_bare and not self.reading.first

    @cached_property
    def block_starts(self) -> list[int]:
        """The cuts, the end, and each row of free text that has other lines before it."""
        gaps = (
            self.starts[row]
            for row, (before, field) in enumerate(pairwise(self.fields), start=1)
            if field.line > before.line + 1 and (self.is_mixed or self._is_free_text(row))
        )
        return sorted({0, len(self.data), *self.cuts, *gaps})

    def block_end(self, start: int) -> int:
        """A single blank line between all rows, as in a double-spaced mail, ends no block."""
        ends = self.block_starts
        index = bisect(ends, start)
        is_spaced = ends[index] == self.row_end(start)
        while is_spaced and index < len(ends) - 1 and ends[index] - start < 1 << 14:
            row = self.row(ends[index])
            line = self.fields[row].line
            is_blank = not self.window.line(line - 1).strip(" \t>")
            if not is_blank or line - self.fields[row - 1].line > 2 or self.opens(ends[index]):
                break
            index += 1
        return ends[index]

    def has_cut(self, start: int, stop: int) -> bool:
        ends = self.block_starts
        return any(at in self.cuts for at in ends[bisect(ends, start) : bisect_left(ends, stop)])

    def has_hole(self, start: int, stop: int) -> bool:
        """Inside these bytes, or right behind them."""
        return bisect(self.holes, start) != bisect(self.holes, stop)

    def has_unknown_bits(self, start: int, stop: int) -> bool:
        """In any row but the last, whose spare lanes may well be unknown."""
        rows = self.fields[self.row(start) : self.row(stop - 1)]
        if not has_unknown_bits("".join([each.text for each in rows])):
            return False
        return any(has_unknown_bits("".join(self.reading.parts(it.text)[1])) for it in rows)

    def is_abridged(self, stop: int) -> bool:
        """Whether the words behind the row that ends at `stop` say that bytes are left out."""
        row = self.row(stop - 1)
        line = self.fields[row].line
        is_dump = self.fields[row].place.is_decoded  # its column of characters is no prose
        following = self.fields[row + 1].line if row + 1 < len(self.fields) else line + 4
        lines = range(line + is_dump, max(line + 1, min(following, line + 4)))
        return any(_ABRIDGED.search(self.window.line(each)[-200:]) for each in lines)
