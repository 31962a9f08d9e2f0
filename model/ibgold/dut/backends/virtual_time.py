"""What the back ends for software share: a cable in virtual time, which needs no simulator.

Time jumps from one event to the next. A packet takes a nanosecond for each byte, as at 4x SDR, and
the device's code takes no time.
"""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from ibgold.check.sma import rules
from ibgold.config.dut import Attach, Dut, TimeScale
from ibgold.dut.backend import Backend, Sent, ignore
from ibgold.dut.errors import DeviceFault
from ibgold.dut.features import Feature
from ibgold.dut.throttle import Throttled
from ibgold.mad.packet import Packet
from ibgold.report.results import NotChecked
from ibgold.signals.stream import Frame
from ibgold.wire.link_packet import LinkPacket

T = TypeVar("T")

_CLOCK_NS = 8  # tests count short waits in clocks, so software gets the reference RTL's clock
_LONGEST_WAIT_WITH_LINK_PACKETS = 20_000_000  # ns


def complete(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that awaits only a SoftwareBackend. None suspends, so there is no loop."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("a test awaited something other than its back end")


class Wire(Throttled):
    """A stream in virtual time. It serves as a source and as a sink."""

    def __init__(self, now: Callable[[], int]) -> None:
        self.data_beats, self.has_stalled, self._now = 0, False, now
        self._queue: deque[tuple[Frame, Sent]] = deque()
        self.is_stalled = False
        self.ends_at: int | None = None  # of the packet that is crossing

    @property
    def idle(self) -> bool:
        return not self._queue

    def throttle(self, probability: float) -> None:
        """Software gets whole packets, so only a probability of 1, a full stop, has an effect."""
        self.is_stalled = probability >= 1
        self.has_stalled |= self.is_stalled
        self._start_next()

    def seed(self, n: int) -> None:
        """Nothing here is random."""

    def release(self) -> None:
        self.throttle(0)

    def put(self, frame: Frame | bytes, sent: Sent | None = None) -> None:
        self._queue.append((frame if isinstance(frame, Frame) else Frame(frame), sent or ignore))
        self._start_next()

    def clear(self) -> None:
        self._queue.clear()
        self.ends_at = None

    def finish(self) -> None:
        """Hand over the packet that is crossing."""
        (frame, sent), self.ends_at = self._queue.popleft(), None
        self._start_next()
        sent(Frame(frame.data, self._now(), frame.bad))

    def _start_next(self) -> None:
        if self._queue and self.ends_at is None and not self.is_stalled:
            self.ends_at = self._now() + max(len(self._queue[0][0].data), 1)


class SoftwareBackend(Backend):
    """A subclass calls into the device, and raises DeviceFault if the device's code fails.

    The device then does nothing more until its next reset.
    """

    name: str  # of the device, for the report
    host = "the host"  # what it runs on
    source: Wire
    sink: Wire

    def __init__(self, attach: Attach, time_scale: TimeScale) -> None:
        super().__init__(attach, time_scale, clock_ns=_CLOCK_NS, timeout=Dut().timeout)
        self.lacks[Feature.PINS] = "software has no pins: it takes whole packets"
        self.lacks[Feature.LANES] = "software takes packets, not symbols"
        self.source, self.sink = Wire(self.now), Wire(self.now)
        self._wires = [self.source, self.sink]
        self._now = self._reset_at = 0
        self._is_alive = False
        self._last_request = b""

    @property
    def longest_wait(self) -> float:  # type: ignore[override]
        return _LONGEST_WAIT_WITH_LINK_PACKETS if self.has(Feature.LINK_PACKETS) else math.inf

    @property
    def not_checked(self) -> list[NotChecked]:
        reason = "the time that a reply takes, since this is not the device's own processor"
        return [*super().not_checked, NotChecked([rules.LATE.id], reason)]

    def now(self) -> int:
        return self._now

    def start(self) -> None:
        """Virtual time needs no clock."""

    def close(self) -> None:
        self._stop()

    async def run(self, until: int, done: Callable[[], object]) -> None:
        while self._now < until and not (self._step(until) and done()):
            pass

    async def wait(self, nanoseconds: float) -> None:
        until = self._now + round(nanoseconds)
        while self._now < until:
            self._step(until)

    @abstractmethod
    def _power_up(self) -> None:
        """Make a new device, whose link is up and whose time is 0."""

    @abstractmethod
    def _take(self, frame: Frame) -> None:
        """Give the device a packet, LRH to VCRC. Pass any reply to `_emit`."""

    @abstractmethod
    def _poll(self) -> None:
        """Pass to `_emit` what the device sends unasked."""

    def _stop(self) -> None:
        """Undo `_power_up`: end the device's process, if it has one."""

    def _advance(self, uptime: int) -> None:
        """Tell the device the time since its reset."""

    def _deadline(self) -> int | None:
        """The uptime at which the device next needs to be told the time."""
        return None

    def _idle(self, nanoseconds: int) -> None:
        """This much time is about to pass. A device that works in real time gets its share."""

    def _emit(self, data: bytes) -> None:
        packet = data if isinstance(data, Packet | LinkPacket) else Packet(data)
        self.sink.put(packet, self._received)

    def _call(self, function: Callable[..., object], *arguments: Any) -> None:
        if not self._is_alive:
            return
        try:
            function(*arguments)
        except DeviceFault as fault:
            self._is_alive = False
            self.listener.on_error(fault.after(self._last_request))

    async def _reset(self, clocks: int | None) -> None:
        for wire in self._wires:
            wire.clear()
        self._stop()
        self._now += _CLOCK_NS
        self._reset_at, self._last_request, self._is_alive = self._now, b"", True
        self._call(self._power_up)

    def _put(self, frame: Frame, sent: Sent) -> None:
        def arrived(taken: Frame) -> None:
            sent(taken)
            if not taken.link_packet:
                self._last_request = taken.data
            self._call(self._take, taken)

        self.source.put(frame, arrived)

    def _step(self, until: int) -> bool:
        """Go to the next event, and say whether the listener should look at what happened."""
        was_alive = self._is_alive
        self._call(self._poll)
        due = self._next_event(until)
        self._call(self._idle, due - self._now)
        if was_alive and not self._is_alive:
            return True
        self._now = min(due, self.sink.ends_at or due)
        self._call(self._advance, self._now - self._reset_at)
        finished = [wire for wire in self._wires if wire.ends_at == self._now]
        for wire in finished:
            wire.finish()
        self.listener.on_tick()
        return bool(finished) or was_alive != self._is_alive

    def _next_event(self, until: int) -> int:
        own = self._deadline() if self._is_alive else None
        times = [wire.ends_at for wire in self._wires]
        times += [self.listener.deadline(), own and self._reset_at + own, until]
        return min(time for time in times if time and time > self._now)
