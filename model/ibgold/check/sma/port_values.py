"""The values of an adapter's PortInfo that are reserved, or that contradict each other."""

from collections.abc import Iterator

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.sma import rules
from ibgold.check.sma.port_model import PortModel
from ibgold.check.sma.reply import Answer
from ibgold.mad.attributes import Capability, PhysicalState, PortInfo, PortState
from ibgold.wire.headers import PERMISSIVE_LID, UNICAST_LIDS

_WIDTHS, _SPEEDS = (1, 2, 4, 8, 16), (1, 2, 4)  # width 16 is 2x
_ALL_WIDTHS, _ALL_SPEEDS = sum(_WIDTHS), sum(_SPEEDS)
_LINK_IS_UP = (PhysicalState.LINK_UP, PhysicalState.ERROR_RECOVERY)
_MOST_ARBITRATION_ENTRIES = 64
_ARMED, _HAS_IMAGE_GUID = PortState.ARMED, Capability.SYSTEM_IMAGE_GUID

# A field, what it should be, and what OpenSM then gets wrong. With no effect, it is a warning.
_Fault = tuple[str, str, str]
_TOO_SLOW = "OpenSM takes the link for 1x or SDR, and may refuse it IPoIB's multicast group."


def check_values(
    answer: Answer, shown: PortInfo, model: PortModel, reported: list[Finding]
) -> list[Finding]:
    """For a port whose link is up. Each fault is reported when it first shows."""
    faults = list(_faults(shown, model))
    if not faults or any(each.rule == rules.CHANGED.id for each in reported):
        return []
    old = set(_faults(model.port, model)) if model.port else set()
    found = []
    for fault in faults:
        name, expected, effect = fault
        # What a Set has brought about is judged with that Set.
        is_written = any(getattr(each, name) == getattr(shown, name) for _, each in model.sets)
        if name == "lid":
            is_written |= any(each.rule == rules.PORT_STATE.id for each in reported)
        elif name == "port_physical_state":
            is_written |= model.goes_down
        wrong = answer.wrong(rules.PORT_INFO, PortInfo, name, expected, effect)
        if fault in old or is_written or any(it.offset == wrong.offset for it in reported):
            continue
        if not effect:
            wrong = downgrade_to_warning(wrong, "OpenSM works with this value.")
        elif model.from_capture and not model.node:
            if name == "lid":
                continue  # a switch's ports have none
            wrong = downgrade_to_warning(wrong, "Or this is a switch's port 0, which has no link.")
        found.append(wrong)
    return found


def _faults(port: PortInfo, model: PortModel) -> Iterator[_Fault]:
    if port.lid not in UNICAST_LIDS:
        if port.port_state >= _ARMED:
            state = PortInfo.FIELDS["port_state"].text(port.port_state)
            yield "lid", "a unicast LID", f"PortState is {state}, and no packet can reach the port."
        elif port.lid not in (0, PERMISSIVE_LID):
            yield "lid", "a unicast LID, 0 or 0xFFFF", ""
    if port.port_physical_state not in _LINK_IS_UP:
        yield "port_physical_state", "5 (LinkUp) in a port that is not Down", ""
    if not 1 <= port.link_down_default_state <= 2:
        yield "link_down_default_state", "1 (Sleep) or 2 (Polling)", ""

    active, enabled, supported = (
        port.link_width_active,
        port.link_width_enabled,
        port.link_width_supported,
    )
    if active not in _WIDTHS:
        yield "link_width_active", "the one width in use", _TOO_SLOW
    if not supported or supported & ~_ALL_WIDTHS or (active in _WIDTHS and not active & supported):
        yield "link_width_supported", "a set of widths that holds the active one", ""
    elif not enabled or enabled & ~supported:
        yield "link_width_enabled", "some of the supported widths", ""
    if not port.link_speed_ext_active:
        active, enabled, supported = (
            port.link_speed_active,
            port.link_speed_enabled,
            port.link_speed_supported,
        )
        if active not in _SPEEDS:
            yield "link_speed_active", "the one speed in use", _TOO_SLOW
        if not 0 < supported <= _ALL_SPEEDS or (active in _SPEEDS and not active & supported):
            yield "link_speed_supported", "a set of speeds that holds the active one", ""
        elif not enabled or enabled & ~supported:
            yield "link_speed_enabled", "some of the supported speeds", ""

    if not port.mtu_cap:
        yield "mtu_cap", "from 1 to 5", "OpenSM sets an MTU of 256 bytes, too small for IPoIB."
    elif port.mtu_cap > 5:
        yield "mtu_cap", "from 1 to 5", "OpenSM takes the neighbour's MTU, which may be too large."
    elif not 1 <= port.neighbor_mtu <= port.mtu_cap:
        yield "neighbor_mtu", "from 1 to MTUCap", ""
    if not port.vl_cap:
        yield "vl_cap", "from 1 to 5", ""
    elif port.vl_cap > 5:
        yield "vl_cap", "from 1 to 5", "OpenSM turns on all the neighbour's VLs."
    elif not 1 <= port.operational_vls <= port.vl_cap:
        yield "operational_vls", "from 1 to VLCap", ""
    if port.vl_arbitration_high_cap > _MOST_ARBITRATION_ENTRIES:
        yield "vl_arbitration_high_cap", f"at most {_MOST_ARBITRATION_ENTRIES}", ""
    if port.vl_arbitration_low_cap > _MOST_ARBITRATION_ENTRIES:
        yield "vl_arbitration_low_cap", f"at most {_MOST_ARBITRATION_ENTRIES}", ""
    if port.capability_mask & _HAS_IMAGE_GUID and model.node and not model.node.system_image_guid:
        yield "capability_mask", "without bit 11, since SystemImageGUID is 0", ""
