"""Flow control in a capture, which may start at any point of the credit counts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ibgold.check.finding import Finding, downgrade_to_warning, finding
from ibgold.check.link import rules
from ibgold.check.link.credits import CreditMonitor
from ibgold.check.record import Found, Record
from ibgold.endpoint.link.credits import LONGEST_UPDATE_GAP, WATCHDOG_TIME
from ibgold.wire.link_packet import FlowControl, Op

_STALL_TIME = 10_000_000  # ns
_STALL_UPDATES = 4, 32  # with and without times to go by
_WATCHDOG = WATCHDOG_TIME * 49 // 100  # the soonest that a peer's watchdog may fire
_MAY_BE_FILTERED = "Or the capture leaves link packets out."


@dataclass
class _Sender:
    """One side. A VL's credit is known once a link packet has come from each side."""

    credits: CreditMonitor = field(default_factory=CreditMonitor)
    updates: dict[int, Record] = field(default_factory=dict)  # its own last, by VL
    limits: dict[int, int] = field(default_factory=dict)  # the FCCL that it was last given
    blocked: dict[int, tuple[int | None, int]] = field(default_factory=dict)  # since; updates
    unbroken_from: Record | None = None  # its link packets have had no long gap since this one
    latest: Record | None = None


class LinkMonitor:
    def __init__(self) -> None:
        self.sides: dict[int | None, int] = {}  # the Op of each one's last link packet
        self.senders: dict[int | None, _Sender] = {}  # those that are Armed or Active
        self._vls: int | None = None

    def operate(self, vls: int | None) -> None:
        """Take the number of operational VLs, where a PortInfo has shown it."""
        if vls and self._vls not in (None, vls):
            self.forget()
        self._vls = vls or self._vls

    def forget(self) -> None:
        self.senders.clear()

    def restarts(self, record: Record, update: FlowControl) -> bool:
        return update.op == Op.INIT and self.sides.get(record.tap.side) == Op.NORMAL

    def update(self, record: Record, update: FlowControl) -> Iterator[Finding]:
        side, vl = record.tap.side, update.vl
        self.sides[side] = update.op
        if update.op == Op.INIT or len(self.sides) != 2:
            self.forget()
            return
        (other,) = self.sides.keys() - {side}
        sender, peer = (self.senders.setdefault(each, _Sender()) for each in (side, other))
        if not sender.latest or _gap(sender.latest, record.time) > LONGEST_UPDATE_GAP:
            sender.unbroken_from = record
        sender.latest = record
        if last := sender.updates.get(vl):
            yield from self._check_gap(sender, last, record.time, vl)
            yield from sender.credits.check_update(update, is_active=True)
        else:
            sender.credits.join(update)
        sender.updates[vl] = record
        peer.credits.granted(update)
        is_same, peer.limits[vl] = peer.limits.get(vl) == update.fccl, update.fccl
        if is_same and vl in peer.updates and peer.credits.is_blocked(vl):
            yield from _check_stall(peer, record.time, vl)
        else:
            peer.blocked[vl] = record.time, 0

    def data(self, record: Record, vl: int) -> list[Finding]:
        if not (sender := self.senders.get(record.tap.side)):
            return []
        found = list(sender.credits.check_data(vl, len(record.data)))
        return found if vl in sender.updates and vl in sender.limits else []

    def finish(self, now: int | None) -> Iterator[Found]:
        """The link packets of an operational VL may not stop. VL0 is always operational."""
        for sender in self.senders.values():
            for vl in range(self._vls or 1):
                if last := sender.updates.get(vl, sender.unbroken_from):
                    yield from ((last, each) for each in self._check_gap(sender, last, now, vl))
                    if not vl and _gap(last, now) > LONGEST_UPDATE_GAP:
                        break  # the others have stopped for the same reason

    def _check_gap(
        self, sender: _Sender, last: Record, now: int | None, vl: int
    ) -> Iterator[Finding]:
        if (gap := _gap(last, now)) <= LONGEST_UPDATE_GAP:
            return
        message = f"VL{vl} had no link packet for {gap} ns."
        found = finding(
            rules.UPDATE, message, expected=f"{LONGEST_UPDATE_GAP} ns", actual=f"{gap} ns"
        )
        # If those of other VLs went on, the capture does not leave link packets out.
        start, end = sender.unbroken_from, sender.latest
        if not (start and end and start.number <= last.number < end.number):
            found = downgrade_to_warning(found, _MAY_BE_FILTERED)
        elif _gap(last, end.time) <= _WATCHDOG:
            found = downgrade_to_warning(found, "A peer's watchdog allows about three times that.")
        elif vl >= (self._vls or 1) or vl not in sender.updates:
            found = downgrade_to_warning(found, "Or the VL was not operational for all that time.")
        yield found


def _gap(last: Record, now: int | None) -> int:
    return 0 if now is None or last.time is None else now - last.time


def _check_stall(sender: _Sender, now: int | None, vl: int) -> Iterator[Finding]:
    """Each stall is reported once."""
    since, count = sender.blocked.get(vl, (now, 0))
    if count < 0:
        return
    count += 1
    is_long = now is not None and since is not None and now - since >= _STALL_TIME
    if count >= _STALL_UPDATES[0] if is_long else now is None and count >= _STALL_UPDATES[1]:
        count = -1
        found = finding(rules.STALLED, f"VL{vl} is out of credit, and its FCCL has stopped moving.")
        yield downgrade_to_warning(found, "Or the receiver's own logic is not taking packets.")
    sender.blocked[vl] = since, count
