from collections.abc import Sequence
from pathlib import Path

import click

from ibgold.cli import options
from ibgold.cli.common import device_from
from ibgold.golden.request import make_request


@click.command(short_help="Make one request from the names of its fields.")
@click.argument("method", type=click.Choice(["get", "set"], case_sensitive=False))
@click.argument("attribute")
@click.argument("settings", metavar="[FIELD=VALUE]...", nargs=-1)
@options.device
@options.mad
def request(
    method: str, attribute: str, settings: Sequence[str], device: Path | None, mad: bool
) -> None:
    """Print one request in hex, as `ibgold respond` reads it.

    A FIELD is any that `ibgold decode` shows. It comes by directed route from one hop away, unless
    route=0,1,7 or to_lid=2 says otherwise.
    """
    packet = make_request(method, attribute, settings, device_from(device))
    print((packet.payload if mad else packet).hex())
