"""The verdict and its findings, for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.text import Text

from ibgold.check.checker import Checker
from ibgold.check.finding import Finding, Record
from ibgold.check.rule import Severity
from ibgold.report.words import count, printable, summary

WIDTH = 80
STYLES = {Severity.VIOLATION: "bold red", Severity.WARNING: "bold yellow", Severity.NOTE: "cyan"}

_MOST_PLACES = 8
_EXCERPT_SIZE = 24


def verdict(checker: Checker, *, strict: bool = False) -> Text:
    """The verdict first, then each cause once, the gravest first."""
    counts = checker.counts()
    tally = [count(counts[severity], severity) for severity in Severity if counts[severity]]
    if not counts[Severity.VIOLATION]:
        tally.insert(0, "no violation")
    headline = ("PASS", "bold green") if checker.passed(strict=strict) else ("FAIL", "bold red")
    lines = [Text.assemble(headline, f": {count(checker.packets, 'packet')}, {', '.join(tally)}")]

    groups: dict[tuple[str, str, str], list[tuple[Record, Finding]]] = {}
    for record, finding in checker.findings:
        # A wrong CRC differs from packet to packet, yet is one fault.
        detail = "" if finding.rule.startswith(("crc.", "frame.", "capture.")) else finding.message
        groups.setdefault((finding.rule, finding.cause, detail), []).append((record, finding))
    for group in sorted(groups.values(), key=lambda g: list(Severity).index(g[0][1].severity)):
        lines += [Text(), explain(*group[0])]
        if others := [record for record, _ in group[1:]]:
            lines.append(item("also", _places(others, group[0][0].file)))

    reasons: dict[str, list[Record]] = {}
    for record, _, reason in checker.not_checked:
        reasons.setdefault(reason, []).append(record)
    for reason, records in reasons.items():
        lines += [Text(), Text.assemble(("not checked", "bold"), f": {_places(records)}")]
        lines.append(Text(f"  {reason[0].upper()}{reason[1:]}."))
    return Text("\n").join(lines)


def explain(record: Record, finding: Finding) -> Text:
    """One finding: its place, its bytes and its likely cause."""
    style = STYLES[finding.severity]
    lines = [
        Text.assemble((f"{finding.severity} {finding.rule}", style), f": {place(record)}"),
        Text(textwrap.fill(finding.message, WIDTH, initial_indent="  ", subsequent_indent="  ")),
        *_excerpt(record.data, finding, style),
        item("cause", finding.cause),
    ]
    return Text("\n").join(lines)


def place(record: Record) -> str:
    file = printable(record.file) + (f":{record.line}" if record.line else "")
    return ", ".join(filter(None, (file, f"packet {record.number}", summary(record))))


def item(label: str, text: str) -> Text:
    start = f"  {label + ':':<7}"
    return Text(textwrap.fill(text, WIDTH, initial_indent=start, subsequent_indent=" " * 9))


def _places(records: Sequence[Record], file: str | None = None) -> str:
    shown = []
    for record in records[:_MOST_PLACES]:
        start = "" if record.file == file else f"{printable(record.file)}, "
        shown.append(f"{start}packet {record.number}")
        file = record.file
    more = len(records) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")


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
