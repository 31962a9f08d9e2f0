"""Length and CRC rules.

When the size and PktLen disagree, neither can be trusted, but an ICRC can: 32 bits do not match
by chance. So find the ICRC first. What lies before it is the packet that the sender meant, and
PktLen and the bytes behind it are each judged against that.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ibgold.check.finding import Finding, finding, hexed
from ibgold.check.packet import rules
from ibgold.check.packet.crc_diagnosis import NOT_COMPUTED, Mistakes, explain_icrc, explain_vcrc
from ibgold.check.rule import Rule
from ibgold.mad.datagram import MAD_SIZE
from ibgold.mad.packet import GSI_QP
from ibgold.wire.crc import ICRC_SIZE, VCRC_SIZE, icrc, lpcrc, vcrc
from ibgold.wire.data_packet import (
    MAX_PKT_LEN,
    MIN_PKT_LEN,
    TRAILER_SIZE,
    DataPacket,
    stated_size,
    wire_size,
)
from ibgold.wire.headers import LNH, LRH
from ibgold.wire.link_packet import LinkPacket

_PKT_LEN = LRH.FIELDS["pkt_len"]
_KINDS = tuple(LNH)
_LEAST_SIZE = wire_size(MIN_PKT_LEN[LNH.LOCAL])
_COUNTS = "it counts 4-byte words from the LRH through the ICRC"
_ONE_OWNER = "Only the last stage before the cable may append one."


class Framing(NamedTuple):
    findings: list[Finding]
    body: bytes | None = None  # LRH to pad, if those bytes can be believed


def check_framing(packet: DataPacket) -> Framing:
    lrh, size = packet.lrh, len(packet)
    if not lrh:
        message = f"Only {size} bytes, which is less than an LRH."
        return Framing([finding(rules.LENGTH, message, size=size, actual=f"{size} bytes")])
    if lrh.lnh < LNH.LOCAL:
        return _check_raw(packet, lrh)
    is_in_range = MIN_PKT_LEN[_KINDS[lrh.lnh]] <= lrh.pkt_len <= MAX_PKT_LEN
    if is_in_range and size == wire_size(lrh.pkt_len) and not wrong_crc_rule(packet):
        return Framing([], packet[:-TRAILER_SIZE])
    at = _find_icrc(packet, lrh)
    if at is None:
        return _check_without_icrc(packet, lrh)

    body, sent = packet[:at], packet[at : at + ICRC_SIZE]
    mistakes = explain_icrc(body, sent)
    covered, tail = body + sent, packet[at + ICRC_SIZE :]
    if mistakes == (NOT_COMPUTED,) and _is_mad_without_icrc(covered):
        mistakes = None  # those zeros are the end of the MAD
    findings = list(_check_tail(covered, tail))
    # A PktLen that counts a faulty tail is part of that fault.
    if len(tail) == VCRC_SIZE or size != wire_size(lrh.pkt_len):
        findings += _check_pkt_len(lrh, len(covered))
    findings += _check_crcs(body, sent, mistakes, tail[:VCRC_SIZE] if _has_vcrc(tail) else None)
    return Framing(findings, None if mistakes is None or at % 4 else body)


def wrong_crc_rule(data: bytes) -> str:
    """The id of the rule for the first wrong CRC, in a packet with a BTH and the right size."""
    if len(data) < _LEAST_SIZE or not data[1] & LNH.LOCAL or len(data) != stated_size(data):
        return ""
    if data[-TRAILER_SIZE:-VCRC_SIZE] != icrc(data[:-TRAILER_SIZE]):
        return rules.ICRC.id
    return "" if data[-VCRC_SIZE:] == vcrc(data[:-VCRC_SIZE]) else rules.VCRC.id


def check_link_packet(data: bytes) -> list[Finding]:
    if len(data) != LinkPacket.SIZE:
        sizes = f"{LinkPacket.SIZE} bytes", f"{len(data)} bytes"
        message = f"A link packet is {sizes[0]} long, not {len(data)}."
        return [finding(rules.LENGTH, message, expected=sizes[0], actual=sizes[1])]
    covered, sent = data[:-VCRC_SIZE], data[-VCRC_SIZE:]
    mistakes = explain_vcrc(covered, sent, link_packet=True)
    if mistakes == ():
        return []
    return [wrong_crc(rules.LPCRC, len(covered), lpcrc(covered), sent, cause_of(mistakes))]


def _find_icrc(packet: DataPacket, lrh: LRH) -> int | None:
    size, by_pkt_len = len(packet), 4 * lrh.pkt_len - ICRC_SIZE

    def places(*offsets: int) -> Iterator[tuple[int, bytes, bytes]]:
        for at in dict.fromkeys(offsets):
            if LRH.SIZE <= at <= size - ICRC_SIZE:
                yield at, packet[:at], packet[at : at + ICRC_SIZE]

    near_the_end = range(size - 2 * TRAILER_SIZE, size)
    for at, body, sent in places(by_pkt_len, *near_the_end):
        if sent == icrc(body):
            return at
    if size == wire_size(lrh.pkt_len):
        return by_pkt_len if by_pkt_len >= LRH.SIZE else None
    for at, body, sent in places(by_pkt_len, size - TRAILER_SIZE):
        if explain_icrc(body, sent) not in (None, (NOT_COMPUTED,)):
            return at
    for at, body, sent in places(by_pkt_len):
        if packet.startswith(vcrc(body + sent), at + ICRC_SIZE):
            return at
    return None


def _check_raw(packet: DataPacket, lrh: LRH) -> Framing:
    covered, tail = packet[: 4 * lrh.pkt_len], packet[4 * lrh.pkt_len :]
    has_vcrc = len(tail) == VCRC_SIZE or tail.startswith(vcrc(covered))
    if len(covered) < LRH.SIZE or not has_vcrc:
        return Framing([_wrong_size(packet, lrh)])
    findings = [*_check_tail(covered, tail), *_check_pkt_len(lrh, len(covered))]
    mistakes = explain_vcrc(covered, sent := tail[:VCRC_SIZE])
    if mistakes != ():
        findings.append(
            wrong_crc(rules.VCRC, len(covered), vcrc(covered), sent, cause_of(mistakes))
        )
    return Framing(findings, None if mistakes is None else covered)


def _check_without_icrc(packet: DataPacket, lrh: LRH) -> Framing:
    short = wire_size(lrh.pkt_len) - len(packet)
    body, last = packet[:-VCRC_SIZE], packet[-VCRC_SIZE:]
    if short == TRAILER_SIZE:
        cause = (
            "ICRC and VCRC missing: the packet ends where they should start. "
            "It may have been captured before the stage that appends them."
        )
        return Framing([_wrong_size(packet, lrh, cause)], bytes(packet))
    if short == ICRC_SIZE and last in (vcrc(body), vcrc(body + icrc(body))):
        cause = f"ICRC missing: {hexed(icrc(body))} belongs between the pad and the VCRC."
        return Framing([_wrong_size(packet, lrh, cause)], body)
    if last == vcrc(body):
        cause = "The VCRC is right, so bytes were lost or added before the stage that appends it."
        return Framing([_wrong_size(packet, lrh, cause)])
    return Framing([_wrong_size(packet, lrh)])


def _wrong_size(packet: DataPacket, lrh: LRH, cause: str | None = None) -> Finding:
    size, declared = len(packet), wire_size(lrh.pkt_len)
    if size == declared:
        return next(_check_pkt_len(lrh, size - VCRC_SIZE))
    return finding(
        rules.LENGTH,
        f"The packet is {size} bytes long, but PktLen 0x{lrh.pkt_len:02X} means {declared}.",
        at=min(size, declared),
        size=abs(size - declared),
        expected=f"{declared} bytes",
        actual=f"{size} bytes",
        cause=cause,
    )


def _has_vcrc(tail: bytes) -> bool:
    """Whether the two bytes behind the ICRC were meant as the VCRC."""
    return len(tail) in (VCRC_SIZE, 2 * VCRC_SIZE)


def _check_tail(covered: bytes, tail: bytes) -> Iterator[Finding]:
    """Exactly one VCRC should follow `covered`."""
    if len(tail) == VCRC_SIZE:
        return
    right, last_word = len(covered) + VCRC_SIZE, covered[-ICRC_SIZE:]
    size, first, surplus = len(covered) + len(tail), tail[:VCRC_SIZE], tail[VCRC_SIZE:]
    rule, at, marked = rules.LENGTH, right, len(surplus)
    if len(tail) < VCRC_SIZE:
        at, marked = size, right - size
        cause = "VCRC missing: the packet ends too early. Its last beat holds two more bytes."
    elif cause := _second_vcrc(covered, first, surplus):
        rule = rules.DOUBLE_VCRC
    elif len(tail) == TRAILER_SIZE and tail[:ICRC_SIZE] in (last_word, icrc(covered)):
        at, marked = len(covered), ICRC_SIZE
        cause = f"ICRC doubled: a second one follows the first. {_ONE_OWNER}"
    elif surplus in (last_word + first, DataPacket.seal(covered + first)[-TRAILER_SIZE:]):
        cause = f"ICRC and VCRC doubled: a second trailer follows the first. {_ONE_OWNER}"
    else:
        cause = (
            "Bytes follow the end of the packet: the last beat's byte enables are too wide, "
            "or the dump shows whole bus words, or the next packet has run into this one."
        )
    yield finding(
        rule,
        f"The packet is {size} bytes long, and should be {right}.",
        at=at,
        size=marked,
        expected=hexed(last_word, vcrc(covered)),
        actual=hexed(last_word, first, surplus[:16]) + (" ..." if len(surplus) > 16 else ""),
        cause=cause,
    )


def _second_vcrc(covered: bytes, first: bytes, surplus: bytes) -> str:
    if len(surplus) != VCRC_SIZE:
        return ""
    if surplus == first:
        return f"VCRC doubled: the same two bytes are repeated. {_ONE_OWNER}"
    second = explain_vcrc(covered + first, surplus)
    if second == () or (second and second == explain_vcrc(covered, first)):
        return (
            "VCRC doubled: a later stage recomputed it over the packet and its VCRC, so a "
            f"check of the last two bytes still passes. {_ONE_OWNER}"
        )
    return ""


def _check_pkt_len(lrh: LRH, size: int) -> Iterator[Finding]:
    """`size` is that of the bytes from LRH through ICRC."""
    words, least = -(-size // 4), MIN_PKT_LEN[LNH(lrh.lnh)]
    if size % 4:
        yield finding(
            rules.LENGTH,
            f"The ICRC starts at byte {size - ICRC_SIZE}, which is not a multiple of 4.",
            at=size - ICRC_SIZE,
            size=ICRC_SIZE,
            expected=f"{wire_size(words)} bytes",
            actual=f"{size + VCRC_SIZE} bytes",
            cause="pad left out: PadCnt zero bytes must bring the payload to a whole word.",
        )
        return
    expected = f"0x{words:02X}"
    if lrh.pkt_len != words:
        message = f"PktLen is 0x{lrh.pkt_len:02X}, but the packet has {expected} words."
        slip = {
            words + 1: "PktLen counts the VCRC",
            words - 1: "PktLen omits the ICRC",
            words - 2: "PktLen omits the LRH",
            size: "PktLen counts bytes",
            size + VCRC_SIZE: "PktLen counts bytes",
        }.get(lrh.pkt_len, "PktLen is wrong")
        cause = f"{slip}: {_COUNTS}."
    elif not least <= words <= MAX_PKT_LEN:
        expected = f"0x{least:02X} to 0x{MAX_PKT_LEN:02X}"
        message = f"PktLen is 0x{words:02X}, outside the range for LNH {lrh.lnh}."
        cause = "The packet is too short for its headers, or too long for the largest MTU."
    else:
        return
    yield finding(
        rules.LENGTH,
        message,
        at=_PKT_LEN.span.start,
        size=2,
        expected=expected,
        actual=f"0x{lrh.pkt_len:02X}",
        cause=cause,
    )


def _check_crcs(
    body: bytes, sent_icrc: bytes, in_icrc: Mistakes | None, sent_vcrc: bytes | None
) -> Iterator[Finding]:
    covered, right_icrc = body + sent_icrc, icrc(body)
    in_vcrc: Mistakes | None = ()
    # A VCRC over the right ICRC or the right PktLen has no fault of its own.
    mended = (body + right_icrc, _with_right_pkt_len(covered))
    if sent_vcrc is not None and sent_vcrc not in map(vcrc, mended):
        in_vcrc = explain_vcrc(covered, sent_vcrc)

    if in_icrc != ():
        cause = cause_of(in_icrc)
        if in_icrc is None and in_vcrc != ():
            cause = (
                "Both CRCs fail and no known mistake explains the ICRC, so a byte most likely "
                "changed after they were computed: in the datapath, or in the capture."
            )
        elif in_icrc is None and _is_mad_without_icrc(covered):
            cause = "ICRC missing: the VCRC follows the MAD, and PktLen leaves no room between."
        elif in_vcrc == in_icrc:
            cause = f"{cause} The VCRC has the same mistake."
        yield wrong_crc(rules.ICRC, len(body), right_icrc, sent_icrc, cause)
    if sent_vcrc and in_icrc is not None and in_vcrc not in ((), in_icrc):
        yield wrong_crc(rules.VCRC, len(covered), vcrc(covered), sent_vcrc, cause_of(in_vcrc))


def _with_right_pkt_len(covered: bytes) -> bytes:
    data = bytearray(covered)
    _PKT_LEN.write(data, min(len(covered) // 4, MAX_PKT_LEN))
    return bytes(data)


def _is_mad_without_icrc(covered: bytes) -> bool:
    packet = DataPacket(covered + bytes(VCRC_SIZE))
    to_management = packet.bth is not None and packet.bth.dest_qp <= GSI_QP
    return to_management and len(packet.payload) == MAD_SIZE - ICRC_SIZE


def wrong_crc(rule: Rule, at: int, right: bytes, sent: bytes, cause: str | None) -> Finding:
    name = rule.id.removeprefix("crc.").upper()
    return finding(
        rule,
        f"The {name} is {hexed(sent)}, and should be {hexed(right)}.",
        at=at,
        size=len(sent),
        expected=hexed(right),
        actual=hexed(sent),
        cause=cause,
    )


def cause_of(mistakes: Mistakes | None) -> str | None:
    return "; ".join(mistakes) + "." if mistakes else None
