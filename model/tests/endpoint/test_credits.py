"""Flow control, as the peer sees it: link packets in and out, and which data may leave."""

import pytest

from ibgold import Device, Drop, Endpoint, LinkPacket, NodeInfo, Outcome, PortState, subn_get
from support.manager import (
    MS,
    UPDATE_PERIOD,
    WATCHDOG,
    body,
    change,
    credited_port,
    data_of,
    errors,
    port_in,
    sent,
    sent_until,
)
from support.specimens import data_packet, flipped, slow_vcrc, with_vcrc

_, DOWN, INIT, ARMED, ACTIVE = PortState
SMALL = Device(mtu=256, rx_blocks=10)


def told(packets):
    """The Op, VL, FCTBS and FCCL of each link packet."""
    fields = [each.fields for each in packets if isinstance(each, LinkPacket)]
    return [(each.op, each.vl, each.fctbs, each.fccl) for each in fields]


def next_update(port):
    port.advance(port.deadline)
    return told(sent(port))


def arriving(blocks, **fields):
    return data_packet(bytes(64 * blocks - 28), **fields)


def grant(port, fccl, **fields):
    assert port.receive(LinkPacket.build(fccl=fccl, **fields)) == Outcome()


def test_a_link_packet_is_op_fctbs_vl_fccl_and_a_crc():
    covered = bytes.fromhex("1abc 5def")
    assert LinkPacket.build(op=1, fctbs=0xABC, vl=5, fccl=0xDEF) == covered + slow_vcrc(covered)


@pytest.mark.parametrize("vls", [1, 2, 4, 8])
def test_a_new_link_offers_the_whole_buffer_of_each_vl(vls):
    port = Endpoint(Device(data_vls=vls, rx_blocks=2048), flow_control=True)
    assert told(sent(port)) == [(1, vl, 0, 2048) for vl in range(vls)]


@pytest.mark.parametrize(("state", "op"), [(INIT, 1), (ARMED, 0), (ACTIVE, 0)])
def test_op_tells_whether_the_port_is_ready_for_data(state, op):
    port = port_in(state, SMALL, flow_control=True)
    assert next_update(port) == [(op, 0, 0, 10), (op, 1, 0, 10)]


@pytest.mark.parametrize(
    ("on_cable", "blocks"), [(26, 1), (62, 1), (66, 2), (126, 2), (130, 3), (290, 5), (4222, 66)]
)
def test_a_packet_takes_a_block_for_each_64_bytes_through_the_vcrc(on_cable, blocks):
    port = credited_port()
    port.send(body(on_cable - 6))
    grant(port, blocks - 1)
    assert sent(port) == []
    grant(port, blocks)
    assert [len(each) for each in sent(port)] == [on_cable]

    port.receive(data_packet(bytes(on_cable - 26)))
    port.deliver()
    assert told(sent(port)) == [(0, 0, blocks, 255 + blocks)]


def test_credit_comes_back_only_when_the_user_takes_the_packet():
    port = credited_port(SMALL)
    port.receive(arriving(3, vl=1))
    assert next_update(port) == [(0, 0, 0, 10), (0, 1, 0, 10)]
    port.deliver()
    assert told(sent(port)) == [(0, 1, 0, 13)]


def test_a_packet_that_is_dropped_for_its_key_gives_its_credit_back_at_once():
    port = credited_port(SMALL)
    assert port.receive(arriving(3, p_key=0x8001)).drop == Drop.P_KEY
    assert told(sent(port)) == [(0, 0, 0, 13)]


def test_vl15_needs_and_earns_no_credit():
    port = credited_port(SMALL)
    assert port.receive(subn_get(NodeInfo)).reply
    assert next_update(port) == [(0, 0, 0, 10), (0, 1, 0, 10)]


def test_a_vl_without_credit_holds_up_no_other():
    port = credited_port()
    for sl in (0, 1, 0, 1):
        port.send(body(sl=sl))
    grant(port, 9, vl=1)
    assert [each.lrh.vl for each in sent(port)] == [1, 1]


@pytest.mark.parametrize(("ahead", "leaves"), [(0, 0), (1, 1), (2049, 1), (2050, 0), (4095, 0)])
def test_a_packet_leaves_only_with_from_0_to_2048_blocks_to_spare(ahead, leaves):
    port = credited_port()
    port.send(body())
    grant(port, ahead)
    assert len(sent(port)) == leaves


def test_the_sender_stops_at_a_limit_beyond_the_wrap():
    port, counts = credited_port(), []
    for _ in range(70):
        port.send(body(4088))  # 64 blocks
    for limit in (2048, 4095, 4096 + 64 + 63):
        grant(port, limit % 4096)
        counts.append(len(sent(port)))
    assert counts == [32, 31, 2]
    assert next_update(port)[0] == (0, 0, 64, 255)


def test_the_limit_that_is_offered_wraps():
    port = credited_port(SMALL)
    grant(port, 0, fctbs=4084)
    assert told(sent(port)) == [(0, 0, 0, 4094)]
    port.receive(arriving(5))
    port.deliver()
    assert told(sent(port)) == [(0, 0, 0, 3)]


def test_the_peers_fctbs_heals_the_credit_of_a_lost_packet():
    port = credited_port(SMALL)
    port.receive(arriving(2))
    assert port.receive(flipped(arriving(3), 40)).drop == Drop.VCRC
    assert sent(port) == []
    grant(port, 0, fctbs=5)
    assert told(sent(port)) == [(0, 0, 0, 13)], "2 blocks are still held for the user"


def test_init_holds_the_counts_at_zero_and_takes_no_credit():
    port = port_in(INIT, SMALL, flow_control=True)
    grant(port, 500, fctbs=77)
    assert next_update(port) == [(1, 0, 0, 10), (1, 1, 0, 10)]


def test_a_return_to_init_zeroes_the_counts_but_not_what_the_user_has_yet_to_take():
    port = credited_port(SMALL)
    grant(port, 50, fctbs=700)
    port.send(body())
    port.receive(arriving(3))
    sent(port)
    change(port, port_state=DOWN)
    assert told(sent(port)) == [(1, 0, 0, 7), (1, 1, 0, 10)]

    change(port, port_state=ARMED)
    grant(port, 0, vl=1)
    change(port, port_state=ACTIVE)
    port.send(body())
    assert data_of(sent(port)) == [], "the old limit is forgotten"


def test_an_overrun_loses_that_packet_alone_and_does_not_count_its_blocks():
    port = credited_port(SMALL)
    packets = [arriving(5), arriving(4), arriving(2), arriving(1), arriving(5, vl=1)]
    assert [port.receive(each).drop for each in packets] == [None, None, Drop.OVERRUN, None, None]
    assert list(iter(port.deliver, None)) == [each[:-6] for each in packets[:2] + packets[3:]]
    assert told(sent(port)) == [(0, 0, 0, 20), (0, 1, 0, 15)]
    assert errors(port) == {"rcv_errors": 1}


def test_each_operational_vl_is_told_twice_in_65536_symbol_times():
    port = credited_port(Device(data_vls=8), operational_vls=3)
    log = sent_until(port, 65_536 * 4)
    expected = [(at, vl) for at in (UPDATE_PERIOD, 2 * UPDATE_PERIOD) for vl in range(4)]
    assert [(at, packet.fields.vl) for at, packet in log] == expected


def test_a_trap_goes_ahead_of_link_packets_and_they_ahead_of_data():
    port = credited_port()
    grant(port, 9)
    port.send(body())
    port.receive(data_packet(p_key=0x8001))
    assert [len(each) for each in sent(port)] == [290, 6, 34]


@pytest.mark.parametrize(
    ("state", "received", "retrains"),
    [(ACTIVE, [], 1), (ACTIVE, [0], 1), (ACTIVE, [0, 1], 0), (ARMED, [], 1), (INIT, [], 0)],
)
def test_the_watchdog_trips_if_any_operational_vl_gets_no_link_packet(state, received, retrains):
    port = port_in(state, flow_control=True)
    sent_until(port, WATCHDOG - 1)
    for vl in received:
        grant(port, 0, vl=vl)
    assert port.retrains == 0
    sent_until(port, WATCHDOG)
    assert port.retrains == retrains


def test_the_watchdog_runs_from_the_last_good_link_packet_and_starts_again():
    port, trips = credited_port(Device(data_vls=1)), []
    sent_until(port, MS)
    grant(port, 0)
    sent_until(port, 2 * MS)
    port.receive(LinkPacket(flipped(LinkPacket.build(), 2)))
    while len(trips) < 2:
        sent_until(port, now := port.deadline)
        trips += [now] * (port.retrains - len(trips))
    assert trips == [MS + WATCHDOG, MS + 2 * WATCHDOG]


GOOD = LinkPacket.build(fctbs=3, fccl=9)
FAULTY = {
    "empty": (b"", Drop.LENGTH),
    "5 bytes": (GOOD[:5], Drop.LENGTH),
    "a second LPCRC": (with_vcrc(GOOD), Drop.LENGTH),
    "bit error": (flipped(GOOD, 3), Drop.LPCRC),
    "LPCRC ahead of Op": (b"\x20" + GOOD[1:], Drop.LPCRC),
    "Op 2, ahead of the VL": (LinkPacket.build(op=2, vl=15), Drop.OP),
    "Op 8": (LinkPacket.build(op=8, fctbs=3, fccl=9), Drop.OP),
    "VL15": (LinkPacket.build(vl=15, fccl=9), Drop.VL),
    "Op 1 on a VL that is not operational": (LinkPacket.build(op=1, vl=2), Drop.VL),
}


@pytest.mark.parametrize(("data", "drop"), FAULTY.values(), ids=FAULTY)
def test_a_faulty_link_packet_is_counted_and_changes_nothing(data, drop):
    port = credited_port()
    port.send(body())
    assert port.receive(LinkPacket(data)) == Outcome(drop=drop)
    assert (sent(port), errors(port)) == ([], {"rcv_errors": 1})


def test_a_link_packet_that_ends_bad_gives_no_credit():
    port = credited_port()
    port.send(body())
    assert port.receive(GOOD, bad=True) == Outcome(drop=Drop.BAD_END)
    assert sent(port) == []


@pytest.mark.parametrize("state", [INIT, ARMED])
def test_before_active_the_peer_may_have_more_vls(state):
    port = port_in(state, flow_control=True)
    assert [port.receive(LinkPacket.build(vl=vl)).drop for vl in (2, 14, 15)] == [
        None,
        None,
        Drop.VL,
    ]


def test_without_flow_control_there_is_no_limit_no_link_packet_and_no_timer():
    port = port_in(ACTIVE, SMALL)
    for _ in range(20):
        assert port.receive(arriving(5)) == Outcome()
        port.send(body(256))
    port.receive(LinkPacket.build(op=1))
    assert [len(each) for each in sent(port)] == [262] * 20
    assert (port.deadline, port.port_info.port_state) == (None, ACTIVE)
