"""The package as a whole: what its import loads, and its front page."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ibgold


@pytest.mark.parametrize(
    "module",
    ["ibgold._public", "ibgold.cli.commands.check", "ibgold.fabric", "ibgold.suite.software"],
)
def test_importing_loads_no_simulator_and_nothing_slow(module):
    command = [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert module in loaded
    assert loaded & {"cocotb", "cocotb_bus", "scapy", "pywellen", "pydantic"} == set()


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, such as Debian 12's, matches those wrongly. An atomic group is safe."""
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{\S*\})\+")
    sources = Path(ibgold.__file__).parent.rglob("*.py")
    assert [each.name for each in sources if possessive.search(each.read_text())] == []


def test_the_example_on_the_front_page_runs():
    failed, attempted = doctest.testmod(
        ibgold, globs={name: getattr(ibgold, name) for name in ibgold.__all__}
    )
    assert failed == 0 < attempted
