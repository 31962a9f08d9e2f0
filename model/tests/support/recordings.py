"""Plain pcaps of Ethernet frames. ibgold's own reader would leave ARP out."""

import gzip
import struct

from support.specimens import DATA

FOLDER = DATA / "interop"
RECORD = struct.Struct("<IIII")


def pcap_of(frames):
    """Each frame comes with its time, in ns."""
    header = struct.pack("<IHHIIII", 0xA1B23C4D, 2, 4, 0, 0, 0xFFFF, 1)
    records = (RECORD.pack(*divmod(at, 10**9), len(it), len(it)) + it for at, it in frames)
    return gzip.compress(header + b"".join(records), mtime=0)


def frames_in(path):
    content, at = gzip.decompress(path.read_bytes()), 24
    while at < len(content):
        seconds, ticks, size, _ = RECORD.unpack_from(content, at)
        at += RECORD.size + size
        yield seconds * 10**9 + ticks, content[at - size : at]
