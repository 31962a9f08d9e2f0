"""Signals, clock by clock, whichever tool recorded them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from ibgold.check.record import Record, Tap


class Sample(NamedTuple):
    values: Sequence[str]  # bits, the highest first; "x" for one that is unknown
    at: int  # a row's number, or a time in the file's own unit
    line: int | None = None
    time: int | None = None  # in ns, if the file's times can be believed
    after_gap: bool = False

    def record(self, data: bytes, file: str, tap: Tap) -> Record:
        sample = self.at if self.time is None else None
        return Record(data, file, time=self.time, tap=tap, line=self.line, sample=sample)


class Signals(Protocol):
    """A path has "/" between its parts, and no bit range."""

    widths: dict[str, int]  # by path
    needs_clock: bool
    remarks: list[Record]

    def samples(self, paths: Sequence[str], clock: str | None) -> tuple[Tap, Iterator[Sample]]:
        """Raises ValueError."""


def number(bits: str) -> int:
    """Unknown bits count as zeros."""
    return int(bits.replace("x", "0"), 2)
