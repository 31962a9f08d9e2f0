"""The model, following a device that runs beside it.

A device takes time. So it may serve its VLs in any order, and its link packets may carry counts
that are slightly old. Everything else must be what the model would have sent.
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


class _History:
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
        self.strict_order = False
        self.refusals: list[Refusal] = []  # of the user's packets and the PMA's
        self.link_port.sender.on_refusal = self.refusals.append
        self._replies: deque[tuple[Packet, bool]] = deque()  # each, and whether it is to a Set
        self._histories = [
            {"op": _History(-1), "fctbs": _History(0), "fccl": _History(credits.fccl)}
            for credits in self.link_port.credits.vls
        ]
        self._note()

    @property
    def is_changing(self) -> bool:
        """The model has acted on a Set that the device may not have reached yet."""
        return any(is_set for _, is_set in self._replies)

    @property
    def operational_vls(self) -> int:
        return self.link_port.settings.operational_vls

    @property
    def agents_full(self) -> bool:
        return self.node.agents_full

    @agents_full.setter
    def agents_full(self, is_full: bool) -> None:
        self.node.agents_full = is_full

    def expected(self, *, user: bool = True) -> list[str]:
        """What the device should send without further cause."""
        self._note()
        port, traps = self.link_port, self.node.traps[self.link_port.number]
        expected = [str(reply) for reply, _ in self._replies]
        if traps.is_new and (at := traps.due_at) is not None and at <= port.now:
            expected.append("a trap")
        ready = port.sender.ready() if port.link.is_usable else {}
        expected += [f"data on VL{vl}" for vl in ready if port.arbiter.would_choose({vl: 1})]
        for vl, histories in enumerate(self._histories[: len(port.credits.operational)]):
            if not (histories["op"].reported and histories["fccl"].reported):
                expected.append(f"a link packet for VL{vl}")
        return expected + [f"{packet} to the user" for packet in port.for_user if user]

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
        vl, port, traps = sent.vl, self.link_port, self.node.traps[self.link_port.number]
        if sent.is_trap:
            if trap := traps.take(port.now):
                return port.count_sent(trap)
            early = traps.due_at
            raise NotSentError(
                f"no trap is due for {early - port.now} ns" if early else "no trap is due"
            )
        queue = port.sender.queues[vl] if vl < len(port.sender.queues) else None
        for place, (reply, _) in enumerate(self._replies):
            if reply.vl == vl and (not queue or _is_from_pma(sent)):
                del self._replies[place]
                return reply
        if queue:
            return port.count_sent(self._golden_data(sent, vl))
        if self._replies:
            return self._replies.popleft()[0]  # on the wrong VL, as the difference will show
        where = f" on VL{vl}" if any(port.sender.queues) else ""
        raise NotSentError(f"it has nothing to send{where}")

    def _golden_data(self, sent: Packet, vl: int) -> Packet:
        sender = self.link_port.sender
        queue = sender.queues[vl]
        # The PMA's replies and the user's packets each keep their own order.
        alike = (at for at, each in enumerate(queue) if _is_from_pma(each) == _is_from_pma(sent))
        place = next(alike, 0)
        if not sender.has_credit(vl, blocks(len(queue[place]))):
            raise NotSentError(f"VL{vl} lacks the credit for it")
        golden = (self.strict_order and sender.choose()) or sender.take(vl, place)
        self._histories[golden.vl]["fctbs"] = _History(self.link_port.credits.vls[golden.vl].fctbs)
        return golden

    def _golden_update(self, sent: FlowControl) -> LinkPacket:
        if not self.link_port.credits.enabled or sent.vl >= len(self._histories):
            raise NotSentError(f"it keeps no credits for VL{sent.vl}")
        self._note()
        fields = self._counts(sent.vl)
        for name, history in self._histories[sent.vl].items():
            if history.passed_through(value := getattr(sent, name), counts_up=name == "fccl"):
                fields[name] = value
        return LinkPacket.build(vl=sent.vl, **fields)

    def _counts(self, vl: int) -> dict[str, int]:
        credits = self.link_port.credits.vls[vl]
        return {"op": self.link_port.credits.op, "fctbs": credits.fctbs, "fccl": credits.fccl}

    def _note(self) -> None:
        for vl, histories in enumerate(self._histories):
            for name, value in self._counts(vl).items():
                histories[name].note(value)


def _is_from_pma(packet: Packet) -> bool:
    return isinstance(packet.mad, PerfMAD) and packet.mad.method == Method.GET_RESP
