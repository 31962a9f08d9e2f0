"""Sums up the results of a run."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ibgold.report.results import Result, Verdict
from ibgold.suite.coverage import BINS, TRANSPORT_BINS


def verdict_of(
    results: list[Result],
    *,
    top: str,
    simulator: str,
    config: Path,
    pcap: Path,
    packets: int,
    messages: Sequence[str] = (),
) -> Verdict:
    hits = sum((Counter(result.coverage) for result in results), Counter[str]())
    stages = {result.stage for result in results}
    bins = (BINS if stages != {"transport"} else {}) | (
        TRANSPORT_BINS if "transport" in stages else {}
    )
    coverage = {
        group: {name: hits[f"{group}/{name}"] for name in names} for group, names in bins.items()
    }
    gaps = {each.reason: each.rules for result in results for each in result.not_checked}
    not_checked = [
        {"file": str(config), "packet": None, "line": None, "rules": rules, "reason": reason}
        for reason, rules in gaps.items()
    ]
    return Verdict(
        top, simulator, results, packets, str(pcap), coverage, not_checked, list(messages)
    )
