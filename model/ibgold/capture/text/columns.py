"""Tries the readings of each column of a text, and takes the packets that the best one shows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise
from operator import attrgetter

from ibgold.capture.raw.bare_mad import MAD_START
from ibgold.capture.raw.detect import LRH_START, starts_headers
from ibgold.capture.text.evidence import Evidence, Piece, pieces
from ibgold.capture.text.fields import Field, Place
from ibgold.capture.text.readings import Reading, candidates
from ibgold.capture.text.stream import Stream
from ibgold.capture.text.window import Window
from ibgold.wire import roce
from ibgold.wire.link_packet import LinkPacket

_SAMPLE_ROWS, _SAMPLE_SIZE = 10_000, 1 << 17  # enough to hold a whole packet of any size
_MOST_READINGS = 8  # that one column may mix
_HEADERS = 60  # bytes, through the BTH behind a GRH
_TIME_DIGITS, _INDEX_DIGITS = 14, 6
_LEVELS = (Evidence.VCRC, Evidence.NEAR, Evidence.BOUNDS)


@dataclass(slots=True)
class Found:
    piece: Piece
    reading: Reading
    first: Field
    last: Field
    word: int
    offset: int  # of its start in `first`
    is_mixed: bool = False  # its rows are from several columns
    is_in_doubt: bool = False  # it looks faulty, and may only be misread


class Columns:
    """Packets with the strongest evidence are taken first, so that no guess can damage them."""

    def __init__(self, fields: Iterable[Field], window: Window) -> None:
        self.window = window
        self.found: list[Found] = []
        self.by_place: dict[Place, list[Field]] = {}
        self.digits_taken: dict[int, int] = {}  # by line, in packets that a CRC proves
        for field in fields:
            self.by_place.setdefault(field.place, []).append(field)
        self.counters = {place for place, each in self.by_place.items() if _is_counter(each)}
        self.data_columns: set[tuple[str, int]] = set()  # where packets were found
        self._proven: set[tuple[Place | None, Reading]] = set()
        self._hopeless: dict[object, set[Reading]] = {}

    def take_packets(self) -> None:
        for least in _LEVELS:
            self.counters -= {each for each in self.counters if each.column < 0}  # they may grow
            done = set(self.counters)
            # Taking a column's data makes new columns of the numbers beside it.
            while places := [each for each in self.by_place if each not in done]:
                done.update(places)
                for place in places:
                    if place.column < 0 and _is_counter(self.by_place[place]):
                        self.counters.add(place)
                    else:
                        self._take_from(self.by_place[place], least, place)
            tried: list[list[Field]] = []
            for variant in range(3):
                for fields in self._mixtures(variant):
                    if fields not in tried:
                        tried.append(fields)
                        self._take_from(fields, least, None)

    def _mixtures(self, variant: int) -> Iterator[list[Field]]:
        """One field of each line, for packets whose lines have different labels."""
        columns = [
            fields
            for place, fields in self.by_place.items()
            if place not in self.counters and not place.is_value and place.column >= 0
        ]
        free = [fields for fields in columns if _has_free(fields)]
        if len(free) < 2 or sum(len(it.text) for each in free for it in each if _is_free(it)) < 40:
            return
        least = 4 if variant == 1 else 0
        fields = [it for each in columns for it in each if it.taken or len(it.text) >= least]
        fields.sort(key=attrgetter("line", "column"))

        def rank(field: Field) -> tuple[bool, int]:
            return field.taken, field.column if variant == 2 else len(field.text)

        chosen = [max(line, key=rank) for _, line in groupby(fields, attrgetter("line"))]
        directions = {each.place.side for each in chosen} - {None}
        yield chosen
        if len(directions) > 1:
            yield from ([it for it in chosen if it.place.side == side] for side in directions)

    def _take_from(self, fields: list[Field], least: Evidence, place: Place | None) -> None:
        for _ in range(_MOST_READINGS):
            sample = _sample(fields)
            free = [each for each in sample if _is_free(each)]
            if sum(len(each.text) for each in free) < LinkPacket.SIZE:
                return
            if place is None and len({each.place for each in free}) < 2:
                return
            stream, found = self._best(sample, free, least, place)
            if sample[-1] is not fields[-1]:
                reading = stream.reading if stream else Reading()
                stream = Stream(fields, reading, self.window, is_mixed=place is None)
                found = self._pieces(stream, least, place)
            if not (stream and found):
                return
            if least is Evidence.VCRC:
                self._proven.add((place, stream.reading))
            for piece in found:
                self._take(stream, piece)
            if stream.reading.has_valid_flag:
                _mark_idle(fields, stream.reading)

    def _best(
        self, fields: list[Field], free: list[Field], least: Evidence, place: Place | None
    ) -> tuple[Stream | None, list[Piece]]:
        best: tuple[tuple[int, ...], Stream | None, list[Piece]] = ((), None, [])
        hopeless = self._hopeless.setdefault(place or (free[0], len(free)), set())
        for reading in candidates(free, self.window):
            if reading in hopeless:
                continue
            is_trusted = least is Evidence.VCRC or (place, reading) in self._proven
            if not is_trusted and not _drops_only_labels(reading, free):
                continue
            stream = Stream(fields, reading, self.window, is_mixed=place is None)
            found = self._pieces(stream, least, place)
            if least is Evidence.BOUNDS:
                _mark_headers(stream)
            if not found:
                is_proven = (place, reading) in self._proven
                if reading != Reading() and not is_proven and not _may_hold_packets(stream):
                    hopeless.add(reading)
                continue
            flaws = _flaws(stream, found)
            if flaws and all(each.is_link for each in found) and reading != Reading():
                continue  # 16 bits of CRC may match by chance
            strengths = [each.evidence for each in found]
            score = (*(strengths.count(each) for each in reversed(Evidence)), -flaws)
            if score > best[0]:
                best = score, stream, found
            if not flaws and least is Evidence.VCRC:
                break
        return best[1:]

    def _pieces(self, stream: Stream, least: Evidence, place: Place | None) -> list[Piece]:
        """A packet with no right CRC is not believed against what right CRCs have shown."""
        proven = {reading for each, reading in self._proven if place in (each, None)}
        is_odd = (proven or not place) and stream.reading not in {*proven, Reading()}

        def is_believed(piece: Piece) -> bool:
            field = stream.fields[stream.row(piece.start)]
            is_label = not field.taken and field.line in self.digits_taken
            return piece.evidence >= Evidence.ICRC or not (is_odd or is_label)

        return list(filter(is_believed, pieces(stream, least)))

    def _take(self, stream: Stream, piece: Piece) -> None:
        reading, starts = stream.reading, stream.starts
        first, last = stream.row(piece.start), stream.row(piece.stop - 1)
        is_sliced = reading.first or reading.stop is not None
        for row in range(first, last + 1):
            field = stream.fields[row]
            if not field.taken:
                field.taken = True
                if is_sliced:
                    self._set_aside(field, reading)
                if piece.evidence >= Evidence.FIT:
                    self.digits_taken[field.line] = len(field.text)
                if row in (first, last):
                    field.size = starts[row + 1] - starts[row]
                    field.rest = ((0, stream.data[starts[row] : starts[row + 1]]),)
            if field.rest:
                base = stream.offsets.get(row, 0) - starts[row]
                field.rest = _without(field.rest, base + piece.start, base + piece.stop)
        field.is_packet = first == last and not field.rest and piece.start == starts[first]
        if piece.doubt:
            following = stream.fields[stream.row(piece.stop)]
            following.doubt = following.doubt or piece.doubt
        if not (stream.is_mixed and stream.fields[first].place.is_bare):
            self.data_columns.add(stream.fields[first].place.in_any_direction)
        offset = stream.offsets.get(first, 0) + piece.start - starts[first]
        word = reading.swap or stream.words[first]
        self.found.append(
            Found(piece, reading, stream.fields[first], field, word, offset, stream.is_mixed)
        )

    def _set_aside(self, field: Field, reading: Reading) -> None:
        """The numbers beside the data are still to be accounted for."""
        before, data, after = reading.parts(field.text)
        field.text = " ".join(data)
        for side, numbers in (("<", before), (">", after)):
            if numbers:
                place = _beside(field.place, side)
                other = Field(field.line, " ".join(numbers), place, field.column)
                self.by_place.setdefault(place, []).append(other)


@lru_cache(256)
def _beside(place: Place, side: str) -> Place:
    return place._replace(label=place.label + side, column=-1, is_bare=False)


def _without(
    runs: tuple[tuple[int, bytes], ...], start: int, stop: int
) -> tuple[tuple[int, bytes], ...]:
    parts = []
    for at, data in runs:
        if stop <= at or at + len(data) <= start:
            parts.append((at, data))
        else:
            parts += [(at, data[: max(0, start - at)]), (stop, data[stop - at :])]
    return tuple(each for each in parts if each[1])


def _is_free(field: Field) -> bool:
    return not field.taken or bool(field.rest)


def _has_free(fields: list[Field]) -> bool:
    return any(not each.taken or each.rest for each in fields)


def _sample(fields: list[Field]) -> list[Field]:
    """The first free fields, and one of each run of taken fields between them."""
    sample: list[Field] = []
    size = 0
    for field in fields:
        if not field.taken or field.rest:
            size += len(field.text)
        elif len(sample) > 1 and not _is_free(sample[-1]) and not _is_free(sample[-2]):
            sample.pop()
        sample.append(field)
        if size > _SAMPLE_SIZE or len(sample) > _SAMPLE_ROWS:
            break
    return sample


def _drops_only_labels(reading: Reading, fields: list[Field]) -> bool:
    """With no CRC to prove a slice right, what it leaves out must look unlike the data."""
    if not reading.first and reading.stop is None:
        return True
    dropped: dict[int, list[str]] = {}
    alike = set()
    for field in fields[:1024]:
        before, data, after = reading.parts(field.text)
        for at, number in enumerate([*before, *after] if data else ()):
            dropped.setdefault(at, []).append(number)
            if reading.width or len(number) == len(data[0]):
                alike.add(at)
    return all(len(dropped[at]) > 1 and is_regular(dropped[at]) for at in alike)


def _mark_idle(fields: list[Field], reading: Reading) -> None:
    """A line that lacks the flags is an idle clock if its word is zero, unknown or repeated."""
    before = ""
    for field in fields:
        text = field.text if field.taken else " ".join(reading.parts(field.text)[1])
        field.is_idle = not field.taken and (text == before or not text.strip("0xzuXZU "))
        before = text


def _mark_headers(stream: Stream) -> None:
    for match in LRH_START.finditer(stream.data):
        at = match.start()
        if stream.is_row_start(at) and starts_headers(stream.data[at : at + _HEADERS]):
            stream.fields[stream.row(at)].has_header = True


def _may_hold_packets(stream: Stream) -> bool:
    data = stream.data
    heads = (data[it.start() : it.start() + _HEADERS] for it in LRH_START.finditer(data))
    mads = (stream.is_row_start(each.start()) for each in MAD_START.finditer(data))
    return any(map(starts_headers, heads)) or any(mads) or bool(roce.MARKS.search(data))


def _flaws(stream: Stream, found: Sequence[Piece]) -> int:
    """How often a packet has bytes beside it that the reading does not explain."""
    stops = {each.stop for each in found}
    loose = (it for it in found[1:] if it.start not in stops and not stream.is_row_start(it.start))
    is_loose = stream.row(found[0].start) == 0 < found[0].start
    return sum(bool(each.doubt) for each in found) + is_loose + sum(1 for _ in loose)


def _is_counter(fields: list[Field]) -> bool:
    """Whether a column holds times, indexes, flags or one short constant, and so no packet."""
    count = fields[0].text.count(" ") + 1
    if len(fields) < 4 or count > 4 or len(fields[0].text) == 2 * LinkPacket.SIZE:
        return False
    if any(each.text.count(" ") != count - 1 or len(each.text) > 20 * count for each in fields):
        return False
    numbers = " ".join(each.text for each in fields).split(" ")
    return all(is_regular(numbers[at::count]) for at in range(count))


def is_regular(numbers: Sequence[str]) -> bool:
    """Whether the numbers have one digit, stay the same, or count up. An index may start again."""
    if max(map(len, numbers)) == 1:
        return True
    keys = [(len(each), each) for each in (it.lstrip("0").lower() for it in numbers)]
    # The words of a packet may rise too, but they are wider than any count.
    widest = max(keys)
    if widest[0] > (_TIME_DIGITS if "".join(numbers).isdecimal() else _INDEX_DIGITS):
        return min(keys) == widest
    falls = {after for before, after in pairwise(keys) if after < before}
    rises = sum(after > before for before, after in pairwise(keys))
    if not falls:
        return keys[0][0] > 0 or 2 * rises >= len(keys) - 1  # most words of a packet may be zeros
    return (
        widest[0] <= _INDEX_DIGITS
        and len(falls) == 1
        and 10 * rises >= 8 * len(keys)
        and min(keys) in falls
    )
