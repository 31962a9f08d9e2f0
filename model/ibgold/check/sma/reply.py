"""Whether a reply carries back what its request had, and has the status that it should."""

from collections.abc import Iterator

from ibgold.check.finding import Finding
from ibgold.check.packet.headers import wrong_field
from ibgold.check.rule import Rule
from ibgold.check.sma import rules
from ibgold.check.sma.port_model import PortModel
from ibgold.mad.attributes import (
    GUIDS_PER_BLOCK,
    P_KEYS_PER_BLOCK,
    Capability,
    GUIDInfo,
    LedInfo,
    NodeDescription,
    NodeInfo,
    PKeyTable,
    PortInfo,
    SLtoVLMappingTable,
    VLArbitrationTable,
)
from ibgold.mad.datagram import SMP, SMP_CLASS_VERSION, DirectedSMP, Method, Status
from ibgold.mad.packet import GSI_Q_KEY, Packet
from ibgold.wire.headers import BTH, DETH, LRH, PERMISSIVE_LID
from ibgold.wire.layout import Layout

_SWITCH_INFO = 0x0012
_UNASSIGNED = range(0x0040, 0xFF00)
_ARBITRATION_ENTRIES = 32


def check_echo(request: Packet, reply: Packet, model: PortModel) -> Iterator[Finding]:
    asked, got = request.mad, reply.mad
    if not (asked and got and request.lrh and request.bth and request.deth):
        return
    kind = type(got)
    names = ["mgmt_class", "tid", "attribute_id", "attribute_modifier"]
    wanted: list[tuple[type[Layout], str, int | bytes]] = [(kind, "method", Method.GET_RESP)]
    if isinstance(asked, DirectedSMP) and isinstance(got, DirectedSMP):
        names += ["hop_count", "dr_slid", "dr_dlid"]
        hops, back = asked.hop_count, bytearray(asked.return_path)
        # One step back is how software sees it, and the packet rules warn of that on their own.
        if hops > 1 or got.hop_pointer > asked.hop_pointer:
            names.append("hop_pointer")
        if 0 < hops == asked.hop_pointer:
            arrival = model.node.local_port_num if model.node else got.return_path[hops]
            back[hops] = arrival if got.return_path[hops] else 0
        elif 0 < (here := asked.hop_pointer) < hops:
            back[here : hops + 1] = got.return_path[here : hops + 1]  # the nodes ahead add theirs
        for name, path in (("initial_path", asked.initial_path), ("return_path", bytes(back))):
            sent = getattr(got, name)
            wanted.append((kind, name, sent[:1] + path[1 : hops + 1] + sent[hops + 1 :]))
        if request.lrh.slid != PERMISSIVE_LID or not reply.lrh:
            wanted.append((LRH, "dlid", request.lrh.slid))
        elif reply.lrh.dlid != PERMISSIVE_LID:
            wanted.append((LRH, "dlid", PERMISSIVE_LID))
    else:
        wanted.append((LRH, "dlid", request.lrh.slid))
        if reply.lrh and (reply.lrh.slid ^ request.lrh.dlid) >> (model.value_if_known("lmc") or 0):
            wanted.append((LRH, "slid", request.lrh.dlid))
    if not request.smp:
        wanted += [(BTH, "dest_qp", request.deth.src_qp), (DETH, "q_key", GSI_Q_KEY)]
        if reply.bth:
            wanted.append((BTH, "p_key", reply.bth.p_key & 0x8000 | request.bth.p_key & 0x7FFF))
    wanted += [(kind, name, getattr(asked, name)) for name in names]
    headers: dict[type[Layout], Layout | None] = {
        kind: got,
        LRH: reply.lrh,
        BTH: reply.bth,
        DETH: reply.deth,
    }
    for layout, name, value in wanted:
        if getattr(headers[layout], name) != value:
            yield wrong_field(rules.ECHO, reply, layout, name, value)


def check_status(asked: SMP, reply: Packet, status: int, model: PortModel) -> Finding | None:
    """A Set(PortInfo) that is served at all is judged by its fields, elsewhere."""

    def refusal(code: Status, rule: Rule) -> Finding | None:
        if status == code:
            return None
        return wrong_field(rules.LENIENT if status else rule, reply, type(asked), "status", code)

    if asked.class_version != SMP_CLASS_VERSION:
        return refusal(Status.BAD_VERSION, rules.LENIENT)
    if asked.method not in (Method.GET, Method.SET):
        return refusal(Status.UNSUPPORTED_METHOD, rules.STATUS)
    if asked.attribute_id == _SWITCH_INFO or asked.attribute_id in _UNASSIGNED:
        if model.from_capture and not model.node:
            return None  # it may be a switch
        # A capture may hold a device that is newer than our sources.
        is_firm = asked.attribute_id == _SWITCH_INFO or not model.from_capture
        return refusal(Status.UNSUPPORTED_ATTRIBUTE, rules.STATUS if is_firm else rules.LENIENT)
    if asked.attribute_id in (NodeInfo.ID, NodeDescription.ID) and asked.method == Method.SET:
        return refusal(Status.UNSUPPORTED_ATTRIBUTE, rules.LENIENT)
    exists = _exists(asked, model)
    if exists is False:
        is_firm = asked.attribute_id == PortInfo.ID
        return refusal(Status.INVALID_FIELD, rules.STATUS if is_firm else rules.LENIENT)
    may_refuse = asked.method == Method.SET and asked.attribute_id in (PortInfo.ID, GUIDInfo.ID)
    if not exists or status in (Status.OK, Status.BUSY) or may_refuse:
        return None
    is_optional = asked.attribute_id in (SLtoVLMappingTable.ID, VLArbitrationTable.ID, LedInfo.ID)
    rule = rules.CAPABILITY if is_optional else rules.STATUS
    return wrong_field(rule, reply, type(asked), "status", Status.OK)


def entries_in(attribute_id: int, modifier: int, model: PortModel) -> int | None:
    """How many of a table block's entries the device has; None if that is not known."""
    node, port = model.node, model.port
    if attribute_id == PKeyTable.ID and node and modifier <= 0xFFFF:
        return max(0, min(node.partition_cap - modifier * P_KEYS_PER_BLOCK, P_KEYS_PER_BLOCK))
    if attribute_id == GUIDInfo.ID and port and port.guid_cap:
        return max(0, min(port.guid_cap - modifier * GUIDS_PER_BLOCK, GUIDS_PER_BLOCK))
    if attribute_id == VLArbitrationTable.ID and port and modifier & 0xFFFF <= 1:
        caps = port.vl_arbitration_low_cap, port.vl_arbitration_high_cap
        table, half = divmod((modifier >> 16) - 1, 2)
        cap = caps[table] if table in (0, 1) else 0
        held = max(0, min(cap - half * _ARBITRATION_ENTRIES, _ARBITRATION_ENTRIES))
        return held if any(caps) else None
    return None


def _exists(asked: SMP, model: PortModel) -> bool | None:
    """Whether the device must serve this attribute and modifier, or must not; else None."""
    modifier, node = asked.attribute_modifier, model.node
    if asked.attribute_id in (NodeInfo.ID, NodeDescription.ID):
        return modifier == 0 or None
    if asked.attribute_id == PortInfo.ID:
        return modifier <= node.num_ports if node and not modifier >> 31 else modifier == 0 or None
    for kind, bit in ((SLtoVLMappingTable, Capability.SL_MAPPING), (LedInfo, Capability.LED_INFO)):
        if asked.attribute_id == kind.ID:
            return (model.claims(bit) and modifier == 0) or None
    entries = entries_in(asked.attribute_id, modifier, model)
    return None if entries is None else entries > 0
