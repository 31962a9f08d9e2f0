"""cocotb verification IP for InfiniBand endpoints.

The names below are the public interface; the modules behind them may change.
"""

from cocotbext.ib.partner import LinkPartner
from cocotbext.ib.runner import Run, SimulationError, simulate
from cocotbext.ib.scoreboard import Mismatch, Scoreboard
from cocotbext.ib.stream import Frame, PacketMonitor, PacketSource, StreamError

__all__ = [
    "Frame",
    "LinkPartner",
    "Mismatch",
    "PacketMonitor",
    "PacketSource",
    "Run",
    "Scoreboard",
    "SimulationError",
    "StreamError",
    "simulate",
]
