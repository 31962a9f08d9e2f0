"""The back end for [dut]: RTL in a simulator, on the ports that an ibgold.toml describes."""

import atexit
import contextlib
import functools
import json
import math
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import convert
from cocotb.task import Task
from cocotb.triggers import ClockCycles, Event, Timer

from cocotbext.ib.drivers.clocks import DriftingClock
from cocotbext.ib.drivers.lanes import ChunksFromLanes, ChunksToLanes, drive_lanes, sample_lanes
from cocotbext.ib.drivers.pins import Pins
from cocotbext.ib.drivers.stream import PacketSink, PacketSource, now
from cocotbext.ib.drivers.transactor import ChunkSink, ChunkSource, follow
from cocotbext.ib.sim.build import CONFIG_VARIABLE, HOOKUP_VARIABLE, PCAP_VARIABLE
from cocotbext.ib.sim.elaborate import Hookup
from ibgold.capture.pcap.writer import PcapWriter
from ibgold.check.packet import rules
from ibgold.config.dut import Dut, Stream
from ibgold.config.file import Config, load_config
from ibgold.dut.backend import TICK_CLOCKS, Backend, Sent, ignore
from ibgold.dut.features import Feature, Lacks
from ibgold.dut.lanes import Lanes, LaneSink, LaneSource
from ibgold.errors import InputError
from ibgold.report.results import NotChecked
from ibgold.rtl.wiring import CABLE, INTO_DEVICE, check_lanes
from ibgold.signals.stream import Frame, StreamError, StreamFormat
from ibgold.signals.symbols import SymbolPort, symbol_signals
from ibgold.wire.data_packet import TRAILER_SIZE

Source = PacketSource | ChunkSource | LaneSource
Sink = PacketSink | ChunkSink | LaneSink
T = TypeVar("T")

_POLL_CLOCKS = 32
_PCAP_BUFFER, _FLUSH_SECONDS = 1 << 16, 0.1
_LONGEST_WAIT_CLOCKS = 625_000  # two and a half seconds of 250,000 clocks, for a lease


def running_config(path: str | os.PathLike[str] | None = None) -> Config:
    """The ibgold.toml at `path`; by default, the one that was given to `simulate`."""
    if not (path := path or os.environ.get(CONFIG_VARIABLE)):
        raise InputError("the bench needs an ibgold.toml: pass its path, or use simulate()")
    return load_config(Path(path))


@functools.cache
def _pcap() -> PcapWriter | None:
    """One file for all the tests of a run."""
    if not (path := os.environ.get(PCAP_VARIABLE)):
        return None
    # A system call for each packet is slow. The thread keeps the file whole even if the simulator
    # hangs, and is then killed.
    file = Path(path).open("wb", buffering=_PCAP_BUFFER)  # noqa: SIM115
    atexit.register(file.flush)

    def keep_flushing() -> None:
        while True:
            time.sleep(_FLUSH_SECONDS)
            file.flush()

    threading.Thread(target=keep_flushing, daemon=True).start()
    return PcapWriter(file, is_bench=True)


def _symbol_port(pins: Pins, stream: Stream) -> SymbolPort:
    widths = {role: len(pins[name]) for role, name in symbol_signals(stream).items()}
    return SymbolPort.of(stream, widths)


def _lacks(ports: Dut, streams: dict[str, Any]) -> Lacks:
    def has_ready(key: str) -> bool:
        return key in streams and "ready" in streams[key].shape.names

    has_link_packets = ports.has_symbols or (ports.rx.link_packet and ports.tx.link_packet)
    table = [
        (
            Feature.EXACT_LENGTH,
            streams["rx"].shape.is_exact,
            "rx has no keep or count, so it cannot show two more bytes",
        ),
        (Feature.BAD_END, ports.has_symbols or ports.rx.bad, "rx has no `bad` signal"),
        (Feature.LINK_PACKETS, has_link_packets, "[dut] has no link_packet"),
        (Feature.LANES, ports.has_symbols, "rx and tx carry packets, not symbols"),
        (Feature.TX_READY, has_ready("tx"), "tx has no ready"),
        (Feature.USER_IN, "user_in" in streams, "[dut] has no user_in"),
        (Feature.USER_OUT, "user_out" in streams, "[dut] has no user_out"),
        (Feature.USER_READY, has_ready("user_out"), "user_out has no ready"),
        (Feature.LINK_UP, ports.link_up, "[dut] names no link_up"),
        (Feature.VIRTUAL_TIME, False, "the wait would take a simulator too long"),
    ]
    return {feature: reason for feature, is_there, reason in table if not is_there}


class CocotbBackend(Backend):
    """On a transceiver-side port, `lanes` trains the link and watches the device's symbols."""

    source: Source
    sink: Sink
    user_source: PacketSource | ChunkSource | None
    user_sink: PacketSink | ChunkSink | None

    def __init__(self, dut: Any, ports: Dut) -> None:
        clock_ns = 1000 / ports.clock.mhz
        super().__init__(ports.attach, ports.time_scale, clock_ns=clock_ns, timeout=ports.timeout)
        self.pcap, self.longest_wait = _pcap(), _LONGEST_WAIT_CLOCKS * clock_ns
        self._activity = Event()
        self._waits: list[tuple[int, Callable[[], object]]] = []  # the arguments of each `run`
        self._ticker: Task[None] | None = None
        hookup = Hookup(**json.loads(os.environ.get(HOOKUP_VARIABLE, "{}")))
        shapes = {key: StreamFormat(**each) for key, each in hookup.shapes.items()}
        wired = {key: SymbolPort(**each) for key, each in hookup.lanes.items()}
        self.undriven, pins = hookup.undriven, Pins(dut, hookup.places)
        self.period = 2 * convert(500 / ports.clock.mhz, "ns", to="step", round_mode="round")
        self.resets = [*ports.resets]
        # A reset, and the wait after it, must be long enough for the slowest clock.
        self._stretch = ports.clock.mhz / min(each.mhz for each in ports.clocks().values())
        self.settling_time = ports.settle * self._stretch * clock_ns
        self._has_transactor = bool(shapes or wired)
        clocks = self._connect(pins, ports, hookup)
        if ports.link_up:
            self.set_link(True)

        to_user: Sent = self._waking(lambda frame: self.listener.to_user(frame))
        on_error: Callable[[StreamError], None] = self._waking(
            lambda error: self.listener.on_error(error)
        )
        on_frame = self._waking(self._received)
        if ports.has_symbols:
            rx, tx = (wired.get(key) or _symbol_port(pins, getattr(ports, key)) for key in CABLE)
            check_lanes(ports, rx, tx)
            self.lanes = Lanes(
                ports,
                rx,
                tx,
                now=now,
                on_frame=on_frame,
                on_finding=self._waking(lambda found: self.listener.on_finding(found)),
                on_error=on_error,
            )

        def stream_of(key: str, stream: Stream) -> Any:
            if key in CABLE and self.lanes:
                return (LaneSource if key == "rx" else LaneSink)(self.lanes)
            if key in INTO_DEVICE and shapes:
                return ChunkSource(getattr(dut, key), shapes[key])
            if key in INTO_DEVICE:
                return PacketSource(pins, stream, clocks[key])
            hooks = on_frame if key == "tx" else to_user, self.in_reset
            trailer = 0 if key == "tx" and ports.attach == "link" else TRAILER_SIZE
            if shapes:
                return ChunkSink(
                    getattr(dut, key), shapes[key], *hooks, on_error=on_error, trailer=trailer
                )
            return PacketSink(pins, stream, clocks[key], *hooks, on_error=on_error, trailer=trailer)

        streams = {key: stream_of(key, stream) for key, stream in ports.streams().items()}
        if self._has_transactor:
            halves = [streams[key] for key in shapes]
            if self.lanes:
                halves.append(ChunksFromLanes(dut.tx, self.lanes, self.in_reset))
                halves.append(ChunksToLanes(dut.rx, self.lanes, self.in_reset))
            cocotb.start_soon(follow(dut.chunks, halves))
        elif self.lanes:
            cocotb.start_soon(sample_lanes(pins, clocks["tx"], self.lanes, self.in_reset))
            cocotb.start_soon(drive_lanes(pins, clocks["rx"], self.lanes, self.in_reset))
        self.source, self.sink = streams["rx"], streams["tx"]
        self.user_source, self.user_sink = streams.get("user_in"), streams.get("user_out")
        width = self.lanes.rx.places if self.lanes else streams["rx"].shape.lanes
        self.bytes_per_clock = width * ports.clock_of(ports.rx).mhz / ports.clock.mhz
        self.lacks |= _lacks(ports, streams) | self.lacks

    def _connect(self, pins: Pins, ports: Dut, hookup: Hookup) -> dict[str, Any]:
        """Find the clocks, resets and other inputs. Gives each stream's clock, for the drivers."""
        main, *others = clocks = [*ports.clocks().values()]
        if self._has_transactor:
            signals = {
                each.signal: [pins[f"clock{number}"]]
                for number, each in enumerate(clocks)
                if each.signal not in hookup.outputs
            }
            self._reset_signals = [pins[f"reset{number}"] for number in range(len(self.resets))]
            self._link_up: Any = (
                ports.link_up and pins["link_up"]
            )  # Icarus drops it if it is unused
            self._start: Any = pins["start"] if ports.start else None
            self._tell_transactor = pins["resetting"].set
        else:
            names = {
                it.signal: [it.signal, *([] if hookup.has_harness else it.also)] for it in clocks
            }
            signals = {signal: [pins[name] for name in each] for signal, each in names.items()}
            self._reset_signals = [pins[each.signal] for each in self.resets]
            self._link_up, self._tell_transactor = ports.link_up and pins[ports.link_up], ignore
            self._start = pins[ports.start] if ports.start else None
            for name in self.undriven:
                # A VHDL array is left as it is.
                with contextlib.suppress(InputError, TypeError):
                    pins[name].value = 0
            for name, value in ports.tie.items():
                pins[name].value = value
        self._main_clocks = signals[main.signal]
        self.clock = self._main_clocks[0]
        self._other_clocks = [
            DriftingClock(signals[each.signal], each.mhz)
            for each in others
            if each.signal not in hookup.outputs
        ]
        streams = {} if self._has_transactor else ports.streams()
        return {key: signals[ports.clock_of(each).signal][0] for key, each in streams.items()}

    @property
    def is_free(self) -> bool:
        return self.lanes.cable.is_empty if self.lanes else self.source.idle

    @property
    def not_checked(self) -> list[NotChecked]:
        if self.attach != "link" or self.sink.shape.is_exact:
            return super().not_checked
        reason = "the exact length of its packets, since tx has no keep or count"
        return [NotChecked([rules.LENGTH.id, rules.DOUBLE_VCRC.id], reason)]

    def now(self) -> int:
        return now()

    def start(self) -> None:
        self._hold_resets()
        for signal in [] if self._has_transactor else self._main_clocks:
            Clock(signal, self.period, impl="gpi").start(start_high=False)

    async def run(self, until: int, done: Callable[[], object]) -> None:
        """A long wait ends at a tick, since a timer for each wait would be slow."""
        if (left := until - now()) < TICK_CLOCKS * self.clock_ns:
            await self.wait(min(left, _POLL_CLOCKS * self.clock_ns))
        else:
            self._activity.clear()
            self._waits.append(wait := (until, done))
            try:
                await self._activity.wait()
            finally:
                self._waits.remove(wait)

    async def wait(self, nanoseconds: float) -> None:
        """It ends at a rising edge of the clock."""
        clocks = max(round(nanoseconds / self.clock_ns), 1)
        await Timer(clocks * self.period - self.period // 4)
        await self.clock.rising_edge

    def send(self, frame: Frame, sent: Sent = ignore, *, symbols: str = "") -> None:
        super().send(frame, self._waking(sent), symbols=symbols)

    def send_from_user(self, body: bytes, sent: Sent) -> None:
        super().send_from_user(body, self._waking(sent))

    def never_ended(self) -> StreamError:
        return StreamError(f"a packet began, and {self.sink.shape.names['last']} never came")

    async def _reset(self, clocks: int | None) -> None:
        for source in (self.source, self.user_source):
            if source is not None:
                source.abort()
        if self._ticker:
            self._ticker.cancel()
        self._hold_resets()
        if self._other_clocks:
            await self.clock.rising_edge
            for each in self._other_clocks:
                each.restart(self.rng)
            await ClockCycles(self.clock, math.ceil(2 * self._stretch))
        held, lengths = 0, [math.ceil((clocks or it.clocks) * self._stretch) for it in self.resets]
        for length in sorted(set(lengths)):
            await ClockCycles(self.clock, length - held)
            held = length
            for reset, signal, own in zip(self.resets, self._reset_signals, lengths, strict=True):
                if own == length:
                    signal.value = int(reset.active == "low")
        self._tell_transactor(0)
        # Ticks count from the reset, so a test has the same timing when it is run alone.
        self._ticker = cocotb.start_soon(self._tick())
        await self.clock.falling_edge
        for sink in (self.sink, self.user_sink):
            if sink is not None:
                sink.forget()

    def _set_link(self, up: bool) -> None:
        self._link_up.value = int(up)

    def set_start(self, is_high: bool) -> None:
        if self._start is not None:
            self._start.value = int(is_high)

    def _put(self, frame: Frame, sent: Sent) -> None:
        if inner := self.attachment.inward(frame):
            self.source.put(inner, sent)
        else:
            sent(Frame(frame.data, now()))

    def _hold_resets(self) -> None:
        for reset, signal in zip(self.resets, self._reset_signals, strict=True):
            signal.value = int(reset.active == "high")
        self._tell_transactor(1)
        self.set_start(False)

    def _waking(self, callback: Callable[[T], None]) -> Callable[[T], None]:
        """`callback`, which then ends each wait in `run` that is over. Waking a task is slow."""

        def call(argument: T) -> None:
            callback(argument)
            for _, done in self._waits:
                if done():
                    self._activity.set()

        return call

    async def _tick(self) -> None:
        tick = Timer(TICK_CLOCKS * self.period)
        await Timer(self.period // 4)  # clear of both edges
        while True:
            await tick
            self.listener.on_tick()
            if any(until <= now() or done() for until, done in self._waits):
                self._activity.set()
