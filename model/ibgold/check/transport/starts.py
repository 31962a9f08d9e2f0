"""Holds the first packets of a connection to what its CM handshake has agreed."""

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.transport import rules
from ibgold.check.transport.flow import FAR, Flow
from ibgold.check.transport.packet import ConnectedPacket
from ibgold.wire.opcodes import RESPONSES
from ibgold.wire.psn import PSN_MASK, unwrapped

_OWN_PSN = (
    "StartingPSN in a REQ or a REP is the first PSN that its sender expects to receive. Each side "
    "sends from the one that its peer gave."
)


def check_start(flow: Flow, packet: ConnectedPacket, others: list[Flow]) -> Finding | None:
    """The first packet to a queue pair. `others` are the flows of requests between its hosts."""
    if not flow.is_stated:
        return _check_queue_pair(flow, packet, others)
    if packet.meaning.service != flow.service:
        message = (
            f"This packet is of {packet.meaning.service}, and the connection is {flow.service}."
        )
        return packet.about_bth(rules.MISMATCH, "opcode", message)
    step = unwrapped(packet.psn, flow.next_psn) - flow.next_psn
    if 0 <= step <= FAR or flow.service == "UC":
        return None  # the first packets may have been lost
    expected = flow.first_psn & PSN_MASK
    message = f"The first PSN is {packet.psn}, and the responder expects {expected}."
    if flow.reverse and packet.psn == flow.reverse.first_psn & PSN_MASK:
        return packet.about_bth(rules.PSN, "psn", message, expected, _OWN_PSN)
    found = packet.about_bth(rules.PSN, "psn", message, expected)
    if packet.record.tap.sees_all:
        return found
    return downgrade_to_warning(found, "Or it is a late packet of an earlier connection.")


def _check_queue_pair(flow: Flow, packet: ConnectedPacket, others: list[Flow]) -> Finding | None:
    """A packet to a QP that no handshake names, with just the PSN that one of them awaits."""
    is_response = packet.meaning.operation in RESPONSES
    for other in others:
        if not (other.handshake and other.handshake.state and other.reverse) or other.last_response:
            continue
        psn = unwrapped(packet.psn, other.next_psn)
        is_awaited = psn == other.first_psn and not other.last
        if other.first_psn <= psn < other.next_psn if is_response else is_awaited:
            right = other.reverse.qp if is_response else other.qp
            message = (
                f"DestQP is 0x{flow.qp:06X}, and the handshake in packet "
                f"{other.handshake.record.number} gave 0x{right:06X} for this PSN."
            )
            found = packet.about_bth(rules.MISMATCH, "dest_qp", message, right)
            return downgrade_to_warning(found, "Or it belongs to another connection.")
    return None
