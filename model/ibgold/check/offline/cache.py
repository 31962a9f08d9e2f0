"""All the caches of the checker. A test holds it to the same findings without them.

Even where no two packets are alike, their headers are: a manager asks each node the same things.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from ibgold.check.finding import Finding
from ibgold.check.offline.head import TRANSACTION, MadHead
from ibgold.check.packet.headers import Identity, check_headers, check_identity
from ibgold.check.sma.reply import CONSTANTS
from ibgold.mad.attributes import NodeDescription, NodeInfo
from ibgold.mad.datagram import DirectedSMP
from ibgold.mad.packet import MAD_AT, Packet
from ibgold.mad.requests import subn_set
from ibgold.wire.crc import VCRC_SIZE, crc32, icrc
from ibgold.wire.data_packet import TRAILER_SIZE, stated_size
from ibgold.wire.headers import BTH, LNH, LRH

MOST_HEADS, _MOST_EXCHANGES = 16_384, 2048
_RETURN_PATH_AT = MAD_AT + DirectedSMP.FIELDS["return_path"].span.start
# The bytes that make a MadHead: all as far as DrDLID, without the PSN and the TransactionID.
KEY = (
    slice(0, LRH.SIZE + BTH.FIELDS["psn"].span.start),
    slice(LRH.SIZE + BTH.SIZE, TRANSACTION.start),
    slice(
        MAD_AT + DirectedSMP.FIELDS["attribute_id"].span.start,
        MAD_AT + DirectedSMP.FIELDS["dr_dlid"].span.stop,
    ),
)
_KEY_FORM = "".join(
    f"{part.start - before.stop}x{part.stop - part.start}s"
    for before, part in pairwise((slice(0), *KEY))
)
Key = tuple[bytes, ...]
key_of: Callable[[bytes], Key] = struct.Struct(_KEY_FORM).unpack_from
# A finding is placed in a packet, and only whether there is one matters here.
_ANY_REPLY = {kind.ID: subn_set(kind()) for kind in (NodeInfo, NodeDescription)}
Compare = Callable[[bytes, bytes], tuple[Finding, ...]]


@dataclass(frozen=True, slots=True)
class ValidHead:
    """Headers that break no rule, and what is left to check in each packet that has them."""

    head: MadHead
    # The CRC-32 of the bytes as sent, ICRC included. It depends only on the size and the masks.
    residue: int
    not_zero_at: int  # the last entry of a reply's ReturnPath; else byte 1, which holds LNH
    shows_identity: bool


class HeadCache(dict[Key, ValidHead | None]):
    """By the bytes at KEY. None stands for headers that need the whole checker."""

    def add(self, key: Key, data: bytes) -> ValidHead | None:
        packet = Packet.seal(data[:-TRAILER_SIZE])
        if len(self) >= MOST_HEADS:
            self.clear()
        is_whole = packet.mad and stated_size(packet) == len(packet)
        self[key] = valid = _validated(packet) if is_whole else None
        return valid


class Residues(dict[int, int]):
    """The same residue for a packet with no GRH, and 0 in byte 4 of its BTH.

    The key is the packet's size, followed by its first byte.
    """

    def __missing__(self, key: int) -> int:
        size, first = divmod(key, 256)
        body = bytes([first, LNH.LOCAL]).ljust(size - TRAILER_SIZE, b"\0")
        self[key] = residue = crc32(body + icrc(body), 0)
        return residue


def _validated(packet: Packet) -> ValidHead | None:
    head = MadHead(packet)
    if not (head.is_request or head.is_reply) or next(check_headers(packet, None), None):
        return None
    is_returning = head.is_reply and head.hop_count
    return ValidHead(
        head,
        crc32(packet[:-VCRC_SIZE], 0),
        _RETURN_PATH_AT + head.hop_count if is_returning else 1,
        bool(head.smp) and head.is_reply and head.attribute in CONSTANTS,
    )


def identity_check(identity: Identity) -> Callable[[int, bytes], bool]:
    """Whether the data of a NodeInfo or NodeDescription breaks no rule. Each sweep repeats them."""

    @lru_cache(_MOST_EXCHANGES)
    def is_valid(attribute: int, data: bytes) -> bool:
        return not check_identity(attribute, data, _ANY_REPLY[attribute], identity)

    return is_valid


def cached(compare: Compare) -> Compare:
    """For the comparison with golden replies, which builds a packet each time."""
    return lru_cache(_MOST_EXCHANGES)(compare)
