"""pcapng files, as Wireshark saves by default."""

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ibgold.capture.pcap.erf import erf_record
from ibgold.capture.pcap.link_types import Reader, reader_of, truncated, wrong_link_type
from ibgold.capture.pcap.pcap import LINKTYPE_ERF, MAX_RECORD_SIZE, too_large
from ibgold.capture.rules import other_traffic
from ibgold.check.record import Record

_SECTION = b"\x0a\x0d\x0d\x0a"  # the type of a section's header, in either byte order
_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 1, 2, 3, 6
_OTHER_FRAMES = (9, 0xBAD, 0x4000_0BAD)  # journal entries and custom blocks: Wireshark counts them
_LEAST_BLOCK = 12
_LARGEST_BLOCK = 16 << 20
_MOST_INTERFACES = 4096
_TIME_RESOLUTION = 9


class _Interface(NamedTuple):
    link_type: int
    reader: Reader | None
    ticks_a_second: int


def read_pcapng(stream: BinaryIO, file: str) -> Iterator[Record]:
    """Raises ValueError."""
    interfaces: list[_Interface] = []
    order, number, unread = "<", 0, None
    has_packets, others = False, 0
    while block := stream.read(_LEAST_BLOCK):
        kind, length = 0, _LEAST_BLOCK
        if len(block) == _LEAST_BLOCK:
            if block.startswith(_SECTION):
                order, interfaces = _ORDERS.get(block[8:], ""), []
            kind, length = struct.unpack_from(f"{order}II", block)
            if not order or length % 4 or not _LEAST_BLOCK <= length <= _LARGEST_BLOCK:
                raise _damaged(stream)
            block += stream.read(length - _LEAST_BLOCK)
        if len(block) < length:
            yield truncated(stream, file, number + 1)
            return
        try:
            if kind == _INTERFACE and len(interfaces) < _MOST_INTERFACES:
                interfaces.append(_interface(block, order, len(interfaces)))
            elif kind in (_PACKET, _OLD_PACKET, _SIMPLE_PACKET):
                number += 1
                index, ticks, data, size = _packet(block, order, kind)
                link_type, reader, rate = interfaces[index]
                if len(data) > MAX_RECORD_SIZE:
                    raise too_large(number, len(data))
                if link_type == LINKTYPE_ERF:
                    record = erf_record(data, file, number)
                else:
                    unread, time = link_type, ticks * 10**9 // rate or None
                    record = reader(data, size, file, number, time) if reader else None
                if record:
                    has_packets = True
                    yield record
                else:
                    others += 1
            else:
                number += kind in _OTHER_FRAMES
        except (struct.error, IndexError):
            raise _damaged(stream) from None
    if unread is not None and not has_packets:
        raise wrong_link_type(unread)
    if others:
        yield other_traffic(file, others)


def _damaged(stream: BinaryIO) -> ValueError:
    return ValueError(f"the file is damaged: the block before byte {stream.tell()} makes no sense")


def _interface(block: bytes, order: str, index: int) -> _Interface:
    (link_type,), rate, at = struct.unpack_from(f"{order}8xH", block), 10**6, 16
    while at < len(block) - 4:
        code, size = struct.unpack_from(f"{order}HH", block, at)
        if code == _TIME_RESOLUTION:
            is_binary, power = divmod(block[at + 4], 0x80)
            rate = (2 if is_binary else 10) ** power
        at += 4 + size + -size % 4
    return _Interface(link_type, reader_of(link_type, index), rate)


def _packet(block: bytes, order: str, kind: int) -> tuple[int, int, bytes, int]:
    """Its interface, its time in ticks, its bytes, and its size on the wire."""
    if kind == _SIMPLE_PACKET:
        (size,) = struct.unpack_from(f"{order}8xI", block)
        return 0, 0, block[12:-4][:size], size
    layout = "8xIIIII" if kind == _PACKET else "8xH2xIIII"
    index, high, low, held, size = struct.unpack_from(order + layout, block)
    return index, high << 32 | low, block[28 : min(28 + held, len(block) - 4)], size
