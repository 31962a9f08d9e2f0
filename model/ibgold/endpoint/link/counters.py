"""What a port counts, and which counter each drop feeds."""

from collections import Counter
from typing import TypeVar

from ibgold.endpoint.drops import Drop
from ibgold.wire.headers import LRH, MANAGEMENT_VL, MULTICAST_LIDS
from ibgold.wire.layout import Layout

C = TypeVar("C", bound=Layout)

_MALFORMED = ("VCRC", "ICRC", "LPCRC", "LVER", "OP", "LENGTH", "VL", "VL15_LNH", "OVERRUN")
# Key violations are counted in PortInfo. No source names a counter for the other drops.
_COUNTER_OF = {Drop[name]: "rcv_errors" for name in _MALFORMED} | {
    Drop.BAD_END: "rcv_remote_physical_errors",
    Drop.VL15_FULL: "vl15_dropped",
}


def _selectable(kind: type[Layout]) -> list[str]:
    """The counters in the order of CounterSelect's bits."""
    return [name for name in kind.FIELDS if "select" not in name][:16]


class Counters:
    """Each attribute has its own counts, since each is cleared on its own."""

    def __init__(self) -> None:
        self._totals: Counter[str] = Counter()
        self._cleared_at: Counter[tuple[type[Layout], str]] = Counter()

    def add(self, name: str, amount: int = 1) -> None:
        self._totals[name] += amount

    def dropped(self, drop: Drop) -> None:
        if name := _COUNTER_OF.get(drop):
            self.add(name)

    def packet(self, direction: str, lrh: LRH) -> None:
        """`direction` is "xmit" or "rcv"."""
        # VL15 has no multicast, whatever SLID a request gave its reply to go to.
        is_multicast = lrh.dlid in MULTICAST_LIDS and lrh.vl != MANAGEMENT_VL
        cast = "multicast" if is_multicast else "unicast"
        self._totals[f"{direction}_data"] += lrh.pkt_len
        self._totals[f"{direction}_pkts"] += 1
        self._totals[f"{cast}_{direction}_pkts"] += 1

    def read(self, kind: type[C]) -> C:
        """Each count stops at all ones."""
        counts = {
            name: self._totals[name] - self._cleared_at[kind, name] for name in _selectable(kind)
        }
        return kind(
            **{n: min(count, (1 << kind.FIELDS[n].width) - 1) for n, count in counts.items()}
        )

    def clear(self, kind: type[Layout], counter_select: int) -> None:
        for bit, name in enumerate(_selectable(kind)):
            if counter_select >> bit & 1:
                self._cleared_at[kind, name] = self._totals[name]
