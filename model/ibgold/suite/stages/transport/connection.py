"""The connection that each test of the stage makes, and what is said when it stalls."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NoReturn

from ibgold.check.finding import Finding, finding
from ibgold.check.record import Record
from ibgold.check.rule import RULES, Rule, Severity
from ibgold.check.transport import rules
from ibgold.config.transport import Transport
from ibgold.dut.scoreboard import Mismatch
from ibgold.host.host import Host
from ibgold.host.sweep import BringUpError
from ibgold.rdma import Faults, QPState, WorkRequest, WorkStatus
from ibgold.rdma.packet import TransportPacket
from ibgold.report.results import NotChecked
from ibgold.report.words import duration
from ibgold.suite.context import LID, NotRun, TestContext
from ibgold.wire.headers import DEFAULT_P_KEY
from ibgold.wire.opcodes import RESPONSES
from ibgold.wire.psn import PSN_MASK
from ibgold.wire.transport import AETH, NAK_REMOTE_ACCESS_ERROR

Choice = Callable[[TransportPacket], bool]

BEFORE_THE_WRAP = PSN_MASK - 2  # the PSN that the host asks for, where the CM lets it choose
_NEAR_THE_WRAP = 16
_HOST_TRIES = 8
_SILENT = (
    "The device has sent nothing to the host. Compare the addresses and queue pairs in "
    "[transport] with its own, and look at `start`, the reset and `first_byte` in [dut]."
)


def never(packet: TransportPacket) -> bool:
    return False


def always(packet: TransportPacket) -> bool:
    return True


def is_request(packet: TransportPacket) -> bool:
    return packet.meaning.service != "UD" and not is_response(packet)


def is_response(packet: TransportPacket) -> bool:
    return packet.meaning.operation in RESPONSES


def once(choice: Choice) -> Choice:
    chosen: list[TransportPacket] = []

    def first(packet: TransportPacket) -> bool:
        if chosen or not choice(packet):
            return False
        chosen.append(packet)
        return True

    return first


class Cable(Faults):
    """Besides the random faults, it loses what a test chooses, and keeps what the device sends."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.loses_in: Choice = never  # on the way to the host
        self.loses_out: Choice = never
        self.turns_down: Callable[[TransportPacket, bool], int | None] = super().pretend
        self.seen: list[TransportPacket] = []
        self.times: list[int] = []  # of each in `seen`
        self.sent: list[TransportPacket] = []  # by the host, lost or not
        self.now: Callable[[], int] = int

    def cross(self, packet: TransportPacket, *, inbound: bool) -> list[TransportPacket]:
        (self.seen if inbound else self.sent).append(packet)
        self.times += [self.now()] * inbound
        if (self.loses_in if inbound else self.loses_out)(packet):
            self.lost += 1
            return []
        return super().cross(packet, inbound=inbound)

    def pretend(self, packet: TransportPacket, needs_buffer: bool) -> int | None:
        return self.turns_down(packet, needs_buffer)


def table_of(t: TestContext) -> Transport:
    assert t.config.transport
    return t.config.transport


def unseen(t: TestContext) -> Iterator[NotChecked]:
    """What no test of the stage can show of this device."""
    table = table_of(t)
    blind = [
        it
        for it in table.operations
        if it == "send" or (it == "write" and "read" not in table.operations)
    ]
    if table.is_responder and blind:
        kinds = " and ".join(f"{each.title()}s" for each in blind)
        yield NotChecked(
            [rules.DATA.id], f"the data of the host's {kinds}, which cannot be read back"
        )
    if table.is_requester:
        yield NotChecked([], "that the device sends the right data; only its retries were compared")
    for key, applies in (("psn", table.is_requester), ("host_psn", table.is_responder)):
        is_given = table.qpn is not None
        if applies and is_given and getattr(table, key) < PSN_MASK - _NEAR_THE_WRAP:
            yield NotChecked(
                [rules.PSN.id], f"the wrap of the PSN, since {key} is not just below it"
            )
    if table.is_responder and table.service_id is not None:
        yield NotChecked([rules.PSN.id], "the wrap of the host's PSN, which the device chooses")


class Connection:
    """The host's queue pair, set up as [transport] says. `open` brings the device to it."""

    def __init__(self, t: TestContext) -> None:
        self.t, self.table, self.host = t, table_of(t), t.rdma
        table, reply_time = self.table, round(t.timeout * t.backend.clock_ns)
        self.peer = table.ip if table.is_roce else table.lid or LID
        self.ack_timeout = round(1000 * table.ack_timeout_us)
        # Long enough for all the host's retries, and for several of the device's.
        self.patience = reply_time * 5 // 4 + 4 * self.ack_timeout * table.is_requester
        self.host.faults = self.cable = Cable(seed=t.random.getrandbits(32))
        self.cable.now = t.now
        self.qp = self.host.create_qp(
            table.service,
            qpn=table.host_qpn,
            mtu=table.mtu,
            p_key=table.p_key,
            timeout=max(reply_time // _HOST_TRIES, 1),
            reads=table.reads,
            window=8,
        )
        if memory := table.host_memory:
            self.host.register(memory.size, address=memory.address, r_key=memory.r_key)
        t.on_warning = self._warned

    async def bring_up(self) -> None:
        """Get the link ready for data."""
        t, table = self.t, self.table
        if table.qpn is not None:
            psns = {"send_psn": table.host_psn, "receive_psn": table.psn}
            self.qp.connect(self.peer, table.qpn, **psns)
        elif table.connects and table.service_id is not None:
            self.host.listen(self.qp, table.service_id, receive_psn=BEFORE_THE_WRAP)
        if not table.is_roce and table.lid is None:
            try:
                await t.bring_up(Host(lid=LID, p_keys=[*{DEFAULT_P_KEY: 0, table.p_key: 0}]))
            except BringUpError as error:
                raise NotRun(f"the port does not reach Active: {error}") from None
        for number, packet in enumerate(table.set_up):
            if number:
                await t.within(self.qp.settings.timeout)
            t.send(bytes.fromhex(packet))
        t.step = ""
        t.backend.set_start(True)

    async def open(self) -> None:
        await self.bring_up()
        if self.table.service_id is not None and not self.table.connects:
            self.host.connect(
                self.qp, self.peer, self.table.service_id, receive_psn=BEFORE_THE_WRAP
            )
        awaited = "a REQ" if self.table.connects else "an answer to its REQ"
        await self.wait(lambda: self.qp.state is QPState.RTS, rules.CM_NO_REPLY, awaited)

    async def wait(self, done: Callable[[], object], rule: Rule, awaited: str) -> None:
        """For as long as the connection moves. `rule` is blamed if nothing better explains it."""
        qp = self.qp

        def progress() -> tuple[object, ...]:
            own = qp.responder.expected if qp.requester.is_idle else None
            return qp.state, qp.requester.oldest, own

        while not done():
            before = progress()
            has_moved = await self.t.within(self.patience, lambda: done() or progress() != before)  # noqa: B023
            if not done() and (qp.state is QPState.ERROR or not has_moved):
                self.stalled(rule, awaited)

    async def complete(self, *works: WorkRequest) -> None:
        """Wait for requests that are right, and that the device must therefore execute."""
        await self.wait(lambda: all(each.status for each in works), rules.NO_ACK, "a response")
        if any(each.status is not WorkStatus.SUCCESS for each in works):
            self.stalled(rules.NO_ACK, "a response")

    def inject(self, packet: TransportPacket) -> None:
        """Send a packet that the host's queue pair knows nothing of."""
        self.host.link.send(packet)

    def fail(self, rule: Rule, message: str, record: Record | None = None) -> NoReturn:
        self._fail(record, finding(rule, message))

    def stalled(self, rule: Rule, awaited: str) -> NoReturn:
        """The bench misses no packet, so what the monitor only suspects is certain here."""
        assert self.t.watched
        error, refusal = self.qp.error, self._refusal()
        if error.startswith("it refused"):
            is_access = any(
                (aeth := it.header(AETH)) and aeth.syndrome == NAK_REMOTE_ACCESS_ERROR
                for it in self.cable.sent[-1:]
            )
            cause = "Compare the request with host_memory in [transport]." if is_access else None
            self._fail(None, finding(rules.NAK, f"The host{error[2:]}.", cause=cause))
        if refusal:
            self._fail(None, refusal)
        for record, found in self.t.watched.finish():
            if found.severity != Severity.NOTE:
                self._fail(record, found)
        message = f"The host waited {duration(self.patience)} for {awaited}, in vain."
        if error:
            message = f"The host waited for {awaited}, and gave up: {error}."
        self._fail(None, finding(rule, message, cause=None if self.cable.seen else _SILENT))

    def _refusal(self) -> Finding | None:
        """The device has turned down a request that was right."""
        error = self.qp.error
        if not error.startswith(("the peer answered", "the peer kept")):
            return None
        cause = "Compare `memory`, `operations` and `mtu` in [transport] with the device."
        if "sequence" in error:
            cause = "The PSN that the device expects must follow each packet, and wrap at 24 bits."
            cause += " A Read takes one for each packet of its response. Look at host_psn too."
        return finding(rules.NAK, f"The host's request was right, and {error}.", cause=cause)

    def _warned(self, found: Finding) -> Finding:
        """The device has no other peer here, so a packet that the host drops is a fault."""
        is_certain = found.rule in (rules.HEADER.id, rules.MISMATCH.id)
        return _certain(found) if is_certain else found

    def _fail(self, record: Record | None, found: Finding) -> NoReturn:
        assert self.t.watched
        record = record or self.t.watched.last or Record(b"", number=0)
        self.t.scoreboard.judge([(record, _certain(found))])
        if not self.t.scoreboard.is_judging:
            raise Mismatch(found.message)
        raise NotRun(f"it could not go on after {found.rule}")


def _certain(found: Finding) -> Finding:
    """Without the doubt that a capture would leave."""
    is_plain = found.cause.startswith(RULES[found.rule].cause)
    cause = RULES[found.rule].cause if is_plain else found.cause.partition(" Or ")[0]
    return replace(found, severity=Severity.VIOLATION, cause=cause)


async def connected(t: TestContext) -> Connection:
    await (connection := Connection(t)).open()
    return connection
