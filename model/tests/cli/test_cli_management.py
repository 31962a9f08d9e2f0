"""`decode`, `check` and `respond`, on link packets, traps, the SMA's tables and the PMA."""

import pytest

from ibgold import (
    ClassPortInfo,
    Endpoint,
    GUIDInfo,
    Host,
    LedInfo,
    LinkPacket,
    Notice,
    Packet,
    PortCounters,
    PortCountersExtended,
    SLtoVLMappingTable,
    VLArbitrationTable,
    check_packet,
    perf_get,
    subn_get,
    subn_set,
    trap_repress,
)
from support.manager import KEY, LOW, active_port, sent
from support.specimens import data_packet, flipped, with_vcrc, written

UPDATE = LinkPacket.build(op=1, fctbs=0xABC, vl=5, fccl=0xDEF)


def lines(*packets):
    return "".join(f"{packet.hex()}\n" for packet in packets)


def trap_for(packet):
    port = active_port(m_key=KEY)
    port.receive(packet)
    return sent(port)[0]


def answer(request):
    return active_port().respond(request)


BAD_M_KEY = trap_for(subn_set(LedInfo(), m_key=7))
BAD_P_KEY = trap_for(data_packet(p_key=0x8001))
SWITCH_TRAP = BAD_P_KEY.edit(data=Notice(trap_number=128).pack()[:10] + b"\x12\x34")
CLASS = answer(perf_get(ClassPortInfo, to_lid=2))

# Each packet, its summary, and one of its fields.
DECODED = [
    (UPDATE, "link packet", "Link packet.FCCL", "0xDEF"),
    (BAD_M_KEY, "Trap(Notice)", "Notice.AttributeID", "0x0031 (LedInfo)"),
    (BAD_M_KEY.edit(dr_return_path=b"\0\3"), "Trap(Notice)", "Notice.DRNoticeReturnPath", "0,3"),
    (BAD_P_KEY, "Trap(Notice)", "Notice.TrapNumber", "257 (BadPKey)"),
    (trap_repress(BAD_P_KEY), "TrapRepress(Notice)", "Notice.Key", "0x00008001"),
    (SWITCH_TRAP, "Trap(Notice)", "Notice.DataDetails", "1234".ljust(108, "0")),
    (BAD_P_KEY.edit(is_generic=0), "Trap(Notice)", "Notice.IsGeneric", "0"),
    (answer(subn_get(GUIDInfo)), "GetResp(GUIDInfo)", "GUIDInfo.GUIDs", "0x0200000000000001"),
    (
        subn_set(SLtoVLMappingTable(vls=(0, 1, 15))),
        "Set(SLtoVLMappingTable)",
        "SLtoVLMappingTable.VLs",
        "0 1 15",
    ),
    (
        answer(subn_get(VLArbitrationTable, LOW)),
        "GetResp(VLArbitrationTable)",
        "VLArbitrationTable.Entries",
        "0x0001 0x0101",
    ),
    (subn_set(LedInfo(led_mask=1)), "Set(LedInfo)", "LedInfo.LedMask", "1"),
    (CLASS, "Perf GetResp(ClassPortInfo)", "ClassPortInfo.CapabilityMask", "0x0200"),
    (
        CLASS.edit(redirect_qp=0x42),
        "Perf GetResp(ClassPortInfo)",
        "ClassPortInfo.RedirectQP",
        "0x000042",
    ),
    (perf_get(PortCounters, to_lid=2), "Perf Get(PortCounters)", "PortCounters.PortSelect", "1"),
    (
        answer(perf_get(PortCountersExtended, to_lid=2)).edit(rcv_data=1 << 40),
        "Perf GetResp(PortCountersExtended)",
        "PortCountersExtended.PortRcvData",
        "1099511627776",
    ),
]
PACKETS = [packet for packet, *_ in DECODED]


@pytest.mark.parametrize(
    ("packet", "summary", "name", "text"), DECODED, ids=[each[2] for each in DECODED]
)
def test_decode_names_every_bit_that_is_set(ibgold, packet, summary, name, text):
    [decoded] = ibgold("decode", "-", "--json", stdin=lines(packet)).json["decoded"]
    fields = {field["name"]: field["text"] for field in decoded["fields"]}
    assert (decoded["summary"], fields[name]) == (summary, text)
    assert [name for name in fields if "reserved" in name] == []


@pytest.mark.parametrize("save", [lines, written], ids=["hex", "pcap"])
def test_check_finds_nothing_in_any_of_them(ibgold, saved, save):
    files = [saved(save(packet), str(number)) for number, packet in enumerate(PACKETS)]
    run = ibgold("check", *files, "--strict", "--json")
    assert (run.status, run.json["packets"], run.json["findings"]) == (0, len(PACKETS), [])


@pytest.mark.parametrize(
    ("data", "rules", "last_field"),
    [
        (UPDATE, [], "Link packet.LPCRC"),
        (flipped(UPDATE, 1), ["crc.lpcrc"], "Link packet.LPCRC"),
        (with_vcrc(UPDATE), ["frame.length"], "Surplus"),
        (UPDATE[:4], ["frame.length"], "Fragment"),
    ],
)
def test_a_link_packet_is_judged_and_shown_as_one(ibgold, saved, data, rules, last_field):
    packet = LinkPacket(data)
    document = ibgold("decode", saved(written(packet)), "--json").json
    assert [finding.rule for finding in check_packet(packet)] == rules
    assert [finding["rule"] for finding in document["findings"]] == rules
    assert document["decoded"][0]["fields"][-1]["name"] == last_field


def test_respond_serves_the_pma_once_the_port_is_active_and_explains_each_silence(ibgold):
    ask, bring_up = perf_get(PortCounters, to_lid=2), Host().bring_up(Endpoint())
    requests = [ask, UPDATE, *bring_up[::2], trap_repress(BAD_P_KEY), ask.edit(q_key=1), ask]
    run = ibgold("respond", "-", stdin=lines(*requests))
    *replies, last = [Packet(bytes.fromhex(line)) for line in run.out.split()]
    assert (run.status, replies) == (0, bring_up[1::2])
    assert last.attribute(PortCounters).xmit_pkts == len(replies)
    assert [line.split(", ", 2)[2] for line in run.err.splitlines()] == [
        "Perf Get(PortCounters): dropped: the DLID is not this port's",
        "link packet: skipped",
        "TrapRepress(Notice): no reply: it was accepted, and asks for no answer",
        "Perf Get(PortCounters): dropped: it is for QP1, and its Q_Key is not 0x80010000",
    ]
