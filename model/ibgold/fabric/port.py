"""The port of the host's channel adapter, which OpenSM manages like any other."""

from collections import deque

from ibgold.config.device import Device
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.keys import FULL_MEMBER
from ibgold.endpoint.link.port import Result
from ibgold.endpoint.smi import asks
from ibgold.host.port import ManagerPort
from ibgold.mad.attributes import (
    P_KEYS_PER_BLOCK,
    SM_INFO,
    Capability,
    NodeInfo,
    PKeyTable,
    PortState,
)
from ibgold.mad.packet import SMI_QP, Packet
from ibgold.wire.headers import DEFAULT_P_KEY, LRH, MANAGEMENT_VL

_GUID = 0x02FF_FFFF_FFFF_FF00  # locally administered, so no real port has it
PORT_GUID = _GUID + 1  # as libumad2sim derives it
HOST = Device(
    node_guid=_GUID,
    port_guid=PORT_GUID,
    system_image_guid=_GUID,
    description="ibgold host",
    partition_cap=P_KEYS_PER_BLOCK,
    data_vls=8,
)


class AdapterPort(ManagerPort):
    """The MADs that its own agents do not take go to `inbox`, for the host's programs."""

    def __init__(self, *, flow_control: bool) -> None:
        super().__init__(HOST, flow_control=flow_control)
        self.inbox: deque[Packet] = deque()

    @property
    def node_info(self) -> NodeInfo:
        return self.node.sma.node_info(self.link_port)

    @property
    def p_key_table(self) -> PKeyTable:
        return PKeyTable(p_keys=tuple(self.link_port.p_keys))

    @property
    def p_key(self) -> int:
        """Its key to the default partition, which need not be the first in the table."""
        return (
            DEFAULT_P_KEY if DEFAULT_P_KEY in self.link_port.p_keys else DEFAULT_P_KEY ^ FULL_MEMBER
        )

    @property
    def awaits_peer(self) -> bool:
        """Armed, but with no link packet yet to show that the other end is too."""
        return (
            self.link_port.link.state == PortState.ARMED and not self.link_port.link.active_enable
        )

    def set_is_sm(self, is_sm: bool) -> None:
        mask = self.link_port.settings.capability_mask
        self.link_port.configure(
            capability_mask=mask | Capability.IS_SM if is_sm else mask & ~Capability.IS_SM
        )

    def lose_link(self, *, for_good: bool) -> None:
        """The other end has taken the link down."""
        self.restart_link()
        if for_good:
            self.set_link(False)

    def loop_back(self, packet: Packet) -> Packet | None:
        """Take a MAD from the host to itself, which needs no link, and give any reply."""
        reply = self.dispatch(packet)
        self.link_port.follow_state()
        if not isinstance(reply, Packet):
            return None
        is_local = reply.vl == MANAGEMENT_VL or self.owns(LRH.unpack(reply).dlid)
        return reply if is_local else self.link_port.send_reply(reply)

    def dispatch(self, packet: Packet) -> Result:
        if packet.vl == MANAGEMENT_VL:
            smp, bth = packet.smp, packet.bth
            if not (smp and bth and bth.dest_qp == SMI_QP):
                return Drop.NOT_SMP
            if not asks(smp.method) or smp.attribute_id == SM_INFO:
                self.inbox.append(packet)
                return None
        result = super().dispatch(packet)
        for body in iter(self.deliver, None):
            if (delivered := Packet.seal(body)).mad and not delivered.smp:
                self.inbox.append(delivered)
        return result
