"""pcap files, read and written. A library's reader alone would take as long as all the rules."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from ibgold.capture.pcap.erf import erf_record, pack_erf
from ibgold.capture.pcap.link_types import reader_of, truncated, wrong_link_type
from ibgold.check.record import DEVICE, HOST, Record, Tap
from ibgold.wire.link_packet import LinkPacket

_MICRO, _NANO = 0xA1B2C3D4, 0xA1B23C4D
# Each gives the byte order, and the ns in a tick.
MAGICS = {
    struct.pack(f"{order}I", magic): (order, tick)
    for magic, tick in ((_MICRO, 1000), (_NANO, 1))
    for order in "<>"
}
LINKTYPE_ERF = 197
HEADER_SIZE = 24
MAX_RECORD_SIZE = 1 << 18  # libpcap's own limit
_FILE, _RECORD = "IHHIIII", "IIII"


def read_pcap(stream: BinaryIO, file: str) -> Iterator[Record]:
    """Raises ValueError."""
    header = stream.read(HEADER_SIZE)
    if len(header) < HEADER_SIZE:
        raise ValueError("the file ends inside its pcap header")
    order, tick = MAGICS[header[:4]]
    link_type = struct.unpack(order + _FILE, header)[-1] & 0xFFFF  # the rest tells of the FCS
    reader = reader_of(link_type)
    if not reader and link_type != LINKTYPE_ERF:
        raise wrong_link_type(link_type)

    layout, read, number, record = struct.Struct(order + _RECORD), stream.read, 0, None
    unpack, head_size, has_packets = layout.unpack, layout.size, False
    while head := read(head_size):
        number += 1
        seconds, ticks, held, size = unpack(head) if len(head) == head_size else (0, 0, 1, 0)
        if held > MAX_RECORD_SIZE:
            raise too_large(number, held)
        data = read(held)
        if len(data) < held:
            record = truncated(stream, file, number)
        elif reader:
            record = reader(data, size, file, number, seconds * 10**9 + ticks * tick or None)
        else:
            record = erf_record(data, file, number)
        if record:
            has_packets = True
            yield record
    if number and reader and not has_packets:
        raise wrong_link_type(link_type)


def too_large(number: int, size: int) -> ValueError:
    return ValueError(
        f"the file is damaged: record {number} claims to hold {size} bytes, "
        f"and the limit is {MAX_RECORD_SIZE}"
    )


class PcapWriter:
    """`is_bench` marks each packet as from a simulation in which ibgold played the host."""

    def __init__(self, stream: BinaryIO, *, is_bench: bool = False) -> None:
        self._stream, self._after_gap = stream, False
        self._taps = [
            Tap(side, is_simulated=is_bench, is_bench=is_bench) for side in (HOST, DEVICE)
        ]
        stream.write(struct.pack(f"<{_FILE}", _NANO, 2, 4, 0, 0, MAX_RECORD_SIZE, LINKTYPE_ERF))

    def restart(self) -> None:
        """The device is reset, or its link drops, so the next packet starts a new conversation."""
        self._after_gap = True

    def write(
        self, packet: bytes, *, nanoseconds: int = 0, from_device: bool = False, bad: bool = False
    ) -> None:
        """Wireshark shows the host's packets on interface 0, and the device's on 1."""
        record = Record(packet, time=nanoseconds, tap=self._taps[from_device], bad=bad)
        record.link_packet, record.after_gap = isinstance(packet, LinkPacket), self._after_gap
        self._after_gap = False
        self.add(record)

    def add(self, record: Record) -> None:
        erf, (seconds, ticks) = pack_erf(record), divmod(record.time or 0, 10**9)
        head = struct.pack(f"<{_RECORD}", seconds % (1 << 32), ticks, len(erf), len(erf))
        self._stream.write(head + erf)
