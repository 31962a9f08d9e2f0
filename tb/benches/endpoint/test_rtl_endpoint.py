"""Launches the cocotb benches of the reference endpoint."""

import pytest

from ibgold import check_packet, read_packets
from paths import FPGA_CASE
from variants import FAST_TIMERS, FUNCTIONAL, SLOW_MHZ

each_width = pytest.mark.parametrize("width", [32, 64])

# No two fields alike, an odd PartitionCap that spans blocks, and text that needs escaping.
LARGEST = {
    "data_vls": 8,
    "rx_blocks": 128,
    "guid_cap": 8,
    "partition_cap": 67,
    "node_guid": 0x0102030405060708,
    "port_guid": 0x7112131415161718,
    "system_image_guid": 0x2122232425262728,
    "vendor_id": 0x313233,
    "device_id": 0x4142,
    "revision": 0xD1525354,
    "description": 'a "quoted" \\n; $finish; `text` in 64 bytes, with no NUL: café!!',
}
SMALLEST = {"data_vls": 1, "mtu": 256, "rx_blocks": 6, "guid_cap": 1, "partition_cap": 1}


@each_width
def test_directed(run_bench, width):
    run_bench({"width": width}, *FUNCTIONAL)


@each_width
def test_random(run_bench, width):
    run_bench({"width": width}, "endpoint/random_requests.py")


@pytest.mark.parametrize("variant", [LARGEST, SMALLEST], ids=["largest", "smallest"])
def test_extreme_parameters(run_bench, simulator, variant):
    # Icarus is here for its elaboration and its X, so it skips the long tests.
    only = "reads_back|every_ending" if simulator == "icarus" else None
    if variant is SMALLEST:
        only = only or "^(?!.*order_of_vls)"
    run_bench(variant, *FUNCTIONAL, only=only)


@each_width
def test_traffic(run_bench, simulator, width, monkeypatch):
    if simulator == "icarus":
        monkeypatch.setenv("PACKETS", "400")
    variant = {"width": width, "mhz": 2 * SLOW_MHZ, "rx_blocks": 100}
    run_bench(variant | ({"data_vls": 4} if width == 64 else {}), "endpoint/traffic.py")


def test_rates(run_bench, simulator):
    run_bench({}, "endpoint/rates.py", only="idle_link" if simulator == "icarus" else None)


def test_timers(run_bench):
    run_bench(FAST_TIMERS, "endpoint/timers.py")


@each_width
def test_fpga_case(run_bench, width):
    run = run_bench(FPGA_CASE, "endpoint/fpga_case_reply.py", DATA_W=width)
    last = read_packets(run.pcap)[-1]
    assert last.hex().endswith("fe92f80d0e50")
    assert not check_packet(last)
