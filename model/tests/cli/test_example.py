"""`ibgold example`, and what a user who has no checkout is told."""

import re
import sys
from pathlib import Path

import pytest

from ibgold.config.file import load_config
from ibgold.rtl.sources import sources_of
from support.specimens import ROOT

NAMES = [
    "endpoint",
    *(each.name for each in (ROOT / "tb/examples").iterdir() if each.name[0].isalpha()),
]


def test_every_example_is_listed(ibgold):
    assert sorted(line.split()[0] for line in ibgold("example").out.splitlines()) == sorted(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_a_copy_has_all_its_sources_inside_it(ibgold, name):
    assert ibgold("example", name).status == 0
    for path in (tomls := [it for it in Path(name).rglob("*.toml") if it.name != "registers.toml"]):
        files = sources_of(load_config(path)).files
        assert all(each.is_relative_to(Path(name).resolve()) for each in files)
    assert tomls


def test_it_replaces_no_file_unasked(ibgold, saved):
    saved("mine", "sma.c")
    run = ibgold("example", "c_sma", ".")
    assert (run.status, "sma.c exists" in run.err) == (2, True)
    assert ([each.name for each in Path().iterdir()], Path("sma.c").read_text()) == (
        ["sma.c"],
        "mine",
    )
    assert "try c_sma" in ibgold("example", "csma").err


@pytest.mark.parametrize(
    ("name", "options", "command"),
    [
        ("tiny_verilog", [], "sudo apt install iverilog"),
        ("tiny_verilog", ["--sim=verilator"], "conda install -c conda-forge verilator"),
        ("tiny_vhdl", [], "sudo apt install ghdl"),
        ("c_sma", [], "sudo apt install gcc"),
    ],
)
def test_a_missing_tool_gives_the_command_that_installs_it(
    ibgold, monkeypatch, name, options, command
):
    ibgold("example", name, ".")
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    run = ibgold("verify", *options)
    assert (run.status, command in run.err, run.err.count("\n")) == (2, True, 1), run.err


def test_without_cocotb_rtl_says_which_python_it_needs(ibgold, monkeypatch):
    ibgold("example", "tiny_verilog", ".")
    for name in [each for each in sys.modules if each.startswith("cocotb")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "cocotb", None)
    run = ibgold("verify")
    assert (run.status, "Python 3.11 to 3.14" in run.err) == (2, True)


def test_no_message_names_a_make_target_or_a_page_of_the_docs():
    sources = [*(ROOT / "model/ibgold").rglob("*.py"), *(ROOT / "tb/cocotbext").rglob("*.py")]
    messages = re.compile(r'^(?!\s*(?:"""|#|<!--)).*".*(`make |docs/).*"', re.MULTILINE)
    assert [str(each) for each in sources if messages.search(each.read_text())] == []
