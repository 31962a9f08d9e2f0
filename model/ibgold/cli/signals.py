"""How a command that starts other processes ends when it is told to."""

import contextlib
import signal
from collections.abc import Iterator

import click


class _Signalled(BaseException):
    """It is no Exception, so the suite does not take it for a test's result."""


@contextlib.contextmanager
def exit_on_signals() -> Iterator[None]:
    """Unwind at the first signal, and ignore later ones, so that the clean-up can finish."""
    numbers = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]

    def leave(number: int, frame: object) -> None:
        for each in numbers:
            signal.signal(each, signal.SIG_IGN)
        raise _Signalled(number)

    before = {number: signal.signal(number, leave) for number in numbers}
    try:
        yield
    except _Signalled as signalled:
        raise click.exceptions.Exit(128 + signalled.args[0]) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
