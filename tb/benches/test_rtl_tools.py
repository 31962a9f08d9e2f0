"""The RTL with no cocotb: the plain Verilog bench, and the other tools that must accept it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cocotbext.ib.sim.simulators import why_unusable
from ibgold import check_packet, read_packets
from ibgold.cli.main import main
from ibgold.config.file import load_config
from mutants.listed import LEGAL_VARIANTS, MUTANTS, edited_copy, edited_texts
from paths import EXAMPLES, FAULTY, REFERENCE, needs

# The first on PATH is the one that the other benches use. The system's may be older.
ICARUS_FOLDERS = dict.fromkeys(
    Path(each).resolve() for each in os.get_exec_path() if Path(each, "vvp").exists()
)
EVERY_ICARUS = [
    pytest.param(folder, id=folder.parent.name, marks=[pytest.mark.long] if at else [])
    for at, folder in enumerate(ICARUS_FOLDERS)
]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


@pytest.fixture(params=EVERY_ICARUS)
def plain_bench(request, tmp_path):
    def play(config, width, device=None, change=lambda folder: None):
        assert main(["vectors", str(tmp_path), "--force", f"--device={device or config}"]) == 0
        change(tmp_path)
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


def test_the_plain_bench_honours_the_mask_and_computes_the_crcs(plain_bench, tmp_path):
    (device := tmp_path / "device.toml").write_text("[device]\nresp_time_value = 8\n")

    def other_identity(folder):
        """Golden replies with another NodeGUID, which leaves their CRCs wrong too."""
        path = folder / "replies.memh"
        path.write_text(path.read_text().replace("02000000 00000001", "02000000 00000007"))

    assert "PASS" in plain_bench(REFERENCE, 64, device, other_identity).stdout
    assert "byte 111 is 01, expected 07" in plain_bench(REFERENCE, 64, None, other_identity).stdout
    assert (
        "PASS" in plain_bench(REFERENCE, 64, None, lambda it: (it / "masks.memh").unlink()).stdout
    )
    device.write_text("[device]\nresp_time_value = 9\n")
    assert "byte 144 is 08, expected 09" in plain_bench(REFERENCE, 64, device).stdout


@pytest.mark.parametrize(
    ("old", "new", "crc"), [("EDB88320", "EDB88321", "ICRC"), ("D008", "D009", "VCRC")]
)
def test_the_plain_bench_fails_a_crc_that_is_masked(tmp_path, old, new, crc):
    needs(why_unusable("icarus"))
    assert main(["example", "plain_bench", str(tmp_path)]) == 0
    bench = tmp_path / "vector_bench.v"
    bench.write_text(bench.read_text().replace(old, new))
    with_ibgold = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    ran = subprocess.run(
        ["sh", tmp_path / "run.sh"], env=with_ibgold, capture_output=True, text=True
    )
    assert (ran.returncode, f"({crc})" in ran.stdout) == (1, True), ran.stdout + ran.stderr


PACKAGE_BENCH = """
module top;
  import ibgold_vectors_pkg::*;
  initial begin
    $display("%s %0d %h", title(0), request_size(0), byte_of(request(0), 31));
    $display("%0d", first_wrong_byte(0, reply(0) ^ mask(0), 290));
    $display("%0d", first_wrong_byte(0, reply(0) ^ bytes_t'(1) << 8 * (MAX_BYTES - 33), 290));
    $display("%0d %0d", first_wrong_byte(0, reply(0), 292), first_wrong_byte(1, '0, 0));
    $finish;
  end
endmodule
"""


def test_the_package_of_vectors_compiles_and_compares_under_the_mask(tmp_path):
    needs(why_unusable("icarus") or why_unusable("verilator", to_build=False))
    assert main(["vectors", str(tmp_path), "--format=sv"]) == 0
    (tmp_path / "top.sv").write_text(PACKAGE_BENCH)
    sources = "ibgold_vectors_pkg.sv", "top.sv"
    lint = run("verilator", "--lint-only", "-Wall", "-Wno-UNUSED", *sources, cwd=tmp_path)
    assert lint.returncode == 0, lint.stderr
    built = run("iverilog", "-g2012", *sources, cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    said = run("vvp", "a.out", cwd=tmp_path).stdout.splitlines()
    assert said[:4] == ["discover: Get(NodeInfo) 290 01", "-1", "32", "290 -1"]


def test_the_plain_bench_fails_the_faulty_variant(plain_bench, tmp_path):
    result = plain_bench(FAULTY, 64, REFERENCE)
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


def test_each_planted_fault_and_legal_variant_still_fits_the_source():
    for edits in (*(each.edits for each in MUTANTS.values()), *LEGAL_VARIANTS.values()):
        edited = edited_texts(edits)
        assert all(text != (REFERENCE.parent / name).read_text() for name, text in edited.items())


@pytest.mark.long
@pytest.mark.parametrize("name", MUTANTS)
def test_each_planted_fault_still_builds(name, tmp_path):
    needs(why_unusable("icarus"))
    config = edited_copy(MUTANTS[name].edits, tmp_path, MUTANTS[name].config)
    built = run("iverilog", "-g2012", f"-s{config.dut.top}", *config.sources(), cwd=tmp_path)
    assert built.returncode == 0, built.stderr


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
