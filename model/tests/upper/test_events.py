"""The golden event forwarder, and the rules that watch a manager's Reports."""

import pytest

from ibgold import (
    Device,
    Endpoint,
    Host,
    LocalChange,
    NodeInfo,
    Notice,
    PKeyTable,
    PortInfo,
    subn_get,
    subn_set,
)
from ibgold.check.sa import events as event_watch
from ibgold.check.sa import rules as sa_rules
from ibgold.check.sa.events import EventMonitor
from ibgold.sa import Forwarder, GIDNotice, InformInfo, set_inform_info
from support.monitors import ids_in, verdicts, watch

SM, SOURCE, FRIEND, STRANGER, LIMITED = LIDS = 1, 2, 3, 4, 5
P_KEYS = {SOURCE: [0x0001], FRIEND: [0x8001], STRANGER: [0x8002], LIMITED: [0x0001]}
ANY, FROM_SOURCE = InformInfo(), InformInfo(lid_range_begin=SOURCE, lid_range_end=SOURCE)
CHANGE = LocalChange(type=4, trap_number=144, issuer_lid=SOURCE, lid=SOURCE)
MGID = 0xFF12_401B << 96 | 1


def gid(lid):
    return 0xFE80 << 112 | 0x0002C903_00000000 + lid


@pytest.fixture
def forwarder():
    """Each port is a limited member of the default partition too, so all can reach the manager."""
    forwarder = Forwarder(gid(SM))
    for lid, p_keys in P_KEYS.items():
        forwarder.set_port(gid(lid), lid, [0x7FFF, *p_keys])
    return forwarder


def told(reports):
    return [report.lrh.dlid for report in reports]


def test_trap_65_reaches_those_that_shared_a_partition_with_the_port_and_no_others(forwarder):
    assert all(forwarder.subscribe(lid, InformInfo(trap_number=65)) for lid in P_KEYS)
    [report] = forwarder.remove_port(gid(SOURCE))
    assert (told([report]), str(report)) == ([FRIEND], "SubnAdm Report(Notice): trap 65")
    assert report.attribute(GIDNotice).gid == gid(SOURCE)
    assert len(forwarder.subscriptions) == 4
    assert forwarder.forward(report.attribute(GIDNotice)) == []


@pytest.mark.parametrize(
    ("info", "survives"),
    [
        (FROM_SOURCE, False),
        (InformInfo(gid=gid(SOURCE), lid_range_begin=0), False),
        (InformInfo(gid=gid(SOURCE)), True),
        (ANY, True),
    ],
)
def test_a_lost_partition_ends_a_subscription_for_good_unless_it_is_to_any_lid(
    forwarder, info, survives
):
    assert forwarder.subscribe(FRIEND, info)
    assert told(forwarder.forward(CHANGE)) == [FRIEND]
    forwarder.set_port(gid(SOURCE), SOURCE, [0x7FFF])
    assert forwarder.forward(CHANGE) == []
    forwarder.set_port(gid(SOURCE), SOURCE, [0x7FFF, 0x0001])
    assert told(forwarder.forward(CHANGE)) == [FRIEND] * survives
    assert len(forwarder.subscriptions) == survives


@pytest.mark.parametrize(
    ("fields", "matches"),
    [
        ({"type": 4, "trap_number": 144, "producer_type": 1}, True),
        ({"type": 3}, False),
        ({"trap_number": 145}, False),
        ({"producer_type": 2}, False),
        ({"is_generic": 0}, False),
        ({"lid_range_begin": SM, "lid_range_end": SOURCE}, True),
        ({"lid_range_begin": SM, "lid_range_end": SM}, False),
        ({"lid_range_begin": SOURCE}, True),
        ({"gid": gid(SM), "lid_range_begin": SOURCE, "lid_range_end": SOURCE}, False),
    ],
    ids=str,
)
def test_matching(forwarder, fields, matches):
    assert forwarder.subscribe(FRIEND, InformInfo(**fields))
    assert told(forwarder.forward(CHANGE)) == [FRIEND] * matches


def test_a_group_is_announced_to_any_member_of_its_partition(forwarder):
    for lid in FRIEND, STRANGER, LIMITED:
        forwarder.subscribe(lid, InformInfo(lid_range_begin=SM, lid_range_end=SM))
    assert told(forwarder.create_group(MGID, 0x0001)) == [FRIEND, LIMITED]
    assert told(forwarder.delete_group(MGID)) == [FRIEND, LIMITED]
    assert len(forwarder.subscriptions) == 3


def test_a_subscriber_that_is_away_is_skipped_and_follows_its_port_to_a_new_lid(forwarder):
    forwarder.subscribe(FRIEND, FROM_SOURCE)
    forwarder.remove_port(gid(FRIEND))
    assert forwarder.forward(CHANGE) == []
    forwarder.set_port(gid(FRIEND), 9, [0x8001])
    assert told(forwarder.forward(CHANGE)) == [9]


def test_requests_are_confirmed_or_refused(forwarder):
    def answer(lid, info):
        reply = forwarder.respond(set_inform_info(info, from_lid=lid, tid=7))
        assert (reply.lrh.dlid, reply.mad.method, reply.mad.tid) == (lid, 0x81, 7)
        return reply.mad.status, reply.attribute(InformInfo).subscribe

    assert answer(STRANGER, FROM_SOURCE) == answer(9, ANY) == (0x0200, 0)
    assert answer(FRIEND, FROM_SOURCE) == answer(FRIEND, FROM_SOURCE) == (0, 1)
    assert told(forwarder.forward(CHANGE)) == [FRIEND]
    leave = FROM_SOURCE.replace(subscribe=0, qpn=1)
    assert [answer(FRIEND, leave), answer(FRIEND, leave)] == [(0, 0), (0x0200, 0)]
    assert forwarder.forward(CHANGE) == []


def reply(lid, attribute, modifier=0):
    """An SMP that returns from the port with this LID, which is behind that port of a switch."""
    route = {"hop_count": 2, "initial_path": bytes([0, 1, lid]), "return_path": b"\0\1\1"}
    return subn_set(attribute, modifier, method=0x81, direction=1, **route)


def partitions(lid, *p_keys):
    return reply(lid, PKeyTable(p_keys=(0x7FFF, *p_keys)))


def sweep(partition_cap=8):
    packets = []
    for lid, p_keys in P_KEYS.items():
        guid = gid(lid) % 2**64
        node = NodeInfo(node_type=1, port_guid=guid, partition_cap=partition_cap, local_port_num=1)
        packets += [reply(lid, node), reply(lid, PortInfo(lid=lid), 1), partitions(lid, *p_keys)]
    return packets


def subscribed(lid, info=ANY):
    request = set_inform_info(info, from_lid=lid)
    return [request, request.edit(dlid=lid, slid=SM, method=0x81)]


def report(lid, notice, tid=1):
    """A Report, whatever a manager should have done, and its ReportResp."""
    everyone = Forwarder(gid(SM))
    for each in P_KEYS:
        everyone.set_port(gid(each), each)
    everyone.subscribe(SM, ANY)
    packet = everyone.forward(notice)[0].edit(dlid=lid, tid=tid)
    return [packet, packet.edit(dlid=SM, slid=lid, method=0x86)]


def gone(lid):
    return GIDNotice(type=3, producer_type=4, trap_number=65, issuer_lid=SM, gid=gid(lid))


TRAP = subn_set(CHANGE, to_lid=SM, slid=SOURCE, method=0x05)
SWEEP, GONE = sweep(), gone(SOURCE)
FULL = [*SWEEP, partitions(LIMITED, 0x8001), *subscribed(FRIEND), *subscribed(LIMITED)]
LEFT = subscribed(FRIEND) + subscribed(FRIEND, ANY.replace(subscribe=0))
PARTED = [partitions(SOURCE), TRAP, partitions(SOURCE, 0x0001), *report(FRIEND, CHANGE)]

# The packets, and a neighbour.
CASES = {
    "event.partition": [
        (SWEEP + report(STRANGER, GONE) * 2, SWEEP + report(FRIEND, GONE)),
        (SWEEP + report(LIMITED, CHANGE), sweep(partition_cap=33) + report(LIMITED, CHANGE)),
        (sweep(partition_cap=1) + report(FRIEND, GONE), SWEEP[1:] + report(STRANGER, GONE)),
    ],
    "event.ended": [
        (LEFT + report(FRIEND, GONE), LEFT + subscribed(FRIEND)[:1] + report(FRIEND, GONE)),
        (
            SWEEP + subscribed(FRIEND, FROM_SOURCE) + PARTED,
            SWEEP + subscribed(FRIEND, ANY) + PARTED,
        ),
        (
            LEFT + report(FRIEND, GONE),
            [*LEFT[:3], LEFT[3].edit(status=0x0200), *report(FRIEND, GONE)],
        ),
    ],
    "event.missing-report": [
        (FULL + report(FRIEND, GONE), FULL + report(FRIEND, GONE) + report(LIMITED, GONE)),
        (FULL + report(FRIEND, GONE), FULL + report(FRIEND, GONE)[:1]),
        (FULL + report(FRIEND, GONE), FULL + report(FRIEND, GONE) + report(FRIEND, gone(LIMITED))),
        (FULL + report(FRIEND, GONE), FULL[len(SWEEP) :] + report(FRIEND, GONE)),
    ],
    "event.unasked": [
        (
            subscribed(FRIEND, InformInfo(trap_number=64)) + report(FRIEND, GONE),
            subscribed(FRIEND, InformInfo(gid=gid(SOURCE))) + report(FRIEND, GONE),
        )
    ],
}


def test_every_rule_has_a_case():
    assert CASES.keys() == ids_in(sa_rules, "event.")


@pytest.mark.parametrize(
    ("rule", "number"), [(rule, at) for rule, cases in CASES.items() for at in range(len(cases))]
)
def test_a_rule_trips_alone_and_spares_its_neighbour(rule, number):
    faulty, legal = CASES[rule][number]
    assert [found for _, found in verdicts(EventMonitor(), faulty)] == [rule]
    assert verdicts(EventMonitor(), legal) == []


def test_a_report_is_missing_only_once_the_manager_has_had_a_second():
    packets = [*FULL, TRAP, *report(FRIEND, CHANGE)]
    assert watch(EventMonitor(), packets, step=500_000_000) == []
    [(number, finding)] = watch(EventMonitor(), packets, step=500_000_001)
    assert number == len(FULL) + 1
    assert "trap 144 from LID 0x0002 went to LID 0x0005" in finding.message

    watcher = EventMonitor()
    assert watch(watcher, packets, step=1) == []
    assert [it.rule for _, it in watcher.finish(2 * 10**9)] == ["event.missing-report"]


def test_partitions_are_learnt_from_the_replies_of_a_real_bring_up():
    endpoint = Endpoint(Device(port_guid=gid(9) % 2**64))
    packets = Host(lid=9).bring_up(endpoint)
    packets.append(endpoint.respond(subn_get(PKeyTable, to_lid=9)))
    assert verdicts(EventMonitor(), SWEEP + packets + report(9, GONE)) == []
    packets.append(endpoint.respond(subn_set(PKeyTable(p_keys=(0x7FFF,)))))
    assert [rule for _, rule in verdicts(EventMonitor(), SWEEP + packets + report(9, GONE))] == [
        "event.partition"
    ]


def test_the_golden_forwarder_draws_no_warning_wherever_the_capture_starts(forwarder):
    packets = list(SWEEP)
    for lid, info in (FRIEND, FROM_SOURCE), (STRANGER, ANY), (LIMITED, ANY), (LIMITED, FROM_SOURCE):
        request = set_inform_info(info, from_lid=lid)
        packets += [request, forwarder.respond(request)]
    for p_key in 0x0001, 0x8002, 0x8001:
        forwarder.set_port(gid(SOURCE), SOURCE, [0x7FFF, p_key])
        packets += [partitions(SOURCE, p_key), TRAP, *forwarder.forward(CHANGE)]
    packets += forwarder.remove_port(gid(SOURCE))
    reports = [it for it in packets if it.mad.method == 0x06]
    assert told(reports) == [FRIEND, STRANGER, LIMITED, LIMITED]
    assert reports[-1].attribute(Notice).trap_number == 65
    packets += [SWEEP[0]] * 5
    for cut in range(len(packets)):
        assert watch(EventMonitor(), packets[cut:], step=300_000_000) == []


def test_old_subscriptions_are_forgotten(monkeypatch):
    monkeypatch.setattr(event_watch, "MOST_SUBSCRIPTIONS", 1)
    assert verdicts(EventMonitor(), LEFT + subscribed(LIMITED) + report(FRIEND, GONE)) == []
