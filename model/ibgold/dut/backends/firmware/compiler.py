"""Runs the host's C compiler, and says in one line why it failed."""

import codecs
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ibgold.errors import InputError

# Two checks would fault safe habits of firmware: `byte << 24` with the top bit set, which GCC
# defines, and walking a table that the linker has put together from sections.
_SANITIZE = [
    "-fsanitize=address,undefined",
    "-fno-sanitize=shift-base,object-size",
    "-fno-sanitize-recover=all",
]
# With this, a local variable that was never set reads the same in each run, and never as zero.
_FILL_LOCALS = ["-ftrivial-auto-var-init=pattern"]
_OPTIONAL_FLAGS: list[list[str]] = [_SANITIZE + _FILL_LOCALS, _SANITIZE, _FILL_LOCALS, []]
# Unused functions are dropped, so they may call drivers that exist only on the board. An older
# address sanitizer fails at random in a position-independent program on a newer Linux.
LINK_FLAGS = ["-Wl,-dead_strip"] if sys.platform == "darwin" else ["-Wl,--gc-sections", "-no-pie"]
_LINE_MARKER = re.compile(rb'^# \d+ "(.*)"([ \d]*)\r?$', re.MULTILINE)
_LINKER_AND_OBJECT = re.compile(r"^(?:\S*\bld\S*: )?(?:.*?\.o:(?=\S))?", re.MULTILINE)
_UNDEFINED = "{} is used, but no source defines it"
_LINK_ERRORS = {  # as GNU ld, lld and Apple's linker word them
    r"undefined reference to `(.+)'": _UNDEFINED,
    r"undefined symbol: (.+)": _UNDEFINED,
    r'"_(.+)", referenced from': _UNDEFINED,
    r"multiple definition of `(.+?)'": "{} is defined in two sources",
}


class CompileError(Exception):
    """Its argument is all that the compiler printed."""


class Compiler:
    """`$CC`, run in `directory`. Each command, with what it printed, is added to `log`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.log = ""
        named = os.environ.get("CC", "").strip()
        try:
            words = [named] if shutil.which(named) else shlex.split(named)
        except ValueError as error:
            raise InputError(f"CC is {named!r}, which is not a command: {error}") from None
        names = words[:1] or ["cc", "gcc", "clang"]
        if not (found := next(filter(None, map(shutil.which, names)), None)):
            raise InputError(
                f"CC names {names[0]!r}, and there is no such program"
                if named
                else "firmware needs a C compiler: sudo apt install gcc g++, or name one in CC"
            )
        self.command = [os.path.abspath(found), *words[1:]]

    def run(self, *arguments: str | Path) -> bytes:
        """What the compiler writes to its standard output. Raises CompileError."""
        command = [*self.command, *map(str, arguments)]
        try:
            done = subprocess.run(
                command,
                cwd=self._directory,
                env={**os.environ, "LC_ALL": "C"},  # we read its messages
                input=b"",
                capture_output=True,
            )
        except (OSError, ValueError) as error:
            raise InputError(f"{self.command[0]} cannot be run: {error}") from None
        messages = done.stderr.decode(errors="replace")
        self.log += f"{shlex.join(command)}\n{messages}"
        if done.returncode:
            raise CompileError(messages)
        return done.stdout

    def optional_flags(self, flags: Sequence[str], scratch: Path) -> list[str]:
        """The most checks with which this compiler makes a program that runs here."""
        source, program = scratch / "probe.c", scratch / "probe"
        source.write_text("int main(void) { return 0; }\n")
        for optional in _OPTIONAL_FLAGS:
            try:
                self.run(*optional, *flags, *LINK_FLAGS, source, "-o", program)
                environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
                subprocess.run(program, env=environment, capture_output=True, check=True)
            except (CompileError, OSError, subprocess.CalledProcessError):
                continue
            return optional
        raise CompileError(
            f"error: {shlex.join([*self.command, *flags])} makes no program that runs on this "
            "machine; CC must be a compiler for the host, not for the board"
        )


def has_sanitizers(flags: Sequence[str]) -> bool:
    return _SANITIZE[0] in flags and "-fno-sanitize=all" not in flags


def split_preprocessed(output: bytes) -> tuple[dict[str, bool], str]:
    """Each file that the preprocessor read, with whether it is the user's; and the user's code."""
    files: dict[str, bool] = {}
    code = []
    parts = _LINE_MARKER.split(output)
    for quoted, flags, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        name = os.fsdecode(codecs.decode(quoted, "unicode_escape").encode("latin-1"))
        # Flag 3 marks a system header, and also a system header's macro in the user's file.
        if files.setdefault(name, b"3" not in flags.split()):
            code.append(text)
    return files, b"".join(code).decode(errors="replace")


def first_error(messages: str) -> tuple[str, str]:
    """The place, as file:line or empty, and the text of the first error."""
    messages = _LINKER_AND_OBJECT.sub("", messages)
    if error := re.search(r"^(.+?:\d+)(?::\d+)?: (?:fatal )?[Ee]rror: (.*)", messages, re.M):
        return error[1], error[2]
    for pattern, text in _LINK_ERRORS.items():
        if error := re.search(rf"^(?:(.+?:\d+)[: ])?.*?{pattern}", messages, re.MULTILINE):
            return error[1] or "", text.format(error[2])
    other = re.search(r"(?:^(?=cannot )|error: )(.*)", messages, re.MULTILINE)
    return "", other[1] if other else next(iter(messages.splitlines()), "the compiler failed")
