"""The RTL with no cocotb: the plain Verilog bench, and the other tools that must accept it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from cocotbext.ib.sim.simulators import why_unusable
from ibgold import check_packet, read_packets
from ibgold.cli.main import main
from ibgold.config.file import load_config
from paths import EXAMPLES, FAULTY, REFERENCE, needs

# The system's Icarus may be older than the one that the other benches use.
EVERY_ICARUS = sorted(
    {Path(each).resolve() for each in os.get_exec_path() if Path(each, "vvp").exists()}
)


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


@pytest.fixture(params=EVERY_ICARUS, ids=lambda path: path.parent.name)
def plain_bench(request, tmp_path):
    assert main(["vectors", str(tmp_path)]) == 0

    def play(config, width):
        loaded = load_config(config)
        options = ["-g2012", f"-Pvector_bench.DATA_W={width}"]
        options += [f"-DDUT={loaded.dut.top}"] * (config != REFERENCE)
        sources = [*loaded.sources(), EXAMPLES / "plain_bench/vector_bench.v"]
        built = run(f"{request.param}/iverilog", *options, "-svector_bench", *sources, cwd=tmp_path)
        assert built.returncode == 0, built.stderr
        return run(f"{request.param}/vvp", "a.out", "+replies=replies.hex", cwd=tmp_path)

    return play


@pytest.mark.parametrize("width", [32, 64])
def test_the_plain_bench_passes_the_reference(plain_bench, width):
    result = plain_bench(REFERENCE, width)
    assert result.returncode == 0, result.stdout
    assert "PASS" in result.stdout


def test_the_plain_bench_fails_the_faulty_variant(plain_bench, tmp_path):
    result = plain_bench(FAULTY, 64)
    assert result.returncode != 0
    assert "vector 1: the reply is 292 bytes, expected 290" in result.stdout
    replies = read_packets(tmp_path / "replies.hex")
    assert {check_packet(reply)[0].rule for reply in replies} == {"frame.double-vcrc"}


@pytest.mark.parametrize(
    ("top", "setting"),
    [("ib_endpoint", "DATA_W 32"), ("ib_endpoint", "DATA_W 64"), ("ib_symbol_endpoint", "LANES 4")],
)
def test_yosys_elaborates_it_with_no_latch_or_loop(top, setting, tmp_path):
    needs(None if shutil.which("yosys") else "no yosys is on PATH")
    script = f"hierarchy -check -top {top} -chparam {setting}; proc; flatten; "
    script += "check -assert; select -assert-none t:$dlatch"
    result = run("yosys", "-q", "-p", script, *load_config(REFERENCE).sources(), cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_three_lists_of_sources_agree():
    hdl = REFERENCE.parent
    listed = (hdl / "files.f").read_text().split()
    assert re.findall(r"- (\S+\.sv)", (hdl / "ibgold.core").read_text()) == listed
    assert sorted(hdl / name for name in listed) == sorted(load_config(REFERENCE).sources())
    assert listed[0] == "ib_pkg.sv"


@pytest.mark.parametrize(
    "setting",
    [
        *("DATA_W=128", "NUM_VLS=3", "MTU=1500", "RX_BLOCKS=65", "RX_BLOCKS=2049"),
        *("PARTITION_CAP=129", "GUID_CAP=9", "CLOCK_HZ=125", "MANAGEMENT_SCALE=99000000"),
        "TRAINING_SCALE=1000000",
    ],
)
def test_a_parameter_out_of_range_stops_the_build_by_name(setting, tmp_path):
    needs(why_unusable("icarus"))
    options = ["-g2012", "-sib_endpoint", f"-Pib_endpoint.{setting}"]
    built = run("iverilog", *options, *load_config(REFERENCE).sources(), cwd=tmp_path)
    assert built.returncode != 0
    assert setting.partition("=")[0] + "_must_" in built.stderr
