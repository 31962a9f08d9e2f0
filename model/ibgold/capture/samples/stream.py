"""The packets in the samples of a stream that has valid, and maybe last or first."""

import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from ibgold.capture.raw.bare_mad import mad_record
from ibgold.capture.raw.detect import (
    has_valid_crc,
    is_network_traffic,
    is_plausible,
    score,
    starts_packet,
)
from ibgold.capture.raw.split import split
from ibgold.capture.samples.sample import Sample, number
from ibgold.check.finding import finding, hexed
from ibgold.check.link import rules
from ibgold.check.record import Form, Record, Tap
from ibgold.mad.datagram import MAD_SIZE
from ibgold.mad.packet import Packet
from ibgold.signals.stream import BeatAssembler, Frame, StreamError, StreamFormat
from ibgold.wire import roce
from ibgold.wire.crc import VCRC_SIZE, is_second_vcrc
from ibgold.wire.data_packet import MAX_PACKET_SIZE, TRAILER_SIZE, stated_size
from ibgold.wire.link_packet import LinkPacket

_LEAST_PAUSE = 32  # the clocks that any stream may idle inside a packet
_MOST_BEATS = MAX_PACKET_SIZE + 2  # enough for the assembler to object
_PART_BEATS = 8192
_START_OF_TIME = 20  # ns

Beat = tuple[Sample, dict[str, str]]  # with its values by role
Placed = tuple[int, Record]  # the sample position of a packet's last beat, and its record


class _Found(NamedTuple):
    first: int | None  # the index of its first beat, if it starts with that beat
    last: int
    record: Record


@dataclass
class Window:
    """Samples that follow each other without a gap."""

    roles: list[str]  # of each sample's values
    samples: list[Sample] = field(default_factory=list)  # those with a beat
    before: int = 0  # the samples with no beat, before its first and after its last
    after: int = 0
    pauses: list[int] = field(default_factory=list)  # those between its first few beats
    is_from_reset: bool = False
    goes_on: bool = False  # this is a part of it, and more follows

    def beat(self, at: int) -> Beat:
        return self.samples[at], dict(zip(self.roles, self.samples[at].values, strict=True))

    def flags(self, role: str) -> list[bool]:
        if role not in self.roles:
            return [False] * len(self.samples)
        at = self.roles.index(role)
        return [sample.values[at] == "1" for sample in self.samples]

    @property
    def usual_pause(self) -> int:
        """Inside a packet, where most pauses are."""
        return sorted(self.pauses)[len(self.pauses) * 9 // 10] if self.pauses else 0

    @property
    def longest_pause(self) -> int:
        return max(_LEAST_PAUSE, 2 * self.usual_pause)


def windows_of(samples: Iterable[Sample], roles: list[str]) -> Iterator[Window]:
    """A long window comes in several parts, so that memory stays the same."""
    window, sample = Window(roles), None
    valid = roles.index("valid")
    ready = roles.index("ready") if "ready" in roles else valid
    for sample in samples:
        if sample.after_gap:
            yield window
            window = Window(roles)
        values = sample.values
        if values[valid] == "1" and values[ready] == "1":
            if len(window.samples) == _PART_BEATS:
                yield replace(window, goes_on=True)
                window.samples = []
            if window.samples and len(window.pauses) < 1024:
                window.pauses.append(window.after)
            window.samples.append(sample)
            window.after = 0
        elif window.samples:
            window.after += 1
        else:
            window.before += 1
            is_first = sample.time is not None and sample.time <= _START_OF_TIME
            window.is_from_reset |= values[valid] == "x" or is_first
    yield window


@dataclass
class BeatReader:
    format: StreamFormat
    attach: str  # as in [dut]
    file: str
    tap: Tap

    def read(self, windows: Iterable[Window]) -> Iterator[Placed]:
        """Raises ValueError."""
        is_marked = bool(self.format.names.keys() & {"first", "last"})
        held: list[Sample] = []
        is_start, after_gap = True, False
        for part in windows:
            window = replace(part, samples=held + part.samples)
            found = list(self._marked(window) if is_marked else self._unmarked(window))
            held = _hold_back(found, window) if window.goes_on else []
            if found and is_start:
                self._doubt_start(found[0].record, window)
                found[0].record.after_gap, is_start = after_gap, False
            if not window.goes_on:
                is_start = after_gap = True
            yield from ((window.samples[each.last].at, each.record) for each in found)

    def _doubt_start(self, record: Record, window: Window) -> None:
        first = window.beat(0)[1].get("first")
        is_early = window.before <= (
            window.usual_pause if window.is_from_reset else window.longest_pause
        )
        is_whole = any(score([record.data])) or record.tap.form is Form.MAD
        if first != "1" and (is_early or first == "0") and not is_whole and not record.remarks:
            record.cut_off, record.link_packet = True, False

    def _marked(self, window: Window) -> Iterator[_Found]:
        count, has_last = len(window.samples), "last" in self.format.names
        firsts, lasts = window.flags("first"), window.flags("last")
        starts = [at for at in range(1, count) if lasts[at - 1] or firsts[at]]
        for start, end in pairwise([0, *starts, count] if count else []):
            record = self._assemble(window, range(start, end)[:_MOST_BEATS])
            if end == count and not lasts[-1] and not record.remarks:
                if has_last and window.after > window.longest_pause and _is_whole(record):
                    self._lacks_last(record, "the capture ended")
                else:
                    record.cut_off = has_last or _is_unfinished(record, window)
            elif has_last and not lasts[end - 1] and not record.remarks:
                self._lacks_last(record, "the next one started")
            yield _Found(start, end - 1, record)

    def _lacks_last(self, record: Record, until: str) -> None:
        message = f"{self.format.names['last']} had not ended this packet when {until}."
        record.remarks += (finding(rules.STREAM, message),)

    def _assemble(self, window: Window, places: range) -> Record:
        frames: list[Frame] = []
        form = replace(self.format, names={"last": "the end"} | self.format.names)
        assembler = BeatAssembler(
            form, frames.append, trailer=TRAILER_SIZE * (self.attach != "link")
        )
        beats = self._joined(window, places) or [window.beat(at) for at in places]
        try:
            for count, (_, values) in enumerate(beats, start=1):
                is_last = count == len(beats)
                if not is_last and not values.get("keep", "1").strip("0x"):
                    values["keep"] = "1" * form.lanes  # many designs drive it only with last
                assembler.take(values["data"], values | {"last": str(int(is_last))}, 0)
        except StreamError as error:
            record = beats[count - 1][0].record(bytes(assembler.gathered), self.file, self.tap)
            record.cut_off = True
            record.remarks = (finding(rules.STREAM, f"{error.problem}."),)
            return record
        [frame] = frames
        data, spare, is_link = bytes(frame.data), frame.spare, frame.link_packet
        if "link_packet" not in form.names and not is_plausible(data):
            rest = len(data + spare) - LinkPacket.SIZE
            if is_link := rest == 0 or (not form.is_exact and 0 < rest < form.lanes):
                data, spare = (data + spare)[: LinkPacket.SIZE], (data + spare)[LinkPacket.SIZE :]
        record = self._record(beats[0][0], data, spare, is_link)
        record.bad = frame.bad
        return record

    def _joined(self, window: Window, places: range) -> list[Beat]:
        """All the beats as one, which is quicker, if none but the last has anything to tell."""
        rows = [each.values for each in window.samples[places.start : places.stop]]
        at = window.roles.index("data")
        earlier = "".join([row[at] for row in rows[-2::-1]])
        if "x" in earlier or len(earlier) > 8 * MAX_PACKET_SIZE:
            return []
        if "keep" in window.roles:
            keep = window.roles.index("keep")
            if {row[keep] for row in rows[:-1]} - {"1" * self.format.lanes}:
                return []
        values = window.beat(places[-1])[1]
        if "x" in "".join(values.values()) or (self.format.size_role and not self._size(values)):
            return []
        return [(window.samples[places[0]], values | {"data": values["data"] + earlier})]

    def _size(self, values: dict[str, str]) -> int | None:
        role = self.format.size_role
        return self.format.size_of(number(values[role])) if role else None

    def _unmarked(self, window: Window) -> Iterator[_Found]:
        """Only the packets themselves show where each ends."""
        form, samples = self.format, window.samples
        parts = [self._bytes(window.beat(at)[1]) for at in range(len(samples))]
        starts = [0, *accumulate(map(len, parts))]
        pieces = list(split(b"".join(parts), 1 if form.is_exact else form.lanes))
        for piece in pieces:
            at, data, spare = piece
            first, last = (bisect.bisect(starts, each) - 1 for each in (at, at + len(data) - 1))
            record = self._record(samples[first], data, spare, len(data) == LinkPacket.SIZE)
            record.cut_off = piece is pieces[-1] and _is_unfinished(record, window)
            inner = (window.beat(at)[1]["data"] for at in range(first, last))
            if unknown := next((bits for bits in inner if "x" in bits), None):
                record.cut_off = True
                record.remarks = (finding(rules.STREAM, f"{form.names['data']} is {unknown}."),)
            yield _Found(first if starts[first] == at else None, last, record)

    def _bytes(self, values: dict[str, str]) -> bytes:
        form = self.format
        size = self._size(values)
        return form.in_lanes(number(values["data"]).to_bytes(form.lanes, "little"))[:size]

    def _record(self, start: Sample, data: bytes, spare: bytes, is_link: bool) -> Record:
        if is_network_traffic(data + spare):
            return start.record(data + spare, self.file, replace(self.tap, form=Form.ROCE))
        record = start.record(data, self.file, self.tap)
        record.link_packet, record.is_inexact = is_link, not self.format.is_exact and not is_link
        if is_link or self.attach == "link":
            if is_second_vcrc(data, spare):
                message = f"{hexed(spare[:VCRC_SIZE])} follows the VCRC."
                record.remarks = (finding(rules.SPARE_BYTES, message, at=len(data)),)
        elif self.attach == "body" and starts_packet(data):
            record.data, record.tap = Packet.seal(data), replace(self.tap, form=Form.MAD)
        elif self.attach == "mad" and len(data + spare) == MAD_SIZE:
            record.data = mad_record(data + spare, self.file).data
            record.tap = replace(self.tap, form=Form.MAD)
        return record


def _hold_back(found: list[_Found], window: Window) -> list[Sample]:
    """Remove the last packets, which the next part may finish, and give their samples."""
    for index in reversed(range(len(found) - 1 or 1)):
        first = found[index].first
        if first is not None and len(window.samples) - first <= 2 * _MOST_BEATS:
            del found[index:]
            return window.samples[first:]
    return []


def _is_whole(record: Record) -> bool:
    parts = roce.locate(record.data) if record.tap.form is Form.ROCE else None
    return parts.fits(len(record.data)) if parts else is_plausible(record.data)


def _is_unfinished(record: Record, window: Window) -> bool:
    is_short = len(record.data) < max(stated_size(record.data), LinkPacket.SIZE + 1)
    if record.tap.form is Form.ROCE:
        is_short = not _is_whole(record)
    is_link = record.link_packet and has_valid_crc(record.data)
    return is_short and not is_link and window.after <= window.longest_pause
