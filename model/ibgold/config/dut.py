"""The [dut] table: a device's RTL and its ports."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

Attach = Literal["link", "body", "mad"]


@dataclass(frozen=True, kw_only=True)
class Clock:
    signal: str = "clk"
    mhz: float = 125
    also: tuple[str, ...] = ()  # more inputs that get this same clock

    def __post_init__(self) -> None:
        if not 0 < self.mhz < math.inf:
            raise ValueError(f"mhz must be a number above 0, not {self.mhz}")


@dataclass(frozen=True, kw_only=True)
class Reset:
    signal: str = "rst"
    active: Literal["high", "low"] = "high"
    clocks: int = 4  # how long it is held
    settle: int = 64  # the clocks from its end to the first packet

    def __post_init__(self) -> None:
        for name in ("clocks", "settle"):
            if (value := getattr(self, name)) < 1:
                raise ValueError(f"{name} must be 1 or more, not {value}")


@dataclass(frozen=True, kw_only=True)
class TimeScale:
    """How many times faster a simulation runs each timer. Flow control is never scaled."""

    management: int = 1  # the M_Key lease, and the gap between traps
    training: int = 1  # link training, and ActDefer

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value < 1:
                raise ValueError(f"{name} must be 1 or more, not {value}")


@dataclass(frozen=True, kw_only=True)
class Stream:
    """One direction of the cable or the user's port. `prefix` stands for the AXI4-Stream names."""

    clock: Clock | None = None  # by default, that of [dut]
    prefix: str | None = None
    data: str | None = None
    valid: str | None = None
    first: str | None = None
    last: str | None = None
    keep: str | None = None
    count: str | None = None
    empty: str | None = None
    ready: str | None = None
    link_packet: str | None = None
    bad: str | None = None
    first_byte: Literal["lsb", "msb"] = "lsb"
    # A transceiver-side port has `data` and `k`, or `codes`.
    k: str | None = None
    codes: str | None = None  # raw 10-bit codes
    error: str | None = None  # a flag for each symbol that did not decode
    quiet: str | None = None  # a flag for each lane, or one for all: there is no signal
    lanes: int = 1
    first_lane: Literal["lsb", "msb"] | None = None  # where lane 0 is; by default, as first_byte

    def __post_init__(self) -> None:
        if self.lanes not in (1, 4):
            raise ValueError(f"lanes must be 1 or 4, not {self.lanes}")

    @property
    def has_symbols(self) -> bool:
        return bool(self.k or self.codes)


@dataclass(frozen=True, kw_only=True)
class Dut:
    top: str | None = None
    sources: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    defines: dict[str, int | str] = field(default_factory=dict)
    build_args: tuple[str, ...] = ()
    parameters: dict[str, int | float | str] = field(default_factory=dict)
    clock: Clock = Clock()
    other_clocks: tuple[Clock, ...] = ()  # those that no stream has
    reset: Reset | tuple[Reset, ...] = Reset()
    tie: dict[str, int] = field(default_factory=dict)
    link_up: str | None = None  # the input that is high while the physical link is up
    start: str | None = None  # the input that lets it send, once the host's queue pair is ready
    link_starts_up: bool = False  # on a transceiver-side port: the device does not train
    lane_skew: int = 6  # the symbol times between the first lane to reach the device and the last
    attach: Attach = "link"  # what rx and tx carry
    timeout: int = 20_000  # the clocks that a reply may take
    rx: Stream = Stream()
    tx: Stream = Stream()
    user_in: Stream = Stream()  # from the user's logic, LRH to pad
    user_out: Stream = Stream()
    time_scale: TimeScale = TimeScale()

    def __post_init__(self) -> None:
        if self.timeout < 1:
            raise ValueError(f"timeout must be 1 clock or more, not {self.timeout}")
        if not 0 <= self.lane_skew <= 6:
            raise ValueError(f"lane_skew must be 0 to 6 symbol times, not {self.lane_skew}")
        if not self.resets:
            raise ValueError("reset must have at least one entry")
        self.clocks()

    @property
    def resets(self) -> tuple[Reset, ...]:
        return self.reset if isinstance(self.reset, tuple) else (self.reset,)

    @property
    def settle(self) -> int:
        """The clocks from the end of the last reset to the first packet."""
        return max(each.settle for each in self.resets)

    def clocks(self) -> dict[str, Clock]:
        """Each clock once, by the first key that names it. That of [dut] is the first."""
        named = {"clock": self.clock}
        named |= {f"{key}.clock": it.clock for key, it in self.streams().items() if it.clock}
        named |= {f"other_clocks.{n}": each for n, each in enumerate(self.other_clocks)}
        clocks, keys = dict[str, Clock](), dict[str, str]()
        for key, clock in named.items():
            first = clocks.setdefault(first_key := keys.setdefault(clock.signal, key), clock)
            if clock.mhz != first.mhz:
                raise ValueError(
                    f"{key} gives {clock.signal} {clock.mhz:g} MHz, and {first_key} {first.mhz:g}"
                )
            clocks[first_key] = replace(first, also=(*dict.fromkeys(first.also + clock.also),))
        return clocks

    def clock_of(self, stream: Stream) -> Clock:
        return stream.clock or self.clock

    @property
    def has_symbols(self) -> bool:
        """The cable's side is a transceiver's port."""
        return self.rx.has_symbols or self.tx.has_symbols

    def streams(self) -> dict[str, Stream]:
        """Those that the file describes; rx and tx always."""
        every = {"rx": self.rx, "tx": self.tx, "user_in": self.user_in, "user_out": self.user_out}
        return {
            name: each for name, each in every.items() if name in ("rx", "tx") or each != Stream()
        }
