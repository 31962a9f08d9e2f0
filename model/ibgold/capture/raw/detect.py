"""What shows that some bytes are a packet, where a file marks neither their bounds nor order."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ibgold.capture import rules
from ibgold.check.finding import Finding, finding
from ibgold.wire import roce
from ibgold.wire.crc import ICRC_SIZE, VCRC_SIZE, icrc, vcrc
from ibgold.wire.data_packet import MAX_PKT_LEN, MIN_PKT_LEN, TRAILER_SIZE, stated_size
from ibgold.wire.headers import GRH, LNH, LRH
from ibgold.wire.link_packet import LinkPacket

SLACK = TRAILER_SIZE + 4  # the most that a known mistake adds to a packet or takes from it
NEAREST_FIRST = sorted(range(-SLACK, SLACK + 1), key=abs)
Bytes = bytes | bytearray | memoryview


def _one_of(values: Iterable[int]) -> bytes:
    return b"[%s]" % re.escape(bytes(values))


# LVer 0, a transport header, a DLID, no reserved bit, and a PktLen that is possible or nearly so.
LRH_START = re.compile(
    b"(?=%s%s(?!\0\0)..(?:\0%s|%s.|%s%s)..)"
    % (
        _one_of(range(0, 256, 16)),
        _one_of(sl << 4 | lnh for sl in range(16) for lnh in (LNH.LOCAL, LNH.GLOBAL)),
        _one_of(range(MIN_PKT_LEN[LNH.LOCAL] - 1, 256)),
        _one_of(range(1, MAX_PKT_LEN >> 8)),
        _one_of([MAX_PKT_LEN >> 8]),
        _one_of(range((MAX_PKT_LEN & 0xFF) + 1)),
    ),
    re.DOTALL,
)


class Score(NamedTuple):
    """Of two readings of the same bytes, the higher is the true one."""

    proven: int = 0  # packets with a right CRC
    plausible: int = 0  # those with a plausible LRH, and about its size


def starts_packet(start: Bytes) -> bool:
    """Whether it starts with a plausible LRH."""
    return LRH_START.match(start) is not None


def starts_headers(start: bytes) -> bool:
    """Whether a plausible BTH follows a plausible LRH: TVer 0, and no reserved bit set."""
    if not starts_packet(start):
        return False
    has_grh = start[1] & 3 == LNH.GLOBAL
    bth = start[LRH.SIZE + (GRH.SIZE if has_grh else 0) :]
    if has_grh and start[LRH.SIZE : LRH.SIZE + 1] and start[LRH.SIZE] >> 4 != 6:
        return False
    return len(bth) > 8 and not (bth[1] & 0x0F or bth[4] & 0x3F or bth[8] & 0x7F) and any(bth[2:4])


def ends_in_crc(data: bytes) -> bool:
    return data[-VCRC_SIZE:] == vcrc(data[:-VCRC_SIZE])


def has_valid_icrc(data: bytes) -> bool:
    """Whether it ends in its ICRC and a VCRC, whatever its LRH says."""
    return len(data) > LRH.SIZE and data[-TRAILER_SIZE:-VCRC_SIZE] == icrc(data[:-TRAILER_SIZE])


def starts_link_packet(start: Bytes) -> bool:
    """Only Op 0 and 1 exist, which helps 16 bits of CRC not to match by chance."""
    head = bytes(start[: LinkPacket.SIZE])
    return len(head) == LinkPacket.SIZE and head[0] < 0x20 and ends_in_crc(head)


def has_valid_crc(start: Bytes) -> bool:
    """Whether it starts with a packet that has a right CRC where its PktLen says."""
    if not starts_packet(start):
        return starts_link_packet(start)
    size = stated_size(start)
    data, at = bytes(start[:size]), size - TRAILER_SIZE
    if data[at : at + ICRC_SIZE] == icrc(data[:at]) or (len(data) == size and ends_in_crc(data)):
        return True
    return starts_link_packet(start)


def is_plausible(data: Bytes) -> bool:
    return starts_packet(data) and abs(len(data) - stated_size(data)) <= SLACK


def is_network_traffic(data: bytes) -> bool:
    """Whether it is an Ethernet frame or an IP packet, and no InfiniBand packet that looks so."""
    return roce.is_network_traffic(data) and not has_valid_crc(data)


def score(packets: Iterable[bytes]) -> Score:
    return Score(*map(sum, zip(*map(_score, packets), strict=True)))


def _score(data: bytes) -> Score:
    if is_network_traffic(data):
        parts = roce.locate(data)
        return Score(bool(parts and roce.has_valid_icrc(data, parts)), True)
    return Score(has_valid_crc(data) or has_valid_icrc(data), is_plausible(data))


def swapped(data: bytes, word: int) -> bytes:
    """With the bytes of each word in the other order. A short last word is one too."""
    whole = len(data) - len(data) % word
    out = bytearray(whole)
    for lane in range(word):
        out[lane::word] = data[word - 1 - lane : whole : word]
    return bytes(out) + data[whole:][::-1]


def order_note(order: str, best: Score) -> Finding:
    why = "do the CRCs come right" if best.proven else "does an LRH make sense"
    return finding(rules.BYTE_ORDER, f"The bytes were read {order}: only then {why}.")


def swap_note(word: int, best: Score) -> Finding:
    return order_note(f"with each {8 * word}-bit word's least significant byte first", best)
