"""A simulator shows no metastability, so the crossings are checked in Yosys's netlist."""

import functools
import json
import re
import shutil
import subprocess

import pytest

from mutants.listed import edited_copy
from paths import AXI, needs

ON_THE_LINK = re.compile(r"rst$|link_|[rt]x_|._axis_[rt]x_")
# The constraints in hdl/cdc name these. The first samples another clock, and the second a reset.
CROSSING, RELEASING = "crossing_q", "releasing_q"


def unconstrained(folder, firmware, *edits):
    """The registers and outputs that another clock reaches, but for those that may."""
    needs(None if shutil.which("yosys") else "no yosys is on PATH")
    sources = edited_copy(edits, folder, AXI).sources()
    script = f"hierarchy -top ib_axi_endpoint -chparam FIRMWARE_SMA {firmware}; proc; flatten; "
    script += "opt_clean; write_json netlist.json"
    subprocess.run(["yosys", "-q", "-p", script, *sources], cwd=folder, check=True)
    top = json.loads((folder / "netlist.json").read_text())["modules"]["ib_axi_endpoint"]
    ports, cells = top["ports"], top["cells"].values()
    clock_names = {ports[name]["bits"][0]: name for name in ("clk", "user_clk")}
    names = {}
    for name, net in top["netnames"].items():
        for bit in [] if net["hide_name"] else net["bits"]:
            names.setdefault(bit, set()).add(name)

    def pins(cell, direction):
        ways = cell["port_directions"]
        return {pin: bits for pin, bits in cell["connections"].items() if ways[pin] == direction}

    def clock_of(cell):
        return clock_names.get(cell["connections"].get("CLK", [None])[0])

    def port_clock(name):
        return "clk" if ON_THE_LINK.match(name) else "user_clk"

    drivers = {bit: it for it in cells for bits in pins(it, "output").values() for bit in bits}
    inputs = {
        bit: name for name, it in ports.items() if it["direction"] == "input" for bit in it["bits"]
    }
    writers = {it["parameters"]["MEMID"]: clock_of(it) for it in cells if "memwr" in it["type"]}

    def clocks_of_pins(cell):
        data = [bits for pin, bits in pins(cell, "input").items() if pin != "CLK"]
        return set().union(*(clocks_behind(bit) for bits in data for bit in bits))

    @functools.cache
    def clocks_behind(bit):
        if not (cell := drivers.get(bit)):
            return {port_clock(inputs[bit])} if bit in inputs else set()
        if "clocks" not in cell:
            stored = {writers[cell["parameters"]["MEMID"]]} if "memrd" in cell["type"] else set()
            cell["clocks"] = {clock_of(cell)} if clock_of(cell) else stored | clocks_of_pins(cell)
        return cell["clocks"]

    found = {
        name
        for name, port in ports.items()
        if port["direction"] == "output"
        and any(clocks_behind(bit) - {port_clock(name)} for bit in port["bits"])
    }
    for cell in filter(clock_of, cells):
        own = names.get(cell["connections"].get("Q", [None])[0], {"a RAM"})
        is_named = any(name.endswith((CROSSING, RELEASING)) for name in own)
        if clocks_of_pins(cell) - {clock_of(cell)} and not is_named:
            found.add(min(own, key=len))
    return found


@pytest.mark.parametrize("firmware", [0, pytest.param(1, marks=pytest.mark.long)])
def test_each_path_between_the_clocks_ends_where_the_constraints_look(tmp_path, firmware):
    assert unconstrained(tmp_path, firmware) == set()


@pytest.mark.long
def test_a_wire_that_crosses_with_no_synchroniser_is_found(tmp_path):
    edit = "ib_axi_endpoint.sv", ".guid_valid(link_guid_valid)", ".guid_valid(guid_valid)"
    assert "link_wanted" in unconstrained(tmp_path, 0, *edit)
