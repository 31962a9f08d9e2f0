import difflib
import shlex
from pathlib import Path
from typing import NamedTuple

import click

from ibgold.cli import options
from ibgold.cli.common import refuse_to_replace, save
from ibgold.errors import InputError
from ibgold.report.words import printable

# Folders that examples share, as the examples name them in a checkout.
_HDL, _C_SMA = "../../../hdl", "../c_sma"


class _Example(NamedTuple):
    about: str
    command: str
    needs: tuple[str, ...] = ()


_EXAMPLES = {
    "endpoint": _Example("the reference RTL", "ibgold verify --stage discover"),
    "tiny_verilog": _Example(
        "the least that answers Get(NodeInfo), with a cocotb bench",
        "ibgold verify --stage discover",
    ),
    "tiny_vhdl": _Example("the same in VHDL, also with records", "ibgold verify --stage discover"),
    "two_clocks": _Example(
        "a file list, structs, an interface and two clocks", "ibgold verify", (_HDL,)
    ),
    "double_vcrc": _Example("an endpoint that appends a second VCRC", "ibgold verify -x", (_HDL,)),
    "last_stage": _Example(
        "the same fault, at a transceiver's port", "ibgold verify --test get_node_info", (_HDL,)
    ),
    "rdma_write": _Example(
        "streams samples into a host's memory, by RDMA Write",
        "ibgold verify --stage transport",
        (_HDL,),
    ),
    "plain_bench": _Example("a Verilog bench for golden vectors", "sh run.sh", (_HDL,)),
    "c_sma": _Example("the reference SMA in C, with a unit test", "ibgold verify"),
    "axi_cpu": _Example(
        "the link layer in Verilog, with the SMA in C on its registers",
        "ibgold verify --sim verilator --stage discover",
        (_HDL, _C_SMA),
    ),
    "fpga_case": _Example(
        "the packets of a real FPGA", "ibgold check reply.hex --device ibgold.toml", (_HDL,)
    ),
}
_NOT_COPIED = ("__pycache__", "ibgold-results", "build", "demo.py")


@click.command(short_help="List the examples, or copy one.")
@click.argument("name", required=False)
@click.argument("directory", type=options.PATH, required=False, metavar="[DIR]")
@options.force
def example(name: str | None, directory: Path | None, force: bool) -> None:
    """List the examples, or copy one into DIR, ready to run. By default DIR has its name."""
    if name is None:
        for key, each in _EXAMPLES.items():
            print(f"{key:<14}{each.about}")
        return
    if not (chosen := _EXAMPLES.get(name)):
        near = difflib.get_close_matches(name, _EXAMPLES, n=1) or _EXAMPLES
        raise InputError(f"there is no example {name!r}; try {', '.join(near)}")
    package, directory = Path(__file__).parents[2], directory or Path(name)
    root = package / "data" if (package / "data").is_dir() else package.parents[1]
    source = root / ("hdl" if name == "endpoint" else f"tb/examples/{name}")
    files = _files(source, directory)
    for shared in chosen.needs:
        files |= _files(source / shared, directory / Path(shared).name)
    if directory.is_file():
        raise InputError(f"{directory} is a file, not a directory")
    refuse_to_replace(files, force=force)
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    save(files, force=force)
    shown = printable(shlex.quote(str(directory)))
    is_here = directory == Path()
    print(f"Wrote {len(files)} files in {'this folder' if is_here else shown}. Then:")
    print(f"  {'' if is_here else f'cd {shown} && '}{chosen.command}")


def _files(source: Path, target: Path) -> dict[Path, bytes]:
    paths = (each.relative_to(source) for each in sorted(source.rglob("*")) if each.is_file())
    return {
        target / path: (source / path)
        .read_bytes()
        .replace(_HDL.encode(), b"hdl")
        .replace(_C_SMA.encode(), b"c_sma")
        for path in paths
        if not set(path.parts) & set(_NOT_COPIED)
    }
