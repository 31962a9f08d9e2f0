"""The ways in which a column of numbers may stand for bytes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from ibgold.capture.raw.detect import swapped
from ibgold.capture.text.fields import Field, numbers_on
from ibgold.capture.text.window import Window

LEAST_PACKET = 26  # bytes: LRH, BTH, ICRC and VCRC
WORD_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)
EACH_WORD = 0  # for `Reading.swap`
FOLDED = -1  # for `Reading.width`: a line may end in the middle of a byte
_UNKNOWN_EDGES = re.compile(r"(?:[xzu]{2})*(?:[0-9a-f]{2})+(?:[xzu]{2})*", re.IGNORECASE)
_DECIMAL = re.compile(r"[0-9]{1,5}|(?![01]++$)[0-9]{6,160}")
_MOST_COLUMNS = 8


class Reading(NamedTuple):
    first: int = 0  # the slice of each field's numbers that is data
    stop: int | None = None
    radix: int = 16
    width: int = 0  # the bytes in a number that lacks its leading zeros; 0 if it has them all
    swap: int = 1  # the size of the words that have their last byte first
    flags: tuple[tuple[int, str], ...] = ()  # a line counts only if it has these numbers

    @property
    def has_valid_flag(self) -> bool:
        """Whether the lines without its flags are idle clocks, and not those of another port."""
        return bool(self.flags) and all(value == "1" for _, value in self.flags)

    def parts(self, text: str) -> tuple[list[str], list[str], list[str]]:
        """The numbers before the data, those of the data, and those behind it."""
        numbers, first, stop = text.split(), self.first, self.stop
        if stop is None:
            stop = len(numbers)
        elif stop < 0 and len(text) > 2 * LEAST_PACKET and len(numbers) > 4:
            # On a line that is long enough for a packet, such numbers may be its faulty end.
            is_alike = self.width or len(numbers[-1]) == len(numbers[-3])
            stop = len(numbers) if is_alike else stop
        return numbers[:first], numbers[first:stop], numbers[stop:]

    def decode(self, text: str) -> tuple[bytes, int]:
        """A field's bytes, and the size of its first word. No bytes if this reading fails."""
        if self.first or self.stop is not None:
            text = " ".join(self.parts(text)[1])
        try:
            if self.radix == 16 and not self.width:
                data, word = _from_hex(text), (text.find(" ") % (len(text) + 1)) // 2
            else:
                words = [self._word(each) for each in text.split()]
                data, word = b"".join(words), len(words[0])
        except (ValueError, OverflowError, IndexError):
            return b"", 0
        size = self.swap or word
        if size > 1:
            data = data[::-1] if size >= len(data) else swapped(data, size)
        return data, word

    def _word(self, number: str) -> bytes:
        if self.radix == 2:
            number = number.lower().removeprefix("0b")
            if len(number) % 8:
                raise ValueError
            return int(re.sub("[xzu]", "0", number) if number.strip("xzu") else "", 2).to_bytes(
                len(number) // 8
            )
        if self.radix == 16 and number[0] == "0" and len(number) > 2:
            raise ValueError  # it has its leading zeros, so a shorter number has lost a part
        return int(number, self.radix).to_bytes(self.width)


def _from_hex(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:
        # The lanes of a last word that hold no data are often unknown.
        if not all(map(_UNKNOWN_EDGES.fullmatch, text.split())):
            raise
        return bytes.fromhex(re.sub("[xzuXZU]", "0", text))


def has_unknown_bits(text: str) -> bool:
    return bool(re.search("[xzuXZU]", text))


def decoder(reading: Reading) -> Callable[[str], tuple[bytes, int]]:
    """Decodes one field after another."""
    if reading.width != FOLDED:
        return reading.decode
    half = ""

    def unfold(text: str) -> tuple[bytes, int]:
        nonlocal half
        digits = half + text.replace(" ", "")
        whole = len(digits) // 2 * 2
        half = digits[whole:]
        return Reading().decode(digits[:whole])[0], 1

    return unfold


def candidates(fields: Sequence[Field], window: Window) -> Iterator[Reading]:
    """Each reading that the look of `fields` allows, the plainest first.

    Those that need a valid flag come before all others: an idle clock repeats the last word, and
    would look like a second VCRC. Those that select a port come last, or a `last` flag would be
    taken for a port's number, and hide a second VCRC.
    """
    rows = [each.text.split() for each in fields]
    is_decoded = fields[0].place.is_decoded
    flagged = [Reading(flags=each) for each in (() if is_decoded else _flags(fields, window))]
    valid = [each for each in flagged if each.has_valid_flag]
    for kind in (*valid, Reading(), *(each for each in flagged if each not in valid)):
        yield from (each._replace(flags=kind.flags) for each in _without_flags(rows, is_decoded))


def _without_flags(rows: list[list[str]], is_decoded: bool) -> Iterator[Reading]:
    for first, stop in [(0, None)] if is_decoded else _slices(rows):
        numbers = [each for row in rows for each in row[first:stop]]
        for radix, width in [(16, 0)] if is_decoded else _radixes(numbers):
            yield Reading(first, stop, radix, width)
            if width > 1 or (not width and any(len(each) > 2 for each in numbers)):
                yield Reading(first, stop, radix, width, EACH_WORD)
            if (radix, width, stop) == (16, 0, None) and max(map(len, rows)) > first + 1:
                yield from (Reading(first, swap=size) for size in (2, 4, 8))
    if any(len(row) == 1 and len(row[0]) > 16 and len(row[0]) % 2 for row in rows):
        yield Reading(width=FOLDED)


def _slices(rows: list[list[str]]) -> Iterator[tuple[int, int | None]]:
    """Times, indexes and flags may stand before the data and behind it."""
    most = max(map(len, rows))
    yield from ((first, None) for first in range(min(most, 5)))
    if most <= _MOST_COLUMNS:
        yield from ((first, first + 1) for first in range(most - 1))
    for first in range(3):
        yield from ((first, -count) for count in (1, 2) if most > first + count + 1 or most == 2)


def _radixes(numbers: list[str]) -> Iterator[tuple[int, int]]:
    sizes = Counter(map(len, numbers))
    if max(sizes, default=0) < 2:
        return
    if any(not size % 2 for size in sizes):
        yield 16, 0
    if sum(len(each) for each in numbers if len(each) >= 8 and not each.strip("01bxz")) >= 48:
        yield 2, 0
    if sum(count for size, count in sizes.items() if size % 2) >= 2:
        yield from ((16, width) for width in _widths((size + 1) // 2 for size in sizes))
    values = {int(each) for each in numbers if _DECIMAL.fullmatch(each)}
    if len(values) > 2 or any(each >> 64 for each in values):
        yield from ((10, width) for width in _widths((it.bit_length() + 7) // 8 for it in values))


def _widths(sizes: Iterator[int]) -> list[int]:
    """The largest number shows the width of a word, but a stray number may be larger still."""
    widths = {next((each for each in WORD_SIZES if each >= size), 0) for size in set(sizes)}
    return sorted(widths - {0}, reverse=True)[:3]


def _flags(fields: Sequence[Field], window: Window) -> Iterator[tuple[tuple[int, str], ...]]:
    """Columns of one digit, such as valid, ready or a port's number."""
    probes = [numbers_on(window.line(each.line)) for each in fields[:: len(fields) // 4 + 1]]
    count = min(map(len, probes))
    short = [at for at in range(count) if all(len(each[at]) == 1 for each in probes)]
    if not short or not 1 < count <= 2 * _MOST_COLUMNS or len(fields) < 4:
        return
    rows = [numbers_on(window.line(each.line)) for each in fields]
    values = {at: {row[at] for row in rows if at < len(row)} for at in short}
    varying = [at for at in short if 1 < len(values[at]) <= 4 and len(max(values[at], key=len)) < 2]
    ones = [(at, "1") for at in varying[:4] if values[at] == {"0", "1"}]
    yield from combinations(ones, 2)
    yield from ((each,) for each in ones)
    for at in varying[:4]:
        yield from (((at, each),) for each in sorted(values[at]) if (at, each) not in ones)
