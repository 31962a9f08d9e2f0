"""The link partner, with checks on the ports that only the reference endpoint has."""

import random

import cocotb

from cocotbext.ib import LinkPartner
from ibgold import Drop

PULSES = ["rx_smp", "rx_data", "drop_vl15_full", *(f"drop_{drop.name.lower()}" for drop in Drop)]


def now_and_then(chance, longest=8):
    """True in bursts, for a source's pauses or a sink's stalls."""
    while True:
        yield from [True] * random.randint(1, longest) if random.random() < chance else [False]


def pulse_for(outcome):
    if outcome.drop:
        return f"drop_{outcome.drop.name.lower()}"
    return "rx_smp" if outcome.reply else "rx_data"


class Bench(LinkPartner):
    """Each packet must give the pulse that the model predicts, and no other."""

    def __init__(self, dut):
        super().__init__(dut, timeout=1000)
        self.dut = dut
        self.pulses = []
        for name in PULSES:
            cocotb.start_soon(self._watch(name))

    async def __aexit__(self, kind, error, trace):
        await super().__aexit__(kind, error, trace)
        if error is None:
            await self.compare()

    async def reset(self, clocks=4):
        await super().reset(clocks)
        self.pulses.clear()

    async def compare(self):
        await self.settle()
        await self.wait(16)
        assert self.pulses == [pulse_for(outcome) for outcome in self.scoreboard.outcomes]
        port = self.scoreboard.model.port_info
        assert (self.dut.port_state.value, self.dut.lid.value) == (port.port_state, port.lid)

    async def set_link(self, up):
        await self.compare()
        self.dut.link_up.value = up
        self.scoreboard.model.set_link(up)
        await self.wait(4)

    async def _watch(self, name):
        signal = getattr(self.dut, f"stat_{name}")
        while True:
            await self.clock.rising_edge
            if self.in_reset():
                continue
            if signal.value:  # raises for an X
                self.pulses.append(name)
            else:
                await signal.value_change
