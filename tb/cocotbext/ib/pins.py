"""A device's ports, as an ibgold.toml describes them: clock, reset, and whole packets each way."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cocotb.clock import Clock
from cocotb.simtime import convert
from cocotb.triggers import ClockCycles, Timer

from cocotbext.ib.runner import CONFIG_VARIABLE, PCAP_VARIABLE
from cocotbext.ib.stream import Frame, PacketSink, PacketSource
from ibgold.capture.pcap import PcapWriter
from ibgold.config.dut import Dut, Stream
from ibgold.config.file import Config, load_config
from ibgold.errors import InputError

RESET_CLOCKS = 4


def running_config(path: str | os.PathLike[str] | None = None) -> Config:
    """The ibgold.toml at `path`; by default, the one that was given to `simulate`."""
    if not (path := path or os.environ.get(CONFIG_VARIABLE)):
        raise InputError("the bench needs an ibgold.toml: pass its path, or use simulate()")
    return load_config(Path(path))


@functools.cache
def _pcap() -> PcapWriter | None:
    """One file for all the tests of a run. Unbuffered, so that it outlives a crash."""
    path = os.environ.get(PCAP_VARIABLE)
    return PcapWriter(Path(path).open("wb", buffering=0)) if path else None


class Pins:
    """It knows nothing of what the packets mean. Those on the cable go into the run's pcap."""

    def __init__(
        self,
        dut: Any,
        ports: Dut,
        from_device: Callable[[Frame], None],
        to_user: Callable[[Frame], None] = lambda frame: None,
    ) -> None:
        self.has_link_packets = bool(ports.rx.link_packet and ports.tx.link_packet)
        self.clock = getattr(dut, ports.clock.signal)
        self._period = 2 * convert(500 / ports.clock.mhz, "ns", to="step", round_mode="round")
        self._reset = getattr(dut, ports.reset.signal)
        self._reset_level, self._resetting = ports.reset.active == "high", True
        self._from_device = from_device
        for name, value in ports.tie.items():
            getattr(dut, name).value = value

        self.source = PacketSource(dut, ports.rx, self.clock)
        self.sink = PacketSink(dut, ports.tx, self.clock, self._received, self.in_reset)
        self.sources, self.sinks = [self.source], [self.sink]
        if ports.user_in != Stream():
            self.sources.append(PacketSource(dut, ports.user_in, self.clock))
        if ports.user_out != Stream():
            self.sinks.append(PacketSink(dut, ports.user_out, self.clock, to_user, self.in_reset))

    def start(self) -> None:
        """Start the clock, with the device held in reset."""
        self._reset.value = self._reset_level
        Clock(self.clock, self._period, impl="gpi").start(start_high=False)

    def in_reset(self) -> bool:
        return self._resetting

    async def reset(self, clocks: int = RESET_CLOCKS) -> None:
        """Reset the device now, whatever is on the cable, and forget what is queued for it."""
        for source in self.sources:
            source.abort()
        self._resetting, self._reset.value = True, self._reset_level
        await ClockCycles(self.clock, clocks)
        self._reset.value = not self._reset_level
        await self.clock.falling_edge
        self._resetting = False

    def send(self, frame: Frame, sent: Callable[[Frame], None] = lambda frame: None) -> None:
        """Queue a packet for the cable. `sent` is called as the device takes its last beat."""

        def record(frame: Frame) -> None:
            if pcap := _pcap():
                pcap.write(frame.data, nanoseconds=frame.time)
            sent(frame)

        self.source.put(frame, record)

    async def wait(self, clocks: int) -> None:
        await Timer(clocks * self._period - self._period // 4)
        await self.clock.rising_edge

    def _received(self, frame: Frame) -> None:
        if pcap := _pcap():
            pcap.write(frame.data, nanoseconds=frame.time, from_device=True)
        self._from_device(frame)
