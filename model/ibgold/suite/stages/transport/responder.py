"""The device as a responder. The monitor judges each response; these tests judge what it did."""

from collections.abc import Callable

from ibgold.check.transport import rules
from ibgold.config.transport import Memory
from ibgold.rdma import WorkRequest, WorkStatus
from ibgold.rdma.packet import TransportPacket
from ibgold.suite.context import TestContext
from ibgold.suite.registry import test
from ibgold.suite.stages.transport.connection import (
    Connection,
    is_request,
    is_response,
    never,
    once,
    table_of,
)
from ibgold.wire.opcodes import Operation, opcode_of
from ibgold.wire.psn import PSN_MASK
from ibgold.wire.transport import AETH, ATOMIC_SIZE, NAK_SEQUENCE_ERROR, RETH, is_ack

_MOST_USED = 1 << 16  # bytes of the device's region
_NO_REAL_PEER = "No real peer sends such a request."


class Responder(Connection):
    """It keeps what the device's memory must hold. Bytes that it has never written are unknown."""

    def __init__(self, t: TestContext, *needed: str) -> None:
        table = table_of(t)
        t.skip_unless(table.is_responder, "[transport] has the role requester")
        t.skip_unless(table.service == "RC", "a UC responder answers nothing that could be judged")
        if needed and not set(needed) & set(table.operations):
            t.skip_unless(False, f"[transport] has no {' or '.join(needed)} in its operations")
        super().__init__(t)
        self.memory = table.memory or Memory()
        self.size = min(self.memory.size, _MOST_USED)
        self.known: dict[int, int] = {}  # each offset with its byte

    def serves(self, operation: str) -> bool:
        return operation in self.table.operations

    def sizes(self) -> list[int]:
        """Each pad, and each way in which a message can end."""
        mtu = self.qp.settings.mtu
        sizes = 4, 1, 2, 3, 13, mtu - 1, mtu, mtu + 1, 2 * mtu, 3 * mtu + 6, 0
        return [each for each in sizes if each <= self.size]

    def write(self, at: int, size: int) -> WorkRequest:
        data = self.t.random.randbytes(size)
        self.known.update(enumerate(data, at))
        return self.qp.write(data, self.memory.address + at, self.memory.r_key)

    def read(self, at: int, size: int) -> WorkRequest:
        return self.qp.read(size, self.memory.address + at, self.memory.r_key)

    def any_request(self, size: int = 8) -> WorkRequest:
        """Of the simplest kind that the device serves."""
        if self.serves("write"):
            return self.write(0, min(size, self.size))
        if self.serves("send"):
            return self.qp.send(self.t.random.randbytes(size))
        return self.read(0, 8) if self.serves("read") else self.add(0)

    def add(self, value: int) -> WorkRequest:
        return self.qp.fetch_add(value, self.word, self.memory.r_key)

    @property
    def word(self) -> int:
        """The address of the last whole word that the tests use."""
        return (self.memory.address + self.size) // ATOMIC_SIZE * ATOMIC_SIZE - ATOMIC_SIZE

    async def compare(self, at: int, size: int, after: str = "") -> None:
        """Read, if the device can. What comes back for the first time is learnt."""
        if not self.serves("read"):
            return
        await self.complete(work := self.read(at, size))
        for offset, byte in enumerate(work.data, at):
            if (right := self.known.setdefault(offset, byte)) != byte:
                address = self.memory.address + offset
                message = (
                    f"The byte at 0x{address:X} reads 0x{byte:02X}, and should be 0x{right:02X}."
                )
                self.fail(rules.DATA, f"{message}\nThe Read was of {size} bytes{after}.")

    @property
    def last_request(self) -> TransportPacket:
        return next(filter(is_request, reversed(self.cable.sent)))

    def responses(self, count: int) -> list[TransportPacket]:
        return list(filter(is_response, self.cable.seen[count:]))

    async def answer_to(self, packet: TransportPacket) -> TransportPacket | None:
        """Send a packet that the host's queue pair knows nothing of, and wait for a response."""
        count, self.cable.loses_in = len(self.cable.seen), is_response
        self.inject(packet)
        await self.t.within(self.qp.settings.timeout * 4, lambda: self.responses(count))
        self.cable.loses_in = never
        return next(iter(self.responses(count)), None)


async def _responder(t: TestContext, *needed: str) -> Responder:
    await (r := Responder(t, *needed)).open()
    return r


def _is_ack(packet: TransportPacket | None) -> bool:
    return bool(packet and (not (aeth := packet.header(AETH)) or is_ack(aeth.syndrome)))


@test("transport")
async def responder_takes_writes(t: TestContext) -> None:
    r = await _responder(t, "write")
    span = min(r.size, max(r.sizes()) + 24)
    await r.complete(r.write(0, span))
    for size in r.sizes():
        at = t.random.randrange(min(span - size, 16) + 1)
        await r.complete(r.write(at, size))
        await r.compare(0, min(span, at + size + 8), f", after a Write of {size} at offset {at}")
    await r.complete(*(r.write(r.size - size, size) for size in r.sizes()[:6]))
    await r.compare(r.size - 8, 8, ", after Writes that end with the region")


@test("transport")
async def responder_answers_reads(t: TestContext) -> None:
    r = await _responder(t, "read")
    span = min(r.size, max(r.sizes()) + 16)
    if r.serves("write"):
        await r.complete(r.write(0, span))
    await r.compare(0, span)
    for size in r.sizes():
        await r.compare(t.random.randrange(min(span - size, 16) + 1), size)
    await r.complete(*(r.read(0, size) for size in r.sizes()[-4:]), r.any_request())


@test("transport")
async def responder_takes_sends(t: TestContext) -> None:
    r = await _responder(t, "send")
    for size in r.sizes():
        await r.complete(r.qp.send(t.random.randbytes(size)))


@test("transport")
async def responder_executes_atomics(t: TestContext) -> None:
    r = await _responder(t, "atomic")
    await r.complete(first := r.add(0))
    value = first.original or 0
    steps = [("swap", 0xFFFF_FFFF), ("add", 1), ("miss", 5), ("add", (1 << 64) - 2), ("add", 0)]
    for kind, operand in steps:
        compare = value ^ (1 << 63) * (kind == "miss")
        work = (
            r.add(operand)
            if kind == "add"
            else r.qp.compare_swap(compare, operand, r.word, r.memory.r_key)
        )
        await r.complete(work)
        if work.original != value:
            answer = f"this {work.operation.value} gives 0x{work.original:X}"
            r.fail(rules.DATA, f"The word was 0x{value:X}, and {answer}.")
        value = {"swap": operand, "add": (value + operand) % (1 << 64), "miss": value}[kind]


@test("transport")
async def responder_naks_a_gap(t: TestContext) -> None:
    r = await _responder(t, "write", "send")
    await r.complete(r.any_request())
    for place in range(2):  # the first packet of a message, and a later one
        lost, count = r.qp.requester.next + place & PSN_MASK, len(r.cable.seen)
        r.cable.loses_out = once(lambda it: is_request(it) and it.bth.psn == lost)  # noqa: B023
        await r.complete(*(r.any_request(size) for size in (2 * r.table.mtu + 4, 8, 8)))
        naks = [
            each.bth.psn
            for each in r.responses(count)
            if (aeth := each.header(AETH)) and aeth.syndrome == NAK_SEQUENCE_ERROR
        ]
        slow = "The requester recovers, but later and with fewer retries left."
        message = f"PSN {lost} was lost, and the packets behind it"
        t.expect(naks, rules.NAK, f"{message} drew no NAK.", only_warn=slow)
        t.expect(len(naks) < 2, rules.NAK, f"{message} drew {len(naks)} NAKs.", only_warn=slow)
        message = f"PSN {lost} was lost, and the NAK asks for PSN {min(naks, default=0)}."
        t.expect(set(naks) <= {lost}, rules.NAK, message, only_warn=slow)
        await r.compare(0, min(r.size, 2 * r.table.mtu + 4), ", after a packet was lost")


@test("transport")
async def responder_acknowledges_a_duplicate(t: TestContext) -> None:
    r = await _responder(t, "write", "send")
    r.cable.loses_in = once(is_response)
    await r.complete(r.any_request())
    old = r.last_request
    await r.complete(r.any_request())
    if not _is_ack(await r.answer_to(old)):
        r.fail(rules.NO_ACK, f"A duplicate of the {old} is not answered with an ACK.")
    await r.compare(0, 8, ", after a duplicate of an older Write")
    await r.complete(r.any_request())


@test("transport")
async def responder_repeats_a_read(t: TestContext) -> None:
    r = await _responder(t, "read")
    size = min(r.size, 2 * r.table.mtu + 9)
    if r.serves("write"):
        await r.complete(r.write(0, size))
    await r.compare(0, size)
    for place in range(-(-size // r.table.mtu)):
        lost = r.qp.requester.next + place & PSN_MASK
        r.cable.loses_in = once(lambda it: is_response(it) and it.bth.psn == lost)  # noqa: B023
        await r.compare(0, size, f", and was asked again from packet {place + 1} of its response")
    await r.complete(r.any_request())


@test("transport")
async def responder_executes_an_atomic_once(t: TestContext) -> None:
    r = await _responder(t, "atomic")
    r.cable.loses_in = once(is_response)
    await r.complete(first := r.add(1))
    await r.complete(second := r.add(0))
    if second.original != ((first.original or 0) + 1) % (1 << 64):
        values = f"from 0x{first.original:X} to 0x{second.original:X}"
        r.fail(rules.ATOMIC, f"A Fetch Add of 1 was sent twice, and the word went {values}.")


@test("transport")
async def responder_protects_its_memory(t: TestContext) -> None:
    r = await _responder(t, "write", "read")
    start, key, end = r.memory.address, r.memory.r_key, r.memory.address + r.memory.size
    faults = [("a wrong R_Key", start, key ^ 0x100)]
    faults += [("its end past the region", end - 4, key)] * (end + 4 <= 1 << 64)
    faults += [("its start before the region", start - 4, key)] * (start >= 4)
    posts: dict[str, Callable[[int, int], WorkRequest]] = {
        "write": lambda address, r_key: r.qp.write(bytes(8), address, r_key),
        "read": lambda address, r_key: r.qp.read(8, address, r_key),
    }
    cases = [(kind, *fault) for kind in posts if r.serves(kind) for fault in faults]
    for number, (kind, fault, address, r_key) in enumerate(cases):
        if number:  # a refusal ends the connection
            await t.begin()
            r = await _responder(t)
        await r.complete(r.any_request())
        work = posts[kind](address, r_key)
        await t.within(r.patience, lambda: work.status)  # noqa: B023
        request = f"A {kind.title()} with {fault}"
        if work.status is WorkStatus.SUCCESS:
            r.fail(rules.ACCESS, f"{request} is accepted.")
        t.expect(
            work.status is WorkStatus.REM_ACCESS_ERR,
            rules.ACCESS,
            f"{request} gets no NAK for a remote access error.",
            only_warn="Memory is safe, but the program is told a wrong reason.",
        )
        r.qp.fail("the test is over")
        t.forget_connections()


@test("transport")
async def responder_refuses_an_invalid_write(t: TestContext) -> None:
    r = await _responder(t, "write")
    reth = RETH(va=r.memory.address, r_key=r.memory.r_key, dma_len=4)
    cases = {
        "A Write Last with no First": (opcode_of(Operation.WRITE, is_first=False), []),
        "A Write Only that is longer than its DMALen": (opcode_of(Operation.WRITE), [reth]),
    }
    for number, (request, (opcode, headers)) in enumerate(cases.items()):
        if number:
            await t.begin()
            r = await _responder(t)
        await r.complete(r.any_request())
        psn = r.qp.requester.next
        packet = r.qp.settings.packet(opcode, psn, *headers, payload=bytes(8), ack_req=True)
        is_taken = _is_ack(await r.answer_to(packet))
        t.expect(not is_taken, rules.NAK, f"{request} is acknowledged.", only_warn=_NO_REAL_PEER)
        t.forget_connections()


@test("transport")
async def responder_ignores_another_queue_pair(t: TestContext) -> None:
    r = await _responder(t, "write", "send")
    await r.complete(r.any_request())
    stray = r.last_request.edit(psn=r.qp.requester.next & PSN_MASK)
    stray = stray.edit(dest_qp=stray.bth.dest_qp ^ 0x40_0000)
    with t.unjudged():
        answer = await r.answer_to(stray)
    t.forget_connections()
    t.expect(
        not answer,
        rules.HEADER,
        f"A request for QP 0x{stray.bth.dest_qp:X} is answered.",
        only_warn="It matters only beside a second connection, or the remains of an old one.",
    )


@test("transport")
async def random_requests_on_a_lossy_cable(t: TestContext) -> None:
    r, rng = await _responder(t), t.random
    r.cable.lose = r.cable.duplicate = r.cable.reorder = 0.03
    span = min(r.size, 4 * r.table.mtu)
    for _ in range(6):
        works = []
        for kind in rng.choices(r.table.operations, k=5):
            size = rng.choice([rng.randrange(9), rng.randrange(span + 1)])
            at = rng.randrange(span - size + 1)
            if kind == "atomic":
                works.append(r.add(0))
            elif kind == "send":
                works.append(r.qp.send(rng.randbytes(size)))
            else:
                works.append(r.write(at, size) if kind == "write" else r.read(at, size))
        await r.complete(*works)
        await r.compare(0, span, ", on a cable that loses, repeats and reorders packets")
    r.cable.lose = r.cable.duplicate = r.cable.reorder = 0
