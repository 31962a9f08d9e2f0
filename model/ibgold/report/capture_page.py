"""The verdict on captures, as an HTML page."""

from collections import deque
from collections.abc import Iterable, Iterator

from ibgold.check.finding import Finding
from ibgold.check.offline.checker import CaptureChecker
from ibgold.check.record import DEVICE, Form, Record
from ibgold.mad.datagram import RESPONSE_BIT, Method
from ibgold.mad.packet import Packet
from ibgold.report import capture
from ibgold.report.page import MOST_RUNGS, Rung, microseconds, render, rung, shows_link_packets
from ibgold.report.verdict import place
from ibgold.report.words import moment
from ibgold.wire import roce

_KEPT = 16_384  # a capture's first packets; later, only those before the first finding of a rule
_RECENT = 256
_AFTER = 6  # rungs that follow the one blamed


class CapturePage:
    """The packets stream past only once, so it keeps those that it may have to draw."""

    def __init__(self, checker: CaptureChecker) -> None:
        self._checker = checker
        self._kept: dict[int, Record] = {}  # by their place in all the files

    def watch(self, records: Iterable[Record]) -> Iterator[Record]:
        recent: deque[tuple[int, Record]] = deque(maxlen=_RECENT)
        start, rules = max(self._kept, default=0) + 1, len(self._checker.tally)
        for at, record in enumerate(records, start):
            yield record
            if not record.number:
                continue
            recent.append((at, record))
            if at < _KEPT:
                self._kept[at] = record
            elif rules != (rules := len(self._checker.tally)):
                self._kept |= recent

    def render(self, *, strict: bool) -> bytes:
        checker, records = self._checker, [record for _, record in sorted(self._kept.items())]
        has_sides = {record.tap.side for record in records} == {0, DEVICE}

        def rungs(shown: list[Record], blamed: Record | None = None) -> list[Rung]:
            return [
                rung(
                    each,
                    _when(each),
                    from_device=each.tap.side == DEVICE if has_sides else _is_returning(each),
                    is_blamed=each is blamed,
                    is_bench=each.tap.is_bench,
                )
                for each in shown
            ]

        def ladder(blamed: Record, finding: Finding) -> list[Rung]:
            shows_all = shows_link_packets(blamed, finding)
            near = [
                each
                for each in records
                if each.file == blamed.file and abs(each.number - blamed.number) < _RECENT
                if (shows_all or not each.link_packet) and each is not blamed
            ]
            before = [each for each in near if each.number < blamed.number]
            after = near[len(before) :][:_AFTER]
            return rungs([*before[-MOST_RUNGS // 2 :], blamed, *after], blamed)

        causes = capture.causes(checker)
        return render(
            "capture.html",
            outcome=capture.outcome(checker, strict=strict),
            subject=records[0].file if records else "",
            headline=capture.headline(checker),
            outline=list(capture.outline(checker)),
            causes=causes[: capture.MOST_CAUSES],
            not_checked=list(capture.not_checked(checker)),
            left_out=capture.left_out(checker, causes),
            start=rungs([each for each in records if not each.link_packet][: 2 * MOST_RUNGS]),
            ladder=ladder,
            place=place,
            places=capture.places,
        )


def _when(record: Record) -> str:
    if record.time is not None and record.tap.is_simulated:
        return microseconds(record.time)
    return moment(record) or (f"line {record.line}" if record.line else f"packet {record.number}")


def _is_returning(record: Record) -> bool:
    """Where the capture does not tell the sides apart, the manager's has the lower LID."""
    if record.tap.form is Form.ROCE and (parts := roce.locate(record.data)):
        source, destination = roce.addresses(record.data, parts)
        return source > destination
    packet = Packet(record.data)
    if not record.is_data_packet or not packet.lrh:
        return False
    if smp := packet.smp:
        return bool(smp.method & RESPONSE_BIT) or smp.method == Method.TRAP
    return packet.lrh.slid > packet.lrh.dlid
