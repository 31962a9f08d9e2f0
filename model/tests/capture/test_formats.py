"""One exchange gives the same packets and findings, however it was saved."""

import gzip
import re
from itertools import pairwise

import pytest

from ibgold import Endpoint, NodeDescription, NodeInfo, PortInfo, subn_get
from support.formats import AXI_MAP, FORMATS, SIGNAL_FORMATS, UPDATE, tool
from support.specimens import DATA, FPGA_REPLY, FPGA_REPLY_MAIL, data_packet

GET, GET_PORT = subn_get(NodeInfo, tid=FPGA_REPLY.smp.tid), subn_get(PortInfo, tid=7)
GET_NAME = subn_get(NodeDescription, tid=8)
EXCHANGE = [
    GET,
    FPGA_REPLY + b"\x90\xaa",
    GET_PORT,
    Endpoint().respond(GET_PORT).edit(attribute_modifier=1),
    data_packet(b"61 62 cafe  f00d */ }; //" * 3),  # its characters look like hex, or like C
    data_packet(dlid=1, slid=2),
    GET_NAME,
    Endpoint().respond(GET_NAME) + Endpoint().respond(GET_NAME).vcrc,
]
FINDINGS = [("frame.double-vcrc", 2), ("smp.echo", 4), ("frame.double-vcrc", 8)]
READER_NOTES = ("capture.byte-order", "capture.map")


def found(document):
    pairs = [(each["rule"], each["packet"]) for each in document["findings"]]
    return [pair for pair in pairs if pair[0] not in READER_NOTES]


@pytest.fixture
def save_as(saved, with_tools):
    return lambda name, packets: saved(with_tools(FORMATS[name], packets), "capture")


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_packets_and_findings(ibgold, save_as, name):
    path = save_as(name, EXCHANGE)
    run = ibgold("check", path, "--json", "-o", "out.pcap")
    assert (run.status, run.err) == (1, "")
    assert found(run.json) == FINDINGS
    for source in (path, "out.pcap"):
        decoded = ibgold("decode", source, "--json").json["decoded"]
        assert [bytes.fromhex(each["bytes"]) for each in decoded] == EXCHANGE
    is_swapped = any(each["rule"] == "capture.byte-order" for each in run.json["findings"])
    swaps = ("little-endian", "xxd -e", "hexdump -x", "od -x", "od -tx4", "od -tx8")
    says_so = name in ("od", "hexdump") or any(each in name for each in swaps)
    assert is_swapped == (says_so and name not in SIGNAL_FORMATS)


@pytest.mark.parametrize("name", SIGNAL_FORMATS)
def test_a_map_gives_what_the_guess_did(ibgold, saved, save_as, name):
    run = ibgold("check", save_as(name, EXCHANGE), "--json", "--map", saved(AXI_MAP, "map.toml"))
    assert found(run.json) == FINDINGS
    notes = {each["rule"] for each in run.json["findings"]} & {*READER_NOTES}
    assert notes == ({"capture.byte-order"} if "big-endian" in name else set())


@pytest.mark.parametrize(
    "name",
    [
        "pcap",
        "ERF",
        "raw",
        "xxd",
        "hexdump",
        "tshark -x",
        "C array",
        "Base64",
        "mail",
        "ILA",
        "VCD",
        "$writememh, 32 bits",
    ],
)
def test_link_packets_come_through(ibgold, save_as, name):
    packets = [UPDATE, GET, UPDATE, UPDATE, FPGA_REPLY, UPDATE]
    run = ibgold("decode", save_as(name, packets), "--json")
    assert [bytes.fromhex(each["bytes"]) for each in run.json["decoded"]] == packets
    assert (run.status, found(run.json)) == (0, [])


@pytest.mark.parametrize("name", ["raw", "xxd", "xxd -p", "$writememh, 16 bits", "C string"])
@pytest.mark.parametrize(
    ("corrupted", "rule"),
    [
        (FPGA_REPLY[:-2], "frame.length"),
        (FPGA_REPLY[:-6], "frame.length"),
        (FPGA_REPLY.edit(pkt_len=290), "frame.length"),
        (FPGA_REPLY[:-6] + bytes(6), "crc.icrc"),
    ],
    ids=["no VCRC", "no CRCs", "PktLen in bytes", "CRCs of zeros"],
)
def test_a_faulty_packet_does_not_affect_its_neighbours(ibgold, save_as, name, corrupted, rule):
    run = ibgold("check", save_as(name, [GET, corrupted, GET_PORT]), "--json")
    assert (run.json["packets"], found(run.json)) == (3, [(rule, 2)])


TYPED = {
    "upper case": str.upper,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "UTF-16": lambda text: text.encode("utf-16"),
    "no last line end": str.rstrip,
    "quoted": lambda text: "Bob wrote:\n" + "".join(f"> {line}\n" for line in text.splitlines()),
}


@pytest.mark.parametrize(
    "name", ["xxd -p", "od -x", "C string", "Go literal", "$writememh, 16 bits", "ILA"]
)
@pytest.mark.parametrize("how", TYPED)
def test_how_the_text_was_saved_changes_nothing(ibgold, saved, save_as, name, how):
    text = save_as(name, EXCHANGE).read_text()
    # A table is not quoted in a mail, but a spreadsheet may change its commas.
    text = text.replace(",", ";") if (name, how) == ("ILA", "quoted") else TYPED[how](text)
    assert found(ibgold("check", saved(text), "--json").json) == FINDINGS


@pytest.mark.parametrize("name", ["ILA", "SignalTap"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: f"Here it is:\n```\n{text}```\nThanks\n",
        lambda text: text.replace(",", "\t"),
        lambda text: re.sub(r"[^,\r\n]+", r'"\g<0>"', text),
    ],
    ids=["pasted", "tabs", "quoted cells"],
)
def test_a_table_may_have_been_through_a_mail_or_a_spreadsheet(
    ibgold, saved, save_as, name, change
):
    text = change(save_as(name, EXCHANGE).read_text())
    assert found(ibgold("check", saved(text), "--json").json) == FINDINGS


def test_the_rows_of_an_array_need_no_braces(read):
    rows = FORMATS["C array"]([FPGA_REPLY]).partition("{")[2]
    assert [record.data for record in read(rows)] == [FPGA_REPLY]


WRAPPERS = [
    "TX #1: {}",
    "120 ns tx {} len=292",
    '"{}"',
    "reply ({})",
    "`{}`",
    "It sends {}.",
    "| {}",
    "Ed> {}",
]


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("space", ["", " "], ids=["joined", "spaced"])
def test_a_packet_among_words_is_not_skipped(read, wrapper, space):
    digits = EXCHANGE[1].hex(" ").replace(" ", space)
    records = read(f"{GET.hex()}\n{wrapper.format(digits)}\n")
    assert [record.data for record in records] == EXCHANGE[:2]


@pytest.mark.parametrize("words", [" VCRC", " <- what is this?", "."])
@pytest.mark.parametrize("tail", ["", "\n90AA"], ids=["legal", "doubled"])
def test_words_may_follow_the_last_two_bytes(read, words, tail):
    [record] = read(FPGA_REPLY_MAIL.rstrip() + tail + words)
    assert record.data == FPGA_REPLY + bytes.fromhex(tail)


@pytest.mark.parametrize(
    "words",
    [
        "Node GUID: 0x0002c90300001234\n" * 4,
        "0002c90300001234",
        "fe80:0000:0000:0000:0002:c903:0000:1235",
        "00:02:c9:12:34:56",
        "Tel: 0049 3012 345678",
        "555-123-4567",
        "int lids[] = {0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07};",
    ],
)
def test_the_other_numbers_of_a_mail_are_no_packets(read, words):
    records = read(f"Hi,\n\n{words}\n\nwe send\n{FPGA_REPLY_MAIL}\nand have\n\n{words}\n")
    assert [record.data for record in records] == [FPGA_REPLY]


def test_a_packet_may_be_given_layer_by_layer(read):
    parts = {"LRH": 0, "BTH": 8, "DETH": 20, "and the MAD": 28, "CRCs": 284, "": 290}
    text = "".join(
        f"{name}:\n{FPGA_REPLY[parts[name] : parts[after]].hex(' ', -4)}\n\n"
        for name, after in pairwise(parts)
    )
    assert [record.data for record in read(text)] == [FPGA_REPLY]


def test_one_mail_may_hold_several_forms(ibgold, saved, with_tools):
    forms = ["xxd", "mail", "C array", "hexdump -C", "Base64", "mail", "od -x", "C string"]
    parts = [with_tools(FORMATS[name], [each]) for name, each in zip(forms, EXCHANGE, strict=True)]
    texts = [each if isinstance(each, str) else each.decode() for each in parts]
    run = ibgold("check", saved("\nAnd what do you make of this one?\n\n".join(texts)), "--json")
    assert (run.json["packets"], found(run.json)) == (len(EXCHANGE), FINDINGS)


@pytest.mark.parametrize("name", ["pcap", "pcapng", "ERF", "pcap, gzipped", "ILA", "VCD"])
def test_a_truncated_file_gives_what_it_has_and_says_where_it_ends(ibgold, saved, save_as, name):
    content = save_as(name, EXCHANGE).read_bytes()
    cut = (
        content.index(b"\nb", len(content) * 9 // 10) + 3
        if name == "VCD"
        else len(content) * 9 // 10
    )
    run = ibgold("check", saved(content[:cut]), "--json")
    assert found(run.json)[:1] == FINDINGS[:1] or found(run.json)[1:2] == FINDINGS[:1]
    [ending, *_] = [each for each in run.json["findings"] if each["rule"] == "capture.truncated"]
    assert any(each in ending["message"] for each in ("bytes", "line"))
    assert {rule for rule, _ in found(run.json)} <= {
        *dict(FINDINGS),
        "capture.truncated",
        "capture.cut-off",
    }


def test_the_zeros_of_a_buffer_are_no_part_of_its_packet(ibgold, saved, with_tools):
    dump = with_tools(tool, "hexdump -C IN", FPGA_REPLY.ljust(4096, b"\0") + GET.ljust(4096, b"\0"))
    run = ibgold("check", saved(dump), "--json", "--strict")
    assert (run.status, run.json["packets"]) == (0, 2)


def test_a_kernel_dump_and_a_debugger_dump_are_read(read):
    rows = [(at, FPGA_REPLY[at : at + 16]) for at in range(0, len(FPGA_REPLY), 16)]
    kernel = "".join(f"[  12.345678] ib0: {at:08x}: {row.hex(' ')}\n" for at, row in rows)
    gdb = "".join(
        f"{0x7FFC1000 + at:#x}:" + "".join(f"\t{b:#04x}" for b in row) + "\n" for at, row in rows
    )
    assert [record.data for record in read(kernel + "and\n" + gdb)] == [FPGA_REPLY] * 2


def test_wireshark_reads_the_bare_erf_that_these_tests_make(with_tools):
    sizes = with_tools(tool, "tshark -T fields -e erf.wlen -r IN", FORMATS["ERF"](EXCHANGE))
    assert list(map(int, sizes.split())) == list(map(len, EXCHANGE))


XXD = "00000000: f002 ffff 0048 ffff  .....H..\n"
REFUSED = [
    (XXD + "00000010: 6400 ffff", "line 1 holds 8 bytes, but the next offset, 00000010, is 16"),
    (XXD.replace("0048", "0O48") + "00000008: 6400", "line 1 holds 4 bytes"),
    (XXD + "*\n", "line 2: no offset follows"),
    (XXD + "*\nfffffff0: 0000", "more than the limit of 64 MiB"),
    ("00000000: d4c3 b2a1 0200 0400  ........", "a dump of a pcap file"),
    ("char p[] = {0xf0, 0x02, 0xff, 0xff, 0x00, 0x48, 0xfg};", "line 1: 'g' in 'fg' is not a hex"),
    (
        "00000000 00000000 00000000 00000000\n" * 3 + "00000000 00008813 10000123 0001d0d2\n",
        "mlx5 completion entry",
    ),
    ("01810101" + "00" * 200, "starts as a bare MAD does, but has 204 bytes"),
    ("@0\nf002\nf0xf\n", "line 3: 'x' in 'f0xf' is not a hex digit"),
    ("f0 " * 400_000, "line 1 is longer than the limit"),
    (b"\x7fELF" + bytes(range(256)), "neither text nor a capture"),
    ("f0 02 ff ff 00 48 ff ff\n*\n0e 50", "line 1: a packet of 290 bytes starts here, but 10"),
    ("d68f69b2 9750 and the reply is f002ffff 0048ffff 6400ffff", "but 12 bytes follow"),
    ((DATA / "srp-cmd.txt").read_text(), "pass --as srp"),
    (b"PK\3\4", "a zip"),
    (gzip.compress(b"f0" * 50)[:-8] + bytes(8), "gzip data is damaged"),
    ("$var wire", "waveform is damaged"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_what_cannot_be_read_is_refused_with_its_cause(ibgold, saved, content, cause):
    run = ibgold("check", saved(content))
    assert (run.status, run.out, len(run.err.splitlines())) == (2, "", 1)
    assert cause in run.err
