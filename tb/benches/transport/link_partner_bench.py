"""The golden host behind a LinkPartner, as docs/transport.md shows it."""

import cocotb

from cocotbext.ib import LinkPartner, Mismatch


@cocotb.test()
async def the_samples_arrive(dut):
    async with LinkPartner(dut) as link:
        ring = link.rdma.register(4096, address=0x7F00_1000_0000, r_key=0x1234)
        link.rdma.create_qp(qpn=0x11, mtu=256).connect(2, 0x42, receive_psn=0xFFFFFA)
        dut.start.value = 1
        assert await link.until(lambda: ring.written >= 4096)
        assert ring.data == bytes.fromhex("78563412") * 1024


@cocotb.test(expect_error=Mismatch)
async def a_wrong_mtu_fails_the_test(dut):
    async with LinkPartner(dut) as link:
        link.rdma.create_qp(qpn=0x11, mtu=512).connect(2, 0x42, receive_psn=0xFFFFFA)
        dut.start.value = 1
        await link.wait(500)
