"""The scoreboard, with what only the suite needs: waivers, and a way to switch it off."""

from collections.abc import Collection, Iterable

from ibgold.check.finding import Finding
from ibgold.check.record import Found
from ibgold.check.rule import Severity
from ibgold.dut.scoreboard import Scoreboard


class SuiteScoreboard(Scoreboard):
    """A waived violation is kept with the warnings, so the test goes on and may find more."""

    is_judging = True
    _test = ""
    _waivers: Collection[str] = ()

    def start_test(self, name: str, waivers: Collection[str]) -> None:
        self._test, self._waivers = name, waivers
        self.warnings.clear()

    def waiver_of(self, found: Finding) -> str:
        """The rule or the test whose waiver covers a finding, if one does."""
        return next((name for name in (found.rule, self._test) if name in self._waivers), "")

    def judge(self, found: Iterable[Found]) -> None:
        if not self.is_judging:
            return
        remaining: list[Found] = []
        for record, each in found:
            is_waived = each.severity == Severity.VIOLATION and self.waiver_of(each)
            (self.warnings if is_waived else remaining).append((record, each))
        super().judge(remaining)
