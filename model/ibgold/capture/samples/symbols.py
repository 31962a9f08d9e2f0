"""The packets and the training in the samples of a transceiver-side port."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ibgold.capture.samples.sample import Sample, number
from ibgold.capture.samples.stream import Placed
from ibgold.check.phy.monitor import ReceivedPacket, SymbolFinding, SymbolMonitor
from ibgold.check.record import Record, Tap
from ibgold.signals.symbols import SymbolPort

_BATCH = 512  # clocks
_REMEMBERED = 64 * _BATCH  # more than a monitor holds back, with the longest packet behind that


@dataclass
class SymbolReader:
    port: SymbolPort
    file: str
    tap: Tap
    progress: list[str] = field(default_factory=list)  # of each window, once it has been read

    def read(self, samples: Iterable[Sample]) -> Iterator[Placed]:
        batch: list[Sample] = []
        self._start(after_gap=False)
        for sample in samples:
            # Before its reset a simulated port holds X, and the reader makes it X during reset.
            if sample.after_gap or "x" in "".join(sample.values):
                if batch or self._clocks:
                    yield from self._finish(batch)
                    self._start(after_gap=True)
                    batch = []
                if "x" in "".join(sample.values):
                    continue
            batch.append(sample)
            if len(batch) == _BATCH:
                yield from self._feed(batch)
                batch = []
        if batch or self._clocks:
            yield from self._finish(batch)

    def _start(self, *, after_gap: bool) -> None:
        self.port.restart()
        self._monitor, self._after_gap = SymbolMonitor(self.port.lanes), after_gap
        self._clocks = 0
        self._recent: list[Sample] = []

    def _feed(self, batch: list[Sample]) -> Iterator[Placed]:
        port, roles = self.port, list(self.port.names)
        clocks = (port.split(**dict(zip(roles, map(number, s.values), strict=True))) for s in batch)
        lanes = ["".join(lane) for lane in zip(*clocks, strict=True)]
        self._recent = self._recent[-_REMEMBERED:] + batch
        # The monitor's time is in symbols.
        seen = self._monitor.feed(lanes, self._clocks * port.symbols, 1) if batch else []
        self._clocks += len(batch)
        return self._records(seen)

    def _finish(self, batch: list[Sample]) -> Iterator[Placed]:
        yield from self._feed(batch)
        yield from self._records(self._monitor.finish())
        self.progress.append(self._monitor.progress)

    def _records(self, seen: list[ReceivedPacket | SymbolFinding]) -> Iterator[Placed]:
        for each in seen:
            index = each.time // self.port.symbols - self._clocks + len(self._recent)
            sample = self._recent[max(0, min(index, len(self._recent) - 1))]
            yield sample.at, self._record(sample, each)

    def _record(self, sample: Sample, seen: ReceivedPacket | SymbolFinding) -> Record:
        if isinstance(seen, SymbolFinding):
            record = sample.record(b"", self.file, self.tap)
            record.number, record.remarks = 0, (seen.finding,)
        else:
            record = sample.record(bytes(seen.data), self.file, self.tap)
            record.link_packet, record.bad, record.cut_off = (
                seen.link_packet,
                seen.bad,
                seen.cut_off,
            )
            record.after_gap, self._after_gap = self._after_gap, False
        return record
