"""OpenSM brings the endpoint up, and it fills the host's ring. Run it with `python bench.py`."""

import struct
from typing import Any

import cocotb

from cocotbext.ib import FabricPartner, simulate
from ibgold.rdma import Faults

SIZE = 256 * 1024


@cocotb.test()
async def the_samples_reach_the_host_over_a_lossy_cable(dut: Any) -> None:
    async with FabricPartner(dut) as fabric:
        host = fabric.rdma
        host.faults = Faults(seed=1, lose=0.01)
        ring = host.register(SIZE, address=0x7F00_1000_0000, r_key=0x1234)
        host.create_qp(qpn=0x11, mtu=1024).connect(fabric.lid, 0x42, receive_psn=0xFFFFFA)

        assert await fabric.until(lambda: ring.written == SIZE, seconds=600)
        assert ring.data == struct.pack(f"<{SIZE // 4}I", *range(SIZE // 4))
        assert host.faults.lost > 0
        assert [each for each in fabric.findings if each.severity != "note"] == []


if __name__ == "__main__":
    simulate("ibgold.toml", [__file__], simulator="verilator", build_dir="build")
