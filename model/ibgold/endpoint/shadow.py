"""The model, following a device that runs beside it.

A device takes time, so the order in which it serves its VLs is its own, and its link packets tell
of a moment just past. Everything else must be what the model would have sent.
"""

from collections import deque
from typing import Any

from ibgold.endpoint.drops import Refusal
from ibgold.endpoint.endpoint import Endpoint, Outcome
from ibgold.mad.datagram import Method, PerfMAD
from ibgold.mad.packet import Packet
from ibgold.wire.link_packet import CREDIT_MODULUS, FlowControl, LinkPacket, blocks


class NotSentError(Exception):
    """The model would have sent no such packet now. The message says why."""


class _Trail:
    """The values that a field has had since the device last reported it."""

    def __init__(self, value: int) -> None:
        self._values = deque([value])

    def note(self, value: int) -> None:
        if value != self._values[-1]:
            self._values.append(value)

    def passed_through(self, value: int, *, counts_up: bool = False) -> bool:
        """A device may take two steps of a count in the other order, so a value between will do."""
        values = self._values
        for at, earlier in enumerate(values):
            step = (values[at + 1] - earlier) % CREDIT_MODULUS if at + 1 < len(values) else 0
            between = counts_up and (value - earlier) % CREDIT_MODULUS < step < CREDIT_MODULUS // 2
            if value == earlier or between:
                for _ in range(at):
                    values.popleft()
                values[0] = value
                return True
        return False

    @property
    def reported(self) -> bool:
        return self._values[0] == self._values[-1]


class Shadow(Endpoint):
    """Set `agents_full` while the device's queues of requests are. With `strict_order`, data must
    leave in the order of the model's arbiter, which holds if the device's queues were filled first.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.agents_full = self.strict_order = False
        self.refusals: list[Refusal] = []  # of the user's packets and the PMA's
        self._replies: deque[tuple[Packet, bool]] = deque()  # each, and whether it is to a Set
        self._trails = [
            {"op": _Trail(-1), "fctbs": _Trail(0), "fccl": _Trail(lane.fccl)}
            for lane in self._credits.lanes
        ]
        self._note()

    @property
    def is_changing(self) -> bool:
        """The model has acted on a Set that the device may not have reached yet."""
        return any(is_set for _, is_set in self._replies)

    @property
    def operational_vls(self) -> int:
        return self._port.settings.operational_vls

    def owed(self, *, user: bool = True) -> list[str]:
        """What the device should send without further cause."""
        self._note()
        owed = [str(reply) for reply, _ in self._replies]
        if self._traps.is_new and (at := self._traps.due_at) is not None and at <= self._now:
            owed.append("a trap")
        ready = self._sender.ready() if self._link.carrying else {}
        owed += [f"data on VL{vl}" for vl in ready if self._arbiter.would_choose({vl: 1})]
        for vl, trails in enumerate(self._trails[: len(self._credits.operational)]):
            if not (trails["op"].reported and trails["fccl"].reported):
                owed.append(f"a link packet for VL{vl}")
        return owed + [f"{packet} to the user" for packet in self._for_user if user]

    def receive(self, data: bytes, *, bad: bool = False) -> Outcome:
        data = data if isinstance(data, LinkPacket | Packet) else Packet(data)
        outcome = super().receive(data, bad=bad)
        if outcome.reply and isinstance(data, Packet) and data.mad:
            self._replies.append((outcome.reply, data.mad.method == Method.SET))
        self._note()
        return outcome

    def deliver(self) -> bytes | None:
        body = super().deliver()
        self._note()
        return body

    def golden_for(self, sent: Packet | LinkPacket) -> Packet | LinkPacket:
        """What the model sends in the place of `sent`. Raises NotSentError."""
        if isinstance(sent, LinkPacket):
            return self._golden_update(FlowControl.unpack(sent.ljust(LinkPacket.SIZE)))
        vl = sent.vl
        if sent.is_trap:
            if trap := self._traps.take(self._now):
                return self._counted(trap)
            early = self._traps.due_at
            raise NotSentError(
                f"no trap is due for {early - self._now} ns" if early else "no trap is due"
            )
        queue = self._sender.queues[vl] if vl < len(self._sender.queues) else None
        for place, (reply, _) in enumerate(self._replies):
            if reply.vl == vl and (not queue or _is_from_pma(sent)):
                del self._replies[place]
                return reply
        if queue:
            return self._counted(self._golden_data(sent, vl))
        if self._replies:
            return self._replies.popleft()[0]  # on the wrong VL, as the difference will show
        raise NotSentError("it has nothing to send" + f" on VL{vl}" * any(self._sender.queues))

    def _golden_data(self, sent: Packet, vl: int) -> Packet:
        queue = self._sender.queues[vl]
        # The PMA's replies and the user's packets each keep their own order.
        alike = (at for at, each in enumerate(queue) if _is_from_pma(each) == _is_from_pma(sent))
        place = next(alike, 0)
        if not self._sender.has_credit(vl, blocks(len(queue[place]))):
            raise NotSentError(f"VL{vl} lacks the credit for it")
        golden = (self.strict_order and self._sender.choose()) or self._sender.take(vl, place)
        self._trails[golden.vl]["fctbs"] = _Trail(self._credits.lanes[golden.vl].fctbs)
        return golden

    def _golden_update(self, sent: FlowControl) -> LinkPacket:
        if not self._credits.enabled or sent.vl >= len(self._trails):
            raise NotSentError(f"it keeps no credits for VL{sent.vl}")
        self._note()
        fields = self._counts(sent.vl)
        for name, trail in self._trails[sent.vl].items():
            if trail.passed_through(value := getattr(sent, name), counts_up=name == "fccl"):
                fields[name] = value
        return LinkPacket.build(vl=sent.vl, **fields)

    def _counts(self, vl: int) -> dict[str, int]:
        lane = self._credits.lanes[vl]
        return {"op": self._credits.op, "fctbs": lane.fctbs, "fccl": lane.fccl}

    def _note(self) -> None:
        for vl, trails in enumerate(self._trails):
            for name, value in self._counts(vl).items():
                trails[name].note(value)

    def _frame(self, body: bytes) -> Packet | Refusal:
        if isinstance(framed := super()._frame(body), Refusal):
            self.refusals.append(framed)
        return framed

    def _agent_is_full(self) -> bool:
        return self.agents_full


def is_trap(data: bytes) -> bool:
    return Packet.of(data).is_trap


def _is_from_pma(packet: Packet) -> bool:
    return isinstance(packet.mad, PerfMAD) and packet.mad.method == Method.GET_RESP
