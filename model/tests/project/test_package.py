"""The package as a whole: its layers, its imports and its front page."""

import ast
import doctest
import subprocess
import sys
from pathlib import Path

import pytest

import ibgold

PACKAGE = Path(ibgold.__file__).parent
# Each may import itself and those in the rows above it.
LAYERS = [
    ["errors", "text"],
    ["config", "wire"],
    ["srp"],
    ["mad"],
    ["signals"],
    ["endpoint", "rmpp"],
    ["host", "sa"],
    ["check"],
    ["capture"],
    ["report"],
    ["dut"],
    ["suite", "fabric"],
    ["cocotbext"],
    ["cli", "pytest_plugin"],
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
PARTS = sorted(
    {path.relative_to(PACKAGE).with_suffix("").parts[0] for path in PACKAGE.rglob("[a-z]*.py")}
)
OUTSIDE_WORLD = {"asyncio", "datetime", "io", "os", "pathlib", "random", "socket", "sys", "time"}


def imports_of(part):
    """The parts of ibgold, and the other packages, that any module of `part` imports."""
    names = set()
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return {name.removeprefix("ibgold.").partition(".")[0] for name in names}


@pytest.mark.parametrize("part", PARTS)
def test_imports_point_one_way(part):
    others = imports_of(part) & RANK.keys() - {part}
    assert {name for name in others if RANK[name] >= RANK[part]} == set()


@pytest.mark.parametrize("part", ["wire", "srp", "mad", "rmpp", "endpoint", "host", "sa", "check"])
def test_the_core_has_no_io_and_no_clock(part):
    assert imports_of(part) & OUTSIDE_WORLD == set()


@pytest.mark.parametrize("module", ["ibgold._public", "ibgold.cli.check", "ibgold.fabric"])
def test_importing_loads_no_simulator_and_nothing_slow(module):
    command = [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert module in loaded
    assert loaded & {"cocotb", "cocotb_bus", "scapy", "pywellen", "pydantic"} == set()


def test_the_example_on_the_front_page_runs():
    failed, attempted = doctest.testmod(
        ibgold, globs={name: getattr(ibgold, name) for name in ibgold.__all__}
    )
    assert failed == 0 < attempted
