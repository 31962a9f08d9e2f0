"""The shape of the two packages: layers, cycles and the size of folders."""

import ast
import graphlib
from collections import Counter
from itertools import product

import pytest

from support.specimens import ROOT

# Inside each package, a part may import only parts in the rows above its own. Modules that no row
# names, such as the records and rules that all of `check` shares, are held only to having no cycle.
LAYERS = {
    "": [
        ["ibgold.errors", "ibgold.text"],
        ["ibgold.config", "ibgold.wire"],
        ["ibgold.srp"],
        ["ibgold.mad"],
        ["ibgold.signals"],
        ["ibgold.endpoint", "ibgold.rmpp", "ibgold.rtl"],
        ["ibgold.host", "ibgold.rdma", "ibgold.sa"],
        ["ibgold.check"],
        ["ibgold.capture"],
        ["ibgold.report", "ibgold.golden"],
        ["ibgold.dut"],
        ["ibgold.suite", "ibgold.fabric"],
        ["cocotbext"],
        ["ibgold.cli", "ibgold.pytest_plugin"],
    ],
    "ibgold.wire.": [["layout"], ["headers"], ["dissect"], ["data_packet"]],
    "ibgold.endpoint.": [["link", "phy"], ["node"], ["endpoint"]],
    "ibgold.check.": [
        ["packet"],
        ["phy"],
        ["link"],
        ["sma"],
        ["sa", "transport", "srp"],
        ["connections"],
        ["online"],
        ["offline"],
    ],
    "ibgold.capture.": [["raw"], ["pcap"], ["text", "samples"], ["files"]],
    "ibgold.fabric.": [["tools"], ["session"], ["fabric"]],
    "ibgold.cli.": [["common", "options"], ["commands"]],
    "ibgold.dut.": [["backend"], ["backends", "partner"]],
    "ibgold.suite.": [["context"], ["registry"], ["stages"], ["plan"], ["runner"], ["software"]],
    "cocotbext.ib.": [["drivers"], ["sim"], ["backend"], ["partner", "fabric", "verify"]],
}
CORE = ["wire", "srp", "mad", "signals", "rmpp", "endpoint", "host", "rdma", "sa", "check"]
OUTSIDE_WORLD = {"asyncio", "datetime", "io", "os", "pathlib", "random", "socket", "sys", "time"}
MOST_MODULES = 15

PATHS = {
    ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
    for root, package in ((ROOT / "model", "ibgold"), (ROOT / "tb", "cocotbext"))
    for path in (root / package).rglob("*.py")
}


def imports_of(path):
    """Those inside functions and those for type checkers count too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name if name in PATHS else node.module for name in names)


IMPORTS = {module: set(imports_of(path)) for module, path in PATHS.items()}


def inside(name, part):
    return f"{name}.".startswith(f"{part}.")


def imports_between(part, other):
    return [
        f"{module} imports {name}"
        for module, names in IMPORTS.items()
        if inside(module, part)
        for name in names
        if inside(name, other)
    ]


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_one_way(package):
    ranks = {package + name: rank for rank, row in enumerate(LAYERS[package]) for name in row}
    assert [part for part in ranks if not any(inside(module, part) for module in PATHS)] == []
    upward = [(a, b) for a, b in product(ranks, ranks) if a != b and ranks[a] <= ranks[b]]
    assert [line for pair in upward for line in imports_between(*pair)] == []


def test_every_subpackage_has_a_layer():
    named = {package + name for package, rows in LAYERS.items() for row in rows for name in row}
    folders = {name for name, path in PATHS.items() if path.name == "__init__.py"}
    assert {name for name in folders if name.count(".") <= 2} - named == {"ibgold", "cocotbext.ib"}


def test_there_is_no_import_cycle():
    graph = {module: (names & PATHS.keys()) - {module} for module, names in IMPORTS.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(PATHS)


def test_no_folder_is_too_large_to_read():
    sizes = Counter(path.parent for path in PATHS.values() if not path.name.startswith("__"))
    assert {str(folder): size for folder, size in sizes.items() if size > MOST_MODULES} == {}


@pytest.mark.parametrize("part", CORE)
def test_the_core_has_no_io_and_no_clock(part):
    found = [line for it in OUTSIDE_WORLD for line in imports_between(f"ibgold.{part}", it)]
    assert set(found) <= {"ibgold.rdma.faults imports random"}  # which is always seeded


def test_only_the_cocotb_package_imports_cocotb():
    assert imports_between("ibgold", "cocotb") == []
