"""Writes the captures that a tap on a cable would give."""

from ibgold import Endpoint, Host, LinkPacket, subn_set
from ibgold.check.offline.checker import CaptureChecker
from ibgold.check.record import Record, Tap
from support.specimens import data_packet

US, MS = 1000, 1_000_000


class Lab:
    """A model endpoint that is Active with LID 2, and a tap on its cable that sees both ways."""

    def __init__(self, endpoint=None, *, is_active=True):
        """Unless it `is_active`, its link has just come up."""
        self.endpoint, self.records, self.now, self.tid = endpoint or Endpoint(), [], 0, 1000
        for number, packet in enumerate(Host().bring_up(self.endpoint) if is_active else ()):
            self.add(packet, number % 2)

    def add(self, packet, side, after=US):
        self.now += after
        record = Record(packet, "lab", len(self.records) + 1, self.now, Tap(side))
        record.link_packet = isinstance(packet, LinkPacket)
        self.records.append(record)

    def ask(self, request, *, after=US, tries=1, lost=False, instead=None, **edits):
        self.tid += 1
        for _ in range(tries):
            self.add(request := request.edit(tid=self.tid), 0, 200 * MS if tries > 1 else US)
        outcome = self.endpoint.receive(request)
        reply = instead.edit(tid=self.tid) if instead else outcome.reply
        if reply and not lost:
            self.add(reply.edit(**edits), 1, after)
        return self

    def set_port(self, edits=None, **fields):
        port = self.endpoint.port_info
        wanted = port.replace(port_state=0, port_physical_state=0).replace(**fields)
        return self.ask(subn_set(wanted, m_key=port.m_key), **edits or {})

    def send(self, packet, side=0, after=US):
        self.add(packet, side, after)
        return self

    def traps(self, gap, count=3):
        """A packet with a bad P_Key, then the trap for it again and again."""
        self.send(bad := data_packet(p_key=0x8123))
        self.endpoint.receive(bad)
        trap = self.endpoint.transmit()
        for _ in range(count):
            self.send(trap, 1, gap)
        return self

    def credits(self, sent, limit):
        self.set_port(operational_vls=1)
        for side in (0, 1, 0, 1):
            self.send(LinkPacket.build(fccl=limit), side)
        for _ in range(sent):
            self.send(data_packet(dlid=1, slid=2), 1)
        return self

    def idle(self, count, fctbs, limit):
        for _ in range(count):
            self.send(LinkPacket.build(fccl=limit), 0, 100 * US)
            self.send(LinkPacket.build(fctbs=fctbs, fccl=limit), 1, 100 * US)
        return self


def findings_in(records):
    (checker := CaptureChecker()).follow(records)
    return [each for _, each in checker.findings]
