"""The conversation in a capture: what trips each rule, and what a capture may lack unblamed."""

import io
from dataclasses import replace

import pytest

from ibgold import (
    BTH,
    LRH,
    Endpoint,
    GUIDInfo,
    Host,
    NodeDescription,
    NodeInfo,
    Packet,
    PKeyTable,
    PortInfo,
    PortState,
    Severity,
    subn_get,
    subn_set,
)
from ibgold.capture.files import read_capture
from ibgold.capture.pcap.pcap import PcapWriter
from ibgold.check import checker
from ibgold.check.offline import transactions
from ibgold.check.offline.checker import CaptureChecker
from ibgold.check.record import Record, Tap
from support.formats import FORMATS
from support.lab import MS, US, Lab, findings_in
from support.monitors import cut_anywhere
from support.specimens import (
    DATA,
    FPGA_GET_MAIL,
    FPGA_REPLY,
    FPGA_REPLY_MAIL,
    FPGA_STRANGE_MAIL,
    FPGA_TOML,
)

GET = subn_get(NodeInfo)


def found_in(records, **options):
    (judge := CaptureChecker(**options)).follow(records)
    return sorted({(each.rule, each.severity.value) for _, each in judge.findings})


def multicast(p_key):
    return Packet.build(LRH(dlid=0xC001, slid=3), BTH(p_key=p_key, dest_qp=0xFFFFFF))


def keyed(lab):
    return lab.set_port(m_key=7, m_key_protect_bits=2).ask(subn_get(PortInfo, m_key=7))


def one_behind(lab):
    """Each reply has the TID of the request before, as the port's own promise is not known."""
    lab.records.clear()
    for tid in (5, 6, 7):
        lab.send(GET.edit(tid=tid), 0, 200 * MS).send(NODE.edit(tid=tid - 1), 1)
    return lab


def restarted(lab):
    return lab.set_port(port_state=PortState.DOWN).ask(PORT)


def from_init(lab, **edits):
    return restarted(lab).set_port(edits, port_state=PortState.ACTIVE)


NODE, PORT = Endpoint().respond(GET), subn_get(PortInfo)
# For each finding, what trips it and the nearest thing that does not.
CASES = {
    "smp.no-reply violation": (
        lambda lab: lab.ask(GET, tries=4, lost=True).ask(GET),
        lambda lab: lab.ask(GET).ask(GET, lost=True),
    ),
    "smp.no-reply warning": (
        lambda lab: lab.ask(GET, lost=True).ask(GET),
        lambda lab: lab.ask(GET.edit(base_version=1)).ask(GET),
    ),
    "smp.retry note": (lambda lab: lab.ask(GET, tries=2), lambda lab: lab.ask(GET).ask(GET)),
    "smp.late violation": (
        lambda lab: lab.ask(GET, after=4000 * MS),
        lambda lab: lab.ask(GET, after=MS),
    ),
    "smp.echo violation": (lambda lab: lab.ask(GET, tid=5), lambda lab: lab.ask(GET, psn=5)),
    "smp.echo violation of the return path": (
        lambda lab: lab.ask(GET, return_path=b"\0\2"),
        lambda lab: lab.ask(GET, return_path=b"\0\1\7"),
    ),
    "smp.echo violation of the method": (
        lambda lab: lab.ask(GET, method=1, direction=0),
        lambda lab: lab.ask(GET, tries=2),
    ),
    "smp.tid warning": (one_behind, lambda lab: lab.ask(GET).ask(GET)),
    "smp.unasked warning": (
        lambda lab: lab.ask(GET).send(lab.records[-1].data, 1),
        lambda lab: lab.ask(GET).send(GET.edit(tid=9)),
    ),
    "port.state violation": (
        lambda lab: restarted(lab).set_port({"port_state": 2}, port_state=PortState.ARMED),
        lambda lab: restarted(lab).set_port(port_state=PortState.ARMED),
    ),
    "port.state warning": (
        lambda lab: from_init(lab, port_state=PortState.ACTIVE, status=0),
        from_init,
    ),
    "port.restarted warning": (
        lambda lab: lab.ask(PORT, instead=Endpoint().respond(PORT)),
        lambda lab: lab.set_port(port_state=PortState.DOWN).ask(PORT),
    ),
    "smp.read-back violation": (
        lambda lab: lab.set_port({"lid": 2}, lid=9),
        lambda lab: lab.set_port(lid=9),
    ),
    "smp.read-back violation of a P_Key": (
        lambda lab: lab.ask(subn_set(PKeyTable(p_keys=(0xFFFF, 2))), p_keys=(0xFFFF,)),
        lambda lab: lab.ask(subn_set(PKeyTable(p_keys=(0xFFFF, 2)))),
    ),
    "smp.read-back warning": (
        lambda lab: lab.set_port(lid=9).ask(PORT, lid=2),
        lambda lab: lab.set_port(lid=9).ask(PORT),
    ),
    "smp.read-back warning of a table": (
        lambda lab: lab.ask(subn_set(PKeyTable(p_keys=(0xFFFF, 2)))).ask(
            subn_get(PKeyTable), p_keys=(0xFFFF,)
        ),
        lambda lab: (
            lab.ask(subn_set(PKeyTable(p_keys=(0xFFFF, 2))), lost=True)
            .ask(subn_get(PKeyTable))
            .ask(GET, lost=True)
        ),
    ),
    "smp.changed violation": (lambda lab: lab.ask(GET, node_guid=5), lambda lab: lab.ask(GET)),
    "mkey.enforcement violation": (
        lambda lab: keyed(lab).ask(GET, instead=NODE),
        lambda lab: keyed(lab).ask(GET).ask(GET.edit(m_key=7)),
    ),
    "trap.rate warning": (
        lambda lab: lab.set_port(subnet_timeout=18).traps(10 * MS),
        lambda lab: lab.set_port(subnet_timeout=18).traps(1100 * MS),
    ),
    "pkey.limited-multicast warning": (
        lambda lab: lab.send(multicast(0x7FFF)),
        lambda lab: lab.send(multicast(0xFFFF)),
    ),
    "credit.overspent violation": (lambda lab: lab.credits(5, 4), lambda lab: lab.credits(4, 4)),
    "credit.stalled warning": (
        lambda lab: lab.credits(4, 4).idle(60, 4, 4),
        lambda lab: lab.credits(4, 4).idle(60, 4, 70),
    ),
}


def graver_than(severity, found):
    return [each for each in found if each[1] != "note" or severity == "note"]


@pytest.mark.parametrize("case", CASES)
def test_each_rule_trips_and_its_neighbour_does_not(case):
    (rule, severity, *_), (faulty, valid) = case.split(), CASES[case]
    assert graver_than(severity, found_in(faulty(Lab()).records)) == [(rule, severity)]
    tolerated = [("smp.no-reply", "warning")] * ("table" in case)
    assert graver_than(severity, found_in(valid(Lab()).records)) == tolerated


@pytest.mark.parametrize("case", CASES)
def test_what_a_valid_capture_lacks_is_no_violation(case):
    records = CASES[case][1](Lab()).records
    assert cut_anywhere(records) == []
    for side in (0, 1):
        one_way = [each for each in records if each.tap.side == side]
        assert "violation" not in dict(found_in(one_way)).values()


def test_the_first_guid_is_read_only_even_if_the_capture_has_no_node_info():
    records = Lab().ask(subn_set(GUIDInfo(guids=(5, 6)))).ask(subn_get(GUIDInfo)).records
    assert cut_anywhere(records) == []


def test_requests_with_fresh_tids_may_all_go_unanswered():
    lab = Lab()
    for tid in (1, 2, 3):
        lab.send(PORT.edit(tid=tid), 0, 200 * MS)
    assert found_in(lab.records) == [("smp.no-reply", "warning")]


def test_what_takes_times_is_listed_as_not_checked_without_them():
    (judge := CaptureChecker()).follow(replace(each, time=None) for each in Lab().records)
    assert [each.rules for each in judge.not_checked] == [("smp.late", "mkey.lease")]


def test_the_middle_of_a_path_is_no_violation():
    """Two endpoints behind a switch, each swept twice, seen on the manager's cable."""
    records = []
    for sweep in (0, 1):
        for port in (3, 4):
            path = {"hop_count": 2, "initial_path": bytes([0, 1, port]), "tid": 2 * port + sweep}
            reply = NODE.edit(**path, return_path=b"\0\7\1", node_guid=port, port_guid=port)
            records += [GET.edit(**path), reply]
    assert found_in([Record(each, number=n) for n, each in enumerate(records, start=1)]) == []


def test_the_hardware_capture_may_start_anywhere(capture_file):
    assert cut_anywhere(list(read_capture(str(capture_file)))) == []


def test_the_vectors_pass_with_their_faulty_requests(ibgold):
    ibgold("vectors", "v")
    assert ibgold("check", "v/exchange.pcap", "--strict").status == 0
    assert cut_anywhere(list(read_capture("v/exchange.pcap"))) == []


def test_the_fpga_case_in_one_mail(ibgold):
    parts = "Hi,\n\nThe card first sends this:", FPGA_STRANGE_MAIL, "and then a Get:", FPGA_GET_MAIL
    mail = "\n\n".join([*parts, "We answer with 290 bytes:", FPGA_REPLY_MAIL, "Any idea?\n-- \nEd"])
    run = ibgold("check", "-", stdin=mail)
    assert (run.status, run.out.splitlines()[2]) == (0, "  CRCs:     good in packet 3")
    findings = ibgold("check", "-", "--json", stdin=mail).json["findings"]
    assert [(each["packet"], each["severity"], each["rule"]) for each in findings] == [
        (1, "note", "capture.abridged"),
        (1, "note", "smp.speed-negotiation"),
        (2, "note", "capture.abridged"),
        (3, "warning", "smp.tid"),
    ]


@pytest.mark.parametrize(
    ("count", "stage", "words"),
    [
        (1, "asked", "no valid reply"),
        (2, "discovered", "as far as NodeInfo"),
        (None, "active", "Active, with LID 2"),
    ],
)
def test_the_verdict_says_how_far_bring_up_got(ibgold, saved, count, stage, words):
    path = saved(FORMATS["pcap"](Host().bring_up(Endpoint())[:count]))
    assert words in ibgold("check", path).out.splitlines()[1]
    assert ibgold("check", path, "--json").json["bring_up"]["stage"] == stage


@pytest.mark.parametrize(("edits", "rules"), [({}, []), ({"se": 1}, ["smp.golden"])])
def test_with_a_device_replies_are_held_to_the_golden_ones(ibgold, saved, edits, rules):
    path = saved(FORMATS["pcap"]([GET.edit(tid=FPGA_REPLY.smp.tid), FPGA_REPLY.edit(**edits)]))
    run = ibgold("check", path, "--json", "--device", saved(FPGA_TOML, "ibgold.toml"))
    assert [each["rule"] for each in run.json["findings"]] == rules
    assert ibgold("check", path, "--json").json["findings"] == []


@pytest.mark.parametrize(
    ("is_bench", "rule"), [(True, "capture.on-purpose"), (False, "frame.double-vcrc")]
)
def test_what_the_bench_corrupts_on_purpose_is_no_violation(ibgold, saved, is_bench, rule):
    PcapWriter(file := io.BytesIO(), is_bench=is_bench).write(GET + GET.vcrc)
    assert [
        each["rule"] for each in ibgold("check", saved(file.getvalue()), "--json").json["findings"]
    ] == [rule]


def test_a_packet_that_ends_in_ebp_is_no_violation(ibgold, saved):
    PcapWriter(file := io.BytesIO()).write(GET[:100], bad=True)
    run = ibgold("check", saved(file.getvalue()), "--json")
    assert (run.status, run.json["findings"][0]["rule"]) == (0, "link.bad-end")


@pytest.mark.parametrize(
    ("name", "summaries"),
    [
        ("smpdump.txt", ["GetResp(NodeInfo)", "GetResp(PortInfo)", "GetResp(NodeDescription)"]),
        ("smpquery-ddd.txt", ["Get(PortInfo)", "GetResp(PortInfo)"]),
        (
            "opensm-log.txt",
            ["Get(NodeInfo)", "GetResp(NodeInfo)", "Get(NodeDescription)", "Get(PortInfo)"],
        ),
    ],
)
def test_the_dumps_of_the_host_tools_are_read(ibgold, name, summaries):
    run = ibgold("decode", DATA / name, "--json")
    assert [each["summary"] for each in run.json["decoded"]] == summaries
    run = ibgold("check", DATA / name, "--json", "--strict")
    assert (run.status, [each["rule"] for each in run.json["findings"]]) == (
        0,
        ["capture.bare-mad"],
    )


def test_a_fault_in_a_bare_mad_is_found(ibgold):
    mads = GET.edit(hop_pointer=0), NODE.edit(node_guid=0, hop_pointer=0)
    text = "\n".join(each.payload.hex() for each in mads)
    findings = ibgold("check", "-", "--json", stdin=text).json["findings"]
    assert [each["rule"] for each in findings] == ["capture.bare-mad", "smp.node-info"]


def test_beyond_the_limits_findings_are_counted_and_requests_given_up(monkeypatch):
    monkeypatch.setattr(checker, "MAX_FINDINGS", 150)
    monkeypatch.setattr(transactions, "MAX_OPEN", 16)
    packets = [GET.edit(tid=tid) for tid in range(100)] + [NODE + NODE.vcrc] * 200 + [NODE[:-1]]
    (judge := CaptureChecker()).follow(Record(each, number=n) for n, each in enumerate(packets, 1))
    assert (judge.counts()[Severity.VIOLATION], judge.omitted) == (201, 50)
    assert judge.findings[-1][1].rule == "frame.length"


def test_the_page_has_the_ladder_and_keeps_a_name_as_text(ibgold, saved, tmp_path):
    name = subn_get(NodeDescription, tid=3)
    packets = [name, Endpoint().respond(name).edit(node_string=b"<script>"), GET, NODE + NODE.vcrc]
    assert (
        ibgold("check", saved(FORMATS["pcap"](packets), "<b>.pcap"), "--html", "r.html").status == 1
    )
    page = (tmp_path / "r.html").read_text()
    assert ("<script>" in page, "<b>" in page, "&lt;script&gt;" in page) == (False, False, True)
    assert 'class="back blamed"' in page
    assert "<mark>" in page


@pytest.mark.parametrize("option", ["-o", "--html"])
def test_an_output_replaces_nothing_unasked_and_nothing_for_bad_input(ibgold, saved, option):
    good, bad, kept = saved(GET.hex(), "good"), saved("words", "bad"), saved("mine", "out")
    assert "--force" in ibgold("check", good, option, kept).err
    assert ibgold("check", good, bad, option, kept, "--force").status == 2
    assert "is an input" in ibgold("check", good, option, good, "--force").err
    assert (kept.read_text(), good.read_text()) == ("mine", GET.hex())
    assert ibgold("check", good, option, kept, "--force").status == 0
    assert kept.read_bytes() != b"mine"


@pytest.mark.parametrize(
    ("guids", "clashes"),
    [
        ({"node_guid": 5, "port_guid": 6}, []),
        ({"node_guid": 5}, ["PortGUID"]),
        ({"port_guid": 6}, ["NodeGUID"]),
    ],
)
def test_two_nodes_behind_a_switch_may_not_share_a_guid(guids, clashes):
    records = []
    for port, fields in ((1, {}), (4, guids)):
        route = {"hop_count": 2, "initial_path": bytes([0, 1, port]), "tid": port}
        reply = Endpoint().respond(GET).edit(return_path=b"\0\2\1", **route, **fields)
        for side, packet in enumerate((GET.edit(**route), reply)):
            records.append(Record(packet, "lab", len(records) + 1, US * len(records), Tap(side)))
    (capture := CaptureChecker()).follow(records)
    found = [each for _, each in capture.findings]
    assert [(each.rule, each.severity) for each in found] == [
        ("smp.guid-clash", Severity.VIOLATION) for _ in clashes
    ]
    assert [each.message.split()[0] for each in found] == [f"NodeInfo.{it}" for it in clashes]


def test_a_wrong_first_guid_is_reported_each_time_that_it_is_shown():
    lab = Lab()
    for _ in range(3):
        lab.ask(subn_get(GUIDInfo), guids=(7,))
    assert [each.rule for each in findings_in(lab.records)] == ["smp.read-back"] * 3
