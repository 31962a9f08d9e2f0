"""A cocotb test to copy from: the packets of the FPGA case, then a bring-up."""

from pathlib import Path
from typing import Any

import cocotb

from cocotbext.ib import LinkPartner
from ibgold import read_packets


@cocotb.test()
async def link_comes_up(dut: Any) -> None:
    strange, get_node_info = read_packets(Path(__file__).with_name("requests.hex"))
    async with LinkPartner(dut, exact=True) as link:
        link.send(strange, strange, strange, get_node_info)
        await link.bring_up()
