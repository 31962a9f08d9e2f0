"""Telling the bytes in a text from the words around them, line by line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from ibgold.capture.raw.detect import starts_packet

TAKEN = "-"  # stands for a line that another reader has taken
_COMMENT = re.compile(r"(^#|#(?!\d{1,9}\b)|//|/\*).*")  # but not "TX #1:"
_LABEL = re.compile(
    r"""
    \([^()]*\) | \[[^\[\]]*\]
    | ^(?:[a-z]{3}\ )? [a-z]{3} \ +\d\d? \ \d\d:\d\d:\d\d (?:\ \d{4}\b)?    # as a log has it
    | ^(?![0-9a-f]{2}[: ][0-9a-f]{2}\b | [0-9a-f]{4,}\s) [a-z][\w \#]{0,30}[:=]  # unless bytes
    | (?<![\w:-]) \d{4}-\d\d-\d\d (?![\d-]) T?                              # a date
    | (?<![\w:-]) \d{3}-\d{3,4}-\d{4} (?![\w-])                            # a telephone number
    | (?<=[\sT]) \d\d:\d\d:\d\d (?:\.\d+)? (?![\w:])                        # a time of day
    """,
    re.IGNORECASE | re.VERBOSE,
)
# U+FFFD is what a no-break space from a legacy code page decodes to.
_SEPARATOR = re.compile(
    r"[\s,;{}`\"'\ufffd\ufeff\u200b]+|(?<=[0-9a-fA-F]{2})(?=[.?!](?:\s|$))|(?<=[0-9a-fA-F]{2})[:-](?=[0-9a-fA-F]{2})"
)
_HEX = re.compile(r"(?:0[xX])?([0-9a-fA-F][0-9a-fA-F_]*+)")
_BRACKETED = re.compile(r"[(\[]((?:[0-9a-fx]{2,}+[ ,:_]*+){1,20000}+)[)\]]", re.IGNORECASE)
_SHORT_BYTE = re.compile(r"\b0x(?=[0-9a-f]\b)", re.IGNORECASE)
# The labels of values that a mail may quote beside its packets.
_VALUE = re.compile(
    r"[\w ]{0,24}(G?U?ID|MAC|key|mask|Tel|Fax|phone|addr(ess)?) *[:=]", re.IGNORECASE
)
_UNKNOWN_BITS = re.compile(r"[0-9a-fxz]{8,}|x+|z+", re.IGNORECASE)  # from a simulator
_SMALLEST_PACKET = 2 * 26  # in digits: LRH, BTH, ICRC and VCRC
_ZEROS = r"\b(0+|zeroe?s?|0\W?s)\b"
_ABRIDGED = re.compile(
    rf"\b(rest|others?|remain\w*|else|all|then|followed)\b.{{0,40}}?{_ZEROS}"
    rf"|{_ZEROS}.{{0,20}}?\b(end|follow|on|fill\w*|padd\w*)\b"
    r"|^\W*(snip\w*|truncated|omitted|abridged|etc)\W*$"
    r"|^[\s(\[]*(\.{3}|\u2026)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Row:
    """A line of bytes, of words, or of both. A blank line is a row with neither."""

    line: int
    data: bytes = b""
    prose: bool = False  # the line is words alone
    abridged: bool = False  # its words say that bytes are left out
    word: int = 1  # the size of its first group of digits
    is_value: bool = False  # its label names a GUID or the like, which may be no part of a packet
    start: bytes = b""  # two bytes that its words start with, which may be a packet's last


def rows(lines: Iterable[str]) -> Iterator[Row]:
    """Raises ValueError for a line that looks like bytes but is not."""
    after_bytes = False
    for number, line in enumerate(lines, start=1):
        if after_bytes and line.strip() == "*":
            raise ValueError(f"line {number}: nothing says how far the `*` goes; dump with -v")
        code = _COMMENT.sub("", line)
        words = _SHORT_BYTE.sub("0x0", _LABEL.sub(" ", _BRACKETED.sub(_unwrapped, code)))
        tokens = [token for token in _SEPARATOR.split(words) if token]
        tokens = _without_preamble(number, tokens)
        digits = [match[1].replace("_", "") for match in _leading_hex(tokens)]
        _refuse_slips(number, tokens, digits, after_bytes)
        rest = " ".join(tokens[len(digits) :])
        remarks = [rest, *_LABEL.findall(code), line[len(code) :].lstrip("#/")]
        abridged = any(_ABRIDGED.search(remark) for remark in remarks)
        if after_bytes := _is_data(digits, rest, abridged):
            after = tokens[len(digits) :]
            if _without_preamble(number, after) != after:
                raise ValueError(f"line {number}: a second packet starts here; give it a new line")
            word, is_value = (
                len(digits[0]) // 2,
                bool(_VALUE.match(line)) and len("".join(digits)) <= 32,
            )
            yield Row(number, _bytes(digits), abridged=abridged, word=word, is_value=is_value)
        else:
            start = "".join(digits)
            two_bytes = bytes.fromhex(start) if len(start) == 4 else b""
            yield Row(number, prose=bool(line), abridged=abridged, start=two_bytes)


def _unwrapped(brackets: re.Match[str]) -> str:
    """Brackets hold a label, unless it is as long as a packet."""
    return f" {brackets[1]} " if len(brackets[1]) >= _SMALLEST_PACKET else brackets[0]


def _without_preamble(number: int, tokens: list[str]) -> list[str]:
    """A packet among words, as in "120 ns tx f002... len=290", must not be skipped as prose."""
    is_hex = [bool(_HEX.fullmatch(token)) for token in tokens]
    if all(is_hex):
        return tokens
    runs = [[at for at, _ in run] for key, run in groupby(enumerate(is_hex), itemgetter(1)) if key]
    run = max(runs, key=lambda run: sum(len(tokens[at]) for at in run), default=[0])
    goes_on = is_hex[:2] == [True, True] and len(tokens[0]) == len(tokens[run[0]])  # from above
    if not run[0] or goes_on or any(map(_has_bytes, tokens[: run[0]])):
        return tokens
    digits = [match[1].replace("_", "") for match in _leading_hex(tokens[run[0] :])]
    for skipped, each in enumerate(digits[:8]):
        head = "".join(digits[skipped : skipped + 8])[:16]
        if len(each) >= _SMALLEST_PACKET or (
            len(head) == 16 and starts_packet(bytes.fromhex(head))
        ):
            return tokens[run[0] + skipped :]
    if sum(map(len, digits)) >= _SMALLEST_PACKET:
        raise ValueError(
            f"line {number}: it is unclear where the words end and the bytes start; "
            "put the words in brackets"
        )
    return tokens


def _has_bytes(token: str) -> bool:
    return len(token) >= _SMALLEST_PACKET or (not _HEX.fullmatch(token) and _is_mostly_hex(token))


def _leading_hex(tokens: list[str]) -> Iterator[re.Match[str]]:
    for token in tokens:
        if not (match := _HEX.fullmatch(token)):
            return
        yield match


def _is_data(digits: list[str], rest: str, abridged: bool) -> bool:
    """Words may follow bytes, but "10 packets" and "a bad face" only start like bytes."""
    if not digits or any(len(each) % 2 for each in digits):
        return False
    if not rest:
        return not (len(digits) == 1 and digits[0].isalpha() and digits[0].istitle())  # "Ed"
    total = sum(map(len, digits))
    return total >= 8 and (abridged or len(digits) > 1 or total >= 32)


def _refuse_slips(number: int, tokens: list[str], digits: list[str], after_bytes: bool) -> None:
    """A mistyped word must not turn its line into prose, which would drop bytes unseen."""
    if len(digits) == len(tokens) and not any(len(each) % 2 for each in digits):
        return
    words = [token for token in tokens if _is_mostly_hex(token)]
    # A packet's last line may be as short as its VCRC.
    least = 3 if after_bytes and not "".join(words).isalpha() else 8
    if sum(map(len, words)) < least or len(words) < len(tokens) - (len(tokens) > 3):
        return
    for position, token in enumerate(tokens, start=1):
        match = _HEX.fullmatch(token)
        shown = repr(token if len(token) <= 24 else token[:20] + "...")
        if match and len(match[1].replace("_", "")) % 2:
            raise ValueError(f"line {number}: {shown} has an odd number of hex digits")
        if not match and (token in words or position < len(tokens)):
            stray = re.sub(r"^0[xX]|[0-9a-fA-F_]", "", token)[:1] or "_"
            raise ValueError(f"line {number}: {stray!r} in {shown} is not a hex digit")


def _is_mostly_hex(token: str) -> bool:
    if _HEX.fullmatch(token) or _UNKNOWN_BITS.fullmatch(token):
        return True
    strays = len(re.sub(r"^0[xX]|[0-9a-fA-F_]", "", token))
    return len(token) >= 4 and 4 * strays <= len(token) and token.isalnum() and not token.isalpha()


def _bytes(digits: list[str]) -> bytes:
    return bytes.fromhex("".join(digits))
