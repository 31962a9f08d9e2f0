"""cocotb verification IP for InfiniBand endpoints.

The names below are the public interface; the modules behind them may change.
"""

from cocotbext.ib.drivers.stream import PacketMonitor, PacketSink, PacketSource
from cocotbext.ib.fabric.partner import FabricPartner
from cocotbext.ib.fabric.rtl import RtlFabric
from cocotbext.ib.partner import LinkPartner
from cocotbext.ib.sim.runner import Run, SimulationError, simulate
from ibgold.dut.exact import ExactScoreboard
from ibgold.dut.scoreboard import Mismatch, Scoreboard
from ibgold.signals.stream import Frame, StreamError

__all__ = [
    "ExactScoreboard",
    "FabricPartner",
    "Frame",
    "LinkPartner",
    "Mismatch",
    "PacketMonitor",
    "PacketSink",
    "PacketSource",
    "RtlFabric",
    "Run",
    "Scoreboard",
    "SimulationError",
    "StreamError",
    "simulate",
]
