"""The JSON that --json prints. Keys may be added within a version, never removed."""

import json
from collections.abc import Iterable
from typing import Any

from ibgold.check.checker import Checker
from ibgold.check.finding import Finding
from ibgold.check.offline.checker import CaptureChecker
from ibgold.check.record import Record
from ibgold.report.connections import connection_document
from ibgold.report.fields import Decoded, decoded_json
from ibgold.report.words import sender

VERSION = 1


def check_document(checker: Checker) -> dict[str, Any]:
    return {
        "version": VERSION,
        "packets": checker.packets,
        "not_checked": [
            {**_where(record), "rules": rules, "reason": reason}
            for record, rules, reason in checker.not_checked
        ],
        "findings": [finding_document(*each) for each in checker.findings],
        "omitted": checker.omitted,
    }


def capture_document(checker: CaptureChecker) -> dict[str, Any]:
    _, stage, lid = checker.progress
    return check_document(checker) | {
        "bring_up": {"stage": stage.name.lower(), "lid": lid or None},
        "connections": [connection_document(each) for each in checker.connections],
    }


def finding_document(record: Record, finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        **_where(record),
        "sender": sender(record),
        "offset": finding.offset,
        "expected": finding.expected,
        "actual": finding.actual,
        "message": finding.message,
        "cause": finding.cause,
    }


def decode_document(checker: Checker, packets: Iterable[Decoded]) -> dict[str, Any]:
    """The document of `check`, and each packet's fields."""
    return check_document(checker) | {
        "decoded": [json.loads(decoded_json(each)) for each in packets]
    }


def _where(record: Record) -> dict[str, Any]:
    where = {"file": record.file, "packet": record.number or None, "line": record.line}
    return where | {"sample": record.sample, "time": record.time}
