"""The 64 data bytes of an SMP, as smpdump and `smpquery -d` print them."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ibgold.capture.raw.bare_mad import smpdump_record
from ibgold.capture.text.fields import Field
from ibgold.capture.text.window import Window
from ibgold.check.record import Record

_ROW = re.compile(r"(?:[0-9a-f]{4} ){7}[0-9a-f]{4}", re.IGNORECASE)
_ROWS = 4
_NUMBER = r"(0x[0-9a-f]{1,8}|\d{1,8})\b"
_REQUEST = re.compile(
    rf"(?:\bsmpdump(?: +-\S+)* +[\d,]+|smp_query\w*: attr) +{_NUMBER}(?: +(?:mod )?{_NUMBER})?",
    re.IGNORECASE,
)
_STATUS = re.compile(r"SMP status: 0x([0-9a-f]{1,4})\b", re.IGNORECASE)


def take_smp_data(fields: list[Field], window: Window, file: str) -> Iterator[Record]:
    """From the rows that no packet has taken."""
    rows = [each for each in fields if not each.taken and _ROW.fullmatch(each.text)]
    gaps = [at for at, (a, b) in enumerate(pairwise(rows), start=1) if b.line != a.line + 1]
    for start, stop in pairwise([0, *gaps, len(rows)]):
        # It prints no status for a reply by LID, so several may follow each other.
        for at in range(start, stop, _ROWS) if not (stop - start) % _ROWS else ():
            dump = rows[at : at + _ROWS]
            try:
                record = _record(dump, window, file)
            except ValueError as error:
                dump[0].doubt = str(error) if stop - start == _ROWS else ""
                break
            for field in dump:
                field.taken = True
            yield record


def _record(dump: list[Field], window: Window, file: str) -> Record:
    first, data = dump[0].line, bytes.fromhex("".join(each.text for each in dump))
    above = "\n".join(window.line(each)[-200:] for each in range(first - 3, first))
    request = _REQUEST.findall(above)[-1:] or [("", "")]
    attribute, modifier = (
        int(it, 16 if "x" in it.lower() else 10) if it else None for it in request[0]
    )
    status = _STATUS.search(window.line(dump[-1].line + 1))
    record = smpdump_record(
        data, file, attribute, modifier or 0, int(status[1], 16) if status else 0
    )
    record.line = first
    return record
