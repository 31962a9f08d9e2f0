"""Pairs a capture's requests with their replies, and says what it can of those left over.

A capture may start anywhere, hold one direction, or lie in the middle of a path, and VL15 may drop
packets. So a missing packet is a violation only where none of that explains it.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from ibgold.check.finding import Finding, downgrade_to_warning, finding
from ibgold.check.link import rules as link_rules
from ibgold.check.offline import rules as offline_rules
from ibgold.check.offline import transitions as steps
from ibgold.check.offline.cache import TID_SIZE, TRANSACTION, CachedMad
from ibgold.check.offline.ports import Port, Ports
from ibgold.check.packet.headers import wrong_field
from ibgold.check.record import Record
from ibgold.check.sma import rules
from ibgold.check.sma.exchange import late, unwanted
from ibgold.check.sma.expectation import DONT_CARE, Expectation
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.link import check_frame
from ibgold.mad.datagram import RESPONSE_BIT, MadHeader, Method
from ibgold.mad.packet import METHOD_AT, Packet

MAX_OPEN = 16_384  # beyond this, the older half is given up
_NEAR = 64  # how far back a reply that fits no request looks for one
_PATIENCE = 100_000_000  # ns; a manager is about to give up
_QUEUED = 10_000_000  # ns for which a request may still be in the way of the next
_USUAL_NS, _USUAL_SAMPLES = 20_000, 400  # an FPGA has mostly answered by then
_AGENT = slice(TRANSACTION.start, TRANSACTION.start + TID_SIZE // 2)
_ONE_WAY = "Or the capture holds only one direction."
_MAY_BE_LOST = "Or it was lost on the way, as VL15 allows."
_MAY_BE_SLOW = "Or the capture ended too soon."
_MAY_BE_KEYED = "Or the port has an M_Key or is restarting, which the capture does not show."
_HEARD_NOTHING = (
    "The manager did not get a reply that it could use. This one is sound where it was captured, "
    "so look at the stages between there and the cable."
)


@dataclass(eq=False, slots=True)
class Open:
    """A request that has no reply yet."""

    record: Record
    gist: CachedMad | None  # None if its bytes cannot be believed
    port: Port | None
    expectation: Expectation
    is_crowded: bool = False  # another was unanswered, and VL15 may drop for that
    tries: int = 1
    replies: int = 0
    strays: tuple[Record, ...] = ()  # replies that would fit it, but for their TransactionID
    is_excused: bool = False  # a packet too damaged to tell may have been its reply


class Transactions:
    def __init__(
        self,
        ports: Ports,
        report: Callable[[Record, Finding], None],
        compare: Callable[[CachedMad, CachedMad], tuple[Finding, ...]] | None,
    ) -> None:
        """`compare` gives further findings for a sound exchange."""
        self.has_requests = self.has_replies = self.has_pairs = False
        self.is_two_sided = False  # the capture is known to hold both directions
        self.undue: Record | None = None  # the first request whose silence could not be judged
        self.untimed: Record | None = None  # the first reply whose lateness could not be
        self._ports, self._report, self._compare = ports, report, compare
        self._open: dict[bytes, Open] = {}

    @property
    def is_two_way(self) -> bool:
        return self.is_two_sided or (self.has_requests and self.has_replies)

    def request(self, record: Record, gist: CachedMad, key: bytes) -> Expectation:
        ports, self.has_requests = self._ports, True
        port = ports.find(gist.route, record.tap.side)
        if port.sets_seen != ports.sets_seen:
            ports.catch_up(port)
        if port.state.has_timed_lease:
            port.state = steps.aged(port.state, (record.time or 0) - port.lease_start)
        state, expectation = steps.after_request(port.state, gist, port.is_adjacent)
        if state is not port.state:
            ports.move(port, state, record.time)
        if port.sets and expectation.rule_if_reply is not rules.ANSWERED:
            expectation = DONT_CARE  # the Set before it may change what it is owed
        is_crowded = bool(port.waiting and _between(port.waiting.record, record) < _QUEUED)
        this = Open(record, gist, port, expectation, is_crowded)
        if gist.is_set and not expectation.rule_if_reply:
            port.sets = [*port.sets[-_NEAR:], this]
            port.sets_seen = ports.sets_seen = ports.sets_seen + 1
        port.waiting = this
        if self._open.setdefault(key, this) is not this:
            self._again(key, this)
        elif (last := port.answered) and last.gist is gist and last.record.data[TRANSACTION] == key:
            self._asked_again(last, this)
        if len(self._open) > MAX_OPEN:
            self.give_up(MAX_OPEN // 2)
        return expectation

    def reply(self, record: Record, gist: CachedMad, key: bytes) -> None:
        self.has_replies = True
        asked = self._open.pop(key, None) or self._look_for(record, key)
        if not asked:
            return
        self.has_pairs = True
        port = asked.port
        if asked.expectation.rule_if_reply:
            self._unwanted(asked, record, gist)
        elif not (port and asked.gist) or gist.is_faulty:
            self._ports.forget()
        else:
            if port.sets or asked.tries > 1:
                self._mind_other_sets(asked, port)
            agent = asked.record.data[_AGENT]
            if agent != port.agent and not (port.agent and isinstance(asked.gist.route, int)):
                port.is_across = record.tap.side != asked.record.tap.side
                port.is_twofold |= bool(port.agent) and not port.is_across
                port.agent = agent
            promise = port.state.promise
            state, found = steps.after_reply(port.state, asked.gist, gist)
            if state is not port.state:
                self._ports.move(port, state, record.time)
            if record.time is None:
                self.untimed = self.untimed or (record if promise < math.inf else None)
            elif record.time - (asked.record.time or 0) > promise and asked.record.time is not None:
                found += self._late(asked, record, gist, int(promise))
            if asked.strays and port.waiting is not asked and not found:
                found = _stale_tid(asked, port.waiting, record)
            if self._compare and port.is_adjacent and not found:
                found = self._compare(asked.gist, gist)
            for each in found:
                self._report(record, port.weighed(each))
        if port:
            asked.replies, port.answered = 1, asked
            if port.waiting is asked:
                port.waiting = None

    def unsound(self, record: Record, key: bytes, *, is_damaged: bool) -> None:
        """A packet on VL15 that is damaged or incomplete. Its own finding has said all there is."""
        data = record.data
        is_reply = len(data) > METHOD_AT and data[METHOD_AT] & RESPONSE_BIT
        if record.tap.is_stimulus:
            drop = Drop.BAD_END if record.bad else check_frame(Packet.of(data)) or Drop.NOT_SMP
            expectation = Expectation(rule_if_reply=link_rules.ACCEPTED, drop=drop)
            self._open.setdefault(key, Open(record, None, None, expectation))
            return
        self.has_replies |= bool(is_reply)
        self.has_requests |= not is_reply
        if asked := self._open.pop(key, None):
            self.has_pairs |= bool(is_reply)
            if asked.port:
                asked.port.waiting, asked.port.sets = None, []
        elif is_damaged:
            for each in islice(reversed(self._open.values()), 1):
                each.is_excused = True
        if not is_reply:
            self._open[key] = Open(record, None, None, DONT_CARE, is_excused=is_damaged)
        if not (asked and asked.gist and not asked.gist.is_set):
            self._ports.forget()

    def give_up(self, keep: int = 0, end: Record | None = None) -> None:
        """Judge the requests that have no reply by the `end`, bar the latest `keep`."""
        entries = list(self._open.items())
        self._open = dict(entries[len(entries) - keep :])
        for _, asked in entries[: len(entries) - keep]:
            if not (asked.expectation.rule_if_reply or asked.is_excused):
                for record, each in self._unanswered(asked, end):
                    self._report(record, each)

    def drop(self) -> None:
        """The capture has a gap, in which any reply may have come."""
        self.give_up()
        self.has_pairs = False
        for port in self._ports.adjacent.values():
            port.waiting, port.answered, port.sets = None, None, []

    def _again(self, key: bytes, this: Open) -> None:
        earlier = self._open[key]
        if _is_echo(earlier, this):
            earlier.strays += (this.record,)
            if this.port and this.port.waiting is this:
                this.port.waiting = earlier if earlier.port is this.port else None
            return
        if earlier.gist is this.gist:
            this.tries, this.strays = earlier.tries + 1, earlier.strays
            this.is_crowded, this.is_excused = False, earlier.is_excused
        elif earlier.gist and not earlier.expectation.rule_if_reply:
            # There is no telling which of the two a reply is for.
            this = Open(this.record, None, this.port, DONT_CARE, is_excused=True)
        self._open[key] = this

    def _asked_again(self, answered: Open, this: Open) -> None:
        if not (this.record.tap.is_stimulus or answered.expectation.rule_if_reply):
            message = f"{Packet.of(this.record.data)} was sent again, after it had been answered."
            self._report(this.record, finding(offline_rules.RETRY, message, cause=_HEARD_NOTHING))

    def _mind_other_sets(self, asked: Open, port: Port) -> None:
        """A Set whose reply is not in the capture may still have been carried out."""
        number = asked.record.number
        if any(each.record.number < number for each in port.sets):
            port.forget()
        port.sets = [each for each in port.sets if each.record.number > number]
        if asked.tries > 1 and not asked.record.tap.is_stimulus:
            message = f"{Packet.of(asked.record.data)} was answered only when it was sent again."
            self._report(asked.record, finding(offline_rules.RETRY, message))

    def _unwanted(self, asked: Open, record: Record, gist: CachedMad) -> None:
        if found := unwanted(asked.expectation, gist.packet):
            self._report(record, asked.port.weighed(found) if asked.port else found)
        self._ports.forget()

    def _late(
        self, asked: Open, record: Record, gist: CachedMad, promise: int
    ) -> tuple[Finding, ...]:
        # The bench may have kept the reply waiting, and has judged the others itself.
        latency = _between(asked.record, record)
        if (
            record.tap.is_bench
            or not gist.packet.smp
            or (asked.is_crowded and latency < _NEAR * promise)
        ):
            return ()
        return (late(gist.packet, latency, promise),)

    def _look_for(self, reply: Record, key: bytes) -> Open | None:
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
            is_free = len(asked.strays) < asked.tries and not asked.expectation.rule_if_reply
            if other[TID_SIZE:] == key[TID_SIZE:] and is_free:
                asked.strays += (reply,)
                return None
        if self.has_pairs and reply.number > _NEAR:
            self._unasked(reply)
        return None

    def _unasked(self, reply: Record) -> None:
        found = finding(rules.UNASKED, f"{Packet.of(reply.data)} answers no request that is open.")
        self._report(
            reply,
            found if reply.tap.sees_all else downgrade_to_warning(found, "Or the capture lost it."),
        )

    def _unanswered(self, asked: Open, end: Record | None) -> Iterator[tuple[Record, Finding]]:
        record, port, request = asked.record, asked.port, Packet.of(asked.record.data)
        if asked.strays:
            yield asked.strays[0], _wrong_tid(asked)
            return
        if not (port and asked.gist) or asked.gist.method not in (Method.GET, Method.SET):
            return
        is_two_way = self.has_replies or record.tap.sees_all
        is_overtaken = bool(port.answered and port.answered.record.number > record.number)
        waited = _between(record, end) if end else 0
        is_due = is_overtaken or waited > (
            _PATIENCE if port.state.promise == math.inf else port.state.promise
        )
        samples = (end.sample or 0) - (record.sample or 0) if end else 0
        is_odd = (
            record.tap.sees_all
            and not record.tap.is_bench
            and (waited > _USUAL_NS or samples > _USUAL_SAMPLES)
        )
        rule = asked.expectation.rule_if_no_reply
        if asked.tries > 1 and request.smp:
            message = f"No reply came to {request}, which was sent {asked.tries} times."
        elif (
            (rule and is_two_way and is_due) or (is_odd and port.is_adjacent)
        ) and not asked.is_crowded:
            message = f"No reply came to {request}."
        else:
            if rule and is_two_way and not record.tap.is_bench:
                self.undue = self.undue or record
            return
        found = finding(rule or rules.NO_REPLY, message)
        for is_sure, doubt in (
            (is_two_way, _ONE_WAY),
            (rule, _MAY_BE_KEYED),
            (is_due or asked.tries > 1, _MAY_BE_SLOW),
            (port.is_adjacent and (asked.tries > 1 or record.tap.sees_all), _MAY_BE_LOST),
        ):
            found = found if is_sure else downgrade_to_warning(found, doubt)
        yield record, found


def _wrong_tid(asked: Open) -> Finding:
    """At the start of a capture, a stray reply may be for a request that came before it."""
    reply, answered = Packet.of(asked.strays[0].data), asked.port and asked.port.answered
    if reply.mad and not reply.mad.method & RESPONSE_BIT:
        found = wrong_field(rules.ECHO, reply, type(reply.mad), "method", Method.GET_RESP)
        is_across = asked.strays[0].tap.side != asked.record.tap.side
        return (
            found
            if is_across
            else downgrade_to_warning(found, "Or this is another request with that TID.")
        )
    tid = int.from_bytes(asked.record.data[TRANSACTION][:TID_SIZE])
    is_sure = len(asked.strays) > 1 or (answered and answered.record.number < asked.record.number)
    found = wrong_field(rules.ECHO if is_sure else offline_rules.TID, reply, MadHeader, "tid", tid)
    message = (
        f"The reply's TID (TransactionID) is {found.actual}, and that of the request in "
        f"packet {asked.record.number} is {found.expected}."
    )
    return replace(found, message=message)


def _between(earlier: Record, later: Record) -> int:
    """In ns; 0 if the capture has no times."""
    return 0 if earlier.time is None or later.time is None else later.time - earlier.time


def _is_echo(earlier: Open, this: Open) -> bool:
    """Whether a request is the reply to another, with its method left as it was."""
    if not (earlier.gist and this.gist) or this.record.tap.is_stimulus:
        return False
    if earlier.record.tap.side != this.record.tap.side:
        return True
    asked, got = earlier.gist.packet.smp, this.gist.packet.smp
    return bool(
        asked and got and asked.method == got.method == Method.GET and asked.data != got.data
    )


def _stale_tid(asked: Open, latest: Open | None, reply: Record) -> tuple[Finding, ...]:
    """A request had a stray reply, and its own comes only on the heels of the next request."""
    if not latest or latest.is_crowded or _between(latest.record, reply) > _QUEUED:
        return ()
    message = (
        f"The reply has the TID (TransactionID) of packet {asked.record.number}, and follows the "
        f"request in packet {latest.record.number}."
    )
    cause = "The TransactionID may be one request behind: latch it before the reply starts."
    return (finding(offline_rules.TID, message, at=TRANSACTION.start, size=TID_SIZE, cause=cause),)
