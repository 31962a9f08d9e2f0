"""Requests that wait for an answer. One that is sent again shows that its sender got none."""

from collections.abc import Hashable, Iterator
from typing import Generic, NamedTuple, TypeVar

from ibgold.check.record import Record
from ibgold.mad.packet import Packet

K = TypeVar("K", bound=Hashable)

MOST_OPEN = 4096  # beyond this, the one that was sent longest ago is forgotten


class Waiting(NamedTuple):
    record: Record  # of its first try
    packet: Packet
    tries: int


class Retries(Generic[K]):
    def __init__(self) -> None:
        self._open: dict[K, Waiting] = {}

    def sent(self, key: K, record: Record, packet: Packet) -> None:
        earlier = self._open.pop(key, None)
        is_again = earlier and earlier.packet.payload == packet.payload
        first = earlier if earlier and is_again else Waiting(record, packet, 0)
        self._open[key] = first._replace(tries=first.tries + 1)
        if len(self._open) > MOST_OPEN:
            del self._open[next(iter(self._open))]

    def answered(self, key: K) -> Packet | None:
        """Gives the request, if it was seen."""
        waiting = self._open.pop(key, None)
        return waiting.packet if waiting else None

    def repeated(self) -> Iterator[Waiting]:
        return (each for each in self._open.values() if each.tries > 1)
