"""The host's own port, for a link with flow control."""

from ibgold.config.device import Device
from ibgold.endpoint.endpoint import Endpoint, Outcome
from ibgold.mad.attributes import PortState, SLtoVLMappingTable
from ibgold.mad.requests import SM_LID
from ibgold.wire.headers import LRH
from ibgold.wire.link_packet import LinkPacket, Op, blocks

HOST = Device(node_guid=0x0200_0000_0000_00FF, data_vls=8)


class HostPort(Endpoint):
    """A port with LID 1 that needs no manager: it follows the peer to Active, and back to Init."""

    def __init__(self, device: Device = HOST) -> None:
        super().__init__(device, flow_control=True)
        self._port.settings = self._port.settings.replace(lid=SM_LID, operational_vls=0)
        self.use_vls(1)

    def use_vls(self, operational_vls: int) -> None:
        """Take the peer's OperationalVLs, and deal the SLs out among them."""
        if operational_vls == self._port.settings.operational_vls:
            return
        self._port.settings = self._port.settings.replace(operational_vls=operational_vls)
        count = len(self._port.operational_vls)
        self._port.sl_to_vl = SLtoVLMappingTable(vls=tuple(sl % count for sl in range(16)))
        self._follow_port()

    def charge(self, data: bytes) -> None:
        """Count in FCTBS a packet that goes on the cable past this port's queues."""
        vl = LRH.FIELDS["vl"].read(data)
        if vl in self._port.operational_vls and self._credits.op == Op.NORMAL:
            self._credits.lanes[vl].spend(blocks(len(data)))

    def receive(self, data: bytes, *, bad: bool = False) -> Outcome:
        outcome = super().receive(data, bad=bad)
        if isinstance(data, LinkPacket) and data.fields and not outcome.drop:
            if data.fields.op == Op.INIT:
                self._link.set(PortState.DOWN, 0)
            elif self._link.state == PortState.INIT:
                self._link.set(PortState.ARMED, 0)
                self._follow_port()
                super().receive(data)  # now that it counts
                self._link.set(PortState.ACTIVE, 0)
            self._follow_port()
        return outcome
