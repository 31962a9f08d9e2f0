"""[adapter] through the real libibumad: on our own fabric, and behind a switch of ibsim."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest

from ibgold import Method, read_packets
from ibgold.fabric import tools
from ibgold.pytest_plugin import needs
from support.board import IBGOLD, passes_and_is_left_as_it_was, settings, verify_board, write_board
from support.specimens import ROOT

C_SMA = ROOT / "tb/examples/c_sma"
INTERRUPT = """
import contextlib, pathlib, signal, subprocess, sys
run, text = subprocess.Popen(sys.argv[1:]), ""
while "0x0123456789abcdef" not in text and run.poll() is None:
    with contextlib.suppress(OSError):
        text = pathlib.Path("ibgold-saved-0200000000000001.json").read_text()
run.send_signal(signal.SIGINT)
sys.exit(run.wait())
"""
NETWORK = """
Switch 8 "switch"
[1] "host"[1]
[4] "board"[1]
[6] "manager"[1]

Hca 1 "host"
[1] "switch"[1]

Hca 1 "board"
[1] "switch"[4]

Hca 1 "manager"
[1] "switch"[6]
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_c_sma_passes_and_is_left_as_it_was(ib_fabric, tmp_path):
    passes_and_is_left_as_it_was(ib_fabric(C_SMA / "ibgold.toml", sm=None), tmp_path)


def test_a_planted_fault_is_named_and_the_port_is_still_put_back(ib_fabric, tmp_path):
    source = shutil.copytree(C_SMA, tmp_path / "sma") / "sma.c"
    text, count = re.subn(r"\{SMA_MASTER_SM_SL, +STORE.*", "", source.read_text(), count=1)
    source.write_text(text)
    fabric = ib_fabric(source.with_name("ibgold.toml"), sm=None)
    fabric.run("opensm", "--once", "-f", tmp_path / "opensm.log")
    before = settings(fabric.run)
    done, _ = verify_board(fabric.run, write_board(tmp_path, reply_seconds=15), "--allow-sets")
    first = json.loads(done.stdout)["findings"][0]
    assert (count, done.returncode, first["rule"]) == (1, 1, "smp.read-back"), done.stderr
    assert "MasterSMSL" in first["message"]
    assert settings(fabric.run) == before


def test_ctrl_c_while_a_key_is_set_leaves_the_port_as_it_was(ib_fabric, tmp_path):
    fabric = ib_fabric(sm=None)
    fabric.run("opensm", "--once", "-f", tmp_path / "opensm.log")
    before, board = settings(fabric.run), write_board(tmp_path, reply_seconds=15)
    done = fabric.run(sys.executable, "-c", INTERRUPT, *IBGOLD, "verify", board, "--allow-sets")
    assert (done.returncode, done.stderr, settings(fabric.run)) == (130, "", before)
    assert list(tmp_path.glob("ibgold-saved*")) == []


def test_beside_a_running_opensm_gets_pass_and_sets_are_refused(ib_fabric, tmp_path):
    fabric, board = ib_fabric(), write_board(tmp_path, reply_seconds=15)
    count = len(fabric.packets)
    done, passed = verify_board(fabric.run, board)
    assert (done.returncode, len(passed)) == (0, 3), done.stderr
    done, _ = verify_board(fabric.run, board, "--allow-sets")
    assert (done.returncode, "running on this host" in done.stderr) == (2, True)
    assert {each.smp.method for each in fabric.packets[count:]} == {Method.GET, Method.GET_RESP}


@pytest.fixture
def ibsim(tmp_path):
    """Gives a function that runs a program on the host, and one that starts one on any node."""
    needs(tools.why_unusable())
    found = tools.find_tools()
    program = found.programs.parent / "bin/ibsim"
    needs(None if program.exists() else "needs Debian's ibsim-utils")
    (tmp_path / "network").write_text(NETWORK)
    environment = found.environment(f"ibgold-test-{os.urandom(8).hex()}", tmp_path)
    found.check_loader(environment)

    def start(*command, **variables):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = subprocess.Popen(command, env=environment | variables, **quiet)
        started.callback(process.wait)
        started.callback(process.kill)

    def run(*command):
        words = [*map(str, command)]
        return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=60)

    with contextlib.ExitStack() as started:
        start(program, "--start", "--no-console", "network", LD_PRELOAD="")
        assert eventually(lambda: run("ibstat", "-l").stdout == "ibsim0\n")
        yield run, start


def eventually(condition):
    return any(condition() or time.sleep(0.1) for _ in range(300))


def guid_at(run, route):
    return int(
        re.search(r"^Guid:\.*(\w+)", run("smpquery", "-D", "nodeinfo", route).stdout, re.M)[1], 16
    )


def test_behind_a_switch_that_we_did_not_write(ibsim, tmp_path):
    run, start = ibsim
    guid = guid_at(run, "0,1,4")
    for route, node_guid, message in [
        ("0,1", guid_at(run, "0,1"), "is a switch"),
        ("0,1,6", guid, "has NodeGUID"),
        ("0,1,5", guid, "the route is good as far as 0,1;"),
    ]:
        done, _ = verify_board(run, write_board(tmp_path, node_guid, route=route), "--allow-sets")
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
        assert {str(it) for it in read_packets("results/adapter.pcap")} <= {
            "Get(NodeInfo)",
            "GetResp(NodeInfo)",
        }

    assert run("opensm", "--once", "-f", "opensm.log").returncode == 0
    board, before = write_board(tmp_path, guid, route="0,1,4"), settings(run, "0,1,4")
    done, passed = verify_board(run, board, "--allow-sets")
    findings = json.loads(done.stdout)["findings"]
    violations = [each["message"] for each in findings if each["severity"] == "violation"]
    assert all("MasterSMSL" in each for each in violations)  # ibsim 0.10 does not store it
    assert "m_key_protects_at_each_level" not in passed  # nor an M_Key
    assert {"get_node_info", "p_key_table_reads_back"} <= passed
    assert settings(run, "0,1,4") == before
    assert read_packets("results/packets.pcap")[0].smp.initial_path[:4] == bytes([0, 1, 4, 0])

    start("opensm", "-f", "manager.log", SIM_HOST="manager")
    assert eventually(lambda: "MASTER" in run("sminfo").stdout)
    done, _ = verify_board(run, board, "--allow-sets")
    assert (done.returncode, "a subnet manager answers at LID" in done.stderr) == (2, True), (
        done.stderr
    )
