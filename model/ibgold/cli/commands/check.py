import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
from rich.text import Text

from ibgold.capture.files import NoPacketError, read_capture
from ibgold.capture.rules import OTHER_TRAFFIC, SKIPPED, UNREAD
from ibgold.check.offline.checker import CaptureChecker
from ibgold.check.record import Record
from ibgold.cli import options
from ibgold.cli.common import (
    Inputs,
    config_from,
    exit_status,
    refuse_to_replace,
    replacing,
    save,
    show,
    show_json,
)
from ibgold.errors import InputError
from ibgold.report.capture import findings, verdict

_SKIPPED = {
    SKIPPED.id: "some numbers in the text are in no packet, and were skipped",
    OTHER_TRAFFIC.id: "frames that are neither InfiniBand nor RoCE, such as ARP, were skipped",
    UNREAD.id: "some text could hold a packet, and was not read",
}
_LONG = 8 << 20  # bytes, from which on a run shows its progress


@click.command()
@options.files
@options.device
@options.port_map
@options.content
@options.pattern
@options.strict
@options.as_json
@click.option("--html", type=options.PATH, metavar="FILE", help="Write the verdict as a page, too.")
@click.option(
    "--output", "-o", type=options.PATH, metavar="FILE.pcap", help="Save the packets for Wireshark."
)
@options.force
def check(
    files: Sequence[str],
    device: Path | None,
    map_file: Path | None,
    content: str | None,
    pattern: str | None,
    strict: bool,
    as_json: bool,
    html: Path | None,
    output: Path | None,
    force: bool,
) -> int:
    """Check captures, and name the mistake behind each fault.

    FILE is a packet capture, a waveform, a logic analyser's CSV, a dump or a paste; - is stdin.
    """
    _refuse_outputs(
        [each for each in (html, output) if each], [*files, device, map_file], force=force
    )
    if output and content:
        raise InputError("a bare payload is no packet, so -o cannot save it")
    config, port_map = config_from(device), config_from(map_file)
    scales = [
        each.dut.time_scale.management
        for each in (config, port_map)
        if each and "dut.time_scale" in each.keys
    ]
    checker = CaptureChecker(
        config.stated if config else None, config.device if config else None, *scales[:1]
    )

    def skip(record: Record) -> None:
        [found] = record.remarks
        checker.skip(record, (found.rule,), _SKIPPED[found.rule])

    with ExitStack() as stack:
        taps: list[Callable[[Iterable[Record]], Iterator[Record]]] = []
        if output:
            taps.append(stack.enter_context(_saved(output)))
        if html:
            from ibgold.report.capture_page import CapturePage

            taps.append((page := CapturePage(checker)).watch)
        try:
            with _progress(files) as on_read:
                for file in files:
                    records = read_capture(
                        file,
                        port_map,
                        as_srp=bool(content),
                        pattern=pattern,
                        on_read=on_read,
                        on_skip=skip,
                    )
                    for tap in taps:
                        records = tap(records)
                    checker.follow(records)
        except NoPacketError:
            # A link that never trained has no packet, and its symbols may still tell why.
            if not as_json and any(it.rule != UNREAD.id for _, it in checker.findings):
                show(Text("\n\n").join(findings(checker)))
            raise
        if html:
            save({html: page.render(strict=strict)}, force=force)
    if as_json:
        from ibgold.report.documents import capture_document

        show_json(capture_document(checker))
    else:
        show(verdict(checker, strict=strict))
    return exit_status(checker, strict=strict)


def _refuse_outputs(paths: list[Path], inputs: Inputs, *, force: bool) -> None:
    places = [os.path.realpath(each) for each in paths]
    for path, place in zip(paths, places, strict=True):
        if str(path) == "-":
            raise InputError("standard output is for the verdict; give -o and --html a file")
        if places.count(place) > 1:
            raise InputError(f"{path} is given twice; each output needs a file of its own")
        if not path.parent.is_dir() or path.is_dir():
            raise InputError(
                f"{path}: {'Is a directory' if path.is_dir() else 'No such directory'}"
            )
    refuse_to_replace(paths, force=force, inputs=inputs)


@contextmanager
def _saved(path: Path) -> Iterator[Callable[[Iterable[Record]], Iterator[Record]]]:
    """`path` is replaced only once all the input has been read."""
    from ibgold.capture.pcap.writer import PcapWriter

    with replacing(path) as file:
        writer = PcapWriter(file)

        def tap(records: Iterable[Record]) -> Iterator[Record]:
            for record in records:
                if record.number:
                    writer.add(record)
                yield record

        yield tap


@contextmanager
def _progress(files: Sequence[str]) -> Iterator[Callable[[int], None]]:
    total = sum(os.path.getsize(each) for each in files if os.path.isfile(each))
    if total < _LONG or not (sys.stderr and sys.stderr.isatty()):
        yield lambda size: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Checking", total=total)
        yield lambda size: progress.advance(task, size)
