"""Compiles the firmware that an ibgold.toml describes, with main.c, into a program for the host."""

import dataclasses
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ibgold.config.file import Config
from ibgold.config.software import HOOKS, Firmware
from ibgold.dut.backends.firmware import hooks
from ibgold.dut.backends.firmware.compiler import (
    LINK_FLAGS,
    CompileError,
    Compiler,
    first_error,
    has_sanitizers,
    split_preprocessed,
)
from ibgold.dut.backends.firmware.functions import Function, functions
from ibgold.errors import InputError

C_SUFFIXES = (".c",)
CPP_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".C")
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx")

_HERE = Path(__file__).resolve().parent
# Without optimisation, a finding names the exact line, and the build is quickest.
# With DWARF 5, GNU ld 2.40 names the wrong file in its messages.
_FLAGS = ["-gdwarf-4", "-O0", "-fno-omit-frame-pointer", "-ffunction-sections", "-fdata-sections"]
_LINKER_PREFIXES = ("-l", "-L", "-Wl,")
_LIBRARY_SUFFIXES = (".a", ".o", ".so", ".dylib")


@dataclass(frozen=True)
class Manifest:
    """What a program was built from. It is kept beside the program."""

    digest: str
    hooks: dict[str, str]  # the function of each hook that the table names
    out_size: int
    files: list[str]  # the user's sources and headers
    optional_flags: list[str]
    sanitized: bool

    @classmethod
    def of(cls, program: Path) -> "Manifest":
        return cls(**json.loads(program.with_suffix(".json").read_bytes()))


def build_firmware(config: Config, directory: Path) -> Path:
    """The program, which is compiled only if `directory` does not hold it. Raises InputError."""
    table = config.software
    assert isinstance(table, Firmware)
    compiler = Compiler(config.path.parent)
    log = directory / "build.log"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        return _Build(config, table, compiler).make(directory.resolve(), log)
    except CompileError as error:
        log.write_text(compiler.log, "utf-8", "replace")
        reason = _explain(str(error), config, table)
        raise InputError(f"{reason} (see {os.path.relpath(log)})") from None
    except OSError as error:
        raise InputError(f"{error.filename or directory}: {error.strerror}") from None


def is_sanitized(program: Path) -> bool:
    """Whether the program has the address and undefined-behaviour sanitizers."""
    return Manifest.of(program).sanitized


class _Build:
    def __init__(self, config: Config, table: Firmware, compiler: Compiler) -> None:
        self._table, self._compiler = table, compiler
        self._root = config.path.parent.resolve()
        self._sources = [each for each in config.sources() if each.suffix not in HEADER_SUFFIXES]
        for source in self._sources:
            if source.suffix not in C_SUFFIXES + CPP_SUFFIXES:
                raise InputError(
                    f"{config.path}: firmware.sources: {source.name} is not a .c or .cpp file"
                )
        for include in table.includes:
            if not (self._root / include).is_dir():
                raise InputError(f"{config.path}: firmware.includes: {include!r} is not a folder")
        # Our own C is compiled for the same ABI, such as -m32, but with no other flag of the user.
        self._machine_args = [each for each in table.build_args if each.startswith("-m")]

        self._files: dict[Path, bool] = {}  # all that is read, and whether each is the user's
        self._defined: dict[str, tuple[Path, Function]] = {}  # by hook
        for source in self._sources:
            self._scan(source)

    def make(self, directory: Path, log: Path) -> Path:
        # Each table has a program of its own, so that two runs can share the directory.
        program = directory / f"firmware-{_digest(self._root, self._table)[:12]}"
        digest = _digest(self._compiler.command, self._compiler.run("--version"), *self._contents())
        try:
            old = Manifest.of(program)
        except (OSError, ValueError, TypeError):
            old = None
        is_current = old is not None and old.digest == digest and program.exists()
        if old and is_current and old.sanitized:
            return program

        with tempfile.TemporaryDirectory(dir=directory) as name:
            scratch = Path(name)
            optional = self._compiler.optional_flags(self._machine_args, scratch)
            if old and is_current and old.optional_flags == optional:
                return program  # the sanitizers have still not been installed
            built = scratch / "firmware"
            objects = [*self._compile(optional, scratch), *self._compile_ours(scratch)]
            self._link(objects, optional, built)
            manifest = Manifest(
                digest,
                {hook: name for hook in HOOKS if (name := getattr(self._table, hook))},
                hooks.out_size(self._table),
                [str(path) for path, is_users in self._files.items() if is_users],
                optional,
                has_sanitizers([*optional, *self._table.build_args]),
            )
            built.with_suffix(".json").write_text(json.dumps(dataclasses.asdict(manifest)))
            built.replace(program)
            built.with_suffix(".json").replace(program.with_suffix(".json"))
        log.write_text(self._compiler.log, "utf-8", "replace")
        return program

    def _scan(self, source: Path) -> None:
        """Preprocessing each time also notices a new header that hides an old one."""
        files, code = split_preprocessed(self._compiler.run("-E", *self._flags(source), source))
        self._files[source] = True
        for name, is_users in files.items():
            self._files.setdefault((self._root / name).resolve(), is_users)
        for function in functions(code):
            for hook in (each for each in HOOKS if getattr(self._table, each) == function.name):
                if hook not in self._defined or not function.is_static:
                    self._defined[hook] = (source, function)

    def _contents(self) -> Iterator[object]:
        ours = [_HERE / name for name in ("main.c", "build.py", "compiler.py", "hooks.py")]
        commands = [Path(each) for each in self._compiler.command]
        for path in [*ours, *commands, *self._files, *self._named_in_build_args()]:
            if path.is_file():
                yield path, hashlib.sha256(path.read_bytes()).digest()

    def _named_in_build_args(self) -> Iterator[Path]:
        arguments = self._table.build_args
        yield from (self._root / each.removeprefix("@") for each in arguments)
        for folder in (each[2:] for each in arguments if each.startswith("-L")):
            for name in (each[2:] for each in arguments if each.startswith("-l")):
                yield from (self._root / folder / f"lib{name}{end}" for end in _LIBRARY_SUFFIXES)

    def _flags(self, source: Path) -> list[str]:
        def applies(flag: str) -> bool:
            if flag.startswith("-std="):
                return ("++" in flag) == (source.suffix in CPP_SUFFIXES)
            return not _is_for_linker(flag)

        return [
            *_FLAGS,
            "-Dmain=ibgold_firmware_main",
            *(f"-I{self._root / each}" for each in self._table.includes),
            *(f"-D{name}={value}" for name, value in self._table.defines.items()),
            *filter(applies, self._table.build_args),
        ]

    def _compile(self, optional: Sequence[str], scratch: Path) -> Iterator[Path]:
        for number, source in enumerate(self._sources):
            inputs: list[str | Path] = [source]
            if own := {hook: f for hook, (path, f) in self._defined.items() if path == source}:
                calls = scratch / f"calls{number}{source.suffix}"
                calls.write_text(
                    hooks.calls(self._table, own, is_cpp=source.suffix in CPP_SUFFIXES)
                )
                inputs = ["-include", source, calls]
            output = scratch / f"{number}-{source.stem}.o"
            self._compiler.run("-c", *optional, *self._flags(source), *inputs, "-o", output)
            yield output

    def _compile_ours(self, scratch: Path) -> Iterator[Path]:
        others = scratch / "calls.c"
        absent = [hook for hook in HOOKS if hook not in self._defined]
        others.write_text(hooks.other_calls(self._table, absent))
        _, handle = self._defined.get("handle", (None, None))
        sizes = [
            f"-DIBGOLD_IN_SIZE={hooks.in_size(self._table, handle)}",
            f"-DIBGOLD_OUT_SIZE={hooks.out_size(self._table)}",
        ]
        for source in (_HERE / "main.c", others):
            output = scratch / f"{source.stem}.o"
            self._compiler.run("-c", *_FLAGS, *self._machine_args, *sizes, source, "-o", output)
            yield output

    def _link(self, objects: Sequence[Path], optional: Sequence[str], program: Path) -> None:
        has_cpp = any(source.suffix in CPP_SUFFIXES for source in self._sources)
        flags = [*optional, *LINK_FLAGS, *self._table.build_args, "-w"]
        self._compiler.run(*objects, *flags, *["-lstdc++"] * has_cpp, "-lm", "-o", program)


def _is_for_linker(argument: str) -> bool:
    return argument.startswith(_LINKER_PREFIXES) or argument.endswith(_LIBRARY_SUFFIXES)


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def _explain(messages: str, config: Config, table: Firmware) -> str:
    place, text = first_error(messages)
    for hook in HOOKS:
        name = getattr(table, hook)
        if text.startswith(f"{name} is used"):
            return f"{config.path}: firmware.{hook}: no source defines a function {name}"
        if f"{hooks.PLACE}{hook}:" in place:
            wanted = hooks.SIGNATURES[hook].format(name)
            return f"{config.path}: firmware.{hook}: the function must be like `{wanted}`: {text}"
    file, _, line = place.rpartition(":")
    where = f"{os.path.relpath(config.path.parent / file)}:{line}" if place else config.path
    return f"{where}: {text}"
