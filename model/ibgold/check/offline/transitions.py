"""Applies the SMA's rules to a request or a reply of a capture, with what a capture cannot know."""

from ibgold.check.finding import Finding, finding
from ibgold.check.offline import rules as offline_rules
from ibgold.check.offline.head import MadHead
from ibgold.check.sma.counters import check_counters
from ibgold.check.sma.echo import check_echoed_headers, check_paths, with_stimulus
from ibgold.check.sma.exchange import check_answer
from ibgold.check.sma.expectation import Expectation, expectation_for_intact, expectation_for_smp
from ibgold.check.sma.identities import Identities
from ibgold.check.sma.port_info import is_own_port
from ibgold.check.sma.port_model import PortModel
from ibgold.check.sma.reply import CONSTANTS, DATA, Answer
from ibgold.mad.attributes import (
    GUIDInfo,
    LedInfo,
    NodeInfo,
    PKeyTable,
    PortInfo,
    PortState,
    SLtoVLMappingTable,
    VLArbitrationTable,
)
from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.wire.headers import PERMISSIVE_LID, UNICAST_LIDS

# The bits of a modifier that name a port of a switch.
_PORT_BITS = {
    PortInfo.ID: 0xFF,
    SLtoVLMappingTable.ID: 0xFFFF,
    VLArbitrationTable.ID: 0xFF,
    PKeyTable.ID: 0xFF << 16,
}
_TABLES = frozenset((PKeyTable.ID, SLtoVLMappingTable.ID, LedInfo.ID))
_PORT_STATE = PortInfo.FIELDS["port_state"]
_GET, _INIT, _PORT_INFO, _GUID_INFO = Method.GET, PortState.INIT, PortInfo.ID, GUIDInfo.ID


def expectation_of(head: MadHead, model: PortModel, now: int, is_adjacent: bool) -> Expectation:
    """A directed request for a farther port is judged as its last hop delivers it."""
    if model.lease:
        model.advance(now)
    if head.smp:
        if head.is_directed and not is_adjacent:
            if head.is_delivered:
                return expectation_for_smp(head.smp, PERMISSIVE_LID, model, now)
        elif head.ends_at_sma:
            return expectation_for_smp(head.smp, head.dlid, model, now)
    packet = head.packet
    if head.is_directed and not is_adjacent:
        packet = packet.edit(hop_pointer=head.hop_count, dr_dlid=PERMISSIVE_LID)
    return expectation_for_intact(packet, model, now, has_pma=False)


def check_reply(
    asked: MadHead,
    request: bytes,
    got: MadHead,
    reply: bytes,
    model: PortModel,
    identities: Identities,
) -> list[Finding]:
    """The two were paired by their TransactionID. It also brings `model` up to date."""
    found = []
    if got is not asked.good_reply:
        if check_echoed_headers(asked.packet, got.packet, None):
            found = check_echoed_headers(Packet.of(request), Packet.of(reply), model)
        else:
            asked.good_reply = got
    if asked.hop_count and got.is_directed:
        found += check_paths(asked.hop_pointer, asked.hop_count, request, reply, model)
    if found:
        if asked.is_set:
            model.forget()
        return with_stimulus(found, request)
    if not asked.smp:
        return check_counters(asked.mad, reply, got.status, model)

    attribute = asked.attribute
    if asked.is_plain_get and not got.status and _shows_nothing_new(attribute, reply[DATA], model):
        pass
    elif model.is_switch and attribute not in CONSTANTS:
        if model.port:
            model.forget()  # each of its ports has a state of its own
    elif attribute in model.constants or attribute not in CONSTANTS:
        before = model.port
        found = _check_answer(Answer(asked.smp, request, reply, got.status), attribute, model)
        is_repeat = attribute == _PORT_INFO and asked.is_plain_get and model.port == before
        if is_repeat and not (found or got.status):
            model.settle_at(reply[DATA])
    else:
        found = _check_answer(Answer(asked.smp, request, reply, got.status), attribute, model)
        found += _check_identity(attribute, reply, model, identities)
    if asked.method == _GET:
        model.served_key = asked.smp.m_key
    elif attribute == _PORT_INFO:
        model.served_key = None
    return found


def _shows_nothing_new(attribute: int, data: bytes, model: PortModel) -> bool:
    """A manager asks the same things at every sweep, and the rules would only find no change."""
    if not model.node or model.is_restarting or model.goes_down:
        return False
    if attribute in _TABLES:
        return not model.is_switch and model.tables.get((attribute, 0)) == data
    if attribute == _GUID_INFO:
        has_own_guid = int.from_bytes(data[:8]) == model.node.port_guid
        return has_own_guid and not model.is_switch and model.tables.get((attribute, 0)) == data
    if attribute == _PORT_INFO:
        return not model.is_switch and model.is_settled_at(data)
    known = model.constants.get(attribute)
    return known is not None and data.startswith(known)


def _check_answer(answer: Answer, attribute: int, model: PortModel) -> list[Finding]:
    if not model.node and attribute in _PORT_BITS:
        port = answer.asked.attribute_modifier & _PORT_BITS[attribute]
        if model.selected.get(attribute, port) != port:
            model.forget()
        model.selected[attribute] = port
    is_served = not answer.status
    if attribute == _PORT_INFO and is_served and (restart := _restart(answer, model)):
        model.forget()
        return [restart, *check_answer(answer, model, peer_armed=True)]
    # Whether the peer is armed is not known here, so the device may refuse to go Active.
    return check_answer(answer, model, peer_armed=is_served)


def _check_identity(
    attribute: int, reply: bytes, model: PortModel, identities: Identities
) -> list[Finding]:
    """The first time that a route shows its NodeInfo or NodeDescription."""
    if not model.node or attribute not in model.constants:
        return []
    if attribute == NodeInfo.ID:
        return identities.check_node(model.node, reply)
    return identities.check_description(model.node, model.constants[attribute], reply)


def _restart(answer: Answer, model: PortModel) -> Finding | None:
    if _PORT_STATE.read(data := answer.reply[DATA]) > _INIT:
        return None
    shown, is_get = PortInfo.unpack(data), answer.asked.method == _GET
    if not is_own_port(answer.asked.attribute_modifier, model, shown):
        return None
    lowest = min(model.states)
    if lowest > _INIT:
        wanted, state = PortInfo.unpack(answer.request[DATA]), PortInfo.FIELDS["port_state"].text
        if is_get or not (0 < wanted.port_state <= _INIT or wanted.port_physical_state):
            message = f"PortState was {state(lowest)}, and is {state(shown.port_state)}."
            return finding(offline_rules.RESTARTED, message)
    lid = model.value_if_known("lid") or 0
    has_address = shown.lid in UNICAST_LIDS or shown.master_sm_lid in UNICAST_LIDS
    if is_get and lid in UNICAST_LIDS and not has_address:
        message = f"The port had LID {lid}, and now has neither a LID nor a manager."
        return finding(offline_rules.RESTARTED, message)
    return None
