"""The host's own port, for a link with flow control."""

from ibgold.config.device import Device
from ibgold.endpoint.endpoint import Endpoint, Outcome
from ibgold.mad.attributes import PortInfo, PortState, SLtoVLMappingTable
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SM_LID
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.headers import LRH, MANAGEMENT_VL
from ibgold.wire.link_packet import LinkPacket, Op, blocks

HOST = Device(node_guid=0x0200_0000_0000_00FF, data_vls=8)


class HostPort(Endpoint):
    """A port with LID 1 that needs no manager: it follows the peer to Active, and back to Init."""

    def __init__(self, device: Device = HOST) -> None:
        super().__init__(device, flow_control=True)
        self._port.settings = self._port.settings.replace(lid=SM_LID, operational_vls=0)
        self._is_rationed = False
        self.use_vls(1)

    @property
    def is_active(self) -> bool:
        return self._link.state == PortState.ACTIVE

    @property
    def backlog(self) -> int:
        """The packets that wait for credit."""
        return sum(map(len, self._sender.queues))

    def use_vls(self, operational_vls: int) -> None:
        """Take the peer's OperationalVLs, and deal the SLs out among them."""
        if operational_vls == self._port.settings.operational_vls:
            return
        self._port.settings = self._port.settings.replace(operational_vls=operational_vls)
        count = len(self._port.operational_vls)
        self._port.sl_to_vl = SLtoVLMappingTable(vls=tuple(sl % count for sl in range(16)))
        self._follow_port()

    def ration(self) -> None:
        """Offer only the credit that `grant` gives. Call it before any has been offered."""
        self._is_rationed = True
        for lane in self._credits.lanes:
            lane.free = 0

    def grant(self, vl: int, credit: int) -> None:
        self._credits.lanes[vl].free += credit

    def announce(self) -> None:
        """Make a link packet due on every VL."""
        for lane in self._credits.lanes:
            lane.told = None

    def deliver(self) -> bytes | None:
        if (body := super().deliver()) and self._is_rationed:
            self.grant(body[0] >> 4, -blocks(len(body) + TRAILER_SIZE))
        return body

    def charge(self, data: bytes) -> None:
        """Count in FCTBS a packet that goes on the cable past this port's queues."""
        vl = LRH.FIELDS["vl"].read(data)
        if vl in self._port.operational_vls and self._credits.op == Op.NORMAL:
            self._credits.lanes[vl].spend(blocks(len(data)))

    def receive(self, data: bytes, *, bad: bool = False) -> Outcome:
        if isinstance(data, Packet) and data.lrh and data.lrh.vl == MANAGEMENT_VL:
            self._counters.packet("rcv", data.lrh)
            return Outcome()  # an SMP is for the manager, which judges it itself
        outcome = super().receive(data, bad=bad)
        if isinstance(data, LinkPacket) and data.fields and not outcome.drop:
            if data.fields.op == Op.INIT:
                self._link.set(PortInfo(port_state=PortState.DOWN))
            elif self._link.state == PortState.INIT:
                self._link.set(PortInfo(port_state=PortState.ARMED))
                self._follow_port()
                super().receive(data)  # now that it counts
                self._link.set(PortInfo(port_state=PortState.ACTIVE))
            self._follow_port()
        return outcome
