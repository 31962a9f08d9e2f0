"""Hands the traffic above the SMA to its monitors, each loaded when a packet first needs it."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ibgold.check.finding import Finding
from ibgold.check.record import Found, Record
from ibgold.mad.datagram import MgmtClass, is_rmpp
from ibgold.mad.packet import Packet
from ibgold.wire.headers import BTH, UD_SEND_ONLY
from ibgold.wire.opcodes import EXTENDED_HEADERS, RC_ACKNOWLEDGE, RC_SEND_FIRST, RC_SEND_ONLY

if TYPE_CHECKING:
    from ibgold.check.sa.events import EventMonitor
    from ibgold.check.sa.queries import QueryMonitor
    from ibgold.check.sa.rmpp import RMPPMonitor
    from ibgold.check.srp.monitor import SRPMonitor

_MOST_DEFERRED = 16_384
_EVENT_ATTRIBUTES = (0x0002, 0x0003)  # Notice and InformInfo
_SRP_CMD, _SRP_RSP = 0x02, 0xC1
_SENDS = (RC_SEND_FIRST, RC_SEND_ONLY)
_RDMA_REQUESTS = [opcode for opcode, headers in EXTENDED_HEADERS.items() if "RETH" in headers]
_NAK_REMOTE_ACCESS_ERROR = 0x62


class UpperMonitor:
    """Of data packets, it needs those with one of `opcodes`, or whose payload starts with one of
    `payloads`. They grow while an SRP command is open, or once the SA has a client off QP1."""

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
        self._queries: QueryMonitor | None = None
        # They show the ports' partitions, which matter only once there is a subscription.
        self._deferred_replies: deque[Record] = deque(maxlen=_MOST_DEFERRED)

    def see(self, record: Record, packet: Packet) -> None:
        """A valid packet that is no SMP."""
        if not (mad := packet.mad):
            if packet.bth:
                self.see_data(record, packet.offset_of(BTH))
            return
        if mad.mgmt_class == MgmtClass.SUBN_ADM:
            from ibgold.check.sa.queries import QueryMonitor

            self._queries = self._queries or QueryMonitor()
            self._report_all(self._queries.see(record, packet))
            self._choose_packets()
        if is_rmpp(packet.payload):
            from ibgold.check.sa.rmpp import RMPPMonitor

            self._rmpp = self._rmpp or RMPPMonitor()
            self._report_all(self._rmpp.see(record, packet))
        elif mad.mgmt_class == MgmtClass.SUBN_ADM and mad.attribute_id in _EVENT_ATTRIBUTES:
            self._report_all(self._event_monitor().see(record, packet))

    def see_data(self, record: Record, bth_at: int) -> None:
        """A valid data packet, which is parsed only if its raw bytes may be SRP's or the SA's."""
        data = record.data
        opcode, start = data[bth_at], data[bth_at + BTH.SIZE : bth_at + BTH.SIZE + 5]
        if opcode == UD_SEND_ONLY:
            if self._queries and self._queries.has_other_qps:
                self._report_all(self._queries.see_datagram(record, Packet.of(data)))
            return
        if opcode in _SENDS:
            matters = start[0] in self.payloads and not any(start[2:4])
        else:
            is_nak = start[0] == _NAK_REMOTE_ACCESS_ERROR
            matters = opcode in self.opcodes and (opcode != RC_ACKNOWLEDGE or is_nak)
        if matters:
            from ibgold.check.srp.monitor import SRPMonitor

            self._srp = self._srp or SRPMonitor()
            self._report_all(self._srp.see(record, Packet.of(data)))
            self._choose_packets()

    def _choose_packets(self) -> None:
        is_waiting = self._srp and self._srp.is_waiting
        self.opcodes = (*_RDMA_REQUESTS, RC_ACKNOWLEDGE) if is_waiting else ()
        self.opcodes += (UD_SEND_ONLY,) if self._queries and self._queries.has_other_qps else ()
        self.payloads = (_SRP_CMD, _SRP_RSP) if is_waiting else (_SRP_CMD,)

    def record_topology(self, record: Record) -> None:
        """A reply with NodeInfo, PortInfo or a P_KeyTable."""
        if self._events:
            self._report_all(self._events.see(record, Packet.of(record.data)))
        else:
            self._deferred_replies.append(record)

    def see_trap(self, record: Record) -> None:
        if self._events:
            self._report_all(self._events.see(record, Packet.of(record.data)))

    def finish(self, now: int | None) -> None:
        for monitor in (self._rmpp, self._queries):
            self._report_all(monitor.finish() if monitor else ())
        if self._events:
            self._report_all(self._events.finish(now))

    def _event_monitor(self) -> "EventMonitor":
        if not self._events:
            from ibgold.check.sa.events import EventMonitor

            self._events = EventMonitor()
            while self._deferred_replies:
                record = self._deferred_replies.popleft()
                self._events.see(record, Packet.of(record.data))
        return self._events

    def _report_all(self, found: Iterable[Found]) -> None:
        for record, each in found:
            self._report(record, each)
