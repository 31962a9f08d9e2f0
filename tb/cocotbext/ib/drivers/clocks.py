"""The clocks beside that of [dut]. Each has its own oscillator, so they drift."""

import random
from collections.abc import Sequence
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import convert
from cocotb.task import Task
from cocotb.triggers import Timer

MOST_DRIFT = 200e-6  # InfiniBand lets each end of a link be 100 ppm off


class DriftingClock:
    def __init__(self, signals: Sequence[Any], mhz: float) -> None:
        self._signals, self._mhz = signals, mhz
        self._tasks: list[Task[None]] = []

    def restart(self, rng: random.Random) -> None:
        """Stop for one or two periods, and go on with a new phase and a new frequency."""
        for task in self._tasks:
            task.cancel()
        for signal in self._signals:
            signal.value = 0
        nanoseconds = 1000 / self._mhz * (1 + rng.uniform(-MOST_DRIFT, MOST_DRIFT))
        period = convert(nanoseconds, "ns", to="step", round_mode="round")
        self._tasks = [cocotb.start_soon(self._start(period, period + rng.randrange(period)))]

    async def _start(self, period: int, delay: int) -> None:
        await Timer(delay)
        for signal in self._signals:
            self._tasks.append(Clock(signal, period, impl="gpi", period_high=period // 2).start())
