"""A port's physical layer: it trains, and turns packets into symbols and back."""

import re
from collections import deque
from collections.abc import Callable, Sequence

from ibgold.endpoint.training import IDLE, State, Training
from ibgold.wire.receiver import Framed, Idle, LaneFault, Receiver, Stray, TrainingSet
from ibgold.wire.symbols import (
    BAD,
    COM,
    QUIET,
    SKIP_INTERVAL,
    SKP,
    SYMBOL_TIME,
    TS,
    TS_SIZE,
    idle_data,
    stripe,
)

_BURST_ERRORS, _BURST_TIME = 4, 16  # 4 errors in 16 symbol times start recovery
_GRACE = 128  # symbol times of idle before the first packet, for a peer that comes up last
_BAD = re.compile(BAD)
_KINDS_ON_LANE_0 = {kind.on_lane(0): kind for kind in TS}


class Phy:
    """Its time is the symbols that it has sent.

    `next_frame` is asked, whenever the link is up and free, for a packet with its delimiters. With
    `starts_up` there is no training, and the link is up whatever happens.
    """

    def __init__(
        self,
        lanes: int,
        next_frame: Callable[[], str | None],
        *,
        scale: int = 1,
        starts_up: bool = False,
    ) -> None:
        self.training = Training({1, lanes}, scale)
        self.symbol_errors = 0
        self.skip_interval = SKIP_INTERVAL.start
        self.skip_sizes: Callable[[], Sequence[int]] = lambda: [3] * lanes  # each lane's SKPs
        self._next_frame, self._starts_up = next_frame, starts_up
        self._receiver = Receiver(lanes)
        self._errors: deque[int] = deque(maxlen=_BURST_ERRORS)
        self._ahead = [""] * lanes  # chosen, and not yet sent
        self._received = self._sent = self._chosen = self._open_at = 0  # in symbol times
        self._skipped_at = -self.skip_interval * starts_up  # its COM lines the lanes up
        if starts_up:
            self.training.enter(State.LINK_UP)
            self._open_at = _GRACE

    @property
    def now(self) -> int:
        return self._sent * SYMBOL_TIME

    @property
    def next_at(self) -> int:
        """When what is chosen next will start to go, in ns."""
        return self._chosen * SYMBOL_TIME

    def receive(self, lanes: Sequence[str]) -> list[Framed]:
        """Take each lane's next symbols, and give the packets among them, valid or corrupted."""
        training, packets = self.training, []
        if training.width == 1:
            lanes = [lanes[0], *[QUIET * len(lanes[0])] * (len(lanes) - 1)]
            self._receiver.width = 1
        is_burst = training.is_up and self._count_errors(lanes[: training.width])
        self._received += len(lanes[0])
        for event in self._receiver.feed(lanes):
            if isinstance(event, Framed):
                training.received_idle(TS_SIZE)  # the peer is up, so it has been through idle
                if training.sends == IDLE:
                    packets.append(event)
            elif self._starts_up:
                continue
            elif isinstance(event, TrainingSet):
                # If another lane is at fault, lane 0 can still make a 1x link.
                kind = event.kind or _KINDS_ON_LANE_0.get(event.lanes[0])
                training.received_set(kind, len(event.lanes) if event.kind else 1)
            elif isinstance(event, Idle):
                training.received_idle(len(event.symbols) // self._receiver.width)
            elif (isinstance(event, Stray) and event.symbol == QUIET) or (
                isinstance(event, LaneFault) and training.width > 1
            ):
                training.retrain()
        if is_burst and not self._starts_up:
            training.retrain()
        return packets

    def transmit(self, count: int) -> list[str]:
        """Each lane's next `count` symbols."""
        while (missing := count - min(map(len, self._ahead))) > 0:
            self.training.advance(self.next_at)
            lanes = self._choose(missing)[: self.training.width]
            lanes += [QUIET * len(lanes[0])] * (len(self._ahead) - len(lanes))
            self._chosen += len(lanes[0])
            self._ahead = [old + new for old, new in zip(self._ahead, lanes, strict=True)]
        self._sent += count
        lanes = [lane[:count] for lane in self._ahead]
        self._ahead = [lane[count:] for lane in self._ahead]
        return lanes

    def _count_errors(self, lanes: Sequence[str]) -> bool:
        """Say whether there was a burst. Errors on several lanes in one symbol time count once."""
        times = {match.start() for lane in lanes for match in _BAD.finditer(lane)}
        self.symbol_errors += len(times)
        errors, is_burst = self._errors, False
        for at in sorted(times):
            errors.append(self._received + at)
            is_burst |= len(errors) == _BURST_ERRORS and errors[-1] - errors[0] < _BURST_TIME
        return is_burst

    def _choose(self, room: int) -> list[str]:
        training = self.training
        sends, width = training.sends, training.width
        if not training.is_up:
            self._open_at = self._chosen + _GRACE
        if not sends:
            return [QUIET * min(room, _GRACE)]
        until_skip = self._skipped_at + self.skip_interval - self._chosen
        if until_skip <= 0:
            self._skipped_at = self._chosen - -until_skip % self.skip_interval
            return [COM + SKP * size for size in self.skip_sizes()]
        if isinstance(sends, TS):
            training.sent(1)
            return [sends.on_lane(lane) for lane in range(width)]
        if self._chosen >= self._open_at and (frame := self._next_frame()):
            return stripe(frame, width)
        at = self._chosen % len(idle_data())
        idle = idle_data()[at : at + min(room, until_skip, _GRACE)]
        if not training.is_up:
            training.sent(len(idle))
        return [idle] * width
