"""The files that do not stream: raw bytes, text, and captures of signals."""

import io
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from ibgold.capture.raw.bare_mad import UMAD_HEADER_SIZE, starts_mad
from ibgold.capture.raw.split import Run, best_order, read_runs
from ibgold.capture.text.reader import numbered, read_payloads, read_text_capture
from ibgold.check.record import Form, Record, Tap
from ibgold.text import read_text
from ibgold.wire import roce

if TYPE_CHECKING:
    from ibgold.config.file import Config

MAX_SIZE = 64 << 20
_WAVEFORM = re.compile(
    rb"(\xef\xbb\xbf)?\s*+\$(date|version|timescale|comment|scope|var)\b"  # VCD
    rb"|\0{7}\x01\x49"  # FST: the type and the size of its header block
    rb"|\xfe\0\0\0.{13}\x1f\x8b",  # and FST that is packed as a whole
    re.DOTALL,
)
_ILA = re.compile(r'Sample in (?:Buffer|Window) *"? *[,;\t]', re.IGNORECASE)
_SIGNALTAP = re.compile(r'time unit: *\w{1,2} *"? *[,;\t]', re.IGNORECASE)
_NOT_TEXT = re.compile(rb"[\0-\x08\x0e-\x19]")


def read_whole(
    stream: BinaryIO, start: bytes, file: str, port_map: "Config | None", as_srp: bool
) -> Iterator[Record]:
    """`start` is how `stream` starts. Raises ValueError or InputError."""
    if _WAVEFORM.match(start):
        from ibgold.capture.samples.reader import read_signals
        from ibgold.capture.samples.waveform import open_waves

        with open_waves(stream, file) as waves:
            yield from read_signals(waves, file, port_map)
        return
    data = stream.read(MAX_SIZE + 1)
    text = read_text(io.BytesIO(data), MAX_SIZE, errors="replace")
    if as_srp:
        is_raw = data.startswith(b"\2")
        yield from (
            [Record(data, file, tap=Tap(form=Form.SRP))] if is_raw else read_payloads(text, file)
        )
    elif _NOT_TEXT.search(start) and _is_raw(data):
        yield from numbered(read_runs([Run(data)], file))
    elif "\0" in text:
        raise ValueError("neither text nor a capture, and no packet starts at its first byte")
    elif (is_ila := bool(_ILA.search(text))) or _SIGNALTAP.search(text):
        from ibgold.capture.samples.ila import read_ila
        from ibgold.capture.samples.reader import read_signals
        from ibgold.capture.samples.signaltap import read_signaltap

        table = read_ila(text, file) if is_ila else read_signaltap(text, file)
        yield from read_signals(table, file, port_map)
    else:
        yield from read_text_capture(text, file)


def _is_raw(data: bytes) -> bool:
    is_mad = starts_mad(data) or starts_mad(data[UMAD_HEADER_SIZE : UMAD_HEADER_SIZE + 4])
    return is_mad or bool(roce.locate(data)) or any(best_order([Run(data)])[1])
