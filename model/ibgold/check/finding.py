"""What comes out of the checker."""

from dataclasses import dataclass, field, replace

from ibgold.check.rule import Rule, Severity


@dataclass(frozen=True)
class Finding:
    """One broken rule, or one note. `offset` counts bytes from the start of the LRH."""

    rule: str
    severity: Severity
    message: str
    cause: str
    offset: int = 0
    expected: str = ""
    actual: str = ""
    _marked: int = field(default=0, repr=False)  # how many bytes a report points at


def finding(
    rule: Rule,
    message: str,
    *,
    at: int = 0,
    size: int = 0,
    expected: str = "",
    actual: str = "",
    cause: str | None = None,
) -> Finding:
    return Finding(rule.id, rule.severity, message, cause or rule.cause, at, expected, actual, size)


def downgrade_to_warning(found: Finding, reason: str) -> Finding:
    """Make a violation a warning, because no real peer minds, or the cause may be harmless."""
    if found.severity != Severity.VIOLATION:
        return found
    return replace(found, severity=Severity.WARNING, cause=f"{found.cause} {reason}")


def hexed(*parts: bytes) -> str:
    """Each part in 32-bit words."""
    return " ".join(part.hex(" ", -4).upper() for part in parts if part)
