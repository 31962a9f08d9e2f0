"""The other end of a simulated cable."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import convert
from cocotb.triggers import ClockCycles, Timer

from cocotbext.ib.runner import CONFIG_VARIABLE, PCAP_VARIABLE
from cocotbext.ib.scoreboard import Mismatch, Scoreboard
from cocotbext.ib.stream import Frame, PacketSink, PacketSource, now
from ibgold.capture.pcap import PcapWriter
from ibgold.config.dut import Stream
from ibgold.config.file import load_config
from ibgold.endpoint.shadow import is_trap
from ibgold.errors import InputError
from ibgold.host.host import Host
from ibgold.host.port import HostPort
from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.wire.link_packet import LinkPacket

_RESET_CLOCKS = 4
_POLL_CLOCKS = 32
_STRAY_CLOCKS = 500
_PIPELINE_CLOCKS = 64  # for a packet that gets no reply to take its effect


@functools.cache
def _pcap() -> PcapWriter | None:
    """One file for all the tests of a run. Unbuffered, so that it outlives a crash."""
    path = os.environ.get(PCAP_VARIABLE)
    return PcapWriter(Path(path).open("wb", buffering=0)) if path else None


class LinkPartner:
    """Clocks and resets a device, plays the host, and holds all that it sends to the model.

        async with LinkPartner(dut) as link:
            reply = await link.request(subn_get(NodeInfo))
            await link.bring_up()

    `config` is an ibgold.toml; by default, the one given to `simulate`. The device may be quiet
    for `timeout` clocks while it owes a packet. Leaving the block waits a while for stray
    packets, and fails if one is still owed.

    If the device has link packets, `port` is the host's end of their flow control.
    """

    def __init__(
        self, dut: Any, config: str | os.PathLike[str] | None = None, *, timeout: int = 2000
    ) -> None:
        if not (config := config or os.environ.get(CONFIG_VARIABLE)):
            raise InputError("LinkPartner needs an ibgold.toml: pass its path, or use simulate()")
        loaded = load_config(Path(config))
        ports = loaded.dut
        self.device, self.timeout = loaded.device, timeout
        self.clock = getattr(dut, ports.clock.signal)
        self._period = 2 * convert(500 / ports.clock.mhz, "ns", to="step", round_mode="round")
        self._reset = getattr(dut, ports.reset.signal)
        self._reset_level, self._resetting = ports.reset.active == "high", True
        self._flow_control = bool(ports.rx.link_packet and ports.tx.link_packet)
        self._progress = 0
        for name, value in ports.tie.items():
            getattr(dut, name).value = value

        self.scoreboard = Scoreboard(
            loaded.device, flow_control=self._flow_control, time_scale=ports.time_scale
        )
        self.port = HostPort()
        self.port_paused = False  # the port then sends nothing, not even credit
        # The cable's faults: to what the port sends in, and to what comes out before it arrives.
        self.damage_in: Callable[[Frame], Frame] = lambda frame: frame
        self.damage_out: Callable[[Frame], Frame] = lambda frame: frame
        self.received: list[Packet] = []  # data packets from the device
        self.delivered: list[bytes] = []  # what its user's logic got
        self.host_delivered: list[bytes] = []  # what the host's port accepted

        self.source = PacketSource(dut, ports.rx, self.clock)
        self.sink = PacketSink(dut, ports.tx, self.clock, self._from_device, self.in_reset)
        self._sources, self._sinks = [self.source], [self.sink]
        if ports.user_in != Stream():
            self.user_source = PacketSource(dut, ports.user_in, self.clock)
            self._sources.append(self.user_source)
        if ports.user_out != Stream():
            self.user_sink = PacketSink(
                dut, ports.user_out, self.clock, self._to_user, self.in_reset
            )
            self._sinks.append(self.user_sink)

    async def __aenter__(self) -> Self:
        self._reset.value = self._reset_level
        Clock(self.clock, self._period, impl="gpi").start(start_high=False)
        await self.reset()
        if self._flow_control:
            cocotb.start_soon(self._keep_time())
        return self

    async def __aexit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            await self.drain()
            await self.wait(_STRAY_CLOCKS)
            if not await self.until(lambda: all(sink.idle for sink in self._sinks)):
                raise Mismatch("the device began a packet, and never ended it")

    def in_reset(self) -> bool:
        return self._resetting

    async def reset(self, clocks: int = _RESET_CLOCKS) -> None:
        """Reset device and model now, whatever is on the cable."""
        for source in self._sources:
            source.abort()
        self._resetting, self._reset.value = True, self._reset_level
        await ClockCycles(self.clock, clocks)
        self._reset.value = not self._reset_level
        await self.clock.falling_edge
        self.scoreboard.reset()
        self.port, self._resetting = HostPort(), False
        await ClockCycles(self.clock, _RESET_CLOCKS)

    def send(self, *packets: bytes, bad: bool = False) -> None:
        """Queue any bytes for the cable, with or without credit. `bad` ends each in EBP."""
        for packet in packets:
            if not isinstance(packet, LinkPacket):
                self.port.charge(packet)
            self.source.put(Frame(packet, bad=bad), self._to_device)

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
        """Send one packet, and return its GetResp; None if the model has none."""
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
            host.receive(await self.request(host.request))

    async def settle(self) -> None:
        """Wait until the cable is quiet: all that was queued is sent, taken in and answered."""
        await self._quieten([self.source], user=False)

    async def drain(self) -> None:
        """End all stalls, and settle the user's port too."""
        for sink in self._sinks:
            sink.release()
        await self._quieten(self._sources, user=True)
        if not all(source.idle for source in self._sources):
            raise Mismatch("the device stopped taking packets")

    async def until(self, done: Callable[[], object]) -> bool:
        """Wait for `done`. False if no packet crosses any port for `timeout` clocks."""
        quiet_clocks = 0
        while not done():
            if quiet_clocks >= self.timeout:
                return False
            before = self._progress, self.source.data_beats
            await self.wait(_POLL_CLOCKS)
            moved = before != (self._progress, self.source.data_beats)
            quiet_clocks = 0 if moved else quiet_clocks + _POLL_CLOCKS
        return True

    async def wait(self, clocks: int) -> None:
        await Timer(clocks * self._period - self._period // 4)
        await self.clock.rising_edge
        self.scoreboard.model.advance(now())

    async def _quieten(self, sources: list[PacketSource], *, user: bool) -> None:
        def quiet() -> bool:
            return all(each.idle for each in sources) and not self.scoreboard.model.owed(user=user)

        self._pump()
        while await self.until(quiet):
            await self.wait(_PIPELINE_CLOCKS)
            if quiet():
                return
        self.scoreboard.check_drained(user=user)

    async def _keep_time(self) -> None:
        while True:
            self._pump()
            await Timer(max((self.port.deadline or 0) - now(), 1), "ns")

    def _pump(self) -> None:
        """While a Set is on its way, device and model may differ on what they would accept."""
        self.port.advance(now())
        held = self.port_paused or self._resetting or self.scoreboard.model.is_changing
        if self._flow_control and self.source.idle and not held and (data := self.port.transmit()):
            self.source.put(self.damage_in(Frame(data)), self._to_device)

    def _to_device(self, frame: Frame) -> None:
        self._crossed(frame, from_device=False)
        self.scoreboard.to_device(frame.data, bad=frame.bad)
        self._pump()

    def _from_device(self, frame: Frame) -> None:
        data = frame.data
        self._crossed(frame, from_device=True)
        if isinstance(data, Packet):
            self.received.append(data)
        self.scoreboard.from_device(data)
        if self._flow_control:
            self.port.use_vls(self.scoreboard.model.operational_vls)
            self.port.advance(frame.time)
            arrived = self.damage_out(Frame(data))
            self.port.receive(arrived.data, bad=arrived.bad)
            self.host_delivered += iter(self.port.deliver, None)
            self._pump()

    def _from_user(self, frame: Frame) -> None:
        self._moved(frame)
        self.scoreboard.from_user(frame.data)

    def _to_user(self, frame: Frame) -> None:
        self._moved(frame)
        self.delivered.append(frame.data)
        self.scoreboard.to_user(frame.data)

    def _crossed(self, frame: Frame, *, from_device: bool) -> None:
        self._moved(frame)
        if pcap := _pcap():
            pcap.write(frame.data, nanoseconds=frame.time, from_device=from_device)

    def _moved(self, frame: Frame) -> None:
        self.scoreboard.model.advance(frame.time)
        # Link packets and traps may never stop, so they are no sign that a device is getting on.
        self._progress += not (frame.link_packet or is_trap(frame.data))
