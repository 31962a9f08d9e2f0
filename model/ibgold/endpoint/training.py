"""The link training state machine, with its timers."""

from enum import IntEnum
from typing import NamedTuple

from ibgold.mad.attributes import PhysicalState
from ibgold.wire.symbols import TS

_MS = 1_000_000  # ns
# No scale speeds up the symbols, so the timers must still leave room for a handshake.
_MOST_SCALE, _MOST_SCALE_OF_2_MS = 10_000, 250
_SETS_TO_RECEIVE = 8
_TO_SEND = 16  # TS2, or idle symbols, after the first of the peer's


class State(IntEnum):
    """The codes are those of QLogic's adapters, which Linux's qib driver lists."""

    DISABLED = 0x0
    LINK_UP = 0x1
    POLLING_ACTIVE = 0x2
    POLLING_QUIET = 0x3
    SLEEPING_DELAY = 0x4
    SLEEPING_QUIET = 0x5
    CONFIG_DEBOUNCE = 0x8
    CONFIG_RCVR_CFG = 0x9
    CONFIG_WAIT_RMT = 0xA
    CONFIG_IDLE = 0xB
    RECOVERY_RETRAIN = 0xC
    RECOVERY_WAIT_RMT = 0xE
    RECOVERY_IDLE = 0xF

    @property
    def label(self) -> str:
        """As the specification writes it, such as Config.WaitRmt."""
        group, *rest = self.name.title().split("_")
        return group + ("." if self > State.LINK_UP else "") + "".join(rest)


class _Row(NamedTuple):
    shows: PhysicalState
    sends: TS | str | None = None  # a string for idle data
    onward: State | None = None  # once the peer has done its part
    ms: int | None = None
    on_timeout: State | None = None  # None: as LinkDownDefaultState says
    on_ts1: State | None = None


_S, _P, IDLE = State, PhysicalState, "idle"
_TABLE = {
    _S.DISABLED: _Row(_P.DISABLED),
    _S.POLLING_ACTIVE: _Row(_P.POLLING, TS.TS1, None, 2, _S.POLLING_QUIET, _S.CONFIG_DEBOUNCE),
    _S.POLLING_QUIET: _Row(_P.POLLING, None, None, 100, _S.POLLING_ACTIVE, _S.CONFIG_DEBOUNCE),
    _S.SLEEPING_DELAY: _Row(_P.SLEEP, None, None, 400, _S.SLEEPING_QUIET),
    _S.SLEEPING_QUIET: _Row(_P.SLEEP, on_ts1=_S.CONFIG_DEBOUNCE),
    _S.CONFIG_DEBOUNCE: _Row(_P.TRAINING, TS.TS1, None, 100, _S.CONFIG_RCVR_CFG),
    _S.CONFIG_RCVR_CFG: _Row(_P.TRAINING, TS.TS1, _S.CONFIG_WAIT_RMT, 150),
    _S.CONFIG_WAIT_RMT: _Row(_P.TRAINING, TS.TS2, _S.CONFIG_IDLE, 2, _S.CONFIG_RCVR_CFG),
    _S.CONFIG_IDLE: _Row(_P.TRAINING, IDLE, _S.LINK_UP, 2, _S.CONFIG_RCVR_CFG, _S.CONFIG_RCVR_CFG),
    _S.LINK_UP: _Row(_P.LINK_UP, IDLE),
    _S.RECOVERY_RETRAIN: _Row(_P.ERROR_RECOVERY, TS.TS1, _S.RECOVERY_WAIT_RMT, 2),
    _S.RECOVERY_WAIT_RMT: _Row(_P.ERROR_RECOVERY, TS.TS2, _S.RECOVERY_IDLE, 2),
    _S.RECOVERY_IDLE: _Row(_P.ERROR_RECOVERY, IDLE, _S.LINK_UP, 2),
}
_COMMANDED: dict[int, State] = {
    _P.SLEEP: _S.SLEEPING_DELAY,
    _P.POLLING: _S.POLLING_ACTIVE,
    _P.DISABLED: _S.DISABLED,
}


def scaled(milliseconds: int, scale: int) -> int:
    """How long a timer of training runs, in ns."""
    return (
        milliseconds * _MS // min(scale, _MOST_SCALE if milliseconds > 2 else _MOST_SCALE_OF_2_MS)
    )


class Training:
    """It starts in Polling. `widths` and `down_default` take effect when the link is next down."""

    def __init__(self, widths: set[int], scale: int = 1) -> None:
        self.widths, self.down_default = widths, int(PhysicalState.POLLING)
        self.recoveries = self.failures = 0
        self._scale, self._now = scale, 0
        self._in_a_row = self._received_width = self._received = self._idle = self._sent = 0
        self.state, self.width = State.POLLING_ACTIVE, max(widths)
        self.enter(self.state)

    @property
    def physical_state(self) -> PhysicalState:
        return _TABLE[self.state].shows

    @property
    def sends(self) -> TS | str | None:
        return _TABLE[self.state].sends

    @property
    def is_up(self) -> bool:
        return self.state == State.LINK_UP

    def advance(self, now: int) -> None:
        self._now = now
        if self.deadline is not None and now >= self.deadline:
            self.failures += self.physical_state == PhysicalState.ERROR_RECOVERY
            self.enter(_TABLE[self.state].on_timeout or _COMMANDED[self.down_default])

    def command(self, physical_state: int) -> None:
        """Sleep, Polling or Disabled."""
        self.enter(_COMMANDED[physical_state])

    def retrain(self) -> None:
        if self.is_up:
            self.enter(State.RECOVERY_RETRAIN)

    def received_set(self, kind: TS | None, width: int) -> None:
        """`width` is the number of lanes that carried it, and `kind` None if it was corrupted."""
        row = _TABLE[self.state]
        width = min(width, self.width)
        self._in_a_row = (self._in_a_row + 1 if width == self._received_width else 1) if kind else 0
        self._received_width, self._idle = width, 0
        if kind and self.is_up:
            self.retrain()
        elif kind is TS.TS1 and row.on_ts1:
            self.enter(row.on_ts1)
        elif row.sends is TS.TS2:
            self._received += kind is TS.TS2 and width == self.width
        elif row.sends is TS.TS1 and row.onward and self._in_a_row >= _SETS_TO_RECEIVE:
            if self.state == State.CONFIG_RCVR_CFG and width in self.widths:
                self.width = width
            if width == self.width:
                self.enter(row.onward)

    def received_idle(self, count: int) -> None:
        # Fewer might be what is left of a training set that lost its COM.
        self._idle += count
        if self.sends == IDLE and self._idle >= _TO_SEND:
            self._received = _SETS_TO_RECEIVE

    def sent(self, count: int) -> None:
        """Count `count` more training sets, or idle symbols, as sent."""
        if self._received:
            self._sent += count
        if self._sent >= _TO_SEND and self._received >= _SETS_TO_RECEIVE:
            self.recoveries += self.state == State.RECOVERY_IDLE
            self.enter(_TABLE[self.state].onward or self.state)

    def enter(self, state: State) -> None:
        row, self.state = _TABLE[state], state
        self.deadline = self._now + scaled(row.ms, self._scale) if row.ms else None
        self._in_a_row = self._received_width = self._received = self._idle = self._sent = 0
        if row.shows <= PhysicalState.DISABLED:
            self.width = max(self.widths)
