"""The verdict on captures: how far bring-up got, then each cause once, the gravest first."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from ibgold.check.checker import FRAMING_FAULTS, Checker
from ibgold.check.finding import Finding
from ibgold.check.offline.checker import FEW, CaptureChecker
from ibgold.check.offline.progress import Stage
from ibgold.check.packet.rules import ICRC
from ibgold.check.record import Record
from ibgold.check.rule import Severity
from ibgold.report import connections
from ibgold.report.verdict import WIDTH, explain, item
from ibgold.report.words import count, moment, printable

MOST_CAUSES = 40
_NUMBER = re.compile(r"\b(0x)?[0-9A-F]+\b")
_STOPS = ("rc.nak", "rc.no-ack", "rc.psn", "cm.rejected", "cm.no-reply")
_STYLES = {"PASS": "bold green", "FAIL": "bold red"}
_STAGES = {
    Stage.ASKED: "NodeInfo is asked for, and no valid reply shows",
    Stage.DISCOVERED: "as far as NodeInfo; no PortInfo shows",
    Stage.READ: "as far as PortInfo; the port has no LID yet",
    Stage.ADDRESSED: "as far as LID {}; the port is not Armed yet",
    Stage.ARMED: "as far as Armed, with LID {}",
    Stage.ACTIVE: "Active, with LID {}",
}


class Cause(NamedTuple):
    record: Record
    finding: Finding
    others: list[Record]


def verdict(checker: CaptureChecker, *, strict: bool = False) -> Text:
    word = outcome(checker, strict=strict)
    lines = [Text.assemble((word, _STYLES.get(word, "bold yellow")), f": {headline(checker)}")]
    for label, text in outline(checker):
        start = f"  {label + ':':<10}"
        lines.append(
            Text(textwrap.fill(text, WIDTH, initial_indent=start, subsequent_indent=" " * 12))
        )
    return Text("\n\n").join([Text("\n").join(lines), *findings(checker)])


def outcome(checker: Checker, *, strict: bool = False) -> str:
    """PASS covers no text that was not read, no log of errors and no connection that stopped."""
    rules = {rule for rule, _ in checker.tally}
    if "capture.unread" in rules and checker.passed():
        return "NO VERDICT"
    if not checker.passed(strict=strict):
        return "FAIL"
    has_stopped = any(checker.tally[rule, Severity.WARNING] for rule in _STOPS)
    return "WARN" if has_stopped or any(rule.startswith("log.") for rule in rules) else "PASS"


def findings(checker: Checker) -> Iterator[Text]:
    found = causes(checker)
    for record, finding, others in found[:MOST_CAUSES]:
        also = [item("also", places(others, record.file))] if others else []
        yield Text("\n").join([explain(record, finding), *also])
    for reason, where in not_checked(checker):
        yield Text.assemble(
            ("not checked", "bold"), f": {where}\n  {reason[0].upper()}{reason[1:]}."
        )
    if rest := left_out(checker, found):
        yield Text(rest)


def headline(checker: Checker) -> str:
    counts = checker.counts()
    tally = [count(counts[severity], severity) for severity in Severity if counts[severity]]
    if not counts[Severity.VIOLATION]:
        tally.insert(0, "no violation")
    return f"{count(checker.packets, 'packet')}, {', '.join(tally)}"


def outline(checker: CaptureChecker) -> Iterator[tuple[str, str]]:
    is_adjacent, stage, lid = checker.progress
    if stage:
        whose = "" if is_adjacent else " (a port that may be beyond this cable)"
        yield "bring-up", _STAGES[stage].format(lid) + whose
    intact = checker.packets - checker.misframed - checker.unframed
    if intact == checker.packets > 0:
        is_all = not any(rule == "capture.unread" for rule, _ in checker.tally)
        yield "CRCs", "good in every packet" if is_all else "good in the packets that were read"
    elif intact and len({each.number for each in checker.first}) == checker.packets:
        faulty = [record for record, each in checker.findings if each.rule in FRAMING_FAULTS]
        faulty += [it.record for it in checker.not_checked if ICRC.id in it.rules]
        good = [each for each in checker.first if all(each is not other for other in faulty)]
        numbers = ", ".join(str(each.number) for each in good)
        yield "CRCs", f"good in packet{'s' * (len(good) > 1)} {numbers}"
    elif intact:
        yield "CRCs", f"good in {count(intact, 'packet')}"
    yield from connections.outline(checker.connections, checker.unlisted_connections)


def causes(checker: Checker) -> list[Cause]:
    """A wrong CRC or a late reply has other numbers in each packet, yet is one fault."""
    groups: dict[tuple[str, str, str, str], Cause] = {}
    for record, finding in checker.findings:
        if not record.number:
            detail = finding.message
        elif finding.rule.startswith(("crc.", "frame.", "capture.")):
            detail = ""
        else:
            detail = _NUMBER.sub("", finding.message)
        key = finding.severity, finding.rule, finding.cause, detail
        if key in groups:
            groups[key].others.append(record)
        else:
            groups[key] = Cause(record, finding, [])
    return sorted(groups.values(), key=lambda each: list(Severity).index(each.finding.severity))


def not_checked(checker: Checker) -> Iterator[tuple[str, str]]:
    """Each reason, and where it holds."""
    reasons: dict[str, list[Record]] = {}
    for record, _, reason in checker.not_checked:
        reasons.setdefault(reason, []).append(record)
    for reason, records in reasons.items():
        total = checker.reasons[reason]
        is_every = total == checker.packets > 1 and records[0].number
        yield (
            reason,
            "every packet" if is_every else places(records, total=total),
        )


def left_out(checker: Checker, found: Sequence[Cause]) -> str:
    unshown = len(found) - MOST_CAUSES
    parts = [f"--json has {count(unshown, 'more cause')}."] if unshown > 0 else []
    if checker.omitted:
        parts.append(f"{count(checker.omitted, 'more finding')} counted, and not kept.")
    return " ".join(parts)


def places(records: Sequence[Record], file: str | None = None, total: int = 0) -> str:
    shown = []
    for record in records[:FEW]:
        start = "" if record.file == file else f"{printable(record.file)}, "
        where = moment(record) or (f"line {record.line}" if record.line else "")
        if record.number:
            where = f"packet {record.number} ({where})" if where else f"packet {record.number}"
        shown.append(f"{start}{where}".rstrip(", ") or "again")
        file = record.file
    more = max(total, len(records)) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")
