"""The attributes of a queue pair, which its requester and its responder share."""

from dataclasses import dataclass

from ibgold.rdma.packet import TransportPacket
from ibgold.wire.headers import BTH, DEFAULT_P_KEY
from ibgold.wire.layout import Layout
from ibgold.wire.psn import MTUS, PSN_MASK

FOREVER = 7  # as a count of RNR retries
SERVICES = ("RC", "UC", "UD")


@dataclass(kw_only=True)
class Settings:
    """Times are in ns."""

    service: str = "RC"
    mtu: int = 1024
    p_key: int = DEFAULT_P_KEY
    q_key: int = 0x0123_4567  # that of rdma_cm
    timeout: int = 200_000  # for an ACK, or for an answer from the CM
    retries: int = 7
    rnr_retries: int = FOREVER
    rnr_timer: int = 1  # the code in its own RNR NAKs; 1 is 10 us
    window: int = 32  # the PSNs that may wait for an ACK
    reads: int = 4  # the Reads and atomics that may wait for a response
    receive_buffers: int | None = None  # those that are posted; None for no limit
    receive_size: int | None = None  # of each
    peer: int = 0
    peer_qpn: int = 0

    def __post_init__(self) -> None:
        if self.service not in SERVICES:
            raise ValueError(f"service must be RC, UC or UD, not {self.service!r}")
        if self.mtu not in MTUS:
            raise ValueError(f"mtu must be 256, 512, 1024, 2048 or 4096, not {self.mtu}")
        ranges = {"retries": range(8), "rnr_retries": range(8), "rnr_timer": range(32)}
        ranges |= {"window": range(1, 1 << 22), "reads": range(1, 256)}
        ranges |= {"timeout": range(1, 1 << 43), "p_key": range(1 << 16), "q_key": range(1 << 32)}
        for name, allowed in ranges.items():
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be from {allowed[0]} to {allowed[-1]}, not {value}")

    def packet(
        self, opcode: int, psn: int, *headers: Layout, payload: bytes = b"", ack_req: bool = False
    ) -> TransportPacket:
        """One for the peer's queue pair. `psn` may be unwrapped."""
        bth = BTH(
            opcode=opcode,
            p_key=self.p_key,
            dest_qp=self.peer_qpn,
            ack_req=int(ack_req),
            psn=psn & PSN_MASK,
        )
        return TransportPacket(self.peer, bth, headers, payload)
