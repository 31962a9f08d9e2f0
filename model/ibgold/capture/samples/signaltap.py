"""The CSV that Quartus exports from SignalTap."""

import re
from operator import eq

from ibgold.capture.samples.csv_table import Cells, Column, Row, Table, lines_from

_TIME = "time unit:"
_RADIXES = {"bin": "binary", "oct": "octal", "hex": "hex", "uns": "unsigned", "sig": "signed"}


def read_signaltap(text: str, file: str) -> Table:
    """Raises ValueError."""
    (header, *lines), cells = lines_from(text, _TIME)
    groups = (cells(line) for line in text.splitlines()[: header[0] - 1] if "=" in line)
    radixes = {each[0].rstrip("= "): _RADIXES.get(each[-1].lower()[:3]) for each in groups}
    titles = cells(header[1])
    time_at = next((at for at, title in enumerate(titles) if _TIME in title.lower()), 0)
    columns = [Column.of(at, it, radixes.get(it)) for at, it in enumerate(titles) if at != time_at]

    rows, after_gap = list[Row](), False
    for number, line in lines:
        values = cells(line)
        time = values.pop(time_at) if time_at < len(values) else ""
        if values and not "".join(values).strip("Xx"):
            after_gap = bool(rows)  # nothing was stored here
            continue
        is_counted = re.fullmatch(r"-?[0-9]{1,15}", time)
        rows.append(Row(number, int(time) if is_counted else len(rows), line, after_gap))
        after_gap = False
    return Table(columns, len(titles), _one_for_each_clock(rows, columns, cells), cells, file)


def _one_for_each_clock(rows: list[Row], columns: list[Column], cells: Cells) -> list[Row]:
    """Some exports have the clock as a column, and a row for each half of its period."""
    start = [cells(row.text) for row in rows[:256]]
    clocks = [each.position for each in columns if re.search("(?i)clk|clock", each.path[-40:])]
    signals = {each.position for each in columns} - {*clocks}
    others = [[it for at, it in enumerate(row) if at in signals] for row in start]
    for at in clocks[:8]:
        levels = "".join("".join(row[at : at + 1]) for row in start)
        if len(levels) == len(start) > 2 and levels in "01" * 129:
            for phase in (0, 1):
                if all(map(eq, others[phase::2], others[phase + 1 :: 2])):
                    return [row for row in rows if cells(row.text)[at : at + 1] == [levels[phase]]]
    return rows
