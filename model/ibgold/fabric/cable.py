"""A fabric's cable, on any back end.

A simulator may run in another process, so the requests and the results are plain data.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from ibgold.check.finding import Finding
from ibgold.dut.backend import Backend, Listener, ignore
from ibgold.dut.backends.virtual_time import SoftwareBackend, complete
from ibgold.dut.errors import DeviceFault
from ibgold.dut.features import Feature
from ibgold.signals.stream import Frame

_POLL_CLOCKS = 32


class Link(NamedTuple):
    flow_control: bool
    clock: int  # the device's clock period, in ns
    findings: Sequence[Finding] = ()  # from its reset, and from training it
    is_up: bool = True
    lacks_user_in: str = ""  # why the user's logic cannot be played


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
    from_user: Sequence[bytes] = ()  # LRH to pad, for the device's port for the user's logic
    start: bool = False  # the level of the input that `start` in [dut] names


class Progress(NamedTuple):
    now: int
    crossings: Sequence[Crossing]
    findings: Sequence[Finding] = ()  # in the endpoint's symbols, or a fault of its code
    to_user: Sequence[bytes] = ()


class BackendCable:
    """Carries a fabric's packets over a back end."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._crossings: list[Crossing] = []
        self._findings: list[Finding] = []
        self._to_user: list[bytes] = []
        backend.listener = Listener(
            from_device=lambda frame: self._crossed(frame, from_device=True),
            to_user=lambda frame: self._to_user.append(bytes(frame.data)),
            on_finding=lambda found: self._findings.append(found),
            on_error=self._failed,
        )

    async def open(self) -> Link:
        backend = self._backend
        backend.start()
        await backend.reset()
        await backend.wait(backend.settling_time)
        while backend.lanes and backend.lanes.is_training:
            await backend.wait(_POLL_CLOCKS * backend.clock_ns)
        findings, self._findings = self._findings, []
        is_up = not backend.lanes or backend.lanes.is_up
        clock, lacks = math.ceil(backend.clock_ns), backend.lacks.get(Feature.USER_IN, "")
        return Link(backend.has(Feature.LINK_PACKETS), clock, findings, is_up, lacks)

    async def carry(self, request: RunRequest) -> Progress:
        backend = self._backend
        for packet in request.packets:
            backend.send(Frame(packet), self._crossed)
        for body in request.from_user:
            backend.send_from_user(body, ignore)
        backend.set_start(request.start)
        while not self._crossings and (backend.now() < request.until or self._is_held_up()):
            await backend.run(max(request.until, backend.now() + 1), lambda: self._crossings)
        progress = Progress(backend.now(), self._crossings, self._findings, self._to_user)
        self._crossings, self._findings, self._to_user = [], [], []
        return progress

    def _is_held_up(self) -> bool:
        """Training, or a long packet, must not use up the time allowed for a reply."""
        lanes = self._backend.lanes
        return bool(lanes and not lanes.cable.is_idle and (lanes.is_up or lanes.is_training))

    def _crossed(self, frame: Frame, *, from_device: bool = False) -> None:
        self._crossings.append(Crossing(frame.data, frame.time, from_device, frame.bad))

    def _failed(self, error: AssertionError) -> None:
        if not isinstance(error, DeviceFault):
            raise error
        self._findings.append(error.finding)


class Cable(Protocol):
    """A BackendCable, as a program that is not in a simulator uses it."""

    def open(self) -> Link: ...

    def carry(self, request: RunRequest, /) -> Progress: ...

    def check(self) -> None:
        """Raise FabricError if the far end has died."""

    def close(self) -> None: ...


class SoftwareCable:
    """The back end is made when the cable is opened, since that may compile firmware."""

    def __init__(self, new_backend: Callable[[], SoftwareBackend]) -> None:
        self._new_backend = new_backend
        self._backend: SoftwareBackend | None = None

    def open(self) -> Link:
        self._backend = self._new_backend()
        self._cable = BackendCable(self._backend)
        return complete(self._cable.open())

    def carry(self, request: RunRequest) -> Progress:
        return complete(self._cable.carry(request))

    def check(self) -> None:
        """Software that dies is a finding, and the fabric goes on."""

    def close(self) -> None:
        if self._backend:
            self._backend.close()
