"""Follows the conversation in one capture, and hands each packet to the rules that it concerns."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ibgold.check.checker import FRAMING_RULES, Checker
from ibgold.check.connections import ConnectionMonitor
from ibgold.check.finding import Finding, finding
from ibgold.check.link import rules as link_rules
from ibgold.check.link.monitor import LinkMonitor
from ibgold.check.offline import rules as offline_rules
from ibgold.check.offline.cache import Compare
from ibgold.check.offline.head import ADJACENT, TID_SIZE, TRANSACTION, MadHead
from ibgold.check.offline.ports import Ports
from ibgold.check.offline.progress import Progress, Stage, shown_by
from ibgold.check.offline.transactions import Transactions
from ibgold.check.offline.upper import UpperMonitor
from ibgold.check.packet.framing import check_link_packet
from ibgold.check.packet.headers import check_link_header
from ibgold.check.record import Form, Record
from ibgold.check.rule import Severity
from ibgold.check.sma import rules
from ibgold.check.sma.reply import DATA
from ibgold.check.sma.traps import IN_FLIGHT, TrapMonitor
from ibgold.endpoint.keys import FULL_MEMBER
from ibgold.endpoint.link.checks import check_frame
from ibgold.mad.datagram import MadHeader, Method, MgmtClass
from ibgold.mad.notice import KeyViolation, Notice, Trap
from ibgold.mad.packet import MAD_AT, METHOD_AT, PACKET_SIZE, Packet
from ibgold.wire.headers import LRH, MANAGEMENT_VL, MULTICAST_LIDS
from ibgold.wire.link_packet import FlowControl

CLOCK_JITTER = 1_000_000  # ns; a longer step back in time is the joint between two captures

_BARE_MAD, _NOT_FOLLOWED = Form.MAD, (Form.ROCE, Form.SRP)
_IN_SOFTWARE = 1_000_000  # ns: a host's agent, or its clock, may lag by this much
_PAIRING_RULES = tuple(rule.id for rule in (rules.NO_REPLY, rules.ECHO, rules.READ_BACK))
_CREDIT_RULES = tuple(
    rule.id for rule in (link_rules.OVERSPENT, link_rules.STALLED, link_rules.UPDATE)
)
_TIMED_RULES = (rules.TRAP_RATE.id, rules.LEASE.id)
_ABOUT_THE_DEVICE = (rules.NO_REPLY.id, rules.LENIENT.id, rules.LEASE.id)
_CLASS_AT = MAD_AT + MadHeader.FIELDS["mgmt_class"].span.start
_SMP_CLASSES = (MgmtClass.SUBN_LID_ROUTED, MgmtClass.SUBN_DIRECTED_ROUTE)
_DLID = LRH.FIELDS["dlid"].span
_SEND, _TRAP_REPRESS, _ACTIVE = Method.SEND, Method.TRAP_REPRESS, Stage.ACTIVE


class CaptureDispatcher:
    """`first` is the capture's first packet. With no `scale`, that of a simulation is unknown."""

    def __init__(
        self,
        checker: Checker,
        first: Record,
        scale: int | None,
        compare: Compare | None,
        *,
        fast: bool,
    ) -> None:
        if first.time is None:
            scale = None
        elif not first.tap.is_simulated:
            scale = 1
        self.progress = Progress()
        self.ports, self.link = Ports(scale), LinkMonitor()
        self.upper = UpperMonitor(self._report)
        self.connections = ConnectionMonitor(self._report, checker.skip, fast=fast)
        self._checker, self._has_timers = checker, scale is not None
        self._transactions = Transactions(self.ports, self._report, compare)
        self._transactions.is_two_sided = first.tap.sees_all
        self._first_mad: Record | None = None
        self._first_update: Record | None = None
        self._smps = 0

    def follow(self, records: Iterable[Record]) -> Record:
        """Check every record, of which there is at least one, and return the last."""
        now = 0
        for record in records:
            time = record.time or now
            if record.after_gap or now - time > CLOCK_JITTER:
                self.gap()
            now = time
            self.see(record, self._checker.feed(record))
        return self.last(record, now)

    @staticmethod
    def last(record: Record, now: int) -> Record:
        """A reader's closing remark has no time, so it gets that of the last packet."""
        return record if record.time or not now else replace(record, time=now)

    def see(self, record: Record, found: Sequence[Finding]) -> None:
        """Any packet, with what the checker found in it."""
        data = record.data
        is_frame = record.tap.form is Form.ROCE and not (record.cut_off or record.bad)
        if is_frame and all(each.rule not in FRAMING_RULES for each in found):
            self.connections.see(record)
        if record.tap.form in _NOT_FOLLOWED or not data:
            return
        is_whole = not record.cut_off and record.abridged_at is None
        if record.link_packet:
            if is_whole and not (
                record.bad or check_link_packet(data) or any(check_link_header(data))
            ):
                self.update(record, FlowControl.unpack(data))
            else:
                self.link.forget()
            return
        if record.bad or (found and found[-1].rule in FRAMING_RULES):
            self._unusable(record, is_damaged=True)
        elif not is_whole or check_frame(packet := Packet.of(data)):
            self._unusable(record, is_damaged=is_whole)
        else:
            self._intact(record, packet, found)

    def _intact(self, record: Record, packet: Packet, found: Sequence[Finding]) -> None:
        if not packet.smp and packet.vl != MANAGEMENT_VL:
            self.upper.see(record, packet)
            self.connections.see(record)
        if packet.mad and len(packet) == PACKET_SIZE:
            self.mad(record, MadHead(packet), found)
        elif packet.vl == MANAGEMENT_VL:
            self._unusable(record, is_damaged=True)
        elif packet.bth:
            self.data(record)

    def mad(self, record: Record, head: MadHead, found: Sequence[Finding] = ()) -> None:
        """A MAD whose length and CRCs are right, with what the checker found in it."""
        is_faulty = has_findings = False
        if found:
            is_faulty, has_findings = any(it.severity == Severity.VIOLATION for it in found), True
        if not is_faulty and head.furthest > self.progress:
            self._advance(record, head)
        key = record.data[TRANSACTION]
        if record.tap.form is _BARE_MAD:
            key = bytes(TID_SIZE // 2) + key[TID_SIZE // 2 :]  # the kernel rewrites the rest
            if isinstance(head.route, int):
                self.ports.note_set(None)  # its LID is made up, so it may be for any port
        if head.vl != MANAGEMENT_VL:
            self.data(record)
        if self._smps < 2:
            self._smps += bool(head.smp)
            self._first_mad = self._first_mad or record
        if head.is_request:
            expectation = self._transactions.request(record, head, key)
            if head.method == _TRAP_REPRESS and head.smp and not expectation.drop:
                self._trap(record, head)
        elif head.is_reply:
            self._transactions.reply(record, head, key, is_faulty, has_findings)
            if head.shows_partition:
                self.upper.record_topology(record)
                if self._first_update:
                    self.link.operate(self.ports.operational_vls())
        elif head.is_trap:
            self.upper.see_trap(record)
            self._trap(record, head)

    def data(self, record: Record) -> None:
        """A valid packet with a BTH, on a data VL."""
        if int.from_bytes(record.data[_DLID]) in MULTICAST_LIDS:
            packet = Packet.of(record.data)
            if packet.lrh and packet.bth and 0 < (p_key := packet.bth.p_key) < FULL_MEMBER:
                message = f"LID {packet.lrh.slid} multicasts with the limited P_Key 0x{p_key:04X}."
                self._report(record, finding(offline_rules.LIMITED_MULTICAST, message))
        if self.link.senders:
            for each in self.link.data(record, record.data[0] >> 4):
                self._report(record, each)

    def update(self, record: Record, update: FlowControl) -> None:
        """A valid link packet."""
        if not self._first_update:
            self._first_update = record
            self.link.operate(self.ports.operational_vls())
        if self.link.restarts(record, update):
            self.ports.forget()
        for each in self.link.update(record, update):
            self._report(record, each)

    def gap(self) -> None:
        self._transactions.drop()
        self.upper.drop()
        self.connections.gap()
        self.ports.forget()
        self.link.forget()

    def finish(self, end: Record) -> None:
        """`end` is the last record."""
        transactions, now = self._transactions, end.time
        transactions.give_up(end=end)
        if transactions.undue:
            reason = (
                "a request has no reply, but the capture ends too soon, or VL15 may have dropped it"
            )
            self._checker.skip(transactions.undue, (rules.NO_REPLY.id,), reason)
        if transactions.untimed:
            reason = "the capture has no times, so neither a late reply nor the M_Key lease shows"
            self._checker.skip(transactions.untimed, (rules.LATE.id, rules.LEASE.id), reason)
        self.upper.finish(now)
        self.connections.finish()
        for record, each in self.link.finish(now):
            self._report(record, each)
        if self._smps > 1 and self._first_mad and not self._transactions.is_two_way:
            reason = "the capture holds one direction only, so no reply was held to its request"
            self._checker.skip(self._first_mad, _PAIRING_RULES, reason)
        if self._first_update and len(self.link.sides) != 2:
            reason = "credits take link packets from both sides, marked with their direction"
            self._checker.skip(self._first_update, _CREDIT_RULES, reason)

    def _report(self, record: Record, found: Finding) -> None:
        """Ignore findings in the bench's own packets, except a missing reply."""
        if not record.tap.is_stimulus or found.rule in _ABOUT_THE_DEVICE:
            self._checker.add(record, found)

    def _advance(self, record: Record, head: MadHead) -> None:
        shown = head.furthest
        if shown.stage is _ACTIVE:
            shown = shown_by(record.data[DATA], head.mad.attribute_modifier, head.route == ADJACENT)
        self.progress = max(self.progress, shown)

    def _unusable(self, record: Record, *, is_damaged: bool) -> None:
        """A packet that is damaged, or that the capture holds only a part of."""
        data = record.data
        is_management = data[0] >> 4 == MANAGEMENT_VL
        if not is_management:
            self.link.forget()
        is_smp = len(data) >= PACKET_SIZE and data[_CLASS_AT] in _SMP_CLASSES
        is_smp = is_smp and (is_management or bool(Packet.of(data).smp))
        if is_smp and not is_damaged and Packet.of(data).smp:
            head = MadHead(Packet.of(data))
            if head.is_request:
                self.progress = max(self.progress, head.furthest)
        is_partial = record.cut_off or record.abridged_at is not None
        if data[METHOD_AT] != _SEND if is_smp else is_management or is_partial:
            self._transactions.unusable(record, data[TRANSACTION], is_damaged=is_damaged)

    def _trap(self, record: Record, head: MadHead) -> None:
        """A trap, or the TrapRepress that ends it."""
        packet, port = Packet.of(record.data), self.ports.find(head.route_of(record.data), None)
        if not (smp := packet.smp) or record.tap.form is Form.MAD:
            return
        port.traps = port.traps or TrapMonitor(
            IN_FLIGHT if record.tap.is_simulated else _IN_SOFTWARE
        )
        if not head.is_trap:
            port.traps.repress(smp, record.time)
            return
        if port.sets_seen != self.ports.sets_seen:
            self.ports.catch_up(port)
        model = self.ports.unknown() if port.sets else port.model
        for each in port.traps.check(packet, smp, model, record.time):
            self._report(record, port.with_confidence(each))
        if not self._has_timers:
            reason = "timers take a capture with times, and --device for a simulation's time_scale"
            self._checker.skip(record, _TIMED_RULES, reason)
        elif "subnet_timeout" not in model.allowed_values:
            reason = "no PortInfo shows the SubnetTimeout, so the rate of traps was not judged"
            self._checker.skip(record, (rules.TRAP_RATE.id,), reason)
        notice = KeyViolation.unpack(smp.data)
        is_bad_p_key = smp.attribute_id == Notice.ID and notice.trap_number == Trap.BAD_P_KEY
        p_key = notice.key & 0xFFFF
        if is_bad_p_key and notice.lid2 in MULTICAST_LIDS and 0 < p_key < FULL_MEMBER:
            message = f"Trap 257 reports a multicast with the limited P_Key 0x{p_key:04X}."
            self._report(record, finding(offline_rules.LIMITED_MULTICAST, message))
