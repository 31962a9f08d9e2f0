import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles

from cocotbext.ib import PacketMonitor, PacketSource
from ibgold import NodeInfo, Packet, subn_get

GUIDS = [0x0200_0000_0000_00A1, 0x0211_2233_4455_66B2]


@cocotb.test()
async def each_shows_its_own_guid(dut):
    Clock(dut.clk, 8, "ns").start()
    source, frames = PacketSource(dut, "rx_", dut.clk), ([], [])
    dut.rst.value, dut.guid0.value, dut.guid1.value = 1, *GUIDS
    await ClockCycles(dut.clk, 8)
    dut.rst.value = 0
    for number in range(2):
        PacketMonitor(dut, f"tx{number}_", dut.clk, frames[number].append)
    await ClockCycles(dut.clk, 64)
    source.put(subn_get(NodeInfo))
    await ClockCycles(dut.clk, 400)
    replies = [Packet(max((each.data for each in sent), key=len)) for sent in frames]
    assert [each.attribute(NodeInfo).node_guid for each in replies] == GUIDS
