"""Judges a device by the checker's rules, which accept all that is legal. It needs no simulator."""

import logging
from collections.abc import Iterable, Sequence

from ibgold.check.checker import Checker
from ibgold.check.finding import Finding, finding, hexed
from ibgold.check.link import rules as link_rules
from ibgold.check.online import OnlineChecker
from ibgold.check.packet.headers import Identity
from ibgold.check.record import DEVICE, Form, Found, Record, Tap
from ibgold.check.rule import Severity
from ibgold.check.sma import rules
from ibgold.check.sma.expectation import DONT_CARE, Expectation
from ibgold.config.dut import TimeScale
from ibgold.report.verdict import explain
from ibgold.wire.crc import VCRC_SIZE, is_second_vcrc
from ibgold.wire.link_packet import LinkPacket

_MOST_VLS = 4  # as OperationalVLs: the host's port has eight
_log = logging.getLogger("cocotb.ib")  # cocotb shows it, and with no simulator nothing does
_log.addHandler(logging.NullHandler())


class Mismatch(AssertionError):  # noqa: N818 - a verdict on the device
    """The device did what it must not."""

    def __init__(self, message: str, found: Sequence[Found] = ()) -> None:
        super().__init__(message)
        self.found = found


class Scoreboard:
    """Tell it the time, and each packet that crosses the cable from the device's reset on.

    It raises Mismatch at a violation, and logs each warning. `identity` holds the keys of
    [device] that the device must match; the rest it learns from the device.
    """

    def __init__(
        self,
        identity: Identity | None = None,
        *,
        flow_control: bool = False,
        time_scale: TimeScale = TimeScale(),
    ) -> None:
        self.conversation = OnlineChecker(
            identity or {}, flow_control=flow_control, management_scale=time_scale.management
        )
        self.warnings: list[Found] = []
        self.packets = 0
        self._form = Form.PACKET

    def expect_roce(self) -> None:
        """The cable carries frames, so there is no SMA and no link layer to judge."""
        self._form = Form.ROCE

    @property
    def is_changing(self) -> bool:
        """A Set is on its way."""
        return self.conversation.is_changing

    @property
    def operational_vls(self) -> int:
        port = self.conversation.port_model.port
        return min(max(port.operational_vls, 1), _MOST_VLS) if port else 1

    def reset(self) -> None:
        """Start again, as the device does. No earlier request needs a reply any more."""
        self.conversation.reset()

    def advance(self, now: int) -> None:
        self.conversation.advance(now)

    def to_device(self, data: bytes, *, bad: bool = False) -> Expectation:
        record = self._record(data)
        return (
            DONT_CARE if self._form is Form.ROCE else self.conversation.to_device(record, bad=bad)
        )

    def from_device(self, data: bytes, *, spare: bytes = b"", held: bool = False) -> None:
        """`spare` is the rest of the last beat, on a stream that does not say where packets end.

        `held` says that the bench may have kept the packet waiting, so it cannot be called late.
        """
        record = self._record(data)
        if self._form is Form.ROCE:
            record.tap = Tap(DEVICE, Form.ROCE, is_bench=True)
            self.judge((record, each) for each in Checker().feed(record))
            return
        found = self.conversation.from_device(record)
        found = [each for each in found if not (held and each.rule == rules.LATE.id)]
        if is_second_vcrc(data, spare):
            found.append(
                finding(link_rules.SPARE_BYTES, f"{hexed(spare[:VCRC_SIZE])} follows the VCRC.")
            )
        self.judge((record, each) for each in found)

    def on_lanes(self, found: Finding, time: int) -> None:
        """A fault in the device's symbols or its training, which is in no whole packet."""
        self.judge([(Record(b"", number=0, time=time), found)])

    def from_user(self, body: bytes) -> None:
        """What the user's logic sends and gets is for the test to judge."""

    def to_user(self, body: bytes) -> None:
        pass

    def pending(self, *, user: bool = True) -> list[str]:
        return self.conversation.pending()

    owed = pending

    def check_drained(self, *, user: bool = True) -> None:
        self.judge(self.conversation.give_up())

    def judge(self, found: Iterable[Found]) -> None:
        violations = []
        for record, each in found:
            if each.severity == Severity.VIOLATION:
                violations.append((record, each))
            elif each.severity == Severity.WARNING:
                self.warnings.append((record, each))
                _log.warning("%s", explain(record, each).plain)
        if violations:
            raise Mismatch("\n".join(explain(*each).plain for each in violations), violations)

    def _record(self, data: bytes) -> Record:
        self.packets += 1
        return Record(data, number=self.packets, link_packet=isinstance(data, LinkPacket))
