"""Judges a reply, or the lack of one, once it has been paired with its request."""

from ibgold.check.finding import Finding, downgrade_to_warning, finding
from ibgold.check.rule import Rule
from ibgold.check.sma import rules, stimulus
from ibgold.check.sma.attributes import check_attribute, forget_table
from ibgold.check.sma.expectation import Expectation
from ibgold.check.sma.port_info import follow_set, is_own_port
from ibgold.check.sma.port_model import PortModel
from ibgold.check.sma.reply import Answer, check_status, why_optional
from ibgold.endpoint.traps import TIMEOUT_UNIT
from ibgold.mad.attributes import PortState, takes_link_down
from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.mad.requests import port_info_set

OPENSM_PATIENCE = 800_000_000  # ns: four tries of 200 ms


def unwanted(expectation: Expectation, request: Packet, reply: Packet) -> Finding | None:
    """The finding for a reply, if its request had to be dropped."""
    _, rule, drop = expectation
    if not rule:
        return None
    fault = stimulus.fault_in(request, drop)
    found = finding(
        rule, f"{reply} answers a packet that must be dropped: the request had {fault}."
    )
    is_harmless = stimulus.is_harmless(request, drop)
    return downgrade_to_warning(found, stimulus.NEVER_SENT) if is_harmless else found


def unanswered(
    rule: Rule, request: Packet, model: PortModel | None = None, tries: int = 1
) -> Finding | None:
    """The finding for a request that got no reply. A Set that takes the link down needs none."""
    if (wanted := port_info_set(request)) and takes_link_down(wanted):
        return None
    odd, again = stimulus.oddities(request), f", which was sent {tries} times" if tries > 1 else ""
    special = stimulus.sentence(odd or stimulus.features(request))
    found = finding(rule, f"No reply came to {request}{again}.{special}")
    if odd:
        return downgrade_to_warning(found, stimulus.NEVER_SENT)
    reason = request.smp and model and why_optional(request.smp, model)
    return downgrade_to_warning(found, reason) if reason else found


def follow_doubtful(request: Packet, model: PortModel) -> None:
    """Update `model` for a request that may or may not have been carried out."""
    if not (smp := request.smp) or smp.method != Method.SET:
        return
    forget_table(smp.attribute_id, model)
    if (wanted := port_info_set(request)) and is_own_port(smp.attribute_modifier, model):
        follow_set(wanted, model.port, model, may_be_lost=True)
        if model.goes_down:
            model.restart(PortState.DOWN, PortState.INIT)


def deadline(model: PortModel) -> int:
    """The ns within which a reply must come."""
    value = model.port and model.port.resp_time_value
    return min(TIMEOUT_UNIT << value, OPENSM_PATIENCE) if value else OPENSM_PATIENCE


def late(reply: Packet, latency: int, limit: int) -> Finding:
    is_fatal = latency > OPENSM_PATIENCE
    limit = OPENSM_PATIENCE if is_fatal else limit
    whose = "OpenSM gives up after" if is_fatal else "RespTimeValue promises"
    message = f"{reply} took {latency} ns, and {whose} {limit}."
    found = finding(rules.LATE, message, expected=f"{limit} ns", actual=f"{latency} ns")
    reason = "OpenSM ignores RespTimeValue, and waits for 200 ms."
    return found if is_fatal else downgrade_to_warning(found, reason)


def check_answer(answer: Answer, model: PortModel, *, peer_armed: bool) -> list[Finding]:
    """Judge the status and the attribute of a reply, and bring `model` up to date."""
    wrong = check_status(answer, model)
    found = check_attribute(answer, model, peer_armed=peer_armed)
    model.is_restarting = False
    if model.goes_down:
        model.restart(PortState.DOWN, PortState.INIT)
    return [wrong, *found] if wrong else found
