"""What the HTML pages share: a ladder of packets, and a packet's bytes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ibgold.check.checker import Checker
from ibgold.check.finding import Finding
from ibgold.check.record import Record
from ibgold.check.rule import Severity
from ibgold.mad.attributes import PortInfo
from ibgold.mad.datagram import Method, show_status
from ibgold.mad.packet import Packet
from ibgold.report.fields import field_table
from ibgold.report.words import printable, summary
from ibgold.wire.link_packet import LinkPacket

MOST_RUNGS = 24
# Users' text may hold these. The last few would turn the direction of the text around them.
_CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")
_ROW_SIZE = 16
_MOST_BYTES = 512


class Rung(NamedTuple):
    when: str
    from_device: bool
    label: str
    remark: str
    is_blamed: bool
    fields: str


def render(template: str, **values: object) -> bytes:
    import jinja2  # slow to import, and often not needed

    loader = jinja2.PackageLoader("ibgold.report", "pages")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.get_template(template).render(hex_rows=_hex_rows, **values)
    page = _CONTROLS.sub(lambda control: printable(control[0]), page)
    return page.encode(errors="backslashreplace")


def shows_link_packets(record: Record, finding: Finding) -> bool:
    """They are many, so a ladder has them only where they are the subject."""
    return record.link_packet or finding.rule.startswith("credit.")


def rung(record: Record, when: str, *, from_device: bool, is_blamed: bool, is_bench: bool) -> Rung:
    label = str(LinkPacket(record.data)) if record.link_packet else summary(record)
    faults = [each.rule for each in Checker().feed(record) if each.severity == Severity.VIOLATION]
    remark = ", ".join(faults) or _remark(record)
    if faults and is_bench and not from_device:
        remark = f"corrupted on purpose: {remark}"
    return Rung(when, from_device, label, remark, is_blamed, field_table(record).plain)


def microseconds(time: int) -> str:
    return f"{time / 1000:.3f} µs"


def _remark(record: Record) -> str:
    packet = Packet(record.data)
    if not record.is_data_packet or not (smp := packet.smp):
        return ""
    if smp.status:
        return f"status {show_status(smp.status)}"
    if smp.attribute_id == PortInfo.ID and smp.method != Method.GET:
        port = packet.attribute(PortInfo)
        return f"LID {port.lid}, state {PortInfo.FIELDS['port_state'].text(port.port_state)}"
    return ""


def _hex_rows(record: Record, finding: Finding) -> Iterator[tuple[int, list[tuple[str, bool]]]]:
    """Each row's offset, and each of its bytes with whether it is marked. Missing ones are dots."""
    data, marked = record.data, range(finding.offset, finding.offset + finding._marked)
    end, first = max(len(data), marked.stop), 0
    if end > _MOST_BYTES:
        first = max(0, marked.start - _MOST_BYTES // 2) // _ROW_SIZE * _ROW_SIZE
    for row in range(first, min(end, first + _MOST_BYTES), _ROW_SIZE):
        places = range(row, min(row + _ROW_SIZE, end))
        yield row, [(data[at : at + 1].hex().upper() or "..", at in marked) for at in places]
