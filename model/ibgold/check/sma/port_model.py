"""What is known of a device from its own replies, and from what it has been told since.

Where devices may differ, a field has several possible values until the next reply settles it.
"""

import math
from collections.abc import Hashable
from typing import Any, Self

from ibgold.mad.attributes import (
    P_KEYS_PER_BLOCK,
    Attribute,
    NodeInfo,
    PKeyTable,
    PortInfo,
    PortState,
)

_KEPT_BY_A_RESTART = ("m_key", "m_key_protect_bits", "m_key_lease_period")
_MAPPINGS = (
    "constants",
    "allowed_values",
    "invalid_values_written",
    "tables",
    "violations",
    "selected",
)
_ANY_TIME = (0, math.inf)
MOST_VIOLATIONS = 0xFFFF
_SECOND = 1_000_000_000  # ns


class PortModel:
    """It starts as a port does: Init, with no M_Key.

    If it `from_capture`, it comes from a capture, which starts anywhere and may miss the packets
    that a port drops. With no `management_scale`, the length of a lease is unknown.
    """

    def __init__(
        self,
        constants: dict[int, Attribute],
        management_scale: int | None,
        *,
        from_capture: bool = False,
    ) -> None:
        self.constants = constants  # by attribute ID; they outlive a reset
        self.scale, self.from_capture = management_scale, from_capture
        self.forget()
        if not from_capture:
            self._start()

    def forget(self) -> None:
        """Anything may have happened. A field that is not in `allowed_values` is unknown."""
        self.port: PortInfo | None = None  # as last shown
        self.allowed_values: dict[str, set[int]] = {"port_state": {*PortState} - {0}}
        self.invalid_values_written: dict[str, int] = {}  # values that a Set should have refused
        self.tables: dict[tuple[int, int], Attribute] = {}  # by attribute ID and block
        self.violations: dict[str, range] = {}
        self.selected: dict[int, int] = {}  # the port that each attribute was last asked about
        self.served_key: int | None = None  # the M_Key of the last Get that was answered
        self.goes_down = False  # once the reply to a Set has left
        self.is_restarting = False  # from Down, and may not answer yet
        self.had_lease = False
        self._counted: frozenset[str] = frozenset()  # since the counters were last shown
        self._lease: tuple[float, float] | None = _ANY_TIME  # the soonest and latest that it ends

    def _start(self) -> None:
        self.allowed_values = {name: {0} for name in _KEPT_BY_A_RESTART}
        self.allowed_values["port_state"], self._lease = {PortState.INIT}, None

    def frozen(self) -> Hashable:
        """All of it, as a value that `thawed` takes."""
        possible = {name: frozenset(values) for name, values in self.allowed_values.items()}
        values = (vars(self) | {"allowed_values": possible}).items()
        return tuple((n, frozenset(v.items()) if isinstance(v, dict) else v) for n, v in values)

    @classmethod
    def thawed(cls, frozen: Any) -> Self:
        self = object.__new__(cls)
        vars(self).update((n, dict(v) if n in _MAPPINGS else v) for n, v in frozen)
        self.allowed_values = {name: set(values) for name, values in self.allowed_values.items()}
        return self

    @property
    def has_timed_lease(self) -> bool:
        return self._lease not in (None, _ANY_TIME)

    @property
    def node(self) -> NodeInfo | None:
        node = self.constants.get(NodeInfo.ID)
        return node if isinstance(node, NodeInfo) else None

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
            if not isinstance(table := self.tables.get((PKeyTable.ID, block)), PKeyTable):
                return None
            p_keys += table.p_keys
        return p_keys[: self.node.partition_cap]

    def value_if_known(self, name: str) -> int | None:
        """A field of PortInfo, if it can have only one value."""
        values = self.allowed_values.get(name, ())
        return next(iter(values)) if len(values) == 1 else None

    def claims(self, capability: int) -> bool:
        return bool(self.port and self.port.capability_mask & capability)

    def takes_key(self, m_key: int) -> bool:
        """Whether this is surely the right M_Key, or the port has none."""
        return "m_key" in self.allowed_values and self.allowed_values["m_key"] <= {0, m_key}

    def restart(self, *states: int) -> None:
        """The link went down, and the device may have forgotten all but its M_Key."""
        self.allowed_values = {
            n: v for n, v in self.allowed_values.items() if n in _KEPT_BY_A_RESTART
        }
        self.allowed_values["port_state"] = set(states)
        self.goes_down, self.is_restarting = False, True

    def set_count(self, counter: str, value: int) -> None:
        self.violations[counter] = range(
            value, (MOST_VIOLATIONS if self.from_capture else value) + 1
        )
        self._counted -= {counter}

    def count(self, counter: str, *, surely: bool) -> None:
        """A capture counts only the first, so that a storm of them leaves the state at rest."""
        if (counts := self.violations.get(counter)) and counter not in self._counted:
            least, stop = min(counts.start + surely, MOST_VIOLATIONS), counts.stop
            self.violations[counter] = range(least, min(stop, MOST_VIOLATIONS) + 1)
            if self.from_capture and surely:
                self._counted |= {counter}

    def start_lease(self, now: int, *, surely: bool = True) -> None:
        seconds = self.value_if_known("m_key_lease_period")
        if self._lease or seconds == 0:
            return
        if surely and seconds and self.scale:
            length = seconds * _SECOND // self.scale
            self._lease, self.had_lease = (now + length * 7 // 8, now + length * 9 // 8), True
        elif self.from_capture:
            self._lease = _ANY_TIME

    def stop_lease(self) -> None:
        self._lease = None

    def advance(self, now: int) -> None:
        levels = self.allowed_values.get("m_key_protect_bits")
        if self._lease and now >= self._lease[0] and levels:
            levels.add(0)
            if now >= self._lease[1]:
                self.allowed_values["m_key_protect_bits"], self._lease = {0}, None
