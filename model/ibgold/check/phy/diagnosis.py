"""Names the mistake behind a corrupted training set or packet."""

from ibgold.check.finding import Finding, finding
from ibgold.check.phy import rules
from ibgold.wire.data_packet import stated_size
from ibgold.wire.link_packet import LinkPacket
from ibgold.wire.receiver import Framed, TrainingSet
from ibgold.wire.symbols import BAD, COM, LANE_NUMBERS, TS, TS_SIZE, K, name

_INVERTED = ("\xb5", "\xba")  # what D10.2 and D5.2 decode to with every bit inverted


def _shown(symbols: str) -> str:
    return " ".join(
        f"{ord(each):02X}" if ord(each) < K else "??" if each == BAD else name(each)
        for each in symbols
    )


def is_cut_short(event: TrainingSet, kind: TS) -> bool:
    """A timer may stop a transmitter in mid-set. With no flag for silence, the bus just stands."""
    return (
        all(
            kind.on_lane(lane).startswith(got.rstrip(got[-1]))
            for lane, got in enumerate(event.lanes)
        )
        and len({got[-1] for got in event.lanes}) == 1
    )


def explain_set(event: TrainingSet) -> Finding:
    kind = max(TS, key=lambda kind: event.lanes[0].count(kind.value))
    lane, got = next((n, got) for n, got in enumerate(event.lanes) if got != kind.on_lane(n))
    wanted, numbers = kind.on_lane(lane), "".join(each[1:2] for each in event.lanes)
    cause = None
    if got[2:] in (each * (TS_SIZE - 2) for each in _INVERTED):
        cause = f"Lane {lane} is inverted: swap its pair, or set the transceiver's polarity input."
    elif numbers == LANE_NUMBERS[::-1]:
        cause = "The lanes are in reverse order, on the board or in the map (see first_lane)."
    elif sorted(got) == sorted(wanted):
        cause = (
            "The symbols of each clock are in the wrong order, in the RTL or in the map "
            "(see first_byte)."
        )
    elif BAD in got:
        cause = rules.CODING.cause
    elif got[2:] in (each.value * (TS_SIZE - 2) for each in TS) and got[1] == wanted[1]:
        cause = "The lanes do not change from TS1 to TS2 together, or are too far skewed."
    return finding(
        rules.TRAINING_SET,
        f"A training set on lane {lane} is malformed.\n{_shown(got)}",
        expected=_shown(wanted),
        actual=_shown(got),
        cause=cause,
    )


def expected_size(packet: Framed) -> int:
    if packet.link_packet:
        return LinkPacket.SIZE
    return stated_size(packet.data)


def explain_end(packet: Framed) -> Finding:
    """For a packet that ended in neither EGP nor EBP."""
    size, stated = len(packet.data), expected_size(packet)
    if size >= stated >= LinkPacket.SIZE and (size > stated or packet.end != BAD):
        there = packet.data[stated:].decode("latin-1")[:1] or packet.end
        cause = "EGP was sent without its K flag." if there == "\xfd" else None
        message = f"A packet of {stated} bytes has no end delimiter."
        return finding(
            rules.DELIMITER, message, at=stated, expected="EGP", actual=name(there), cause=cause
        )
    if packet.end == BAD:
        return finding(rules.CODING, f"A packet has a coding error after {size} bytes.", at=size)
    what = "an ordered set" if packet.end == COM else name(packet.end)
    return finding(rules.DELIMITER, f"A packet is broken by {what} after {size} bytes.", at=size)
