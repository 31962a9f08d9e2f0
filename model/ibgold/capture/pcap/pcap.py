"""pcap files. A library's reader alone would take as long as all the rules."""

import struct
from collections.abc import Iterator
from importlib import import_module
from typing import Any, BinaryIO

from ibgold.capture.pcap.erf import erf_record, plain_erf_records
from ibgold.capture.pcap.link_types import reader_of, truncated, wrong_link_type
from ibgold.capture.rules import other_traffic
from ibgold.check.record import Record

MICRO, NANO = 0xA1B2C3D4, 0xA1B23C4D
# Each gives the byte order, and the ns in a tick.
MAGICS = {
    struct.pack(f"{order}I", magic): (order, tick)
    for magic, tick in ((MICRO, 1000), (NANO, 1))
    for order in "<>"
}
LINKTYPE_ERF = 197
HEADER_SIZE = 24
MAX_RECORD_SIZE = 1 << 18  # libpcap's own limit
MOST_EMPTY = 4096  # records; a file that ends in zeros seems to have very many
_PAUSE = 32  # records
FILE_HEADER, RECORD_HEADER = "IHHIIII", "IIII"


def read_pcap(stream: BinaryIO, file: str) -> Iterator[Record]:
    """Raises ValueError."""
    header = stream.read(HEADER_SIZE)
    if len(header) < HEADER_SIZE:
        raise ValueError("the file ends inside its pcap header")
    order, tick = MAGICS[header[:4]]
    link_type = struct.unpack(order + FILE_HEADER, header)[-1] & 0xFFFF  # the rest tells of the FCS
    reader = reader_of(link_type)
    if not reader and link_type != LINKTYPE_ERF:
        raise wrong_link_type(link_type)

    layout, read, number, record = struct.Struct(order + RECORD_HEADER), stream.read, 0, None
    unpack, head_size, has_packets = layout.unpack, layout.size, False
    empty = next_try = others = 0
    while True:
        if not reader and number >= next_try:
            before, number = number, (yield from plain_erf_records(stream, order, file, number))
            # Each try copies the buffer, so it does not pay where other records come often.
            next_try = number + _PAUSE * (number - before < _PAUSE)
        if not (head := read(head_size)):
            break
        number += 1
        seconds, ticks, held, size = unpack(head) if len(head) == head_size else (0, 0, 1, 0)
        if held > MAX_RECORD_SIZE:
            raise too_large(number, held)
        if not held and (empty := empty + 1) > MOST_EMPTY:
            raise too_many_empty(number)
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
        else:
            others += 1
    if number and reader and not has_packets:
        raise wrong_link_type(link_type)
    if others:
        yield other_traffic(file, others)


def too_large(number: int, size: int) -> ValueError:
    return ValueError(
        f"the file is damaged: record {number} claims to hold {size} bytes, "
        f"and the limit is {MAX_RECORD_SIZE}"
    )


def too_many_empty(number: int) -> ValueError:
    return ValueError(
        f"the file is damaged: by record {number}, more than the limit of {MOST_EMPTY} are empty"
    )


def __getattr__(name: str) -> Any:
    """PcapWriter's former place."""
    if name != "PcapWriter":
        raise AttributeError(name)
    return import_module("ibgold.capture.pcap.writer").PcapWriter
