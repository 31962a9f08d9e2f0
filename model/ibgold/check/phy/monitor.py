"""Watches one direction of a transceiver-side port: recovers its packets, and judges its symbols.

    port = SymbolPort.of(stream, {"data": 64, "k": 8})  # from ibgold.signals.symbols
    watch = SymbolMonitor(port.lanes)
    for time, data, k in clocks:
        seen += watch.feed(port.split(data, k), time)
    seen += watch.finish()
    print(watch.progress)

`seen` holds each `ReceivedPacket` and each `SymbolFinding`. What is in a packet is for the
`Checker` to judge. A capture with a gap in it needs a new watch after the gap.
"""

import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ibgold.check.finding import Finding, finding
from ibgold.check.phy import rules
from ibgold.check.phy.deskew import is_1x, skew_of
from ibgold.check.phy.diagnosis import expected_size, explain_end, explain_set, is_cut_short
from ibgold.wire.data_packet import MAX_PKT_LEN
from ibgold.wire.link_packet import LinkPacket
from ibgold.wire.receiver import (
    Event,
    Framed,
    Idle,
    LaneFault,
    Receiver,
    SkipSet,
    Stray,
    TrainingSet,
    Trouble,
)
from ibgold.wire.symbols import (
    BAD,
    COM,
    EBP,
    EGP,
    QUIET,
    SDP,
    SKIP_INTERVAL,
    SKIP_SIZES,
    SLP,
    TS,
    TS_SIZE,
    name,
)

_FEWEST_TS2 = 8
_ECHO = 2 * TS_SIZE  # symbol times in which a second fault is taken for part of the first
LONGEST_SKIP_GAP = SKIP_INTERVAL.stop + 4 * MAX_PKT_LEN  # one may wait for a packet to end
_TS1_WITHOUT_K = "\xbc" + TS.TS1.on_lane(0)[1:]


class ReceivedPacket(NamedTuple):
    """The bytes between a packet's delimiters. A corrupted packet gives a finding instead."""

    data: bytes
    time: int  # of its start delimiter
    link_packet: bool = False
    bad: bool = False  # it ended in EBP
    cut_off: bool = False  # by the end of the capture, a loss of signal or a retrain


class SymbolFinding(NamedTuple):
    finding: Finding
    time: int


class SymbolMonitor:
    """Feed it every clock, in order. It may begin anywhere: in training, or inside a packet.

    It then holds 4x input back until the skew shows, unless `from_reset` says that nothing went
    before. A fault outside a packet is reported once, however often it recurs.
    """

    def __init__(self, lanes: int = 1, *, from_reset: bool = False) -> None:
        self._receiver = Receiver(lanes)
        self._held = None if from_reset or lanes == 1 else [""] * lanes
        self._fed = self._dropped = 0  # symbol times of lane 0
        self._clocks: list[tuple[int, int, float]] = []  # each feed's place, time and step
        self._sets: Counter[TS] = Counter()
        self._packets = 0
        self._idle = ""  # lane 0's latest
        self._last = ""  # what was last sent, in words
        self._ts2_run: int | None = None  # since the last TS1, until the first packet
        self._is_up = False
        self._is_framed = False  # a start delimiter cannot have gone unseen
        self._is_scrambled = False  # perhaps, since the skew is a guess
        self._broken: Framed | None = None  # by a COM, and the set's kind is not yet known
        self._skip_at: int | None = None
        self._fault_at = 0  # the start is like a fault: what it cuts in two is not reported
        self._recurred: Counter[Finding] = Counter()
        self._reported: set[Finding] = set()

    @property
    def progress(self) -> str:
        """How far training got, as a short phrase. Ask after `finish`."""
        width = f"{self._receiver.width}x"
        sets = " and ".join(f"{self._sets[kind]} {kind.name}" for kind in TS if self._sets[kind])
        if self._is_up and (self._packets or self._sets[TS.TS2] or self._last == "skip sets"):
            reached = "link up" if self._packets or not sets else "trained as far as idle"
            return f"{reached} at {width}, after {sets}" if sets else f"{reached} at {width}"
        if sets:
            was_up = "link was up, then " if self._packets else ""
            return f"{was_up}still training at {width}: {sets}, ending in {self._last}"
        if self._packets:
            return f"link was up at {width}, ending in {self._last}"
        return f"no training set or packet, only {self._last or 'a few symbols'}"

    def feed(
        self, lanes: Sequence[str], time: int, step: float = 0
    ) -> list[ReceivedPacket | SymbolFinding]:
        """Take the next symbols of each lane, as from `SymbolPort.split`.

        `time` is that of the first, in any unit, and `step` the time from one symbol to the next.
        What they complete may come from a later call.
        """
        self._clocks.append((self._fed, time, step))
        self._fed += len(lanes[0])
        if len(self._clocks) > 8 * LONGEST_SKIP_GAP:
            del self._clocks[: 4 * LONGEST_SKIP_GAP]
        if self._held is None:
            return self._judge(self._receiver.feed(lanes))
        self._held = [old + new for old, new in zip(self._held, lanes, strict=True)]
        return self._release() if self._fed > LONGEST_SKIP_GAP else []

    def finish(self) -> list[ReceivedPacket | SymbolFinding]:
        """The capture has ended. Gives what was held back, and any packet that is cut off."""
        return self._release() + self._judge(self._receiver.finish())

    def _release(self) -> list[ReceivedPacket | SymbolFinding]:
        lanes, self._held = self._held, None
        if not lanes or not lanes[0]:
            return []
        # Training sets line the lanes up by themselves, so only what is before them matters.
        ends = [at for kind in TS if (at := lanes[0].find(kind.on_lane(0), TS_SIZE)) >= 0]
        before = [lane[: min(ends, default=len(lane))] for lane in lanes]
        skew: list[int] | None = [0] * len(lanes)
        if is_1x(lanes if min(ends, default=0) < _ECHO else before):
            self._receiver.width = 1
        else:
            skew = skew_of(before)
        if skew:
            lanes, self._dropped = [lane[n:] for lane, n in zip(lanes, skew, strict=True)], skew[0]
        seen = self._judge(self._receiver.feed(lanes))
        if not skew and (SDP in before[0] or SLP in before[0]):
            self._is_scrambled = True
            message = "Nothing shows the skew between the lanes, so none was assumed."
            seen.insert(0, self._noticed(finding(rules.SKEW_ASSUMED, message), 0))
        return seen

    def _judge(self, events: list[Event]) -> list[ReceivedPacket | SymbolFinding]:
        seen: list[ReceivedPacket | SymbolFinding] = []
        for event in events:
            if self._broken and not isinstance(event, LaneFault):
                packet, self._broken = self._broken, None
                seen.append(self._unfinished(packet, excused=isinstance(event, TrainingSet)))
            if isinstance(event, Framed):
                seen += self._take_packet(event)
            for each in self._check(event):
                seen += self._once(each, event.at)
        return seen

    def _take_packet(self, packet: Framed) -> Iterator[ReceivedPacket | SymbolFinding]:
        self._is_framed = packet.end in (EGP, EBP)
        if self._is_framed:
            self._packets, self._is_up, self._last = self._packets + 1, True, "packets"
            yield self._recovered(packet)._replace(bad=packet.end == EBP)
        elif packet.end == COM:
            self._broken = packet
        elif self._is_up or len(packet.data) >= TS_SIZE or not packet.end:  # else it is noise
            yield self._unfinished(packet, excused=packet.end in ("", QUIET))

    def _unfinished(self, packet: Framed, *, excused: bool) -> ReceivedPacket | SymbolFinding:
        stated = expected_size(packet)
        runs_on = LinkPacket.SIZE <= stated < len(packet.data) - TS_SIZE and not self._is_scrambled
        if excused and not runs_on:
            return self._recovered(packet)._replace(cut_off=True)
        self._fault_at = packet.at + len(packet.data) // self._receiver.width
        return self._noticed(explain_end(packet), packet.at)

    def _check(self, event: Event) -> Iterator[Finding]:
        if not isinstance(event, Idle | SkipSet):
            self._idle = ""
        match event:
            case TrainingSet():
                yield from self._check_training_set(event)
            case SkipSet(at, sizes):
                self._skip_at, self._is_framed = at, self._is_framed or not self._fault_at
                self._last = self._last if self._sets or self._packets else "skip sets"
                if wrong := [size for size in sizes if size not in SKIP_SIZES]:
                    yield finding(rules.SKIP, f"A skip set has {wrong[0]} SKP.", expected="1 to 5")
            case Idle(_, symbols):
                yield from self._check_idle(symbols)
            case Framed(lane=lane, end=end) if end in (EGP, EBP):
                if lane:
                    yield finding(rules.LANES, f"A packet starts on lane {lane}.", expected="0")
                run, self._ts2_run = self._ts2_run, None
                if run is not None and run < _FEWEST_TS2:
                    yield finding(rules.SEQUENCE, f"Packets follow TS1 after only {run} TS2.")
            case Stray():
                yield from self._check_stray(event)
            case LaneFault():
                yield from self._check_lanes(event)
        if self._is_up:
            self._skip_at = event.at if self._skip_at is None else self._skip_at
            is_a_link = self._packets or self._sets[TS.TS2]  # and not just a bus that is stuck
            if is_a_link and event.at - self._skip_at > LONGEST_SKIP_GAP:
                self._skip_at = event.at
                yield finding(rules.SKIP, f"No skip set came in {LONGEST_SKIP_GAP} symbol times.")

    def _check_training_set(self, event: TrainingSet) -> Iterator[Finding]:
        self._is_up, self._is_framed, self._skip_at = False, True, None
        if not event.kind:
            if self._last in TS.__members__ and is_cut_short(event, TS[self._last]):
                self._last = "a training set that is cut short"
                return
            self._last = "malformed training sets"
            if QUIET not in "".join(event.lanes):
                yield from self._recurring(explain_set(event))
            return
        self._sets[event.kind] += 1
        self._last = event.kind.name
        if event.kind is TS.TS1:
            self._ts2_run = 0
        elif self._ts2_run is not None:
            self._ts2_run += 1

    def _check_idle(self, symbols: str) -> Iterator[Finding]:
        self._idle = self._idle[-2 * TS_SIZE :] + symbols[:: self._receiver.width]
        # Less might be the rest of a training set whose COM was lost.
        if len(self._idle) > TS_SIZE and not self._is_up:
            self._is_up = self._ts2_run != 0 and self._last != "malformed training sets"
            self._last = self._last if self._last == "skip sets" else "data symbols"
        if not self._packets and 2 * _TS1_WITHOUT_K in self._idle:
            cause = "The K flag is low on COM: it may be tied off, or missing from the map."
            yield finding(rules.TRAINING_SET, "TS1 starts with D28.5, not COM.", cause=cause)

    def _check_stray(self, event: Stray) -> Iterator[Finding]:
        symbol = event.symbol
        if symbol == QUIET:
            self._is_up, self._is_framed, self._skip_at = False, False, None
            self._last = "silence"
        elif symbol in (EGP, EBP):
            if self._is_framed and self._is_up:
                message = f"{name(symbol)} ends a packet that had no start delimiter."
                yield finding(rules.DELIMITER, message)
            self._is_framed = True
        else:
            self._is_framed = False  # it may have been a start delimiter
            if self._is_up:
                message = f"Lane {event.lane} has {name(symbol)} between packets."
                yield finding(rules.SYMBOL, message)
            elif symbol == BAD:
                self._last = "coding errors"

    def _check_lanes(self, event: LaneFault) -> Iterator[Finding]:
        lanes = f"lane{'s' * (len(event.lanes) > 1)} {', '.join(map(str, event.lanes))}"
        if event.trouble is Trouble.DEAD:
            if len(event.lanes) < 3:  # all three make a plain 1x link
                yield from self._recurring(finding(rules.LANES, f"No training comes on {lanes}."))
        elif event.trouble is Trouble.NO_COMMA:
            found = finding(rules.LANES, f"A COM is missing from {lanes}, or too far skewed.")
            yield from [found] if self._is_up and self._packets else self._recurring(found)
        elif self._is_up and self._packets:
            yield finding(rules.LANES, f"The skew of {lanes} changed while the link was up.")

    def _recurring(self, found: Finding) -> Iterator[Finding]:
        """A signal that comes or goes corrupts a set or two, and is no fault."""
        self._recurred[found] += 1
        if self._recurred[found] > 2:
            yield found

    def _once(self, found: Finding, at: int) -> list[SymbolFinding]:
        is_echo = at < self._fault_at + _ECHO and found.rule != rules.TRAINING_SET.id
        if self._fault_at or not is_echo:
            self._fault_at = at
        if is_echo or found in self._reported:
            return []
        self._reported.add(found)
        return [self._noticed(found, at)]

    def _recovered(self, packet: Framed) -> ReceivedPacket:
        return ReceivedPacket(packet.data, self._time(packet.at), packet.link_packet)

    def _noticed(self, found: Finding, at: int) -> SymbolFinding:
        return SymbolFinding(found, self._time(at))

    def _time(self, at: int) -> int:
        at += self._dropped
        index = bisect.bisect_right(self._clocks, at, key=lambda clock: clock[0])
        first, time, step = self._clocks[max(index - 1, 0)]
        return time + round((at - first) * step)
