"""What must hold before a MAD goes to real hardware. Each guard refuses when it cannot tell."""

from collections.abc import Collection

from ibgold.dut.backends.adapter.client import Client, Route, directed, show_route
from ibgold.dut.errors import Unsendable
from ibgold.endpoint.link.attributes import VIOLATION_COUNTERS
from ibgold.errors import InputError
from ibgold.mad.attributes import (
    ATTRIBUTES,
    SM_INFO,
    Capability,
    NodeInfo,
    NodeType,
    PortInfo,
    VLArbitrationTable,
)
from ibgold.mad.datagram import SMP, DirectedSMP, Method, Status
from ibgold.mad.packet import Packet
from ibgold.mad.requests import smp_packet
from ibgold.wire.headers import UNICAST_LIDS

LONGEST_LEASE = 60  # seconds
# A change to one of these can take the link down, or leave its two ends at odds.
LINK_FIELDS = (
    *("port_state", "port_physical_state", "link_down_default_state", "operational_vls"),
    *("link_width_enabled", "link_speed_enabled", "link_speed_ext_enabled"),
)
_CHOSEN_BY_A_TEST = ("method", "tid", "attribute_id", "attribute_modifier", "m_key", "data")
_VENDORS_ATTRIBUTES = 0xFF00


def identify(client: Client, route: Route, node_guid: int, m_key: int) -> DirectedSMP | None:
    """The reply to Get(NodeInfo), if one comes. Raises InputError if it is from another node."""
    reply = client.read(route, NodeInfo.ID, 0, m_key)
    if not isinstance(reply, DirectedSMP):
        return None
    node, where = NodeInfo.unpack(reply.data), f"the node at route {show_route(route)}"
    if reply.status != Status.OK:
        raise InputError(f"{where} refuses Get(NodeInfo), so nothing more was sent")
    if node.node_type == NodeType.SWITCH:
        raise InputError(
            f"{where} is a switch, so nothing more was sent; add to adapter.route the number of "
            "the switch's port that has the board's cable"
        )
    if node.node_guid != node_guid:
        raise InputError(
            f"{where} has NodeGUID {node.node_guid:#018x}, and device.node_guid is "
            f"{node_guid:#018x}, so nothing more was sent"
        )
    return reply


def why_silent(client: Client, route: Route, m_key: int) -> str:
    """How far along the route Get(NodeInfo) is answered."""
    hops = len(route) - 1
    while hops and not client.get(route[:hops], NodeInfo, m_key=m_key):
        hops -= 1
    reach = f"the route is good as far as {show_route(route[:hops])}; " if hops > 1 else ""
    return (
        f"no reply to Get(NodeInfo) came from route {show_route(route)}; {reach}see that "
        "`ibstat` shows LinkUp, and that adapter.m_key is right. An adapter drops a reply with a "
        "bad CRC or length unseen, and `ibgold check` finds those in a capture from the board"
    )


def refuse_unknown_key(port: PortInfo, m_key: int) -> None:
    """From protection level 1 on, a Get with a wrong key reads M_Key 0."""
    if (port.m_key or port.m_key_protect_bits) and not (m_key and port.m_key == m_key):
        raise InputError(
            "the port has an M_Key that adapter.m_key does not give, or hides whether it has one, "
            "so no Set was sent"
        )


def refuse_other_manager(client: Client, route: Route, m_key: int) -> None:
    """A manager that has swept the fabric has left its LID in every port on the route."""
    ports = [client.get(route[:hops], PortInfo, m_key=m_key) for hops in range(1, len(route) + 1)]
    local, *switches, board = ports
    lids = {each.master_sm_lid for each in ports if each and each.master_sm_lid in UNICAST_LIDS}
    if not (local and all(switches)):
        raise _manager("may be running, since a port on the route does not show its PortInfo")
    if local.capability_mask & Capability.IS_SM:
        raise _manager("is running on this host")
    if (
        board
        and board.capability_mask & Capability.IS_SM
        and _answers(client.read(route, SM_INFO, 0, m_key))
    ):
        raise _manager("is running on the board")
    if not switches:
        return  # the cable has no third end
    if lids and local.lid not in UNICAST_LIDS:
        raise _manager(f"may be at LID {min(lids)}, and the adapter has no LID to ask it from")
    for lid in sorted(lids - {local.lid}):
        if _answers(client.exchange(SMP(attribute_id=SM_INFO, m_key=m_key), lid)):
            raise _manager(f"answers at LID {lid}")


def _answers(reply: SMP | None) -> bool:
    """With no manager, Linux itself refuses Get(SMInfo)."""
    return bool(reply and reply.status == Status.OK)


def _manager(fact: str) -> InputError:
    return InputError(
        f"a subnet manager {fact}, so no Set was sent; stop it, or run without --allow-sets"
    )


def plain_request(packet: Packet) -> SMP:
    """The SMP, if it is a Get or a Set that a manager could send by directed route."""
    if smp := packet.smp:
        plain = directed(b"\0\1").replace(**{n: getattr(smp, n) for n in _CHOSEN_BY_A_TEST})
        is_usual = smp.method in (Method.GET, Method.SET) and not smp.tid >> 32
        if is_usual and smp.attribute_id < _VENDORS_ATTRIBUTES and smp_packet(plain) == packet:
            return smp
    raise Unsendable("an adapter sends only well-formed Gets and Sets, by its one directed route")


def check_set(smp: SMP, saved: Collection[int], port_number: int) -> None:
    """`saved` has the ID of each attribute whose values are safe in a file."""
    if smp.attribute_id not in saved:
        kind = ATTRIBUTES.get(smp.attribute_id)
        raise Unsendable(f"a Set of {kind.TITLE if kind else 'that attribute'} cannot be undone")
    masks = {PortInfo.ID: 0xFFFF_FFFF, VLArbitrationTable.ID: 0xFFFF}
    if smp.attribute_modifier & masks.get(smp.attribute_id, 0) not in (0, port_number):
        raise Unsendable("a Set for another port cannot be undone")


def check_port_info(wanted: PortInfo, found: PortInfo, *, may_keep_lid: bool) -> None:
    """`found` is the port as it was before the test. In LINK_FIELDS, 0 asks for no change."""
    for name in LINK_FIELDS:
        allowed = (0,) if name.startswith("port_") else (0, getattr(found, name))
        if getattr(wanted, name) not in allowed:
            raise Unsendable("the state, width, speed and VLs of a real link are left alone")
    keeps_key = all(
        getattr(wanted, name) == getattr(found, name)
        for name in ("m_key", "m_key_lease_period", "m_key_protect_bits")
    )
    if wanted.m_key and not keeps_key and not 0 < wanted.m_key_lease_period <= LONGEST_LEASE:
        raise Unsendable(
            f"a real port gets an M_Key only with a lease of at most {LONGEST_LEASE} s"
        )
    if any(getattr(found, name) and not getattr(wanted, name) for name in VIOLATION_COUNTERS):
        raise Unsendable("it would clear a count of key violations, which no Set can put back")
    has_lids = found.lid in UNICAST_LIDS and found.master_sm_lid in UNICAST_LIDS
    if not (has_lids or may_keep_lid):
        raise Unsendable(
            "the port has no LID, and no Set can take one away again; run `opensm --once` first, "
            "or set adapter.may_keep_lid"
        )
