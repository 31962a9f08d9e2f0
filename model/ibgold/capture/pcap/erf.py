"""ERF records, which ibdump puts in a pcap, and files of nothing else."""

import io
import struct
import zlib
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import BinaryIO

from ibgold.capture.pcap.link_types import ether_type_and, ethernet_record, truncated
from ibgold.capture.rules import other_traffic
from ibgold.check.record import DEVICE, Form, Record, Tap
from ibgold.wire import roce
from ibgold.wire.link_packet import LinkPacket

# The timestamp alone is little-endian. Then: type, flags, rlen, lctr and wlen.
_TIME, _REST = struct.Struct("<Q"), struct.Struct(">8xBBHHH")
_AFTER_TIME = struct.Struct(">BBHHH")
_SIZE = _REST.size
_ETHERNET, _DATA_PACKET, _LINK_PACKET, _LAST_TYPE = 2, 21, 25, 48
_MORE_HEADERS, _EXTENSION_SIZE = 0x80, 8
_INTERFACE, _VARIABLE_LENGTH, _TRUNCATED, _RX_ERROR = 0x03, 0x04, 0x08, 0x10
# A reserved flag marks what ibgold wrote of a simulation. Interfaces 0 and 1 are then its bench.
_SIMULATED, _NO_BENCH = 0x80, 2
_PADDED_LINK_PACKET = 48  # Wireshark calls a shorter one malformed
_ETHERNET_PAD = 2


def _tap(flags: int) -> Tap:
    if not flags & _SIMULATED:
        return Tap(side=flags & _INTERFACE)
    is_bench = not flags & _NO_BENCH
    return Tap(side=flags & DEVICE, sees_all=is_bench, is_simulated=True, is_bench=is_bench)


_TAPS = [_tap(flags) for flags in range(256)]
_ROCE_TAPS = {tap: replace(tap, form=Form.ROCE) for tap in set(_TAPS)}
_PLAIN_TAPS = [None if flags & (_TRUNCATED | _RX_ERROR) else _TAPS[flags] for flags in range(256)]
_PCAP_HEADER = 16
# In a little-endian pcap: the record's size; then timestamp, type, flags, lctr and wlen's bytes.
_IN_PCAP = struct.Struct("<8xI4xQBB2xHBB")


def erf_record(erf: bytes, file: str, number: int) -> Record | None:
    """None for one that holds neither InfiniBand nor RoCE. This runs for every packet."""
    if len(erf) < _SIZE:
        return Record(b"", file, number, cut_off=True)
    kind, flags, _, lost, size = _REST.unpack_from(erf)
    (stamp,), at = _TIME.unpack_from(erf), _SIZE
    # A converter with no times to give writes zeros.
    time = (stamp * 1_000_000_000 + (1 << 31)) >> 32 if stamp or flags & _SIMULATED else None
    if kind != _DATA_PACKET:
        more, kind = kind & _MORE_HEADERS, kind & ~_MORE_HEADERS
        while more and at < len(erf):
            at, more = at + _EXTENSION_SIZE, erf[at] & _MORE_HEADERS
        if kind == _ETHERNET:
            frame, tap = erf[at + _ETHERNET_PAD :][:size], _ROCE_TAPS[_TAPS[flags]]
            if found := ethernet_record(frame, size, file, number, time, tap):
                found.after_gap = lost > 0
            elif lost:
                return Record(b"", file, 0, time, after_gap=True)
            return found
        if kind == _LINK_PACKET:
            # Writers pad these with zeros for Wireshark's sake. Any other surplus was on the cable.
            size = min(size, max(len(erf[at : at + size].rstrip(b"\0")), LinkPacket.SIZE))
        elif kind != _DATA_PACKET:
            return None
    record = Record(erf[at : at + size], file, number, time, _TAPS[flags])
    if kind != _DATA_PACKET or lost or flags & (_TRUNCATED | _RX_ERROR) or at + size > len(erf):
        record.link_packet, record.after_gap = kind == _LINK_PACKET, lost > 0
        record.cut_off = at + size > len(erf) or bool(flags & _TRUNCATED)
        record.bad = bool(flags & _RX_ERROR)
    return record


def plain_erf_records(
    stream: BinaryIO, order: str, file: str, number: int
) -> Generator[Record, None, int]:
    """The next records of a pcap, for as long as each is a whole data packet with no error flag.

    It reads them straight from the stream's buffer, which is quicker than `erf_record`. `number` is
    that of the record before them, and it returns that of the last.
    """
    if not isinstance(stream, io.BufferedReader) or order != "<":
        return number
    headers_of, headers_size, taps, at = _IN_PCAP.unpack_from, _IN_PCAP.size, _PLAIN_TAPS, 0
    end = len(block := stream.peek())
    while (start := at + headers_size) <= end:
        held, stamp, kind, flags, lost, high, low = headers_of(block, at)
        stop, following, tap = start + 256 * high + low, at + _PCAP_HEADER + held, taps[flags]
        if kind != _DATA_PACKET or lost or not (tap and stamp and stop <= following <= end):
            break
        at, number = following, number + 1
        yield Record(block[start:stop], file, number, stamp * 10**9 + (1 << 31) >> 32, tap)
    stream.read(at)
    return number


def pack_erf(record: Record) -> bytes:
    data, tap, kind, pad = record.data, record.tap, _DATA_PACKET, b""
    if tap.form is Form.ROCE:
        kind, pad, data = _ETHERNET, bytes(_ETHERNET_PAD), _as_on_the_wire(data, record.cut_off)
    elif record.link_packet:
        kind = _LINK_PACKET
        if len(data) == LinkPacket.SIZE:  # padding would hide a wrong size
            data = data.ljust(_PADDED_LINK_PACKET, b"\0")
    flags = flags_of(tap) | record.cut_off * _TRUNCATED | record.bad * _RX_ERROR
    data = data[: 0xFFFF - _SIZE - len(pad)]
    rest = _AFTER_TIME.pack(kind, flags, _SIZE + len(pad + data), record.after_gap, len(data))
    return _stamp(record.time or 0) + rest + pad + data


def _as_on_the_wire(frame: bytes, is_cut_off: bool) -> bytes:
    """Wireshark expects an Ethernet header and an FCS. A faulty frame keeps all its bytes."""
    parts = roce.locate(frame)
    is_ip = not parts.ip if parts else frame[:1] == b"\x45"
    if parts and roce.has_valid_icrc(frame, parts):
        frame = frame[: parts.end]
    if is_ip:
        frame = bytes(roce.ADDRESSES_SIZE) + ether_type_and(frame)
    if is_cut_off or (parts and parts.end > len(frame)):
        return frame
    frame = frame.ljust(roce.LEAST_FRAME, b"\0")
    return frame + zlib.crc32(frame).to_bytes(4, "little")


def pack_plain_erf(packet: bytes, time: int, flags: int) -> bytes:
    """As `pack_erf`, for a data packet with nothing to remark on."""
    size = len(packet)
    return _stamp(time) + _AFTER_TIME.pack(_DATA_PACKET, flags, _SIZE + size, 0, size) + packet


def flags_of(tap: Tap) -> int:
    flags = _VARIABLE_LENGTH | (tap.side or 0) & _INTERFACE
    return flags | _SIMULATED | _NO_BENCH * (not tap.is_bench) if tap.is_simulated else flags


def _stamp(time: int) -> bytes:
    return _TIME.pack((time << 32) // 10**9 % (1 << 64))


def is_erf(start: bytes) -> bool:
    """A file of records has no magic number, but their lengths lead from one to the next."""
    at, has_packet, last_length = 0, False, len(start)
    while at + _SIZE <= len(start):
        kind, flags, length, _, size = _REST.unpack_from(start, at)
        if not 0 < kind & ~_MORE_HEADERS <= _LAST_TYPE or length < _SIZE:
            break
        is_packet = kind & ~_MORE_HEADERS in (_ETHERNET, _DATA_PACKET, _LINK_PACKET)
        # A card that writes records of one fixed length pads each packet to that length.
        is_fixed = not flags & _VARIABLE_LENGTH and length == last_length
        pad = length - _SIZE - size
        has_packet |= is_packet and pad >= 0 and (is_fixed or pad < 8 * _EXTENSION_SIZE)
        at, last_length = at + length, length
    return has_packet


def read_erf(stream: BinaryIO, file: str) -> Iterator[Record]:
    """Raises ValueError."""
    number = others = 0
    while head := stream.read(_SIZE):
        number += 1
        length = _REST.unpack(head)[2] if len(head) == _SIZE else _SIZE
        if length < _SIZE:
            raise ValueError(f"the file is damaged: record {number} claims to hold {length} bytes")
        erf = head + stream.read(length - _SIZE)
        if len(erf) < length:
            yield truncated(stream, file, number)
        elif record := erf_record(erf, file, number):
            yield record
        else:
            others += 1
    if others:
        yield other_traffic(file, others)
