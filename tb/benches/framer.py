"""The framer alone, on packets of every ending, with and without a GRH."""

import cocotb

import stimulus
from cocotbext.ib import LinkPartner, PacketMonitor
from harness import now_and_then
from ibgold import PortInfo


@cocotb.test()
@cocotb.parametrize(hindered=[False, True])
async def each_packet_gets_one_trailer(dut, hindered):
    packets = [stimulus.data(PortInfo()) for _ in range(60)]
    link, frames = LinkPartner(dut, timeout=50), []
    link.monitor.cancel()  # these are no replies
    PacketMonitor(dut, "m_", dut.clk, frames.append, link.in_reset)
    async with link:
        if hindered:
            link.source.pauses = now_and_then(0.1)
            link.stall(now_and_then(0.2))
        for packet in packets:
            link.source.put(packet[:-6])
        while not link.source.idle:
            await link.wait(100)
    assert [frame.data for frame in frames] == packets
    if not hindered:
        beats = sum(-(-len(packet) // len(dut.m_tkeep)) for packet in packets[1:])
        assert frames[-1].time - frames[0].time == 8 * beats
