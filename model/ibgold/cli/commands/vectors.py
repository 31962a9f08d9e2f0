import io
from collections.abc import Sequence
from pathlib import Path

import click

from ibgold.capture.pcap.writer import PcapWriter
from ibgold.capture.text.vectors import MASKS_MAGIC, write_memh
from ibgold.cli import options
from ibgold.cli.common import config_from, save
from ibgold.config.device import Device
from ibgold.errors import InputError
from ibgold.golden.masks import Golden, with_masks
from ibgold.golden.writers import WRITERS
from ibgold.host import vectors as exchange
from ibgold.host.sweep import BringUpError
from ibgold.report.words import printable

_FILES = {"json": "vectors.json", "c": "ibgold_vectors.h", "sv": "ibgold_vectors_pkg.sv"}


@click.command()
@click.argument("directory", type=options.PATH, metavar="DIR")
@options.device
@click.option(
    "--format",
    "formats",
    type=click.Choice(["memh", *_FILES], case_sensitive=False),
    multiple=True,
    default=["memh"],
    help="Default: memh. It may be repeated.",
)
@options.mad
@options.force
def vectors(
    directory: Path, device: Path | None, formats: Sequence[str], mad: bool, force: bool
) -> None:
    """Write requests and golden replies for a testbench or a unit test."""
    config = config_from(device)
    try:
        played = exchange.vectors(config.device if config else Device())
    except BringUpError as error:
        raise InputError(f"{device}: OpenSM could not bring up such a port: {error}") from None
    golden = with_masks(played, config.stated if config else {}, as_mads=mad)
    files = _memh(golden) if "memh" in formats else {}
    files |= {_FILES[it]: WRITERS[it](golden, "ibgold_vectors") for it in formats if it in WRITERS}
    files["exchange.pcap"] = _pcap(played)
    if directory.is_file():
        raise InputError(f"{directory} is a file, not a directory")
    directory.mkdir(parents=True, exist_ok=True)
    save(
        {directory / name: content for name, content in files.items()}, force=force, inputs=[device]
    )
    replies = sum(bool(each.reply) for each in golden)
    print(f"{len(golden)} requests and {replies} replies in {printable(str(directory))}:", *files)


def _memh(golden: Sequence[Golden]) -> dict[str, bytes]:
    return {
        "requests.memh": write_memh([(each.title, each.request) for each in golden]),
        "replies.memh": write_memh([(each.title, each.reply) for each in golden]),
        "masks.memh": write_memh([(each.title, each.mask) for each in golden], MASKS_MAGIC),
    }


def _pcap(played: Sequence[exchange.Vector]) -> bytes:
    pcap = PcapWriter(file := io.BytesIO(), is_bench=True)
    for number, each in enumerate(played):
        pcap.write(each.request, nanoseconds=2000 * number)
        if each.reply:
            pcap.write(each.reply, nanoseconds=2000 * number + 1000, from_device=True)
    return file.getvalue()
