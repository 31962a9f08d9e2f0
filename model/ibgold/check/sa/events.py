"""Follows the subscriptions of a capture, and the Reports that they should and should not cause."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

from ibgold.check.finding import finding
from ibgold.check.record import Found, Record
from ibgold.check.rule import Rule
from ibgold.check.sa import rules
from ibgold.check.sa.partitions import Partitions, SeenPort, share
from ibgold.mad.datagram import Method, MgmtClass, Status, is_rmpp
from ibgold.mad.message import Message
from ibgold.mad.notice import Notice, NoticeType, Trap
from ibgold.mad.packet import Packet
from ibgold.mad.records import ANY_LID, GROUP_TRAPS, PORT_TRAPS, InformInfo, Issuer, read_notice
from ibgold.sa.matching import asks_for, asks_for_kind, essence, lids_of, subject_of
from ibgold.wire.headers import LRH, show_gid, show_lid

REPORT_WAIT = 1_000_000_000  # ns: a manager has forwarded a trap by then, if it ever will
MOST_SUBSCRIPTIONS = 1024
MOST_EVENTS = 256
MOST_REMEMBERED = 4096  # MADs, so that one sent again is not judged again


@dataclass(eq=False)
class _Subscription:
    manager: int  # LIDs
    subscriber: int
    info: InformInfo
    end: str = ""  # how it ended, as words for a message


class _Event(NamedTuple):
    """What the Trap and every Report of one event have in common."""

    manager: int
    is_generic: int
    trap_number: int
    issuer_lid: int
    subject: int | None

    def __str__(self) -> str:
        trap = f"trap {self.trap_number}" if self.is_generic else "a vendor's trap"
        if self.subject is None:
            return f"{trap} from LID {show_lid(self.issuer_lid)}"
        return f"{trap} about {show_gid(self.subject)}"


@dataclass
class _ExpectedReports:
    record: Record
    subscriptions: list[_Subscription]
    is_answered: bool = False  # a ReportResp has had the time to come back


class EventMonitor:
    """Reports that should not have been sent, and Reports that are missing."""

    def __init__(self) -> None:
        self._ports = Partitions()
        self._subscriptions: OrderedDict[tuple[int, int, InformInfo], _Subscription] = OrderedDict()
        self._expected: dict[_Event, _ExpectedReports] = {}
        self._reported: _Event | None = None  # while Reports of one event follow each other
        self._remembered: OrderedDict[object, None] = OrderedDict()

    def see(self, record: Record, packet: Packet) -> list[Found]:
        found, mad = self._overdue(record.time), packet.mad
        if not mad:
            return found
        lrh, call = LRH.unpack(packet), (mad.method, mad.attribute_id)
        if mad.method not in (Method.REPORT, Method.REPORT_RESP):
            self._reported = None
        if smp := packet.smp:
            self._ports.learn(smp, lrh.slid)
            if call == (Method.TRAP, Notice.ID):
                self._trap(record, lrh.dlid, read_notice(smp.data))
        elif mad.mgmt_class == MgmtClass.SUBN_ADM and not is_rmpp(packet.payload):
            data = Message(packet.payload).data
            if call == (Method.GET_RESP, InformInfo.ID) and mad.status == Status.OK:
                self._confirm(record, lrh, InformInfo.unpack(data))
            elif call == (Method.SET, InformInfo.ID):
                self._request(lrh, InformInfo.unpack(data))
            elif call == (Method.REPORT, Notice.ID) and self._is_new(lrh.dlid, packet.payload):
                found += self._report(record, lrh, data)
            elif mad.method == Method.REPORT_RESP:
                for event, expected in self._expected.items():
                    expected.is_answered |= event.manager == lrh.dlid
        while len(self._expected) > MOST_EVENTS:
            del self._expected[next(iter(self._expected))]
        return found

    def finish(self, now: int | None = None) -> list[Found]:
        """`now` is the time of the capture's last packet, where that is known."""
        found = self._overdue(now)
        for event, expected in list(self._expected.items()):
            if expected.record.time is None and expected.is_answered:
                found += self._settle(event)
        return found

    def _request(self, lrh: LRH, info: InformInfo) -> None:
        """The answer may be lost or unseen, so a request alone makes the old state uncertain."""
        key = lrh.dlid, lrh.slid, essence(info)
        earlier = self._subscriptions.get(key)
        if earlier and bool(earlier.end) == bool(info.subscribe):
            del self._subscriptions[key]

    def _confirm(self, record: Record, lrh: LRH, info: InformInfo) -> None:
        key = lrh.slid, lrh.dlid, essence(info)
        end = "" if info.subscribe else f"ended in packet {record.number}"
        self._subscriptions.setdefault(key, _Subscription(lrh.slid, lrh.dlid, info)).end = end
        if len(self._subscriptions) > MOST_SUBSCRIPTIONS:
            self._subscriptions.popitem(last=False)

    def _trap(self, record: Record, manager: int, notice: Notice) -> None:
        event = _event_of(manager, notice)
        expected = self._happen(event, notice, None, record.number)
        # A manager may hold back a repeated trap, and sends security traps only to trusted ports.
        if notice.type != NoticeType.SECURITY and self._is_new(event):
            self._expected.setdefault(event, _ExpectedReports(record, expected))

    def _report(self, record: Record, lrh: LRH, data: bytes) -> list[Found]:
        notice, issuer = read_notice(data), Issuer.unpack(data[Notice.SIZE :]).issuer_gid
        event = _event_of(lrh.slid, notice)
        verdict = self._judge(event, notice, issuer, lrh.dlid)
        is_news = event != self._reported or event not in self._expected
        asking = self._happen(event, notice, issuer, record.number) if is_news else []
        self._reported = event
        is_for_all = notice.type != NoticeType.SECURITY
        expected = self._expected.setdefault(
            event, _ExpectedReports(record, asking if is_for_all else [])
        )
        expected.subscriptions = [
            each for each in expected.subscriptions if each.subscriber != lrh.dlid
        ]
        if not verdict:
            return []
        rule, reason = verdict
        message = f"LID {show_lid(lrh.dlid)} is told of {event}, {reason}."
        return [(record, finding(rule, message))]

    def _judge(
        self, event: _Event, notice: Notice, issuer: int, lid: int
    ) -> tuple[Rule, str] | None:
        source, port = self._source(notice), self._ports.at_lid(lid)
        if source is not port and share(port, source) is False:
            return rules.PARTITION, "and shares no partition with that port"
        own = [each for each in self._of(event.manager) if each.subscriber == lid]
        asking = [each for each in own if self._may_ask(each.info, notice, issuer)]
        if asking and all(each.end for each in asking):
            return rules.SUBSCRIPTION_ENDED, f"but its subscription {asking[-1].end}"
        if own and not asking and self._is_new("unasked", lid, event.trap_number):
            return rules.UNASKED_REPORT, "for which the capture does not show it asking"
        return None

    def _may_ask(self, info: InformInfo, notice: Notice, issuer: int) -> bool:
        """OpenSM matches the issuer. Another manager may match the port that a trap is about."""
        if asks_for(info, notice, issuer):
            return True
        subject, source = subject_of(notice, PORT_TRAPS + GROUP_TRAPS), self._source(notice)
        if subject is None or not asks_for_kind(info, notice):
            return False
        if info.gid:
            return info.gid == subject
        return not source or source.lid is None or source.lid in lids_of(info)

    def _happen(
        self, event: _Event, notice: Notice, issuer: int | None, at: int
    ) -> list[_Subscription]:
        """End the subscriptions that an event ends, and give those that must get a Report."""
        source, expected = self._source(notice), []
        is_gone = subject_of(notice, [Trap.GID_OUT_OF_SERVICE]) is not None
        for key, each in list(self._subscriptions.items()):
            port, info = self._ports.at_lid(each.subscriber), each.info
            if is_gone and port and port is source:
                del self._subscriptions[key]  # a manager may keep it or not
            elif (
                each.manager == event.manager
                and not each.end
                and _surely_asks(info, notice, issuer)
            ):
                shared = share(port, source)
                if shared:
                    expected.append(each)
                elif shared is False and info.lid_range_begin != ANY_LID:
                    each.end = f"lost its partition by packet {at}"
        return expected

    def _source(self, notice: Notice) -> SeenPort | None:
        if (gid := subject_of(notice, PORT_TRAPS)) is not None:
            return self._ports.with_gid(gid)
        is_of_group = subject_of(notice, GROUP_TRAPS) is not None
        return None if is_of_group else self._ports.at_lid(notice.issuer_lid)

    def _of(self, manager: int) -> list[_Subscription]:
        return [each for each in self._subscriptions.values() if each.manager == manager]

    def _overdue(self, now: int | None) -> list[Found]:
        found: list[Found] = []
        for event, expected in list(self._expected.items()):
            if (
                now is None
                or expected.record.time is None
                or now - expected.record.time <= REPORT_WAIT
            ):
                break
            found += self._settle(event)
        return found

    def _settle(self, event: _Event) -> list[Found]:
        expected, live = self._expected.pop(event), set(self._of(event.manager))
        lids = sorted({it.subscriber for it in expected.subscriptions if it in live and not it.end})
        if not lids:
            return []
        whom = ", ".join(map(show_lid, lids[:4]))
        if len(lids) > 4:
            whom += f" and {len(lids) - 4} more"
        message = f"No Report of {event} went to LID {whom}, which had subscribed to it."
        return [(expected.record, finding(rules.MISSING_REPORT, message))]

    def _is_new(self, *key: object) -> bool:
        if key in self._remembered:
            return False
        self._remembered[key] = None
        if len(self._remembered) > MOST_REMEMBERED:
            self._remembered.popitem(last=False)
        return True


def _event_of(manager: int, notice: Notice) -> _Event:
    subject = subject_of(notice, PORT_TRAPS + GROUP_TRAPS)
    return _Event(manager, notice.is_generic, notice.trap_number, notice.issuer_lid, subject)


def _surely_asks(info: InformInfo, notice: Notice, issuer: int | None) -> bool:
    """OpenSM accepts a range of LIDs that has no end, and then matches nothing with it."""
    has_issuers = info.gid or info.lid_range_begin == ANY_LID or info.lid_range_end
    return bool(has_issuers) and asks_for(info, notice, issuer)
