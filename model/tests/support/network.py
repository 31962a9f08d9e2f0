"""Two golden hosts on one cable, and what `ibgold check` says of the packets between them."""

from ibgold.check.offline.checker import CaptureChecker
from ibgold.check.record import Form, Record, Tap
from ibgold.rdma import RdmaHost
from ibgold.wire import roce

ADDRESSES = {"infiniband": (1, 2), "roce": ("192.0.2.1", "192.0.2.2")}
STEP = 1000  # ns, for each packet


class Network:
    """The tap is on the cable, so it sees what each host's own faults have done on the way out."""

    def __init__(self, link="infiniband"):
        self.hosts = self.a, self.b = [RdmaHost(each) for each in ADDRESSES[link]]
        self.records, self.now = [], STEP
        self.tap = Tap(form=Form.ROCE if link == "roce" else Form.PACKET)
        self.change = lambda data: data  # None loses the packet, before the tap

    def pair(self, service="RC", psns=(100, 200), **settings):
        first, second = (host.create_qp(service, **settings) for host in self.hosts)
        first.connect(self.b.address, second.qpn, send_psn=psns[0], receive_psn=psns[1])
        second.connect(self.a.address, first.qpn, send_psn=psns[1], receive_psn=psns[0])
        return first, second

    def step(self):
        """Each host sends one packet. False if there is nothing to send, or to wait for."""
        sent = [host.transmit() for host in self.hosts]
        deadlines = [host.deadline for host in self.hosts if host.deadline is not None]
        if not (any(sent) or deadlines):
            return False
        self.now = self.now + STEP if any(sent) else max(self.now, min(deadlines))
        for host in self.hosts:
            host.advance(self.now)
        for data, receiver in zip(sent, self.hosts[::-1], strict=True):
            if data := data and self.change(data):
                if self.tap.form is Form.PACKET or roce.locate(data):  # not ARP
                    number = len(self.records) + 1
                    self.records.append(Record(data, "", number, self.now, self.tap))
                receiver.receive(data)
        return True

    def run(self, done=bool):
        for _ in range(1_000_000):
            if done() or not self.step():
                return self
        raise AssertionError("the hosts never fall silent")


def checked(records, **options):
    (checker := CaptureChecker(**options)).follow(records)
    return checker


def serious(records, **options):
    """The packet, rule and severity of each finding that is more than a note."""
    found = checked(records, **options).findings
    return [(at.number, it.rule, str(it.severity)) for at, it in found if it.severity != "note"]
