"""The partitions of each port, as far as the SMPs of a capture show them."""

from dataclasses import dataclass, field

from ibgold.mad.attributes import P_KEYS_PER_BLOCK, NodeInfo, NodeType, PKeyTable, PortInfo
from ibgold.mad.datagram import SMP, DirectedSMP, Method, Status
from ibgold.sa.matching import share_a_partition
from ibgold.wire.headers import PERMISSIVE_LID, UNICAST_LIDS

MOST_PORTS = 4096
MOST_BLOCKS = 32  # of one P_Key table; the rest of a longer one stays unknown
_GUID_MASK = (1 << 64) - 1


@dataclass(eq=False)
class SeenPort:
    node: NodeInfo
    lid: int | None = None
    blocks: dict[int, tuple[int, ...]] = field(default_factory=dict)

    @property
    def p_keys(self) -> list[int]:
        keys = [
            key
            for block, entries in self.blocks.items()
            for key in entries[: max(0, self.node.partition_cap - block * P_KEYS_PER_BLOCK)]
        ]
        return list(filter(None, keys))

    @property
    def is_whole(self) -> bool:
        needed = range(0, max(1, self.node.partition_cap), P_KEYS_PER_BLOCK)
        return all(start // P_KEYS_PER_BLOCK in self.blocks for start in needed)


def share(port: SeenPort | None, other: SeenPort | None) -> bool | None:
    """Whether two ports share a partition; None where the capture does not tell."""
    if not port or not other:
        return None
    if share_a_partition(port.p_keys, other.p_keys):
        return True
    return False if port.is_whole and other.is_whole else None


class Partitions:
    """A port is known from its NodeInfo on, and later replies by the same route are its own."""

    def __init__(self) -> None:
        self._by_guid: dict[int, SeenPort] = {}
        self._by_route: dict[int | bytes, SeenPort] = {}  # a LID, or a directed path

    def at_lid(self, lid: int) -> SeenPort | None:
        port = self._by_route.get(lid)
        return port if port and port.lid == lid else None

    def with_gid(self, gid: int) -> SeenPort | None:
        return self._by_guid.get(gid & _GUID_MASK)

    def learn(self, smp: SMP, slid: int) -> None:
        if (smp.method, smp.status) != (Method.GET_RESP, Status.OK):
            return
        route: int | bytes = slid
        if isinstance(smp, DirectedSMP):
            if not smp.dr_slid == smp.dr_dlid == PERMISSIVE_LID:
                return
            route = smp.initial_path[1 : smp.hop_count + 1]
        if smp.attribute_id == NodeInfo.ID:
            self._meet(NodeInfo.unpack(smp.data), route)
        elif port := self._by_route.get(route):
            self._update(port, smp)

    def _meet(self, node: NodeInfo, route: int | bytes) -> None:
        if len(self._by_guid) >= MOST_PORTS or len(self._by_route) >= 4 * MOST_PORTS:
            self._by_guid, self._by_route = {}, {}  # the next sweep tells it all again
        port = self._by_route[route] = self._by_guid.setdefault(node.port_guid, SeenPort(node))
        port.node = node
        if isinstance(route, int):
            port.lid = route

    def _update(self, port: SeenPort, smp: SMP) -> None:
        modifier, is_switch = smp.attribute_modifier, port.node.node_type == NodeType.SWITCH
        if smp.attribute_id == PortInfo.ID:
            lid = PortInfo.unpack(smp.data).lid
            is_own = modifier & 0xFF in (0, 0 if is_switch else port.node.local_port_num)
            if is_own and lid in UNICAST_LIDS:
                port.lid, self._by_route[lid] = lid, port
        elif smp.attribute_id == PKeyTable.ID:
            number, block = divmod(modifier, 1 << 16)
            if block < MOST_BLOCKS and not (is_switch and number):
                port.blocks[block] = PKeyTable.unpack(smp.data).p_keys
