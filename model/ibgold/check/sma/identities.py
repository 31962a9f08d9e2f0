"""Whether the nodes and ports of a fabric have GUIDs of their own, and agree with themselves."""

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.packet.headers import wrong_field
from ibgold.check.sma import rules
from ibgold.mad.attributes import NodeDescription, NodeInfo, NodeType

MOST_NODES = 65_536
_SHARED = ("node_type", "num_ports", "device_id", "revision", "vendor_id")
_PER_PORT = "A node's identity is the same through each of its ports."


class Identities:
    """Tell it each NodeInfo and NodeDescription when a route first shows it."""

    def __init__(self) -> None:
        self._by_port_guid: dict[int, NodeInfo] = {}
        self._by_node_guid: dict[int, dict[int, NodeInfo]] = {}  # and then by port number
        self._descriptions: dict[int, tuple[int, bytes]] = {}  # by NodeGUID, with a port number

    def check_node(self, node: NodeInfo, reply: bytes) -> list[Finding]:
        if len(self._by_port_guid) >= MOST_NODES or len(self._by_node_guid) >= MOST_NODES:
            return []
        number, ports = _port_number(node), self._by_node_guid.setdefault(node.node_guid, {})
        owner = self._by_port_guid.setdefault(node.port_guid, node)
        same_port, first = ports.setdefault(number, node), next(iter(ports.values()))
        if owner is node and first is node:
            return []
        if (owner.node_guid, _port_number(owner)) != (node.node_guid, number):
            more = f"Port {_port_number(owner)} of node 0x{owner.node_guid:016X} has it too."
            return [wrong_field(rules.CLASH, reply, NodeInfo, "port_guid", "unique", more)]
        if same_port.port_guid != node.port_guid:
            more = f"Another route shows it, with PortGUID 0x{same_port.port_guid:016X}."
            return [wrong_field(rules.CLASH, reply, NodeInfo, "node_guid", "unique", more)]
        for name in _SHARED:
            if getattr(first, name) != getattr(node, name):
                more = f"Port {first.local_port_num} of this node showed that."
                found = wrong_field(rules.CLASH, reply, NodeInfo, name, getattr(first, name), more)
                return [downgrade_to_warning(found, _PER_PORT)]
        return []

    def check_description(self, node: NodeInfo, text: bytes, reply: bytes) -> list[Finding]:
        if node.node_guid not in self._by_node_guid:
            return []
        number = _port_number(node)
        other, before = self._descriptions.get(node.node_guid, (number, text))
        self._descriptions[node.node_guid] = number, text
        if other == number or before == text:
            return []
        more = f"Port {other} of this node showed that."
        found = wrong_field(rules.CLASH, reply, NodeDescription, "node_string", before, more)
        return [downgrade_to_warning(found, f"{_PER_PORT} Or its host renamed it meanwhile.")]


def _port_number(node: NodeInfo) -> int:
    """A switch has one PortGUID, that of its port 0."""
    return 0 if node.node_type == NodeType.SWITCH else node.local_port_num
