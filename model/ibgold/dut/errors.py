"""How a run learns that the device has failed."""

from ibgold.check.finding import finding
from ibgold.check.rule import Rule


class DeviceFault(AssertionError):  # noqa: N818 - a verdict on the device
    """The device's code crashed or hung. It answers nothing more until its next reset."""

    def __init__(self, rule: Rule, message: str) -> None:
        super().__init__(message)
        self.finding = finding(rule, message)
