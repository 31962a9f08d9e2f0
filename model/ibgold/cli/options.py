"""The options that several commands take."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)  # its reader says what is wrong with it

files = click.argument("files", metavar="FILE...", nargs=-1, required=True)
device = click.option(
    "--device", type=PATH, metavar="TOML", help="An ibgold.toml with the device's identity."
)
port_map = click.option(
    "--map", "map_file", type=PATH, metavar="TOML", help="An ibgold.toml that names the signals."
)
content = click.option(
    "--as",
    "content",
    type=click.Choice(["srp"], case_sensitive=False),
    help="The bytes are a bare payload.",
)
pattern = click.option(
    "--pattern", metavar="REGEX", help="Where the bytes are on a line of text: (?P<data>...)."
)
parameter = click.option(
    "-P", "parameter", multiple=True, metavar="NAME=VALUE", help="A parameter of the top."
)
strict = click.option("--strict", is_flag=True, help="Fail on warnings too.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
force = click.option("--force", is_flag=True, help="Replace files that exist.")
mad = click.option("--mad", is_flag=True, help="Write bare MADs, as an SMA's firmware sees them.")
