"""Accounts for the numbers that are in no packet, and says which could hold one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, product
from operator import attrgetter
from typing import NamedTuple

from ibgold.capture.raw.bare_mad import refusal
from ibgold.capture.raw.detect import starts_link_packet, starts_packet
from ibgold.capture.text.columns import Columns, Found, is_regular
from ibgold.capture.text.evidence import UNPROVEN, Evidence
from ibgold.capture.text.fields import Field, is_only_numbers
from ibgold.capture.text.readings import EACH_WORD, LEAST_PACKET, WORD_SIZES, Reading
from ibgold.wire.crc import VCRC_SIZE, is_second_vcrc, vcrc
from ibgold.wire.data_packet import MAX_PACKET_SIZE, TRAILER_SIZE, stated_size
from ibgold.wire.headers import LRH
from ibgold.wire.link_packet import LinkPacket

_WIDEST_GAP = 8  # lines between the rows of one run
_MOST_COLUMNS = 8
_LEAST_BODY = LEAST_PACKET - TRAILER_SIZE
_MAY_BELONG = "these numbers may or may not belong to the faulty packet beside them"
_DATA_LIKE = re.compile(r"[0-9a-fA-F]{8}|(?:\b[0-9a-fA-F]{2,}+ ){2}")


class Run(NamedTuple):
    """Fields that follow each other and are in no packet."""

    first: int
    last: int
    problem: str = ""  # why it was not read, if it could hold a packet


def leftovers(columns: Columns) -> list[Run]:
    """The runs that look like data. It completes packets whose VCRC stands apart."""
    irregular: list[Field] = []
    runs: list[Run] = []
    for place, fields in columns.by_place.items():
        for run in () if place in columns.counters else _runs(fields):
            texts = _unexplained(run, columns)
            irregular += run if texts else []
            if problem := _problem(run, texts, columns):
                runs.append(Run(_line_of(problem, run), run[-1].line, problem[1]))
            elif len(text := " ".join(texts)) >= 2 * LinkPacket.SIZE and _DATA_LIKE.search(text):
                runs.append(Run(run[0].line, run[-1].line))
    irregular.sort(key=attrgetter("line", "column"))
    runs += _near_packets(irregular, columns)
    runs += _ragged(columns)
    for run in _runs([it for it in irregular if not it.place.is_value], 1):
        if len({each.place for each in run}) > 1 and _is_wrapped_packet(run):
            runs.append(Run(run[0].line, run[-1].line, _why_unread(run)[1]))
    return _merged(runs)


def _is_wrapped_packet(run: list[Field]) -> bool:
    """Whether numbers in several columns, on lines that follow each other, could be a packet."""
    longest = [
        max(line, key=lambda it: len(it.text)) for _, line in groupby(run, attrgetter("line"))
    ]
    texts = [each.text for each in longest if len(each.text) >= 8]
    has_letters = [each for each in texts if not each.replace(" ", "").isdecimal()]
    has_zeros = re.search(r"0000|\b0+ 0+\b", " ".join(texts))  # as all headers have
    is_long = _size(texts if has_zeros else has_letters) >= _LEAST_BODY
    return (len(longest) > 1 and is_long) or _holds_link_packet(longest)


def _line_of(problem: tuple[int, str], run: list[Field]) -> int:
    return problem[0] or run[0].line


def _merged(runs: list[Run]) -> list[Run]:
    """One cause gives one run."""
    merged: list[Run] = []
    for run in sorted(runs):
        before = merged[-1] if merged else None
        if before and run.first <= before.last + 1 and bool(run.problem) <= bool(before.problem):
            merged[-1] = before._replace(last=max(before.last, run.last))
        else:
            merged.append(run)
    return merged


def _runs(fields: Sequence[Field], widest_gap: int = _WIDEST_GAP) -> Iterator[list[Field]]:
    run: list[Field] = []
    for field in fields:
        is_free = not field.taken or field.rest
        if run and (not is_free or field.line > run[-1].line + widest_gap):
            yield run
            run = []
        if is_free:
            run.append(field)
    if run:
        yield run


def _text(field: Field) -> str:
    return " ".join(data.hex() for _, data in field.rest) if field.taken else field.text


def _unexplained(run: list[Field], columns: Columns) -> list[str]:
    """The run's text without its times, flags, constants, and the labels of packets."""
    taken = columns.digits_taken
    texts = [
        _text(each)
        for each in run
        if each.taken or len(each.text) >= min(taken.get(each.line, 0), 2 * LEAST_PACKET)
    ]
    texts = [each for each in texts if each.strip("xzuXZU ")]  # words that were never written
    rows = [each.split() for each in texts]
    if len(rows) < 3 or (max(map(len, texts)) >= 2 * LEAST_PACKET and len(set(texts)) > 1):
        return texts
    if len(set(texts)) == 1:
        return texts[:1]
    if len(set(map(len, rows))) > 1 or len(rows[0]) > _MOST_COLUMNS:
        return texts
    kept = [each for each in zip(*rows, strict=True) if not is_regular(each)]
    return [" ".join(row) for row in zip(*kept, strict=True)]


def _size(texts: Sequence[str]) -> int:
    """The most bytes that these numbers may stand for."""
    sizes = [(len(each) + 1) // 2 for text in texts for each in text.split()]
    is_unpadded = len(sizes) > 4 and "0" in texts  # so every word is as wide as the widest
    return max(sizes) * len(sizes) if is_unpadded else sum(sizes)


def _problem(run: list[Field], texts: list[str], columns: Columns) -> tuple[int, str] | None:
    """Why a run that could hold a packet, or a part of one, was not read; and on which line."""
    data, is_long = _bytes(run), _size(texts) >= _LEAST_BODY
    for field in run:
        if field.doubt:
            return field.line, field.doubt
    if all(each.is_idle for each in run):
        return None
    if not "".join(map(_text, run)).strip("0 xzuXZU"):
        is_packet = len(run) < 3 and is_long and not (run[0].place.is_decoded or run[0].taken)
        return _why_unread(run) if is_packet and not run[0].place.is_value else None
    if any(each.taken or each.has_header for each in run):
        return _why_unread(run)
    if not columns.found and len(" ".join(texts).split()) > 1 and (mistyped := _mistyped(run)):
        return mistyped  # it is the likeliest reason why nothing was read
    is_decimal = data.hex().isdecimal()
    is_comment = columns.window.line(run[0].line).lstrip().startswith(("#", "//"))
    if starts_packet(data) and (len(data) > LRH.SIZE or not is_comment) and not is_decimal:
        return _why_unread(run)
    if (
        (not is_decimal or len(data) > 32)
        and not run[0].place.is_value
        and len(data) >= 8
        and refusal(data)
    ):
        return _why_unread(run)
    if run[0].place.is_value and max(map(len, texts), default=0) < 2 * LEAST_PACKET:
        return None
    if texts and (_is_data_column(run, columns) or _holds_link_packet(run)):
        return _why_unread(run)
    if is_long:
        numbers = " ".join(texts).split()
        # Every packet has zeros in its headers, and a column of small counts may have none.
        is_small = max(map(len, numbers)) <= (12 if all(map(str.isdecimal, numbers)) else 3)
        zeros = sum(not each.strip("0") for each in numbers)
        return None if is_small and zeros < 2 else _why_unread(run)
    for field in run:
        row = Reading().decode(field.text)[0]
        has_label = field.place.side is not None or field.place.is_bare
        is_mac = columns.window.line(field.line).count(":") >= 5
        is_link = len(row) == LinkPacket.SIZE and row[0] < 0x20 and not field.text.isdecimal()
        if is_link and has_label and texts and not is_mac:
            return field.line, (
                "these six bytes could be a link packet, but their LPCRC is wrong, "
                "and nothing else shows that they are one"
            )
    return None


def _is_data_column(run: list[Field], columns: Columns) -> bool:
    """Whether the run looks like the rows that have held packets, in either direction."""
    place = run[0].place
    if place.is_decoded:
        return any(_bytes(run))
    is_labelled = len(run) > 2 or not place.is_bare
    return is_labelled and place.in_any_direction in columns.data_columns


def _holds_link_packet(run: list[Field]) -> bool:
    if len(run) > 2 * LinkPacket.SIZE:
        return False
    tails = [" ".join(each.text for each in run[at:]) for at in range(len(run))]
    readings = (
        Reading(radix=radix, width=width, swap=swap)
        for radix, width, swap in product((16, 10), WORD_SIZES, (1, EACH_WORD))
    )
    return any(starts_link_packet(each.decode(tail)[0]) for each in readings for tail in tails)


def _bytes(run: Sequence[Field]) -> bytes:
    return b"".join(Reading().decode(_text(each))[0] for each in run[:MAX_PACKET_SIZE])


def _why_unread(run: list[Field]) -> tuple[int, str]:
    if mistyped := _mistyped(run):
        return mistyped
    data = _bytes(run)
    if reason := refusal(data):
        return 0, reason
    if len(data) > MAX_PACKET_SIZE and len(run) == 1:
        return 0, f"as a packet, this is longer than the limit of {MAX_PACKET_SIZE} bytes"
    if not starts_packet(data):
        return 0, "these numbers could hold a packet, but no reading of them shows one"
    return 0, (
        f"a packet of {stated_size(data)} bytes starts here, but {len(data)} bytes follow, "
        "no CRC is right, and nothing shows where it ends"
    )


def _is_word(number: str) -> bool:
    """Such as "Ada" or "Face"."""
    return number.isalpha() and number.istitle()


def _mistyped(run: list[Field]) -> tuple[int, str] | None:
    """The first number that is no hex, among many that are."""
    numbers = [(field.line, each) for field in run[:4096] for each in _text(field).split()]
    numbers = [(line, each) for line, each in numbers if not _is_word(each)]
    usual = Counter(len(each) for _, each in numbers).most_common(1)
    odd = [(line, it) for line, it in numbers if not re.fullmatch(r"(?:[0-9a-fA-F]{2})+", it)]
    odd = [each for each in odd if each[1].strip("xzuXZU")] or odd
    odd = [(line, it) for line, it in odd if len(it) > 2 or (usual and usual[0][0] == 2)]
    is_unpadded = all(each.isdecimal() or each[0] != "0" for _, each in numbers)
    has_stray = any(re.search("[^0-9a-fA-F]", each) for _, each in odd)
    if not odd or (is_unpadded and len(numbers) > 1 and not has_stray):
        return None  # it is decimal, or lacks its leading zeros
    if len(odd) > 2 and 8 * len(odd) > len(numbers):
        return None
    line, number = odd[0]
    shown = repr(number if len(number) <= 24 else number[:20] + "...")
    if stray := re.search("[^0-9a-fA-F]", number):
        return line, f"{stray[0]!r} in {shown} is not a hex digit"
    return line, f"{shown} has an odd number of hex digits"


def _near_packets(fields: list[Field], columns: Columns) -> Iterator[Run]:
    """A few bytes right behind a packet, in another form, may be its end."""
    by_line: dict[int, list[Field]] = {}
    for field in fields:
        by_line.setdefault(field.line, []).append(field)
    for found in columns.found if by_line else ():
        last = found.last
        for line in range(last.line, last.line + 3):
            for field in by_line.get(line, ()):
                is_behind = line > last.line or field.column >= last.column
                if is_behind and not field.taken and (problem := _as_end(field, found, columns)):
                    yield Run(line, line, problem)
        if found.piece.evidence in (Evidence.NEAR, Evidence.BOUNDS):
            inner = (
                it for n in range(found.first.line, last.line + 2) for it in by_line.get(n, ())
            )
            for field in inner:
                is_like_data = len(field.text) >= 4 and not field.text.replace(" ", "").isdecimal()
                if is_like_data and not (field.taken or field.place.is_value):
                    yield Run(field.line, field.line, _MAY_BELONG)


def _ragged(columns: Columns) -> Iterator[Run]:
    """A faulty packet's lines must be alike, or a part of one may have been missed."""
    faulty = [each for each in columns.found if each.piece.evidence is not Evidence.VCRC]
    fields = [it for each in columns.by_place.values() for it in each] if faulty else []
    taken = {each.line for each in fields if each.taken}
    others = Counter(each.line for each in fields if not each.taken)
    leading = {each.line for each in fields if not each.taken and each.place.is_bare}
    for found in faulty:
        lines = range(found.first.line + 1, found.last.line + 1)
        odd = [line for line in lines if line in leading] if found.is_mixed else []
        if found.piece.evidence in UNPROVEN:
            inner = [line for line in lines[:-1] if line in taken]
            usual = Counter(others[line] for line in inner).most_common(1)
            odd += [line for line in inner if others[line] != usual[0][0]]
        if odd:
            found.is_in_doubt = True
            yield Run(odd[0], odd[0], _MAY_BELONG)


def _as_end(field: Field, found: Found, columns: Columns) -> str:
    piece, text = found.piece, columns.window.line(field.line)
    reading = found.reading._replace(first=0, stop=None)
    is_alone = field.place.is_bare and is_only_numbers(text)
    if reading.has_valid_flag and field.place == found.last.place:
        return ""  # an idle clock
    for each in (field.text, field.text.rpartition(" ")[2]):
        end = reading.decode(each)[0][:VCRC_SIZE]
        if piece.evidence is Evidence.ICRC and len(piece.data) + VCRC_SIZE == stated_size(
            piece.data
        ):
            if end == vcrc(piece.data):
                piece.data, field.taken = piece.data + end, True
                return ""
        elif piece.evidence is Evidence.VCRC and is_second_vcrc(piece.data, end):
            is_next = field.place.is_bare and (is_alone or field.line == found.last.line + 1)
            if is_next and len(reading.decode(field.text)[0]) == VCRC_SIZE:
                piece.data, field.taken = piece.data + end, True
                return ""
            if end != piece.data[-VCRC_SIZE:] or "crc" not in text.lower():
                return (
                    f"{end.hex().upper()} may or may not be a second VCRC of the packet before it"
                )
    is_next = field.line == found.last.line + 1 and not piece.is_abridged
    is_word = _is_word(field.text) or not field.text.strip("xzuXZU")
    if is_next and is_alone and 1 < len(field.text) < 2 * LinkPacket.SIZE and not is_word:
        problem = "these numbers follow a packet, and may or may not belong to it"
        return (_mistyped([field]) or (0, problem))[1]
    return ""
