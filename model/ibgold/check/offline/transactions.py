"""Pairs a capture's requests with their replies, and judges those that are left over.

A capture may start anywhere, hold one direction, or lie in the middle of a path, and VL15 may drop
packets. So a missing packet is a violation only where none of that explains it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from ibgold.check.finding import Finding, downgrade_to_warning, finding
from ibgold.check.link import rules as link_rules
from ibgold.check.offline import rules as offline_rules
from ibgold.check.offline.cache import KEY, Compare
from ibgold.check.offline.head import INITIAL_PATH_AT, TID_SIZE, TRANSACTION, MadHead
from ibgold.check.offline.ports import PendingRequest, Ports, TrackedPort
from ibgold.check.offline.transitions import check_reply, expectation_of
from ibgold.check.packet.headers import wrong_field
from ibgold.check.record import Form, Record
from ibgold.check.sma import rules
from ibgold.check.sma.echo import with_stimulus
from ibgold.check.sma.exchange import OPENSM_PATIENCE, deadline, late, unanswered, unwanted
from ibgold.check.sma.expectation import DONT_CARE, Expectation
from ibgold.check.sma.identities import Identities
from ibgold.check.sma.reply import DATA
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.link.checks import check_frame
from ibgold.endpoint.traps import TIMEOUT_UNIT
from ibgold.mad.attributes import PortInfo
from ibgold.mad.datagram import RESPONSE_BIT, MadHeader, Method
from ibgold.mad.packet import METHOD_AT, Packet
from ibgold.wire.data_packet import TRAILER_SIZE

MAX_OPEN = 16_384  # beyond this, the older half is given up
_NEAR = 64  # how far back a reply that fits no request looks for one
_PATIENCE = 100_000_000  # ns; a manager is about to try again
_QUEUED = 10_000_000  # ns for which a request may still be in the way of the next
_USUAL_NS, _USUAL_SAMPLES = 20_000, 400  # an FPGA has mostly answered by then
_SHORTEST_DEADLINE = TIMEOUT_UNIT << 1
_AGENT = slice(TRANSACTION.start, TRANSACTION.start + TID_SIZE // 2)
_BARE_MAD, _PORT_INFO = Form.MAD, PortInfo.ID
_ONE_WAY = "Or the capture holds only one direction."
_MAY_BE_LOST = "Or it was lost on the way, as VL15 allows."
_MAY_BE_SLOW = "Or the capture ended too soon."
_MAY_BE_KEYED = "Or the port has an M_Key or is restarting, which the capture does not show."
_REPLY_NOT_RECEIVED = (
    "The manager did not get a reply that it could use. This one is valid where it was captured, "
    "so look at the stages between there and the cable."
)


class Transactions:
    def __init__(
        self, ports: Ports, report: Callable[[Record, Finding], None], compare: Compare | None
    ) -> None:
        """`compare` gives further findings for an exchange that has none."""
        self.has_requests = self.has_replies = self.has_pairs = False
        self.is_two_sided = False  # the capture is known to hold both directions
        self.undue: Record | None = None  # the first request whose lack of a reply was not judged
        self.untimed: Record | None = None  # the first reply whose delay was not judged
        self._ports, self._report, self._compare = ports, report, compare
        self._open: dict[bytes, PendingRequest] = {}
        self._identities = Identities()

    @property
    def is_two_way(self) -> bool:
        return self.is_two_sided or (self.has_requests and self.has_replies)

    def request(self, record: Record, head: MadHead, key: bytes) -> Expectation:
        ports, side, self.has_requests = self._ports, record.tap.side, True
        if record.tap.form is _BARE_MAD and head.hop_count:
            # A log holds what leaves by every port of a switch. Each is a cable of its own.
            side = -1 - record.data[INITIAL_PATH_AT + 1]
        port = ports.find(head.route_of(record.data) if head.ahead else head.route, side)
        if port.sets_seen != ports.sets_seen:
            ports.catch_up(port)
        expectation = expectation_of(head, port.model, record.time or 0, port.is_adjacent)
        if port.sets and expectation.rule_if_reply is not rules.ANSWERED:
            expectation = DONT_CARE  # the Set before it may change what is expected of it
        this = PendingRequest(record, head, port, expectation)
        if port.waiting and _between(port.waiting.record, record) < _QUEUED:
            this.overlaps_previous = True
        if head.is_set and not expectation.rule_if_reply:
            port.sets = [*port.sets[-_NEAR:], this]
            ports.note_set(port)
        port.waiting = this
        if self._open.setdefault(key, this) is not this:
            self._again(key, this)
        elif (last := port.answered) and last.record.data[TRANSACTION] == key:
            self._asked_again(last, this)
        if len(self._open) > MAX_OPEN:
            self.give_up(MAX_OPEN // 2)
        return expectation

    def reply(
        self, record: Record, head: MadHead, key: bytes, is_faulty: bool, has_findings: bool
    ) -> None:
        """The last two arguments say what the checker found in the reply by itself."""
        self.has_replies = True
        asked = self._open.pop(key, None) or self._look_for(record, key)
        if not asked:
            return
        self.has_pairs = True
        port = asked.port
        if asked.expectation.rule_if_reply:
            self._unwanted(asked, record)
        elif not (port and asked.head) or is_faulty:
            self._ports.forget()
        else:
            found = self._judge(asked, asked.head, port, record, head)
            if self._compare and port.is_adjacent and not (found or has_findings):
                found += self._compare(_without_ids(asked.record), _without_ids(record))
            for each in found:
                self._report(record, port.with_confidence(each))
        if port:
            asked.replies, port.answered = 1, asked
            if port.waiting is asked:
                port.waiting = None

    def unusable(self, record: Record, key: bytes, *, is_damaged: bool) -> None:
        """A packet on VL15 that is damaged or incomplete. It has a finding of its own."""
        data = record.data
        is_reply = len(data) > METHOD_AT and data[METHOD_AT] & RESPONSE_BIT
        if len(self._open) > MAX_OPEN:
            self.give_up(MAX_OPEN // 2)
        if record.tap.is_stimulus:
            drop = Drop.BAD_END if record.bad else check_frame(Packet.of(data)) or Drop.NOT_SMP
            rule = rules.ANSWERED if drop is Drop.NOT_SMP else link_rules.ACCEPTED
            expectation = Expectation(rule_if_reply=rule, drop=drop)
            self._open.setdefault(key, PendingRequest(record, None, None, expectation))
            return
        self.has_replies |= bool(is_reply)
        self.has_requests |= not is_reply
        if asked := self._open.pop(key, None):
            self.has_pairs |= bool(is_reply)
            if asked.port:
                asked.port.waiting, asked.port.sets = None, []
        elif is_damaged and self._open:
            next(reversed(self._open.values())).reply_may_be_corrupt = True
        if not is_reply:
            self._open[key] = this = PendingRequest(record, None, None, DONT_CARE)
            this.reply_may_be_corrupt = is_damaged
        if not (asked and asked.head and not asked.head.is_set):
            self._ports.forget()

    def give_up(self, keep: int = 0, end: Record | None = None) -> None:
        """Judge the requests that have no reply by the `end`, except the latest `keep`."""
        entries = list(self._open.items())
        self._open = dict(entries[len(entries) - keep :])
        for _, asked in entries[: len(entries) - keep]:
            if not (asked.expectation.rule_if_reply or asked.reply_may_be_corrupt):
                for record, each in self._unanswered(asked, end):
                    self._report(record, each)

    def drop(self) -> None:
        """The capture has a gap, in which any reply may have come."""
        self.give_up()
        self.has_pairs, self._identities = False, Identities()
        for port in self._ports.adjacent.values():
            port.waiting, port.answered, port.sets = None, None, []

    def _judge(
        self, asked: PendingRequest, head: MadHead, port: TrackedPort, reply: Record, got: MadHead
    ) -> list[Finding]:
        request, model = asked.record, port.model
        if port.sets or asked.tries > 1:
            self._mind_other_sets(asked, port)
        agent = request.data[_AGENT]
        if agent != port.agent and not (port.agent and isinstance(head.route, int)):
            port.replies_from_other_side = reply.tap.side != request.tap.side
            port.has_two_managers |= bool(port.agent) and not port.replies_from_other_side
            port.agent = agent
        delays = []
        if reply.time is None or request.time is None:
            if not self.untimed and deadline(model) < OPENSM_PATIENCE:
                self.untimed = reply
        elif reply.time - request.time > _SHORTEST_DEADLINE:
            delays = _check_delay(asked, reply, got, deadline(model))
        if model.lease:
            model.advance(reply.time or 0)
        found = check_reply(head, request.data, got, reply.data, model, self._identities)
        if port.is_adjacent and head.attribute == _PORT_INFO:
            self._ports.follow_lid(port)
        if asked.wrong_tid_replies and port.waiting is not asked and not (found or delays):
            return _stale_tid(asked, port.waiting, reply)
        return found + delays if delays else found

    def _again(self, key: bytes, this: PendingRequest) -> None:
        earlier = self._open[key]
        if _is_echo(earlier, this):
            earlier.wrong_tid_replies += (this.record,)
            if this.port and this.port.waiting is this:
                this.port.waiting = earlier if earlier.port is this.port else None
            return
        if earlier.head and _without_ids(earlier.record) == _without_ids(this.record):
            this.tries, this.wrong_tid_replies = earlier.tries + 1, earlier.wrong_tid_replies
            this.overlaps_previous = False
            this.reply_may_be_corrupt = earlier.reply_may_be_corrupt
        elif earlier.head and not earlier.expectation.rule_if_reply:
            # Nothing shows which of the two a reply is for.
            this = PendingRequest(this.record, None, this.port, DONT_CARE)
            this.reply_may_be_corrupt = True
        self._open[key] = this

    def _asked_again(self, answered: PendingRequest, this: PendingRequest) -> None:
        is_same = answered.head and _without_ids(answered.record) == _without_ids(this.record)
        if is_same and not (this.record.tap.is_stimulus or answered.expectation.rule_if_reply):
            message = f"{Packet.of(this.record.data)} was sent again, after it had been answered."
            found = finding(offline_rules.RETRY, message, cause=_REPLY_NOT_RECEIVED)
            self._report(this.record, found)

    def _mind_other_sets(self, asked: PendingRequest, port: TrackedPort) -> None:
        """A Set whose reply is not in the capture may still have been carried out."""
        number, sets = asked.record.number, port.sets
        if sets and sets[0].record.number < number:
            port.model.forget()
        if sets and sets[-1].record.number <= number:
            sets.clear()
        else:
            port.sets = [each for each in sets if each.record.number > number]
        if asked.tries > 1 and not asked.record.tap.is_stimulus:
            message = f"{Packet.of(asked.record.data)} was answered only when it was sent again."
            self._report(asked.record, finding(offline_rules.RETRY, message))

    def _unwanted(self, asked: PendingRequest, reply: Record) -> None:
        packets = Packet.of(asked.record.data), Packet.of(reply.data)
        if found := unwanted(asked.expectation, *packets):
            self._report(reply, asked.port.with_confidence(found) if asked.port else found)
        self._ports.forget()

    def _look_for(self, reply: Record, key: bytes) -> PendingRequest | None:
        """The request for a reply that fits none exactly: one with its TID, or else its subject."""
        recent = list(islice(reversed(self._open.items()), _NEAR))
        for other, asked in recent:
            if other[:TID_SIZE] == key[:TID_SIZE] and not asked.expectation.rule_if_reply:
                return self._open.pop(other)
        for port in self._ports.adjacent.values():
            if (last := port.answered) and last.record.data[TRANSACTION] == key:
                last.replies += 1
                if last.replies > last.tries:
                    self._unasked(reply)
                return None
        self._ports.forget()  # it may answer a Set that the capture lacks
        for other, asked in recent:
            is_free = len(asked.wrong_tid_replies) < asked.tries
            if (
                other[TID_SIZE:] == key[TID_SIZE:]
                and is_free
                and not asked.expectation.rule_if_reply
            ):
                asked.wrong_tid_replies += (reply,)
                return None
        if self.has_pairs and reply.number > _NEAR:
            self._unasked(reply)
        return None

    def _unasked(self, reply: Record) -> None:
        message = f"{Packet.of(reply.data)} answers no request that is open."
        cause = None if reply.tap.sees_all else f"{rules.UNASKED.cause} Or the capture lost it."
        self._report(reply, finding(rules.UNASKED, message, cause=cause))

    def _unanswered(
        self, asked: PendingRequest, end: Record | None
    ) -> Iterator[tuple[Record, Finding]]:
        record, port, head = asked.record, asked.port, asked.head
        if asked.wrong_tid_replies:
            yield asked.wrong_tid_replies[0], _wrong_tid(asked)
            return
        if not (port and head) or head.method not in (Method.GET, Method.SET):
            return
        rule, is_two_way = (
            asked.expectation.rule_if_no_reply,
            self.has_replies or record.tap.sees_all,
        )
        is_due, is_repeated = _is_due(record, port, end), asked.tries > 1 and bool(head.smp)
        is_missing = (rule and is_two_way and is_due) or (
            port.is_adjacent and _is_slow(record, end)
        )
        if not is_repeated and (asked.overlaps_previous or not is_missing):
            if rule and is_two_way and not record.tap.is_bench:
                self.undue = self.undue or record
            return
        found = unanswered(rule or rules.NO_REPLY, Packet.of(record.data), port.model, asked.tries)
        if not found:
            return
        for is_sure, doubt in (
            (is_two_way, _ONE_WAY),
            (rule, _MAY_BE_KEYED),
            (is_due or is_repeated, _MAY_BE_SLOW),
            (port.is_adjacent and (is_repeated or record.tap.sees_all), _MAY_BE_LOST),
        ):
            found = found if is_sure else downgrade_to_warning(found, doubt)
        yield record, found


def _is_due(request: Record, port: TrackedPort, end: Record | None) -> bool:
    """Whether the reply should have come by the `end`."""
    if port.answered and port.answered.record.number > request.number:
        return True
    limit = deadline(port.model)
    return bool(end and _between(request, end) > (limit if limit < OPENSM_PATIENCE else _PATIENCE))


def _is_slow(request: Record, end: Record | None) -> bool:
    """Whether a tap inside an FPGA has waited for longer than an FPGA usually takes."""
    if not end or not request.tap.sees_all or request.tap.is_bench:
        return False
    samples = (end.sample or 0) - (request.sample or 0)
    return _between(request, end) > _USUAL_NS or samples > _USUAL_SAMPLES


def _check_delay(asked: PendingRequest, reply: Record, got: MadHead, limit: int) -> list[Finding]:
    latency = _between(asked.record, reply)
    # The bench may have kept the reply waiting, and has judged the others itself.
    if latency <= limit or reply.tap.is_bench or not got.smp:
        return []
    if asked.overlaps_previous and latency < _NEAR * limit:
        return []
    return [late(Packet.of(reply.data), latency, limit)]


def _wrong_tid(asked: PendingRequest) -> Finding:
    """At the start of a capture, such a reply may be for a request that came before it."""
    first, answered = asked.wrong_tid_replies[0], asked.port and asked.port.answered
    reply = Packet.of(first.data)
    if reply.mad and not reply.mad.method & RESPONSE_BIT:
        found = wrong_field(rules.ECHO, reply, type(reply.mad), "method", Method.GET_RESP)
        if first.tap.side != asked.record.tap.side:
            return found
        return downgrade_to_warning(found, "Or this is another request with that TID.")
    tid = int.from_bytes(asked.record.data[TRANSACTION][:TID_SIZE])
    is_sure = len(asked.wrong_tid_replies) > 1 or (
        answered and answered.record.number < asked.record.number
    )
    found = wrong_field(rules.ECHO if is_sure else offline_rules.TID, reply, MadHeader, "tid", tid)
    message = (
        f"The reply's TID (TransactionID) is {found.actual}, and that of the request in "
        f"packet {asked.record.number} is {found.expected}."
    )
    return with_stimulus([replace(found, message=message)], asked.record.data)[0]


def _between(earlier: Record, later: Record) -> int:
    """In ns; 0 if the capture has no times."""
    return 0 if earlier.time is None or later.time is None else later.time - earlier.time


def _without_ids(record: Record) -> bytes:
    """A MAD's packet from LRH to pad, with zeros for its PSN and TransactionID."""
    data, (start, middle, rest) = record.data, KEY
    before_tid = data[start].ljust(middle.start, b"\0") + data[middle]
    return before_tid.ljust(rest.start, b"\0") + data[rest.start : -TRAILER_SIZE]


def _is_echo(earlier: PendingRequest, this: PendingRequest) -> bool:
    """Whether a request is the reply to another, with its method left as it was."""
    if not (earlier.head and this.head) or this.record.tap.is_stimulus:
        return False
    if earlier.record.tap.side != this.record.tap.side:
        return True
    are_gets = earlier.head.method == this.head.method == Method.GET and bool(this.head.smp)
    return are_gets and earlier.record.data[DATA] != this.record.data[DATA]


def _stale_tid(
    asked: PendingRequest, latest: PendingRequest | None, reply: Record
) -> list[Finding]:
    """Detect a device that replies with the previous request's TID."""
    if not latest or latest.overlaps_previous or _between(latest.record, reply) > _QUEUED:
        return []
    message = (
        f"The reply has the TID (TransactionID) of packet {asked.record.number}, and follows the "
        f"request in packet {latest.record.number}."
    )
    cause = "The TransactionID may be one request behind: latch it before the reply starts."
    return [finding(offline_rules.TID, message, at=TRANSACTION.start, size=TID_SIZE, cause=cause)]
