"""How a run learns that the device's code has failed, or that a test cannot go on."""

import dataclasses
from typing import Self

from ibgold.check.finding import finding
from ibgold.check.rule import Rule
from ibgold.mad.packet import Packet


class Unsendable(Exception):  # noqa: N818 - a result, not an error
    """The back end cannot send a packet, or must not. The message says why, in the user's terms."""


class DeviceFault(AssertionError):  # noqa: N818 - a verdict on the device
    """The device's code crashed or hung. It answers nothing more until its next reset."""

    def __init__(self, rule: Rule, message: str) -> None:
        super().__init__(message)
        self.finding = finding(rule, message)
        self.request = b""  # the last packet that the device was given

    def after(self, request: bytes) -> Self:
        """Add the last request to the finding. Its first line stays the same for one cause."""
        self.request = request
        if request:
            message = f"{self.finding.message}\nThe last request: {_describe(Packet.of(request))}"
            self.finding = dataclasses.replace(self.finding, message=message)
        return self


def _describe(packet: Packet) -> str:
    if not (mad := packet.mad):
        return f"{packet}, {len(packet)} bytes"
    hops = getattr(mad, "hop_count", None)
    route = "by LID" if hops is None else f"HopCount {hops}"
    return f"{packet}, AttributeModifier 0x{mad.attribute_modifier:X}, {route}"
