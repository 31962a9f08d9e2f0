"""A run of the conformance suite: for a terminal, as JSON, and as JUnit XML."""

import dataclasses
from typing import Any
from xml.etree import ElementTree

from rich.text import Text

from ibgold.report.documents import VERSION, finding_document
from ibgold.report.results import LocatedFinding, Result, Verdict
from ibgold.report.verdict import explain, item
from ibgold.report.words import count, printable

_MOST_CAUSES = 4
_MOST_NAMES = 4


def headline(verdict: Verdict) -> str:
    tally = [
        f"{len(results)} {word}"
        for outcome, word in (("fail", "failed"), ("pass", "passed"), ("not-run", "not run"))
        if (results := verdict.having(outcome))
    ]
    tests = count(len(verdict.results), "test")
    return f"{printable(verdict.top)} on {verdict.simulator}, {tests}: {', '.join(tally)}"


def bins_hit(verdict: Verdict) -> str:
    hits = [hit for bins in verdict.coverage.values() for hit in bins.values()]
    return f"{sum(map(bool, hits))} of {len(hits)} bins"


def suite_text(verdict: Verdict) -> Text:
    """The first failure in the order of bring-up leads."""
    word = ("PASS", "bold green") if verdict.passed else ("FAIL", "bold red")
    lines, causes = [Text.assemble(word, f": {headline(verdict)}")], verdict.causes()
    for located, results in causes[:_MOST_CAUSES]:
        lines += [Text(), *_cause(located, results)]
    if more := causes[_MOST_CAUSES:]:
        rules = ", ".join(dict.fromkeys(located.rule for located, _ in more))
        lines += [Text(), Text(f"{count(len(more), 'more finding')} in the report: {rules}")]

    for message in verdict.messages:
        lines += [
            Text(),
            Text.assemble(("the simulator said", "bold yellow"), f": {printable(message)}"),
        ]

    reasons: dict[str, list[Result]] = {}
    for result in verdict.having("not-run"):
        reasons.setdefault(result.reason, []).append(result)
    lines += [Text()] * bool(reasons or verdict.not_checked)
    for reason, results in reasons.items():
        lines += [
            Text.assemble(("not run", "bold"), f": {printable(reason)}"),
            item("tests", _names(results)),
        ]
    for each in verdict.not_checked:
        lines.append(Text.assemble(("not checked", "bold"), f": {each['reason']}"))
    lines += [
        Text(),
        Text(f"{count(verdict.packets, 'packet')}; functional coverage {bins_hit(verdict)}"),
    ]
    return Text("\n").join(lines)


def _cause(located: LocatedFinding, results: list[Result]) -> list[Text]:
    first = results[0]
    step = f", at {first.step}" if first.step else ""
    lines = [
        Text(
            f"{first.stage}: {first.name}{step}, {located.packet.time / 1000:.3f} us into the run",
            "bold",
        ),
        explain(located.packet.record, located.finding),
    ]
    if first.steps:
        lines.append(item("shrunk", f"to {count(len(first.steps), 'step')} of the random sequence"))
    if first.hint:
        lines.append(item("hint", printable(first.hint)))
    if results[1:]:
        lines.append(item("also", _names(results[1:])))
    return [*lines, Text(f"  again: {printable(first.replay)}")]


def _names(results: list[Result]) -> str:
    names = list(dict.fromkeys(result.name for result in results))
    return ", ".join(names[:_MOST_NAMES]) + f" and {len(names) - _MOST_NAMES} more" * (
        len(names) > _MOST_NAMES
    )


def suite_document(verdict: Verdict) -> dict[str, Any]:
    return {
        "version": VERSION,
        "packets": verdict.packets,
        "not_checked": verdict.not_checked,
        "findings": [
            finding_document(
                dataclasses.replace(located.packet.record, file=verdict.pcap), located.finding
            )
            | {"time_ns": located.packet.time, "tests": [result.name for result in results]}
            for located, results in verdict.causes()
        ],
        "tests": [
            {
                key: getattr(result, key)
                for key in ("name", "stage", "result", "reason", "seed", "hint", "replay")
            }
            for result in verdict.results
        ],
        "messages": verdict.messages,
        "coverage": verdict.coverage,
    }


def suite_junit(verdict: Verdict) -> bytes:
    counts = {
        "tests": verdict.results,
        "failures": verdict.having("fail"),
        "skipped": verdict.having("not-run"),
    }
    root = ElementTree.Element("testsuites")
    attributes = {
        "name": printable(verdict.top),
        **{key: str(len(each)) for key, each in counts.items()},
    }
    suite = ElementTree.SubElement(root, "testsuite", attributes)
    for result in verdict.results:
        name = result.name + f"[seed {result.seed}]" * bool(result.seed)
        case = ElementTree.SubElement(suite, "testcase", name=name, classname=result.stage)
        texts = [explain(each.packet.record, each.finding).plain for each in result.findings]
        if result.result == "not-run":
            ElementTree.SubElement(case, "skipped", message=printable(result.reason))
        elif result.result == "fail":
            failure = ElementTree.SubElement(
                case, "failure", message=result.reason, type=result.findings[0].rule
            )
            failure.text = "\n".join([*texts, printable(result.hint), printable(result.replay)])
        elif texts:
            ElementTree.SubElement(case, "system-out").text = "\n".join(texts)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
