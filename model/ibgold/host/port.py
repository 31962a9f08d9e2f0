"""The host's own port."""

from ibgold.config.device import Device
from ibgold.endpoint.endpoint import Endpoint, Outcome
from ibgold.mad.attributes import PortInfo, PortState, SLtoVLMappingTable
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SM_LID
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.headers import MANAGEMENT_VL, port_lids
from ibgold.wire.link_packet import CREDIT_MODULUS, LinkPacket, Op, blocks

HOST = Device(node_guid=0x0200_0000_0000_00FF, data_vls=8)
_TAKEN = Outcome()


class ManagerPort(Endpoint):
    """The port of a host that runs a subnet manager. It starts with one operational VL."""

    def __init__(self, device: Device, *, flow_control: bool) -> None:
        super().__init__(device, flow_control=flow_control)
        self.link_port.configure(operational_vls=1)

    @property
    def lid(self) -> int:
        return self.link_port.settings.lid

    def owns(self, lid: int) -> bool:
        return lid in port_lids(self.lid, self.link_port.settings.lmc)

    def restart_link(self) -> None:
        """Go back to Init, because the other end has."""
        self.link_port.link.restart()
        self.link_port.follow_state()

    def charge(self, data: bytes) -> None:
        """Count in FCTBS a packet that goes on the cable without passing this port's queues."""
        vl = data[0] >> 4 if data else MANAGEMENT_VL
        if vl != MANAGEMENT_VL and vl in self.link_port.operational_vls:
            credits = self.link_port.credits
            if credits.op == Op.NORMAL:
                credits.vls[vl].spend(blocks(len(data)))


class HostPort(ManagerPort):
    """A port with LID 1 that needs no manager: it follows the peer to Active, and back to Init."""

    def __init__(self, device: Device = HOST) -> None:
        super().__init__(device, flow_control=True)
        self.link_port.configure(lid=SM_LID)
        self._is_rationed = False

    @property
    def is_active(self) -> bool:
        return self.link_port.link.state == PortState.ACTIVE

    @property
    def is_quiet(self) -> bool:
        """A quick look, for a bench that asks after every packet. If False, `transmit` decides."""
        port = self.link_port
        for credits in port.credits.vls[: 1 << port.settings.operational_vls - 1]:
            if credits.last_sent_fccl != credits.fccl:
                return False
        return not any(port.sender.queues)

    @property
    def backlog(self) -> int:
        """The packets that wait for credit."""
        return sum(map(len, self.link_port.sender.queues))

    def use_vls(self, operational_vls: int) -> None:
        """Take the peer's OperationalVLs, and spread the SLs over them."""
        port = self.link_port
        if operational_vls != port.settings.operational_vls:
            port.configure(operational_vls=operational_vls)
            count = len(port.operational_vls)
            port.sl_to_vl = SLtoVLMappingTable(vls=tuple(sl % count for sl in range(16)))

    def ration(self) -> None:
        """Offer only the credit that `grant` gives. Call it before any has been offered."""
        self._is_rationed = True
        for credits in self.link_port.credits.vls:
            credits.free = 0

    def grant(self, vl: int, credit: int) -> None:
        self.link_port.credits.vls[vl].free += credit

    def credit(self, vl: int) -> int:
        """The blocks that the peer's last link packet lets this port send."""
        credits = self.link_port.credits.vls[vl]
        left = (credits.limit - credits.fctbs) % CREDIT_MODULUS
        return left if left <= CREDIT_MODULUS // 2 else 0

    def announce(self) -> None:
        """Make a link packet due on every VL."""
        for credits in self.link_port.credits.vls:
            credits.last_sent_fccl = None

    def deliver(self) -> bytes | None:
        if (body := super().deliver()) and self._is_rationed:
            self.grant(body[0] >> 4, -blocks(len(body) + TRAILER_SIZE))
        return body

    def receive(self, data: bytes, *, bad: bool = False) -> Outcome:
        port = self.link_port
        if isinstance(data, Packet) and data.lrh and data.vl == MANAGEMENT_VL:
            port.counters.packet("rcv", data.lrh)
            return _TAKEN  # an SMP is for the manager, which judges it itself
        outcome = super().receive(data, bad=bad)
        update = data.fields if isinstance(data, LinkPacket) and not outcome.drop else None
        if update and update.op == Op.NORMAL and not self.is_active:
            self.arm()
            super().receive(data)  # only an Armed port takes its credit
            self._step_up(PortState.ACTIVE)
        return outcome

    def arm(self) -> None:
        """Go from Init to Armed, without waiting for the peer."""
        self._step_up(PortState.ARMED)

    def _step_up(self, state: PortState) -> None:
        self.link_port.link.set(PortInfo(port_state=state))
        self.link_port.follow_state()
