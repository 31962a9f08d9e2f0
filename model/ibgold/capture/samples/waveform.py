"""VCD and FST waveforms.

wellen reads them, in a child process: on a damaged file it may abort or loop.
"""

import math
import multiprocessing
import os
import re
import resource
import tempfile
from array import array
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO, NamedTuple, TypeVar

from ibgold.capture import rules
from ibgold.capture.rules import remark
from ibgold.capture.samples.csv_table import MAX_WIDTH
from ibgold.capture.samples.sample import Sample
from ibgold.check.finding import finding
from ibgold.check.record import Record, Tap

MAX_SIZE = 256 << 20
MAX_CLOCKS = 10_000_000
_SLOWEST_CLOCK = 1000  # ns; a slower one shows that the design had no `timescale
_LEAST_SECONDS, _BYTES_A_SECOND = 20, 100_000
_UNKNOWN = str.maketrans("zuw-hl", "xxxx10")
T = TypeVar("T")


class _Changes(NamedTuple):
    times: Sequence[int]
    values: list[str]


@contextmanager
def open_waves(stream: BinaryIO, file: str) -> Iterator["Waves"]:
    """Raises ValueError."""
    with tempfile.NamedTemporaryFile() as copy:
        remarks = _copy(stream, copy, file)
        seconds = _LEAST_SECONDS + copy.tell() // _BYTES_A_SECOND
        context = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(1, context, _confine, (seconds,)) as child:
            yield Waves(child, copy.name, remarks)


def _copy(stream: BinaryIO, copy: Any, file: str) -> list[Record]:
    """wellen wants a file, and the stream may be a pipe or a gzip."""
    chunk = stream.read(1 << 20).removeprefix(b"\xef\xbb\xbf")
    is_vcd, last = chunk.lstrip().startswith(b"$"), b""
    while chunk:
        copy.write(last := chunk)
        if copy.tell() > MAX_SIZE:
            raise ValueError(f"larger than the limit of {MAX_SIZE >> 20} MiB for a waveform")
        chunk = stream.read(1 << 20)
    # A simulation that is killed leaves half a line.
    rest = last.rpartition(b"\n")[2] if is_vcd and b"\n" in last else b""
    if is_whole := not rest or re.fullmatch(rb"#\d+|.*\$end\s*|[01xz]\S+|b\S+ \S+", rest[-200:]):
        rest = b""
    size = copy.tell()
    copy.truncate(size - len(rest))
    copy.flush()
    message = f"The file ends after {size} bytes, in the middle of a line."
    return [] if is_whole else [remark(file, finding(rules.TRUNCATED, message))]


class Waves:
    needs_clock = True

    def __init__(self, child: ProcessPoolExecutor, path: str, remarks: list[Record]) -> None:
        self._child, self._path, self.remarks = child, path, remarks
        self.widths, self._unit = self._ask(_survey)

    def samples(self, paths: Sequence[str], clock: str | None) -> tuple[Tap, Iterator[Sample]]:
        """With no clock, as in a logic analyser's VCD, each step in time is a sample."""
        edges, signals = self._ask(_load, paths, clock)
        period = (edges[-1] - edges[0]) / (len(edges) - 1) if len(edges) > 1 else 0
        is_timed = bool(clock and self._unit and period * self._unit <= _SLOWEST_CLOCK * 10**6)
        unknown = ["x" * self.widths[path] for path in paths]
        samples = _sample(edges, signals, unknown, self._unit * is_timed, before=bool(clock))
        return Tap(is_simulated=True, counts="time"), samples

    def _ask(self, job: Callable[..., T], *arguments: object) -> T:
        try:
            return self._child.submit(_guarded, job, self._path, *arguments).result()
        except BrokenExecutor:
            raise ValueError("the waveform is damaged: its reader gave up") from None


def _sample(
    edges: Sequence[int], signals: list[_Changes], values: list[str], unit: int, *, before: bool
) -> Iterator[Sample]:
    """A register's output changes at the time of the edge, so what counts is the value `before`."""
    places = [0] * len(signals)
    for edge in edges:
        limit = edge - before
        for index, (times, changes) in enumerate(signals):
            at = places[index]
            if at < len(times) and times[at] <= limit:
                while at < len(times) and times[at] <= limit:
                    at += 1
                places[index], values[index] = at, changes[at - 1]
        yield Sample(tuple(values), edge, time=edge * unit // 10**6 if unit else None)


# All that follows runs in the child.


def _confine(seconds: int) -> None:
    quiet = os.open(os.devnull, os.O_WRONLY)
    os.dup2(quiet, 1)
    os.dup2(quiet, 2)
    for kind, most in ((resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0)):
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(
            kind, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard)
        )


def _guarded(job: Callable[..., T], *arguments: object) -> T:
    try:
        return job(*arguments)
    except _LimitError as error:
        raise ValueError(str(error)) from None
    except BaseException as error:  # a panic in Rust is no Exception
        reason = " ".join(str(error).split())[:120]
        raise ValueError(f"the waveform is damaged or cut short: {reason}") from None


class _LimitError(Exception):
    pass


@cache
def _open(path: str) -> tuple[Any, dict[str, Any]]:
    import pywellen

    waveform = pywellen.Waveform(path, multi_threaded=False)
    return waveform, {
        re.sub(r"\s*\[\d+:\d+\]$", "", each.full_name).replace(".", "/"): each
        for each in waveform.all_vars()
        if each.is_bit_vector and 0 < each.bitwidth <= MAX_WIDTH
    }


def _survey(path: str) -> tuple[dict[str, int], int]:
    """The width of each signal, and the unit of time in fs."""
    waveform, signals = _open(path)
    scale = waveform.timescale
    exponent = scale and scale.unit.to_exponent()
    unit = 0 if exponent is None else scale.factor * 10 ** max(0, exponent + 15)
    return {name: each.bitwidth for name, each in signals.items()}, unit


def _load(
    path: str, paths: Sequence[str], clock: str | None
) -> tuple[Sequence[int], list[_Changes]]:
    signals, edges = [_changes(_open(path)[1][each]) for each in paths], array("Q")
    if clock:
        level = None
        for time, value in _open(path)[1][clock].signal:
            if value == 1 and level == 0:
                edges.append(time)
            level = value
            _refuse_beyond(len(edges))
        return edges, signals
    times = sorted({time for each in signals for time in each.times}) or [0]
    step = math.gcd(*(time - times[0] for time in times)) or 1
    _refuse_beyond((times[-1] - times[0]) // step)
    return range(times[0], times[-1] + 1, step), signals


def _changes(variable: Any) -> _Changes:
    times, values, width = array("Q"), [], variable.bitwidth

    @cache
    def bits(value: int | str) -> str:
        text = f"{value:b}" if isinstance(value, int) else value.lower().translate(_UNKNOWN)
        return text.zfill(width)[-width:]

    for time, value in variable.signal:
        times.append(time)
        values.append(bits(value))
    return _Changes(times, values)


def _refuse_beyond(clocks: int) -> None:
    if clocks > MAX_CLOCKS:
        raise _LimitError(f"the waveform is longer than the limit of {MAX_CLOCKS:,} clocks")
