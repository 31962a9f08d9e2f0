"""Whether the PMA's counters only rise, and whether it serves what it claims."""

from ibgold.check.finding import Finding
from ibgold.check.packet.headers import wrong_field
from ibgold.check.sma import rules
from ibgold.check.sma.port_model import PortModel
from ibgold.mad.counters import (
    EXTENDED_COUNTERS,
    PERF_ATTRIBUTES,
    ClassPortInfo,
    PortCounters,
    PortCountersExtended,
)
from ibgold.mad.datagram import MAD_SIZE, PERF_CLASS_VERSION, MadHeader, Method, PerfMAD, Status
from ibgold.wire.data_packet import TRAILER_SIZE

_DATA_AT = PerfMAD.FIELDS["data"].span.start - MAD_SIZE - TRAILER_SIZE  # from the packet's end
_PORT_SELECT = PortCounters.FIELDS["port_select"].span.start
_NAMES = {
    kind.ID: [name for name in kind.FIELDS if "select" not in name]
    for kind in (PortCounters, PortCountersExtended)
}
_CLASS_PORT_INFO = ClassPortInfo.ID, 0
_GET = Method.GET


def check_counters(asked: MadHeader, reply: bytes, status: int, model: PortModel) -> list[Finding]:
    """For the PMA's reply to `asked`. It also brings `model` up to date."""
    kind = PERF_ATTRIBUTES.get(asked.attribute_id)
    if asked.method != _GET:
        model.counters.clear()
    if not kind or asked.method != _GET or asked.class_version != PERF_CLASS_VERSION:
        return []
    if status:
        return _check_refusal(kind.ID, reply, status, model)
    data = reply[_DATA_AT : _DATA_AT + kind.SIZE]
    key = _CLASS_PORT_INFO if kind is ClassPortInfo else (kind.ID, data[_PORT_SELECT])
    before, model.counters[key] = model.counters.get(key), data
    if not before or before == data or kind is ClassPortInfo:
        return []
    old, new = kind.unpack(before), kind.unpack(data)
    fallen = [name for name in _NAMES[kind.ID] if getattr(new, name) < getattr(old, name)]
    if not fallen:
        return []
    name, *others = fallen
    more = f"So did {', '.join(kind.FIELDS[each].label for each in others)}." if others else ""
    cause = (
        "A read or a retrain clears the counters, or they wrap. They stop at all ones, and only a "
        "Set clears them."
    )
    if model.from_capture:
        cause += " Or the node's own host cleared them."
    least = f"{getattr(old, name)} or more"
    more = f"It fell with no Set. {more}".rstrip()
    return [wrong_field(rules.COUNTER, reply, kind, name, least, more, cause)]


def _check_refusal(attribute: int, reply: bytes, status: int, model: PortModel) -> list[Finding]:
    claims = model.counters.get(_CLASS_PORT_INFO)
    is_unsupported = status in (Status.UNSUPPORTED_METHOD, Status.UNSUPPORTED_ATTRIBUTE)
    if not (claims and is_unsupported) or attribute == ClassPortInfo.ID:
        return []
    if attribute == PortCounters.ID:
        more = "Every PMA has PortCounters."
    elif ClassPortInfo.unpack(claims).capability_mask & EXTENDED_COUNTERS:
        more = "ClassPortInfo claims the extended counters."
    else:
        return []
    return [wrong_field(rules.CAPABILITY, reply, PerfMAD, "status", Status.OK, more)]
