"""Judges a reply against its request, once the two have been paired."""

from collections.abc import Iterator

from ibgold.check.finding import Finding, finding
from ibgold.check.sma import rules
from ibgold.check.sma.attributes import check_attribute
from ibgold.check.sma.expectation import Demand
from ibgold.check.sma.port_model import Known
from ibgold.check.sma.reply import check_status
from ibgold.endpoint.traps import TIMEOUT_UNIT
from ibgold.mad.attributes import PortState
from ibgold.mad.datagram import SMP
from ibgold.mad.packet import Packet


def unwanted(demand: Demand, reply: Packet) -> Finding | None:
    """The finding for a reply, if its request had to be dropped."""
    _, rule, drop = demand
    if not rule:
        return None
    why = drop.value if drop else "a TrapRepress is never answered"
    return finding(rule, f"{reply} answers a packet that must be dropped: {why}.")


def promised(known: Known) -> int | None:
    """The ns within which the device says that it answers."""
    value = known.port and known.port.resp_time_value
    return TIMEOUT_UNIT << value if value else None


def late(reply: Packet, latency: int, promise: int) -> Finding:
    message = f"{reply} took {latency} ns, and RespTimeValue promises {promise}."
    return finding(rules.LATE, message, expected=f"{promise} ns", actual=f"{latency} ns")


def check_answer(asked: SMP, reply: Packet, known: Known, *, peer_armed: bool) -> Iterator[Finding]:
    """The status and the attribute of a reply that echoes `asked`. It brings `known` up to date."""
    known.is_returning = False
    if reply.smp and (wrong := check_status(asked, reply, reply.smp.status, known)):
        yield wrong
    yield from check_attribute(asked, reply, known, peer_armed=peer_armed)
    if known.goes_down:
        known.restart(PortState.DOWN, PortState.INIT)
