"""What a program posts to a queue pair, and what it gets back."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from ibgold.wire.opcodes import Operation


class QPState(Enum):
    INIT = auto()  # it has no peer yet
    RTR = auto()  # ready to receive: it has answered a REQ, and waits for the RTU
    RTS = auto()  # ready to send
    ERROR = auto()


class WorkStatus(Enum):
    """The names are those of the verbs."""

    SUCCESS = auto()
    WR_FLUSH_ERR = auto()  # the queue pair failed or was closed before its turn
    BAD_RESP_ERR = auto()
    REM_INV_REQ_ERR = auto()
    REM_ACCESS_ERR = auto()
    REM_OP_ERR = auto()
    RETRY_EXC_ERR = auto()
    RNR_RETRY_EXC_ERR = auto()


@dataclass(eq=False)
class WorkRequest:
    """`status` is None until it completes. A Read then has `data`, and an atomic its `original`."""

    operation: Operation
    data: bytes = field(default=b"", repr=False)
    address: int = 0
    r_key: int = 0
    length: int = 0
    immediate: int | None = None
    swap_or_add: int = 0
    compare: int = 0
    status: WorkStatus | None = None
    original: int | None = None


class Received(NamedTuple):
    """A Send that has arrived, or the immediate data of a Write, which leaves `data` empty."""

    data: bytes
    immediate: int | None
    source: int | str  # a LID or an IP address
    source_qpn: int
