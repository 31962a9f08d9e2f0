"""A cocotb bench from the driver and the monitor alone. Run it with `python bench.py`."""

from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.queue import Queue
from cocotb.triggers import ClockCycles, with_timeout

from cocotbext.ib import Frame, PacketMonitor, PacketSource, Stream, simulate
from ibgold import NodeInfo, Packet, check_packet, subn_get

RX = Stream(data="RxD_i", valid="RxVld_i", first="RxSof_i", last="RxEof_i", first_byte="msb")
TX = Stream(data="TxD_o", valid="TxVld_o", last="TxEof_o", first_byte="msb")


@cocotb.test()
async def node_info_comes_back(dut: Any) -> None:
    Clock(dut.CLK, 8, "ns").start()
    source = PacketSource(dut, RX, dut.CLK)
    dut.RST_N.value = 0
    await ClockCycles(dut.CLK, 4)
    dut.RST_N.value = 1

    frames: Queue[Frame] = Queue()
    PacketMonitor(dut, TX, dut.CLK, frames.put_nowait)
    source.put(subn_get(NodeInfo))
    reply = Packet((await with_timeout(frames.get(), 10, "us")).data)
    assert [each.rule for each in check_packet(reply)] == []
    assert reply.attribute(NodeInfo).node_guid == 0x0200_0000_0000_0016


if __name__ == "__main__":
    simulate("ibgold.toml", [__file__], build_dir="build")
