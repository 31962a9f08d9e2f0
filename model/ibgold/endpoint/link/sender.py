"""Data on its way out: checked, given a VL and its CRCs, and queued until credit and its turn."""

from collections import deque
from collections.abc import Callable

from ibgold.endpoint.drops import Refusal
from ibgold.endpoint.link.arbiter import Arbiter
from ibgold.endpoint.link.attributes import PortAttributes
from ibgold.endpoint.link.counters import Counters
from ibgold.endpoint.link.credits import Credits
from ibgold.mad.attributes import PortState
from ibgold.mad.packet import Packet
from ibgold.wire.crc import ICRC_SIZE
from ibgold.wire.data_packet import MIN_PKT_LEN, max_pkt_len
from ibgold.wire.headers import LNH, LRH
from ibgold.wire.link_packet import blocks


class Sender:
    def __init__(
        self, port: PortAttributes, credits: Credits, arbiter: Arbiter, counters: Counters
    ) -> None:
        self.queues: list[deque[Packet]] = [deque() for _ in credits.vls]
        self._port, self._credits, self._arbiter, self._counters = port, credits, arbiter, counters
        self.on_refusal: Callable[[Refusal], object] = bool

    def frame(self, body: bytes) -> Packet | Refusal:
        """`body`, LRH to pad, as it will go on the cable."""
        lrh = LRH.unpack(body.ljust(LRH.SIZE))
        vl = self._port.sl_to_vl.vls[lrh.sl]
        if refusal := self._check(lrh, len(body), vl):
            self._counters.add("xmit_discards")
            self.on_refusal(refusal)
            return refusal
        return Packet.seal(bytes([vl << 4 | lrh.lver]) + body[1:])

    def queue(self, packet: Packet) -> None:
        self.queues[packet.vl].append(packet)

    def ready(self) -> dict[int, int]:
        """The blocks of the first packet of each VL that has the credit for it."""
        heads = {vl: blocks(len(queue[0])) for vl, queue in enumerate(self.queues) if queue}
        return {vl: size for vl, size in heads.items() if self.has_credit(vl, size)}

    def has_credit(self, vl: int, size: int) -> bool:
        return not self._credits.enabled or self._credits.vls[vl].may_send(size)

    def choose(self) -> Packet | None:
        if not (any(self.queues) and (ready := self.ready())):
            return None
        vl = self._arbiter.choose(ready, self._port.settings.vl_high_limit)
        return None if vl is None else self.take(vl)

    def take(self, vl: int, place: int = 0) -> Packet:
        packet = self.queues[vl][place]
        del self.queues[vl][place]
        self._credits.vls[vl].spend(blocks(len(packet)))
        return packet

    def follow_port(self) -> None:
        if self._port.link.state != PortState.ACTIVE:
            for queue in self.queues:
                self._counters.add("xmit_discards", len(queue))
                queue.clear()

    def _check(self, lrh: LRH, size: int, vl: int) -> Refusal | None:
        least = MIN_PKT_LEN[max(lrh.lnh, LNH.LOCAL)]
        if size + ICRC_SIZE != 4 * lrh.pkt_len or lrh.pkt_len < least:
            return Refusal.LENGTH
        if lrh.lnh < LNH.LOCAL:
            return Refusal.RAW
        if self._port.link.state != PortState.ACTIVE:
            return Refusal.NOT_ACTIVE
        if vl not in self._port.operational_vls:
            return Refusal.VL
        mtu = 128 << self._port.settings.neighbor_mtu
        return Refusal.MTU if lrh.pkt_len > max_pkt_len(mtu) else None
