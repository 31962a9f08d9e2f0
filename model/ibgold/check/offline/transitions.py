"""What each packet of a capture does to what is known of a port, as pure functions.

The rules are those of the bench. Here they run on a copy of a state and give the next, so every
step can be cached: a sweep that has been seen before costs a look-up for each packet.
"""

import math
from collections.abc import Hashable, Iterator
from functools import lru_cache

from ibgold.check.finding import Finding, downgrade_to_warning, finding
from ibgold.check.offline import rules as offline_rules
from ibgold.check.offline.cache import CachedMad
from ibgold.check.sma import rules
from ibgold.check.sma.exchange import check_answer, promised
from ibgold.check.sma.expectation import Expectation, expectation_for
from ibgold.check.sma.port_model import PortModel
from ibgold.check.sma.reply import check_echo
from ibgold.mad.attributes import (
    NodeDescription,
    NodeInfo,
    NodeType,
    PKeyTable,
    PortInfo,
    PortState,
    SLtoVLMappingTable,
    VLArbitrationTable,
)
from ibgold.mad.datagram import SMP, DirectedSMP, Method, Status
from ibgold.mad.packet import Packet
from ibgold.wire.headers import BTH, LRH, PERMISSIVE_LID

CACHED = 2048  # of each kind of step, and of gists
# The bits of a modifier that name a port of a switch.
_PORT_BITS = {
    PortInfo.ID: 0xFF,
    SLtoVLMappingTable.ID: 0xFFFF,
    VLArbitrationTable.ID: 0xFF,
    PKeyTable.ID: 0xFF << 16,
}


class State:
    """A `PortModel` that never changes, with what is asked of it for every packet worked out."""

    __slots__ = ("_frozen", "has_timed_lease", "is_endpoint", "lids", "promise")

    def __init__(self, frozen: Hashable) -> None:
        self._frozen = frozen
        model = self.port_model()
        lid, lmc = model.value_if_known("lid"), model.value_if_known("lmc") or 0
        first = (lid or 0) >> lmc << lmc
        self.lids = None if lid is None else range(first, first + (1 << lmc) * bool(lid))
        self.promise = promised(model) or math.inf
        self.has_timed_lease = model.has_timed_lease
        self.is_endpoint = bool(model.node) and not _is_switch(model)

    def port_model(self) -> PortModel:
        model = PortModel.thawed(self._frozen)
        model.advance(0)  # a timed lease counts from its start; any other may have ended
        return model


_interned = lru_cache(CACHED)(State)


def _state(model: PortModel) -> State:
    return _interned(model.frozen())


@lru_cache
def unknown(management_scale: int | None) -> State:
    return _state(PortModel({}, management_scale, from_capture=True))


@lru_cache(CACHED)
def forgotten(state: State) -> State:
    """Only its identity is left."""
    model = state.port_model()
    model.forget()
    return _state(model)


def aged(state: State, lease_age: int) -> State:
    model = state.port_model()
    model.advance(lease_age)
    return _state(model)


@lru_cache(CACHED)
def after_request(state: State, request: CachedMad, is_adjacent: bool) -> tuple[State, Expectation]:
    model, packet = state.port_model(), request.packet
    if isinstance(packet.smp, DirectedSMP) and not is_adjacent:
        packet = _as_delivered(packet, packet.smp)
    expectation = expectation_for(packet, model, 0, bad=False, has_pma=False)
    return _state(model), expectation


@lru_cache(CACHED)
def after_data(state: State, vl: int, dlid: int, p_key: int, dest_qp: int) -> State:
    model = state.port_model()
    packet = Packet.build(LRH(vl=vl, dlid=dlid), BTH(p_key=p_key, dest_qp=dest_qp))
    expectation_for(packet, model, 0, bad=False, has_pma=False)
    return _state(model)


@lru_cache(CACHED)
def after_reply(
    state: State, request: CachedMad, reply: CachedMad
) -> tuple[State, tuple[Finding, ...]]:
    model, asked, got = state.port_model(), request.packet.smp, reply.packet.smp
    if echoes := tuple(check_echo(request.packet, reply.packet, model)):
        return forgotten(state) if request.is_set else state, echoes
    if not (asked and got):
        return state, ()
    found = tuple(_check_answer(asked, got, reply.packet, model))
    if asked.method == Method.GET:
        model.served_key = asked.m_key
    elif asked.attribute_id == PortInfo.ID:
        model.served_key = None
    return _state(model), found


def _check_answer(asked: SMP, got: SMP, reply: Packet, model: PortModel) -> Iterator[Finding]:
    attribute = asked.attribute_id
    if _is_switch(model) and attribute != NodeInfo.ID:
        model.forget()  # each of its ports has a state of its own
        return
    if not model.node and attribute in _PORT_BITS:
        port = asked.attribute_modifier & _PORT_BITS[attribute]
        if model.selected.get(attribute, port) != port:
            model.forget()
        model.selected[attribute] = port
    is_served = got.status == Status.OK
    if attribute == PortInfo.ID and is_served and (restart := _restart(asked, reply, model)):
        model.forget()
        yield restart
    # Whether the peer is armed is not known here, so the device may refuse to go Active.
    for each in check_answer(asked, reply, model, peer_armed=is_served):
        if attribute == NodeDescription.ID and each.rule == rules.CHANGED.id:
            model.constants[attribute] = reply.attribute(NodeDescription)
            each = downgrade_to_warning(each, "A host's software may rename its node.")
        yield each


def _restart(asked: SMP, reply: Packet, model: PortModel) -> Finding | None:
    shown, is_get = reply.attribute(PortInfo), asked.method == Method.GET
    if shown.port_state > PortState.INIT or asked.attribute_modifier > 1:
        return None
    wanted, state = PortInfo.unpack(asked.data), PortInfo.FIELDS["port_state"].text
    is_asked_for = (
        wanted.port_state in (PortState.DOWN, PortState.INIT) or wanted.port_physical_state
    )
    if min(model.states) > PortState.INIT and (is_get or not is_asked_for):
        message = f"PortState was {state(min(model.states))}, and is {state(shown.port_state)}."
    elif is_get and (lid := model.value_if_known("lid")) and not (shown.lid or shown.master_sm_lid):
        message = f"The port had LID {lid}, and now has neither a LID nor a manager."
    else:
        return None
    return finding(offline_rules.RESTARTED, message)


def _is_switch(model: PortModel) -> bool:
    return bool(model.node and model.node.node_type == NodeType.SWITCH)


def _as_delivered(packet: Packet, smp: DirectedSMP) -> Packet:
    """A directed-route request from the middle of its path, as its last hop has it."""
    at, last_hop = packet.offset_of(SMP), {"hop_pointer": smp.hop_count, "dr_dlid": PERMISSIVE_LID}
    return Packet.seal(packet[:at] + smp.replace(**last_hop).pack())
