"""Simulator logs, saved mails and OpenSM's log, as people really save them."""

from email.message import EmailMessage

import pytest

from ibgold import NodeInfo, subn_get
from support.formats import FORMATS
from support.specimens import DATA, FPGA_REPLY

GET = subn_get(NodeInfo, tid=FPGA_REPLY.mad.tid)
DOUBLED = FPGA_REPLY + FPGA_REPLY.vcrc


def faults(run):
    return [(it["rule"], it["packet"]) for it in run.json["findings"] if it["severity"] != "note"]


def words(packet, size):
    return [packet[at : at + size].ljust(size, b"\0") for at in range(0, len(packet), size)]


@pytest.mark.parametrize("path", sorted((DATA / "text").glob("*.*.txt")), ids=lambda it: it.name)
def test_each_form_gives_the_verdict_of_its_packets(ibgold, path):
    run, packets = ibgold("check", path, "--json"), 1 if "six-a-line" in path.name else 2
    expected = [("frame.double-vcrc", packets)] if "double-vcrc" in path.name else []
    assert (run.status, run.json["packets"], faults(run)) == (len(expected), packets, expected)


def test_mac_addresses_are_no_link_packets(ibgold):
    run = ibgold("check", DATA / "text/mac-addresses.txt")
    assert (run.status, run.out) == (2, "")
    assert "no packet found" in run.err


@pytest.mark.parametrize(
    ("name", "outcome", "rule", "messages"),
    [
        (
            "wrapped-smp-dump.txt",
            "FAIL",
            "log.refused",
            ["0,1,31 refused SLtoVLMappingTable with status 0x001C"],
        ),
        (
            "timeouts.log",
            "FAIL",
            "log.timeout",
            [
                "Get(SMInfo) to the node at route 0,1,1,22,11 timed out",
                "Get(NodeInfo) to the node at route 0,1,1,1,6,19,24 timed out",
                "Get(NodeInfo) to the node at route 0,1,1,1,10,17,13 timed out",
            ],
        ),
        (
            "err-3111.log",
            "FAIL",
            "log.refused",
            ["0,1,1,4,13 refused SLtoVLMappingTable, modifier 0x2300, with status 0x001C"],
        ),
        (
            "sa-mad-dump.log",
            "WARN",
            "log.sa-refused",
            ["Set(MCMemberRecord) with status 0x0200 (request invalid)"],
        ),
    ],
)
def test_a_log_of_errors_is_never_a_plain_pass(ibgold, name, outcome, rule, messages):
    assert ibgold("check", DATA / "logs" / name).out.startswith(outcome)
    findings = ibgold("check", DATA / "logs" / name, "--json").json["findings"]
    found = [each["message"] for each in findings if each["rule"] == rule]
    assert len(found) == len(messages)
    assert all(wanted in each for wanted, each in zip(messages, found, strict=True))


def test_an_error_that_is_not_understood_is_still_shown(ibgold, saved):
    line = "Jan 02 17:06:01 000001 [A1B2C3D4] 0x01 -> osm_si_rcv_process: ERR 3606: Bad node\n"
    assert faults(ibgold("check", saved(line), "--json")) == [("log.error", None)]


def test_smpquery_states_its_attribute(ibgold):
    [decoded] = ibgold("decode", DATA / "logs/smpquery-d.txt", "--json").json["decoded"]
    assert bytes.fromhex(decoded["bytes"])[44:46] == b"\xff\x90"


def test_text_that_could_hold_a_packet_withholds_the_pass(ibgold, saved):
    unknown = bytes(each ^ 0x5A for each in FPGA_REPLY).hex()
    run = ibgold("check", saved(f"{GET.hex()}\n\nscrambled={unknown}\n"))
    assert run.status == 2
    assert run.out.startswith("NO VERDICT")
    assert "warning capture.unread" in run.out
    assert "good in every packet" not in run.out
    assert "line 3" in run.err
    assert "--pattern" in run.err


def test_a_guid_beside_the_packets_is_reported_and_passes(ibgold, saved):
    run = ibgold("check", saved(f"Node GUID: 0x0002c90300001234\n{GET.hex()}\n"), "--json")
    assert run.status == 0
    assert [each["rules"] for each in run.json["not_checked"]] == [["capture.skipped"]]


@pytest.mark.parametrize("second", [FPGA_REPLY.vcrc, b"\x90\xaa"])
def test_a_last_flag_does_not_hide_a_second_vcrc(ibgold, saved, second):
    beats = words(FPGA_REPLY + second, 2)
    lines = [f"tx {it.hex()} last={int(n == len(beats))}" for n, it in enumerate(beats, start=1)]
    assert (
        faults(ibgold("check", saved("\n".join(lines * 2)), "--json"))[0][0] == "frame.double-vcrc"
    )


@pytest.mark.parametrize("flag", ["{}", "valid={}"])
def test_an_idle_clock_that_holds_the_last_word_is_no_second_vcrc(ibgold, saved, flag):
    beats = [(word, 1) for word in words(FPGA_REPLY, 2)] + [(FPGA_REPLY.vcrc, 0)]
    lines = [f"{8 * n} {it.hex()} {flag.format(valid)}" for n, (it, valid) in enumerate(beats)]
    run = ibgold("check", saved("\n".join(lines)), "--json")
    assert (run.status, run.json["packets"]) == (0, 1)


class TestPattern:
    def test_it_finds_words_among_others_that_look_alike(self, ibgold, saved):
        lines = [
            f"{side}|{word[::-1].hex()}|{word.hex()}|{int(n == len(beats))}"
            for side, beats in (("a", words(GET, 2)), ("b", words(DOUBLED, 2)))
            for n, word in enumerate(beats, start=1)
        ]
        pattern = r"(?P<dir>\w)\|\w+\|(?P<data>\w+)\|(?P<last>\d)"
        run = ibgold("check", saved("\n".join(lines)), "--pattern", pattern, "--json")
        assert (run.json["packets"], faults(run)) == (2, [("frame.double-vcrc", 2)])

    def test_explicit_bounds_make_any_bytes_a_packet(self, ibgold, saved):
        path = saved(f"got <{bytes(range(1, 41)).hex()}>\n")
        assert ibgold("check", path).status == 2
        run = ibgold("check", path, "--pattern", r"<(?<packet>\w+)>", "--json")
        assert (run.status, run.json["packets"]) == (1, 1)

    @pytest.mark.parametrize(
        ("pattern", "cause"),
        [
            ("(", "no regular expression"),
            (r"\w+", "needs either"),
            (r"(?P<data>\w+)(?P<end>\d)", "has a group 'end'"),
            (r"zz(?P<data>\w+)", "no packet found"),
        ],
    )
    def test_a_bad_one_is_refused(self, ibgold, saved, pattern, cause):
        run = ibgold("check", saved(GET.hex()), "--pattern", pattern)
        assert (run.status, cause in run.err) == (2, True)


def test_a_mail_is_read_with_its_attachments(ibgold, saved):
    mail = EmailMessage()
    mail["Subject"] = "The link stays in Init"
    mail.set_content(f"The request:\n{GET.hex(' ', -4)}\n", cte="quoted-printable")
    for name, content in (("tx.pcap", FORMATS["pcap"]([DOUBLED])), ("logo.png", b"\x89PNG")):
        kind = "image" if "png" in name else "application"
        mail.add_attachment(content, maintype=kind, subtype="x", filename=name)
    run = ibgold("check", saved(bytes(mail), "mail.eml"), "--json")
    assert (run.json["packets"], faults(run)) == (2, [("frame.double-vcrc", 2)])
    assert run.json["findings"][0]["file"].endswith("(tx.pcap)")


def test_packets_that_cross_the_edge_of_a_window_are_read_once(read, monkeypatch):
    monkeypatch.setattr("ibgold.capture.text.window.BLOCK_LINES", 256)
    packets = [FPGA_REPLY.edit(tid=tid) for tid in range(150)]
    beats = (word for packet in packets for word in words(packet, 4))
    text = "".join(f"{10 * n} tx {word.hex()}\n" for n, word in enumerate(beats))
    assert [each.data for each in read(text)] == packets


def test_an_endless_text_with_no_packet_is_refused(ibgold, saved, monkeypatch):
    monkeypatch.setattr("ibgold.capture.text.reader.MAX_IDLE_LINES", 100_000)
    run = ibgold("check", saved("\n" * 400_000))
    assert (run.status, "that is the limit" in run.err) == (2, True)
