"""Writes the Verilog that wraps a top in the transactor."""

from collections.abc import Mapping

from cocotbext.ib.drivers.transactor import chunk_beats, size_width
from cocotbext.ib.rtl.wiring import CABLE, INTO_DEVICE, Wiring, check_lanes
from ibgold.config.dut import Dut
from ibgold.dut.lanes import CHUNK
from ibgold.signals.stream import FLAGS
from ibgold.signals.symbols import SymbolPort

__all__ = ["CABLE", "HARNESS", "INTO_DEVICE", "check_lanes", "harness"]

HARNESS = "ibgold_harness"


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
    lines += [f"  \\{dut.top} {f'#({overrides})' if overrides else ''} dut (", connections, "  );"]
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
