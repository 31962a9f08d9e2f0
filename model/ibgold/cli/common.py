"""Options and output that the subcommands share."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from ibgold.capture.files import read_records
from ibgold.check.finding import Record
from ibgold.config.device import Device
from ibgold.config.file import load_device
from ibgold.errors import InputError

Files = Annotated[
    list[str],
    typer.Argument(metavar="FILE...", help="Hex text, a vector file or a pcap; - is stdin."),
]
DeviceFile = Annotated[
    Path | None,
    typer.Option("--device", metavar="TOML", help="An ibgold.toml with the device's identity."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]


def records(files: list[str]) -> Iterator[Record]:
    for file in files:
        yield from read_records(file)


def device_from(path: Path | None) -> Device:
    return load_device(path) if path else Device()


def show(text: Text) -> None:
    Console(soft_wrap=True).print(text)


def show_json(document: dict[str, Any]) -> None:
    json.dump(document, sys.stdout, indent=2)
    print()


def refuse_to_replace(paths: Iterable[Path], *, force: bool) -> None:
    for path in paths:
        if path.is_file() and not force:
            raise InputError(f"{path} exists; pass --force to replace it")


def save(files: dict[Path, bytes], *, force: bool) -> None:
    """Write all of `files`, or none if one of them would replace a file unasked."""
    refuse_to_replace(files, force=force)
    for path, content in files.items():
        path.write_bytes(content)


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
