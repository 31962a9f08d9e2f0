"""VCD, FST and GHW waveforms.

wellen reads them, in a child process: on a damaged file it may abort or loop.
"""

import math
import multiprocessing
import multiprocessing.connection
import os
import re
import tempfile
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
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
_SLOWEST_SHARE = 10  # how many times longer the child may take on a busy machine
_UNKNOWN = str.maketrans("zuw-hl", "xxxx10")
T = TypeVar("T")


class _Changes(NamedTuple):
    times: Sequence[int]
    values: list[str]


@contextmanager
def open_waves(stream: BinaryIO, file: str) -> Iterator["Waves"]:
    """Raises ValueError."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with (path := Path(folder, "waves")).open("wb") as copy:
            remarks = _copy(stream, copy, file)
        child = _Child(str(path), _LEAST_SECONDS + path.stat().st_size // _BYTES_A_SECOND)
        try:
            yield Waves(child, remarks)
        finally:
            child.close()


class _Child:
    """A process that runs jobs on one file, and is given up if a job takes too long."""

    def __init__(self, path: str, seconds: int) -> None:
        can_fork = "fork" in multiprocessing.get_all_start_methods()
        context: Any = multiprocessing.get_context("fork" if can_fork else "spawn")
        self._pipe, other = context.Pipe()
        self._process = context.Process(target=_serve, args=(other, path, seconds), daemon=True)
        self._process.start()
        self._seconds = seconds
        other.close()

    def ask(self, job: Callable[..., T], *arguments: object) -> T:
        """Raises ValueError or MemoryError."""
        try:
            self._pipe.send((job, arguments))
            # Where its CPU time can be limited, that limit ends a loop sooner than this one.
            if not self._pipe.poll(_SLOWEST_SHARE * self._seconds):
                raise EOFError
            result: T | Exception = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise ValueError("the waveform is damaged: its reader gave up") from None
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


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

    def __init__(self, child: _Child, remarks: list[Record]) -> None:
        self._child, self.remarks = child, remarks
        self.widths, self._unit = self._child.ask(_survey)

    def samples(self, paths: Sequence[str], clock: str | None) -> tuple[Tap, Iterator[Sample]]:
        """With no clock, as in a logic analyser's VCD, each step in time is a sample."""
        edges, signals = self._child.ask(_load, paths, clock)
        period = (edges[-1] - edges[0]) / (len(edges) - 1) if len(edges) > 1 else 0
        is_timed = bool(clock and self._unit and period * self._unit <= _SLOWEST_CLOCK * 10**6)
        unknown = ["x" * self.widths[path] for path in paths]
        samples = _sample(edges, signals, unknown, self._unit * is_timed, before=bool(clock))
        return Tap(is_simulated=True, counts="time"), samples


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


def _serve(pipe: Any, path: str, seconds: int) -> None:
    _confine(seconds)
    parent: Any = multiprocessing.parent_process()
    while pipe in multiprocessing.connection.wait([pipe, parent.sentinel]):
        job, arguments = pipe.recv()
        pipe.send(_guarded(job, path, *arguments))


def _confine(seconds: int) -> None:
    with tempfile.TemporaryFile() as quiet:  # Rust prints its panics
        os.dup2(quiet.fileno(), 1)
        os.dup2(quiet.fileno(), 2)
    try:
        import resource
    except ImportError:  # on Windows
        return
    for kind, most in ((resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0)):
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(
            kind, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard)
        )


def _guarded(job: Callable[..., T], *arguments: object) -> T | Exception:
    try:
        return job(*arguments)
    except _LimitError as error:
        return ValueError(str(error))
    except MemoryError:
        return MemoryError()
    except BaseException as error:  # a panic in Rust is no Exception
        reason = " ".join(str(error).split())[:120]
        return ValueError(f"the waveform is damaged or cut short: {reason}")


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
