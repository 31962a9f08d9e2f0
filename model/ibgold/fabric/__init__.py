"""Real OpenSM and the diagnostic tools, on a simulated cable.

The names below are the public interface; the modules behind them may change.
"""

from ibgold.fabric.errors import FabricError
from ibgold.fabric.fabric import Fabric
from ibgold.fabric.opensm import OpenSM

__all__ = ["Fabric", "FabricError", "OpenSM"]
