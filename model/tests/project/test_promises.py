"""What released versions promise: their names, and the files that they wrote."""

import pkgutil
import re
import tomllib
from pathlib import Path

import pytest

from ibgold import read_packets
from ibgold.config import file
from ibgold.pytest_plugin import needs
from ibgold.suite.plan import plan
from support.specimens import ROOT

PROMISED = {
    table: {key: set(words.split()) for key, words in lists.items()}
    for table, lists in tomllib.loads(Path(__file__).with_name("promised.toml").read_text()).items()
}
RELEASED = ROOT.parent / "shared" / "released"


@pytest.mark.parametrize("owner", PROMISED["python"])
def test_python_names(owner):
    value = pkgutil.resolve_name(owner)
    names = PROMISED["python"][owner]
    assert names - set(getattr(value, "__all__", dir(value))) == set()
    assert all(hasattr(value, name) for name in names)


@pytest.mark.parametrize("command", PROMISED["flags"])
def test_flags(ibgold, command):
    shown = re.findall(r"(?<= )--?[\w-]+", ibgold(command, "--help").out)
    assert PROMISED["flags"][command] - set(shown) == set()


def test_rule_ids(ibgold):
    assert PROMISED["names"]["rules"] - set(ibgold("rules").out.split()) == set()


def test_keys_of_the_toml():
    assert PROMISED["names"]["keys"] - set(file._keys(file._Tables, "")) == set()


def test_each_test_of_the_suite_can_be_asked_for_by_name():
    for name in PROMISED["names"]["tests"]:
        assert plan([], [name], range(1)) == [(name, 0)]


@pytest.mark.parametrize("top", PROMISED["rtl_inputs"])
def test_ports_and_parameters_of_the_rtl(top):
    text = re.sub(r"//.*", "", (ROOT / "hdl" / f"{top}.sv").read_text())
    head = text[: text.index(");")]

    def ports(direction):
        return set(re.findall(rf"\b{direction}\b[^,]*?(\w+)\s*(?:,|$)", head))

    # A new input would float in a user's instance.
    assert ports("input") == PROMISED["rtl_inputs"][top]
    assert ports("output") >= PROMISED["rtl_outputs"][top]
    assert set(re.findall(r"parameter[^=]*?(\w+)\s*=", head)) >= PROMISED["rtl_parameters"][top]


def test_the_files_of_each_release_open(ibgold):
    needs(None if RELEASED.is_dir() else "needs shared/released beside the checkout")
    tomls, captures = (
        list(RELEASED.glob("*/*.toml")),
        [*RELEASED.glob("*/*.pcap"), *RELEASED.glob("*/re*.memh")],
    )
    assert tomls
    assert captures
    for path in tomls:
        assert file.load_config(path).dut.top
    for path in captures:
        assert read_packets(path)
        # The requests of the vector files include some that are faulty on purpose.
        assert ibgold("check", path).status == (1 if path.name == "requests.memh" else 0)
