"""Decides how the bench reaches a top: at its own ports, or through a harness."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from cocotbext.ib.sim import verilog_harness, vhdl_harness
from cocotbext.ib.sim.verilog_harness import HARNESS
from ibgold.config.dut import Dut
from ibgold.errors import InputError
from ibgold.rtl.file_list import Sources
from ibgold.rtl.reader import literal, read_top
from ibgold.rtl.top import Top
from ibgold.rtl.vhdl import Entity
from ibgold.rtl.wiring import Wiring, check_wiring
from ibgold.signals.names import no_such_port, split_slice


@dataclasses.dataclass
class Hookup:
    """What the back end must know of a build. It crosses to the simulator as JSON."""

    undriven: list[str] = dataclasses.field(default_factory=list)
    outputs: list[str] = dataclasses.field(default_factory=list)
    places: dict[str, list[Any]] = dataclasses.field(default_factory=dict)  # as Pins takes them
    # With the transactor, the fields of each stream's StreamFormat or SymbolPort.
    shapes: dict[str, Any] = dataclasses.field(default_factory=dict)
    lanes: dict[str, Any] = dataclasses.field(default_factory=dict)
    has_harness: bool = False


def elaborate(
    dut: Dut, sources: Sources, parameters: Mapping[str, int | float | str], *, transactor: bool
) -> tuple[Hookup, str]:
    """Also gives the text of the harness, if there is one. Raises InputError."""
    if not (top := read_top(sources, dut.top or "", parameters)):
        return Hookup(), ""
    for name in (each for each in parameters if each not in top.parameters):
        raise InputError(no_such_port(name, top.parameters).replace("port", "parameter", 1))
    wiring = check_wiring(dut, top)
    hookup = Hookup(wiring.undriven, [*wiring.outputs])
    if isinstance(top, Entity):
        if not vhdl_harness.needs_harness(dut, wiring):
            return hookup, ""
        text, plain = vhdl_harness.vhdl_harness(HARNESS, dut, top, wiring)
        names = (split_slice(it)[0] for it in (*wiring.inputs, *wiring.outputs, *wiring.undriven))
        hookup.places = {name: [plain[name]] for name in names if name in plain}
    elif (transactor or verilog_harness.needs_harness(dut, top)) and (
        wiring.shapes or wiring.lanes
    ):
        literals = {name: literal(value) for name, value in parameters.items()}
        text = verilog_harness.verilog_harness(dut, top, wiring, literals)
        hookup.shapes = {key: dataclasses.asdict(it) for key, it in wiring.shapes.items()}
        hookup.lanes = {key: dataclasses.asdict(it) for key, it in wiring.lanes.items()}
    else:
        hookup.places = _parts_of_ports(top, wiring)
        return hookup, ""
    hookup.has_harness = True
    return hookup, text


def _parts_of_ports(top: Top, wiring: Wiring) -> dict[str, list[Any]]:
    ports = {name: top[name] for name in (*wiring.inputs, *wiring.outputs, *wiring.undriven)}
    return {name: [it.net, it.low, it.width] for name, it in ports.items() if it.net != name}
