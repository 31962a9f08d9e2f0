"""A capture of signals, as records: each direction in the byte order that its packets prove."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from ibgold.capture import rules
from ibgold.capture.raw.detect import Score, order_note, score
from ibgold.capture.rules import remark
from ibgold.capture.samples.port_map import (
    DIRECTIONS,
    Port,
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
from ibgold.check.record import Record, Tap
from ibgold.check.rule import Severity
from ibgold.config.dut import Stream
from ibgold.config.file import Config
from ibgold.errors import InputError
from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.signals.stream import StreamFormat
from ibgold.signals.symbols import SymbolPort

_TRIAL_BEATS, _TRIAL_CLOCKS = 8192, 16384  # enough to find the byte order by
_OTHER = {"lsb": "msb", "msb": "lsb"}
_BITS = {"lsb": "lowest", "msb": "highest"}


class _Reading(NamedTuple):
    port: Port  # with the byte order that was found
    placed: list[Placed]
    score: Score
    training: str = ""
    end: Record | None = None  # no packet, only the place of the last sample


def read_signals(signals: Signals, file: str, config: Config | None) -> Iterator[Record]:
    """Raises ValueError or InputError."""
    readings, notes = _by_map(signals, file, config) if config else _by_names(signals, file)
    yield from signals.remarks
    for each in readings:
        if each.training:
            notes.append(finding(rules.TRAINING, f"{each.port.key}: {each.training}."))
    yield from (remark(file, note) for note in notes)

    placed = []
    for each in readings:
        taps: dict[Tap, Tap] = {}
        for at, record in each.placed:
            if record.tap not in taps:
                side, sees_all = DIRECTIONS.index(each.port.key), len(readings) > 1
                taps[record.tap] = replace(record.tap, side=side, sees_all=sees_all)
            record.tap = taps[record.tap]
            placed.append((at, record))
    number = 0
    for _, record in sorted(placed, key=lambda each: each[0]):
        if record.number:
            record.number = number = number + 1
        yield record
    yield from [each.end for each in readings if each.end][:1]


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


def _depth(port: Port) -> int:
    return port.paths["data"].count("/")


def _is_found(reading: _Reading) -> bool:
    return any(reading.score) or "TS" in reading.training


def _starts(reading: _Reading) -> set[bytes]:
    """Two streams that share these are stages of one direction."""
    return {it.data[:48] for _, it in reading.placed[:64] if it.is_data_packet and any(it.data)}


def _has_replies(reading: _Reading) -> bool:
    smps = (Packet(record.data).smp for _, record in reading.placed[:64])
    return any(smp and smp.method == Method.GET_RESP for smp in smps)


def _read(signals: Signals, port: Port, file: str, attach: str, lanes: list[int]) -> _Reading:
    """Of equally good readings, that which the map states wins."""
    widths = {role: signals.widths[path] for role, path in port.paths.items()}
    tap, samples = signals.samples(list(port.paths.values()), port.clock)
    orders = port.stream.first_byte, _OTHER[port.stream.first_byte]
    streams = [replace(port.stream, first_byte=o, lanes=n) for n in lanes for o in orders]  # type: ignore[arg-type]
    if port.stream.has_symbols:
        return _read_symbols(port, streams, widths, samples, file, tap)
    windows, last = windows_of(samples, list(port.paths))
    start = [replace(each, samples=each.samples[:_TRIAL_BEATS]) for each in windows[:16]]
    names = {role: path.rpartition("/")[2] for role, path in port.paths.items()}

    def read(stream: Stream, windows: list[Window]) -> list[Placed]:
        reader = BeatReader(StreamFormat.of(names, widths, stream.first_byte), attach, file, tap)
        return list(reader.read(windows))

    def tried(stream: Stream) -> Score:
        try:
            return _score(read(stream, start))
        except ValueError:
            return Score()

    scores = {stream: tried(stream) for stream in streams[: len(orders)]}
    best = max(scores, key=scores.__getitem__)
    return _Reading(
        port._replace(stream=best), read(best, windows), scores[best], end=_end(last, file)
    )


def _read_symbols(
    port: Port,
    streams: list[Stream],
    widths: dict[str, int],
    samples: Iterator[Sample],
    file: str,
    tap: Tap,
) -> _Reading:
    start = list(islice(samples, _TRIAL_CLOCKS))
    marks: dict[Stream, tuple[Score, bool, bool]] = {}
    for stream in streams:
        try:
            reader = SymbolReader(SymbolPort.of(stream, widths), file, tap)
        except InputError:
            if stream is streams[-1] and not marks:
                raise
            continue
        placed = list(reader.read(start))
        is_training = any("TS" in each for each in reader.progress)
        is_flawless = not any(record.remarks for _, record in placed)
        marks[stream] = _score(placed), is_training, is_training and is_flawless
    best = max(marks, key=marks.__getitem__)
    reader = SymbolReader(SymbolPort.of(best, widths), file, tap)
    placed = list(reader.read(chain(start, samples)))
    windows = list(dict.fromkeys(reader.progress))
    training = "; then ".join(windows[:2] + windows[2:][-2:]) or "no sample with a known value"
    return _Reading(
        port._replace(stream=best), placed, marks[best][0], training, _end(reader.last, file)
    )


def _score(placed: list[Placed]) -> Score:
    return score(record.data for _, record in placed[:64])


def _end(sample: Sample | None, file: str) -> Record | None:
    return sample and replace(sample.record(b"", file, Tap()), number=0)
