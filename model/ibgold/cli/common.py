"""The files and the output that the subcommands share."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from rich.text import Text

from ibgold.config.device import Device
from ibgold.errors import InputError

if TYPE_CHECKING:
    from ibgold.check.checker import Checker
    from ibgold.config.file import Config

Inputs = Iterable[str | Path | None]  # "-" is standard input


def config_from(path: Path | None) -> "Config | None":
    if not path:
        return None
    from ibgold.config.file import load_config

    return load_config(path)


def device_from(path: Path | None) -> Device:
    return config.device if (config := config_from(path)) else Device()


def show(text: Text) -> None:
    if sys.stdout and not (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")):
        print(text.plain, flush=True)
        return
    from rich.console import Console  # slow to import, and only colour needs it

    Console(soft_wrap=True).print(text)


def show_json(document: dict[str, Any]) -> None:
    json.dump(document, sys.stdout, indent=2)
    print()


def exit_status(checker: "Checker", *, strict: bool = False) -> int:
    """0 or 1. Raises InputError if nothing failed, but a part of the input was not read."""
    if not checker.passed(strict=False):
        return 1
    for record, found in checker.findings:
        if found.rule == "capture.unread":
            raise InputError(f"{record.file}: no verdict. {found.message} {found.cause}")
    return 0 if checker.passed(strict=strict) else 1


def refuse_to_replace(paths: Iterable[Path], *, force: bool, inputs: Inputs = ()) -> None:
    """`force` allows a file to be replaced, unless it is one of the command's `inputs`."""
    read = [_status_of(each) for each in inputs if each]
    for path in paths:
        if not path.is_file():
            continue
        if any(each and os.path.samestat(each, path.stat()) for each in read):
            raise InputError(f"{path} is an input of this command; name another file to write")
        if not force:
            raise InputError(f"{path} exists; pass --force to replace it")


def _status_of(name: str | Path) -> os.stat_result | None:
    try:
        return os.fstat(sys.stdin.fileno()) if name == "-" else os.stat(name)
    except (OSError, ValueError, AttributeError):
        return None


def save(files: dict[Path, bytes], *, force: bool, inputs: Inputs = ()) -> None:
    """Write all of `files`, or none if one of them would replace a file unasked."""
    refuse_to_replace(files, force=force, inputs=inputs)
    with ExitStack() as stack:
        for path, content in files.items():
            file = stack.enter_context(replacing(path))
            file.write(content)
            file.flush()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which becomes `path` only when it is whole. A full disk loses nothing."""
    is_special = path.exists() and not path.is_file()  # such as a pipe
    target = Path(os.path.realpath(path))
    draft = path if is_special else target.with_name(f".ibgold-{os.urandom(6).hex()}")
    try:
        with draft.open("wb") as file:
            yield file
        if not is_special:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        if not is_special:
            draft.unlink(missing_ok=True)


def name_and_value(text: str) -> tuple[str, int | float | str]:
    """The argument of -P."""
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise InputError(f"-P takes NAME=VALUE, not {text!r}")
    if re.fullmatch(r"-?\d+\.\d+", value):
        return name, float(value)
    try:
        return name, int(value, 10 if value.isdecimal() else 0)
    except ValueError:
        return name, value
