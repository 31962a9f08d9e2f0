"""What the headers of a MAD's packet say, apart from its TransactionID and PSN."""

from ibgold.check.offline.progress import furthest
from ibgold.endpoint.pma import pma_request
from ibgold.endpoint.smi import asks, check_smp
from ibgold.mad.attributes import NodeInfo, PKeyTable, PortInfo
from ibgold.mad.datagram import (
    MAX_HOP_COUNT,
    RESPONSE_BIT,
    DirectedSMP,
    MadHeader,
    Method,
    PerfMAD,
)
from ibgold.mad.packet import MAD_AT, Packet
from ibgold.wire.headers import LRH, MANAGEMENT_VL, MULTICAST_LIDS, PERMISSIVE_LID

# Places in a MAD's packet that has no GRH.
TID_SIZE = 8
_TID_AT = MAD_AT + MadHeader.FIELDS["tid"].span.start
TRANSACTION = slice(_TID_AT, MAD_AT + MadHeader.SIZE)  # TransactionID, attribute and modifier
INITIAL_PATH_AT = MAD_AT + DirectedSMP.FIELDS["initial_path"].span.start
_PARTITIONS = (NodeInfo.ID, PortInfo.ID, PKeyTable.ID)  # together, they show who is in which

ADJACENT = b""  # the route to the node at the end of the cable
Route = bytes | int  # a directed route, or a LID


class MadHead:
    """Many packets may share one, so nothing may read the data or the paths of its `packet`."""

    __slots__ = (
        *("ahead", "attribute", "dlid", "ends_at_sma", "furthest", "good_reply", "hop_count"),
        *("hop_pointer", "is_delivered", "is_directed", "is_reply", "is_request", "is_set"),
        *("is_trap", "mad", "method", "packet", "route", "shows_partition", "smp", "status", "vl"),
        "is_plain_get",
    )

    def __init__(self, packet: Packet) -> None:
        """`packet` has a MAD, and no GRH."""
        lrh, mad, smp = packet.lrh or LRH.unpack(packet), packet.mad, packet.smp
        assert mad
        self.packet, self.mad, self.smp, self.vl, self.dlid = packet, mad, smp, lrh.vl, lrh.dlid
        self.method, self.attribute, self.status = mad.method, mad.attribute_id, mad.status
        self.good_reply: MadHead | None = None  # one that is known to echo these headers
        method, directed = self.method, smp if isinstance(smp, DirectedSMP) else None
        if smp:
            self.is_reply = bool(method & RESPONSE_BIT or (directed and directed.direction))
            self.is_trap = method == Method.TRAP and not self.is_reply
            self.is_request = not (self.is_reply or self.is_trap)
        else:
            self.is_reply = isinstance(mad, PerfMAD) and method == Method.GET_RESP
            self.is_trap, self.is_request = False, bool(pma_request(packet))
        self.is_set = bool(smp) and method == Method.SET
        self.is_plain_get = (method, mad.class_version, mad.attribute_modifier) == (
            Method.GET,
            1,
            0,
        )
        self.shows_partition = bool(smp) and self.is_reply and self.attribute in _PARTITIONS

        # The agent is at `route`, followed by the ports that the packet has at `ahead`.
        lid = lrh.dlid if self.is_request else lrh.slid
        self.route: Route = lid
        self.ahead: slice | None = None
        self.is_directed, self.hop_pointer, self.hop_count = bool(directed), 0, 0
        if directed:
            self._follow_route(directed, lid)
        self.furthest = furthest(smp, not isinstance(self.route, int) and not self.route)

        is_smp = self.is_request and lrh.vl == MANAGEMENT_VL and lrh.dlid not in MULTICAST_LIDS
        self.ends_at_sma = is_smp and not check_smp(packet)  # that of the next node
        self.is_delivered = self.ends_at_sma  # to an SMA, here or beyond a switch
        if is_smp and directed and not self.ends_at_sma:
            is_valid = directed.base_version == 1 and not (packet.bth and packet.bth.dest_qp)
            self.is_delivered = is_valid and self.hop_count <= MAX_HOP_COUNT and asks(method)

    def _follow_route(self, smp: DirectedSMP, lid: int) -> None:
        pointer, count = self.hop_pointer, self.hop_count = smp.hop_pointer, smp.hop_count
        if smp.dr_dlid != PERMISSIVE_LID:
            self.route = smp.dr_dlid
        elif pointer == count > 0 or (lid == PERMISSIVE_LID and pointer >= count):
            self.route = ADJACENT
        elif pointer < count:
            self.route, last = lid.to_bytes(2), min(count, MAX_HOP_COUNT)
            self.ahead = slice(INITIAL_PATH_AT + pointer + 1, INITIAL_PATH_AT + last + 1)

    def route_of(self, packet: bytes) -> Route:
        """Where the agent is: the one that a request is for, or that a reply or trap is from."""
        return self.route + packet[self.ahead] if self.ahead else self.route  # type: ignore[operator]
