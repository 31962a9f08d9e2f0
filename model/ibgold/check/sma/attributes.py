"""Whether the attribute in a reply is one that the device could hold, given what came before."""

from dataclasses import replace
from typing import Any

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.sma import rules
from ibgold.check.sma.port_info import (
    LOCAL_SET,
    READ_ONLY,
    SUPPRESSION,
    check_port_info,
    writable,
)
from ibgold.check.sma.port_model import PortModel
from ibgold.check.sma.reply import CONSTANTS, DATA, Answer, entries_in, why_unused
from ibgold.mad.attributes import (
    ATTRIBUTES,
    Attribute,
    GUIDInfo,
    LedInfo,
    NodeInfo,
    PKeyTable,
    PortInfo,
    VLArbitrationTable,
)
from ibgold.mad.datagram import SMP_CLASS_VERSION, Method

__all__ = ["READ_ONLY", "SUPPRESSION", "check_attribute", "forget_table", "writable"]

_SET = Method.SET
_PORT_GUID = NodeInfo.FIELDS["port_guid"].span
_HOST_MAY_CHANGE = ("system_image_guid", "node_string")


def check_attribute(answer: Answer, model: PortModel, *, peer_armed: bool) -> list[Finding]:
    """It also brings `model` up to date. The data of a refusal is not judged."""
    asked = answer.asked
    kind = ATTRIBUTES.get(asked.attribute_id)
    if not kind or asked.class_version != SMP_CLASS_VERSION:
        return []
    if kind is PortInfo:
        return check_port_info(answer, model, peer_armed=peer_armed)
    is_set = asked.method == _SET
    if kind.ID in CONSTANTS:
        if is_set:
            model.written_constants[kind.ID] = answer.request[DATA][: kind.SIZE]
        return [] if is_set or answer.status else _check_constant(kind, answer, model)
    if not answer.status:
        return _check_table(kind, answer, model, is_set)
    if is_set:
        model.tables.pop((kind.ID, _block(kind, asked.attribute_modifier)), None)
    return []


def forget_table(attribute_id: int, model: PortModel) -> None:
    model.tables = {key: data for key, data in model.tables.items() if key[0] != attribute_id}


def _check_constant(kind: type[Attribute], answer: Answer, model: PortModel) -> list[Finding]:
    shown, before = answer.reply[DATA][: kind.SIZE], model.constants.get(kind.ID)
    if shown == before:
        return []
    model.constants[kind.ID] = shown
    if kind is NodeInfo:
        model.learn_node(shown)
    if not before:
        return []
    old, new = kind.unpack(before), kind.unpack(shown)
    names = [name for name in kind.FIELDS if getattr(old, name) != getattr(new, name)]
    name, *others = sorted(names, key=_HOST_MAY_CHANGE.__contains__)
    more = f"{', '.join(kind.FIELDS[each].label for each in others)} changed too." if others else ""
    found = answer.wrong(rules.CHANGED, kind, name, getattr(old, name), more)
    if shown == model.written_constants.get(kind.ID):
        return [downgrade_to_warning(found, "A Set wrote this, and no manager sends such a Set.")]
    if name in _HOST_MAY_CHANGE:
        return [downgrade_to_warning(found, "Or the node's own host changed it, as Linux can.")]
    return [found]


def _block(kind: type[Attribute], modifier: int) -> int:
    if kind is VLArbitrationTable:
        return modifier >> 16
    return modifier & 0xFFFF if kind is PKeyTable or kind is GUIDInfo else 0


def _check_table(
    kind: type[Attribute], answer: Answer, model: PortModel, is_set: bool
) -> list[Finding]:
    modifier, shown = answer.asked.attribute_modifier, answer.reply[DATA]
    key = kind.ID, _block(kind, modifier) if modifier else 0
    if modifier and not entries_in(kind.ID, modifier, model):
        # The block may be another port's, or none, so a Set may have gone anywhere.
        if is_set:
            forget_table(kind.ID, model)
        if model.port or kind is PKeyTable:
            return []
    wanted = answer.request[DATA] if is_set else model.tables.get(key, shown)
    model.tables[key] = shown
    if kind is GUIDInfo and not key[1]:  # the first is the port's own, and no Set changes it
        node = model.constants.get(NodeInfo.ID)
        wanted = (node[_PORT_GUID] if node else shown[:8]) + wanted[8:]
    if wanted == shown:
        return []
    return _compare_table(kind.unpack(wanted), kind.unpack(shown), answer, model, is_set)


def _compare_table(
    wanted: Attribute, shown: Attribute, answer: Answer, model: PortModel, is_set: bool
) -> list[Finding]:
    kind, modifier = type(wanted), answer.asked.attribute_modifier
    (name,) = kind.FIELDS
    right: Any = getattr(wanted, name)
    got, more, reason = getattr(shown, name), "", why_unused(kind.ID, model)
    if kind is not LedInfo:
        held = (entries_in(kind.ID, modifier, model) or 0) if kind.SIZE == 64 else len(right)
        if kind is VLArbitrationTable:
            right = [entry & 0x0FFF for entry in right]
        right = (*right[:held], *got[held:])
        if differing := [at for at, entry in enumerate(got) if entry != right[at]]:
            more = f"Entry {differing[0]} is the first that differs."
        if kind is PKeyTable and all(not got[at] and right[at] ^ 0x8000 in got for at in differing):
            reason = "Linux's qib driver, too, holds only one of a full and a limited P_Key."
    if right == got:
        return []
    found = answer.wrong(rules.READ_BACK, kind, name, right, more)
    if kind is GUIDInfo and not modifier and right[0] != got[0]:
        found = replace(found, cause="The first GUID is NodeInfo's PortGUID, and is read-only.")
    elif not is_set:
        cause = "The reply to the Set is copied from the request, or another Set overwrites it."
        found = replace(found, cause=cause)
        reason = reason or (LOCAL_SET if model.from_capture else "")
    return [downgrade_to_warning(found, reason) if reason else found]
