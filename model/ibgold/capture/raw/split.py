"""Packets that lie end to end in a run of bytes: a raw file, a dump of one, or a memory."""

import bisect
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ibgold.capture.raw.bare_mad import foreign_records
from ibgold.capture.raw.detect import (
    SLACK,
    Score,
    has_valid_crc,
    is_second_vcrc,
    score,
    starts_link_packet,
    starts_packet,
    swap_note,
    swapped,
)
from ibgold.capture.rules import remark
from ibgold.check.record import Record
from ibgold.wire.crc import VCRC_SIZE, vcrc
from ibgold.wire.data_packet import MAX_PACKET_SIZE, stated_size
from ibgold.wire.link_packet import LinkPacket

_SAMPLE_SIZE, _SAMPLE_PACKETS = 2 * MAX_PACKET_SIZE, 8  # of a run, to find its byte order
_COMMON_WORDS = (2, 4, 8)
_NOT_ZERO = re.compile(rb"[^\0]|\Z")
_SANE_LRH = re.compile(rb"(?=.[^\0\1]..[\0-\4])", re.DOTALL)  # only to skip most places quickly
_NEAREST_FIRST = sorted(range(-SLACK, SLACK + 1), key=abs)


class Lines:
    """The line on which each byte of a run was written. A memory has millions, so it is compact."""

    def __init__(self, starts: Iterable[tuple[int, int]] = ()) -> None:
        self._starts, self._numbers = array("L"), array("L")
        for at, number in starts:
            self.add(at, number)

    def add(self, at: int, number: int) -> None:
        if not self._numbers or number != self._numbers[-1]:
            self._starts.append(at)
            self._numbers.append(number)

    def of(self, at: int) -> int | None:
        index = bisect.bisect(self._starts, at)
        return self._numbers[index - 1] if index else None


class Run(NamedTuple):
    data: bytes  # as it is written, so each word has its most significant byte first
    lines: Lines = Lines()
    word: int = 1
    size: int | None = None  # if the last word is only partly data
    is_in_words: bool = False  # each packet may have been filled up to a whole word


class Piece(NamedTuple):
    at: int
    data: bytes
    spare: bytes = b""  # the rest of its last word, of which nothing tells whether it counts


def read_runs(runs: Sequence[Run], file: str) -> Iterator[Record]:
    """One with no right CRC is taken to be in the order of the rest. Raises ValueError."""
    common, told = best_order(runs), {1}
    for run in runs:
        word, best = common
        if len(runs) > 1 and not has_valid_crc(swapped(run.data[:MAX_PACKET_SIZE], word)):
            word, best = own if (own := best_order([run]))[1].proven else common
        if word not in told:
            told.add(word)
            yield remark(file, swap_note(word, best), line=run.lines.of(0))
        data = swapped(run.data, word)[: run.size]
        if foreign := foreign_records(data, file):
            for at, record in foreign:
                record.line = run.lines.of(at)
                yield record
            continue
        for at, packet, spare in split(data, run.word if run.is_in_words else 1):
            if is_second_vcrc(packet, spare) and not any(spare[VCRC_SIZE:]):
                packet, spare = packet + spare[:VCRC_SIZE], b""
            record = Record(packet, file, line=run.lines.of(at), is_inexact=any(spare))
            record.link_packet = len(packet) == LinkPacket.SIZE
            yield record


def best_order(runs: Sequence[Run]) -> tuple[int, Score]:
    """The size of the words whose bytes must be swapped, or 1 for none, and what shows it."""

    def packets(word: int) -> Iterator[bytes]:
        for run in runs[:_SAMPLE_PACKETS]:
            data = swapped(run.data[:_SAMPLE_SIZE], word)[: run.size]
            try:
                yield from (piece.data for piece in split(data, run.word * run.is_in_words or 1))
            except ValueError:
                continue

    words = dict.fromkeys([1, runs[0].word, *_COMMON_WORDS] if runs else [1])
    scores = {word: score(islice(packets(word), _SAMPLE_PACKETS)) for word in words}
    return max(scores.items(), key=lambda each: each[1])


def split(data: bytes, word: int = 1) -> Iterator[Piece]:
    """A packet ends where the next is shown to start, so a faulty one keeps its faults.

    Raises ValueError if nothing shows that.
    """
    view, at = memoryview(data), 0
    while at < len(data):
        head = view[at:]
        is_link = starts_link_packet(head) and not (starts_packet(head) and _is_data(head))
        size = LinkPacket.SIZE if is_link else stated_size(head)
        end = _next_start(view, at, size, word, is_link)
        packet, rest = data[at : min(end, at + size)], data[at + size : end]
        if word > VCRC_SIZE and len(rest) < word and not end % word:
            yield Piece(at, packet, rest)
        elif len(rest.lstrip(b"\0")) == 0 and (is_link or len(rest) > SLACK) and any(packet):
            yield Piece(at, packet)  # the rest of a buffer
        else:
            yield Piece(at, _without_filler(packet, rest, at))
        at = end


def _is_data(head: memoryview) -> bool:
    """Once in 65,536 times, a data packet starts with what could be a link packet."""
    size = stated_size(head)
    return head[size - VCRC_SIZE : size] == vcrc(bytes(head[: size - VCRC_SIZE]))


def _without_filler(packet: bytes, rest: bytes, at: int) -> bytes:
    used = len(rest.rstrip(b"\0"))
    if len(rest) - used > SLACK and any(packet):
        rest = rest[: used + used % 2]
    if len(packet + rest) > MAX_PACKET_SIZE:
        raise ValueError(
            f"no packet starts in the {MAX_PACKET_SIZE} bytes from byte {at} on, "
            "and that is the limit for one packet"
        )
    return packet + rest


def _next_start(view: memoryview, at: int, size: int, word: int, is_link: bool) -> int:
    end, total = at + size, len(view)
    end += -end % word
    if end == total or (end < total and has_valid_crc(view[end:])):
        return end
    if is_link or starts_packet(view[at:]):
        near = [end + each * word for each in _NEAREST_FIRST if abs(each) * word < SLACK + word]
        # Behind the zeros of a buffer. A packet may start with a few of its own.
        zeros = _NOT_ZERO.search(view, min(at + size, total))
        if zeros and zeros.start() > end:
            near += [total] if zeros.start() == total else range(zeros.start(), end, -1)[:5]
        near = [each for each in near if at + LinkPacket.SIZE <= each <= total]
        for shows_start in (has_valid_crc, starts_packet):
            for start in near:
                if start == total or shows_start(view[start:]):
                    return start
        if is_link:
            return min(end, total)
    for match in _SANE_LRH.finditer(view, at + 1, min(total, at + MAX_PACKET_SIZE + SLACK)):
        if starts_packet(view[match.start() :]) and has_valid_crc(view[match.start() :]):
            return match.start()
    return total
