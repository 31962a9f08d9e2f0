"""A reply beside its request, and whether it has the status that it should."""

from dataclasses import dataclass

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.packet.headers import wrong_field
from ibgold.check.rule import Rule
from ibgold.check.sma import rules
from ibgold.check.sma.port_model import PortModel
from ibgold.mad.attributes import (
    SM_INFO,
    Capability,
    GUIDInfo,
    LedInfo,
    NodeDescription,
    NodeInfo,
    PKeyTable,
    PortInfo,
    SLtoVLMappingTable,
    VLArbitrationTable,
    entries_of,
)
from ibgold.mad.datagram import MAD_SIZE, SMP, SMP_CLASS_VERSION, Method, Status
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.layout import Layout

CONSTANTS = (NodeInfo.ID, NodeDescription.ID)
_NO_NODE, _NO_PORT = NodeInfo(), PortInfo()
_SWITCH_INFO = 0x0012
_UNASSIGNED = range(0x0040, 0xFF00)
_GET, _SET, _BUSY = Method.GET, Method.SET, Status.BUSY
_CLAIMED_BY = {
    SLtoVLMappingTable.ID: Capability.SL_MAPPING,
    LedInfo.ID: Capability.LED_INFO,
    SM_INFO: Capability.IS_SM,
}
_OPTIONAL = (*_CLAIMED_BY, VLArbitrationTable.ID)
_DATA = SMP.FIELDS["data"].span
# An SMP's data, counted from the end of its packet, which may have a GRH.
DATA = slice(_DATA.start - MAD_SIZE - TRAILER_SIZE, _DATA.stop - MAD_SIZE - TRAILER_SIZE)


@dataclass(slots=True)
class Answer:
    """An SMP request and its reply. Both packets have the right length."""

    asked: SMP  # for its headers only; the data is in `request`
    request: bytes
    reply: bytes
    status: int

    def wrong(
        self,
        rule: Rule,
        layout: type[Layout],
        name: str,
        expected: object,
        more: str = "",
        cause: str | None = None,
    ) -> Finding:
        return wrong_field(rule, self.reply, layout, name, expected, more, cause)


def check_status(answer: Answer, model: PortModel) -> Finding | None:
    """A Set(PortInfo) of a port that exists is judged by its fields, in port_info.py."""
    asked, status = answer.asked, answer.status
    attribute, method = asked.attribute_id, asked.method
    if asked.class_version != SMP_CLASS_VERSION:
        return _expect_refusal(answer, Status.BAD_VERSION, rules.LENIENT, "class_version")
    if method not in (_GET, _SET):
        return _expect_refusal(answer, Status.UNSUPPORTED_METHOD, rules.STATUS, "method")
    if attribute == _SWITCH_INFO or attribute in _UNASSIGNED:
        if model.from_capture and not model.node:
            return None  # it may be a switch
        # A capture may hold a device that is newer than our sources.
        rule = (
            rules.STATUS if attribute == _SWITCH_INFO or not model.from_capture else rules.LENIENT
        )
        return _expect_refusal(answer, Status.UNSUPPORTED_ATTRIBUTE, rule, "attribute_id")
    if method == _SET and attribute in CONSTANTS:
        return _expect_refusal(answer, Status.UNSUPPORTED_ATTRIBUTE, rules.LENIENT, "method")
    if not (status or asked.attribute_modifier):
        return None
    must_serve = exists(asked, model)
    if must_serve is False:
        rule = rules.STATUS if attribute == PortInfo.ID else rules.LENIENT
        return _expect_refusal(answer, Status.INVALID_FIELD, rule, "attribute_modifier")
    may_refuse = method == _SET and attribute in (PortInfo.ID, GUIDInfo.ID, SM_INFO)
    if not (must_serve and status) or status == _BUSY or may_refuse:
        return None
    rule = rules.CAPABILITY if attribute in _OPTIONAL else rules.STATUS
    more = f"The request had AttributeModifier 0x{asked.attribute_modifier:X}, which is valid."
    found = answer.wrong(rule, type(asked), "status", Status.OK, more)
    reason = why_unused(attribute, model)
    return downgrade_to_warning(found, reason) if reason else found


def why_unused(attribute_id: int, model: PortModel) -> str:
    """Why no stock manager needs this attribute from this port; empty if one does."""
    if attribute_id == LedInfo.ID:
        return "OpenSM never asks for LedInfo."
    if attribute_id == VLArbitrationTable.ID and model.port and model.port.vl_cap == 1:
        return "OpenSM skips the arbitration tables of a port with one VL."
    if attribute_id == SM_INFO and model.from_capture:
        return "Or the port's own manager has just stopped."
    return ""


def _expect_refusal(answer: Answer, code: Status, rule: Rule, name: str) -> Finding | None:
    """`name` is the field of the request that calls for the refusal."""
    if answer.status == code:
        return None
    asked, field = answer.asked, answer.asked.FIELDS[name]
    more = f"The request had {field.label} {field.text(getattr(asked, name))}."
    found = answer.wrong(
        rules.LENIENT if answer.status else rule, type(asked), "status", code, more
    )
    return downgrade_to_warning(found, "OpenSM never sends this request to an adapter.")


def entries_in(attribute_id: int, modifier: int, model: PortModel) -> int | None:
    """How many of a table block's entries the device has; None if that is not known."""
    node, port = model.node or _NO_NODE, model.port or _NO_PORT
    if attribute_id == PKeyTable.ID:
        is_known = bool(model.node) and modifier <= 0xFFFF
    elif attribute_id == GUIDInfo.ID:
        is_known = bool(port.guid_cap)
    else:
        has_tables = bool(port.vl_arbitration_low_cap or port.vl_arbitration_high_cap)
        is_own = modifier & 0xFFFF in (0, model.port_number)
        is_known, modifier = (
            attribute_id == VLArbitrationTable.ID and has_tables and is_own,
            modifier >> 16,
        )
    return entries_of(attribute_id, modifier, node, port) if is_known else None


def exists(asked: SMP, model: PortModel) -> bool | None:
    """Whether the device must serve this attribute and modifier, or must not; else None."""
    attribute, modifier, node = asked.attribute_id, asked.attribute_modifier, model.node
    if attribute in CONSTANTS:
        return modifier == 0 or None
    if attribute == PortInfo.ID:
        return modifier <= node.num_ports if node and not modifier >> 31 else modifier == 0 or None
    if attribute in _CLAIMED_BY:
        return (model.claims(_CLAIMED_BY[attribute]) and modifier == 0) or None
    entries = entries_in(attribute, modifier, model)
    return None if entries is None else entries > 0


def why_optional(asked: SMP, model: PortModel) -> str:
    """Why a device that does not serve this request breaks nothing; empty if it does."""
    attribute, must_serve = asked.attribute_id, exists(asked, model)
    if must_serve is False or (asked.method == _SET and attribute in CONSTANTS):
        return "The request had to be refused, and OpenSM never sends it."
    if not must_serve and attribute in (*_OPTIONAL, GUIDInfo.ID):
        return "The port may lack this attribute, which is optional."
    return why_unused(attribute, model)
