"""Users' files, as text."""

import io
import json
from typing import BinaryIO, TextIO


def read_text(file: BinaryIO, limit: int, *, errors: str) -> str:
    data = file.read(limit + 1)
    if len(data) > limit:
        raise ValueError(f"larger than the limit of {limit >> 20} MiB for this kind of file")
    return open_text(io.BytesIO(data), data, errors=errors).read()


def open_text(file: BinaryIO, start: bytes, *, errors: str = "replace") -> TextIO:
    """UTF-8, UTF-16 or UTF-32, with any line ends. `start` is how the file starts."""
    return io.TextIOWrapper(file, json.detect_encoding(start), errors)
