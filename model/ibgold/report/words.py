"""Phrases that the reports share."""

from ibgold.check.finding import Record
from ibgold.mad.datagram import DirectedSMP
from ibgold.mad.packet import Packet
from ibgold.wire.headers import PERMISSIVE_LID


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would obey."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def summary(record: Record) -> str:
    return "link packet" if record.link_packet else str(Packet(record.data))


def sender(record: Record) -> str:
    """Who sent a packet, as far as the packet itself tells."""
    packet = Packet(record.data)
    if record.link_packet or not packet.lrh:
        return "unknown"
    if packet.lrh.slid == PERMISSIVE_LID and isinstance(packet.smp, DirectedSMP):
        return "SMA" if packet.smp.direction else "SM"
    return f"LID 0x{packet.lrh.slid:04X}"
