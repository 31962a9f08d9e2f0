"""Why an endpoint discards a packet."""

from enum import Enum


class Drop(Enum):
    """Why a packet from the cable is lost. The reference RTL pulses ``stat_drop_<name>``."""

    LINK_DOWN = "the port is Down, or waiting for its link to recover"
    BAD_END = "it ended in EBP"
    VCRC = "the VCRC is wrong"
    ICRC = "the ICRC is wrong"
    LPCRC = "the LPCRC is wrong"
    LVER = "LVer is not 0"
    OP = "its Op is not 0 or 1"
    LENGTH = "the size is impossible, or is not what PktLen says"
    DLID = "the DLID is not this port's"
    VL = "its VL is shut: data needs an operational VL and an Armed port, VL15 a unicast DLID"
    VL15_LNH = "it is on VL15, and LNH is not 2"
    NOT_SMP = "it is on VL15 or for QP0, but is not a well-formed SMP"
    ROUTE = "its directed route does not end here"
    METHOD = "its method is one that an SMA never answers"
    M_KEY = "its M_Key is wrong"
    RAW = "it is a raw packet, which no QP takes"
    P_KEY = "its P_Key matches none in the table"
    NOT_MAD = "it is for QP1, but is not a UD Send of 256 bytes"
    Q_KEY = "it is for QP1, and its Q_Key is not 0x80010000"
    VL15_FULL = "the SMA's queue is full"
    PMA_FULL = "the PMA's queue is full"
    OVERRUN = "it was sent without credit, and its VL's buffer is full"


class Refusal(Enum):
    """Why the user's packet is not sent. The reference RTL pulses ``stat_refuse_<name>``."""

    LENGTH = "its size is not what PktLen says; it should run from LRH to pad, with no CRC"
    RAW = "it is a raw packet"
    NOT_ACTIVE = "the port is not Active"
    VL = "its SL maps to no operational VL"
    MTU = "it is too long for NeighborMTU"


class Dropped(Exception):  # noqa: N818 - a verdict on the packet, not an error of the model
    """The endpoint sent no reply. `drop` is None for a packet that it accepted."""

    def __init__(self, drop: Drop | None) -> None:
        super().__init__(drop.value if drop else "it was accepted, and asks for no answer")
        self.drop = drop
