"""Tells a sound packet from its raw bytes, so that only the others need be taken apart.

A property test holds it to passing nothing that the checker would fault.
"""

import struct
from functools import lru_cache

from ibgold.check.checker import check_packet
from ibgold.check.offline.transitions import CACHED
from ibgold.mad.packet import GSI_QP, PACKET_SIZE
from ibgold.wire.crc import ICRC_SIZE, VCRC_SIZE, crc16, crc32, icrc_input
from ibgold.wire.data_packet import MAX_PKT_LEN, MIN_PKT_LEN, wire_size
from ibgold.wire.headers import (
    BTH,
    GRH,
    IP_VERSION,
    LNH,
    LRH,
    MANAGEMENT_VL,
    MULTICAST_LIDS,
    NEXT_HEADER_IBA,
    PERMISSIVE_LID,
)
from ibgold.wire.link_packet import FlowControl, LinkPacket

# What each CRC comes to, when it runs on through its own right value.
VCRC_RESIDUE, _ICRC_RESIDUE = crc16(bytes(VCRC_SIZE), 0), crc32(bytes(ICRC_SIZE), 0)
LOCAL_HEAD, GLOBAL_HEAD = LRH.SIZE + 8, LRH.SIZE + GRH.SIZE + 8  # as far as the DestQP
_LRH = struct.Struct(">BBHHH")  # VL and LVer; SL and LNH; DLID; PktLen; SLID
_GRH = struct.Struct(">8xB3xHB")  # IPVer and TClass; PayLen; NxtHdr
_BTH = struct.Struct(">2xHI")  # P_Key; byte 4 and DestQP


class Flow:
    """What the headers of many packets have in common. `size` is 0 if they are at fault."""

    __slots__ = (
        "bth_at",
        "dlid",
        "is_data",
        "is_multicast",
        "p_key",
        "payload_at",
        "qp",
        "residue",
        "settled",
        "size",
        "slid",
        "vl",
    )

    def __init__(self, head: bytes) -> None:
        """`head` is a packet's start, as far as its DestQP."""
        self.size = 0
        self.settled: object = None  # a port's state that this flow is known to leave as it is
        if len(head) not in (LOCAL_HEAD, GLOBAL_HEAD):
            return
        first, second, self.dlid, words, self.slid = _LRH.unpack_from(head)
        lnh = LNH.LOCAL if len(head) == LOCAL_HEAD else LNH.GLOBAL
        self.bth_at = len(head) - _BTH.size
        self.p_key, qp = _BTH.unpack_from(head, self.bth_at)
        self.vl, self.qp, self.payload_at = first >> 4, qp & 0xFFFFFF, self.bth_at + BTH.SIZE
        self.is_data = self.qp > GSI_QP and self.vl != MANAGEMENT_VL
        self.is_multicast = self.dlid in MULTICAST_LIDS
        size = wire_size(words)
        if first & 15 or second & 3 != lnh or not MIN_PKT_LEN[lnh] <= words <= MAX_PKT_LEN:
            return
        if not (0 < self.dlid < PERMISSIVE_LID if self.is_data else size == PACKET_SIZE):
            return
        if lnh == LNH.GLOBAL:
            version, pay_len, following = _GRH.unpack_from(head)
            right = IP_VERSION, size - LRH.SIZE - GRH.SIZE - VCRC_SIZE, NEXT_HEADER_IBA
            if (version >> 4, pay_len, following) != right or not self.is_data:
                return
        # A CRC is linear, so to leave the masks out changes its residue by a constant.
        blank = head.ljust(size - VCRC_SIZE, b"\0")
        self.size = size
        self.residue = _ICRC_RESIDUE ^ crc32(blank, 0) ^ crc32(icrc_input(blank), 0)


@lru_cache(CACHED)
def sound_update(data: bytes) -> FlowControl | None:
    return None if check_packet(packet := LinkPacket(data)) else packet.fields
