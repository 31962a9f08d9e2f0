"""`ibgold verify`'s options and its folder, on a device that needs no simulator."""

import itertools
import re
import shlex
import signal
import subprocess
import sys
import time

import pytest

from ibgold.cli.results_folder import own_folder

MODEL = '[python]\nfactory = "ibgold:Endpoint"\n'
FAULTY = """
from ibgold import Endpoint

class Faulty(Endpoint):
    def dispatch(self, packet):
        reply = super().dispatch(packet)
        if str(reply) == "GetResp(PortInfo)":
            return reply.edit(gid_prefix=0xFE80 << 48)
        return reply
"""
READ_BACK = "--test", "port_info_reads_back"
_modules = itertools.count()


@pytest.fixture
def faulty(saved):
    """Saves a device that does not store GIDPrefix, with more lines for its ibgold.toml."""

    def save(more=""):
        saved(FAULTY, f"{(name := f'faulty_{next(_modules)}')}.py")
        saved(f'[python]\nfactory = "{name}:Faulty"\n{more}', "ibgold.toml")

    return save


def test_list_runs_nothing_and_needs_no_file(ibgold, tmp_path):
    run = ibgold("verify", "--list", "--stage", "protect", "--skip", "random_keys")
    assert run.out.splitlines()[0].split() == ["protect", "m_key_protects_at_each_level"]
    assert "random_keys" not in run.out
    assert (run.status, list(tmp_path.iterdir())) == (0, [])


def test_a_skipped_test_is_reported_as_not_run(ibgold, faulty):
    faulty()
    run = ibgold("verify", *READ_BACK, "--test", "get_node_info", "--skip", READ_BACK[1], "--json")
    assert (run.status, [it["result"] for it in run.json["tests"]]) == (0, ["pass", "not-run"])
    assert "try get_node_info" in ibgold("verify", "--skip", "get_nodeinfo").err


def test_the_again_command_finds_the_same_fault(ibgold, faulty):
    faulty()
    first = ibgold("verify", "--test", "random_configuration", "--seed", 5, "--json")
    again = ibgold(*shlex.split(first.json["tests"][0]["replay"])[1:], "--json")
    assert (first.status, again.status) == (1, 1)
    assert first.json["findings"][0]["message"] == again.json["findings"][0]["message"]


def test_the_page_links_to_each_finding_and_shows_its_request(ibgold, faulty, tmp_path):
    faulty('[waivers]\n"smp.read-back" = "<b>one subnet</b>"\n')
    ibgold("verify", *READ_BACK)
    page = (tmp_path / "ibgold-results/report.html").read_text()
    assert set(re.findall('href="#(.*?)"', page)) == set(re.findall('id="(.*?)"', page))
    assert all(words in page for words in ("finding-1", "The request", "&lt;b&gt;one subnet"))


@pytest.mark.parametrize("key", ['"smp.read-back"', "smp.read-back", "port_info_reads_back"])
def test_a_waived_finding_is_shown_and_fails_nothing(ibgold, faulty, key):
    faulty(f'[waivers]\n{key} = "We have one subnet."\n')
    run = ibgold("verify", *READ_BACK, "--strict")
    assert run.status == 0
    assert "waived smp.read-back" in run.out
    assert "We have one subnet." in run.out
    report = ibgold("verify", *READ_BACK, "--json").json
    assert report["findings"][0]["waived"] == "We have one subnet."
    assert report["tests"][0]["result"] == "not-run"


def test_a_waiver_covers_nothing_else_and_is_reported_if_unused(ibgold, faulty):
    faulty('[waivers]\n"smp.late" = "A slow CPU."\n')
    run = ibgold("verify", *READ_BACK)
    assert run.status == 1
    assert "unused waiver: smp.late matched no finding" in run.out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('"smp.readback" = "why"', "try smp.read-back"),
        ('"smp.late" = " "', "needs a reason"),
        ("smp.late = true", "needs a reason"),
    ],
)
def test_a_bad_waiver_is_refused(ibgold, saved, line, words):
    saved(f"{MODEL}[waivers]\n{line}\n", "ibgold.toml")
    run = ibgold("verify")
    assert (run.status, words in run.err) == (2, True)


@pytest.mark.parametrize("option", [["--sim", "icarus"], ["-PA=1"], ["--waves"]])
def test_options_for_rtl_are_refused_for_software(ibgold, saved, option):
    saved(MODEL, "ibgold.toml")
    assert "are for RTL" in ibgold("verify", *option).err


def test_a_run_leaves_a_busy_folder_alone(ibgold, saved, tmp_path):
    saved(MODEL, "ibgold.toml")
    with own_folder(None) as busy:
        (busy / "report.json").write_text("the first run's")
        second = ibgold("verify", "--test", "get_node_info")
        named = ibgold("verify", "--test", "get_node_info", "--out", busy)
        assert (busy / "report.json").read_text() == "the first run's"
    assert (second.status, "ibgold-results/run-2/report.html" in second.out) == (0, True)
    assert (named.status, "another run is writing" in named.err) == (2, True)
    assert "Report: ibgold-results/report.html" in ibgold("verify", "--test", "get_node_info").out


def test_software_needs_no_simulator_and_loads_no_cocotb(saved, tmp_path):
    saved(MODEL, "ibgold.toml")
    code = "import sys, ibgold.cli.main as m; print(m.main(sys.argv[1:]), 'cocotb' in sys.modules)"
    command = [sys.executable, "-c", code, "verify", "--test", "get_node_info"]
    output = subprocess.check_output(command, cwd=tmp_path, env={"PATH": ""}, text=True)
    assert output.splitlines()[-1] == "0 False"


def test_a_signal_while_the_program_starts_leaves_none_behind(ibgold, saved, monkeypatch):
    saved('[program]\ncommand = ["sleep", "60"]', "ibgold.toml")
    started, start = [], subprocess.Popen

    def start_and_signal(*arguments, **options):
        started.append(start(*arguments, **options))
        signal.raise_signal(signal.SIGTERM)
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", start_and_signal)
    assert ibgold("verify").status == 128 + signal.SIGTERM
    assert [each.returncode for each in started] == [-signal.SIGKILL]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_program_behind(saved, tmp_path, number):
    saved('[program]\ncommand = ["sh", "-c", "echo $$ > pid; exec sleep 60"]', "ibgold.toml")
    with subprocess.Popen([sys.executable, "-m", "ibgold", "verify"], cwd=tmp_path) as run:
        pid = tmp_path / "pid"
        while not (pid.exists() and pid.read_text()) and run.poll() is None:
            time.sleep(0.02)
        run.send_signal(number)
    assert run.returncode == 128 + number
    assert subprocess.run(["sh", "-c", f"kill -0 {pid.read_text()}"], check=False).returncode
