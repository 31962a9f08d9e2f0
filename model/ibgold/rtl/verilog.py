"""Reads the top of a Verilog or SystemVerilog design, with slang."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pyslang import Bag, SourceManager, SVInt, ast, parsing, syntax

from ibgold.errors import InputError
from ibgold.rtl.file_list import Sources
from ibgold.rtl.sources import code_of, is_dpi, is_vhdl
from ibgold.rtl.top import Interface, Port, Top

_PROBE = "ibgold_probe"
_DIRECTIONS = {ast.ArgumentDirection.In: "input", ast.ArgumentDirection.Out: "output"}
_MOST_ELEMENTS = 64  # of an array, for each to have a name of its own


class Design:
    """The parsed files. `parameters` are literals; those of an interface read "port.NAME"."""

    def __init__(self, sources: Sources, top: str | None = None) -> None:
        self._preprocessing = parsing.PreprocessorOptions()
        self._preprocessing.additionalIncludePaths = [str(path) for path in sources.includes]
        self._preprocessing.predefines = [f"{k}={v}" for k, v in sources.defines.items()]
        self._manager = SourceManager()
        options = Bag([self._preprocessing])
        self._tree = syntax.SyntaxTree.fromFiles(_files(sources, top), self._manager, options)
        self._is_valid = not any(each.isError() for each in self._tree.diagnostics)

    def tops(self) -> list[str]:
        """The modules with ports that nothing instantiates, apart from a testbench."""
        compilation = self._compile(None, {})
        roots = list(compilation.getRoot().topInstances)
        found = [each for each in roots if each.body.portList]
        found = found or [
            each
            for bench in roots
            for each in bench.body
            if isinstance(each, ast.InstanceSymbol) and each.isModule
        ]
        return sorted({each.definition.name for each in found})

    def read(self, top: str, parameters: Mapping[str, str]) -> Top | None:
        """None if `top` cannot be made out, which the simulator will explain better."""
        compilation = self._compile(top, {k: v for k, v in parameters.items() if "." not in k})
        if not (instances := list(compilation.getRoot().topInstances)):
            if self._is_valid:
                names = [each.name for each in compilation.getDefinitions()]
                if top in names:
                    raise InputError(f"a parameter of {top} has no default; give it one with -P")
                known = ", ".join(names) or "none"
                raise InputError(f"the sources have no module {top!r}; those they have: {known}")
            return None
        found = _top_of(top, instances[0].body)
        if found and found.interfaces and any("." in name for name in parameters):
            compilation = self._compile(_PROBE, {}, _probe(found, parameters))
            found = _top_of(top, compilation.getRoot().topInstances[0].body.find("dut").body)
        return found if found and (found.ports or self._is_valid) else None

    def _compile(self, top: str | None, parameters: Mapping[str, str], more: str = "") -> Any:
        compiling = ast.CompilationOptions()
        compiling.flags = ast.CompilationFlags.AllowTopLevelIfacePorts
        compiling.topModules = {top} if top else set()
        compiling.paramOverrides = [f"{name}={value}" for name, value in parameters.items()]
        compilation = ast.Compilation(Bag([self._preprocessing, compiling]))
        compilation.addSyntaxTree(self._tree)
        if more:
            compilation.addSyntaxTree(syntax.SyntaxTree.fromText(more, self._manager))
        return compilation


def overrides(parameters: Mapping[str, str], interface: str = "") -> str:
    """The `#(...)` of the top, or of the interface at this port. Each name is escaped."""
    named = ((name.rpartition("."), value) for name, value in parameters.items())
    pairs = [f".\\{name} ({value})" for (owner, _, name), value in named if owner == interface]
    return f"#({', '.join(pairs)})" if pairs else ""


def _probe(top: Top, parameters: Mapping[str, str]) -> str:
    """An interface gets its parameters only where it is instantiated."""
    lines = [
        f"\\{each.definition} {overrides(parameters, port)} \\{port}_if {each.dimension} ();"
        for port, each in top.interfaces.items()
    ]
    links = ", ".join(f".\\{port} (\\{port}_if )" for port in top.interfaces)
    instance = f"\\{top.name} {overrides(parameters)} dut ({links});"
    return "\n".join([f"module {_PROBE};", *lines, instance, "endmodule"])


def _files(sources: Sources, top: str | None) -> list[str]:
    """Of the -y folders, only the top and the interfaces that it names matter here."""
    files = [each for each in sources.files if not (is_vhdl(each) or is_dpi(each))]
    library = {
        path.stem: path
        for folder in reversed(sources.library_folders)
        for extension in reversed(sources.library_extensions)
        for path in folder.glob(f"*{extension}")
    }
    if library:
        files += [library[top]] if top in library else []
        code = "".join(map(code_of, files))
        defined = set(re.findall(r"\b(?:module|interface)\s+(\w+)", code))
        used = dict.fromkeys(re.findall(r"\w+", code))
        files += [library[name] for name in used if name in library and name not in defined]
    return [str(each) for each in dict.fromkeys([*files, *sources.library_files])]


def _top_of(name: str, body: Any) -> Top | None:
    ports, interfaces, parameters = dict[str, Port](), {}, dict(_parameters(body))
    for port in body.portList:
        if isinstance(port, ast.PortSymbol) and not port.type.isError:
            direction = _DIRECTIONS.get(port.direction, "inout")
            ports |= _members(port.name, port.type, direction, port.name)
        elif isinstance(port, ast.InterfacePortSymbol) and not port.isInvalid:
            instance: Any = port.connection[0]
            elements, bounds = {port.name: instance}, None
            if isinstance(instance, ast.InstanceArraySymbol):
                bounds = instance.range.left, instance.range.right
                numbered = enumerate(instance.elements, min(bounds))
                elements = {f"{port.name}[{index}]": each for index, each in numbered}
                instance = next(iter(elements.values()), None)
            if port.isGeneric or not isinstance(instance, ast.InstanceSymbol):
                raise InputError(
                    f"{port.name} is a generic interface, or an array of several dimensions; wrap "
                    f"{name} in a module that has a named interface for each stream"
                )
            inputs = [
                each.name
                for each in instance.body.portList
                if getattr(each, "direction", None) == ast.ArgumentDirection.In
            ]
            interfaces[port.name] = Interface(port.interfaceDef.name, inputs, bounds)
            parameters |= _parameters(instance.body, f"{port.name}.")
            for element, each in elements.items():
                seen = each.body.find(port.modport) if port.modport else None
                ports |= _interface_members(element, each.body, seen, inputs)
        else:
            return None
    return Top(name, ports, parameters, interfaces=interfaces)


def _parameters(body: Any, prefix: str = "") -> Iterator[tuple[str, float | None]]:
    for each in (it for it in body.parameters if not it.isLocalParam):
        value = each.value.value if isinstance(each, ast.ParameterSymbol) else None
        is_number = isinstance(value, float) or (isinstance(value, SVInt) and value.bitWidth <= 64)
        yield prefix + each.name, each.value.convertToReal().value if is_number else None


def _interface_members(
    port: str, body: Any, modport: Any, inputs: list[str]
) -> Iterator[tuple[str, Port]]:
    """With no modport, a member may go either way."""
    directions = dict.fromkeys(inputs, "input")
    for seen in (it for it in modport or () if isinstance(it, ast.ModportPortSymbol)):
        directions.setdefault(seen.name, _DIRECTIONS.get(seen.direction, "inout"))
    for each in (it for it in body if isinstance(it, ast.VariableSymbol | ast.NetSymbol)):
        if each.name in directions or not modport:
            name = f"{port}.{each.name}"
            yield from _members(name, each.type, directions.get(each.name, "inout"), name)


def _members(
    name: str, declared: Any, direction: str, net: str, low: int = 0
) -> Iterator[tuple[str, Port]]:
    """A signal, and then each of its packed parts that has a name."""
    kind = declared.canonicalType
    if not kind.isIntegral:
        yield name, Port(direction, kind.bitWidth or None, net)
        return
    left, right = kind.fixedRange.left, kind.fixedRange.right
    is_struct = kind.isStruct or kind.isPackedUnion
    element = kind.elementType.canonicalType if kind.isPackedArray else None
    yield name, Port(direction, kind.bitWidth, net, low, (left, right), is_struct)
    if is_struct:
        for each in (it for it in kind if isinstance(it, ast.FieldSymbol)):
            member = f"{name}.{each.name}"
            yield from _members(member, each.type, direction, net, low + each.bitOffset)
    elif element and element.bitWidth > 1 and abs(left - right) < _MOST_ELEMENTS:
        for index in range(min(left, right), max(left, right) + 1):
            at = low + abs(index - right) * element.bitWidth
            yield from _members(f"{name}[{index}]", element, direction, net, at)
