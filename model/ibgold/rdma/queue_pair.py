"""A queue pair, as a program uses it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ibgold.endpoint.keys import p_key_matches
from ibgold.rdma.addresses import Address, as_given, parse_address
from ibgold.rdma.memory import MemoryRegion
from ibgold.rdma.packet import DroppedError, TransportPacket
from ibgold.rdma.requester import Requester
from ibgold.rdma.responder import Owner, Responder
from ibgold.rdma.settings import Settings
from ibgold.rdma.work import QPState, Received, WorkRequest, WorkStatus
from ibgold.wire.headers import BTH, DETH
from ibgold.wire.layout import Layout
from ibgold.wire.opcodes import ATOMICS, RESPONSES, Operation, opcode_of
from ibgold.wire.roce import show_address
from ibgold.wire.transport import RETH, AtomicETH, ImmDt

MAX_MESSAGE_SIZE = 1 << 31


@dataclass
class Adapter:
    """What a queue pair needs of its host."""

    address: Callable[[], int]
    regions: dict[int, MemoryRegion]
    pretend: Callable[[TransportPacket, bool], int | None]
    on_connect: Callable[["QueuePair"], None]


class QueuePair:
    """`RdmaHost.create_qp` makes one. Work that is posted before it is connected waits.

    `requester`, `responder` and the methods below `fetch_add` are for ibgold, and may change.
    """

    def __init__(self, qpn: int, settings: Settings, adapter: Adapter) -> None:
        self.qpn, self.settings, self._adapter = qpn, settings, adapter
        self.state, self.error = QPState.INIT, ""  # `error` says why it has stopped
        self.received: deque[Received] = deque()
        self.private_data = b""  # what the peer put in its REQ or its REP
        self.requester = Requester(settings, self.fail)
        self.responder = Responder(
            settings, Owner(adapter.regions, self._deliver, self.fail, adapter.pretend)
        )
        self._datagrams: deque[tuple[WorkRequest, int, int]] = deque()  # each with its peer

    def connect(self, peer: Address, qpn: int, *, send_psn: int = 0, receive_psn: int = 0) -> None:
        """Name the peer without the CM. On UD it may be called again, to send to another."""
        if self.state is not QPState.INIT and self.settings.service != "UD":
            raise ValueError(f"QP 0x{self.qpn:X} has been connected already")
        BTH(dest_qp=qpn, psn=send_psn).replace(psn=receive_psn)  # it checks that they fit
        self.prepare(parse_address(peer, self._adapter.address()), qpn, send_psn, receive_psn)
        self.state = QPState.RTS
        self._adapter.on_connect(self)

    def post_receive(self, count: int = 1) -> None:
        """Add receive buffers, if the queue pair was made with a number of them."""
        if self.settings.receive_buffers is not None:
            self.settings.receive_buffers += count

    def send(self, data: bytes, *, immediate: int | None = None) -> WorkRequest:
        return self._post(WorkRequest(Operation.SEND, bytes(data), immediate=immediate))

    def write(
        self, data: bytes, address: int, r_key: int, *, immediate: int | None = None
    ) -> WorkRequest:
        work = WorkRequest(Operation.WRITE, bytes(data), address, r_key, immediate=immediate)
        return self._post(work)

    def read(self, length: int, address: int, r_key: int) -> WorkRequest:
        return self._post(WorkRequest(Operation.READ, b"", address, r_key, length))

    def compare_swap(self, compare: int, swap: int, address: int, r_key: int) -> WorkRequest:
        work = WorkRequest(Operation.COMPARE_SWAP, b"", address, r_key)
        work.compare, work.swap_or_add = compare, swap
        return self._post(work)

    def fetch_add(self, add: int, address: int, r_key: int) -> WorkRequest:
        return self._post(WorkRequest(Operation.FETCH_ADD, b"", address, r_key, swap_or_add=add))

    def prepare(self, peer: int, qpn: int, send_psn: int, receive_psn: int) -> None:
        self.settings.peer, self.settings.peer_qpn = peer, qpn
        if self.state is QPState.INIT:
            self.requester.start_at(send_psn)
            self.responder.expected = receive_psn

    def fail(self, reason: str) -> None:
        if self.state is not QPState.ERROR:
            self.state, self.error = QPState.ERROR, reason
        self.requester.flush()
        while self._datagrams:
            self._datagrams.popleft()[0].status = WorkStatus.WR_FLUSH_ERR

    def receive(self, packet: TransportPacket, now: int) -> None:
        """Raises DroppedError."""
        settings, meaning = self.settings, packet.meaning
        if self.state is QPState.ERROR:
            return
        if meaning.service != settings.service:
            raise DroppedError(f"it is of {meaning.service}, and the QP is {settings.service}")
        if not p_key_matches(packet.bth.p_key, [settings.p_key]):
            keys = f"0x{packet.bth.p_key:04X}, and the QP has 0x{settings.p_key:04X}"
            raise DroppedError(f"its P_Key is {keys}")
        if deth := packet.header(DETH):
            self._receive_datagram(packet, deth)
            return
        if self.state is QPState.INIT:
            raise DroppedError("the QP is not connected yet")
        if packet.peer != settings.peer:
            names = map(show_address, (packet.peer, settings.peer))
            raise DroppedError("it comes from {}, and the QP's peer is {}".format(*names))
        self.state = QPState.RTS  # a packet shows that the REP has arrived, as an RTU does
        if meaning.operation in RESPONSES:
            self.requester.receive(packet, now)
        else:
            self.responder.receive(packet)

    def transmit(self, now: int) -> TransportPacket | None:
        if self.responder.outbox:
            return self.responder.outbox.popleft()
        if self.state is not QPState.RTS:
            return None
        return self._next_datagram() if self._datagrams else self.requester.transmit(now)

    def _post(self, work: WorkRequest) -> WorkRequest:
        settings, operation = self.settings, work.operation
        allowed = {"UD": [Operation.SEND], "UC": [Operation.SEND, Operation.WRITE]}
        if operation not in allowed.get(settings.service, [operation]):
            raise ValueError(f"{settings.service} has no {operation.value}")
        work.length = work.length or len(work.data)
        most = settings.mtu if settings.service == "UD" else MAX_MESSAGE_SIZE
        if not 0 <= work.length <= most:
            raise ValueError(f"a message must have from 0 to {most} bytes, not {work.length}")
        # The layouts check that each value fits, now and not when the packet is made.
        RETH(va=work.address + max(work.length - 1, 0), r_key=work.r_key).replace(va=work.address)
        ImmDt(imm_dt=work.immediate or 0)
        if operation in ATOMICS:
            AtomicETH(swap_dt=work.swap_or_add, cmp_dt=work.compare)
        if self.state is QPState.ERROR:
            work.status = WorkStatus.WR_FLUSH_ERR
        elif settings.service == "UD":
            self._datagrams.append((work, settings.peer, settings.peer_qpn))
        else:
            self.requester.posted.append(work)
        return work

    def _next_datagram(self) -> TransportPacket:
        (work, peer, qpn), settings = self._datagrams.popleft(), self.settings
        headers: list[Layout] = [DETH(q_key=settings.q_key, src_qp=self.qpn)]
        headers += [] if work.immediate is None else [ImmDt(imm_dt=work.immediate)]
        opcode = opcode_of(Operation.SEND, service="UD", immediate=work.immediate is not None)
        packet = settings.packet(opcode, self.requester.next, *headers, payload=work.data)
        self.requester.start_at(self.requester.next + 1)
        work.status = WorkStatus.SUCCESS
        if not peer:  # it was posted before the peer was known
            return packet
        return TransportPacket(peer, packet.bth.replace(dest_qp=qpn), packet.headers, work.data)

    def _receive_datagram(self, packet: TransportPacket, deth: DETH) -> None:
        settings, immediate = self.settings, packet.header(ImmDt)
        if deth.q_key != settings.q_key:
            keys = f"0x{deth.q_key:08X}, and the QP has 0x{settings.q_key:08X}"
            raise DroppedError(f"its Q_Key is {keys}")
        if len(packet.payload) > (most := min(settings.mtu, settings.receive_size or settings.mtu)):
            raise DroppedError(f"it carries {len(packet.payload)} bytes, and {most} is the most")
        if settings.receive_buffers == 0:
            raise DroppedError("no receive buffer is posted")
        value = immediate.imm_dt if immediate else None
        self._keep(Received(packet.payload, value, as_given(packet.peer), deth.src_qp))

    def _deliver(self, data: bytes, immediate: int | None) -> None:
        self._keep(Received(data, immediate, as_given(self.settings.peer), self.settings.peer_qpn))

    def _keep(self, received: Received) -> None:
        self.post_receive(-1)
        self.received.append(received)
