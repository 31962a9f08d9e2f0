"""What a rule is. `ibgold rules` and docs/rules.md are made from RULES."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    VIOLATION = "violation"  # a real peer would drop or misread the packet
    WARNING = "warning"  # suspicious, or resting on weak evidence
    NOTE = "note"  # an explanation, or an assumption that the reader made


@dataclass(frozen=True)
class Rule:
    id: str
    severity: Severity
    meaning: str
    cause: str  # the likely one, for a finding that cannot name its own
    evidence: str


RULES: dict[str, Rule] = {}


def rule(id: str, severity: Severity, *, meaning: str, cause: str, evidence: str) -> Rule:
    RULES[id] = Rule(id, severity, meaning, cause, evidence)
    return RULES[id]
