"""The commands: what they print, what they write and how they exit."""

import os
import subprocess
import sys

import pytest

from ibgold import (
    Device,
    Endpoint,
    NodeDescription,
    NodeInfo,
    PortInfo,
    PortState,
    __version__,
    read_packets,
    subn_get,
)
from ibgold.capture.files import read_records
from ibgold.check.rule import RULES
from ibgold.cli.main import main
from support.specimens import FPGA_GET_MAIL, FPGA_REPLY, FPGA_STRANGE_MAIL, FPGA_TOML, LINK_PACKET

GET = subn_get(NodeInfo)
ASKED = GET.edit(tid=FPGA_REPLY.smp.tid)
DOUBLED = FPGA_REPLY + b"\x90\xaa"
SUSPICIOUS = FPGA_REPLY.edit(partition_cap=0)


def lines(*packets):
    return "".join(f"{packet.hex()}\n" for packet in packets)


@pytest.mark.parametrize(
    ("text", "options", "status", "headline"),
    [
        (lines(ASKED, FPGA_REPLY), [], 0, "PASS: 2 packets, no violation"),
        (FPGA_GET_MAIL, ["--strict"], 0, "PASS: 1 packet, no violation, 1 note"),
        (lines(SUSPICIOUS), [], 0, "PASS: 1 packet, no violation, 1 warning"),
        (lines(SUSPICIOUS), ["--strict"], 1, "FAIL: 1 packet, no violation, 1 warning"),
        (lines(SUSPICIOUS, DOUBLED), [], 1, "FAIL: 2 packets, 1 violation, 1 warning"),
    ],
    ids=["clean", "note", "warning", "strict", "violation"],
)
def test_check_gives_the_verdict_first(ibgold, text, options, status, headline):
    run = ibgold("check", "-", *options, stdin=text)
    assert (run.status, run.out.splitlines()[0], run.err) == (status, headline, "")
    assert ibgold("check", "-", "--json", *options, stdin=text).status == status


def test_check_shows_a_fault_once_with_its_bytes_and_its_other_places(ibgold, saved):
    saved(lines(GET, DOUBLED, DOUBLED), "a.txt")
    saved(lines(DOUBLED), "b.txt")
    assert ibgold("check", "a.txt", "b.txt").out == (
        "FAIL: 4 packets, 3 violations\n"
        "  bring-up: NodeInfo is asked for, and no valid reply shows\n"
        "  CRCs:     good in 1 packet\n"
        "\n"
        "violation frame.double-vcrc: a.txt:2, packet 2, GetResp(NodeInfo)\n"
        "  The packet is 292 bytes long, and should be 290.\n"
        "  byte 280: 00000000 FE92F80D 0E5090AA\n"
        "                                  ^^^^\n"
        "  cause: VCRC doubled: a later stage recomputed it over the packet and its VCRC,\n"
        "         so a check of the last two bytes still passes. Only the last stage\n"
        "         before the cable may append one.\n"
        "  also:  packet 3 (line 3), b.txt, packet 1 (line 1)\n"
    )


def test_check_puts_the_gravest_first_and_says_what_it_did_not_check(ibgold):
    out = ibgold("check", "-", stdin=FPGA_GET_MAIL + lines(SUSPICIOUS, DOUBLED)).out
    titles = [paragraph.partition(":")[0] for paragraph in out.split("\n\n")]
    assert titles == [
        "FAIL",
        "violation frame.double-vcrc",
        "warning smp.partition-cap",
        "note capture.abridged",
        "not checked",
    ]


@pytest.mark.parametrize("command", ["check", "decode"])
def test_the_json_document_keeps_its_contract(ibgold, command):
    document = ibgold(command, "-", "--json", stdin=lines(DOUBLED) + FPGA_GET_MAIL).json
    assert (document["version"], document["packets"]) == (1, 2)
    [skipped] = document["not_checked"]
    assert (skipped["packet"], "crc.icrc" in skipped["rules"]) == (2, True)
    finding = document["findings"][0]
    assert finding.pop("cause").startswith("VCRC doubled")
    assert finding == {
        "rule": "frame.double-vcrc",
        "severity": "violation",
        "file": "<stdin>",
        "packet": 1,
        "line": 1,
        "sample": None,
        "time": None,
        "sender": "SMA",
        "offset": 290,
        "expected": "FE92F80D 0E50",
        "actual": "FE92F80D 0E50 90AA",
        "message": "The packet is 292 bytes long, and should be 290.",
    }


def test_check_holds_replies_to_the_device_file(ibgold, saved):
    device = saved(FPGA_TOML, "ibgold.toml")
    text = lines(FPGA_REPLY, FPGA_REPLY.edit(revision=3))
    findings = ibgold("check", "-", "--json", "--device", device, stdin=text).json["findings"]
    assert [(each["rule"], each["packet"]) for each in findings] == [("smp.identity", 2)]


def test_decode_shows_each_field_beside_its_bytes_then_the_findings(ibgold):
    run = ibgold("decode", "-", stdin=lines(DOUBLED, LINK_PACKET))
    rows = [" ".join(line.split()) for line in run.out.splitlines()]
    wanted = [
        "<stdin>:1, packet 1, GetResp(NodeInfo), 292 bytes",
        "4 0048 PktLen 0x48 (72 words)",
        "104 55554598 AF458723 NodeGUID 0x55554598AF458723",
        "288 0E50 VCRC 0E50",
        "290 90AA Surplus 90AA",
        "violation frame.double-vcrc: <stdin>:1, packet 1, GetResp(NodeInfo)",
        "2 521B FCCL 0x21B",
    ]
    assert (run.status, [row for row in rows if row in wanted]) == (1, wanted)


def test_decode_json_gives_values_in_hex_and_no_crc_that_was_made_up(ibgold):
    text = lines(FPGA_REPLY) + FPGA_GET_MAIL
    whole, abridged = ibgold("decode", "-", "--json", stdin=text).json["decoded"]
    assert (whole["bytes"], len(abridged["bytes"])) == (FPGA_REPLY.hex(), 2 * 160)
    assert {
        "name": "NodeInfo.NodeGUID",
        "bit_offset": 832,
        "bit_width": 64,
        "value": "55554598af458723",
        "text": "0x55554598AF458723",
    } in whole["fields"]
    assert [field["name"] for field in whole["fields"][-2:]] == ["ICRC", "VCRC"]
    assert not {"ICRC", "VCRC"} & {field["name"] for field in abridged["fields"]}


def test_a_description_cannot_drive_the_terminal(ibgold):
    reply = Endpoint(Device(description="\x1b[2J[bold]")).respond(subn_get(NodeDescription))
    assert r"'\x1b[2J[bold]'" in ibgold("decode", "-", stdin=lines(reply)).out


def test_respond_prints_only_replies_and_explains_each_drop_apart(ibgold):
    run = ibgold("respond", "-", stdin=FPGA_STRANGE_MAIL + lines(GET + GET.vcrc, GET))
    assert (run.status, run.out) == (0, lines(Endpoint().respond(GET)))
    assert "packet 1, Send(0x02C9): note smp.speed-negotiation" in run.err
    assert "packet 2, Get(NodeInfo): dropped: the size" in run.err
    assert "packet 3" not in run.err


@pytest.mark.parametrize("psn", ["64", "064", "0x40"])
def test_respond_counts_psns_from_the_one_given(ibgold, psn):
    endpoint = Endpoint(psn=64)
    replies = lines(endpoint.respond(GET), endpoint.respond(GET))
    assert ibgold("respond", "-", "--psn", psn, stdin=lines(GET, GET)).out == replies


@pytest.mark.parametrize(
    ("form", "start"), [("hex", b"f002"), ("memh", b"// ibgold"), ("pcap", b"\x4d\x3c\xb2\xa1")]
)
def test_respond_writes_the_format_that_the_option_or_the_name_says(ibgold, tmp_path, form, start):
    path = tmp_path / f"replies.{form.upper()}"
    assert ibgold("respond", "-", "-o", path, stdin=lines(GET)) == (0, b"", "")
    assert read_packets(path) == [Endpoint().respond(GET)]
    assert path.read_bytes().startswith(start)
    assert ibgold("respond", "-", "--format", form, stdin=lines(GET)).raw == path.read_bytes()


def test_vectors_pair_each_request_with_its_golden_reply_or_with_none(ibgold, saved, tmp_path):
    device = saved(FPGA_TOML, "ibgold.toml")
    assert ibgold("vectors", "new/out", "--device", device).status == 0
    folder = tmp_path / "new" / "out"
    requests = read_packets(folder / "requests.memh")
    replies = {each.number: each.data for each in read_records(str(folder / "replies.memh"))}

    assert 0 < len(replies) < len(requests)
    assert replies[1] == FPGA_REPLY.edit(psn=0, tid=requests[0].smp.tid)
    exchange = read_packets(folder / "exchange.pcap")
    pairs = [(request, replies.get(number)) for number, request in enumerate(requests, start=1)]
    assert exchange == [packet for pair in pairs for packet in pair if packet]
    ports = [each.attribute(PortInfo) for each in exchange if str(each) == "GetResp(PortInfo)"]
    assert PortState.ACTIVE in {port.port_state for port in ports}

    replayed = ibgold("respond", folder / "requests.memh", "--device", device)
    assert replayed.out == lines(*replies.values())
    assert ibgold("check", folder / "replies.memh", "--strict", "--device", device).status == 0


@pytest.mark.parametrize("command", [["respond", "-", "-o", "replies.memh"], ["vectors", "."]])
def test_nothing_is_overwritten_without_force(ibgold, saved, tmp_path, command):
    mine = saved("mine", "replies.memh")
    run = ibgold(*command, stdin=lines(GET))
    assert (run.status, run.err) == (2, "ibgold: replies.memh exists; pass --force to replace it\n")
    assert (list(tmp_path.iterdir()), mine.read_text()) == ([mine], "mine")
    assert ibgold(*command, "--force", stdin=lines(GET)).status == 0
    assert str(read_packets(mine)[0]) == "GetResp(NodeInfo)"


def test_rules_lists_every_rule(ibgold):
    rows = ibgold("rules").out.splitlines()
    assert [row.split()[0] for row in rows if not row.startswith(" ")] == list(RULES)


def test_rules_explains_one(ibgold):
    rule, text = RULES["crc.icrc"], " ".join(ibgold("rules", "CRC.ICRC").out.split())
    assert text == (
        f"crc.icrc (violation) {rule.meaning} Consequence: {rule.consequence} "
        f"Likely cause: {rule.cause} Evidence: {rule.evidence}"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("check absent.txt", "absent.txt: No such file or directory"),
        ("check get.txt absent.txt", "absent.txt: No such file or directory"),
        ("decode .", ".: Is a directory"),
        ("check -", "<stdin>: no packet found"),
        ("check get.txt --device absent.toml", "absent.toml: No such file or directory"),
        ("check", "Missing argument"),
        ("check get.txt --jsno", "--json"),
        ("chekc", "No such command"),
        ("respond get.txt --psn 0x1000000", "does not fit in 24 bits"),
        ("respond get.txt --psn ten", "'ten' is not a number"),
        ("respond get.txt --format csv", "'csv' is not one of"),
        ("respond get.txt -o absent/out.hex", "absent/out.hex: No such file or directory"),
        ("vectors get.txt", "get.txt is a file, not a directory"),
        ("rules crc.icr", "did you mean crc.icrc?"),
    ],
)
def test_a_failure_to_run_gives_status_2_and_one_line(ibgold, saved, arguments, cause):
    saved(lines(GET), "get.txt")
    run = ibgold(*arguments.split())
    [line] = run.err.splitlines()
    assert (run.status, run.out) == (2, "")
    assert line.startswith("ibgold: ")
    assert cause in line


def test_a_closed_standard_input_is_named(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", None)
    assert main(["check", "-"]) == 2
    assert capsys.readouterr().err == "ibgold: standard input is closed\n"


@pytest.mark.parametrize("command", ["decode", "respond"])
def test_a_closed_pipe_is_no_violation_and_no_traceback(saved, command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", "ibgold", command, saved(lines(GET))]
    with open(writer, "wb") as pipe:
        run = subprocess.run(arguments, stdout=pipe, stderr=subprocess.PIPE, check=False)
    assert (run.returncode, run.stderr) == (2, b"")


def test_version(ibgold):
    assert ibgold("--version") == (0, f"ibgold {__version__}\n".encode(), "")


@pytest.mark.parametrize(("arguments", "status"), [(["--help"], 0), (["-h"], 0), ([], 2)])
def test_help_names_every_command(ibgold, arguments, status):
    run = ibgold(*arguments)
    assert run.status == status
    assert {"check", "decode", "respond", "vectors", "rules"} <= set(run.out.split())
