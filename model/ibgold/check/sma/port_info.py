"""Follows each Set(PortInfo), and judges each PortInfo that the device shows."""

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.rule import Rule
from ibgold.check.sma import rules
from ibgold.check.sma.port_model import MOST_VIOLATIONS, PortModel
from ibgold.check.sma.port_values import check_values
from ibgold.check.sma.reply import DATA, Answer
from ibgold.endpoint.link.attributes import VIOLATION_COUNTERS
from ibgold.mad.attributes import Capability, PhysicalState, PortInfo, PortState, takes_link_down
from ibgold.mad.datagram import Method, Status
from ibgold.wire.headers import UNICAST_LIDS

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
LOCAL_SET = "Or the port's own host set it, which does not cross the cable."
PORT_NUMBER_BITS = 0x7FFF_FFFF  # of the modifier; OpenSM sets the top bit for extended speeds

# OpenSM fails, or its clients do, if one of these is wrong.
_ESSENTIAL = ("lid", "master_sm_lid", "master_sm_sl", "gid_prefix", "operational_vls")
# A port works without storing these, as iPXE's does. It does not work with a wrong value.
_OPTIONAL = ("m_key", "m_key_protect_bits", "lmc", "neighbor_mtu")
NO_CHANGE_IF_0 = (
    *("operational_vls", "link_down_default_state", "link_width_enabled", "link_speed_enabled"),
)
_IGNORES_DOWN = "iPXE, too, ignores such a Set, and OpenSM activates it."
_MISSED_PEER = (
    "A valid value is taken for a bad one, or the port has missed that its peer is armed. "
    "Any link packet with Op 0 shows that, and the peer may be armed first."
)
_REFUSES_DOWN = "That Set was not valid in every field, or got no reply."
_MOST_SETS = 8
_GET, _SET = Method.GET, Method.SET
_DOWN, _INIT, _ARMED, _ACTIVE = PortState.DOWN, PortState.INIT, PortState.ARMED, PortState.ACTIVE
_POLLING, _DISABLED = PhysicalState.POLLING, PhysicalState.DISABLED
_SUPPRESSES = Capability.MULTICAST_P_KEY_TRAP_SUPPRESSION


def writable(port: PortInfo) -> list[str]:
    """The fields that this port should store. It may ignore those for features that it lacks."""
    names = [*WRITABLE, "vl_high_limit"] if port.vl_cap > 1 else [*WRITABLE]
    return [*names, SUPPRESSION] if port.capability_mask & _SUPPRESSES else names


def is_own_port(modifier: int, model: PortModel, shown: PortInfo | None = None) -> bool:
    """Whether the modifier of a PortInfo names the port that the request came in by."""
    number = modifier & PORT_NUMBER_BITS
    return not number or number == (model.port_number or (shown and shown.local_port_num))


def check_port_info(answer: Answer, model: PortModel, *, peer_armed: bool) -> list[Finding]:
    asked, status, shown = answer.asked, answer.status, PortInfo.unpack(answer.reply[DATA])
    wanted = PortInfo.unpack(answer.request[DATA]) if asked.method == _SET else None
    found = _check_enabling(answer, wanted, shown, model)
    if not is_own_port(asked.attribute_modifier, model, shown):
        return found + _check_other_port(answer, wanted, shown, model)
    if model.from_capture and _ARMED in model.states:
        model.states.add(_ACTIVE)  # by a data packet, which the capture may lack
    if wanted:
        capabilities = model.port or (shown if model.from_capture and not status else None)
        is_valid = follow_set(wanted, capabilities, model, peer_armed=peer_armed)
        if is_valid and status and status != Status.BUSY and not asked.attribute_modifier >> 31:
            more = f"Every field of the Set was valid.{_changes(model.port, wanted)}"
            cause = _MISSED_PEER if wanted.port_state == _ACTIVE else None
            found.append(answer.wrong(rules.STATUS, type(asked), "status", Status.OK, more, cause))
    return found if status else found + _check_shown(answer, wanted, shown, model)


def follow_set(
    wanted: PortInfo,
    port: PortInfo | None,
    model: PortModel,
    *,
    peer_armed: bool = False,
    may_be_lost: bool = False,
) -> bool:
    """Update the allowed values for a Set, and say whether every device must accept it.

    `port` has the port's capabilities, if they are known.
    """
    allowed, states = model.allowed_values, model.states
    stored = _stored_values(wanted, port)
    is_valid = bool(port) and not may_be_lost and None not in stored.values()
    is_valid &= not (wanted.link_speed_ext_enabled or wanted.lid % (1 << wanted.lmc))
    state, physical = wanted.port_state, wanted.port_physical_state
    steps_up = state > _INIT and state - 1 in states and states <= {state - 1, state}
    steps_up &= state <= _ACTIVE and not physical and (state == _ARMED or peer_armed)
    is_valid &= steps_up or (state <= _DOWN and physical in (0, _POLLING))
    must_accept = is_valid and not (steps_up and state in states)  # some refuse a repeated state

    # A Set with a bad field may apply the others, or none.
    for name, value in stored.items():
        if must_accept:
            allowed[name] = {value}  # type: ignore[arg-type]
        elif value is not None and name in allowed:
            allowed[name].add(value)
    for name in VIOLATION_COUNTERS:
        counts, value = model.violations.pop(name, None), getattr(wanted, name)
        if must_accept and not value:
            model.set_count(name, 0)
        elif counts and value in counts:
            model.violations[name] = counts
    model.sets = [*model.sets[-_MOST_SETS:], (0, wanted)]

    if takes_link_down(wanted):
        model.goes_down = True
        reason = _IGNORES_DOWN if is_valid else _REFUSES_DOWN
        model.tolerated_states |= dict.fromkeys(states, reason)
    elif steps_up and is_valid:
        allowed["port_state"] = {state}
    elif state == _ACTIVE and max(states) <= _INIT:
        model.tolerated_states[state] = "A Set asked for Active in Init, which OpenSM never does."
    elif _INIT <= state <= _ACTIVE:
        states.add(state)  # devices differ on these
    return must_accept


def _stored_values(wanted: PortInfo, port: PortInfo | None) -> dict[str, int | None]:
    """What the Set stores in each field that it changes; None where its value is not valid."""
    values = {name: getattr(wanted, name) for name in (writable(port) if port else WRITABLE)}
    for name in NO_CHANGE_IF_0:
        if not values[name]:
            del values[name]
    if not port:
        return values
    for name, valid in (
        ("lid", UNICAST_LIDS),
        ("master_sm_lid", UNICAST_LIDS),
        ("neighbor_mtu", range(1, port.mtu_cap + 1)),
        ("operational_vls", range(1, port.vl_cap + 1)),
        ("link_down_default_state", range(1, _POLLING + 1)),
    ):
        if name in values and values[name] not in valid:
            values[name] = None
    for name, supported, all_supported in (
        ("link_width_enabled", port.link_width_supported, 255),
        ("link_speed_enabled", port.link_speed_supported, 15),
    ):
        if (value := values.get(name, 0)) & ~supported:
            values[name] = supported if value == all_supported else None
    return values


def _changes(before: PortInfo | None, wanted: PortInfo) -> str:
    changes = [
        f"{field.label} {field.text(value)}"
        for name, field in PortInfo.FIELDS.items()
        if before
        and name in (*WRITABLE, "port_state", "port_physical_state")
        and (value := getattr(wanted, name))
        and value != getattr(before, name)
    ]
    return f" It asked for {', '.join(changes)}." if changes else ""


def _check_enabling(
    answer: Answer, wanted: PortInfo | None, shown: PortInfo, model: PortModel
) -> list[Finding]:
    """A port that is Disabled must start to poll when a Set says so, whatever its other fields."""
    disabled, is_disabled = model.disabled_ports, shown.port_physical_state == _DISABLED
    if not (disabled or is_disabled):
        return []
    number = answer.asked.attribute_modifier & PORT_NUMBER_BITS or shown.local_port_num
    if wanted and wanted.port_physical_state and number in disabled:
        disabled[number] = wanted.port_physical_state == _POLLING and wanted.port_state <= _DOWN
    if not is_disabled:
        if not answer.status:
            disabled.pop(number, None)
        return []
    if not disabled.setdefault(number, False):
        return []
    more = f"A Set asked port {number} for that."
    cause = "The Set stops at its first bad field, such as LID 0, or only one port takes Sets."
    found = answer.wrong(rules.PORT_STATE, PortInfo, "port_physical_state", _POLLING, more, cause)
    return [downgrade_to_warning(found, "Linux's qib driver, too, sets only the arrival port.")]


def _check_other_port(
    answer: Answer, wanted: PortInfo | None, shown: PortInfo, model: PortModel
) -> list[Finding]:
    """Another port of the node, read through this one. Its own cable may change it at any time."""
    number = answer.asked.attribute_modifier & PORT_NUMBER_BITS
    if answer.status:
        return []
    if wanted:
        model.sets = [*model.sets[-_MOST_SETS:], (number, wanted)]
        if wanted.port_state or wanted.port_physical_state:
            reason = f"A Set for port {number} may have changed this port."
            model.tolerated_states |= dict.fromkeys(range(_DOWN, _ACTIVE + 1), reason)
    if not model.node or number > model.node.num_ports:
        return []
    if found := _check_local_port(answer, shown, model):
        return found
    port = model.port
    if model.from_capture or not port or port.lid not in UNICAST_LIDS or shown != port:
        return []
    more = f"All of port {number}'s PortInfo is that of port {port.local_port_num}."
    cause = "The attribute modifier is ignored. It names the port to show."
    found = [answer.wrong(rules.CLASH, PortInfo, "lid", "a LID of its own", more, cause)]
    return [downgrade_to_warning(found[0], "OpenSM reads each port through its own cable.")]


def _check_local_port(answer: Answer, shown: PortInfo, model: PortModel) -> list[Finding]:
    arrival = model.port_number
    if arrival is None or shown.local_port_num == arrival:
        return []
    number = answer.asked.attribute_modifier & PORT_NUMBER_BITS
    more = f"The request came in by port {arrival}, and had AttributeModifier {number}."
    cause = "LocalPortNum is the port that the request came in by, not the port that it asks about."
    found = answer.wrong(rules.CHANGED, PortInfo, "local_port_num", arrival, more, cause)
    if not (shown.local_port_num or model.is_switch):
        return [downgrade_to_warning(found, "The pib driver, too, shows 0, and OpenSM accepts it.")]
    return [found]


def _check_shown(
    answer: Answer, wanted: PortInfo | None, shown: PortInfo, model: PortModel
) -> list[Finding]:
    before, allowed, state = model.port, model.allowed_values, shown.port_state
    found = _check_local_port(answer, shown, model)
    if before:
        found += _check_read_only(answer, wanted, shown, before, model)
    if state not in model.states and not (model.goes_down and state in (_DOWN, _INIT)):
        found.append(_wrong_state(answer, wanted, state, model))
    if state == _DOWN:
        return found  # only the two states need be valid

    m_key = answer.asked.m_key
    names = writable(shown)
    if not wanted and not model.takes_key(m_key):
        # A Get that may have the wrong key reads M_Key 0 from level 1 on.
        may_hide = "m_key" in allowed or not shown.m_key or shown.m_key != m_key
        if may_hide and shown.m_key and shown.m_key_protect_bits:
            more = f"The request had M_Key 0x{m_key:016X}, and the port is protected."
            found.append(answer.wrong(rules.M_KEY, PortInfo, "m_key", 0, more))
        if may_hide and (shown.m_key_protect_bits or allowed.get("m_key_protect_bits", {0}) != {0}):
            names.remove("m_key")
    for name in names:
        value, values = getattr(shown, name), allowed.get(name)
        if values and value not in values:
            found.append(_wrong_value(answer, wanted, name, value, model))
        elif values and len(values) == 1:
            continue
        allowed[name] = {value}
    for name in VIOLATION_COUNTERS:
        value, counts = getattr(shown, name), model.violations.get(name)
        if counts and value not in counts:
            found.append(_wrong_count(answer, name, counts))
        model.set_count(name, value)
    if shown != before:
        found += check_values(answer, shown, model, found)

    allowed["port_state"] = {state}
    if "m_key" not in names:
        shown = shown.replace(m_key=max(allowed.get("m_key", {0})))
    model.port, model.sets = shown, []
    if not model.goes_down:  # or else only the next PortInfo shows whether the link went down
        model.tolerated_states = {}
    if model.lease and model.from_capture and not model.has_timed_lease and model.takes_key(m_key):
        model.lease = None
    return found


def _check_read_only(
    answer: Answer, wanted: PortInfo | None, shown: PortInfo, before: PortInfo, model: PortModel
) -> list[Finding]:
    found = []
    for name in () if shown == before else (*READ_ONLY[1:], "capability_mask"):
        value = getattr(shown, name)
        if value == getattr(before, name):
            continue
        if wanted and value == getattr(wanted, name):
            more, reason = "The Set wrote that.", "A manager writes back the value that it read."
        elif name == "capability_mask":
            continue  # Linux changes it while it runs
        else:
            more, reason = "", "Or the port's own host changed it." if model.from_capture else ""
        wrong = answer.wrong(rules.CHANGED, PortInfo, name, getattr(before, name), more)
        found.append(downgrade_to_warning(wrong, reason) if reason else wrong)
    return found


def _wrong_state(answer: Answer, wanted: PortInfo | None, state: int, model: PortModel) -> Finding:
    text, asked_for = PortInfo.FIELDS["port_state"].text, wanted.port_state if wanted else 0
    reason, cause = model.tolerated_states.get(state), None
    if asked_for:
        more = f"The Set asked for {text(asked_for)}."
        if model.states == {asked_for}:
            cause = "The reply is built before the state changes. It must show the new state."
    elif reason in (_IGNORES_DOWN, _REFUSES_DOWN):
        more = "A Set asked for the link to go down, and the port kept its state."
        cause = "PortState 1 (Down), or any PortPhysicalState but 0, must restart the link."
    elif model.is_restarting or not model.port:
        more = "The link has just come up."
        cause = "A port starts in Init. Only a manager's Sets take it to Armed and Active."
    else:
        more = "No Set asked for that."
    is_reply_to_step = model.states == {asked_for} and state == asked_for - 1
    if model.from_capture and not is_reply_to_step and _DOWN <= state <= _ACTIVE:
        reason = reason or LOCAL_SET
    found = _wrong(answer, rules.PORT_STATE, "port_state", model.states, more, cause)
    return downgrade_to_warning(found, reason) if reason else found


def _wrong_value(
    answer: Answer, wanted: PortInfo | None, name: str, value: int, model: PortModel
) -> Finding:
    values, before = model.allowed_values[name], model.port and getattr(model.port, name)
    if name == "m_key_protect_bits" and model.had_lease:
        return _wrong(answer, rules.LEASE, name, values, "A wrong M_Key had started the lease.")
    is_kept = bool(model.sets) and (before is None or value == before)
    writers = [number for number, each in model.sets if getattr(each, name) == value]
    if writers and not is_kept and (value or name not in NO_CHANGE_IF_0):
        if writers[-1]:
            more = f"That is the value of a Set for port {writers[-1]}."
            found = _wrong(answer, rules.READ_BACK, name, values, more, "The modifier is ignored.")
            return downgrade_to_warning(found, "OpenSM sets each port through its own cable.")
        more = "A Set wrote that value, which is not one to store."
        cause = "Refuse an invalid value with status 0x1C. For 'all supported', store what that is."
        return _wrong(answer, rules.LENIENT, name, values, more, cause)

    if is_kept:
        more, cause = "A Set wrote it, and it did not change.", rules.READ_BACK.cause
    elif model.sets:
        more, cause = (
            "No Set wrote that value.",
            "The field is taken from the wrong bits of the Set.",
        )
    else:
        more = "It changed with no Set that the port had to accept."
        cause = "A request that is dropped, or a Set of another attribute, overwrites the field."
    found = _wrong(answer, rules.READ_BACK, name, values, more, cause)
    if model.from_capture and not wanted:
        return downgrade_to_warning(found, LOCAL_SET)
    if name in _ESSENTIAL or (name in _OPTIONAL and not is_kept):
        return found
    return downgrade_to_warning(found, "OpenSM activates a port that does not store this field.")


def _wrong_count(answer: Answer, name: str, counts: range) -> Finding:
    if counts.stop > MOST_VIOLATIONS:
        return answer.wrong(rules.COUNTER, PortInfo, name, f"{counts.start} or more")
    return _wrong(answer, rules.COUNTER, name, {counts.start, counts.stop - 1})


def _wrong(
    answer: Answer,
    rule: Rule,
    name: str,
    values: set[int],
    more: str = "",
    cause: str | None = None,
) -> Finding:
    words = " or ".join(PortInfo.FIELDS[name].text(int(value)) for value in sorted(values))
    return answer.wrong(rule, PortInfo, name, words, more, cause)
