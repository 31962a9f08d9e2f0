"""Phrases that the reports share."""

from ibgold.check.record import Form, Record
from ibgold.mad.datagram import DirectedSMP
from ibgold.mad.packet import Packet
from ibgold.wire import roce
from ibgold.wire.headers import BTH, PERMISSIVE_LID


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def duration(nanoseconds: int) -> str:
    """Virtual time runs to seconds, and a simulator's seldom to 10 ms."""
    if nanoseconds < 10_000_000:
        return f"{nanoseconds / 1e3:.3f} us"
    return f"{nanoseconds / 1e6:.3f} ms"


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would obey."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def summary(record: Record) -> str:
    if record.tap.form is Form.SRP:
        from ibgold.srp import Command

        return str(Command(record.data))
    if record.tap.form is Form.ROCE:
        return _frame_summary(record.data)
    if record.link_packet:
        return "link packet"
    return str(Packet(record.data)) if record.number else ""


def _frame_summary(frame: bytes) -> str:
    if not (parts := roce.locate(frame)):
        return "frame that is not RoCE"
    version = "RoCEv1" if parts.is_v1 else "RoCEv2"
    if native := roce.as_native(frame):
        return f"{version}, {Packet(native)}"
    start = frame[parts.bth :]
    return f"{version}, OpCode {BTH.FIELDS['opcode'].text(start[0]) if start else 'missing'}"


def moment(record: Record) -> str:
    """When, in the terms of the tool that made the capture."""
    if record.sample is not None:
        return f"{record.tap.counts} {record.sample}"
    return f"{record.time} ns" if record.time is not None and record.tap.is_simulated else ""


def sender(record: Record) -> str:
    """Who sent a packet, as far as the packet itself tells."""
    if record.tap.form is Form.ROCE and (parts := roce.locate(record.data)):
        return roce.show_address(roce.addresses(record.data, parts)[0])
    packet = Packet(record.data)
    if record.link_packet or not packet.lrh or record.tap.form in (Form.ROCE, Form.SRP):
        return "unknown"
    if packet.lrh.slid == PERMISSIVE_LID and isinstance(packet.smp, DirectedSMP):
        return "SMA" if packet.smp.direction else "SM"
    return f"LID 0x{packet.lrh.slid:04X}"
