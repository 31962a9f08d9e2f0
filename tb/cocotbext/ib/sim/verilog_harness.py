"""Writes the Verilog that wraps a top in the transactor."""

from collections.abc import Iterator, Mapping

from cocotbext.ib.drivers.transactor import chunk_beats, size_width
from ibgold.config.dut import Dut
from ibgold.dut.lanes import CHUNK
from ibgold.rtl.top import Port, Top
from ibgold.rtl.verilog import overrides
from ibgold.rtl.wiring import CABLE, INTO_DEVICE, Wiring
from ibgold.signals.stream import FLAGS, StreamFormat
from ibgold.signals.symbols import SymbolPort

HARNESS = "ibgold_harness"

_PUBLIC = "/*verilator public_flat_rw*/"


def needs_harness(dut: Dut, top: Top) -> bool:
    """Python cannot connect an interface, clock a member, or give two inputs one edge."""
    clocks = dut.clocks().values()
    return bool(top.interfaces) or any(it.also or top[it.signal].net != it.signal for it in clocks)


def verilog_harness(dut: Dut, top: Top, wiring: Wiring, parameters: Mapping[str, str]) -> str:
    """Every name in it has been matched to the top's own, and is escaped."""
    nets, clocks = _Nets(top), [*dut.clocks().values()]
    # Drift is a few parts in a million, which picoseconds cannot show.
    precision, half_period = ("1fs", 3) if len(clocks) > 1 else ("1ps", 0)
    lines = [
        f"  reg clock0 {_PUBLIC} = 0;",
        f"  always #{500_000 / dut.clock.mhz:.{half_period}f} clock0 = !clock0;",
        f"  reg resetting {_PUBLIC}, link_up {_PUBLIC}, start {_PUBLIC};",
    ]
    for name, value in dut.tie.items():
        nets.drive(name, f"{max(value.bit_length(), 1)}'h{value:x}")
    if dut.link_up:
        nets.drive(dut.link_up, "link_up")
    if dut.start:
        nets.drive(dut.start, "start")
    for number, reset in enumerate(dut.resets):
        lines.append(f"  reg reset{number} {_PUBLIC};")
        nets.drive(reset.signal, f"reset{number}")
    clock_nets = {each.signal: f"clock{number}" for number, each in enumerate(clocks)}
    for clock in clocks:
        net, is_made = clock_nets[clock.signal], clock.signal in wiring.outputs
        if is_made:  # the device's own clock may stand still in reset
            lines.append(f"  wire {net} = resetting ? clock0 : {nets.read(clock.signal)};")
        elif clock is not clocks[0]:
            lines.append(f"  reg {net} {_PUBLIC} = 0;")
        for name in clock.also if is_made else (clock.signal, *clock.also):
            nets.drive(name, net)

    # Verilator looks at each watched signal many times a clock, so Python watches only this one.
    # tx comes before rx, so that a chunk of symbols can answer the one that has just come.
    keys = [*wiring.shapes, *(["tx", "rx"] if wiring.lanes else [])]
    lines.append(f"  wire [{8 * len(keys) - 1}:0] chunks /*verilator public_flat_rd*/;")
    for place, key in enumerate(keys):
        clock_net = clock_nets[dut.clock_of(getattr(dut, key)).signal]
        links = f".clk({clock_net}), .resetting(resetting), .chunks(chunks[{8 * place}+:8])"
        if key in CABLE and wiring.lanes:
            lines.append(_lanes_instance(key, wiring.lanes[key], links, nets))
        else:
            lines.append(_stream_instance(key, wiring.shapes[key], links, nets))
    device = [*nets.device(wiring.undriven, parameters)]
    head = [
        f"`timescale 1ps / {precision}",
        "/* verilator lint_off ENUMVALUE */",
        f"module {HARNESS};",
    ]
    return "\n".join([*head, *nets.declarations, *lines, *device, "endmodule", ""])


def _stream_instance(key: str, shape: StreamFormat, links: str, nets: "_Nets") -> str:
    inward = key in INTO_DEVICE
    for port in ("data", "size", *FLAGS):
        name = shape.names.get((shape.size_role or "") if port == "size" else port)
        if inward != (port == "ready"):
            links += f", .{port}({nets.wire_to(name) if name else ''})"
        else:
            unused = "1'b1" if port == "ready" else "1'b0"
            links += f", .{port}({nets.read(name) if name else unused})"
    settings = [shape.lanes, chunk_beats(shape), size_width(shape)]
    if not inward:
        settings += [role in shape.names for role in ("keep", "first", "ready")]
    module = "ibgold_source" if inward else "ibgold_sink"
    return f"  {module} #({', '.join(str(+each) for each in settings)}) {key} (\n      {links});"


def _lanes_instance(key: str, port: SymbolPort, links: str, nets: "_Nets") -> str:
    bits, quiet = 10 if port.is_coded else 8, port.quiet_width or 1
    for role in ("data", "k", "error", "quiet"):
        name = port.names.get("codes" if role == "data" and port.is_coded else role)
        if key == "rx":
            links += f", .{role}({nets.wire_to(name) if name else ''})"
        else:
            unused = f"{quiet if role == 'quiet' else port.places}'b0"
            links += f", .{role}({nets.read(name) if name else unused})"
    module = "ibgold_lane_source" if key == "rx" else "ibgold_lane_sink"
    settings = f"{port.places}, {CHUNK // port.symbols}, {bits}, {quiet}"
    return f"  {module} #({settings}) {key} (\n      {links});"


class _Nets:
    """The harness has a plain vector for each struct, and a member is some of its bits."""

    def __init__(self, top: Top) -> None:
        self._top, self.declarations = top, list[str]()
        self._drivers: dict[Port, str] = {}
        self._outputs: dict[str, str] = {}  # by the top's net

    def drive(self, name: str, expression: str) -> None:
        self._drivers[self._top[name]] = expression

    def wire_to(self, name: str) -> str:
        """A wire that drives this input."""
        if (port := self._top[name]) not in self._drivers:
            self._drivers[port] = self._wire(port)
        return self._drivers[port]

    def read(self, name: str) -> str:
        port = self._top[name]
        if port.net not in self._outputs:
            self._outputs[port.net] = self._wire(self._top[port.net])
        return f"{self._outputs[port.net]}[{port.low}+:{port.width}]"

    def device(self, undriven: list[str], parameters: Mapping[str, str]) -> Iterator[str]:
        top = self._top
        inputs = {top[name].net: "'0" for name in undriven}
        for net in dict.fromkeys(port.net for port in self._drivers):
            parts = {port: value for port, value in self._drivers.items() if port.net == net}
            if len(parts) == 1 and next(iter(parts)).width == top[net].width:
                [inputs[net]] = parts.values()
                continue
            inputs[net], free = self._wire(top[net]), set(range(top[net].width or 0))
            for port, value in parts.items():
                yield f"  assign {inputs[net]}[{port.low}+:{port.width}] = {value};"
                free -= set(range(port.low, port.low + (port.width or 0)))
            yield from (f"  assign {inputs[net]}[{bit}] = 1'b0;" for bit in sorted(free))
        links = inputs | self._outputs
        for number, (port_name, interface) in enumerate(top.interfaces.items()):
            nets = [it for it in links if it.startswith((f"{port_name}.", f"{port_name}["))]
            members = {net: links.pop(net) for net in nets}
            links[port_name] = instance = f"bus{number}"
            # The elements of an array share the interface's own ports.
            shared = {net.partition(".")[2]: value for net, value in reversed(members.items())}
            own = ", ".join(f".\\{it} ({shared[it]})" for it in interface.inputs)
            kind = f"\\{interface.definition} {overrides(parameters, port_name)}"
            yield f"  {kind} {instance} {interface.dimension} ({own});"
            for net, value in members.items():
                index, _, member = net.removeprefix(port_name).partition(".")
                if member not in interface.inputs:
                    sides = [f"{instance}{index}.\\{member} ", value]
                    left, right = sides if net in inputs else sides[::-1]
                    yield f"  assign {left} = {right};"
        yield f"  \\{top.name} {overrides(parameters)} dut ("
        yield ",\n".join(f"      .\\{name} ({net})" for name, net in links.items())
        yield "  );"

    def _wire(self, port: Port) -> str:
        name = f"net{len(self.declarations)}"
        self.declarations.append(f"  wire [{(port.width or 1) - 1}:0] {name};")
        return name
