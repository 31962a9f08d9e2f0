import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click
from rich.text import Text

from ibgold.capture.files import read_capture
from ibgold.check.checker import Checker
from ibgold.check.finding import Finding
from ibgold.check.record import Record
from ibgold.check.srp.monitor import SRPMonitor
from ibgold.cli import options
from ibgold.cli.common import config_from, exit_status, show
from ibgold.mad.packet import Packet
from ibgold.report.documents import VERSION, check_document
from ibgold.report.fields import Decoded, coloured, decoded_json, decoded_text
from ibgold.report.verdict import explain
from ibgold.rmpp import Reassembler

Packets = Iterator[tuple[Decoded, list[Finding]]]


@click.command()
@options.files
@options.port_map
@options.content
@options.pattern
@options.as_json
def decode(
    files: Sequence[str],
    map_file: Path | None,
    content: str | None,
    pattern: str | None,
    as_json: bool,
) -> int:
    """Show every field by name, beside its bytes."""
    checker, port_map = Checker(), config_from(map_file)
    packets = (
        each
        for file in files
        for each in _decoded(
            read_capture(file, port_map, as_srp=bool(content), pattern=pattern), checker
        )
    )
    if as_json:
        _print_json(packets, checker)
    elif sys.stdout and (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")):
        _print_coloured(packets)
    else:
        _print_plain(packets, is_live=not all(map(os.path.isfile, files)))
    print(end="", flush=True)  # a full disk must be met here, where it gives status 2
    return exit_status(checker)


def _decoded(records: Iterable[Record], checker: Checker) -> Packets:
    reassembler, commands = Reassembler(), SRPMonitor()
    for record in records:
        if record.is_data_packet:
            record.data = packet = Packet.of(record.data)  # so that its headers are read once
            commands.see(record, packet)
            yield Decoded(record, reassembler.see(packet), commands.tie), checker.feed(record)
        else:
            yield Decoded(record), checker.feed(record)


def _print_plain(packets: Packets, *, is_live: bool) -> None:
    for packet, findings in packets:
        parts = [decoded_text(packet)] if packet.record.number else []
        if findings:
            parts += [explain(packet.record, each).plain for each in findings]
        print("\n\n".join(parts), end="\n\n", flush=is_live)


def _print_coloured(packets: Packets) -> None:
    for packet, findings in packets:
        parts = [coloured(decoded_text(packet))] if packet.record.number else []
        parts += [explain(packet.record, each) for each in findings]
        show(Text("\n\n").join(parts) + "\n")


def _print_json(packets: Packets, checker: Checker) -> None:
    """The document of `check`, with "decoded" ahead of what is known only at the end."""
    start = before = f'{{\n  "version": {VERSION},\n  "decoded": [\n'
    for packet, _ in packets:
        if packet.record.number:
            print(before, decoded_json(packet), sep="", end="")
            before = ",\n"
    rest = {key: value for key, value in check_document(checker).items() if key != "version"}
    print(start if before is start else "\n", "  ],", json.dumps(rest, indent=2)[1:], sep="")
