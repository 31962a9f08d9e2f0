"""One fabric from start to end: its folder, its sockets and its processes.

Whatever takes simulated time is a generator that yields requests for the cable. A plain loop
drives it from a program, and a coroutine from inside a simulator, so there are no threads.
"""

import contextlib
import os
import shutil
import signal
import stat
import subprocess
import tempfile
import time
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeVar

from ibgold.check.finding import Finding
from ibgold.check.packet.headers import Identity
from ibgold.check.rule import Severity
from ibgold.errors import InputError
from ibgold.fabric.adapter import Adapter
from ibgold.fabric.cable import Link, Progress, RunRequest
from ibgold.fabric.child import Child, ending
from ibgold.fabric.diagnosis import diagnose
from ibgold.fabric.errors import FabricError, log
from ibgold.fabric.opensm import OpenSM, StrPath, SubnetManager
from ibgold.fabric.port import PORT_GUID
from ibgold.fabric.server import Server
from ibgold.fabric.tools import find_tools
from ibgold.fabric.trace import Trace
from ibgold.host.sweep import BringUpError
from ibgold.mad.attributes import PortInfo
from ibgold.mad.packet import Packet
from ibgold.report.words import printable

if TYPE_CHECKING:
    from ibgold.rdma import RdmaHost

T = TypeVar("T")
Steps = Generator[RunRequest | None, Progress | None, T]  # None: the cable has nothing to do
Word = str | int | os.PathLike[str]

TIMEOUT = 2000  # clocks

_POLL = 0.005  # seconds, as are the rest
_PROOF_LIMIT = 30
_SM_SILENCE = 30
_SM_SILENCE_AFTER_ERROR = 2  # after some errors it waits for ever
_STRIDE_CLOCKS = 1024  # the most that time runs on without a look at the sockets


class Session:
    """What `Fabric` and `FabricPartner` share. Its public members are theirs."""

    _adapter: Adapter
    _trace: Trace

    def __init__(
        self, identity: Identity | None, sm: OpenSM | None, pcap: StrPath | None, timeout: int
    ) -> None:
        if timeout < 1:
            raise InputError(f"the timeout must be 1 clock or more, not {timeout}")
        self._identity, self._settings, self._pcap, self._timeout = identity, sm, pcap, timeout
        self._cleanup = contextlib.ExitStack()
        self._sm: SubnetManager | None = None
        self._trace = Trace(identity, None)
        self._last_busy = 0.0
        self._is_up = False
        self._from_user: list[bytes] = []
        self.delivered: list[bytes] = []  # what the endpoint's user's logic got, LRH to pad

    @property
    def port_info(self) -> PortInfo | None:
        """The endpoint's PortInfo, as it last told anyone."""
        return self._adapter.endpoint

    @property
    def lid(self) -> int:
        """The endpoint's LID; 0 while it has none."""
        return self.port_info.lid if self.port_info else 0

    @property
    def now(self) -> int:
        """The simulated time, in ns."""
        return self._adapter.now

    @property
    def sm_log(self) -> str:
        """OpenSM's log so far."""
        return self._sm.log if self._sm else ""

    @property
    def packets(self) -> list[Packet]:
        """The data packets that have crossed the cable, either way."""
        return self._trace.packets

    @property
    def findings(self) -> list[Finding]:
        """What the checker has found in the endpoint's packets."""
        return [finding for _, finding in self._trace.findings]

    @property
    def rdma(self) -> "RdmaHost":
        """The golden host, on the port that OpenSM manages. It moves only during `until`."""
        if not self._trace.watched:
            from ibgold.dut.rdma import WatchedHost  # most fabrics need none of it
            from ibgold.rdma import RdmaHost
            from ibgold.rdma.links import InfiniBandLink

            if not (self._is_up and self.port_info and self.lid):
                raise FabricError("the host has no LID until OpenSM has brought the fabric up")
            host = self._adapter.rdma = RdmaHost(self._adapter.port.lid)
            assert isinstance(host.link, InfiniBandLink)
            prefix = self.port_info.gid_prefix << 64
            host.link.gids = {self._adapter.port.lid: prefix | PORT_GUID}
            host.link.gids[self.lid] = prefix | self._adapter.endpoint_guid
            self._trace.watched = WatchedHost(host)
        self._trace.watched.advance(self.now)
        return self._trace.watched.host

    def _prepare(self) -> None:
        """All that can fail before a simulator is built."""
        self._tools = find_tools()
        folder = tempfile.TemporaryDirectory(prefix="ibgold-fabric-", ignore_cleanup_errors=True)
        self._folder = Path(self._cleanup.enter_context(folder))
        if self._settings:
            self._sm = SubnetManager(self._settings, self._folder)
        if self._pcap is not None:
            pcap = self._cleanup.enter_context(open(self._pcap, "wb"))  # noqa: SIM115
            self._trace = Trace(self._identity, pcap)

    def _start(self, link: Link) -> Steps[None]:
        self._clock, self._lacks_user_in = link.clock, link.lacks_user_in
        self._adapter = Adapter(
            flow_control=link.flow_control, clock=link.clock, timeout=self._timeout * link.clock
        )
        self._trace.add_on_lanes(link.findings)
        if not link.is_up:
            report = ["the link did not train", *self._trace.explained(*Severity)]
            raise BringUpError("\n".join(report))
        self._server = self._cleanup.enter_context(contextlib.closing(Server(self._adapter)))
        self._environment = self._tools.environment(self._server.name, self._folder)
        yield from self._prove_preload()
        if self._sm:
            self._cleanup.callback(self._sm.close)
            self._sm.start(self._tools.programs / "opensm", self._environment)
            yield from self._bring_up(self._sm)
        self._is_up = True

    def _prove_preload(self) -> Steps[None]:
        """ibstat sends nothing, so it is harmless even if it should see real ports."""
        self._tools.check_loader(self._environment)
        done = yield from self._capture(["ibstat", "-p"], _PROOF_LIMIT, cwd=self._folder)
        if not self._server.connections or done.stdout.split() != [f"{PORT_GUID:#018x}"]:
            raise FabricError(
                f"with {self._tools.preload}, ibstat does not see just the simulated port, so "
                f"nothing was started: it printed {(done.stdout + done.stderr).strip()[:200]!r}"
            )

    def _bring_up(self, sm: SubnetManager) -> Steps[None]:
        child = sm.child
        assert child

        def over() -> bool:
            silence = time.monotonic() - self._last_busy
            stalled = silence > _SM_SILENCE or (silence > _SM_SILENCE_AFTER_ERROR and sm.errors)
            return sm.has_swept or child.status is not None or bool(stalled)

        self._last_busy = time.monotonic()
        yield from self._serve(over)
        sm.read_log()
        errors, status = sm.errors, child.status
        if status is not None and not sm.has_swept:
            # Some replies make OpenSM exit or crash, and that is the endpoint's failure.
            if not self.packets or status - 128 in (signal.SIGKILL, signal.SIGTERM):
                raise self._sm_ended(sm, status)
            errors.append(f"it {ending(status)}")
        elif not sm.has_swept:
            errors.append("it fell silent before the end of its sweep")
        if report := diagnose(self._adapter, self._trace, errors, self._timeout):
            raise BringUpError(report)
        for error in dict.fromkeys(sm.harmless_errors):
            log.warning("OpenSM got over this error: %s", printable(error))

    def _serve(self, done: Callable[[], object], *, keep_time: bool = False) -> Steps[None]:
        """Unless `keep_time`, simulated time stands still while nothing is on its way."""
        adapter, sm = self._adapter, self._sm
        while True:
            idle = adapter.deadline is None and not keep_time
            if self._server.poll(_POLL if idle else 0) or not idle:
                self._last_busy = time.monotonic()
            if sm:
                self._follow_sm(sm)
            if done():
                return
            if watched := self._trace.watched:
                watched.advance(self.now)
            packets, until = adapter.transmit(), adapter.deadline
            if until is None and keep_time:
                until = adapter.port.deadline or self.now + _STRIDE_CLOCKS * self._clock
            if until is None:
                yield None
                continue
            timer = watched.host.deadline if watched else None
            until = min(until, timer or until, self.now + _STRIDE_CLOCKS * self._clock)
            from_user, self._from_user = self._from_user, []
            progress = yield RunRequest(packets, until, from_user, start=bool(watched))
            assert progress
            self.delivered += progress.to_user
            for crossing in progress.crossings:
                self._trace.add(crossing)
                adapter.crossed(crossing)
            self._trace.add_on_lanes(progress.findings)
            adapter.advance(progress.now)

    def _follow_sm(self, sm: SubnetManager) -> None:
        sm.read_log()
        if self._is_up and sm.child and (status := sm.child.status):
            raise self._sm_ended(sm, status)
        if self._adapter.needs_sweep:
            self._adapter.needs_sweep = False
            sm.sweep()

    def _sm_ended(self, sm: SubnetManager, status: int) -> FabricError:
        return FabricError(": ".join(filter(None, (f"OpenSM {ending(status)}", sm.complaint))))

    def _execute(
        self,
        command: Sequence[str],
        seconds: float | None = None,
        *,
        cwd: Path | None = None,
        streams: tuple[IO[bytes], IO[bytes]] | tuple[None, None] = (None, None),
    ) -> Steps[int]:
        name, *arguments = command
        if not (found := shutil.which(name, path=self._environment["PATH"])):
            raise FabricError(f"{name}: command not found")
        if os.stat(found).st_mode & (stat.S_ISUID | stat.S_ISGID):
            raise FabricError(
                f"{name} is setuid, so it would ignore the preload and see real ports"
            )
        if not (cwd or os.access(".", os.W_OK)):
            cwd = self._folder  # the library must make a folder where it runs
        words = [os.path.abspath(found), *arguments]
        child = Child(words, self._environment, cwd=cwd, output=streams[0], errors=streams[1])
        with contextlib.closing(child):
            expired = _timer(seconds)
            yield from self._serve(lambda: child.status is not None or expired())
            if (status := child.status) is None:
                raise FabricError(f"{name} did not end in {seconds:g} seconds")
        self._server.poll(0)  # to clear up after it
        return status

    def _capture(
        self, command: Sequence[Word], seconds: float, cwd: Path | None = None
    ) -> Steps[subprocess.CompletedProcess[str]]:
        words = [str(word) if isinstance(word, int) else os.fspath(word) for word in command]
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            status = yield from self._execute(words, seconds, cwd=cwd, streams=(output, errors))
            return subprocess.CompletedProcess(words, status, _text(output), _text(errors))

    def _send(self, packets: Sequence[bytes]) -> Steps[None]:
        if not all(packets):
            raise ValueError("a cable cannot carry a packet of no bytes")
        for packet in packets:
            self._adapter.inject(packet)
        yield from self._serve(lambda: self._adapter.deadline is None)

    def _send_from_user(self, bodies: Sequence[bytes]) -> Steps[None]:
        if self._lacks_user_in or not all(bodies):
            raise ValueError(self._lacks_user_in or "a stream cannot carry a packet of no bytes")
        self._from_user += bodies
        end = self.now + self._timeout * self._clock
        yield from self._serve(lambda: self.now >= end, keep_time=True)

    def _until(self, done: Callable[[], object], seconds: float) -> Steps[bool]:
        expired = _timer(seconds)
        yield from self._serve(lambda: done() or expired(), keep_time=True)
        return bool(done())


def _timer(seconds: float | None) -> Callable[[], bool]:
    start = time.monotonic()
    return lambda: seconds is not None and time.monotonic() > start + seconds


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
