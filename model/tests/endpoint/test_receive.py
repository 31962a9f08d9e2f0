"""Which packets an endpoint takes from the cable, and why it drops the others."""

import pytest

from ibgold import (
    GRH,
    Drop,
    Dropped,
    Endpoint,
    LinkPacket,
    Method,
    NodeInfo,
    Outcome,
    Packet,
    PortCounters,
    PortInfo,
    check_packet,
    perf_get,
    subn_get,
    subn_set,
)
from support.manager import errors
from support.specimens import data_packet, flipped, with_vcrc

GET, BY_LID = subn_get(NodeInfo), subn_get(NodeInfo, to_lid=2)

# For a port that is Active with LID 2.
DROPPED = {
    Drop.VCRC: {
        "bit error in it": flipped(GET, -1),
        "ahead of the ICRC": flipped(GET, 100),
    },
    Drop.ICRC: {
        "bit error under a good VCRC": with_vcrc(flipped(GET[:-2], 100)),
        "ahead of LVer": GET.edit(lver=1, icrc=GET.icrc),
    },
    Drop.LVER: {"1": GET.edit(lver=1), "ahead of the length": GET.edit(lver=1, pkt_len=9)},
    Drop.LENGTH: {
        "empty": b"",
        "VCRC repeated": GET + GET.vcrc,
        "VCRC recomputed": with_vcrc(GET),
        "VCRC missing": GET[:-2],
        "PktLen too large": GET.edit(pkt_len=0x49),
        "PktLen too small, ahead of the DLID": GET.edit(pkt_len=0x47, dlid=9),
        "too short for its GRH": data_packet(lnh=3),
        "beyond the largest MTU": data_packet(bytes(4200)),
    },
    Drop.DLID: {
        "another port's": BY_LID.edit(dlid=3),
        "zero": BY_LID.edit(dlid=0),
        "permissive on a data VL": data_packet(dlid=0xFFFF),
        "ahead of the VL": data_packet(dlid=3, vl=14),
    },
    Drop.VL: {"not operational": data_packet(vl=14), "multicast on VL15": GET.edit(dlid=0xC000)},
    Drop.VL15_LNH: {
        "GRH": Packet.build(GET.lrh, GET.bth, GET.payload, grh=GRH()),
        "raw": GET.edit(lnh=0),
    },
    Drop.NOT_SMP: {
        "OpCode": GET.edit(opcode=0x04),
        "QP1": GET.edit(dest_qp=1),
        "short MAD": Packet.build(GET.lrh, GET.bth, GET.payload[:-4]),
        "padded MAD": GET.edit(pad_cnt=1),
        "on a data VL": BY_LID.edit(vl=0),
        "BaseVersion": GET.edit(base_version=2),
        "class": GET.edit(mgmt_class=0x04),
        "LID-routed to the permissive LID": BY_LID.edit(dlid=0xFFFF),
        "LID-routed from the permissive LID": BY_LID.edit(slid=0xFFFF),
    },
    Drop.ROUTE: {
        "HopPointer never advanced": GET.edit(hop_pointer=0),
        "to be forwarded": GET.edit(hop_count=2),
        "to go on by LID": GET.edit(dr_dlid=7),
        "past the end": GET.edit(hop_pointer=3),
        "64 hops": GET.edit(hop_pointer=64, hop_count=64),
        "returning": GET.edit(direction=1),
    },
    Drop.METHOD: {
        method.name: GET.edit(method=method)
        for method in sorted(
            set(Method) - {Method.GET, Method.SET, Method.GET_TABLE, Method.TRAP_REPRESS}
        )
    },
    Drop.RAW: {"Ethertype": with_vcrc(bytes.fromhex("00000002 00050001") + bytes(12))},
    Drop.LPCRC: {"bit error": LinkPacket(flipped(LinkPacket.build(), 1))},
    Drop.OP: {"2": LinkPacket.build(op=2)},
    Drop.P_KEY: {"another partition": data_packet(p_key=0x8001)},
    Drop.NOT_MAD: {
        "an RC Send": data_packet(dest_qp=1),
        "a short UD Send": perf_get(PortCounters, to_lid=2, pad_cnt=1),
    },
    Drop.Q_KEY: {"zero": perf_get(PortCounters, to_lid=2, q_key=0)},
}


def test_every_reason_has_a_case():
    by_circumstance = {"LINK_DOWN", "BAD_END", "M_KEY", "OVERRUN", "VL15_FULL", "PMA_FULL"}
    assert {drop.name for drop in set(Drop) - set(DROPPED)} == by_circumstance


each_drop = pytest.mark.parametrize(
    ("packet", "reason"),
    [
        pytest.param(packet, reason, id=f"{reason.name}: {title}")
        for reason, cases in DROPPED.items()
        for title, packet in cases.items()
    ],
)


@each_drop
def test_a_drop_gives_its_reason_and_leaves_no_trace(active, packet, reason):
    before = active.respond(GET)
    assert active.receive(packet) == Outcome(drop=reason)
    assert active.respond(GET) == before.edit(psn=before.bth.psn + 1)


# Any other of these reasons is a malformed packet, and counts in PortRcvErrors.
COUNTED_APART = {Drop.P_KEY: {"p_key_violations": 1}, Drop.Q_KEY: {"q_key_violations": 1}}
UNCOUNTED = {Drop.DLID, Drop.NOT_SMP, Drop.ROUTE, Drop.METHOD, Drop.RAW, Drop.NOT_MAD}


@each_drop
def test_a_drop_feeds_its_own_counter_and_no_other(active, packet, reason):
    active.receive(packet)
    expected = {} if reason in UNCOUNTED else COUNTED_APART.get(reason, {"rcv_errors": 1})
    assert (errors(active), active.deliver()) == (expected, None)


def test_a_port_that_is_down_takes_and_counts_nothing(active):
    active.set_link(False)
    assert active.receive(GET, bad=True) == active.receive(GET) == Outcome(drop=Drop.LINK_DOWN)
    assert errors(active) == {}


@pytest.mark.parametrize(
    "packet",
    [
        pytest.param(data_packet(b""), id="smallest"),
        pytest.param(data_packet(bytes(4196)), id="largest"),
        pytest.param(data_packet(dlid=0xC000, grh=GRH()), id="multicast"),
    ],
)
def test_valid_data_is_accepted_with_no_reply(active, packet):
    assert active.receive(packet) == Outcome()


@pytest.mark.parametrize("fields", [{"p_key": 0}, {"q_key": 0x1234}, {"sl": 5}, {"src_qp": 9}])
def test_qp0_ignores_what_is_checked_on_other_queues(fields):
    assert Endpoint().respond(GET.edit(**fields)) == Endpoint().respond(GET)


@pytest.mark.parametrize(
    ("lmc", "answered"), [(0, [8]), (1, [8, 9]), (2, [8, 9, 10, 11]), (4, [*range(1, 16)])]
)
def test_lmc_widens_the_range_of_lids(active, lmc, answered):
    active.respond(subn_set(active.port_info, lid=8, lmc=lmc, port_state=0, port_physical_state=0))
    replies = [active.receive(BY_LID.edit(dlid=lid)).reply for lid in range(16)]
    assert [reply.lrh.slid for reply in replies if reply] == answered


def test_a_port_with_no_lid_answers_to_none():
    endpoint = Endpoint()
    endpoint.respond(subn_set(PortInfo(lmc=2)))
    assert (endpoint.port_info.lid, endpoint.port_info.lmc) == (0, 2)
    assert {endpoint.receive(BY_LID.edit(dlid=lid)).drop for lid in (0, 1, 2)} == {Drop.DLID}


@pytest.mark.parametrize(
    ("pointer", "count", "return_path"),
    [
        (1, 1, [0, 1, 9]),
        (3, 3, [0, 4, 9, 1]),
        (63, 63, [0, 4, 9, *[0] * 60, 1]),
        (0, 0, [0, 4, 9]),
        (3, 2, [0, 4, 9]),  # the last part went by LID, so this port is no hop
    ],
)
def test_a_directed_reply_keeps_the_route_and_adds_its_own_port(pointer, count, return_path):
    route = {"hop_pointer": pointer, "hop_count": count, "initial_path": bytes([0, 1, 7, 3])}
    request = GET.edit(return_path=bytes([0, 4, 9]), tid=0x0102030405060708, **route)
    reply = Endpoint().respond(request).smp
    assert reply == request.smp.replace(
        method=Method.GET_RESP, direction=1, return_path=bytes(return_path), data=reply.data
    )


def test_a_lid_routed_reply_goes_back_to_its_sender(active):
    reply = active.respond(BY_LID.edit(slid=0x77))
    assert (reply.lrh.dlid, reply.lrh.slid, reply.smp.mgmt_class) == (0x77, 2, 0x01)
    assert reply[32:34] == bytes(2), "the D bit belongs to directed routes"
    assert check_packet(reply) == []


def test_the_psn_counts_replies_and_wraps():
    endpoint = Endpoint(psn=0xFFFFFE)
    assert [endpoint.respond(GET.edit(psn=5)).bth.psn for _ in range(3)] == [0xFFFFFE, 0xFFFFFF, 0]
    with pytest.raises(ValueError, match="24 bits"):
        Endpoint(psn=1 << 24)


def test_respond_raises_with_the_reason():
    with pytest.raises(Dropped, match="LVer is not 0") as raised:
        Endpoint().respond(GET.edit(lver=1))
    assert raised.value.drop == Drop.LVER
