"""What a run of the conformance suite found, as plain data."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from ibgold.check.finding import Finding
from ibgold.check.record import Record
from ibgold.check.rule import Severity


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
        return Record(bytes.fromhex(self.data), number=self.number, link_packet=self.link_packet)


@dataclass
class LocatedFinding:
    """A finding, and the packet that it is about."""

    finding: Finding
    packet: Crossing

    @classmethod
    def of(cls, record: Record, finding: Finding, time: int) -> Self:
        return cls(
            finding, Crossing(record.number, time, True, record.link_packet, record.data.hex())
        )

    @property
    def rule(self) -> str:
        return self.finding.rule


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

    @property
    def passed(self) -> bool:
        has_warning = bool(self.messages) or any(result.findings for result in self.results)
        return not (self.having("fail") or (self.strict and has_warning))

    def having(self, outcome: str) -> list[Result]:
        return [result for result in self.results if result.result == outcome]

    def causes(self) -> list[tuple[LocatedFinding, list[Result]]]:
        """Each cause with the tests that met it; violations first, in the order of bring-up."""
        groups: dict[tuple[str, str], tuple[LocatedFinding, list[Result]]] = {}
        for result in self.results:
            for located in result.findings:
                finding = located.finding
                is_framing = finding.rule.startswith(("crc.", "frame."))
                key = (
                    finding.rule,
                    finding.cause
                    if is_framing
                    else finding.message.partition(", and should")[0].rpartition(" is ")[0]
                    or finding.message,
                )
                tests = groups.setdefault(key, (located, []))[1]
                if not (tests and tests[-1] is result):
                    tests.append(result)
        return sorted(
            groups.values(), key=lambda group: group[0].finding.severity != Severity.VIOLATION
        )
