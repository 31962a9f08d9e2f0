"""Real OpenSM at the other end of the cable, from inside a simulation."""

import contextlib
import math
import subprocess
from collections.abc import Callable
from typing import Any, Self

from cocotbext.ib.backend import Pins, running_config
from cocotbext.ib.drivers.stream import now
from ibgold.check.finding import Finding
from ibgold.config.dut import Dut
from ibgold.fabric.cable import Crossing, Link, Progress, RunRequest
from ibgold.fabric.opensm import OpenSM, StrPath
from ibgold.fabric.session import TIMEOUT, Session, Steps, T, Word
from ibgold.signals.stream import Frame

_POLL_CLOCKS = 32


class PinCable:
    """Carries a fabric's packets over a device's pins."""

    def __init__(self, dut: Any, ports: Dut) -> None:
        self._crossings: list[Crossing] = []
        self._findings: list[Finding] = []
        self._pins = Pins(
            dut,
            ports,
            lambda frame: self._crossed(frame, from_device=True),
            on_finding=self._findings.append,
        )
        self._link = Link(self._pins.has_link_packets, math.ceil(1000 / ports.clock.mhz))

    async def open(self) -> Link:
        self._pins.start()
        await self._pins.reset()
        await self._pins.wait(self._pins.settling_clocks)
        if not (lanes := self._pins.lanes):
            return self._link
        while lanes.is_training:
            await self._pins.wait(_POLL_CLOCKS)
        return self._link._replace(findings=self._take_findings(), is_up=lanes.is_up)

    async def carry(self, order: RunRequest) -> Progress:
        for packet in order.packets:
            self._pins.send(Frame(packet), self._crossed)
        while not self._crossings and (now() < order.until or self._is_held_up()):
            await self._pins.wait(_POLL_CLOCKS)
        crossings, self._crossings = self._crossings, []
        return Progress(now(), crossings, self._take_findings())

    def _is_held_up(self) -> bool:
        """Training, or a long packet, must not use up the time allowed for a reply."""
        lanes = self._pins.lanes
        return bool(lanes and not lanes.cable.is_idle and (lanes.is_up or lanes.is_training))

    def _take_findings(self) -> list[Finding]:
        findings = self._findings[:]
        self._findings.clear()
        return findings

    def _crossed(self, frame: Frame, *, from_device: bool = False) -> None:
        self._crossings.append(Crossing(frame.data, frame.time, from_device, frame.bad))


class FabricPartner(Session):
    """Clocks and resets a device, and has real OpenSM bring it up.

        async with FabricPartner(dut) as fabric:
            done = await fabric.run("perfquery", fabric.lid, 1)

    `config` is an ibgold.toml; by default, the one given to `simulate`. The rest is as in
    `ibgold.fabric.Fabric`. The host is there only during a call: it sends nothing between calls.
    """

    def __init__(
        self,
        dut: Any,
        config: StrPath | None = None,
        *,
        sm: OpenSM | None = OpenSM(),
        pcap: StrPath | None = None,
        timeout: int = TIMEOUT,
    ) -> None:
        loaded = running_config(config)
        super().__init__(loaded.stated, sm, pcap, timeout)
        self._cable = PinCable(dut, loaded.dut)

    async def __aenter__(self) -> Self:
        with contextlib.ExitStack() as undo:
            undo.enter_context(self._cleanup)
            self._prepare()
            await self._drive(self._start(await self._cable.open()))
            undo.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._cleanup.close()

    async def run(self, *command: Word, seconds: float = 120) -> subprocess.CompletedProcess[str]:
        return await self._drive(self._capture(command, seconds))

    async def send(self, *packets: bytes) -> None:
        await self._drive(self._send(packets))

    async def until(self, done: Callable[[], object], seconds: float = 60) -> bool:
        return await self._drive(self._until(done, seconds))

    async def _drive(self, steps: Steps[T]) -> T:
        with contextlib.closing(steps):
            try:
                order = steps.send(None)
                while True:
                    order = steps.send(order and await self._cable.carry(order))
            except StopIteration as end:
                result: T = end.value
                return result
