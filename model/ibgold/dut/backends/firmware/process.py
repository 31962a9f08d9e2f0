"""The firmware's process, and the calls into it. The other end of the pipes is main.c."""

import contextlib
import os
import select
import struct
import subprocess
import weakref
from pathlib import Path
from typing import NoReturn

from ibgold.check import device_rules
from ibgold.config.software import HOOKS
from ibgold.dut.backends.firmware.build import Manifest
from ibgold.dut.backends.firmware.fault import SANITIZER_OPTIONS, blocked, diagnose
from ibgold.dut.errors import DeviceFault
from ibgold.errors import InputError

_CALL = struct.Struct("=QIHBB")  # value, size, port, hook, wants_answer
_SIZE = struct.Struct("=i")
_MOST_QUEUED = 64
_LOG_TAIL = 1 << 18  # holds the longest report of a sanitizer


class FirmwareProcess:
    """One power-up of the firmware. What it prints is added to `log`.

    A call raises DeviceFault if the firmware crashes, trips a sanitizer or hangs, and so does each
    call after that. `tick` and `arrival` travel with the next other call, which raises their fault.
    A call hangs if it takes `cpu_seconds` of CPU time, which a busy machine does not change, or
    `real_seconds` of real time.
    """

    def __init__(
        self, program: Path, log: Path, *, cpu_seconds: float = 2, real_seconds: int = 20
    ) -> None:
        self._manifest = Manifest.of(program)
        self._log, self._cpu_seconds, self._real_seconds = log, cpu_seconds, real_seconds
        self._queued: list[tuple[str, bytes]] = []
        self._fault: DeviceFault | None = None
        environment = {
            **os.environ,
            **SANITIZER_OPTIONS,
            "IBGOLD_CPU_MICROSECONDS": str(round(cpu_seconds * 1e6)),
            "IBGOLD_REAL_SECONDS": str(real_seconds),
        }
        try:
            log.parent.mkdir(parents=True, exist_ok=True)
            with log.open("ab") as file:
                self._log_start = file.tell()
                self._process = subprocess.Popen(
                    program.absolute(),
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=file,
                    env=environment,
                )
        except OSError as error:
            raise InputError(f"{error.filename or program}: {error.strerror}") from None
        assert self._process.stdin
        assert self._process.stdout
        self._calls, self._answers = self._process.stdin, self._process.stdout
        self._stop = weakref.finalize(self, _stop, self._process)

    def reset(self) -> None:
        self._call("reset")

    def handle(self, packet: bytes) -> bytes | None:
        return self._call("handle", packet=packet)

    def tick(self, now_ns: int) -> None:
        self._call("tick", value=now_ns, wait=False)

    def link(self, port: int, up: bool | int) -> None:
        self._call("link", port, int(up))

    def arrival(self, port: int, slid: int) -> None:
        self._call("arrival", port, slid, wait=False)

    def violation(self, port: int, trap: int, packet: bytes) -> None:
        self._call("violation", port, trap, packet)

    def trap(self, port: int) -> bytes | None:
        return self._call("trap", port)

    def close(self) -> None:
        self._stop()

    def _call(
        self, hook: str, port: int = 0, value: int = 0, packet: bytes = b"", *, wait: bool = True
    ) -> bytes | None:
        if self._fault:
            raise self._fault.with_traceback(None)
        if hook not in self._manifest.hooks:
            return None
        wait = wait or len(self._queued) >= _MOST_QUEUED
        head = _CALL.pack(value, len(packet), port, HOOKS.index(hook), wait)
        self._queued.append((hook, head + packet))
        if not wait:
            return None
        # If the firmware has died, the read that follows finds that out.
        with contextlib.suppress(BrokenPipeError):
            self._calls.write(b"".join([call for _, call in self._queued]))
        answer = self._read()
        while len(answer) < _SIZE.size:
            answer += self._read()
        (size,) = _SIZE.unpack_from(answer)
        if size > self._manifest.out_size:
            text = (
                f"{self._manifest.hooks[hook]}() returned the length {size}, "
                f"but `out` holds {self._manifest.out_size} bytes."
            )
            self._fail(DeviceFault(device_rules.CRASH, text))
        while len(answer) < _SIZE.size + size:
            answer += self._read()
        self._queued.clear()
        return answer[_SIZE.size :] or None

    def _read(self) -> bytes:
        # main.c has timers of its own. This one is for firmware that has turned those off.
        if not select.select([self._answers], [], [], 2 * self._real_seconds)[0]:
            self._fail(blocked(self._called()))
        if not (data := self._answers.read(1 << 14)):
            self._fail(self._cause_of_exit())
        return data

    def _cause_of_exit(self) -> DeviceFault:
        self._stop()
        with self._log.open("rb") as file:
            file.seek(max(self._log_start, file.seek(0, os.SEEK_END) - _LOG_TAIL))
            log = file.read().decode(errors="replace")
        status, files = self._process.returncode, set(self._manifest.files)
        return diagnose(log, status, self._called(), files, self._cpu_seconds)

    def _called(self) -> str:
        return " or ".join({f"{self._manifest.hooks[hook]}()": None for hook, _ in self._queued})

    def _fail(self, fault: DeviceFault) -> NoReturn:
        self._fault = fault
        self._process.kill()
        self._stop()
        raise fault


def _stop(process: subprocess.Popen[bytes]) -> None:
    """The firmware exits when its input ends, even if ibgold has been killed."""
    assert process.stdin
    assert process.stdout
    with process:
        process.stdin.close()
        if select.select([process.stdout], [], [], 1)[0]:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
        process.kill()
