"""The ports that a capture talks to: which is which, and how sure it can be of each."""

from dataclasses import dataclass, field

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.link import rules as link_rules
from ibgold.check.offline.head import ADJACENT, MadHead, Route
from ibgold.check.record import Record
from ibgold.check.sma import rules
from ibgold.check.sma.expectation import Expectation
from ibgold.check.sma.port_model import PortModel
from ibgold.check.sma.traps import TrapMonitor
from ibgold.wire.headers import UNICAST_LIDS, port_lids

MAX_PORTS = 16_384  # beyond this, the models of the farther ones are dropped
# The rules that do not depend on what a port was sent before.
_SELF_EVIDENT = tuple(
    rule.id
    for rule in (rules.ECHO, rules.ANSWERED, rules.CLASH, rules.PORT_INFO, link_rules.ACCEPTED)
)


@dataclass(eq=False, slots=True)
class PendingRequest:
    """A request that has no reply yet."""

    record: Record
    head: MadHead | None  # None if its bytes cannot be believed
    port: "TrackedPort | None"
    expectation: Expectation
    overlaps_previous: bool = False  # another was unanswered, so VL15 may drop this one
    tries: int = 1
    replies: int = 0
    wrong_tid_replies: tuple[Record, ...] = ()
    reply_may_be_corrupt: bool = False  # a packet too damaged to read may have been its reply


@dataclass(eq=False, slots=True)
class TrackedPort:
    model: PortModel
    is_adjacent: bool  # it is at the end of this cable, so no packet reaches it unseen
    sets_seen: int  # how many Sets the capture had held, when this port was last addressed
    lids: range = range(0)  # by which it is found, if it is adjacent
    traps: TrapMonitor | None = None
    agent: bytes = b""  # the top half of the last TransactionID, which names the sender's software
    has_two_managers: bool = False  # each may have meant the other's port
    replies_from_other_side: bool = False  # and the capture tells the sides apart
    waiting: PendingRequest | None = None  # its last request, until that is answered
    answered: PendingRequest | None = None  # the last that was
    sets: list[PendingRequest] = field(default_factory=list)  # those with no reply yet

    def with_confidence(self, found: Finding) -> Finding:
        """Downgrade to a warning, if the capture may have missed packets for this port."""
        if found.rule in _SELF_EVIDENT:
            return found
        if not self.is_adjacent:
            return downgrade_to_warning(
                found, "Or packets took another path: this may not be the port's cable."
            )
        if self.has_two_managers:
            return downgrade_to_warning(
                found, "Or both ends of the cable have a manager, and a port each."
            )
        return found


class Ports:
    """A port is found by its route, and one that is adjacent also by the LIDs that it shows."""

    def __init__(self, management_scale: int | None) -> None:
        self.adjacent: dict[int | None, TrackedPort] = {}  # by the side that asks it
        self.sets_seen = 0
        self._scale = management_scale
        self._by_route: dict[tuple[Route, int | None], TrackedPort] = {}
        self._by_lid: dict[Route, TrackedPort] = {}
        self._last_set: dict[int | None, int] = {}  # by PortGUID, or None where that is unknown

    def unknown(self) -> PortModel:
        return PortModel({}, self._scale, from_capture=True)

    def find(self, route: Route, side: int | None) -> TrackedPort:
        near = self.adjacent.get(side)
        if isinstance(route, int):
            if port := self._by_lid.get(route):
                return port
            side = None
        elif near and (
            not route
            # No directed route leads through an adapter.
            or (near.replies_from_other_side and near.model.node and not near.model.is_switch)
        ):
            return near
        if port := self._by_route.get((route, side)):
            return port
        port = TrackedPort(self.unknown(), route == ADJACENT, self.sets_seen)
        if port.is_adjacent:
            self.adjacent[side] = port
            return port
        if len(self._by_route) >= MAX_PORTS:
            self._by_route.clear()
        self._by_route[route, side] = port
        return port

    def follow_lid(self, port: TrackedPort) -> None:
        """An adjacent port has shown its PortInfo."""
        lid, lmc = port.model.value_if_known("lid"), port.model.value_if_known("lmc") or 0
        if lid is None:
            return
        lids = port_lids(lid, lmc) if lid in UNICAST_LIDS else range(0)
        if lids != port.lids:
            self._by_lid = {lid: each for lid, each in self._by_lid.items() if each is not port}
            self._by_lid |= dict.fromkeys(lids, port)
            port.lids = lids

    def operational_vls(self) -> int | None:
        """How many data VLs the cable has, if a port at its end has shown that."""
        codes = {port.model.value_if_known("operational_vls") for port in self.adjacent.values()}
        code = min(filter(None, codes), default=0)
        return min(1 << code - 1, 15) if code else None

    def note_set(self, port: TrackedPort | None) -> None:
        """A Set went to this port, which other routes may lead to as well; or to any port."""
        self.sets_seen += 1
        node = port and port.model.node
        if len(self._last_set) > MAX_PORTS:
            self._last_set, node = {}, None
        self._last_set[node.port_guid if node else None] = self.sets_seen
        if port:
            port.sets_seen = self.sets_seen

    def catch_up(self, port: TrackedPort) -> None:
        """Forget the port's state, if a Set by another route may have been for this same port."""
        model, last_set = port.model, self._last_set.get
        if not (port.is_adjacent and model.value_if_known("lid") is not None):
            node = model.node
            if not node or max(last_set(None, 0), last_set(node.port_guid, 0)) > port.sets_seen:
                model.forget()
        port.sets_seen = self.sets_seen

    def forget(self) -> None:
        self.note_set(None)
        for port in self.adjacent.values():
            port.model.forget()
            port.traps = None
