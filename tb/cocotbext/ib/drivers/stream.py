"""Packets on a stream of beats: a cocotb-bus driver and monitors, which wake on every clock."""

import functools
import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import cocotb
from cocotb.simtime import convert, get_sim_time
from cocotb_bus.drivers import BusDriver
from cocotb_bus.monitors import BusMonitor

from cocotbext.ib.drivers.pins import Pins
from ibgold.config.dut import Stream
from ibgold.dut.throttle import Throttled
from ibgold.signals.stream import BeatAssembler, Frame, StreamError, StreamFormat, signals_of

Sent = Callable[[Frame], None] | None

UNSTABLE = "fell, or its beat changed, before ready took it"
MISPLACED = "must be high on a packet's first beat, and on no other"


def now() -> int:
    """The simulated time, in nanoseconds."""
    return round(get_sim_time() / _steps_in_a_nanosecond())


@functools.cache
def _steps_in_a_nanosecond() -> float:
    return 1 / convert(1, "step", to="ns")


def checked(frame: Frame | bytes, shape: StreamFormat) -> Frame:
    """`frame`, if the stream can carry it."""
    frame = frame if isinstance(frame, Frame) else Frame(frame)
    if not frame.data:
        raise ValueError("a stream cannot carry a packet of no bytes")
    for role in ("link_packet", "bad"):
        if getattr(frame, role) and role not in shape.names:
            raise ValueError(f"this stream has no {role} signal")
    return frame


def _shape(pins: Pins, stream: Stream | str) -> StreamFormat:
    names = signals_of(stream, pins)
    widths = {role: len(pins[name]) for role, name in names.items()}
    return StreamFormat.of(names, widths, "lsb" if isinstance(stream, str) else stream.first_byte)


def _at_random(rng: random.Random, probability: float) -> Iterator[bool]:
    if not probability:
        return itertools.repeat(False)
    return iter(lambda: rng.random() < probability, None)


class PacketSource(BusDriver, Throttled):
    """Sends packets back to back, and idles for a clock whenever `pauses` yields true."""

    _thread: cocotb.task.Task[None]

    def __init__(self, dut: Any, stream: Stream | str, clock: Any) -> None:
        self.shape = _shape(pins := Pins.of(dut), stream)
        self._signals = self.shape.names
        super().__init__(pins, None, clock, case_insensitive=False)
        self.pauses: Iterator[bool] = itertools.repeat(False)
        self.data_beats = 0  # sent so far, not counting link packets
        self._sending, self._rng = False, random.Random(random.getrandbits(32))
        for role in self._signals.keys() - {"ready"}:
            getattr(self.bus, role).value = 0

    @property
    def idle(self) -> bool:
        return not (self._sending or self._sendQ)

    def throttle(self, probability: float) -> None:
        """Pause on each clock with this probability."""
        self.pauses = _at_random(self._rng, probability)

    def seed(self, n: int) -> None:
        self._rng.seed(n)

    def put(self, frame: Frame | bytes, sent: Sent = None) -> None:
        """Queue a packet. `sent` is called as its last beat is taken."""
        self.append(checked(frame, self.shape), sent=sent)

    def abort(self) -> None:
        """Stop at once, even in mid-packet, and forget the queue."""
        self._thread.cancel()
        self.clear()
        self._sending, self.bus.valid.value = False, 0
        self._thread = cocotb.start_soon(self._send_thread())

    async def _driver_send(self, frame: Frame, sync: bool = True, sent: Sent = None) -> None:
        bus, lanes, edge = self.bus, self.shape.lanes, self.clock.rising_edge
        ready, link_packet = getattr(bus, "ready", None), frame.link_packet
        self._sending = True
        if sync:
            await edge
        beats = self.shape.beats(frame.data)
        for at in range(0, len(beats), lanes):
            while next(self.pauses):
                bus.valid.value = 0
                await edge
            bus.data.value = int.from_bytes(beats[at : at + lanes], "little")
            bus.valid.value = 1
            if at <= lanes or at + lanes == len(beats):
                self._mark(frame, at)
            await edge
            while ready is not None and str(ready.value) != "1":
                await edge
            self.data_beats += not link_packet
        bus.valid.value = 0
        self._sending = False
        if sent:
            sent(Frame(frame.data, now(), frame.bad))

    def _mark(self, frame: Frame, at: int) -> None:
        """Drive the signals that change only at a packet's first, second and last beats."""
        size = min(len(frame.data) - at, self.shape.lanes)
        last = at + size == len(frame.data)
        values = {
            "first": at == 0,
            "last": last,
            "link_packet": frame.link_packet,
            "bad": frame.bad and last,
            self.shape.size_role: self.shape.size_value(size),
        }
        for role in self._signals.keys() & values:
            getattr(self.bus, role).value = int(values[role])


class PacketMonitor(BusMonitor):
    """Gathers beats into a `Frame` for `callback`, and drives nothing.

    It raises StreamError, or passes it to `on_error`, for an X or Z that matters, a hole in keep,
    a beat that changes while it waits for ready, and a packet with no end. A packet cut by
    `in_reset` is forgotten.
    """

    def __init__(
        self,
        dut: Any,
        stream: Stream | str,
        clock: Any,
        callback: Callable[[Frame], None],
        in_reset: Callable[[], bool] = lambda: False,
        *,
        on_error: Callable[[StreamError], None] | None = None,
        trailer: int = 0,
    ) -> None:
        self.shape = _shape(pins := Pins.of(dut), stream)
        self._signals = self.shape.names
        self._in_reset, self._on_error = in_reset, on_error
        self._assembler = BeatAssembler(self.shape, self._recv, trailer=trailer)
        self._waiting: dict[str, str] | None = None
        super().__init__(pins, None, clock, callback=callback, case_insensitive=False)

    @property
    def idle(self) -> bool:
        return not self._assembler.gathered

    def forget(self) -> None:
        """Drop the packet that was begun."""
        self._assembler.gathered.clear()
        self._waiting = None

    async def _monitor_recv(self) -> None:
        handles = {role: getattr(self.bus, role) for role in self._signals}
        edge, valid = self.clock.rising_edge, self.bus.valid
        while True:
            await edge
            if self._in_reset():
                self.forget()
            elif self._waiting or str(valid.value) != "0":
                try:
                    self._sample({role: str(handle.value) for role, handle in handles.items()})
                except StreamError as error:
                    if not self._on_error:
                        raise
                    self._on_error(error)
            elif self.idle:
                await valid.value_change  # spares Python the idle clocks

    def _sample(self, beat: dict[str, str]) -> None:
        assembler, stalled = self._assembler, beat.pop("ready", "1") != "1"
        waiting, self._waiting = self._waiting, beat if stalled else None
        if waiting and beat != waiting:
            raise assembler.error(now(), "valid", UNSTABLE)
        if not stalled:
            if beat["valid"] == "1" and beat.get("first", str(+self.idle)) != str(+self.idle):
                raise assembler.error(now(), "first", MISPLACED)
            assembler.take(beat["data"], beat, now())


class PacketSink(PacketMonitor, Throttled):
    """A monitor that also drives ready, where the stream has one."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._stalling: cocotb.task.Task[None] | None = None
        self.has_stalled, self._rng = False, random.Random(random.getrandbits(32))
        if "ready" in self._signals:
            self.bus.ready.value = 1

    def throttle(self, probability: float) -> None:
        """Hold ready low on each clock with this probability, if there is a ready."""
        self.release()
        if probability and "ready" in self._signals:
            self.stall(_at_random(self._rng, probability))

    def seed(self, n: int) -> None:
        self._rng.seed(n)

    def stall(self, stalls: Iterable[bool]) -> None:
        """Hold ready low on each clock for which `stalls` yields true."""

        async def drive() -> None:
            for stalled in stalls:
                self.bus.ready.value = not stalled
                await self.clock.rising_edge
            self.bus.ready.value = 1

        if "ready" not in self._signals:
            raise ValueError("this stream has no ready signal")
        self.release()
        self._stalling, self.has_stalled = cocotb.start_soon(drive()), True

    def release(self) -> None:
        if self._stalling:
            self._stalling.cancel()
            self._stalling, self.bus.ready.value = None, 1
