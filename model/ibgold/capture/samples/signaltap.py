"""The CSV that Quartus exports from SignalTap."""

import re
from collections.abc import Iterator
from itertools import islice
from operator import eq

from ibgold.capture.samples.csv_table import Column, CsvRow, Spool, Table

_TIME = "time unit:"
_COUNT = re.compile(r"-?[0-9]{1,15}")
_RADIXES = {"bin": "binary", "oct": "octal", "hex": "hex", "uns": "unsigned", "sig": "signed"}


class SignalTapTable(Table):
    def __init__(self, spool: Spool, file: str) -> None:
        """Raises ValueError."""
        super().__init__(spool, file, _TIME)
        groups = (
            self.cells(line) for _, line in islice(spool.lines(), self.header - 1) if "=" in line
        )
        radixes = {each[0].rstrip("= "): _RADIXES.get(each[-1].lower()[:3]) for each in groups}
        titles = list(enumerate(self.titles))
        self._time_at = next((at for at, title in titles if _TIME in title.lower()), 0)
        columns = [Column.of(at, it, radixes.get(it)) for at, it in titles if at != self._time_at]
        self.set_columns(columns)
        self._phase: tuple[int, str] | None = None
        self._phase = _clock_phase([cells for _, _, cells, _ in islice(self.rows(), 256)], columns)

    def rows(self) -> Iterator[CsvRow]:
        count, after_gap = 0, False
        for number, cells in self.lines_of_cells():
            time, cells[self._time_at] = cells[self._time_at], ""
            if not "".join(cells).strip("Xx"):
                after_gap = count > 0  # nothing was stored here
                continue
            if not self._phase or cells[self._phase[0]] == self._phase[1]:
                yield number, int(time) if _COUNT.fullmatch(time) else count, cells, after_gap
                after_gap = False
            count += 1


def _clock_phase(rows: list[list[str]], columns: list[Column]) -> tuple[int, str] | None:
    """Some exports have a row for each half of a clock. Give its column, and the level to keep."""
    clocks = [each.position for each in columns if re.search("(?i)clk|clock", each.path[-40:])]
    signals = {each.position for each in columns} - {*clocks}
    others = [[it for at, it in enumerate(row) if at in signals] for row in rows]
    for at in clocks[:8]:
        levels = "".join(row[at] for row in rows)
        if len(levels) == len(rows) > 2 and levels in "01" * 129:
            for phase in (0, 1):
                if all(map(eq, others[phase::2], others[phase + 1 :: 2])):
                    return at, levels[phase]
    return None
