"""Launches the cocotb benches of the reference endpoint."""

import pytest

from ibgold import check_packet, read_packets
from places import BENCHES, FPGA_CASE, REFERENCE

each_width = pytest.mark.parametrize("width", [32, 64])


@each_width
def test_directed(run_bench, width):
    run_bench(REFERENCE, "endpoint_directed.py", DATA_W=width)


@each_width
def test_random(run_bench, width):
    run_bench(REFERENCE, "endpoint_random.py", DATA_W=width)


@each_width
def test_fpga_case(run_bench, width):
    run = run_bench(FPGA_CASE, "endpoint_identity.py", only="real_fpga", DATA_W=width)
    last = read_packets(run.pcap)[-1]
    assert last.hex().endswith("fe92f80d0e50")
    assert not check_packet(last)


def test_identity(run_bench):
    run_bench(BENCHES / "identity.toml", "endpoint_identity.py", only="every_parameter")


@each_width
def test_framer(run_bench, width):
    run_bench(BENCHES / "framer.toml", "framer.py", DATA_W=width)
