"""The entry point, where every failure becomes one line and exit status 2."""

import atexit
import gc
import io
import signal
import sys
from contextlib import suppress
from importlib import import_module

import click

from ibgold import __version__
from ibgold.errors import InputError
from ibgold.report.words import printable

_COMMANDS = [
    "check",
    "decode",
    "request",
    "respond",
    "vectors",
    "init",
    "verify",
    "fabric",
    "rules",
    "example",
]
_NO_COCOTB = (
    "RTL needs cocotb, which runs on Python 3.11 to 3.14; install ibgold with one of those, or "
    "try a newer cocotb: pip install cocotb cocotb-bus"
)


class _Commands(click.Group):
    """Only the command that is asked for is loaded, to keep a short run short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"ibgold.cli.commands.{cmd_name}"), cmd_name)
        return command


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="ibgold %(version)s", help="Print the version.")
@click.pass_context
def _ibgold(context: click.Context) -> None:
    """The golden model of an InfiniBand endpoint.

    Exit status: 0 no violation, 1 violation, 2 could not read or run.
    """
    if context.invoked_subcommand is None:
        print(context.get_help())
        context.exit(2)


def main(arguments: list[str] | None = None) -> int:
    # At the usual 700, collections take a tenth of a short run. The zeros keep the older
    # generations' turns frequent, or a long run would pile up cycles between them.
    gc.set_threshold(50_000, 0, 0)
    if arguments is None:  # the process is ours
        atexit.register(_skip_last_collections)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = int(_ibgold(arguments, prog_name="ibgold", standalone_mode=False) or 0)
        if sys.stdout:
            sys.stdout.flush()  # a full disk must show here, and not when Python exits
        return status
    except SystemExit:
        return 2  # Click and Rich meet a closed pipe with status 1, which here means a violation
    except click.Abort:
        return 128 + signal.SIGINT
    except InputError as error:
        message = str(error)
    except ModuleNotFoundError as error:
        if not str(error.name).startswith("cocotb"):
            raise
        message = _NO_COCOTB
    except MemoryError:
        message = "out of memory"
    except BrokenPipeError:
        _discard_output()
        return 2
    except OSError as error:
        message = f"{error.filename or 'output'}: {error.strerror}"
    except click.ClickException as error:
        message = error.format_message()
    _discard_output()
    with suppress(OSError):
        print(f"ibgold: {printable(message)}", file=sys.stderr)
    return 2


def _skip_last_collections() -> None:
    """They take a twentieth of a run. But pyslang complains of each object that is not freed."""
    if "pyslang" not in sys.modules:
        gc.freeze()


def _discard_output() -> None:
    """Drop what cannot be written. Python would try again as it exits, and give status 120."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            sys.stdout.close()
