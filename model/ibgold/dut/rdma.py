"""The golden host in a bench, with the monitor of connections on its cable."""

from ibgold.check.connections import ConnectionMonitor
from ibgold.check.finding import Finding, downgrade_to_warning, finding
from ibgold.check.record import DEVICE, HOST, Form, Found, Record, Tap
from ibgold.check.transport import rules
from ibgold.check.transport.flow import Handshake
from ibgold.config.transport import Transport
from ibgold.endpoint.link.checks import check_frame
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SM_LID
from ibgold.rdma import QueuePair, RdmaHost
from ibgold.rdma.addresses import is_lid, parse_address, parse_mac
from ibgold.rdma.links import RoceLink
from ibgold.wire import roce

_ABOUT_THE_DEVICE = (rules.NAK.id, rules.NO_ACK.id, rules.REJECTED.id, rules.CM_NO_REPLY.id)


def host_for(table: Transport | None) -> RdmaHost:
    """One with the addresses that the table gives, and no queue pair yet."""
    if not (table and table.is_roce):
        return RdmaHost(SM_LID)
    host = RdmaHost(table.host_ip, mac=table.host_mac, ethernet=table.link == "rocev2")
    if table.mac and isinstance(host.link, RoceLink):
        host.link.neighbours[parse_address(table.ip)] = parse_mac(table.mac)
    return host


class WatchedHost:
    """Show it each packet that crosses the cable. The findings about the device come back."""

    def __init__(self, host: RdmaHost) -> None:
        self.host, host.on_connect = host, self._connected
        self.last: Record | None = None  # the device's last packet
        self.monitor = ConnectionMonitor(self._report, lambda *_: None)
        self._found: list[Found] = []
        form = Form.PACKET if is_lid(host.link.address) else Form.ROCE
        self._taps = [
            Tap(side, form, sees_all=True, is_simulated=True, is_bench=True)
            for side in (HOST, DEVICE)
        ]

    def advance(self, now: int) -> None:
        self.host.advance(max(now, self.host.now))

    def is_intact(self, data: bytes) -> bool:
        """Whether its lengths and CRCs are right."""
        if self._taps[HOST].form is Form.PACKET:
            return not check_frame(Packet.of(data))
        return not (parts := roce.locate(data)) or roce.has_valid_icrc(data, parts)

    def watch(self, data: bytes, number: int, *, from_device: bool) -> list[Found]:
        """For a packet that is intact. `number` is its place in the pcap."""
        record = Record(data, number=number, time=self.host.now, tap=self._taps[from_device])
        self.last = record if from_device else self.last
        self.monitor.see(record)
        return self._take()

    def receive(self, data: bytes) -> list[Found]:
        """Give the host the packet that was last watched, as it arrives."""
        drops = self.host.drops
        before = drops[-1] if drops else None
        self.host.receive(data)
        if not (drops and drops[-1] is not before and self.last):
            return []
        found = finding(rules.HEADER, drops[-1])
        return [(self.last, downgrade_to_warning(found, "It may have been meant for another."))]

    def finish(self) -> list[Found]:
        """What is still wrong with each connection."""
        self.monitor.finish()
        return self._take()

    def _connected(self, qp: QueuePair) -> None:
        """No handshake shows this connection to the monitor."""
        settings = qp.settings
        if settings.service != "UD":
            ends = (self.host.link.address, qp.qpn), (settings.peer, settings.peer_qpn)
            nowhere = Record(b"", number=0, tap=self._taps[HOST])
            stated = Handshake(*ends, settings.service, None, nowhere, state="")
            psns = qp.requester.next, qp.responder.expected
            self.monitor.transport.open(stated, psns, settings.mtu)

    def _report(self, record: Record, found: Finding) -> None:
        if not record.tap.is_stimulus or found.rule in _ABOUT_THE_DEVICE:
            self._found.append((record, found))

    def _take(self) -> list[Found]:
        found, self._found = self._found, []
        return found
