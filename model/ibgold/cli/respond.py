import io
import sys
from enum import StrEnum
from pathlib import Path

import click

from ibgold.capture.files import read_records
from ibgold.capture.pcap.writer import PcapWriter
from ibgold.capture.text.vectors import write_memh
from ibgold.check.checker import Checker
from ibgold.check.record import Record
from ibgold.cli import options
from ibgold.cli.common import device_from, save
from ibgold.endpoint.drops import Dropped
from ibgold.endpoint.endpoint import Endpoint
from ibgold.errors import InputError
from ibgold.mad.packet import Packet
from ibgold.report.verdict import place
from ibgold.wire.headers import PSN_MODULUS


class Format(StrEnum):
    HEX = "hex"
    MEMH = "memh"
    PCAP = "pcap"


def _psn(text: str) -> int:
    try:
        psn = int(text, 10 if text.isdigit() else 0)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number such as 64 or 0x40") from None
    if not 0 <= psn < PSN_MODULUS:
        raise click.BadParameter(f"{text} does not fit in 24 bits")
    return psn


@click.command(short_help="Write the golden replies to requests.")
@click.argument("file")
@options.device
@options.pattern
@click.option("--psn", type=_psn, metavar="N", help="The first reply's PSN; default 0.")
@click.option(
    "--format",
    type=click.Choice(Format, case_sensitive=False),
    help="Default: hex, unless -o ends in .memh or .pcap.",
)
@click.option(
    "--output", "-o", type=options.PATH, default="-", metavar="FILE", help="Where the replies go."
)
@options.force
def respond(
    file: str,
    device: Path | None,
    pattern: str | None,
    psn: int | None,
    format: Format | None,
    output: Path,
    force: bool,
) -> None:
    """Play requests to a freshly linked endpoint, and write its golden replies."""
    format = format or next((f for f in Format if output.suffix.lower() == f".{f}"), Format.HEX)
    to_stdout = output == Path("-")
    if to_stdout and format is Format.PCAP and sys.stdout.isatty():
        raise InputError("a pcap is not for the terminal; add -o FILE.pcap")
    endpoint = Endpoint(device_from(device), psn=psn or 0)
    replies = [_reply(endpoint, record) for record in read_records(file, pattern)]
    content = _encode(replies, format)
    if to_stdout:
        sys.stdout.buffer.write(content)
    else:
        save({output: content}, force=force, inputs=[file, device])


def _reply(endpoint: Endpoint, record: Record) -> Packet | None:
    reply, remarks = None, []
    if not record.is_data_packet:
        remarks.append("skipped")
    else:
        try:
            reply = endpoint.respond(record.data)
        except Dropped as dropped:
            remarks.append(f"{'dropped' if dropped.drop else 'no reply'}: {dropped}")
    if reply is None or record.abridged_at is not None:
        for finding in Checker().feed(record):
            advice = f" {finding.cause}" if reply is None else ""
            remarks.append(f"{finding.severity} {finding.rule}: {finding.message}{advice}")
    for remark in remarks:
        print(f"{place(record)}: {remark}", file=sys.stderr)
    return reply


def _encode(replies: list[Packet | None], format: Format) -> bytes:
    if format is Format.MEMH:
        return write_memh([(str(reply or "no reply"), reply or b"") for reply in replies])
    if format is Format.HEX:
        return "".join(f"{reply.hex()}\n" for reply in replies if reply).encode()
    pcap = PcapWriter(buffer := io.BytesIO())
    for number, reply in enumerate(filter(None, replies)):
        pcap.write(reply, nanoseconds=1000 * number, from_device=True)
    return buffer.getvalue()
