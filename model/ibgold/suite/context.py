"""What a test of the suite works with: the link partner, and the steps that many tests share."""

import random
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from cocotbext.ib.drivers.lanes import Lanes
from cocotbext.ib.drivers.stream import now
from cocotbext.ib.partner import LinkPartner
from ibgold.check.finding import finding
from ibgold.check.record import Record
from ibgold.check.rule import Rule
from ibgold.check.sma import rules
from ibgold.check.sma.expectation import DONT_CARE
from ibgold.check.sma.port_model import PortModel
from ibgold.dut.scoreboard import Scoreboard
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
from ibgold.signals.stream import Frame
from ibgold.suite.coverage import Coverage
from ibgold.wire.link_packet import FlowControl, LinkPacket

A = TypeVar("A", bound=Attribute)
Body = Callable[["TestContext"], Awaitable[None]]

STAGES = ("train", "discover", "configure", "protect", "traffic")
LID = 0x48
KEY = 0x0123_4567_89AB_CDEF
_TRANSCRIPT_SIZE = 48


@dataclass(frozen=True)
class Test:
    name: str
    stage: str
    body: Body
    on_lanes: bool  # it is for a transceiver-side port alone


TESTS: dict[str, Test] = {}


def test(stage: str, *, on_lanes: bool = False) -> Callable[[Body], Body]:  # noqa: PT028
    def register(body: Body) -> Body:
        TESTS[body.__name__] = Test(body.__name__, stage, body, on_lanes)
        return body

    return register


class NotRun(Exception):  # noqa: N818 - a result, not an error
    """The device's ports, capabilities or timers rule this test out. The message says how."""


class TestContext(LinkPartner):
    """The scoreboard judges every packet, so a test mostly says what to send."""

    scoreboard: Scoreboard

    def __init__(self, dut: Any) -> None:
        super().__init__(dut)
        self.pins, self.ports = self._pins, self.config.dut
        self.coverage, self.random = Coverage(), random.Random()
        self.seed, self.steps = 0, list[int]()  # of a random sequence
        self.step = ""  # the last request sent
        self.transcript: deque[tuple[int, bool, Frame]] = deque(maxlen=_TRANSCRIPT_SIZE)
        self.updates: list[tuple[int, FlowControl]] = []  # the device's link packets, and when
        self.last_expectation = DONT_CARE
        self.has_answered = False  # with anything that looks like an SMP, since the run began
        self._tid = 0x1000

    @property
    def port_model(self) -> PortModel:
        return self.scoreboard.conversation.port_model

    @property
    def info(self) -> PortInfo:
        """As the device last showed it."""
        return self.port_model.port or PortInfo()

    @property
    def lanes(self) -> Lanes:
        if not self.pins.lanes:
            raise NotRun("rx and tx carry packets, not symbols")
        return self.pins.lanes

    async def start(self) -> None:
        """Start the clock. It does not train, since a failure there belongs to a test."""
        self._start()
        await self._restart()

    async def begin(self, *, train: bool = True) -> None:
        """Put everything as it was before the first test."""
        for stream in (*self.pins.sources, *self.pins.sinks):
            stream.hinder(0)
        self.sink.has_stalled = False
        if self.ports.link_up:
            self.pins.set_link(True)
        self.damage_in, self.port_paused, self.step = lambda frame: frame, False, "reset"
        self.scoreboard.conversation.has_pma = False
        self.coverage.restart()
        for seen in (self.received, self.delivered, self.host_delivered, self.updates):
            seen.clear()
        self.transcript.clear()
        if self.pins.lanes:
            self.lanes.seed = self.random.getrandbits(32)
        await self._restart()
        if train:
            await self.trained()

    async def send_corrupted(self, packet: Packet, symbols: str) -> None:
        """Send symbols in a packet's place. The device owes them what it owes one ending in EBP."""
        self.port.charge(packet)
        self.pins.send(Frame(packet, bad=True), self._to_device, symbols=symbols)
        await self.settle()

    def need(self, condition: object, reason: str) -> None:
        if not condition:
            raise NotRun(reason)

    def expect(
        self, condition: object, rule: Rule, message: str, about: bytes | None = None
    ) -> None:
        """`about` is the packet to blame; by default, the last on the cable."""
        if not condition:
            frames = [each for each in self.transcript if about in (None, each[2].data)]
            number, _, frame = frames[-1] if frames else (0, False, Frame(about or b""))
            record = Record(frame.data, number=number, link_packet=frame.link_packet)
            self.scoreboard.judge([(record, finding(rule, message))])

    def expect_of_link(self, condition: object, rule: Rule, message: str) -> None:
        """As `expect`, where no packet is to blame."""
        if not condition:
            self.scoreboard.on_lanes(finding(rule, message), now())

    def with_tid_and_key(self, packet: Packet, **fields: Any) -> Packet:
        """With a TID of its own and the right M_Key, unless `fields` say otherwise."""
        self._tid += 1
        key = {"m_key": max(self.port_model.allowed_values["m_key"])} if packet.smp else {}
        return packet.edit(**{"tid": self._tid, **key, **fields})

    async def send_request(self, packet: Packet, **fields: Any) -> Packet | None:
        """Send a request that the scoreboard alone will judge."""
        return await self.request(self.with_tid_and_key(packet, **fields))

    async def request_ok(self, packet: Packet, **fields: Any) -> Packet:
        """Send a request without whose success the test cannot go on."""
        packet = self.with_tid_and_key(packet, **fields)
        reply = await self.request(packet)
        self.expect(reply, rules.NO_REPLY, f"No reply came to {packet}.", packet)
        status = reply.mad.status if reply and reply.mad else 0
        self.expect(
            status == Status.OK, rules.STATUS, f"{reply} has status {show_status(status)}.", reply
        )
        return reply or packet

    async def get(self, kind: type[A], modifier: int = 0) -> A:
        return (await self.request_ok(subn_get(kind, modifier))).attribute(kind)

    async def set(self, attribute: Attribute, modifier: int = 0) -> None:
        await self.request_ok(subn_set(attribute, modifier))

    async def drops(self, *packets: bytes, bad: bool = False) -> None:
        """After each packet that must be dropped, the device must still answer."""
        for packet in packets:
            self.send(packet, bad=bad)
            await self.get(NodeInfo)

    async def learn(self) -> PortInfo:
        await self.get(NodeInfo)
        return await self.get(PortInfo)

    def port_info_with(self, **fields: Any) -> PortInfo:
        """The data of a Set(PortInfo) that changes only these fields, and gives a LID."""
        port = self.info
        port = port.replace(port_state=0, port_physical_state=0, lid=port.lid or LID)
        return port.replace(**{"master_sm_lid": port.master_sm_lid or SM_LID} | fields)

    async def set_port(self, **fields: Any) -> None:
        await self.shake_hands(await self.request_ok(subn_set(self.port_info_with(**fields))))

    async def try_port(self, **fields: Any) -> None:
        """A Set that may be refused, or take the link down; then see how the port stands."""
        await self.send_request(subn_set(self.port_info_with(**fields)))
        for _ in range(4):
            reply = await self.send_request(subn_get(PortInfo))
            if reply and reply.attribute(PortInfo).port_state != PortState.DOWN:
                await self.shake_hands(reply)
                return
        self.expect(
            self.port_model.is_restarting or reply, rules.NO_REPLY, "Get(PortInfo) got no reply."
        )
        raise NotRun("the port went Down, and nothing on its ports can retrain it")

    async def activate(self, **fields: Any) -> None:
        """Go Active with the default partition, in the fewest steps."""
        await self.learn()
        await self.set_p_keys(0xFFFF)
        await self.set_port(**{"subnet_timeout": 31} | fields)
        await self.set_port(port_state=PortState.ARMED)
        await self.set_port(port_state=PortState.ACTIVE)

    async def set_p_keys(self, *p_keys: int) -> None:
        cap = (self.port_model.node or NodeInfo()).partition_cap
        for block, first in enumerate(range(0, cap, P_KEYS_PER_BLOCK)):
            await self.set(PKeyTable(p_keys=p_keys[first : first + P_KEYS_PER_BLOCK]), block)

    def _to_device(self, frame: Frame) -> None:
        self.transcript.append((self.scoreboard.packets + 1, False, frame))
        self._moved(frame)
        expectation = self.scoreboard.to_device(frame.data, bad=frame.bad)
        if not frame.link_packet:
            self.last_expectation = expectation
        if isinstance(frame.data, Packet) and expectation.rule_if_no_reply:
            self.step = str(frame.data)
        self.coverage.to_device(frame, expectation, self.port_model)
        self._pump()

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
