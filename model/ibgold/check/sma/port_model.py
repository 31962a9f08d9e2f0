"""The checker's model of a port, built from its replies and from the requests sent since.

Where devices may differ, a field has several allowed values until the next reply shows it.
"""

import math

from ibgold.mad.attributes import (
    P_KEYS_PER_BLOCK,
    NodeInfo,
    NodeType,
    PKeyTable,
    PortInfo,
    PortState,
)

_KEPT_BY_A_RESTART = ("m_key", "m_key_protect_bits", "m_key_lease_period")
_ANY_STATE: frozenset[int] = frozenset(range(PortState.DOWN, PortState.ACTIVE + 1))
_NO_KEY = {0}
_ANY_TIME = (0, math.inf)
_SECOND = 1_000_000_000  # ns
_SWITCH = NodeType.SWITCH
MOST_VIOLATIONS = 0xFFFF


class PortModel:
    """The port that the requests come in by. It starts as a port does: Init, with no M_Key.

    A model `from_capture` starts with nothing known, since a capture starts anywhere and may miss
    packets. With no `management_scale`, the length of a lease is unknown.
    """

    def __init__(
        self,
        constants: dict[int, bytes],
        management_scale: int | None,
        *,
        from_capture: bool = False,
    ) -> None:
        self.constants = constants  # NodeInfo and NodeDescription by ID; they outlive a reset
        self.scale, self.from_capture = management_scale, from_capture
        self.node: NodeInfo | None = None
        self.is_switch = False
        self.written_constants: dict[int, bytes] = {}  # by a Set that had to be refused
        if NodeInfo.ID in constants:
            self.learn_node(constants[NodeInfo.ID])
        self.is_fresh = not from_capture  # it has its values from a reset, as far as is known
        self.forget()
        if not from_capture:
            self._start()

    def forget(self) -> None:
        """Keep only the identity. A field that is not in `allowed_values` is unknown."""
        self.port: PortInfo | None = None  # as last shown
        self.allowed_values: dict[str, set[int]] = {"port_state": set(_ANY_STATE)}
        self.tolerated_states: dict[int, str] = {}  # each is only a warning, for this reason
        self.sets: list[tuple[int, PortInfo]] = []  # since PortInfo was shown; 0 or another port
        self.tables: dict[tuple[int, int], bytes] = {}  # by attribute ID and block
        self.violations: dict[str, range] = {}
        self.counters: dict[tuple[int, int], bytes] = {}  # the PMA's, by attribute ID and port
        self.disabled_ports: dict[int, bool] = {}  # and whether a Set has enabled each since
        self.selected: dict[int, int] = {}  # the port that each attribute was last asked about
        self.served_key: int | None = None  # the M_Key of the last Get that was answered
        self.goes_down = False  # once the reply to a Set has left
        self.is_restarting = False  # from Down, and may not answer yet
        self.had_lease = False
        self.lease: tuple[float, float] | None = _ANY_TIME  # the soonest and latest that it ends
        self._counted: frozenset[str] = frozenset()  # since the counters were last shown
        self._settled: tuple[object, ...] = ()  # a PortInfo's bytes, and what they left known

    def _start(self) -> None:
        self.allowed_values = {name: {0} for name in _KEPT_BY_A_RESTART}
        self.allowed_values["port_state"], self.lease = {PortState.INIT}, None

    def start_as(self, port: PortInfo | None) -> None:
        """For a port that was not reset: as it last showed itself, or in any state."""
        self.is_fresh = False
        self.allowed_values["port_state"] = {port.port_state} if port else set(_ANY_STATE)
        if port:
            self.allowed_values |= {name: {getattr(port, name)} for name in _KEPT_BY_A_RESTART}

    def learn_node(self, data: bytes) -> None:
        self.constants[NodeInfo.ID], self.node = data, NodeInfo.unpack(data)
        self.is_switch = self.node.node_type == _SWITCH

    @property
    def port_number(self) -> int | None:
        """The number of this port in its node."""
        shown = self.node or self.port
        return shown.local_port_num if shown else None

    @property
    def has_timed_lease(self) -> bool:
        return self.lease not in (None, _ANY_TIME)

    @property
    def states(self) -> set[int]:
        return self.allowed_values["port_state"]

    @property
    def p_keys(self) -> list[int] | None:
        """The whole table, if every block of it has been seen."""
        if not self.node:
            return None
        p_keys: list[int] = []
        for block in range(-(-self.node.partition_cap // P_KEYS_PER_BLOCK)):
            if not (table := self.tables.get((PKeyTable.ID, block))):
                return None
            p_keys += PKeyTable.unpack(table).p_keys
        return p_keys[: self.node.partition_cap]

    def value_if_known(self, name: str) -> int | None:
        """A field of PortInfo, if it can have only one value."""
        values = self.allowed_values.get(name)
        if not values or len(values) > 1:
            return None
        (value,) = values
        return value

    def settle_at(self, data: bytes) -> None:
        """Remember a PortInfo that broke no rule, if the port has no M_Key to hide."""
        if self.port and not self.port.m_key and self.port == PortInfo.unpack(data):
            allowed = {name: set(values) for name, values in self.allowed_values.items()}
            self._settled = data, self.port, allowed, dict(self.violations)

    def is_settled_at(self, data: bytes) -> bool:
        """Whether this is the remembered PortInfo, and nothing has happened to the port since."""
        is_busy = self.sets or self.lease or self.tolerated_states or self.disabled_ports
        known = data, self.port, self.allowed_values, self.violations
        return not (is_busy or self._counted) and known == self._settled

    def claims(self, capability: int) -> bool:
        return bool(self.port and self.port.capability_mask & capability)

    def takes_key(self, m_key: int) -> bool:
        """Whether this is surely the right M_Key, or the port has none."""
        keys = self.allowed_values.get("m_key")
        return keys is not None and (keys == _NO_KEY or keys <= {0, m_key})

    def restart(self, *states: int) -> None:
        """The link went down, and the device may have forgotten all but its M_Key."""
        self.allowed_values = {
            n: v for n, v in self.allowed_values.items() if n in _KEPT_BY_A_RESTART
        }
        self.allowed_values["port_state"] = set(states)
        self.goes_down, self.is_restarting, self.counters = False, True, {}

    def set_count(self, counter: str, value: int) -> None:
        most = MOST_VIOLATIONS if self.from_capture else value
        self.violations[counter] = range(value, most + 1)
        if self._counted:
            self._counted -= {counter}

    def count(self, counter: str, *, surely: bool) -> None:
        """Count a key violation. In a capture only the first is sure: a burst may lose packets."""
        if (counts := self.violations.get(counter)) and counter not in self._counted:
            least, stop = min(counts.start + surely, MOST_VIOLATIONS), counts.stop
            self.violations[counter] = range(least, min(stop, MOST_VIOLATIONS) + 1)
            if self.from_capture and surely:
                self._counted |= {counter}

    def start_lease(self, now: int, *, surely: bool = True) -> None:
        seconds = self.value_if_known("m_key_lease_period")
        if self.lease or seconds == 0:
            return
        if surely and seconds and self.scale:
            length = seconds * _SECOND // self.scale
            self.lease, self.had_lease = (now + length * 7 // 8, now + length * 9 // 8), True
        elif self.from_capture:
            self.lease = _ANY_TIME

    def advance(self, now: int) -> None:
        levels = self.allowed_values.get("m_key_protect_bits")
        if levels and self.lease and now >= self.lease[0]:
            levels.add(0)
            if now >= self.lease[1]:
                self.allowed_values["m_key_protect_bits"], self.lease = {0}, None
