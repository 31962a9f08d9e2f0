"""Checks an ibgold.toml against the ports of its top."""

import dataclasses

from cocotbext.ib.rtl.top import Top
from ibgold.config.dut import Dut
from ibgold.errors import InputError
from ibgold.signals.stream import StreamFormat, no_such_port, signals_of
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


def check_wiring(dut: Dut, top: Top) -> Wiring:
    """Raises InputError, naming the key."""
    claimed: dict[str, str] = {}

    def claim(key: str, name: str, direction: str) -> None:
        if name not in top.ports:
            raise InputError(f"{key}: {no_such_port(name, top.ports)}")
        if top.ports[name].direction not in (direction, "inout"):
            is_cable = key.startswith(("dut.rx", "dut.tx"))
            hint = "; rx is what goes into the device" if is_cable else ""
            raise InputError(f"{key}: {name} must be an {direction} of {dut.top}{hint}")
        if direction == "input" and claimed.setdefault(name, key) != key:
            raise InputError(f"{key}: {name} is already driven as {claimed[name]}")

    claim("dut.clock", dut.clock.signal, "input")
    claim("dut.reset", dut.reset.signal, "input")
    if dut.link_up:
        claim("dut.link_up", dut.link_up, "input")
    for name, value in dut.tie.items():
        claim("dut.link_up" if name == dut.link_up else "dut.tie", name, "input")
        if value < 0 or value >> (top.ports[name].width or value.bit_length()):
            raise InputError(f"dut.tie: {value} does not fit in {name}")

    shapes, lanes = {}, {}
    for key, stream in dut.streams().items():
        try:
            if stream.has_symbols != (key in CABLE and dut.has_symbols):
                raise InputError("k or codes must be in both rx and tx, and nowhere else")
            names = symbol_signals(stream) if stream.has_symbols else signals_of(stream, top.ports)
            for name in (each for each in names.values() if each not in top.ports):
                raise InputError(no_such_port(name, top.ports))
            widths = {
                role: width for role, name in names.items() if (width := top.ports[name].width)
            }
            if widths.keys() == names.keys() and stream.has_symbols:
                lanes[key] = SymbolPort.of(stream, widths)
            elif widths.keys() == names.keys():
                shapes[key] = StreamFormat.of(names, widths, stream.first_byte)
        except InputError as error:
            raise InputError(f"dut.{key}: {error}") from None
        for role, name in names.items():
            inward = (key in INTO_DEVICE) != (role == "ready")
            claim(f"dut.{key}.{role}", name, "input" if inward else "output")
    inputs = [
        name
        for name, port in top.ports.items()
        if port.direction == "input" and name not in top.optional
    ]
    named = {name for name in inputs for each in claimed if top.ports[each] is top.ports[name]}
    undriven = [name for name in inputs if name not in named]
    if shapes.keys() | lanes.keys() != dut.streams().keys():
        return Wiring({}, {}, undriven)
    if lanes:
        check_lanes(dut, **lanes)
    return Wiring(shapes, lanes, undriven)


def check_lanes(dut: Dut, rx: SymbolPort, tx: SymbolPort) -> None:
    """Raises InputError unless the two directions and the clock make an SDR link."""
    if (rx.lanes, rx.symbols) != (tx.lanes, tx.symbols):
        raise InputError("dut.rx and dut.tx must have the same lanes, and the same symbols a clock")
    if dut.clock.mhz != (mhz := 1000 / SYMBOL_TIME / rx.symbols):
        raise InputError(
            f"dut.clock: mhz must be {mhz:g}, since a symbol takes {SYMBOL_TIME} ns "
            f"and each lane has {rx.symbols} a clock"
        )
    if dut.attach != "link":
        raise InputError(f'dut.attach: symbols carry whole packets, so it cannot be "{dut.attach}"')
