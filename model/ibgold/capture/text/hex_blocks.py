"""Blocks of hex that are not one packet: bare MADs, RoCEv2 frames, or many packets end to end."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ibgold.capture.raw.bare_mad import SMP_DATA_SIZE, foreign_records, smpdump_record, starts_mad
from ibgold.capture.raw.detect import ends_in_crc, has_valid_crc, starts_packet, swapped
from ibgold.capture.raw.split import Lines, Run, best_order, read_runs, split
from ibgold.capture.text.hex_lines import Row
from ibgold.check.record import Record
from ibgold.mad.datagram import MAD_SIZE
from ibgold.mad.packet import MAD_AT
from ibgold.wire.data_packet import stated_size

_COMMAND = re.compile(r"\bsmpdump(?: +-\S+)* +[\d,]+ +(0x[0-9a-f]{1,4}|\d{1,4})\b", re.IGNORECASE)
_STATUS = re.compile(r"SMP status: 0x([0-9a-f]{1,4})\b", re.IGNORECASE)
_SRP_COMMAND = re.compile(rb"\x02[\0-\x07]\0\0\0.{11}\0{4}.{28}", re.DOTALL)
_WIDEST_WORD = 16
_SMPDUMP_ROWS = [(16, 2)] * 4  # the size of each, and of its words


def take_blocks(rows: list[Row], text: list[str], file: str) -> Iterator[Record]:
    """It turns the rows that it takes into prose. Raises ValueError."""
    start, is_in_packet, held = 0, False, b""  # the start of a packet that is given in parts
    is_alone = sum(bool(row.data) for row in rows) == 1
    rows[:] = [Row(it.line, prose=True) if _STATUS.match(text[it.line - 1]) else it for it in rows]
    while start < len(rows):
        if not rows[start].data:
            is_in_packet &= not rows[start].prose
            start += 1
            continue
        end = _end_of_block(rows, start)
        block, is_its_mad = rows[start:end], len(held) == MAD_AT and starts_packet(held)
        try:
            records = [] if is_its_mad else _read(block, text, file, is_in_packet, is_alone)
        except ValueError as error:
            raise ValueError(f"line {rows[start].line}: {error}") from None
        yield from records
        if records:
            rows[start:end] = [Row(row.line, prose=True) for row in rows[start:end]]
        data = b"".join(row.data for row in block)
        held = (data if starts_packet(data) else held + data)[: MAD_AT + 1]
        start, is_in_packet = end, not records


def _end_of_block(rows: list[Row], start: int) -> int:
    """A blank line ends a block, unless it lies inside a MAD, as in a double-spaced mail."""
    is_mad, size, end = starts_mad(rows[start].data), 0, start
    for index in range(start, len(rows)):
        row = rows[index]
        is_open = (
            is_mad and size % MAD_SIZE and not _is_smpdump(rows[start : min(index, start + 5)])
        )
        if not row.data and not (is_open and (row.abridged or not row.prose)):
            break
        size, end = size + len(row.data), index + 1
        if is_mad and row.abridged:
            break
    return end


def _read(
    block: list[Row], text: list[str], file: str, is_in_packet: bool, is_alone: bool
) -> list[Record]:
    """`is_in_packet` if only blank lines part it from other bytes, whose payload it may be."""
    data, line = b"".join(row.data for row in block), block[0].line
    if len(block) > 1 and (each_row := [foreign_records(block[0].data, file)])[0]:
        each_row += [foreign_records(row.data, file) for row in block[1:]]
        if all(each_row):
            return [
                _placed(r, row.line) for row, rs in zip(block, each_row, strict=True) for _, r in rs
            ]
    if found := foreign_records(data, file):
        lines = [row.line for row in block for _ in row.data]
        return [_placed(record, lines[at]) for at, record in found]
    if run := _as_run(block, data, is_alone):
        return list(read_runs([run], file))
    if is_in_packet or starts_packet(data) or has_valid_crc(data):
        return []
    if starts_mad(data) and len(data) < MAD_SIZE and block[-1].abridged:
        [(_, record)] = foreign_records(data.ljust(MAD_SIZE, b"\0"), file)
        return [_placed(record, line)]
    status = _STATUS.match("".join(text[block[-1].line : block[-1].line + 1]))
    dumps = [block[at : at + len(_SMPDUMP_ROWS)] for at in range(0, len(block), len(_SMPDUMP_ROWS))]
    if len(data) == SMP_DATA_SIZE and (status or _is_smpdump(block)):
        command = _COMMAND.search(text[line - 2][-200:]) if line > 1 else None
        attribute = int(command[1], 16 if "x" in command[1].lower() else 10) if command else None
        record = smpdump_record(data, file, attribute, int(status[1], 16) if status else 0)
        return [_placed(record, line)]
    if all(map(_is_smpdump, dumps)):  # it prints no status for a reply by LID
        with suppress(ValueError):
            parts = [(b"".join(row.data for row in each), each[0].line) for each in dumps]
            return [_placed(smpdump_record(part, file, None, 0), at) for part, at in parts]
    if _SRP_COMMAND.match(data):
        raise ValueError("this looks like an SRP_CMD with no packet around it; pass --as srp")
    if starts_mad(data) and not ends_in_crc(data):
        raise ValueError(
            f"this starts as a bare MAD does, but has {len(data)} bytes, not {MAD_SIZE}"
        )
    return []


def _as_run(block: list[Row], data: bytes, is_alone: bool) -> Run | None:
    """As `xxd -p`, `od -An` or a memory has packets: in rows that take no notice of them."""
    (size, *others), word = (len(row.data) for row in block), block[0].word
    if not (others or is_alone) or set(others[:-1]) - {size} or len(data) == stated_size(data):
        return None
    lines = Lines((at * size, row.line) for at, row in enumerate(block))
    run = Run(data, lines, word if word <= _WIDEST_WORD else 1)
    order, best = best_order([run])
    if best.proven and run.word > 2 and not len(data) % word and (order > 1 or size == word):
        return run._replace(is_in_words=True)
    with suppress(ValueError):
        pieces = split(swapped(data, order)) if best.proven > 1 else iter(())
        if any(piece.at % size and has_valid_crc(piece.data) for piece in pieces):
            return run
    return None


def _is_smpdump(block: list[Row]) -> bool:
    return [(len(row.data), row.word) for row in block] == _SMPDUMP_ROWS


def _placed(record: Record, line: int) -> Record:
    record.line = line
    return record
