"""Checks an ibgold.toml against the ports of its top, and wraps that top in the transactor."""

import dataclasses
from collections.abc import Mapping

from cocotbext.ib.drivers.transactor import chunk_beats, size_width
from cocotbext.ib.rtl.top import Top
from ibgold.config.dut import Dut
from ibgold.dut.lanes import CHUNK
from ibgold.errors import InputError
from ibgold.signals.stream import FLAGS, StreamFormat, no_such_port, signals_of
from ibgold.signals.symbols import SymbolPort, symbol_signals
from ibgold.wire.symbols import SYMBOL_TIME

HARNESS = "ibgold_harness"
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
            hint = "; rx is what goes into the device" * key.startswith(("dut.rx", "dut.tx"))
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


def harness(dut: Dut, wiring: Wiring, parameters: Mapping[str, str]) -> str:
    """Verilog. Every name in it has been matched to the top's own, and is escaped."""
    public = "/*verilator public_flat_rw*/"
    lines = [
        "`timescale 1ps / 1ps",
        f"module {HARNESS};",
        f"  reg clk {public} = 0;",
        f"  always #{round(500_000 / dut.clock.mhz)} clk = !clk;",
        *(f"  reg {name} {public};" for name in ("reset", "resetting", "link_up")),
    ]
    nets = dict.fromkeys(wiring.undriven, "'0")
    nets |= {name: f"{max(value.bit_length(), 1)}'h{value:x}" for name, value in dut.tie.items()}
    nets |= {dut.clock.signal: "clk", dut.reset.signal: "reset"}
    if dut.link_up:
        nets[dut.link_up] = "link_up"

    # Verilator looks at each watched signal many times a clock, so Python watches only this one.
    count = len(wiring.shapes) + bool(wiring.lanes)
    lines.append(f"  wire [{8 * count - 1}:0] chunks /*verilator public_flat_rd*/;")
    for place, (key, shape) in enumerate(wiring.shapes.items()):
        inward = key in INTO_DEVICE
        widths = {"data": 8 * shape.lanes, "size": size_width(shape)} | dict.fromkeys(FLAGS, 1)
        links = [f".chunks(chunks[{8 * place}+:8])"]
        for port, width in widths.items():
            name = shape.names.get((shape.size_role or "") if port == "size" else port)
            if name and name not in nets:
                nets[name] = f"{key}_{port}"
                lines.append(f"  wire [{width - 1}:0] {nets[name]};")
            unused = "" if inward != (port == "ready") else "1'b1" if port == "ready" else "1'b0"
            links.append(f".{port}({nets[name] if name else unused})")
        settings = [shape.lanes, chunk_beats(shape), size_width(shape)]
        if not inward:
            settings += [role in shape.names for role in ("keep", "first", "ready")]
        module = "ibgold_source" if inward else "ibgold_sink"
        lines.append(f"  {module} #({', '.join(str(+each) for each in settings)}) {key} (")
        lines.append(f"      .clk(clk), .resetting(resetting), {', '.join(links)});")
    if wiring.lanes:
        lines += _lanes_instance(wiring.lanes, len(wiring.shapes), nets)

    overrides = ", ".join(f".\\{name} ({value})" for name, value in parameters.items())
    connections = ",\n".join(f"      .\\{name} ({net})" for name, net in nets.items())
    lines += [f"  \\{dut.top} {f'#({overrides})' * bool(overrides)} dut (", connections, "  );"]
    return "\n".join([*lines, "endmodule", ""])


def _lanes_instance(ports: Mapping[str, SymbolPort], place: int, nets: dict[str, str]) -> list[str]:
    """It adds the signals of both directions to `nets`."""
    places = ports["rx"].places
    lines, links = [], [f".chunks(chunks[{8 * place}+:8])"]
    settings = [places, CHUNK // ports["rx"].symbols]
    for key in CABLE:
        port = ports[key]
        bits, quiet = 10 if port.is_coded else 8, port.quiet_width or 1
        settings += [bits, quiet]
        widths = {"data": bits * places, "k": places, "error": places, "quiet": quiet}
        for role, width in widths.items():
            name = port.names.get("codes" if role == "data" and port.is_coded else role)
            if name and name not in nets:
                nets[name] = f"{key}_{role}"
                lines.append(f"  wire [{width - 1}:0] {nets[name]};")
            unused = "" if key == "rx" else f"{width}'b0"
            links.append(f".{key}_{role}({nets[name] if name else unused})")
    return [
        *lines,
        f"  ibgold_lanes #({', '.join(map(str, settings))}) lanes (",
        f"      .clk(clk), .resetting(resetting), {', '.join(links)});",
    ]
