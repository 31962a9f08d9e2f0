"""An RC or UC packet in a record, and the findings that point into it."""

import struct

from ibgold.check.finding import Finding, finding
from ibgold.check.record import Record
from ibgold.check.rule import Rule
from ibgold.wire.headers import BTH
from ibgold.wire.opcodes import MEANINGS, OPCODE_NAMES
from ibgold.wire.psn import PSN_MASK

# OpCode, the byte with PadCnt and TVer, the word with DestQP, and the word with AckReq and PSN.
read_bth = struct.Struct(">BB2xII").unpack_from
_read_reth = struct.Struct(">QII").unpack_from
_BTH_SIZE = BTH.SIZE

Place = tuple[Record, int, int]  # with the bytes at which its BTH and its ICRC start


class ConnectedPacket:
    """It reads only the fields that are asked for, since nearly every packet comes here."""

    __slots__ = (
        "ack_req",
        "at",
        "end",
        "flags",
        "meaning",
        "opcode",
        "payload_at",
        "place",
        "psn",
        "record",
        "size",
    )

    def __init__(self, record: Record, at: int, end: int) -> None:
        self.record, self.at, self.end = self.place = record, at, end
        self.opcode, self.flags, _, word = read_bth(record.data, at)
        self.meaning = MEANINGS[self.opcode]
        self.psn: int = word & PSN_MASK
        self.ack_req: int = word >> 31
        self.payload_at = at + _BTH_SIZE + self.meaning.headers_size
        self.size: int = end - self.payload_at - (self.flags >> 4 & 3)  # below 0 if it is too short

    def __str__(self) -> str:
        return OPCODE_NAMES[self.opcode][3:]

    @property
    def where(self) -> str:
        return f"packet {self.record.number}"

    @property
    def headers(self) -> bytes:
        """The extended ones."""
        return self.record.data[self.at + _BTH_SIZE : self.payload_at]

    @property
    def payload(self) -> bytes:
        return self.record.data[self.payload_at : self.payload_at + self.size]

    @property
    def reth(self) -> tuple[int, int, int]:
        """VA, R_Key and DMALen. An AtomicETH starts with the first two."""
        return _read_reth(self.record.data, self.at + _BTH_SIZE)

    @property
    def syndrome(self) -> int:
        return self.record.data[self.at + _BTH_SIZE]

    def about_bth(
        self, rule: Rule, name: str, message: str, expected: object = "", cause: str | None = None
    ) -> Finding:
        """A finding that points at one field of the BTH."""
        field = BTH.FIELDS[name]
        actual = self if name == "opcode" else field.read(self.record.data[self.at :])
        return finding(
            rule,
            message,
            at=self.at + field.span.start,
            size=field.span.stop - field.span.start,
            expected=str(expected),
            actual=str(actual) if expected != "" else "",
            cause=cause,
        )

    def about_header(
        self, rule: Rule, size: int, message: str, cause: str | None = None
    ) -> Finding:
        """A finding that points at the first bytes of the extended headers."""
        return finding(rule, message, at=self.at + _BTH_SIZE, size=size, cause=cause)

    def about_size(self, rule: Rule, expected: object, reason: str) -> Finding:
        message = f"This {self} carries {self.size} bytes, and should carry {expected}: {reason}."
        return finding(rule, message, at=self.at, expected=str(expected), actual=str(self.size))
