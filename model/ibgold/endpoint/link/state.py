"""The link state machine: Down, Init, Armed, Active and ActDefer."""

from ibgold.endpoint.link.counters import Counters
from ibgold.mad.attributes import PhysicalState, PortInfo, PortState, takes_link_down
from ibgold.wire.link_packet import Op

DEFER_TIME = 10_000_000  # ns


class LinkState:
    """It starts in Init. ActDefer reads as Active, and has `defer_ends` set."""

    def __init__(self, counters: Counters, *, flow_control: bool, scale: int) -> None:
        self.state = PortState.INIT
        self.defer_ends: int | None = None
        self.asked_down: int | None = None  # a Set's PortPhysicalState, for the physical layer
        self.counters, self._flow_control = counters, flow_control
        self._defer_time = DEFER_TIME // scale
        self._disabled = self._peer_ready = False

    @property
    def is_usable(self) -> bool:
        return self.state != PortState.DOWN and self.defer_ends is None

    @property
    def active_enable(self) -> bool:
        """Armed, and the peer has shown that it is ready for data too."""
        return self.state == PortState.ARMED and (self._peer_ready or not self._flow_control)

    @property
    def physical_state(self) -> PhysicalState:
        if self.state == PortState.DOWN:
            return PhysicalState.DISABLED if self._disabled else PhysicalState.POLLING
        return PhysicalState.LINK_UP if self.is_usable else PhysicalState.ERROR_RECOVERY

    def advance(self, now: int) -> None:
        if self.defer_ends is not None and now >= self.defer_ends:
            self.lose()

    def set_link(self, up: bool, now: int) -> None:
        if up == self.is_usable or self._disabled:
            return
        if not up and self.state == PortState.ACTIVE:
            self.defer_ends = now + self._defer_time
        elif not up:
            self.lose()
        elif self.state == PortState.DOWN:
            self._enter(PortState.INIT)
        else:
            self.defer_ends = None
            self.counters.add("link_error_recoveries")

    def data_received(self) -> None:
        """Data shows that the other end is Active, so an Armed port follows."""
        if self.active_enable:
            self._enter(PortState.ACTIVE)

    def link_packet_received(self, op: int) -> None:
        self._peer_ready = op == Op.NORMAL
        if op == Op.INIT and self.state == PortState.ACTIVE and self._flow_control:
            self._enter(PortState.INIT)  # the peer has restarted

    def set(self, wanted: PortInfo) -> bool:
        """Act on the two states in a Set(PortInfo), and say whether both were allowed."""
        state, physical = wanted.port_state, wanted.port_physical_state
        may_go_down = state in (PortState.NO_CHANGE, PortState.DOWN)
        steps_up = (state == PortState.ARMED and self.state == PortState.INIT) or (
            state == PortState.ACTIVE and self.active_enable
        )
        goes_down = takes_link_down(wanted)
        retrains = goes_down and PhysicalState.SLEEP <= physical <= PhysicalState.DISABLED
        if goes_down:
            self.asked_down = physical if retrains else PhysicalState.NO_CHANGE
        if retrains and physical == PhysicalState.DISABLED:
            self._disabled = True
            self._enter(PortState.DOWN)
        elif goes_down:
            # With no training to wait for, the port is back before the reply is built. This
            # saves OpenSM a sweep, as it skips a port that shows Down.
            self._enter(PortState.INIT)
        elif steps_up:
            self._enter(PortState(state))
        return (may_go_down or steps_up) and (retrains or physical == PhysicalState.NO_CHANGE)

    def restart(self) -> None:
        """Go back to Init, as when the other end has taken the link down and up."""
        self._enter(PortState.INIT)

    def unplug(self) -> None:
        """Be a port that has never had a cable."""
        self._enter(PortState.DOWN)

    def lose(self) -> None:
        self._enter(PortState.DOWN)
        self.counters.add("link_downed")

    def _enter(self, state: PortState) -> None:
        self.state, self.defer_ends, self._peer_ready = state, None, False
