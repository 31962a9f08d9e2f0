"""`--pattern`: the user says where the bytes are, for a form that is not inferred."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ibgold.capture.raw.detect import is_plausible, score
from ibgold.capture.text.columns import Columns, Found
from ibgold.capture.text.evidence import Evidence, Piece
from ibgold.capture.text.fields import Field, Place, digits_of
from ibgold.capture.text.readings import Reading, candidates
from ibgold.capture.text.window import Window
from ibgold.errors import InputError
from ibgold.wire.crc import VCRC_SIZE, is_second_vcrc
from ibgold.wire.data_packet import MAX_PACKET_SIZE, stated_size
from ibgold.wire.link_packet import LinkPacket

GROUPS = ("data", "packet", "dir", "valid", "ready", "first", "last")


def compiled(pattern: str) -> re.Pattern[str]:
    """Raises InputError."""
    try:
        # Other languages write a named group without the P.
        regex = re.compile(re.sub(r"(?<!\\)\(\?<(?=[A-Za-z])", "(?P<", pattern))
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"--pattern is no regular expression: {error}") from None
    for name in sorted(regex.groupindex.keys() - GROUPS):
        raise InputError(f"--pattern has a group {name!r}; the groups are {', '.join(GROUPS)}")
    if len(regex.groupindex.keys() & {"data", "packet"}) != 1:
        raise InputError(
            "--pattern needs either (?P<data>...) around the words of a packet, "
            "or (?P<packet>...) around a whole one"
        )
    return regex


def matched_fields(regex: re.Pattern[str], window: Window) -> Iterator[Field]:
    """A field `opens` a packet if the pattern's groups say so."""
    has_ended: dict[str, bool] = {}
    for number, line in enumerate(window.lines, window.first):
        for index, match in enumerate(regex.finditer(line)):
            groups = match.groupdict()
            text = digits_of(groups.get("data") or groups.get("packet") or "")
            if not text or not all(_is_set(groups.get(it, "1")) for it in ("valid", "ready")):
                continue
            label = (groups.get("dir") or "").strip().lower()
            opens = has_ended.get(label, False) or _is_set(groups.get("first"))
            has_ended[label] = _is_set(groups.get("last"))
            place = Place(direction=label, is_bare=False)
            yield Field(number, text, place, index, opens or "packet" in groups)


def _is_set(flag: str | None) -> bool:
    return (flag or "").strip().lower() not in ("", "0", "x", "false", "no")


def take_marked(columns: Columns, regex: re.Pattern[str]) -> None:
    """Where the pattern gives the bounds of each packet, any bytes between them are believed."""
    if not regex.groupindex.keys() & {"packet", "first", "last"}:
        return
    for fields in columns.by_place.values():
        starts = [at for at, each in enumerate(fields) if each.opens or not at]
        packets = [fields[start:stop] for start, stop in pairwise([*starts, len(fields)])]
        plain = [it for it in candidates(fields[:4096], columns.window) if it[:2] == (0, None)]
        reading = max(
            (each for each in plain if not each.flags and each.width >= 0),
            key=lambda each: score(_bytes(rows, each)[0] for rows in packets[:16]),
            default=Reading(),
        )
        for rows in packets:
            data, word = _bytes(rows, reading)
            is_unended = rows is packets[-1] and "packet" not in regex.groupindex
            if not 0 < len(data) <= MAX_PACKET_SIZE or (is_unended and not is_plausible(data)):
                continue
            piece = Piece(data, Evidence.FORM, 0, len(data), is_link=len(data) == LinkPacket.SIZE)
            if "data" in regex.groupindex:
                _drop_padding(piece, word)
            columns.found.append(Found(piece, reading, rows[0], rows[-1], reading.swap or word, 0))
            for field in rows:
                field.taken = True


def _bytes(rows: list[Field], reading: Reading) -> tuple[bytes, int]:
    """No bytes if a row makes no sense."""
    parts = [reading.decode(each.text) for each in rows]
    return b"".join(data for data, _ in parts) * all(data for data, _ in parts), parts[0][1]


def _drop_padding(piece: Piece, word: int) -> None:
    data = piece.data
    size = stated_size(data) if len(data) > max(word, 8) or is_plausible(data) else LinkPacket.SIZE
    if 0 < len(data) - size < word and not len(data) % word and word > VCRC_SIZE:
        piece.is_link = size == LinkPacket.SIZE
        size += VCRC_SIZE if is_second_vcrc(data[:size], data[size:]) else 0
        piece.data, piece.is_inexact = data[:size], any(data[size:]) and not piece.is_link
