"""A host's channel adapter above the link layer."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from ibgold.mad.packet import GSI_QP
from ibgold.rdma.addresses import Address, as_given, is_lid, parse_address, parse_mac
from ibgold.rdma.cm import ConnectionManager
from ibgold.rdma.faults import Faults
from ibgold.rdma.links import InfiniBandLink, Link, RoceLink
from ibgold.rdma.memory import ACCESSES, MemoryRegion
from ibgold.rdma.packet import DroppedError, TransportPacket
from ibgold.rdma.queue_pair import Adapter, QueuePair
from ibgold.rdma.settings import Settings
from ibgold.wire.headers import PSN_MODULUS
from ibgold.wire.transport import RETH

_FIRST_QPN, _FIRST_R_KEY, _FIRST_ADDRESS = 0x11, 0x1234, 0x1000_0000
_PAGE_SIZE = 4096
_LOCALLY_ADMINISTERED = 0x0200  # the top bits of a MAC address or a GUID that no maker has
_MOST_DROPS = 16


class RdmaHost:
    """The golden host. `address` is its LID, or for RoCEv2 its IPv4 address.

    It has no I/O and no clock. The cable's side is `receive` and `transmit`, and time moves only
    by `advance`. On RoCEv2 it takes Ethernet frames and answers ARP; with `ethernet=False` it
    takes IP packets. `link` and `on_connect` are for ibgold, and may change.
    """

    def __init__(
        self,
        address: Address = 1,
        *,
        mac: str | None = None,
        ethernet: bool = True,
        faults: Faults | None = None,
    ) -> None:
        number = parse_address(address)
        low, self.now = number & 0xFFFF_FFFF, 0
        own_mac = parse_mac(mac) if mac else _LOCALLY_ADMINISTERED << 32 | low
        self.link: Link = (
            InfiniBandLink(number)
            if is_lid(number)
            else RoceLink(number, own_mac if ethernet else None)
        )
        self.faults = faults or Faults()
        self.drops: deque[str] = deque(maxlen=_MOST_DROPS)  # why it dropped the last few packets
        self.on_connect: Callable[[QueuePair], None] = lambda qp: None
        self._cm = ConnectionManager(self.link, _LOCALLY_ADMINISTERED << 48 | low)
        self._regions: dict[int, MemoryRegion] = {}
        self._queue_pairs: dict[int, QueuePair] = {}
        self._turns: deque[QueuePair] = deque()
        self._free_address = _FIRST_ADDRESS

    @property
    def address(self) -> Address:
        return as_given(self.link.address)

    @property
    def deadline(self) -> int | None:
        """When the next timer runs out, in ns. Advance to it, and call `transmit`."""
        timers = [self._cm.deadline, *(each.requester.deadline for each in self._turns)]
        return min((max(each, self.now) for each in timers if each is not None), default=None)

    def register(
        self,
        data: int | bytes,
        *,
        address: int | None = None,
        r_key: int | None = None,
        access: Iterable[str] = ACCESSES,
    ) -> MemoryRegion:
        """A region with this many zeros, or a copy of these bytes, for any of its queue pairs."""
        if unknown := set(access := tuple(access)) - set(ACCESSES):
            raise ValueError(f"access may hold {', '.join(ACCESSES)}, and not {min(unknown)!r}")
        r_key = _free(self._regions, r_key, _FIRST_R_KEY, "R_Key")
        address = self._free_address if address is None else address
        RETH(va=address, r_key=r_key)  # it checks that they fit
        self._regions[r_key] = region = MemoryRegion(address, r_key, bytearray(data), access)
        self._free_address += (len(region.data) // _PAGE_SIZE + 2) * _PAGE_SIZE
        return region

    def create_qp(
        self, service: str = "RC", *, qpn: int | None = None, **settings: Any
    ) -> QueuePair:
        qpn = _free(self._queue_pairs, qpn, _FIRST_QPN, "QP number")
        if not GSI_QP < qpn < PSN_MODULUS - 1:
            raise ValueError(f"a QP number must be from 2 to 0xfffffe, not {qpn:#x}")
        adapter = Adapter(
            lambda: self.link.address,
            self._regions,
            lambda packet, needs_buffer: self.faults.pretend(packet, needs_buffer),
            lambda qp: self.on_connect(qp),
        )
        self._queue_pairs[qpn] = qp = QueuePair(qpn, Settings(service=service, **settings), adapter)
        self._turns.append(qp)
        return qp

    def listen(
        self, qp: QueuePair, service_id: int, *, private_data: bytes = b"", receive_psn: int = 0
    ) -> None:
        """Give `qp` to the next peer that asks the CM for this service. On UD, give it to all."""
        self._cm.listen(qp, service_id, private_data, receive_psn)

    def connect(
        self,
        qp: QueuePair,
        peer: Address,
        service_id: int,
        *,
        private_data: bytes = b"",
        receive_psn: int = 0,
    ) -> None:
        """Ask the peer's CM for a service. `qp.state` shows the outcome."""
        number = parse_address(peer, self.link.address)
        self._cm.connect(qp, number, service_id, private_data, receive_psn, self.now)

    def disconnect(self, qp: QueuePair) -> None:
        self._cm.disconnect(qp, self.now)

    def advance(self, now: int) -> None:
        """Move the time on to `now`, in ns."""
        if now < self.now:
            raise ValueError(f"time cannot go back from {self.now} ns to {now}")
        self.now = now
        self._cm.advance(now)
        for qp in self._turns:
            if qp.requester.deadline is not None and qp.requester.deadline <= now:
                qp.requester.expire()

    def receive(self, data: bytes) -> None:
        """Take any bytes from the cable: LRH to VCRC, or a frame."""
        packet = None
        try:
            arrived = self.link.receive(data)
            for packet in self.faults.cross(arrived, inbound=True) if arrived else ():
                self._dispatch(packet)
        except DroppedError as reason:
            self.drops.append(
                f"The host dropped {f'the {packet}' if packet else 'a packet'}: {reason}."
            )

    def transmit(self) -> bytes | None:
        """What goes on the cable next. A timer starts when its packet is taken here."""
        while not self.link.outbox and (packet := self._next_packet()):
            for each in self.faults.cross(packet, inbound=False):
                self.link.send(each)
        return self.link.outbox.popleft() if self.link.outbox else None

    def _dispatch(self, packet: TransportPacket) -> None:
        if (qpn := packet.bth.dest_qp) == GSI_QP:
            self._cm.receive(packet, self.now)
        elif qp := self._queue_pairs.get(qpn):
            qp.receive(packet, self.now)
        else:
            known = ", ".join(f"0x{each:X}" for each in list(self._queue_pairs)[:4]) or "none"
            raise DroppedError(f"its DestQP is 0x{qpn:X}, and the host has {known}")

    def _next_packet(self) -> TransportPacket | None:
        if self._cm.outbox:
            return self._cm.outbox.popleft()
        for _ in range(len(self._turns)):
            self._turns.rotate(-1)
            if packet := self._turns[-1].transmit(self.now):
                return packet
        return None


def _free(used: dict[int, Any], wanted: int | None, first: int, noun: str) -> int:
    if wanted in used:
        raise ValueError(f"the {noun} {wanted:#x} is in use")
    return max(used, default=first - 1) + 1 if wanted is None else wanted
