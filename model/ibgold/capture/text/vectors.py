"""Vector files for $readmemh: 32-bit words, each packet behind its length in bytes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ibgold.capture.raw.bare_mad import mad_record, starts_mad
from ibgold.check.record import Record
from ibgold.mad.datagram import MAD_SIZE
from ibgold.wire.data_packet import MAX_PACKET_SIZE

MAGIC = 0x49424756  # "IBGV"
MASKS_MAGIC = 0x4942474D  # "IBGM"
VERSION = 1

_COMMENT = re.compile(r"//.*")
# Anywhere in the text: behind a stray line, a vector file must not pass for plain hex.
_START = re.compile(
    rf"(?mi)^[ \t>]*+(?:{MAGIC:08x}|{MASKS_MAGIC:08x})(?>(?:\s|>|//.*)+)(?:0*+\w?\b|\Z)"
)


def is_memh(text: str) -> bool:
    return _START.search(text) is not None


def write_memh(entries: Sequence[tuple[str, bytes]], magic: int = MAGIC) -> bytes:
    """Each entry is a title and a packet. An empty packet stands for no reply."""
    lines = [
        "// ibgold vectors. A packet's first byte is in bits 31:24 of its first word.",
        f"{magic:08x} // magic",
        f"{VERSION:08x} // format version",
        f"{len(entries):08x} // entries",
    ]
    for number, (title, packet) in enumerate(entries, start=1):
        lines += [f"// {number}: {ascii(title)[1:-1]}", f"{len(packet):08x} // {len(packet)} bytes"]
        words = packet + bytes(-len(packet) % 4)
        lines += [words[at : at + 32].hex(" ", -4) for at in range(0, len(words), 32)]
    return "\n".join([*lines, ""]).encode()


def read_memh(lines: Iterable[str], file: str) -> Iterator[Record]:
    """Packets keep their entry's number, so a reply has its request's. Raises ValueError."""
    words = _words(lines)

    def take() -> tuple[int, int]:
        if (word := next(words, None)) is None:
            raise ValueError("the vector file ends before its last entry")
        return word

    (line, magic), (_, version), (_, count) = take(), take(), take()
    if magic == MASKS_MAGIC:
        raise ValueError("it holds the masks of some vectors, and no packet")
    if magic != MAGIC:
        raise ValueError(f"line {line}: a vector file must start with {MAGIC:08x}")
    if version != VERSION:
        raise ValueError(f"vector format {version} is not one that this ibgold knows; upgrade it")
    for number in range(1, count + 1):
        line, size = take()
        data = b"".join(take()[1].to_bytes(4) for _ in range(0, min(size, MAX_PACKET_SIZE), 4))
        if size > MAX_PACKET_SIZE:
            raise ValueError(f"line {line}: an entry is longer than {MAX_PACKET_SIZE} bytes")
        if size == MAD_SIZE and starts_mad(data):
            yield replace(mad_record(data, file), number=number, line=line)
        elif size:
            yield Record(data[:size], file, number, line=line)
    if surplus := next(words, None):
        raise ValueError(f"line {surplus[0]}: words follow the last of the {count} entries")


def _words(lines: Iterable[str]) -> Iterator[tuple[int, int]]:
    for number, line in enumerate(lines, start=1):
        for word in _COMMENT.sub("", line).split():
            if not re.fullmatch(r"[0-9a-fA-F]{1,8}", word):
                raise ValueError(f"line {number}: {word[:20]!r} is not a 32-bit word in hex")
            yield number, int(word, 16)
