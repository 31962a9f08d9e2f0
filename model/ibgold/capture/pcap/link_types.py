"""What the frames of a packet capture hold, by their link type."""

from collections.abc import Callable
from functools import lru_cache
from typing import BinaryIO

from ibgold.capture import rules
from ibgold.capture.rules import remark
from ibgold.check.finding import finding
from ibgold.check.record import Form, Record, Tap
from ibgold.wire import roce
from ibgold.wire.link_packet import LinkPacket

# From a frame, its size on the wire, its file, its number and its time.
Reader = Callable[[bytes, int, str, int, int | None], Record | None]

_ROCE = Tap(form=Form.ROCE)
_COOKED_TYPE_AT, _COOKED_2_SIZE = 14, 20


def truncated(stream: BinaryIO, file: str, number: int) -> Record:
    message = f"The file ends after {stream.tell()} bytes, inside the record of packet {number}."
    return remark(file, finding(rules.TRUNCATED, message))


def ethernet_record(
    frame: bytes, size: int, file: str, number: int, time: int | None, tap: Tap = _ROCE
) -> Record | None:
    """None unless it is RoCE."""
    if not (parts := roce.locate(frame)):
        return None
    return Record(frame, file, number, time, tap, cut_off=len(frame) < min(size, parts.end))


@lru_cache
def _bare(side: int | None) -> Reader:
    tap = Tap(side)

    def read(data: bytes, size: int, file: str, number: int, time: int | None) -> Record:
        is_link = size == LinkPacket.SIZE
        return Record(data, file, number, time, tap, link_packet=is_link, cut_off=len(data) < size)

    return read


def _as_ethernet(from_ether_type: Callable[[bytes], bytes]) -> Reader:
    def read(data: bytes, size: int, file: str, number: int, time: int | None) -> Record | None:
        frame = bytes(roce.ADDRESSES_SIZE) + from_ether_type(data)
        return ethernet_record(frame, size + len(frame) - len(data), file, number, time)

    return read


def ether_type_and(packet: bytes) -> bytes:
    """An IP packet, behind the EtherType of its version."""
    return roce.ETHER_TYPES.get(int.from_bytes(packet[:1]) >> 4, b"") + packet


_IP = _as_ethernet(ether_type_and)
_CARRIERS: dict[int, Reader] = {
    1: ethernet_record,
    101: _IP,
    113: _as_ethernet(lambda data: data[_COOKED_TYPE_AT:]),  # as from `tcpdump -i any`
    228: _IP,
    229: _IP,
    276: _as_ethernet(lambda data: data[:2] + data[_COOKED_2_SIZE:]),
}
_INFINIBAND = (147, 247)  # the first is USER0, which served before there was the second


def reader_of(link_type: int, side: int | None = None) -> Reader | None:
    """For any link type but ERF, whose records have lengths and times of their own."""
    return _bare(side) if link_type in _INFINIBAND else _CARRIERS.get(link_type)


def wrong_link_type(link_type: int) -> ValueError:
    if link_type in _CARRIERS:
        return ValueError(
            f"no packet found: the capture has link type {link_type}, and no RoCE frame "
            f"(UDP port {roce.UDP_PORT}, or EtherType {roce.V1_TYPE:#x}); "
            "InfiniBand takes link type 197 or 247"
        )
    return ValueError(
        f"the capture has link type {link_type}; those that are read are ERF (197), "
        "InfiniBand (247), and Ethernet (1) for RoCE"
    )
