import io
from pathlib import Path

import click

from ibgold.capture.pcap.writer import PcapWriter
from ibgold.capture.text.vectors import write_memh
from ibgold.cli import options
from ibgold.cli.common import device_from, save
from ibgold.errors import InputError
from ibgold.host import vectors as golden
from ibgold.report.words import printable


@click.command()
@click.argument("directory", type=options.PATH, metavar="DIR")
@options.device
@options.force
def vectors(directory: Path, device: Path | None, force: bool) -> None:
    """Write requests and golden replies for a plain Verilog testbench."""
    found = golden.vectors(device_from(device))
    pcap = PcapWriter(exchange := io.BytesIO(), is_bench=True)
    for number, (_, request, reply) in enumerate(found):
        pcap.write(request, nanoseconds=2000 * number)
        if reply:
            pcap.write(reply, nanoseconds=2000 * number + 1000, from_device=True)
    files = {
        "requests.memh": write_memh([(each.title, each.request) for each in found]),
        "replies.memh": write_memh([(each.title, each.reply or b"") for each in found]),
        "exchange.pcap": exchange.getvalue(),
    }
    if directory.is_file():
        raise InputError(f"{directory} is a file, not a directory")
    directory.mkdir(parents=True, exist_ok=True)
    save(
        {directory / name: content for name, content in files.items()}, force=force, inputs=[device]
    )
    replies = sum(each.reply is not None for each in found)
    print(f"{len(found)} requests and {replies} replies in {printable(str(directory))}:", *files)
