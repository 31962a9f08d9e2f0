"""Any packet file, read by what it holds and not by its name."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, BinaryIO

from ibgold.capture import rules
from ibgold.capture.pcap import pcap
from ibgold.capture.pcap.erf import is_erf, read_erf
from ibgold.capture.rules import remark
from ibgold.check.finding import finding
from ibgold.check.record import Record
from ibgold.errors import InputError
from ibgold.mad.packet import Packet

if TYPE_CHECKING:
    from ibgold.config.file import Config

_START_SIZE = 1 << 16  # what a file's kind is told by
_GZIP, _PCAPNG = b"\x1f\x8b\x08", b"\n\r\r\n"
_PACKED = {
    rb"PK\x03\x04": "a zip, as a .ila file is; unpack it, and give the CSV or the capture inside",
    rb"\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY|\x04\x22\x4d\x18|\x1f\x8b\x08": "packed; unpack it first",
}


class NoPacketError(InputError):
    """The file was read to its end, and what it showed instead has been given as remarks."""


def read_capture(
    path: str,
    port_map: "Config | None" = None,
    *,
    as_srp: bool = False,
    pattern: str | None = None,
    on_read: Callable[[int], None] = lambda size: None,
) -> Iterator[Record]:
    """The records of a file, or of standard input for "-". Raises InputError."""
    name = "<stdin>" if path == "-" else path
    if path == "-" and sys.stdin is None:
        raise InputError("standard input is closed")
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            source = _Source(file, on_read)
            if source.start.startswith(_GZIP):
                source = _Source(gzip.GzipFile(fileobj=io.BufferedReader(source)))
            records, hints = _read(source, name, port_map, as_srp), []
            for record in records:
                yield record
                if record.data:
                    break
                hints += [each.message for each in record.remarks if "\n" not in each.message]
            else:
                raise NoPacketError(
                    f"{name}: no packet found. {' '.join(list(dict.fromkeys(hints))[:4])}".rstrip(
                        ". "
                    )
                )
            yield from records
            if source.is_cut:
                message = f"The gzip data ends early, after {source.tell()} bytes of its content."
                yield remark(name, finding(rules.TRUNCATED, message))
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{name}: the gzip data is damaged: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def read_records(path: str) -> Iterator[Record]:
    """Only those that are packets."""
    return (record for record in read_capture(path) if record.number)


def read_packets(path: str | os.PathLike[str]) -> list[Packet]:
    """The whole data packets in any file that `ibgold check` reads. Raises InputError."""
    records = read_records(os.fspath(path))
    return [Packet(each.data) for each in records if each.is_data_packet]


class _Source(io.RawIOBase):
    """A stream whose start has been looked at. It may be a pipe, so it cannot be wound back."""

    def __init__(self, stream: Any, on_read: Callable[[int], None] = lambda size: None) -> None:
        self._stream, self._on_read, self._given = stream, on_read, 0
        self.start, self.is_cut = b"", False
        while len(self.start) < _START_SIZE and (more := self._more(_START_SIZE)):
            self.start += more

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._given

    def readinto(self, buffer: Any) -> int:
        data = self.start[self._given : self._given + len(buffer)] or self._more(len(buffer))
        buffer[: len(data)] = data
        self._given += len(data)
        self._on_read(len(data))
        return len(data)

    def _more(self, size: int) -> bytes:
        try:
            return bytes(self._stream.read1(size))
        except EOFError:
            self.is_cut = True
            return b""


def _read(source: _Source, name: str, port_map: "Config | None", as_srp: bool) -> Iterator[Record]:
    """Each reader is imported only when it is needed, since a run may last a fifth of a second."""
    start = source.start
    stream: BinaryIO = io.BufferedReader(source, 1 << 18)
    for magic, problem in _PACKED.items():
        if re.match(magic, start):
            raise ValueError(f"the file is {problem}")
    if not as_srp:
        if start[:4] in pcap.MAGICS:
            return pcap.read_pcap(stream, name)
        if start.startswith(_PCAPNG) and b"\0" in start[:16]:
            from ibgold.capture.pcap.pcapng import read_pcapng

            return read_pcapng(stream, name)
        if is_erf(start):
            return read_erf(stream, name)
    from ibgold.capture.whole_files import read_whole

    return read_whole(stream, start, name, port_map, as_srp)
