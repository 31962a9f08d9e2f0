"""Follows the conversation in one capture, and hands each packet to the rules that it concerns."""

from collections.abc import Callable
from functools import lru_cache, partial

from ibgold.check.checker import Checker
from ibgold.check.finding import Finding, finding
from ibgold.check.link import rules as link_rules
from ibgold.check.link.monitor import LinkMonitor
from ibgold.check.offline import rules as offline_rules
from ibgold.check.offline import transitions as steps
from ibgold.check.offline.cache import TID_SIZE, TRANSACTION, CachedMad, Progress, Role, key_of
from ibgold.check.offline.fast_path import Flow, sound_update
from ibgold.check.offline.ports import Ports
from ibgold.check.offline.transactions import Transactions
from ibgold.check.offline.upper import UpperMonitor
from ibgold.check.record import Form, Record
from ibgold.check.sma import rules
from ibgold.check.sma.traps import IN_FLIGHT, TrapMonitor
from ibgold.endpoint.keys import FULL_MEMBER
from ibgold.endpoint.link import check_frame
from ibgold.mad.datagram import Method
from ibgold.mad.notice import KeyViolation, Notice, Trap
from ibgold.mad.packet import GSI_QP, PACKET_SIZE, Packet
from ibgold.wire.headers import MANAGEMENT_VL, MULTICAST_LIDS
from ibgold.wire.link_packet import FlowControl

Compare = Callable[[CachedMad, CachedMad], tuple[Finding, ...]]

_MADE_UP = Form.MAD
_IN_SOFTWARE = 1_000_000  # ns: a host's agent, or its clock, may lag by this much
_PAIRING_RULES = tuple(rule.id for rule in (rules.NO_REPLY, rules.ECHO, rules.READ_BACK))
_CREDIT_RULES = tuple(
    rule.id for rule in (link_rules.OVERSPENT, link_rules.STALLED, link_rules.UPDATE)
)
_TIMED_RULES = (rules.TRAP_RATE.id, rules.LEASE.id)


class CaptureDispatcher:
    """`first` is the capture's first packet. With no `scale`, that of a simulation is unknown."""

    def __init__(
        self, checker: Checker, first: Record, scale: int | None, compare: Compare | None
    ) -> None:
        if first.time is None:
            scale = None
        elif not first.tap.is_simulated:
            scale = 1
        self.gist = lru_cache(steps.CACHED)(partial(CachedMad, identity=checker.identity))
        self.progress = Progress()
        self.ports, self.link = Ports(steps.unknown(scale)), LinkMonitor()
        self.upper = UpperMonitor(self._report)
        self._checker, self._has_timers = checker, scale is not None
        self._transactions = Transactions(self.ports, self._report, compare)
        self._transactions.is_two_sided = first.tap.sees_all
        self._first_mad: Record | None = None
        self._first_update: Record | None = None
        self._mads = 0

    def see(self, record: Record) -> None:
        """Any packet, whatever the checker found in it."""
        data = record.data
        if record.tap.form in (Form.ROCE, Form.SRP) or not data:
            return
        is_whole = not record.cut_off and record.abridged_at is None
        if record.link_packet:
            if is_whole and not record.bad and (update := sound_update(data)):
                self.update(record, update)
            else:
                self.link.forget()
            return
        packet = Packet.of(data)
        is_damaged = record.bad or (is_whole and check_frame(packet) is not None)
        if is_damaged or not is_whole:
            if data[0] >> 4 == MANAGEMENT_VL or packet.smp or not is_whole:
                self._unsound(record, packet, is_damaged)
            if data[0] >> 4 != MANAGEMENT_VL:
                self.link.forget()
            return
        if not packet.smp and data[0] >> 4 != MANAGEMENT_VL:
            self.upper.see(record, packet)
        if packet.mad and len(data) == PACKET_SIZE:
            self.mad(record, self.gist(key_of(data)))
        elif data[0] >> 4 == MANAGEMENT_VL:
            self._unsound(record, packet, is_damaged=True)
        elif (lrh := packet.lrh) and (bth := packet.bth):
            self.data(record, lrh.vl, lrh.dlid, lrh.slid, bth.p_key, bth.dest_qp)

    def mad(self, record: Record, gist: CachedMad) -> None:
        """A MAD whose length and CRCs are right."""
        if gist.progress > self.progress:
            self.progress = gist.progress
        key = record.data[TRANSACTION]
        if record.tap.form is _MADE_UP:
            key = bytes(TID_SIZE // 2) + key[TID_SIZE // 2 :]  # the kernel rewrites the rest
            if isinstance(gist.route, int):
                self.ports.sets_seen += 1  # its LID is made up, so it may be for any port
        if gist.vl != MANAGEMENT_VL:
            self._carried(record, gist)
        self._mads += gist.is_smp
        if gist.is_request:
            expectation = self._transactions.request(record, gist, key)
            if gist.is_repress and not expectation.drop:
                self._trap(record, gist)
        elif gist.is_reply:
            self._transactions.reply(record, gist, key)
            if gist.shows_partition:
                self.upper.learn(record, gist)
        elif gist.role is Role.TRAP:
            self.upper.learn(record, gist)
            self._trap(record, gist)
        if not self._first_mad:
            self._first_mad = record

    def flow(self, record: Record, flow: Flow) -> None:
        """As `data`, but it tells the flow if its packets do nothing to the port's state."""
        port = self.ports.by_lid.get(flow.dlid)
        before = port and port.state
        self.data(record, flow.vl, flow.dlid, flow.slid, flow.p_key, flow.qp)
        flow.settled = before if port and port.state is before else None

    def data(self, record: Record, vl: int, dlid: int, slid: int, p_key: int, qp: int) -> None:
        """A sound packet on a data VL."""
        ports = self.ports
        if dlid in MULTICAST_LIDS:
            if 0 < p_key < FULL_MEMBER:
                message = f"LID {slid} multicasts with the limited P_Key 0x{p_key:04X}."
                self._report(record, finding(offline_rules.LIMITED_MULTICAST, message))
            receivers = [it for it in ports.adjacent.values() if it is not ports.by_lid.get(slid)]
        else:
            receivers = [port] if (port := ports.by_lid.get(dlid)) else []
        for port in receivers:
            port.state = steps.after_data(port.state, vl, dlid, p_key, min(qp, GSI_QP + 1))
        if self.link.senders:
            for each in self.link.data(record, vl):
                self._report(record, each)

    def update(self, record: Record, update: FlowControl) -> None:
        """A sound link packet."""
        self._first_update = self._first_update or record
        if self.link.restarts(record, update):
            self.ports.forget()
        for each in self.link.update(record, update):
            self._report(record, each)

    def gap(self) -> None:
        self._transactions.drop()
        self.upper.drop()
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
        for record, each in self.link.finish(now):
            self._report(record, each)
        if self._mads > 1 and self._first_mad and not self._transactions.is_two_way:
            reason = "the capture holds one direction only, so no reply was held to its request"
            self._checker.skip(self._first_mad, _PAIRING_RULES, reason)
        if self._first_update and len(self.link.sides) != 2:
            reason = "credits take link packets from both sides, marked with their direction"
            self._checker.skip(self._first_update, _CREDIT_RULES, reason)

    def _report(self, record: Record, found: Finding) -> None:
        """What the bench sends is not on trial, but the silence after it is."""
        if not record.tap.is_stimulus or found.rule in (rules.NO_REPLY.id, rules.LENIENT.id):
            self._checker.add(record, found)

    def _carried(self, record: Record, gist: CachedMad) -> None:
        """A MAD on a data VL spends credit, as any packet does."""
        lrh, bth = gist.packet.lrh, gist.packet.bth
        if gist.role is Role.REQUEST:
            for each in self.link.data(record, gist.vl):
                self._report(record, each)
        elif lrh and bth:
            self.data(record, lrh.vl, lrh.dlid, lrh.slid, bth.p_key, bth.dest_qp)

    def _unsound(self, record: Record, packet: Packet, is_damaged: bool) -> None:
        if packet.smp and len(packet) >= PACKET_SIZE:
            gist = self.gist(key_of(packet))
            if gist.role is Role.REQUEST and not is_damaged:
                self.progress = max(self.progress, gist.progress)
            if packet.smp.method == Method.SEND:
                return
        self._transactions.unsound(record, packet[TRANSACTION], is_damaged=is_damaged)

    def _trap(self, record: Record, gist: CachedMad) -> None:
        """A trap, or the TrapRepress that ends it."""
        packet, port = Packet.of(record.data), self.ports.find(gist.route, None)
        if not (smp := packet.smp) or record.tap.form is Form.MAD:
            return
        port.traps = port.traps or TrapMonitor(
            IN_FLIGHT if record.tap.is_simulated else _IN_SOFTWARE
        )
        if gist.role is not Role.TRAP:
            port.traps.repress(smp, record.time)
            return
        if port.sets_seen != self.ports.sets_seen:
            self.ports.catch_up(port)
        model = (steps.forgotten(port.state) if port.sets else port.state).port_model()
        for each in port.traps.check(packet, smp, model, record.time):
            self._report(record, port.weighed(each))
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
            message = f"Trap 257 tells of a multicast with the limited P_Key 0x{p_key:04X}."
            self._report(record, finding(offline_rules.LIMITED_MULTICAST, message))
