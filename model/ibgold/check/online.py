"""Follows the exchange with one device from its reset, and accepts every legal behaviour."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ibgold.check.checker import FRAMING_RULES, Checker
from ibgold.check.finding import Finding, finding
from ibgold.check.link import rules as link_rules
from ibgold.check.link.credits import CreditMonitor
from ibgold.check.packet.headers import Identity, check_headers
from ibgold.check.record import Found, Record
from ibgold.check.rule import Severity
from ibgold.check.sma import rules
from ibgold.check.sma.counters import check_counters
from ibgold.check.sma.echo import check_echo, subject
from ibgold.check.sma.exchange import (
    check_answer,
    deadline,
    follow_doubtful,
    late,
    unanswered,
    unwanted,
)
from ibgold.check.sma.expectation import DONT_CARE, Expectation, expectation_for
from ibgold.check.sma.port_model import PortModel
from ibgold.check.sma.reply import Answer
from ibgold.check.sma.stated import check_stated_port_info
from ibgold.check.sma.stimulus import fault_in
from ibgold.check.sma.traps import IN_FLIGHT, TrapMonitor
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.link.checks import check_frame
from ibgold.mad.attributes import PortInfo, PortState
from ibgold.mad.datagram import SMP, Method, PerfMAD
from ibgold.mad.packet import Packet
from ibgold.wire.crc import VCRC_SIZE, lpcrc
from ibgold.wire.headers import MANAGEMENT_VL
from ibgold.wire.link_packet import LinkPacket, Op

_MOST_REMEMBERED = 64


@dataclass(eq=False)
class _Request:
    record: Record
    packet: Packet
    time: int
    expectation: Expectation
    overlaps_previous: bool  # another was unanswered, so VL15 may drop this one
    after: tuple[Packet, Drop] | None  # the last packet to be dropped, if no reply came since

    def __post_init__(self) -> None:
        self.is_set = bool(self.packet.smp and self.packet.smp.method == Method.SET)


class OnlineChecker:
    """`identity` is the stated part of [device]. Set `has_pma` if the PMA must answer."""

    def __init__(
        self, identity: Identity, *, flow_control: bool, management_scale: int = 1
    ) -> None:
        self.has_pma = False
        self._identity, self._flow_control, self._scale = identity, flow_control, management_scale
        self._constants: dict[int, bytes] = {}
        self._valid_data: dict[int, bytes] = {}  # by attribute ID
        self._now = 0
        self._latency: int | None = None
        self.reset()

    def reset(self) -> None:
        self.port_model = PortModel(self._constants, self._scale)
        self._traps, self._credits = TrapMonitor(), CreditMonitor()
        self._awaited: list[_Request] = []
        self._others: deque[_Request] = deque(maxlen=_MOST_REMEMBERED)
        self._last_dropped: tuple[Packet, Drop] | None = None

    @property
    def is_changing(self) -> bool:
        return any([each.is_set for each in self._awaited])  # noqa: C419 - a list is quicker

    @property
    def latency(self) -> int:
        """That of the quickest reply so far, in ns."""
        return self._latency or 2000

    def forget_latency(self) -> None:
        """The waits follow it, so a test that must repeat exactly starts without it."""
        self._latency = None

    def advance(self, now: int) -> None:
        self._now = now
        self.port_model.advance(now)

    def link_lost(self) -> None:
        """The port must go Down, and come back in Init."""
        self.port_model.restart(PortState.DOWN, PortState.INIT)
        self._credits.restart()

    def pending(self) -> list[str]:
        """What the bench must still wait for: replies, and time for an unwanted one to come."""
        pending = [f"a reply to {each.packet}" for each in self._awaited]
        if self._others and self._now < self._others[-1].time + 2 * self.latency:
            pending.append("no reply to a packet that needs none")
        return pending

    owed = pending

    def give_up(self) -> list[Found]:
        """The wait for replies has run out."""
        lost, self._awaited, found = self._awaited, [], []
        self._others.extendleft(lost)
        for each in lost:
            rule = None if each.overlaps_previous else each.expectation.rule_if_no_reply
            if rule and (fault := unanswered(rule, each.packet, self.port_model)):
                if each.after:
                    before = f"It has been silent since a packet with {fault_in(*each.after)}."
                    fault = replace(fault, message=f"{fault.message}\n{before}")
                found.append((each.record, fault))
            self._follow_doubtful(each)
        return found

    def to_device(self, record: Record, *, bad: bool = False) -> Expectation:
        if record.link_packet:
            self._granted(LinkPacket(record.data), bad)
            return DONT_CARE
        packet = Packet.of(record.data)
        expectation = expectation_for(
            packet, self.port_model, self._now, bad=bad, has_pma=self.has_pma
        )
        if expectation.drop:
            self._traps.offence(packet, expectation.drop)
        elif expectation.rule_if_reply and packet.smp:
            self._traps.repress(packet.smp, self._now)
        if (
            expectation.rule_if_reply not in (link_rules.ACCEPTED, rules.ANSWERED)
            and self.is_changing
        ):
            # The Set before it may change what is expected of it.
            expectation = Expectation(rule_if_no_reply=expectation.rule_if_no_reply)
        request = _Request(
            record, packet, self._now, expectation, bool(self._awaited), self._last_dropped
        )
        if expectation.drop:
            self._last_dropped = packet, expectation.drop
        # While the port is on its way back, the wait may be long.
        if expectation.rule_if_no_reply or (
            self.port_model.is_restarting and packet.smp and not expectation.rule_if_reply
        ):
            self._awaited.append(request)
        elif packet.mad or expectation.drop:
            self._others.append(request)
        return expectation

    def from_device(self, record: Record) -> list[Finding]:
        found = self._check_alone(record)
        broken = [each.rule for each in found if each.severity == Severity.VIOLATION]
        if record.link_packet:
            update = None if broken else LinkPacket(record.data).fields
            if update:
                is_active = self.port_model.states == {PortState.ACTIVE}
                found += self._credits.check_update(update, is_active=is_active)
            return found
        packet = Packet.of(record.data)
        if not broken:
            return found + list(self._check_packet(packet))
        # If the request had to be dropped, the fault is in the receiver. The reply only echoes it.
        if packet.mad and not any(rule in FRAMING_RULES for rule in broken):
            request = self._request_for(packet.mad.tid)
            if request and (faults := self._check_unwanted(request, packet)):
                return faults
        return found

    def _check_alone(self, record: Record) -> list[Finding]:
        """Nearly every packet is intact, and then needs no search for a mistake."""
        if not record.link_packet:
            packet = Packet.of(record.data)
            if packet.bth and not check_frame(packet):
                smp = packet.smp
                # An identity that has passed once need not be judged again.
                is_known = smp and self._valid_data.get(smp.attribute_id) == smp.data
                found = list(check_headers(packet, None if is_known else self._identity))
                if smp and not found and (smp.method, smp.status) == (Method.GET_RESP, 0):
                    self._valid_data[smp.attribute_id] = smp.data
                return found
        return Checker(self._identity).feed(record)

    def _check_unwanted(self, request: _Request, reply: Packet) -> list[Finding]:
        if not (fault := unwanted(request.expectation, request.packet, reply)):
            return []
        self._follow_doubtful(request)
        return [fault]

    def _follow_doubtful(self, request: _Request) -> None:
        was_restarting = self.port_model.is_restarting
        follow_doubtful(request.packet, self.port_model)
        if self.port_model.is_restarting and not was_restarting:
            self._credits.restart()

    def _granted(self, packet: LinkPacket, bad: bool) -> None:
        update = packet.fields
        if (
            update
            and not bad
            and update.lpcrc == lpcrc(packet[:-VCRC_SIZE])
            and update.op <= Op.INIT
        ):
            self._credits.granted(update)
            # If the device sent Op 1 first, the restart was its own, and needs another cause.
            is_news = update.op == Op.INIT and not self._credits.says_init
            if is_news and PortState.ACTIVE in self.port_model.states:
                self.port_model.restart(PortState.INIT, PortState.ACTIVE)

    def _check_packet(self, packet: Packet) -> Iterator[Finding]:
        vl, mad = packet.vl, packet.mad
        if vl != MANAGEMENT_VL and self._flow_control:
            yield from self._credits.check_data(vl, len(packet))
        if isinstance(mad, SMP) and mad.method == Method.TRAP:
            self._traps.in_flight = IN_FLIGHT + self.latency  # a slow SMA's traps are slow too
            yield from self._traps.check(packet, mad, self.port_model, self._now)
        elif isinstance(mad, SMP) or (isinstance(mad, PerfMAD) and mad.method == Method.GET_RESP):
            yield from self._check_reply(packet, mad.tid)

    def _check_reply(self, reply: Packet, tid: int) -> Iterator[Finding]:
        request, self._last_dropped = self._request_for(tid), None
        if not request:
            yield finding(rules.UNASKED, f"{reply} answers no request that is open.")
            return
        asked = request.packet
        model, latency = self.port_model, self._now - request.time
        if faults := self._check_unwanted(request, reply):
            yield from faults
            return
        if echoes := check_echo(asked, reply, model):
            yield from echoes
            # A reply about the right attribute may have a second fault in its data.
            if not (asked.mad and reply.mad) or subject(asked.mad) != subject(reply.mad):
                self._follow_doubtful(request)
                return
        if isinstance(asked.mad, PerfMAD) and reply.mad:
            yield from check_counters(asked.mad, reply, reply.mad.status, model)
        if not (asked.smp and reply.smp):
            return
        self._latency = min(latency, self._latency or latency)
        if latency > deadline(model) and not request.overlaps_previous:
            yield late(reply, latency, deadline(model))
        peer_armed = self._credits.peer_armed or not self._flow_control
        answer = Answer(asked.smp, asked, reply, reply.smp.status)
        is_first = model.is_fresh and not (
            model.port or model.sets or asked.smp.method == Method.SET
        )
        yield from check_answer(answer, model, peer_armed=peer_armed)
        if asked.smp.attribute_id == PortInfo.ID and not answer.status:
            is_first &= bool(model.port)  # and not another port's
            yield from check_stated_port_info(reply, self._identity, after_reset=is_first)
        if model.is_restarting:
            self._credits.restart()

    def _request_for(self, tid: int) -> _Request | None:
        """The request with this TID; failing that the likeliest, for the echo rules to explain."""
        if self._awaited and (mad := self._awaited[0].packet.mad) and mad.tid == tid:
            return self._awaited.pop(0)
        candidates = [*self._awaited, *reversed(self._others)]
        matching = (each for each in candidates if each.packet.mad and each.packet.mad.tid == tid)
        recent = [
            each
            for each in list(self._others)[-1:]
            if each.expectation.drop and not each.packet.mad
        ]
        request = next(matching, None) or next(iter([*self._awaited, *recent]), None)
        if request and request in self._awaited:
            self._awaited.remove(request)
        elif request:
            self._others.remove(request)
        return request
