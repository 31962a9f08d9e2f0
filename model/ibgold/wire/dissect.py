"""Fields at their place in a packet: the one view that printing, editing and diffs share."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ibgold.wire.layout import Field, Layout, Octets
from ibgold.wire.lazy import memoized

RESERVED = "reserved"


@dataclass(frozen=True)
class Placed:
    """A field whose offset counts from the start of the packet."""

    layer: str
    name: str
    field: Field

    @property
    def label(self) -> str:
        label = self.field.label
        return label if label == self.layer else f"{self.layer}.{label}"

    def text(self, data: bytes) -> str:
        return self.field.text(self.field.read(data))


class Difference(NamedTuple):
    """One field in which two packets differ. `offset` is that of its first differing byte."""

    field: str
    offset: int
    expected: str
    actual: str

    def __str__(self) -> str:
        return f"{self.field} (byte {self.offset}): expected {self.expected}, got {self.actual}"


@memoized(1024)
def place(layout: type[Layout], at: int) -> tuple[Placed, ...]:
    return tuple(
        Placed(layout.TITLE, name, dataclasses.replace(field, offset=8 * at + field.offset))
        for name, field in layout.FIELDS.items()
    )


def place_bytes(label: str, start: int, stop: int) -> Iterator[Placed]:
    """A run of bytes that has no fields of its own, unless it is empty."""
    if start < stop:
        yield Placed(label, label.lower(), Octets(label, 8 * start, 8 * (stop - start)))


def tile(fields: Iterable[Placed], size: int) -> list[Placed]:
    """Cover each bit of `size` bytes once.

    `fields` come outermost first. One that holds later ones gives way to them, and the bits
    that nothing claims become reserved fields.
    """
    kept: list[Placed] = []
    reach = 0  # no field so far goes past this bit
    for inner in fields:
        if (start := inner.field.offset) < reach:
            kept = [outer for outer in kept if not outer.field.offset <= start < outer.field.end]
        kept.append(inner)
        reach = max(reach, inner.field.end)
    kept.sort(key=lambda placed: placed.field.offset)

    tiles: list[Placed] = []
    ends = [0, *(placed.field.end for placed in kept)]
    for start, following in zip(ends, [*kept, None], strict=True):
        width = (following.field.offset if following else 8 * size) - start
        if width:
            kind = Field if width % 8 else Octets
            tiles.append(Placed(tiles[-1].layer, RESERVED, kind(RESERVED, start, width)))
        if following:
            tiles.append(following)
    return tiles


def differences(fields: Iterable[Placed], expected: bytes, actual: bytes) -> Iterator[Difference]:
    """Those of `fields` that both packets hold in full, and with different values."""
    for placed in fields:
        field, span = placed.field, placed.field.span
        if span.stop > len(actual) or field.read(expected) == field.read(actual):
            continue
        first = next(at for at in range(span.start, span.stop) if expected[at] != actual[at])
        if isinstance(field, Octets) and not field.show and field.width > 64:
            near = slice(first, min(first + 8, span.stop))
            texts = expected[near].hex().upper(), actual[near].hex().upper()
        else:
            texts = placed.text(expected), placed.text(actual)
        yield Difference(placed.label, first, *texts)
