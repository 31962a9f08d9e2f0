"""The one checker that captures, simulations and programs all feed, a packet at a time."""

from collections import Counter
from typing import NamedTuple

from ibgold.check import capture_rules
from ibgold.check.finding import Finding, downgrade_to_warning, finding
from ibgold.check.packet import rules
from ibgold.check.packet.framing import check_framing, check_link_packet, wrong_crc_rule
from ibgold.check.packet.headers import Identity, check_headers, check_link_header
from ibgold.check.record import Form, Found, Record
from ibgold.check.rule import RULES, Severity
from ibgold.mad.packet import Packet
from ibgold.wire.headers import LNH, LRH
from ibgold.wire.link_packet import LinkPacket

MAX_FINDINGS = 10_000  # those beyond are counted, and the first few of each rule are still kept
_KEPT_OF_EACH = 100
_LENGTH_RULES = (rules.LENGTH.id, rules.DOUBLE_VCRC.id)
FRAMING_RULES = (rules.ICRC.id, rules.VCRC.id, *_LENGTH_RULES)
FRAMING_FAULTS = {*FRAMING_RULES, rules.LPCRC.id}
_UNDIAGNOSED = {rule.id: finding(rule, rule.meaning) for rule in (rules.ICRC, rules.VCRC)}
_OFFLOADED = "It is harmless only if a stage behind this tap fills it in."
_ROCE, _SRP, _MAD = Form.ROCE, Form.SRP, Form.MAD


class NotChecked(NamedTuple):
    record: Record
    rules: tuple[str, ...]
    reason: str


class Checker:
    """Collects the findings of many packets. `identity` is the stated part of [device]."""

    def __init__(self, identity: Identity | None = None) -> None:
        self.identity = identity or {}
        self.packets = 0
        self.misframed = 0  # the packets whose length or CRC is wrong
        self.unframed = 0  # those whose CRCs could not be checked
        self.findings: list[Found] = []
        self.not_checked: list[NotChecked] = []
        self.tally: Counter[tuple[str, Severity]] = Counter()  # by rule, kept or not
        self.reasons: Counter[str] = Counter()  # the same for `not_checked`

    def feed(self, record: Record) -> list[Finding]:
        found = list(record.remarks)
        if record.number:
            self.packets += 1
            found += self._in_context(record, self._check(record))
        for each in found:
            self.add(record, each)
        return found

    def add(self, record: Record, found: Finding) -> None:
        key = found.rule, found.severity
        self.tally[key] += 1
        if len(self.findings) < MAX_FINDINGS or self.tally[key] <= _KEPT_OF_EACH:
            self.findings.append((record, found))

    def skip(self, record: Record, skipped: tuple[str, ...], reason: str) -> None:
        self.reasons[reason] += 1
        if len(self.not_checked) < MAX_FINDINGS or self.reasons[reason] <= _KEPT_OF_EACH:
            self.not_checked.append(NotChecked(record, skipped, reason))

    def counts(self) -> Counter[Severity]:
        counts: Counter[Severity] = Counter()
        for (_, severity), count in self.tally.items():
            counts[severity] += count
        return counts

    @property
    def omitted(self) -> int:
        """The findings that were counted and not kept."""
        return self.tally.total() - len(self.findings)

    def passed(self, *, strict: bool = False) -> bool:
        counts = self.counts()
        return not (counts[Severity.VIOLATION] or (strict and counts[Severity.WARNING]))

    def _in_context(self, record: Record, found: list[Finding]) -> list[Finding]:
        """Downgrade findings in injected packets, and in packets that end in EBP."""
        for each in found:
            if each.rule in FRAMING_FAULTS:
                self.misframed += 1
                break
        if record.tap.is_stimulus:
            faults = [each.rule for each in found if each.severity != Severity.NOTE]
            message = f"The bench broke {', '.join(faults)} on purpose."
            return [finding(capture_rules.ON_PURPOSE, message)] if faults else found
        if record.bad:
            found = [downgrade_to_warning(each, "The packet is marked as bad.") for each in found]
            return [finding(capture_rules.BAD_END, "The packet is marked as bad."), *found]
        return found

    def _check(self, record: Record) -> list[Finding]:
        data, form = record.data, record.tap.form
        if record.cut_off:
            self._unframed(record, "the packet is cut off, so no rule was checked", tuple(RULES))
            message = f"The capture holds only {len(data)} bytes of this packet."
            # The reader's own finding says why, if it has one.
            return [] if record.remarks else [finding(capture_rules.CUT_OFF, message, at=len(data))]
        if record.link_packet:
            return check_link_packet(data) or list(check_link_header(data))
        if form is _ROCE:
            return self._check_roce(record)
        if form is _SRP:
            from ibgold.check.srp.command import check_command

            self.unframed += 1
            return check_command(data)
        if len(self.findings) >= MAX_FINDINGS and (counted := self._undiagnosed(record)):
            return [counted]
        packet = Packet.of(data)
        if form is _MAD:
            self._unframed(record, "the file holds neither a packet's length nor its CRCs")
            return list(check_headers(packet, self.identity))
        if (given := record.abridged_at) is not None:
            self._unframed(
                record, "the packet is abridged, so its length and CRCs were not checked"
            )
            message = f"The text is abridged after {given} bytes; the rest was filled with zeros."
            note = finding(capture_rules.ABRIDGED, message, at=given)
            return [note, *self._check_start(packet, given)]
        if record.is_inexact:
            reason = "nothing but PktLen tells where in its last word the packet ends"
            self.skip(record, _LENGTH_RULES, reason)

        findings, body = check_framing(packet)
        if body is None:
            return findings
        if findings and LRH.unpack(body).lnh >= LNH.LOCAL:
            packet = Packet.seal(body)
        return findings + list(check_headers(packet, self.identity))

    def _check_roce(self, record: Record) -> list[Finding]:
        from ibgold.check.packet.roce import check_roce  # most captures need none of it

        is_full = len(self.findings) >= MAX_FINDINGS
        is_kept = not is_full or self.tally[rules.ICRC.id, Severity.VIOLATION] < _KEPT_OF_EACH
        found = check_roce(record.data, diagnose=is_kept)
        if record.tap.is_bench:
            return found
        return [
            downgrade_to_warning(each, _OFFLOADED) if each.rule == rules.CHECKSUM.id else each
            for each in found
        ]

    def _undiagnosed(self, record: Record) -> Finding | None:
        """A wrong CRC whose finding will not be kept is only counted, since a diagnosis is slow."""
        if record.bad or record.is_inexact or record.abridged_at or record.tap.is_bench:
            return None
        found = _UNDIAGNOSED.get(wrong_crc_rule(record.data))
        return found if found and self.tally[found.rule, found.severity] >= _KEPT_OF_EACH else None

    def _unframed(self, record: Record, reason: str, lost: tuple[str, ...] = FRAMING_RULES) -> None:
        self.unframed += 1
        self.skip(record, lost, reason)

    def _check_start(self, packet: Packet, given: int) -> list[Finding]:
        """Keep only the findings that do not depend on the bytes which the reader filled in."""
        other = Packet(packet[:given].ljust(len(packet), b"\1"))
        either_way = list(check_headers(other, self.identity))
        return [
            each
            for each in check_headers(packet, self.identity)
            if each in either_way and each.offset + each._marked <= given
        ]


def check_packet(data: bytes) -> list[Finding]:
    """Every finding for one data packet, LRH to VCRC, or one LinkPacket. Any bytes will do."""
    return Checker().feed(Record(bytes(data), link_packet=isinstance(data, LinkPacket)))
