"""Where things are: the checkout's files, and the tools."""

import os
from pathlib import Path

BENCHES = Path(__file__).parent
ROOT = BENCHES.parent.parent
EXAMPLES = ROOT / "tb/examples"

REFERENCE = ROOT / "hdl/ibgold.toml"
FAULTY = EXAMPLES / "double_vcrc/ibgold.toml"
FPGA_CASE = EXAMPLES / "fpga_case/ibgold.toml"


def needs(problem):
    """Skip the test if there is a `problem` with a tool. In CI, every tool must be there."""
    import pytest  # slow to import, and the simulators read this file too

    if problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
