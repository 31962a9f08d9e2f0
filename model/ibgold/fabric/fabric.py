"""A fabric for a program or a test to use."""

import contextlib
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from ibgold.check.rule import Severity
from ibgold.config.device import Device
from ibgold.config.dut import TimeScale
from ibgold.config.file import load_config, load_device
from ibgold.config.software import Adapter
from ibgold.dut.backends.python import PythonBackend
from ibgold.dut.backends.tables import open_backend
from ibgold.dut.backends.virtual_time import SoftwareBackend
from ibgold.endpoint.endpoint import Endpoint
from ibgold.errors import InputError
from ibgold.fabric.cable import Cable, SoftwareCable
from ibgold.fabric.opensm import OpenSM, StrPath
from ibgold.fabric.session import TIMEOUT, Session, Steps, T, Word


class Fabric(Session):
    """A host with real OpenSM, cabled to the model or to a device that is software.

        with Fabric() as fabric:
            print(fabric.run("smpquery", "nodeinfo", fabric.lid).stdout)

    `device` may be an ibgold.toml. Its [firmware], [python] or [program] then takes the model's
    place, with builds and logs in `build_dir` or in a temporary folder.

    Entering raises BringUpError unless OpenSM takes the port to Active with no error; with
    `sm=None` the port stays in Init. The endpoint has `timeout` clocks for each reply. The fabric
    moves only during a call.
    """

    def __init__(
        self,
        device: Device | StrPath = Device(),
        *,
        sm: OpenSM | None = OpenSM(),
        pcap: StrPath | None = None,
        timeout: int = TIMEOUT,
        build_dir: StrPath | None = None,
    ) -> None:
        self._config = None if isinstance(device, Device) else load_config(Path(device))
        if self._config and isinstance(self._config.software, Adapter):
            raise InputError(f"{device} describes a board, and a simulated fabric cannot reach one")
        self._device = device if isinstance(device, Device) else load_device(device)
        self._cable: Cable = SoftwareCable(self._new_backend)
        self._software_dir = None if build_dir is None else Path(build_dir)
        super().__init__(self._config.stated if self._config else None, sm, pcap, timeout)

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as undo:
            undo.enter_context(self._cleanup)
            self._prepare()
            self._cleanup.callback(self._cable.close)
            self._drive(self._start(self._cable.open()))
            undo.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def run(self, *command: Word, seconds: float = 120) -> subprocess.CompletedProcess[str]:
        """Run a program on the fabric, with no shell, and give its status and output."""
        return self._drive(self._capture(command, seconds))

    def send(self, *packets: bytes) -> None:
        """Put any bytes on the cable, as from the host, and give the endpoint time to react."""
        self._drive(self._send(packets))

    def send_from_user(self, *bodies: bytes) -> None:
        """Play the endpoint's own logic: give its port these packets, LRH to pad."""
        self._drive(self._send_from_user(bodies))

    def until(self, done: Callable[[], object], seconds: float = 60) -> bool:
        """Let simulated time run until `done`. False if that takes `seconds` of real time."""
        return self._drive(self._until(done, seconds))

    def _new_backend(self) -> SoftwareBackend:
        config = self._config
        if config and config.software:
            (directory := self._software_dir or self._folder).mkdir(parents=True, exist_ok=True)
            backend = open_backend(config, directory, time_scale=TimeScale())
        else:
            time_scale = config.dut.time_scale if config else TimeScale()
            backend = PythonBackend(Endpoint, "the model", self._device, time_scale=time_scale)
        backend.timeout = self._timeout
        return backend

    def _drive(self, steps: Steps[T]) -> T:
        with contextlib.closing(steps):
            try:
                order = next(steps)
                while True:
                    self._cable.check()
                    order = steps.send(order and self._cable.carry(order))
            except StopIteration as end:
                result: T = end.value
                return result


def run_attached(fabric: Fabric, command: Sequence[str]) -> int:
    """For the command line: run a program with our terminal, for as long as it likes."""
    return fabric._drive(fabric._execute(command))


def complaints(fabric: Fabric) -> list[str]:
    """For the command line: the endpoint's violations and warnings, explained."""
    return list(fabric._trace.explained(Severity.VIOLATION, Severity.WARNING))
