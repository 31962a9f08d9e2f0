"""Which simulators on PATH are fit to use."""

import functools
import os
import re
import shutil
import subprocess
from typing import NamedTuple


class Simulator(NamedTuple):
    program: str
    oldest: str
    install: str
    build_tools: tuple[str, ...] = ()


SIMULATORS = {
    "icarus": Simulator(
        "iverilog", "11.0", "sudo apt install iverilog, or brew install icarus-verilog"
    ),
    "verilator": Simulator(
        "verilator",
        "5.036",  # cocotb's own minimum, which is newer than Debian 12's and Ubuntu 24.04's
        "conda install -c conda-forge verilator, or brew install verilator",
        ("g++", "make"),
    ),
}


def banner(name: str) -> str:
    """The line in which the simulator states its version, and then its real path."""
    program = shutil.which(SIMULATORS[name].program)
    return f"{_first_line(program)}\n{os.path.realpath(program)}" if program else ""


@functools.cache
def _first_line(program: str) -> str:
    done = subprocess.run([program, "-V"], capture_output=True, text=True, check=False)
    return done.stdout.partition("\n")[0]


def version(name: str) -> str | None:
    match = re.search(r"\d+\.\d+", banner(name).partition("\n")[0])
    return match[0] if match else None


def why_unusable(name: str, *, to_build: bool = True) -> str | None:
    if name not in SIMULATORS:
        return _why_no_runner(name)
    program, oldest, install, build_tools = SIMULATORS[name]
    found = version(name)
    if not found:
        return f"no working {program} is on PATH ({install})"
    if _numbers(found) < _numbers(oldest):
        return f"the {program} on PATH is {found}, and {oldest} or later is needed ({install})"
    if to_build and (missing := [tool for tool in build_tools if not shutil.which(tool)]):
        return f"{program} needs {' and '.join(missing)} (sudo apt install {' '.join(missing)})"
    return None


def _why_no_runner(name: str) -> str | None:
    """Any other simulator is left to cocotb, which knows its name and its program."""
    from cocotb_tools.runner import get_runner

    try:
        get_runner(name)
    except (ValueError, SystemExit) as error:
        install = " (sudo apt install ghdl, or brew install ghdl)" if name == "ghdl" else ""
        return str(error).removeprefix("ERROR: ") + install
    return None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
