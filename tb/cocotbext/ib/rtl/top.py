"""The ports and parameters of a top module or entity, read from its source."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from ibgold.errors import InputError

T = TypeVar("T")


class Port(NamedTuple):
    direction: str  # "input", "output" or "inout"
    width: int | None  # None where only the simulator can tell


class Top(NamedTuple):
    ports: dict[str, Port]
    parameters: Collection[str]
    optional: Collection[str] = ()  # inputs that must be left to their defaults, or cannot be set


class _AnyCase(dict[str, T]):
    """VHDL's names, which match in any case."""

    def __contains__(self, name: object) -> bool:
        return any(each.lower() == str(name).lower() for each in self)

    def __missing__(self, name: str) -> T:
        return {each.lower(): value for each, value in self.items()}[name.lower()]


def is_vhdl(path: Path) -> bool:
    return path.suffix.lower() in (".vhd", ".vhdl")


def read_top(
    sources: Sequence[Path],
    top: str,
    *,
    includes: Sequence[Path] = (),
    defines: Mapping[str, object] = {},
    parameters: Mapping[str, str] = {},
) -> Top | None:
    """None if `top` cannot be made out, which the simulator will explain better.

    `parameters` are HDL literals.
    """
    for source in filter(is_vhdl, sources):
        if found := _read_entity(source.read_text(errors="replace"), top, parameters):
            return found
    verilog = [str(source) for source in sources if not is_vhdl(source)]
    return _read_module(verilog, top, includes, defines, parameters) if verilog else None


def _read_module(
    sources: list[str],
    top: str,
    includes: Sequence[Path],
    defines: Mapping[str, object],
    parameters: Mapping[str, str],
) -> Top | None:
    from pyslang import Bag, SourceManager, ast, parsing, syntax  # slow to import

    preprocessing, compiling = parsing.PreprocessorOptions(), ast.CompilationOptions()
    preprocessing.additionalIncludePaths = [str(path) for path in includes]
    preprocessing.predefines = [f"{name}={value}" for name, value in defines.items()]
    compiling.topModules = {top}
    compiling.paramOverrides = [f"{name}={value}" for name, value in parameters.items()]
    options = Bag([preprocessing, compiling])
    compilation, manager = ast.Compilation(options), SourceManager()
    tree = syntax.SyntaxTree.fromFiles(sources, manager, options)
    compilation.addSyntaxTree(tree)
    is_valid = not any(each.isError() for each in tree.diagnostics)
    if not (instances := list(compilation.getRoot().topInstances)):
        if is_valid:
            names = [each.name for each in compilation.getDefinitions()]
            if top in names:
                raise InputError(f"a parameter of {top} has no default; give it one with -P")
            known = ", ".join(names) or "none"
            raise InputError(f"the sources have no module {top!r}; those they have: {known}")
        return None

    directions = {ast.ArgumentDirection.In: "input", ast.ArgumentDirection.Out: "output"}
    body, ports = instances[0].body, {}
    for port in body.portList:
        if not isinstance(port, ast.PortSymbol) or port.type.isError:
            return None
        ports[port.name] = Port(directions.get(port.direction, "inout"), port.type.bitWidth or None)
    if not (ports or is_valid):
        return None
    return Top(ports, [each.name for each in body.parameters if not each.isLocalParam])


def _read_entity(text: str, top: str, overrides: Mapping[str, str]) -> Top | None:
    text = re.sub(r"--.*|(?s:/\*.*?\*/)", "", text)
    entity = re.search(rf"\bentity\s+{re.escape(top)}\s+is\b(.*?)\bend\b", text, re.I | re.S)
    if not entity:
        return None
    generics = {
        name: rest.partition(":=")[2].strip() for name, rest in _clause(entity[1], "generic")
    }
    values = {name.lower(): value for name, value in {**generics, **overrides}.items()}
    ports, optional = _AnyCase[Port](), []
    for name, rest in _clause(entity[1], "port"):
        mode = re.match(r"(inout|out|buffer)\b", rest, re.I)
        direction = (
            {"out": "output", "buffer": "output"}.get(mode[1].lower(), "inout") if mode else "input"
        )
        ports[name] = Port(direction, _vhdl_width(rest.partition(":=")[0], values))
        if ":=" in rest or not re.search(
            r"\b(std_u?logic(_vector)?|bit|(un)?signed)\b", rest, re.I
        ):
            optional.append(name)
    return Top(ports, _AnyCase(generics), optional) if ports else None


def _clause(entity: str, keyword: str) -> list[tuple[str, str]]:
    """Each name in a generic or port clause, with what follows its colon."""
    start = re.search(rf"\b{keyword}\s*(?=\()", entity, re.I)
    rest = entity[start.end() :] if start else "()"
    depths = itertools.accumulate((char == "(") - (char == ")") for char in rest)
    end = next((at for at, depth in enumerate(depths) if not depth), 0)
    declarations = (each.partition(":") for each in rest[1:end].split(";"))
    return [
        (name.split()[-1], rest.strip())
        for names, _, rest in declarations
        for name in names.split(",")
        if name.strip()
    ]


def _vhdl_width(kind: str, generics: Mapping[str, str]) -> int | None:
    if re.search(r"\b(std_u?logic|bit)\s*$", kind, re.I):
        return 1
    bounds = re.search(r"\(\s*(\w+)\s*(?:-\s*(\d+)\s*)?downto\s+0\s*\)", kind, re.I)
    top = generics.get(bounds[1].lower(), bounds[1]) if bounds else ""
    return int(top) - int(bounds[2] or 0) + 1 if bounds and top.isdecimal() else None
