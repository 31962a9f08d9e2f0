"""File lists (.f), as the simulators of several vendors read them."""

import glob
import os
import re
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from ibgold.errors import InputError
from ibgold.text import read_text

LIST_SUFFIXES = (".f", ".vc", ".flist", ".lst")

_MAX_SIZE = 16 << 20
_MOST_DEPTH = 32
# A comment starts only at the start of a word, since a path may hold "//" or "/*".
_WORD = re.compile(r'(?://|#).*|(?s:/\*.*?\*/)|(?P<word>(?:"[^"\n]*"|\S)+)')
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\}|\((\w+)\))")


@dataclass
class Sources:
    """What a design is compiled from. Every path is absolute."""

    files: list[Path] = field(default_factory=list)
    includes: list[Path] = field(default_factory=list)
    defines: dict[str, int | str] = field(default_factory=dict)
    library_files: list[Path] = field(default_factory=list)  # -v
    library_folders: list[Path] = field(default_factory=list)  # -y
    extensions: list[str] = field(default_factory=list)  # of the files in those folders
    ignored: list[str] = field(default_factory=list)  # options for one vendor's simulator

    @property
    def library_extensions(self) -> list[str]:
        return self.extensions or [".v", ".sv"]


def is_file_list(path: Path) -> bool:
    return path.suffix.lower() in LIST_SUFFIXES


def read_file_list(path: Path, project: Path, sources: Sources) -> None:
    """Add what a list names to `sources`. Raises InputError.

    `project` stands for the folder in which a simulator would be started.
    """
    _Reader(project.resolve(), sources).read(path.resolve(), option=None)


class _Reader:
    def __init__(self, project: Path, sources: Sources) -> None:
        self._project, self._sources = project, sources
        self._open: list[Path] = []
        self._done: set[Path] = set()

    def read(self, path: Path, option: str | None) -> None:
        """`option` is -f or -F, if another list named this one."""
        if path in self._open or len(self._open) > _MOST_DEPTH:
            raise InputError(f"{os.path.relpath(path)} names itself, or is nested too deeply")
        if path in self._done:
            return
        self._open.append(path)
        words = _words(path)
        while words:
            line, word = words.popleft()
            try:
                self._take(_expand(word), words, option)
            except ValueError as error:
                raise InputError(f"{os.path.relpath(path)}:{line}: {error}") from None
        self._done.add(self._open.pop())

    def _take(self, word: str, rest: deque[tuple[int, str]], option: str | None) -> None:
        sources = self._sources

        def argument() -> list[Path]:
            if not rest:
                raise ValueError(f"{word} needs a path after it")
            return self._find(_expand(rest.popleft()[1]), option)

        if word in ("-f", "-F", "-file"):
            for each in argument():
                self.read(each, word[:2])
        elif word == "-v":
            sources.library_files += argument()
        elif word == "-y":
            sources.library_folders += argument()
        elif word in ("-I", "-incdir"):
            sources.includes += argument()
        elif word.startswith(("+incdir+", "-I")):
            for name in _values(word):
                # Simulators accept an include path that is not there.
                sources.includes += self._find(name, option, must_exist=False)
        elif word.startswith(("+define+", "-D")):
            for name, equals, value in (each.partition("=") for each in _values(word)):
                sources.defines[name] = value.replace('\\"', '"') if equals else 1
        elif word.startswith("+libext+"):
            sources.extensions += _values(word)
        elif word.startswith(("-", "+")):
            has_argument = word[0] == "-" and rest and not re.search(r"^[-+]|\.\w+$", rest[0][1])
            sources.ignored.append(f"{word} {rest.popleft()[1]}" if has_argument else word)
        else:
            for each in self._find(word, option):
                if each.is_dir():
                    raise ValueError(f"{word} is a folder; write -y or +incdir+ before it")
                if is_file_list(each):
                    self.read(each, option)
                else:
                    sources.files.append(each)

    def _find(self, name: str, option: str | None, *, must_exist: bool = True) -> list[Path]:
        """A path starts at the list under -F, and at the project under -f. Lists mix the two."""
        name = os.path.expanduser(name.replace('"', "").replace("\\", "/"))
        beside, in_project = (_matches(name, it) for it in (self._open[-1].parent, self._project))
        if beside and in_project and beside != in_project and not option:
            if beside[0].is_dir():
                return beside + in_project
            first, second = os.path.relpath(beside[0]), os.path.relpath(in_project[0])
            raise ValueError(
                f"{name} may be {first} or {second}; name this list in another one, "
                "after -F for the first or after -f for the second"
            )
        found = (in_project or beside) if option == "-f" else (beside or in_project)
        if must_exist and not found:
            raise ValueError(f"{name} is not there, beside the list or beside ibgold.toml")
        return found


def _matches(name: str, folder: Path) -> list[Path]:
    names = [name] if os.path.exists(folder / name) else sorted(glob.glob(name, root_dir=folder))
    return [(folder / each).resolve() for each in names]


def _words(path: Path) -> deque[tuple[int, str]]:
    """Each with its line."""
    try:
        with path.open("rb") as file:
            text = read_text(file, _MAX_SIZE, errors="replace")
    except (OSError, ValueError) as error:
        raise InputError(f"{os.path.relpath(path)}: {getattr(error, 'strerror', error)}") from None
    words, line, end = deque[tuple[int, str]](), 1, 0
    for match in _WORD.finditer(text):
        line, end = line + text.count("\n", end, match.start()), match.start()
        if match["word"] not in (None, "\\"):
            words.append((line, match["word"]))
    return words


def _expand(word: str) -> str:
    def value(match: re.Match[str]) -> str:
        name = match[1] or match[2] or match[3]
        if name not in os.environ:
            raise ValueError(f"the environment variable {name} is not set")
        return os.environ[name]

    return _VARIABLE.sub(value, word)


def _values(word: str) -> list[str]:
    """Those of +name+a+b, or of -Da."""
    return [word[2:]] if word[0] == "-" else re.findall(r'(?:"[^"]*"|[^+])+', word)[1:]
