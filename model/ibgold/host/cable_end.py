"""The host's end of a cable of lanes: a physical layer, and the faults that a cable can have."""

from collections import deque
from collections.abc import Callable, Collection, Sequence

from ibgold.endpoint.phy import Phy
from ibgold.mad.attributes import PhysicalState, takes_link_down
from ibgold.mad.packet import Packet
from ibgold.mad.requests import port_info_set
from ibgold.wire.link_packet import LinkPacket
from ibgold.wire.symbols import BAD, MOST_SKEW, QUIET, SKIP_SIZES, SYMBOL_TIME, framed

_REPLY_TIME = 8000  # ns, for a device to answer a Set and then take its link down
_GAPS = range(1, 8)  # symbol times


class CableEnd:
    """What is queued waits for the link. The faults are all on the way to the device.

    `rng` gives random numbers from 0 up to 1. Lanes get a random skew, of exactly `skew`
    symbol times between the first and the last.
    """

    def __init__(
        self,
        lanes: int,
        rng: Callable[[], float],
        *,
        scale: int = 1,
        skew: int = 0,
        starts_up: bool = False,
    ) -> None:
        self.phy = Phy(lanes, self._next_frame, scale=scale, starts_up=starts_up)
        self.gap_chance = 0.0  # of some idle before a packet
        self.is_cut = False  # no signal reaches the device
        self.has_disabled = False  # the device's port, by a Set
        self._rng = rng
        self._queue: deque[tuple[str, Callable[[], object], bool]] = deque()
        self._held_until = self._busy_until = 0
        self._reached = 0  # the time of the last symbol that the device surely has
        self._errors = [0] * lanes
        # One is odd, so that the lanes never all have their symbols at the same place in a clock.
        delays = [0, skew, self._pick(range(1, skew + 1, 2) or [0]), self._pick(range(skew + 1))]
        self.set_skew(sorted(delays[:lanes], key=lambda _: rng()))

    @property
    def is_empty(self) -> bool:
        return not self._queue

    @property
    def is_idle(self) -> bool:
        """Nothing is queued, and the last packet has reached the device."""
        return self.is_empty and self._reached >= self._busy_until

    @property
    def is_faulty(self) -> bool:
        return self.is_cut or any(self._errors)

    def retrain(self) -> None:
        """Start recovery from this end."""
        self.phy.training.retrain()

    def send(self, data: bytes, sent: Callable[[], object] = bool, *, bad: bool = False) -> None:
        """Queue a packet. `sent` is called as it starts to go."""
        wanted = None if isinstance(data, LinkPacket) else port_info_set(Packet.of(data))
        goes_down = wanted is not None and takes_link_down(wanted)
        if wanted and goes_down and wanted.port_physical_state == PhysicalState.DISABLED:
            self.has_disabled = True
        symbols = framed(data, link_packet=isinstance(data, LinkPacket), bad=bad)
        self._queue.append((symbols, sent, goes_down))

    def send_symbols(self, symbols: str, sent: Callable[[], object] = bool) -> None:
        """Queue any symbols in a packet's place, such as one with a bad or missing delimiter."""
        self._queue.append((symbols, sent, False))

    def set_skew(self, delays: Sequence[int]) -> None:
        """Delay each lane by so many symbol times. The symbols on their way are lost."""
        self._on_the_way = [QUIET * delay for delay in delays]

    def vary_skip_sets(self, interval: int, *, by_lane: bool = False) -> None:
        """Send one every `interval` symbol times, of 1 to 5 SKP.

        `by_lane` is for transceivers that each correct their own clock. It adds a symbol of skew.
        """
        extra = [0] * len(self._errors)

        def sizes() -> list[int]:
            before = extra[:]
            extra[:] = [self._pick(range(1 + by_lane)) for _ in extra]
            common = self._pick(SKIP_SIZES[1:-1] if by_lane else SKIP_SIZES)
            return [common + new - old for new, old in zip(extra, before, strict=True)]

        self.phy.skip_interval, self.phy.skip_sizes = interval, sizes

    def inject_errors(self, count: int, lanes: Collection[int] = (0,)) -> None:
        """Turn the next `count` symbols of these lanes into coding errors."""
        for lane in lanes:
            self._errors[lane] = count

    spoil = inject_errors

    def transmit(self, count: int) -> list[str]:
        """The next `count` symbols that reach the device on each lane."""
        lanes, self._reached = [], self.phy.now - MOST_SKEW * SYMBOL_TIME
        for number, new in enumerate(self.phy.transmit(count)):
            symbols, errors = self._on_the_way[number] + new, min(self._errors[number], count)
            self._on_the_way[number] = symbols[count:]
            self._errors[number] -= errors
            lanes.append(QUIET * count if self.is_cut else BAD * errors + symbols[errors:count])
        return lanes

    def _pick(self, among: Sequence[int]) -> int:
        return among[int(self._rng() * len(among))]

    def _next_frame(self) -> str | None:
        if not self._queue or self.phy.now < self._held_until:
            return None
        symbols, sent, goes_down = self._queue.popleft()
        if goes_down:  # what went now might be lost, by no fault of the device's
            self._held_until = self.phy.now + _REPLY_TIME
        sent()
        gap = self._pick(_GAPS) if self._rng() < self.gap_chance else 0
        width = self.phy.training.width
        self._busy_until = self.phy.next_at + (gap + len(symbols) // width + 1) * SYMBOL_TIME
        return "\0" * gap * width + symbols
