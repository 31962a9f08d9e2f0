"""The tables for a device that is not RTL: [firmware], [python] and [program]."""

import re
from dataclasses import dataclass, field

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
