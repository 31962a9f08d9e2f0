"""What a run of the conformance suite found, as plain data."""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, Self

from ibgold.capture.raw.detect import is_network_traffic
from ibgold.check.device_rules import FEATURE_ABSENT
from ibgold.check.finding import Finding
from ibgold.check.record import Form, Record, Tap
from ibgold.check.rule import Severity


class Tier(IntEnum):
    """How much a finding matters. Reports follow this order."""

    BREAKS = 0  # a real fabric
    OPTIONAL = 1  # a feature is absent
    LETTER = 2  # no real peer is known to mind
    WAIVED = 3


@dataclass
class Crossing:
    """A packet on the cable. `time` is in ns, and `data` in hex."""

    number: int
    time: int
    from_device: bool
    link_packet: bool
    data: str

    @property
    def record(self) -> Record:
        data = bytes.fromhex(self.data)
        tap = Tap(form=Form.ROCE if is_network_traffic(data) else Form.PACKET)
        return Record(data, number=self.number, tap=tap, link_packet=self.link_packet)


@dataclass
class LocatedFinding:
    """A finding, and the packet that it is about."""

    finding: Finding
    packet: Crossing
    waiver: str = ""  # the key of [waivers] that covers it

    @classmethod
    def of(cls, record: Record, finding: Finding, time: int, waiver: str = "") -> Self:
        packet = Crossing(record.number, time, True, record.link_packet, record.data.hex())
        return cls(finding, packet, waiver)

    @property
    def counts(self) -> bool:
        """It is a violation or a warning, and is not waived."""
        return not self.waiver and self.finding.severity != Severity.NOTE

    @property
    def rule(self) -> str:
        return self.finding.rule

    @property
    def tier(self) -> Tier:
        if self.waiver:
            return Tier.WAIVED
        if self.finding.severity == Severity.VIOLATION:
            return Tier.BREAKS
        return Tier.OPTIONAL if self.rule == FEATURE_ABSENT.id else Tier.LETTER


@dataclass
class NotChecked:
    """Something that a run could not judge, and the rules that it would have taken."""

    rules: list[str]
    reason: str


@dataclass
class BringUp:
    """Whether OpenSM would take the port to Active, whatever else is wrong with it."""

    succeeds: bool
    reason: str = ""


@dataclass
class Result:
    name: str
    stage: str
    seed: int
    result: Literal["pass", "fail", "not-run"]
    reason: str = ""
    step: str = ""  # the last request before a failure
    steps: list[int] = field(default_factory=list)  # those that a random sequence needs to fail
    hint: str = ""
    replay: str = ""  # a command
    findings: list[LocatedFinding] = field(default_factory=list)
    transcript: list[Crossing] = field(default_factory=list)  # the test's last packets
    coverage: dict[str, int] = field(default_factory=dict)
    not_checked: list[NotChecked] = field(default_factory=list)
    bring_up: BringUp | None = None  # only in the result of the test that plays OpenSM's part


@dataclass
class Verdict:
    """`coverage` has the hits of each bin of each group."""

    top: str
    simulator: str
    results: list[Result]
    packets: int
    pcap: str
    coverage: dict[str, dict[str, int]]
    not_checked: list[dict[str, Any]]
    messages: list[str]  # errors that the RTL or the simulator printed
    strict: bool = False
    waivers: dict[str, str] = field(default_factory=dict)  # each with its reason

    @property
    def passed(self) -> bool:
        has_warning = bool(self.messages) or any(each.counts for each in self._findings)
        return not (self.having("fail") or (self.strict and has_warning))

    def having(self, outcome: str) -> list[Result]:
        return [result for result in self.results if result.result == outcome]

    @property
    def bring_up(self) -> BringUp | None:
        return next((result.bring_up for result in self.results if result.bring_up), None)

    @property
    def has_waived(self) -> bool:
        return any(each.waiver for each in self._findings)

    @property
    def unused_waivers(self) -> list[str]:
        used = {each.waiver for each in self._findings}
        return [name for name in self.waivers if name not in used]

    def causes(self) -> list[tuple[LocatedFinding, list[Result]]]:
        """Each cause with the tests that met it: the gravest first, then in the order of tests."""
        groups: dict[tuple[str, ...], tuple[LocatedFinding, list[Result]]] = {}
        for result in self.results:
            for located in result.findings:
                tests = groups.setdefault(_cause_of(located), (located, []))[1]
                if not (tests and tests[-1] is result):
                    tests.append(result)
        return sorted(groups.values(), key=lambda group: group[0].tier)

    @property
    def _findings(self) -> list[LocatedFinding]:
        return [each for result in self.results for each in result.findings]


def _cause_of(located: LocatedFinding) -> tuple[str, ...]:
    """Findings have one cause if they differ only in the request, or in the values of a field."""
    finding = located.finding
    message = finding.message.partition("\n")[0]
    field_name = message.partition(", and should")[0].rpartition(" is ")[0]
    is_framing = finding.rule.startswith(("crc.", "frame."))
    if finding.rule.startswith(("rc.", "cm.")):  # each test has other PSNs and sizes
        field_name = re.sub(r"\b(0x)?[0-9A-F][0-9A-F.]*\b", "", message)
    subject = finding.cause if is_framing else field_name or message
    return finding.rule, finding.severity, located.waiver, subject
