"""Tests for endpoints that are built with an identity of their own."""

import random

import cocotb

from harness import Bench
from ibgold import (
    NodeDescription,
    NodeInfo,
    PKeyTable,
    PortInfo,
    Status,
    read_packets,
    subn_get,
    subn_set,
)
from places import FPGA_CASE


@cocotb.test()
async def the_real_fpgas_reply_is_reproduced_to_the_byte(dut):
    strange, get = read_packets(FPGA_CASE.with_name("requests.hex"))
    (real,) = read_packets(FPGA_CASE.with_name("reply.hex"))
    async with Bench(dut) as link:
        assert await link.request(strange) is None
        for _ in range(real.bth.psn):  # it was that FPGA's 65th reply
            await link.request(get)
        assert await link.request(get.edit(tid=real.smp.tid)) == real


@cocotb.test()
async def every_parameter_shows_in_its_attribute(dut):
    async with Bench(dut) as link:
        for attribute in (NodeInfo, NodeDescription, PortInfo):
            assert (await link.request(subn_get(attribute))).smp.status == Status.OK
        blocks = range(4)
        for block in blocks:
            await link.request(subn_set(PKeyTable.unpack(random.randbytes(64)), block))
        statuses = [(await link.request(subn_get(PKeyTable, n))).smp.status for n in blocks]
        assert statuses == [Status.OK] * 3 + [Status.INVALID_FIELD]
