"""Packets through transactor.sv, which wakes Python once a packet and not once a clock."""

import itertools
import random
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from cocotbext.ib.drivers.stream import MISPLACED, UNSTABLE, Sent, checked, now
from ibgold.dut.throttle import Throttled
from ibgold.signals.stream import BeatAssembler, Frame, StreamError, StreamFormat

_CHUNK_SIZE = 320  # holds an SMP, even with both CRCs doubled
_seedings = itertools.count(1)


def chunk_beats(shape: StreamFormat) -> int:
    return -(-_CHUNK_SIZE // shape.lanes)


def size_width(shape: StreamFormat) -> int:
    return max(shape.size_width, 1)


class _Instance(Throttled):
    """The Python half of an instance of ibgold_source or ibgold_sink."""

    def __init__(self, instance: Any) -> None:
        self._instance = instance
        instance.probability.value = 0  # the HDL outlives a test, so undo what the last one set
        self.seed(random.getrandbits(32))

    def throttle(self, probability: float) -> None:
        self._instance.probability.value = round(256 * probability)

    def seed(self, n: int) -> None:
        # The HDL restarts when the value changes, so a count makes the same seed differ.
        count = next(_seedings) % (1 << 32)
        self._instance.seed.value = count << 32 | random.Random(n).getrandbits(32)


class ChunkSource(_Instance):
    """As PacketSource, for an instance of ibgold_source."""

    def __init__(self, instance: Any, shape: StreamFormat) -> None:
        super().__init__(instance)
        self.shape, self.data_beats = shape, 0
        self._chunk_size, self._size_width = chunk_beats(shape) * shape.lanes, size_width(shape)
        # For each size of a last beat, what the size signal says of a full beat and of that one.
        full = shape.size_value(shape.lanes) << self._size_width
        self._sizes = [full | shape.size_value(n + 1) for n in range(shape.lanes)]
        self._slots = instance.chunk0, instance.chunk1
        # Each chunk's bits, and for a packet's last, the packet and whom to tell.
        self._chunks: deque[tuple[int, Frame | None, Sent]] = deque()
        self._loaded = self._number = 0

    @property
    def idle(self) -> bool:
        return not self._chunks

    def put(self, frame: Frame | bytes, sent: Sent = None) -> None:
        frame, shape = checked(frame, self.shape), self.shape
        beats, step, width = shape.beats(frame.data), self._chunk_size, self._size_width
        sizes = self._sizes[(len(frame.data) - 1) % shape.lanes]
        for at in range(0, len(beats), step):
            data, last = beats[at : at + step], at + step >= len(beats)
            flags = 16 | (frame.bad and last) << 3 | frame.link_packet << 2 | last << 1 | (at == 0)
            header = flags << 24 | len(data) // shape.lanes
            bits = (int.from_bytes(data, "little") << 2 * width | sizes) << 32 | header
            self._chunks.append((bits, frame if last else None, sent))
        self._load()

    def abort(self) -> None:
        """Only for a reset, which also stops the HDL."""
        self._chunks.clear()
        self._loaded = self._number = 0
        for slot in self._slots:
            slot.value = 0

    def _load(self) -> None:
        while self._loaded < min(len(self._chunks), len(self._slots)):
            number = (self._number + self._loaded) % 256
            self._slots[number % 2].value = self._chunks[self._loaded][0] | number << 16
            self._loaded += 1

    def chunk_done(self, count: int) -> None:
        if not self._loaded or count != (self._number + 1) % 256:
            return  # a reset
        _, frame, sent = self._chunks.popleft()
        self._loaded, self._number = self._loaded - 1, self._number + 1
        self.data_beats += not (frame and frame.link_packet)
        self._load()
        if frame and sent:
            sent(Frame(frame.data, now(), frame.bad))


class ChunkSink(_Instance):
    """As PacketSink, for an instance of ibgold_sink."""

    def __init__(
        self,
        instance: Any,
        shape: StreamFormat,
        callback: Callable[[Frame], None],
        in_reset: Callable[[], bool],
        *,
        on_error: Callable[[StreamError], None],
        trailer: int = 0,
    ) -> None:
        super().__init__(instance)
        self.shape, self._chunk = shape, instance.chunk
        self.has_stalled = False
        self._in_reset, self._on_error = in_reset, on_error
        self._assembler = BeatAssembler(shape, callback, trailer=trailer)
        self._size_width = width = size_width(shape)
        # The size and the flags that end a good data packet, for each size of its last beat.
        sizes = range(1, shape.lanes + 1) if shape.size_role else ()
        self._last_sizes = {f"{shape.size_value(n):0{width}b}110000": n for n in sizes}

    @property
    def idle(self) -> bool:
        return str(self._instance.mid_packet.value) != "1"

    def throttle(self, probability: float) -> None:
        super().throttle(probability)
        self.has_stalled |= probability > 0

    def release(self) -> None:
        self.throttle(0)

    def forget(self) -> None:
        self._assembler.gathered.clear()

    def chunk_done(self, count: int) -> None:
        if not self._in_reset():
            try:
                self._take(str(self._chunk.value))
            except StreamError as error:
                self._on_error(error)

    def _take(self, bits: str) -> None:
        data_ends = -22 - self._size_width
        if (size := self._last_sizes.get(bits[data_ends:-16])) and self._assembler.is_empty:
            data = bits[data_ends - 8 * self.shape.lanes * int(bits[-16:], 2) : data_ends]
            self._assembler.take_packet(data, size, now())
            return
        valid, last, link_packet, bad, unstable, misplaced = list(bits[-22:-16])
        if unstable == "1":
            raise self._assembler.error(now(), "valid", UNSTABLE)
        if misplaced == "1":
            raise self._assembler.error(now(), "first", MISPLACED)
        others = {"valid": valid, "last": last, "link_packet": link_packet, "bad": bad}
        others[self.shape.size_role or ""] = bits[data_ends:-22]
        data = bits[data_ends - 8 * self.shape.lanes * int(bits[-16:], 2) : data_ends]
        self._assembler.take(data, others, now())


class Half(Protocol):
    """The Python half of any instance in the harness."""

    def chunk_done(self, count: int) -> None: ...


async def follow(chunks: Any, streams: Sequence[Half]) -> None:
    """`chunks` has a byte for each stream, which counts the chunks that it has done."""
    before, change = bytes(len(streams)), chunks.value_change
    while True:
        await change
        bits = str(chunks.value)
        counts = before if bits.strip("01") else int(bits, 2).to_bytes(len(streams), "little")
        for stream, count, old in zip(streams, counts, before, strict=True):
            if count != old:
                stream.chunk_done(count)
        before = counts
