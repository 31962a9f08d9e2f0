"""Whether the attribute in a reply is one that the device could hold, given what came before."""

from collections.abc import Iterator
from typing import Any

from ibgold.check.finding import Finding
from ibgold.check.packet.headers import wrong_field
from ibgold.check.rule import Rule
from ibgold.check.sma import rules
from ibgold.check.sma.port_model import MOST_VIOLATIONS, Known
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
    asked: SMP, reply: Packet, known: Known, *, peer_armed: bool
) -> Iterator[Finding]:
    """It also brings `known` up to date. The data of a refusal means nothing."""
    kind, got = ATTRIBUTES.get(asked.attribute_id), reply.smp
    if not (kind and got) or asked.class_version != SMP_CLASS_VERSION:
        return
    is_set, modifier = asked.method == Method.SET, asked.attribute_modifier
    if kind is PortInfo:
        if modifier & 0x7FFF_FFFF not in (0, known.node.local_port_num if known.node else 1):
            return
        if is_set:
            if known.is_partial and not known.port and got.status == Status.OK:
                known.port = reply.attribute(PortInfo)  # its capabilities are those from before
            is_valid = _follow_set(PortInfo.unpack(asked.data), known, peer_armed=peer_armed)
            if is_valid and got.status not in (Status.OK, Status.BUSY) and not modifier >> 31:
                yield wrong_field(rules.STATUS, reply, type(got), "status", Status.OK)
        if got.status == Status.OK:
            yield from _check_port_info(asked, reply, known)
    elif kind in (NodeInfo, NodeDescription):
        if got.status == Status.OK and not is_set:
            shown = reply.attribute(kind)
            yield from _differences(
                rules.CHANGED, reply, known.constants.setdefault(kind.ID, shown)
            )
    elif got.status == Status.OK:
        yield from _check_table(kind, asked, reply, known)
    elif is_set:
        known.tables.pop((kind.ID, _block(kind, modifier)), None)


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
    kind: type[Attribute], asked: SMP, reply: Packet, known: Known
) -> Iterator[Finding]:
    key, shown = (kind.ID, _block(kind, asked.attribute_modifier)), reply.attribute(kind)
    wanted = kind.unpack(asked.data) if asked.method == Method.SET else known.tables.get(key, shown)
    known.tables[key] = shown
    if kind is not LedInfo:
        (name,) = kind.FIELDS
        entries: list[Any] = list(getattr(wanted, name))
        held = (
            entries_in(kind.ID, asked.attribute_modifier, known)
            if kind.SIZE == 64
            else len(entries)
        )
        if kind is VLArbitrationTable:
            entries = [entry & 0x0FFF for entry in entries]
        if key == (GUIDInfo.ID, 0):  # the first is the port's own, and no Set changes it
            entries[0] = known.node.port_guid if known.node else getattr(shown, name)[0]
        wanted = kind(**{name: (*entries[: held or 0], *getattr(shown, name)[held or 0 :])})
    yield from _differences(rules.READ_BACK, reply, wanted)


def _follow_set(wanted: PortInfo, known: Known, *, peer_armed: bool) -> bool:
    """Widen what is possible by a Set, and say whether every device must accept it."""
    port, is_valid = known.port, False
    if port:
        after, is_valid = apply_fields(port, wanted)
        is_valid &= not (wanted.link_speed_ext_enabled or wanted.lid % (1 << wanted.lmc))
    state, physical = wanted.port_state, wanted.port_physical_state
    goes_down = state == PortState.DOWN or (not state and 0 < physical <= PhysicalState.DISABLED)
    steps_up = state in (PortState.ARMED, PortState.ACTIVE) and known.states == {state - 1}
    steps_up &= not physical and (state == PortState.ARMED or peer_armed)
    is_valid &= steps_up or (state <= PortState.DOWN and physical in (0, PhysicalState.POLLING))

    # A Set with a bad field may apply the others, or none.
    for name in writable(port) if port else WRITABLE:
        value = getattr(after if port else wanted, name)
        if port and value != (refused := getattr(wanted, name)) and refused not in (15, 255):
            known.doubtful[name] = refused
        if is_valid and (name in known.possible or getattr(wanted, name) == value):
            known.possible[name] = {value}
        elif name in known.possible:
            known.possible[name].add(value)
    for name in VIOLATION_COUNTERS:
        counts, value = known.violations.pop(name, None), getattr(wanted, name)
        if is_valid and not value:
            known.set_count(name, 0)
        elif counts and value in counts:
            known.violations[name] = counts

    if goes_down:
        known.goes_down = True
    elif steps_up and is_valid:
        known.possible["port_state"] = {state}
    elif state in (PortState.INIT, PortState.ARMED) or (
        state == PortState.ACTIVE and max(known.states) > PortState.INIT
    ):
        known.states.add(state)  # devices differ on these, but none goes from Init to Active
    return is_valid


def _check_port_info(asked: SMP, reply: Packet, known: Known) -> Iterator[Finding]:
    shown, before, possible = reply.attribute(PortInfo), known.port, known.possible

    def wrong(rule: Rule, name: str, values: set[int], more: str = "") -> Finding:
        field = PortInfo.FIELDS[name]
        words = " or ".join(field.text(int(value)) for value in sorted(values))
        return wrong_field(rule, reply, PortInfo, name, words + more)

    if before:
        for name in READ_ONLY + ("capability_mask",) * (asked.method == Method.SET):
            if getattr(shown, name) != getattr(before, name):
                yield wrong(rules.CHANGED, name, {getattr(before, name)})
    if known.node and shown.local_port_num != known.node.local_port_num:
        yield wrong(rules.CHANGED, "local_port_num", {known.node.local_port_num})
    states = known.states | ({PortState.DOWN, PortState.INIT} if known.goes_down else set())
    asks_for_state = asked.method == Method.SET and PortInfo.unpack(asked.data).port_state
    if known.is_partial and PortState.ARMED in states and not asks_for_state:
        states.add(PortState.ACTIVE)  # by a data packet that the capture lacks
    if shown.port_state not in states:
        yield wrong(rules.PORT_STATE, "port_state", states)
    if shown.port_state == PortState.DOWN:
        return  # only the two states need be valid

    may_hide = asked.method == Method.GET and not known.takes_key(asked.m_key)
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
            is_lease = name == "m_key_protect_bits" and known.had_lease
            rule = rules.LEASE if is_lease else rules.READ_BACK
            is_doubtful = value and known.doubtful.get(name) == value
            yield wrong(rules.LENIENT if is_doubtful else rule, name, possible[name])
        possible[name] = {value}
    for name in VIOLATION_COUNTERS:
        value = getattr(shown, name)
        if (counts := known.violations.get(name)) and value not in counts:
            is_open = counts.stop > MOST_VIOLATIONS
            ends = {counts.start} if is_open else {counts.start, counts.stop - 1}
            yield wrong(rules.COUNTER, name, ends, " or more" * is_open)
        known.set_count(name, value)
    possible["port_state"] = {shown.port_state}
    known.port = shown.replace(m_key=max(possible.get("m_key", {0})))
    if known.is_partial and not known.has_timed_lease and known.takes_key(asked.m_key):
        known.stop_lease()
    known.doubtful.clear()
