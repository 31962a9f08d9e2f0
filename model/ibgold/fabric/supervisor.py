"""Runs one command, and sees to it that nothing which it started is left behind.

    python supervisor.py DESCRIPTOR COMMAND...

Each byte on DESCRIPTOR is a signal for the command. When it closes, as it does however ibgold
ends, the command is stopped. The exit status is the command's, or 128 plus its signal.
This file is a script, and imports nothing of ibgold's, so that it starts quickly.
"""

import contextlib
import ctypes
import os
import select
import signal
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_GRACE = 1.0  # seconds from SIGTERM to SIGKILL


def _children() -> list[int]:
    found, own = [], os.getpid()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == own:
                found.append(int(pid))
    return found


def _stop_all() -> None:
    """An orphan becomes this process's child, so each round reaches one generation further."""
    give_up, asked = time.monotonic() + _GRACE, set()
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in _children():
                with contextlib.suppress(PermissionError):
                    if time.monotonic() > give_up:
                        os.kill(pid, signal.SIGKILL)
                    elif pid not in asked:
                        os.kill(pid, signal.SIGTERM)
                        asked.add(pid)
            if time.monotonic() > give_up + 5 * _GRACE:
                return  # it belongs to another user by now
            time.sleep(0.005)


def _watch(pid: int, lifeline: int, woken: int) -> int:
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == pid:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if ended:
            continue
        if woken in select.select([lifeline, woken], [], [])[0]:
            os.read(woken, 64)
        elif order := os.read(lifeline, 1):
            os.kill(pid, order[0])
        else:
            return 128 + signal.SIGTERM


def main(lifeline: int, command: list[str]) -> int:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    os.set_inheritable(lifeline, False)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    # The terminal's signals are for the command. A handler, unlike SIG_IGN, is not inherited.
    for name in ("SIGCHLD", "SIGINT", "SIGQUIT", "SIGHUP", "SIGTERM"):
        signal.signal(signal.Signals[name], lambda *_: None)
    try:
        ignored_by_python = signal.SIGPIPE, signal.SIGXFSZ
        pid = os.posix_spawn(command[0], command, os.environ, setsigdef=ignored_by_python)
    except OSError as error:
        print(f"ibgold: {command[0]}: {error.strerror}", file=sys.stderr)
        return 2
    try:
        return _watch(pid, lifeline, woken)
    finally:
        _stop_all()


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
