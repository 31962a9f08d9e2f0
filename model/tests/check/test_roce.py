"""The envelope of RoCE: published frames, scapy's, each known mistake, and each kind of file."""

import zlib

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, CookedLinux, Dot1Q, Ether

from ibgold.check.packet.roce import check_roce
from ibgold.check.record import Form, Record, Tap
from ibgold.wire import roce
from support.formats import FORMATS, by_text2pcap, tool
from support.network import checked
from support.specimens import DATA, EXAMPLES_OF_ROCE, ROCE_CNP

SEND = EXAMPLES_OF_ROCE["uc_send"]
IP_AT, ONES = 14, b"\xff" * 8
MASKS = {1: 0xFF, 8: 0xFF, 10: 0xFF, 11: 0xFF, 26: 0xFF, 27: 0xFF, 32: 0xFF}  # from the IP header
IPV6_MASKS = {0: 0x0F, 1: 0xFF, 2: 0xFF, 3: 0xFF, 7: 0xFF, 46: 0xFF, 47: 0xFF, 52: 0xFF}


def with_icrc(frame, prefix=ONES, masks=MASKS, order="little", at=IP_AT):
    covered = bytes(byte | masks.get(n, 0) for n, byte in enumerate(frame[at:-4]))
    return frame[:-4] + zlib.crc32(prefix + covered).to_bytes(4, order)


@pytest.mark.parametrize("frame", EXAMPLES_OF_ROCE.values(), ids=EXAMPLES_OF_ROCE)
def test_the_published_frames_are_right(frame):
    assert (check_roce(frame), with_icrc(frame)) == ([], frame)
    assert check_roce(frame + b"\1\2\3\4") == []  # the FCS, if the capture kept it


def test_ipv6_has_the_masks_of_linux():
    masks = IPV6_MASKS
    header = bytes.fromhex("86dd 6a512345 002c 11 40") + bytes(range(32))
    frame = with_icrc(SEND[:12] + header + SEND[34:40] + bytes(2) + SEND[42:], masks=masks)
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


ETHERNET = Ether(dst="00:0a:35:00:00:01", src="00:02:c9:00:00:02")


def by_scapy(psn=0, size=40, udp=None, **ip):
    """scapy computes the lengths, the checksums and the ICRC that are not given."""
    above = IP(src="192.0.2.1", dst="192.0.2.2", **ip) / UDP(sport=7, dport=4791, **udp or {})
    return bytes(ETHERNET / above / BTH(opcode=4, dqpn=7, psn=psn) / bytes(range(size)))


def changed(frame, at, value):
    return frame[:at] + value.to_bytes(2) + frame[at + 2 :]


NO_SUM = {"chksum": 0}
PLAIN = by_scapy(udp=NO_SUM, id=0x1234)
FAULTS = {
    "IP length": (
        by_scapy(udp=NO_SUM, len=80),
        "frame.length",
        "IP length is 80, and should be 84",
    ),
    "UDP length": (by_scapy(udp=NO_SUM | {"len": 68}), "frame.length", "is 68, and should be 64"),
    "both lengths": (
        by_scapy(udp=NO_SUM | {"len": 60}, len=80),
        "frame.length",
        "should be 84. The UDP length is 60",
    ),
    "a length that is spoilt later": (changed(PLAIN, 38, 60), "frame.length", "UDP length is 60"),
    "too short a frame": (PLAIN[:-8], "frame.length", "claims 84 bytes, and the frame holds 76"),
    "no pad": (by_scapy(size=41, udp=NO_SUM), "frame.length", "add 3 of pad"),
    "IP checksum": (
        changed(PLAIN, 24, 0),
        "roce.checksum",
        f"should be 0x{PLAIN[24:26].hex().upper()}",
    ),
    "UDP checksum": (changed(PLAIN, 40, 1), "roce.checksum", "The UDP checksum is 0x0001"),
    "identification": (
        PLAIN[:-4] + by_scapy(udp=NO_SUM, id=0)[-4:],
        "crc.icrc",
        "zeros for the IP identification,",
    ),
    "zero lengths": (
        PLAIN[:-4] + with_icrc(changed(changed(PLAIN, 16, 0), 38, 0))[-4:],
        "crc.icrc",
        "zeros for the IP length and the UDP length,",
    ),
    "lengths without the ICRC": (
        PLAIN[:-4] + with_icrc(changed(changed(PLAIN, 16, 80), 38, 60))[-4:],
        "crc.icrc",
        "did not yet count the ICRC",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.parametrize("start", [0, IP_AT], ids=["Ethernet", "IP"])
def test_each_fault_of_the_envelope_gives_one_finding(name, start):
    frame, rule, words = FAULTS[name]
    [found] = check_roce(frame[start:])
    assert (found.rule, words in f"{found.message} {found.cause}") == (rule, True), found
    assert check_roce(PLAIN[start:]) == []


@pytest.mark.parametrize("network", [IP(), IPv6()], ids=["IPv4", "IPv6"])
def test_a_right_udp_checksum_is_accepted(network):
    masks = MASKS if network.version == 4 else IPV6_MASKS
    udp = ETHERNET / network / UDP(dport=4791)
    body = with_icrc(bytes(udp / (PLAIN[42:-4] + bytes(4))), masks=masks)[len(udp) :]
    frame = bytes(udp / body)
    assert (any(frame[len(udp) - 2 : len(udp)]), check_roce(frame)) == (True, [])


def test_rocev1_has_the_masks_of_a_grh():
    frame = bytes.fromhex((DATA / "transport/rocev1-frame.hex").read_text())
    assert check_roce(changed(frame, 16, 0x1234)) == []  # its FlowLabel
    assert [each.rule for each in check_roce(changed(frame, 30, 0x1234))] == ["crc.icrc"]
    assert "PayLen is 16, and should be 20" in check_roce(changed(frame, 18, 16))[0].message


def test_the_fast_path_agrees_with_the_checker_on_every_bit_of_the_headers():
    for bit in range(8 * IP_AT, 8 * 54):
        flipped = (int.from_bytes(PLAIN) ^ 1 << 8 * len(PLAIN) - 1 - bit).to_bytes(len(PLAIN))
        for frame in (flipped, with_icrc(flipped)):
            records = [Record(frame, tap=Tap(form=Form.ROCE))] * bool(roce.locate(frame))
            assert checked(records).findings == checked(records, fast=False).findings


# These carry packets that are marked as InfiniBand, or symbols.
OF_INFINIBAND = ("pcap", "ERF", "tshark", "symbols", "lanes")
GOOD = [by_scapy(psn, size, NO_SUM) for psn, size in enumerate([40, 8, 200])]


@pytest.mark.parametrize("start", [0, IP_AT], ids=["Ethernet", "IP"])
@pytest.mark.parametrize("name", [it for it in FORMATS if not any(w in it for w in OF_INFINIBAND)])
def test_frames_are_read_from_every_kind_of_file(ibgold, saved, with_tools, name, start):
    for spoilt, rules in ((GOOD[1], []), (GOOD[1][:-4] + GOOD[1][:-5:-1], ["crc.icrc"])):
        frames = [each[start:] for each in (GOOD[0], spoilt, GOOD[2])]
        document = ibgold("check", saved(with_tools(FORMATS[name], frames)), "--json").json
        found = [each["rule"] for each in document["findings"] if each["severity"] != "note"]
        assert (document["packets"], found) == (3, rules)


@pytest.mark.parametrize("name", ["ILA", "raw", "hex stream"])
def test_other_traffic_in_a_stream_is_listed_as_not_checked(ibgold, saved, name):
    arp = bytes(ETHERNET / ARP(hwsrc="02:00:00:00:00:01", psrc="192.0.2.1")).ljust(60, b"\0")
    run = ibgold("check", saved(FORMATS[name]([arp, GOOD[0], arp, GOOD[1]])), "--json")
    assert (run.status, run.json["packets"]) == (0, 2)
    assert any("such as ARP" in each["reason"] for each in run.json["not_checked"])


def test_decode_shows_the_envelope_as_tshark_does(ibgold, with_tools):
    path = DATA / "transport/vlan-9100.pcap"
    fields = {
        it["name"]: it["text"]
        for it in ibgold("decode", path, "--json").json["decoded"][1]["fields"]
    }
    names = "eth.src ipv6.plen ipv6.hlim ipv6.dst udp.srcport udp.length"
    command = f"tshark -T fields -e {' -e '.join(names.split())} -Y frame.number==2 -r IN"
    ours = "Ethernet.Source IPv6.Length IPv6.HopLimit IPv6.Destination UDP.SourcePort UDP.Length"
    assert with_tools(tool, command, path.read_bytes()).decode().split() == [
        fields[each] for each in ours.split()
    ]
