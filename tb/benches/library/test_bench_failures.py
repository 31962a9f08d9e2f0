"""A bench is only worth its ability to fail. Each device here must fail, for its own reason."""

import subprocess
import sys

import pytest

from cocotbext.ib import SimulationError, simulate
from cocotbext.ib.sim.simulators import why_unusable
from ibgold import InputError
from ibgold.fabric import tools
from paths import FAULTY, FPGA_CASE, needs

EXAMPLE = FPGA_CASE.with_name("bench.py")
STUB = """
module stub (input clk, rst, rx_tvalid, rx_tlast, input [31:0] rx_tdata, input [3:0] rx_tkeep,
             output tx_tvalid, tx_tlast, output [31:0] tx_tdata, output [3:0] tx_tkeep);
  assign tx_tvalid = {valid}, tx_tlast = {last}, tx_tdata = {data}, tx_tkeep = {keep};
  {more}
endmodule
"""
STUB_CONFIG = """
[dut]
top = "stub"
sources = ["stub.v"]
timeout = 2000
rx = { prefix = "rx_" }
tx = { prefix = "tx_" }
"""


@pytest.fixture
def run_stub(tmp_path):
    needs(why_unusable("icarus"))  # for its X

    def run(config=STUB_CONFIG, only=None, waves=False, **outputs):
        outputs = {"valid": 1, "last": 1, "data": 0, "keep": 15, "more": ""} | outputs
        (tmp_path / "stub.v").write_text(STUB.format(**outputs))
        (path := tmp_path / "ibgold.toml").write_text(config)
        simulate(path, [EXAMPLE], build_dir=tmp_path / "build", only=only, waves=waves)

    return run


@pytest.mark.parametrize(("recompute", "cause"), [(1, "recomputed"), (0, "repeated")])
def test_a_second_vcrc_is_named(run_bench, recompute, cause):
    with pytest.raises(SimulationError, match=rf"(?s)frame\.double-vcrc.*{cause}"):
        run_bench(FAULTY, EXAMPLE, RECOMPUTE=recompute, DATA_W=32 << recompute)


@pytest.mark.parametrize(
    ("stub", "message"),
    [
        ({"valid": 0}, r"never sent GetResp\(NodeInfo\)"),
        ({}, "one that the model never sent"),
        ({"valid": "1'bx"}, "tx_tvalid is X"),
        ({"data": "32'hz"}, "tx_tdata is ZZZ"),
        ({"keep": 5}, "tx_tkeep is 0b101"),
        ({"keep": 3, "last": 0}, "only a last beat may end early"),
        ({"last": 0}, "has not come|never came"),
        ({"only": "no_such_test"}, "no test ran"),
    ],
)
def test_a_broken_device_or_run_fails_with_the_reason(run_stub, stub, message):
    with pytest.raises(SimulationError, match=message):
        run_stub(**stub)


def test_a_simulation_that_ends_early_fails(run_stub):
    with pytest.raises(SimulationError):
        run_stub(valid=0, more="initial #50 $finish;")


def test_a_compile_error_is_one_line_with_its_place(run_stub):
    with pytest.raises(InputError, match=r"^stub does not build: .*stub\.v:\d: syntax error.*$"):
        run_stub(more="not verilog")


def test_a_failed_run_leaves_its_pcap_and_waves(run_stub, tmp_path):
    with pytest.raises(SimulationError) as raised:
        run_stub(valid=0, waves=True)
    assert raised.value.run.pcap.stat().st_size > 4 * 290
    assert (tmp_path / "build/waves.fst").stat().st_size


def test_the_demo_names_the_fault_and_fits_one_screen(simulator, tmp_path):
    command = [sys.executable, FPGA_CASE.with_name("demo.py"), simulator]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    lines = result.stdout.splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    for words in ("frame.double-vcrc", "90AA", ": golden", "Init -> Armed -> Active"):
        assert words in result.stdout
    assert ("Not run" if tools.why_unusable() else "SUBNET UP") in "".join(lines[-2:])
