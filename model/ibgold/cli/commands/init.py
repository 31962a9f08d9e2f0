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
@click.option("--top", metavar="NAME", help="The top module or entity, if it is in doubt.")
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

    A SOURCE may be a file list (.f).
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
    else:
        text = _draft_rtl(sources, top, includes, macros, parameter, output.parent)
    save({output: text.encode()}, force=force, inputs=sources)
    missing = f", and fill in {text.count('# TODO')} TODO" if "# TODO" in text else ""
    print(
        f"Wrote {printable(str(output))}. Check its {text.count('# guess')} guesses{missing}. Then:"
    )
    print(f"  ibgold verify {printable(shlex.quote(str(output)))} --stage discover")


def _draft_rtl(
    named: Sequence[Path],
    top: str | None,
    includes: Sequence[Path],
    macros: dict[str, str],
    parameter: Sequence[str],
    folder: Path,
) -> str:
    from ibgold.rtl.draft import draft
    from ibgold.rtl.file_list import is_file_list
    from ibgold.rtl.reader import find_top, read_top
    from ibgold.rtl.sources import gather, in_compile_order

    parameters = dict(map(name_and_value, parameter))
    sources = gather(named, folder, includes, macros)
    top = top or find_top(sources)
    if not (found := read_top(sources, top, parameters)):
        raise InputError(f"the ports of {top} cannot be read; check its name, and that it compiles")

    def relative(paths: Sequence[Path]) -> list[str]:
        return [Path(os.path.relpath(path, folder)).as_posix() for path in paths]

    ordered = named if any(map(is_file_list, named)) else in_compile_order(named)
    patterns = [glob.escape(path) for path in relative(ordered)]
    return draft(found, patterns, relative(includes), macros, parameters, sources.ignored)
