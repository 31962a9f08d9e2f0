"""The port of the host's channel adapter, which OpenSM manages like any other."""

from collections import deque

from ibgold.config.device import Device
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.endpoint import Endpoint
from ibgold.endpoint.keys import FULL_MEMBER
from ibgold.endpoint.smi import asks
from ibgold.mad.attributes import (
    P_KEYS_PER_BLOCK,
    NodeInfo,
    PKeyTable,
    PortInfo,
    PortState,
)
from ibgold.mad.datagram import SMP
from ibgold.mad.packet import SMI_QP, Packet
from ibgold.wire.headers import DEFAULT_P_KEY, LRH, MANAGEMENT_VL, port_lids
from ibgold.wire.link_packet import blocks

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

_SM_INFO = 0x0020
_IS_SM = 1 << 1


class AdapterPort(Endpoint):
    """The MADs that its own agents do not take go to `inbox`, for the host's programs."""

    def __init__(self, *, flow_control: bool) -> None:
        super().__init__(HOST, flow_control=flow_control)
        self.inbox: deque[Packet] = deque()
        self._port.settings = self._port.settings.replace(operational_vls=1)
        self._follow_port()

    @property
    def lid(self) -> int:
        return self._port.settings.lid

    @property
    def node_info(self) -> NodeInfo:
        _, attribute = self._sma.serve(SMP(attribute_id=NodeInfo.ID))
        assert isinstance(attribute, NodeInfo)
        return attribute

    @property
    def p_key_table(self) -> PKeyTable:
        return PKeyTable(p_keys=tuple(self._port.p_keys))

    @property
    def p_key(self) -> int:
        """Its key to the default partition, which need not be the first in the table."""
        return DEFAULT_P_KEY if DEFAULT_P_KEY in self._port.p_keys else DEFAULT_P_KEY ^ FULL_MEMBER

    @property
    def awaits_peer(self) -> bool:
        """Armed, but with no link packet yet to show that the other end is too."""
        return self._link.state == PortState.ARMED and not self._link.active_enable

    def owns(self, lid: int) -> bool:
        return lid in port_lids(self.lid, self._port.settings.lmc)

    def set_is_sm(self, is_sm: bool) -> None:
        mask = self._port.settings.capability_mask & ~_IS_SM | _IS_SM * is_sm
        self._port.settings = self._port.settings.replace(capability_mask=mask)

    def lose_link(self, *, for_good: bool) -> None:
        """The other end has taken the link down."""
        self._link.set(PortInfo(port_state=PortState.DOWN))
        self._follow_port()
        if for_good:
            self.set_link(False)

    def charge(self, data: bytes) -> None:
        """Count in FCTBS a packet that goes on the cable past this port's queues."""
        vl = data[0] >> 4
        if vl in self._port.operational_vls and self._link.state >= PortState.ARMED:
            self._credits.lanes[vl].spend(blocks(len(data)))

    def loop_back(self, packet: Packet) -> Packet | None:
        """Take a MAD from the host to itself, which needs no link, and give any reply."""
        lrh = LRH.unpack(packet)
        take = self._take_smp if lrh.vl == MANAGEMENT_VL else self._take_data
        result = take(packet, lrh)
        self._follow_port()
        return None if isinstance(result, Drop) else result

    def _take_smp(self, packet: Packet, lrh: LRH) -> Packet | Drop | None:
        smp, bth = packet.smp, packet.bth
        if not (smp and bth and bth.dest_qp == SMI_QP):
            return Drop.NOT_SMP
        if asks(smp.method) and smp.attribute_id != _SM_INFO:
            return super()._take_smp(packet, lrh)
        self.inbox.append(packet)
        return None

    def _take_data(self, packet: Packet, lrh: LRH) -> Packet | Drop | None:
        result = super()._take_data(packet, lrh)
        for body in iter(self.deliver, None):
            if (delivered := Packet.seal(body)).mad and not delivered.smp:
                self.inbox.append(delivered)
        return result

    def _answer_on_data_vl(self, reply: Packet) -> Packet | None:
        return reply if self.owns(LRH.unpack(reply).dlid) else super()._answer_on_data_vl(reply)
