"""Carries symbols between `Lanes` and the signals of a transceiver-side port."""

from collections.abc import Callable
from typing import Any

from cocotbext.ib.drivers.pins import Pins
from ibgold.dut.lanes import CHUNK, Lanes
from ibgold.wire.symbols import QUIET


class _ChunkLanes:
    def __init__(self, instance: Any, lanes: Lanes, in_reset: Callable[[], bool]) -> None:
        self._chunk, self._lanes, self._in_reset = instance.chunk, lanes, in_reset


class ChunksToLanes(_ChunkLanes):
    """Feeds an instance of ibgold_lane_source."""

    def chunk_done(self, count: int) -> None:
        if not self._in_reset():
            cells = self._lanes.rx.cells_of(self._lanes.transmit())
            self._chunk.value = int.from_bytes(cells.encode("utf-16-le"), "little")


class ChunksFromLanes(_ChunkLanes):
    """Empties an instance of ibgold_lane_sink."""

    def chunk_done(self, count: int) -> None:
        if self._in_reset():
            return
        bits, received = str(self._chunk.value), None
        if not bits.strip("01"):
            cells = int(bits, 2).to_bytes(len(bits) // 8, "little").decode("utf-16-le")
            received = self._lanes.tx.lanes_of(cells)
        self._lanes.receive(received)


async def drive_lanes(pins: Pins, clock: Any, lanes: Lanes, in_reset: Callable[[], bool]) -> None:
    """Carries the chunks to the device, with no transactor."""
    rx = lanes.rx
    inputs = {role: pins[name] for role, name in rx.names.items()}
    silence = to_send = [QUIET * CHUNK] * rx.lanes
    while True:
        for at in range(0, CHUNK, rx.symbols):
            for role, value in rx.join([lane[at : at + rx.symbols] for lane in to_send]).items():
                inputs[role].value = value
            await clock.rising_edge
            if in_reset():
                to_send = silence
                break
        else:
            to_send = lanes.transmit()


async def sample_lanes(pins: Pins, clock: Any, lanes: Lanes, in_reset: Callable[[], bool]) -> None:
    """Carries the chunks from the device, with no transactor."""
    tx = lanes.tx
    outputs = {role: pins[name] for role, name in tx.names.items()}

    def sample() -> list[str] | None:
        bits = {role: str(signal.value) for role, signal in outputs.items()}
        for role in bits.keys() - {"quiet"} if "quiet" in bits else ():
            bits[role] = _unless_quiet(bits[role], bits["quiet"])
        if any(each.strip("01") for each in bits.values()):
            return None
        return tx.split(**{role: int(each, 2) for role, each in bits.items()})

    while True:
        clocks = []
        for _ in range(0, CHUNK, tx.symbols):
            await clock.rising_edge
            if in_reset():
                break
            clocks.append(sample())
        else:
            received = ["".join(lane) for lane in zip(*filter(None, clocks), strict=True)]
            lanes.receive(received if all(clocks) else None)


def _unless_quiet(bits: str, quiet: str) -> str:
    """What a silent lane holds does not matter, even if it is X."""
    size = len(bits) // len(quiet)
    return "".join(
        "0" * size if flag == "1" else bits[n * size : (n + 1) * size]
        for n, flag in enumerate(quiet)
    )
