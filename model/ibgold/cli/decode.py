from collections.abc import Sequence
from pathlib import Path

import click
from rich.text import Text

from ibgold.capture.files import read_capture
from ibgold.check.checker import Checker
from ibgold.check.srp.monitor import SRPMonitor
from ibgold.cli import options
from ibgold.cli.common import config_from, show, show_json
from ibgold.mad.packet import Packet
from ibgold.report.documents import decode_document
from ibgold.report.fields import Decoded, decoded_text
from ibgold.report.verdict import explain
from ibgold.rmpp import Reassembler


@click.command()
@options.files
@options.port_map
@options.content
@options.as_json
def decode(files: Sequence[str], map_file: Path | None, content: str | None, as_json: bool) -> int:
    """Show every field by name, beside its bytes."""
    checker, seen, port_map = Checker(), [], config_from(map_file)
    for file in files:
        reassembler, commands = Reassembler(), SRPMonitor()
        for record in read_capture(file, port_map, as_srp=bool(content)):
            findings, decoded = checker.feed(record), Decoded(record)
            if record.is_data_packet:
                commands.see(record, packet := Packet.of(record.data))
                decoded = Decoded(record, reassembler.see(packet), commands.tie)
            if as_json:
                seen += [decoded] * bool(record.number)
            else:
                parts = [decoded_text(decoded)] if record.number else []
                show(Text("\n\n").join([*parts, *(explain(record, it) for it in findings)]) + "\n")
    if as_json:
        show_json(decode_document(checker, seen))
    return 0 if checker.passed() else 1
