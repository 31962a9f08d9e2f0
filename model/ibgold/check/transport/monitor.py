"""Sorts packets into flows, and pairs each flow with the one that answers it."""

from collections.abc import Callable
from itertools import islice

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.record import Record
from ibgold.check.rule import Severity
from ibgold.check.transport import rules
from ibgold.check.transport.connection import Connection, of_flow
from ibgold.check.transport.flow import FAR, Flow, Handshake, History
from ibgold.check.transport.packet import ConnectedPacket, read_bth
from ibgold.check.transport.quick import takes_ack, takes_send
from ibgold.check.transport.requests import Requests
from ibgold.check.transport.responses import Responses, as_guessed
from ibgold.check.transport.stalls import stalls
from ibgold.check.transport.starts import check_start
from ibgold.wire.opcodes import MEANINGS, RC_ACKNOWLEDGE, RC_SEND_ONLY, RESPONSES, UD_OPCODES
from ibgold.wire.psn import PSN_MASK, unwrapped

Report = Callable[[Record, Finding], None]
Skip = Callable[[Record, tuple[str, ...], str], None]

MOST_FLOWS = 4096  # two for each connection
MOST_CONNECTIONS = 4096  # that a report lists
_MOST_CANDIDATES = 64  # flows between two hosts, among which a response looks for its request
_PAUSE = 1_000_000_000  # ns; software may have restarted a queue pair in this time
_SEQUENCE_RULES = (rules.PSN.id, rules.OPCODE_ORDER.id, rules.NO_ACK.id)
_ANSWER_RULES = (rules.NAK.id, rules.NO_ACK.id, rules.ATOMIC.id)


class TransportMonitor:
    """Give it each valid packet for a QP above 1. Without `fast`, all take the whole path."""

    def __init__(self, report: Report, skip: Skip, *, fast: bool = True) -> None:
        self.connections: list[Connection] = []  # those that have ended
        self.unlisted = 0
        self._report, self._skip = report, skip
        self._fast = fast
        self.flows: dict[tuple[int, int, int], Flow] = {}  # by source, destination and DestQP
        self._between: dict[tuple[int, int], list[Flow]] = {}
        self._firsts: dict[Flow, Record] = {}  # each flow's first packet, until it has ended
        self._history = History()
        self._requests = Requests(self._blame)
        self._responses = Responses(self._requests, self._blame, report)
        self._skipped: set[str] = set()

    def see(self, record: Record, source: int, destination: int, at: int, end: int) -> None:
        """The record's BTH starts at byte `at`, and its ICRC at `end`."""
        opcode, flags, qp, word = read_bth(record.data, at)
        flow = self.flows.get((source, destination, qp & PSN_MASK))
        if flow and self._fast:
            if opcode == RC_SEND_ONLY and takes_send(flow, record, at, end, flags, word):
                return
            if opcode == RC_ACKNOWLEDGE and takes_ack(flow, record, at, end, flags, word):
                return
        if opcode in UD_OPCODES or opcode not in MEANINGS:
            self._not_followed(record, opcode, flow)
            return
        packet = ConnectedPacket(record, at, end)
        flow = flow or self._add(source, destination, qp & PSN_MASK, record)
        if flags & 15:
            message = f"TVer is {flags & 15}, and should be 0."
            self._report(record, packet.about_bth(rules.HEADER, "tver", message, 0))
            flow.blamed.add(rules.HEADER.id)
        elif packet.meaning.operation in RESPONSES:
            self._responses.see(self._answered_by(flow, packet), packet)
        else:
            self._request(flow, packet)

    def open(self, handshake: Handshake, psns: tuple[int, int], mtu: int, source: str = "") -> None:
        """Both queue pairs are known. `psns` are the first that the client and the server send."""
        flows = []
        for own, peer in (
            (handshake.client, handshake.server),
            (handshake.server, handshake.client),
        ):
            assert peer[1] is not None
            if old := self.flows.get((own[0], peer[0], peer[1])):
                self._end(old)
            flows.append(self._add(own[0], peer[0], peer[1], handshake.record))
        for flow, reverse, psn in zip(flows, flows[::-1], psns, strict=True):
            flow.start_at(psn)
            flow.reverse, flow.handshake, flow.service = reverse, handshake, handshake.service
            flow.is_stated = flow.is_active = flow.is_in_step = True
            flow.mtu, flow.mtu_source = mtu, source

    def close(self, source: int, destination: int, qp: int, record: Record) -> None:
        """A DREQ. What is in flight after it may go unanswered."""
        if not (flow := self.flows.get((source, destination, qp))):
            return
        ends = (source, flow.reverse.qp if flow.reverse else None), (destination, qp)
        handshake = flow.handshake or Handshake(*ends, flow.service, None, record, state="")
        if not handshake.ending:
            handshake.ending = f"closed by the DREQ in packet {record.number}"
            for each in filter(None, (flow, flow.reverse)):
                each.handshake = handshake
                self._report_stalls(each)

    def gap(self) -> None:
        """The capture has a gap, so nothing that is still open can be judged."""
        for flow in list(self.flows.values()):
            self._end(flow, is_whole=False)

    def finish(self) -> None:
        for flow in list(self.flows.values()):
            self._end(flow)

    def list_connection(self, connection: Connection) -> None:
        if len(self.connections) < MOST_CONNECTIONS:
            self.connections.append(connection)
        else:
            self.unlisted += 1

    def _request(self, flow: Flow, packet: ConnectedPacket) -> None:
        if flow.last and self._is_restarted(flow, packet):
            self._end(flow)
            assert flow.qp is not None
            flow = self._add(flow.source, flow.destination, flow.qp, packet.record)
        if not flow.last:
            others = self._between[flow.source, flow.destination][-_MOST_CANDIDATES:]
            if fault := check_start(flow, packet, others):
                self._blame(flow, packet, fault)
                flow.start_at(packet.psn)
            flow.service = packet.meaning.service
            if flow.handshake and flow.handshake.state == "accepted":
                flow.handshake.state = "established"  # the RTU may have been lost
        flow.is_active = flow.is_active or packet.opcode != RC_SEND_ONLY or bool(packet.ack_req)
        self._requests.see(flow, packet)
        is_busy = flow.unfinished or flow.slack or flow.retry or flow.may_be_new
        flow.takes_whole_send = flow.is_in_step and not is_busy and flow.service == "RC"

    def _is_restarted(self, flow: Flow, packet: ConnectedPacket) -> bool:
        """Without the CM, only a pause and then other PSNs show that a QP is used anew."""
        assert flow.last
        before, now = flow.last[0].time, packet.record.time
        if packet.meaning.service != flow.service:
            return True
        has_paused = now is not None and before is not None and now - before >= _PAUSE
        if not (has_paused or flow.may_be_new):
            return False
        step = unwrapped(packet.psn, flow.next_psn) - flow.next_psn
        flow.may_be_new = step < 0
        return abs(step) > FAR or (step < 0 and self._requests.conflicts(flow, packet))

    def _answered_by(self, flow: Flow, packet: ConnectedPacket) -> Flow:
        """The flow whose request a packet answers. Without the CM, only its PSN tells."""
        asked, fits = flow.reverse, self._responses.fits
        if asked and asked.qp is not None and (asked.is_stated or fits(asked, packet)):
            return asked
        others = self._between.get((flow.destination, flow.source), [])[-_MOST_CANDIDATES:]
        free = [it for it in others if it.last and not it.reverse and it.service == "RC"]
        fitting = [it for it in free if fits(it, packet)]
        if len(fitting) == 1:
            if asked:
                self._responses.flush(asked, asked.naks[:])
                asked.reverse = asked.stray = None
            flow.reverse, fitting[0].reverse = fitting[0], flow
            for each, other in ((flow, flow.reverse), (flow.reverse, flow)):
                each.is_active = True
                if other.mtu and not each.mtu:
                    each.mtu, each.mtu_source = other.mtu, other.mtu_source
        elif not asked:
            if fault := check_start(flow, packet, others):
                self._report(packet.record, fault)
            flow.reverse = Flow(flow.destination, flow.source, None, self._history, flow)
            flow.reverse.is_active = True
        assert flow.reverse
        return flow.reverse

    def _blame(self, flow: Flow, packet: ConnectedPacket, found: Finding) -> None:
        if not flow.is_active and found.rule in _SEQUENCE_RULES:
            self._skip_test_packets(packet.record)
            return
        is_response = packet.meaning.operation in RESPONSES
        if is_response and found.rule != rules.HEADER.id and self._is_guessed(flow):
            found = as_guessed(found)
        elif found.rule == rules.PSN.id and _may_have_restarted(flow, packet):
            found = downgrade_to_warning(found, "Or the queue pair was reset in between.")
        if found.severity == Severity.VIOLATION:
            flow.blamed.add(found.rule)
        self._report(packet.record, found)

    def _is_guessed(self, flow: Flow) -> bool:
        others = self._between.get((flow.source, flow.destination), [])
        return not flow.is_stated and len(others) > 1

    def _add(self, source: int, destination: int, qp: int, record: Record) -> Flow:
        if len(self.flows) >= MOST_FLOWS:
            by_age = sorted(self.flows.values(), key=self._last_number)
            for old in islice(by_age, MOST_FLOWS // 4):
                self._end(old, is_whole=False)
            reason = f"over {MOST_FLOWS} queue pairs are in use, so the quietest were forgotten"
            self._skip_once(record, _SEQUENCE_RULES, reason)
        flow = Flow(source, destination, qp, self._history)
        self.flows[source, destination, qp], self._firsts[flow] = flow, record
        self._between.setdefault((source, destination), []).append(flow)
        return flow

    def _last_number(self, flow: Flow) -> int:
        answer = flow.reverse.last_response if flow.reverse else None
        records = self._firsts[flow], flow.last and flow.last[0], flow.last_response, answer
        return max(each.number for each in records if each)

    def _end(self, flow: Flow, *, is_whole: bool = True) -> None:
        """Judge and list its connection, and forget both directions."""
        if flow not in self._firsts:
            return
        flows = [flow, flow.reverse] if flow.reverse else [flow]
        flows.sort(key=lambda each: (each.qp is not None, each.base))  # the requester first
        records = [self._firsts.pop(each) for each in flows if each.qp is not None]
        for each in flows:
            if is_whole and not (each.handshake and each.handshake.ending):
                self._report_stalls(each)
            self._responses.flush(each, each.naks[:])
            self._list_gaps(each)
            if each.qp is not None:
                del self.flows[each.source, each.destination, each.qp]
                (between := self._between[each.source, each.destination]).remove(each)
                if not between:
                    del self._between[each.source, each.destination]
        if any(each.is_active for each in flows) or not records[0].tap.is_bench:
            self.list_connection(of_flow(flows[0], records[0]))

    def _report_stalls(self, flow: Flow) -> None:
        if not flow.is_active and flow.last and (flow.gaps or flow.retry):
            self._skip_test_packets(flow.last[0])
        elif flow.service == "RC":
            for record, found in stalls(flow):
                self._report(record, found)

    def _list_gaps(self, flow: Flow) -> None:
        """Say what the capture does not allow to be judged."""
        record = flow.last[0] if flow.last else flow.last_response
        if not record or (record.tap.is_bench and not flow.is_active):
            return
        if flow.qp is None:
            reason = "no request shows that could be paired with these responses"
            self._skip_once(record, _SEQUENCE_RULES, reason)
        elif flow.service == "RC" and not flow.last_response and not flow.ending:
            reason = "no response shows that could be paired with these requests"
            self._skip_once(record, _ANSWER_RULES, reason)
        if flow.uncaptured:
            reason = "the capture lacks some requests that the responder acknowledges"
            self._skip_once(record, _SEQUENCE_RULES, reason)
        if flow.last:
            reason = "what the messages of a connection mean, and whether they reached memory"
            self._skip_once(record, (rules.DATA.id, rules.ACCESS.id), reason)

    def _not_followed(self, record: Record, opcode: int, flow: Flow | None) -> None:
        if opcode in UD_OPCODES:
            self._skip_once(record, (), "the Q_Key and the payload of UD packets")
            return
        reason = "packets whose OpCode is not of RC, UC or UD, such as XRC's or a CNP"
        self._skip_once(record, (*_SEQUENCE_RULES, rules.LENGTH.id), reason)
        if flow and opcode < UD_OPCODES.start:  # a newer request, which may take any PSNs
            self._end(flow, is_whole=False)

    def _skip_test_packets(self, record: Record) -> None:
        if not record.tap.is_bench:
            reason = (
                "the PSNs of Sends that neither ask for an ACK nor get one, as in a link's test"
            )
            self._skip_once(record, _SEQUENCE_RULES, reason)

    def _skip_once(self, record: Record, skipped: tuple[str, ...], reason: str) -> None:
        if reason not in self._skipped:
            self._skipped.add(reason)
            self._skip(record, skipped, reason)


def _may_have_restarted(flow: Flow, packet: ConnectedPacket) -> bool:
    """It is back at its first PSN, with nothing in flight, and no time shows a pause."""
    is_first = packet.psn == flow.first_psn & PSN_MASK and flow.next_psn > flow.first_psn + 1
    is_idle = flow.acknowledged >= flow.next_psn or not flow.last_response
    return is_first and is_idle and packet.record.time is None and not flow.is_stated
