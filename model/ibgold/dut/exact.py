"""The model, in lock-step with a device. It needs no simulator."""

from functools import partial

from ibgold.check.checker import Checker
from ibgold.check.record import Record
from ibgold.check.rule import Severity
from ibgold.config.device import Device
from ibgold.config.dut import TimeScale
from ibgold.dut.scoreboard import Mismatch
from ibgold.dut.shadow import NotSentError, Shadow
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.endpoint import Outcome
from ibgold.mad.packet import Packet
from ibgold.report.verdict import explain
from ibgold.wire.link_packet import LinkPacket

_MOST_DIFFERENCES = 12


class ExactScoreboard:
    """As Scoreboard, for a device that must make the model's own choices.

    The arguments are those of `Endpoint`.
    """

    def __init__(
        self,
        device: Device = Device(),
        *,
        flow_control: bool = False,
        time_scale: TimeScale = TimeScale(),
    ) -> None:
        self._new_model = partial(Shadow, device, flow_control=flow_control, time_scale=time_scale)
        self._packets = 0
        self.reset()

    def reset(self) -> None:
        """Start again, as the device does. No earlier request needs a reply any more."""
        self.model = self._new_model()
        self.outcomes: list[tuple[bytes, Outcome]] = []  # for checks on status outputs
        self._last_drop: Drop | None = None

    @property
    def is_changing(self) -> bool:
        return self.model.is_changing

    @property
    def operational_vls(self) -> int:
        return self.model.operational_vls

    def advance(self, now: int) -> None:
        self.model.advance(now)

    def pending(self, *, user: bool = True) -> list[str]:
        return self.model.expected(user=user)

    owed = pending

    def to_device(self, data: bytes, *, bad: bool = False) -> Outcome:
        self._packets += 1
        outcome = self.model.receive(data, bad=bad)
        self.outcomes.append((data, outcome))
        if not isinstance(data, LinkPacket):
            self._last_drop = outcome.drop
        return outcome

    def from_device(self, data: bytes, *, spare: bytes = b"", held: bool = False) -> None:
        self._packets += 1
        sent = data if isinstance(data, LinkPacket | Packet) else Packet(data)
        try:
            golden = self.model.golden_for(sent)
        except NotSentError as reason:
            lines = [f"packet {self._packets}, {sent}, is one that the model never sent: {reason}"]
            if self._last_drop:
                lines.append(f"  The model dropped the last request: {self._last_drop.value}.")
        else:
            if sent == golden:
                return
            lines = [f"packet {self._packets} differs from the golden {golden}:"]
            lines += [f"  got {sent}"] if isinstance(golden, LinkPacket) else _diff(golden, sent)
        # The checker goes first: it names a mistake, where a diff only shows its effect.
        record = Record(sent, number=self._packets, link_packet=isinstance(sent, LinkPacket))
        findings = [each for each in Checker().feed(record) if each.severity != Severity.NOTE]
        raise Mismatch("\n".join([*(explain(record, each).plain for each in findings), *lines]))

    def from_user(self, body: bytes) -> None:
        self.model.send(body)

    def to_user(self, body: bytes) -> None:
        golden = self.model.deliver()
        if golden is None:
            raise Mismatch(f"the user got {Packet.seal(body)}, which the model never delivered")
        if body != golden:
            lines = _diff(Packet.seal(golden), Packet.seal(body))
            raise Mismatch("\n".join(["the user got a packet unlike the golden one:", *lines]))

    def check_drained(self, *, user: bool = True) -> None:
        if pending := self.model.expected(user=user):
            more = f", nor {len(pending) - 1} more" if len(pending) > 1 else ""
            raise Mismatch(f"the device never sent {pending[0]}{more}")


def _diff(golden: Packet, actual: bytes) -> list[str]:
    differences = golden.diff(actual)
    more = len(differences) - _MOST_DIFFERENCES
    return [f"  {each}" for each in differences[:_MOST_DIFFERENCES]] + [f"  and {more} more"] * (
        more > 0
    )
