"""The rules, for a terminal and for docs/rules.md (`make docs`)."""

import textwrap

from rich.text import Text

import ibgold.capture.rules  # noqa: F401 - it adds the readers' rules to RULES
from ibgold.check.rule import RULES, Rule
from ibgold.report.verdict import STYLES, WIDTH

_INTRODUCTION = """\
# Rules

<!-- Made by `make docs` from model/ibgold/check. -->

Severity follows the consequence. Only violations fail a run, unless you pass `--strict`.

| Severity | When |
|---|---|
| violation | A stock OpenSM or Linux peer fails or misreads, data is lost or damaged, or a protection that was switched on does not protect |
| warning | No real peer sends the stimulus or minds the result, a deployed device does the same, or the evidence is weak |
| note | An explanation, or an assumption that a reader made |

Each rule has the gravest severity that its findings can have. A finding is a warning, and says why,
where its case has no such consequence or a capture cannot rule out a harmless cause.

A finding for a CRC or a length names the [mistake](mistakes.md) that explains the bytes. Otherwise
it gives the likely cause below. `ibgold check` and `ibgold verify` share the rules."""  # noqa: E501


def rule_list() -> Text:
    lines = []
    for rule in RULES.values():
        meaning = textwrap.fill(rule.meaning, WIDTH - 34).replace("\n", "\n" + " " * 34)
        severity = (f"{rule.severity:<11}", STYLES[rule.severity])
        lines.append(Text.assemble(f"{rule.id:<23}", severity, meaning))
    return Text("\n").join(lines)


def rule_page(rule: Rule) -> Text:
    title = Text.assemble((rule.id, "bold"), " (", (rule.severity, STYLES[rule.severity]), ")")
    parts = rule.meaning, *_details(rule)
    return Text("\n\n").join([title, *(Text(textwrap.fill(part, WIDTH)) for part in parts)])


def markdown() -> str:
    sections = [
        f"## `{rule.id}`\n\n**{rule.severity.title()}.** {rule.meaning}\n\n"
        + "\n".join(f"- {each}" for each in _details(rule))
        for rule in RULES.values()
    ]
    return "\n\n".join([_INTRODUCTION, *sections]) + "\n"


def _details(rule: Rule) -> list[str]:
    parts = {"Consequence": rule.consequence, "Likely cause": rule.cause, "Evidence": rule.evidence}
    return [f"{label}: {text}" for label, text in parts.items() if text]
