"""The model, in lock-step with a device. It needs no simulator."""

from collections import deque

from ibgold.check.checker import Checker
from ibgold.check.finding import Record
from ibgold.check.rules import Severity
from ibgold.config.device import Device
from ibgold.endpoint.endpoint import Endpoint, Outcome
from ibgold.mad.packet import Packet
from ibgold.report.verdict import explain

_MOST_DIFFERENCES = 12


class Mismatch(AssertionError):  # noqa: N818 - a verdict on the device
    """The device did not do what the model did."""


class Scoreboard:
    """Tell it each packet that crosses the cable; it raises Mismatch at the first wrong one."""

    def __init__(self, device: Device = Device()) -> None:
        self._device = device
        self._packets = 0
        self.reset()

    def reset(self) -> None:
        """Start again, as the device does. Replies still owed are forgiven."""
        self.model = Endpoint(self._device)
        self.expected: deque[Packet] = deque()
        self.outcomes: list[Outcome] = []

    def to_device(self, data: bytes) -> Outcome:
        self._packets += 1
        outcome = self.model.receive(data)
        self.outcomes.append(outcome)
        if outcome.reply:
            self.expected.append(outcome.reply)
        return outcome

    def from_device(self, data: bytes) -> None:
        self._packets += 1
        golden = self.expected.popleft() if self.expected else None
        if data == golden:
            return
        # The checker goes first: it names a mistake, where a diff only shows its effect.
        record = Record(data, number=self._packets)
        findings = [each for each in Checker().feed(record) if each.severity != Severity.NOTE]
        lines = [explain(record, each).plain for each in findings]
        if golden is None:
            lines.append(
                f"packet {self._packets}, {Packet(data)}, is one that the model never sent"
            )
            if self.outcomes and (drop := self.outcomes[-1].drop):
                lines.append(f"  The model dropped the last request: {drop.value}.")
        else:
            differences = golden.diff(data)
            lines.append(f"packet {self._packets} differs from the golden {golden}:")
            lines += [f"  {each}" for each in differences[:_MOST_DIFFERENCES]]
            if (more := len(differences) - _MOST_DIFFERENCES) > 0:
                lines.append(f"  and {more} more")
        raise Mismatch("\n".join(lines))

    def check_drained(self) -> None:
        if self.expected:
            more = f", nor {len(self.expected) - 1} more" if len(self.expected) > 1 else ""
            raise Mismatch(f"the device never sent {self.expected[0]}{more}")
