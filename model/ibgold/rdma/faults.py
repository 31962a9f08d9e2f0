"""A lossy cable and a moody responder, both driven by one seed."""

import random
from dataclasses import dataclass

from ibgold.rdma.packet import TransportPacket
from ibgold.wire.transport import NAK_SEQUENCE_ERROR, RNR_NAK


@dataclass(kw_only=True)
class Faults:
    """Each is a probability. The first three befall a packet in either direction.

    `reorder` holds a packet back until the next has passed. `nak` answers a right request with a
    sequence error, as if it had been lost, and `rnr` with an RNR NAK, if it needs a buffer.
    """

    seed: int = 0
    lose: float = 0
    duplicate: float = 0
    reorder: float = 0
    nak: float = 0
    rnr: float = 0

    def __post_init__(self) -> None:
        for name in ("lose", "duplicate", "reorder", "nak", "rnr"):
            if not 0 <= (value := getattr(self, name)) <= 1:
                raise ValueError(f"{name} is a probability from 0 to 1, not {value}")
        self.lost = 0  # packets
        self._random = random.Random(self.seed).random
        self._held: dict[bool, list[TransportPacket]] = {}

    def cross(self, packet: TransportPacket, *, inbound: bool) -> list[TransportPacket]:
        """What comes out of the cable when this packet goes in. It may change in any release."""
        if self._happens(self.lose):
            self.lost += 1
            return []
        packets = [packet] * (1 + self._happens(self.duplicate))
        if inbound not in self._held and self._happens(self.reorder):
            self._held[inbound] = packets
            return []
        return packets + self._held.pop(inbound, [])

    def pretend(self, packet: TransportPacket, needs_buffer: bool) -> int | None:
        """The syndrome with which to turn a right request down. It may change in any release."""
        if needs_buffer and self._happens(self.rnr):
            return RNR_NAK
        return NAK_SEQUENCE_ERROR if self._happens(self.nak) else None

    def _happens(self, probability: float) -> bool:
        return bool(probability) and self._random() < probability
