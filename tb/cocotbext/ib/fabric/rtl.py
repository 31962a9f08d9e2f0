"""A fabric whose endpoint is RTL, in a simulator that runs as a process of its own.

The simulator is only the cable. It takes requests over a socket, and waits between them.
"""

import contextlib
import itertools
import os
import pickle
import secrets
import select
import socket
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from cocotbext.ib.sim.build import default_simulator
from cocotbext.ib.sim.runner import SimulationError, simulate
from cocotbext.ib.sim.simulators import why_unusable
from ibgold.config.file import load_config
from ibgold.errors import InputError
from ibgold.fabric.cable import Link, Progress, RunRequest
from ibgold.fabric.child import Child, ending
from ibgold.fabric.errors import FabricError
from ibgold.fabric.fabric import Fabric
from ibgold.fabric.opensm import OpenSM, StrPath
from ibgold.fabric.server import CREDENTIALS
from ibgold.fabric.session import TIMEOUT

SOCKET_VARIABLE = "IBGOLD_CABLE"
HEARTBEAT = "simulated time is passing"

_FAR_END = Path(__file__).with_name("rtl_main.py")
_LAUNCH = f"import sys, {__name__} as module; module.launch(*sys.argv[1:])"
_EXIT_SECONDS = 10
_STALL_SECONDS = 120  # for about a thousand clocks


class RtlFabric(Fabric):
    """A `Fabric` with the RTL that `config` describes in place of the model.

    `simulator` is by default as for `ibgold verify`. Builds and logs stay under `build_dir`,
    which fabrics that run at once may share.
    """

    def __init__(
        self,
        config: StrPath,
        *,
        simulator: str | None = None,
        build_dir: StrPath = "build/fabric",
        sm: OpenSM | None = OpenSM(),
        pcap: StrPath | None = None,
        timeout: int = TIMEOUT,
    ) -> None:
        super().__init__(config, sm=sm, pcap=pcap, timeout=timeout)
        simulator = simulator or default_simulator(load_config(Path(config)))
        self._cable = _SimulatorCable(Path(config), simulator, Path(build_dir))


class Channel:
    """Python objects over a socket, which is safe because both ends are one user's."""

    def __init__(self, connected: socket.socket) -> None:
        with connected:
            peer = connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size)
            if CREDENTIALS.unpack(peer)[1] != os.geteuid():
                raise FabricError("another user's process is on the simulator's socket")
            self._file = connected.makefile("rwb")

    def send(self, value: object) -> None:
        pickle.dump(value, self._file)
        self._file.flush()

    def receive(self) -> Any:
        return pickle.load(self._file)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._file.close()


class _SimulatorCable:
    def __init__(self, config: Path, simulator: str, build_dir: Path) -> None:
        self._config, self._simulator, self._build_dir = config, simulator, build_dir
        self._cleanup = contextlib.ExitStack()

    def open(self) -> Link:
        if problem := why_unusable(self._simulator):
            raise InputError(problem)
        keep, name = self._cleanup.enter_context, f"ibgold-cable-{secrets.token_hex(8)}"
        self._directory = self._claim_directory()
        (self._directory / "run.log").unlink(missing_ok=True)
        listener = keep(socket.socket(socket.AF_UNIX))
        listener.bind(f"\0{name}")
        listener.listen()
        self._output = keep(tempfile.TemporaryFile())  # noqa: SIM115
        self._child = Child(
            [sys.executable, "-P", "-c", _LAUNCH, self._config, self._simulator, self._directory],
            os.environ | {SOCKET_VARIABLE: name},
            output=self._output,
        )
        self._cleanup.callback(self._child.close)
        log, started = self._directory / "run.log", None
        while not select.select([listener], [], [], 0.05)[0]:
            self.check()
            if not started and log.exists():  # the build, which may take any time, is over
                started = time.monotonic()
            if started and time.monotonic() > started + _STALL_SECONDS:
                raise self._stalled()
        connected, _ = listener.accept()
        connected.settimeout(_STALL_SECONDS)
        self._channel = Channel(connected)
        self._cleanup.callback(self._channel.close)
        link: Link = self._ask(None)
        return link

    def carry(self, request: RunRequest) -> Progress:
        progress: Progress = self._ask(request)
        return progress

    def check(self) -> None:
        if self._child.status is not None:
            raise self._ended()

    def close(self) -> None:
        self._cleanup.close()

    def _claim_directory(self) -> Path:
        """The first that no other fabric is using, so that old logs do not pile up."""
        import fcntl  # not on every system that imports this package

        top = load_config(self._config).dut.top
        for number in itertools.count(1):
            directory = self._build_dir / f"{Path(top or 'dut').name}-{self._simulator}-{number}"
            directory.mkdir(parents=True, exist_ok=True)
            lock = os.open(directory, os.O_RDONLY)
            self._cleanup.callback(os.close, lock)
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
        return directory

    def _ask(self, request: RunRequest | None) -> Any:
        try:
            if request:
                self._channel.send(request)
            while (answer := self._channel.receive()) == HEARTBEAT:
                pass
            return answer
        except TimeoutError:
            raise self._stalled() from None
        except (EOFError, OSError, pickle.UnpicklingError):
            raise self._ended() from None

    def _stalled(self) -> FabricError:
        return FabricError(
            f"the simulator made no progress in {_STALL_SECONDS} seconds, as in a "
            f"combinational loop; see {self._directory}/run.log"
        )

    def _ended(self) -> FabricError:
        self._child.wait(_EXIT_SECONDS)
        self._output.seek(0)
        said = self._output.read().decode(errors="replace").strip().splitlines()
        return FabricError(said[-1] if said else f"the simulator {ending(self._child.status or 0)}")


def launch(config: str, simulator: str, directory: str) -> None:
    """Build and run the far end. Its last line of output says why it stopped."""
    try:
        simulate(config, [_FAR_END], simulator=simulator, build_dir=directory, transactor=True)
    except InputError as error:
        sys.exit(str(error))
    except SimulationError as error:
        reason = next(iter(error.run.failures.values()), "it was killed, or crashed")
        sys.exit(f"the simulator stopped: {' '.join(reason.split())} (see {error.run.log})")
