"""What is known of a device from its own replies, and from what it has been told since.

Where devices may differ, a field has several possible values until the next reply settles it.
"""

from ibgold.mad.attributes import (
    P_KEYS_PER_BLOCK,
    Attribute,
    NodeInfo,
    PKeyTable,
    PortInfo,
    PortState,
)

_KEPT_BY_A_RESTART = ("m_key", "m_key_protect_bits", "m_key_lease_period")
_SECOND = 1_000_000_000  # ns


class Known:
    """It starts as a port does: Init, with no M_Key."""

    def __init__(self, constants: dict[int, Attribute], management_scale: int) -> None:
        self.constants = constants  # by attribute ID; they outlive a reset
        self.scale = management_scale
        self.port: PortInfo | None = None  # as last shown
        self.possible: dict[str, set[int]] = {"port_state": {PortState.INIT}}
        self.possible |= {name: {0} for name in _KEPT_BY_A_RESTART}
        self.doubtful: dict[str, int] = {}  # values that a Set should have refused
        self.tables: dict[tuple[int, int], Attribute] = {}  # by attribute ID and block
        self.violations: dict[str, range] = {}
        self.goes_down = False  # once the reply to a Set has left
        self.is_returning = False  # from Down, and may not answer yet
        self.had_lease = False
        self._lease: tuple[int, int] | None = None  # the soonest and the latest that it may end

    @property
    def node(self) -> NodeInfo | None:
        node = self.constants.get(NodeInfo.ID)
        return node if isinstance(node, NodeInfo) else None

    @property
    def states(self) -> set[int]:
        return self.possible["port_state"]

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

    def sure(self, name: str) -> int | None:
        """A field of PortInfo, if it can have only one value."""
        values = self.possible.get(name, ())
        return next(iter(values)) if len(values) == 1 else None

    def claims(self, capability: int) -> bool:
        return bool(self.port and self.port.capability_mask & capability)

    def restart(self, *states: int) -> None:
        """The link went down, and the device may have forgotten all but its M_Key."""
        self.possible = {name: self.possible[name] for name in _KEPT_BY_A_RESTART}
        self.possible["port_state"] = set(states)
        self.goes_down, self.is_returning = False, True

    def count(self, counter: str, *, surely: bool) -> None:
        if counts := self.violations.get(counter):
            self.violations[counter] = range(min(counts.start + surely, 0xFFFF), counts.stop + 1)

    def start_lease(self, now: int) -> None:
        if not self._lease and (seconds := self.sure("m_key_lease_period")):
            length = seconds * _SECOND // self.scale
            self._lease, self.had_lease = (now + length * 7 // 8, now + length * 9 // 8), True

    def stop_lease(self) -> None:
        self._lease = None

    def advance(self, now: int) -> None:
        if self._lease and now >= self._lease[0]:
            self.possible["m_key_protect_bits"].add(0)
            if now >= self._lease[1]:
                self.possible["m_key_protect_bits"], self._lease = {0}, None
