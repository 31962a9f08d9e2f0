"""Mutants of hdl/, made by Yosys's `mutate`. All are in one netlist, so Verilator builds once."""

import dataclasses
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from ibgold.config.file import load_config
from paths import REFERENCE, ROOT
from variants import toml

# The suite judges any endpoint, so it sees only the streams. Logic for the other pins is removed.
UNWATCHED = ("stat_*", "link_retrain", "port_state", "lid", "led")
_SELECT = """
  reg [15:0] chosen [0:0];
  initial $readmemh("mutant.hex", chosen);
  assign mutant = chosen[0];
endmodule
"""


class RtlMutant(NamedTuple):
    name: str
    number: int  # 0 is the netlist with no fault
    netlist: Path
    command: str = ""

    def write(self, directory):
        """Gives the path of its ibgold.toml."""
        reference = load_config(REFERENCE)
        dut = dataclasses.asdict(reference.dut) | {"sources": [str(self.netlist)]}
        dut |= {
            "parameters": {},
            "tie": {},
            "build_args": ["-Wno-fatal", "-Wno-lint", "--no-assert"],
        }
        (directory / "mutant.hex").write_text(f"{self.number:x}\n")
        config = directory / "ibgold.toml"
        config.write_text(f"device = {toml(reference.stated)}\ndut = {toml(dut)}\n")
        return config

    def is_proved_equivalent(self, directory):
        """Whether every register, RAM and output gets the same value, from any state."""
        design = (self.netlist.parent / "design.il").relative_to(ROOT)
        done = yosys(
            directory,
            *(f"read_rtlil {design}", "design -save gold"),
            re.sub(r"-ctrl mutant \d+ \d+", "", self.command),
            *("rename -top mutant", "design -copy-from gold -as gold A:top"),
            "dffunmap",  # what a register's input holds does not matter while it is not enabled
            *("rename -enumerate -pattern state_% t:$*dff*", "expose -evert t:$*dff* t:$mem_v2"),
            "miter -equiv -flatten -make_assert gold mutant miter",
            *("hierarchy -top miter", "opt -fast -keepdc"),
            "sat -verify -prove-asserts -timeout 20",
        )
        assert not done.returncode or "Called with -verify" in done.stderr, done.stderr
        return not done.returncode


def yosys(directory, *commands):
    """Its WebAssembly build sees only the folder that it runs in."""
    (directory / "script.ys").write_text("\n".join(commands))
    place = directory.relative_to(ROOT)
    command = [ROOT / ".tools/eda/bin/yowasp-yosys", "-q", "-s", place / "script.ys"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def draw(count, seed, directory):
    """The mutants, and the netlist with no fault."""
    dut, place = load_config(REFERENCE).dut, directory.relative_to(ROOT)
    sources = " ".join(f"hdl/{name}" for name in (ROOT / "hdl/files.f").read_text().split())
    done = yosys(
        directory,
        f"read_verilog -sv {sources}",
        *(f"chparam -set {name} {value} {dut.top}" for name, value in dut.parameters.items()),
        *(f"hierarchy -top {dut.top}", "proc", "flatten"),
        *(f"delete -output w:{name}" for name in UNWATCHED),
        *(f"delete -input w:{name}; connect -set {name} {it}" for name, it in dut.tie.items()),
        # Constant registers and unused bits go, since a fault in them would be no fault.
        *("opt", "wreduce", "opt", "wreduce", "memory_collect", "opt"),
        "chtype -map $shiftx $shift",  # a select out of range then gives 0, and not X
        f"write_rtlil {place}/design.il",
        f"mutate -list {count} -seed {seed} -ctrl mutant 16 1 -o {place}/mutants.ys",
        f"script {place}/mutants.ys",
        *("delete -input w:mutant", "opt_clean -purge"),
        f"write_verilog -noattr {place}/netlist.v",
    )
    assert not done.returncode, done.stderr
    netlist = directory / "netlist.v"
    netlist.write_text(netlist.read_text().replace("endmodule\n", _SELECT))
    commands = (directory / "mutants.ys").read_text().splitlines()
    mutants = [RtlMutant(_name(each), n, netlist, each) for n, each in enumerate(commands, 1)]
    return mutants, RtlMutant("no fault", 0, netlist)


def _name(command):
    """It quotes the source, and has no line number, so an edit elsewhere does not change it."""
    words = command.split()[5:]
    option = dict(zip(words[::2], words[1::2], strict=True))
    path = re.findall(r"\\(\w+(?:\[\d+\])?(?:\.\w+)*)", option["-cell"])[1:]
    instance = ".".join(path or option.get("-wire", "").split("$")[0].split(".")[1:-1])
    kind = re.findall(r"[$:](?:proc)?([a-z_]+)\$\d", option["-cell"] + "$0") or ["memory"]
    fault = f"{option['-mode']} {option.get('-ctrlbit', '')}".strip()
    place = f"{kind[-1]}.{option['-port']}[{option['-portbit']}]"
    if "-wire" in option:
        place += (
            f" {re.split(r'[$]func', option['-wire'])[0].rpartition('.')[2]}[{option['-wirebit']}]"
        )
    instance = instance.removeprefix("u_port.")
    return f"{instance or 'u_core'}: {fault} at {place} in `{_quote(option.get('-src', ''))}`"


def _quote(span):
    if not (match := re.fullmatch(r"(.+):(\d+)\.\d+-\d+\.\d+", span)):
        return ""
    line = (ROOT / match[1]).read_text().splitlines()[int(match[2]) - 1]
    return " ".join(line.partition("//")[0].split())
