"""The envelope of a RoCE frame: its lengths, checksums and ICRC, and the mistake behind each."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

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
from ibgold.wire.roce import NO_LRH, Frame

_FCS_SIZE = 4
_LRH_LEFT_OUT = "prefix left out: eight bytes of ones, in place of an LRH, go before the IP header"
_LRH_OF_ZEROS = "wrong prefix: the eight bytes before the IP header count as ones, not zeros"
_ETHERNET = "Ethernet header covered: eight bytes of ones go in its place"
_BEFORE_APPENDED = (
    "computed too early: the lengths did not yet count the ICRC's own four bytes. The ICRC "
    "covers each length as it is sent."
)
_UNKNOWN = (
    "No known mistake gives this value. The ICRC also covers the IP addresses, the IP "
    "identification and the UDP ports, so NAT or any later stage that rewrites one breaks it."
)


class _Length(NamedTuple):
    """A 16-bit field that counts the bytes from `start` through the ICRC."""

    name: str
    at: int
    start: int
    counted: str

    def read(self, frame: bytes) -> int:
        return int.from_bytes(frame[self.at : self.at + 2])

    def end(self, frame: bytes) -> int:
        return self.start + self.read(frame)


def check_roce(frame: bytes, *, diagnose: bool = True) -> list[Finding]:
    """Without `diagnose`, it does not search for the mistake behind a wrong ICRC."""
    stated = roce.locate(frame)
    if not stated:
        return []
    parts = _true_extent(frame, stated)
    if not parts.fits(len(frame)):
        size, held = parts.end - parts.ip, len(frame) - parts.ip
        problem = f"the frame holds {held}" if parts.has_room else "no BTH and ICRC fit in them"
        length = _lengths(parts)[0]
        message = f"The {'GRH' if parts.is_v1 else 'IP header'} claims {size} bytes, and {problem}."
        return [finding(rules.LENGTH, message, at=length.at, size=2, cause=_counts(length))]
    found = list(_check_lengths(frame, parts))
    if not roce.has_valid_icrc(frame, parts):
        sent = frame[parts.icrc : parts.end]
        cause = _explain(frame, parts) if diagnose else None
        # A length that is corrected after the ICRC was computed is one fault, and not two.
        if not found or (cause != _UNKNOWN and not _is_too_early(cause)):
            found.append(wrong_crc(rules.ICRC, parts.icrc, roce.icrc(frame, parts), sent, cause))
    return found + list(_check_checksums(frame, parts, is_whole=not found))


def _lengths(parts: Frame) -> list[_Length]:
    ip, udp = parts.ip, parts.udp
    if parts.is_v1:
        return [_Length("GRH.PayLen", ip + 4, udp, "the BTH")]
    if parts.is_ipv4:
        outer = _Length("The IP length", ip + 2, ip, "the IP header")
    else:
        outer = _Length("The IP length", ip + 4, udp, "the UDP header")
    return [outer, _Length("The UDP length", udp + 4, udp, "the UDP header")]


def _counts(length: _Length) -> str:
    return f"{length.name} counts from the start of {length.counted} through the ICRC."


def _true_extent(frame: bytes, stated: Frame) -> Frame:
    """Where the lengths and the frame's size disagree, a right ICRC shows which is true."""
    ends = [each.end(frame) for each in _lengths(stated)]
    tried = [stated._replace(end=end) for end in (*ends, len(frame), len(frame) - _FCS_SIZE)]
    for parts in dict.fromkeys(tried):
        if roce.has_valid_icrc(frame, parts):
            return parts
    # The ICRC may have been computed with the lengths as they should be.
    for parts in dict.fromkeys(each for each in tried if each.fits(len(frame))):
        if roce.has_valid_icrc(_with_lengths(frame, parts, parts.end), parts):
            return parts
    return next((it for it in tried[:-2] if it.end == len(frame) and it.has_room), stated)


def _with_lengths(frame: bytes, parts: Frame, end: int) -> bytes:
    data = bytearray(frame)
    for each in _lengths(parts):
        data[each.at : each.at + 2] = ((end - each.start) & 0xFFFF).to_bytes(2)
    return bytes(data)


def _check_lengths(frame: bytes, parts: Frame) -> Iterator[Finding]:
    wrong = [each for each in _lengths(parts) if each.end(frame) != parts.end]
    if wrong:
        first, sentences = wrong[0], []
        for each in wrong:
            right = parts.end - each.start
            sentences.append(f"{each.name} is {each.read(frame)}, and should be {right}.")
        is_icrc = first.end(frame) == parts.icrc
        yield finding(
            rules.LENGTH,
            " ".join(sentences),
            at=first.at,
            size=2,
            expected=str(parts.end - first.start),
            actual=str(first.read(frame)),
            cause="The ICRC's four bytes are left out. " * is_icrc + _counts(first),
        )
    elif odd := (parts.icrc - parts.bth) % 4:
        message = f"There are {parts.icrc - parts.bth} bytes from the BTH to the ICRC."
        cause = f"They must be a multiple of 4: add {4 - odd} of pad, and give that in PadCnt."
        yield finding(rules.LENGTH, message, at=parts.icrc, size=ICRC_SIZE, cause=cause)


def _check_checksums(frame: bytes, parts: Frame, *, is_whole: bool) -> Iterator[Finding]:
    ip, udp = parts.ip, parts.udp
    if parts.is_ipv4 and roce.checksum(frame[ip:udp]):
        right = roce.checksum(frame[ip : ip + 10] + frame[ip + 12 : udp])
        yield _wrong_checksum("IP", frame, ip + 10, right)
    if is_whole and not parts.is_v1 and any(frame[udp + 6 : udp + 8]):
        hosts = frame[ip + 12 : ip + 20] if parts.is_ipv4 else frame[ip + 8 : udp]
        header = hosts + roce.UDP_PROTOCOL.to_bytes(2) + frame[udp + 4 : udp + 6]
        if roce.checksum(header + frame[udp : parts.end]):
            right = roce.checksum(header + frame[udp : udp + 6] + frame[parts.bth : parts.end])
            cause = "Send 0, as adapters do. Any other value must also cover the ICRC."
            yield _wrong_checksum("UDP", frame, udp + 6, right or 0xFFFF, cause)


def _wrong_checksum(name: str, frame: bytes, at: int, right: int, cause: str = "") -> Finding:
    expected, actual = f"0x{right:04X}", f"0x{int.from_bytes(frame[at : at + 2]):04X}"
    message = f"The {name} checksum is {actual}, and should be {expected}."
    return finding(
        rules.CHECKSUM, message, at=at, size=2, expected=expected, actual=actual, cause=cause
    )


def _is_too_early(cause: str | None) -> bool:
    return not cause or cause.startswith("computed too early")


def _explain(frame: bytes, parts: Frame) -> str:
    sent = frame[parts.icrc : parts.end]
    if roce.has_valid_icrc(_with_lengths(frame, parts, parts.icrc), parts):
        return _BEFORE_APPENDED
    if names := _fields_that_were_zero(frame, parts):
        return (
            f"computed too early: the CRC took zeros for {' and '.join(names)}, which a later "
            "stage filled in. Compute the ICRC last."
        )
    return cause_of(explain_crc32(sent, _inputs(frame, parts))) or _UNKNOWN


def _fields_that_were_zero(frame: bytes, parts: Frame) -> tuple[str, ...]:
    """The fewest fields that give the ICRC as sent, if they are taken as zeros."""
    ip, udp, bth = parts.ip, parts.udp, parts.bth
    fields = {it.name.replace("The", "the"): (it.at, 2) for it in _lengths(parts)}
    if parts.is_ipv4:
        fields |= {"the IP identification": (ip + 4, 2), "the IP flags": (ip + 6, 2)}
        fields |= {"the source address": (ip + 12, 4), "the destination address": (ip + 16, 4)}
    else:
        fields |= {"the source address": (ip + 8, 16), "the destination address": (ip + 24, 16)}
    if not parts.is_v1:
        fields |= {"the UDP source port": (udp, 2)}
    fields |= {"BTH.P_Key": (bth + 2, 2), "BTH.DestQP": (bth + 5, 3), "BTH.PSN": (bth + 9, 3)}
    right = NO_LRH + roce.covered(frame, parts, roce.masks(parts).values())
    whole = crc32(right, 0)
    # A CRC is linear, so the effects of several fields add up.
    effects = {}
    for name, (at, size) in fields.items():
        at += LRH.SIZE - ip
        effects[name] = whole ^ crc32(right[:at] + bytes(size) + right[at + size :], 0)
    wanted = whole ^ int.from_bytes(frame[parts.icrc : parts.end], "little")
    for count in range(1, len(effects) + 1):
        for names in combinations(effects, count):
            total = 0
            for name in names:
                total ^= effects[name]
            if total == wanted:
                return names
    return ()


def _inputs(frame: bytes, parts: Frame) -> Iterator[tuple[Mistakes, bytes]]:
    masks = roce.masks(parts)
    right, pad = roce.covered(frame, parts, masks.values()), BTH.unpack(frame, parts.bth).pad_cnt
    yield (), NO_LRH + right
    yield (PAD_LEFT_OUT,), NO_LRH + right[: len(right) - pad]
    yield (_LRH_LEFT_OUT,), right
    yield (_LRH_OF_ZEROS,), bytes(LRH.SIZE) + right
    yield (_ETHERNET,), frame[: parts.ip] + right
    yield (ZERO_MASKS,), NO_LRH + roce.covered(frame, parts, masks.values(), ones=False)
    for count in range(1, len(masks) + 1):
        for names in combinations(masks, count):
            kept = (mask for name, mask in masks.items() if name not in names)
            yield (mask_left_out(names),), NO_LRH + roce.covered(frame, parts, kept)
