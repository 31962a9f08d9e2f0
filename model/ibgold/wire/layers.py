"""Headers and records at their place in some bytes, and the plan of a whole packet."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ibgold.wire.crc import VCRC_SIZE
from ibgold.wire.dissect import Placed, place, place_bytes, tile
from ibgold.wire.layout import Field, Layout
from ibgold.wire.lazy import memoized


class Slot(NamedTuple):
    """A layer without its values."""

    at: int
    layout: type[Layout]
    title: str = ""
    room: int | None = None

    @property
    def end(self) -> int:
        size = self.layout.SIZE
        return self.at + (size if self.room is None else min(size, self.room))

    def places(self) -> Iterator[Placed]:
        end = 8 * self.end
        for placed in place(self.layout, self.at):
            if placed.field.end <= end:
                yield Placed(self.title, placed.name, placed.field) if self.title else placed


class Layer(NamedTuple):
    at: int
    header: Layout
    title: str = ""  # where two layers have the same layout
    room: int | None = None  # in bytes, where the sender uses a shorter form of the layout

    @property
    def slot(self) -> Slot:
        return Slot(self.at, type(self.header), self.title, self.room)

    @property
    def end(self) -> int:
        return self.slot.end


def place_layers(layers: Iterable[Layer], stop: int) -> Iterator[Placed]:
    """The layers' fields, and then as plain data whatever lies between them and `stop`."""
    return _place_slots([layer.slot for layer in layers], stop)


class Plan(NamedTuple):
    """Where each part of a data packet lies. Many packets have the same plan."""

    lower: tuple[tuple[int, type[Layout]], ...]  # the headers, a MAD and its attribute
    upper: tuple[Slot, ...]  # what RMPP, the SA or SRP put in the payload
    payload_at: int
    pad_at: int
    icrc_at: int
    vcrc_at: int
    size: int

    def places(self) -> Iterator[Placed]:
        """The fields, outermost first."""
        size, end = self.size, self.vcrc_at + VCRC_SIZE
        payload_end = min(self.pad_at, size)
        yield from place_bytes("Payload", self.payload_at, payload_end)
        for at, layout in self.lower:
            yield from place(layout, at)
        if self.upper:
            yield from _place_slots(self.upper, max(self.payload_at, payload_end))
        yield from place_bytes("Pad", self.pad_at, min(self.icrc_at, size))
        yield from place_bytes("ICRC", self.icrc_at, min(self.vcrc_at, size))
        yield from place_bytes("VCRC", self.vcrc_at, min(end, size))
        yield from place_bytes("Surplus", end, size)


@memoized(1024)
def tiles_of(plan: Plan) -> tuple[Placed, ...]:
    return tuple(tile(plan.places(), plan.size))


@memoized(1024)
def fields_by_name(plan: Plan) -> dict[str, Field]:
    """Where two layers share a name, it means the outer one's field."""
    return {placed.name: placed.field for placed in reversed(list(plan.places()))}


def _place_slots(slots: Iterable[Slot], stop: int) -> Iterator[Placed]:
    end = 0
    for slot in slots:
        yield from slot.places()
        end = max(end, slot.end)
    yield from place_bytes("Data", end, stop)
