"""Deskews lanes, and reads ordered sets, packets and idle data from them.

It reports what it finds and judges nothing: the model's port and the checker both build on it.
Each event has `at`, the number of symbol times before it on lane 0.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from ibgold.wire.symbols import (
    BAD,
    COM,
    EBP,
    EGP,
    MOST_SKEW,
    PAD,
    QUIET,
    SDP,
    SKP,
    SLP,
    TS,
    TS_SIZE,
    unstripe,
)

_WINDOW = MOST_SKEW + 2  # under half a training set, so that each COM has one partner on a lane
_LOOK_AHEAD = _WINDOW + TS_SIZE
_BLOCK = 256  # symbols of a lane taken at once, to keep slices short
_LONGEST_PACKET = 16384
_NOT_DATA = re.compile(f"{QUIET}+|[^\x00-\xff]")
_SKIP_SET = re.compile(f"{COM}{SKP}+[^{SKP}]")
_KINDS = {
    tuple(kind.on_lane(lane) for lane in range(width)): kind for kind in TS for width in (1, 4)
}


class TrainingSet(NamedTuple):
    at: int
    kind: TS | None  # None if any lane's is not as it should be
    lanes: tuple[str, ...]  # the symbols of each lane in use


class SkipSet(NamedTuple):
    at: int
    sizes: tuple[int, ...]  # the SKPs on each lane


class Idle(NamedTuple):
    at: int
    symbols: str  # of all lanes in use, unstriped


class Framed(NamedTuple):
    """What followed a start delimiter."""

    at: int
    lane: int
    data: bytes
    link_packet: bool
    end: str  # EGP or EBP; else the symbol that corrupted it, or nothing if the input ran out


class Stray(NamedTuple):
    """Between packets: BAD, a run of QUIET, or a control symbol that has no place there."""

    at: int
    lane: int
    symbol: str


class Trouble(Enum):
    MOVED = auto()  # these lanes had to be deskewed afresh
    NO_COMMA = auto()  # these lanes lack the COM that the others have
    DEAD = auto()  # these lanes carry no training sets, so the link is 1x


class LaneFault(NamedTuple):
    at: int
    trouble: Trouble
    lanes: tuple[int, ...]


Event = TrainingSet | SkipSet | Idle | Framed | Stray | LaneFault


class Receiver:
    """`width` is the number of lanes in use: all, unless training sets come on lane 0 alone."""

    def __init__(self, lanes: int) -> None:
        self.width = lanes
        self._pending = [""] * lanes
        self._at = 0
        self._events: list[Event] = []
        self._packet: Framed | None = None

    def feed(self, lanes: Sequence[str]) -> list[Event]:
        """Take more symbols of each lane. Those just behind a COM wait for the next call."""
        for at in range(0, max(map(len, lanes)), _BLOCK):
            pairs = zip(self._pending, lanes, strict=True)
            self._pending = [old + new[at : at + _BLOCK] for old, new in pairs]
            self._read(_LOOK_AHEAD)
        events, self._events = self._events, []
        return events

    def finish(self) -> list[Event]:
        """There is no more. A packet that has not ended is given as it stands."""
        self._read(1)
        self._end_packet("")
        return self.feed([""] * len(self._pending))

    def _read(self, look_ahead: int) -> None:
        while ready := min(map(len, self._pending)):
            commas = [lane.find(COM, 0, ready) for lane in self._pending]
            if plain := min((at for at in commas if at >= 0), default=ready):
                self._take_columns(plain)
            elif ready < look_ahead:
                return
            else:
                self._take_comma(is_whole=ready >= _LOOK_AHEAD)

    def _take_comma(self, *, is_whole: bool) -> None:
        """Some lane starts with a COM."""
        pending = self._pending
        starts = [lane.find(COM, 0, _WINDOW) for lane in pending]
        is_skip = pending[0].startswith(COM + SKP, max(starts[0], 0))
        if not is_whole and not all(_SKIP_SET.search(lane) for lane in pending[: self.width]):
            self._drop([len(lane) for lane in pending])  # the input ends inside a set
        elif -1 not in starts and not (is_skip and self.width == 1):
            self.width = len(pending)
            if any(starts):
                self._end_packet(COM)
                moved = tuple(lane for lane, start in enumerate(starts) if start)
                self._events.append(LaneFault(self._at, Trouble.MOVED, moved))
                self._drop(starts)
            self._take_set()
        elif not is_skip and self._has_stale_skew():
            self._drop([len(lane) - min(map(len, pending)) for lane in pending])
        elif starts[0] == 0 and (self.width == 1 if is_skip else self._narrow()):
            self._take_set()
        elif self.width == 1:
            self._take_columns(1)
        else:
            self._end_packet(COM)
            lacking = tuple(lane for lane, start in enumerate(starts) if start < 0)
            self._events.append(LaneFault(self._at, Trouble.NO_COMMA, lacking))
            self._drop([1] * len(pending))

    def _has_stale_skew(self) -> bool:
        """All lanes train, out of step. After a reset, the old deskew adds to the new skew."""
        is_deskewed = len({len(lane) for lane in self._pending}) > 1
        return is_deskewed and all(COM in lane[:TS_SIZE] for lane in self._pending)

    def _narrow(self) -> bool:
        """Whether to go on with lane 0 alone, since it trains and some other lane does not."""
        lanes = self._pending
        dead = tuple(n for n, lane in enumerate(lanes) if COM not in lane[:_LOOK_AHEAD])
        if not dead or (self.width > 1 and (lanes[0][:TS_SIZE],) not in _KINDS):
            return False
        self._events.append(LaneFault(self._at, Trouble.DEAD, dead))
        self.width = 1
        return True

    def _take_set(self) -> None:
        """Every lane in use starts with a COM."""
        self._end_packet(COM)
        lanes = self._pending[: self.width]
        if any(lane[1:2] == SKP for lane in lanes):
            sizes = [len(lane) - len(lane[1:].lstrip(SKP)) for lane in lanes]
            self._events.append(SkipSet(self._at, tuple(size - 1 for size in sizes)))
        else:
            # A set that is too short ends where the next begins.
            sets = tuple(COM + lane[1:TS_SIZE].partition(COM)[0] for lane in lanes)
            sizes = [len(each) for each in sets]
            self._events.append(TrainingSet(self._at, _KINDS.get(sets), sets))
        self._drop(sizes + sizes[:1] * (len(self._pending) - self.width))

    def _take_columns(self, count: int) -> None:
        symbols, done = unstripe([lane[:count] for lane in self._pending[: self.width]]), 0
        for match in _NOT_DATA.finditer(symbols):
            self._take_data(symbols[done : match.start()], done)
            self._take_control(match[0][0], match.start())
            done = match.end()
        self._take_data(symbols[done:], done)
        self._drop([count] * len(self._pending))

    def _take_data(self, symbols: str, offset: int) -> None:
        if packet := self._packet:
            self._packet = packet._replace(data=packet.data + symbols.encode("latin-1"))
            if len(self._packet.data) > _LONGEST_PACKET:
                self._end_packet(symbols[-1])
        elif symbols:
            self._events.append(Idle(self._at + offset // self.width, symbols))

    def _take_control(self, symbol: str, offset: int) -> None:
        column, lane = divmod(offset, self.width)
        is_expected = symbol == PAD or (self._packet and symbol in (EGP, EBP))
        was_in_packet = self._packet is not None
        self._end_packet(symbol)
        if symbol in (SDP, SLP):
            self._packet = Framed(self._at + column, lane, b"", symbol == SLP, "")
        elif symbol in (BAD, QUIET) or not (is_expected or was_in_packet):
            self._events.append(Stray(self._at + column, lane, symbol))

    def _end_packet(self, symbol: str) -> None:
        if self._packet:
            self._events.append(self._packet._replace(end=symbol))
            self._packet = None

    def _drop(self, counts: Sequence[int]) -> None:
        self._pending = [lane[count:] for lane, count in zip(self._pending, counts, strict=True)]
        self._at += counts[0]
