"""The other end of a simulated cable, for a cocotb test."""

import os
from types import TracebackType
from typing import Any, Self

from cocotbext.ib.backend import CocotbBackend, Sink, Source, running_config
from cocotbext.ib.drivers.stream import PacketSink, PacketSource
from cocotbext.ib.drivers.transactor import ChunkSink, ChunkSource
from ibgold.dut.partner import Corrupt, Partner


class LinkPartner(Partner):
    """Clocks and resets a device, plays the host, and judges all that the device sends.

        async with LinkPartner(dut) as link:
            reply = await link.request(subn_get(NodeInfo))
            await link.bring_up()

    `config` is an ibgold.toml; by default, the one given to `simulate`. Every legal behaviour is
    accepted, or with `exact` only the model's own. The device may be quiet for `timeout` clocks
    while a packet is expected from it. Leaving the block calls `finish`.
    """

    _backend: CocotbBackend
    source: Source
    sink: Sink

    def __init__(
        self,
        dut: Any,
        config: str | os.PathLike[str] | None = None,
        *,
        exact: bool = False,
        timeout: int | None = None,
    ) -> None:
        loaded = running_config(config)
        super().__init__(CocotbBackend(dut, loaded.dut), loaded, exact=exact, timeout=timeout)
        self.clock = self._backend.clock

    @property
    def user_source(self) -> PacketSource | ChunkSource:
        if self._backend.user_source is None:
            raise ValueError("[dut] has no user_in")
        return self._backend.user_source

    @property
    def user_sink(self) -> PacketSink | ChunkSink:
        if self._backend.user_sink is None:
            raise ValueError("[dut] has no user_out")
        return self._backend.user_sink

    @property
    def damage_in(self) -> Corrupt:
        """Another name for `corrupt_in`."""
        return self.corrupt_in

    @damage_in.setter
    def damage_in(self, corrupt: Corrupt) -> None:
        self.corrupt_in = corrupt

    @property
    def damage_out(self) -> Corrupt:
        """Another name for `corrupt_out`."""
        return self.corrupt_out

    @damage_out.setter
    def damage_out(self, corrupt: Corrupt) -> None:
        self.corrupt_out = corrupt

    async def __aenter__(self) -> Self:
        self._backend.start()
        await self.reset()
        return self

    async def __aexit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            await self.finish()
