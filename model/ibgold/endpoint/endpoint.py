"""The golden endpoint: one port of a node, as its cable and the user's logic see it."""

from dataclasses import dataclass

from ibgold.config.device import Device
from ibgold.config.dut import TimeScale
from ibgold.endpoint.drops import Drop, Dropped, Refusal
from ibgold.endpoint.link.port import Result
from ibgold.endpoint.node import Node
from ibgold.mad.attributes import PortInfo
from ibgold.mad.counters import PortCounters, PortCountersExtended
from ibgold.mad.packet import Packet
from ibgold.wire.link_packet import LinkPacket


@dataclass(frozen=True)
class Outcome:
    """What became of a packet. `reply` goes on the cable at once; the caller carries it there."""

    reply: Packet | None = None
    drop: Drop | None = None


_NOTHING = Outcome()


class Endpoint:
    """A channel adapter's port whose link has just come up: state Init, no LID, time 0.

    It has no I/O and no clock. The cable's side is `receive` and `transmit`, the user's side
    `send` and `deliver`, and time moves only by `advance`. `psn` is that of its first SMP reply.
    Without `flow_control`, credit and buffers are unlimited and there are no link packets.
    `port` has the cable, by default the device's `local_port_num`. Others are Down until `connect`.

    `node`, `link_port` and `dispatch` are for ibgold's own subclasses, and may change.
    """

    def __init__(
        self,
        device: Device = Device(),
        *,
        psn: int = 0,
        flow_control: bool = False,
        time_scale: TimeScale = TimeScale(),
        port: int | None = None,
    ) -> None:
        node = Node(device, psn=psn, flow_control=flow_control, time_scale=time_scale)
        self._attach(node, device.local_port_num if port is None else port)
        for other in node.ports.values():
            if other is not self.link_port:
                other.link.unplug()
                other.follow_state()

    def connect(self, port: int) -> "Endpoint":
        """Put a cable in another port of this node, and give that port's Endpoint.

        The two share the node's time, so `advance` on either moves both.
        """
        other = Endpoint.__new__(Endpoint)
        other._attach(self.node, port)
        other.set_link(True)
        return other

    @property
    def port_info(self) -> PortInfo:
        return self.link_port.info

    @property
    def port_counters(self) -> PortCounters:
        return self.link_port.counters.read(PortCounters)

    @property
    def port_counters_extended(self) -> PortCountersExtended:
        return self.link_port.counters.read(PortCountersExtended)

    @property
    def retrains(self) -> int:
        """How often the flow-control watchdog has asked the physical layer to retrain."""
        return self.link_port.credits.retrains

    @property
    def deadline(self) -> int | None:
        """When the next timer runs out, in ns, and never before now.

        Advance to it, and call `transmit` until it gives None.
        """
        port = self.link_port
        timers = port.link.defer_ends, self._m_key.lease_ends, self._traps.due_at
        running = [at for at in (*timers, port.credits.deadline) if at is not None]
        return max(min(running), port.now) if running else None

    def advance(self, now: int) -> None:
        """Move the time on to `now`, in ns."""
        self.node.advance(now)

    def set_link(self, up: bool) -> None:
        """Tell the port that the physical link has come up or gone down."""
        self.link_port.set_link(up)

    def set_capabilities(self, mask: int) -> None:
        """Claim the user's own agents: bits 16, 19 and 20 of CapabilityMask."""
        if self.link_port.set_capabilities(mask):
            self._traps.capabilities_changed()

    def receive(self, data: bytes, *, bad: bool = False) -> Outcome:
        """Take any bytes from the cable: LRH to VCRC, or a LinkPacket. `bad` means EBP."""
        result = self.link_port.receive(data, self.dispatch, bad=bad)
        if result is None:
            return _NOTHING
        return Outcome(drop=result) if isinstance(result, Drop) else Outcome(reply=result)

    def dispatch(self, packet: Packet) -> Result:
        """Act on a packet that has passed the link layer's checks."""
        return self.node.dispatch(self.link_port, packet)

    def respond(self, request: bytes) -> Packet:
        """The golden reply to `request`. Raises Dropped, with the reason, if there is none."""
        outcome = self.receive(request)
        if outcome.reply is None:
            raise Dropped(outcome.drop)
        return outcome.reply

    def transmit(self) -> Packet | LinkPacket | None:
        """What goes on the cable next: a trap, else a link packet, else data with credit."""
        port = self.link_port
        if trap := self._traps.take(port.now):
            return port.count_sent(trap)
        return port.transmit()

    def send(self, body: bytes) -> Refusal | None:
        """Queue the user's packet, LRH to pad. The endpoint sets its VL and adds the CRCs."""
        return self.link_port.send(body)

    def deliver(self) -> bytes | None:
        """Hand the user the oldest packet received, LRH to pad, and give back its credit."""
        return self.link_port.deliver()

    def _attach(self, node: Node, port: int) -> None:
        self.node, self.link_port = node, node.port(port)
        self._m_key, self._traps = node.m_keys[port], node.traps[port]
