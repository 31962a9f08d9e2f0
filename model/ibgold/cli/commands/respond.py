import io
import sys
from pathlib import Path

import click

from ibgold.capture.files import read_records
from ibgold.capture.pcap.writer import PcapWriter
from ibgold.capture.text.vectors import write_memh
from ibgold.check.checker import Checker
from ibgold.check.record import Record
from ibgold.cli import options
from ibgold.cli.common import config_from, save
from ibgold.config.device import Device
from ibgold.endpoint.drops import Dropped
from ibgold.endpoint.endpoint import Endpoint
from ibgold.errors import InputError
from ibgold.golden.masks import with_masks
from ibgold.golden.writers import WRITERS
from ibgold.host.vectors import Vector
from ibgold.mad.packet import Packet
from ibgold.report.verdict import place
from ibgold.wire.headers import PSN_MODULUS

_SUFFIXES = {".memh": "memh", ".pcap": "pcap", ".json": "json", ".h": "c", ".sv": "sv"}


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
    type=click.Choice(["hex", *_SUFFIXES.values()], case_sensitive=False),
    help="Default: as the name after -o says, or else hex.",
)
@options.mad
@click.option(
    "--output", "-o", type=options.PATH, default="-", metavar="FILE", help="Where the replies go."
)
@options.force
def respond(
    file: str,
    device: Path | None,
    pattern: str | None,
    psn: int | None,
    format: str | None,
    mad: bool,
    output: Path,
    force: bool,
) -> None:
    """Play requests to a freshly linked endpoint, and write its golden replies."""
    format = format or _SUFFIXES.get(output.suffix.lower(), "hex")
    to_stdout = output == Path("-")
    if to_stdout and format == "pcap" and sys.stdout.isatty():
        raise InputError("a pcap is not for the terminal; add -o FILE.pcap")
    if mad and format == "pcap":
        raise InputError("a pcap holds whole packets, so it cannot be written with --mad")
    config = config_from(device)
    endpoint = Endpoint(config.device if config else Device(), psn=psn or 0)
    played = [_play(endpoint, record) for record in read_records(file, pattern)]
    if format in WRITERS:
        asked = [each for each in played if each.request]
        golden = with_masks(asked, config.stated if config else {}, as_mads=mad)
        if not golden:
            raise InputError(f"{file} holds no request{' for an SMA' * mad}")
        content = WRITERS[format](golden, "ibgold_vectors" if to_stdout else output.stem)
    else:
        content = _encode([each.reply for each in played], format, mad=mad)
    if to_stdout:
        sys.stdout.buffer.write(content)
    else:
        save({output: content}, force=force, inputs=[file, device])


def _play(endpoint: Endpoint, record: Record) -> Vector:
    reply, drop, remarks = None, None, []
    if not record.is_data_packet:
        remarks.append("skipped")
    else:
        try:
            reply = endpoint.respond(record.data)
        except Dropped as dropped:
            drop = dropped.drop
            remarks.append(f"{'dropped' if dropped.drop else 'no reply'}: {dropped}")
    if reply is None or record.abridged_at is not None:
        for finding in Checker().feed(record):
            advice = f" {finding.cause}" if reply is None else ""
            remarks.append(f"{finding.severity} {finding.rule}: {finding.message}{advice}")
    for remark in remarks:
        print(f"{place(record)}: {remark}", file=sys.stderr)
    request = Packet(record.data if record.is_data_packet else b"")
    return Vector(str(request), request, reply, drop)


def _encode(replies: list[Packet | None], format: str, *, mad: bool) -> bytes:
    def shown(reply: Packet) -> bytes:
        return reply.payload if mad else reply

    if format == "memh":
        return write_memh([(str(it), shown(it)) if it else ("no reply", b"") for it in replies])
    if format == "hex":
        return "".join(f"{shown(reply).hex()}\n" for reply in replies if reply).encode()
    pcap = PcapWriter(buffer := io.BytesIO())
    for number, reply in enumerate(filter(None, replies)):
        pcap.write(reply, nanoseconds=1000 * number, from_device=True)
    return buffer.getvalue()
