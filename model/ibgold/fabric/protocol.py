"""The datagrams that libumad2sim exchanges with its server."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from ibgold.mad.datagram import MAD_SIZE, MadHeader

TIMED_OUT = 110  # ETIMEDOUT

_MAGIC = 0xDEADBEEF
_CONTROL = struct.Struct("=IIII64s")
_MESSAGE = struct.Struct(f">H2xH2xIII4xQ{MAD_SIZE}s")


class Kind(IntEnum):
    ERROR = 0
    CONNECT = 1
    DISCONNECT = 2
    GET_VENDOR = 4
    GET_NODE_INFO = 7
    GET_PORT_INFO = 8
    SET_IS_SM = 9
    GET_P_KEYS = 10


@dataclass(frozen=True)
class Control:
    """A request about the client or its port, and likewise the answer."""

    client: int
    kind: int
    data: bytes = b""

    @classmethod
    def unpack(cls, datagram: bytes) -> Self:
        _check_size(datagram, _CONTROL)
        magic, client, kind, size, data = _CONTROL.unpack(datagram)
        if magic != _MAGIC:
            raise ValueError(f"its magic number is {magic:#x}, not {_MAGIC:#x}")
        return cls(client, kind, data[:size])

    def pack(self) -> bytes:
        return _CONTROL.pack(_MAGIC, self.client, self.kind, len(self.data), self.data)


@dataclass(frozen=True)
class Message:
    """A MAD with its addresses. No P_Key, Q_Key, SL or timeout crosses the socket."""

    dlid: int
    slid: int
    dest_qp: int
    src_qp: int
    mad: bytes
    errno: int = 0

    @classmethod
    def unpack(cls, datagram: bytes) -> Self:
        _check_size(datagram, _MESSAGE)
        dlid, slid, dest_qp, src_qp, errno, size, mad = _MESSAGE.unpack(datagram)
        if size < MadHeader.SIZE:
            raise ValueError(f"its MAD has {size} bytes, too few for a header")
        if dest_qp >> 24:
            raise ValueError(f"{dest_qp:#x} is not a QP number")
        return cls(dlid, slid, dest_qp, src_qp, mad[:size].ljust(MAD_SIZE, b"\0"), errno)

    def pack(self) -> bytes:
        addresses = self.dlid, self.slid, self.dest_qp, self.src_qp
        return _MESSAGE.pack(*addresses, self.errno, MAD_SIZE, self.mad)


def _check_size(datagram: bytes, layout: struct.Struct) -> None:
    if len(datagram) != layout.size:
        raise ValueError(f"it has {len(datagram)} bytes, not {layout.size}")
