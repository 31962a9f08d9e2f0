"""Vector files for $readmemh."""

import pytest

from ibgold import InputError
from ibgold.capture.text.vectors import write_memh
from support.specimens import DATA, EXAMPLES, FPGA_REPLY

FORMAT_1 = (DATA / "format-1.memh").read_text()
PACKET = EXAMPLES["spec_local"]

SAVED_AS = {
    "as written": FORMAT_1.encode(),
    "CRLF": FORMAT_1.replace("\n", "\r\n").encode(),
    "CR": FORMAT_1.replace("\n", "\r").encode(),
    "upper case": FORMAT_1.upper().encode(),
    "UTF-16": FORMAT_1.encode("utf-16"),
    "coloured": f"\x1b[1m{FORMAT_1}\x1b[0m".encode(),
    "no leading zeros": FORMAT_1.replace("0000000", "").encode(),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_format_1_is_read_and_a_packet_keeps_the_number_of_its_entry(read, content):
    assert [(record.number, record.data) for record in read(content)] == [(2, PACKET)]


def test_format_1_is_what_is_written():
    entries = [("no reply", b""), ("the specification's example", PACKET)]
    assert write_memh(entries).decode() == FORMAT_1


def test_the_length_is_kept_to_the_byte(read):
    packets = [FPGA_REPLY[:size] for size in range(283, 291)]
    assert [record.data for record in read(write_memh([("", each) for each in packets]))] == packets


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("00000001 //", "00000002 //", "vector format 2 is not one that this ibgold knows"),
        ("00000002 //", "ffffffff //", "ends before its last entry"),
        ("0000003a //", "ffffffff //", "ends before its last entry"),
        ("00000002 //", "00000001 //", "line 8: words follow the last of the 1 entries"),
        ("0a202487", "0a20xxxx", "line 9: '0a20xxxx' is not a 32-bit word"),
        ("// ibgold", "```\n// ibgold", "line 1: '```' is not a 32-bit word"),
        ("// ibgold", "2026\n// ibgold", "line 1: a vector file must start with 49424756"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(read, right, wrong, cause):
    with pytest.raises(InputError, match=cause):
        read(FORMAT_1.replace(right, wrong))
