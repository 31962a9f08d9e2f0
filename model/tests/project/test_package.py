"""The package as a whole: what its import loads, and its front page."""

import doctest
import subprocess
import sys

import pytest

import ibgold


@pytest.mark.parametrize(
    "module", ["ibgold._public", "ibgold.cli.check", "ibgold.fabric", "ibgold.suite.software"]
)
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
