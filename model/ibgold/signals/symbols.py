"""How the signals of a transceiver's parallel port carry symbols."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from ibgold.config.dut import Stream
from ibgold.errors import InputError
from ibgold.wire.code_8b10b import Decoder, Encoder
from ibgold.wire.symbols import BAD, QUIET, K, stripe, unstripe

SYMBOL_ROLES = ("data", "k", "codes", "error", "quiet")
_PACKET_KEYS = ("prefix", "valid", "first", "last", "keep", "count", "empty", "ready")


def symbol_signals(stream: Stream) -> dict[str, str]:
    """The name of each signal of a transceiver-side port, by its role. Raises InputError."""
    names = {role: name for role in SYMBOL_ROLES if (name := getattr(stream, role))}
    if stream.codes and names.keys() & {"data", "k", "error"}:
        raise InputError("codes stands in place of data, k and error")
    if not stream.codes and not stream.data:
        raise InputError("data is missing: name the signal")
    for key in (*_PACKET_KEYS, "link_packet", "bad"):
        if getattr(stream, key) is not None:
            raise InputError(f"{key} is for a port that carries packets, and this one has symbols")
    return names


@dataclass
class SymbolPort:
    """One direction of a port. Each lane has a slice of the bus, and `symbols` in it a clock.

    A *cell* is what one place on the bus holds, as a character: a symbol, or a raw code. Cells
    run from the lowest bits up, clock after clock. With raw codes a port keeps each lane's
    disparity, so it serves one stream of clocks, in order.
    """

    names: dict[str, str]  # by role
    lanes: int
    symbols: int
    msb: bool = False  # a lane's first symbol, and a code's bit a, are at the top
    lanes_reversed: bool = False  # lane 0 is at the other end from that
    quiet_width: int = 0
    is_exact: ClassVar[bool] = True  # delimiters show a packet's length to the byte

    def __post_init__(self) -> None:
        self.restart()

    @classmethod
    def of(cls, stream: Stream, widths: Mapping[str, int]) -> Self:
        """`widths` has the bits of each signal, by role. Raises InputError if they do not fit."""
        names, lanes = symbol_signals(stream), stream.lanes
        bus, bits = ("codes", 10) if stream.codes else ("data", 8)
        symbols = widths[bus] // (bits * lanes)
        allowed = {bus: [bits * lanes * each for each in (1, 2, 4)], "quiet": sorted({1, lanes})}
        for role in sorted(names, key=lambda role: role != bus):
            if widths[role] not in (sizes := allowed.get(role, [lanes * symbols])):
                raise InputError(
                    f"{names[role]} is {widths[role]} bits wide, and as {role} with "
                    f"lanes = {lanes} must be {' or '.join(map(str, sizes))}"
                )
        is_reversed = stream.first_lane not in (None, stream.first_byte)
        msb = stream.first_byte == "msb"
        return cls(names, lanes, symbols, msb, is_reversed, widths.get("quiet", 0))

    @property
    def is_coded(self) -> bool:
        return "codes" in self.names

    @property
    def places(self) -> int:
        return self.lanes * self.symbols

    def restart(self) -> None:
        """Forget the disparity, as after a reset or a gap in a capture."""
        self._encoders = [Encoder() for _ in range(self.lanes)]
        self._decoders = [Decoder() for _ in range(self.lanes)]

    def split(
        self, data: int = 0, k: int = 0, *, codes: int = 0, error: int = 0, quiet: int = 0
    ) -> list[str]:
        """One clock's symbols on each lane, from the value of each signal by its role."""
        cells = []
        for place in range(self.places):
            if quiet >> place * self.quiet_width // self.places & 1:
                cells.append("\0" if self.is_coded else QUIET)
            elif self.is_coded:
                cells.append(chr(codes >> 10 * place & 0x3FF))
            elif error >> place & 1:
                cells.append(BAD)
            else:
                cells.append(chr(data >> 8 * place & 0xFF | (k >> place & 1) * K))
        return self.lanes_of("".join(cells))

    def join(self, lanes: Sequence[str]) -> dict[str, int]:
        """The inverse of `split`."""
        values = dict.fromkeys(SYMBOL_ROLES, 0)
        for place, cell in enumerate(self.cells_of(lanes)):
            values["codes"] |= (ord(cell) & 0x3FF) << 10 * place
            values["data"] |= (ord(cell) & 0xFF) << 8 * place
            values["k"] |= (ord(cell) >> 8 & 1) << place
            values["error"] |= (cell in (BAD, QUIET)) << place
            if place * self.quiet_width % self.places == 0:
                is_quiet = cell == ("\0" if self.is_coded else QUIET)
                values["quiet"] |= is_quiet << place * self.quiet_width // self.places
        return {role: values[role] for role in self.names}

    def lanes_of(self, cells: str) -> list[str]:
        """The symbols on each lane, from the cells of any number of clocks."""
        by_place = self._in_order(stripe(cells, self.places))
        lanes = [
            unstripe(by_place[at : at + self.symbols]) for at in range(0, self.places, self.symbols)
        ]
        if self.is_coded:
            return [
                decoder.decode(self._a_lowest(ord(cell)) for cell in lane)
                for decoder, lane in zip(self._decoders, lanes, strict=True)
            ]
        return lanes

    def cells_of(self, lanes: Sequence[str]) -> str:
        """The inverse of `lanes_of`."""
        if self.is_coded:
            lanes = [
                "".join(chr(self._a_lowest(code)) for code in encoder.encode(lane))
                for encoder, lane in zip(self._encoders, lanes, strict=True)
            ]
        by_place = [each for lane in lanes for each in stripe(lane, self.symbols)]
        return unstripe(self._in_order(by_place))

    def _in_order(self, by_place: list[str]) -> list[str]:
        """Between the order of the bus, and lane 0's symbols, lane 1's and so on; either way."""
        if self.lanes_reversed:
            starts = reversed(range(0, self.places, self.symbols))
            by_place = [each for at in starts for each in by_place[at : at + self.symbols]]
        return by_place[::-1] if self.msb else by_place

    def _a_lowest(self, code: int) -> int:
        return int(f"{code:010b}"[::-1], 2) if self.msb else code
