"""`decode` shares rows between packets, and prints each packet as it is read."""

import json
import random

from ibgold import BTH, LRH, Endpoint, Host, Packet, PortInfo, subn_set
from ibgold.check.record import Record
from ibgold.cli.commands import decode
from ibgold.report.fields import Decoded, coloured, decoded_json, decoded_text


def varied():
    rng = random.Random(0)
    yield from Host().bring_up(Endpoint())
    for _ in range(300):  # more values than a row keeps
        yield subn_set(PortInfo.unpack(rng.randbytes(64)), tid=rng.getrandbits(64))
        bth = BTH(opcode=rng.choice([0x04, 0x0A, 0x11, 0x64]), dest_qp=5, psn=rng.getrandbits(24))
        yield Packet.build(LRH(dlid=rng.getrandbits(16)), bth, rng.randbytes(rng.randrange(40)))


def test_each_row_is_what_its_field_reads_alone():
    for packet in varied():
        rows = json.loads(decoded_json(Decoded(Record(packet))))["fields"]
        fields = [
            (placed.label, placed.field.offset, placed.text(packet))
            for placed in packet.dissect()
            if placed.name != "reserved" or placed.field.to_bits(placed.field.read(packet))
        ]
        assert [(row["name"], row["bit_offset"], row["text"]) for row in rows] == fields


def test_a_long_payload_is_dumped_in_rows_without_its_last_zeros():
    packet = Packet.build(LRH(), BTH(opcode=0x04), bytes(range(1, 19)) + bytes(30))
    assert (
        "\n     20                       Payload                  48 bytes"
        "\n     20  01020304 05060708 090A0B0C 0D0E0F10"
        "\n     36  11120000 00000000 00000000 00000000"
        "\n     68  "
    ) in decoded_text(Decoded(Record(packet)))


def test_a_terminal_gets_the_title_the_layers_and_the_bytes_in_colour():
    packet = Packet.build(LRH(dlid=2), BTH(opcode=0x04), b"0123456789ab")
    text = coloured(decoded_text(Decoded(Record(packet), uses="uses a descriptor")))
    styled = {(text.plain[span.start : span.end].strip(), span.style) for span in text.spans}
    assert {part for part, style in styled if style == "cyan"} == {"LRH", "BTH"}
    assert [part for part, style in styled if style == "bold"] == text.plain.splitlines()[:1]
    assert {("2  0002", "dim"), ("20  30313233 34353637 38396162", "dim")} <= styled


def test_json_is_printed_while_the_file_is_still_being_read(monkeypatch, capsys):
    printed = []

    def read_capture(*arguments, **options):
        for number, packet in enumerate(Host().bring_up(Endpoint()), start=1):
            yield Record(packet, number=number)
            printed.append(capsys.readouterr().out)

    monkeypatch.setattr(decode, "read_capture", read_capture)
    assert decode.decode(["any.pcap", "--json"], standalone_mode=False) == 0
    assert all(f'"packet": {number},' in text for number, text in enumerate(printed, start=1))
    document = json.loads("".join(printed) + capsys.readouterr().out)
    assert document["packets"] == len(document["decoded"]) == len(printed) > 0
