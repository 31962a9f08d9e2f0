import typer
from rich.text import Text

from ibgold.check.checker import Checker
from ibgold.cli.common import AsJson, Files, records, show, show_json
from ibgold.report.documents import decode_document
from ibgold.report.fields import field_table
from ibgold.report.verdict import explain


def decode(files: Files, as_json: AsJson = False) -> None:
    """Show every field by name, beside its bytes."""
    checker, seen = Checker(), []
    for record in records(files):
        findings = checker.feed(record)
        if as_json:
            seen.append(record)
        else:
            parts = [field_table(record), *(explain(record, each) for each in findings)]
            show(Text("\n\n").join(parts) + "\n")
    if as_json:
        show_json(decode_document(checker, seen))
    raise typer.Exit(0 if checker.passed() else 1)
