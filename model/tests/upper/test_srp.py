"""SRP commands, bare and in packets, and the RDMA that serves them."""

import struct

import pytest

from ibgold import BTH, LRH, Packet, Severity
from ibgold.check.record import Record
from ibgold.check.srp import monitor as srp_watch
from ibgold.check.srp import rules as srp_rules
from ibgold.check.srp.command import check_command
from ibgold.check.srp.monitor import SRPMonitor
from ibgold.srp import AETH, RETH, Command
from support.monitors import ids_in, verdicts, watch
from support.specimens import DATA, data_packet

POSTED = bytes.fromhex((DATA / "srp-cmd.txt").read_text())
BOGUS, ADDRESS, HANDLE = 0x0300620904006309, 0x0962_0000, 0xAA002301
TABLE, TABLE_HANDLE = 0x05A83364, 0xA8002201


def patched(payload, at, digits):
    new = bytes.fromhex(digits)
    return payload[:at] + new + payload[at + len(new) :]


def at_address(address):
    return patched(POSTED, 68, f"{address:016x}")


def descriptor(address, length, handle=HANDLE):
    return struct.pack(">QII", address, handle, length)


GOOD = at_address(ADDRESS)
READ = patched(patched(GOOD[:48], 5, "0100"), 32, "28") + descriptor(ADDRESS, 0x4000)
TWO = patched(patched(GOOD[:68], 6, "02"), 60, "00000020")
TWO += descriptor(ADDRESS, 0x1000) + descriptor(ADDRESS + 0x1000, 0x3000)
PARTLY_LISTED = patched(TWO[:84], 6, "01")
IMMEDIATE = patched(patched(GOOD[:48], 5, "3000"), 39, "0001") + (512).to_bytes(4) + bytes(540)


def test_the_posted_command_reads_as_it_was_decoded_by_hand():
    command = Command(POSTED)
    assert str(command) == (
        "SRP_CMD WRITE(10) of 0x20 blocks at LBA 0x640022, indirect data-out of 0x4000 bytes"
    )
    shown = {placed.label: placed.text(POSTED) for placed in command.dissect()}
    assert shown.items() >= {
        ("SRP_CMD.Tag", "0xEF01000000000000"),
        ("SRP_CMD.DataOutFormat", "2 (indirect)"),
        ("CDB.OperationCode", "0x2A (WRITE(10))"),
        ("CDB.TransferLength", "0x20 blocks"),
        ("Data-out indirect table.VirtualAddress", "0x0000000005A83364"),
        ("Data-out indirect table.MemoryHandle", "0xA8002201"),
        ("Data-out.TotalLength", "0x4000 (16384 bytes)"),
        ("Data-out descriptor 1.VirtualAddress", "0x0300620904006309"),
        ("Data-out descriptor 1.MemoryHandle", "0xAA002301"),
    }


def test_the_posted_command_draws_one_warning_bare_or_in_a_packet():
    [bare], [(_, carried)] = check_command(POSTED), watch(SRPMonitor(), [data_packet(POSTED)])
    assert (bare.rule, bare.severity) == ("srp.suspicious-address", Severity.WARNING)
    assert "0x0300620904006309" in bare.message
    assert (bare.offset, carried.offset, carried.message) == (68, 88, bare.message)


@pytest.mark.parametrize(
    ("cdb", "words"),
    [
        ("0a1f0203 00", "WRITE(6) of 0x100 blocks at LBA 0x1F0203"),
        ("28080102 03040005 06", "READ(10) of 0x506 blocks at LBA 0x1020304"),
        ("a8000102 03040506 0708", "READ(12) of 0x5060708 blocks at LBA 0x1020304"),
        (
            "8a000102 03040506 0708090a 0b0c",
            "WRITE(16) of 0x90A0B0C blocks at LBA 0x102030405060708",
        ),
        ("12000000 24", "SRP_CMD INQUIRY,"),
    ],
)
def test_each_size_of_cdb(cdb, words):
    assert words in str(Command(patched(GOOD, 32, cdb)))


def test_descriptors_follow_an_additional_cdb_and_data_in_follows_data_out():
    both = patched(patched(GOOD[:48], 5, "21"), 31, "08") + bytes(8) + GOOD[48:] + descriptor(8, 9)
    out, back = Command(both).buffers
    assert (out.descriptors[0].address, back.direction, back.total) == (ADDRESS, "data-in", 9)
    assert check_command(both) == []


BARE_CASES = {
    "srp.format": [
        (patched(GOOD, 0, "20"), GOOD),
        (patched(GOOD, 5, "40"), IMMEDIATE),
        (patched(READ, 5, "03"), READ),
    ],
    "srp.length": [
        (b"", patched(GOOD[:48], 5, "00")[:32] + bytes(16)),
        (GOOD[:-1], GOOD + bytes(4)),
        (patched(GOOD, 6, "02"), TWO),
        (IMMEDIATE[:200], IMMEDIATE),
    ],
    "srp.table-length": [
        (patched(GOOD, 60, "00000001"), GOOD),
        (patched(TWO, 60, "00000010"), PARTLY_LISTED),
    ],
    "srp.total-length": [
        (patched(TWO, 64, "00005000"), TWO),
        (patched(PARTLY_LISTED, 64, "00000800"), PARTLY_LISTED),
    ],
    "srp.direction": [
        (patched(GOOD, 5, "02"), patched(patched(GOOD, 5, "020001"), 32, "28")),
        (patched(READ, 5, "00"), patched(patched(READ, 5, "00"), 39, "0000")),
    ],
    "srp.transfer-length": [(patched(GOOD, 39, "2000"), patched(GOOD, 39, "0004"))],
    "srp.suspicious-address": [
        (POSTED, at_address(ADDRESS + 1)),
        (at_address(BOGUS - 1), at_address(0x0800_0000_0962_0000)),
        (at_address(2**64 - 0x3FFF), at_address(0xFFFF_8800_0962_0000)),
        (patched(POSTED, 48, "6433a80500000000"), GOOD),
    ],
    "srp.not-a-command": [(patched(GOOD, 0, "c1"), GOOD)],
}


def from_target(opcode, payload=b"", *extended, psn=9, slid=2):
    bth = BTH(opcode=opcode, dest_qp=7, psn=psn)
    return Packet.build(LRH(dlid=1, slid=slid), bth, payload, extended=extended)


def rdma(address, length, handle=HANDLE, opcode=0x0C, **options):
    return from_target(opcode, b"", RETH(va=address, r_key=handle, dma_len=length), **options)


def nak(syndrome=0x62, psn=9):
    return from_target(0x11, b"", AETH(syndrome=syndrome), psn=psn).edit(dlid=2, slid=1)


WRITE, FETCH = data_packet(GOOD), rdma(ADDRESS, 0x4000)
RESPONSE = from_target(0x04, b"\xc1" + bytes(7) + GOOD[8:16] + bytes(20))
LONG, STRAY = rdma(ADDRESS, 0x4001), rdma(ADDRESS << 8, 0x4000)
CAPTURE_CASES = {
    "srp.rdma-range": [
        ([WRITE, LONG, LONG, nak()], [WRITE, rdma(ADDRESS + 0x3000, 0x1000)]),
        ([data_packet(TWO), LONG], [data_packet(TWO), FETCH]),
        ([WRITE, LONG], [WRITE, RESPONSE, LONG]),
        ([WRITE, LONG], [WRITE, rdma(ADDRESS, 0x4001, slid=3)]),
        ([WRITE, STRAY], [data_packet(PARTLY_LISTED), STRAY]),
        ([WRITE, STRAY], [WRITE, rdma(0, 0)]),
        ([data_packet(READ), FETCH], [data_packet(READ), rdma(ADDRESS, 0x4000, opcode=0x06)]),
        ([WRITE, rdma(TABLE, 32, TABLE_HANDLE)], [WRITE, rdma(TABLE, 16, TABLE_HANDLE)]),
    ],
    "srp.access-error": [
        ([WRITE, FETCH, nak(), nak()], [WRITE, FETCH, nak(0x60)]),
        ([WRITE, FETCH, nak()], [WRITE, FETCH, nak(psn=10)]),
    ],
    "srp.use": [([data_packet(READ), STRAY, STRAY], [data_packet(READ), rdma(0, 8, handle=1)])],
}


def pairs(cases):
    return [
        pytest.param(rule, *pair, id=f"{rule} {number}")
        for rule in cases
        for number, pair in enumerate(cases[rule], start=1)
    ]


def test_every_rule_has_a_case():
    assert BARE_CASES.keys() | CAPTURE_CASES.keys() == ids_in(srp_rules)


@pytest.mark.parametrize(("rule", "faulty", "legal"), pairs(BARE_CASES))
def test_a_rule_for_one_command_trips_alone_and_spares_its_neighbour(rule, faulty, legal):
    assert [finding.rule for finding in check_command(faulty)] == [rule]
    assert check_command(legal) == []


@pytest.mark.parametrize(("rule", "faulty", "legal"), pairs(CAPTURE_CASES))
def test_a_rule_for_rdma_trips_alone_and_spares_its_neighbour(rule, faulty, legal):
    assert [found for _, found in verdicts(SRPMonitor(), faulty)] == [rule]
    assert verdicts(SRPMonitor(), legal) == []


def test_the_field_case_is_told_from_command_to_refusal():
    found = watch(SRPMonitor(), [data_packet(POSTED), rdma(BOGUS, 0x4000), nak()])
    assert [it.rule for _, it in found] == ["srp.suspicious-address", "srp.use", "srp.access-error"]
    assert all("descriptor 1 of the SRP_CMD in packet 1" in it.message for _, it in found[1:])


def test_each_rdma_is_tied_to_its_descriptor():
    other = patched(at_address(0x7000_0000), 8, "02")
    packets = [data_packet(TWO), data_packet(other), rdma(ADDRESS + 0x2000, 8), RESPONSE]
    watcher, ties = SRPMonitor(), []
    for number, packet in enumerate([*packets, rdma(0x7000_0000, 8), FETCH], start=1):
        watcher.see(Record(packet, number=number), packet)
        ties.append(watcher.tie)
    assert {number: tie for number, tie in enumerate(ties, start=1) if tie} == {
        3: "uses the data-out descriptor 2 of the SRP_CMD in packet 1",
        5: "uses the data-out descriptor 1 of the SRP_CMD in packet 2",
    }


def test_a_payload_is_blamed_only_where_it_is_surely_srp():
    lookalike, broken = patched(bytes(52), 0, "020000000020"), patched(GOOD, 5, "70")
    assert verdicts(SRPMonitor(), map(data_packet, [lookalike, broken, b"\2"])) == []
    assert verdicts(SRPMonitor(), map(data_packet, [GOOD, broken])) == [(2, "srp.format")]
    assert verdicts(SRPMonitor(), [WRITE, data_packet(broken, dest_qp=6)]) == []
    assert verdicts(SRPMonitor(), [data_packet(TWO[:84])]) == [(1, "srp.length")]
    assert verdicts(SRPMonitor(), [data_packet(TWO[:84], opcode=0x00), STRAY]) == []


def test_old_commands_are_forgotten(monkeypatch):
    monkeypatch.setattr(srp_watch, "MOST_COMMANDS", 1)
    assert verdicts(SRPMonitor(), [WRITE, WRITE.edit(slid=9), LONG]) == []
