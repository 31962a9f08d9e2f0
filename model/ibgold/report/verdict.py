"""One finding and its place, for a terminal."""

import textwrap
from collections.abc import Iterator

from rich.text import Text

from ibgold.check.finding import Finding
from ibgold.check.record import Record
from ibgold.check.rule import Severity
from ibgold.report.words import moment, printable, summary

WIDTH = 80
STYLES = {Severity.VIOLATION: "bold red", Severity.WARNING: "bold yellow", Severity.NOTE: "cyan"}

_EXCERPT_SIZE = 24


def explain(record: Record, finding: Finding) -> Text:
    """One finding: its place, its bytes and its likely cause."""
    style = STYLES[finding.severity]
    message, *verbatim = finding.message.split("\n")
    lines = [
        Text.assemble(
            (f"{finding.severity} {finding.rule}", style), f": {place(record)}".rstrip(": ")
        ),
        Text(textwrap.fill(printable(message), WIDTH, initial_indent="  ", subsequent_indent="  ")),
        *(Text(f"    {printable(line)}") for line in verbatim),
        *_excerpt(record.data, finding, style),
        item("cause", finding.cause),
    ]
    return Text("\n").join(lines)


def place(record: Record) -> str:
    file = printable(record.file) + (f":{record.line}" if record.line else "")
    packet = f"packet {record.number}" if record.number else ""
    return ", ".join(filter(None, (file, moment(record), packet, summary(record))))


def item(label: str, text: str) -> Text:
    start = f"  {label + ':':<7}"
    return Text(textwrap.fill(text, WIDTH, initial_indent=start, subsequent_indent=" " * 9))


def _excerpt(data: bytes, finding: Finding, style: str) -> Iterator[Text]:
    """The words around a finding, with its bytes marked. Missing bytes show as dots."""
    marked = range(finding.offset, finding.offset + finding._marked)
    if not marked:
        return
    start = max(0, marked.start // 4 * 4 - 8)
    stop = min(start + _EXCERPT_SIZE, max(len(data), marked.stop))
    label = f"  byte {start}:".ljust(8) + " "
    shown, marks = Text(label), " " * len(label)
    for at in range(start, stop):
        space = " " if at > start and at % 4 == 0 else ""
        shown.append(space)
        shown.append(data[at : at + 1].hex().upper() or "..", style if at in marked else None)
        marks += space + ("^^" if at in marked else "  ")
    yield shown
    yield Text(marks.rstrip(), style)
