"""The cocotb test that `RtlFabric` runs: the simulator's end of the cable."""

import contextlib
import os
import socket
from typing import Any

import cocotb
from cocotb.triggers import Timer

from cocotbext.ib.backend import running_config
from cocotbext.ib.fabric.partner import PinCable
from cocotbext.ib.fabric.rtl import HEARTBEAT, SOCKET_VARIABLE, Channel

_HEARTBEAT_CLOCKS = 1000


@cocotb.test()
async def cable(dut: Any) -> None:
    connected = socket.socket(socket.AF_UNIX)
    connected.connect(f"\0{os.environ[SOCKET_VARIABLE]}")
    with contextlib.closing(Channel(connected)) as channel, contextlib.suppress(EOFError):
        ports = running_config().dut
        pins = PinCable(dut, ports)
        # Training with the real timers can take longer than the other end waits for a message.
        beating = cocotb.start_soon(
            _beat(channel, round(_HEARTBEAT_CLOCKS * 1000 / ports.clock.mhz))
        )
        link = await pins.open()
        beating.cancel()
        channel.send(link)
        while True:
            channel.send(await pins.carry(channel.receive()))


async def _beat(channel: Channel, nanoseconds: int) -> None:
    while True:
        await Timer(nanoseconds, "ns")
        channel.send(HEARTBEAT)
