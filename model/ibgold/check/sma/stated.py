"""Holds a PortInfo to the fields that [device] states."""

from collections.abc import Iterator

from ibgold.check.finding import Finding
from ibgold.check.packet import rules
from ibgold.check.packet.headers import Identity, wrong_field
from ibgold.config.device import READ_ONLY_FIELDS, RESET_FIELDS
from ibgold.mad.attributes import PortInfo, PortState
from ibgold.mad.packet import Packet


def check_stated_port_info(
    reply: Packet, stated: Identity, *, after_reset: bool
) -> Iterator[Finding]:
    """The values from a reset count only `after_reset`, before any Set."""
    for name, value in stated.items():
        if name in READ_ONLY_FIELDS or (after_reset and name in RESET_FIELDS):
            shown = reply.attribute(PortInfo)
            if shown.port_state != PortState.DOWN and getattr(shown, name) != value:
                more = "[device] states that for a port that has just been reset." * (
                    name in RESET_FIELDS
                )
                yield wrong_field(rules.SMP_IDENTITY, reply, PortInfo, name, value, more)
