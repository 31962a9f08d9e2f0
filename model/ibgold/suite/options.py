"""The features that a device may leave out as a whole."""

from enum import Enum
from typing import NamedTuple


class Absence(NamedTuple):
    reason: str  # how the device showed it
    loss: str  # what its user then cannot do
    is_declared: bool  # PortInfo says so, and a manager does not ask for it


class Option(Enum):
    M_KEY = Absence(
        "it does not store an M_Key",
        "Any host on the fabric can reconfigure this port, even if OpenSM is given an m_key.",
        is_declared=False,
    )
    PARTITIONS = Absence(
        "it does not store a new P_Key",
        "The port cannot join a partition from OpenSM's partitions.conf.",
        is_declared=False,
    )
    LMC = Absence(
        "it does not store LMC",
        "With opensm --lmc, only the port's first LID works.",
        is_declared=False,
    )
    PMA = Absence(
        "it has no performance management agent",
        "perfquery and ibqueryerrors cannot read the port's counters.",
        is_declared=False,
    )
    TRAPS = Absence(
        "CapabilityMask does not claim traps",
        "The subnet manager is not told of bad keys.",
        is_declared=True,
    )
    TRAP_SUPPRESSION = Absence(
        "CapabilityMask does not claim multicast P_Key trap suppression",
        "A multicast from a limited member can raise traps.",
        is_declared=True,
    )
    GUID_INFO = Absence("GUIDCap is 0", "The port cannot have alias GUIDs.", is_declared=True)
    SL_MAPPING = Absence(
        "CapabilityMask does not claim SL mapping",
        "OpenSM cannot put an SL on a VL of its own.",
        is_declared=True,
    )
    ARBITRATION = Absence(
        "it has no arbitration table", "OpenSM cannot give a VL priority.", is_declared=True
    )
    LED_INFO = Absence(
        "CapabilityMask does not claim LedInfo",
        "A manager cannot light the port's LED.",
        is_declared=True,
    )
