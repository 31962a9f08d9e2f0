"""cocotb verification IP for InfiniBand endpoints.

The names below are the public interface; the modules behind them may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cocotbext.ib.drivers.stream import PacketMonitor, PacketSink, PacketSource
from cocotbext.ib.partner import LinkPartner
from cocotbext.ib.sim.runner import Run, SimulationError, simulate
from ibgold.config.dut import Stream
from ibgold.dut.exact import ExactScoreboard
from ibgold.dut.scoreboard import Mismatch, Scoreboard
from ibgold.signals.stream import Frame, StreamError

if TYPE_CHECKING:
    from cocotbext.ib.fabric.partner import FabricPartner
    from cocotbext.ib.fabric.rtl import RtlFabric
else:
    # Every simulator imports this package, and few need the fabric, which is slow to load.
    def __getattr__(name):
        modules = {"FabricPartner": "partner", "RtlFabric": "rtl"}
        if name not in modules:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.fabric.{modules[name]}"), name)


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
    "Stream",
    "StreamError",
    "simulate",
]
