"""A run of the conformance suite: for a terminal, as JSON, and as JUnit XML."""

import dataclasses
import itertools
import textwrap
from typing import Any
from xml.etree import ElementTree

from rich.text import Text

from ibgold.report.documents import VERSION, finding_document
from ibgold.report.results import LocatedFinding, Result, Tier, Verdict
from ibgold.report.verdict import STYLES, WIDTH, explain, item
from ibgold.report.words import count, duration, printable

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


def opensm_line(verdict: Verdict) -> str:
    """It is empty if the run did not include the test of OpenSM's bring-up."""
    if not (answer := verdict.bring_up):
        return ""
    if answer.succeeds:
        return "OpenSM would bring this port up."
    return f"OpenSM would not bring this port up: {printable(answer.reason)}."


def suite_text(verdict: Verdict) -> Text:
    """What breaks a fabric leads, in the order of bring-up."""
    word = ("PASS", "bold green") if verdict.passed else ("FAIL", "bold red")
    lines = [Text.assemble(word, f": {headline(verdict)}")]
    lines += [Text(textwrap.fill(line, WIDTH))] if (line := opensm_line(verdict)) else []
    room = _MOST_CAUSES
    for tier, group in itertools.groupby(verdict.causes(), lambda cause: cause[0].tier):
        causes = list(group)
        if tier in (Tier.OPTIONAL, Tier.WAIVED):
            lines += [Text(), *(line for cause in causes for line in _brief(verdict, *cause))]
            continue
        for located, results in causes[:room]:
            lines += [Text(), *_cause(located, results)]
        if more := causes[room:]:
            rules = ", ".join(dict.fromkeys(located.rule for located, _ in more))
            noun = f"more {more[0][0].finding.severity}"
            lines += [Text(), Text(f"{count(len(more), noun)} in the report: {rules}")]
        room = max(room - len(causes), 0)
    for name in verdict.unused_waivers:
        text = f": {printable(name)} matched no finding in this run"
        lines += [Text(), Text.assemble(("unused waiver", "bold yellow"), text)]

    for message in verdict.messages:
        lines += [
            Text(),
            Text.assemble(("the simulator said", "bold yellow"), f": {printable(message)}"),
        ]

    reasons: dict[str, list[Result]] = {}
    for result in verdict.having("not-run"):
        if any(each.tier in (Tier.OPTIONAL, Tier.WAIVED) for each in result.findings):
            continue  # it is listed with its finding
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


def _brief(verdict: Verdict, located: LocatedFinding, results: list[Result]) -> list[Text]:
    finding = located.finding
    style = "bold" if located.waiver else STYLES[finding.severity]
    label = f"{'waived' if located.waiver else finding.severity} {finding.rule}"
    message = printable(finding.message.partition("\n")[0])
    line = Text(textwrap.fill(f"{label}: {message}", WIDTH, subsequent_indent="  "))
    line.stylize(style, 0, len(label))
    why = [item("why", printable(verdict.waivers[located.waiver]))] if located.waiver else []
    return [line, *why, item("tests" if located.waiver else "skips", _names(results))]


def _cause(located: LocatedFinding, results: list[Result]) -> list[Text]:
    first = results[0]
    step = f", at {first.step}" if first.step else ""
    lines = [
        Text(
            f"{first.stage}: {first.name}{step}, {duration(located.packet.time)} into the run",
            "bold",
        ),
        explain(located.packet.record, located.finding),
    ]
    if first.steps:
        lines.append(
            item("shrunk", f" to {count(len(first.steps), 'step')} of the random sequence")
        )
    if first.hint:
        lines.append(item("hint", printable(first.hint)))
    if results[1:]:
        lines.append(item("also", _names(results[1:])))
    return [*lines, Text(f"  again: {printable(first.replay)}")]


def _names(results: list[Result]) -> str:
    names = list(dict.fromkeys(result.name for result in results))
    more = f" and {len(names) - _MOST_NAMES} more" if names[_MOST_NAMES:] else ""
    return ", ".join(names[:_MOST_NAMES]) + more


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
            | ({"waived": verdict.waivers[located.waiver]} if located.waiver else {})
            for located, results in verdict.causes()
        ],
        "tests": [
            {
                key: getattr(result, key)
                for key in ("name", "stage", "result", "reason", "seed", "hint", "replay")
            }
            for result in verdict.results
        ],
        "bring_up": verdict.bring_up and dataclasses.asdict(verdict.bring_up),
        "unused_waivers": verdict.unused_waivers,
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
        name = f"{result.name}[seed {result.seed}]" if result.seed else result.name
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
