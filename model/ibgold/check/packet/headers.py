"""The rules for the fields of one packet, once its length and CRCs show that it is intact."""

from collections.abc import Iterator, Mapping

from ibgold.check.finding import Finding, downgrade_to_warning, finding
from ibgold.check.packet import rules
from ibgold.check.rule import Rule
from ibgold.mad.attributes import NodeDescription, NodeInfo, first_port, unusable_fields
from ibgold.mad.datagram import (
    BASE_VERSION,
    MAD,
    MAD_SIZE,
    MAX_HOP_COUNT,
    SMP,
    DirectedSMP,
    Method,
    Status,
    show_status,
)
from ibgold.mad.packet import SMI_QP, Packet
from ibgold.mad.requests import SPEED_NEGOTIATION
from ibgold.wire.data_packet import wire_size
from ibgold.wire.headers import (
    BTH,
    GRH,
    IP_VERSION,
    LNH,
    LRH,
    MANAGEMENT_VL,
    MULTICAST_LIDS,
    NEXT_HEADER_IBA,
    PERMISSIVE_LID,
    UD_SEND_ONLY,
)
from ibgold.wire.layout import Layout
from ibgold.wire.link_packet import FlowControl, Op

Identity = Mapping[str, int | str]

_DIRECTIONS: dict[int, int] = {Method.GET: 0, Method.SET: 0, Method.GET_RESP: 1}


def check_headers(packet: Packet, identity: Identity | None) -> Iterator[Finding]:
    """With no `identity`, not even an empty one, an SMP's attribute is left out."""
    lrh = packet.lrh or LRH.unpack(packet)
    if lrh.lver != 0:
        yield wrong_field(rules.LINK_VERSION, packet, LRH, "lver", 0)
        return  # the rest has no known layout
    management = lrh.vl == MANAGEMENT_VL
    if management or (packet.bth and packet.bth.dest_qp == SMI_QP):
        if fault := _check_smp_transport(packet, lrh):
            yield fault
            return
        yield from _check_smp(packet, lrh, identity)
    unreachable = lrh.dlid in MULTICAST_LIDS if management else lrh.dlid == PERMISSIVE_LID
    if unreachable or lrh.dlid == 0:
        yield wrong_field(rules.DLID, packet, LRH, "dlid", f"a LID that ports accept on VL{lrh.vl}")
    if grh := packet.grh:
        if grh.ip_ver != IP_VERSION:
            yield wrong_field(rules.GRH_HEADER, packet, GRH, "ip_ver", IP_VERSION)
        elif grh.nxt_hdr != NEXT_HEADER_IBA:
            yield wrong_field(rules.GRH_HEADER, packet, GRH, "nxt_hdr", NEXT_HEADER_IBA)
        pay_len = 4 * lrh.pkt_len - LRH.SIZE - GRH.SIZE
        # Behind a wrong PktLen, a wrong PayLen is the same miscount.
        if grh.pay_len != pay_len and len(packet) == wire_size(lrh.pkt_len):
            yield wrong_field(rules.GRH_PAY_LEN, packet, GRH, "pay_len", pay_len)


def check_link_header(data: bytes) -> Iterator[Finding]:
    fields = FlowControl.unpack(data)
    for name, is_valid, expected in (
        ("op", fields.op <= Op.INIT, "0 or 1"),
        ("vl", fields.vl != MANAGEMENT_VL, "a data VL"),
    ):
        if not is_valid:
            field, actual = FlowControl.FIELDS[name], str(getattr(fields, name))
            message = f"The link packet's {field.label} is {actual}, and should be {expected}."
            at = field.span.start
            yield finding(
                rules.LINK_HEADER, message, at=at, size=1, expected=expected, actual=actual
            )
            return


def _check_smp_transport(packet: Packet, lrh: LRH) -> Finding | None:
    rule, bth = rules.SMP_TRANSPORT, packet.bth
    if lrh.vl != MANAGEMENT_VL:
        return wrong_field(rule, packet, LRH, "vl", "15 in a packet for QP0")
    if lrh.lnh != LNH.LOCAL or not bth:
        found = wrong_field(rule, packet, LRH, "lnh", LNH.LOCAL)
        is_taken = bth and packet.smp and bth.dest_qp == SMI_QP
        reason = "Linux's qib driver accepts an SMP with a GRH."
        return downgrade_to_warning(found, reason) if is_taken else found
    if bth.opcode != UD_SEND_ONLY:
        return wrong_field(rule, packet, BTH, "opcode", UD_SEND_ONLY)
    if bth.dest_qp != SMI_QP:
        return wrong_field(rule, packet, BTH, "dest_qp", SMI_QP)
    if (size := len(packet.payload)) != MAD_SIZE:
        message = f"The MAD is {size} bytes long, and should be {MAD_SIZE}."
        return finding(rule, message, expected=f"{MAD_SIZE} bytes", actual=f"{size} bytes")
    return None


def _check_smp(packet: Packet, lrh: LRH, identity: Identity | None) -> Iterator[Finding]:
    smp = packet.smp
    if not smp:
        yield wrong_field(rules.SMP_HEADER, packet, MAD, "mgmt_class", "0x01 or 0x81")
        return
    if smp.base_version != BASE_VERSION:
        yield wrong_field(rules.SMP_HEADER, packet, SMP, "base_version", BASE_VERSION)
        return
    if (smp.method, smp.attribute_id) == (Method.SEND, SPEED_NEGOTIATION):
        message = f"{packet} is a vendor's SDR-to-DDR speed negotiation."
        yield finding(rules.SPEED_NEGOTIATION, message)
        return  # it breaks the routing rules on purpose, so that no SMA takes it
    if isinstance(smp, DirectedSMP):
        yield from _check_route(packet, smp)
    elif PERMISSIVE_LID in (lrh.dlid, lrh.slid):
        name = "dlid" if lrh.dlid == PERMISSIVE_LID else "slid"
        yield wrong_field(rules.SMP_PERMISSIVE_LID, packet, LRH, name, "a unicast LID")

    if smp.method != Method.GET_RESP:
        return
    if smp.status != Status.OK:
        status = show_status(smp.status)
        yield finding(rules.SMP_REFUSED, f"{packet} has status {status}.", actual=status)
    elif identity is not None:
        yield from check_identity(smp.attribute_id, smp.data, packet, identity)


def _check_route(packet: Packet, smp: DirectedSMP) -> Iterator[Finding]:
    pointer, count = smp.hop_pointer, smp.hop_count
    returning = _DIRECTIONS.get(smp.method, smp.direction)
    if smp.direction != returning:
        yield wrong_field(rules.SMP_DIRECTION, packet, DirectedSMP, "direction", returning)
    on_the_way = 1 if count == 1 else f"from {min(count, 1)} to {count}"
    if count > MAX_HOP_COUNT:
        yield wrong_field(rules.SMP_HOP_POINTER, packet, DirectedSMP, "hop_count", "at most 63")
    # A route that starts by LID keeps HopPointer 0 until its directed part begins.
    elif pointer > count + 1 or (
        count and not pointer and not returning and smp.dr_slid == PERMISSIVE_LID
    ):
        yield wrong_field(rules.SMP_HOP_POINTER, packet, DirectedSMP, "hop_pointer", on_the_way)
    elif returning and count and smp.dr_slid == smp.dr_dlid == PERMISSIVE_LID:
        if not 1 <= pointer <= count:
            yield wrong_field(
                rules.SMP_RETURN_ROUTE, packet, DirectedSMP, "hop_pointer", on_the_way
            )
        elif not smp.return_path[count]:
            at = packet.offset_of(SMP) + DirectedSMP.FIELDS["return_path"].span.start + count
            message = f"ReturnPath[{count}] is 0, and should be the port the request came in by."
            yield finding(
                rules.SMP_RETURN_ROUTE, message, at=at, size=1, expected="a port", actual="0"
            )


def check_identity(attribute: int, data: bytes, reply: bytes, identity: Identity) -> list[Finding]:
    """Judge the `data` of a successful reply, if it is NodeInfo or NodeDescription."""
    if attribute == NodeInfo.ID:
        return _check_node_info(NodeInfo.unpack(data), reply, identity)
    if attribute == NodeDescription.ID and "description" in identity:
        stated = str(identity["description"]).encode()
        if data.partition(b"\0")[0] != stated:
            return [wrong_field(rules.SMP_IDENTITY, reply, NodeDescription, "node_string", stated)]
    return []


def _unusable(node: NodeInfo, reply: bytes, name: str) -> Finding:
    expected, more = {
        "node_type": ("1, 2 or 3", ""),
        "node_guid": ("non-zero", ""),
        "port_guid": ("non-zero", ""),
        "local_port_num": (
            f"from {first_port(node)} to NumPorts",
            f"NumPorts is {node.num_ports}.",
        ),
        "num_ports": ("below 255", "OpenSM never ends a sweep that meets such a node."),
    }[name]
    return wrong_field(rules.SMP_NODE_INFO, reply, NodeInfo, name, expected, more)


def _check_node_info(node: NodeInfo, reply: bytes, identity: Identity) -> list[Finding]:
    found = [_unusable(node, reply, name) for name in unusable_fields(node)]
    if found:
        return found
    if not (node.base_version and node.class_version):
        name = "class_version" if node.base_version else "base_version"
        wrong = wrong_field(rules.SMP_NODE_INFO, reply, NodeInfo, name, 1)
        found.append(downgrade_to_warning(wrong, "OpenSM does not check this value."))
    if node.partition_cap == 0:
        found.append(
            wrong_field(rules.SMP_PARTITION_CAP, reply, NodeInfo, "partition_cap", "at least 1")
        )
    for name, stated in identity.items():
        if name == "port_guid" and node.port_guid - node.local_port_num + 1 == stated:
            continue  # it is stated for port 1, and the ports count up
        if name in NodeInfo.FIELDS and getattr(node, name) != stated:
            found.append(wrong_field(rules.SMP_IDENTITY, reply, NodeInfo, name, stated))
    return found


def wrong_field(
    rule: Rule,
    packet: bytes,
    layout: type[Layout],
    name: str,
    expected: object,
    more: str = "",
    cause: str | None = None,
) -> Finding:
    """A finding about one field. `expected` is its right value, or words for the right values.

    `more` is a sentence to add to the message.
    """
    packet = Packet.of(packet)
    field, at = layout.FIELDS[name], packet.offset_of(layout)
    actual = field.text(field.read(packet[at:]))
    if not isinstance(expected, str):
        expected = field.text(expected)
    return finding(
        rule,
        f"{layout.TITLE}.{field.label} is {actual}, and should be {expected}. {more}".rstrip(),
        at=at + field.span.start,
        size=field.span.stop - field.span.start,
        expected=expected,
        actual=actual,
        cause=cause,
    )
