"""The RC, UC and UD opcodes, and the extended headers that each puts behind the BTH or DETH."""

from enum import Enum
from typing import NamedTuple

RC_SEND_FIRST = 0x00
RC_SEND_ONLY = 0x04
RC_RDMA_READ_REQUEST = 0x0C
RC_ACKNOWLEDGE = 0x11
UC_OPCODES = range(0x20, 0x40)
UD_OPCODES = range(0x60, 0x80)

_UC, _UD = UC_OPCODES.start, UD_OPCODES.start
# By the low five bits of the OpCode. The top three give the service.
_OPERATIONS: dict[int, tuple[str, tuple[str, ...]]] = {
    0x00: ("Send First", ()),
    0x01: ("Send Middle", ()),
    0x02: ("Send Last", ()),
    0x03: ("Send Last with Immediate", ("ImmDt",)),
    0x04: ("Send Only", ()),
    0x05: ("Send Only with Immediate", ("ImmDt",)),
    0x06: ("RDMA Write First", ("RETH",)),
    0x07: ("RDMA Write Middle", ()),
    0x08: ("RDMA Write Last", ()),
    0x09: ("RDMA Write Last with Immediate", ("ImmDt",)),
    0x0A: ("RDMA Write Only", ("RETH",)),
    0x0B: ("RDMA Write Only with Immediate", ("RETH", "ImmDt")),
    0x0C: ("RDMA Read Request", ("RETH",)),
    0x0D: ("RDMA Read Response First", ("AETH",)),
    0x0E: ("RDMA Read Response Middle", ()),
    0x0F: ("RDMA Read Response Last", ("AETH",)),
    0x10: ("RDMA Read Response Only", ("AETH",)),
    0x11: ("Acknowledge", ("AETH",)),
    0x12: ("Atomic Acknowledge", ("AETH", "AtomicAckETH")),
    0x13: ("Compare Swap", ("AtomicETH",)),
    0x14: ("Fetch Add", ("AtomicETH",)),
    0x16: ("Send Last with Invalidate", ("IETH",)),
    0x17: ("Send Only with Invalidate", ("IETH",)),
}
_SERVICES = {
    **dict.fromkeys(_OPERATIONS, "RC"),
    **dict.fromkeys(range(_UC, _UC + RC_RDMA_READ_REQUEST), "UC"),
    **dict.fromkeys((_UD + 0x04, _UD + 0x05), "UD"),
}
OPCODE_NAMES = {
    opcode: f"{service} {_OPERATIONS[opcode & 0x1F][0]}" for opcode, service in _SERVICES.items()
}
EXTENDED_HEADERS = {
    opcode: headers for opcode in _SERVICES if (headers := _OPERATIONS[opcode & 0x1F][1])
}


class Operation(Enum):
    SEND = "Send"
    WRITE = "Write"
    READ = "Read"
    COMPARE_SWAP = "Compare Swap"
    FETCH_ADD = "Fetch Add"
    READ_RESPONSE = "Read Response"
    ACKNOWLEDGE = "Acknowledge"
    ATOMIC_ACKNOWLEDGE = "Atomic Acknowledge"

    __hash__ = object.__hash__  # that of Enum is slow


ATOMICS = (Operation.COMPARE_SWAP, Operation.FETCH_ADD)
RESPONSES = (Operation.READ_RESPONSE, Operation.ACKNOWLEDGE, Operation.ATOMIC_ACKNOWLEDGE)
WITH_PAYLOAD = (Operation.SEND, Operation.WRITE, Operation.READ_RESPONSE)


class Meaning(NamedTuple):
    """What an OpCode says. A packet that is a whole message is both its first and its last."""

    service: str
    operation: Operation
    is_first: bool
    is_last: bool
    headers: tuple[str, ...]  # the extended ones
    headers_size: int


_HEADER_SIZES = {"RETH": 16, "AETH": 4, "AtomicETH": 28, "AtomicAckETH": 8, "ImmDt": 4, "IETH": 4}


def _meaning(opcode: int) -> Meaning:
    name, headers = _OPERATIONS[opcode & 0x1F]
    named = [each for each in Operation if name.removeprefix("RDMA ").startswith(each.value)]
    is_first = not ("Middle" in name or "Last" in name)
    is_last = not ("Middle" in name or "First" in name)
    size = sum(_HEADER_SIZES[each] for each in headers)
    return Meaning(_SERVICES[opcode], named[-1], is_first, is_last, headers, size)


MEANINGS = {opcode: _meaning(opcode) for opcode in _SERVICES}
_OPCODES = {
    (*it[:4], "ImmDt" in it.headers): opcode
    for opcode, it in MEANINGS.items()
    if "IETH" not in it.headers
}


def opcode_of(
    operation: Operation,
    *,
    is_first: bool = True,
    is_last: bool = True,
    service: str = "RC",
    immediate: bool = False,
) -> int:
    """Only a last packet carries the `immediate` data."""
    return _OPCODES[service, operation, is_first, is_last, immediate and is_last]
