"""[program]: well-behaved, slow, silent, noisy and dead programs."""

import json
import re
import sys

import pytest

from support.specimens import ROOT

BRIDGE = """
import sys
from ibgold import Endpoint

endpoint = Endpoint()
for line in sys.stdin:
    reply = endpoint.receive(bytes.fromhex(line)).reply
    if reply or {says_no_reply}:
        print((reply or b"").hex({separator}).upper(), end={ending}, flush=True)
"""


@pytest.fixture
def program(saved):
    def save(*command, seconds=5):
        saved(
            f"[program]\ncommand = {json.dumps(command)}\nreply_seconds = {seconds}", "ibgold.toml"
        )

    return save


@pytest.mark.parametrize(
    "style",
    [
        {"says_no_reply": True, "separator": "", "ending": r"'\n'"},
        {"says_no_reply": False, "separator": "' '", "ending": r"'\r\n'"},
    ],
)
def test_a_correct_program_passes(ibgold, program, saved, style):
    saved(BRIDGE.format(**style), "bridge.py")
    program(sys.executable, "bridge.py", seconds=30)
    run = ibgold("verify", "--test", "bad_vcrc_is_dropped", "--json")
    assert (run.status, run.json["findings"], run.json["packets"]) == (0, [], 11)


@pytest.mark.usefixtures("ib_fabric")
def test_opensm_brings_up_a_program(ibgold, program, saved):
    saved(BRIDGE.format(says_no_reply=True, separator="", ending=r"'\n'"), "bridge.py")
    program(sys.executable, "bridge.py", seconds=30)
    run = ibgold("fabric", "ibgold.toml", "--", "true")
    assert (run.status, "the port is Active" in run.err) == (0, True)


@pytest.mark.parametrize(
    ("script", "rule", "words"),
    [
        ("cat > input", "smp.no-reply", "Get(NodeInfo)"),
        ("read line; exit 3", "device.crash", "exited with status 3"),
        ("read line; kill -SEGV $$", "device.crash", "signal 11"),
    ],
)
def test_a_silent_or_dead_program_is_a_finding(ibgold, program, script, rule, words):
    program("sh", "-c", script, seconds=0.2 if rule == "smp.no-reply" else 30)
    run = ibgold("verify", "--test", "get_node_info", "--json")
    [found] = run.json["findings"]
    assert (run.status, found["rule"], words in found["message"]) == (1, rule, True)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["sh", "-c", "echo Booting v1.2; cat > input"], "'Booting v1.2', which is not a packet"),
        (["sh", "-c", r"printf '\033[2J\377\n'; cat > input"], r"'\x1b[2J\ufffd'"),
        (["sh", "-c", "echo F00; cat > input"], "not a packet in hex"),
        (["sh", "-c", "head -c 200000 /dev/zero; cat > input"], "longer than any packet"),
        (["./missing"], "No such file"),
    ],
)
def test_garbage_is_one_clear_line(ibgold, program, command, words):
    program(*command, seconds=30)
    run = ibgold("verify")
    assert (run.status, run.err.count("\n"), words in run.err) == (2, 1, True)


def test_a_program_that_writes_without_end_fails_and_is_ended(ibgold, program):
    program("yes", "F0020001")
    assert ibgold("verify", "--test", "get_node_info").status == 1


def test_the_program_in_the_docs_passes_its_test(ibgold, saved):
    page = (ROOT / "docs/software.md").read_text().partition("## [program]")[2]
    table, source, command = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    saved(table, "ibgold.toml")
    saved(source, "sma.py")
    run = ibgold(*command.split()[1:], "--json")
    assert (run.status, run.json["findings"]) == (0, [])
    assert [each["result"] for each in run.json["tests"]] == ["pass"]
