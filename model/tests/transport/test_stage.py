"""The stage `transport`, on devices made of the golden host: right, or wrong in one way."""

from dataclasses import replace

import pytest

from ibgold.rdma.responder import Responder
from ibgold.wire.opcodes import ATOMICS, Operation
from ibgold.wire.transport import ACK, AETH, RETH
from support.rdma_devices import run_stage, table
from support.suite import findings, names

RESPONDER, REQUESTER = table(lid=2), table(lid=2, role="requester")


@pytest.mark.parametrize(
    ("keys", "passes"),
    [
        ({"role": "both"}, 19),
        ({"role": "both", "service_id": 5, "connects": True}, 21),
        ({"link": "rocev2", "role": "both", "service_id": 5}, 22),
        ({"link": "rocev2-ip", "role": "requester", "mtu": 512}, 7),
        ({"lid": 2, "operations": ("send",), "memory": None}, 5),
        ({"lid": 2, "operations": ("read",)}, 4),
        ({"lid": 2, "operations": ("atomic",)}, 3),
        ({"lid": 2, "role": "requester", "service": "UC"}, 1),
    ],
    ids=str,
)
def test_the_golden_host_passes_and_so_does_the_pcap_of_its_run(ibgold, tmp_path, keys, passes):
    verdict = run_stage(table(**keys), out=tmp_path)
    assert (findings(verdict), len(names(verdict, "pass"))) == ([], passes)
    document = ibgold("check", "packets.pcap", "--json").json
    assert [each for each in document["findings"] if each["severity"] == "violation"] == []


@pytest.mark.parametrize("seed", range(1, 9))
def test_it_passes_on_other_seeds(seed):
    verdict = run_stage(table(link="rocev2", role="both"), seed=seed)
    assert findings(verdict) == []


def responder(**methods):
    """The golden responder, with some methods replaced. Each is given the right one first."""

    def change(qp):
        for name, method in methods.items():
            right = getattr(qp.responder, name)
            setattr(
                qp.responder, name, lambda *given, m=method, r=right: m(qp.responder, r, *given)
            )

    return change


def sending(edit, operation=None):
    """The golden queue pair, with each packet of one kind passed through `edit`."""

    def change(qp):
        right = qp.transmit

        def transmit(now):
            packet = right(now)
            is_chosen = packet and operation in (None, packet.meaning.operation)
            return edit(packet) if is_chosen else packet

        qp.transmit = transmit

    return change


def receiving(edit):
    """`edit` may give None, to lose the packet."""

    def change(qp):
        right = qp.receive
        qp.receive = lambda packet, now: (it := edit(packet)) and right(it, now)

    return change


def with_header(packet, kind, **fields):
    headers = (it.replace(**fields) if isinstance(it, kind) else it for it in packet.headers)
    return replace(packet, headers=tuple(headers))


def syndrome(packet):
    return packet.header(AETH).syndrome if packet.header(AETH) else None


def takes_any_psn(self, right, packet, psn):
    self.expected, self.message = psn, None
    if packet.meaning.is_first:
        self.receive(packet)


def writes_again(self, right, packet, psn):
    if packet.bth.opcode == 0x0A and packet.payload:
        reth = packet.header(RETH)
        self.owner.regions[reth.r_key].write(reth.va, packet.payload)
    right(packet, psn)


def adds_again(self, right, packet, psn):
    (self.atomic if packet.meaning.operation in ATOMICS else right)(packet, psn)


def one_psn_for_a_read(self, right, packet, psn):
    right(packet, psn)
    return 1


def writes_the_pad(self, right, packet, psn):
    count = right(packet, psn)
    if packet.bth.opcode == 0x0A and (reth := packet.header(RETH)).dma_len % 4:
        self.owner.regions[reth.r_key].write(reth.va + reth.dma_len, bytes(-reth.dma_len % 4))
    return count


def address_stays(self, right, packet, psn):
    count = right(packet, psn)
    if self.message and self.message.region:
        self.message.address -= len(packet.payload)
    return count


def any_key(self, right, r_key, *rest):
    return right(next(iter(self.owner.regions)), *rest)


def only_the_start(self, right, r_key, address, length, access):
    return right(r_key, address, min(length, 1), access)


def naks_each(self, right, packet, psn):
    self.has_naked = False
    right(packet, psn)


def never_wraps(self, right, packet):
    if self.expected == 2**24:
        self.expected += 2**20
    right(packet)


ACKS, READS = Operation.ACKNOWLEDGE, Operation.READ_RESPONSE
RESPONDER_FAULTS = {
    "an ACK has the next PSN": (
        "rc.psn",
        sending(lambda it: it.edit(psn=(it.bth.psn + 1) % 2**24), ACKS),
    ),
    "it takes any PSN": ("rc.psn", responder(out_of_sequence=takes_any_psn)),
    "a Read takes one PSN": ("rc.psn", responder(execute=one_psn_for_a_read)),
    "the PSN does not wrap": ("rc.psn", responder(receive=never_wraps)),
    "it never acknowledges": ("rc.no-ack", responder(acknowledge=lambda *_: None)),
    "it ignores a duplicate": ("rc.no-ack", responder(duplicate=lambda *_: None)),
    "an ACK goes to its own QP": ("rc.header", sending(lambda it: it.edit(dest_qp=0x42))),
    "an ACK has another P_Key": ("rc.header", sending(lambda it: it.edit(p_key=0x8001))),
    "an ACK has a reserved syndrome": (
        "rc.header",
        sending(lambda it: with_header(it, AETH, syndrome=0x5F), ACKS),
    ),
    "an ACK has a payload": ("rc.length", sending(lambda it: replace(it, payload=b"1234"), ACKS)),
    "a Read's Last is filled to a word": (
        "rc.length",
        sending(lambda it: replace(it, payload=it.payload + bytes(-len(it.payload) % 4)), READS),
    ),
    "a Read's response has another MTU": (
        "rc.length",
        lambda qp: setattr(
            qp.responder, "read", Responder(replace(qp.settings, mtu=512), qp.responder.owner).read
        ),
    ),
    "a Read's First is a Middle": (
        "rc.opcode-order",
        sending(
            lambda it: replace(it.edit(opcode=0x0E), headers=()) if it.bth.opcode == 0x0D else it
        ),
    ),
    "a Read's Middle is a First": (
        "rc.opcode-order",
        sending(
            lambda it: (
                replace(it.edit(opcode=0x0D), headers=(AETH(syndrome=ACK),))
                if it.bth.opcode == 0x0E
                else it
            )
        ),
    ),
    "it executes a duplicate Write": ("rc.data", responder(duplicate=writes_again)),
    "it writes the pad": ("rc.data", responder(execute=writes_the_pad)),
    "the address does not advance": ("rc.data", responder(execute=address_stays)),
    "it executes a duplicate atomic": ("rc.atomic", responder(duplicate=adds_again)),
    "it takes any R_Key": ("rc.access", responder(region=any_key)),
    "it checks only the start of a range": ("rc.access", responder(region=only_the_start)),
}
RESPONDER_FLAWS = {
    "it sends no NAK": ("rc.nak", responder(out_of_sequence=lambda *_: None)),
    "it sends a NAK for each packet": ("rc.nak", responder(out_of_sequence=naks_each)),
    "it refuses with another syndrome": (
        "rc.access",
        sending(lambda it: with_header(it, AETH, syndrome=0x61) if syndrome(it) == 0x62 else it),
    ),
}
REQUESTER_FAULTS = {
    "it ignores an RNR NAK, and stops": (
        "rc.retry",
        lambda qp: receiving(lambda it: qp.fail("") if (syndrome(it) or 0) >> 5 == 1 else it)(qp),
    ),
    "it takes a NAK for an ACK": (
        "rc.retry",
        receiving(lambda it: with_header(it, AETH, syndrome=ACK) if syndrome(it) == 0x60 else it),
    ),
    "a Read asks for too much": (
        "rc.psn",
        sending(lambda it: with_header(it, RETH, dma_len=1000), Operation.READ),
    ),
}


@pytest.mark.parametrize("name", [*RESPONDER_FAULTS, *REQUESTER_FAULTS])
def test_a_planted_fault_is_named(name):
    rule, change = (RESPONDER_FAULTS | REQUESTER_FAULTS)[name]
    verdict = run_stage(RESPONDER if name in RESPONDER_FAULTS else REQUESTER, change)
    first = findings(verdict)[0]
    assert (first.rule, first.severity, verdict.passed) == (rule, "violation", False), first


@pytest.mark.parametrize("name", RESPONDER_FLAWS)
def test_a_flaw_that_a_real_peer_survives_is_only_a_warning(name):
    rule, change = RESPONDER_FLAWS[name]
    verdict = run_stage(RESPONDER, change)
    assert {(each.rule, each.severity) for each in findings(verdict)} == {(rule, "warning")}


def test_acks_that_nobody_asked_for_are_legal():
    change = receiving(lambda it: it.edit(ack_req=1))
    assert findings(run_stage(RESPONDER, change)) == []


def test_a_read_that_resumes_with_a_middle_is_legal():
    """Linux answers so."""

    def resumes(self, right, packet, psn):
        count = len(self.outbox)
        right(packet, psn)
        is_rest = packet.bth.opcode == 0x0C and psn not in self.starts
        if is_rest and (first := self.outbox[count]).bth.opcode in (0x0D, 0x10):
            is_last = first.bth.opcode == 0x10
            edited = first.edit(opcode=0x0F if is_last else 0x0E)
            self.outbox[count] = replace(edited, headers=first.headers * is_last)

    def remembers(self, right, packet, psn):
        self.starts = {*getattr(self, "starts", ()), psn}
        return right(packet, psn)

    assert findings(run_stage(RESPONDER, responder(duplicate=resumes, execute=remembers))) == []
