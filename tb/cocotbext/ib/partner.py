"""The other end of a simulated cable."""

import os
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self

import cocotb
from cocotb.triggers import ClockCycles, Timer

from cocotbext.ib.pins import RESET_CLOCKS, Pins, running_config
from cocotbext.ib.scoreboard import Mismatch, Scoreboard
from cocotbext.ib.stream import Frame, PacketSource, now
from ibgold.endpoint.shadow import is_trap
from ibgold.host.host import Host
from ibgold.host.port import HostPort
from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.wire.link_packet import LinkPacket

_POLL_CLOCKS = 32
_STRAY_CLOCKS = 500
_PIPELINE_CLOCKS = 64  # for a packet that gets no reply to take its effect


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
        loaded = running_config(config)
        ports = loaded.dut
        self.device, self.timeout = loaded.device, timeout
        self._pins = pins = Pins(dut, ports, self._from_device, self._to_user)
        self.clock, self.in_reset = pins.clock, pins.in_reset
        self.source, self.user_source = pins.source, pins.sources[-1]
        self.sink, self.user_sink = pins.sink, pins.sinks[-1]
        self._flow_control, self._progress = pins.has_link_packets, 0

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

    async def __aenter__(self) -> Self:
        self._pins.start()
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
            if not await self.until(lambda: all(sink.idle for sink in self._pins.sinks)):
                raise Mismatch("the device began a packet, and never ended it")

    async def reset(self, clocks: int = RESET_CLOCKS) -> None:
        """Reset device and model now, whatever is on the cable."""
        await self._pins.reset(clocks)
        self.scoreboard.reset()
        self.port = HostPort()
        await ClockCycles(self.clock, RESET_CLOCKS)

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
        for sink in self._pins.sinks:
            sink.release()
        await self._quieten(self._pins.sources, user=True)
        if not all(source.idle for source in self._pins.sources):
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
        await self._pins.wait(clocks)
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
        held = self.port_paused or self.in_reset() or self.scoreboard.model.is_changing
        if self._flow_control and self.source.idle and not held and (data := self.port.transmit()):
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

    def _moved(self, frame: Frame) -> None:
        self.scoreboard.model.advance(frame.time)
        # Link packets and traps may never stop, so they are no sign that a device is getting on.
        self._progress += not (frame.link_packet or is_trap(frame.data))
