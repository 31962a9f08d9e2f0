"""What a fabric needs of the far end of its cable, and the model in that place."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ibgold.check.finding import Finding
from ibgold.config.device import Device
from ibgold.config.dut import TimeScale
from ibgold.endpoint.endpoint import Endpoint


class Link(NamedTuple):
    flow_control: bool
    clock: int  # the device's clock period, in ns
    findings: Sequence[Finding] = ()  # from training it, if it has lanes
    is_up: bool = True


class Crossing(NamedTuple):
    """A packet that has crossed the cable, at `time` ns."""

    data: bytes
    time: int
    from_device: bool
    bad: bool = False  # it ended in EBP


class RunRequest(NamedTuple):
    """Send these, and let time run to `until` ns, or just until any packet has crossed."""

    packets: Sequence[bytes]
    until: int


class Progress(NamedTuple):
    now: int
    crossings: Sequence[Crossing]
    findings: Sequence[Finding] = ()  # in the endpoint's symbols


class Cable(Protocol):
    def open(self) -> Link: ...

    def carry(self, order: RunRequest) -> Progress: ...

    def check(self) -> None:
        """Raise FabricError if the far end has died."""

    def close(self) -> None: ...


class ModelCable:
    """The golden endpoint, with flow control. It answers in no time."""

    def __init__(self, device: Device, time_scale: TimeScale = TimeScale()) -> None:
        self.endpoint = Endpoint(device, flow_control=True, time_scale=time_scale)
        self._now = 0

    def open(self) -> Link:
        return Link(flow_control=True, clock=8)

    def carry(self, order: RunRequest) -> Progress:
        crossings = []
        for packet in order.packets:
            crossings.append(Crossing(packet, self._now, from_device=False))
            if reply := self.endpoint.receive(packet).reply:
                crossings.append(Crossing(reply, self._now, from_device=True))
        while True:
            for sent in iter(self.endpoint.transmit, None):
                crossings.append(Crossing(sent, self._now, from_device=True))
            if crossings or self._now >= order.until:
                return Progress(self._now, crossings)
            self._now = min(order.until, max(self.endpoint.deadline or order.until, self._now + 1))
            self.endpoint.advance(self._now)

    def check(self) -> None:
        """The model runs in this process, so it cannot die alone."""

    def close(self) -> None:
        """The model holds nothing to release."""
