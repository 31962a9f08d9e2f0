"""Which of a capture's signals are the cable: as the user's map says, or by their names."""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from ibgold.config.dut import Stream
from ibgold.config.file import Config
from ibgold.errors import InputError
from ibgold.signals import guess as roles
from ibgold.signals.stream import ROLES, no_such_port, signals_of
from ibgold.signals.symbols import SYMBOL_ROLES, symbol_signals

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


def mapped_ports(config: Config, widths: Mapping[str, int]) -> Iterator[MappedStream]:
    """A direction of which the capture has no signal at all is left out. Raises InputError."""
    names, problems = _Names(widths, config.dut.top), []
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
        except InputError as error:
            problems.append(
                InputError(f"{config.path}: dut.{key}: {error}".replace(" port ", " signal ", 1))
            )
            if names.has_any(stream) or len(problems) == len(streams):
                raise problems[-1 if names.has_any(stream) else 0] from None
            continue
        bus = paths.get("data") or paths["codes"]
        stated = config.dut.clock.signal if "dut.clock.signal" in config.keys else None
        yield MappedStream(
            key, stream, paths, names.clock_of(bus, stated), _reset_of(config, names, bus)
        )


def _reset_of(config: Config, names: "_Names", bus: str) -> Reset | None:
    reset = config.dut.reset
    if "dut.reset.signal" in config.keys and (path := names.nearest(reset.signal, bus)):
        return Reset(path, "1" if reset.active == "high" else "0", is_stated=True)
    return names.reset_of(bus)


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

    def __init__(self, widths: Mapping[str, int], top: str | None) -> None:
        self._widths, self._top = widths, top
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

    def _matches(self, name: str) -> list[str]:
        name = re.sub(r"[|.]", "/", re.sub(r"\s*\[\d+(:|\.\.)\d+\]$", "", name))
        paths = self.by_leaf.get(name.rpartition("/")[2], [])
        return [path for path in paths if f"/{path}".endswith(f"/{name}")]

    def _best(self, paths: list[str]) -> list[str]:
        best = min(map(self.rank, paths), default=None)
        return [path for path in paths if self.rank(path) == best]


def _scope(path: str) -> str:
    return path.rpartition("/")[0]
