"""What each port of a top is for, as far as its name and its width tell."""

import re
from collections.abc import Collection, Mapping

from ibgold.config.dut import Clock, Reset
from ibgold.rtl.top import Top
from ibgold.signals import guess as roles
from ibgold.signals.guess import Group, words
from ibgold.signals.stream import REQUIRED
from ibgold.wire.symbols import SYMBOL_TIME

_USUAL_MHZ = 125.0
_CLOCK = re.compile(r".*(clk|clock)(i|in|o|out)?|(clk|clock)(sys|rx|tx|core)")
_RESET = re.compile(r"(sys|core|[ains]{1,2})?(rst|reset)(in|[nbl]?i?)")
_NOT_THE_SIGNAL_ITSELF = {"en", "enable", "sel", "div", "locked", "ok", "done", "busy", "req"}
_SAYS_NOTHING = {"i", "in", "o", "out", "a", "p", "axis", "axi", "hz", "khz", "mhz", "freq"}
_SYNONYMS = {"recovered": "rx", "rec": "rx", "usr": "user", "app": "user"}
_SYSTEM = {"sys", "core", "main"}
_OUTWARD = {"tx", "m", "out", "source", "src"}
_ENABLES = {"en", "enable", "ready", "n", "locked", "done", "aligned"}  # likelier to be tied high


def is_users(group: Mapping[str, str]) -> bool:
    return bool(set(words(group["data"])) & roles.USER_WORDS)


class Guess:
    """`streams` and `stream_clocks` are by their keys in [dut]. None is what was not found."""

    def __init__(self, top: Top) -> None:
        self._top, self._left = top, top.leaves
        self.lanes, self._symbol_mhz = 1, dict[str, float]()
        self.streams = self._symbols()
        self.has_symbols = bool(self.streams)
        self._add_packet_streams()
        self.clock: Clock | None = None
        self.stream_clocks, self.other_clocks = dict[str, Clock](), list[Clock]()
        self._add_clocks()
        names = self._bits("input", _RESET) or self._like("rst|reset|clear")
        self._take(*names)
        self.resets = [Reset(signal=it, active="low" if _is_low(it) else "high") for it in names]
        self.link_up = next(iter(self._like("(link|phy).*(up|ok|ready|trained)")), None)
        self._take(self.link_up or "")
        self.ties = {
            name: int(not _ENABLES.isdisjoint(words(name)))
            for name, port in self._left.items()
            if port.direction == "input" and name not in top.optional
        }

    def _take(self, *names: str) -> None:
        """Their parts go with them."""
        taken = [self._left[name] for name in names if name in self._left]
        self._left = {k: v for k, v in self._left.items() if not any(map(v.overlaps, taken))}

    def _bits(self, direction: str, word: re.Pattern[str]) -> list[str]:
        return [
            name
            for name, port in self._left.items()
            if (port.direction, port.width) == (direction, 1)
            if any(map(word.fullmatch, named := words(name)))
            if _NOT_THE_SIGNAL_ITSELF.isdisjoint(named)
        ]

    def _like(self, pattern: str) -> list[str]:
        """The shortest input of one bit whose words, run together, match."""
        names = self._bits("input", re.compile(".*"))
        return sorted((it for it in names if re.search(pattern, "".join(words(it)))), key=len)[:1]

    def _goes(self, name: str, inward: bool, stream_is_inward: bool) -> bool:
        """A member of an interface with no modport goes the way that its stream's name says."""
        if (direction := self._left[name].direction) == "inout" and "." in name:
            return _OUTWARD.isdisjoint(words(name)) == stream_is_inward
        return direction == ("input" if inward else "output")

    def _groups(self, inward: bool) -> list[Group]:
        """Every group of signals around a data bus in this direction, the likeliest cable first."""

        def may_be(name: str, role: str) -> bool:
            return role != "k" and self._goes(name, inward != (role == "ready"), inward)

        return roles.groups({name: port.width for name, port in self._left.items()}, may_be)

    def _add_packet_streams(self) -> None:
        found = {}
        for (cable, user), inward in ((("rx", "user_in"), True), (("tx", "user_out"), False)):
            groups = self._groups(inward)
            if not self.has_symbols:
                found[cable] = groups.pop(0) if groups else {}
            if users := next(filter(is_users, groups), None):
                found[user] = users
        self._take(*(name for group in found.values() for name in group.values()))
        self.streams |= dict(sorted(found.items(), key=lambda each: len(each[0])))

    def _symbols(self) -> dict[str, Group]:
        rx, tx = self._symbol_port(True), self._symbol_port(False)
        if not (rx and tx):
            return {}
        bits = self._top[rx.get("data") or rx["codes"]].width or 0
        places = bits // (8 if "data" in rx else 10)
        if places > 4 or ("quiet" in rx and self._top[rx["quiet"]].width == 4):
            self.lanes = 4
        self._symbol_mhz = dict.fromkeys(("rx", "tx"), 1000 / SYMBOL_TIME * self.lanes / places)
        self._take(*rx.values(), *tx.values())
        return {"rx": rx, "tx": tx}

    def _symbol_port(self, inward: bool) -> Group:
        """A transceiver's port in this direction: bytes with a K flag each, or raw codes."""
        widths = {
            name: port.width
            for name, port in self._left.items()
            if port.width and self._goes(name, inward, inward)
            if not roles.USER_WORDS & set(words(name))
        }

        def first(role: str, *allowed: int) -> Group:
            names = (n for n in widths if roles.is_of_symbols(n, role))
            name = next((n for n in names if widths[n] in allowed), None)
            return {role: name} if name else {}

        for bus, width in widths.items():
            if width % 8 == 0 and (k := first("k", width // 8)):
                return {"data": bus} | k | first("error", width // 8) | first("quiet", 1, 4)
        coded = [name for name, width in widths.items() if width in (10, 20, 40, 80, 160)]
        whole = (each for each in self._groups(inward) if each.keys() >= set(REQUIRED))
        if coded and all(map(is_users, whole)):
            return {"codes": coded[0]} | first("quiet", 1, 4)
        return {}

    def _add_clocks(self) -> None:
        inputs = sorted(self._bits("input", _CLOCK), key=len) or self._like("clk|clock")
        # The clock of an interface is most often one that the top has as a port too.
        copies = [it for it in inputs if re.split(r"[.\[]", it)[0] in self._top.interfaces]
        sources = [it for it in inputs if it not in copies] or copies[:1]
        candidates = [*sources, *self._bits("output", _CLOCK)]
        self._take(*inputs)
        if not sources:
            return
        own = {key: _clock_of(key, group, candidates) for key, group in self.streams.items()}
        free = [it for it in sources if it not in own.values()]
        free.sort(key=lambda it: (not _stem(it) & _SYSTEM, bool(_stem(it))))
        main = next(iter([*free, *(it for it in sources if it == own["tx"]), *sources]))
        own = {key: name or main for key, name in own.items()}

        also: dict[str, list[str]] = {name: [] for name in (main, *filter(None, own.values()))}
        for name in (it for it in inputs if it not in also):
            port = f"{name.partition('.')[0]}."
            twins = [it for it in also if _stem(it) == _stem(name) and _digits(name) < 10]
            users = [own[k] for k, v in self.streams.items() if v.get("data", "").startswith(port)]
            if owner := next(iter([*users, main] if name in copies else twins), None):
                also[owner].append(name)
            else:
                also[name] = []
        fixed = {own[key]: mhz for key, mhz in self._symbol_mhz.items()}
        clocks = {
            name: Clock(signal=name, mhz=fixed.get(name) or self._mhz(name), also=tuple(others))
            for name, others in also.items()
        }
        self.clock = clocks[main]
        self.stream_clocks = {
            key: clocks[name] for key, name in own.items() if name and name != main
        }
        self.other_clocks = [v for k, v in clocks.items() if k != main and k not in own.values()]

    def _mhz(self, clock: str) -> float:
        """From a name such as clk_250, or from a parameter such as SYS_CLK_HZ."""
        if 10 <= (mhz := _digits(clock)) <= 1000:
            return mhz
        for name, value in self._top.parameters.items():
            named = set(words(name))
            is_about_it = _stem(name) == _stem(clock) or (
                not _stem(name) and _stem(clock) & _SYSTEM
            )
            if value and value > 0 and named & {"hz", "khz", "mhz", "freq"} and is_about_it:
                return value / (1e3 if "khz" in named else 1e6 if value > 1e4 else 1)
        return _USUAL_MHZ


def _stem(name: str) -> set[str]:
    """The words that tell one clock from another."""
    named = (it for it in words(name) if not (it.isdecimal() or _CLOCK.fullmatch(it)))
    inside = re.findall(
        r"(sys|core|user|ref)_?(?:clk|clock)|(?:clk|clock)(sys|rx|tx)", name.lower()
    )
    return {_SYNONYMS.get(it, it) for it in (*named, *map("".join, inside))} - _SAYS_NOTHING


def _digits(name: str) -> int:
    return max((int(it) for it in words(name) if it.isdecimal()), default=0)


def _clock_of(key: str, group: Group, clocks: Collection[str]) -> str | None:
    """The clock that has the most words, all of which are in the name of the stream."""
    named = _stem(group.get("data") or group.get("codes") or "") | {key.partition("_")[0]}
    if key.startswith("user"):
        clocks = [it for it in clocks if "user" in _stem(it) or not _stem(it) & {"rx", "tx"}]
    fitting = [it for it in clocks if _stem(it) and _stem(it) <= named]
    return max(fitting, key=lambda it: len(_stem(it)), default=None)


def _is_low(reset: str) -> bool:
    named = words(reset)
    at = next((n for n, word in enumerate(named) if _RESET.fullmatch(word)), 0)
    return bool(
        re.search(r"(rst|reset)(n|b|l)i?$|^(i?n)(rst|reset)", "".join(named))
        or re.fullmatch(r"n.*|.*[nb]i?", named[at].removesuffix("in"))
        or "n" in named
    )
