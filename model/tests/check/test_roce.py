"""The ICRC of RoCEv2: published frames, scapy's, and each known mistake."""

import zlib

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import CookedLinux, Dot1Q, Ether

from ibgold.check.packet.roce import check_roce
from support.formats import FORMATS, by_text2pcap, tool
from support.specimens import EXAMPLES_OF_ROCE, ROCE_CNP

SEND = EXAMPLES_OF_ROCE["uc_send"]
IP_AT, ONES = 14, b"\xff" * 8
MASKS = {1: 0xFF, 8: 0xFF, 10: 0xFF, 11: 0xFF, 26: 0xFF, 27: 0xFF, 32: 0xFF}  # from the IP header


def with_icrc(frame, prefix=ONES, masks=MASKS, order="little", at=IP_AT):
    covered = bytes(byte | masks.get(n, 0) for n, byte in enumerate(frame[at:-4]))
    return frame[:-4] + zlib.crc32(prefix + covered).to_bytes(4, order)


@pytest.mark.parametrize("frame", EXAMPLES_OF_ROCE.values(), ids=EXAMPLES_OF_ROCE)
def test_the_published_frames_are_right(frame):
    assert (check_roce(frame), with_icrc(frame)) == ([], frame)
    assert check_roce(frame + b"\1\2\3\4") == []  # the FCS, if the capture kept it


def test_ipv6_has_the_masks_of_linux():
    masks = {0: 0x0F, 1: 0xFF, 2: 0xFF, 3: 0xFF, 7: 0xFF, 46: 0xFF, 47: 0xFF, 52: 0xFF}
    header = bytes.fromhex("86dd 6a512345 002c 11 40") + bytes(range(32))
    frame = with_icrc(SEND[:12] + header + SEND[34:], masks=masks)
    assert check_roce(frame) == []
    [found] = check_roce(with_icrc(frame, masks=masks | {7: 0}))
    assert "IPv6.HopLimit" in found.cause


@pytest.mark.parametrize(
    ("switches", "cause"),
    [
        ({"order": "big"}, "bytes reversed"),
        ({"prefix": b""}, "prefix left out"),
        ({"prefix": bytes(8)}, "wrong prefix"),
        ({"prefix": SEND[:IP_AT]}, "Ethernet header covered"),
        ({"masks": MASKS | {8: 0}}, "IPv4.TTL"),
        ({"masks": MASKS | {26: 0, 27: 0}}, "the UDP checksum"),
        ({"masks": MASKS | {32: 0}}, "BTH byte 4"),
    ],
)
def test_each_mistake_is_named(switches, cause):
    [found] = check_roce(with_icrc(SEND, **switches))
    assert (found.rule, found.expected) == ("crc.icrc", "78F353F3")
    assert cause in found.cause


@pytest.mark.parametrize(
    ("link_type", "below"),
    [
        (1, Ether(dst="02:00:00:00:00:01", src="02:00:00:00:00:02") / Dot1Q(vlan=5)),
        (113, CookedLinux()),
        (101, None),
    ],
    ids=["VLAN", "cooked", "raw IP"],
)
def test_frames_are_found_among_other_traffic(ibgold, saved, with_tools, link_type, below):
    above = IP(src="192.0.2.1", dst="192.0.2.2", ttl=9, tos=3)
    packets = [
        above / UDP(sport=7, dport=4791) / BTH(opcode=4, dqpn=7, psn=9) / b"data",
        above / UDP(dport=53),
    ]
    good, other = (bytes(below / each if below else each) for each in packets)
    content = with_tools(by_text2pcap(f"-l {link_type}"), [other, good, good[:-1] + b"\0"])
    document = ibgold("check", saved(content), "--json").json
    assert (document["packets"], [each["packet"] for each in document["findings"]]) == (2, [3])


@pytest.mark.parametrize("name", ["raw", "xxd", "hex stream", "mail"])
def test_a_pasted_frame_is_read_and_converts_for_wireshark(
    ibgold, saved, with_tools, tmp_path, name
):
    run = ibgold(
        "check", saved(with_tools(FORMATS[name], [ROCE_CNP])), "--strict", "-o", "out.pcap"
    )
    assert run.out.startswith("PASS: 1 packet")
    command = "tshark -T fields -e infiniband.bth.destqp -e _ws.expert.message -r IN"
    assert with_tools(tool, command, (tmp_path / "out.pcap").read_bytes()).split() == [b"0x000118"]
    assert ibgold("decode", "out.pcap").status == 0
