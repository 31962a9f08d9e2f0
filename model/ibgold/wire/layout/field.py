"""A field at its place in some bytes: a number, a run of bytes, or a table."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ibgold.wire.lazy import lazy

Show = Callable[[Any], str]
STRUCT_CODES = {8: "B", 16: "H", 32: "I", 64: "Q"}  # by width


@dataclass(frozen=True)
class Field:
    """An unsigned big-endian number at a fixed place."""

    label: str
    offset: int
    width: int
    show: Show | None = None

    @lazy
    def end(self) -> int:
        return self.offset + self.width

    @lazy
    def span(self) -> slice:
        """The bytes that hold any of this field's bits."""
        return slice(self.offset // 8, (self.end + 7) // 8)

    def read(self, data: bytes) -> Any:
        span, shift, mask = self._place
        return self.from_bits(int.from_bytes(data[span]) >> shift & mask)

    def from_span(self, held: bytes) -> Any:
        """The value, from just the bytes of `span`."""
        _, shift, mask = self._place
        return self.from_bits(int.from_bytes(held) >> shift & mask)

    def write(self, data: bytearray, value: Any) -> None:
        span, shift, mask = self._place
        others = int.from_bytes(data[span]) & ~(mask << shift)
        data[span] = (others | self.to_bits(value) << shift).to_bytes(span.stop - span.start)

    def text(self, value: Any) -> str:
        if self.show:
            return self.show(value)
        return str(value) if self.width <= 8 else self._hex_form % value

    def from_bits(self, bits: int) -> Any:
        return bits

    def to_bits(self, value: Any) -> int:
        if not isinstance(value, int):
            raise TypeError(f"{self.label} takes an integer, not {type(value).__name__}")
        if value >> self.width:
            raise ValueError(f"{self.label} is {self.width} bits wide and cannot hold {value:#x}")
        return int(value)

    def checked(self, value: Any) -> Any:
        """`value` as it would read back. Raises TypeError or ValueError if it does not fit."""
        return self.from_bits(self.to_bits(value))

    @lazy
    def _hex_form(self) -> str:
        return f"0x%0{(self.width + 3) // 4}X"

    @lazy
    def _place(self) -> tuple[slice, int, int]:
        return self.span, -self.end % 8, (1 << self.width) - 1


class Octets(Field):
    """A run of bytes. A shorter value is filled with zeros."""

    def text(self, value: bytes) -> str:
        return self.show(value) if self.show else value.hex().upper()

    def from_span(self, held: bytes) -> bytes:
        return super().from_span(held) if self.offset % 8 else held

    def from_bits(self, bits: int) -> bytes:
        return bits.to_bytes(self.width // 8)

    def to_bits(self, value: Any) -> int:
        return int.from_bytes(self.checked(value))

    def checked(self, value: Any) -> bytes:
        size = self.width // 8
        if not isinstance(value, bytes | bytearray):
            raise TypeError(f"{self.label} takes bytes, not {type(value).__name__}")
        if len(value) > size:
            raise ValueError(f"{self.label} is {size} bytes long and cannot hold {len(value)}")
        return bytes(value).ljust(size, b"\0")


@dataclass(frozen=True)
class Table(Field):
    """Equally wide numbers side by side. A shorter value is filled with zeros."""

    entry_width: int = 16

    def text(self, value: tuple[int, ...]) -> str:
        used = max((index for index, entry in enumerate(value) if entry), default=0) + 1
        return " ".join(self._entry.text(entry) for entry in value[:used])

    def from_bits(self, bits: int) -> tuple[int, ...]:
        if code := STRUCT_CODES.get(self.entry_width):
            return struct.unpack(f">{len(self._shifts)}{code}", bits.to_bytes(self.width // 8))
        return tuple(bits >> shift & (1 << self.entry_width) - 1 for shift in self._shifts)

    def to_bits(self, value: Any) -> int:
        if len(value) > len(self._shifts):
            raise ValueError(f"{self.label} has {len(self._shifts)} entries, not {len(value)}")
        placed = zip(value, self._shifts, strict=False)
        return sum(self._entry.to_bits(entry) << shift for entry, shift in placed if entry != 0)

    @lazy
    def _entry(self) -> Field:
        return Field(f"an entry of {self.label}", 0, self.entry_width)

    @lazy
    def _shifts(self) -> range:
        return range(self.width - self.entry_width, -1, -self.entry_width)
