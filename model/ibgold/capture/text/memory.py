"""A memory as $writememh saves it: a word a line, with no mark between packets."""

import io
import re
from collections import Counter
from collections.abc import Iterable

from ibgold.capture.raw.split import Lines, Run

_COMMENT = re.compile(r"//.*|/\*(?s:.*?)(?:\*/|\Z)")
_TOKEN = re.compile(r"@[0-9a-f]{1,16}|(?:0x)?[0-9a-fxz][0-9a-fxz_]{0,159}", re.IGNORECASE)
_ADDRESSED = re.compile(r"^\s*+(?:@[0-9a-f]+|// 0x[0-9a-f]{8})\s", re.IGNORECASE | re.MULTILINE)
_KNOWN = re.compile(r"([xz]*)([0-9a-f]*)([xz]*)")
_WORD_SIZES = (1, 2, 4, 8, 16, 32, 64)
_LEAST_WORDS = 3


def read_memory(text: str) -> list[Run]:
    """Nothing, unless the whole text is a memory. Raises ValueError."""
    code = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    is_addressed = bool(_ADDRESSED.search(re.sub(r"\n\s+", "\n", text[:4096]) + "\n"))
    sizes: Counter[int] = Counter()
    for line in io.StringIO(code):
        row = line.split()
        if not all(map(_TOKEN.fullmatch, row)) or (len(row) > 1 and not is_addressed):
            return []
        sizes.update(len(_digits(token)) for token in row if not token.startswith("@"))
    digits = max(sizes, default=0)
    if digits / 2 not in _WORD_SIZES:
        return []
    if not is_addressed and (sizes.total() < _LEAST_WORDS or len(sizes) > 1):
        return []
    lines = enumerate(io.StringIO(code), start=1)
    return _runs(((n, _digits(it)) for n, line in lines for it in line.split()), digits // 2)


def _digits(token: str) -> str:
    return token.lower().removeprefix("0x").replace("_", "")


def _runs(tokens: Iterable[tuple[int, str]], word: int) -> list[Run]:
    """A jump in the addresses ends a run, and so does a word that was never written."""
    runs: list[tuple[bytearray, Lines]] = []
    address, follows = 0, None
    for line, token in tokens:
        if token.startswith("@"):
            address = int(token[1:], 16)
            continue
        match = _KNOWN.fullmatch(token)
        if not match or (match[2] and (len(match[1]) % 2 or len(match[3]) % 2)):
            raise ValueError(f"line {line}: {token[:24]!r} has unknown bits among its bytes")
        if match[2]:
            if address != follows:
                runs.append((bytearray(), Lines()))
            data, lines = runs[-1]
            lines.add(len(data), line)
            data += bytes.fromhex(re.sub("[xz]", "0", token).zfill(2 * word))
            follows = address + 1
        address += 1
    return [Run(bytes(data), lines, word, is_in_words=True) for data, lines in runs if any(data)]
