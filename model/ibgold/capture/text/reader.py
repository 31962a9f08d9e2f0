"""Any text with packets in it. Each reader takes the lines that are plainly its own."""

import re
from collections.abc import Iterable, Iterator

from ibgold.capture import rules
from ibgold.capture.raw.detect import has_valid_crc
from ibgold.capture.raw.split import read_runs
from ibgold.capture.rules import remark
from ibgold.capture.text.hex_lines import Row, rows
from ibgold.capture.text.hex_packets import read_hex
from ibgold.capture.text.hexdump import take_dumps
from ibgold.capture.text.literals import take_literals
from ibgold.capture.text.memory import read_memory
from ibgold.capture.text.opensm_log import take_smp_dumps
from ibgold.capture.text.vectors import is_memh, read_memh
from ibgold.check.finding import finding
from ibgold.check.record import Form, Record, Tap

MAX_LINE_SIZE = 1 << 20
_LEAST_COMMAND = 48
_COLOUR = re.compile(r"\x1b\[[0-9;]*+[mK]")  # as in a simulator's log
_DISSECTION = re.compile(r"Frame \d{1,12}: (Packet, )?\d{1,6} bytes on wire")  # full of stray hex
_QUOTE = re.compile(r"^(?:[\s>|\ufeff]|[A-Za-z]{1,4}> )++")


def read_text_capture(text: str, file: str) -> Iterator[Record]:
    """Raises ValueError, naming the line, for text that cannot be read in only one way."""
    text = _COLOUR.sub("", text)
    if is_memh(text):
        return read_memh(text, file)
    lines = _lines(text)
    if runs := read_memory("\n".join(lines)):
        return numbered(read_runs(runs, file))
    records = list(take_smp_dumps(lines, file))
    for runs in (*take_dumps(lines), *take_literals(lines)):
        records += read_runs(runs, file)
    if not _DISSECTION.search(text):
        records += read_hex(lines, file)
    elif not records:
        raise ValueError("this is Wireshark's dissection, without the bytes; give tshark -x")
    return numbered(sorted(records, key=lambda record: record.line or 0))


def read_payloads(text: str, file: str) -> Iterator[Record]:
    """Each dump or block of hex as one SRP payload. Raises ValueError."""
    lines, tap = _lines(_COLOUR.sub("", text)), Tap(form=Form.SRP)
    runs = [run for each in (*take_dumps(lines), *take_literals(lines)) for run in each]
    records = [Record(run.data[: run.size], file, tap=tap, line=run.lines.of(0)) for run in runs]
    blocks: list[list[Row]] = []
    before = None
    for row in rows(lines):
        # A blank line may be a mail's double spacing, so the next block must start as a command.
        is_apart: object = before and (not before.data or len(before.data) >= _LEAST_COMMAND)
        is_apart = is_apart and re.match(rb"\x02.\0\0\0", row.data, re.DOTALL)
        if row.data and (not blocks or is_apart):
            blocks.append([])
        if row.data:
            blocks[-1].append(row)
        before = row
    for block in blocks:
        data = b"".join(row.data for row in block)
        records.append(Record(data, file, tap=tap, line=block[0].line))
    if any(has_valid_crc(record.data) for record in records):
        raise ValueError("this holds whole packets, whose SRP commands are found without --as srp")
    return numbered(sorted(records, key=lambda record: record.line or 0))


def _lines(text: str) -> list[str]:
    lines = [_QUOTE.sub("", line, count=1) for line in text.splitlines()]
    if max(map(len, lines), default=0) > MAX_LINE_SIZE:
        number = next(n for n, line in enumerate(lines, start=1) if len(line) > MAX_LINE_SIZE)
        raise ValueError(f"line {number} is longer than the limit of {MAX_LINE_SIZE} characters")
    return lines


def numbered(records: Iterable[Record]) -> Iterator[Record]:
    """It also says, once, if packets were made up around MADs."""
    number, has_mads = 0, False
    for record in records:
        if record.tap.form is Form.MAD and not has_mads:
            has_mads, message = True, "The LRH, the BTH and the CRCs around each MAD are made up."
            yield remark(record.file, finding(rules.BARE_MAD, message), line=record.line)
        if record.number:
            record.number = number = number + 1
        yield record
