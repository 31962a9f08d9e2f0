"""A connection as a report shows it: who, how far it got, what it moved, and why it stopped."""

from typing import NamedTuple

from ibgold.check.record import Record
from ibgold.check.transport.flow import Flow, Handshake
from ibgold.wire.opcodes import Operation


class Direction(NamedTuple):
    """One end of a connection, and the requests that it sent."""

    address: int
    qp: int | None
    messages: tuple[tuple[Operation, int], ...] = ()  # how many of each kind
    size: int = 0  # in bytes; for Reads, those asked for
    resent: int = 0
    lost: int = 0  # packets, on UC
    naks: int = 0
    unacknowledged: int | None = None  # PSNs; None where no response shows


class Connection(NamedTuple):
    """`state` is how far the CM got, or empty if it does not show."""

    record: Record  # the first of its packets that is still known
    service: str
    service_id: int | None
    state: str
    ending: str  # why it stopped, if it did
    has_failed: bool
    ends: tuple[Direction, Direction]


def of_handshake(handshake: Handshake) -> Connection:
    """One that never got as far as a REP."""
    return Connection(
        handshake.record,
        handshake.service,
        handshake.service_id,
        handshake.state,
        handshake.ending,
        bool(handshake.ending),
        (Direction(*handshake.client), Direction(*handshake.server)),
    )


def of_flow(flow: Flow, record: Record) -> Connection:
    """`flow` goes from the end that is named first."""
    reverse, handshake = flow.reverse, flow.handshake
    flows = [flow, reverse] if reverse else [flow]
    broken = sorted({rule for each in flows for rule in each.blamed})
    endings = [each.ending for each in flows if each.ending]
    if not endings and broken:
        endings = [f"it breaks {' and '.join(broken)}"]
    has_failed = bool(endings)
    endings += [handshake.ending] if handshake and handshake.ending else []
    other = _direction(reverse, flow.qp) if reverse else Direction(flow.destination, flow.qp)
    return Connection(
        record,
        flow.service,
        handshake.service_id if handshake else None,
        handshake.state if handshake else "",
        "; ".join(endings),
        has_failed,
        (_direction(flow, reverse.qp if reverse else None), other),
    )


def _direction(flow: Flow, own_qp: int | None) -> Direction:
    messages = flow.messages.copy()
    messages[Operation.SEND] += flow.whole_sends
    waiting = max(0, flow.next_psn - flow.acknowledged) if flow.last_response else None
    counts = flow.size, flow.resent, flow.lost, flow.nak_count
    return Direction(flow.source, own_qp, tuple((+messages).items()), *counts, waiting)
