"""Hands the traffic above the SMA to its watchers, each loaded when a packet first needs it."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ibgold.check.finding import Finding
from ibgold.check.offline.cache import CachedMad
from ibgold.check.record import Found, Record
from ibgold.mad.datagram import MgmtClass, is_rmpp
from ibgold.mad.packet import Packet
from ibgold.wire.headers import BTH
from ibgold.wire.opcodes import EXTENDED_HEADERS, RC_SEND_FIRST, RC_SEND_ONLY

if TYPE_CHECKING:
    from ibgold.check.sa.events import EventMonitor
    from ibgold.check.sa.rmpp import RMPPMonitor
    from ibgold.check.srp.monitor import SRPMonitor

_MOST_LESSONS = 4096
_EVENT_ATTRIBUTES = (0x0002, 0x0003)  # Notice and InformInfo
_SRP_CMD, _SRP_RSP = 0x02, 0xC1
_SENDS = (RC_SEND_FIRST, RC_SEND_ONLY)
_RDMA_REQUESTS = [opcode for opcode, headers in EXTENDED_HEADERS.items() if "RETH" in headers]
_ACKNOWLEDGE = 0x11
_NAK_REMOTE_ACCESS_ERROR = 0x62


class UpperMonitor:
    """Of data packets, it needs those with one of `opcodes`, or whose payload starts with one of
    `payloads`. Both grow while an SRP command is open."""

    def __init__(self, report: Callable[[Record, Finding], None]) -> None:
        self._report = report
        self.drop()

    def drop(self) -> None:
        """The capture has a gap, so nothing that is still open can be judged."""
        self.opcodes: tuple[int, ...] = ()
        self.payloads: tuple[int, ...] = (_SRP_CMD,)
        self._rmpp: RMPPMonitor | None = None
        self._events: EventMonitor | None = None
        self._srp: SRPMonitor | None = None
        self._lessons: dict[CachedMad, Record] = {}  # kept until a subscription makes them matter

    def see(self, record: Record, packet: Packet) -> None:
        """A sound packet that is no SMP."""
        if not (mad := packet.mad):
            if packet.bth:
                self.screen(record, packet.offset_of(BTH))
            return
        if is_rmpp(packet.payload):
            from ibgold.check.sa.rmpp import RMPPMonitor

            self._rmpp = self._rmpp or RMPPMonitor()
            self._tell(self._rmpp.see(record, packet))
        elif mad.mgmt_class == MgmtClass.SUBN_ADM and mad.attribute_id in _EVENT_ATTRIBUTES:
            self._tell(self._event_watch().see(record, packet))

    def screen(self, record: Record, bth_at: int) -> None:
        """A sound data packet, which is taken apart only if its raw bytes may be SRP's."""
        data = record.data
        opcode, start = data[bth_at], data[bth_at + BTH.SIZE : bth_at + BTH.SIZE + 5]
        if opcode in _SENDS:
            matters = start[0] in self.payloads and not any(start[2:4])
        else:
            is_nak = start[0] == _NAK_REMOTE_ACCESS_ERROR
            matters = opcode in self.opcodes and (opcode != _ACKNOWLEDGE or is_nak)
        if matters:
            from ibgold.check.srp.monitor import SRPMonitor

            self._srp = self._srp or SRPMonitor()
            self._tell(self._srp.see(record, Packet.of(data)))
            is_waiting = self._srp.is_waiting
            self.opcodes = (*_RDMA_REQUESTS, _ACKNOWLEDGE) * is_waiting
            self.payloads = (_SRP_CMD, _SRP_RSP) if is_waiting else (_SRP_CMD,)

    def learn(self, record: Record, gist: CachedMad) -> None:
        """A trap, or a reply that shows a port's partitions."""
        if self._events:
            self._tell(self._events.see(record, Packet.of(record.data)))
        elif gist.is_reply:
            lessons = self._lessons
            if not lessons.pop(gist, None) and len(lessons) >= _MOST_LESSONS:
                lessons.clear()  # to know a part could be to know what is stale
            lessons[gist] = record

    def finish(self, now: int | None) -> None:
        if self._rmpp:
            self._tell(self._rmpp.finish())
        if self._events:
            self._tell(self._events.finish(now))

    def _event_watch(self) -> "EventMonitor":
        if not self._events:
            from ibgold.check.sa.events import EventMonitor

            self._events = EventMonitor()
            # Twice, since a port is learnt from its NodeInfo on, and that may be the latest.
            for gist, record in 2 * list(self._lessons.items()):
                self._events.see(record, gist.packet)
            self._lessons.clear()
        return self._events

    def _tell(self, found: Iterable[Found]) -> None:
        for record, each in found:
            self._report(record, each)
