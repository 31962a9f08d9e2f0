"""Works out how the lanes of a capture line up, when it begins with the link already trained."""

import itertools
import operator
import re
from collections.abc import Sequence

from ibgold.wire.crc import VCRC_SIZE, vcrc
from ibgold.wire.data_packet import stated_size
from ibgold.wire.symbols import BAD, COM, EGP, MOST_SKEW, QUIET, SDP, SKP, unstripe

_CONVINCING = 12  # symbols in a row that are alike on two lanes
_SKEWS = sorted(range(-MOST_SKEW, MOST_SKEW + 1), key=abs)  # of a lane against lane 0
_MOST_PACKETS = 4  # to try at every skew


def is_1x(lanes: Sequence[str]) -> bool:
    """Whether lane 0 alone is in use."""

    def is_dead(lane: str) -> bool:
        return len(set(lane)) <= 1 or 4 * (lane.count(BAD) + lane.count(QUIET)) > len(lane)

    return not is_dead(lanes[0]) and all(map(is_dead, lanes[1:]))


def skew_of(lanes: Sequence[str]) -> list[int] | None:
    """How many symbols each lane is behind the earliest; None if nothing shows it."""
    behind = _by_skip_set(lanes) or [_by_idle(lanes[0], lane) for lane in lanes]
    known = [each for each in behind if each is not None]
    return [each - min(known) for each in known] if len(known) == len(lanes) else _by_vcrc(lanes)


def _by_skip_set(lanes: Sequence[str]) -> Sequence[int | None] | None:
    # A set at the very start may have passed on some lanes already.
    for start in (0, 2 * MOST_SKEW):
        places = [lane.find(COM + SKP, start) for lane in lanes]
        if min(places) >= 0 and max(places) - min(places) <= MOST_SKEW + 1:
            return places
    return None


def _by_idle(first: str, lane: str) -> int | None:
    """Idle data is alike on all lanes. So is a run of zeros, but that fits at any skew."""

    def fits(behind: int) -> bool:
        ours, theirs = first[max(-behind, 0) :], lane[max(behind, 0) :]
        alike, at = bytes(map(operator.eq, ours, theirs)), -_CONVINCING
        while (at := alike.find(b"\1" * _CONVINCING, at + _CONVINCING)) >= 0:
            if 2 * len(set(ours[at : at + _CONVINCING])) > _CONVINCING:
                return True
        return False

    return next(filter(fits, _SKEWS), None)


def _by_vcrc(lanes: Sequence[str]) -> list[int] | None:
    """A link that is never idle: find the skew at which a packet is intact."""
    for start in itertools.islice(re.finditer(SDP, lanes[0]), _MOST_PACKETS):
        for others in itertools.product(_SKEWS, repeat=len(lanes) - 1):
            behind = (0, *others)
            places = [start.start() + each for each in behind]
            if min(places) >= 0 and _has_good_crc(lanes, places):
                return [each - min(behind) for each in behind]
    return None


def _has_good_crc(lanes: Sequence[str], places: Sequence[int]) -> bool:
    def between_delimiters(columns: int) -> bytes:
        parts = [lane[at : at + columns] for lane, at in zip(lanes, places, strict=True)]
        whole = [part.ljust(columns, BAD) for part in parts]
        return unstripe(whole)[1:-1].encode("latin-1", "replace")

    columns = (stated_size(between_delimiters(3)) + 2) // len(lanes)
    if not lanes[-1].startswith(EGP, places[-1] + columns - 1):
        return False
    data = between_delimiters(columns)
    return data[-VCRC_SIZE:] == vcrc(data[:-VCRC_SIZE])
