"""Hex text as people type, paste and save it."""

import textwrap

import pytest

from ibgold import GRH, InputError, NodeInfo, subn_get
from support.specimens import (
    EXAMPLES,
    FPGA_GET_MAIL,
    FPGA_REPLY,
    FPGA_REPLY_MAIL,
    FPGA_STRANGE_MAIL,
    LINK_PACKET,
    data_packet,
    sealed,
    with_vcrc,
)

GET, REPLY = subn_get(NodeInfo), FPGA_REPLY
DIGITS = REPLY.hex()


def wrapped(packet, width, separator=" ", group=4):
    rows = (packet[at : at + width] for at in range(0, len(packet), width))
    return "".join((row.hex(separator, -group) if group else row.hex()) + "\n" for row in rows)


LAYOUTS = {
    "one a line": lambda packet: packet.hex() + "\n",
    "bytes on one line": lambda packet: packet.hex(" ").upper() + "\n",
    "0x and commas": lambda packet: ", ".join(f"0x{byte:02x}" for byte in packet) + "\n",
    "four words a row": lambda packet: wrapped(packet, 16),
    "xxd -p": lambda packet: wrapped(packet, 30, group=0),
    "colons": lambda packet: wrapped(packet, 16, ":", 1),
    "16-bit bus": lambda packet: wrapped(packet, 2),
    "32-bit bus": lambda packet: wrapped(packet, 4),
    "64-bit bus": lambda packet: wrapped(packet, 8, "_"),
    "quoted": lambda packet: textwrap.indent(wrapped(packet, 16), "> > "),
    "double-spaced": lambda packet: wrapped(packet, 16).replace("\n", "\n\n"),
}
PACKETS = {
    "good": REPLY,
    "VCRC repeated": REPLY + REPLY.vcrc,
    "VCRC recomputed": with_vcrc(REPLY),
    "VCRC missing": REPLY[:-2],
    "ICRC missing": with_vcrc(REPLY[:-6]),
    "both missing": REPLY[:-6],
    "ICRC doubled": sealed(REPLY[:-2]),
    "trailer doubled": sealed(REPLY),
    "PktLen too large": REPLY.edit(pkt_len=0x49),
    "PktLen too small": REPLY.edit(pkt_len=0x47),
    "VCRC that starts with a letter": REPLY.edit(vcrc=b"\xfe\x50"),
    "data": EXAMPLES["spec_local"],
    "data with a GRH": data_packet(b"x", grh=GRH()),
    "smallest": data_packet(b""),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("packet", PACKETS.values(), ids=PACKETS)
def test_packets_are_told_apart_back_to_back_even_when_faulty(read, layout, packet):
    packets = [packet, packet, GET, packet]
    assert [record.data for record in read("".join(map(layout, packets)))] == packets


def test_on_lines_of_their_own_even_badly_broken_packets_are_told_apart(read):
    packets = [REPLY[:100], REPLY.edit(pkt_len=0), REPLY.edit(lver=1), REPLY + bytes(30), GET]
    assert [record.data for record in read("\n".join(each.hex() for each in packets))] == packets


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("fault", [{}, {"vcrc": b"no"}, {"pkt_len": 0x12}], ids=str)
def test_a_payload_that_looks_like_headers_does_not_split_its_packet(read, layout, fault):
    packet = data_packet(bytes(4) + GET[:8] * 6, **fault)
    assert [record.data for record in read(layout(packet) * 2)] == [packet, packet]


def test_six_bytes_are_a_link_packet(read):
    records = read(f"{LINK_PACKET.hex()}\n{DIGITS}\n{LINK_PACKET.hex()}\n")
    assert [record.link_packet for record in records] == [True, False, True]


def test_the_posted_packets_are_read_from_one_mail_with_their_places(read):
    strange, get, reply = read(FPGA_STRANGE_MAIL + FPGA_GET_MAIL + FPGA_REPLY_MAIL)
    places = [(each.number, each.line, each.abridged_at) for each in (strange, get, reply)]
    assert places == [(1, 1, 120), (2, 11, 160), (3, 25, None)]
    assert get.data == subn_get(NodeInfo, psn=0x1B, tid=0x1_0000_407C)
    assert reply.data == REPLY


@pytest.mark.parametrize(
    "line",
    [
        "Date: Fri, 12 Apr 2013 17:06:09 +0200",
        "Fri Dec 25 17:06:09 2026",
        "Dec 26 06:46:40 host kernel: the link is up",
        "2013-04-12 17:06:09",
        "On 2013-04-12, Ed wrote:",
        "On 12/04/2013 17:06, Ada wrote:",
        "Message-ID: <20130412170609.GA1234@example.org>",
        "10 packets arrive, and I added a bad face",
        "My GUID is 0x55554598AF458723 on port 1.",
        "gid fe800000000000000002c90300001234",
        "2013",
        "Ed",
        "```",
        "-- ",
        "# a comment with bytes: f002ffff 0048ffff",
    ],
)
def test_words_around_a_packet_are_not_bytes(read, line):
    records = read(f"Hello,\n{line}\n{FPGA_REPLY_MAIL}{line}\n")
    assert [record.data for record in records] == [REPLY]


@pytest.mark.parametrize(
    "text",
    [
        f"tx: {DIGITS}",
        f"reply={DIGITS}",
        f"TX {DIGITS}",
        f"12: {DIGITS}",
        f"1280 ns tx {DIGITS}",
        f"[1280 ns] {REPLY.hex(' ')}",
        f"2026-01-02 17:06:09.123 {DIGITS}",
        f"{DIGITS} // from the ILA",
        f"{DIGITS} is my reply",
        f"\x1b[32m{DIGITS}\x1b[0m",
        f"F002FFFF 0048FFFF = LRH\n{wrapped(REPLY[8:], 16)}",
    ],
    ids=lambda text: ascii(text.replace(DIGITS, "...")[:24]),
)
def test_words_on_the_line_of_a_packet_do_not_hide_it(read, text):
    assert [record.data for record in read(f"{GET.hex()}\n{text}\n")] == [GET, REPLY]


MAIL = "Grüße,\n" + FPGA_REPLY_MAIL
SAVED_AS = {
    "CRLF": MAIL.replace("\n", "\r\n").encode(),
    "CR": MAIL.replace("\n", "\r").encode(),
    "no last newline": MAIL.rstrip().encode(),
    "tabs": MAIL.replace(" ", "\t").encode(),
    "no-break spaces": MAIL.replace(" ", "\xa0").encode(),
    "no-break spaces in cp1252": MAIL.replace(" ", "\xa0").encode("cp1252"),
    "UTF-8 with a BOM": MAIL.encode("utf-8-sig"),
    "UTF-16": MAIL.encode("utf-16"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_how_the_file_was_saved_makes_no_difference(read, content):
    assert [(record.line, record.data) for record in read(content)] == [(3, REPLY)]


@pytest.mark.parametrize(
    "words",
    [
        " all others 0's",
        " (the rest is zeros)",
        "\nzeros to the end",
        " ...",
        "\n[snip]",
        " \u2026",
    ],
)
def test_words_that_abridge_a_packet_have_it_filled_with_zeros(read, words):
    first, second = read(wrapped(GET[:160], 16).rstrip() + f"{words}\n\n{DIGITS}")
    assert (first.data, first.abridged_at) == (GET, 160)
    assert (second.data, second.abridged_at) == (REPLY, None)


@pytest.mark.parametrize(
    ("packet", "words"),
    [(GET[:160], "Is this right?"), (REPLY[:-2], "Then all the counters stay at 0.")],
    ids=["no such words", "only the VCRC is missing"],
)
def test_a_short_packet_is_not_filled_without_cause(read, packet, words):
    [record] = read(wrapped(packet, 16) + words)
    assert (record.data, record.abridged_at) == (packet, None)


def mistyped(right, wrong):
    return FPGA_REPLY_MAIL.replace(right, wrong)


UNREADABLE = [
    (mistyped("0002DCD4", "0O02DCD4"), "line 4: 'O' in '0O02DCD4' is not a hex digit"),
    (mistyped("0002DCD4", "002DCD4"), "line 4: '002DCD4' has an odd number of hex digits"),
    (mistyped("00110000", "0011xxxx"), "line 4: 'x' in '0011xxxx' is not a hex digit"),
    (mistyped("0E50", "E50"), "line 20: 'E50' has an odd number of hex digits"),
    (mistyped("0E50", "OE50"), "line 20: 'O' in 'OE50' is not a hex digit"),
    (wrapped(REPLY, 4).replace("0002dcd4", "zzzzzzzz"), "line 11: 'z' in 'zzzzzzzz'"),
    (DIGITS[:-1], "line 1: .* has an odd number of hex digits"),
    (f"{GET[:64].hex()}\n...\n{GET[-6:].hex()}", "line 3: bytes follow a gap"),
    ("f0" * 16385, "longer than the limit of 16384 bytes"),
    ("", "no packet found"),
    ("Nothing but words.\n", "no packet found"),
]


@pytest.mark.parametrize(("content", "cause"), UNREADABLE, ids=[cause for _, cause in UNREADABLE])
def test_text_that_could_be_misread_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=rf"packets\.txt: .*{cause}"):
        read(content)


def test_the_crcs_tell_words_from_bytes_on_one_line(read):
    odd = REPLY.edit(lver=1)
    assert [each.data for each in read(f"packet 12 {odd.hex(' ')}")] == [odd]
    assert [each.data for each in read(f"{GET.hex()} and then {GET.hex()}")] == [GET, GET]
