"""Tells a valid packet from its raw bytes, so that only the others need to be parsed.

Tests hold it to the same findings as the whole checker, which gets every packet that it doubts.
"""

import struct
from collections.abc import Iterable, Iterator

import anycrc

from ibgold.check.checker import Checker
from ibgold.check.offline.cache import HeadCache, Residues, identity_check, key_of
from ibgold.check.offline.dispatch import CLOCK_JITTER, CaptureDispatcher
from ibgold.check.record import Form, Record
from ibgold.check.sma.reply import DATA
from ibgold.check.transport.quick import takes_send
from ibgold.mad.datagram import MadHeader, MgmtClass
from ibgold.mad.packet import GSI_QP, MAD_AT, PACKET_SIZE
from ibgold.wire import roce
from ibgold.wire.crc import GLOBAL_MASKS, ICRC_SIZE, VCRC_SIZE, crc32, masked
from ibgold.wire.data_packet import MAX_PKT_LEN, MIN_PKT_LEN, TRAILER_SIZE, wire_size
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
    PSN_MODULUS,
)
from ibgold.wire.layout import Layout
from ibgold.wire.link_packet import FlowControl, Op
from ibgold.wire.opcodes import RC_SEND_ONLY


def _reader(*fields: tuple[int, type[Layout], str]) -> struct.Struct:
    """Reads the 1, 2 or 4 bytes that end with each field, given the place of its header."""
    form, end = ">", 0
    for at, layout, name in fields:
        span = layout.FIELDS[name].span
        size = 1 << (span.stop - span.start - 1).bit_length()
        form += f"{at + span.stop - size - end}x{'BHI'[size // 2]}"
        end = at + span.stop
    return struct.Struct(form)


# The VCRC. This library takes a tenth of crcmod's time for a packet of 4 KB.
_crc16 = anycrc.CRC(width=16, poly=0x100B, init=0xFFFF, refin=True, refout=True, xorout=0xFFFF).calc
# What each CRC comes to, when it runs on through its own right value.
_VCRC_RESIDUE, _ICRC_RESIDUE = _crc16(bytes(VCRC_SIZE)), crc32(bytes(ICRC_SIZE), 0)
_LRH_FIELDS = [(0, LRH, name) for name in ("vl", "lnh", "dlid", "pkt_len", "slid")]
_LOCAL = _reader(
    *_LRH_FIELDS, *((LRH.SIZE, BTH, it) for it in ("opcode", "tver", "dest_qp", "psn"))
)
_GLOBAL_BTH_AT, _GLOBAL_MASK = LRH.SIZE + GRH.SIZE, sum(GLOBAL_MASKS.values())
_GLOBAL = _reader(
    *((LRH.SIZE, GRH, name) for name in ("ip_ver", "pay_len", "nxt_hdr")),
    (_GLOBAL_BTH_AT, BTH, "opcode"),
    (_GLOBAL_BTH_AT, BTH, "dest_qp"),
)
_BYTE_4 = BTH.FIELDS["fecn"].span.start
_CLASS_AT = MAD_AT + MadHeader.FIELDS["mgmt_class"].span.start
_FOLLOWED = frozenset((MgmtClass.SUBN_LID_ROUTED, MgmtClass.SUBN_DIRECTED_ROUTE, MgmtClass.PERF))
_DATA_VLS = frozenset(vl << 4 for vl in range(MANAGEMENT_VL))  # as byte 0, with LVer 0
# The size that each valid PktLen means.
_SIZES = {words: wire_size(words) for words in range(MIN_PKT_LEN[LNH.LOCAL], MAX_PKT_LEN + 1)}


def follow(records: Iterable[Record], checker: Checker, dispatcher: CaptureDispatcher) -> Record:
    """As `CaptureDispatcher.follow`. The loop runs for every packet, so its names are local."""
    heads, read_headers, size_of = HeadCache(), _LOCAL.unpack_from, _SIZES.get
    see_mad, upper, senders = dispatcher.mad, dispatcher.upper, dispatcher.link.senders
    packet, roce_frame, is_valid_identity = Form.PACKET, Form.ROCE, identity_check(checker.identity)
    first_multicast, before_vcrc = MULTICAST_LIDS.start, slice(-VCRC_SIZE)
    residues, bth_at, payload_at = Residues(), LRH.SIZE, LRH.SIZE + BTH.SIZE
    transport = dispatcher.connections.transport
    see_transport, flow_of = transport.see, transport.flows.get
    head_of = heads.get
    now = fast_count = 0
    for record in records:
        data, time = record.data, record.time or now
        if record.after_gap or (time < now and now - time > CLOCK_JITTER):
            dispatcher.gap()
        now, size, form = time, len(data), record.tap.form
        if (
            record.remarks
            or record.cut_off
            or record.bad
            or record.is_inexact
            or record.abridged_at
        ):
            pass
        elif form is not packet:
            if form is roce_frame and (route := _valid_roce(data)):
                fast_count += 1
                see_transport(record, *route)
                continue
        elif record.link_packet:
            if update := _valid_update(data):
                fast_count += 1
                dispatcher.update(record, update)
                continue
        elif size > payload_at and _crc16(data) == _VCRC_RESIDUE:
            if size == PACKET_SIZE and data[_CLASS_AT] in _FOLLOWED:
                key = key_of(data)
                if valid := head_of(key) or (key not in heads and heads.add(key, data)):
                    head, shows_identity = valid.head, valid.shows_identity
                    if (
                        crc32(data[before_vcrc], 0) == valid.residue
                        and data[valid.not_zero_at]
                        and (not shows_identity or is_valid_identity(head.attribute, data[DATA]))
                    ):
                        fast_count += 1
                        see_mad(record, head)
                        continue
            first, lnh, dlid, pkt_len, slid, opcode, flags, qp, word = read_headers(data)
            if first in _DATA_VLS and size_of(pkt_len) == size and 0 < dlid < PERMISSIVE_LID:
                if lnh & 3 == 2 and GSI_QP < qp < PSN_MODULUS:  # so the masked byte 4 is 0
                    if crc32(data[before_vcrc], 0) == residues[256 * size + first]:
                        fast_count += 1
                        if senders or dlid >= first_multicast:
                            dispatcher.data(record)
                        if data[payload_at] in upper.payloads or opcode in upper.opcodes:
                            upper.see_data(record, LRH.SIZE)
                        stop = size - TRAILER_SIZE
                        if not (
                            opcode == RC_SEND_ONLY
                            and (flow := flow_of((slid, dlid, qp)))
                            and takes_send(flow, record, bth_at, stop, flags, word)
                        ):
                            see_transport(record, slid, dlid, bth_at, stop)
                        continue
                elif lnh & 3 == 3 and _is_valid_global(data):
                    fast_count += 1
                    dispatcher.data(record)
                    upper.see_data(record, _GLOBAL_BTH_AT)
                    see_transport(record, slid, dlid, _GLOBAL_BTH_AT, size - TRAILER_SIZE)
                    continue
        dispatcher.see(record, checker.feed(record))
    checker.packets += fast_count
    return dispatcher.last(record, now)


def _valid_update(data: bytes) -> FlowControl | None:
    if len(data) != FlowControl.SIZE or _crc16(data) != _VCRC_RESIDUE:
        return None
    update = FlowControl.unpack(data)
    return update if update.op <= Op.INIT and update.vl != MANAGEMENT_VL else None


def _is_valid_global(data: bytes) -> bool:
    """For a packet whose LRH and VCRC are right."""
    if len(data) < wire_size(MIN_PKT_LEN[LNH.GLOBAL]):
        return False
    version, pay_len, following, _, qp = _GLOBAL.unpack_from(data)
    right = IP_VERSION, len(data) - _GLOBAL_BTH_AT - VCRC_SIZE, NEXT_HEADER_IBA
    if (version >> 4, pay_len, following) != right or qp & 0xFFFFFF <= GSI_QP:
        return False
    return crc32(masked(data[:-VCRC_SIZE], _GLOBAL_MASK), 0) == _ICRC_RESIDUE


class _RoceShape:
    """Where the ICRC's masks lie, for frames with one kind of IP header and no IP options."""

    def __init__(self, version: int, vlan_size: int) -> None:
        ip_size, self.uncounted = (20, 0) if version == 4 else (40, 40)
        ip = roce.ADDRESSES_SIZE + vlan_size + 2
        self.parts = parts = roce.Frame(
            ip, udp := ip + ip_size, udp + roce.UDP_SIZE, 0, version == 4
        )
        self.length_at = ip + (2 if version == 4 else 4)
        self.stop, self.least = parts.bth + _BYTE_4 + 1, parts.bth + BTH.SIZE + ICRC_SIZE
        ones = bytearray(self.stop)
        for mask in roce.masks(parts).values():
            for at, bits in mask.items():
                ones[at] |= bits
        self.mask = int.from_bytes(ones[ip:])


def _roce_shapes() -> Iterator[tuple[bytes, _RoceShape]]:
    """By the EtherType and the first byte of the IP header, with a VLAN's EtherType before them."""
    for tag in (b"", b"\x81\x00"):
        yield tag + roce.ETHER_TYPES[4] + b"\x45", _RoceShape(4, 2 * len(tag))
        shape = _RoceShape(6, 2 * len(tag))
        yield from ((tag + roce.ETHER_TYPES[6] + bytes([n]), shape) for n in range(0x60, 0x70))


_ROCE_SHAPES = dict(_roce_shapes())
_GSI = GSI_QP.to_bytes(3)  # as a DestQP; the CM's messages take the whole path
_AFTER_NO_LRH = crc32(roce.NO_LRH, 0)
_UDP_REST = struct.Struct(">4xHH").unpack_from  # its length and its checksum


def _valid_roce(frame: bytes) -> tuple[int, int, int, int] | None:
    """The two addresses of a valid frame, and where its BTH and its ICRC start."""
    shape = _ROCE_SHAPES.get(frame[12:15]) or _ROCE_SHAPES.get(frame[12:14] + frame[16:19])
    if not shape or len(frame) < shape.least:
        return None
    (ip, udp, bth, _, is_ipv4), stop, at = shape.parts, shape.stop, shape.length_at
    end = ip + shape.uncounted + (frame[at] << 8 | frame[at + 1])
    if not shape.least <= end <= len(frame) or frame[stop : stop + 3] <= _GSI or (end - bth) % 4:
        return None
    if _UDP_REST(frame, udp) != (end - udp, 0) or (is_ipv4 and roce.checksum(frame[ip:udp])):
        return None
    headers = (int.from_bytes(frame[ip:stop]) | shape.mask).to_bytes(stop - ip)
    if crc32(frame[stop:end], crc32(headers, _AFTER_NO_LRH)) != _ICRC_RESIDUE:
        return None
    return *roce.addresses(frame, shape.parts), bth, end - ICRC_SIZE
