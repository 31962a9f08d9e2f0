"""Where things are: the checkout's files, and the tools."""

import json
from pathlib import Path

BENCHES = Path(__file__).parent
ROOT = BENCHES.parent.parent
EXAMPLES = ROOT / "tb/examples"

REFERENCE = ROOT / "hdl/ibgold.toml"
SYMBOLS = ROOT / "hdl/symbols.toml"
AXI = ROOT / "hdl/axi.toml"
AXI_CPU = EXAMPLES / "axi_cpu/ibgold.toml"
LAST_STAGE = EXAMPLES / "last_stage/ibgold.toml"
FAULTY = EXAMPLES / "double_vcrc/ibgold.toml"
TINY_VERILOG = EXAMPLES / "tiny_verilog"
TINY_VHDL = EXAMPLES / "tiny_vhdl"
FPGA_CASE = EXAMPLES / "fpga_case/ibgold.toml"


def needs(problem):
    from ibgold import pytest_plugin  # slow to import, and the simulators read this file too

    pytest_plugin.needs(problem)


def report():
    """Of the last `ibgold verify` in this folder."""
    return json.loads(Path("ibgold-results/report.json").read_text())
