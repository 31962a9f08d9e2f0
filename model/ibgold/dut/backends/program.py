"""The back end for [program]: one packet a line, in hex, on standard input and output."""

import contextlib
import os
import queue
import shlex
import signal
import subprocess
import threading
import time
from pathlib import Path
from typing import IO

from ibgold.check import device_rules
from ibgold.config.dut import TimeScale
from ibgold.config.software import Program
from ibgold.dut.backends.signals import signals_deferred
from ibgold.dut.backends.virtual_time import SoftwareBackend
from ibgold.dut.errors import DeviceFault
from ibgold.dut.features import Feature
from ibgold.errors import InputError
from ibgold.mad.packet import Packet
from ibgold.signals.stream import Frame
from ibgold.wire.data_packet import MAX_PACKET_SIZE

_LONGEST_LINE = 4 * MAX_PACKET_SIZE  # it leaves room for a space after each byte
_MOST_WAITING = 256  # lines each way
_EXIT_SECONDS = 1
_NOT_IN_A_LINE = (
    Feature.BAD_END,
    Feature.LINK_PACKETS,
    Feature.TX_READY,
    Feature.LINK_UP,
    Feature.ACT_DEFER,
    Feature.USER_IN,
    Feature.USER_OUT,
    Feature.USER_READY,
)


class ProgramBackend(SoftwareBackend):
    """The program works in real time, so virtual time is tied to it while a reply may come.

    A timeout then lasts `reply_seconds`, and each shorter wait its share of that. An empty line
    says that no reply will come, which ends the wait at once.
    """

    def __init__(self, table: Program, folder: Path, log: Path) -> None:
        super().__init__(table.attach, TimeScale())
        self.name, self._table, self._folder, self._log = table.command[0], table, folder, log
        reason = "a program's lines carry only the data packets of the cable"
        self.lacks = dict.fromkeys(_NOT_IN_A_LINE, reason) | self.lacks
        self.lacks[Feature.TIMERS] = "a program keeps its own time"
        self.timeout *= 10  # so that the wait after a packet that must be dropped is short
        self._process: _Process | None = None
        self._may_reply = False
        log.write_bytes(b"")

    def _stop(self) -> None:
        if self._process:
            self._process.close()
            self._process = None

    def _power_up(self) -> None:
        with signals_deferred():  # or else `close` would not know of the new process
            self._process = _Process(self._table.command, self._folder, self._log)
        self._may_reply = False

    def _take(self, frame: Frame) -> None:
        if self._process and (inner := self.attachment.inward(frame)):
            self._process.write(inner.data)
            self._may_reply = True

    def _poll(self) -> None:
        if self.sink.idle:
            self._read(0)

    def _idle(self, nanoseconds: int) -> None:
        if self._may_reply and self.sink.idle:
            self._read(self._table.reply_seconds * nanoseconds / (self.timeout * self.clock_ns))

    def _read(self, seconds: float) -> None:
        if not self._process or (data := self._process.read(seconds)) is None:
            return
        if data:
            self._emit(data)
        if not (data and Packet.of(self.attachment.outward(Frame(data)).data).is_trap):
            self._may_reply = False

    def _set_link(self, up: bool) -> None:
        raise ValueError(self.lacks[Feature.LINK_UP])


class _Process:
    """Threads serve the pipes, so that a program that neither reads nor writes blocks nothing."""

    def __init__(self, command: tuple[str, ...], folder: Path, log: Path) -> None:
        self._name, self._log = shlex.join(command), log
        try:
            with log.open("ab") as errors:
                self._child = subprocess.Popen(
                    command,
                    cwd=folder,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    start_new_session=True,  # so that its own children can be ended with it
                )
        except OSError as error:
            raise InputError(f"program.command: {command[0]}: {error.strerror}") from None
        self._to_write: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._lines: queue.Queue[bytes] = queue.Queue(_MOST_WAITING)
        self._is_closed = False
        pipes = (self._writer, self._child.stdin), (self._reader, self._child.stdout)
        for serve, pipe in pipes:
            threading.Thread(target=serve, args=[pipe], daemon=True).start()

    def write(self, packet: bytes) -> None:
        self._to_write.put(packet.hex().encode() + b"\n")

    def read(self, seconds: float) -> bytes | None:
        """The bytes of the next line; None if no line comes in time."""
        try:
            line = self._lines.get(timeout=seconds)
        except queue.Empty:
            return None
        if not line:
            raise DeviceFault(device_rules.CRASH, f"{self._ending()} See {self._log}.")
        if len(line) >= _LONGEST_LINE:
            raise InputError(f"{self._name} wrote a line that is longer than any packet")
        try:
            return bytes.fromhex(line.decode("ascii"))
        except ValueError:
            raise InputError(
                f"{self._name} wrote {line.strip()[:60].decode(errors='replace')!a}, which is "
                "not a packet in hex; it must write all other text to standard error"
            ) from None

    def close(self) -> None:
        """The end of its input asks the program to exit, so it can release a serial port."""
        self._is_closed = True
        self._to_write.put(b"")
        deadline = time.monotonic() + _EXIT_SECONDS
        while self._child.poll() is None and time.monotonic() < deadline:
            time.sleep(0.001)
        if hasattr(os, "killpg"):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.kill()
        self._child.wait()

    def _ending(self) -> str:
        try:
            status = self._child.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            return "The program closed its standard output."
        if status < 0:
            return f"The program was ended by signal {-status} ({signal.strsignal(-status)})."
        return f"The program exited with status {status}."

    def _writer(self, pipe: IO[bytes]) -> None:
        # A broken pipe means that the program has ended, which the reader reports.
        with contextlib.suppress(OSError), pipe:
            for line in iter(self._to_write.get, b""):
                pipe.write(line)
                pipe.flush()

    def _reader(self, pipe: IO[bytes]) -> None:
        with pipe:
            while self._hand_over(line := pipe.readline(_LONGEST_LINE)) and line:
                pass

    def _hand_over(self, line: bytes) -> bool:
        while not self._is_closed:
            with contextlib.suppress(queue.Full):
                self._lines.put(line, timeout=0.1)
                return True
        return False
