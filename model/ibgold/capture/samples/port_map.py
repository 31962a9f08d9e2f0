"""Which of a capture's signals are the cable: as the user's map says, or by their names."""

import dataclasses
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from ibgold.config.dut import Stream
from ibgold.config.file import Config
from ibgold.errors import InputError
from ibgold.signals import guess as roles
from ibgold.signals.names import bits_of, no_such_port, split_slice
from ibgold.signals.stream import ROLES, signals_of
from ibgold.signals.symbols import SYMBOL_ROLES, symbol_signals

if TYPE_CHECKING:
    from ibgold.rtl.top import Top

DIRECTIONS = ("rx", "tx")  # in the order of the sides that send on them
_INWARD = {"rx", "in", "s", "i", "sink", "din"}
_CLOCK = re.compile(r"(clk|clock)(\d|i|in|o|out)?$|^(i)?(clk|clock)\d*$")
_RESET = re.compile(r"i?(sys|(?P<side>[rt]x))?a?(?P<not>n)?(rst|reset)(in|(?P<low>[nbl])?i?)")
_MOST_GUESSES = 8


class Reset(NamedTuple):
    path: str
    level: str  # while it is asserted
    is_stated: bool = False


class MappedStream(NamedTuple):
    """One direction of the cable."""

    key: str  # "rx" or "tx"
    stream: Stream
    paths: dict[str, str]  # by role
    clock: str | None
    reset: Reset | None
    parts: Mapping[str, range] = {}  # by role: the bits, where it has only a part of its signal


def mapped_ports(config: Config, widths: Mapping[str, int]) -> Iterator[MappedStream]:
    """A direction of which the capture has no signal at all is left out. Raises InputError."""
    names, problems = _Names(widths, config.dut.top, cache(lambda: _top_of(config))), []
    streams = {k: each for k in DIRECTIONS if (each := getattr(config.dut, k)) != Stream()}
    if not streams:
        raise InputError(f"{config.path} has neither [dut.rx] nor [dut.tx]")
    for key, stream in streams.items():
        try:
            wanted = (
                symbol_signals(stream)
                if stream.has_symbols
                else signals_of(stream, names, required=("data", "valid"))
            )
            paths = names.find(wanted)
            parts = {role: it for role in paths if (it := names.part(wanted[role], paths[role]))}
        except InputError as error:
            problems.append(
                InputError(f"{config.path}: dut.{key}: {error}".replace(" port ", " signal ", 1))
            )
            if names.has_any(stream) or len(problems) == len(streams):
                raise problems[-1 if names.has_any(stream) else 0] from None
            continue
        bus = paths.get("data") or paths["codes"]
        is_stated = stream.clock or "dut.clock.signal" in config.keys
        clock = names.clock_of(bus, config.dut.clock_of(stream).signal if is_stated else None)
        yield MappedStream(key, stream, paths, clock, _reset_of(config, names, bus, key), parts)


def _top_of(config: Config) -> "Top | None":
    """A waveform shows a packed struct as one vector, so only the sources tell its members."""
    from ibgold.rtl.reader import read_top  # few maps need these
    from ibgold.rtl.sources import sources_of

    if config.dut.top and config.dut.sources:
        with suppress(InputError):
            return read_top(sources_of(config), config.dut.top, config.dut.parameters)
    return None


def _reset_of(config: Config, names: "_Names", bus: str, key: str) -> Reset | None:
    """Of several resets, the stream's own comes first, and the other direction's last."""
    stated = config.dut.resets if "dut.reset.signal" in config.keys else ()
    for reset in sorted(stated, key=lambda it: _sides(it.signal, key)):
        if (path := names.nearest(reset.signal, bus)) is not None:
            return Reset(path, "1" if reset.active == "high" else "0", is_stated=True)
    return names.reset_of(bus)


def _sides(name: str, key: str) -> tuple[bool, bool]:
    named = {*roles.words(name)} & {*DIRECTIONS}
    return key not in named, bool(named)


def guessed_ports(widths: Mapping[str, int]) -> Iterator[MappedStream]:
    """Each stream that may be a cable, the likeliest first."""
    names, scopes = _Names(widths, None), dict[str, dict[str, str]]()
    for path in sorted(widths, key=names.rank):
        scopes.setdefault(_scope(path), {})[path.rpartition("/")[2]] = path
    # An ILA's probes may each come from another module.
    anywhere = {name: paths[0] for name, paths in names.by_leaf.items() if len(paths) == 1}
    found = (
        {role: scope[name] for role, name in group.items()}
        for scope in (*scopes.values(), anywhere)
        for group in roles.groups({name: widths[path] for name, path in scope.items()})
        if group.keys() & {"k", "valid"}
    )
    seen: list[dict[str, str]] = []
    for paths in islice(found, _MOST_GUESSES):
        if paths in seen:
            continue
        seen.append(paths)
        named = _naming(paths["data"])
        key = "rx" if "tx" not in named and named & _INWARD else "tx"
        given: dict[str, Any] = {role: names.shortest(path) for role, path in paths.items()}
        yield MappedStream(
            key,
            Stream(**given),
            paths,
            names.clock_of(bus := paths["data"], None),
            names.reset_of(bus),
        )


def is_cable(port: MappedStream) -> bool:
    return bool(_naming(port.paths["data"]) & {*DIRECTIONS}) and not is_users(port)


def is_users(port: MappedStream) -> bool:
    return bool(_naming(port.paths["data"]) & roles.USER_WORDS)


def _naming(path: str) -> set[str]:
    """The words of its name; and of its module's, if they do not tell its direction."""
    *_, scope, name = "", *path.split("/")
    named = set(roles.words(name))
    return named if named & {*DIRECTIONS} else named | set(roles.words(scope)) & {*DIRECTIONS}


def as_toml(port: MappedStream) -> list[str]:
    given = {k: v for k, v in dataclasses.asdict(port.stream).items() if v != getattr(Stream(), k)}
    pairs = {role: given[role] for role in roles.ORDER if role in given} | given
    return [f"{key} = {json.dumps(value)}" for key, value in pairs.items()]


class _Names:
    """A name stands for each path that ends in it. It is a collection of those that match any."""

    def __init__(
        self,
        widths: Mapping[str, int],
        top: str | None,
        rtl: "Callable[[], Top | None]" = lambda: None,
    ) -> None:
        self._widths, self._top, self._rtl = widths, top, rtl
        self.by_leaf: dict[str, list[str]] = {}
        for path in widths:
            self.by_leaf.setdefault(path.rpartition("/")[2], []).append(path)

    def __contains__(self, name: object) -> bool:
        return bool(self._matches(str(name)))

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_leaf)

    def __len__(self) -> int:
        return len(self.by_leaf)

    def rank(self, path: str) -> tuple[bool, int]:
        """The device's own ports come first, then the signals nearest the top."""
        return path.split("/")[-2:-1] not in ([self._top], ["dut"]), path.count("/")

    def has_any(self, stream: Stream) -> bool:
        names = [getattr(stream, role) for role in (*ROLES, *SYMBOL_ROLES)]
        names += [f"{stream.prefix}t{role}" for role in ROLES] if stream.prefix is not None else []
        return any(name in self for name in names if name)

    def shortest(self, path: str) -> str:
        parts = path.split("/")
        names = ("/".join(parts[-count:]) for count in range(1, len(parts) + 1))
        return next((name for name in names if self._best(self._matches(name)) == [path]), path)

    def find(self, wanted: dict[str, str]) -> dict[str, str]:
        """A stream's signals come from one scope, if any has them all."""
        matches = {role: self._matches(name) for role, name in wanted.items()}
        for role, paths in matches.items():
            if not paths:
                raise InputError(no_such_port(wanted[role], self))
        scopes = set.intersection(*({_scope(path) for path in each} for each in matches.values()))
        found = {}
        for role, paths in matches.items():
            best = self._best([path for path in paths if not scopes or _scope(path) in scopes])
            if len(best) > 1:
                raise InputError(f"{wanted[role]!r} may be {best[0]} or {best[1]}; write its path")
            found[role] = best[0]
        return found

    def clock_of(self, bus: str, stated: str | None) -> str | None:
        own = set(roles.words(bus.rpartition("/")[2]))

        def rank(path: str) -> tuple[bool, bool, bool, tuple[bool, int], int]:
            named = set(roles.words(path.rpartition("/")[2]))
            is_others = bool(named & {"rx", "tx"} - own)
            return (
                _scope(path) != _scope(bus),
                is_others,
                not named & own,
                self.rank(path),
                len(path),
            )

        paths = self._matches(stated) if stated else []
        for name, each in self.by_leaf.items() if not paths else ():
            paths += each if _CLOCK.search("".join(roles.words(name))) else []
        return min((path for path in paths if self._widths[path] == 1), key=rank, default=None)

    def nearest(self, name: str, bus: str) -> str | None:
        """The signal of one bit with this name that is nearest to `bus`."""
        paths = [path for path in self._matches(name) if self._widths[path] == 1]
        return min(paths, key=lambda it: (_scope(it) != _scope(bus), self.rank(it)), default=None)

    def reset_of(self, bus: str) -> Reset | None:
        """By its name, in the scope of `bus`. The reset of another block may mean anything."""
        own = {*roles.words(bus.rpartition("/")[2])} & {*DIRECTIONS}
        for name, paths in self.by_leaf.items():
            match = _RESET.fullmatch("".join(roles.words(name)))
            if match and match["side"] in (None, *own):
                for path in paths:
                    if self._widths[path] == 1 and _scope(path) == _scope(bus):
                        return Reset(path, "0" if match["low"] or match["not"] else "1")
        return None

    def part(self, name: str, path: str) -> range | None:
        """The bits of `path` that `name` stands for; None for all. Raises InputError."""
        (base, indices), width = split_slice(name), self._widths[path]
        is_whole = not indices or abs(indices[0] - indices[1]) + 1 == width
        if path in self._ending_in(name) or (is_whole and path in self._ending_in(base)):
            return None
        top = self._rtl()
        if top and name in top and path in self._ending_in((port := top[name]).net):
            if top[port.net].width not in (width, None):
                raise InputError(f"{port.net} has {width} bits here, and not as many as in the RTL")
            return range(port.low, port.low + (port.width or width))
        assert indices
        low, size = bits_of(name, indices, (width - 1, 0), width)
        return range(low, low + size)

    def _matches(self, name: str) -> list[str]:
        if paths := self._ending_in(name) or self._ending_in(split_slice(name)[0]):
            return paths
        top = self._rtl() if "." in name else None
        return self._ending_in(top[name].net) if top and name in top else []

    def _ending_in(self, name: str) -> list[str]:
        name = re.sub(r"[|.]", "/", name)
        paths = self.by_leaf.get(name.rpartition("/")[2], [])
        return [path for path in paths if f"/{path}".endswith(f"/{name}")]

    def _best(self, paths: list[str]) -> list[str]:
        best = min(map(self.rank, paths), default=None)
        return [path for path in paths if self.rank(path) == best]


def _scope(path: str) -> str:
    return path.rpartition("/")[0]
