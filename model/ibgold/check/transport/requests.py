"""Judges each request against the others of its flow.

A packet may be lost, duplicated or late, before the tap or behind it. So a violation is only
ever a contradiction between two packets that are both there.
"""

from collections.abc import Callable

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.transport import rules
from ibgold.check.transport.flow import (
    FAR,
    MOST_GAPS,
    MOST_REMEMBERED,
    Flow,
    Retry,
    Transfer,
)
from ibgold.check.transport.lengths import check_position, check_size
from ibgold.check.transport.packet import ConnectedPacket
from ibgold.wire.opcodes import ATOMICS, Operation
from ibgold.wire.psn import MTUS, PSN_MASK, unwrapped
from ibgold.wire.transport import ATOMIC_SIZE

Blame = Callable[[Flow, ConnectedPacket, Finding], None]

_READ, _WRITE = Operation.READ, Operation.WRITE
_LONG_READ = (
    "A Read takes one PSN for each packet of its response, so the next request must skip them."
)
_LIVE_BUFFER = "It is harmless only if the program changed its buffer, and means either value."


class Requests:
    def __init__(self, blame: Blame) -> None:
        self._blame = blame

    def see(self, flow: Flow, packet: ConnectedPacket) -> None:
        if not (flow.last or flow.has_started):
            flow.start_at(packet.psn)
        psn = unwrapped(packet.psn, flow.next_psn)
        fault = check_size(packet, flow)
        if not fault and packet.meaning.operation in ATOMICS:
            fault = _check_alignment(packet)
        if fault:
            self._blame(flow, packet, fault)
        elif not (flow.mtu or packet.meaning.is_last):
            self.learn_mtu(flow, packet)
        if packet.size < 0:
            return
        if flow.service == "UC":
            self._unreliable(flow, packet, psn, is_faulty=bool(fault))
        elif psn >= flow.next_psn and not (flow.slack and _asks_again(flow, packet, psn)):
            self._new(flow, packet, psn, is_faulty=bool(fault))
        else:
            self._again(flow, packet, psn)
        flow.last, flow.last_psn = packet.place, psn

    def learn_mtu(self, flow: Flow, packet: ConnectedPacket) -> None:
        """From a First or a Middle. Only now is it known how many PSNs each Read has taken."""
        for each in (flow, flow.reverse):
            if each and not each.mtu:
                each.mtu, each.mtu_source, each.slack = packet.size, packet.where, 0
                for read in list(each.reads):
                    self._check_inside(each, read)
                    each.next_psn = max(each.next_psn, read.end(each.mtu))

    def conflicts(self, flow: Flow, packet: ConnectedPacket) -> bool:
        """Whether its PSN has stood for another request."""
        psn = unwrapped(packet.psn, flow.next_psn)
        return packet.size >= 0 and psn < flow.next_psn and bool(self._reuse(flow, packet, psn))

    def _new(self, flow: Flow, packet: ConnectedPacket, psn: int, *, is_faulty: bool) -> None:
        flow.is_in_step = flow.is_in_step and psn == flow.next_psn
        if psn > flow.next_psn + flow.slack:
            flow.gaps.append(range(flow.next_psn, psn))
            if len(flow.gaps) > MOST_GAPS:
                del flow.gaps[1]  # the first is the one that the responder waits for
        self._in_message(flow, packet, psn, is_faulty=is_faulty)
        flow.next_psn, flow.slack, flow.retry = psn + 1, 0, None
        if packet.meaning.operation is _READ:
            read = flow.reads[-1]
            flow.next_psn = read.end(flow.largest_payload)
            flow.slack = 0 if flow.mtu else read.end(MTUS[0]) - flow.next_psn
        flow.remember(psn, packet.place)
        _count(flow, packet)

    def _in_message(
        self, flow: Flow, packet: ConnectedPacket, psn: int, *, is_faulty: bool
    ) -> None:
        """A packet that follows the last one that was new."""
        _, operation, is_first, is_last, _, _ = packet.meaning
        fault, write = None, flow.write
        if flow.is_in_step and flow.unfinished is not (None if is_first else operation):
            fault = _out_of_order(packet, flow.unfinished, flow.sent_with(psn - 1))
        elif operation is _WRITE and not (is_first or is_faulty) and write and flow.mtu:
            is_inside = write.psn < psn < write.end(flow.mtu)
            fault = check_position(packet, psn, write, flow) if is_inside else None
        if fault:
            self._blame(flow, packet, fault)
        if fault or is_faulty:
            flow.write = None
        elif operation is _WRITE and is_first and not is_last:
            flow.write = Transfer(psn, packet.reth[2], packet)
        if operation is _READ:
            flow.reads.append(Transfer(psn, packet.reth[2], packet, flow.is_in_step))
        # After a fault it is unknown which message the sender means, so the next packet is free.
        flow.unfinished, flow.is_in_step = None if is_last else operation, not fault

    def _unreliable(
        self, flow: Flow, packet: ConnectedPacket, psn: int, *, is_faulty: bool
    ) -> None:
        """On UC, the responder takes any PSN at the start of a message."""
        before = ConnectedPacket(*flow.last) if flow.last else None
        if before and psn == flow.last_psn:
            if packet.meaning.is_first or _is_same(before, packet):
                flow.is_in_step = flow.is_in_step and not flow.unfinished
            else:
                message = f"The PSN is {packet.psn}, as in {before.where}, inside one message."
                expected = packet.psn + 1 & PSN_MASK
                self._blame(flow, packet, packet.about_bth(rules.PSN, "psn", message, expected))
        if psn != flow.next_psn:
            flow.lost += max(0, psn - flow.next_psn)
            flow.is_in_step, flow.write = False, None
        self._in_message(flow, packet, psn, is_faulty=is_faulty)
        flow.next_psn = psn + 1
        flow.remember(psn, packet.place)
        _count(flow, packet)

    def _again(self, flow: Flow, packet: ConnectedPacket, psn: int) -> None:
        """A packet whose PSN is before the next new one."""
        earlier, is_read = flow.sent_with(psn), packet.meaning.operation is _READ
        if fault := self._reuse(flow, packet, psn):
            self._blame(flow, packet, fault)
            if not earlier:  # from here on, follow the sender's own count
                flow.remember(psn, packet.place)
                flow.next_psn = psn + 1 if flow.last_psn < psn else flow.next_psn
            return
        if psn < flow.acknowledged - FAR // 2 or (flow.is_stated and psn < flow.first_psn):
            self._blame(flow, packet, _jumps_back(flow, packet))
            return
        is_repeat = bool(earlier or (is_read and flow.reads_at(psn)))
        end = psn + 1
        if is_read:
            read = Transfer(psn, packet.reth[2], packet, is_whole=False)
            end = read.end(flow.mtu or MTUS[0])
            if all((it.psn, it.length) != read[:2] for it in flow.reads):
                flow.reads.append(read)
            if not is_repeat and flow.mtu:
                self._check_inside(flow, read)
        if _fill(flow, range(psn, end)) and not is_repeat:
            _count(flow, packet)
        else:
            flow.resent += 1
        if not earlier:
            self._check_neighbours(flow, packet, psn)
            flow.remember(psn, packet.place)
        flow.first_psn = min(flow.first_psn, psn)
        _note_retry(flow, packet, psn, is_repeat=is_repeat)

    def _reuse(self, flow: Flow, packet: ConnectedPacket, psn: int) -> Finding | None:
        if earlier := flow.sent_with(psn):
            return None if _is_same(earlier, packet) else _reused(flow, packet, earlier)
        mtu = flow.largest_payload
        reads = [it for it in flow.reads if it.psn < psn < it.end(mtu)]
        if reads and not any(_continues(read, packet, psn, flow) for read in reads):
            return _inside_read(packet, reads[0], mtu)
        return None

    def _check_inside(self, flow: Flow, read: Transfer) -> None:
        """The requests that were seen before it was known how far this Read reaches."""
        end = min(read.end(flow.mtu), flow.next_psn, read.psn + MOST_REMEMBERED)
        for psn in range(read.psn + 1, end):
            other = flow.sent_with(psn)
            if other and not _continues(read, other, psn, flow):
                self._blame(flow, other, _inside_read(other, read, flow.mtu))
                return

    def _check_neighbours(self, flow: Flow, packet: ConnectedPacket, psn: int) -> None:
        """A packet that comes late must still fit between those around it."""
        before, after = (flow.sent_with(psn + step) for step in (-1, 1))
        for first, second in ((before, packet), (packet, after)):
            if first and second:
                unfinished = None if first.meaning.is_last else first.meaning.operation
                if unfinished is not (
                    None if second.meaning.is_first else second.meaning.operation
                ):
                    self._blame(flow, packet, _misfit(packet, first, second))
                    return


def _check_alignment(packet: ConnectedPacket) -> Finding | None:
    if not (address := packet.reth[0]) % ATOMIC_SIZE:
        return None
    message = f"This {packet} is for the address 0x{address:X}, which is no multiple of 8."
    return packet.about_header(rules.ATOMIC, 8, message, "An atomic works on one aligned word.")


def _count(flow: Flow, packet: ConnectedPacket) -> None:
    operation = packet.meaning.operation
    flow.size += packet.reth[2] if operation is _READ else packet.size
    if packet.meaning.is_last:
        flow.messages[operation] += 1


def _fill(flow: Flow, psns: range) -> bool:
    """Take these out of the gaps, and say whether the first was in one."""
    was_missing = any(psns.start in gap for gap in flow.gaps)
    parts = (
        part
        for gap in flow.gaps
        for part in (
            range(gap.start, min(gap.stop, psns.start)),
            range(max(gap.start, psns.stop), gap.stop),
        )
    )
    flow.gaps = [part for part in parts if part][:MOST_GAPS]
    return was_missing


def _note_retry(flow: Flow, packet: ConnectedPacket, psn: int, *, is_repeat: bool) -> None:
    retry, asks = flow.retry, bool(packet.ack_req) or packet.meaning.operation in (_READ, *ATOMICS)
    if psn > flow.last_psn:
        if retry:
            retry.asks |= asks
        return
    if not (retry and retry.psn == psn):
        retry = flow.retry = Retry(psn, packet, int(is_repeat), False, packet.record.number, 0)
    retry.packet, retry.tries, retry.asks = packet, retry.tries + 1, retry.asks or asks
    retry.needless += bool(flow.last_response) and psn < flow.acknowledged
    flow.naks = [it._replace(is_obeyed=it.is_obeyed or psn <= it.psn) for it in flow.naks]


def _is_same(earlier: ConnectedPacket, packet: ConnectedPacket) -> bool:
    if earlier.opcode != packet.opcode:
        return False
    if packet.meaning.operation is _READ:  # it may ask for a part only
        return earlier.reth[:2] == packet.reth[:2]
    return earlier.headers == packet.headers and earlier.payload == packet.payload


def _continues(read: Transfer, packet: ConnectedPacket, psn: int, flow: Flow) -> bool:
    """Whether `packet` asks again for the rest of `read`."""
    if packet.meaning.operation is not _READ:
        return False
    (start, key, _), (address, r_key, _) = read.packet.reth, packet.reth
    mtus = (flow.mtu,) if flow.mtu else MTUS
    return key == r_key and any(address == start + (psn - read.psn) * mtu for mtu in mtus)


def _asks_again(flow: Flow, packet: ConnectedPacket, psn: int) -> bool:
    """Whether a PSN that may be the next is inside the last Read after all."""
    return psn < flow.next_psn + flow.slack and _continues(flow.reads[-1], packet, psn, flow)


def _reused(flow: Flow, packet: ConnectedPacket, earlier: ConnectedPacket) -> Finding:
    if earlier.opcode != packet.opcode:
        difference = f"that is {earlier}, and this is {packet}"
    elif earlier.headers != packet.headers:
        difference = f"their {' or '.join(packet.meaning.headers)} differs"
    else:
        difference = "their payloads differ"
    message = f"PSN {packet.psn} stood for another request in {earlier.where}: {difference}."
    found = packet.about_bth(rules.PSN, "psn", message, flow.next_psn & PSN_MASK)
    is_alike = (earlier.opcode, earlier.headers) == (packet.opcode, packet.headers)
    is_write = packet.meaning.operation is _WRITE and earlier.size == packet.size
    if is_alike and is_write and not packet.record.tap.is_bench:
        return downgrade_to_warning(found, _LIVE_BUFFER)
    return found


def _jumps_back(flow: Flow, packet: ConnectedPacket) -> Finding:
    expected = flow.next_psn & PSN_MASK
    message = f"The PSN jumps back to {packet.psn}, which is not in flight. The next is {expected}."
    found = packet.about_bth(rules.PSN, "psn", message, expected)
    if packet.record.tap.sees_all:
        return found
    return downgrade_to_warning(found, "Or the queue pair was reset in between.")


def _inside_read(packet: ConnectedPacket, read: Transfer, mtu: int) -> Finding:
    expected = read.end(mtu) & PSN_MASK
    message = (
        f"The PSN is {packet.psn}, and should be {expected}. The Read in {read.packet.where} asks "
        f"for {read.length} bytes, which take {read.end(mtu) - read.psn} PSNs at an MTU of {mtu}."
    )
    return packet.about_bth(rules.PSN, "psn", message, expected, _LONG_READ)


def _out_of_order(
    packet: ConnectedPacket, unfinished: Operation | None, before: ConnectedPacket | None
) -> Finding:
    after = f", after the {before} in {before.where}" if before else ""
    if unfinished:
        expected = f"{unfinished.value} Middle or Last"
        message = f"This {packet} comes in the middle of a {unfinished.value}{after}."
    else:
        expected, message = "First or Only", f"This {packet} has no First{after}."
    return packet.about_bth(rules.OPCODE_ORDER, "opcode", message, expected)


def _misfit(packet: ConnectedPacket, first: ConnectedPacket, second: ConnectedPacket) -> Finding:
    message = (
        f"PSN {first.psn} is {first}, in {first.where}, and the next PSN is {second}, "
        f"in {second.where}."
    )
    return packet.about_bth(rules.OPCODE_ORDER, "opcode", message)
