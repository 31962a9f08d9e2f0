"""Any text with packets in it.

One principle holds throughout. A reading of some numbers is believed when the bytes prove it, by
a CRC or by a PktLen that fits a plausible header, or when the text marks their bounds. All other
numbers are reported, and those that could hold a packet withhold the PASS.

    window      cuts the text into windows of lines
    opensm_log, hexdump, literals
                say which lines they understand, in that order, and what those hold
    fields      finds the numbers on all other lines, and sorts them into columns
    columns     tries each of `readings` on a column; `evidence` finds the packets in its `stream`
    smpdump     takes the dumps that are only a part of a MAD
    leftovers   accounts for the rest
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TextIO

from ibgold.capture import rules
from ibgold.capture.raw.bare_mad import mad_record, numbered
from ibgold.capture.raw.detect import Score, has_valid_crc, swap_note
from ibgold.capture.rules import other_traffic, remark
from ibgold.capture.text.columns import Columns, Found
from ibgold.capture.text.evidence import Evidence
from ibgold.capture.text.fields import Decoded, Field, Place, fields_of
from ibgold.capture.text.hexdump import dumps
from ibgold.capture.text.leftovers import Run, leftovers
from ibgold.capture.text.literals import base64_blocks, strings
from ibgold.capture.text.opensm_log import OpenSMLog
from ibgold.capture.text.pattern import compiled, matched_fields, take_marked
from ibgold.capture.text.readings import Reading
from ibgold.capture.text.smpdump import take_smp_data
from ibgold.capture.text.vectors import is_memh, read_memh
from ibgold.capture.text.window import Window, windows
from ibgold.check.finding import finding
from ibgold.check.record import Form, Record, Tap
from ibgold.wire import roce
from ibgold.wire.data_packet import TRAILER_SIZE, DataPacket, stated_size

MAX_IDLE_LINES, MAX_IDLE_SIZE = 4_000_000, 256 << 20  # that a text may go on with no packet
_LEAST_COMMAND = 48
_DISSECTION = re.compile(r"Frame \d{1,12}: (Packet, )?\d{1,6} bytes on wire")  # full of stray hex
_TAPS = {(side, form): Tap(side, form) for side in (None, 0, 1) for form in Form}


def read_text_capture(text: TextIO, file: str, pattern: str | None = None) -> Iterator[Record]:
    """Raises ValueError, and InputError for a bad `pattern`."""
    regex = compiled(pattern) if pattern is not None else None
    first = next(rest := windows(text))
    every = chain([first], rest)
    if not regex and is_memh("\n".join(first.lines[:4096])):
        return read_memh((it.line(n) for it in every for n in it.own), file)
    return numbered(_Reader(file, regex).read(every))


class _Reader:
    def __init__(self, file: str, regex: re.Pattern[str] | None) -> None:
        self._file, self._regex = file, regex
        self._word_sizes = {1}  # of the swapped words that have had their note
        self._is_dissection = False

    def read(self, every: Iterable[Window]) -> Iterator[Record]:
        lines = size = 0
        has_packets = False
        for window in every:
            records = self._records(window)
            yield from records
            if any(each.number or each.remarks[0].rule.startswith("log.") for each in records):
                lines, size, has_packets = 0, 0, True
            lines, size = lines + len(window.own), size + sum(map(len, window.lines)) * 3 // 4
            if lines > MAX_IDLE_LINES or size > MAX_IDLE_SIZE:
                raise ValueError(
                    f"no packet shows in the {lines:,} lines before line {window.own.stop}, "
                    "and that is the limit; cut the text down to the part with the packets"
                )
        if self._is_dissection and not has_packets:
            raise ValueError("this is Wireshark's dissection, without the bytes; give tshark -x")

    def _records(self, window: Window) -> list[Record]:
        problems: dict[int, str] = {}
        records: list[Record] = []
        if self._regex:
            columns = Columns(matched_fields(self._regex, window), window)
            columns.counters.clear()
            take_marked(columns, self._regex)
            records += self._unmatched(window, columns)
        else:
            log = OpenSMLog(window, self._file)
            records += log.records
            columns = Columns(self._fields(window, log.lines, problems), window)
        columns.take_packets()
        for place, fields in columns.by_place.items():
            records += take_smp_data(fields, window, self._file) if place.is_bare else []
        runs = _with_problems(leftovers(columns), columns.found, problems)
        runs = [run for run in runs if run.first < window.own.stop and run.last >= window.own.start]
        has_unread = any(run.problem for run in runs)
        columns.found.sort(key=lambda each: (each.first.line, each.first.column, each.offset))
        for found in columns.found:
            if found.first.line not in window.own:
                continue
            is_pieced = found.is_mixed and found.piece.evidence < Evidence.VCRC
            if found.is_in_doubt or (has_unread and (is_pieced or found.piece.may_be_misread)):
                continue  # it looks faulty, and what was not read may be the rest of it
            records += self._packet(found)
        records += (self._remark(run, window) for run in runs)
        records = [each for each in records if each.line in window.own]
        return sorted(records, key=lambda record: record.line or 0)

    def _fields(self, window: Window, used: set[int], problems: dict[int, str]) -> Iterable[Field]:
        decoded = [Decoded(line) for line in used]
        decoded += (each for each in dumps(window, problems) if each.line not in used)
        self._is_dissection |= any(map(_DISSECTION.match, window.lines[:1000]))
        if self._is_dissection:
            return [each.field for each in decoded if each.field]
        used = {each.line for each in decoded}
        for literals in (strings, base64_blocks):
            decoded += literals(window, used)
        return fields_of(window, decoded)

    def _unmatched(self, window: Window, columns: Columns) -> Iterator[Record]:
        matched = {field.line for fields in columns.by_place.values() for field in fields}
        others = (line for line in window.own if line not in matched and window.line(line).strip())
        if first := next(others, None):
            message = (
                f"--pattern finds no bytes on line {first}, nor on {sum(1 for _ in others)} more."
            )
            yield remark(self._file, finding(rules.SKIPPED, message), line=first)

    def _packet(self, found: Found) -> Iterator[Record]:
        piece, line = found.piece, found.first.line
        if found.reading.swap != 1 and found.word not in self._word_sizes:
            self._word_sizes.add(found.word)
            best = Score(proven=piece.evidence >= Evidence.ICRC)
            yield remark(self._file, swap_note(found.word, best), line=line)
        if piece.form is Form.MAD:
            record = mad_record(piece.data, self._file)
        elif piece.form is Form.ROCE and not roce.locate(piece.data):
            record = other_traffic(self._file, 1)
        else:
            record = Record(piece.data, self._file, tap=_TAPS[found.first.place.side, piece.form])
            record.link_packet, record.is_inexact = piece.is_link, piece.is_inexact
            if piece.is_abridged:
                size = stated_size(piece.data)
                record.data = DataPacket.seal(piece.data.ljust(size - TRAILER_SIZE, b"\0"))
                record.abridged_at = len(piece.data)
        record.line = line
        yield record

    def _remark(self, run: Run, window: Window) -> Record:
        first = max(run.first, window.own.start)
        lines = f"lines {first} to {run.last}" if run.last > first else f"line {first}"
        if run.problem:
            colon = "" if run.problem.startswith("holds") else ":"
            found = finding(rules.UNREAD, f"line {first}{colon} {run.problem}.")
        else:
            found = finding(rules.SKIPPED, f"The numbers on {lines} are in no packet.")
        return remark(self._file, found, line=first)


def _with_problems(runs: list[Run], found: list[Found], problems: dict[int, str]) -> list[Run]:
    """A dump whose offsets do not fit explains an unread run, and puts a faulty packet in doubt."""
    if not problems:
        return runs
    doubted = [each for each in found if each.piece.evidence in (Evidence.BOUNDS, Evidence.NEAR)]
    spans = [Run(each.first.line, each.last.line) for each in doubted]
    for run in [*spans, *(each for each in runs if each.problem or not found)]:
        for line in range(run.first - 1, run.last + 3):
            if line in problems:
                runs = [each for each in runs if each is not run]
                runs.append(Run(line, max(line, run.last), problems.pop(line)))
                break
    return runs


def read_payloads(text: TextIO, file: str) -> Iterator[Record]:
    """Each dump, array or block of hex as one SRP payload. Raises ValueError."""
    window = next(windows(text))
    if not window.is_last:
        raise ValueError("the text is too long for bare payloads; give each its own file")
    fields = _Reader(file, None)._fields(window, set(), {})
    longest: dict[int, Field] = {}
    for field in fields:
        if len(field.text) > len(longest.get(field.line, Field(0, "", Place())).text):
            longest[field.line] = field
    records: list[Record] = []
    for field in longest.values():
        is_bytes = max(map(len, field.text.split())) <= 2 and " " in field.text
        data = Reading(width=is_bytes).decode(field.text)[0]
        if not data and len(field.text) > 8:
            raise ValueError(f"line {field.line}: {field.text[:40]!r} is not whole bytes in hex")
        if not data or (len(data) < 4 and not field.place.is_bare and not field.place.is_decoded):
            continue
        # A blank line may be a mail's double spacing, so the next block must start as a command.
        is_apart = records and (
            field.line - 1 not in longest or len(records[-1].data) >= _LEAST_COMMAND
        )
        if not records or field.opens or (is_apart and re.match(rb"\x02.\0\0\0", data, re.DOTALL)):
            records.append(Record(b"", file, tap=Tap(form=Form.SRP), line=field.line))
        records[-1].data += data
    if any(has_valid_crc(record.data) for record in records):
        raise ValueError("this holds whole packets, whose SRP commands are found without --as srp")
    return numbered(records)
