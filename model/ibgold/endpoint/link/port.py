"""One port of a node: its state, credits, queues and counters."""

from collections import deque
from collections.abc import Callable

from ibgold.config.device import Device
from ibgold.endpoint.drops import Drop, Refusal
from ibgold.endpoint.link.arbiter import Arbiter
from ibgold.endpoint.link.attributes import PortAttributes
from ibgold.endpoint.link.checks import check_address, check_frame, check_link_packet
from ibgold.endpoint.link.counters import Counters
from ibgold.endpoint.link.credits import Credits
from ibgold.endpoint.link.sender import Sender
from ibgold.endpoint.link.state import LinkState
from ibgold.mad.packet import Packet
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.headers import MANAGEMENT_VL
from ibgold.wire.link_packet import LinkPacket, blocks

Result = Packet | Drop | None  # of receiving: a reply, the reason for a drop, or neither


class LinkPort(PortAttributes):
    """The link layer of one port. It knows nothing of queue pairs or agents.

    Whoever changes `link` or `settings` from outside calls `follow_state` afterwards.
    """

    def __init__(self, device: Device, number: int, *, flow_control: bool, scale: int) -> None:
        self.counters = Counters()
        link = LinkState(self.counters, flow_control=flow_control, scale=scale)
        super().__init__(device, number, link)
        self.now = 0
        self.credits = Credits(device, self, enabled=flow_control)
        caps = self.settings.vl_arbitration_low_cap, self.settings.vl_arbitration_high_cap
        self.arbiter = Arbiter(device.data_vls, *caps)
        self.sender = Sender(self, self.credits, self.arbiter, self.counters)
        self.for_user: deque[Packet] = deque()
        self.on_state: Callable[[], object] = bool  # called by `follow_state`
        self._mtu = device.mtu
        self.follow_state()

    def follow_state(self) -> None:
        """Bring the credits and the queues into line with the port's state."""
        self.credits.follow_port(self.now)
        self.sender.follow_port()
        self.on_state()

    def configure(self, **fields: int) -> None:
        """Change fields of PortInfo from inside the node, with no check of their values."""
        self.settings = self.settings.replace(**fields)
        self.follow_state()

    def advance(self, now: int) -> None:
        self.now = now
        if self.link.defer_ends is not None:
            self.link.advance(now)
            self.follow_state()
        self.credits.advance(now)

    def set_link(self, up: bool) -> None:
        self.link.set_link(up, self.now)
        self.follow_state()

    def receive(self, data: bytes, dispatch: Callable[[Packet], Result], *, bad: bool) -> Result:
        """Check what came from the cable, and give a valid packet to `dispatch`."""
        result: Result
        if not self.link.is_usable:
            result = Drop.LINK_DOWN
        elif bad:
            result = Drop.BAD_END
        elif isinstance(data, LinkPacket):
            result = self._take_link_packet(data)
        else:
            result = self._take_packet(Packet.of(data), dispatch)
        self.follow_state()
        if isinstance(result, Drop):
            self.counters.dropped(result)
            return result
        return result and self.count_sent(result)

    def transmit(self) -> Packet | LinkPacket | None:
        """A link packet if one is due, or else data that has credit."""
        if not self.link.is_usable:
            return None
        if update := self.credits.update():
            return update
        packet = self.sender.choose()
        return packet and self.count_sent(packet)

    def send(self, body: bytes) -> Refusal | None:
        framed = self.sender.frame(body)
        if isinstance(framed, Refusal):
            return framed
        self.sender.queue(framed)
        return None

    def send_reply(self, reply: Packet) -> Packet | None:
        """Give an agent's reply its data VL. With flow control it then waits for credit."""
        framed = self.sender.frame(reply[:-TRAILER_SIZE])
        if isinstance(framed, Refusal):
            return None
        if not self.credits.enabled:
            return framed
        self.sender.queue(framed)
        return None

    def keep_for_user(self, packet: Packet) -> Drop | None:
        credits, size = self.credits.vls[packet.vl], blocks(len(packet))
        if self.credits.enabled and size > credits.free:
            return Drop.OVERRUN
        credits.free -= size
        self.for_user.append(packet)
        return None

    def deliver(self) -> bytes | None:
        if not self.for_user:
            return None
        packet = self.for_user.popleft()
        self.credits.vls[packet.vl].free += blocks(len(packet))
        return packet[:-TRAILER_SIZE]

    def count_sent(self, packet: Packet) -> Packet:
        if packet.lrh:
            self.counters.packet("xmit", packet.lrh)
        return packet

    def _take_link_packet(self, packet: LinkPacket) -> Drop | None:
        if (drop := check_link_packet(packet, self)) or not packet.fields:
            return drop
        self.credits.receive(packet.fields, self.now)
        self.link.link_packet_received(packet.fields.op)
        return None

    def _take_packet(self, packet: Packet, dispatch: Callable[[Packet], Result]) -> Result:
        if (drop := check_frame(packet, self._mtu)) or not (lrh := packet.lrh):
            return drop
        if drop := check_address(lrh, self):
            return drop
        self.counters.packet("rcv", lrh)
        if lrh.vl == MANAGEMENT_VL:
            return dispatch(packet)
        self.link.data_received()
        result = dispatch(packet)
        if result is not Drop.OVERRUN:
            self.credits.vls[lrh.vl].abr += blocks(len(packet))
        return self.send_reply(result) if isinstance(result, Packet) else result
