"""Reads the top of a VHDL design, as far as patterns can."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ibgold.rtl.sources import code_of
from ibgold.rtl.top import Port, Top

T = TypeVar("T")

_ANY = re.IGNORECASE | re.DOTALL
_LOGIC = re.compile(r"\b(std_u?logic(_vector)?|bit|(un)?signed)\b", _ANY)
_MODE = re.compile(r"(?:(in|inout|out|buffer)\b)?\s*", _ANY)
_MOST_DEPTH = 8  # of records in records, and of names for names


class AnyCase(dict[str, T]):
    """VHDL's names, which match in any case."""

    def __contains__(self, name: object) -> bool:
        return any(each.lower() == str(name).lower() for each in self)

    def __missing__(self, name: str) -> T:
        return {each.lower(): value for each, value in self.items()}[name.lower()]


@dataclass
class Entity(Top):
    """It has the text that a wrapper must repeat."""

    context: str = ""  # the library and use clauses
    generics: str = ""  # the inside of the generic clause
    declarations: Mapping[str, str] = field(default_factory=dict)  # each port's type and default
    booleans: Sequence[str] = ()  # members of records


class Design:
    def __init__(self, files: Sequence[Path]) -> None:
        self._texts = [code_of(each) for each in files]
        code = "\n".join(self._texts)

        def named(pattern: str) -> dict[str, str]:
            return {name.lower(): text.strip() for name, text in re.findall(pattern, code, _ANY)}

        self._records = named(r"\btype\s+(\w+)\s+is\s+record\b(.*?)\bend\s+record")
        self._subtypes = named(r"\bsubtype\s+(\w+)\s+is\b([^;]*)")
        self._constants = named(r"\bconstant\s+(\w+)\s*:[^;:]*:=([^;]*)")

    def tops(self) -> list[str]:
        """The entities with ports that no other such entity instantiates."""
        with_ports = {
            name: text
            for text in self._texts
            for name, rest in re.findall(r"\bentity\s+(\w+)\s+is\b(.*?)\bend\b", text, _ANY)
            if _clause(rest, "port")
        }
        instance = (
            r":\s*(?:entity\s+\w+\.|component\s+)?(\w+)\s*(?:\(\w+\)\s*)?\b(?:generic|port)\s+map"
        )
        used = {it.lower() for it in re.findall(instance, "\n".join(with_ports.values()), _ANY)}
        return sorted(name for name in with_ports if name.lower() not in used)

    def read(self, top: str, parameters: Mapping[str, str]) -> Entity | None:
        pattern = rf"\bentity\s+{re.escape(top)}\s+is\b(.*?)\bend\b"
        found = next(filter(None, (re.search(pattern, it, _ANY) for it in self._texts)), None)
        if not found or not (declared := _declarations(_clause(found[1], "port"))):
            return None
        generic_clause = _clause(found[1], "generic")
        generics = {
            name: rest.partition(":=")[2].strip() for name, rest in _declarations(generic_clause)
        }
        values = self._constants | {k.lower(): v for k, v in {**generics, **parameters}.items()}
        ports, optional, booleans, kinds = AnyCase[Port](), [], [], {}
        for name, rest in declared:
            mode = _MODE.match(rest)
            assert mode
            kinds[name] = rest[mode.end() :]
            directions = {"in": "input", "inout": "inout"}
            direction = directions.get((mode[1] or "in").lower(), "output")
            for member, kind in self._members(name, kinds[name].partition(":=")[0]):
                is_boolean = member != name and kind.strip().lower() == "boolean"
                width = 1 if is_boolean else _width(kind, values)
                bounds = (width - 1, 0) if width and "downto" in kind.lower() else None
                ports[member] = Port(direction, width, member, 0, bounds)
                booleans += [member] * is_boolean
                if ":=" in rest or not (is_boolean or _LOGIC.search(kind)):
                    optional.append(member)
        before = found.string[: found.start()]
        context = "\n".join(
            re.findall(r"\b(?:library|use)\s[^;]*;|\bcontext\s+\S+\s*;", before, _ANY)
        )
        numbers = AnyCase({name: _number(name, values) for name in generics})
        return Entity(top, ports, numbers, optional, {}, context, generic_clause, kinds, booleans)

    def _members(self, name: str, kind: str, depth: int = 0) -> Iterator[tuple[str, str]]:
        """Each member of a record with its type; or the signal itself, if it is no record."""
        mark = kind.partition("(")[0].strip().lower().rpartition(".")[2]
        if depth < _MOST_DEPTH and mark in self._subtypes:
            yield from self._members(name, self._subtypes[mark], depth + 1)
        elif depth < _MOST_DEPTH and mark in self._records:
            for member, its_kind in _declarations(self._records[mark]):
                yield from self._members(f"{name}.{member}", its_kind, depth + 1)
        else:
            yield name, kind


def _clause(entity: str, keyword: str) -> str:
    """What is between the brackets of a generic or port clause."""
    start = re.search(rf"\b{keyword}\s*(?=\()", entity, _ANY)
    rest = entity[start.end() :] if start else "()"
    depths = itertools.accumulate((char == "(") - (char == ")") for char in rest)
    return rest[1 : next((at for at, depth in enumerate(depths) if not depth), 0)]


def _declarations(text: str) -> list[tuple[str, str]]:
    """Each name, with what follows its colon."""
    return [
        (name.split()[-1], rest.strip())
        for names, _, rest in (each.partition(":") for each in text.split(";"))
        for name in names.split(",")
        if name.strip()
    ]


def _number(text: str, values: Mapping[str, str]) -> float | None:
    for _ in range(_MOST_DEPTH):
        text = values.get(text.lower(), text)
    return float(text) if re.fullmatch(r"\d+(_\d+)*(\.\d+)?", text, re.ASCII) else None


def _width(kind: str, values: Mapping[str, str]) -> int | None:
    if re.search(r"\b(std_u?logic|bit)\s*$", kind, _ANY):
        return 1
    bounds = re.search(r"\(\s*(\w+)\s*(?:-\s*(\d+)\s*)?downto\s+0\s*\)", kind, _ANY)
    top = _number(bounds[1], values) if bounds else None
    return int(top) - int(bounds[2] or 0) + 1 if bounds and top is not None else None
