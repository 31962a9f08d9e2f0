"""A capture of signals, as records: each direction in the byte order that its packets prove."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

from ibgold.capture import rules
from ibgold.capture.raw.detect import Score, order_note, score
from ibgold.capture.rules import other_traffic, remark
from ibgold.capture.samples.port_map import (
    DIRECTIONS,
    MappedStream,
    as_toml,
    guessed_ports,
    is_cable,
    is_users,
    mapped_ports,
)
from ibgold.capture.samples.sample import Sample, Signals
from ibgold.capture.samples.stream import BeatReader, Placed, Window, windows_of
from ibgold.capture.samples.symbols import SymbolReader
from ibgold.check.finding import Finding, finding
from ibgold.check.record import Form, Record, Tap
from ibgold.check.rule import Severity
from ibgold.config.dut import Stream
from ibgold.config.file import Config
from ibgold.errors import InputError
from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.signals.stream import StreamFormat
from ibgold.signals.symbols import SymbolPort
from ibgold.wire import roce

_PROBED_BEATS, _PROBED_CLOCKS = 8192, 16384  # enough to find the byte order by
_FIRST_RECORDS = 4096  # of a transceiver's port; with fewer, the note on training comes first
_OTHER = {"lsb": "msb", "msb": "lsb"}
_BITS = {"lsb": "lowest", "msb": "highest"}


class _Source:
    """The samples of one direction, with X in place of whatever it holds during reset."""

    def __init__(self, signals: Signals, port: MappedStream) -> None:
        self.last: Sample | None = None
        self._reset = port.reset
        paths = [*port.paths.values(), *([port.reset.path] if port.reset else [])]
        self.tap, self._samples = signals.samples(paths, port.clock)
        if port.parts:
            parts = [port.parts.get(role) for role in port.paths] + [None] * bool(port.reset)
            cuts = [slice(-it.stop, -it.start or None) if it else slice(None) for it in parts]
            self._samples = (
                each._replace(
                    values=[bits[cut] for bits, cut in zip(each.values, cuts, strict=True)]
                )
                for each in self._samples
            )

    def samples(self) -> Iterator[Sample]:
        if not self._reset:
            for self.last in self._samples:  # noqa: B020
                yield self.last
            return
        level, was_reset = self._reset.level, False
        for self.last in self._samples:  # noqa: B020
            values, at, line, time, after_gap = self.last
            if is_reset := values[-1] == level:
                values, after_gap = ["x"] * len(values), after_gap or not was_reset
            was_reset = is_reset
            yield Sample(values[:-1], at, line, time, after_gap)


class _Reading(NamedTuple):
    port: MappedStream  # with the byte order that was found
    placed: list[Placed]  # its first records
    rest: Iterator[Placed]  # the others, which are read as they are needed
    score: Score
    source: _Source
    symbols: SymbolReader | None = None

    @property
    def training(self) -> str:
        """How far training got, in the samples that have been read."""
        if not self.symbols:
            return ""
        windows = list(dict.fromkeys(self.symbols.progress))
        return "; then ".join(windows[:2] + windows[2:][-2:]) or "no sample with a known value"


def read_signals(signals: Signals, file: str, config: Config | None) -> Iterator[Record]:
    """Raises ValueError or InputError."""
    readings, notes = _by_map(signals, file, config) if config else _by_names(signals, file)
    yield from (remark(file, note) for note in notes)
    is_short = all(len(each.placed) < _FIRST_RECORDS for each in readings)
    if is_short:
        yield from _training_notes(readings, file)
    number, directions = 0, (_with_side(each, len(readings) > 1) for each in readings)
    others = 0
    for _, record in heapq.merge(*directions, key=itemgetter(0)):
        if record.tap.form is Form.ROCE and not (roce.locate(record.data) or record.remarks):
            others += 1
            continue
        if record.number:
            record.number = number = number + 1
        yield record
    if not is_short:
        yield from _training_notes(readings, file)
    yield from signals.remarks
    if others:
        yield other_traffic(file, others)
    if last := readings[0].source.last:  # it tells the checker how long no reply came
        yield replace(last.record(b"", file, Tap()), number=0)


def _training_notes(readings: list[_Reading], file: str) -> Iterator[Record]:
    for each in readings:
        if each.training:
            yield remark(file, finding(rules.TRAINING, f"{each.port.key}: {each.training}."))


def _with_side(reading: _Reading, sees_all: bool) -> Iterator[Placed]:
    key = reading.port.key
    with_side = cache(lambda tap: replace(tap, side=DIRECTIONS.index(key), sees_all=sees_all))
    for at, record in chain(reading.placed, reading.rest):
        record.tap = with_side(record.tap)
        if reading.symbols and not record.number:
            record.remarks = tuple(
                replace(it, message=f"{key}: {it.message}") for it in record.remarks
            )
        yield at, record


def _by_map(signals: Signals, file: str, config: Config) -> tuple[list[_Reading], list[Finding]]:
    readings, notes = [], []
    ports = list(mapped_ports(config, signals.widths))
    for port in ports:
        try:
            reading = _read(signals, port, file, config.dut.attach, [port.stream.lanes])
        except InputError as error:
            raise InputError(f"{config.path}: dut.{port.key}: {error}") from None
        readings.append(reading)
        if (found := reading.port.stream.first_byte) != port.stream.first_byte:
            order = f"from {port.key} with the first in the {_BITS[found]} bits"
            note = order_note(order, reading.score)
            if f"dut.{port.key}.first_byte" in config.keys:
                cause = (
                    f"The map says {_OTHER[found]}. Either it is wrong, or the design swaps lanes."
                )
                note = replace(note, severity=Severity.WARNING, cause=cause)
            notes.append(note)
    for key in DIRECTIONS:
        if getattr(config.dut, key) != Stream() and all(port.key != key for port in ports):
            message = f"The capture has none of the signals of [dut.{key}]."
            cause = "Only the other direction was checked."
            notes.append(finding(rules.GUESSED_MAP, message, cause=cause))
    return readings, notes


def _by_names(signals: Signals, file: str) -> tuple[list[_Reading], list[Finding]]:
    ports, busy = list(guessed_ports(signals.widths)), list[_Reading]()
    for port in ports:
        if len(busy) > 1 and _depth(port) > _depth(busy[0].port) and any(map(_is_found, busy)):
            break  # the rest are these again, inside the design
        with suppress(InputError):  # its widths do not fit together
            reading = _read(signals, port, file, "link", [1, 4])
            if reading.placed or reading.training:
                busy.append(reading)
    if not (first := next(filter(_is_found, busy), None)):
        names = ", ".join(islice((path.rpartition("/")[2] for path in signals.widths), 12))
        guess = f"no packet shows with {', '.join(as_toml(ports[0]))}" if ports else ""
        raise ValueError(
            "pass --map with a file whose [dut.rx] or [dut.tx] names the signals; "
            + (guess or f"no stream stands out among {names or 'none'}")
        )
    # A stream that its name makes the other direction is read however faulty it is.
    others = [each for each in busy if each is not first and not _starts(each) & _starts(first)]
    named = [it for it in others if it.port.key != first.port.key and is_cable(it.port)]
    second = next(
        iter(named + [it for it in others if _is_found(it) and not is_users(it.port)]), None
    )
    readings = [first]
    if second:
        key = DIRECTIONS[1 - DIRECTIONS.index(first.port.key)]
        if not is_cable(first.port) and _has_replies(second) > _has_replies(first):
            first, key = first._replace(port=first.port._replace(key="rx")), "tx"
        readings = [first, second._replace(port=second.port._replace(key=key))]
        readings.sort(key=lambda each: each.port.key)
    lines = ["The signals were taken to be:"]
    if signals.needs_clock and (clock := readings[0].port.clock):
        lines += ["[dut]", f'clock = {{ signal = "{clock.rpartition("/")[2]}" }}']
    for each in readings:
        lines += [f"[dut.{each.port.key}]", *as_toml(each.port)]
    used = [each.port.paths for each in readings]
    if unused := [it.port.paths["data"] for it in busy if it.port.paths not in used]:
        lines.append(f"# These were not checked: {', '.join(dict.fromkeys(unused))}")
    return readings, [finding(rules.GUESSED_MAP, "\n".join(lines))]


def _depth(port: MappedStream) -> int:
    return port.paths["data"].count("/")


def _is_found(reading: _Reading) -> bool:
    return any(reading.score) or "TS" in reading.training


def _starts(reading: _Reading) -> set[bytes]:
    """Two streams that share these are stages of one direction."""
    records = [it for _, it in reading.placed[:64] if it.is_data_packet or it.tap.form is Form.ROCE]
    return {it.data[:48] for it in records if any(it.data)}


def _has_replies(reading: _Reading) -> bool:
    smps = (Packet(record.data).smp for _, record in reading.placed[:64])
    return any(smp and smp.method == Method.GET_RESP for smp in smps)


def _read(
    signals: Signals, port: MappedStream, file: str, attach: str, lanes: list[int]
) -> _Reading:
    """Of equally good readings, that which the map states wins."""
    widths = {role: signals.widths[path] for role, path in port.paths.items()}
    widths |= {role: len(bits) for role, bits in port.parts.items()}
    orders = port.stream.first_byte, _OTHER[port.stream.first_byte]
    streams = [replace(port.stream, first_byte=o, lanes=n) for n in lanes for o in orders]  # type: ignore[arg-type]
    source = _Source(signals, port)
    if port.stream.has_symbols:
        reading = _read_symbols(port, streams, widths, source, file)
    else:
        reading = _read_beats(port, streams[: len(orders)], widths, source, file, attach)
    if port.reset and not port.reset.is_stated and not _is_found(reading):
        # The signal that was taken for a reset may be none, or have the other polarity.
        other = _read(signals, port._replace(reset=None), file, attach, lanes)
        return other if _is_found(other) else reading
    return reading


def _read_beats(
    port: MappedStream,
    streams: list[Stream],
    widths: dict[str, int],
    source: _Source,
    file: str,
    attach: str,
) -> _Reading:
    windows, start = windows_of(source.samples(), list(port.paths)), list[Window]()
    beats = 0
    for window in windows:
        start.append(window)
        if (beats := beats + len(window.samples) + 1) >= _PROBED_BEATS:
            break
    names = {role: path.rpartition("/")[2] for role, path in port.paths.items()}

    def read(stream: Stream, windows: Iterable[Window]) -> Iterator[Placed]:
        form = StreamFormat.of(names, widths, stream.first_byte)
        return BeatReader(form, attach, file, source.tap).read(windows)

    def tried(stream: Stream) -> Score:
        try:
            return _score(read(stream, [replace(each, goes_on=False) for each in start]))
        except ValueError:
            return Score()

    scores = {stream: tried(stream) for stream in streams}
    best = max(scores, key=scores.__getitem__)
    placed = read(best, chain(start, windows))
    return _Reading(
        port._replace(stream=best), list(islice(placed, 64)), placed, scores[best], source
    )


def _read_symbols(
    port: MappedStream, streams: list[Stream], widths: dict[str, int], source: _Source, file: str
) -> _Reading:
    samples = source.samples()
    start = list(islice(samples, _PROBED_CLOCKS))
    marks: dict[Stream, tuple[Score, bool, bool]] = {}
    for stream in streams:
        try:
            reader = SymbolReader(SymbolPort.of(stream, widths), file, source.tap)
        except InputError:
            if stream is streams[-1] and not marks:
                raise
            continue
        placed = list(reader.read(start))
        is_training = any("TS" in each for each in reader.progress)
        is_flawless = not any(record.remarks for _, record in placed)
        marks[stream] = _score(placed), is_training, is_training and is_flawless
    best = max(marks, key=marks.__getitem__)
    reader = SymbolReader(SymbolPort.of(best, widths), file, source.tap)
    rest = reader.read(chain(start, samples))
    placed = sorted(islice(rest, _FIRST_RECORDS), key=itemgetter(0))
    found = max(marks[best][0], _score(each for each in placed if each[1].number))
    return _Reading(port._replace(stream=best), placed, rest, found, source, reader)


def _score(placed: Iterable[Placed]) -> Score:
    return score(record.data for _, record in islice(placed, 64))
