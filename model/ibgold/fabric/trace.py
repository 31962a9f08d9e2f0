"""Every packet on a fabric's cable: checked, kept, and written to a pcap."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, BinaryIO

from ibgold.capture.pcap.writer import PcapWriter
from ibgold.check.checker import Checker
from ibgold.check.finding import Finding
from ibgold.check.packet.headers import Identity
from ibgold.check.record import Record
from ibgold.check.rule import Severity
from ibgold.fabric.cable import Crossing
from ibgold.mad.packet import Packet
from ibgold.report.verdict import explain
from ibgold.wire.link_packet import LinkPacket

if TYPE_CHECKING:
    from ibgold.dut.rdma import WatchedHost


class Trace:
    """Only the endpoint is under test, so `findings` leaves out what the host was told to send."""

    def __init__(self, identity: Identity | None, pcap: BinaryIO | None) -> None:
        self.packets: list[Packet] = []
        self.findings: list[tuple[Record, Finding]] = []
        self.watched: WatchedHost | None = None  # it is given the endpoint's packets
        self._checker = Checker(identity)
        self._pcap = PcapWriter(pcap, is_bench=True) if pcap else None

    def add(self, crossing: Crossing) -> None:
        data, link_packet = crossing.data, isinstance(crossing.data, LinkPacket)
        if self._pcap:
            self._pcap.write(
                data, nanoseconds=crossing.time, from_device=crossing.from_device, bad=crossing.bad
            )
        if not link_packet:
            self.packets.append(Packet(data))
        record = Record(data, number=self._checker.packets + 1, link_packet=link_packet)
        found = self._checker.feed(record)
        if crossing.from_device:
            self.findings += [(record, each) for each in found]
        if self.watched and not (link_packet or crossing.bad) and self.watched.is_intact(data):
            self.watched.advance(crossing.time)
            self.findings += self.watched.watch(
                data, record.number, from_device=crossing.from_device
            )
            self.findings += self.watched.receive(data) if crossing.from_device else []

    def add_on_lanes(self, findings: Iterable[Finding]) -> None:
        """Faults in the endpoint's symbols, which are in no whole packet."""
        self.findings += [(Record(b"", number=0), each) for each in findings]

    def explained(self, *severities: Severity) -> Iterator[str]:
        """The first finding of each rule, in the order of `severities`."""
        firsts: dict[str, tuple[Record, Finding]] = {}
        for record, finding in self.findings:
            firsts.setdefault(finding.rule, (record, finding))
        for severity in severities:
            yield from (
                explain(*each).plain for each in firsts.values() if each[1].severity == severity
            )
