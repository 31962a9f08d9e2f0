"""Checks an ibgold.toml against the ports of its top."""

import dataclasses

from ibgold.config.dut import Dut
from ibgold.errors import InputError
from ibgold.rtl.top import Port, Top
from ibgold.signals.names import no_such_port
from ibgold.signals.stream import StreamFormat, signals_of
from ibgold.signals.symbols import SymbolPort, symbol_signals
from ibgold.wire.symbols import SYMBOL_TIME

INTO_DEVICE = ("rx", "user_in")
CABLE = ("rx", "tx")


@dataclasses.dataclass(frozen=True)
class Wiring:
    """`shapes` has the streams of packets, and `lanes` those of symbols.

    Both are empty if a width is unknown. `undriven` are the inputs that nothing names.
    """

    shapes: dict[str, StreamFormat]
    lanes: dict[str, SymbolPort]
    undriven: list[str]
    inputs: dict[str, Port]  # those that the bench drives, by their names in ibgold.toml
    outputs: dict[str, Port]  # those that it reads


class _Claims:
    def __init__(self, top: Top) -> None:
        self._top, self._keys = top, dict[str, str]()
        self.inputs, self.outputs = dict[str, Port](), dict[str, Port]()

    def port(self, name: str) -> Port:
        if name not in self._top:
            raise InputError(no_such_port(name, self._top))
        return self._top[name]

    def claim(self, key: str, name: str, direction: str | None) -> Port:
        """With no `direction`, a port is taken as it is."""
        try:
            port = self.port(name)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
        direction = direction or ("output" if port.direction == "output" else "input")
        if port.direction not in (direction, "inout"):
            is_cable = key.startswith(("dut.rx", "dut.tx"))
            hint = "; rx is what goes into the device" if is_cable else ""
            raise InputError(f"{key}: {name} must be an {direction} of {self._top.name}{hint}")
        if direction == "output":
            self.outputs[name] = port
            return port
        for other, driven in self.inputs.items():
            if driven.overlaps(port) and (other, self._keys[other]) != (name, key):
                raise InputError(f"{key}: {name} is already driven as {self._keys[other]}")
        self.inputs[name], self._keys[name] = port, key
        return port

    def claim_bit(self, key: str, name: str, direction: str | None = "input") -> None:
        if (width := self.claim(key, name, direction).width) not in (1, None):
            raise InputError(f"{key}: {name} is {width} bits wide; name one, as in {name}[0]")

    @property
    def undriven(self) -> list[str]:
        return [
            name
            for name, port in self._top.leaves.items()
            if port.direction == "input" and name not in self._top.optional
            if not any(map(port.overlaps, self.inputs.values()))
        ]


def check_wiring(dut: Dut, top: Top) -> Wiring:
    """Raises InputError, naming the key."""
    claims = _Claims(top)
    for key, clock in dut.clocks().items():
        # The device may make the clock of a stream itself.
        claims.claim_bit(f"dut.{key}", clock.signal, "input" if key == "clock" else None)
        for name in clock.also:
            claims.claim_bit(f"dut.{key}.also", name)
    for number, reset in enumerate(dut.resets):
        claims.claim("dut.reset" + f".{number}" * (len(dut.resets) > 1), reset.signal, "input")
    if dut.link_up:
        claims.claim("dut.link_up", dut.link_up, "input")
    if dut.start:
        claims.claim("dut.start", dut.start, "input")
    for name, value in dut.tie.items():
        port = claims.claim("dut.link_up" if name == dut.link_up else "dut.tie", name, "input")
        if value < 0 or value >> (port.width or value.bit_length()):
            raise InputError(f"dut.tie: {value} does not fit in {name}")

    shapes, lanes = {}, {}
    for key, stream in dut.streams().items():
        try:
            if stream.has_symbols != (key in CABLE and dut.has_symbols):
                raise InputError("k or codes must be in both rx and tx, and nowhere else")
            names = symbol_signals(stream) if stream.has_symbols else signals_of(stream, top)
            widths = {role: w for role, name in names.items() if (w := claims.port(name).width)}
            if widths.keys() == names.keys() and stream.has_symbols:
                lanes[key] = SymbolPort.of(stream, widths)
            elif widths.keys() == names.keys():
                shapes[key] = StreamFormat.of(names, widths, stream.first_byte)
        except InputError as error:
            raise InputError(f"dut.{key}: {error}") from None
        for role, name in names.items():
            inward = (key in INTO_DEVICE) != (role == "ready")
            claims.claim(f"dut.{key}.{role}", name, "input" if inward else "output")
    if shapes.keys() | lanes.keys() != dut.streams().keys():
        shapes, lanes = {}, {}
    if lanes:
        check_lanes(dut, **lanes)
    return Wiring(shapes, lanes, claims.undriven, claims.inputs, claims.outputs)


def check_lanes(dut: Dut, rx: SymbolPort, tx: SymbolPort) -> None:
    """Raises InputError unless the two directions and their clocks make an SDR link."""
    if (rx.lanes, rx.symbols) != (tx.lanes, tx.symbols):
        raise InputError("dut.rx and dut.tx must have the same lanes, and the same symbols a clock")
    for key, own in (("rx", dut.rx.clock), ("tx", dut.tx.clock)):
        if (own or dut.clock).mhz != (mhz := 1000 / SYMBOL_TIME / rx.symbols):
            raise InputError(
                f"dut.{f'{key}.' if own else ''}clock: mhz must be {mhz:g}, since a symbol takes "
                f"{SYMBOL_TIME} ns and each lane has {rx.symbols} a clock"
            )
    if dut.attach != "link":
        raise InputError(f'dut.attach: symbols carry whole packets, so it cannot be "{dut.attach}"')
