"""Writes pcap files of ERF records, which Wireshark dissects as InfiniBand."""

import os
import struct
from dataclasses import replace
from typing import BinaryIO

from ibgold.capture.pcap.erf import flags_of, pack_erf, pack_plain_erf
from ibgold.capture.pcap.pcap import (
    FILE_HEADER,
    HEADER_SIZE,
    LINKTYPE_ERF,
    MAX_RECORD_SIZE,
    NANO,
    RECORD_HEADER,
)
from ibgold.check.record import DEVICE, HOST, Form, Record, Tap
from ibgold.wire.data_packet import MAX_PACKET_SIZE
from ibgold.wire.link_packet import LinkPacket

_RECORD = struct.Struct(f"<{RECORD_HEADER}")


class PcapWriter:
    """`is_bench` marks each packet as from a simulation in which ibgold played the host."""

    def __init__(self, stream: BinaryIO, *, is_bench: bool = False) -> None:
        self._stream, self._after_gap = stream, False
        self._taps = [
            Tap(side, is_simulated=is_bench, is_bench=is_bench) for side in (HOST, DEVICE)
        ]
        self._flags = [flags_of(tap) for tap in self._taps]
        stream.write(
            struct.pack(f"<{FILE_HEADER}", NANO, 2, 4, 0, 0, MAX_RECORD_SIZE, LINKTYPE_ERF)
        )

    def restart(self) -> None:
        """The device is reset, or its link drops, so the next packet starts a new conversation."""
        self._after_gap = True

    def write(
        self,
        packet: bytes,
        *,
        nanoseconds: int = 0,
        from_device: bool = False,
        bad: bool = False,
        form: Form = Form.PACKET,
    ) -> None:
        """Wireshark shows the host's packets on interface 0, and the device's on 1."""
        if (
            bad
            or form is not Form.PACKET
            or self._after_gap
            or isinstance(packet, LinkPacket)
            or len(packet) > MAX_PACKET_SIZE
        ):
            tap = replace(self._taps[from_device], form=form)
            record = Record(packet, time=nanoseconds, tap=tap, bad=bad)
            record.link_packet, record.after_gap = isinstance(packet, LinkPacket), self._after_gap
            self._after_gap = False
            self.add(record)
        else:  # a bench comes here for nearly every packet
            self._write(pack_plain_erf(packet, nanoseconds, self._flags[from_device]), nanoseconds)

    def add(self, record: Record) -> None:
        self._write(pack_erf(record), record.time or 0)

    def _write(self, erf: bytes, nanoseconds: int) -> None:
        seconds, ticks = divmod(nanoseconds, 10**9)
        self._stream.write(_RECORD.pack(seconds % (1 << 32), ticks, len(erf), len(erf)) + erf)


def count_records(stream: BinaryIO) -> int:
    """Those in a file that a PcapWriter wrote. A reader would leave ARP and the like out."""
    stream.seek(HEADER_SIZE)
    count = 0
    while len(head := stream.read(_RECORD.size)) == _RECORD.size:
        stream.seek(_RECORD.unpack(head)[2], os.SEEK_CUR)
        count += 1
    return count
