"""What shows that some bytes are a packet, where a file marks neither their bounds nor order."""

from collections.abc import Iterable
from typing import NamedTuple

from ibgold.capture import rules
from ibgold.check.finding import Finding, finding
from ibgold.wire.crc import ICRC_SIZE, VCRC_SIZE, icrc, vcrc
from ibgold.wire.data_packet import MAX_PKT_LEN, MIN_PKT_LEN, TRAILER_SIZE, stated_size
from ibgold.wire.headers import LNH, LRH
from ibgold.wire.link_packet import LinkPacket

SLACK = TRAILER_SIZE + 4  # the most that a known mistake adds to a packet or takes from it
Bytes = bytes | bytearray | memoryview


class Score(NamedTuple):
    """Of two readings of the same bytes, the higher is the true one."""

    proven: int = 0  # packets with a right CRC
    plausible: int = 0  # those with a sane LRH, and about its size


def starts_packet(start: Bytes) -> bool:
    """Whether it starts with a sane LRH."""
    if len(start) < LRH.SIZE or not start[1] & LNH.LOCAL:
        return False
    lrh = LRH.unpack(head := bytes(start[: LRH.SIZE]))
    sane = lrh.lver == 0 and lrh.dlid != 0
    return sane and MIN_PKT_LEN[LNH.LOCAL] - 1 <= lrh.pkt_len <= MAX_PKT_LEN and lrh.pack() == head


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


def is_second_vcrc(packet: bytes, spare: bytes) -> bool:
    return spare[:VCRC_SIZE] in (packet[-VCRC_SIZE:], vcrc(packet)) and any(packet[-VCRC_SIZE:])


def is_plausible(data: Bytes) -> bool:
    return starts_packet(data) and abs(len(data) - stated_size(data)) <= SLACK


def score(packets: Iterable[bytes]) -> Score:
    marks = [(has_valid_crc(each) or has_valid_icrc(each), is_plausible(each)) for each in packets]
    return Score(*map(sum, zip(*marks, strict=True)))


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
