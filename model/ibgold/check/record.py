"""What goes into the checker: a packet, and where it came from."""

from dataclasses import dataclass
from enum import Enum, auto

from ibgold.check.finding import Finding

HOST, DEVICE = 0, 1  # the sides of a cable, where it is known which is which


class Form(Enum):
    """What a record's bytes are."""

    PACKET = auto()  # LRH to VCRC, or a link packet
    MAD = auto()  # the same, but the reader made up its CRCs, and maybe all around its MAD
    ROCE = auto()  # an Ethernet frame or an IP packet that holds RoCE
    SRP = auto()  # the payload of an SRP_CMD, alone


@dataclass(frozen=True, slots=True)
class Tap:
    """The point at which a capture took its packets."""

    side: int | None = None  # the same for all that go one way, if the capture tells them apart
    form: Form = Form.PACKET
    sees_all: bool = False  # it misses nothing, in either direction
    is_simulated: bool = False  # so its timers may be scaled
    is_bench: bool = False  # ibgold played the host, and broke rules on purpose
    counts: str = "sample"  # what a record's `sample` is

    @property
    def is_stimulus(self) -> bool:
        return self.is_bench and self.side == HOST


@dataclass(slots=True)
class Record:
    """One packet, and where it came from. Readers fill it in, and the checker only reads it.

    A record with no number is no packet: it only gives its remarks a place.
    """

    data: bytes
    file: str = ""
    number: int = 1  # in its file, from 1 as in Wireshark
    time: int | None = None  # in ns, where the capture has times
    tap: Tap = Tap()
    line: int | None = None
    sample: int | None = None  # in a logic analyser's export
    link_packet: bool = False
    abridged_at: int | None = None  # the reader made up the bytes from here on
    cut_off: bool = False  # the capture lacks the packet's start or its end
    bad: bool = False  # it ended in EBP
    is_inexact: bool = False  # nothing but PktLen said where in its last word it ends
    after_gap: bool = False  # what came just before it is unknown, and may have been a reset
    remarks: tuple[Finding, ...] = ()  # the reader's own findings

    @property
    def is_data_packet(self) -> bool:
        """Whether it is a whole InfiniBand data packet, right or wrong."""
        is_whole = bool(self.number) and not (self.link_packet or self.cut_off)
        return is_whole and self.tap.form in (Form.PACKET, Form.MAD)


Found = tuple[Record, Finding]
