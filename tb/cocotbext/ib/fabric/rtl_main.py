"""The cocotb test that `RtlFabric` runs: the simulator's end of the cable."""

import contextlib
import os
import socket
from typing import Any

import cocotb

from cocotbext.ib.backend import running_config
from cocotbext.ib.fabric.partner import PinCable
from cocotbext.ib.fabric.rtl import SOCKET_VARIABLE, Channel


@cocotb.test()
async def cable(dut: Any) -> None:
    pins = PinCable(dut, running_config().dut)
    link = await pins.open()
    connected = socket.socket(socket.AF_UNIX)
    connected.connect(f"\0{os.environ[SOCKET_VARIABLE]}")
    with contextlib.closing(Channel(connected)) as channel, contextlib.suppress(EOFError):
        channel.send(link)
        while True:
            channel.send(await pins.carry(channel.receive()))
