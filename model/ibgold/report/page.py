"""A run of the conformance suite, as one HTML page that needs nothing else."""

from collections.abc import Iterator
from typing import NamedTuple

from ibgold.check.checker import Checker
from ibgold.check.rule import Severity
from ibgold.mad.attributes import PortInfo
from ibgold.mad.datagram import Method, show_status
from ibgold.mad.packet import Packet
from ibgold.report.fields import field_table
from ibgold.report.results import Crossing, Result, Sighting, Verdict
from ibgold.report.suite import bins_hit, headline
from ibgold.wire.link_packet import LinkPacket

_ROW_SIZE = 16
_MOST_BYTES = 512
_MOST_RUNGS = 24
_BRING_UP = ("opensm_brings_the_port_to_active", "get_node_info", "replay")


class Rung(NamedTuple):
    crossing: Crossing
    label: str
    remark: str
    is_blamed: bool
    fields: str


def suite_page(verdict: Verdict) -> bytes:
    import jinja2  # slow to import, and often not needed

    loader = jinja2.PackageLoader("ibgold.report", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    passed = {result.name: result for result in verdict.having("pass")}
    page = environment.get_template("page.html").render(
        verdict=verdict,
        headline=headline(verdict),
        bins_hit=bins_hit(verdict),
        example=next((passed[name] for name in _BRING_UP if name in passed), None),
        ladder=_ladder,
        hex_rows=_hex_rows,
    )
    return page.encode(errors="backslashreplace")


def _ladder(result: Result, sighting: Sighting | None = None) -> list[Rung]:
    """The packets up to the one blamed. Link packets are shown only where they are the subject."""
    blamed = sighting.packet.number if sighting else 0
    wants_credit = bool(
        sighting and (sighting.packet.link_packet or sighting.rule.startswith("credit."))
    )
    crossings = [each for each in result.transcript if wants_credit or not each.link_packet]
    return [
        Rung(each, *_describe(each), each.number == blamed, field_table(each.record).plain)
        for each in crossings[-_MOST_RUNGS:]
    ]


def _describe(crossing: Crossing) -> tuple[str, str]:
    record = crossing.record
    packet = LinkPacket(record.data) if record.link_packet else Packet(record.data)
    faults = [each.rule for each in Checker().feed(record) if each.severity == Severity.VIOLATION]
    if faults or not isinstance(packet, Packet) or not (smp := packet.smp):
        return str(packet), "spoilt on purpose: " * (
            bool(faults) and not crossing.from_device
        ) + ", ".join(faults)
    if smp.status:
        return str(packet), f"status {show_status(smp.status)}"
    if smp.attribute_id == PortInfo.ID and smp.method != Method.GET:
        port = packet.attribute(PortInfo)
        return str(
            packet
        ), f"LID {port.lid}, state {PortInfo.FIELDS['port_state'].text(port.port_state)}"
    return str(packet), ""


def _hex_rows(sighting: Sighting) -> Iterator[tuple[int, list[tuple[str, bool]]]]:
    """Each row's offset, and each of its bytes with whether it is marked. Missing ones are dots."""
    data, finding = sighting.packet.record.data, sighting.finding
    marked = range(finding.offset, finding.offset + finding._marked)
    end = max(len(data), marked.stop)
    first = (
        max(0, marked.start - _MOST_BYTES // 2) // _ROW_SIZE * _ROW_SIZE if end > _MOST_BYTES else 0
    )
    for row in range(first, min(end, first + _MOST_BYTES), _ROW_SIZE):
        places = range(row, min(row + _ROW_SIZE, end))
        yield row, [(data[at : at + 1].hex().upper() or "..", at in marked) for at in places]
