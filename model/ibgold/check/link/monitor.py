"""Flow control in a capture, which joins the link's counts wherever they stand."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ibgold.check.finding import Finding, downgrade_to_warning, finding
from ibgold.check.link import rules
from ibgold.check.link.credits import CreditMonitor
from ibgold.check.record import Found, Record
from ibgold.endpoint.credits import LONGEST_UPDATE_GAP
from ibgold.wire.link_packet import FlowControl, Op

_STALL_TIME = 10_000_000  # ns
_STALL_UPDATES = 4, 32  # with and without times to go by
_MAY_BE_FILTERED = "Or the capture leaves link packets out."


@dataclass
class _Sender:
    """One side. A VL's credit is known once a link packet has come from each side."""

    credits: CreditMonitor = field(default_factory=CreditMonitor)
    updates: dict[int, Record] = field(default_factory=dict)  # its own last, by VL
    limits: dict[int, int] = field(default_factory=dict)  # the FCCL that it was last given
    blocked: dict[int, tuple[int | None, int]] = field(default_factory=dict)  # since; updates


class LinkMonitor:
    def __init__(self) -> None:
        self.sides: dict[int | None, int] = {}  # the Op of each one's last link packet
        self.senders: dict[int | None, _Sender] = {}  # those that are Armed or Active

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
        if last := sender.updates.get(vl):
            yield from _check_gap(last, record.time, vl)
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
        """VL0 is always operational, so its link packets may not just stop."""
        for sender in self.senders.values():
            if last := sender.updates.get(0):
                yield from ((last, each) for each in _check_gap(last, now, 0))


def _check_gap(last: Record, now: int | None, vl: int) -> Iterator[Finding]:
    if now is not None and last.time is not None and (gap := now - last.time) > LONGEST_UPDATE_GAP:
        message = f"VL{vl} had no link packet for {gap} ns."
        found = finding(
            rules.UPDATE, message, expected=f"{LONGEST_UPDATE_GAP} ns", actual=f"{gap} ns"
        )
        yield downgrade_to_warning(found, _MAY_BE_FILTERED)


def _check_stall(sender: _Sender, now: int | None, vl: int) -> Iterator[Finding]:
    """Each stall is told of once."""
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
