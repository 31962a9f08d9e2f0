"""A run of the conformance suite, as an HTML page."""

import dataclasses

from ibgold.check.record import Record
from ibgold.mad.packet import Packet
from ibgold.report.page import MOST_RUNGS, Rung, microseconds, render, rung, shows_link_packets
from ibgold.report.results import LocatedFinding, Result, Tier, Verdict
from ibgold.report.suite import bins_hit, headline, opensm_line

_TIERS = {
    Tier.BREAKS: "What breaks a real fabric",
    Tier.OPTIONAL: "Optional features that are absent",
    Tier.LETTER: "What no real peer is known to mind",
    Tier.WAIVED: "Waived",
}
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
        opensm=opensm_line(verdict),
        request_of=_request_of,
        tiers=_TIERS,
        unmarked=lambda finding: dataclasses.replace(finding, _marked=0),
    )


def _request_of(result: Result, located: LocatedFinding) -> Record | None:
    """If the blamed packet is the device's: the request with its TID, or else the last one."""
    before = [it for it in result.transcript if it.number <= located.packet.number]
    if not before or not before[-1].from_device or located.packet.link_packet:
        return None
    requests = [it.record for it in before if not (it.from_device or it.link_packet)]
    tid = _tid(located.packet.record)
    own = [each for each in requests if _tid(each) == tid]
    return (own or requests)[-1] if requests else None


def _tid(record: Record) -> int | None:
    mad = Packet.of(record.data).mad
    return mad.tid if mad else None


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
