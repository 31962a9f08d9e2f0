"""A long text, cut into overlapping windows of lines, so that memory stays the same."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

MAX_LINE_SIZE = 1 << 20
# A window is eight blocks. Its first and last block only give context to the six between them.
BLOCK_LINES, BLOCK_SIZE, _BLOCKS = 16_384, 1 << 19, 8
_CHUNK_SIZE = 1 << 13
_COLOUR = re.compile(r"\x1b\[[0-9;]*+[mK]")  # as in a simulator's log
_INVISIBLE = re.compile(r"[\xa0\ufffd\ufeff\u200b]")  # U+FFFD: a no-break space in a code page
_QUOTE = re.compile(r"^(?>(?:[ \t]*+(?:[>|]|[A-Za-z]{1,4}>(?= )))+)", re.MULTILINE)


class Window(NamedTuple):
    lines: list[str]
    first: int  # the number of its first line, from 1
    own: range  # the lines whose packets this window reports; the others are context
    is_last: bool

    def line(self, number: int) -> str:
        index = number - self.first
        return self.lines[index] if 0 <= index < len(self.lines) else ""


def unquoted(text: str) -> str:
    """Without the marks that a mail puts before each quoted line."""
    return _QUOTE.sub("", text)


def windows(text: TextIO) -> Iterator[Window]:
    """Raises ValueError."""
    blocks: list[list[str]] = []
    first = own = 1
    for block in _blocks(text):
        if len(blocks) == _BLOCKS:
            lines = [line for each in blocks for line in each]
            stop = first + len(lines) - len(blocks[-1])
            yield Window(lines, first, range(own, stop), is_last=False)
            first, own, blocks = stop - len(blocks[-2]), stop, blocks[-2:]
        blocks.append(block)
    lines = [line for each in blocks for line in each]
    yield Window(lines, first, range(own, first + len(lines)), is_last=True)


def _blocks(text: TextIO) -> Iterator[list[str]]:
    lines: list[str] = []
    size = count = 0
    while chunk := text.read(_CHUNK_SIZE):
        chunk += text.readline(MAX_LINE_SIZE + 1)
        if "\0" in chunk:
            raise ValueError("neither text nor a capture, and no packet starts at its first byte")
        if not chunk.isascii():
            chunk = _INVISIBLE.sub(" ", chunk)
        more = _COLOUR.sub("", chunk).removesuffix("\n").split("\n")
        count += len(more)
        if len(more[-1]) > MAX_LINE_SIZE:
            raise ValueError(f"line {count} is longer than the limit of {MAX_LINE_SIZE} characters")
        lines += more
        size += len(chunk)
        if len(lines) >= BLOCK_LINES or size >= BLOCK_SIZE:
            yield lines
            lines, size = [], 0
    if lines:
        yield lines
