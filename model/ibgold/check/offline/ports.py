"""The ports that a capture talks to: which is which, and how sure it can be of each."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.link import rules as link_rules
from ibgold.check.offline import transitions as steps
from ibgold.check.offline.cache import ADJACENT, Route
from ibgold.check.sma import rules
from ibgold.check.sma.traps import TrapMonitor

if TYPE_CHECKING:
    from ibgold.check.offline.transactions import Open

MAX_PORTS = 4096  # beyond this, what is known of the farther ones is dropped
# The rules that hold a device to nothing but the request in hand.
_SELF_EVIDENT = (rules.ECHO.id, rules.ANSWERED.id, link_rules.ACCEPTED.id)


@dataclass(eq=False, slots=True)
class Port:
    state: steps.State
    is_adjacent: bool  # it is at the end of this cable, so nothing reaches it unseen
    sets_seen: int  # how many Sets the capture had held, when this port was last heard of
    lease_start: int = 0
    traps: TrapMonitor | None = None
    agent: bytes = b""  # the top half of the last TransactionID, which names the sender's software
    is_twofold: bool = False  # two managers may each have meant the other's port
    is_across: bool = False  # the capture tells the sides apart, and it answers from the other
    waiting: "Open | None" = None  # its last request, until that is answered
    answered: "Open | None" = None  # the last that was
    sets: "list[Open]" = field(default_factory=list)  # those with no reply yet

    def forget(self) -> None:
        self.state = steps.forgotten(self.state)

    def weighed(self, found: Finding) -> Finding:
        """`found`, as firmly as this capture can say it."""
        if found.rule in _SELF_EVIDENT:
            return found
        if not self.is_adjacent:
            return downgrade_to_warning(
                found, "Or packets took another path: this may not be the port's cable."
            )
        if self.is_twofold:
            return downgrade_to_warning(
                found, "Or both ends of the cable have a manager, and a port each."
            )
        return found


class Ports:
    """A port is found by its route, and one that is adjacent also by the LIDs that it shows."""

    def __init__(self, start: steps.State) -> None:
        self.by_route: dict[tuple[Route, int | None], Port] = {}
        self.by_lid: dict[int, Port] = {}
        self.adjacent: dict[int | None, Port] = {}  # by the side that asks it
        self.sets_seen = 0
        self._start = start

    def find(self, route: Route, side: int | None) -> Port:
        near = self.adjacent.get(side) if route == ADJACENT else self.by_lid.get(route)  # type: ignore[arg-type]
        if near:
            return near
        near = self.adjacent.get(side)
        if near and near.state.is_endpoint and near.is_across and isinstance(route, bytes):
            return near  # no directed route leads through it
        if len(self.by_route) >= MAX_PORTS:
            self.by_route.clear()
            self.by_route |= {(ADJACENT, side): port for side, port in self.adjacent.items()}
        key = route, side if isinstance(route, bytes) else None
        if not (port := self.by_route.get(key)):
            port = self.by_route[key] = Port(self._start, route == ADJACENT, self.sets_seen)
        if route == ADJACENT:
            self.adjacent[side] = port
        return port

    def move(self, port: Port, state: steps.State, now: int | None) -> None:
        before, port.state = port.state, state
        if state.has_timed_lease and not before.has_timed_lease:
            port.lease_start = now or 0
        if port.is_adjacent and state.lids is not None and state.lids != before.lids:
            for lid in [lid for lid, owner in self.by_lid.items() if owner is port]:
                del self.by_lid[lid]
            self.by_lid |= dict.fromkeys(state.lids, port)

    def catch_up(self, port: Port) -> None:
        """A Set that went by another route may have been for this same port."""
        if not (port.is_adjacent and port.state.lids is not None):
            port.forget()
        port.sets_seen = self.sets_seen

    def forget(self) -> None:
        self.sets_seen += 1
        for port in self.adjacent.values():
            port.forget()
            port.traps = None
