"""Carries symbols between `Lanes` and the signals of a transceiver-side port."""

from collections.abc import Callable
from typing import Any

from cocotbext.ib.drivers.stream import now
from ibgold.dut import lanes as model
from ibgold.dut.lanes import CHUNK, LaneSink, LaneSource
from ibgold.wire.symbols import QUIET

__all__ = ["ChunkLanes", "LaneSink", "LaneSource", "Lanes", "clock_by_clock"]


class Lanes(model.Lanes):
    """In the simulator's time."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, now=now, **options)


class ChunkLanes:
    """Carries the chunks through an instance of ibgold_lanes."""

    def __init__(self, instance: Any, lanes: model.Lanes, in_reset: Callable[[], bool]) -> None:
        self._to_device, self._from_device = instance.to_device, instance.from_device
        self._lanes, self._in_reset = lanes, in_reset

    def chunk_done(self, count: int) -> None:
        if self._in_reset():
            return
        lanes, bits, received = self._lanes, str(self._from_device.value), None
        if not bits.strip("01"):
            cells = int(bits, 2).to_bytes(len(bits) // 8, "little").decode("utf-16-le")
            received = lanes.tx.lanes_of(cells)
        cells = lanes.rx.cells_of(lanes.exchange(received))
        self._to_device.value = int.from_bytes(cells.encode("utf-16-le"), "little")


async def clock_by_clock(
    dut: Any, clock: Any, lanes: model.Lanes, in_reset: Callable[[], bool]
) -> None:
    """Carries the chunks with no transactor."""
    rx, tx = lanes.rx, lanes.tx
    inputs = {role: getattr(dut, name) for role, name in rx.names.items()}
    outputs = {role: getattr(dut, name) for role, name in tx.names.items()}

    def sample() -> list[str] | None:
        bits = {role: str(signal.value) for role, signal in outputs.items()}
        for role in bits.keys() - {"quiet"} if "quiet" in bits else ():
            bits[role] = _unless_quiet(bits[role], bits["quiet"])
        if any(each.strip("01") for each in bits.values()):
            return None
        return tx.split(**{role: int(each, 2) for role, each in bits.items()})

    silence = to_send = [QUIET * CHUNK] * rx.lanes
    while True:
        clocks = []
        for at in range(0, CHUNK, rx.symbols):
            for role, value in rx.join([lane[at : at + rx.symbols] for lane in to_send]).items():
                inputs[role].value = value
            await clock.rising_edge
            if in_reset():
                to_send = silence
                break
            clocks.append(sample())
        else:
            received = ["".join(lane) for lane in zip(*filter(None, clocks), strict=True)]
            to_send = lanes.exchange(received if all(clocks) else None)


def _unless_quiet(bits: str, quiet: str) -> str:
    """What a silent lane holds does not matter, even if it is X."""
    size = len(bits) // len(quiet)
    return "".join(
        "0" * size if flag == "1" else bits[n * size : (n + 1) * size]
        for n, flag in enumerate(quiet)
    )
