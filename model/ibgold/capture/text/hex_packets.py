"""Packets in hex text: one a line, or wrapped over many with labels and prose, as in a mail.

Text marks no boundaries, and a faulty packet's PktLen is only near the truth. So a packet runs
on while it is plainly unfinished, and then takes only rows short enough to be a faulty trailer.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from ibgold.capture.raw.detect import (
    SLACK,
    Score,
    ends_in_crc,
    is_second_vcrc,
    score,
    starts_link_packet,
    starts_packet,
    swap_note,
    swapped,
)
from ibgold.capture.rules import remark
from ibgold.capture.text.hex_blocks import take_blocks
from ibgold.capture.text.hex_lines import Row, rows
from ibgold.check.record import Record
from ibgold.wire.crc import ICRC_SIZE, VCRC_SIZE, icrc
from ibgold.wire.data_packet import MAX_PACKET_SIZE, TRAILER_SIZE, DataPacket, stated_size
from ibgold.wire.headers import LRH
from ibgold.wire.link_packet import LinkPacket, Op

_LONGEST_VALUE = 16  # a GID
_SAMPLE, _SAMPLE_ROWS = 8, 4096
_WIDEST_WRAP = 64  # a first row longer than this is a whole packet, whatever its PktLen


@dataclass
class _Draft:
    """The packet being gathered."""

    line: int
    data: bytearray = field(default_factory=bytearray)
    rows: int = 0
    spaced: bool = False  # its rows have had other lines between them
    abridged: bool = False

    @property
    def missing(self) -> int:
        """Bytes still to come, by PktLen."""
        return stated_size(self.data) - len(self.data)

    def takes(self, row: Row, ahead: memoryview, after_gap: bool) -> bool:
        """Whether `row`, from which the text goes on with the bytes `ahead`, is part of it."""
        if len(self.data) < LRH.SIZE:
            return self._continues_lrh(row, ahead, after_gap)
        return self._looks_continued(row, ahead, after_gap) or self._proves_continued(row, ahead)

    def ends_with(self, start: bytes) -> bool:
        """Whether two bytes with words behind them are its VCRC, or a second one."""
        data = bytes(self.data)
        if not starts_packet(data):
            return False
        return self.missing == VCRC_SIZE or (self.missing == 0 and is_second_vcrc(data, start))

    def _proves_continued(self, row: Row, ahead: memoryview) -> bool:
        """A payload may look like an LRH, but a good CRC near the packet's end settles it."""
        ends = range(self.missing - SLACK, self.missing + SLACK + 1, 2)
        least = max(1, len(row.data) - VCRC_SIZE)
        packets = (bytes(self.data + ahead[:end]) for end in ends if end >= least)
        return not ends_in_crc(bytes(self.data)) and any(
            ends_in_crc(each) or each[-ICRC_SIZE:] == icrc(each[:-ICRC_SIZE]) for each in packets
        )

    def _continues_lrh(self, row: Row, ahead: memoryview, after_gap: bool) -> bool:
        if _is_whole(row.data) or (self.rows == 1 and len(self.data) == LinkPacket.SIZE):
            return False
        if starts_packet(self.data + ahead[: LRH.SIZE]):
            return True
        return not starts_packet(ahead) and (self.spaced or not after_gap)

    def _looks_continued(self, row: Row, ahead: memoryview, after_gap: bool) -> bool:
        size, missing = len(row.data), self.missing
        if self.rows == 1 and missing <= 0:
            return size == VCRC_SIZE and missing == 0 and not after_gap
        if _is_whole(row.data):
            return False
        if missing <= SLACK:
            set_apart = missing <= 0 and after_gap and not self.spaced
            return size <= missing + SLACK and not set_apart and not starts_packet(ahead)
        long_line = self.rows == 1 and len(self.data) > _WIDEST_WRAP
        if long_line and (size > len(self.data) or not starts_packet(self.data)):
            return False
        return not (starts_packet(ahead) and (after_gap or self.rows == 1))


def read_hex(text: list[str], file: str) -> Iterator[Record]:
    """The packets in these lines, not numbered. Raises ValueError, naming the line."""
    lines = list(rows(text))
    yield from take_blocks(lines, text, file)
    has_prose = any(row.prose for row in lines)
    if best := _if_swapped(lines):
        first = next(row for row in lines if row.data)
        yield remark(file, swap_note(first.word, best), line=first.line)
        lines = list(map(_swapped, lines))
    for draft in _gather(lines):
        if has_prose and _is_stray(bytes(draft.data), text[draft.line - 1]):
            continue
        data, given = bytes(draft.data), None
        if draft.abridged:
            given, size = len(data), len(data) + draft.missing
            data = DataPacket.seal(data.ljust(size, b"\0")[: size - TRAILER_SIZE])
        link_packet = len(data) == LinkPacket.SIZE
        yield Record(data, file, line=draft.line, link_packet=link_packet, abridged_at=given)


def _is_stray(data: bytes, line: str) -> bool:
    """Among prose, "2013", a signature such as "Ed", a GUID or a MAC address is no packet."""
    if len(data) == LinkPacket.SIZE:
        return not ends_in_crc(data) and (data[0] >> 4 > Op.INIT or line.count(":") >= 5)
    return len(data) <= _LONGEST_VALUE and not (starts_packet(data) or starts_link_packet(data))


def _swapped(row: Row) -> Row:
    return replace(row, data=swapped(row.data, row.word))


def _if_swapped(lines: list[Row]) -> Score | None:
    """What shows that the words were written from a little-endian bus, if anything does."""
    start = [row for row in lines[:_SAMPLE_ROWS] if row.word <= _WIDEST_WRAP]
    scores = []
    for reading in (start, list(map(_swapped, start))):
        try:
            scores.append(score(bytes(each.data) for each in islice(_gather(reading), _SAMPLE)))
        except ValueError:
            scores.append(Score())
    return scores[1] if scores[1].proven and not any(scores[0]) else None


def _gather(lines: list[Row]) -> Iterator[_Draft]:
    draft: _Draft | None = None
    after_gap = False
    ahead = memoryview(b"".join(row.data for row in lines))
    for row in lines:
        if draft and row.start and not after_gap and draft.ends_with(row.start):
            draft.data += row.start
        elif row.is_value and not (draft and draft.missing > SLACK and starts_packet(draft.data)):
            ahead, row = ahead[len(row.data) :], Row(row.line, prose=True)
        elif row.data:
            if draft and not _goes_on(draft, row, ahead, after_gap):
                yield draft
                draft = None
            draft = draft or _Draft(row.line)
            draft.spaced |= after_gap and draft.rows > 0
            draft.data += row.data
            draft.rows += 1
            ahead = ahead[len(row.data) :]
            if len(draft.data) > MAX_PACKET_SIZE:
                raise ValueError(
                    f"line {draft.line}: a packet is longer than the limit of "
                    f"{MAX_PACKET_SIZE} bytes; put each on a line of its own"
                )
        # A packet that lacks only part of its trailer is faulty, whatever the words beside it say.
        if draft and row.abridged and len(draft.data) >= LRH.SIZE and draft.missing >= TRAILER_SIZE:
            draft.abridged = True
        after_gap = not (row.data or (draft and draft.abridged and row.abridged))
    if draft:
        yield draft


def _goes_on(draft: _Draft, row: Row, ahead: memoryview, after_gap: bool) -> bool:
    if not draft.abridged:
        return draft.takes(row, ahead, after_gap)
    if not after_gap and not starts_packet(ahead) and not _is_whole(row.data):
        raise ValueError(
            f"line {row.line}: bytes follow a gap in the packet of line {draft.line}, so their "
            "place is unknown; write the gap out in full, or end the packet there"
        )
    return False


def _is_whole(data: bytes) -> bool:
    """Whether one row is, by itself, a link packet or a data packet of about its own size."""
    if len(data) == LinkPacket.SIZE:
        return ends_in_crc(data)
    return (
        len(data) > 2 * LRH.SIZE and abs(len(data) - stated_size(data)) <= SLACK and data[1] & 2 > 0
    )
