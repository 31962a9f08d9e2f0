"""The flow-control packet, the only kind of link packet."""

from typing import Self

from ibgold.wire.crc import VCRC_SIZE, lpcrc
from ibgold.wire.layout import Layout, named, octets, uint


class LinkPacket(Layout, size=6, title="Link packet"):
    """Blocks sent so far (FCTBS) and the credit limit (FCCL) of one VL."""

    op: int = uint("Op", 0, 4, named({0: "normal", 1: "init"}))
    fctbs: int = uint("FCTBS", 4, 12)
    vl: int = uint("VL", 16, 4)
    fccl: int = uint("FCCL", 20, 12)
    lpcrc: bytes = octets("LPCRC", 32, 16)

    def sealed(self) -> Self:
        """A copy with the right LPCRC."""
        return self.replace(lpcrc=lpcrc(self.pack()[:-VCRC_SIZE]))
