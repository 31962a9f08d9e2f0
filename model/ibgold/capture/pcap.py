"""pcap files of ERF records, as ibdump writes and Wireshark reads."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from ibgold.check.finding import Record
from ibgold.wire.link_packet import LinkPacket

MAGICS = tuple(
    magic.to_bytes(4, order) for magic in (0xA1B2C3D4, 0xA1B23C4D) for order in ("big", "little")
)
LINKTYPE_ERF = 197
HEADER_SIZE = 24

# The timestamp alone is little-endian, so it is kept as bytes.
_ERF = struct.Struct(">8sBBHHH")
_ERF_DATA_PACKET = 21
_ERF_LINK_PACKET = 25
_ERF_MORE_HEADERS = 0x80
_ERF_EXTENSION_SIZE = 8
_ERF_VARIABLE_LENGTH = 0x04
_PADDED_LINK_PACKET = 48  # Wireshark calls a shorter one malformed
_MAX_RECORD_SIZE = 1 << 18  # libpcap's own limit


class _Source:
    """Stands between dpkt and the file, since dpkt would allocate any length it is told."""

    def __init__(self, start: bytes, file: BinaryIO) -> None:
        self._start, self._file = start, file

    def read(self, size: int) -> bytes:
        if size > _MAX_RECORD_SIZE:
            raise ValueError(f"the file is damaged: a record claims to hold {size} bytes")
        start, self._start = self._start, b""
        return start + self._file.read(size - len(start))


def read_pcap(start: bytes, stream: BinaryIO, file: str) -> Iterator[Record]:
    """`start` is what was already read of `stream`. Raises ValueError."""
    import dpkt  # slow to import, and often not needed

    try:
        reader = dpkt.pcap.Reader(_Source(start, stream))
    except dpkt.UnpackError:
        raise ValueError("the file ends inside its pcap header") from None
    if reader.datalink() != LINKTYPE_ERF:
        raise ValueError(
            f"the pcap has link type {reader.datalink()}; only ERF ({LINKTYPE_ERF}), "
            "which ibdump writes, is read"
        )
    number = 0
    try:
        for number, (_, erf) in enumerate(reader, start=1):
            if record := _record(erf, file, number):
                yield record
    except dpkt.UnpackError:
        yield Record(b"", file, number + 1, cut_off=True)


def _record(erf: bytes, file: str, number: int) -> Record | None:
    if len(erf) < _ERF.size:
        return Record(b"", file, number, cut_off=True)
    _, kind, _, _, _, wire_size = _ERF.unpack_from(erf)
    at, more = _ERF.size, kind & _ERF_MORE_HEADERS
    while more and at < len(erf):
        at, more = at + _ERF_EXTENSION_SIZE, erf[at] & _ERF_MORE_HEADERS
    kind &= ~_ERF_MORE_HEADERS
    if kind not in (_ERF_DATA_PACKET, _ERF_LINK_PACKET):
        return None
    if link_packet := kind == _ERF_LINK_PACKET:
        # Writers pad these with zeros for Wireshark's sake. Any other surplus was on the cable.
        used = len(erf[at : at + wire_size].rstrip(b"\0"))
        wire_size = min(wire_size, max(used, LinkPacket.SIZE))
    data = erf[at : at + wire_size]
    return Record(data, file, number, link_packet=link_packet, cut_off=len(data) < wire_size)


class PcapWriter:
    def __init__(self, stream: BinaryIO) -> None:
        import dpkt

        self._writer = dpkt.pcap.Writer(stream, _MAX_RECORD_SIZE, LINKTYPE_ERF, nano=True)

    def write(self, packet: bytes, *, nanoseconds: int = 0, from_device: bool = False) -> None:
        """Wireshark shows the host's packets on interface 0, and the device's on 1."""
        timestamp = ((nanoseconds << 32) // 10**9).to_bytes(8, "little")
        kind = _ERF_DATA_PACKET
        if isinstance(packet, LinkPacket):
            kind = _ERF_LINK_PACKET
            if packet.fields:  # padding would hide a wrong size
                packet = packet.ljust(_PADDED_LINK_PACKET, b"\0")
        flags, size = _ERF_VARIABLE_LENGTH | from_device, len(packet)
        erf = _ERF.pack(timestamp, kind, flags, _ERF.size + size, 0, size)
        self._writer.writepkt_time(erf + packet, nanoseconds / 1e9)
