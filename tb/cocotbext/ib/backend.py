"""A device's ports, as an ibgold.toml describes them: clock, reset, and whole packets each way."""

import contextlib
import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import convert
from cocotb.triggers import ClockCycles, Timer

from cocotbext.ib.drivers.lanes import ChunkLanes, Lanes, LaneSink, LaneSource, clock_by_clock
from cocotbext.ib.drivers.stream import PacketSink, PacketSource, now
from cocotbext.ib.drivers.transactor import ChunkSink, ChunkSource, follow
from cocotbext.ib.sim.build import CONFIG_VARIABLE, PCAP_VARIABLE, WIRING_VARIABLE
from cocotbext.ib.sim.wrapper import CABLE, INTO_DEVICE, check_lanes
from ibgold.capture.pcap.pcap import PcapWriter
from ibgold.check.finding import Finding
from ibgold.config.dut import Dut, Stream
from ibgold.config.file import Config, load_config
from ibgold.dut.attach import Attachment
from ibgold.errors import InputError
from ibgold.signals.stream import Frame, StreamError, StreamFormat
from ibgold.signals.symbols import SymbolPort, symbol_signals
from ibgold.wire.data_packet import TRAILER_SIZE

Source = PacketSource | ChunkSource | LaneSource
Sink = PacketSink | ChunkSink | LaneSink


def running_config(path: str | os.PathLike[str] | None = None) -> Config:
    """The ibgold.toml at `path`; by default, the one that was given to `simulate`."""
    if not (path := path or os.environ.get(CONFIG_VARIABLE)):
        raise InputError("the bench needs an ibgold.toml: pass its path, or use simulate()")
    return load_config(Path(path))


@functools.cache
def _pcap() -> PcapWriter | None:
    """One file for all the tests of a run. Unbuffered, so that it outlives a crash."""
    path = os.environ.get(PCAP_VARIABLE)
    return PcapWriter(Path(path).open("wb", buffering=0), is_bench=True) if path else None


def _raise(error: StreamError) -> None:
    raise error


def _symbol_port(dut: Any, stream: Stream) -> SymbolPort:
    widths = {role: len(getattr(dut, name)) for role, name in symbol_signals(stream).items()}
    return SymbolPort.of(stream, widths)


class Pins:
    """It knows nothing of what the packets mean. Those on the cable go into the run's pcap.

    However the device is attached, packets come and go here from LRH to VCRC. On a
    transceiver-side port, `lanes` trains the link, and tells `on_finding` of faults in its symbols.
    """

    def __init__(
        self,
        dut: Any,
        ports: Dut,
        from_device: Callable[[Frame], None],
        to_user: Callable[[Frame], None] = lambda frame: None,
        on_error: Callable[[StreamError], None] = _raise,
        on_finding: Callable[[Finding], None] = lambda finding: None,
    ) -> None:
        wiring = json.loads(os.environ.get(WIRING_VARIABLE, "{}"))
        shapes = {key: StreamFormat(**each) for key, each in wiring.get("shapes", {}).items()}
        wired = {key: SymbolPort(**each) for key, each in wiring.get("lanes", {}).items()}
        self.undriven: list[str] = wiring.get("undriven", [])
        self.has_link_packets = ports.has_symbols or bool(
            ports.rx.link_packet and ports.tx.link_packet
        )
        self.has_bad_ends = ports.has_symbols or bool(ports.rx.bad)
        self.period = 2 * convert(500 / ports.clock.mhz, "ns", to="step", round_mode="round")
        self.reset_level, self._resetting = ports.reset.active == "high", True
        self._from_device, self._attachment = from_device, Attachment(ports.attach)

        self._reset_clocks, self.settling_clocks = ports.reset.clocks, ports.reset.settle
        self._link_up: Any
        self._is_wrapped = bool(shapes or wired)
        if self._is_wrapped:
            self.clock, self._reset = dut.clk, dut.reset
            self._link_up = ports.link_up and dut.link_up
            self._tell_transactor = dut.resetting.set
        else:
            self.clock, self._reset = (
                getattr(dut, ports.clock.signal),
                getattr(dut, ports.reset.signal),
            )
            self._link_up = ports.link_up and getattr(dut, ports.link_up)
            self._tell_transactor = lambda resetting: None
            for name in self.undriven:
                # A VHDL record or array is left as it is.
                with contextlib.suppress(AttributeError, TypeError):
                    getattr(dut, name).value = 0
            for name, value in ports.tie.items():
                getattr(dut, name).value = value
        if ports.link_up:
            self.set_link(True)

        self.lanes: Lanes | None = None
        if ports.has_symbols:
            rx, tx = (wired.get(key) or _symbol_port(dut, getattr(ports, key)) for key in CABLE)
            check_lanes(ports, rx, tx)
            self.lanes = Lanes(
                ports, rx, tx, on_frame=self._received, on_finding=on_finding, on_error=on_error
            )

        def stream_of(key: str, stream: Stream) -> Any:
            if key in CABLE and self.lanes:
                return (LaneSource if key == "rx" else LaneSink)(self.lanes)
            if key in INTO_DEVICE and shapes:
                return ChunkSource(getattr(dut, key), shapes[key])
            if key in INTO_DEVICE:
                return PacketSource(dut, stream, self.clock)
            hooks = self._received if key == "tx" else to_user, self.in_reset
            trailer = 0 if key == "tx" and ports.attach == "link" else TRAILER_SIZE
            if shapes:
                return ChunkSink(
                    getattr(dut, key), shapes[key], *hooks, on_error=on_error, trailer=trailer
                )
            return PacketSink(dut, stream, self.clock, *hooks, on_error=on_error, trailer=trailer)

        streams = {key: stream_of(key, stream) for key, stream in ports.streams().items()}
        if self._is_wrapped:
            halves = [streams[key] for key in shapes]
            halves += [ChunkLanes(dut.lanes, self.lanes, self.in_reset)] if self.lanes else []
            cocotb.start_soon(follow(dut.chunks, halves))
        elif self.lanes:
            cocotb.start_soon(clock_by_clock(dut, self.clock, self.lanes, self.in_reset))
        self.sources: list[Source] = [streams[k] for k in streams if k in INTO_DEVICE]
        self.sinks: list[Sink] = [streams[k] for k in streams if k not in INTO_DEVICE]
        self.source, self.sink = self.sources[0], self.sinks[0]
        self.user_source: PacketSource | ChunkSource | None = streams.get("user_in")
        self.user_sink: PacketSink | ChunkSink | None = streams.get("user_out")

    @property
    def is_free(self) -> bool:
        """A packet queued for the cable now would be the next to go."""
        return self.lanes.cable.is_empty if self.lanes else self.source.idle

    def start(self) -> None:
        """Start the clock, with the device held in reset."""
        self._hold(True)
        if not self._is_wrapped:
            Clock(self.clock, self.period, impl="gpi").start(start_high=False)

    def in_reset(self) -> bool:
        return self._resetting

    async def reset(self, clocks: int | None = None) -> None:
        """Reset the device now, whatever is on the cable, and forget what is queued for it."""
        for source in self.sources:
            source.abort()
        if pcap := _pcap():
            pcap.restart()
        self._resetting = True
        self._hold(True)
        await ClockCycles(self.clock, clocks or self._reset_clocks)
        self._hold(False)
        await self.clock.falling_edge
        for sink in self.sinks:
            sink.forget()
        self._resetting = False

    def set_link(self, up: bool) -> None:
        self._link_up.value = int(up)
        if pcap := _pcap():
            pcap.restart()

    def send(
        self, frame: Frame, sent: Callable[[Frame], None] = lambda frame: None, *, symbols: str = ""
    ) -> None:
        """Queue a packet for the cable. On lanes, `symbols` may go in its place.

        `sent` is called as the device takes its last beat; on lanes, as the packet starts.
        """

        def record(taken: Frame) -> None:
            self._record(whole := Frame(frame.data, taken.time, frame.bad), from_device=False)
            sent(whole)

        if self.lanes and symbols:
            self.lanes.cable.send_symbols(symbols, lambda: record(Frame(b"", now())))
        elif inner := self._attachment.inward(frame):
            self.source.put(inner, record)
        else:
            record(Frame(frame.data, now()))

    async def wait(self, clocks: int) -> None:
        await Timer(clocks * self.period - self.period // 4)
        await self.clock.rising_edge

    def _hold(self, resetting: bool) -> None:
        self._reset.value = int(resetting == self.reset_level)
        self._tell_transactor(int(resetting))

    def _received(self, frame: Frame) -> None:
        self._record(frame := self._attachment.outward(frame), from_device=True)
        self._from_device(frame)

    def _record(self, frame: Frame, *, from_device: bool) -> None:
        if pcap := _pcap():
            pcap.write(frame.data, nanoseconds=frame.time, from_device=from_device, bad=frame.bad)
