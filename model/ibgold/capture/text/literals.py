"""Bytes as a program holds them: an array in C, Go or Verilog, an escaped string, or Base64."""

import base64
import binascii
import bisect
import re
from collections.abc import Iterator
from itertools import accumulate, groupby

from ibgold.capture.raw.bare_mad import starts_mad
from ibgold.capture.raw.detect import has_valid_crc, starts_packet
from ibgold.capture.raw.split import Lines, Run
from ibgold.capture.text.hex_lines import TAKEN

_COMMENT = r"/\*.{0,200}?\*/|//.*+"
_NUMBER = r"(?:0x|\d{0,3}'h)([0-9a-f][0-9a-f_]{0,140}+)[ul]*+\b|(\d{1,3}+)\b"
# It matches whether or not the array is closed, so that no text is searched twice.
_ARRAY = re.compile(rf"[{{\[](?P<items>(?:[\s,]|{_COMMENT}|{_NUMBER})++)", re.IGNORECASE)
_ITEM = re.compile(rf"{_COMMENT}|{_NUMBER}", re.IGNORECASE)
# Python shows a packet's first byte as a character, if it is one.
_IN_QUOTES = r"{0}(?:(?<=b{0})[ -~])?\\x[0-9a-f]{{2}}(?:\\.|[^{0}\\\n])*+{0}"
_QUOTED = "(?:" + "|".join(map(_IN_QUOTES.format, "\"'")) + ")"
_STRING = re.compile(rf"(?:b?{_QUOTED}(?:[\s\\+]|{_COMMENT})*+)++", re.IGNORECASE)
_PART = re.compile(rf"{_COMMENT}|({_QUOTED})", re.IGNORECASE)
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){2,}+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?\s*")
_BASE64_END = re.compile(r"[A-Za-z0-9+/=]{4}(?:[A-Za-z0-9+/=]{4})?\s*")
_HEX = re.compile(r"[0-9a-fA-F\s]*")
_LEAST_BYTES, _LEAST_PACKET = 6, 26  # of a link packet, and of a data packet

_Span = tuple[int, int, Run]


def take_literals(lines: list[str]) -> list[list[Run]]:
    """The literals, grouped by the size of their words. Raises ValueError."""
    text, groups = "\n".join(lines), dict[int, list[Run]]()
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    for start, end, run in (*_arrays(text, starts), *_strings(text, starts), *_base64(lines)):
        lines[start - 1 : end] = [TAKEN] * (end - start + 1)
        groups.setdefault(run.word, []).append(run)
    return list(groups.values())


def _arrays(text: str, starts: list[int]) -> Iterator[_Span]:
    def items(array: re.Match[str]) -> Iterator[re.Match[str]]:
        return (each for each in _ITEM.finditer(text, *array.span("items")) if each.lastindex)

    for array in _ARRAY.finditer(text):
        digits = max((len(each[1].replace("_", "")) for each in items(array) if each[1]), default=0)
        if not digits or "," not in array["items"]:
            continue
        word, data, lines = 1 << max(0, (digits - 1).bit_length() - 1), bytearray(), Lines()
        for each in items(array):
            value = int(each[1].replace("_", ""), 16) if each[1] else int(each[2])
            lines.add(len(data), line := bisect.bisect(starts, each.start()))
            if value >> 8 * word:
                raise ValueError(f"line {line}: {value} in the array is more than a byte")
            data += value.to_bytes(word)
        first, last = (bisect.bisect(starts, at) for at in array.span())
        is_short = len(data) < _LEAST_PACKET and not (has_valid_crc(data) or starts_packet(data))
        if is_short and not (data[:1] == b"\xf0" and len(data) >= _LEAST_BYTES):
            continue  # some other array of the program
        if text[array.end() : array.end() + 1] not in ("}", "]"):
            rest = text[array.end() : array.end() + 24].split()
            problem = f"{rest[0]!r} in the array is no number" if rest else "the array has no end"
            raise ValueError(f"line {last}: {problem}")
        yield first, last, Run(bytes(data), lines, word, is_in_words=True)


def _strings(text: str, starts: list[int]) -> Iterator[_Span]:
    for string in _STRING.finditer(text):
        parts = [each for each in _PART.finditer(text, *string.span()) if each[1]]
        first, last = (bisect.bisect(starts, each.start()) for each in (parts[0], parts[-1]))
        data = b"".join(_unescaped(each[1][1:-1], first) for each in parts)
        if len(data) >= _LEAST_BYTES:
            yield first, last, Run(data, Lines([(0, first)]))


def _unescaped(text: str, line: int) -> bytes:
    if not re.fullmatch(
        r"""(?:\\x[0-9a-fA-F]{2}|\\[\\'"nrt0]|[ -\[\]-~])*+""", text := text.replace("\\X", "\\x")
    ):
        raise ValueError(f"line {line}: the string has an escape or a character that is no byte")
    return text.encode().decode("unicode_escape").encode("latin-1")


def _base64(lines: list[str]) -> Iterator[_Span]:
    """Any word of eight letters is Base64, so its bytes must look like a packet too."""
    end = 0
    for is_base64, group in groupby(lines, lambda line: bool(_BASE64.fullmatch(line))):
        rows = list(group)
        start, end = end, end + len(rows)
        if not is_base64 or all(map(_HEX.fullmatch, rows)):
            continue
        rows += [line for line in lines[end : end + 1] if _BASE64_END.fullmatch(line)]
        try:
            parts = [base64.b64decode(row) for row in rows]
        except binascii.Error:
            continue
        data = b"".join(parts)
        if has_valid_crc(data) or (len(data) > 24 and (starts_packet(data) or starts_mad(data))):
            places = zip(
                [0, *accumulate(map(len, parts[:-1]))], range(start + 1, end + 2), strict=False
            )
            yield start + 1, start + len(rows), Run(data, Lines(places))
