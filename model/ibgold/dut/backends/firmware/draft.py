"""Drafts the [firmware] table from the functions and the #include lines of the sources."""

import glob
import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ibgold.config.software import HOOKS
from ibgold.dut.backends.firmware.build import HEADER_SUFFIXES
from ibgold.dut.backends.firmware.functions import Function, functions
from ibgold.dut.backends.firmware.hooks import SIGNATURES
from ibgold.errors import InputError
from ibgold.text import read_text

_MAX_SIZE = 16 << 20
_MOST_FOLDERS = 2000  # that are searched for a header
# For each hook: the values of Function.shape that fit it, and words of its name, the best first.
_CLUES = {
    "reset": (("",), "reset init initialize initialise setup start boot"),
    "handle": (("pp", "pnp", "p"), "handle handler process dispatch respond reply receive recv rx"),
    "tick": (("n",), "tick time timer clock now"),
    "link": (("nn",), "link"),
    "arrival": (("nn",), "arrival arrive arrived slid"),
    "violation": (("nnpn",), "violation bad"),
    "trap": (("np",), "trap notice"),
}
_SUBJECT = {"sma", "smp", "mad", "agent", "ib"}
_PURPOSES = {
    "reset": "runs once, at power-up",
    "handle": "answers a MAD",
    "tick": "gives the time, for the M_Key lease and traps",
    "link": "says that the physical link came up or went down",
    "arrival": "gives the port and the sender of the next MAD",
    "violation": "reports a packet with a bad P_Key or Q_Key",
    "trap": "gives a trap to send",
}
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)


def draft_firmware(
    sources: list[Path],
    relative_to: Path,
    *,
    includes: Sequence[Path] = (),
    defines: Mapping[str, str] = {},
) -> str:
    """The table's text. Its paths start from the folder `relative_to`. Raises InputError."""

    def listed(paths: list[Path], *, as_patterns: bool = False) -> str:
        names = [Path(os.path.relpath(path, relative_to)).as_posix() for path in paths]
        names = [glob.escape(name) for name in names] if as_patterns else names
        return _toml(names)

    compiled = [each for each in sources if each.suffix not in HEADER_SUFFIXES]
    if not compiled:
        raise InputError("only headers were given; name the .c or .cpp files too")
    defined = [function for source in compiled for function in functions(_read(source))]
    folders, missing = _find_headers(sources, includes, relative_to)
    lines = ["[firmware]", f"sources = {listed(compiled, as_patterns=True)}"]
    if folders:
        remark = "  # guess" if len(folders) > len(includes) else ""
        lines.append(f"includes = {listed(folders)}{remark}")
    if defines:
        pairs = (f"{_key(name)} = {_toml(value)}" for name, value in defines.items())
        lines.append(f"defines = {{ {', '.join(pairs)} }}")
    if missing:
        lines.append(f"# TODO: add to includes the folder of {json.dumps(missing)[1:-1]}")
    for hook in HOOKS:
        signature = SIGNATURES[hook].format("f")
        if best := _best(hook, defined):
            defined.remove(best)
            lines.append(f'{hook} = "{best.name}"  # guess: it {_PURPOSES[hook]}')
        else:
            need = "TODO" if hook == "handle" else "optional"
            lines.append(f'# {hook} = ""  # {need}: {signature} {_PURPOSES[hook]}')
    return "\n".join(lines) + "\n"


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


def _key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else _toml(name)


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return read_text(file, _MAX_SIZE, errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _best(hook: str, defined: list[Function]) -> Function | None:
    shapes, clues = _CLUES[hook][0], _CLUES[hook][1].split()
    ranked = []
    for order, function in enumerate(defined):
        words = {
            each.lower() for each in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", function.name)
        }
        returns = function.returns.split()
        clue = next((rank for rank, each in enumerate(clues) if each in words), len(clues))
        is_static, is_about_mads = function.is_static, bool(words & _SUBJECT)
        if function.shape not in shapes or function.name == "main":
            continue
        if hook in ("handle", "trap") and ("void" in returns or "*" in function.returns):
            continue
        if hook == "tick" and not re.search(r"64|long long|ns\b", function.parameters[0]):
            continue  # a narrower time is not in nanoseconds
        is_likely_handler = hook == "handle" and (is_about_mads or function.shape == "pp")
        if clue < len(clues) or (is_likely_handler and not is_static):
            # In C, a function usually stands below the functions that it calls.
            rank = (is_static, clue == len(clues), not is_about_mads, clue, -order)
            ranked.append((rank, function))
    return min(ranked, key=lambda each: each[0])[1] if ranked else None


def _find_headers(
    sources: list[Path], given: Sequence[Path], project: Path
) -> tuple[list[Path], list[str]]:
    """The include folders that the sources need, and the "headers" that no folder has."""
    nearby = _nearby_folders([each.resolve().parent for each in sources], project.resolve())
    folders = [each.resolve() for each in given]
    missing: dict[str, None] = {}
    files = [each.resolve() for each in sources]
    for file in files:  # it grows as headers are found
        for quoted, angled in _INCLUDE.findall(_read(file)):
            name = quoted or angled
            beside = [file.parent] if quoted else []
            holders = (each for each in (*beside, *folders, *nearby) if os.path.isfile(each / name))
            if (folder := next(holders, None)) is None:
                missing |= {name: None} if quoted else {}
                continue
            if folder not in (*beside, *folders):
                folders.append(folder)
            if (header := (folder / name).resolve()) not in files:
                files.append(header)
    return folders, list(missing)


def _nearby_folders(homes: list[Path], project: Path) -> list[Path]:
    """The sources' folders, include folders beside those, and then the project's other folders."""

    def below(root: Path) -> Iterator[Path]:
        for folder, children, _ in os.walk(root):
            children[:] = sorted(each for each in children if not each.startswith("."))
            yield Path(folder)

    beside = [home.parent / name for home in homes for name in ("include", "inc")]
    others = (folder for root in dict.fromkeys([*homes, project]) for folder in below(root))
    return list(dict.fromkeys([*homes, *beside, *itertools.islice(others, _MOST_FOLDERS)]))
