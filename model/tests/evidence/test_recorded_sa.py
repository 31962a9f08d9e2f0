"""The golden SA against what real OpenSM answered and reported."""

from ibgold.check.sa.events import EventMonitor
from ibgold.rmpp import Message
from ibgold.sa import Forwarder, NodeRecord, PathRecord, PortInfoRecord, mad_packet, table
from support.monitors import watch
from support.specimens import DATA

MADS = [bytes.fromhex(line) for line in (DATA / "opensm-sa.txt").read_text().split()]
PACKETS = [mad_packet(mad.ljust(256, b"\0"), dlid=1, slid=1) for mad in MADS]
HOST, ENDPOINT = (0xFE80 << 112 | guid for guid in (0x02FFFFFFFFFFFF01, 0x0200000000000001))
GROUP = 0xFF12_1234_FFFF << 80 | 1


def with_method(method):
    return [packet for packet in PACKETS if packet.mad.method == method]


def test_the_forwarder_answers_and_reports_as_opensm_did():
    forwarder = Forwarder(HOST)
    forwarder.set_port(ENDPOINT, 2)
    requests, answers = with_method(0x02), with_method(0x81)
    assert [it.mad.status for it in answers].count(0x0200) == 3
    assert [forwarder.respond(it.edit(tid=0)) for it in requests] == [
        it.edit(tid=0) for it in answers
    ]

    def meaning(report):
        """Without the TransactionID, and the parts of the Notice that OpenSM leaves stale."""
        mad = report.payload
        return mad[:8], mad[16:64], mad[72:88], mad[120:]

    reports = forwarder.create_group(GROUP) + forwarder.delete_group(GROUP)
    reports += forwarder.remove_port(ENDPOINT)
    assert len(reports) == 5
    assert list(map(meaning, reports)) == list(map(meaning, with_method(0x06)))


def test_opensm_draws_no_finding():
    assert watch(EventMonitor(), PACKETS, step=10**8) == []


def test_its_records_read_as_saquery_prints_them_and_pack_back():
    nodes, ports = (it.payload for it in with_method(0x92))
    [node], [first, second] = Message(nodes[:168]).records(), Message(ports[:200]).records()
    assert (node.lid, node.node_info.port_guid, node.node_info.partition_cap) == (
        1,
        HOST % 2**64,
        32,
    )
    assert node.node_description.node_string.rstrip(b"\0") == b"ibgold host"
    assert [(it.endport_lid, it.port_num, it.port_info.lid) for it in (first, second)] == [
        (1, 1, 1),
        (2, 1, 2),
    ]
    assert table(NodeRecord, [node])[36:] == nodes[36:168]
    assert table(PortInfoRecord, [first, second])[36:] == ports[36:200]


def test_a_real_path_record_leads_where_the_next_packet_goes(captured):
    path, connect = captured[32].attribute(PathRecord), captured[33]
    assert (path.slid, path.dlid) == (connect.lrh.slid, connect.lrh.dlid) == (4, 2)
    assert table(PathRecord, [path])[44:46] + path.pack() == (
        captured[32].payload[44:46] + captured[32].payload[56:120]
    )
