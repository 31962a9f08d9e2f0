"""A process that cannot outlive ibgold, nor can any that it starts."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

_SUPERVISOR = Path(__file__).with_name("supervisor.py")


class Child:
    """`command` starts with a path. Without `output`, it has our terminal and standard streams."""

    def __init__(
        self,
        command: Sequence[str | Path],
        environment: Mapping[str, str],
        *,
        cwd: Path | None = None,
        output: IO[bytes] | None = None,
        errors: IO[bytes] | None = None,
    ) -> None:
        theirs, ours = os.pipe()
        self._lifeline = os.fdopen(ours, "wb", buffering=0)
        try:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", _SUPERVISOR, str(theirs), *command],
                env=environment,
                cwd=cwd,
                stdin=subprocess.PIPE if output else None,  # DEVNULL needs the right to write
                stdout=output,
                stderr=errors or output,
                pass_fds=[theirs],
                start_new_session=output is not None,
            )
        finally:
            os.close(theirs)
        if self._supervisor.stdin:
            self._supervisor.stdin.close()

    @property
    def status(self) -> int | None:
        """As a shell gives it; None while the process runs."""
        status = self._supervisor.poll()
        return 128 - status if status and status < 0 else status

    def signal(self, number: int) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._lifeline.write(bytes([number]))

    def wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._supervisor.wait(seconds)

    def close(self) -> None:
        self._lifeline.close()
        self._supervisor.wait()


def ending(status: int) -> str:
    """How a process with this status ended, in words."""
    if status - 128 in list(signal.Signals):
        return f"was killed by {signal.Signals(status - 128).name}"
    return f"exited with status {status}"
