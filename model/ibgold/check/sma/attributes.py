"""Whether the attribute in a reply is one that the device could hold, given what came before."""

from collections.abc import Iterator
from typing import Any

from ibgold.check.finding import Finding
from ibgold.check.packet.headers import wrong_field
from ibgold.check.rule import Rule
from ibgold.check.sma import rules
from ibgold.check.sma.port_model import MOST_VIOLATIONS, PortModel
from ibgold.check.sma.reply import entries_in
from ibgold.endpoint.port import VIOLATION_COUNTERS, apply_fields
from ibgold.mad.attributes import (
    ATTRIBUTES,
    Attribute,
    Capability,
    GUIDInfo,
    LedInfo,
    NodeDescription,
    NodeInfo,
    PhysicalState,
    PKeyTable,
    PortInfo,
    PortState,
    VLArbitrationTable,
)
from ibgold.mad.datagram import SMP, SMP_CLASS_VERSION, Method, Status
from ibgold.mad.packet import Packet

WRITABLE = (
    *("m_key", "m_key_lease_period", "m_key_protect_bits", "gid_prefix", "lid", "lmc"),
    *("master_sm_lid", "master_sm_sl", "subnet_timeout", "neighbor_mtu", "operational_vls"),
    *("link_width_enabled", "link_speed_enabled", "link_down_default_state"),
)
READ_ONLY = (
    *("local_port_num", "link_width_supported", "link_speed_supported", "vl_cap", "mtu_cap"),
    *("vl_arbitration_high_cap", "vl_arbitration_low_cap", "guid_cap", "resp_time_value"),
)
SUPPRESSION = "multicast_p_key_trap_suppression_enabled"


def writable(port: PortInfo) -> list[str]:
    """The fields that this port must store. It may ignore those for features that it lacks."""
    suppresses = bool(port.capability_mask & Capability.MULTICAST_P_KEY_TRAP_SUPPRESSION)
    return [*WRITABLE, *["vl_high_limit"] * (port.vl_cap > 1), *[SUPPRESSION] * suppresses]


def check_attribute(
    asked: SMP, reply: Packet, model: PortModel, *, peer_armed: bool
) -> Iterator[Finding]:
    """It also brings `model` up to date. The data of a refusal means nothing."""
    kind, got = ATTRIBUTES.get(asked.attribute_id), reply.smp
    if not (kind and got) or asked.class_version != SMP_CLASS_VERSION:
        return
    is_set, modifier = asked.method == Method.SET, asked.attribute_modifier
    if kind is PortInfo:
        if modifier & 0x7FFF_FFFF not in (0, model.node.local_port_num if model.node else 1):
            return
        if is_set:
            if model.from_capture and not model.port and got.status == Status.OK:
                model.port = reply.attribute(PortInfo)  # its capabilities are those from before
            is_valid = _follow_set(PortInfo.unpack(asked.data), model, peer_armed=peer_armed)
            if is_valid and got.status not in (Status.OK, Status.BUSY) and not modifier >> 31:
                yield wrong_field(rules.STATUS, reply, type(got), "status", Status.OK)
        if got.status == Status.OK:
            yield from _check_port_info(asked, reply, model)
    elif kind in (NodeInfo, NodeDescription):
        if got.status == Status.OK and not is_set:
            shown = reply.attribute(kind)
            yield from _differences(
                rules.CHANGED, reply, model.constants.setdefault(kind.ID, shown)
            )
    elif got.status == Status.OK:
        yield from _check_table(kind, asked, reply, model)
    elif is_set:
        model.tables.pop((kind.ID, _block(kind, modifier)), None)


def _differences(rule: Rule, reply: Packet, wanted: Attribute) -> Iterator[Finding]:
    shown = reply.attribute(type(wanted))
    for name in wanted.FIELDS if shown != wanted else ():
        if getattr(shown, name) != getattr(wanted, name):
            yield wrong_field(rule, reply, type(wanted), name, getattr(wanted, name))


def _block(kind: type[Attribute], modifier: int) -> int:
    if kind is VLArbitrationTable:
        return modifier >> 16
    return modifier & 0xFFFF if kind.ID in (GUIDInfo.ID, PKeyTable.ID) else 0


def _check_table(
    kind: type[Attribute], asked: SMP, reply: Packet, model: PortModel
) -> Iterator[Finding]:
    key, shown = (kind.ID, _block(kind, asked.attribute_modifier)), reply.attribute(kind)
    wanted = kind.unpack(asked.data) if asked.method == Method.SET else model.tables.get(key, shown)
    model.tables[key] = shown
    if kind is not LedInfo:
        (name,) = kind.FIELDS
        entries: list[Any] = list(getattr(wanted, name))
        held = (
            entries_in(kind.ID, asked.attribute_modifier, model)
            if kind.SIZE == 64
            else len(entries)
        )
        if kind is VLArbitrationTable:
            entries = [entry & 0x0FFF for entry in entries]
        if key == (GUIDInfo.ID, 0):  # the first is the port's own, and no Set changes it
            entries[0] = model.node.port_guid if model.node else getattr(shown, name)[0]
        wanted = kind(**{name: (*entries[: held or 0], *getattr(shown, name)[held or 0 :])})
    yield from _differences(rules.READ_BACK, reply, wanted)


def _follow_set(wanted: PortInfo, model: PortModel, *, peer_armed: bool) -> bool:
    """Widen what is possible by a Set, and say whether every device must accept it."""
    port, is_valid = model.port, False
    if port:
        after, is_valid = apply_fields(port, wanted)
        is_valid &= not (wanted.link_speed_ext_enabled or wanted.lid % (1 << wanted.lmc))
    state, physical = wanted.port_state, wanted.port_physical_state
    goes_down = state == PortState.DOWN or (not state and 0 < physical <= PhysicalState.DISABLED)
    steps_up = state in (PortState.ARMED, PortState.ACTIVE) and model.states == {state - 1}
    steps_up &= not physical and (state == PortState.ARMED or peer_armed)
    is_valid &= steps_up or (state <= PortState.DOWN and physical in (0, PhysicalState.POLLING))

    # A Set with a bad field may apply the others, or none.
    for name in writable(port) if port else WRITABLE:
        value = getattr(after if port else wanted, name)
        if port and value != (refused := getattr(wanted, name)) and refused not in (15, 255):
            model.invalid_values_written[name] = refused
        if is_valid and (name in model.allowed_values or getattr(wanted, name) == value):
            model.allowed_values[name] = {value}
        elif name in model.allowed_values:
            model.allowed_values[name].add(value)
    for name in VIOLATION_COUNTERS:
        counts, value = model.violations.pop(name, None), getattr(wanted, name)
        if is_valid and not value:
            model.set_count(name, 0)
        elif counts and value in counts:
            model.violations[name] = counts

    if goes_down:
        model.goes_down = True
    elif steps_up and is_valid:
        model.allowed_values["port_state"] = {state}
    elif state in (PortState.INIT, PortState.ARMED) or (
        state == PortState.ACTIVE and max(model.states) > PortState.INIT
    ):
        model.states.add(state)  # devices differ on these, but none goes from Init to Active
    return is_valid


def _check_port_info(asked: SMP, reply: Packet, model: PortModel) -> Iterator[Finding]:
    shown, before, possible = reply.attribute(PortInfo), model.port, model.allowed_values

    def wrong(rule: Rule, name: str, values: set[int], more: str = "") -> Finding:
        field = PortInfo.FIELDS[name]
        words = " or ".join(field.text(int(value)) for value in sorted(values))
        return wrong_field(rule, reply, PortInfo, name, words + more)

    if before:
        for name in READ_ONLY + ("capability_mask",) * (asked.method == Method.SET):
            if getattr(shown, name) != getattr(before, name):
                yield wrong(rules.CHANGED, name, {getattr(before, name)})
    if model.node and shown.local_port_num != model.node.local_port_num:
        yield wrong(rules.CHANGED, "local_port_num", {model.node.local_port_num})
    states = model.states | ({PortState.DOWN, PortState.INIT} if model.goes_down else set())
    asks_for_state = asked.method == Method.SET and PortInfo.unpack(asked.data).port_state
    if model.from_capture and PortState.ARMED in states and not asks_for_state:
        states.add(PortState.ACTIVE)  # by a data packet that the capture lacks
    if shown.port_state not in states:
        yield wrong(rules.PORT_STATE, "port_state", states)
    if shown.port_state == PortState.DOWN:
        return  # only the two states need be valid

    may_hide = asked.method == Method.GET and not model.takes_key(asked.m_key)
    if "m_key" not in possible and shown.m_key:
        may_hide &= shown.m_key != asked.m_key
    levels = possible.get("m_key_protect_bits", {0})
    if may_hide and shown.m_key and shown.m_key_protect_bits:
        yield wrong(rules.M_KEY, "m_key", {0})
    for name in writable(shown):
        value = getattr(shown, name)
        if name == "m_key" and may_hide and (shown.m_key_protect_bits or levels != {0}):
            continue
        if name in possible and value not in possible[name]:
            is_lease = name == "m_key_protect_bits" and model.had_lease
            rule = rules.LEASE if is_lease else rules.READ_BACK
            is_doubtful = value and model.invalid_values_written.get(name) == value
            yield wrong(rules.LENIENT if is_doubtful else rule, name, possible[name])
        possible[name] = {value}
    for name in VIOLATION_COUNTERS:
        value = getattr(shown, name)
        if (counts := model.violations.get(name)) and value not in counts:
            is_open = counts.stop > MOST_VIOLATIONS
            ends = {counts.start} if is_open else {counts.start, counts.stop - 1}
            yield wrong(rules.COUNTER, name, ends, " or more" * is_open)
        model.set_count(name, value)
    possible["port_state"] = {shown.port_state}
    model.port = shown.replace(m_key=max(possible.get("m_key", {0})))
    if model.from_capture and not model.has_timed_lease and model.takes_key(asked.m_key):
        model.stop_lease()
    model.invalid_values_written.clear()
