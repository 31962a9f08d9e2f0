"""Any packet file, read by what it holds and not by its name."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import BinaryIO

from ibgold.capture import pcap
from ibgold.capture.hex_text import read_hex
from ibgold.capture.memh import is_memh, read_memh
from ibgold.check.finding import Record
from ibgold.errors import InputError
from ibgold.mad.packet import Packet
from ibgold.text import read_text

MAX_TEXT_SIZE = 64 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")  # as in a simulator's log
_NOT_READ = {
    b"\x0a\x0d\x0d\x0a": "pcapng is not read; convert it with `editcap -F pcap IN OUT.pcap`",
    b"\x1f\x8b": "the file is gzipped; unpack it first",
}


def read_records(path: str) -> Iterator[Record]:
    """The packets of a file, or of standard input for "-". Raises InputError."""
    name = "<stdin>" if path == "-" else path
    if path == "-" and sys.stdin is None:
        raise InputError("standard input is closed")
    empty = True
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
            for record in _read(stream, name):
                empty &= not record.data
                yield record
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if empty:
        raise InputError(f"{name}: no packet found; expected hex text or a pcap of ERF records")


def read_packets(path: str | os.PathLike[str]) -> list[Packet]:
    """The whole data packets in hex text, a vector file or a pcap. Raises InputError."""
    records = read_records(os.fspath(path))
    return [Packet(each.data) for each in records if not (each.link_packet or each.cut_off)]


def _read(stream: BinaryIO, name: str) -> Iterator[Record]:
    start = stream.read(4)
    if start in pcap.MAGICS:
        return pcap.read_pcap(start, stream, name)
    for magic, advice in _NOT_READ.items():
        if start.startswith(magic):
            raise ValueError(advice)
    text = _COLOUR.sub("", read_text(stream, MAX_TEXT_SIZE, errors="replace", start=start))
    if "\0" in text:
        raise ValueError("neither text nor a pcap; for raw bytes, pipe `xxd -p FILE` into ibgold")
    return read_memh(text, name) if is_memh(text) else read_hex(text, name)
