"""The CSV that Vivado exports from an ILA."""

import re

from ibgold.capture.samples.csv_table import Column, Row, Table, lines_from

_SAMPLE, _WINDOW, _GAP = "sample in buffer", "sample in window", "gap"
_OWN_COLUMNS = (_SAMPLE, _WINDOW, "trigger", _GAP)
_COUNT = re.compile(r"[0-9]{1,12}")


def read_ila(text: str, file: str) -> Table:
    """Raises ValueError."""
    lines, cells = lines_from(text, _SAMPLE)
    titles, radixes = cells(lines.pop(0)[1]), {}
    if lines and "radix" in lines[0][1].lower():
        radixes = dict(enumerate(cells(lines.pop(0)[1].lower())))
    own = {title.lower(): at for at, title in enumerate(titles) if title.lower() in _OWN_COLUMNS}
    if not own.keys() >= {_SAMPLE, _WINDOW}:
        raise ValueError("an ILA's export has the columns Sample in Buffer and Sample in Window")
    columns = [
        Column.of(at, title, radixes.get(at))
        for at, title in enumerate(titles)
        if at not in own.values() and title
    ]
    rows, expected = list[Row](), None
    for number, line in lines:
        row = cells(line) + [""] * len(titles)
        sample, in_window = row[own[_SAMPLE]], row[own[_WINDOW]]
        if not (_COUNT.fullmatch(sample) and _COUNT.fullmatch(in_window)):
            if number != lines[-1][0]:
                raise ValueError(f"line {number} lacks its two sample numbers")
            sample = in_window = "0"  # the file is cut short, which the table will say
        if _GAP in own and row[own[_GAP]] == "1":
            expected = -1
            continue
        rows.append(Row(number, int(sample), line, expected not in (None, int(in_window))))
        expected = int(in_window) + 1
    return Table(columns, len(titles), rows, cells, file)
