"""Whether a bring-up worked; if not, OpenSM's side of the story beside the cable's."""

import textwrap
from collections.abc import Iterator

from ibgold.check.rule import Severity
from ibgold.fabric.adapter import Adapter, Request
from ibgold.fabric.trace import Trace
from ibgold.mad.attributes import PortInfo, PortState
from ibgold.report.verdict import WIDTH
from ibgold.report.words import count, printable

_MOST_LINES = 3


def diagnose(adapter: Adapter, trace: Trace, errors: list[str], timeout: int) -> str | None:
    """None if both ports are Active, the endpoint has a LID, and OpenSM logged no error."""
    if not (headline := _shortfall(adapter)):
        if not errors:
            return None
        headline = "the port is Active, but OpenSM logged an error"
    # If the device's code has died, the timeouts that follow say nothing more.
    has_died = any(found.rule.startswith("device.") for _, found in trace.findings)
    lines = [headline, *([] if has_died else _items(adapter, errors, timeout))]
    return "\n".join([*lines, *trace.explained(*Severity)])


def _shortfall(adapter: Adapter) -> str | None:
    if not (port := adapter.endpoint):
        return "OpenSM never discovered the endpoint's port"
    if port.port_state != PortState.ACTIVE or not port.lid:
        return f"OpenSM left the port in {_state(port)}, with LID {port.lid}"
    if (host := adapter.port.port_info).port_state != PortState.ACTIVE:
        return f"OpenSM left the host's port in {_state(host)}"
    return None


def _state(port: PortInfo) -> str:
    return PortInfo.FIELDS["port_state"].text(port.port_state)


def _items(adapter: Adapter, errors: list[str], timeout: int) -> Iterator[str]:
    for request in adapter.unanswered[:_MOST_LINES]:
        yield _item("request", _unanswered(request, timeout))
    if adapter.port.awaits_peer and adapter.endpoint:
        yield _item("link", "no link packet with Op 0 came to show that the endpoint is Armed")
    for error in errors[:_MOST_LINES]:
        yield _item("OpenSM", printable(error))
    if len(errors) > _MOST_LINES:
        yield _item("OpenSM", f"and {count(len(errors) - _MOST_LINES, 'more error line')}")


def _unanswered(request: Request, timeout: int) -> str:
    if not request.sent:
        return f"{request.packet} never went out: the link was down, or the device not ready"
    start = f"{request.packet} went out {count(request.sent, 'time')}"
    if request.discarded:
        return f"{start}; the host discarded the reply: {request.discarded}"
    return f"{start}; nothing came back in {timeout} clocks (--timeout allows more)"


def _item(label: str, text: str) -> str:
    start = f"  {label + ':':<9}"
    return textwrap.fill(text, WIDTH, initial_indent=start, subsequent_indent=" " * len(start))
