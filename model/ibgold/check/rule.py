"""What a rule is. `ibgold rules` and docs/rules.md are made from RULES."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    VIOLATION = "violation"  # a real peer fails or misreads, data is lost, or a protection fails
    WARNING = "warning"  # no real peer is known to mind, or the evidence is weak
    NOTE = "note"  # an explanation, or an assumption that the reader made


@dataclass(frozen=True)
class Rule:
    """`severity` is the gravest that its findings have. One with less effect is a warning."""

    id: str
    severity: Severity
    meaning: str
    cause: str  # the likely one, for a finding that cannot name its own
    evidence: str
    consequence: str = ""  # which real peer sends the stimulus, and what then breaks


RULES: dict[str, Rule] = {}


def rule(
    id: str, severity: Severity, *, meaning: str, cause: str, evidence: str, consequence: str = ""
) -> Rule:
    RULES[id] = Rule(id, severity, meaning, cause, evidence, consequence)
    return RULES[id]
