"""Finds the numbers in a text. A field is a list of them with only separators between."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ibgold.capture.text.window import Window
from ibgold.check.record import DEVICE, HOST

_RADIX_MARK = r"""0x|\d{0,3}'s?[hbd](?!\w*+')|\b[xb]"|(?:16|2)\#"""  # C, Verilog and VHDL
_NUMBER = rf"""
    (?:(?:{_RADIX_MARK})[0-9a-z_]++                      # anything behind such a mark
    | [0-9a-f][0-9a-f_]*+(?!\w)
    | (?=[a-z]*+\d)(?=\w{{4}})[0-9a-f]*+[g-z][0-9a-f]*+  # one digit is mistyped
    | (?=[a-z]*+\d|[xzu]{{2}})[0-9a-fxzu]{{2,}}+         # a simulator's unknown bits
    )(?!\w|\ ?(?:[munpf]?s|bytes?|cycles?)\b)
"""
_INDEX = r"\d{1,9}\s*+=>"  # in a VHDL aggregate
_SEPARATOR = rf"""
    (?>(?:[\s,"`\#] | '(?!s?[hbd]\w++(?!')) | {_INDEX})+)
    | (?<=\b[0-9a-f]{{2}})[:-](?=[0-9a-f]{{2}}\b)
"""
_FIELD = re.compile(
    rf"""(?<!\w)(?=[0-9a-fxzu']|[g-z][0-9a-f]{{3}})(?:
        \d\d:\d\d:\d\d(?:[.,]\d++)?(?![:\w]) | \d{{4}}-\d\d-\d\d(?!\w|-)  # a time, or a date
        | \d++(?:\.\d++)?\ ?[munpf]?s\b
        | (?<=@)[0-9a-f]{{1,16}}+(?!\w) | {_INDEX}                        # an address
        | (?<=^//\ )0x[0-9a-f]{{8}}$                                      # that of $writememh
        | ({_NUMBER}(?:(?:{_SEPARATOR}){_NUMBER})*)                       # only this may be data
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_NOT_DIGITS = re.compile(
    rf"""(?:(?<![0-9a-z])(?:{_RADIX_MARK})|{_INDEX}|(?<=[0-9a-f])(?:u?l{{1,2}}|u|h)\b|[^\w])+""",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"(?! )(?!.*  )[0-9a-fA-F ]++(?<! )")
_DIRECTION = re.compile(r"(?<![a-z])([rt])x", re.IGNORECASE)
_OTHER_DIRECTION = re.compile(
    r"\W*\b(req|request|reply|resp|response|rsp|in|out|sent|recv|received)\W*",
    re.IGNORECASE,
)
_ANY_DIRECTION = re.compile(r"[rt]x|request|req|reply|response|resp|rsp|->|<-", re.IGNORECASE)
# The labels of values that a mail or a tool prints beside its packets.
_VALUE = re.compile(r"(G?U?ID|MAC|key|mask|Tel|Fax|phone|addr(ess)?)s?\W*$", re.IGNORECASE)
_HANDSHAKE = r"(?:valid|vld|ready|rdy)\w*"
_NO_BEAT = re.compile(rf"(?<!in){_HANDSHAKE}\s*+[=:]\s*+(?:1'[bh]|'|0x)?[0x]\b", re.IGNORECASE)
_MOST_COLUMNS, _LONGEST_LABEL = 32, 120


class Place(NamedTuple):
    """Where on its line a field stands. Fields in the same place make a column of a log."""

    label: str = ""  # the words before it, without their numbers
    column: int = 0  # how many fields are before it
    direction: str = ""  # a word on the line that tells the two directions apart
    is_value: bool = False  # its label names a GUID or the like
    is_bare: bool = True  # no word is before it, as in a block of hex in a mail
    is_decoded: bool = False  # it is from a dump or a literal, so all of it is data

    @property
    def side(self) -> int | None:
        return {"rx": HOST, "tx": DEVICE}.get(self.direction)

    @property
    def in_any_direction(self) -> tuple[str, int]:
        """What this column has in common with that of the other direction."""
        return _ANY_DIRECTION.sub("", self.label), self.column


@dataclass(slots=True, eq=False)
class Field:
    line: int
    text: str  # its numbers in lower or upper case, with one space between them and no marks
    place: Place
    column: int = 0  # among the fields of its line
    opens: bool = False  # the text marks it as the start of a packet or a dump
    # These change as packets are found.
    taken: bool = False  # a packet has some or all of its bytes
    rest: tuple[tuple[int, bytes], ...] = ()  # then, each run of its other bytes and its offset
    size: int = 0  # and how many bytes it has in all
    is_packet: bool = False  # it is one whole packet
    has_header: bool = False  # under some reading, a packet starts with it
    is_idle: bool = False  # its line has a flag that says so, and it repeats the word before
    doubt: str = ""  # why it may not be skipped


class Decoded(NamedTuple):
    """A part of a line that a reader of dumps, literals or logs has understood."""

    line: int
    field: Field | None = None  # None if it holds no bytes
    span: tuple[int, int] | None = None  # None for the whole line


def decoded_place(kind: str, before: str = "") -> Place:
    return Place(kind, direction=_direction(before), is_bare=False, is_decoded=True)


def fields_of(window: Window, decoded: Iterable[Decoded]) -> Iterator[Field]:
    """All fields, line by line: those that are `decoded`, and those in the rest of the text."""
    by_line: dict[int, list[Decoded]] = {}
    for each in decoded:
        by_line.setdefault(each.line, []).append(each)
    is_plain, split, bare = _PLAIN.fullmatch, _FIELD.split, Place()
    for number, line in enumerate(window.lines, window.first):
        if number in by_line:
            yield from (each.field for each in by_line[number] if each.field)
            line = _without(line, by_line[number])
        if is_plain(text := line.strip()):
            yield Field(number, text, bare)
        elif text:
            parts = split(text)
            places, has_handshake = _places(tuple(parts[::2]))
            if has_handshake and _NO_BEAT.search(text):
                continue
            for index, (place, text) in enumerate(zip(places, parts[1::2], strict=True)):
                if text:
                    yield Field(number, text if is_plain(text) else digits_of(text), place, index)


def digits_of(text: str) -> str:
    return _NOT_DIGITS.sub(" ", text).replace("_", "").strip()


@lru_cache(1 << 14)
def numbers_on(line: str) -> list[str]:
    return [each for text in _FIELD.findall(line) for each in digits_of(text).split()]


def is_only_numbers(line: str) -> bool:
    return not re.search(r"\w", _FIELD.sub("", line))


def _without(line: str, decoded: list[Decoded]) -> str:
    spans = [each.span for each in decoded if each.span]
    if len(spans) < len(decoded):
        return ""
    edges = [0, *(edge for span in sorted(spans) for edge in span), len(line)]
    return ";".join(line[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))


@lru_cache(1024)
def _places(words: tuple[str, ...]) -> tuple[list[Place], bool]:
    """The place of each field between `words`, and whether the line has a valid or ready flag."""
    places, before, last = [], "", words[-1][:_LONGEST_LABEL]
    for index, word in enumerate(words[:-1]):
        before = (before + word)[-_LONGEST_LABEL:]
        label = re.sub(r"""[\s\[\]{}()"'`,@\d]+""", "", before)
        is_bare = not re.search(r"\w", label)
        after = "".join(words[index + 1 : index + 4])[:_LONGEST_LABEL] + last
        is_value = bool(_VALUE.search(word[-24:]))
        column = min(index, _MOST_COLUMNS)
        places.append(
            Place(label, column, _direction(before, after, last), is_value, is_bare and not index)
        )
    return places, bool(re.search(_HANDSHAKE, "".join(words), re.IGNORECASE))


def _direction(before: str, after: str = "", last: str = "") -> str:
    """The nearest label before the field counts, or else one that stands alone behind it."""
    if named := _DIRECTION.findall(before) or re.findall(r"(?i)\b([rt])x\b(?!\s*[=:])", after)[:1]:
        return f"{named[-1].lower()}x"
    other = _OTHER_DIRECTION.fullmatch(last)
    return other[1].lower() if other else ""
