"""Real OpenSM at the other end of the cable, from inside a simulation."""

import contextlib
import subprocess
from collections.abc import Callable
from typing import Any, Self

from cocotbext.ib.backend import CocotbBackend, running_config
from ibgold.config.dut import Dut
from ibgold.fabric.cable import BackendCable
from ibgold.fabric.opensm import OpenSM, StrPath
from ibgold.fabric.session import TIMEOUT, Session, Steps, T, Word


class PinCable(BackendCable):
    """Carries a fabric's packets over a device's pins."""

    def __init__(self, dut: Any, ports: Dut) -> None:
        super().__init__(CocotbBackend(dut, ports))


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

    async def send_from_user(self, *bodies: bytes) -> None:
        await self._drive(self._send_from_user(bodies))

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
