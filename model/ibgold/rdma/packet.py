"""A packet as the transport sees it, whichever link carries it."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from ibgold.wire.headers import BTH, DETH, UD_SEND_ONLY
from ibgold.wire.layout import Layout
from ibgold.wire.opcodes import MEANINGS, OPCODE_NAMES, UD_OPCODES, Meaning
from ibgold.wire.transport import BY_TITLE

H = TypeVar("H", bound=Layout)


class DroppedError(Exception):
    """The host cannot take a packet. The text says why, as in "its ICRC is wrong"."""


@dataclass(frozen=True)
class TransportPacket:
    """`peer` is where it comes from or goes to: a LID, or a GID that holds an IP address."""

    peer: int
    bth: BTH
    headers: tuple[Layout, ...] = ()
    payload: bytes = b""

    @classmethod
    def unpack(cls, peer: int, data: bytes) -> Self:
        """`data` runs from the BTH to the pad. Raises DroppedError."""
        bth = BTH.unpack(data)
        if bth.tver:
            raise DroppedError(f"its TVer is {bth.tver}")
        if bth.opcode not in MEANINGS:
            raise DroppedError(f"its OpCode 0x{bth.opcode:02X} is unknown")
        kinds: list[type[Layout]] = [DETH] * (bth.opcode in UD_OPCODES)
        at, headers, end = BTH.SIZE, [], len(data) - bth.pad_cnt
        for kind in (*kinds, *(BY_TITLE[title] for title in MEANINGS[bth.opcode].headers)):
            if at + kind.SIZE > end:
                raise DroppedError(f"it is too short for its {kind.TITLE}")
            headers.append(kind.unpack(data, at))
            at += kind.SIZE
        return cls(peer, bth, tuple(headers), data[at:end])

    @classmethod
    def datagram(cls, peer: int, qpn: int, deth: DETH, payload: bytes, **fields: Any) -> Self:
        return cls(peer, BTH(opcode=UD_SEND_ONLY, dest_qp=qpn, **fields), (deth,), payload)

    def pack(self) -> bytes:
        pad = -len(self.payload) % 4
        headers = self.bth.replace(pad_cnt=pad), *self.headers
        return b"".join(each.pack() for each in headers) + self.payload + bytes(pad)

    @property
    def meaning(self) -> Meaning:
        return MEANINGS[self.bth.opcode]

    def header(self, kind: type[H]) -> H | None:
        return next((each for each in self.headers if isinstance(each, kind)), None)

    def edit(self, **fields: Any) -> Self:
        """A copy with these fields of the BTH changed."""
        return replace(self, bth=self.bth.replace(**fields))

    def __str__(self) -> str:
        return f"{OPCODE_NAMES[self.bth.opcode]} with PSN {self.bth.psn}"
