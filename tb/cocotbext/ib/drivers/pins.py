"""A device's signals by their names in ibgold.toml, which may be members or slices."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cocotb.handle import HierarchyObject

from ibgold.errors import InputError
from ibgold.signals.names import bits_of, no_such_port, split_slice


class Slice:
    """Some bits of a signal, with as much of a cocotb handle as the drivers use."""

    def __init__(self, whole: Any, low: int, width: int) -> None:
        self._whole, self._low, self._width = whole, low, width

    def __len__(self) -> int:
        return self._width

    @property
    def value(self) -> Any:
        bits = str(self._whole.value)
        return bits[len(bits) - self._low - self._width : len(bits) - self._low]

    @value.setter
    def value(self, value: int) -> None:
        others = _driven.get(self._whole, 0) & ~((1 << self._width) - 1 << self._low)
        self._whole.value = _driven[self._whole] = others | value << self._low

    @property
    def value_change(self) -> Any:
        return self._whole.value_change


# A write shows only later, so the slices of one signal share what was last written to it.
_driven: dict[Any, int] = {}


class Pins:
    """Stands in for a cocotb handle. It is also the collection of the names that it knows.

    `places` gives the signal that holds a name, and for a part of it the lowest bit and the width.
    """

    def __init__(self, dut: Any, places: Mapping[str, Sequence[Any]] = {}) -> None:
        self._dut, self._places = dut, places
        self._log, self._name = dut._log, dut._name  # for cocotb-bus

    @classmethod
    def of(cls, dut: Any) -> "Pins":
        return dut if isinstance(dut, Pins) else cls(dut)

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Any:
        """Raises InputError."""
        if name in self._places:
            holder, *bits = self._places[name]
            return Slice(self._signal(holder), *bits) if bits else self._signal(holder)
        base, indices = split_slice(name)
        if not indices:
            return self._signal(name)
        whole = self[base]
        bounds = (whole.range.left, whole.range.right) if len(whole) > 1 else indices
        return Slice(whole, *bits_of(name, indices, bounds, len(whole)))

    def __contains__(self, name: object) -> bool:
        base = split_slice(str(name))[0]
        return name in self._places or base in self._places or self._find(base) is not None

    def __iter__(self) -> Iterator[str]:
        return map(str, self._dut._keys())

    def __len__(self) -> int:
        return len(list(self._dut._keys()))

    def _signal(self, name: str) -> Any:
        if (handle := self._find(name)) is None:
            raise InputError(no_such_port(name, self))
        return handle

    def _find(self, name: str) -> Any:
        handle = self._dut
        for part in name.split("."):
            if handle is None:
                return None
            if not isinstance(handle, HierarchyObject) and not hasattr(handle, part):
                raise InputError(
                    f"this simulator does not show the member {name}; start it with simulate(), "
                    "or name the member's bits as a slice"
                )
            handle = getattr(handle, part, None)
        return handle
