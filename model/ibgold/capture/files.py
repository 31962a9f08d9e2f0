"""Any packet file, read by what it holds and not by its name."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

from ibgold.capture import rules
from ibgold.capture.pcap import pcap
from ibgold.capture.pcap.erf import is_erf, read_erf
from ibgold.capture.rules import remark
from ibgold.check.finding import finding
from ibgold.check.record import Form, Record, Tap
from ibgold.errors import InputError
from ibgold.mad.packet import Packet
from ibgold.text import open_text

if TYPE_CHECKING:
    from ibgold.config.file import Config

_BUFFER_SIZE = 1 << 16  # the C library maps fresh pages for each larger copy, which is slow
_START_SIZE = 1 << 16  # what a file's kind is told by
_GZIP = b"\x1f\x8b\x08"
_PACKED = rb"PK\x03\x04|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY|\x04\x22\x4d\x18|\x1f\x8b\x08"
_WAVEFORM = (
    rb"(\xef\xbb\xbf)?\s*+\$(date|version|timescale|comment|scope|var)\b"  # VCD
    rb"|\0{7}\x01\x49"  # FST: the type and the size of its header block
    rb"|\xfe\0\0\0.{13}\x1f\x8b"  # FST that is packed as a whole
    rb"|GHDLwave\n"
)
_ILA = r'(?i:Sample in (?:Buffer|Window) *"? *[,;\t])'
_SIGNALTAP = r'(?i:time unit: *\w{1,2} *"? *[,;\t])|\AGroups:\s*\n.{1,200}= *,'
_BINARY = re.compile(rb"[\0-\x08\x0e-\x19]")
_MOST_NESTED = 4
_MOST_HINTS = 4
_HARMLESS = (rules.SKIPPED.id, rules.OTHER_TRAFFIC.id)


class NoPacketError(InputError):
    """The file was read to its end, and what it showed instead has been given as remarks."""


def read_capture(
    path: str,
    port_map: "Config | None" = None,
    *,
    as_srp: bool = False,
    pattern: str | None = None,
    on_read: Callable[[int], None] = lambda size: None,
    on_skip: Callable[[Record], None] | None = None,
) -> Iterator[Record]:
    """The records of a file, or of standard input for "-". Raises InputError.

    `on_skip` is given each remark about text or frames that are in no packet. Those about what
    could not hold one are then left out of the records.
    """
    name = "<stdin>" if path == "-" else path
    if path == "-" and sys.stdin is None:
        raise InputError("standard input is closed")
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            given = _Input(file, name, port_map, pattern, 0, b"")
            has_content, hints, empty = False, dict[str, None](), 0
            for record in _read(given, as_srp=as_srp, on_read=on_read):
                if record.number:
                    if record.data:
                        has_content = True
                    elif (empty := empty + 1) > pcap.MOST_EMPTY:
                        raise pcap.too_many_empty(record.number)
                    yield record
                    continue
                for each in record.remarks:
                    has_content |= each.rule.startswith("log.")
                    if len(hints) < _MOST_HINTS and each.rule not in _HARMLESS:
                        hints[each.message] = None
                rule = record.remarks[0].rule if record.remarks else ""
                if on_skip and rule in (*_HARMLESS, rules.UNREAD.id):
                    on_skip(record)
                if not on_skip or rule not in _HARMLESS:
                    yield record
            if not has_content:
                causes = [each for each in hints if "\n" not in each]
                if _text in given.readers and (not causes or causes[0].startswith("line ")):
                    causes.append("If it is a log, --pattern can say where the bytes are.")
                raise NoPacketError(f"{name}: no packet found. {' '.join(causes)}".rstrip(". "))
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{name}: the gzip data is damaged: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def read_records(path: str, pattern: str | None = None) -> Iterator[Record]:
    """Only those that are packets. Raises InputError, also for text that could hold one more."""
    has_packets = False
    for record in read_capture(path, pattern=pattern):
        if record.number:
            has_packets = True
            yield record
        elif record.remarks and record.remarks[0].rule == rules.UNREAD.id:
            raise InputError(f"{record.file}: {record.remarks[0].message.rstrip('.')}")
    if not has_packets:
        raise NoPacketError(f"{path}: no packet found")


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

    def remarks(self, file: str) -> Iterator[Record]:
        """Once the stream has been read."""
        if self.is_cut:
            message = f"The gzip data ends early, after {self._given} bytes of its content."
            yield remark(file, finding(rules.TRUNCATED, message))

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


@dataclass(frozen=True)
class _Input:
    stream: BinaryIO
    name: str
    port_map: "Config | None"
    pattern: str | None
    depth: int  # how many mails it is inside
    start: bytes
    readers: list[object] = field(default_factory=list)  # those that it, or its parts, have needed

    @property
    def text(self) -> TextIO:
        return open_text(self.stream, self.start)


# Each reader is imported only when it is needed, since a run may last a fifth of a second.


def _packed(source: _Input) -> Iterator[Record]:
    if source.start.startswith(b"PK"):
        raise ValueError(
            "the file is a zip, as a .ila file is; unpack it, and give the capture or CSV in it"
        )
    raise ValueError("the file is packed; unpack it first")


def _pcapng(source: _Input) -> Iterator[Record]:
    from ibgold.capture.pcap.pcapng import read_pcapng

    return read_pcapng(source.stream, source.name)


def _waveform(source: _Input) -> Iterator[Record]:
    from ibgold.capture.samples.reader import read_signals
    from ibgold.capture.samples.waveform import open_waves

    with open_waves(source.stream, source.name) as waves:
        yield from read_signals(waves, source.name, source.port_map)


def _is_raw(start: bytes) -> bool:
    if not _BINARY.search(start):
        return False
    from ibgold.capture.raw.split import is_raw

    return is_raw(start)


def _raw(source: _Input) -> Iterator[Record]:
    from ibgold.capture.raw.split import read_raw

    return read_raw(source.stream, source.name)


def _is_mail(start: bytes) -> bool:
    if not re.search(rb"(?i)content-t|<html", start):
        return False
    from ibgold.capture.text.mail import is_encoded

    return is_encoded(start)


def _mail(source: _Input) -> Iterator[Record]:
    """A mail is one conversation, and a place in it is a line of one of its parts."""
    from ibgold.capture.text.mail import parts

    if source.depth >= _MOST_NESTED:
        raise ValueError(f"mails are attached to each other more than {_MOST_NESTED} deep")
    number = 0
    for name, content in parts(source.stream):
        name = f"{source.name} ({name})"
        part = replace(source, stream=io.BytesIO(content), name=name, depth=source.depth + 1)
        try:
            for record in _read(part, as_srp=False):
                if record.number:
                    record.number = number = number + 1
                yield record
        except (ValueError, gzip.BadGzipFile, zlib.error) as error:
            found = finding(rules.UNREAD, f"{error}.", cause="Save this part, and check it alone.")
            yield remark(name, found)


def _table(source: _Input) -> Iterator[Record]:
    from ibgold.capture.samples.csv_table import spooled
    from ibgold.capture.samples.ila import ILATable
    from ibgold.capture.samples.reader import read_signals
    from ibgold.capture.samples.signaltap import SignalTapTable

    kind = ILATable if _has_text(_ILA)(source.start) else SignalTapTable
    with spooled(source.text) as lines:
        yield from read_signals(kind(lines, source.name), source.name, source.port_map)


def _text(source: _Input) -> Iterator[Record]:
    from ibgold.capture.text.reader import read_text_capture

    return read_text_capture(source.text, source.name, source.pattern)


def _payloads(source: _Input) -> Iterator[Record]:
    from ibgold.capture.text.reader import read_payloads

    if not source.start.startswith(b"\2"):
        return read_payloads(source.text, source.name)
    return iter([Record(source.stream.read(1 << 20), source.name, tap=Tap(form=Form.SRP))])


def _starts(pattern: bytes) -> Callable[[bytes], object]:
    return lambda start: re.match(pattern, start, re.DOTALL)


def _has_text(pattern: str) -> Callable[[bytes], object]:
    return lambda start: re.search(pattern, open_text(io.BytesIO(start), start).read())


# What recognises each kind of file by its start, and what reads it. The first that matches counts.
_KINDS: list[tuple[Callable[[bytes], object], Callable[[_Input], Iterator[Record]]]] = [
    (lambda start: start[:4] in pcap.MAGICS, lambda it: pcap.read_pcap(it.stream, it.name)),
    (_starts(rb"\n\r\r\n.{0,11}\0"), _pcapng),
    (_starts(_PACKED), _packed),
    (is_erf, lambda it: read_erf(it.stream, it.name)),
    (_starts(_WAVEFORM), _waveform),
    (_is_raw, _raw),
    (_is_mail, _mail),
    (_has_text(f"{_ILA}|{_SIGNALTAP}"), _table),
    (lambda start: True, _text),
]


def _read(
    given: _Input, *, as_srp: bool, on_read: Callable[[int], None] = lambda size: None
) -> Iterator[Record]:
    source = _Source(given.stream, on_read)
    if source.start.startswith(_GZIP):
        source = _Source(gzip.GzipFile(fileobj=io.BufferedReader(source)))
    given = replace(given, stream=io.BufferedReader(source, _BUFFER_SIZE), start=source.start)
    read = _payloads if as_srp else next(read for matches, read in _KINDS if matches(given.start))
    if given.pattern is not None and read not in (_text, _mail) and not given.depth:
        raise ValueError("--pattern is for text, and this is another kind of file")
    given.readers.append(read)
    return chain(read(given), source.remarks(given.name))
