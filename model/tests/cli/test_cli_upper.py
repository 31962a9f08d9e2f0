"""RMPP and SRP, through the commands."""

import pytest

from ibgold import BTH, LRH, Packet
from ibgold.srp import RETH
from support.formats import FORMATS
from support.specimens import DATA, data_packet
from support.transfers import data

POSTED = DATA / "srp-cmd.txt"


def test_the_posted_command_is_decoded_and_draws_one_warning(ibgold):
    run = ibgold("decode", "--as", "srp", POSTED)
    assert "WRITE(10) of 0x20 blocks at LBA 0x640022, indirect data-out of 0x4000 bytes" in run.out
    assert "0x0300620904006309" in run.out
    run = ibgold("check", "--as", "srp", POSTED, "--json")
    [found] = run.json["findings"]
    assert (run.status, found["rule"], found["severity"]) == (
        0,
        "srp.suspicious-address",
        "warning",
    )
    assert "0x0300620904006309" in found["message"]


@pytest.mark.parametrize("name", ["raw", "xxd of each", "C array", "mail", "hex stream"])
def test_a_bare_command_may_be_saved_in_other_ways(ibgold, saved, with_tools, name):
    commands = [bytes.fromhex(POSTED.read_text())] * (1 if name == "raw" else 2)
    run = ibgold("decode", "--as", "srp", saved(with_tools(FORMATS[name], commands)), "--json")
    assert [bytes.fromhex(each["bytes"]) for each in run.json["decoded"]] == commands


def test_decode_ties_an_rdma_request_to_its_descriptor(ibgold, saved):
    reth = RETH(va=0x0300620904006309, r_key=0xAA002301, dma_len=0x4000)
    read = Packet.build(LRH(dlid=1, slid=2), BTH(opcode=0x0C, dest_qp=9), extended=[reth])
    path = saved(FORMATS["pcap"]([data_packet(bytes.fromhex(POSTED.read_text())), read]))
    assert (
        "It uses the data-out descriptor 1 of the SRP_CMD in packet 1."
        in ibgold("decode", path).out
    )


def test_decode_shows_a_reassembled_table(ibgold, saved):
    path = saved(FORMATS["pcap"](data(2)))
    assert "It completes SubnAdm GetTableResp(NodeRecord), 280 bytes" in ibgold("decode", path).out
    first, last = ibgold("decode", path, "--json").json["decoded"]
    assert "message" not in first
    assert [each["name"] for each in last["message"]["sections"]] == [
        "NodeRecord 1",
        "NodeRecord 2",
    ]


@pytest.mark.parametrize("form", ["packets", "bare MADs"])
def test_the_faulty_lengths_are_given_with_the_right_ones(ibgold, saved, form):
    packets = [it.edit(payload_length=n) for it, n in zip(data(2), (440, 100), strict=True)]
    text = FORMATS["hex stream"](packets if form == "packets" else [it.payload for it in packets])
    found = [it for it in ibgold("check", saved(text), "--json").json["findings"] if it["packet"]]
    assert [(it["rule"], it["actual"], it["expected"]) for it in found] == [
        ("rmpp.payload-length", "440", "264"),
        ("rmpp.payload-length", "100", "44"),
    ]
