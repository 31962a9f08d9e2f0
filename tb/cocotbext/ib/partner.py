"""The other end of a simulated cable."""

import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import convert
from cocotb.triggers import ClockCycles, Event, First, Timer

from cocotbext.ib.runner import CONFIG_VARIABLE, PCAP_VARIABLE
from cocotbext.ib.scoreboard import Mismatch, Scoreboard
from cocotbext.ib.stream import Frame, PacketMonitor, PacketSource
from ibgold.capture.pcap import PcapWriter
from ibgold.config.file import load_config
from ibgold.errors import InputError
from ibgold.host.host import Host
from ibgold.mad.packet import Packet

_RESET_CLOCKS = 4
_PIPELINE_CLOCKS = 16


@functools.cache
def _pcap() -> PcapWriter | None:
    """One file for all the tests of a run. Unbuffered, so that it outlives a crash."""
    path = os.environ.get(PCAP_VARIABLE)
    return PcapWriter(Path(path).open("wb", buffering=0)) if path else None


class LinkPartner:
    """Clocks and resets a device, plays the host, and holds each reply to the model's.

        async with LinkPartner(dut) as link:
            reply = await link.request(subn_get(NodeInfo))
            await link.bring_up()

    `config` is an ibgold.toml; by default, the one given to `simulate`. A reply may take
    `timeout` clocks. Leaving the block waits that long for stray packets, and fails if a reply is
    still owed.
    """

    def __init__(
        self, dut: Any, config: str | os.PathLike[str] | None = None, *, timeout: int = 2000
    ) -> None:
        if not (config := config or os.environ.get(CONFIG_VARIABLE)):
            raise InputError("LinkPartner needs an ibgold.toml: pass its path, or use simulate()")
        loaded = load_config(Path(config))
        ports = loaded.dut
        self.timeout = timeout
        self.clock = getattr(dut, ports.clock.signal)
        self.scoreboard = Scoreboard(loaded.device)
        self.received: list[Packet] = []
        self._period = 2 * convert(500 / ports.clock.mhz, "ns", to="step", round_mode="round")
        self._reset, self._reset_level = (
            getattr(dut, ports.reset.signal),
            ports.reset.active == "high",
        )
        self._resetting = True
        self._activity = Event()
        self._stalls: cocotb.task.Task[None] | None = None
        self.source = PacketSource(dut, ports.rx, self.clock)
        self.monitor = PacketMonitor(dut, ports.tx, self.clock, self._from_device, self.in_reset)
        for name, value in ports.tie.items():
            getattr(dut, name).value = value

    async def __aenter__(self) -> Self:
        self._reset.value = self._reset_level
        if hasattr(self.monitor.bus, "ready"):
            self.monitor.bus.ready.value = 1
        Clock(self.clock, self._period, impl="gpi").start(start_high=False)
        await self.reset()
        return self

    async def __aexit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            if self._stalls:
                self.stall(iter(()))
            await self.settle()
            await self.wait(self.timeout)
            if not self.monitor.idle:
                raise Mismatch("the device began a packet, and never ended it")

    def in_reset(self) -> bool:
        return self._resetting

    async def reset(self, clocks: int = _RESET_CLOCKS) -> None:
        """Reset device and model now, whatever is on the cable."""
        self.source.abort()
        self._resetting, self._reset.value = True, self._reset_level
        await ClockCycles(self.clock, clocks)
        self._reset.value = not self._reset_level
        await self.clock.falling_edge
        self.scoreboard.reset()
        self._resetting = False
        await ClockCycles(self.clock, _RESET_CLOCKS)

    def stall(self, stalls: Iterator[bool]) -> None:
        """Hold the device's ready low on each clock for which `stalls` yields true."""

        async def drive() -> None:
            for stalled in stalls:
                self.monitor.bus.ready.value = not stalled
                await self.clock.rising_edge
            self.monitor.bus.ready.value = 1

        if self._stalls:
            self._stalls.cancel()
        self._stalls = cocotb.start_soon(drive())

    def send(self, *packets: bytes) -> None:
        """Queue packets, LRH to VCRC, good or not. The model gets each as the device does."""
        for packet in packets:
            self.source.put(packet, self._to_device)

    async def request(self, packet: bytes) -> Packet | None:
        """Send one packet, and return its reply; None if the model drops it."""
        await self.settle()
        before = len(self.received)
        self.send(packet)
        await self.settle()
        return self.received[before] if len(self.received) > before else None

    async def bring_up(self, host: Host | None = None) -> None:
        """Take the port to Active, as OpenSM would."""
        host = host or Host()
        while host.request:
            host.receive(await self.request(host.request))

    async def settle(self) -> None:
        """Wait until all that is queued has been sent, taken in and answered."""
        if self.source.idle and not self.scoreboard.expected:
            return
        while not self.source.idle:
            await self.until(lambda: self.source.idle)
        if not self.scoreboard.expected:
            await self.wait(_PIPELINE_CLOCKS)
        await self.until(lambda: not self.scoreboard.expected)
        self.scoreboard.check_drained()

    async def until(self, done: Callable[[], bool]) -> bool:
        """Wait for `done`, which is asked after each packet. False after `timeout` quiet clocks."""
        while not done():
            self._activity.clear()
            await First(self._activity.wait(), Timer(self.timeout * self._period))
            if not self._activity.is_set():
                return done()
        return True

    async def wait(self, clocks: int) -> None:
        await Timer(clocks * self._period - self._period // 4)
        await self.clock.rising_edge

    def _to_device(self, frame: Frame) -> None:
        self._record(frame, from_device=False)
        self.scoreboard.to_device(frame.data)

    def _from_device(self, frame: Frame) -> None:
        self._record(frame, from_device=True)
        self.received.append(Packet(frame.data))
        self.scoreboard.from_device(frame.data)

    def _record(self, frame: Frame, *, from_device: bool) -> None:
        self._activity.set()
        if pcap := _pcap():
            pcap.write(frame.data, nanoseconds=frame.time, from_device=from_device)
