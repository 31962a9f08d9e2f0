"""pcap files: made by hand for ibgold to read, and made by ibgold for tshark to read."""

import io
import json
import struct
import subprocess

import pytest

from ibgold import Endpoint, InputError, NodeInfo, PortInfo, check_packet, read_packets, subn_get
from ibgold.capture.pcap import PcapWriter
from specimens import FPGA_REPLY, LINK_PACKET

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
def test_a_file_that_ends_in_a_record_keeps_the_packets_before_it(read, kept):
    content = pcap(erf(GET), erf(GET))[: len(pcap(erf(GET))) + kept]
    assert [record.cut_off for record in read(content)] == [False, True]


UNREADABLE = [
    (pcap(), "no packet found"),
    (pcap()[:10], "ends inside its pcap header"),
    (pcap(bytes(60), link_type=1), "link type 1; only ERF"),
    (pcap() + struct.pack("<8xII", 0xFFFFFFFF, 0), "a record claims to hold 4294967295 bytes"),
    (b"\x0a\x0d\x0d\x0a" + bytes(24), "pcapng is not read; convert it"),
]


@pytest.mark.parametrize(("content", "cause"), UNREADABLE, ids=[cause for _, cause in UNREADABLE])
def test_an_unusable_pcap_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def written(*packets, step=0):
    writer = PcapWriter(file := io.BytesIO())
    for number, packet in enumerate(packets):
        writer.write(packet, nanoseconds=number * step, from_device=number % 2 == 1)
    return file.getvalue()


def test_faulty_packets_come_back_as_they_were_written(read):
    packets = [GET, FPGA_REPLY + b"\x90\xaa", GET[:5]]
    assert [record.data for record in read(written(*packets))] == packets


@pytest.fixture
def tshark(tshark_path, saved):
    """The values of some fields, for each packet of a pcap."""

    def run(content, *fields):
        options = [f"-e{field}" for field in fields]
        command = [tshark_path, "-n", "-r", saved(content, "ours.pcap"), "-Tjson", *options]
        frames = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        layers = [frame["_source"]["layers"] for frame in frames]
        return [[layer.get(field, [None])[0] for field in fields] for layer in layers]

    return run


def test_tshark_sees_the_time_the_direction_and_the_crcs(tshark):
    fields = "frame.time_relative", "erf.flags.cap", "infiniband.variant.crc", "_ws.malformed"
    assert tshark(written(GET, FPGA_REPLY, step=1_000_000_008), *fields) == [
        ["0.000000000", "0", f"0x{GET.vcrc.hex()}", None],
        ["1.000000008", "1", "0x0e50", None],
    ]


TSHARK_NAMES = {"GIDPrefix": "guid"}
NEWER_THAN_TSHARK = ("Multicast", "CapabilityMask2", "LinkSpeedExt")


@pytest.mark.parametrize("kind", [NodeInfo, PortInfo])
def test_tshark_agrees_on_every_field(tshark, kind):
    fields = {
        name: field
        for name, field in kind.FIELDS.items()
        if not field.label.startswith(NEWER_THAN_TSHARK)
    }
    # A packet for each field, which alone is not zero: no swap or shift can go unseen. Its top
    # and bottom bits are set, and its bytes differ.
    reply = Endpoint().respond(subn_get(kind))
    values = {name: 0x8192A3B4C5D6E7F9 >> 64 - field.width | 1 for name, field in fields.items()}
    packets = [reply.edit(kind(**{name: value})) for name, value in values.items()]
    labels = [TSHARK_NAMES.get(field.label, field.label) for field in fields.values()]

    rows = tshark(written(*packets), *(f"infiniband.{kind.TITLE}.{it}".lower() for it in labels))
    seen = [
        {name: int(text, 16) for name, text in zip(fields, row, strict=True) if int(text, 16)}
        for row in rows
    ]
    assert seen == [{name: value} for name, value in values.items()]


def test_tshark_follows_the_exchange_that_vectors_writes(tshark, ibgold, tmp_path):
    ibgold("vectors", "out")
    path = tmp_path / "out" / "exchange.pcap"
    rows = tshark(path.read_bytes(), "infiniband.mad.transactionid", "infiniband.mad.method")
    for row, packet in zip(rows, read_packets(path), strict=True):
        if not check_packet(packet):
            assert [int(text, 16) for text in row] == [packet.smp.tid, packet.smp.method]
