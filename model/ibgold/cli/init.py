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


@click.command(short_help="Draft an ibgold.toml from your RTL or firmware.")
@click.argument("sources", type=options.PATH, metavar="SOURCE...", nargs=-1, required=True)
@click.option("--top", metavar="NAME", help="The top module or entity; RTL needs it.")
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
    top: str | None,
    includes: Sequence[Path],
    defines: Sequence[str],
    parameter: Sequence[str],
    output: Path,
    force: bool,
) -> None:
    """Draft an ibgold.toml from the ports of your RTL, or the functions of your firmware.

    Give RTL in compile order.
    """
    from ibgold.dut.backends.firmware.build import C_SUFFIXES, CPP_SUFFIXES, HEADER_SUFFIXES
    from ibgold.dut.backends.firmware.draft import draft_firmware

    for source in sources:
        if not source.is_file():
            raise InputError(f"{source}: there is no such file")
    macros = {name: value or "1" for name, _, value in (each.partition("=") for each in defines)}
    if all(each.suffix in (*C_SUFFIXES, *CPP_SUFFIXES, *HEADER_SUFFIXES) for each in sources):
        if top or parameter:
            raise InputError("--top and -P are for RTL, and these sources are C or C++")
        text = draft_firmware(list(sources), output.parent, includes=includes, defines=macros)
    elif top:
        text = _draft_rtl(sources, top, includes, macros, parameter, output.parent)
    else:
        raise InputError("RTL needs --top, with the name of its top module or entity")
    save({output: text.encode()}, force=force, inputs=sources)
    missing = f", and fill in {text.count('# TODO')} TODO" if "# TODO" in text else ""
    print(
        f"Wrote {printable(str(output))}. Check its {text.count('# guess')} guesses{missing}. Then:"
    )
    print(f"  ibgold verify {printable(shlex.quote(str(output)))} --stage discover")


def _draft_rtl(
    sources: Sequence[Path],
    top: str,
    includes: Sequence[Path],
    macros: dict[str, str],
    parameter: Sequence[str],
    folder: Path,
) -> str:
    from cocotbext.ib.rtl.draft import draft  # these load cocotb
    from cocotbext.ib.rtl.top import read_top
    from cocotbext.ib.sim.build import literal

    parameters = dict(map(name_and_value, parameter))
    literals = {name: literal(value) for name, value in parameters.items()}
    found = read_top(sources, top, includes=includes, defines=macros, parameters=literals)
    if not found:
        raise InputError(f"the ports of {top} cannot be read; check its name, and that it compiles")

    def relative(paths: Sequence[Path]) -> list[str]:
        return [Path(os.path.relpath(path, folder)).as_posix() for path in paths]

    patterns = [glob.escape(path) for path in relative(sources)]
    return draft(top, found, patterns, relative(includes), macros, parameters)
