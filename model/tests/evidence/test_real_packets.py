"""The model against bytes that hardware sent, or that the specification prints."""

import pytest

from ibgold import (
    Drop,
    Endpoint,
    NodeInfo,
    Packet,
    Severity,
    check_packet,
    icrc,
    load_device,
    lpcrc,
    read_packets,
    vcrc,
)
from ibgold.wire.link_packet import LinkPacket
from support.specimens import (
    DATA,
    EXAMPLES,
    FPGA_MATCHING_GET_MAIL,
    FPGA_REPLY,
    FPGA_TOML,
    LINK_PACKET,
    rules_of,
    sealed,
    slow_vcrc,
)

SECOND_VCRC = {"repeated": lambda packet: packet[-2:], "recomputed": slow_vcrc}


@pytest.mark.parametrize(
    ("name", "trailer"),
    [
        ("spec_local", "9625b75a 45fa"),
        ("spec_global", "b67d1ed1 b148"),
        ("fpga_case_getresp", "fe92f80d 0e50"),
    ],
)
def test_both_crcs_match_the_published_ones(name, trailer):
    packet = EXAMPLES[name]
    assert icrc(packet[:-6]) + vcrc(packet[:-2]) == packet[-6:] == bytes.fromhex(trailer)
    assert sealed(packet[:-6]) == packet, "the tests' own CRCs are wrong"


def test_lpcrc_matches_the_recalled_example():
    assert lpcrc(LINK_PACKET[:4]) == bytes.fromhex("f9c9")
    assert LinkPacket.build(op=0, fctbs=0x10D, vl=5, fccl=0x21B) == LINK_PACKET


def test_respond_gives_the_290_bytes_that_the_fpga_sent(ibgold, saved):
    device, request = saved(FPGA_TOML, "ibgold.toml"), saved(FPGA_MATCHING_GET_MAIL)
    run = ibgold("respond", request, "--device", device, "--psn", "0x40")
    assert (run.status, run.out) == (0, FPGA_REPLY.hex() + "\n")


def test_the_fpga_reply_reads_as_the_node_that_sent_it():
    guid = 0x55554598AF458723
    assert FPGA_REPLY.attribute(NodeInfo) == NodeInfo(
        base_version=1,
        class_version=1,
        node_type=1,
        num_ports=1,
        node_guid=guid,
        port_guid=guid,
        partition_cap=1,
        local_port_num=1,
        vendor_id=0x555545,
    )


def test_the_strange_packet_is_explained_and_dropped_and_the_next_get_answered(saved):
    [strange] = read_packets(DATA / "fpga-strange.txt")
    [note] = check_packet(strange)
    assert (note.rule, note.severity) == ("smp.speed-negotiation", Severity.NOTE)

    endpoint = Endpoint(load_device(saved(FPGA_TOML, "ibgold.toml")), psn=0x40)
    assert endpoint.receive(strange).drop == Drop.ROUTE
    [get] = read_packets(saved(FPGA_MATCHING_GET_MAIL))
    assert endpoint.respond(get) == FPGA_REPLY


@pytest.mark.parametrize(("form", "tail"), [("repeated", "0E50 0E50"), ("recomputed", "0E50 90AA")])
def test_a_second_vcrc_on_the_fpga_reply_is_named_with_its_bytes(form, tail):
    [finding] = check_packet(FPGA_REPLY + SECOND_VCRC[form](FPGA_REPLY))
    assert (finding.rule, finding.offset) == ("frame.double-vcrc", 290)
    assert (finding.expected, finding.actual) == ("FE92F80D 0E50", f"FE92F80D {tail}")
    assert form in finding.cause


def test_the_hardware_capture_has_no_finding(ibgold, capture_file):
    run = ibgold("check", capture_file)
    assert run.status == 0
    assert run.out.startswith("PASS: 43 packets, no violation\n  CRCs:     good in every packet\n")
    assert run.out.count("The CM established it.") == 3


def test_captured_packets_are_rebuilt_from_their_headers(captured):
    assert sum(packet.grh is not None for packet in captured) == 6
    for packet in captured:
        lrh, bth = packet.lrh.replace(lnh=0, pkt_len=0), packet.bth.replace(pad_cnt=0)
        grh = packet.grh and packet.grh.replace(pay_len=0)
        headers = {"grh": grh, "deth": packet.deth, "extended": packet.extended}
        assert Packet.build(lrh, bth, packet.payload, **headers) == packet


def test_captured_mads_pack_back_to_the_same_bytes(captured):
    assert sum(packet.smp is not None for packet in captured) == 6
    assert {packet.mad.mgmt_class for packet in captured if packet.mad} == {0x03, 0x07, 0x81}
    assert [
        packet for packet in captured if packet.mad and packet.mad.pack() != packet.payload
    ] == []


@pytest.mark.parametrize("form", SECOND_VCRC)
def test_a_second_vcrc_on_any_captured_packet_is_one_violation(captured, form):
    found = [rules_of(packet + SECOND_VCRC[form](packet)) for packet in captured]
    assert found == [["frame.double-vcrc"]] * 43
