"""What is still wrong with a flow when it ends. Until then, it might have recovered."""

from collections.abc import Iterator
from dataclasses import replace

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.record import Found
from ibgold.check.rule import Severity
from ibgold.check.transport import rules
from ibgold.check.transport.flow import Flow
from ibgold.check.transport.packet import ConnectedPacket
from ibgold.check.transport.responses import is_provoked, told
from ibgold.wire.psn import MTUS, PSN_MASK, unwrapped

MOST_TRIES = 8  # RetryCount has three bits
_TELLING_TRIES = 3  # fewer are an ordinary loss
_MAY_LACK = "Or the capture lacks those packets."
_NEVER_ASKS = "Set AckReq, at least on the last packet of each message. Linux sends no ACK unasked."
_NO_DUPLICATES = "A response can be lost, so a responder must also answer each duplicate."
_NOT_TAKEN = (
    "The requester does not get that ACK, or does not take it. Look at the ACK's address, DestQP, "
    "P_Key and ICRC, and at the requester's timer."
)


def stalls(flow: Flow) -> Iterator[Found]:
    """Each cause once. It also sets `flow.ending`, if one of them is why the flow stopped."""
    is_explained = bool(flow.ending or flow.blamed)
    if flow.gaps and not flow.ending and rules.PSN.id not in flow.blamed:
        yield from _gap(flow)
        is_explained = True
    if flow.stray and unwrapped(flow.stray.psn, flow.next_psn) >= flow.next_psn + flow.slack:
        if not is_explained:
            yield flow.stray.record, _stray(flow, flow.stray)
        is_explained = True
    for nak in flow.naks:
        is_stuck = not nak.is_obeyed or nak.times >= _TELLING_TRIES
        counts = is_stuck and not is_explained and not is_provoked(nak.record)
        found = told(nak, " No recovery shows." * is_stuck)
        yield nak.record, replace(found, severity=Severity.WARNING if counts else Severity.NOTE)
        if is_stuck:
            ending = f"stalled after {nak.summary} at PSN {nak.psn & PSN_MASK}"
            flow.ending, is_explained = flow.ending or ending, True
    if not is_explained:
        yield from _unanswered(flow)
    flow.gaps, flow.naks, flow.retry, flow.stray = [], [], None, None


def _gap(flow: Flow) -> Iterator[Found]:
    gap = flow.gaps[0]
    before, after = flow.sent_with(gap.start - 1), flow.sent_with(gap.stop)
    if not (packet := after or (ConnectedPacket(*flow.last) if flow.last else None)):
        return
    first, stop = gap.start & PSN_MASK, gap.stop & PSN_MASK
    missing = f"PSN {first} never shows" if len(gap) == 1 else f"the {len(gap)} between never show"
    start = f"from {before.psn}" if before else f"over {first}"
    message = f"The PSN jumps {start} to {stop}, and {missing}."
    if flow.last_psn < flow.acknowledged - 1:
        message += f" It then goes back to {flow.last_psn & PSN_MASK}, which is too far."
    flow.ending = f"stalled, since PSN {first} is missing"
    yield packet.record, _doubted(packet.about_bth(rules.PSN, "psn", message, first))
    # The loss of one message's end is no news. A longer gap leaves the message in doubt as well.
    if before and after and not before.meaning.is_last and after.meaning.is_first:
        length = before.reth[2] if "RETH" in before.meaning.headers else None
        if length is not None and len(gap) > length // (flow.mtu or MTUS[0]):
            message = f"This {after} follows the {before} in {before.where}, which had no Last."
            yield after.record, _doubted(after.about_bth(rules.OPCODE_ORDER, "opcode", message))


def _stray(flow: Flow, packet: ConnectedPacket) -> Finding:
    last = flow.next_psn - 1 & PSN_MASK
    message = f"This {packet} has PSN {packet.psn}, and the last request had PSN {last}."
    cause = "An ACK has the PSN of the last packet that was taken, and not that of the next."
    return _doubted(packet.about_bth(rules.PSN, "psn", message, last, cause))


def _doubted(found: Finding) -> Finding:
    return downgrade_to_warning(found, _MAY_LACK)


def _unanswered(flow: Flow) -> Iterator[Found]:
    retry = flow.retry
    is_answered = bool(retry and flow.last_response and retry.psn < flow.acknowledged)
    if not retry or (retry.needless if is_answered else retry.tries) < _TELLING_TRIES:
        return
    packet, cause = retry.packet, None
    message = f"PSN {packet.psn} is sent {retry.tries} times"
    if is_answered and flow.last_response and flow.last_response.number < retry.since:
        message += ", and only the first is answered."
        cause = _NO_DUPLICATES
    elif is_answered and flow.last_response:
        message += f", although packet {flow.last_response.number} acknowledges it."
        cause = _NOT_TAKEN
    elif retry.asks:
        message += ", and no answer shows."
    else:
        message += ", and never asks for an ACK."
        cause = _NEVER_ASKS
    flow.ending = f"stalled: {message.rstrip('.')}"
    found = packet.about_bth(rules.NO_ACK, "psn", message, cause=cause)
    if retry.tries < MOST_TRIES:
        found = downgrade_to_warning(found, "The capture may have ended before it recovered.")
    elif not (flow.last_response or flow.is_stated):
        found = downgrade_to_warning(found, "The capture may hold only one direction.")
    yield packet.record, found
