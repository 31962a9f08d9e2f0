"""Compiles Verilog with Icarus or Verilator, and finds out which files the compiler read."""

import contextlib
import dataclasses
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import cocotb_tools.config

from cocotbext.ib.sim.cache import Cache, Compiled, digest, replacing
from cocotbext.ib.sim.simulators import banner
from ibgold.rtl.sources import is_dpi

_TIMESCALE = "1ns/1ps"
_MAKEFILE = Path(__file__).with_name("verilator.mk")
_COCOTB_MAIN = cocotb_tools.config.share_dir / "lib/verilator/verilator.cpp"
_CXX_SETTING = r"CXX|LINK|OPT\w*|(?:USER_)?(?:CXXFLAGS|CPPFLAGS|LDFLAGS|LDLIBS)"
# The compilers copy a source's path into what they generate, with nothing escaped.
_AWKWARD = re.compile(r'["`$\n]' if os.name == "nt" else r'["`$\n\\]')
_FIT_FOR_MAKE = re.compile(r"[\w./+-]+")
_DUMP = """module ibgold_dump;
  reg [8*4096-1:0] path;
  initial if ($value$plusargs("dumpfile_path=%s", path)) begin
    $dumpfile(path);
    $dumpvars(0, \\{top} );
  end
endmodule
"""


@dataclasses.dataclass(frozen=True)
class Design:
    """`parameters` are Verilog literals. `wrapper` is the text of one more source, if any."""

    top: str
    sources: Sequence[Path]
    includes: Sequence[Path]
    defines: Mapping[str, object]
    parameters: Mapping[str, str]
    arguments: Sequence[str]
    waves: bool
    wrapper: str


class CompileError(Exception):
    """Its argument is the compiler's output."""


def compile_design(design: Design, simulator: str, directory: Path, log: Path) -> None:
    """Leave the program in `directory`, where cocotb's runner looks. Raises CompileError."""
    cache, kind = Cache(directory), COMPILERS[simulator]

    def build() -> Compiled:
        with _scratch_folder(directory) as scratch:
            return kind(design, directory, scratch, cache).compile()

    contents = [digest(each) for each in (*design.sources, Path(__file__))]
    try:
        compiled = cache.get((design, contents, banner(simulator), kind.settings()), build)
    except CompileError as error:
        log.write_text(str(error))
        raise
    log.write_text(compiled.log)
    with replacing(directory / ("sim.vvp" if simulator == "icarus" else design.top)) as program:
        program.write_bytes(compiled.program)
        program.chmod(0o755)


@contextlib.contextmanager
def _scratch_folder(directory: Path) -> Iterator[Path]:
    """It is beside `directory` if it can be, so that relative paths in C++ flags hold in both."""
    is_fit = _FIT_FOR_MAKE.fullmatch(str(directory.parent)) and os.access(directory.parent, os.W_OK)
    with tempfile.TemporaryDirectory("", ".ibgold-", directory.parent if is_fit else None) as name:
        yield Path(name)


class _Compiler:
    """It runs in `directory`, and writes only in `scratch`, which starts empty."""

    def __init__(self, design: Design, directory: Path, scratch: Path, cache: Cache) -> None:
        self.design, self.directory, self.scratch, self.cache = design, directory, scratch, cache
        self._log, self._links = "", dict[str, str]()

    @staticmethod
    def settings() -> object:
        """What else changes the result, apart from the design and the compiler's version."""
        return None

    def compile(self) -> Compiled:
        """Raises CompileError."""
        design = self.design
        beside = [each.parent for each in design.sources if _AWKWARD.search(each.name)]
        words = [f"-D{name}={value}" for name, value in design.defines.items()]
        words += [f"-I{self.plain(each)}" for each in (*design.includes, *beside)]
        words += [str(self.plain(each)) for each in design.sources]
        if design.wrapper:
            (wrapper := self.scratch / f"{design.top}.sv").write_text(design.wrapper)
            self._links[str(wrapper)] = str(self.directory / wrapper.name)
            words.append(str(wrapper))
        names = self.build(words)
        inputs = None if names is None else self._inputs(names)
        return Compiled((self.scratch / "program").read_bytes(), self._log, inputs)

    def build(self, words: Sequence[str]) -> list[str] | None:
        """Make scratch/program. Returns the files that were read, or None if they are not known."""
        raise NotImplementedError

    def run(self, *command: str | Path) -> None:
        done = subprocess.run(
            command, cwd=self.directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self._log += self._real(done.stdout.decode(errors="replace"))
        if done.returncode:
            raise CompileError(self._log)

    def plain(self, path: Path) -> Path:
        """`path`, through a link if it has a character that the compiler cannot take."""
        for part in (path, *path.parents):
            if _AWKWARD.search(part.name):
                name = re.sub(r"[^\w.]", "_", part.name)
                (link := self.scratch / f"{len(self._links)}-{name}").symlink_to(part)
                self._links[str(link)] = str(part)
                return link / path.relative_to(part)
        return path

    def _real(self, text: str) -> str:
        for link, target in self._links.items():
            text = text.replace(link, target)
        return text

    def _inputs(self, names: Iterable[str]) -> set[Path]:
        design = self.design
        named = set(_named_paths(design.arguments, self.directory))
        read = {Path(self._real(name)) for name in names}
        read = {each for each in read if not each.is_relative_to(self.scratch)}
        read.discard(self.directory / f"{design.top}.sv" if design.wrapper else None)
        # A new file of the same name, in a folder that is searched earlier, would be read instead.
        found = read - {*design.sources}
        folders = {each for each in named if (self.directory / each).is_dir()}
        folders |= {Path(), *design.includes, *(each.parent for each in read)}
        tails = {
            each.relative_to(folder)
            for each in found
            for folder in folders
            if each.is_relative_to(folder)
        }
        return read | named | {folder / tail for folder in folders for tail in tails}


def _named_paths(arguments: Sequence[str], directory: Path, start: Path = Path()) -> Iterator[Path]:
    """The files and folders that the arguments name, also inside lists of arguments."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        for name in filter(None, {word, word[2:], *word.split("+")}):
            for path in {Path(name), start / name}:
                if os.path.exists(directory / path):
                    yield path
                    is_list = (before if name == word else word[:2]) in ("-f", "-F", "-c")
                    if is_list and (directory / path).is_file():
                        text = os.path.expandvars((directory / path).read_text(errors="replace"))
                        yield from _named_paths(text.split(), directory, path.parent)


class _Icarus(_Compiler):
    def build(self, words: Sequence[str]) -> list[str]:
        design, scratch = self.design, self.scratch
        (scratch / "timescale.f").write_text(f"+timescale+{_TIMESCALE}\n")
        (scratch / "dump.v").write_text(_DUMP.format(top=design.top))
        self.run(
            *("iverilog", "-g2012", "-grelative-include", "-s", design.top),
            *("-o", scratch / "program", f"-Mall={scratch / 'inputs'}"),
            *(f"-P{design.top}.{name}={value}" for name, value in design.parameters.items()),
            *design.arguments,
            *("-f", scratch / "timescale.f"),
            *(["-s", "ibgold_dump"] if design.waves else []),
            *words,
            *([scratch / "dump.v"] if design.waves else []),
        )
        return (scratch / "inputs").read_text().splitlines()


class _Verilator(_Compiler):
    @staticmethod
    def settings() -> object:
        variables = sorted(
            each for each in os.environ.items() if re.fullmatch(_CXX_SETTING, each[0])
        )
        for_make = re.findall(rf"\b(?:{_CXX_SETTING})=\S*", os.environ.get("MAKEFLAGS", ""))
        files = digest(_MAKEFILE), digest(_COCOTB_MAIN), cocotb_tools.config.libs_dir
        return variables, for_make, files, subprocess.getoutput("g++ --version")

    def build(self, words: Sequence[str]) -> list[str] | None:
        design, scratch, libraries = self.design, self.scratch, cocotb_tools.config.libs_dir
        self.run(
            *("verilator", "--cc", "--exe", "--vpi", "--timing", "--timescale", _TIMESCALE),
            *("-Mdir", scratch, "--prefix", "Vtop", "-o", "program", "--top-module", design.top),
            *("-Wno-fatal", "--no-MMD", "--relative-includes"),
            *("--output-split", "200000"),  # a smaller design compiles faster as one file
            *("-LDFLAGS", f"-Wl,-rpath,{libraries} -L{libraries} -lcocotbvpi_verilator"),
            *([] if design.wrapper else ["--public-flat-rw"]),
            *(it for each in design.includes for it in self._header_path(each)),
            *(["--trace"] if design.waves else []),
            *(f"-G{name}={value}" for name, value in design.parameters.items()),
            *design.arguments,
            shutil.copy(_COCOTB_MAIN, scratch),
            *(each for each in words if not is_dpi(Path(each)) or each.startswith("-")),
            *self._dpi_objects(),
        )
        self._make()
        if "-LDFLAGS" in design.arguments:
            return None  # the linker does not say which libraries it read
        listed = (scratch / "Vtop__verFiles.dat").read_text()
        names = re.findall(r'^S .* "(.*)"$', listed, re.MULTILINE)
        for rule in scratch.glob("*.d"):  # the headers of the user's own C and C++
            needed = shlex.split(rule.read_text().replace("\\\n", " ").partition(":")[2])
            names += [os.path.normpath(scratch / each) for each in needed]
        return [each for each in names if not Path(each).name.startswith("verilator_bin")]

    def _header_path(self, folder: Path) -> list[str]:
        """For a DPI source in C++, which make compiles."""
        has_dpi = any(map(is_dpi, self.design.sources))
        return ["-CFLAGS", shlex.quote(f"-I{folder}")] if has_dpi else []

    def _dpi_objects(self) -> Iterator[Path]:
        """Verilator would compile C as C++, whose names the linker then does not find."""
        for number, source in enumerate(filter(is_dpi, self.design.sources)):
            if source.suffix != ".c":
                yield self.plain(source)
                continue
            root = subprocess.getoutput("verilator --getenv VERILATOR_ROOT")
            self.run(
                *("gcc", "-c", "-O1", "-MMD", f"-I{root}/include/vltstd"),
                *(f"-I{each}" for each in self.design.includes),
                *(source, "-o", output := self.scratch / f"dpi{number}.o"),
            )
            yield output

    def _make(self) -> None:
        make = ["make", "-s", "-C", str(self.scratch), "-f", shutil.copy(_MAKEFILE, self.scratch)]
        make += [f"-j{min(os.cpu_count() or 1, 4)}", "VM_TIMING=1"]
        self.run(*make, "runtime.txt", "join")
        with self.cache.entry((self.scratch / "runtime.txt").read_text()) as runtime:
            (self.scratch / "runtime").symlink_to(runtime)
            self.run(*make, "shared")
        self.run(*make, "VK_GLOBAL_OBJS=", "program")


COMPILERS: dict[str, type[_Compiler]] = {"icarus": _Icarus, "verilator": _Verilator}
