"""A transceiver-side port as the link partner sees it: packets each way, once it has trained."""

import random
from collections.abc import Callable, Sequence

from ibgold.check.finding import Finding, finding
from ibgold.check.phy import training_rules as rules
from ibgold.check.phy.monitor import SymbolFinding, SymbolMonitor
from ibgold.config.dut import Dut
from ibgold.dut.throttle import Throttled
from ibgold.endpoint.training import State, scaled
from ibgold.host.cable_end import CableEnd
from ibgold.mad.attributes import PhysicalState
from ibgold.mad.packet import Packet
from ibgold.signals.stream import Frame, StreamError
from ibgold.signals.symbols import SymbolPort
from ibgold.wire.link_packet import LinkPacket
from ibgold.wire.symbols import QUIET, SYMBOL_TIME

CHUNK = 64  # the symbols of each lane that cross at once
_CHUNK_TIME = CHUNK * SYMBOL_TIME


class Lanes:
    """The host's end of the lanes, and a monitor of the device's. `cable` is new after each reset.

    The host's symbols are made a chunk ahead, and the device's are read a chunk late. `now` gives
    the time in nanoseconds.
    """

    def __init__(
        self,
        ports: Dut,
        rx: SymbolPort,
        tx: SymbolPort,
        *,
        now: Callable[[], int],
        on_frame: Callable[[Frame], None],
        on_finding: Callable[[Finding], None],
        on_error: Callable[[StreamError], None],
    ) -> None:
        self.rx, self.tx, self._ports, self.now = rx, tx, ports, now
        self._on_frame, self._on_finding, self._on_error = on_frame, on_finding, on_error
        self.skew = 0 if ports.link_starts_up else ports.lane_skew
        self.seed = random.getrandbits(32)  # of each lane's skew, the gaps and the skip sets
        self.on_lost: Callable[[], None] = lambda: None  # a fault of the cable outlasted recovery
        self.has_trained = False  # ever
        self.waited = 0  # counts up for as long as it is right to wait for training
        scale = ports.time_scale.training
        # Sleeping, then each step of training with time to spare
        self.patience = scaled(400, scale) + 2 * scaled(150, scale) + 4 * scaled(2, scale)
        self.restart()

    @property
    def is_up(self) -> bool:
        return self.cable.phy.training.is_up

    @property
    def is_training(self) -> bool:
        """The link is down, and the training timeout has not expired."""
        return 0 < self._down_for <= self.patience

    def restart(self) -> None:
        self.rng = random.Random(self.seed)
        self.cable = CableEnd(
            self.rx.lanes,
            self.rng.random,
            scale=self._ports.time_scale.training,
            skew=self.skew,
            starts_up=self._ports.link_starts_up,
        )
        self.expects_link = True  # else it may stay down for as long as it likes
        self.falls = 0  # from LinkUp
        self._monitor = SymbolMonitor(self.tx.lanes, from_reset=True)
        self._down_for, self._was_up = int(not self.is_up), False
        self._has_cause, self._furthest = False, State.POLLING_ACTIVE
        self.rx.restart()
        self.tx.restart()

    def receive(self, received: Sequence[str] | None) -> None:
        """Take a chunk from the device, or None if it held an X."""
        is_settled = self.cable.phy.now >= self._ports.settle * self.tx.symbols * SYMBOL_TIME
        if not received and is_settled:
            signals = " or ".join(self.tx.names.values())
            self._on_error(StreamError(f"by {self.now()} ns, {signals} was X or Z"))
        received = received or [QUIET * CHUNK] * self.tx.lanes
        self.cable.phy.receive(received)
        for seen in self._monitor.feed(received, self.now() - _CHUNK_TIME, SYMBOL_TIME):
            if isinstance(seen, SymbolFinding):
                self._on_finding(seen.finding)
            elif seen.bad:
                self._on_finding(finding(rules.BAD_END, "A packet ends in EBP."))
            elif not seen.cut_off:
                kind = LinkPacket if seen.link_packet else Packet
                self._on_frame(Frame(kind(seen.data), self.now()))

    def transmit(self) -> list[str]:
        """The next chunk for the device."""
        to_send = self.cable.transmit(CHUNK)
        self._follow_link()
        return to_send

    def _follow_link(self) -> None:
        self.falls += self._was_up and not self.is_up
        self._was_up = self.is_up
        self.has_trained |= self.is_up
        cable = self.cable
        self._has_cause = cable.is_faulty or (self._has_cause and not self.is_up)
        if self._has_cause and cable.phy.training.physical_state <= PhysicalState.TRAINING:
            self.on_lost()
        if self.is_up or not self.expects_link or cable.is_faulty or cable.has_disabled:
            self._down_for, self._furthest = 0, State.POLLING_ACTIVE
            return
        if (state := cable.phy.training.state) <= State.CONFIG_IDLE:
            self._furthest = max(self._furthest, state)
        was_in_time = self._down_for <= self.patience
        self._down_for += _CHUNK_TIME
        self.waited += self.is_training
        if was_in_time and not self.is_training:
            message = (
                f"The link was not up after {self.patience // 1000} us. "
                f"The host got as far as {self._furthest.label}. "
                f"From the device: {self._monitor.progress}."
            )
            self._on_finding(finding(rules.NO_LINK, message))


class LaneSource(Throttled):
    """As PacketSource, but `sent` is called as a packet starts, so the next can follow at once."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes, self.shape = lanes, lanes.rx

    @property
    def idle(self) -> bool:
        return self._lanes.cable.is_idle

    @property
    def data_beats(self) -> int:
        return self._lanes.waited

    def throttle(self, probability: float) -> None:
        """Lanes cannot pause inside a packet, so the gap comes before it."""
        self._lanes.cable.gap_chance = min(2 * probability, 1)

    def seed(self, n: int) -> None:
        """The sizes of skip sets come from the same generator. A reset returns to `Lanes.seed`."""
        self._lanes.rng.seed(n)

    def put(self, frame: Frame | bytes, sent: Callable[[Frame], None] | None = None) -> None:
        whole = frame if isinstance(frame, Frame) else Frame(frame)

        def started() -> None:
            if sent:
                sent(Frame(whole.data, self._lanes.now(), whole.bad))

        self._lanes.cable.send(whole.data, started, bad=whole.bad)

    def abort(self) -> None:
        self._lanes.restart()


class LaneSink(Throttled):
    """As PacketSink. Lanes cannot stall, and a packet with no end is for the monitor to find."""

    idle, has_stalled = True, False

    def __init__(self, lanes: Lanes) -> None:
        self.shape = lanes.tx

    def throttle(self, probability: float) -> None:
        pass

    def seed(self, n: int) -> None:
        pass

    def release(self) -> None:
        pass

    def forget(self) -> None:
        pass
