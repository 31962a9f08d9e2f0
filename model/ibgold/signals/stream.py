"""How a stream's signals carry a packet's bytes. It needs no simulator."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from ibgold.config.dut import Stream
from ibgold.errors import InputError
from ibgold.mad.packet import Packet
from ibgold.signals.names import no_such_port
from ibgold.wire.data_packet import MAX_PACKET_SIZE, stated_size
from ibgold.wire.link_packet import LinkPacket

FLAGS = ("valid", "ready", "first", "last", "link_packet", "bad")
SIZE_ROLES = ("keep", "count", "empty")
ROLES = ("data", *SIZE_ROLES, *FLAGS)
REQUIRED = ("data", "valid", "last")


class StreamError(AssertionError):
    """The device broke the rules of the stream itself, whatever its packets hold."""

    problem = ""  # the message without its time


@dataclass(frozen=True, init=False)
class Frame:
    """One packet as it crossed a stream. `time` is that of its last beat, in nanoseconds."""

    data: bytes  # a LinkPacket, if the stream marks it as one
    time: int = 0
    bad: bool = False  # it ended in EBP
    spare: bytes = b""  # the rest of the last beat, where no signal tells whether it counts

    def __init__(self, data: bytes, time: int = 0, bad: bool = False, spare: bytes = b"") -> None:
        # Each packet makes several, and the generated method of a frozen class is slow.
        vars(self).update(data=data, time=time, bad=bad, spare=spare)

    @property
    def link_packet(self) -> bool:
        return isinstance(self.data, LinkPacket)


def signals_of(
    stream: Stream | str, ports: Collection[str], required: tuple[str, ...] = REQUIRED
) -> dict[str, str]:
    """The name of each signal by its role. A string is an AXI4-Stream prefix."""
    if isinstance(stream, str):
        stream = Stream(prefix=stream)
    if stream.k:
        raise InputError("a port with K flags is below the link layer, where the bench starts")
    names = {role: name for role in ROLES if (name := getattr(stream, role))}
    if stream.prefix is not None:
        optional = ["ready", "last"] + ["keep"] * names.keys().isdisjoint(SIZE_ROLES)
        present = [role for role in optional if f"{stream.prefix}t{role}" in ports]
        names = {role: f"{stream.prefix}t{role}" for role in (*required, *present)} | names
    if missing := [role for role in required if role not in names]:
        raise InputError(f"{missing[0]} is missing: name the signal, or give a prefix")
    if len(names.keys() & SIZE_ROLES) > 1:
        raise InputError("only one of keep, count and empty may be given")
    for name in names.values():
        if name not in ports:
            raise InputError(no_such_port(name, ports))
    return names


@dataclass
class StreamFormat:
    """`msb` says that the first byte on the wire is in the top lane."""

    names: dict[str, str]
    lanes: int
    size_width: int = 0
    msb: bool = False

    @classmethod
    def of(
        cls, names: dict[str, str], widths: Mapping[str, int], first_byte: str
    ) -> "StreamFormat":
        """`widths` is by role."""
        lanes, odd_bits = divmod(widths["data"], 8)
        if odd_bits:
            raise InputError(f"{names['data']} is {widths['data']} bits wide, not whole bytes")
        wanted = dict.fromkeys(FLAGS, 1) | {"keep": lanes}
        for role in names.keys() & wanted:
            if widths[role] != wanted[role]:
                actual = f"{names[role]} is {widths[role]} bits wide"
                raise InputError(f"{actual}, and as {role} must be {wanted[role]}")
        size_width = next((widths[role] for role in SIZE_ROLES if role in names), 0)
        return cls(names, lanes, size_width, first_byte == "msb")

    @functools.cached_property
    def size_role(self) -> str | None:
        return next((role for role in SIZE_ROLES if role in self.names), None)

    @property
    def is_exact(self) -> bool:
        """Whether a packet's length shows. Every valid one is an even number of bytes."""
        return self.size_role is not None or self.lanes <= 2

    def size_value(self, size: int) -> int:
        """What keep, count or empty says of a beat with `size` bytes."""
        if self.size_role == "keep":
            return (1 << size) - 1 << (self.lanes - size) * self.msb
        return (self.lanes - size if self.size_role == "empty" else size) % (1 << self.size_width)

    def size_of(self, value: int) -> int | None:
        """The inverse. A count of 0 is a full beat."""
        if self.size_role == "count" and value == 0:
            return self.lanes
        size = {"keep": value.bit_count(), "empty": self.lanes - value}.get(
            self.size_role or "", value
        )
        return size if 0 < size <= self.lanes and self.size_value(size) == value else None

    def in_lanes(self, data: bytes) -> bytes:
        """Whole beats in the order of the wire, put lowest lane first; or the other way."""
        if not self.msb:
            return data
        return b"".join(data[at : at + self.lanes][::-1] for at in range(0, len(data), self.lanes))

    def beats(self, data: bytes) -> bytes:
        """`data` in lanes. Those past its end carry 0x55, which a device must ignore."""
        return self.in_lanes(data + b"\x55" * (-len(data) % self.lanes))


class BeatAssembler:
    """Puts beats together, and raises StreamError where they make no sense."""

    def __init__(
        self, shape: StreamFormat, deliver: Callable[[Frame], None], *, trailer: int = 0
    ) -> None:
        """`trailer` is how many bytes short of the VCRC's end this stream's packets stop."""
        self.shape, self._deliver, self._trailer = shape, deliver, trailer
        self.gathered = bytearray()

    def take(self, data: str, others: Mapping[str, str], time: int) -> None:
        """One or more beats, the last of them highest, and the other signals at that one."""
        shape = self.shape

        def read(role: str) -> int:
            try:
                return int(others[role], 2) if role in shape.names else 0
            except ValueError:
                raise self.error(time, role, f"is {others[role]}") from None

        read("valid")
        last, size = read("last"), shape.lanes
        if (role := shape.size_role) and (last or role == "keep"):
            found = shape.size_of(read(role))
            if found is None or (found < size and not last):
                rule = "only a last beat may end early, and with no hole"
                raise self.error(time, role, f"is {read(role):#b}: {rule}")
            size = found
        self.gathered += self._bytes(data, size, time, sure=shape.is_exact or not last)
        if last:
            kind = LinkPacket if read("link_packet") else Packet
            frame = self._cut(kind(self.gathered), time)
            self.gathered.clear()
            self._deliver(dataclasses.replace(frame, bad=True) if read("bad") else frame)
        elif len(self.gathered) > MAX_PACKET_SIZE:
            raise self.error(time, "last", f"has not come in {MAX_PACKET_SIZE} bytes")

    @property
    def is_empty(self) -> bool:
        return not self.gathered

    def take_packet(self, data: str, last_size: int, time: int) -> None:
        """A quicker `take`, for all the beats of a data packet whose other signals are in order."""
        self._deliver(Frame(Packet(self._bytes(data, last_size, time, sure=True)), time))

    def error(self, time: int, role: str, problem: str) -> StreamError:
        error = StreamError(f"at {time} ns, {self.shape.names[role]} {problem}")
        error.problem = f"{self.shape.names[role]} {problem}"
        return error

    def _bytes(self, bits: str, size: int, time: int, *, sure: bool) -> bytes:
        """Lanes that do not count may hold X. If it is not `sure` which do, the CRC will tell."""
        width, unused = 8 * self.shape.lanes, 8 * (self.shape.lanes - size)
        final, earlier = bits[:width], bits[width:]
        final = final[: width - unused].ljust(width, "0") if self.shape.msb else final[unused:]
        if not sure:
            final = "".join(bit if bit == "1" else "0" for bit in final)
        try:
            lanes = int(final + earlier, 2).to_bytes(len(bits) // 8, "little")
        except ValueError:
            beats = (bits[at - width : at] for at in range(len(bits), 0, -width))
            unknown = next(beat for beat in beats if beat.strip("01"))
            raise self.error(time, "data", f"is {unknown}") from None
        return self.shape.in_lanes(lanes)[: (len(bits) - unused) // 8]

    def _cut(self, data: Packet | LinkPacket, time: int) -> Frame:
        """Where nothing tells the last beat's size, PktLen does, if it points into that beat."""
        if not self.shape.is_exact:
            size = LinkPacket.SIZE
            if isinstance(data, Packet):
                size = stated_size(data) - self._trailer
            if 0 < len(data) - size < self.shape.lanes:
                return Frame(type(data)(data[:size]), time, spare=data[size:])
        return Frame(data, time)
