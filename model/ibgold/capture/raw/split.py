"""Packets that lie end to end in a run of bytes: a raw file, or a stream with no last flag."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, NamedTuple

from ibgold.capture.raw.bare_mad import UMAD_HEADER_SIZE, mad_records, numbered, starts_mad
from ibgold.capture.raw.detect import (
    LRH_START,
    NEAREST_FIRST,
    SLACK,
    Score,
    has_valid_crc,
    is_network_traffic,
    score,
    starts_link_packet,
    starts_packet,
    swap_note,
    swapped,
)
from ibgold.capture.rules import other_traffic, remark
from ibgold.check.record import Form, Record, Tap
from ibgold.wire import roce
from ibgold.wire.crc import VCRC_SIZE, vcrc
from ibgold.wire.data_packet import MAX_PACKET_SIZE, stated_size
from ibgold.wire.link_packet import LinkPacket

_SAMPLE_SIZE, _SAMPLE_PACKETS = 2 * MAX_PACKET_SIZE, 8  # of a run, to find its byte order
_WORD_SIZES = (1, 2, 4, 8)
HEADERS_SIZE = 96  # enough to tell a RoCE frame by
_LEAST_OTHER = 28  # an IP packet with a UDP header
MAX_SIZE = 64 << 20
_NOT_ZERO = re.compile(rb"[^\0]|\Z")


class Piece(NamedTuple):
    at: int
    data: bytes
    spare: bytes = b""  # the rest of its last word, of which nothing tells whether it counts


def is_raw(start: bytes) -> bool:
    """Whether a binary file starts with a packet, a MAD or a RoCE frame."""
    is_mad = starts_mad(start) or starts_mad(start[UMAD_HEADER_SIZE : UMAD_HEADER_SIZE + 4])
    return is_mad or any(_best_order(start)[1])


def read_raw(stream: BinaryIO, file: str) -> Iterator[Record]:
    """Raises ValueError."""
    data = stream.read(MAX_SIZE + 1)
    if len(data) > MAX_SIZE:
        raise ValueError(f"larger than the limit of {MAX_SIZE >> 20} MiB for raw bytes")
    word, best = _best_order(data)
    if word > 1:
        data = swapped(data, word)
        yield remark(file, swap_note(word, best))
    yield from numbered(mad_records(data, file) or _records(data, file))


def _records(data: bytes, file: str) -> Iterator[Record]:
    others = 0
    for _, packet, _ in split(data):
        if not is_network_traffic(packet):
            yield Record(packet, file, link_packet=len(packet) == LinkPacket.SIZE)
        elif roce.locate(packet):
            yield Record(packet, file, tap=Tap(form=Form.ROCE))
        else:
            others += 1
    if others:
        yield other_traffic(file, others)


def _best_order(data: bytes) -> tuple[int, Score]:
    """The size of the words whose bytes must be swapped, or 1 for none, and what shows it."""

    def packets(word: int) -> Iterator[bytes]:
        with suppress(ValueError):
            yield from (piece.data for piece in split(swapped(data[:_SAMPLE_SIZE], word)))

    scores = {word: score(islice(packets(word), _SAMPLE_PACKETS)) for word in _WORD_SIZES}
    return max(scores.items(), key=lambda each: each[1])


def split(data: bytes, word: int = 1) -> Iterator[Piece]:
    """A packet ends where the next is shown to start, so a faulty one keeps its faults.

    Raises ValueError if nothing shows that.
    """
    view, at = memoryview(data), 0
    while at < len(data):
        head = view[at:]
        if is_network_traffic(data[at : at + HEADERS_SIZE]) and not has_valid_crc(head):
            end = end_of_frame(data, at, word)
            yield Piece(at, data[at:end])
            at = end
            continue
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


def end_of_frame(data: bytes, at: int, step: int = 1) -> int:
    """Where the next frame starts, or the data ends. A pad or an FCS may come before that."""
    parts = roce.locate(data[at : at + HEADERS_SIZE])
    least = at + (max(parts.end - SLACK, parts.bth) if parts else _LEAST_OTHER)
    stop = min(len(data), at + MAX_PACKET_SIZE)
    starts_at_ip = not parts.ip if parts else data[at] == 0x45
    for start in range(least + -(least - at) % step, stop, step):
        head = data[start : start + HEADERS_SIZE]
        following = roce.locate(head)
        if roce.is_network_traffic(head) and (not following or starts_at_ip != bool(following.ip)):
            return start
    return stop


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
        near = [end + each * word for each in NEAREST_FIRST if abs(each) * word < SLACK + word]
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
    for match in LRH_START.finditer(view, at + 1, min(total, at + MAX_PACKET_SIZE + SLACK)):
        if has_valid_crc(view[match.start() :]):
            return match.start()
    return total
