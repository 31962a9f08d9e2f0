import glob
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from ibgold.cli.common import Force, name_and_value, save
from ibgold.errors import InputError
from ibgold.report.words import printable


def init(
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="In compile order.")],
    top: Annotated[str, typer.Option(metavar="NAME", help="The top module or entity.")],
    includes: Annotated[
        list[Path] | None, typer.Option("-I", metavar="DIR", help="An include path.")
    ] = None,
    defines: Annotated[
        list[str] | None, typer.Option("-D", metavar="NAME[=VALUE]", help="A macro.")
    ] = None,
    parameter: Annotated[
        list[str] | None, typer.Option("-P", metavar="NAME=VALUE", help="A parameter of the top.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("ibgold.toml"),
    force: Force = False,
) -> None:
    """Draft an ibgold.toml from the ports of your RTL."""
    from cocotbext.ib.build import literal
    from cocotbext.ib.draft import draft  # these load cocotb
    from cocotbext.ib.ports import read_top

    for source in sources:
        if not source.is_file():
            raise InputError(f"{source}: there is no such file")
    macros = {
        name: value or "1" for name, _, value in (each.partition("=") for each in defines or [])
    }
    parameters = dict(map(name_and_value, parameter or []))
    literals = {name: literal(value) for name, value in parameters.items()}
    found = read_top(sources, top, includes=includes or [], defines=macros, parameters=literals)
    if not found:
        raise InputError(f"the ports of {top} cannot be read; check its name, and that it compiles")

    def relative(paths: list[Path]) -> list[str]:
        return [Path(os.path.relpath(path, output.parent)).as_posix() for path in paths]

    patterns = [glob.escape(path) for path in relative(sources)]
    text = draft(top, found, patterns, relative(includes or []), macros, parameters)
    save({output: text.encode()}, force=force)
    missing = f", and fill in {text.count('# TODO')} TODO" * ("# TODO" in text)
    print(
        f"Wrote {printable(str(output))}. Check its {text.count('# guess')} guesses{missing}. Then:"
    )
    print(f"  ibgold verify {printable(shlex.quote(str(output)))} --stage discover")
