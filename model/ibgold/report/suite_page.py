"""A run of the conformance suite, as an HTML page."""

from ibgold.report.page import MOST_RUNGS, Rung, microseconds, render, rung, shows_link_packets
from ibgold.report.results import LocatedFinding, Result, Verdict
from ibgold.report.suite import bins_hit, headline

_BRING_UP = ("opensm_brings_the_port_to_active", "get_node_info", "replay")


def suite_page(verdict: Verdict) -> bytes:
    passed = {result.name: result for result in verdict.having("pass")}
    return render(
        "suite.html",
        verdict=verdict,
        passed=verdict.passed,
        subject=verdict.top,
        headline=headline(verdict),
        bins_hit=bins_hit(verdict),
        example=next((passed[name] for name in _BRING_UP if name in passed), None),
        ladder=_ladder,
    )


def _ladder(result: Result, located: LocatedFinding | None = None) -> list[Rung]:
    """The packets up to the one blamed."""
    blamed = located.packet.number if located else 0
    shows_all = located and shows_link_packets(located.packet.record, located.finding)
    crossings = [each for each in result.transcript if shows_all or not each.link_packet]
    return [
        rung(
            each.record,
            microseconds(each.time),
            from_device=each.from_device,
            is_blamed=each.number == blamed,
            is_bench=True,
        )
        for each in crossings[-MOST_RUNGS:]
    ]
