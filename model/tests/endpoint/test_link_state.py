"""The five link states: what each carries, and what moves a port from one to another."""

import pytest

from ibgold import (
    Drop,
    LinkPacket,
    NodeInfo,
    PhysicalState,
    PortState,
    Refusal,
    Status,
    TimeScale,
    subn_get,
)
from support.manager import (
    MS,
    body,
    change,
    credited_port,
    data_of,
    errors,
    port_in,
    sent,
    sent_until,
)
from support.specimens import data_packet

_, DOWN, INIT, ARMED, ACTIVE = PortState
DEFER = "ActDefer"
READY, RESTARTED = LinkPacket.build(fccl=100), LinkPacket.build(op=1)


def linked(state):
    port = port_in({DOWN: INIT, DEFER: ACTIVE}.get(state, state), flow_control=True)
    port.set_link(state not in (DOWN, DEFER))
    return port


def state_of(port):
    info = port.port_info
    return DEFER if info.port_physical_state == PhysicalState.ERROR_RECOVERY else info.port_state


@pytest.mark.parametrize(
    ("state", "reads", "management", "data_in", "data_out", "transmits"),
    [
        (DOWN, (1, 2), Drop.LINK_DOWN, Drop.LINK_DOWN, Refusal.NOT_ACTIVE, set()),
        (INIT, (2, 5), None, Drop.VL, Refusal.NOT_ACTIVE, {6}),
        (ARMED, (3, 5), None, None, Refusal.NOT_ACTIVE, {6}),
        (ACTIVE, (4, 5), None, None, None, {6, 34}),
        (DEFER, (4, 6), Drop.LINK_DOWN, Drop.LINK_DOWN, None, set()),
    ],
)
def test_what_each_state_carries(state, reads, management, data_in, data_out, transmits):
    port = linked(state)
    assert (port.port_info.port_state, port.port_info.port_physical_state) == reads
    assert port.send(body()) == data_out
    assert port.receive(data_packet()).drop == data_in
    assert {port.receive(each).drop for each in (subn_get(NodeInfo), READY)} == {management}
    assert {len(packet) for _, packet in sent_until(port, MS)} == transmits


EVENTS = {
    "link down": lambda port: port.set_link(False),
    "link up": lambda port: port.set_link(True),
    "Op 1": lambda port: port.receive(RESTARTED),
    "Op 0": lambda port: port.receive(READY),
    "10 ms": lambda port: port.advance(10 * MS),
}
# Any other event leaves the state as it is.
MOVES = {
    DOWN: {"link up": INIT},
    INIT: {"link down": DOWN},
    ARMED: {"link down": DOWN},
    ACTIVE: {"link down": DEFER, "Op 1": INIT},
    DEFER: {"link up": ACTIVE, "10 ms": DOWN},
}


@pytest.mark.parametrize("state", MOVES, ids=lambda state: getattr(state, "name", state))
def test_where_each_event_takes_a_port(state):
    ports = {event: linked(state) for event in EVENTS}
    for event, port in ports.items():
        EVENTS[event](port)
    after = {event: state_of(port) for event, port in ports.items()}
    assert after == dict.fromkeys(EVENTS, state) | MOVES[state]


@pytest.mark.parametrize(
    ("in_init", "in_armed", "ready"),
    [
        ([], [], False),
        ([READY], [], False),
        ([], [RESTARTED], False),
        ([], [READY, RESTARTED], False),
        ([RESTARTED], [RESTARTED, READY], True),
    ],
)
@pytest.mark.parametrize("by", ["Set", "data"])
def test_active_waits_for_an_op_0_link_packet_while_armed(in_init, in_armed, ready, by):
    port = linked(INIT)
    for packet in in_init:
        port.receive(packet)
    change(port, port_state=ARMED)
    for packet in in_armed:
        port.receive(packet)
    if by == "Set":
        assert change(port, port_state=ACTIVE)[0] == (Status.OK if ready else Status.INVALID_FIELD)
    else:
        assert port.receive(data_packet()).drop is None
    assert state_of(port) == (ACTIVE if ready else ARMED)


def test_a_port_that_was_armed_first_speaks_as_soon_as_its_peer_is():
    port = linked(ARMED)
    port.receive(READY)
    assert [(each.fields.op, each.fields.vl) for each in sent(port)] == [(0, 0), (0, 1)]


@pytest.mark.parametrize(("scale", "lasts"), [(1, 10 * MS), (1000, 10_000)])
def test_act_defer_lasts_10_ms_from_the_first_loss(scale, lasts):
    port = port_in(ACTIVE, flow_control=True, time_scale=TimeScale(training=scale, management=7))
    port.advance(500)
    port.set_link(False)
    port.advance(500 + lasts - 1)
    port.set_link(False)
    assert (state_of(port), port.deadline) == (DEFER, 500 + lasts)
    port.advance(500 + lasts)
    assert (state_of(port), port.deadline, port.retrains) == (DOWN, None, 0)
    assert errors(port) == {"link_downed": 1}


@pytest.mark.parametrize("state", [INIT, ARMED])
def test_a_link_lost_before_active_counts_as_downed(state):
    port = linked(state)
    port.set_link(False)
    port.set_link(False)
    assert errors(port) == {"link_downed": 1}


WAYS_OUT = {
    "Set(Down)": lambda port: change(port, port_state=DOWN),
    "the peer restarts": EVENTS["Op 1"],
    "the link stays down": lambda port: (port.set_link(False), port.advance(10 * MS)),
}


@pytest.mark.parametrize("leave", WAYS_OUT.values(), ids=WAYS_OUT)
def test_leaving_active_discards_and_counts_what_waited_to_be_sent(leave):
    port = credited_port()
    for sl in (0, 1, 1):
        port.send(body(sl=sl))
    leave(port)
    port.set_link(True)
    change(port, port_state=ARMED)
    port.receive(READY)
    assert change(port, port_state=ACTIVE)[0] == Status.OK
    assert (data_of(sent(port)), port.port_counters.xmit_discards) == ([], 3)
