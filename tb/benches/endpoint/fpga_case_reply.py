"""The endpoint with the FPGA case's identity."""

import cocotb

from cocotbext.ib import LinkPartner
from ibgold import read_packets
from paths import FPGA_CASE


@cocotb.test()
async def the_real_fpgas_reply_is_reproduced_to_the_byte(dut):
    strange, get = read_packets(FPGA_CASE.with_name("requests.hex"))
    (real,) = read_packets(FPGA_CASE.with_name("reply.hex"))
    async with LinkPartner(dut, exact=True) as link:
        assert await link.request(strange) is None
        for _ in range(real.bth.psn // 4):  # it was that FPGA's 65th reply
            link.send(get, get, get, get)
            await link.settle()
        assert await link.request(get.edit(tid=real.smp.tid)) == real
