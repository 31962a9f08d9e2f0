"""Judges each response against the request that it answers, and explains each NAK."""

from collections.abc import Callable
from dataclasses import replace

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.record import Form, Record
from ibgold.check.rule import Severity
from ibgold.check.transport import rules
from ibgold.check.transport.flow import FAR, MOST_NAKS, MOST_READS, Flow, Nak, Transfer
from ibgold.check.transport.lengths import check_position, check_size
from ibgold.check.transport.packet import ConnectedPacket
from ibgold.check.transport.requests import Blame, Requests
from ibgold.wire.opcodes import ATOMICS, Operation
from ibgold.wire.psn import PSN_MASK, unwrapped
from ibgold.wire.transport import (
    ACK,
    AETH,
    NAK_INVALID_REQUEST,
    NAK_REMOTE_ACCESS_ERROR,
    NAK_REMOTE_OPERATIONAL_ERROR,
    NAK_SEQUENCE_ERROR,
    is_ack,
    is_rnr,
    rnr_wait,
)

_ACKNOWLEDGE, _READ_RESPONSE = Operation.ACKNOWLEDGE, Operation.READ_RESPONSE
_LARGEST_PLAIN_FRAME = 1518  # with a VLAN tag
_FATAL = {
    NAK_INVALID_REQUEST: (
        "an invalid request",
        "The responder minds the order of the OpCodes or a length, or its queue pair does not "
        "allow this operation. A Send may also be longer than the receive buffer.",
    ),
    NAK_REMOTE_ACCESS_ERROR: (
        "a remote access error",
        "Compare the R_Key, VA and DMALen with the region that was registered, and look at the "
        "region's access flags. VA is the address that the program sees.",
    ),
    NAK_REMOTE_OPERATIONAL_ERROR: (
        "a remote operational error",
        "The responder failed on its own side, such as by a receive buffer with a wrong L_Key.",
    ),
}
_WRONG_PSN = (
    "An ACK has the PSN of the last packet that was taken in order, and a NAK that of the next. "
    "A Read's responses count up from the PSN of its request."
)


class Responses:
    def __init__(
        self,
        requests: Requests,
        blame: Blame,
        report: Callable[[Record, Finding], None],
    ) -> None:
        self._requests, self._blame, self._report = requests, blame, report

    def fits(self, flow: Flow, packet: ConnectedPacket) -> bool:
        """Whether it could answer a request of this flow that has had no answer."""
        psn, operation = unwrapped(packet.psn, flow.next_psn), packet.meaning.operation
        if operation is _READ_RESPONSE:
            return bool(flow.reads_at(psn))
        if operation is _ACKNOWLEDGE:
            return flow.acknowledged <= psn <= flow.next_psn
        asked = flow.sent_with(psn)
        return bool(asked and asked.meaning.operation in ATOMICS)

    def see(self, flow: Flow, packet: ConnectedPacket) -> None:
        """`flow` has the requests."""
        if not flow.has_started:
            flow.start_at(packet.psn)
        psn, operation = unwrapped(packet.psn, flow.next_psn), packet.meaning.operation
        flow.last_response = packet.record
        if fault := check_size(packet, flow) or _check_syndrome(packet):
            self._blame(flow, packet, fault)
            return
        if operation is _ACKNOWLEDGE and not is_ack(packet.syndrome):
            if fault := _check_nak(flow, packet, psn):
                self._blame(flow, packet, fault)
            elif self._cover(flow, packet, psn):
                self._nak(flow, packet, psn)
            return
        if operation is _READ_RESPONSE:
            if not (flow.mtu or packet.meaning.is_last):
                self._requests.learn_mtu(flow, packet)
            fault = self._check_read(flow, packet, psn)
        elif operation is not _ACKNOWLEDGE:
            fault = self._check_atomic(flow, packet, psn)
        if fault:
            self._blame(flow, packet, fault)
        else:
            self._cover(flow, packet, psn + 1)

    def flush(self, flow: Flow, naks: list[Nak], more: str = "") -> None:
        """Report these as notes."""
        for nak in naks:
            flow.naks.remove(nak)
            self._report(nak.record, replace(told(nak, more), severity=Severity.NOTE))

    def _cover(self, flow: Flow, packet: ConnectedPacket, stop: int) -> bool:
        """The response says that all before `stop` has arrived. False if that is a violation."""
        if flow.qp is None:  # only the responses show
            flow.next_psn = max(flow.next_psn, stop)
        elif flow.gaps or stop > flow.next_psn + flow.slack:
            missing = flow.gaps[0].start if flow.gaps else flow.next_psn + flow.slack
            if stop > missing and flow.is_stated and packet.record.tap.sees_all:
                self._blame(flow, packet, _too_far(packet, missing))
                return False
            if stop > flow.next_psn + flow.slack:
                flow.stray = packet
                if stop > flow.next_psn + FAR:
                    return True
            kept = [range(max(gap.start, stop), gap.stop) for gap in flow.gaps]
            flow.uncaptured += sum(map(len, flow.gaps)) - sum(map(len, kept))
            flow.gaps = [gap for gap in kept if gap]
        if stop > flow.acknowledged:
            flow.acknowledged = stop
            if flow.naks:
                self.flush(flow, [it for it in flow.naks if it.psn < stop], " It recovers.")
        return True

    def _check_read(self, flow: Flow, packet: ConnectedPacket, psn: int) -> Finding | None:
        if not (reads := flow.reads_at(psn)):
            return self._check_kind(flow, packet, psn, (Operation.READ,))
        faults = [_check_response(packet, psn, read, flow) for read in reads]
        return None if None in faults else faults[0]

    def _check_atomic(self, flow: Flow, packet: ConnectedPacket, psn: int) -> Finding | None:
        earlier = flow.atomic_results.setdefault(psn, packet)
        if len(flow.atomic_results) > MOST_READS:
            del flow.atomic_results[next(iter(flow.atomic_results))]
        first, second = (int.from_bytes(it.headers[AETH.SIZE :]) for it in (earlier, packet))
        if first == second:
            return self._check_kind(flow, packet, psn, ATOMICS)
        message = (
            f"The atomic with PSN {packet.psn} is answered with 0x{second:X}, and was answered "
            f"with 0x{first:X} in {earlier.where}."
        )
        return packet.about_header(rules.ATOMIC, packet.meaning.headers_size, message)

    def _check_kind(
        self, flow: Flow, packet: ConnectedPacket, psn: int, kinds: tuple[Operation, ...]
    ) -> Finding | None:
        asked = flow.sent_with(psn)
        if not asked or asked.meaning.operation in kinds:
            return None
        message = f"This {packet} has PSN {packet.psn}, which is the {asked} in {asked.where}."
        return packet.about_bth(rules.OPCODE_ORDER, "opcode", message, "Acknowledge", _WRONG_PSN)

    def _nak(self, flow: Flow, packet: ConnectedPacket, psn: int) -> None:
        syndrome, asked = packet.syndrome, flow.sent_with(psn)
        flow.nak_count += 1
        if syndrome in _FATAL:
            name, cause = _FATAL[syndrome]
            request = _described(flow, psn, asked) if asked else f"PSN {packet.psn}"
            message = f"The responder refuses {request} with {name}. That ends the connection."
            found = replace(packet.about_header(rules.NAK, 1, message, cause), actual=name)
            is_explained = flow.blamed or flow.ending or is_provoked(packet.record)
            severity = Severity.NOTE if is_explained else Severity.WARNING
            flow.ending = flow.ending or f"stopped by a NAK for {name}, in {packet.where}"
            self._report(packet.record, replace(found, severity=severity))
            return
        summary = "an RNR NAK" if is_rnr(syndrome) else "a NAK for a sequence error"
        for index, nak in enumerate(flow.naks):
            if (nak.psn, nak.summary) == (psn, summary):
                flow.naks[index] = nak._replace(times=nak.times + 1)
                return
        explain = _not_ready if is_rnr(syndrome) else _sequence_error
        flow.naks.append(Nak(psn, packet.record, explain(flow, packet, asked), summary))
        if psn < flow.acknowledged:
            self.flush(flow, flow.naks[-1:], " That PSN was acknowledged before.")
        self.flush(flow, flow.naks[:-MOST_NAKS])


def told(nak: Nak, more: str) -> Finding:
    times = f" That comes {nak.times} times." * (nak.times > 1)
    return replace(nak.finding, message=nak.finding.message + times + more)


def is_provoked(record: Record) -> bool:
    """In a bench, a NAK is what the test asked for, or else the test judges it itself."""
    return record.tap.is_bench


def as_guessed(found: Finding) -> Finding:
    return downgrade_to_warning(found, "Or it belongs to another connection with the same PSNs.")


def _check_syndrome(packet: ConnectedPacket) -> Finding | None:
    if "AETH" not in packet.meaning.headers or is_ack(syndrome := packet.syndrome):
        return None
    is_known = is_rnr(syndrome) or syndrome == NAK_SEQUENCE_ERROR or syndrome in _FATAL
    if is_known and packet.meaning.operation is _ACKNOWLEDGE:
        return None
    shown = AETH.FIELDS["syndrome"].text(syndrome)
    found = packet.about_header(rules.HEADER, 1, f"No {packet} may have the syndrome {shown}.")
    return replace(found, expected=f"0x{ACK:02X}", actual=shown)


def _check_nak(flow: Flow, packet: ConnectedPacket, psn: int) -> Finding | None:
    """A responder never waits for a PSN that a Read has taken."""
    reads = flow.reads_at(psn) if flow.mtu and packet.syndrome == NAK_SEQUENCE_ERROR else []
    if not reads or any(each.psn == psn for each in reads):
        return None
    end = reads[0].end(flow.mtu) & PSN_MASK
    message = (
        f"This NAK asks for PSN {packet.psn}, which the Read in {reads[0].packet.where} has taken. "
        f"The next request has PSN {end}."
    )
    cause = "After a Read, the responder must expect one more PSN for each packet of its response."
    return packet.about_bth(rules.PSN, "psn", message, end, cause)


def _check_response(
    packet: ConnectedPacket, psn: int, read: Transfer, flow: Flow
) -> Finding | None:
    """After a Read is asked for again, its response may start with either a First or a Middle."""
    if psn == read.psn and read.is_whole and not packet.meaning.is_first:
        message = f"This {packet} starts the response to the Read in {read.packet.where}."
        expected = "Only" if packet.meaning.is_last else "First"
        return packet.about_bth(rules.OPCODE_ORDER, "opcode", message, expected)
    if not flow.mtu and psn > read.psn:
        return None  # a Last alone does not show the MTU, and so not its own place
    if fault := check_position(packet, psn, read, flow):
        return fault
    if psn > read.psn and packet.meaning.is_first:
        message = f"This {packet} is in the middle of the response to {read.packet.where}."
        found = packet.about_bth(rules.OPCODE_ORDER, "opcode", message, "Middle or Last")
        if not packet.record.tap.sees_all:
            return downgrade_to_warning(found, "Or the capture lacks a Read that asks again.")
        return found
    return None


def _too_far(packet: ConnectedPacket, missing: int) -> Finding:
    is_nak = packet.meaning.operation is _ACKNOWLEDGE and not is_ack(packet.syndrome)
    most = missing - (not is_nak) & PSN_MASK
    message = (
        f"This {'NAK' if is_nak else packet} has PSN {packet.psn}, and may have at most {most}. "
        f"It says that PSN {missing & PSN_MASK} has arrived, and no such packet has."
    )
    return packet.about_bth(rules.PSN, "psn", message, most, _WRONG_PSN)


def _described(flow: Flow, psn: int, asked: ConnectedPacket) -> str:
    write, text = flow.write, f"the {asked} in {asked.where}"
    is_inside = write and write.psn < psn < write.end(flow.largest_payload)
    start = write.packet if write and is_inside else asked
    if start.meaning.operation in ATOMICS:
        return f"{text} (at 0x{start.reth[0]:X}, R_Key 0x{start.reth[1]:X})"
    if "RETH" in start.meaning.headers:
        return "{0} ({3} bytes at 0x{1:X}, R_Key 0x{2:X})".format(text, *start.reth)
    return text


def _not_ready(flow: Flow, packet: ConnectedPacket, asked: ConnectedPacket | None) -> Finding:
    request = f"the {asked} in {asked.where}" if asked else f"PSN {packet.psn}"
    wait = f"{rnr_wait(packet.syndrome) / 1e6:g} ms"
    message = f"The responder is not ready for {request}, and asks for a wait of {wait}."
    cause = "A Send, or a Write with immediate data, needs a receive buffer, and none is posted."
    return packet.about_header(rules.NAK, 1, message, cause)


def _sequence_error(flow: Flow, packet: ConnectedPacket, asked: ConnectedPacket | None) -> Finding:
    message = f"The responder reports a sequence error, and asks for PSN {packet.psn}"
    cause = "That packet was lost before this tap, or the requester skipped its PSN."
    if asked:
        message += f", which {asked.where} carried"
        cause = "That packet was lost behind this tap, or the responder dropped it."
        size = len(asked.record.data)
        if asked.record.tap.form is Form.ROCE and size > _LARGEST_PLAIN_FRAME:
            cause += f" It has {size} bytes, so each port on its way must allow jumbo frames."
    elif flow.qp is not None:
        message += ", which no packet before it carried"
    return packet.about_header(rules.NAK, 1, f"{message}.", cause)
