"""The other end of a simulated cable."""

import os
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self

import cocotb
from cocotb.triggers import Event, Timer

from cocotbext.ib.backend import Pins, Source, running_config
from cocotbext.ib.drivers.stream import PacketSink, PacketSource, now
from cocotbext.ib.drivers.transactor import ChunkSink, ChunkSource
from ibgold.check.finding import Finding
from ibgold.dut.exact import ExactScoreboard
from ibgold.dut.scoreboard import Mismatch, Scoreboard
from ibgold.endpoint.credits import LONGEST_UPDATE_GAP
from ibgold.endpoint.shadow import is_trap
from ibgold.host.cable_end import CableEnd
from ibgold.host.host import Host
from ibgold.host.port import HostPort
from ibgold.mad.attributes import PortInfo, PortState
from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.signals.stream import Frame, StreamError
from ibgold.wire.link_packet import LinkPacket

_TICK_CLOCKS = 256
_STRAY_CLOCKS = 500
_PIPELINE_CLOCKS = 64  # for a packet that gets no reply to take its effect


class LinkPartner:
    """Clocks and resets a device, plays the host, and judges all that the device sends.

        async with LinkPartner(dut) as link:
            reply = await link.request(subn_get(NodeInfo))
            await link.bring_up()

    `config` is an ibgold.toml; by default, the one given to `simulate`. Every legal behaviour is
    accepted, or with `exact` only the model's own. The device may be quiet for `timeout` clocks
    while it owes a packet. Leaving the block waits a while for stray packets, and fails if one is
    still owed.

    If the device has link packets, `port` is the host's end of their flow control. On a
    transceiver-side port, the link is trained after each reset.
    """

    def __init__(
        self,
        dut: Any,
        config: str | os.PathLike[str] | None = None,
        *,
        exact: bool = False,
        timeout: int | None = None,
    ) -> None:
        self.config = loaded = running_config(config)
        ports = loaded.dut
        self.device, self.timeout = loaded.device, timeout or ports.timeout
        self._pins = pins = Pins(
            dut, ports, self._from_device, self._to_user, self._fail, self._on_lanes
        )
        self.clock, self.in_reset = pins.clock, pins.in_reset
        self.source, self.sink = pins.source, pins.sink
        if exact and pins.lanes:
            raise ValueError("exact is for a port that carries packets, and this one has symbols")
        self._flow_control, self._clock_ns = pins.has_link_packets, 1000 / ports.clock.mhz
        self._stirred, self._last_progress = Event(), 0
        self._failure: AssertionError | None = None

        options: dict[str, Any] = {
            "flow_control": self._flow_control,
            "time_scale": ports.time_scale,
        }
        self.scoreboard: Scoreboard | ExactScoreboard = (
            ExactScoreboard(loaded.device, **options)
            if exact
            else Scoreboard(loaded.stated, **options)
        )
        if pins.lanes and isinstance(self.scoreboard, Scoreboard):
            pins.lanes.on_lost = self.scoreboard.conversation.link_lost
        self.port = HostPort()
        self.port_paused = False  # the port then sends nothing, not even credit
        # The cable's faults: to what the port sends in, and to what comes out before it arrives.
        self.damage_in: Callable[[Frame], Frame] = lambda frame: frame
        self.damage_out: Callable[[Frame], Frame] = lambda frame: frame
        self.received: list[Packet] = []  # data packets from the device
        self.delivered: list[bytes] = []  # what its user's logic got
        self.host_delivered: list[bytes] = []  # what the host's port accepted

    @property
    def cable(self) -> CableEnd:
        """The host's end of the lanes, which can put faults on them. It is new after each reset."""
        if self._pins.lanes is None:
            raise ValueError("rx and tx carry packets, not symbols")
        return self._pins.lanes.cable

    @property
    def user_source(self) -> PacketSource | ChunkSource:
        if self._pins.user_source is None:
            raise ValueError("[dut] has no user_in")
        return self._pins.user_source

    @property
    def user_sink(self) -> PacketSink | ChunkSink:
        if self._pins.user_sink is None:
            raise ValueError("[dut] has no user_out")
        return self._pins.user_sink

    async def __aenter__(self) -> Self:
        self._start()
        await self.reset()
        return self

    async def __aexit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            await self.finish()

    async def finish(self) -> None:
        """What leaving the block does."""
        await self.drain()
        await self.wait(_STRAY_CLOCKS)
        if not await self.until(lambda: all(sink.idle for sink in self._pins.sinks)):
            raise self._never_ended()

    async def reset(self, clocks: int | None = None) -> None:
        """Reset device and model now, whatever is on the cable."""
        await self._restart(clocks)
        await self.trained()

    async def trained(self) -> None:
        """Wait until the link is up. On lanes, the test fails if that takes too long."""
        if self._pins.lanes and not await self.until(lambda: self.cable.phy.training.is_up):
            raise Mismatch("the link cannot train: its cable is faulty, or its port disabled")

    def _start(self) -> None:
        self._pins.start()
        cocotb.start_soon(self._keep_time())

    async def _restart(self, clocks: int | None = None) -> None:
        await self._pins.reset(clocks)
        self.scoreboard.reset()
        self.port, self._failure = HostPort(), None
        paused, self.port_paused = self.port_paused, True
        await self._pins.wait(self._pins.settling_clocks)
        self.port_paused = paused

    def send(self, *packets: bytes, bad: bool = False) -> None:
        """Queue any bytes for the cable, with or without credit. `bad` ends each in EBP."""
        for packet in packets:
            if not isinstance(packet, LinkPacket):
                self.port.charge(packet)
            self._pins.send(Frame(packet, bad=bad), self._to_device)

    def send_with_credit(self, *bodies: bytes) -> None:
        """Queue packets, LRH to pad, in the host's port. The SLs are dealt out among the VLs."""
        for body in bodies:
            if refusal := self.port.send(body):
                raise ValueError(f"the host's port refuses this packet: {refusal.value}")
        self._pump()

    def send_from_user(self, *bodies: bytes) -> None:
        """Queue packets, LRH to pad, at the device's port for the user's logic."""
        for body in bodies:
            self.user_source.put(body, self._from_user)

    async def request(self, packet: bytes) -> Packet | None:
        """Send one packet, and return its GetResp; None if there is rightly none."""
        await self.settle()
        before = len(self.received)
        self.send(packet)
        await self.settle()
        for each in self.received[before:]:
            if each.mad and each.mad.method == Method.GET_RESP:
                return each
        return None

    async def bring_up(self, host: Host | None = None) -> None:
        """Take the port to Active, as OpenSM would."""
        host = host or Host()
        while host.request:
            host.receive(reply := await self.request(host.request))
            await self.shake_hands(reply)

    async def settle(self) -> None:
        """Wait until the cable is quiet: all that was queued is sent, taken in and answered."""
        await self._quieten([self.source], user=False)

    async def drain(self) -> None:
        """End all stalls, and settle the user's port too."""
        for sink in self._pins.sinks:
            sink.release()
        await self._quieten(self._pins.sources, user=True)
        if not all(source.idle for source in self._pins.sources):
            raise Mismatch("the device stopped taking packets")

    async def until(self, done: Callable[[], object]) -> bool:
        """Wait for `done`. False if no packet crosses any port for `timeout` clocks."""
        self._last_progress = now()
        return await self._wait_for(
            done, lambda: self._last_progress + self.timeout * self._clock_ns
        )

    async def within(self, nanoseconds: int, done: Callable[[], object] = bool) -> bool:
        """Wait for `done`, and give up soon after `nanoseconds`."""
        deadline = now() + nanoseconds
        return await self._wait_for(done, lambda: deadline)

    async def wait(self, clocks: int) -> None:
        await self._pins.wait(clocks)
        self.scoreboard.advance(now())
        self._raise_failure()

    async def _wait_for(self, done: Callable[[], object], deadline: Callable[[], float]) -> bool:
        while True:
            self._raise_failure()
            if done():
                return True
            if now() >= deadline():
                return False
            self._stirred.clear()
            await self._stirred.wait()

    async def shake_hands(self, reply: Packet | None) -> None:
        """A port that was just armed may go Active once each end has heard the other's Op 0."""
        shows_port = reply and reply.smp and reply.smp.attribute_id == PortInfo.ID
        if reply and shows_port and reply.attribute(PortInfo).port_state == PortState.ARMED:
            await self.within(LONGEST_UPDATE_GAP * self._flow_control, lambda: self.port.is_active)
            self.port.announce()
            await self.settle()

    async def _quieten(self, sources: list[Source], *, user: bool) -> None:
        def quiet() -> bool:
            return all(each.idle for each in sources) and not self.scoreboard.owed(user=user)

        self._pump()
        while await self.until(quiet):
            await self.wait(_PIPELINE_CLOCKS)
            if quiet():
                return
        if not self.sink.idle:
            raise self._never_ended()
        self.scoreboard.check_drained(user=user)

    def _never_ended(self) -> StreamError:
        return StreamError(f"a packet began, and {self.sink.shape.names['last']} never came")

    def _fail(self, failure: AssertionError) -> None:
        """Callbacks run in other tasks, so the test's own raises this when it next waits."""
        self._failure = self._failure or failure
        self._stirred.set()

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    async def _keep_time(self) -> None:
        tick, beats = Timer(_TICK_CLOCKS * self._pins.period), 0
        await Timer(self._pins.period // 4)  # clear of both edges
        while True:
            await tick
            if beats != (beats := self.source.data_beats):
                self._last_progress = now()
            self.scoreboard.advance(time := now())
            self.port.advance(time)
            self._pump()
            self._stirred.set()

    def _pump(self) -> None:
        """While a Set is on its way, device and model may differ on what they would accept."""
        if not self._flow_control or not self._pins.is_free or self.port_paused or self.in_reset():
            return
        if not self.scoreboard.is_changing and (data := self.port.transmit()):
            self._pins.send(self.damage_in(Frame(data)), self._to_device)

    def _to_device(self, frame: Frame) -> None:
        self._moved(frame)
        self.scoreboard.to_device(frame.data, bad=frame.bad)
        self._pump()

    def _from_device(self, frame: Frame) -> None:
        data = frame.data
        self._moved(frame)
        if isinstance(data, Packet):
            self.received.append(data)
        try:
            self.scoreboard.from_device(data, spare=frame.spare, held=self.sink.has_stalled)
        except Mismatch as mismatch:
            self._fail(mismatch)
        if self._flow_control:
            self.port.use_vls(self.scoreboard.operational_vls)
            arrived = self.damage_out(Frame(data))
            self.port.receive(arrived.data, bad=arrived.bad)
            self.host_delivered += iter(self.port.deliver, None)
            self._pump()

    def _on_lanes(self, found: Finding) -> None:
        assert isinstance(self.scoreboard, Scoreboard)
        try:
            self.scoreboard.on_lanes(found, now())
        except Mismatch as mismatch:
            self._fail(mismatch)

    def _from_user(self, frame: Frame) -> None:
        self._moved(frame)
        self.scoreboard.from_user(frame.data)

    def _to_user(self, frame: Frame) -> None:
        self._moved(frame)
        self.delivered.append(frame.data)
        try:
            self.scoreboard.to_user(frame.data)
        except Mismatch as mismatch:
            self._fail(mismatch)

    def _moved(self, frame: Frame) -> None:
        self.scoreboard.advance(frame.time)
        # Link packets and traps may never stop, so they are no sign that a device is getting on.
        if not (frame.link_packet or is_trap(frame.data)):
            self._last_progress = frame.time
        self._stirred.set()
