"""A line for each connection: who, how far it got, what it moved, and why it stopped."""

from collections.abc import Iterator, Sequence
from typing import Any

from ibgold.check.transport.connection import Connection, Direction
from ibgold.report.words import count
from ibgold.wire.roce import show_address

MOST_SHOWN = 12
_STATES = {
    "": "",
    "requested": "The CM got as far as the REQ.",
    "accepted": "The CM got as far as the REP.",
    "established": "The CM established it.",
}


def outline(connections: Sequence[Connection], unlisted: int) -> Iterator[tuple[str, str]]:
    """Each with its service as the label. Those that have failed come first."""
    for each in sorted(connections, key=lambda it: not it.has_failed)[:MOST_SHOWN]:
        yield each.service, _sentences(each)
    if (more := len(connections) - MOST_SHOWN) > 0:
        rest = f", and {unlisted} more were counted" * bool(unlisted)
        yield "more", f"--json has {count(more, 'more connection')}{rest}"


def connection_document(connection: Connection) -> dict[str, Any]:
    return {
        "file": connection.record.file,
        "packet": connection.record.number,
        "service": connection.service,
        "service_id": None if connection.service_id is None else f"0x{connection.service_id:016x}",
        "state": connection.state or None,
        "stopped": connection.ending or None,
        "failed": connection.has_failed,
        "ends": [
            {
                "address": show_address(end.address),
                "qp": end.qp,
                "messages": {it.name.lower(): number for it, number in end.messages},
                "bytes": end.size,
                "resent": end.resent,
                "lost": end.lost,
                "naks": end.naks,
                "unacknowledged": end.unacknowledged,
            }
            for end in connection.ends
        ],
    }


def _sentences(connection: Connection) -> str:
    who = " to ".join(
        show_address(end.address) + ("" if end.qp is None else f" QP 0x{end.qp:X}")
        for end in connection.ends
    )
    if connection.service_id is not None:
        from ibgold.mad.cm import name_service

        who += f", {name_service(connection.service_id)}"
    moved = [_moved(end) for end in connection.ends if any(end[2:-1]) or end.unacknowledged]
    ending = connection.ending and f"{connection.ending[0].upper()}{connection.ending[1:]}."
    return " ".join(filter(None, (f"{who}.", _STATES[connection.state], *moved, ending)))


def _moved(end: Direction) -> str:
    messages = ", ".join(count(number, it.value) for it, number in end.messages)
    size = f" ({count(end.size, 'byte')})" * bool(end.size)
    parts = [f"{messages or 'no whole message'}{size}"]
    parts += [f"{count(end.resent, 'packet')} sent again"] * bool(end.resent)
    parts += [f"{count(end.lost, 'packet')} lost"] * bool(end.lost)
    parts += [count(end.naks, "NAK")] * bool(end.naks)
    if end.unacknowledged is not None:
        waiting = end.unacknowledged
        parts.append(f"{count(waiting, 'PSN')} unacknowledged" if waiting else "all acknowledged")
    return f"From {show_address(end.address)}: {', '.join(parts)}."
