"""ibgold as a user gets it: installed in a fresh environment, far from the checkout."""

import os
import subprocess
import sys

import pytest

from cocotbext.ib.sim.simulators import why_unusable
from support.pages import walk_through
from support.specimens import FPGA_MATCHING_GET_MAIL, FPGA_REPLY, FPGA_TOML, ROOT

pytestmark = pytest.mark.install


def wheel(folder):
    command = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT]
    subprocess.run(command, check=True)
    [built] = folder.glob("ibgold-*.whl")
    return built


def git_url(_):
    """This installs the last commit, and not the working tree."""
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_ibgold_responds_checks_and_verifies(source, tmp_path, saved):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *arguments, status=0, cwd=tmp_path):
        command = [tmp_path / "venv" / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    run("pip", "install", "-q", source(tmp_path))
    assert run("python", "-c", "import ibgold; print(ibgold.__file__)").startswith(str(tmp_path))

    request, device = saved(FPGA_MATCHING_GET_MAIL), saved(FPGA_TOML, "ibgold.toml")
    options = request, "--device", device, "--psn", "0x40"
    assert run("ibgold", "respond", *options) == FPGA_REPLY.hex() + "\n"
    run("ibgold", "respond", *options, "-o", "reply.pcap")
    assert run("ibgold", "check", "reply.pcap") == (
        "PASS: 1 packet, no violation\n"
        "  bring-up: as far as NodeInfo; no PortInfo shows\n"
        "  CRCs:     good in every packet\n"
    )
    doubled = saved(FPGA_REPLY.hex() + "0e50", "doubled.txt")
    assert "frame.double-vcrc" in run("ibgold", "check", doubled, "--html", "it.html", status=1)
    assert "frame.double-vcrc" in (tmp_path / "it.html").read_text()

    programs, data = tmp_path / "venv/bin", {"XDG_DATA_HOME": str(tmp_path / "data")}
    environment |= data | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    walk_through("walk-through.md", design := tmp_path / "my design", environment)
    walk_through("firmware.md", tmp_path / "my sma", environment)
    assert (tmp_path / "data/ibgold/ib/usr/sbin/opensm").exists()
    if not why_unusable("verilator"):
        assert "PASS" in run("ibgold", "verify", "--stage=discover", "--sim=verilator", cwd=design)
    run("ibgold", "example", "plain_bench")
    ran = subprocess.run(
        ["sh", "plain_bench/run.sh"], cwd=tmp_path, env=environment, capture_output=True
    )
    assert (ran.returncode, b"PASS" in ran.stdout) == (0, True)
