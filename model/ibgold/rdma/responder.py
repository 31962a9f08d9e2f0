"""The half of a connected queue pair that executes requests, each once and in order."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ibgold.rdma.memory import MemoryRegion
from ibgold.rdma.packet import TransportPacket
from ibgold.rdma.settings import Settings
from ibgold.wire.opcodes import ATOMICS, Operation, opcode_of
from ibgold.wire.psn import PSN_MASK, packet_count, unwrapped
from ibgold.wire.transport import (
    ACK,
    AETH,
    ATOMIC_SIZE,
    IETH,
    NAK_INVALID_REQUEST,
    NAK_REMOTE_ACCESS_ERROR,
    NAK_SEQUENCE_ERROR,
    RETH,
    RNR_NAK,
    AtomicAckETH,
    AtomicETH,
    ImmDt,
)

MOST_ATOMICS = 256  # whose results are kept, for a requester that asks again


class RefusedError(Exception):
    """The request ends an RC connection. On UC, only its message is lost."""

    def __init__(self, syndrome: int, reason: str) -> None:
        super().__init__(reason)
        self.syndrome = syndrome


@dataclass
class Message:
    """A Send or a Write that has begun."""

    operation: Operation
    region: MemoryRegion | None = None
    address: int = 0
    left: int = 0  # of a Write's DMALen
    data: bytearray = field(default_factory=bytearray)  # of a Send


@dataclass
class Owner:
    """What a responder needs of its queue pair."""

    regions: dict[int, MemoryRegion]  # by R_Key
    deliver: Callable[[bytes, int | None], None]  # a Send's data, and the immediate data
    fail: Callable[[str], None]
    pretend: Callable[[TransportPacket, bool], int | None]  # a NAK that is sent for no reason


class Responder:
    """Its PSNs are unwrapped. What it has to send waits in `outbox`."""

    def __init__(self, settings: Settings, owner: Owner) -> None:
        self.settings, self.owner = settings, owner
        self.outbox: deque[TransportPacket] = deque()
        self.expected = 0  # the PSN of the next new request
        self.messages = 0  # those that it has executed, which the MSN counts
        self.message: Message | None = None
        self.has_naked = False  # it then says no more until the expected PSN comes
        self.atomics: dict[int, int] = {}  # each PSN with its result

    def receive(self, packet: TransportPacket) -> None:
        psn = unwrapped(packet.bth.psn, self.expected)
        try:
            if self.settings.service == "UC":
                self._unreliable(packet, psn)
            elif psn < self.expected:
                self.duplicate(packet, psn)
            elif psn > self.expected:
                self.out_of_sequence(packet, psn)
            else:
                self._in_sequence(packet, psn)
        except RefusedError as refusal:
            self.message = None
            if self.settings.service == "RC":
                self.acknowledge(psn, refusal.syndrome)
                self.owner.fail(f"it refused the {packet}: {refusal}")

    def acknowledge(self, psn: int, syndrome: int = ACK) -> None:
        opcode = opcode_of(Operation.ACKNOWLEDGE)
        self.outbox.append(self.settings.packet(opcode, psn, self._aeth(syndrome)))

    def out_of_sequence(self, packet: TransportPacket, psn: int) -> None:
        if not self.has_naked:
            self.has_naked = True
            self.acknowledge(self.expected, NAK_SEQUENCE_ERROR)

    def duplicate(self, packet: TransportPacket, psn: int) -> None:
        """Only a Read is executed again."""
        if packet.meaning.operation is Operation.READ:
            self.outbox.extend(self.read(packet, psn))
        elif packet.meaning.operation in ATOMICS:
            if psn in self.atomics:
                self._answer_atomic(psn)
        elif packet.bth.ack_req:
            self.acknowledge(self.expected - 1)

    def execute(self, packet: TransportPacket, psn: int) -> int:
        """Gives the PSNs that the request takes. Raises RefusedError."""
        _, operation, is_first, is_last, _, _ = packet.meaning
        unfinished = self.message.operation if self.message else None
        if unfinished is not (None if is_first else operation):
            problem = f"a {unfinished.value} is unfinished" if unfinished else "it has no First"
            raise RefusedError(NAK_INVALID_REQUEST, problem)
        self._check_size(packet)
        if operation is Operation.READ:
            self.messages += 1
            self.outbox.extend(responses := list(self.read(packet, psn)))
            return len(responses)
        if operation in ATOMICS:
            self.atomic(packet, psn)
        else:
            self._take_payload(packet)
            self.messages += is_last
            if packet.bth.ack_req and self.settings.service == "RC":
                self.acknowledge(psn)
        return 1

    def read(self, packet: TransportPacket, psn: int) -> Iterator[TransportPacket]:
        reth, mtu = packet.header(RETH) or RETH(), self.settings.mtu
        region = self.region(reth.r_key, reth.va, reth.dma_len, "read")
        data = region.read(reth.va, reth.dma_len) if region else b""
        for index in range(count := packet_count(len(data), mtu)):
            is_first, is_last = index == 0, index == count - 1
            opcode = opcode_of(Operation.READ_RESPONSE, is_first=is_first, is_last=is_last)
            headers = [self._aeth(ACK)] * (is_first or is_last)
            payload = data[index * mtu : (index + 1) * mtu]
            yield self.settings.packet(opcode, psn + index, *headers, payload=payload)

    def atomic(self, packet: TransportPacket, psn: int) -> None:
        """The word in memory has its low byte first, as on the hosts that FPGAs meet."""
        request = packet.header(AtomicETH) or AtomicETH()
        if request.va % ATOMIC_SIZE:
            raise RefusedError(NAK_INVALID_REQUEST, "its address is no multiple of 8")
        region = self.region(request.r_key, request.va, ATOMIC_SIZE, "atomic")
        assert region
        value = original = int.from_bytes(region.read(request.va, ATOMIC_SIZE), "little")
        if packet.meaning.operation is Operation.FETCH_ADD:
            value = (original + request.swap_dt) % (1 << 8 * ATOMIC_SIZE)
        elif original == request.cmp_dt:
            value = request.swap_dt
        region.write(request.va, value.to_bytes(ATOMIC_SIZE, "little"))
        self.atomics[psn] = original
        if len(self.atomics) > MOST_ATOMICS:
            del self.atomics[next(iter(self.atomics))]
        self.messages += 1
        self._answer_atomic(psn)

    def region(self, r_key: int, address: int, length: int, access: str) -> MemoryRegion | None:
        """None for a request of no bytes, which needs no key. Raises RefusedError."""
        if not length:
            return None
        if not (region := self.owner.regions.get(r_key)):
            problem = f"no region has the R_Key 0x{r_key:X}"
        elif access not in region.access:
            problem = f"the region with the R_Key 0x{r_key:X} allows no {access}"
        elif not region.holds(address, length):
            problem = (
                f"{length} bytes at 0x{address:X} reach outside the region, which is "
                f"{len(region.data)} bytes at 0x{region.address:X}"
            )
        else:
            return region
        raise RefusedError(NAK_REMOTE_ACCESS_ERROR, problem)

    def _in_sequence(self, packet: TransportPacket, psn: int) -> None:
        needs_buffer = _needs_buffer(packet)
        syndrome = self.owner.pretend(packet, needs_buffer)
        if needs_buffer and self.settings.receive_buffers == 0:
            syndrome = RNR_NAK
        self.has_naked = syndrome is not None
        if syndrome is None:
            self.expected += self.execute(packet, psn)
        else:
            self.acknowledge(psn, syndrome | self.settings.rnr_timer * (syndrome == RNR_NAK))

    def _unreliable(self, packet: TransportPacket, psn: int) -> None:
        """A message with a packet missing is dropped. The next may start at any PSN."""
        if psn != self.expected or packet.meaning.is_first:
            self.message = None
        self.expected = psn + 1
        if _needs_buffer(packet) and self.settings.receive_buffers == 0:
            self.message = None
        else:
            self.execute(packet, psn)

    def _check_size(self, packet: TransportPacket) -> None:
        _, operation, is_first, is_last, _, _ = packet.meaning
        size, mtu = len(packet.payload), self.settings.mtu
        sizes = range(not is_first if is_last else mtu, mtu + 1)
        if size not in (sizes if operation in (Operation.SEND, Operation.WRITE) else [0]):
            raise RefusedError(NAK_INVALID_REQUEST, f"it carries {size} bytes, at an MTU of {mtu}")

    def _take_payload(self, packet: TransportPacket) -> None:
        payload, is_last = packet.payload, packet.meaning.is_last
        message = self.message = self.message or self._begin(packet)
        if message.operation is Operation.SEND:
            message.data += payload
            if len(message.data) > (most := self.settings.receive_size or len(message.data)):
                raise RefusedError(NAK_INVALID_REQUEST, f"the receive buffer has only {most} bytes")
        elif len(payload) != message.left if is_last else len(payload) >= message.left:
            problem = f"it carries {len(payload)} bytes, and {message.left} of DMALen are left"
            raise RefusedError(NAK_INVALID_REQUEST, problem)
        elif message.region:
            message.region.write(message.address, payload)
            message.region.written += len(payload)
            message.address += len(payload)
            message.left -= len(payload)
        if is_last:
            self.message, immediate = None, packet.header(ImmDt)
            if invalidated := packet.header(IETH):
                self.owner.regions.pop(invalidated.r_key, None)
            if message.operation is Operation.SEND or immediate:
                self.owner.deliver(bytes(message.data), immediate.imm_dt if immediate else None)

    def _begin(self, packet: TransportPacket) -> Message:
        if not (reth := packet.header(RETH)):
            return Message(Operation.SEND)
        region = self.region(reth.r_key, reth.va, reth.dma_len, "write")
        return Message(Operation.WRITE, region, reth.va, reth.dma_len)

    def _answer_atomic(self, psn: int) -> None:
        headers = self._aeth(ACK), AtomicAckETH(orig_rem_dt=self.atomics[psn])
        opcode = opcode_of(Operation.ATOMIC_ACKNOWLEDGE)
        self.outbox.append(self.settings.packet(opcode, psn, *headers))

    def _aeth(self, syndrome: int) -> AETH:
        return AETH(syndrome=syndrome, msn=self.messages & PSN_MASK)


def _needs_buffer(packet: TransportPacket) -> bool:
    """A Send takes its receive buffer at its start, and a Write with its immediate data."""
    if packet.meaning.operation is Operation.SEND:
        return packet.meaning.is_first
    return "ImmDt" in packet.meaning.headers
