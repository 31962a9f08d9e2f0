"""The tables for a device that is not RTL: [firmware], [python], [program] and [adapter]."""

import re
from dataclasses import dataclass, field
from typing import Literal

from ibgold.config.dut import Attach, TimeScale

HOOKS = ("reset", "handle", "tick", "link", "arrival", "violation", "trap")
_C_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class Firmware:
    """C or C++ that is compiled for the host. Each of HOOKS names one of its functions."""

    sources: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    defines: dict[str, int | str] = field(default_factory=dict)
    build_args: tuple[str, ...] = ()
    attach: Attach = "mad"
    port: int = 1  # the port that the cable is plugged into
    reset: str | None = None  # void f(void)
    handle: str | None = None  # int f(const uint8_t *in, uint8_t *out)
    tick: str | None = None  # void f(uint64_t now_ns)
    link: str | None = None  # void f(int port, int up)
    arrival: str | None = None  # void f(int port, uint16_t slid)
    violation: str | None = None  # void f(int port, int trap, const uint8_t *packet, size_t size)
    trap: str | None = None  # int f(int port, uint8_t *out)

    def __post_init__(self) -> None:
        if not self.sources:
            raise ValueError('sources is missing: list the C files, as in sources = ["sma.c"]')
        if self.handle is None:
            raise ValueError("handle is missing: name the function that answers a MAD")
        for hook in HOOKS:
            if (name := getattr(self, hook)) is not None and not _C_NAME.fullmatch(name):
                raise ValueError(f"{hook} must be the name of a C function, not {name!r}")
        if not 1 <= self.port <= 254:
            raise ValueError(f"port must be from 1 to 254, not {self.port}")


@dataclass(frozen=True, kw_only=True)
class Python:
    factory: str = ""  # module:callable
    attach: Attach = "link"
    time_scale: TimeScale | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]+:[\w.]+", self.factory):
            raise ValueError(
                f'factory must be module:callable, as in "ibgold:Endpoint", not {self.factory!r}'
            )


@dataclass(frozen=True, kw_only=True)
class Program:
    command: tuple[str, ...] = ()
    attach: Attach = "link"
    reply_seconds: float = 5  # of real time

    def __post_init__(self) -> None:
        if not (self.command and self.command[0]):
            raise ValueError('command is missing: list its words, as in command = ["./bridge"]')
        if any("\0" in word for word in self.command):
            raise ValueError("command cannot hold a NUL character")
        if not 0 < self.reply_seconds <= 3600:
            raise ValueError(
                f"reply_seconds must be above 0, and at most 3600, not {self.reply_seconds}"
            )


@dataclass(frozen=True, kw_only=True)
class Adapter:
    """A board on a cable, behind a port of a real adapter."""

    name: str = ""  # as `ibstat -l` prints it
    port: int = 1
    route: str = ""  # as `smpquery -D` takes it; by default, the other end of that port's cable
    attach: Literal["mad"] = "mad"
    m_key: int = 0
    reply_seconds: float = 1
    may_keep_lid: bool = False  # a port that had no LID may be left with one

    def __post_init__(self) -> None:
        # With no name, libibumad would pick an adapter itself.
        if not re.fullmatch(r"\w[\w.-]{0,18}", self.name, re.ASCII):
            raise ValueError(
                f"name must be an adapter's, as `ibstat -l` prints it, not {self.name!r}"
            )
        if not 1 <= self.port <= 254:
            raise ValueError(f"port must be from 1 to 254, not {self.port}")
        if not 0 <= self.m_key < 1 << 64:
            raise ValueError(f"m_key must fit in 64 bits, and {self.m_key:#x} does not")
        if not 0 < self.reply_seconds <= 15:  # a few such waits must not outlast an M_Key's lease
            raise ValueError(
                f"reply_seconds must be above 0, and at most 15, not {self.reply_seconds}"
            )
        _ = self.path

    @property
    def path(self) -> bytes:
        """The route as an SMP's InitialPath."""
        words = self.route.split(",") if self.route else ["0", str(self.port)]
        ports = [int(each) if re.fullmatch(r"\s*\d{1,3}\s*", each) else 255 for each in words]
        if ports[:2] != [0, self.port] or ports[64:] or not all(0 < it < 255 for it in ports[1:]):
            raise ValueError(
                f'route must be "0,{self.port}" and then the port by which each switch is left, '
                f"up to 63 hops, not {self.route!r}"
            )
        return bytes(ports)


Software = Firmware | Python | Program | Adapter
