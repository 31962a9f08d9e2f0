"""pcap files, made by hand and by ibgold, for ibgold to read."""

import struct

import pytest

from ibgold import InputError, LinkPacket, NodeInfo, read_packets, subn_get
from support.specimens import FPGA_REPLY, LINK_PACKET, with_vcrc, written

GET = subn_get(NodeInfo)
ETHERNET, DATA_PACKET, FLOW_CONTROL = 2, 21, 25


def erf(packet, kind=DATA_PACKET, *, extension=b"", padding=0):
    rest = extension + packet + bytes(padding)
    kind |= 0x80 if extension else 0
    return struct.pack(">8xBBHxxH", kind, 4, 16 + len(rest), len(packet)) + rest


def pcap(*records, order="<", magic=0xA1B2C3D4, link_type=197):
    header = struct.pack(f"{order}IHH8xII", magic, 2, 4, 65535, link_type)
    return header + b"".join(struct.pack(f"{order}8xII", len(r), len(r)) + r for r in records)


FORMS = {
    "little-endian": pcap(erf(GET)),
    "big-endian": pcap(erf(GET), order=">"),
    "nanoseconds": pcap(erf(GET), magic=0xA1B23C4D),
    "padded record": pcap(erf(GET, padding=6)),
    "extension headers": pcap(erf(GET, extension=b"\x81" + bytes(7) + b"\x01" + bytes(7))),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_each_form_of_pcap_is_read(read, content):
    assert [(record.data, record.cut_off) for record in read(content)] == [(GET, False)]


def test_records_are_numbered_as_in_wireshark_and_only_infiniband_is_read(read, saved):
    padded_link_packet = erf(LINK_PACKET.ljust(48, b"\0"), FLOW_CONTROL)
    content = pcap(erf(bytes(60), ETHERNET), padded_link_packet, erf(GET))
    found = [(record.number, record.link_packet, record.data) for record in read(content)]
    assert found == [(2, True, LINK_PACKET), (3, False, GET)]
    assert read_packets(saved(content)) == [GET]


@pytest.mark.parametrize("kept", [8, 20, 100], ids=["pcap header", "ERF header", "packet"])
def test_a_file_that_ends_in_a_record_keeps_the_packets_before_it(ibgold, saved, kept):
    content = pcap(erf(GET), erf(GET))[: len(pcap(erf(GET))) + kept]
    document = ibgold("check", saved(content), "--json").json
    [note] = document["findings"]
    assert document["packets"] == 1
    assert f"after {len(content)} bytes, inside the record of packet 2" in note["message"]


def test_a_snapshot_length_cuts_a_packet_off(ibgold, saved):
    document = ibgold("check", saved(pcap(erf(GET)[:100])), "--json").json
    assert [each["rule"] for each in document["findings"]] == ["capture.cut-off"]


UNREADABLE = [
    (pcap(), "no packet found"),
    (pcap()[:10], "ends inside its pcap header"),
    (pcap(bytes(60), link_type=1), "link type 1, and no RoCE frame"),
    (pcap(bytes(60), link_type=105), "link type 105; those that are read"),
    (pcap() + struct.pack("<8xII", 0xFFFFFFFF, 0), "record 1 claims to hold 4294967295 bytes"),
    (b"\x0a\x0d\x0d\x0a" + bytes(24), "the block before byte 12 makes no sense"),
]


@pytest.mark.parametrize(("content", "cause"), UNREADABLE, ids=[cause for _, cause in UNREADABLE])
def test_an_unusable_pcap_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_faulty_packets_come_back_as_they_were_written(read):
    packets = [GET, FPGA_REPLY + b"\x90\xaa", GET[:5]]
    assert [record.data for record in read(written(*packets))] == packets


@pytest.mark.parametrize(
    "data", [LINK_PACKET, bytes(6), LINK_PACKET[:4], with_vcrc(LINK_PACKET)], ids=bytes.hex
)
def test_a_link_packet_comes_back_with_the_size_that_it_had(read, data):
    [record] = read(written(LinkPacket(data)))
    assert (record.link_packet, record.data, record.cut_off) == (True, data, False)
