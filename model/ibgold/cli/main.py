"""The entry point, where every failure becomes one line and exit status 2."""

import io
import sys
from typing import Annotated

import typer

from ibgold import __version__
from ibgold.cli.check import check
from ibgold.cli.decode import decode
from ibgold.cli.fabric import FabricCommand, fabric
from ibgold.cli.init import init
from ibgold.cli.respond import respond
from ibgold.cli.rules import rules
from ibgold.cli.vectors import vectors
from ibgold.cli.verify import verify
from ibgold.errors import InputError
from ibgold.report.words import printable

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (check, decode, respond, vectors, init, verify, rules):
    app.command()(command)
app.command(cls=FabricCommand)(fabric)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """The golden model of an InfiniBand endpoint.

    Exit status: 0 no violation, 1 violation, 2 could not read or run.
    """
    if version:
        print(f"ibgold {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit(2)


def main(arguments: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(app(arguments, prog_name="ibgold", standalone_mode=False) or 0)
    except SystemExit:
        return 2  # Typer and Rich meet a closed pipe with status 1, which here means a violation
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename or 'output'}: {error.strerror}"
    except typer.TyperException as error:
        message = error.format_message()
    print(f"ibgold: {printable(message)}", file=sys.stderr)
    return 2
