"""Judges a reply against its request, once the two have been paired."""

from collections.abc import Iterator

from ibgold.check.finding import Finding, finding
from ibgold.check.sma import rules
from ibgold.check.sma.attributes import check_attribute
from ibgold.check.sma.expectation import Expectation
from ibgold.check.sma.port_model import PortModel
from ibgold.check.sma.reply import check_status
from ibgold.endpoint.traps import TIMEOUT_UNIT
from ibgold.mad.attributes import PortState
from ibgold.mad.datagram import SMP
from ibgold.mad.packet import Packet


def unwanted(expectation: Expectation, reply: Packet) -> Finding | None:
    """The finding for a reply, if its request had to be dropped."""
    _, rule, drop = expectation
    if not rule:
        return None
    why = drop.value if drop else "a TrapRepress is never answered"
    return finding(rule, f"{reply} answers a packet that must be dropped: {why}.")


def promised(model: PortModel) -> int | None:
    """The ns within which the device says that it answers."""
    value = model.port and model.port.resp_time_value
    return TIMEOUT_UNIT << value if value else None


def late(reply: Packet, latency: int, promise: int) -> Finding:
    message = f"{reply} took {latency} ns, and RespTimeValue promises {promise}."
    return finding(rules.LATE, message, expected=f"{promise} ns", actual=f"{latency} ns")


def check_answer(
    asked: SMP, reply: Packet, model: PortModel, *, peer_armed: bool
) -> Iterator[Finding]:
    """The status and the attribute of a reply that echoes `asked`. It brings `model` up to date."""
    model.is_restarting = False
    if reply.smp and (wrong := check_status(asked, reply, reply.smp.status, model)):
        yield wrong
    yield from check_attribute(asked, reply, model, peer_armed=peer_armed)
    if model.goes_down:
        model.restart(PortState.DOWN, PortState.INIT)
