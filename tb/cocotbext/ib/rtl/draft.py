"""Drafts an ibgold.toml from the names and widths of a top's ports."""

import json
import re
from collections.abc import Mapping, Sequence

from cocotbext.ib.rtl.top import Top
from ibgold.signals import guess as roles
from ibgold.signals.guess import words
from ibgold.signals.stream import REQUIRED
from ibgold.wire.symbols import SYMBOL_TIME

_ENABLES = {"en", "enable", "ready", "n"}  # inputs that are likelier to be tied high


def _is_users(group: Mapping[str, str]) -> bool:
    return bool(set(words(group["data"])) & roles.USER_WORDS)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else _quoted(name)


class _Guesser:
    def __init__(self, top: Top) -> None:
        self.left = dict(top.ports)

    def take(self, pattern: str) -> str | None:
        """The shortest one-bit input whose words, run together, match."""
        names = [
            n
            for n, port in self.left.items()
            if port == ("input", 1) and re.search(pattern, "".join(words(n)))
        ]
        name = min(names, key=len, default=None)
        self.left.pop(name or "", None)
        return name

    def symbol_port(self, inward: bool) -> dict[str, str]:
        """A transceiver's port in this direction: bytes with a K flag each, or raw codes."""
        widths = {
            name: port.width
            for name, port in self.left.items()
            if port.direction == ("input" if inward else "output") and port.width
            if not roles.USER_WORDS & set(words(name))
        }

        def first(role: str, *allowed: int) -> dict[str, str]:
            names = (n for n in widths if roles.is_of_symbols(n, role))
            name = next((n for n in names if widths[n] in allowed), None)
            return {role: name} if name else {}

        for bus, width in widths.items():
            if width % 8 == 0 and (k := first("k", width // 8)):
                return {"data": bus} | k | first("error", width // 8) | first("quiet", 1, 4)
        coded = [name for name, width in widths.items() if width in (10, 20, 40, 80, 160)]
        whole = (each for each in self.streams(inward) if each.keys() >= set(REQUIRED))
        if coded and all(map(_is_users, whole)):
            return {"codes": coded[0]} | first("quiet", 1, 4)
        return {}

    def streams(self, inward: bool) -> list[dict[str, str]]:
        """Every group of signals around a data bus in this direction, the likeliest cable first."""

        def may_be(name: str, role: str) -> bool:
            direction = "input" if inward != (role == "ready") else "output"
            return role != "k" and self.left[name].direction == direction

        return roles.groups({name: port.width for name, port in self.left.items()}, may_be)


def draft(
    top_name: str,
    top: Top,
    sources: Sequence[str],
    includes: Sequence[str],
    defines: dict[str, str],
    parameters: Mapping[str, object],
) -> str:
    guesser = _Guesser(top)
    clock, reset = guesser.take("clk|clock"), guesser.take("rst|reset|clear")
    link_up = guesser.take("(link|phy).*(up|ok|ready|trained)")
    symbols = {"rx": guesser.symbol_port(True), "tx": guesser.symbol_port(False)}
    symbols, lanes, mhz = symbols if all(symbols.values()) else {}, 1, 125.0
    if rx := symbols.get("rx"):
        bits = top.ports[rx.get("data") or rx["codes"]].width or 0
        places = bits // (8 if "data" in rx else 10)
        has_four = places > 4 or ("quiet" in rx and top.ports[rx["quiet"]].width == 4)
        lanes = 4 if has_four else 1
        mhz = 1000 / SYMBOL_TIME * lanes / places
    for group in symbols.values():
        for name in group.values():
            guesser.left.pop(name, None)
    is_low = bool(
        re.search(r"(rst|reset)(n|b|l)i?$|^(i?n)(rst|reset)", "".join(words(reset or "")))
    )
    lines = [
        "# Drafted by `ibgold init`. Check each line marked as a guess, and fill in each TODO.",
        "",
        "[device]  # what is left out is learnt from the device",
        "# node_guid = 0x0002C90300001234",
        "",
        "[dut]",
        f"top = {_quoted(top_name)}",
        f"sources = [{', '.join(map(_quoted, sources))}]",
    ]
    if includes:
        lines.append(f"includes = [{', '.join(map(_quoted, includes))}]")
    if parameters:
        pairs = (f"{_key(k)} = {json.dumps(v, ensure_ascii=False)}" for k, v in parameters.items())
        lines.append(f"parameters = {{ {', '.join(pairs)} }}")
    if defines:
        lines.append(
            f"defines = {{ {', '.join(f'{_key(k)} = {_quoted(v)}' for k, v in defines.items())} }}"
        )
    lines += [
        _line("clock", clock, "{{ signal = {}, " + f"mhz = {mhz:g}" + " }}"),
        _line(
            "reset", reset, '{{ signal = {}, active = "' + ("low" if is_low else "high") + '" }}'
        ),
    ]
    if link_up:
        lines.append(_line("link_up", link_up))
    if symbols:
        lines += [
            "# Training takes 100 ms. Say how many times faster the RTL runs its timers here,",
            "# or that it does not train, with link_starts_up = true.",
            "# time_scale = { training = 10000 }  # TODO",
        ]

    tables = []
    for keys, inward in ((("rx", "user_in"), True), (("tx", "user_out"), False)):
        groups = guesser.streams(inward) or [{}]
        if symbols:
            groups = [{}, *(each for each in groups if each and _is_users(each))]
        for key, group in zip(keys, groups, strict=False):
            if key not in symbols and (key in ("rx", "tx") or _is_users(group)):
                tables.append((key, group))
    for _, group in tables:
        for name in group.values():
            guesser.left.pop(name, None)
    ties = [
        n for n, port in guesser.left.items() if port.direction == "input" and n not in top.optional
    ]
    for name in [n for n in ties if {"clk", "clock", "aclk"} & set(words(n))]:
        lines.append(
            f"# {_key(name)} is not driven: wrap the top, so that one clock feeds both  # TODO"
        )
        ties.remove(name)
    if ties:
        lines += ["", "[dut.tie]  # the other inputs, held constant"]
        lines += [f"{_key(n)} = {int(not _ENABLES.isdisjoint(words(n)))}  # guess" for n in ties]
    for key, group in symbols.items():
        lines += ["", f"[dut.{key}]", f"lanes = {lanes}  # guess"]
        lines += [_line(role, name) for role, name in (group | {"first_byte": "lsb"}).items()]
    for key, group in sorted(tables, key=lambda table: len(table[0])):
        lines += ["", f"[dut.{key}]"]
        lines += [
            _line(role, group.get(role))
            for role in roles.ORDER
            if role in group or role in REQUIRED
        ]
        is_axi = "tdata" in words(group.get("data", ""))
        lines.append(_line("first_byte", "lsb" if is_axi else "msb"))
    return "\n".join([*lines, ""])


def _line(key: str, value: str | None, form: str = "{}") -> str:
    if value is None:
        return f"# {key} = {form.format(_quoted(''))}  # TODO"
    return f"{key} = {form.format(_quoted(value))}  # guess"
