"""The scoreboard, with what only the suite needs: waivers, events, and a way to switch it off."""

import dataclasses
from collections.abc import Collection, Iterable

from ibgold.check.finding import Finding
from ibgold.check.record import Found
from ibgold.check.rule import Severity
from ibgold.check.sma import rules
from ibgold.dut.scoreboard import Scoreboard

_FOLLOW_EVENTS = (rules.NO_REPLY.id, rules.UNASKED.id, rules.PORT_STATE.id)


class SuiteScoreboard(Scoreboard):
    """A waived violation is kept with the warnings, so the test goes on and may find more."""

    is_judging = True
    event = ""  # what the bench did last, besides sending packets
    _test = ""
    _waivers: Collection[str] = ()

    def start_test(self, name: str, waivers: Collection[str]) -> None:
        self._test, self._waivers = name, waivers
        self.warnings.clear()
        self.conversation.forget_latency()

    def waiver_of(self, found: Finding) -> str:
        """The rule or the test whose waiver covers a finding, if one does."""
        return next((name for name in (found.rule, self._test) if name in self._waivers), "")

    def judge(self, found: Iterable[Found]) -> None:
        if not self.is_judging:
            return
        remaining: list[Found] = []
        for record, each in found:
            if self.event and each.rule in _FOLLOW_EVENTS:
                message = f"{each.message}\nBefore that, {self.event}."
                each = dataclasses.replace(each, message=message)
            is_waived = each.severity == Severity.VIOLATION and self.waiver_of(each)
            (self.warnings if is_waived else remaining).append((record, each))
        super().judge(remaining)
