import glob
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from ibgold.cli import options
from ibgold.cli.common import name_and_value, save
from ibgold.errors import InputError
from ibgold.report.words import printable


@click.command(short_help="Draft an ibgold.toml from the ports of your RTL.")
@click.argument("sources", type=options.PATH, metavar="SOURCE...", nargs=-1, required=True)
@click.option("--top", required=True, metavar="NAME", help="The top module or entity.")
@click.option(
    "-I", "includes", type=options.PATH, multiple=True, metavar="DIR", help="An include path."
)
@click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="A macro.")
@options.parameter
@click.option(
    "--output", "-o", type=options.PATH, default="ibgold.toml", metavar="FILE", show_default=True
)
@options.force
def init(
    sources: Sequence[Path],
    top: str,
    includes: Sequence[Path],
    defines: Sequence[str],
    parameter: Sequence[str],
    output: Path,
    force: bool,
) -> None:
    """Draft an ibgold.toml from the ports of your RTL, given in compile order."""
    from cocotbext.ib.rtl.draft import draft  # these load cocotb
    from cocotbext.ib.rtl.top import read_top
    from cocotbext.ib.sim.build import literal

    for source in sources:
        if not source.is_file():
            raise InputError(f"{source}: there is no such file")
    macros = {name: value or "1" for name, _, value in (each.partition("=") for each in defines)}
    parameters = dict(map(name_and_value, parameter))
    literals = {name: literal(value) for name, value in parameters.items()}
    found = read_top(sources, top, includes=includes, defines=macros, parameters=literals)
    if not found:
        raise InputError(f"the ports of {top} cannot be read; check its name, and that it compiles")

    def relative(paths: Sequence[Path]) -> list[str]:
        return [Path(os.path.relpath(path, output.parent)).as_posix() for path in paths]

    patterns = [glob.escape(path) for path in relative(sources)]
    text = draft(top, found, patterns, relative(includes), macros, parameters)
    save({output: text.encode()}, force=force)
    missing = f", and fill in {text.count('# TODO')} TODO" * ("# TODO" in text)
    print(
        f"Wrote {printable(str(output))}. Check its {text.count('# guess')} guesses{missing}. Then:"
    )
    print(f"  ibgold verify {printable(shlex.quote(str(output)))} --stage discover")
