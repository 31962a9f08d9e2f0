"""The JSON that --json prints. Keys may be added within a version, never removed."""

from collections.abc import Iterable
from typing import Any

from ibgold.check.checker import Checker
from ibgold.check.finding import Finding
from ibgold.check.offline.checker import CaptureChecker
from ibgold.check.record import Record
from ibgold.report.fields import Decoded, fields_of, shown
from ibgold.report.words import sender, summary
from ibgold.wire.dissect import Placed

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
    return check_document(checker) | {"bring_up": {"stage": stage.name.lower(), "lid": lid or None}}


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
    return check_document(checker) | {"decoded": list(map(decoded_document, packets))}


def decoded_document(packet: Decoded) -> dict[str, Any]:
    record, message, uses = packet
    document = {
        **_where(record),
        "summary": summary(record),
        "bytes": record.data[: record.abridged_at].hex(),
        "fields": [_field(placed, record.data) for placed in fields_of(record)],
    }
    if message:
        sections = [
            {"name": name, "fields": [_field(placed, data) for placed in shown(places, data)]}
            for name, data, places in message.sections()
        ]
        document["message"] = {
            "summary": str(message),
            "bytes": message.hex(),
            "sections": sections,
        }
    return document | ({"uses": uses} if uses else {})


def _where(record: Record) -> dict[str, Any]:
    where = {"file": record.file, "packet": record.number or None, "line": record.line}
    return where | {"sample": record.sample, "time": record.time}


def _field(placed: Placed, data: bytes) -> dict[str, Any]:
    field = placed.field
    return {
        "name": placed.label,
        "bit_offset": field.offset,
        "bit_width": field.width,
        # In hex, since many JSON readers would round a GUID.
        "value": f"{field.to_bits(field.read(data)):0{(field.width + 3) // 4}x}",
        "text": placed.text(data),
    }
