"""The ICRC of a RoCEv2 frame, and the mistake behind a wrong one."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from ibgold.check.finding import Finding, finding
from ibgold.check.packet import rules
from ibgold.check.packet.crc_diagnosis import (
    PAD_LEFT_OUT,
    ZERO_MASKS,
    Mistakes,
    explain_crc32,
    mask_left_out,
)
from ibgold.check.packet.framing import cause_of, wrong_crc
from ibgold.wire import roce
from ibgold.wire.crc import ICRC_SIZE, crc32
from ibgold.wire.headers import BTH, LRH

_NO_LRH = b"\xff" * LRH.SIZE
_LRH_LEFT_OUT = "prefix left out: eight bytes of ones, in place of an LRH, go before the IP header"
_LRH_OF_ZEROS = "wrong prefix: the eight bytes before the IP header count as ones, not zeros"
_ETHERNET = "Ethernet header covered: eight bytes of ones go in its place"


def check_roce(frame: bytes) -> list[Finding]:
    parts = roce.locate(frame)
    if not parts:
        return []
    if not parts.has_room or parts.end > len(frame):
        size, held = parts.end - parts.ip, len(frame) - parts.ip
        problem = f"the frame holds {held}" if parts.has_room else "no BTH and ICRC fit in them"
        counts = "The IP length counts from the IP header through the ICRC."
        message = f"The IP header claims {size} bytes, and {problem}."
        return [finding(rules.LENGTH, message, at=parts.ip, size=6, cause=counts)]
    sent, masks = frame[parts.icrc : parts.end], roce.masks(frame, parts)
    right = crc32(_NO_LRH + _covered(frame, parts, masks.values()), 0).to_bytes(ICRC_SIZE, "little")
    if sent == right:
        return []
    cause = cause_of(explain_crc32(sent, _inputs(frame, parts)))
    return [wrong_crc(rules.ICRC, parts.icrc, right, sent, cause)]


def _covered(
    frame: bytes, parts: roce.Frame, masks: Iterable[dict[int, int]], *, ones: bool = True
) -> bytes:
    data = bytearray(frame)
    for mask in masks:
        for at, bits in mask.items():
            data[at] = data[at] | bits if ones else data[at] & ~bits
    return bytes(data[parts.ip : parts.icrc])


def _inputs(frame: bytes, parts: roce.Frame) -> Iterator[tuple[Mistakes, bytes]]:
    masks = roce.masks(frame, parts)
    right, pad = _covered(frame, parts, masks.values()), BTH.unpack(frame[parts.bth :]).pad_cnt
    yield (), _NO_LRH + right
    yield (PAD_LEFT_OUT,), _NO_LRH + right[: len(right) - pad]
    yield (_LRH_LEFT_OUT,), right
    yield (_LRH_OF_ZEROS,), bytes(LRH.SIZE) + right
    yield (_ETHERNET,), frame[: parts.ip] + right
    yield (ZERO_MASKS,), _NO_LRH + _covered(frame, parts, masks.values(), ones=False)
    for count in range(1, len(masks) + 1):
        for names in combinations(masks, count):
            kept = (mask for name, mask in masks.items() if name not in names)
            yield (mask_left_out(names),), _NO_LRH + _covered(frame, parts, kept)
