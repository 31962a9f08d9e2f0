"""The CSV that Vivado exports from an ILA."""

from collections.abc import Iterator

from ibgold.capture.samples.csv_table import Column, CsvRow, Spool, Table

_SAMPLE, _WINDOW, _GAP = "sample in buffer", "sample in window", "gap"
_OWN_COLUMNS = (_SAMPLE, _WINDOW, "trigger", _GAP)


class ILATable(Table):
    def __init__(self, spool: Spool, file: str) -> None:
        """Raises ValueError."""
        super().__init__(spool, file, _SAMPLE)
        radixes = {}
        number, line = next(((n, it) for n, it in spool.lines(self.header) if it.strip()), (0, ""))
        if "radix" in line.lower():
            self.header, radixes = number, dict(enumerate(self.cells(line.lower())))
        titles = enumerate(self.titles)
        self._own = {it.lower(): at for at, it in titles if it.lower() in _OWN_COLUMNS}
        if not self._own.keys() >= {_SAMPLE, _WINDOW}:
            raise ValueError(
                "an ILA's export has the columns Sample in Buffer and Sample in Window"
            )
        self.set_columns(
            Column.of(at, title, radixes.get(at))
            for at, title in enumerate(self.titles)
            if at not in self._own.values() and title
        )

    def rows(self) -> Iterator[CsvRow]:
        sample_at, window_at, gap_at = self._own[_SAMPLE], self._own[_WINDOW], self._own.get(_GAP)
        expected = None
        for number, cells in self.lines_of_cells():
            try:
                sample, in_window = int(cells[sample_at]), int(cells[window_at])
            except ValueError:
                raise ValueError(f"line {number} lacks its two sample numbers") from None
            if gap_at is not None and cells[gap_at] == "1":
                expected = -1
                continue
            yield number, sample, cells, expected is not None and expected != in_window
            expected = in_window + 1
