"""What is known of one direction of a connection."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from ibgold.check.finding import Finding
from ibgold.check.record import Record
from ibgold.check.transport.packet import ConnectedPacket, Place
from ibgold.wire.opcodes import Operation
from ibgold.wire.psn import MTUS, packet_count

MOST_REMEMBERED = 1024  # request packets of all connections; at times, twice as many
MOST_READS = MOST_GAPS = 32  # of one direction
MOST_NAKS = 8
FAR = 1 << 16  # PSNs; no loss that a connection survives is this long


class History:
    """The last request packets of all flows, to which a retry or a response is compared."""

    __slots__ = ("flows", "older", "recent")

    def __init__(self) -> None:
        self.recent: dict[int, Place] = {}  # by a flow's `base` and a PSN
        self.older: dict[int, Place] = {}
        self.flows = 0  # that it has served

    def age(self) -> None:
        self.older, self.recent = self.recent, {}


class Transfer(NamedTuple):
    """A Read, or the start of a Write: the packet that says how long the message is."""

    psn: int
    length: int
    packet: ConnectedPacket
    is_whole: bool = True  # and not perhaps the rest of a Read that is asked for again

    def end(self, mtu: int) -> int:
        """The PSN behind it."""
        return self.psn + packet_count(self.length, mtu)


class Nak(NamedTuple):
    psn: int
    record: Record
    finding: Finding
    summary: str
    times: int = 1
    is_obeyed: bool = False  # the requester has gone back since


@dataclass
class Retry:
    """The packet to which the requester last went back."""

    psn: int
    packet: ConnectedPacket
    tries: int
    asks: bool  # any of the packets since has asked for an ACK
    since: int  # the number of the packet in which it first went back to this PSN
    needless: int  # the tries that came after an ACK for it


@dataclass
class Handshake:
    """What the CM has said of a connection."""

    client: tuple[int, int | None]  # each an address, and a QP number if it is known
    server: tuple[int, int | None]
    service: str
    service_id: int | None
    record: Record
    state: str = "requested"
    ending: str = ""


@dataclass(eq=False, slots=True)
class Flow:
    """The requests that go to one queue pair. Its PSNs are unwrapped, so they compare plainly."""

    source: int
    destination: int
    qp: int | None  # None while only the responses show
    history: History
    reverse: "Flow | None" = None  # whose packets answer these requests
    handshake: Handshake | None = None
    base: int = 0  # added to a PSN, it gives a key that no other flow has
    is_stated: bool = False  # the CM or the bench gave its first PSN and its `reverse`
    service: str = "RC"
    mtu: int = 0  # 0 while unknown
    mtu_source: str = ""

    last: Place | None = None  # its last request
    is_active: bool = False  # something shows that these are no mere test packets
    first_psn: int = 0
    next_psn: int = 0
    slack: int = 0  # the PSNs that the last Read may also have taken, while the MTU is unknown
    last_psn: int = 0
    acknowledged: int = 0  # the first PSN that no response has covered
    is_in_step: bool = False  # `unfinished` is known, since no packet is missing before the next
    unfinished: Operation | None = None  # the message that has had no Last
    takes_whole_send: bool = False  # a Send Only with the next PSN would have nothing to tell
    write: Transfer | None = None
    reads: deque[Transfer] = field(default_factory=lambda: deque(maxlen=MOST_READS))
    atomic_results: dict[int, ConnectedPacket] = field(default_factory=dict)
    gaps: list[range] = field(default_factory=list)
    naks: list[Nak] = field(default_factory=list)  # those from which it has not recovered
    retry: Retry | None = None
    stray: ConnectedPacket | None = None  # a response to a request that has not shown
    last_response: Record | None = None
    may_be_new: bool = False  # it went back after a long pause, as a restarted QP does
    blamed: set[str] = field(default_factory=set)  # the rules that it has broken
    ending: str = ""

    messages: Counter[Operation] = field(default_factory=Counter)
    whole_sends: int = 0  # those that the quick path counted
    size: int = 0  # in bytes
    resent: int = 0
    lost: int = 0  # on UC
    uncaptured: int = 0  # they were acknowledged, and the capture lacks them
    nak_count: int = 0

    def __post_init__(self) -> None:
        self.history.flows += 1
        self.base = self.history.flows << 44

    @property
    def largest_payload(self) -> int:
        return self.mtu or MTUS[-1]

    @property
    def has_started(self) -> bool:
        """Whether its PSNs are known."""
        return bool(self.last or self.is_stated or self.last_response)

    def start_at(self, psn: int) -> None:
        self.first_psn = self.next_psn = self.acknowledged = psn
        self.last_psn = psn - 1

    def remember(self, psn: int, place: Place) -> None:
        recent = self.history.recent
        recent[self.base + psn] = place
        if len(recent) >= MOST_REMEMBERED:
            self.history.age()

    def sent_with(self, psn: int) -> ConnectedPacket | None:
        """The request that had this PSN, if it is remembered."""
        place = self.history.recent.get(self.base + psn) or self.history.older.get(self.base + psn)
        return ConnectedPacket(*place) if place else None

    def reads_at(self, psn: int) -> list[Transfer]:
        """Those whose response may have a packet with this PSN, the newest first."""
        mtu = self.mtu or MTUS[0]
        return [it for it in reversed(self.reads) if it.psn <= psn and psn < it.end(mtu)]
