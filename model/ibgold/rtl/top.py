"""The ports and parameters of a top module or entity."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ibgold.signals.names import bits_of, split_slice


class Port(NamedTuple):
    """A port, or a member or a slice of one."""

    direction: str  # "input", "output" or "inout"
    width: int | None  # None where only the simulator can tell
    net: str  # what holds it: a whole port, or a member of an interface or a record
    low: int = 0  # the place of its lowest bit in `net`
    bounds: tuple[int, int] | None = None  # its left and right index
    has_members: bool = False

    def overlaps(self, other: "Port") -> bool:
        if self.net != other.net or not (self.width and other.width):
            return self.net == other.net
        return self.low < other.low + other.width and other.low < self.low + self.width


class Interface(NamedTuple):
    definition: str
    inputs: Collection[str]  # the members that are ports of the interface itself, such as a clock
    bounds: tuple[int, int] | None = None  # of an array of them

    @property
    def dimension(self) -> str:
        return f"[{self.bounds[0]}:{self.bounds[1]}]" if self.bounds else ""


@dataclass
class Top:
    """`ports` has members too, as "rx.data". `parameters` has the default of each number."""

    name: str
    ports: Mapping[str, Port]
    parameters: Mapping[str, float | None]
    optional: Collection[str] = ()  # inputs that must be left to their defaults, or cannot be set
    interfaces: Mapping[str, Interface] = field(default_factory=dict)  # by port

    def __contains__(self, name: object) -> bool:
        return split_slice(str(name))[0] in self.ports or name in self.ports

    def __iter__(self) -> Iterator[str]:
        return iter(self.ports)

    def __len__(self) -> int:
        return len(self.ports)

    def __getitem__(self, name: str) -> Port:
        """Raises InputError for a slice that is out of range."""
        if name in self.ports:
            return self.ports[name]
        base, indices = split_slice(name)
        port = self.ports[base]
        assert indices
        if not (port.bounds and port.width):
            return Port(port.direction, abs(indices[0] - indices[1]) + 1, port.net, min(indices))
        low, width = bits_of(name, indices, port.bounds, port.width)
        return Port(port.direction, width, port.net, port.low + low)

    @property
    def leaves(self) -> dict[str, Port]:
        return {name: port for name, port in self.ports.items() if not port.has_members}
