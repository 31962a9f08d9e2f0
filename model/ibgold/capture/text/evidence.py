"""Finds the packets in a stream of bytes, each with the evidence for believing it.

Text seldom marks where a packet ends, and a faulty packet's PktLen is only near the truth.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice, pairwise

from ibgold.capture.raw.bare_mad import UMAD_HEADER_SIZE, starts_mad
from ibgold.capture.raw.detect import (
    LRH_START,
    NEAREST_FIRST,
    SLACK,
    ends_in_crc,
    has_valid_icrc,
    is_network_traffic,
    starts_headers,
    starts_link_packet,
    starts_packet,
)
from ibgold.capture.raw.split import HEADERS_SIZE, end_of_frame
from ibgold.capture.text.readings import FOLDED, LEAST_PACKET, WORD_SIZES, Reading
from ibgold.capture.text.stream import Stream
from ibgold.check.packet.crc_diagnosis import explain_vcrc
from ibgold.check.record import Form
from ibgold.mad.datagram import MAD_SIZE
from ibgold.wire import roce
from ibgold.wire.crc import ICRC_SIZE, VCRC_SIZE, is_second_vcrc
from ibgold.wire.data_packet import MAX_PACKET_SIZE, TRAILER_SIZE, stated_size
from ibgold.wire.headers import LRH
from ibgold.wire.link_packet import LinkPacket

_NOT_ZERO = re.compile(rb"[^\0]|\Z")
_MOST_HEADERS = 12  # in a payload, that are passed over in the search for a packet's end
_MOST_BEHIND_FRAME, _LEAST_FRAME = 128, 42


class Evidence(IntEnum):
    BOUNDS = 1  # the text marks where it starts and ends
    FORM = 2  # it is a bare MAD or a RoCE frame, or its text says that it is abridged
    NEAR = 3  # a plausible header whose PktLen nearly fits
    FIT = 4  # a plausible header whose PktLen fits
    ICRC = 5
    VCRC = 6  # and the ICRC or a plausible header with it


UNPROVEN = (Evidence.BOUNDS, Evidence.NEAR, Evidence.FIT)  # faulty, or else misread


@dataclass(slots=True)
class Piece:
    data: bytes
    evidence: Evidence
    start: int
    stop: int  # behind its padding
    form: Form = Form.PACKET
    is_link: bool = False
    is_inexact: bool = False
    is_abridged: bool = False
    has_surplus: bool = False  # only the layout says that the bytes behind its VCRC are its own
    doubt: str = ""  # what follows it may be a part of it; this says why

    @property
    def may_be_misread(self) -> bool:
        """Whether it could be a good packet of which a part was missed, or another added."""
        return self.evidence in UNPROVEN or self.has_surplus


def pieces(stream: Stream, least: Evidence) -> Iterator[Piece]:
    """The packets with at least this evidence."""
    data, at = stream.data, 0
    rows: list[int] | None = None
    expected: set[int] = set()
    header = -1
    while at < len(data):
        if piece := _piece(stream, at, least):
            yield piece
            at = piece.stop
            continue
        if starts_packet(data[at : at + LRH.SIZE]):
            size = stated_size(data[at : at + LRH.SIZE])
            expected = {at + size, _padded(stream, at, size)}
        if rows is None:
            rows = _likely_starts(stream)
        if header <= at:
            header = found.start() if (found := LRH_START.search(data, at + 1)) else len(data)
        at = min(header, rows[bisect(rows, at)], *(each for each in expected if each > at))


def _likely_starts(stream: Stream) -> list[int]:
    """Where a packet with no plausible header may start: with a block, or as a row of its own."""
    starts, data = stream.starts, stream.data
    rows = (
        start
        for start, stop in pairwise(starts)
        if stop - start >= LinkPacket.SIZE
        if stop - start >= LEAST_PACKET or not any(data[start + LinkPacket.SIZE : stop])
    )
    has_roce = roce.MARKS.search(data)
    frames = [it for it in starts if has_roce and is_network_traffic(data[it : it + HEADERS_SIZE])]
    return sorted({*stream.block_starts, *rows, *frames})


def _piece(stream: Stream, at: int, least: Evidence) -> Piece | None:
    piece = _proven(stream, at)
    if not piece and least < Evidence.VCRC and stream.reading.width != FOLDED:
        frame = _frame(stream, at)
        if frame and frame.evidence is Evidence.ICRC:
            return frame
        piece = _fitting(stream, at)
        if not piece and least < Evidence.NEAR:
            piece = frame or _bare_mad(stream, at) or _bounded(stream, at)
        if piece and not piece.is_abridged and _is_damaged(stream, piece):
            return None
    if not piece or piece.evidence < least:
        return None
    return None if stream.has_unknown_bits(at, at + len(piece.data)) else piece


def _is_damaged(stream: Stream, piece: Piece) -> bool:
    """A mistyped word must not make a good packet look faulty."""
    if piece.evidence is Evidence.ICRC:
        return len(piece.data) < stated_size(piece.data) and stream.has_hole(
            piece.start, piece.stop
        )
    is_whole = piece.evidence in (Evidence.FIT, Evidence.FORM)
    return stream.has_hole(piece.start, piece.stop - is_whole)


def _padded(stream: Stream, at: int, size: int) -> int:
    """Where a packet ends if its last word is filled up."""
    word, stop = stream.words[stream.row(at)], at + size
    if word <= VCRC_SIZE or word not in WORD_SIZES or stop > len(stream.data):
        return stop
    padded = stop + -size % word
    return padded if padded <= stream.row_end(stop - 1) else stop


def _proven(stream: Stream, at: int) -> Piece | None:
    """A packet with a right VCRC."""
    data = stream.data
    head = data[at : at + LRH.SIZE]
    is_plausible, size = starts_packet(head), stated_size(head)
    packet = data[at : at + size]
    if len(packet) == size > LRH.SIZE and ends_in_crc(packet):
        fills_row = stream.is_row_start(at) and stream.row_end(at) == at + size
        if is_plausible or fills_row or has_valid_icrc(packet):
            return _with_end(stream, at, size)
    if is_plausible and ends_in_crc(data[at : at + size - ICRC_SIZE]):
        stop = at + size - ICRC_SIZE  # it has no ICRC
        if stream.opens(stop) or stream.opens(_padded(stream, at, stop - at)):
            return _with_end(stream, at, stop - at)
    if starts_link_packet(head):
        return _with_end(stream, at, LinkPacket.SIZE)
    if is_plausible and (piece := _right_aligned(stream, at, size)):
        return piece
    for stop in _possible_ends(stream, at, size, is_plausible):
        if ends_in_crc(packet := data[at:stop]) and has_valid_icrc(packet):
            return _with_end(stream, at, len(packet))
    return None


def _possible_ends(stream: Stream, at: int, size: int, is_plausible: bool) -> Iterator[int]:
    """For a packet whose PktLen is wrong."""
    data, limit = stream.data, at + MAX_PACKET_SIZE
    if not is_plausible:
        ends = [stream.row_end(at), stream.block_end(at)] if stream.is_row_start(at) else []
        yield from (end for end in ends if at + LEAST_PACKET <= end <= limit)
        return
    yield from range(at + size - SLACK, min(at + size + SLACK, len(data)) + 1, 2)
    headers = islice(LRH_START.finditer(data, at + LEAST_PACKET, limit), _MOST_HEADERS)
    ends = [stream.row_end(at), stream.block_end(at), *(each.start() for each in headers)]
    word = stream.words[stream.row(at)]
    for end in ends:
        least = end - word if word in WORD_SIZES else end - 1
        yield from (each for each in range(end, least, -2) if at + LEAST_PACKET <= each <= limit)


def _right_aligned(stream: Stream, at: int, size: int) -> Piece | None:
    """A short last word that was printed as a number has zeros before its bytes."""
    stop, data = _padded(stream, at, size), stream.data
    last = stop - stream.words[stream.row(at)]
    for zeros in range(stop - at - size, 0, -VCRC_SIZE)[:2]:
        packet = data[at:last] + data[last + zeros : stop]
        is_filled = not any(data[last : last + zeros])
        if is_filled and ends_in_crc(packet) and has_valid_icrc(packet[:size]):
            return Piece(packet, Evidence.VCRC, at, stop)
    return None


def _with_end(stream: Stream, at: int, size: int) -> Piece:
    """The packet whose CRC is right at `size`, with whatever else belongs to it."""
    data, is_link = stream.data, size == LinkPacket.SIZE
    while size < MAX_PACKET_SIZE and not stream.opens(at + size):
        if is_second_vcrc(data[at : at + size], data[at + size : at + size + VCRC_SIZE]):
            if not _is_held(stream, at + size):
                size += VCRC_SIZE
                continue
        elif has_valid_icrc(longer := data[at : at + size + TRAILER_SIZE]) and ends_in_crc(longer):
            size = len(longer)
        break
    stop = at + size
    piece = Piece(data[at:stop], Evidence.VCRC, at, stop, is_link=is_link)
    if stream.opens(stop):
        return piece
    padded = _padded(stream, at, size)
    spare = data[stop:padded]
    if spare and (not any(spare) or _has_stale_lanes(stream, at, padded)):
        piece.is_inexact, piece.stop = any(spare) and not is_link, padded
    if not (stream.opens(piece.stop) or stream.is_set_apart(at, piece.stop)):
        _add_surplus(stream, piece)
    return piece


def _is_held(stream: Stream, at: int) -> bool:
    """A bus that idles keeps its last word."""
    return stream.data[at - VCRC_SIZE : at] * 2 == stream.data[at : at + 2 * VCRC_SIZE]


def _has_stale_lanes(stream: Stream, at: int, stop: int) -> bool:
    """In the words of a bus, the rest of a last word means nothing. In a mail, it was sent."""
    row = stream.row(at)
    if stream.is_one_row(at, stop) and stream.has_one_word_rows(at):
        return stream.words[max(0, row - 1) : row + 2].count(stream.words[row]) > 1
    field = stream.fields[row]
    is_array = "," in stream.window.line(field.line)
    return stream.has_one_word_rows(at) or is_array or bool(stream.reading.swap != 1)


def _add_surplus(stream: Stream, piece: Piece) -> None:
    """The bytes that follow a packet are filler, or its faulty end, or else in doubt."""
    data, at, stop = stream.data, piece.start, piece.stop
    is_one_row = stream.is_one_row(at, stop)
    is_decoded = stream.fields[stream.row(at)].place.is_decoded
    zeros_end = _NOT_ZERO.search(data, stop).start()  # type: ignore[union-attr]
    zeros_end -= zeros_end > stop and starts_packet(data[zeros_end - 1 : zeros_end + 7])
    if zeros_end - stop > SLACK and (not is_one_row or zeros_end > stream.row_end(at)):
        links = (each for each in range(zeros_end - 4, zeros_end) if stream.opens(each))
        piece.stop = next(links, zeros_end)
        return
    reach = stream.row_end(at) if is_one_row else _padded(stream, at, stop - at + SLACK)
    ends = range(stop + 1, min(reach, len(data), at + MAX_PACKET_SIZE) + 1)
    end = next((it for it in ends if stream.opens(it) or stream.is_set_apart(at, it)), stop)
    surplus = data[stop:end]
    # Decimal digits may be a time or a length, and equal words may be what an idle bus holds.
    is_doubtful = surplus.hex().isdecimal() and not (is_one_row and not any(surplus))
    is_doubtful |= len(surplus) > VCRC_SIZE and not is_one_row and surplus[2:] == surplus[:-2]
    is_doubtful |= stream.is_row_start(stop) and not stream.is_row_start(end)
    is_doubtful |= bool(surplus) and stream.lines_between(stop - 1, end - 1) > len(surplus)
    if surplus and not piece.is_link and (is_decoded or not (is_doubtful or stream.is_mixed)):
        piece.data, piece.stop, piece.is_inexact = data[at:end], end, False
        piece.has_surplus = not is_one_row
    else:
        piece.doubt = "these numbers follow a whole packet, and may or may not belong to it"


def _fitting(stream: Stream, at: int) -> Piece | None:
    """A packet that has a right ICRC, or that ends about where its PktLen says."""
    data = stream.data
    head = data[at : at + LRH.SIZE]
    size = stated_size(head)
    body = data[at : at + size - VCRC_SIZE]
    has_icrc = len(body) == size - VCRC_SIZE and has_valid_icrc(body + bytes(VCRC_SIZE))
    if not has_icrc and not starts_packet(head):
        return None
    if not has_icrc and stream.reading.radix == 16 and body.hex().isdecimal():
        return None  # a column of decimal numbers may look like a header
    padded = _padded(stream, at, size)
    near = [
        padded,
        *(at + size + each for each in NEAREST_FIRST),
        _padded(stream, at, size + SLACK),
    ]
    near = [end for end in near if at + LRH.SIZE < end <= len(data) and not stream.has_cut(at, end)]
    ends = [end for end in near if stream.opens(end)]
    if stream.is_one_row(at, at + size - SLACK) and stream.row_end(at) in near:
        ends.append(stream.row_end(at))
    elif not stream.is_mixed:
        ends += [end for end in near if stream.is_set_apart(at, end)]
    if padded in near and not any(data[padded : padded + SLACK + 1]):
        ends.append(padded)
    if not ends:
        return None
    end = ends[0]
    if not has_icrc and not stream.is_one_row(at, end) and _is_lone_row(stream, at):
        return None
    packet = data[at : at + size if end == padded else end]
    if size - len(packet) >= TRAILER_SIZE and stream.is_abridged(end):
        return None
    if has_icrc:
        return Piece(packet, Evidence.ICRC, at, end)
    is_plain = len(packet) == size and stream.is_row_start(at) and stream.reading == Reading()
    if _is_interleaved(stream, at, end) or not (is_plain or starts_headers(packet)):
        return None
    return Piece(packet, Evidence.FIT if len(packet) == size else Evidence.NEAR, at, end)


def _is_lone_row(stream: Stream, at: int) -> bool:
    """Whether the row at `at` is longer than any tool wraps its lines."""
    return (
        stream.is_row_start(at)
        and stream.row_end(at) - at > WORD_SIZES[-2]
        and " " not in stream.fields[stream.row(at)].text
    )


def _is_interleaved(stream: Stream, at: int, end: int) -> bool:
    """Two ports may print in turn, with no label."""
    rows = stream.starts[stream.row(at) + 1 : stream.row(end - 1)]
    same = stream.data[at + 8 : at + 12]  # the start of the BTH
    heads = (stream.data[each : each + 12] for each in rows)
    return any(
        starts_packet(head) and (head[8:] == same or head[10:] == same[2:]) for head in heads
    )


def _bare_mad(stream: Stream, at: int) -> Piece | None:
    """It may be behind the header of libibumad."""
    data = stream.data
    if starts_packet(data[at : at + LRH.SIZE]):
        return None
    for start in (at, at + UMAD_HEADER_SIZE):
        if not starts_mad(data[start : start + 4]):
            continue
        stop, end = start + MAD_SIZE, stream.block_end(at)
        if not data[start:stop].hex().strip("01"):
            continue  # these are binary digits
        if stop <= len(data) and not stream.has_cut(at, stop) and (start == at or stop == end):
            follows = starts_mad(data[stop : stop + 4])
            if follows or stream.opens(stop) or stream.is_set_apart(at, stop):
                return Piece(data[start:stop], Evidence.FORM, at, stop, Form.MAD)
        if start == at and end < stop and stream.is_abridged(end):
            mad = data[at:end].ljust(MAD_SIZE, b"\0")
            return Piece(mad, Evidence.FORM, at, end, Form.MAD, is_abridged=True)
    return None


def _frame(stream: Stream, at: int) -> Piece | None:
    """A frame ends with its line or its block, or where the next starts. It may not be RoCE."""
    data, head = stream.data, stream.data[at : at + HEADERS_SIZE]
    if not (is_network_traffic(head) and (parts := roce.locate(head) or _other(stream, at))):
        return None
    end, following = at + parts.end, at + end_of_frame(data[at : at + MAX_PACKET_SIZE + 1], 0)
    is_whole = end <= len(data) and not stream.has_cut(at, end)
    is_proven = is_whole and roce.has_valid_icrc(data[at:end], parts)
    inner = stream.starts[stream.row(at + parts.ip) + 1 : stream.row(end - SLACK)]
    is_whole &= is_proven or not any(roce.locate(data[it : it + HEADERS_SIZE]) for it in inner)
    stop = min(following, stream.block_end(end - 1 if is_whole else at))
    if stream.is_one_row(at, end - SLACK):
        stop = min(stop, stream.row_end(at))
    if is_proven and stop - end > _MOST_BEHIND_FRAME:
        stop = end  # the rest is no pad, FCS or filler, so it must be accounted for
    return Piece(data[at:stop], Evidence.ICRC if is_proven else Evidence.FORM, at, stop, Form.ROCE)


def _other(stream: Stream, at: int) -> roce.Frame | None:
    """The least extent of ARP and the like, which only the start of a row can mark."""
    return roce.Frame(0, 0, 0, _LEAST_FRAME, False) if stream.is_row_start(at) else None


def _bounded(stream: Stream, at: int) -> Piece | None:
    """What is far from the size that its header gives, but has a row or a block to itself."""
    data = stream.data
    if not stream.is_row_start(at):
        return None
    head, row_end = data[at : at + LRH.SIZE], stream.row_end(at)
    if not starts_packet(head):
        return _beside_packets(stream, at)
    end, size = stream.block_end(at), stated_size(head)
    rows = stream.starts[stream.row(at) + 1 : stream.row(min(end, at + size) - 1) + 2]
    end = next((each for each in rows if each >= at + LRH.SIZE and stream.opens(each)), end)
    end = row_end if _is_lone_row(stream, at) and stream.opens(row_end) else end
    packet = data[at:end]
    if size - len(packet) >= TRAILER_SIZE and stream.is_abridged(end):
        piece = Piece(packet, Evidence.FORM, at, end, is_abridged=True)
        if not stream.opens(end):
            before, line = (stream.fields[stream.row(end) + each].line for each in (-1, 0))
            if line <= before + 2 and stream.window.line(line - 1).strip():
                piece.doubt = (
                    "bytes follow a gap in a packet, so their place is unknown; "
                    "write the gap out in full, or end the packet there"
                )
        return piece
    if not starts_headers(packet) or (stream.reading.radix == 16 and packet.hex().isdecimal()):
        return None
    if end == row_end:
        is_bounded = LEAST_PACKET - TRAILER_SIZE <= len(packet) <= MAX_PACKET_SIZE
        is_bounded &= not stream.has_one_word_rows(at) or len(packet) not in WORD_SIZES
    elif stream.has_one_word_rows(at) and stream.words[stream.row(at)] in WORD_SIZES:
        # A log may stop in the middle of a good packet.
        is_bounded = len(packet) < size and end < len(data) and stream.opens(end)
        is_bounded |= len(packet) < size and end in stream.neighbours
    else:
        is_bounded = len(packet) < size
    return Piece(packet, Evidence.BOUNDS, at, end) if is_bounded and not stream.is_mixed else None


def _has_known_mistake(link_packet: bytes) -> bool:
    covered, sent = link_packet[:-VCRC_SIZE], link_packet[-VCRC_SIZE:]
    return any(covered) and bool(explain_vcrc(covered, sent, link_packet=True)) and any(sent)


def _beside_packets(stream: Stream, at: int) -> Piece | None:
    """Where each line is a packet, so is a line between them that has no plausible header."""
    field, end = stream.fields[stream.row(at)], stream.row_end(at)
    data = stream.data[at:end]
    if stream.is_mixed or field.taken or field.place.is_value:
        return None
    is_link = len(data) == LinkPacket.SIZE and data[0] < 0x20
    if not is_link and (
        not LEAST_PACKET <= len(data) <= MAX_PACKET_SIZE or len(data) in WORD_SIZES
    ):
        return None
    if is_link and _has_known_mistake(data):
        return Piece(data, Evidence.FORM, at, end, is_link=True)
    beside = [*stream.neighbours.get(at, [])[1:], *stream.neighbours.get(end, [])[:1]]
    reach = 1 if field.place.is_bare else 64
    if any(each.is_packet and abs(each.line - field.line) <= reach for each in beside):
        return Piece(data, Evidence.BOUNDS, at, end, is_link=is_link)
    return None
