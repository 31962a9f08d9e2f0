from typing import Annotated

import typer

from ibgold.check.checker import Checker
from ibgold.cli.common import AsJson, DeviceFile, Files, records, show, show_json
from ibgold.config.file import load_config
from ibgold.report.documents import check_document
from ibgold.report.verdict import verdict


def check(
    files: Files,
    device: DeviceFile = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check packets, and name the mistake behind each fault."""
    checker = Checker(load_config(device).stated if device else None)
    for record in records(files):
        checker.feed(record)
    if as_json:
        show_json(check_document(checker))
    else:
        show(verdict(checker, strict=strict))
    raise typer.Exit(0 if checker.passed(strict=strict) else 1)
