"""Follows the RMPP transfers of a capture."""

from dataclasses import replace
from typing import NamedTuple

from ibgold.check.finding import finding
from ibgold.check.packet.headers import wrong_field
from ibgold.check.record import Found, Record
from ibgold.check.rule import Rule
from ibgold.check.sa import rules
from ibgold.check.sa.rmpp_lengths import Lengths
from ibgold.mad.datagram import is_rmpp
from ibgold.mad.packet import Packet
from ibgold.mad.records import RECORD_UNIT, SAHeader
from ibgold.mad.rmpp import (
    RMPPAck,
    RMPPData,
    RMPPHeader,
    RMPPStatus,
    RMPPType,
    declared_count,
    fault_of,
    rmpp_header,
    show_rmpp_status,
)
from ibgold.rmpp.reassembly import Transfer, Transfers, key_of

_RULE_OF = {
    RMPPStatus.INCONSISTENT_FIRST_AND_SEGMENT_NUMBER: rules.FLAGS,
    RMPPStatus.NEW_WINDOW_LAST_TOO_SMALL: rules.ACK,
}


class _Seen(NamedTuple):
    record: Record
    packet: Packet
    header: RMPPHeader

    def wrong(self, rule: Rule, name: str, expected: int | str, reason: str = "") -> Found:
        found = wrong_field(rule, self.packet, type(self.header), name, expected)
        return self.record, replace(found, message=f"{found.message} {reason}".rstrip())


class _Watched(Transfer):
    def __init__(self) -> None:
        super().__init__()
        self.is_blamed = False  # what follows a transfer's first fault is its consequence
        self.is_from_start = False  # segment 1 was its first segment in the capture
        self.is_reused = False  # an ACK may be a late one for an earlier transfer
        self.is_measured = False
        self.at_first: _Seen | None = None
        self.at_last: _Seen | None = None
        self.at_highest: _Seen | None = None
        self.window_last: int | None = None  # None until an ACK shows the other direction
        self.early: tuple[_Seen, int | None] | None = None  # and `window_last` at that time

    def segment(self, seen: _Seen, header: RMPPData) -> list[Found]:
        """Called once the segment has been added."""
        number = header.segment_number
        if header is self.first:
            self.at_first, self.is_from_start = seen, len(self.mads) == 1
        if header is self.last:
            self.at_last = seen
        if number == self.highest:
            self.at_highest = seen
        if self._shows_windows and not self.early and number > (self.window_last or 1):
            self.early = seen, self.window_last
        return self.blame(self._judge_ends(is_over=False))

    def ack(self, seen: _Seen, header: RMPPAck) -> list[Found]:
        number, last = header.segment_number, self.last
        if self._shows_windows and last and number > max(last.segment_number, self.highest):
            return self.blame([seen.wrong(rules.ACK, "segment_number", last.segment_number)])
        found = self._judge_early(number)
        self.window_last = max(self.window_last or 1, header.new_window_last)
        self.is_reused |= number > 0 and not self.mads
        return self.blame(found)

    def close(self, *, is_cut_short: bool = False) -> list[Found]:
        """What can be said only when no more will come. One that is cut short may have gaps."""
        found = self._judge_ends(is_over=True)
        if not self.is_from_start:
            found = found or self._measure_first()  # it may not belong with the other segments
        if not is_cut_short:
            found = found or self._judge_early(None) or self._judge_gap()
        return self.blame(found)

    @property
    def _shows_windows(self) -> bool:
        return self.is_from_start and not self.is_reused

    def blame(self, found: list[Found]) -> list[Found]:
        if self.is_blamed:
            return []
        self.is_blamed = bool(found)
        return found

    def _judge_ends(self, *, is_over: bool) -> list[Found]:
        declared = self.first.payload_length if self.first and self.is_from_start else 0
        count, last = declared_count(declared), self.last
        if last and self.at_last:
            number = last.segment_number
            if self.is_from_start and self.highest > number:
                reason = f"Segment {self.highest} came too."
                return [self.at_last.wrong(rules.FLAGS, "last", 0, reason)]
            # Where the first segment promises more, Last may be what is wrong: time will tell.
            if self.is_measured or (count > number and not is_over):
                return []
            self.is_measured = True
            if count > number > 1 and not last.payload_length:
                reason = f"The first segment promises {count} segments."
                return [self.at_last.wrong(rules.FLAGS, "last", 0, reason)]
            return self._measure(self.at_last, last, declared)
        if not (is_over and declared and self.at_first and self.at_highest):
            return []
        if self.highest == count:
            reason = f"The first segment's PayloadLength of {declared} ends here."
            return [self.at_highest.wrong(rules.FLAGS, "last", 1, reason)]
        if self.highest > count:
            expected = f"enough for {self.highest} segments"
            return [self.at_first.wrong(rules.PAYLOAD_LENGTH, "payload_length", expected)]
        return self._measure_first()

    def _measure_first(self) -> list[Found]:
        if not self.first or not self.at_first or not self.first.payload_length:
            return []
        return [
            self.at_first.wrong(rules.PAYLOAD_LENGTH, "payload_length", each.expected)
            for each in Lengths(self.mads[1]).judge_first(self.first.payload_length)
        ]

    def _measure(self, at_last: _Seen, last: RMPPData, declared: int) -> list[Found]:
        count, length = last.segment_number, last.payload_length
        # Software reads the class's header from the first segment.
        at_first = self.at_first if self.at_first and self.is_from_start else at_last
        lengths = Lengths(at_first.packet.payload)
        if stride := lengths.right_stride(declared, length, count):
            packet, units = at_first.packet, stride // RECORD_UNIT
            found = wrong_field(rules.ATTRIBUTE_OFFSET, packet, SAHeader, "attribute_offset", units)
            return [(at_first.record, found)]
        return [
            (at_last if in_last else at_first).wrong(
                rules.PAYLOAD_LENGTH, "payload_length", expected, reason
            )
            for in_last, expected, reason in lengths.judge(
                declared, length, count, self.mads[count]
            )
        ]

    def _judge_early(self, acknowledged: int | None) -> list[Found]:
        """A capture that lacks an ACK looks like an overrun, until the next ACK tells which."""
        if not self.early or (acknowledged is None and self.window_last is None):
            return []
        seen, window_last = self.early
        number = seen.header.segment_number
        was_dropped = acknowledged is not None and acknowledged < number
        if window_last is None and not was_dropped:
            self.early = None
            return []  # the capture may have begun between a segment 1 that was resent and its ACK
        rule = rules.WINDOW if window_last and was_dropped else rules.EARLY_SEGMENT
        reason = f"The window ends at segment {window_last or 1}."
        return [seen.wrong(rule, "segment_number", f"at most {window_last or 1}", reason)]

    def _judge_gap(self) -> list[Found]:
        if not self.is_from_start or not self.at_highest or self.in_order == self.highest:
            return []
        message = f"Segment {self.in_order + 1} never came, though segment {self.highest} did."
        return [(self.at_highest.record, finding(rules.MISSING_SEGMENT, message))]


class RMPPMonitor:
    """Lengths, flags, order and windows. Each transfer is blamed for its first fault only.

    It remembers `reassembly.MOST_TRANSFERS` transfers and `MOST_SEGMENTS` segments.
    """

    def __init__(self) -> None:
        self._transfers = Transfers(_Watched)

    def see(self, record: Record, packet: Packet) -> list[Found]:
        if not packet.mad or not is_rmpp(packet.payload):
            return []
        found = self._follow(_Seen(record, packet, rmpp_header(packet.payload)))
        for transfer in self._transfers.make_room():
            found += transfer.close(is_cut_short=True)
        return found

    def finish(self) -> list[Found]:
        return [each for transfer in self._transfers for each in transfer.close()]

    def _follow(self, seen: _Seen) -> list[Found]:
        header, fault = seen.header, fault_of(seen.header)
        if isinstance(header, RMPPData) and not fault:
            return self._segment(seen, header)
        # A STOP or ABORT may come from either end.
        key, as_sender = (key_of(seen.packet, from_sender=each) for each in (False, True))
        if not isinstance(header, RMPPAck) and (
            header.rmpp_type not in (RMPPType.STOP, RMPPType.ABORT)
            or self._transfers.get(as_sender)
        ):
            key = as_sender
        transfer = self._transfers.open(key)
        if fault:
            rule = _RULE_OF.get(fault.status, rules.HEADER)
            return transfer.blame([seen.wrong(rule, fault.field, fault.expected)])
        if isinstance(header, RMPPAck):
            return transfer.ack(seen, header)
        status, kind = show_rmpp_status(header.rmpp_status), RMPPType(header.rmpp_type).name
        note = finding(
            rules.ENDED, f"{kind} ends the transfer, with status {status}.", actual=status
        )
        return transfer.close(is_cut_short=True) or transfer.blame([(seen.record, note)])

    def _segment(self, seen: _Seen, header: RMPPData) -> list[Found]:
        key, mad, found = key_of(seen.packet, from_sender=True), seen.packet.payload, []
        earlier = self._transfers.get(key)
        if earlier and earlier.is_over_at(header.segment_number, mad):
            found = self._transfers.forget(key).close(is_cut_short=True)
            transfer = self._transfers.open(key)
            transfer.is_reused = True
            transfer.is_blamed = (
                earlier.is_blamed and earlier.mads.get(header.segment_number) == mad
            )
        return found + self._transfers.add(key, header, mad).segment(seen, header)
