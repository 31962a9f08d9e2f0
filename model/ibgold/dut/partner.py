"""The other end of the cable, for a device behind any back end."""

from collections import deque
from collections.abc import Callable
from math import ceil
from typing import TYPE_CHECKING, Any

from ibgold.check.finding import Finding
from ibgold.check.record import Form, Found
from ibgold.config.file import Config
from ibgold.dut.backend import TICK_CLOCKS, Backend, Listener, Source
from ibgold.dut.exact import ExactScoreboard
from ibgold.dut.features import Feature
from ibgold.dut.scoreboard import Mismatch, Scoreboard
from ibgold.endpoint.link.credits import LONGEST_UPDATE_GAP
from ibgold.host.cable_end import CableEnd
from ibgold.host.host import Host
from ibgold.host.port import HostPort
from ibgold.mad.attributes import PortInfo, PortState
from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.signals.stream import Frame
from ibgold.wire import roce
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.link_packet import LinkPacket

if TYPE_CHECKING:
    from ibgold.dut.rdma import WatchedHost
    from ibgold.rdma import RdmaHost

_STRAY_CLOCKS = 500
_MOST_EARLY = 8
_PIPELINE_CLOCKS = 64  # for a packet that gets no reply to take its effect

Corrupt = Callable[[Frame], Frame]


def _says_armed(packet: Packet) -> bool:
    is_port_info = bool(packet.smp and packet.smp.attribute_id == PortInfo.ID)
    return is_port_info and packet.attribute(PortInfo).port_state == PortState.ARMED


class Partner:
    """Resets a device, plays the host, and judges all that the device sends.

    Every legal behaviour is accepted, or with `exact` only the model's own. The device may be
    quiet for `timeout` clocks while a packet is expected from it.

    If the device has link packets, `port` is the host's end of their flow control. On a
    transceiver-side port, the link is trained after each reset.
    """

    def __init__(
        self, backend: Backend, config: Config, *, exact: bool = False, timeout: int | None = None
    ) -> None:
        if exact and backend.lanes:
            raise ValueError("exact is for a port that carries packets, and this one has symbols")
        if exact and config.is_roce:
            raise ValueError("exact is for InfiniBand, and this device is on RoCEv2")
        self.config, self.device, self.timeout = config, config.device, timeout or backend.timeout
        self._backend, self._now = backend, backend.now
        self.source, self.sink, self.in_reset = backend.source, backend.sink, backend.in_reset
        self._flow_control = backend.has(Feature.LINK_PACKETS) and not config.is_roce
        self.watched: WatchedHost | None = None  # once `rdma` has been used
        self._early: deque[bytes] = deque(maxlen=_MOST_EARLY)  # ARP from before that
        self._last_progress = self._data_beats = self._reset_at = 0
        self._failure: AssertionError | None = None

        options: dict[str, Any] = {
            "flow_control": self._flow_control,
            "time_scale": backend.time_scale,
        }
        self.scoreboard: Scoreboard | ExactScoreboard = (
            ExactScoreboard(config.device, **options) if exact else self._new_scoreboard(options)
        )
        if backend.lanes and isinstance(self.scoreboard, Scoreboard):
            backend.lanes.on_lost = self.scoreboard.conversation.link_lost
        if config.is_roce and isinstance(self.scoreboard, Scoreboard):
            backend.form = Form.ROCE
            self.scoreboard.expect_roce()
        backend.listener = Listener(
            from_device=self._from_device,
            to_user=self._to_user,
            on_finding=self._on_lanes,
            on_error=self._fail,
            on_tick=self._on_tick,
            deadline=self._deadline,
        )
        self.port = HostPort()
        self.port_paused = False  # the port then sends nothing, not even credit
        # The cable's faults: to what the port sends in, and to what comes out before it arrives.
        self.corrupt_in: Corrupt = lambda frame: frame
        self.corrupt_out: Corrupt = lambda frame: frame
        self.received: list[Packet] = []  # data packets from the device
        self.frames: list[bytes] = []  # on RoCEv2, in their place
        self.delivered: list[bytes] = []  # what its user's logic got
        self.host_delivered: list[bytes] = []  # what the host's port accepted

    @property
    def cable(self) -> CableEnd:
        """The host's end of the lanes, which can put faults on them. It is new after each reset."""
        if self._backend.lanes is None:
            raise ValueError(self._backend.lacks[Feature.LANES])
        return self._backend.lanes.cable

    @property
    def rdma(self) -> "RdmaHost":
        """The golden host, at the far end of the cable. It is new after each reset.

        From its first use on, the device's connections are judged too.
        """
        if not isinstance(self.scoreboard, Scoreboard):
            raise ValueError("with exact, the model knows no queue pair")
        if not self.watched:
            from ibgold.dut.rdma import WatchedHost, host_for  # most benches need none of it

            self.watched = WatchedHost(host_for(self.config.transport))
            for frame in self._early:
                self.watched.host.receive(frame)
        self.watched.advance(self._now())
        return self.watched.host

    async def finish(self) -> None:
        """Wait a while for stray packets. It fails if an expected packet has not come."""
        self._end_connections()
        await self.drain()
        await self.wait(_STRAY_CLOCKS)
        if not await self.until(lambda: all(sink.idle for sink in self._backend.sinks)):
            raise self._backend.never_ended()

    async def reset(self, clocks: int | None = None) -> None:
        """Reset device and model now, whatever is on the cable."""
        await self._restart(clocks)
        await self.trained()

    async def trained(self) -> None:
        """Wait until the link is up. On lanes, the test fails if that takes too long."""
        if self._backend.lanes and not await self.until(lambda: self.cable.phy.training.is_up):
            raise Mismatch("the link cannot train: its cable is faulty, or its port disabled")

    def _end_connections(self) -> None:
        """The golden host falls silent, or else a device that streams would never stop."""
        if self.watched:
            self._judge(self.watched.finish())
        self.watched = None

    def _new_scoreboard(self, options: dict[str, Any]) -> Scoreboard:
        return Scoreboard(self.config.stated, **options)

    async def _restart(self, clocks: int | None = None) -> None:
        self._failure = self.watched = None
        await self._backend.reset(clocks)
        self._early.clear()
        self.scoreboard.reset()
        if isinstance(self.scoreboard, Scoreboard) and not self._backend.has(Feature.RESET):
            self.scoreboard.conversation.port_model.start_as(self._backend.port_at_start)
        # The port's time counts from here, so a test has the same timing when it is run alone.
        self.port, self._reset_at = HostPort(), self._now()
        paused, self.port_paused = self.port_paused, True
        await self._backend.wait(self._backend.settling_time)
        self.port_paused = paused

    def send(self, *packets: bytes, bad: bool = False) -> None:
        """Queue any bytes for the cable, with or without credit. `bad` ends each in EBP."""
        for packet in packets:
            if not isinstance(packet, LinkPacket):
                self.port.charge(packet)
            self._backend.send(Frame(packet, bad=bad), self._to_device)

    def send_with_credit(self, *bodies: bytes) -> None:
        """Queue packets, LRH to pad, in the host's port. The SLs are dealt out among the VLs."""
        for body in bodies:
            if refusal := self.port.send(body):
                raise ValueError(f"the host's port refuses this packet: {refusal.value}")
        self._send_next()

    def send_from_user(self, *bodies: bytes) -> None:
        """Queue packets, LRH to pad, at the device's port for the user's logic."""
        for body in bodies:
            self._backend.send_from_user(body, self._from_user)

    async def request(self, packet: bytes) -> Packet | None:
        """Send one packet, and return its GetResp; None if there is rightly none."""
        await self.settle()
        before = len(self.received)
        self.send(packet)
        await self.settle()
        replies = [p for p in self.received[before:] if p.mad and p.mad.method == Method.GET_RESP]
        asked = Packet.of(packet).mad
        own = [p for p in replies if p.mad and asked and p.mad.tid == asked.tid]
        return next(iter(own or replies), None)

    async def bring_up(self, host: Host | None = None) -> None:
        """Take the port to Active, as OpenSM would. The host's own port is armed first."""
        host = host or Host()
        while host.request:
            if _says_armed(host.request):
                self.port.arm()
            host.receive(reply := await self.request(host.request))
            await self.shake_hands(reply)

    async def settle(self) -> None:
        """Wait until the cable is quiet: all that was queued is sent, taken in and answered."""
        await self._wait_idle([self.source], user=False)

    async def drain(self) -> None:
        """End all stalls, and settle the user's port too."""
        for sink in self._backend.sinks:
            sink.release()
        await self._wait_idle(self._backend.sources, user=True)
        if not all(source.idle for source in self._backend.sources):
            raise Mismatch("the device stopped taking packets")

    async def until(self, done: Callable[[], object]) -> bool:
        """Wait for `done`. False if no packet crosses any port for `timeout` clocks."""
        self._last_progress = self._now()
        return await self._wait_for(
            done, lambda: self._last_progress + self.timeout * self._backend.clock_ns
        )

    async def within(self, nanoseconds: float, done: Callable[[], object] = bool) -> bool:
        """Wait for `done`, and give up soon after `nanoseconds`."""
        deadline = self._now() + nanoseconds
        return await self._wait_for(done, lambda: deadline)

    async def wait(self, clocks: int) -> None:
        await self._backend.wait(clocks * self._backend.clock_ns)
        self.scoreboard.advance(self._now())
        self._raise_failure()

    async def _wait_for(self, done: Callable[[], object], deadline: Callable[[], float]) -> bool:
        """`done` may depend on the time, so it is tried again and again, ever less often."""
        start, tick = self._now(), TICK_CLOCKS * self._backend.clock_ns
        while True:
            self._raise_failure()
            if done():
                return True
            self._send_for_host()
            if (now := self._now()) >= deadline():
                return False
            until = ceil(now + max(tick, min(now - start, deadline() - now)))
            await self._backend.run(until, lambda: self._failure or done())

    async def shake_hands(self, reply: Packet | None) -> None:
        """A port that was just armed may go Active once each end has received the other's Op 0."""
        if reply and _says_armed(reply):
            gap = LONGEST_UPDATE_GAP if self._flow_control else 0
            await self.within(gap, lambda: self.port.is_active)
            self.port.announce()
            await self.settle()

    async def _wait_idle(self, sources: list[Source], *, user: bool) -> None:
        def quiet() -> bool:
            return all(each.idle for each in sources) and not self.scoreboard.pending(user=user)

        self._send_next()
        while await self.until(quiet):
            await self.wait(_PIPELINE_CLOCKS)
            if quiet():
                return
        if not self.sink.idle:
            raise self._backend.never_ended()
        self.scoreboard.check_drained(user=user)

    def _fail(self, failure: AssertionError) -> None:
        """Callbacks may run in other tasks, so the test raises this when it next waits."""
        self._failure = self._failure or failure

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _on_tick(self) -> None:
        now, beats = self._now(), self.source.data_beats
        if beats != self._data_beats:
            self._last_progress, self._data_beats = now, beats
        self.scoreboard.advance(now)
        if self._flow_control:
            self.port.advance(now - self._reset_at)
        self._send_next()

    def _deadline(self) -> int | None:
        port = self.port.deadline if self._flow_control else None
        timers = port and self._reset_at + port, self.watched and self.watched.host.deadline
        return min((each for each in timers if each), default=None)

    def _send_for_host(self) -> None:
        """One packet at a time, so that the host's timers start when its packets really go."""
        if not self.watched:
            return
        self.watched.advance(self._now())
        if self.port_paused or self.in_reset() or self.scoreboard.is_changing:
            return
        if not self._flow_control:
            if self._backend.is_free and (data := self.watched.host.transmit()):
                self._backend.send(self.corrupt_in(Frame(data)), self._to_device)
        elif (
            self.port.is_active and not self.port.backlog and (data := self.watched.host.transmit())
        ):
            self.send_with_credit(data[:-TRAILER_SIZE])

    def _send_next(self) -> None:
        """While a Set is on its way, device and model may differ on what they would accept."""
        if self.watched:
            self._send_for_host()
        if (
            not self._flow_control
            or self.port.is_quiet
            or not self._backend.is_free
            or self.port_paused
            or self.in_reset()
        ):
            return
        if not self.scoreboard.is_changing and (data := self.port.transmit()):
            self._backend.send(self.corrupt_in(Frame(data)), self._to_device)

    def _to_device(self, frame: Frame) -> None:
        self._moved(frame)
        self.scoreboard.to_device(frame.data, bad=frame.bad)
        self._show_to_monitor(frame, from_device=False)
        self._send_next()

    def _from_device(self, frame: Frame) -> None:
        data = frame.data
        self._moved(frame, is_trap=isinstance(data, Packet) and data.is_trap)
        if isinstance(data, Packet):
            self.received.append(data)
        elif self.config.is_roce:
            self.frames.append(data)
            self._early += [] if self.watched or roce.locate(data) else [data]
        held = self.sink.has_stalled or self._backend.has(Feature.VIRTUAL_TIME)
        try:
            self.scoreboard.from_device(data, spare=frame.spare, held=held)
        except Mismatch as mismatch:
            self._fail(mismatch)
        if not (self._flow_control or self.watched):
            return
        is_watched = self._show_to_monitor(frame, from_device=True)
        arrived = self.corrupt_out(Frame(data))
        if self.watched and is_watched and not arrived.bad:
            dropped = self.watched.receive(arrived.data)
            self._judge(dropped if arrived.data == data else [])
        if self._flow_control:
            self.port.use_vls(self.scoreboard.operational_vls)
            self.port.receive(arrived.data, bad=arrived.bad)
            if self.port.link_port.for_user:
                self.host_delivered += iter(self.port.deliver, None)
        self._send_next()

    def _show_to_monitor(self, frame: Frame, *, from_device: bool) -> bool:
        """Show the monitor of connections a packet, unless its receiver would drop it."""
        if not self.watched or frame.link_packet or frame.bad or self._failure:
            return False
        if not self.watched.is_intact(frame.data):
            return False
        assert isinstance(self.scoreboard, Scoreboard)
        self.watched.advance(frame.time)
        number = self.scoreboard.packets
        self._judge(self.watched.watch(frame.data, number, from_device=from_device))
        return True

    def _judge(self, found: list[Found]) -> None:
        assert isinstance(self.scoreboard, Scoreboard)
        try:
            self.scoreboard.judge(found)
        except Mismatch as mismatch:
            self._fail(mismatch)

    def _on_lanes(self, found: Finding) -> None:
        assert isinstance(self.scoreboard, Scoreboard)
        try:
            self.scoreboard.on_lanes(found, self._now())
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

    def _moved(self, frame: Frame, *, is_trap: bool = False) -> None:
        self.scoreboard.advance(frame.time)
        # Link packets and traps may never stop, so they are no sign of progress.
        if not (frame.link_packet or is_trap):
            self._last_progress = frame.time
