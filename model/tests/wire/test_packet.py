"""Layouts and packets, as someone writing a test with them meets them."""

import dataclasses
import pickle
import random
import zlib
from itertools import pairwise

import pytest

from ibgold import (
    BTH,
    DETH,
    GRH,
    LRH,
    NodeDescription,
    NodeInfo,
    Packet,
    PKeyTable,
    PortInfo,
    subn_get,
    subn_set,
)
from ibgold.mad import records, rmpp  # noqa: F401
from ibgold.srp import layouts  # noqa: F401
from ibgold.wire import crc, transport  # noqa: F401 - for its layouts
from ibgold.wire.layout import Layout, uint
from support.specimens import FPGA_REPLY, data_body, data_packet, flipped, sealed

GET = subn_get(NodeInfo)


@pytest.mark.parametrize(
    ("layout", "digits"),
    [
        (
            LRH(vl=1, lver=2, sl=3, lnh=1, dlid=0x4567, pkt_len=0x789, slid=0xABCD),
            "123145670789abcd",
        ),
        (
            BTH(opcode=0x12, se=1, pad_cnt=2, tver=3, p_key=0x4567, dest_qp=0x89ABCD, psn=0xEF0123),
            "12a34567 0089abcd 00ef0123",
        ),
        (BTH(opcode=0, mig_req=1, p_key=0, fecn=1, ack_req=1), "00400000 80000000 80000000"),
        (DETH(q_key=0x80010000, src_qp=0x123456), "80010000 00123456"),
        (PKeyTable(p_keys=(0xFFFF, 0, 0x8001)), "ffff00008001" + "00" * 58),
        (NodeDescription(node_string=b"ib"), "6962" + "00" * 62),
    ],
    ids=lambda value: getattr(value, "TITLE", ""),
)
def test_fields_lie_where_the_specification_puts_them(layout, digits):
    assert layout.pack() == bytes.fromhex(digits)
    assert type(layout).unpack(bytes.fromhex(digits)) == layout


def test_reserved_bits_are_ignored_on_receipt_and_sent_as_zero():
    assert LRH.unpack(b"\xff" * 8).pack() == bytes.fromhex("fff3ffff07ffffff")


def test_a_layout_with_overlapping_fields_cannot_be_declared():
    with pytest.raises(TypeError, match=r"Clash\.A runs into B"):

        class Clash(Layout, size=1):
            a: int = uint("A", 0, 5)
            b: int = uint("B", 4, 4)


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda: LRH(vl=16), ValueError, "VL is 4 bits wide and cannot hold 0x10"),
        (lambda: LRH(dlid=-1), ValueError, "DLID is 16 bits wide"),
        (lambda: LRH(vl="15"), TypeError, "VL takes an integer, not str"),
        (lambda: LRH(lid=1), TypeError, "LRH has no field 'lid'"),
        (lambda: setattr(LRH(), "vl", 1), AttributeError, r"changed with replace\(\)"),
        (lambda: LRH.unpack(bytes(7)), ValueError, "LRH takes 8 bytes, not 7"),
        (lambda: NodeDescription(node_string="text"), TypeError, "takes bytes, not str"),
        (lambda: NodeDescription(node_string=bytes(65)), ValueError, "cannot hold 65"),
        (lambda: PKeyTable(p_keys=(1,) * 33), ValueError, "32 entries, not 33"),
        (lambda: GET.edit(pktlen=1), TypeError, "no field pktlen; did you mean pkt_len"),
        (lambda: GET.edit(GRH()), ValueError, "this packet has no GRH"),
        (lambda: FPGA_REPLY.attribute(PortInfo), ValueError, "carries no PortInfo"),
    ],
)
def test_misuse_is_refused_in_words_that_name_the_field(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


@pytest.mark.parametrize("size", range(5))
@pytest.mark.parametrize("with_grh", [False, True])
def test_build_derives_the_lengths_the_pad_and_the_crcs(with_grh, size):
    payload = b"abcd"[:size]
    sgid, dgid = (int("fe80" + digits * 14, 16) for digits in ("11", "22"))
    grh = GRH(tclass=0x5A, flow_label=0x12345, hop_lmt=0x40, sgid=sgid, dgid=dgid)
    lrh, bth = LRH(vl=2, sl=3, dlid=2, slid=1), BTH(opcode=0x04, dest_qp=0x123, psn=0x456)
    packet = Packet.build(lrh, bth, payload, grh=grh if with_grh else None)
    assert packet == sealed(data_body(grh=with_grh, payload=payload))
    assert packet.payload == payload


@pytest.mark.parametrize(
    ("fields", "at", "byte"),
    [
        ({"vl": 3}, 0, 0x30),
        ({"pkt_len": 0x49}, 5, 0x49),
        ({"class_version": 2}, 30, 2),  # the MAD's, which lies outside NodeInfo's
        ({"local_port_num": 9}, 128, 9),
    ],
)
def test_edit_changes_one_field_and_mends_the_crcs(fields, at, byte):
    assert FPGA_REPLY.edit(**fields) == sealed(
        FPGA_REPLY[:at] + bytes([byte]) + FPGA_REPLY[at + 1 : -6]
    )


def test_edit_takes_a_whole_attribute():
    node = FPGA_REPLY.attribute(NodeInfo).replace(revision=7)
    assert FPGA_REPLY.edit(node) == FPGA_REPLY.edit(revision=7) != FPGA_REPLY


def test_a_packet_with_a_wrong_pkt_len_can_be_edited_back():
    assert GET.edit(pkt_len=0x20).edit(pkt_len=0x48) == GET


@pytest.mark.parametrize(
    ("actual", "differences"),
    [
        (FPGA_REPLY, []),
        (FPGA_REPLY.edit(psn=1), ["BTH.PSN (byte 19): expected 0x000040, got 0x000001"]),
        (FPGA_REPLY.edit(num_ports=2), ["NodeInfo.NumPorts (byte 95): expected 1, got 2"]),
        (FPGA_REPLY.edit(vcrc=b"\x50\x0e"), ["VCRC (byte 288): expected 0E50, got 500E"]),
        (FPGA_REPLY + b"\x90\xaa", ["Size (byte 290): expected 290 bytes, got 292 bytes"]),
        (b"", ["Size (byte 0): expected 290 bytes, got 0 bytes"]),
    ],
    ids=["equal", "header", "attribute", "CRC", "longer", "empty"],
)
def test_diff_names_the_fields_that_differ(actual, differences):
    assert [str(each) for each in FPGA_REPLY.diff(actual)] == differences


def test_diff_misses_no_byte_not_even_a_reserved_one():
    for at in range(len(FPGA_REPLY)):
        assert [each.offset for each in FPGA_REPLY.diff(flipped(FPGA_REPLY, at))] == [at]


@pytest.mark.parametrize("packet", [subn_set(PortInfo()), data_packet(b"x", grh=GRH())], ids=str)
def test_dissect_covers_each_bit_once_wherever_the_packet_is_cut(packet):
    for size in range(1, len(packet) + 1):
        fields = [placed.field for placed in Packet(packet[:size]).dissect()]
        assert (fields[0].offset, fields[-1].end) == (0, 8 * size)
        assert all(field.end == following.offset for field, following in pairwise(fields))


@pytest.mark.parametrize(
    ("packet", "summary"),
    [
        (FPGA_REPLY, "GetResp(NodeInfo)"),
        (GET.edit(method=0x10, attribute_id=0xFF), "Method 0x10(0x00FF)"),
        (data_packet(), "OpCode 0x04 (RC Send Only) to QP 0x000005"),
        (GET[:12], "packet with no BTH"),
        (GET[:7], "fragment"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_packet_says_what_it_is(packet, summary):
    assert str(Packet(packet)) == summary


def every_layout(base=Layout):
    for each in base.__subclasses__():
        yield each
        yield from every_layout(each)


@pytest.mark.parametrize("layout", list(every_layout()), ids=lambda layout: layout.__name__)
def test_the_generated_code_agrees_with_each_field_read_and_written_alone(layout):
    data = random.Random(layout.__name__).randbytes(3 + layout.SIZE)
    unpacked, written = layout.unpack(data, 3), bytearray(layout.SIZE)
    for name, field in layout.FIELDS.items():
        assert getattr(unpacked, name) == field.read(data[3:])
        field.write(written, getattr(unpacked, name))
    assert unpacked.pack() == written
    built = layout(**{name: getattr(unpacked, name) for name in reversed(layout.FIELDS)})
    assert (built, hash(built)) == (unpacked, hash(unpacked))
    assert pickle.loads(pickle.dumps(unpacked)) == dataclasses.replace(unpacked) == unpacked


@pytest.mark.parametrize("lnh", range(4))
def test_the_icrc_of_a_body_of_any_size_covers_its_masked_bytes(lnh):
    body = bytes([0, lnh]) + random.Random(lnh).randbytes(70)
    for size in range(len(body)):
        assert crc.icrc(body[:size]) == zlib.crc32(crc.icrc_input(body[:size])).to_bytes(
            4, "little"
        )
