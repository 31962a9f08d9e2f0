"""The one interface to a device under test: whole packets, and time in nanoseconds.

`verify` and `fabric` know only this. The back ends for software are in `backends`, and the one for
RTL is `cocotbext.ib.backend`.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Protocol

from ibgold.capture.pcap.writer import PcapWriter
from ibgold.check.finding import Finding
from ibgold.check.packet import rules
from ibgold.check.record import Form
from ibgold.config.dut import Attach, TimeScale
from ibgold.dut.attach import Attachment
from ibgold.dut.features import Feature, Lacks, lacks_of_attachment
from ibgold.dut.lanes import Lanes
from ibgold.mad.attributes import PortInfo
from ibgold.report.results import NotChecked
from ibgold.signals.stream import Frame, StreamError

Sent = Callable[[Frame], None]

TICK_CLOCKS = 256  # how often a partner looks at its timers while nothing crosses


class Stream(Protocol):
    """One direction of the cable, or of the port for the user's logic."""

    @property
    def idle(self) -> bool: ...

    def throttle(self, probability: float) -> None: ...

    def seed(self, n: int) -> None: ...


class Source(Stream, Protocol):
    @property
    def data_beats(self) -> int:
        """It counts up for as long as the device is taking a data packet."""

    def put(self, frame: Frame | bytes, sent: Sent | None = None) -> None: ...


class Sink(Stream, Protocol):
    has_stalled: bool

    def release(self) -> None: ...


def ignore(*arguments: Any) -> None:
    pass


def _raise(error: AssertionError) -> None:
    raise error


@dataclass
class Listener:
    """Whom a back end tells of what happens."""

    from_device: Sent = ignore
    to_user: Sent = ignore
    on_finding: Callable[[Finding], None] = ignore  # a fault in the device's symbols
    on_error: Callable[[AssertionError], None] = _raise  # a StreamError or a DeviceFault
    on_tick: Callable[[], None] = ignore  # time has passed
    deadline: Callable[[], int | None] = ignore  # when the listener next needs a tick


class Backend(ABC):
    """It knows nothing of what packets mean. However the device is attached, they come and go
    here from LRH to VCRC.
    """

    source: Source
    sink: Sink
    user_source: Source | None = None
    user_sink: Sink | None = None
    lanes: Lanes | None = None  # on a transceiver-side port
    settling_time: float = 0  # from the end of a reset to the first packet
    bytes_per_clock: float = 8  # on the way to the device
    longest_wait: float  # that a test may ask for, since waiting costs real time
    # These three are for a board, which is not reset and must come to no harm.
    port_at_start: PortInfo | None = None  # as it stood when this test began
    fixed_fields: Collection[str] = ()  # of PortInfo, which no Set may change
    longest_lease = 0  # in seconds, for a new M_Key; 0 if there is no limit

    def __init__(
        self, attach: Attach, time_scale: TimeScale, *, clock_ns: float, timeout: int
    ) -> None:
        """`timeout` is the clocks that a reply may take."""
        self.attach, self.time_scale = attach, time_scale
        self.clock_ns, self.timeout = clock_ns, timeout
        self.lacks: Lacks = lacks_of_attachment(attach)
        self.listener = Listener()
        self.pcap: PcapWriter | None = None
        self.form = Form.PACKET  # of what crosses the cable
        self.attachment = Attachment(attach)
        self.rng = random.Random(random.getrandbits(32))  # for the drift of clocks
        self._resetting = True

    def has(self, feature: Feature) -> bool:
        return feature not in self.lacks

    @property
    def sources(self) -> list[Source]:
        return [each for each in (self.source, self.user_source) if each is not None]

    @property
    def sinks(self) -> list[Sink]:
        # A cocotb-bus monitor has a length, so an empty one is false.
        return [each for each in (self.sink, self.user_sink) if each is not None]

    @property
    def is_free(self) -> bool:
        """A packet that is queued for the cable now would be the next to go."""
        return self.source.idle

    @property
    def not_checked(self) -> list[NotChecked]:
        if self.attach == "link":
            return []
        ids = [each.id for each in (rules.ICRC, rules.VCRC, rules.LENGTH, rules.DOUBLE_VCRC)]
        return [NotChecked(ids, "the CRCs, which are added below this device")]

    def clocks_for(self, size: int) -> int:
        """The time that so many bytes take on their way to the device."""
        return int(size / self.bytes_per_clock)

    def in_reset(self) -> bool:
        return self._resetting

    @abstractmethod
    def now(self) -> int: ...

    @abstractmethod
    def start(self) -> None:
        """Start the time, with the device held in reset."""

    @abstractmethod
    async def run(self, until: int, done: Callable[[], object]) -> None:
        """Let time pass until about `until`, or until an event makes `done` true.

        It may return sooner, so call it in a loop.
        """

    @abstractmethod
    async def wait(self, nanoseconds: float) -> None:
        """Let this much time pass, whatever happens."""

    async def reset(self, clocks: int | None = None) -> None:
        """Reset the device now, whatever is on the cable, and forget what is queued for it."""
        self._restart_pcap()
        self.attachment, self._resetting = Attachment(self.attach), True
        await self._reset(clocks)
        self._resetting = False

    def set_link(self, up: bool) -> None:
        """It needs Feature.LINK_UP."""
        self._set_link(up)
        self._restart_pcap()

    def set_start(self, is_high: bool) -> None:  # noqa: B027 - most devices have no such input
        """Drive the input that `start` in [dut] names. Each reset lowers it."""

    def send(self, frame: Frame, sent: Sent = ignore, *, symbols: str = "") -> None:
        """Queue a packet for the cable. On lanes, `symbols` may go in its place.

        `sent` is called as the device takes its last byte; on lanes, as the packet starts.
        """

        def record(taken: Frame) -> None:
            whole = taken if taken.data is frame.data else Frame(frame.data, taken.time, frame.bad)
            self._record(whole, from_device=False)
            sent(whole)

        if self.lanes and symbols:
            self.lanes.cable.send_symbols(symbols, lambda: record(Frame(b"", self.now())))
        else:
            self._put(frame, record)

    def send_from_user(self, body: bytes, sent: Sent) -> None:
        """Queue a packet, LRH to pad, at the device's port for the user's logic."""
        if not self.user_source:
            raise ValueError(self.lacks[Feature.USER_IN])
        self.user_source.put(body, sent)

    def never_ended(self) -> StreamError:
        """The error for a sink that never becomes idle."""
        return StreamError("the device never stopped sending")

    @abstractmethod
    async def _reset(self, clocks: int | None) -> None: ...

    @abstractmethod
    def _set_link(self, up: bool) -> None: ...

    @abstractmethod
    def _put(self, frame: Frame, sent: Sent) -> None:
        """Give the device what `attachment` leaves of a packet."""

    def _received(self, frame: Frame) -> None:
        if self.form is Form.ROCE:  # it has no PktLen at which it could be cut
            frame = Frame(bytes(frame.data + frame.spare), frame.time, frame.bad)
        self._record(frame := self.attachment.outward(frame), from_device=True)
        self.listener.from_device(frame)

    def _record(self, frame: Frame, *, from_device: bool) -> None:
        if self.pcap:
            self.pcap.write(
                frame.data,
                nanoseconds=frame.time,
                from_device=from_device,
                bad=frame.bad,
                form=self.form,
            )

    def _restart_pcap(self) -> None:
        if self.pcap:
            self.pcap.restart()
