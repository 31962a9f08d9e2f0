"""Real OpenSM from inside a cocotb test."""

import cocotb

from cocotbext.ib import FabricPartner
from ibgold import BTH, LRH, Packet, PortState


@cocotb.test()
async def opensm_brings_the_port_up_and_hears_its_trap(dut):
    async with FabricPartner(dut) as fabric:
        assert dut.port_state.value == PortState.ACTIVE
        assert dut.lid.value == fabric.lid != 0
        done = await fabric.run("perfquery", fabric.lid, 1)
        assert "PortRcvErrors:...................0\n" in done.stdout
        await fabric.send(Packet.build(LRH(dlid=fabric.lid, slid=1), BTH(p_key=0x8123, dest_qp=5)))
        assert await fabric.until(lambda: "Bad P_Key" in fabric.sm_log)
