"""The golden endpoint: its parts, wired together, and the path that each packet takes."""

from collections import deque
from dataclasses import dataclass

from ibgold.config.device import Device
from ibgold.config.dut import TimeScale
from ibgold.endpoint.arbiter import Arbiter
from ibgold.endpoint.counters import Counters
from ibgold.endpoint.credits import Credits
from ibgold.endpoint.drops import Drop, Dropped, Refusal
from ibgold.endpoint.keys import MKey, p_key_matches
from ibgold.endpoint.link import check_address, check_frame, check_link_packet
from ibgold.endpoint.link_state import LinkState
from ibgold.endpoint.pma import Pma, pma_request
from ibgold.endpoint.port import Port
from ibgold.endpoint.sender import Sender
from ibgold.endpoint.sma import Sma
from ibgold.endpoint.smi import check_smp, turn_around
from ibgold.endpoint.traps import Traps
from ibgold.mad.attributes import PortInfo
from ibgold.mad.counters import PortCounters, PortCountersExtended
from ibgold.mad.datagram import SMP_CLASS_VERSION, Method
from ibgold.mad.packet import GSI_Q_KEY, GSI_QP, SMI_QP, Packet
from ibgold.mad.requests import smp_packet
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.headers import LRH, MANAGEMENT_VL, PSN_MODULUS
from ibgold.wire.link_packet import LinkPacket, blocks


@dataclass(frozen=True)
class Outcome:
    """What became of a packet. `reply` goes on the cable at once; the caller carries it there."""

    reply: Packet | None = None
    drop: Drop | None = None


class Endpoint:
    """A one-port channel adapter whose link has just come up: state Init, no LID, time 0.

    It has no I/O and no clock. The cable's side is `receive` and `transmit`, the user's side
    `send` and `deliver`, and time moves only by `advance`. `psn` is that of its first SMP reply.
    Without `flow_control`, credit and buffers are unlimited and there are no link packets.
    """

    def __init__(
        self,
        device: Device = Device(),
        *,
        psn: int = 0,
        flow_control: bool = False,
        time_scale: TimeScale = TimeScale(),
    ) -> None:
        if not 0 <= psn < PSN_MODULUS:
            raise ValueError(f"a PSN is 24 bits wide and cannot be {psn:#x}")
        self._mtu, self._psn, self._now = device.mtu, psn, 0
        self._counters = Counters()
        self._link = LinkState(self._counters, flow_control=flow_control, scale=time_scale.training)
        self._port = Port(device, self._link)
        self._credits = Credits(device, self._port, enabled=flow_control)
        self._arbiter = Arbiter(device.data_vls)
        self._sender = Sender(self._port, self._credits, self._arbiter, self._counters)
        self._m_key = MKey(self._port, time_scale.management)
        self._traps = Traps(self._port, time_scale.management)
        self._sma = Sma(device, self._port, self._m_key, self._arbiter)
        self._pma = Pma(self._port, self._counters)
        self._for_user: deque[Packet] = deque()
        self._follow_port()

    @property
    def port_info(self) -> PortInfo:
        return self._port.info

    @property
    def port_counters(self) -> PortCounters:
        return self._counters.read(PortCounters)

    @property
    def port_counters_extended(self) -> PortCountersExtended:
        return self._counters.read(PortCountersExtended)

    @property
    def retrains(self) -> int:
        """How often the flow-control watchdog has asked the physical layer to retrain."""
        return self._credits.retrains

    @property
    def deadline(self) -> int | None:
        """When the next timer runs out, in ns, and never before now.

        Advance to it, and call `transmit` until it gives None.
        """
        timers = self._link.defer_ends, self._m_key.lease_ends, self._traps.due_at
        running = [at for at in (*timers, self._credits.deadline) if at is not None]
        return max(min(running), self._now) if running else None

    def advance(self, now: int) -> None:
        """Move the time on to `now`, in ns."""
        if now < self._now:
            raise ValueError(f"time cannot go back from {self._now} ns to {now}")
        self._now = now
        self._m_key.advance(now)
        if self._link.defer_ends is not None:
            self._link.advance(now)
            self._follow_port()
        self._credits.advance(now)

    def set_link(self, up: bool) -> None:
        """Tell the port that the physical link has come up or gone down."""
        self._link.set_link(up, self._now)
        self._follow_port()

    def set_capabilities(self, mask: int) -> None:
        """Claim the user's own agents: bits 16, 19 and 20 of CapabilityMask."""
        if self._port.set_capabilities(mask):
            self._traps.capabilities_changed()

    def receive(self, data: bytes, *, bad: bool = False) -> Outcome:
        """Take any bytes from the cable: LRH to VCRC, or a LinkPacket. `bad` means EBP."""
        result: Packet | Drop | None
        if not self._link.carrying:
            result = Drop.LINK_DOWN
        elif bad:
            result = Drop.BAD_END
        elif isinstance(data, LinkPacket):
            result = self._take_link_packet(data)
        else:
            result = self._take_packet(data if isinstance(data, Packet) else Packet(data))
        self._follow_port()
        if isinstance(result, Drop):
            self._counters.dropped(result)
            return Outcome(drop=result)
        return Outcome(reply=result and self._counted(result))

    def respond(self, request: bytes) -> Packet:
        """The golden reply to `request`. Raises Dropped, with the reason, if there is none."""
        outcome = self.receive(request)
        if outcome.reply is None:
            raise Dropped(outcome.drop)
        return outcome.reply

    def transmit(self) -> Packet | LinkPacket | None:
        """What goes on the cable next: a trap, else a link packet, else data with credit."""
        if not self._link.carrying:
            return None
        if trap := self._traps.take(self._now):
            return self._counted(trap)
        if update := self._credits.update():
            return update
        packet = self._sender.choose()
        return packet and self._counted(packet)

    def send(self, body: bytes) -> Refusal | None:
        """Queue the user's packet, LRH to pad. The endpoint sets its VL and adds the CRCs."""
        framed = self._frame(body)
        if isinstance(framed, Refusal):
            return framed
        self._sender.queue(framed)
        return None

    def deliver(self) -> bytes | None:
        """Hand the user the oldest packet received, LRH to pad, and give back its credit."""
        if not self._for_user:
            return None
        packet = self._for_user.popleft()
        self._credits.lanes[packet.vl].free += blocks(len(packet))
        return packet[:-TRAILER_SIZE]

    def _take_link_packet(self, packet: LinkPacket) -> Drop | None:
        if (drop := check_link_packet(packet, self._port)) or not packet.fields:
            return drop
        self._credits.heard(packet.fields, self._now)
        self._link.heard(packet.fields.op)
        return None

    def _take_packet(self, packet: Packet) -> Packet | Drop | None:
        if (drop := check_frame(packet, self._mtu)) or not (lrh := packet.lrh):
            return drop
        if drop := check_address(lrh, self._port):
            return drop
        self._counters.packet("rcv", lrh)
        if lrh.vl == MANAGEMENT_VL:
            return self._take_smp(packet, lrh)
        self._link.data_received()
        result = self._take_data(packet, lrh)
        if result is not Drop.OVERRUN:
            self._credits.lanes[lrh.vl].abr += blocks(len(packet))
        return result

    def _take_smp(self, packet: Packet, lrh: LRH) -> Packet | Drop | None:
        if (drop := check_smp(packet)) or not (smp := packet.smp):
            return drop
        if self._agent_is_full():
            return Drop.VL15_FULL
        understood = smp.class_version == SMP_CLASS_VERSION
        if understood and not self._m_key.admits(smp, self._now):
            self._traps.bad_m_key(smp, lrh.slid)
            return Drop.M_KEY
        if smp.method == Method.TRAP_REPRESS:
            if understood:
                self._traps.repress(smp)
            return None
        status, attribute = self._sma.serve(smp)
        reply = turn_around(smp, status, attribute.pack() if attribute else b"")
        psn, self._psn = self._psn, (self._psn + 1) % PSN_MODULUS
        return smp_packet(reply, dlid=lrh.slid, slid=lrh.dlid, psn=psn)

    def _take_data(self, packet: Packet, lrh: LRH) -> Packet | Drop | None:
        if not (bth := packet.bth):
            return Drop.RAW
        if bth.dest_qp == SMI_QP:
            return Drop.NOT_SMP
        if not p_key_matches(bth.p_key, self._port.p_keys):
            self._traps.bad_p_key(packet, lrh, bth)
            return Drop.P_KEY
        if bth.dest_qp == GSI_QP:
            if not (packet.mad and (deth := packet.deth)):
                return Drop.NOT_MAD
            if deth.q_key != GSI_Q_KEY:
                self._traps.bad_q_key(packet, lrh, bth, deth.q_key)
                return Drop.Q_KEY
            if request := pma_request(packet):
                if self._agent_is_full():
                    return Drop.PMA_FULL
                return self._answer_on_data_vl(self._pma.reply_to(request, lrh, bth, deth))
        lane, size = self._credits.lanes[lrh.vl], blocks(len(packet))
        if self._credits.enabled and size > lane.free:
            return Drop.OVERRUN
        lane.free -= size
        self._for_user.append(packet)
        return None

    def _answer_on_data_vl(self, reply: Packet) -> Packet | None:
        """Under flow control the reply needs credit, so it comes from `transmit`."""
        framed = self._frame(reply[:-TRAILER_SIZE])
        if isinstance(framed, Refusal):
            return None
        if not self._credits.enabled:
            return framed
        self._sender.queue(framed)
        return None

    def _frame(self, body: bytes) -> Packet | Refusal:
        return self._sender.frame(body)

    def _agent_is_full(self) -> bool:
        return False  # the model's agents answer at once

    def _counted(self, packet: Packet) -> Packet:
        if packet.lrh:
            self._counters.packet("xmit", packet.lrh)
        return packet

    def _follow_port(self) -> None:
        self._credits.follow_port(self._now)
        self._sender.follow_port()
        self._traps.follow_port()
