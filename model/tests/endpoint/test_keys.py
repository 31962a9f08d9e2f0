"""M_Key with its lease, P_Key and Q_Key, and the three counters of their violations."""

import pytest

from ibgold import (
    Drop,
    LedInfo,
    Method,
    NodeInfo,
    Outcome,
    PKeyTable,
    PortCounters,
    PortInfo,
    PortState,
    TimeScale,
    perf_get,
    subn_get,
    subn_set,
)
from support.manager import KEY, SECOND, active_port, change, errors, get, port_in, store
from support.specimens import data_packet

WRONG_SET = subn_set(LedInfo(led_mask=1), m_key=KEY ^ 1)
VIOLATIONS = {
    "m_key_violations": WRONG_SET,
    "p_key_violations": data_packet(p_key=0x8001),
    "q_key_violations": perf_get(PortCounters, to_lid=2, q_key=0x8001_0001),
}


def guarded(level, lease=0, key=KEY, **options):
    """In Init, where no trap is sent."""
    settings = {"m_key": key, "m_key_protect_bits": level, "m_key_lease_period": lease}
    return port_in(PortState.INIT, settings=settings, **options)


@pytest.mark.parametrize("wrong", [0, KEY ^ 1, KEY ^ 1 << 63])
@pytest.mark.parametrize(("level", "shown"), [(0, KEY), (1, 0), (2, None), (3, None)])
def test_a_get_with_the_wrong_key_at_each_level(level, shown, wrong):
    port = guarded(level)
    outcome = port.receive(subn_get(PortInfo, m_key=wrong))
    if shown is None:
        assert (outcome, errors(port)) == (Outcome(drop=Drop.M_KEY), {"m_key_violations": 1})
    else:
        assert outcome.reply.attribute(PortInfo) == port.port_info.replace(m_key=shown)
        assert (outcome.reply.smp.m_key, errors(port)) == (wrong, {})


@pytest.mark.parametrize("method", [Method.SET, Method.TRAP_REPRESS])
@pytest.mark.parametrize("level", range(4))
def test_a_write_with_the_wrong_key_is_a_violation_at_any_level(level, method):
    port = guarded(level)
    before = get(port)
    request = subn_set(before.replace(m_key=0, lid=9, port_state=3)).edit(method=method)
    assert port.receive(request) == Outcome(drop=Drop.M_KEY)
    assert get(port) == before.replace(m_key_violations=1)


@pytest.mark.parametrize(("key", "offered"), [(KEY, KEY), (0, 0), (0, KEY)])
@pytest.mark.parametrize("level", range(4))
def test_the_right_key_or_a_port_without_one_admits_all(level, key, offered):
    port = guarded(level, key=key)
    assert port.respond(WRONG_SET.edit(m_key=offered)).attribute(LedInfo).led_mask == 1
    assert port.respond(subn_get(PortInfo, m_key=offered)).attribute(PortInfo).m_key == key


def test_the_key_is_checked_after_the_version_and_ahead_of_the_attribute():
    port = guarded(2)
    assert port.respond(WRONG_SET.edit(class_version=2)).smp.status == 0x04
    assert port.respond(WRONG_SET.edit(method=0x10)).smp.status == 0x08
    assert port.receive(WRONG_SET.edit(attribute_id=0xFF)).drop == Drop.M_KEY
    assert errors(port) == {"m_key_violations": 1}


@pytest.mark.parametrize(
    ("lease", "scale", "lasts"), [(1, 1, SECOND), (0xFFFF, 1, 0xFFFF * SECOND), (60, 10**6, 60_000)]
)
def test_the_lease_runs_from_the_first_violation_and_ends_the_protection(lease, scale, lasts):
    port = guarded(2, lease, time_scale=TimeScale(management=scale, training=7))
    assert port.deadline is None
    for now in (700, 700 + lasts - 1):
        port.advance(now)
        port.receive(WRONG_SET)
    assert (port.port_info.m_key_protect_bits, port.deadline) == (2, 700 + lasts)
    port.advance(700 + lasts)
    info = port.respond(subn_get(PortInfo)).attribute(PortInfo)
    assert (info.m_key, info.m_key_protect_bits, port.deadline) == (KEY, 0, None)
    assert port.receive(WRONG_SET).drop == Drop.M_KEY


@pytest.mark.parametrize(
    ("fields", "level"),
    [
        ({"method": Method.GET}, 2),
        ({"method": Method.SET}, 2),
        ({"method": Method.TRAP_REPRESS}, 2),
        ({"method": 0x10}, 0),
        ({"class_version": 2}, 0),
    ],
    ids=str,
)
def test_only_a_request_that_is_understood_stops_the_lease_with_the_right_key(fields, level):
    port = guarded(2, lease=1)
    port.receive(WRONG_SET)
    port.receive(subn_get(NodeInfo, m_key=KEY, **fields))
    port.advance(9 * SECOND)
    assert port.port_info.m_key_protect_bits == level


def test_a_lease_of_zero_never_ends():
    port = guarded(2, lease=0)
    port.receive(WRONG_SET)
    port.advance(10**6 * SECOND)
    assert port.port_info.m_key_protect_bits == 2


@pytest.mark.parametrize(
    ("table", "admitted"),
    [
        ((0xFFFF,), [0x7FFF, 0xFFFF]),
        ((0x7FFF,), [0xFFFF]),
        ((0x0001, 0x8002), [0x0002, 0x8001, 0x8002]),
        ((0,) * 7 + (0x8001,), [0x0001, 0x8001]),
        ((0x0000, 0x8000), []),
    ],
)
@pytest.mark.parametrize(
    "packet", [data_packet(), perf_get(PortCounters, to_lid=2)], ids=["data", "QP1"]
)
def test_a_p_key_needs_its_partition_and_one_full_member(table, admitted, packet):
    port, keys = active_port(), [0x0000, 0x0001, 0x0002, 0x7FFF, 0x8000, 0x8001, 0x8002, 0xFFFF]
    store(port, PKeyTable(p_keys=table))
    drops = {key: port.receive(packet.edit(p_key=key)).drop for key in keys}
    assert drops == {key: None if key in admitted else Drop.P_KEY for key in keys}
    assert errors(port) == {"p_key_violations": len(keys) - len(admitted)}


def test_the_q_key_is_checked_on_qp1_alone_and_after_the_p_key():
    port, wrong = active_port(), VIOLATIONS["q_key_violations"]
    packets = [wrong, wrong.edit(mgmt_class=0x07), wrong.edit(p_key=1), wrong.edit(dest_qp=2)]
    drops = [port.receive(packet).drop for packet in packets]
    assert drops == [Drop.Q_KEY, Drop.Q_KEY, Drop.P_KEY, None]


@pytest.mark.parametrize("name", VIOLATIONS)
def test_only_writing_zero_changes_a_violation_counter(name):
    port = active_port(m_key=KEY)
    for packet in [*VIOLATIONS.values()] * 2:
        port.receive(packet)
    twice = dict.fromkeys(VIOLATIONS, 2)
    assert change(port, **{name: 1})[1] == port.port_info.replace(**twice)
    assert change(port, **{name: 0})[1] == port.port_info.replace(**twice | {name: 0})
    port.receive(VIOLATIONS[name])
    assert errors(port) == twice | {name: 1}


@pytest.mark.parametrize("name", VIOLATIONS)
def test_a_violation_counter_stops_at_all_ones(name):
    port, counts = active_port(m_key=KEY), []
    port.link_port.violations[name] = 0xFFFD
    for _ in range(3):
        port.receive(VIOLATIONS[name])
        counts.append(getattr(get(port), name))
    assert counts == [0xFFFE, 0xFFFF, 0xFFFF]
