"""The half of a connected queue pair that sends requests, and sends them again."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ibgold.rdma.packet import TransportPacket
from ibgold.rdma.settings import FOREVER, Settings
from ibgold.rdma.work import WorkRequest, WorkStatus
from ibgold.wire.layout import Layout
from ibgold.wire.opcodes import ATOMICS, Operation, opcode_of
from ibgold.wire.psn import packet_count, unwrapped
from ibgold.wire.transport import (
    AETH,
    NAK_INVALID_REQUEST,
    NAK_REMOTE_ACCESS_ERROR,
    NAK_SEQUENCE_ERROR,
    RETH,
    AtomicAckETH,
    AtomicETH,
    ImmDt,
    is_ack,
    is_rnr,
    rnr_wait,
)

_ACK_INTERVAL = 8  # the packets of a long message, from one AckReq to the next
_REFUSALS = {
    NAK_INVALID_REQUEST: WorkStatus.REM_INV_REQ_ERR,
    NAK_REMOTE_ACCESS_ERROR: WorkStatus.REM_ACCESS_ERR,
}


@dataclass
class _Started:
    """A work request that has been given its PSNs."""

    work: WorkRequest
    psns: range
    parts: list[bytes] = field(default_factory=list)  # of a Read's response

    @property
    def needs_response(self) -> bool:
        """An ACK does not complete it."""
        return self.work.operation not in (Operation.SEND, Operation.WRITE)


class Requester:
    """Its PSNs are unwrapped. `fail` is told why the queue pair must stop."""

    def __init__(self, settings: Settings, fail: Callable[[str], None]) -> None:
        self.posted: deque[WorkRequest] = deque()
        self.deadline: int | None = None
        self._settings, self._fail = settings, fail
        self._started: deque[_Started] = deque()
        self._is_held = False  # by an RNR NAK, until the deadline
        self._went_back_to: int | None = None
        self._retries = self._rnr_retries = 0
        self.start_at(0)

    def start_at(self, psn: int) -> None:
        self.oldest = psn  # the first PSN that has had no answer
        self.next = psn  # to be sent, perhaps again
        self.highest = psn  # the first that has never been sent

    @property
    def is_idle(self) -> bool:
        return not (self.posted or self._started)

    def transmit(self, now: int) -> TransportPacket | None:
        settings = self._settings
        if self._is_held or self.next - self.oldest >= settings.window:
            return None
        if not (started := self._holding(self.next) or self._start()):
            return None
        packet = self._request(started, self.next)
        self.next = started.psns.stop if started.needs_response else self.next + 1
        self.highest = max(self.highest, self.next)
        if settings.service == "UC":
            self._advance_to(self.next, now)
        elif packet.bth.ack_req and self.deadline is None:
            self.deadline = now + settings.timeout
        return packet

    def expire(self) -> None:
        """The deadline has come."""
        self.deadline = None
        if self._is_held:
            self._is_held, self._went_back_to = False, None
        else:
            self._go_back(f"no answer came in {self._settings.retries + 1} tries")

    def receive(self, packet: TransportPacket, now: int) -> None:
        psn, aeth = unwrapped(packet.bth.psn, self.oldest), packet.header(AETH)
        if not self.oldest <= psn < self.highest:
            return  # a duplicate, or one for a request that was never made
        is_plain = packet.meaning.operation is Operation.ACKNOWLEDGE
        is_positive = not aeth or is_ack(aeth.syndrome)
        # Any response also acknowledges the Sends and Writes before it.
        covered = psn + (is_plain and is_positive)
        waiting = next((it.psns.start for it in self._started if it.needs_response), covered)
        self._advance_to(min(covered, max(waiting, self.oldest)), now)
        if self.oldest < covered:
            self._go_back_once(f"the response with PSN {self.oldest} never came")
        elif is_plain and aeth and not is_positive:
            self._refused(aeth.syndrome, now)
        elif not is_plain:
            self._take_response(packet, psn, now, is_positive=is_positive)

    def flush(self) -> None:
        for work in (*(each.work for each in self._started), *self.posted):
            work.status = work.status or WorkStatus.WR_FLUSH_ERR
        self._started.clear()
        self.posted.clear()
        self.deadline = None

    def _holding(self, psn: int) -> _Started | None:
        return next((each for each in self._started if psn in each.psns), None)

    def _start(self) -> _Started | None:
        if not self.posted:
            return None
        work = self.posted[0]
        count = packet_count(work.length, self._settings.mtu)
        started = _Started(work, range(self.next, self.next + count))
        waiting = sum(each.needs_response for each in self._started)
        if started.needs_response and waiting >= self._settings.reads:
            return None
        self.posted.popleft()
        self._started.append(started)
        return started

    def _request(self, started: _Started, psn: int) -> TransportPacket:
        work, settings = started.work, self._settings
        operation, offset = work.operation, (psn - started.psns.start) * settings.mtu
        header: Layout = RETH(
            va=work.address + offset, r_key=work.r_key, dma_len=work.length - offset
        )
        if operation in ATOMICS:
            values = {"swap_dt": work.swap_or_add, "cmp_dt": work.compare}
            header = AtomicETH(va=work.address, r_key=work.r_key, **values)
        if started.needs_response:
            return settings.packet(opcode_of(operation), psn, header, ack_req=True)
        is_last, headers = psn == started.psns[-1], []
        if operation is Operation.WRITE and not offset:
            headers.append(header)
        if is_last and work.immediate is not None:
            headers.append(ImmDt(imm_dt=work.immediate))
        opcode = opcode_of(
            operation,
            is_first=not offset,
            is_last=is_last,
            service=settings.service,
            immediate=work.immediate is not None,
        )
        is_due = (psn - started.psns.start + 1) % _ACK_INTERVAL == 0
        asks = is_last or is_due or psn + 1 - self.oldest >= settings.window
        payload = work.data[offset : offset + settings.mtu]
        return settings.packet(
            opcode, psn, *headers, payload=payload, ack_req=asks and settings.service == "RC"
        )

    def _advance_to(self, psn: int, now: int) -> None:
        """All before `psn` is done."""
        if psn <= self.oldest:
            return
        self.oldest, self.next = psn, max(self.next, psn)
        self._retries = self._rnr_retries = 0
        self._is_held = False
        self.deadline = now + self._settings.timeout if psn < self.next else None
        while self._started and self._started[0].psns.stop <= psn:
            done = self._started.popleft()
            if done.work.operation is Operation.READ:
                done.work.data = b"".join(done.parts)
            done.work.status = WorkStatus.SUCCESS

    def _take_response(
        self, packet: TransportPacket, psn: int, now: int, *, is_positive: bool
    ) -> None:
        started, mtu = self._started[0], self._settings.mtu
        work, atomic = started.work, packet.header(AtomicAckETH)
        size = min(mtu, work.length - (psn - started.psns.start) * mtu)
        is_right = work.operation in ATOMICS
        if not atomic:
            is_right = work.operation is Operation.READ and len(packet.payload) == size
            is_right &= packet.meaning.is_last == (psn == started.psns[-1])
        if not (is_right and is_positive):
            reason = f"the {packet} does not fit its {work.operation.value}"
            self._abort(WorkStatus.BAD_RESP_ERR, reason)
            return
        if atomic:
            work.original = atomic.orig_rem_dt
        started.parts.append(packet.payload)
        self._advance_to(psn + 1, now)

    def _refused(self, syndrome: int, now: int) -> None:
        shown = AETH.FIELDS["syndrome"].text(syndrome)
        if syndrome == NAK_SEQUENCE_ERROR:
            self._go_back_once(f"the peer kept answering with {shown}")
        elif not is_rnr(syndrome):
            status = _REFUSALS.get(syndrome, WorkStatus.REM_OP_ERR)
            self._abort(status, f"the peer answered with {shown}")
        elif not self._is_held:
            self._rnr_retries += 1
            if self._rnr_retries > self._settings.rnr_retries != FOREVER:
                self._abort(WorkStatus.RNR_RETRY_EXC_ERR, f"the peer kept answering with {shown}")
                return
            self.next, self._is_held, self.deadline = self.oldest, True, now + rnr_wait(syndrome)
            self._retries = 0

    def _go_back_once(self, reason: str) -> None:
        """One loss draws many responses that are out of order. If the retry is lost, time tells."""
        if self._went_back_to != self.oldest and not self._is_held:
            self._go_back(reason)

    def _go_back(self, reason: str) -> None:
        self._retries += 1
        if self._retries > self._settings.retries:
            self._abort(WorkStatus.RETRY_EXC_ERR, reason)
        else:
            self.next = self._went_back_to = self.oldest
            self.deadline = None

    def _abort(self, status: WorkStatus, reason: str) -> None:
        self._started[0].work.status = status
        self._fail(reason)
