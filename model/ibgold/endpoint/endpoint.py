"""The golden endpoint: link, SMI and SMA, wired together."""

from dataclasses import dataclass

from ibgold.config.device import Device
from ibgold.endpoint.drops import Drop, Dropped
from ibgold.endpoint.link import check_address, check_frame
from ibgold.endpoint.port import Port
from ibgold.endpoint.sma import Sma
from ibgold.endpoint.smi import check_smp, turn_around
from ibgold.mad.attributes import PortInfo, PortState
from ibgold.mad.packet import Packet
from ibgold.mad.requests import smp_packet
from ibgold.wire.headers import LRH, MANAGEMENT_VL

PSN_MODULUS = 1 << 24


@dataclass(frozen=True)
class Outcome:
    """What became of a packet. Accepted data has neither a reply nor a drop."""

    reply: Packet | None = None
    drop: Drop | None = None


class Endpoint:
    """A one-port channel adapter whose link has just come up: state Init, no LID.

    `psn` is the PSN of its first reply.
    """

    def __init__(self, device: Device = Device(), *, psn: int = 0) -> None:
        if not 0 <= psn < PSN_MODULUS:
            raise ValueError(f"a PSN is 24 bits wide and cannot be {psn:#x}")
        self._port = Port(device)
        self._sma = Sma(device, self._port)
        self._psn = psn

    @property
    def port_info(self) -> PortInfo:
        return self._port.info

    def set_link(self, up: bool) -> None:
        """Tell the port that the physical link has come up or gone down."""
        self._port.set_link(up)

    def receive(self, data: bytes) -> Outcome:
        """Take one packet from the cable, LRH to VCRC. Any bytes will do."""
        if self.port_info.port_state == PortState.DOWN:
            return Outcome(drop=Drop.LINK_DOWN)
        packet = Packet(data)
        if drop := check_frame(packet):
            return Outcome(drop=drop)
        lrh = LRH.unpack(packet)
        if drop := check_address(lrh, self.port_info):
            return Outcome(drop=drop)
        if lrh.vl != MANAGEMENT_VL:
            self._port.data_received()
            return Outcome()
        if (drop := check_smp(packet)) or not packet.smp:
            return Outcome(drop=drop)

        status, attribute = self._sma.serve(packet.smp)
        smp = turn_around(packet.smp, status, attribute.pack() if attribute else b"")
        reply = smp_packet(smp, dlid=lrh.slid, slid=lrh.dlid, psn=self._psn)
        self._psn = (self._psn + 1) % PSN_MODULUS
        return Outcome(reply=reply)

    def respond(self, request: bytes) -> Packet:
        """The golden reply to `request`. Raises Dropped, with the reason, if there is none."""
        outcome = self.receive(request)
        if outcome.reply is None:
            raise Dropped(outcome.drop)
        return outcome.reply
