"""The one checker that captures, simulations and programs all feed."""

from collections import Counter
from typing import NamedTuple

from ibgold.check import rules
from ibgold.check.finding import Finding, Record, finding
from ibgold.check.framing import check_framing, check_link_packet
from ibgold.check.headers import Identity, check_headers, check_link_header
from ibgold.check.rule import RULES, Severity
from ibgold.mad.packet import Packet
from ibgold.wire.headers import LNH, LRH
from ibgold.wire.link_packet import LinkPacket

_FRAMING_RULES = (rules.ICRC.id, rules.VCRC.id, rules.LENGTH.id, rules.DOUBLE_VCRC.id)


class NotChecked(NamedTuple):
    record: Record
    rules: tuple[str, ...]
    reason: str


class Checker:
    """Collects the findings of many packets. `identity` is the stated part of [device]."""

    def __init__(self, identity: Identity | None = None) -> None:
        self._identity = identity or {}
        self.packets = 0
        self.findings: list[tuple[Record, Finding]] = []
        self.not_checked: list[NotChecked] = []

    def feed(self, record: Record) -> list[Finding]:
        found = self._check(record)
        self.packets += 1
        self.findings += [(record, each) for each in found]
        return found

    def counts(self) -> Counter[Severity]:
        return Counter(each.severity for _, each in self.findings)

    def passed(self, *, strict: bool = False) -> bool:
        counts = self.counts()
        return not (counts[Severity.VIOLATION] or (strict and counts[Severity.WARNING]))

    def _check(self, record: Record) -> list[Finding]:
        data = record.data
        if record.cut_off:
            reason = "the packet is cut off, so no rule was checked"
            self.not_checked.append(NotChecked(record, tuple(RULES), reason))
            message = f"The capture holds only the first {len(data)} bytes of this packet."
            return [finding(rules.CUT_OFF, message, at=len(data))]
        if record.link_packet:
            return check_link_packet(data) or list(check_link_header(data))
        packet = Packet(data)
        if (given := record.abridged_at) is not None:
            reason = "the packet is abridged, so its length and CRCs were not checked"
            self.not_checked.append(NotChecked(record, _FRAMING_RULES, reason))
            message = f"The text is abridged after {given} bytes; the rest was filled with zeros."
            note = finding(rules.ABRIDGED, message, at=given)
            return [note, *self._check_start(packet, given)]

        findings, body = check_framing(packet)
        if body is None:
            return findings
        if findings and LRH.unpack(body).lnh >= LNH.LOCAL:
            packet = Packet.seal(body)
        return findings + list(check_headers(packet, self._identity))

    def _check_start(self, packet: Packet, given: int) -> list[Finding]:
        """Bytes that the reader made up are no evidence, so a finding must survive other ones."""
        other = Packet(packet[:given].ljust(len(packet), b"\1"))
        either_way = list(check_headers(other, self._identity))
        return [
            each
            for each in check_headers(packet, self._identity)
            if each in either_way and each.offset + each._marked <= given
        ]


def check_packet(data: bytes) -> list[Finding]:
    """Every finding for one data packet, LRH to VCRC, or one LinkPacket. Any bytes will do."""
    return Checker().feed(Record(bytes(data), link_packet=isinstance(data, LinkPacket)))
