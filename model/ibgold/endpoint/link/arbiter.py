"""Which data VL goes next: weighted round robin over a high- and a low-priority table."""

from collections.abc import Mapping, Sequence

ARBITRATION_CAP = 8
_NO_LIMIT = 255
_BLOCKS_PER_LIMIT_UNIT = 4096 // 64


class WeightedTable:
    """An entry keeps its turn while it has weight left and a packet to send."""

    def __init__(self, entries: Sequence[int], cap: int) -> None:
        self._cap = cap
        self.load(entries)

    def load(self, entries: Sequence[int]) -> None:
        """Entries are ``VL << 8 | weight``. A new table starts from its first."""
        self.entries = tuple(entry & 0x0FFF for entry in entries[: self._cap])
        self._current, self._left = -1, 0

    def next_entry(self, ready: Mapping[int, int]) -> int | None:
        first = self._current + (self._left <= 0)
        for step in range(first, first + len(self.entries)):
            vl, weight = divmod(self.entries[step % len(self.entries)], 256)
            if weight and vl in ready:
                return step % len(self.entries)
        return None

    def take(self, entry: int, ready: Mapping[int, int]) -> int:
        vl, weight = divmod(self.entries[entry], 256)
        if entry != self._current or self._left <= 0:
            self._current, self._left = entry, weight
        self._left -= ready[vl]
        return vl


class Arbiter:
    """It starts with every VL in the low table, at weight 1."""

    def __init__(self, data_vls: int, low_cap: int = 0, high_cap: int = 0) -> None:
        """A table that no manager can load has a cap of 0."""
        self.low = WeightedTable(
            [vl << 8 | 1 for vl in range(data_vls)], low_cap or ARBITRATION_CAP
        )
        self.high = WeightedTable([vl << 8 for vl in range(data_vls)], high_cap or ARBITRATION_CAP)
        self._high_blocks = 0  # sent since the last low-priority packet

    def would_choose(self, ready: Mapping[int, int]) -> bool:
        """A VL that neither table names never sends."""
        return any(table.next_entry(ready) is not None for table in (self.high, self.low))

    def choose(self, ready: Mapping[int, int], vl_high_limit: int) -> int | None:
        """`ready` has the blocks of the first packet of each VL that has the credit for it."""
        high, low = self.high.next_entry(ready), self.low.next_entry(ready)
        spent = vl_high_limit != _NO_LIMIT and (
            self._high_blocks > vl_high_limit * _BLOCKS_PER_LIMIT_UNIT
        )
        if high is not None and not (spent and low is not None):
            vl = self.high.take(high, ready)
            self._high_blocks += ready[vl]
            return vl
        if low is None:
            return None
        self._high_blocks = 0
        return self.low.take(low, ready)
