"""The files of a design, in an order that compiles."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ibgold.config.file import Config
from ibgold.rtl.file_list import Sources, is_file_list, read_file_list

_DPI_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".o", ".a", ".so")
_NOT_COMPILED = (".h", ".hpp")
# For each language: a comment, a unit that must come before its users, and a use of one.
_VERILOG = (
    re.compile(r'"(?:\\.|[^"\n])*"|//.*|(?s:/\*.*?\*/)'),
    re.compile(r"\bpackage\s+(?:(?:automatic|static)\s+)?(\w+)\s*;"),
    re.compile(r"\b(\w+)\s*::"),
)
_VHDL = (
    re.compile(r"--.*|(?s:/\*.*?\*/)"),
    re.compile(r"\b(?:package|entity|context)\s+(\w+)\s+is\b"),
    re.compile(r"\b(?:work\s*\.|package\s+body\s|architecture\s+\w+\s+of\s)\s*(\w+)"),
)


def is_vhdl(path: Path) -> bool:
    return path.suffix.lower() in (".vhd", ".vhdl")


def is_dpi(path: Path) -> bool:
    return path.suffix.lower() in _DPI_SUFFIXES


def sources_of(config: Config) -> Sources:
    """All that [dut] names. Raises InputError."""
    folder = config.path.parent
    includes = [folder / each for each in config.dut.includes]
    return gather(config.sources(), folder, includes, config.dut.defines)


def gather(
    named: Sequence[Path], project: Path, includes: Iterable[Path], defines: Mapping[str, int | str]
) -> Sources:
    """`named` may hold file lists. `includes` and `defines` win over theirs. Raises InputError."""
    sources = Sources(includes=[each.resolve() for each in includes])
    for path in named:
        if is_file_list(path):
            read_file_list(path, project, sources)
        else:
            sources.files.append(path.resolve())
    files = [each for each in dict.fromkeys(sources.files) if each.suffix not in _NOT_COMPILED]
    sources.files = in_compile_order(files)
    sources.includes = list(dict.fromkeys(sources.includes))
    sources.defines |= defines
    return sources


def code_of(path: Path) -> str:
    """A source without its comments."""
    comment = (_VHDL if is_vhdl(path) else _VERILOG)[0]
    return comment.sub(" ", path.read_text(errors="replace"))


def in_compile_order(files: Sequence[Path]) -> list[Path]:
    """A package moves to just before its first user. All else stays, since macros need that."""
    homes: dict[tuple[bool, str], Path] = {}
    uses: dict[Path, list[tuple[bool, str]]] = {}
    for path in (each for each in files if each.is_file() and not is_dpi(each)):
        vhdl, code = is_vhdl(path), code_of(path)
        _, unit, use = _VHDL if vhdl else _VERILOG
        code = code.lower() if vhdl else code
        for name in unit.findall(code):
            homes.setdefault((vhdl, name), path)
        uses[path] = [(vhdl, name) for name in dict.fromkeys(use.findall(code))]

    ordered: dict[Path, None] = {}
    seen: set[Path] = set()
    waiting = [*reversed(files)]
    while waiting:
        seen.add(path := waiting[-1])
        needed = [homes[it] for it in uses.get(path, ()) if it in homes and homes[it] not in seen]
        if needed:
            waiting.append(needed[0])
        else:
            ordered.setdefault(waiting.pop())
    return list(ordered)
