"""The host's MAD layer: it routes its clients' MADs, and owns timeouts and retries.

libumad2sim has neither, so one lost MAD would stall OpenSM for ever. There is no I/O and no
clock here: every wait is in simulated time, so a slow simulator never causes a timeout.
"""

import dataclasses
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ibgold.endpoint.link.credits import LONGEST_UPDATE_GAP
from ibgold.endpoint.smi import asks
from ibgold.fabric import mads
from ibgold.fabric.cable import Crossing
from ibgold.fabric.errors import log
from ibgold.fabric.port import AdapterPort
from ibgold.fabric.protocol import TIMED_OUT, Message
from ibgold.host.host import TRIES
from ibgold.host.replies import why_discarded
from ibgold.mad.attributes import NodeInfo, PhysicalState, PortInfo, PortState, takes_link_down
from ibgold.mad.datagram import RESPONSE_BIT, MadHeader, Method, MgmtClass, Status
from ibgold.mad.packet import Packet
from ibgold.mad.requests import port_info_set, subn_get
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.headers import PSN_MODULUS
from ibgold.wire.link_packet import LinkPacket
from ibgold.wire.opcodes import UD_OPCODES

if TYPE_CHECKING:
    from ibgold.rdma import RdmaHost

_OWN = 0  # the client number of the adapter's own requests
_CLIENT_SHIFT = 48  # a TID's top 16 bits are free for the client's number
_AGENT_BITS = 0xFFFF << 32  # which libumad2sim overwrites, in a TrapRepress too
_RECEIVED_SIZE = 224  # a client gets only this much of a MAD, and echoes garbage for the rest
_SETTLE_CLOCKS = 64  # for a device to act on a packet before the next request
_TRAP_CLOCKS = 1024  # for it to send any trap about a packet that gets no reply
_TRAINING_TRIES = 16
# A MAD of a class that a client has not registered crashes it.
_SM_CLASSES = (*mads.SMP_CLASSES, MgmtClass.SUBN_ADM)


@dataclass
class Request:
    client: int
    message: Message
    packet: Packet
    tries: int  # that are left
    sent: int = 0
    deadline: int = 0
    discarded: str | None = None  # why the last packet that came back was no reply


class Adapter:
    """One request is on the cable at a time. `clock` and `timeout` are in ns."""

    def __init__(self, *, flow_control: bool, clock: int, timeout: int) -> None:
        self.port = AdapterPort(flow_control=flow_control)
        self.deliveries: deque[tuple[int, Message]] = deque()
        self.unanswered: list[Request] = []  # the subnet manager's, and the adapter's own
        self.endpoint: PortInfo | None = None  # as it last replied
        self.endpoint_guid = 0  # that of its port
        self.needs_sweep = False  # a program other than the subnet manager took the link down
        self.rdma: RdmaHost | None = None  # its queue pairs above 1, and its CM
        self.now = 0
        self._clock, self._timeout = clock, timeout
        self._sm: int | None = None
        self._queue: deque[Request] = deque()
        self._current: Request | None = None
        self._outbox: list[bytes] = []
        self._in_flight = self._psn = self._quiet_at = 0
        self._peer_due: int | None = None
        self._trap_tids: dict[int, int] = {}

    @property
    def deadline(self) -> int | None:
        """The time to run the cable to. None if nothing is going on, so time may stand still."""
        if self._current:
            until = self._current.deadline
        elif self.now < self._quiet_at:
            until = self._quiet_at
        elif self._peer_due is not None:
            until = self._peer_due
        else:
            return self.now if self._queue or self._outbox else None
        return min(until, self.port.deadline or until)

    def set_sm(self, client: int, is_sm: bool) -> None:
        if is_sm or self._sm == client:
            self._sm = client if is_sm else None
            self.port.set_is_sm(is_sm)

    def forget(self, client: int) -> None:
        request = self._current
        if request and request.client == client:
            if client != self._sm:
                log.warning("a program gave up, or died, before the reply to %s", request.packet)
            request.tries = 0
        self._queue = deque(each for each in self._queue if each.client != client)
        self._peer_due = None
        self.set_sm(client, False)

    def submit(self, client: int, message: Message) -> None:
        mad, tid = bytearray(message.mad), MadHeader.FIELDS["tid"]
        method, number = MadHeader.FIELDS["method"].read(message.mad), tid.read(message.mad)
        if method == Method.TRAP_REPRESS:
            mad[_RECEIVED_SIZE:] = bytes(len(mad) - _RECEIVED_SIZE)
            tid.write(mad, self._trap_tids.pop(number & ~_AGENT_BITS, number))
        elif not method & RESPONSE_BIT:
            tid.write(mad, client << _CLIENT_SHIFT | number % (1 << _CLIENT_SHIFT))
        packet = mads.wrap(dataclasses.replace(message, mad=bytes(mad)), self.port, self._psn)
        self._psn = (self._psn + 1) % PSN_MODULUS
        # OpenSM leaves retries to the kernel, while the tools do their own.
        tries = TRIES if client == self._sm else 1
        self._queue.append(Request(client, message, packet, tries))

    def inject(self, data: bytes) -> None:
        """Put any bytes on the cable, with or without credit."""
        if not isinstance(data, LinkPacket):
            self.port.charge(data)
        self._outbox.append(data)

    def transmit(self) -> list[bytes]:
        """Do what is due, and give the packets for the cable."""
        if (request := self._current) and self.now >= request.deadline:
            self._try(request)
        self._drain_port()
        while self._queue and not (self._current or self._outbox or self._holds(self._queue[0])):
            self._start(self._queue.popleft())
            self._drain_port()
        packets, self._outbox = self._outbox, []
        if packets:
            self._in_flight += len(packets)
            self._quiet_at = self.now + self._timeout
        return packets

    def advance(self, now: int) -> None:
        self.now = max(now, self.now)
        self.port.advance(self.now)

    def crossed(self, crossing: Crossing) -> None:
        self.advance(crossing.time)
        if not crossing.from_device:
            self._sent(crossing.data)
            return
        outcome = self.port.receive(crossing.data, bad=crossing.bad)
        if outcome.reply:
            self._outbox.append(outcome.reply)
        if outcome.drop and self._current and not isinstance(crossing.data, LinkPacket):
            self._current.discarded = outcome.drop.value
        while self.port.inbox:
            self._from_endpoint(self.port.inbox.popleft())

    def _sent(self, data: bytes) -> None:
        self._in_flight -= 1
        request, clocks = self._current, _SETTLE_CLOCKS
        # The port chooses a data packet's VL, which is in the first byte and the VCRC.
        if request and data[1:-2] == request.packet[1:-2]:
            request.sent, request.deadline = request.sent + 1, self.now + self._timeout
        elif not isinstance(data, LinkPacket) and not (self.rdma and _is_connected(data)):
            clocks = _TRAP_CLOCKS
        self._quiet_at = self.now + (self._timeout if self._in_flight else clocks * self._clock)

    def _holds(self, request: Request) -> bool:
        """OpenSM is quick beside a simulator. On a real link, link packets would have crossed."""
        if self.now < self._quiet_at:
            return True
        wanted = port_info_set(request.packet)
        if wanted and wanted.port_state == PortState.ACTIVE and self.port.awaits_peer:
            self._peer_due = self._peer_due or self.now + LONGEST_UPDATE_GAP + self._timeout
            if self.now < self._peer_due:
                return True
        self._peer_due = None
        return False

    def _start(self, request: Request) -> None:
        packet = request.packet
        method = mads.header(packet).method
        expects_reply = asks(method) and method != Method.TRAP_REPRESS
        if mads.is_local(packet, self.port):
            wanted = port_info_set(packet)
            self.needs_sweep |= bool(wanted and self._bounces(request, wanted))
            if not self._to_host(packet) and expects_reply:
                self._give_up(request)
        elif expects_reply:
            self._current = request
            self._try(request)
        else:
            self._to_cable(packet)

    def _try(self, request: Request) -> None:
        if request.tries and self._to_cable(request.packet):
            request.tries, request.deadline = request.tries - 1, self.now + self._timeout
        else:
            self._current = None
            self._give_up(request)
            wanted = port_info_set(request.packet)
            # Some ports send no reply once they are disabled.
            if request.sent and wanted and wanted.port_physical_state == PhysicalState.DISABLED:
                self.port.lose_link(for_good=True)

    def _give_up(self, request: Request) -> None:
        if request.client in (self._sm, _OWN):
            self.unanswered.append(request)
        failed = dataclasses.replace(request.message, errno=TIMED_OUT)
        self.deliveries.append((request.client, failed))

    def _to_cable(self, packet: Packet) -> bool:
        if mads.has_no_route(packet) or self.port.port_info.port_state == PortState.DOWN:
            return False
        if not packet.smp:
            return not self.port.send(packet[:-TRAILER_SIZE])
        self._outbox.append(packet)
        return True

    def _to_host(self, packet: Packet) -> bool:
        """Say whether an agent or a program took the packet."""
        if reply := self.port.loop_back(packet):
            packet = reply
        elif self.port.inbox:
            packet = self.port.inbox.popleft()
        else:
            return False
        mad = mads.header(packet)
        if not mad.method & RESPONSE_BIT:
            return self._to_sm(packet)
        self.deliveries.append((mad.tid >> _CLIENT_SHIFT, mads.unwrap(packet)))
        return True

    def _to_sm(self, packet: Packet) -> bool:
        mad = mads.header(packet)
        if self._sm is None or mad.mgmt_class not in _SM_CLASSES:
            return False
        if mad.method == Method.TRAP:
            self._trap_tids[mad.tid & ~_AGENT_BITS] = mad.tid
        self.deliveries.append((self._sm, mads.unwrap(packet)))
        return True

    def _drain_port(self) -> None:
        # One packet at a time, so that the host's timers start when its packets really go.
        is_free = not (self._in_flight or any(self.port.link_port.sender.queues))
        is_active = self.port.link_port.link.state == PortState.ACTIVE
        if self.rdma and is_free and is_active and (own := self.rdma.transmit()):
            self.port.send(own[:-TRAILER_SIZE])
        for data in iter(self.port.transmit, None):
            if isinstance(data, Packet) and mads.is_local(data, self.port):
                self._to_host(data)
            else:
                self._outbox.append(data)

    def _from_endpoint(self, packet: Packet) -> None:
        request, mad = self._current, mads.header(packet)
        if not mad.method & RESPONSE_BIT:
            self._to_sm(packet)
        if not request or mad.method == Method.TRAP:
            return
        request.discarded = why_discarded(packet, request.packet)
        if request.discarded:
            return
        smp = packet.smp
        if smp and smp.attribute_id == NodeInfo.ID and smp.status == Status.OK:
            self.endpoint_guid = packet.attribute(NodeInfo).port_guid
        if smp and smp.attribute_id == PortInfo.ID and smp.status == Status.OK:
            self.endpoint = packet.attribute(PortInfo)
            if request.client == _OWN and self.endpoint.port_state == PortState.DOWN:
                return  # ask again when the time is up
        self._current = None
        self._quiet_at = max(self._quiet_at, self.now + _SETTLE_CLOCKS * self._clock)
        self.deliveries.append((request.client, mads.unwrap(packet)))
        wanted = port_info_set(request.packet)
        if wanted and takes_link_down(wanted) and smp and smp.status == Status.OK:
            self._follow_link_down(request, wanted)

    def _follow_link_down(self, request: Request, wanted: PortInfo) -> None:
        """A link has two ends. All other MADs wait until the endpoint answers from Init again."""
        disabled = wanted.port_physical_state == PhysicalState.DISABLED
        self.port.lose_link(for_good=disabled)
        if not disabled:
            self.needs_sweep |= self._bounces(request, wanted)
            probe = subn_get(PortInfo, tid=self._psn + 1, m_key=wanted.m_key)
            self._queue.appendleft(Request(_OWN, mads.unwrap(probe), probe, _TRAINING_TRIES))

    def _bounces(self, request: Request, wanted: PortInfo) -> bool:
        return request.client != self._sm and takes_link_down(wanted)


def _is_connected(data: bytes) -> bool:
    """A steady flow of these must not hold the MADs back for ever."""
    return bool((bth := Packet.of(data).bth) and bth.opcode < UD_OPCODES.start)
