"""What a test of the suite works with: the link partner, and the steps that many tests share."""

import contextlib
import random
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn, TypeVar

from ibgold.check.finding import Finding, downgrade_to_warning, finding
from ibgold.check.packet.headers import wrong_field
from ibgold.check.record import Found, Record
from ibgold.check.rule import Rule
from ibgold.check.sma import rules
from ibgold.check.sma.echo import subject
from ibgold.check.sma.expectation import DONT_CARE
from ibgold.check.sma.port_model import PortModel
from ibgold.config.file import Config
from ibgold.dut.backend import Backend
from ibgold.dut.features import Feature
from ibgold.dut.lanes import Lanes
from ibgold.dut.partner import Partner
from ibgold.dut.scoreboard import Mismatch, Scoreboard
from ibgold.mad.attributes import (
    P_KEYS_PER_BLOCK,
    Attribute,
    NodeInfo,
    PKeyTable,
    PortInfo,
    PortState,
)
from ibgold.mad.datagram import Status, show_status
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SM_LID, subn_get, subn_set
from ibgold.report.words import duration
from ibgold.signals.stream import Frame
from ibgold.suite.coverage import Coverage
from ibgold.suite.options import Option
from ibgold.suite.scoreboard import SuiteScoreboard
from ibgold.wire.headers import UNICAST_LIDS
from ibgold.wire.layout import Layout
from ibgold.wire.link_packet import FlowControl, LinkPacket

A = TypeVar("A", bound=Attribute)
Need = Feature | Option

LID = 0x48
KEY = 0x0123_4567_89AB_CDEF
_FIRST_TID = 0x1000
_TRANSCRIPT_SIZE = 48
_RETRAIN_CLOCKS = 1000


class NotRun(Exception):  # noqa: N818 - a result, not an error
    """The device's ports, capabilities or timers rule this test out. The message says how."""

    def __init__(self, reason: str, option: Option | None = None) -> None:
        super().__init__(reason)
        self.option = option


def is_ok(reply: Packet | None) -> bool:
    return bool(reply and reply.mad and reply.mad.status == Status.OK)


class TestContext(Partner):
    """The scoreboard judges every packet, so a test mostly says what to send."""

    __test__ = False  # for pytest, which collects classes by this name
    scoreboard: SuiteScoreboard

    def __init__(self, backend: Backend, config: Config) -> None:
        super().__init__(backend, config)
        self.backend, self.now = backend, backend.now
        self.coverage, self.random = Coverage(), random.Random()
        self.absent: set[Option] = set()
        self.name, self.seed, self.steps = "", 0, list[int]()  # `steps` is of a random sequence
        self.step = ""  # the last request sent
        self.transcript: deque[tuple[int, bool, Frame]] = deque(maxlen=_TRANSCRIPT_SIZE)
        self.updates: list[tuple[int, FlowControl]] = []  # the device's link packets, and when
        self.last_expectation = DONT_CARE
        self.has_answered = False  # with anything that looks like an SMP, since the run began
        self._tid = _FIRST_TID
        # The test may know better than the monitor of connections how grave a warning is.
        self.on_warning: Callable[[Finding], Finding] = lambda found: found

    @property
    def port_model(self) -> PortModel:
        return self.scoreboard.conversation.port_model

    @property
    def node(self) -> NodeInfo:
        """As the device showed it."""
        return self.port_model.node or NodeInfo()

    @property
    def info(self) -> PortInfo:
        """As the device last showed it."""
        return self.port_model.port or PortInfo()

    @property
    def port_number(self) -> int:
        """The port under test, which is the one that the cable is plugged into."""
        return self.node.local_port_num or 1

    @property
    def m_key(self) -> int:
        """The right key for a request."""
        return max(self.port_model.allowed_values["m_key"])

    @property
    def lanes(self) -> Lanes:
        self.needs(Feature.LANES)
        assert self.backend.lanes
        return self.backend.lanes

    def has(self, need: Need) -> bool:
        return self.backend.has(need) if isinstance(need, Feature) else need not in self.absent

    def needs(self, *needs: Need) -> None:
        """End the test as not run, if one of these is missing."""
        for need in (each for each in needs if not self.has(each)):
            if isinstance(need, Feature):
                raise NotRun(self.backend.lacks[need])
            raise NotRun(need.value.reason, need)

    def skip_unless(self, condition: object, reason: str) -> None:
        if not condition:
            raise NotRun(reason)

    async def start(self) -> None:
        """Start the time. It does not train, since a failure there belongs to a test."""
        self.backend.start()
        if self.has(Feature.PINS):  # the first reset clears the X from the device's outputs
            await self._restart()

    def prepare(self, name: str, seed: int, steps: Iterable[int] = ()) -> None:
        """Make all that a test can observe the same as when that test is run alone."""
        self.name, self.seed, self.steps, self._tid = name, seed, list(steps), _FIRST_TID
        self.random.seed(f"{seed} {name}")
        self.backend.rng.seed(f"{seed} {name} clocks")
        self.scoreboard.start_test(name, self.config.waivers)
        self.coverage.hits.clear()
        self.transcript.clear()

    async def begin(self, *, train: bool = True) -> None:
        """Reset the device, and the bench with it."""
        for stream in (*self.backend.sources, *self.backend.sinks):
            stream.throttle(0)
        self.sink.has_stalled = False
        if self.has(Feature.LINK_UP) and self.has(Feature.PINS):
            self.backend.set_link(True)
        self.corrupt_in, self.port_paused, self.step = lambda frame: frame, False, "reset"
        self.scoreboard.conversation.has_pma = False
        self.tell("")
        self.coverage.restart()
        for seen in (self.received, self.frames, self.delivered, self.host_delivered, self.updates):
            seen.clear()
        self.transcript.clear()
        if self.backend.lanes:
            self.lanes.seed = self.random.getrandbits(32)
        await self._restart()
        self.seed_streams("reset")
        self._raise_failure()
        if train:
            await self.trained()

    def seed_streams(self, moment: object) -> None:
        """Restart each stream's gaps and stalls, from the seed, the test and this moment in it."""
        rng = random.Random(f"{self.seed} {self.name} {moment}")
        for stream in (*self.backend.sources, *self.backend.sinks):
            stream.seed(rng.getrandbits(32))

    @contextlib.contextmanager
    def unjudged(self) -> Iterator[None]:
        """Nothing in the block becomes a finding. A step that cannot go on raises Mismatch."""
        self.scoreboard.is_judging, self._failure = False, None
        try:
            yield
        finally:
            self.scoreboard.is_judging = True

    def forget_connections(self) -> None:
        """The test has broken them on purpose, so how they end is not judged."""
        self.watched = None

    def expect_pma(self) -> None:
        """From now until the next reset, a valid request to the PMA must be answered."""
        self.scoreboard.conversation.has_pma = True

    def expect(
        self,
        condition: object,
        rule: Rule,
        message: str,
        about: bytes | None = None,
        *,
        only_warn: str = "",
    ) -> None:
        """`about` is the packet to blame; by default, the last on the cable.

        `only_warn` is the reason why this case of a violation's rule is only a warning.
        """
        if not condition:
            self._report(finding(rule, message), about, only_warn)

    def expect_field(
        self,
        packet: Packet,
        layout: type[Layout],
        name: str,
        allowed: Sequence[int],
        rule: Rule,
        more: str = "",
        *,
        only_warn: str = "",
    ) -> None:
        """As `expect`, for one field. The finding names the first of the `allowed` values."""
        if layout.FIELDS[name].read(packet[packet.offset_of(layout) :]) not in allowed:
            found = wrong_field(rule, packet, layout, name, allowed[0], more)
            self._report(found, packet, only_warn)

    def tell(self, event: str) -> None:
        """Name what the bench has just done, for the findings that it may cause."""
        self.scoreboard.event = event

    def expect_of_link(self, condition: object, rule: Rule, message: str) -> None:
        """As `expect`, where no packet is to blame."""
        if not condition:
            self.scoreboard.on_lanes(finding(rule, message), self.now())

    async def require(self, done: Callable[[], object], rule: Rule, message: str) -> None:
        """Wait for something without which the test cannot go on."""
        if not await self.until(done):
            self.stop(rule, message)

    def stop(self, rule: Rule, message: str, about: bytes | None = None) -> NoReturn:
        """Report a finding and end the test. After a warning, the test counts as not run."""
        self._report(finding(rule, message), about)
        if not self.scoreboard.is_judging:
            raise Mismatch(message)
        raise NotRun(f"it could not go on after {rule.id}")

    def with_tid_and_key(self, packet: Packet, **fields: Any) -> Packet:
        """With a TID of its own and the right M_Key, unless `fields` say otherwise."""
        self._tid += 1
        key = {"m_key": self.m_key} if packet.smp else {}
        return packet.edit(**{"tid": self._tid, **key, **fields})

    async def send_request(self, packet: Packet, **fields: Any) -> Packet | None:
        """Send a request that the scoreboard alone will judge."""
        return await self.request(self.with_tid_and_key(packet, **fields))

    async def request_ok(self, packet: Packet, **fields: Any) -> Packet:
        """Send a request without whose success the test cannot go on."""
        packet = self.with_tid_and_key(packet, **fields)
        warnings = len(self.scoreboard.warnings)
        reply = await self.request(packet)
        if not is_ok(reply) and (explained := self.scoreboard.warnings[warnings:]):
            raise NotRun(f"it could not go on after {explained[-1][1].rule}")
        if not (reply and reply.mad):
            self.stop(rules.NO_REPLY, f"No reply came to {packet}.", packet)
        if (status := reply.mad.status) != Status.OK:
            self.stop(rules.STATUS, f"{reply} has status {show_status(status)}.", reply)
        if packet.mad and subject(reply.mad) != subject(packet.mad):
            self.stop(rules.ECHO, f"{reply} came in answer to {packet}.", reply)
        return reply

    async def send_corrupted(self, packet: Packet, symbols: str) -> None:
        """Send symbols in a packet's place. The device must treat them as a packet with EBP."""
        self.port.charge(packet)
        self.backend.send(Frame(packet, bad=True), self._to_device, symbols=symbols)
        await self.settle()

    async def get(self, kind: type[A], modifier: int = 0) -> A:
        reply = await self.request_ok(subn_get(kind, modifier))
        return kind.unpack(reply.mad.data if reply.mad else b"")

    async def set(self, attribute: Attribute, modifier: int = 0) -> None:
        await self.request_ok(subn_set(attribute, modifier))

    async def drops(self, *packets: bytes, bad: bool = False) -> None:
        """After each packet that must be dropped, the device must still answer."""
        for packet in packets:
            self.send(packet, bad=bad)
            await self.get(NodeInfo)

    async def burst_while_stalled(self, *requests: Packet) -> None:
        """Fill the device's queues. It may drop all but the first request."""
        self.sink.throttle(1)
        self.send(*(self.with_tid_and_key(it, tid=self.random.getrandbits(64)) for it in requests))
        await self.wait(200 + self.backend.clocks_for(4 * sum(map(len, requests))))
        self.sink.throttle(0)
        self.tell(f"{len(requests)} requests came while ready was low")

    async def learn(self) -> PortInfo:
        await self.get(NodeInfo)
        return await self.get(PortInfo)

    def port_info_with(self, **fields: Any) -> PortInfo:
        """The data of a Set(PortInfo) that changes only these fields.

        As a manager does, it replaces the values from a reset that no Set may carry, such as the
        LID 0xFFFF.
        """
        port = self.info
        valid = {
            "lid": port.lid if port.lid in UNICAST_LIDS else LID,
            "master_sm_lid": port.master_sm_lid if port.master_sm_lid in UNICAST_LIDS else SM_LID,
            "neighbor_mtu": min(port.neighbor_mtu, port.mtu_cap) or 1,
            "operational_vls": min(port.operational_vls, port.vl_cap),
        }
        if fields.get("m_key") and self.backend.longest_lease:
            valid["m_key_lease_period"] = self.backend.longest_lease
        return port.replace(**{"port_state": 0, "port_physical_state": 0} | valid | fields)

    async def set_port(self, **fields: Any) -> None:
        await self.shake_hands(await self.request_ok(subn_set(self.port_info_with(**fields))))

    async def try_port(self, **fields: Any) -> None:
        """A Set that may be refused, or take the link down; then see how the port stands."""
        await self.send_request(subn_set(self.port_info_with(**fields)))
        await self.shake_hands(await self.port_is_back())

    async def port_is_back(self) -> Packet:
        """Ask for PortInfo until it no longer shows Down."""
        for tries in range(4):
            if tries == 2 and self.has(Feature.LINK_UP):  # it may be waiting for a new training
                await self.drop_link(_RETRAIN_CLOCKS * self.backend.clock_ns)
            reply = await self.send_request(subn_get(PortInfo))
            if reply and reply.mad and PortInfo.unpack(reply.mad.data).port_state != PortState.DOWN:
                return reply
        self.expect(
            self.port_model.is_restarting or reply, rules.NO_REPLY, "Get(PortInfo) got no reply."
        )
        if self.has(Feature.LINK_UP):
            self.stop(rules.PORT_STATE, "The link is up again, and the port stays Down.")
        raise NotRun("the port went Down, and the bench has no way to retrain it")

    async def drop_link(self, nanoseconds: float) -> None:
        async with self.link_down():
            await self.within(nanoseconds)

    @contextlib.asynccontextmanager
    async def link_down(self) -> AsyncIterator[None]:
        """Hold link_up low while the block runs."""
        self.port_paused = True
        await self.settle()
        self.backend.set_link(False)
        start = self.now()
        yield
        self.backend.set_link(True)
        self.port_paused = False
        self.tell(f"link_up was low for {duration(self.now() - start)}")

    async def activate(self, **fields: Any) -> None:
        """Go Active with the default partition, in the fewest steps."""
        await self.learn()
        await self.set_p_keys(0xFFFF)
        await self.set_port(**{"subnet_timeout": 31} | fields)
        await self.set_port(port_state=PortState.ARMED)
        await self.set_port(port_state=PortState.ACTIVE)

    async def set_p_keys(self, *p_keys: int) -> None:
        """Write the whole table. One that cannot be written is read, as OpenSM would do."""
        for block, first in enumerate(range(0, self.node.partition_cap, P_KEYS_PER_BLOCK)):
            if self.has(Option.PARTITIONS):
                await self.set(PKeyTable(p_keys=p_keys[first : first + P_KEYS_PER_BLOCK]), block)
            else:
                await self.get(PKeyTable, block)

    def _new_scoreboard(self, options: dict[str, Any]) -> Scoreboard:
        return SuiteScoreboard(self.config.stated, **options)

    def _judge(self, found: list[Found]) -> None:
        super()._judge([(record, self.on_warning(each)) for record, each in found])

    def _end_connections(self) -> None:
        """A test ends when it has seen enough, which may be in the middle of a recovery."""
        self.forget_connections()

    def _report(self, found: Finding, about: bytes | None, only_warn: str = "") -> None:
        frames = [each for each in self.transcript if about in (None, each[2].data)]
        number, _, frame = frames[-1] if frames else (0, False, Frame(about or b""))
        record = Record(frame.data, number=number, link_packet=frame.link_packet)
        self.scoreboard.judge(
            [(record, downgrade_to_warning(found, only_warn) if only_warn else found)]
        )

    def _to_device(self, frame: Frame) -> None:
        self.transcript.append((self.scoreboard.packets + 1, False, frame))
        self._moved(frame)
        expectation = self.scoreboard.to_device(frame.data, bad=frame.bad)
        if not frame.link_packet:
            self.last_expectation = expectation
        if isinstance(frame.data, Packet) and expectation.rule_if_no_reply:
            self.step = str(frame.data)
        self._show_to_monitor(frame, from_device=False)
        if self.watched:
            self.coverage.transport(frame.data, from_device=False)
        if not self.config.is_roce:
            self.coverage.to_device(frame, expectation, self.port_model)
        self._send_next()

    def _from_device(self, frame: Frame) -> None:
        if self._failure:
            self.scoreboard.packets += 1  # it is in the pcap, but the transcript ends at the fault
            return
        self.transcript.append((self.scoreboard.packets + 1, True, frame))
        if isinstance(frame.data, LinkPacket) and frame.data.fields:
            self.updates.append((frame.time, frame.data.fields))
        self.has_answered |= frame.data[:2] == b"\xf0\x02"
        super()._from_device(frame)
        if not self._failure:
            self.coverage.from_device(frame)
            if self.watched:
                self.coverage.transport(frame.data, from_device=True)
