"""Requests to the SA and the CM that are refused, or never answered."""

import pytest

from ibgold import BTH, LRH, Packet
from ibgold.check import retries
from ibgold.check.offline.checker import CaptureChecker
from ibgold.check.record import Record
from ibgold.mad import cm
from ibgold.mad.datagram import MAD, Method, MgmtClass
from ibgold.mad.requests import mad_packet
from ibgold.sa import PathRecord
from ibgold.wire.transport import AETH
from support.specimens import ROOT

DATA = ROOT / "model/tests/data"
CLIENT, SERVER = 4, 9


def message(attribute, sender=CLIENT):
    header = MAD(mgmt_class=MgmtClass.COM_MGT, method=Method.SEND, attribute_id=attribute.ID)
    mad = header.replace(data=attribute.pack()).pack()
    return mad_packet(mad, slid=sender, dlid=CLIENT + SERVER - sender)


REQ = message(cm.REQ(local_comm_id=5, service_id=0x0106_1F3F))
REP = message(cm.REP(local_comm_id=6, remote_comm_id=5), SERVER)
RTU = message(cm.RTU(local_comm_id=5, remote_comm_id=6))
MRA = message(cm.MRA(remote_comm_id=5), SERVER)
REJ = message(cm.REJ(remote_comm_id=5, reason=26), SERVER)
DREQ = message(cm.DREQ(local_comm_id=5, remote_comm_id=6))
DREP = message(cm.DREP(local_comm_id=6, remote_comm_id=5), SERVER)
SIDR_REQ = message(cm.SIDRRequest(request_id=7))
SIDR_REP = message(cm.SIDRReply(request_id=7), SERVER)
QUERY = MAD(mgmt_class=MgmtClass.SUBN_ADM, class_version=2, attribute_id=PathRecord.ID, tid=3)
GET = mad_packet(QUERY.pack(), slid=CLIENT, dlid=1)
ANSWER = GET.edit(method=Method.GET_RESP, slid=1, dlid=CLIENT)
OWN_QP_GET, OWN_QP_ANSWER = GET.edit(src_qp=0x48), ANSWER.edit(dest_qp=0x48)


def findings(packets, *, fast=True):
    checker = CaptureChecker(fast=fast)
    checker.follow(Record(each, number=number) for number, each in enumerate(packets, 1))
    return [each for _, each in checker.findings]


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(
    ("rule", "faulty", "legal"),
    [
        ("cm.rejected", [REQ, REJ], [REQ, REP, RTU]),
        ("cm.rejected", [REJ], [REP]),
        ("cm.rejected", [SIDR_REQ, SIDR_REP.edit(sidr_status=1)], [SIDR_REQ, SIDR_REQ, SIDR_REP]),
        ("cm.no-reply", [REQ, REQ], [REQ, REQ, MRA]),
        ("cm.no-reply", [REQ, REQ, REP.edit(remote_comm_id=6)], [REQ, REQ.edit(slid=5)]),
        ("cm.no-reply", [REQ, REP, REP], [REQ, REP, REP, RTU]),
        ("cm.no-reply", [DREQ, DREQ], [REQ, DREQ, DREQ, DREP]),
        ("sa.refused", [GET, ANSWER.edit(status=0x0300)], [GET, ANSWER]),
        ("sa.no-reply", [GET, GET], [GET, GET.edit(tid=4)]),
        ("sa.no-reply", [GET, GET, ANSWER.edit(tid=4)], [GET, GET, ANSWER]),
        ("sa.no-reply", [OWN_QP_GET] * 2, [OWN_QP_GET, OWN_QP_GET, OWN_QP_ANSWER]),
    ],
)
def test_a_rule_trips_alone_and_spares_its_neighbour(rule, faulty, legal, fast):
    assert [each.rule for each in findings(faulty, fast=fast)] == [rule]
    assert findings(legal, fast=fast) == []


@pytest.mark.parametrize(
    ("name", "rule", "words"),
    [
        ("rxe/cm-reject.pcap", "cm.rejected", "(TCP port 7999) is rejected, with reason 8"),
        ("transport/sa-join-refused.pcap", "sa.refused", "Set(MCMemberRecord), with status 0x0200"),
        ("transport/sa-get-unanswered.pcap", "sa.no-reply", "20 times. It is on SL 6, and SL 0 is"),
    ],
)
def test_a_reported_case_is_named(ibgold, name, rule, words):
    [found] = ibgold("check", DATA / name, "--json").json["findings"]
    assert (found["rule"], words in found["message"]) == (rule, True), found


def test_a_healthy_connection_of_linux_has_no_finding(ibgold):
    assert ibgold("check", DATA / "rxe/rping.pcap", "--json").json["findings"] == []


def test_only_so_many_open_requests_are_remembered(monkeypatch):
    monkeypatch.setattr(retries, "MOST_OPEN", 2)
    assert len(findings([GET.edit(tid=tid) for tid in range(5) for _ in "ab"])) == 2


@pytest.mark.parametrize(("code", "count"), [(0, 0), (3, 3), (5, 6), (9, 24), (30, 32768)])
def test_an_ack_shows_its_credit(code, count):
    ack = Packet.build(LRH(dlid=1), BTH(opcode=0x11), extended=[AETH(syndrome=code)])
    assert AETH.FIELDS["syndrome"].text(ack.aeth.syndrome).endswith(f"credit count {count})")
