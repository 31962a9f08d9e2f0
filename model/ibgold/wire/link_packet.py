"""The flow-control packet, the only kind of link packet."""

from enum import IntEnum
from typing import Self

from ibgold.wire.crc import VCRC_SIZE, lpcrc
from ibgold.wire.layout import Layout, named, octets, titles, uint
from ibgold.wire.lazy import lazy

BLOCK_SIZE = 64
CREDIT_MODULUS = 4096


class Op(IntEnum):
    NORMAL = 0  # from a port that is Armed or Active
    INIT = 1


def blocks(size: int) -> int:
    """The 64-byte blocks of credit that a packet of `size` bytes, LRH to VCRC, takes."""
    return -(-size // BLOCK_SIZE)


class FlowControl(Layout, size=6, title="Link packet"):
    """Blocks sent so far (FCTBS) and the credit limit (FCCL) of one VL."""

    op: int = uint("Op", 0, 4, named({op: name.lower() for op, name in titles(Op).items()}))
    fctbs: int = uint("FCTBS", 4, 12)
    vl: int = uint("VL", 16, 4)
    fccl: int = uint("FCCL", 20, 12)
    lpcrc: bytes = octets("LPCRC", 32, 16)


class LinkPacket(bytes):
    """Any bytes that came between a link packet's delimiters."""

    SIZE = FlowControl.SIZE

    @classmethod
    def build(cls, *, vl: int = 0, fctbs: int = 0, fccl: int = 0, op: int = Op.NORMAL) -> Self:
        covered = FlowControl(op=op, fctbs=fctbs, vl=vl, fccl=fccl).pack()[:-VCRC_SIZE]
        return cls(covered + lpcrc(covered))

    @lazy
    def fields(self) -> FlowControl | None:
        """None unless the size is right."""
        return FlowControl.unpack(self) if len(self) == self.SIZE else None

    def __str__(self) -> str:
        if not (fields := self.fields):
            return f"link packet of {len(self)} bytes"
        return (
            f"link packet (Op {fields.op}, VL{fields.vl}, FCTBS {fields.fctbs}, FCCL {fields.fccl})"
        )

    def __repr__(self) -> str:
        return f"<{self}>"
