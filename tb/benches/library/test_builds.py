"""A build is used again only if nothing that went into it has changed, and any path will do."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cocotbext.ib.sim import cache, compilers
from cocotbext.ib.sim.simulators import why_unusable
from ibgold import NodeInfo, read_packets
from paths import TINY_VERILOG, TINY_VHDL, needs

FIRST = "--test=get_node_info"
TOP = """`include "value.vh"
module top #(parameter P = 0);
  part u ();
  initial begin #1 $display("%0d", `VALUE + `D + P + u.n); end
endmodule
"""
AWKWARD = "a `b \"c' $(d) \\e"


def was_built(log="ibgold-results/build.log"):
    return not Path(log).read_text().startswith("Nothing has changed")


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture
def play(tmp_path, monkeypatch):
    """Builds and runs TOP. Gives the sum that it prints, and whether it was compiled."""
    needs(why_unusable("icarus"))
    monkeypatch.chdir(tmp_path)
    write("rtl/top.v", TOP)
    write("second/value.vh", "`define VALUE 1\n")
    write("library/part.v", "module part; integer n = 0; endmodule\n")
    write("outer.f", "-f inner.f\n")
    write("inner.f", "+define+D=0\n")

    def run(folder="build", **changes):
        (directory := tmp_path / folder).mkdir(exist_ok=True)
        settings = {
            "top": "top",
            "sources": [tmp_path / "rtl/top.v"],
            "includes": [tmp_path / "first", tmp_path / "second"],
            "defines": {},
            "parameters": {},
            "arguments": ["-y", "../library", "-f", "../outer.f"],
            "waves": False,
            "wrapper": "",
        }
        design, log = compilers.Design(**settings | changes), directory / "build.log"
        compilers.compile_design(design, "icarus", directory, log)
        command = ["vvp", "sim.vvp"]
        said = subprocess.run(command, cwd=directory, capture_output=True, text=True).stdout
        return int(said), was_built(log)

    return run


def test_each_kind_of_change_builds_again_and_nothing_else_does(play, monkeypatch):
    assert (play(), play(), play("elsewhere")) == ((1, True), (1, False), (1, False))
    Path("rtl/top.v").touch()
    assert play() == (1, False)
    for name, text, total in [
        ("second/value.vh", "`define VALUE 2\n", 2),
        ("first/value.vh", "`define VALUE 3\n", 3),  # a new file, which hides the other
        ("library/part.v", "module part; integer n = 1; endmodule\n", 4),
        ("inner.f", "+define+D=1\n", 5),
        ("rtl/top.v", TOP.replace("P = 0", "P = 1"), 6),
    ]:
        write(name, text)
        assert (play(), play()) == ((total, True), (total, False)), name
    assert play(parameters={"P": "2"}) == (7, True)
    assert play(arguments=["-y", "../library"], defines={"D": 3}) == (8, True)
    assert play(arguments=["-y", "../library", "-DD=4"]) == (9, True)
    assert play() == (6, False)
    monkeypatch.setattr(compilers, "banner", lambda name: "a newer version")
    assert play() == (6, True)


def test_runs_at_the_same_time_build_once(play):
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(play, "abcd")) == [(1, False)] * 3 + [(1, True)]


def test_a_cache_that_is_damaged_full_or_unusable_stops_nothing(play, monkeypatch):
    monkeypatch.setenv(cache.CACHE_VARIABLE, "cache")
    play()
    [stored] = Path("cache").rglob("*.zip")
    stored.write_bytes(stored.read_bytes()[:100])
    assert (play(), play()) == ((1, True), (1, False))
    monkeypatch.setattr(cache, "_MOST_BYTES", stored.stat().st_size * 3 // 2)
    assert (play(parameters={"P": "1"}), stored.exists()) == ((2, True), False)
    monkeypatch.setenv(cache.CACHE_VARIABLE, "rtl/top.v")
    assert (play(), play()) == ((1, True), (1, False))


def test_a_file_saved_during_the_build_is_not_taken_for_built(play, monkeypatch):
    run = compilers._Compiler.run

    def run_and_save(*arguments):
        run(*arguments)
        write("second/value.vh", "`define VALUE 2\n")

    with monkeypatch.context() as patch:
        patch.setattr(compilers._Compiler, "run", run_and_save)
        assert play() == (1, True)
    assert play() == (2, True)


@pytest.mark.long
def test_verilator_follows_the_users_c_and_its_headers(ibgold):
    needs(why_unusable("verilator"))
    source = (TINY_VERILOG / "tiny_hca.v").read_text()
    shim = 'import "DPI-C" function void hello();\ninitial hello();\nendmodule'
    write("tiny_hca.v", source.replace("endmodule", shim))
    arguments = '[dut]\nbuild_args = ["../../shim.cpp"]'
    write("ibgold.toml", (TINY_VERILOG / "ibgold.toml").read_text().replace("[dut]", arguments))
    write("shim.cpp", '#include <cstdio>\n#include "a.h"\nextern "C" void hello() { puts(A); }\n')
    for word, is_built in [("apple", True), ("apple", False), ("berry", True)]:
        write("a.h", f'#define A "{word}"\n')
        status, text = ibgold("verify", FIRST, "--sim=verilator")
        assert (status, was_built()) == (0, is_built), text
        assert word in Path("ibgold-results/job-1/run.log").read_text()


def test_any_name_or_path_will_do_and_verify_builds_again_only_after_a_change(
    ibgold, simulator, monkeypatch
):
    top, source = 'a`b"c"', (TINY_VERILOG / "tiny_hca.v").read_text()
    Path(AWKWARD).mkdir()
    monkeypatch.chdir(AWKWARD)
    source = source.replace("module tiny_hca", f'`include "guid.vh"\nmodule \\{top} ')
    write('`my" hca.v', source.replace("64'h0200_0000_0000_0016", "`GUID"))
    write("inc`/guid.vh", "`define GUID 0\n")
    assert ibgold("init", '`my" hca.v', "--top", top, "-Iinc`", "-DBASE=41")[0] == 0
    for more, is_built in [(1, True), (1, False), (2, True)]:
        write("inc`/guid.vh", f"`define GUID (`BASE + {more})\n")
        status, text = ibgold("verify", FIRST, "--sim", simulator, "--waves")
        assert (status, was_built()) == (0, is_built), text
        reply = read_packets("ibgold-results/packets.pcap")[1]
        assert reply.attribute(NodeInfo).node_guid == 41 + more
    [waves] = [each for each in Path().rglob("waves.*") if each.stat().st_size]
    assert waves.parent == Path("ibgold-results/job-1")


def test_any_path_will_do_for_vhdl(ibgold, monkeypatch):
    needs(why_unusable("ghdl"))
    monkeypatch.chdir(shutil.copytree(TINY_VHDL, AWKWARD))
    status, text = ibgold("verify", FIRST, "--waves")
    assert status == 0, text
    status, text = ibgold("check", "ibgold-results/job-1/waves.ghw", "--map", "ibgold.toml")
    assert (status, text.splitlines()[0]) == (0, "PASS: 6 packets, no violation")
