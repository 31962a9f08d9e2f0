"""Why an endpoint discards a packet."""

from enum import Enum


class Drop(Enum):
    """In the order of reporting. The reference RTL pulses ``stat_drop_<name>`` for each."""

    LINK_DOWN = "the port is Down"
    VCRC = "the VCRC is wrong"
    ICRC = "the ICRC is wrong"
    LVER = "LVer is not 0"
    LENGTH = "the size is impossible, or is not what PktLen says"
    DLID = "the DLID is not this port's"
    VL = "the VL is not open to it: data needs VL0 and an Armed or Active port, VL15 a unicast DLID"
    VL15_LNH = "it is on VL15, and LNH is not 2"
    NOT_SMP = "it is on VL15, but is not a well-formed SMP"
    ROUTE = "its directed route does not end here"
    METHOD = "its method is one that an SMA never answers"


class Dropped(Exception):  # noqa: N818 - a verdict on the packet, not an error of the model
    """The endpoint sent no reply. `drop` is None for a data packet that it accepted."""

    def __init__(self, drop: Drop | None) -> None:
        super().__init__(drop.value if drop else "it is data, which the link layer does not answer")
        self.drop = drop
