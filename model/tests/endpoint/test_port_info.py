"""PortInfo through Get and Set: the state machine, then each field."""

import pytest

from ibgold import (
    Drop,
    Endpoint,
    NodeInfo,
    PhysicalState,
    PortInfo,
    PortState,
    Status,
    subn_get,
)
from support.manager import change, get, port_in
from support.specimens import data_packet

NO_CHANGE, DOWN, INIT, ARMED, ACTIVE = PortState
OK, INVALID = Status.OK, Status.INVALID_FIELD


def test_a_new_link_is_in_init_with_no_lid():
    reply = Endpoint().respond(subn_get(PortInfo))
    port = reply.attribute(PortInfo)
    assert reply.smp.data[32] & 0x0F == 2
    assert (port.port_physical_state, port.lid, port.master_sm_lid) == (5, 0, 0)


# For each state, where each Set that it accepts leaves it. Any other Set is refused.
TRANSITIONS = {
    INIT: {NO_CHANGE: INIT, DOWN: INIT, ARMED: ARMED},
    ARMED: {NO_CHANGE: ARMED, DOWN: INIT, ACTIVE: ACTIVE},
    ACTIVE: {NO_CHANGE: ACTIVE, DOWN: INIT},
}


@pytest.mark.parametrize("asked", [*PortState, 5, 15])
@pytest.mark.parametrize("state", TRANSITIONS, ids=lambda state: state.name)
def test_the_reply_to_a_set_already_shows_the_new_state(state, asked):
    endpoint, legal = port_in(state), TRANSITIONS[state]
    status, port = change(endpoint, port_state=asked)
    assert (status, port.port_state) == ((OK, legal[asked]) if asked in legal else (INVALID, state))
    assert get(endpoint) == port


@pytest.mark.parametrize(
    ("asked", "physical", "outcome"),
    [
        (NO_CHANGE, PhysicalState.SLEEP, (OK, INIT, PhysicalState.LINK_UP)),
        (NO_CHANGE, PhysicalState.POLLING, (OK, INIT, PhysicalState.LINK_UP)),
        (DOWN, PhysicalState.POLLING, (OK, INIT, PhysicalState.LINK_UP)),
        (NO_CHANGE, PhysicalState.DISABLED, (OK, DOWN, PhysicalState.DISABLED)),
        (DOWN, PhysicalState.DISABLED, (OK, DOWN, PhysicalState.DISABLED)),
        (NO_CHANGE, PhysicalState.TRAINING, (INVALID, ARMED, PhysicalState.LINK_UP)),
        (NO_CHANGE, PhysicalState.LINK_UP, (INVALID, ARMED, PhysicalState.LINK_UP)),
        (ACTIVE, PhysicalState.DISABLED, (INVALID, ACTIVE, PhysicalState.LINK_UP)),
    ],
)
def test_setting_the_physical_state_of_an_armed_port(asked, physical, outcome):
    status, port = change(port_in(ARMED), port_state=asked, port_physical_state=physical)
    assert (status, port.port_state, port.port_physical_state) == outcome
    assert port.lid == 2


def test_a_disabled_port_stays_down_when_the_link_returns():
    endpoint = port_in(ACTIVE)
    change(endpoint, port_physical_state=PhysicalState.DISABLED)
    endpoint.set_link(False)
    endpoint.set_link(True)
    assert endpoint.receive(subn_get(NodeInfo)).drop == Drop.LINK_DOWN


def test_losing_the_link_costs_the_state_and_nothing_else():
    endpoint = port_in(ACTIVE)
    before = get(endpoint)
    endpoint.set_link(True)
    assert get(endpoint) == before
    endpoint.set_link(False)
    endpoint.advance(endpoint.deadline)
    assert endpoint.port_info.port_state == DOWN
    endpoint.set_link(True)
    assert get(endpoint) == before.replace(port_state=INIT)


@pytest.mark.parametrize(
    ("state", "dlid", "drop", "after"),
    [
        (INIT, 2, Drop.VL, INIT),
        (ARMED, 2, None, ACTIVE),
        (ARMED, 3, Drop.DLID, ARMED),
        (ACTIVE, 2, None, ACTIVE),
    ],
)
def test_data_needs_an_armed_port_and_makes_it_active(state, dlid, drop, after):
    endpoint = port_in(state)
    assert endpoint.receive(data_packet(dlid=dlid)).drop == drop
    assert get(endpoint).port_state == after


STORED = {
    "m_key": [0x1122334455667788],
    "gid_prefix": [0xFEC0000000000007],
    "lid": [1, 0xBFFF],
    "master_sm_lid": [2, 0xBFFF],
    "m_key_lease_period": [0xFFFF],
    "link_width_enabled": [1, 2],
    "link_down_default_state": [1],
    "m_key_protect_bits": [3],
    "lmc": [7],
    "link_speed_enabled": [1],
    "neighbor_mtu": [1, 4],
    "master_sm_sl": [15],
    "vl_high_limit": [255],
    "operational_vls": [1],
    "multicast_p_key_trap_suppression_enabled": [1],
    "subnet_timeout": [31],
    "local_phy_errors": [15],
    "overrun_errors": [15],
}
REFUSED = {
    "lid": [0, 0xC000, 0xFFFF],
    "master_sm_lid": [0, 0xC000],
    "link_width_enabled": [4, 0b1010],
    "link_down_default_state": [3],
    "link_speed_enabled": [2, 3],
    "neighbor_mtu": [0, 6],
    "operational_vls": [6],
}
ZERO_MEANS_NO_CHANGE = [
    "link_width_enabled",
    "link_down_default_state",
    "link_speed_enabled",
    "operational_vls",
]
# So a field that is added to PortInfo is held to be read-only until it is listed.
IGNORED = [
    name
    for name in PortInfo.FIELDS
    if name not in {*STORED, "port_state", "port_physical_state", "client_reregister"}
]


def each(table):
    return [(name, value) for name, values in table.items() for value in values]


@pytest.mark.parametrize(("name", "value"), each(STORED))
def test_a_set_changes_that_field_alone(name, value):
    endpoint = port_in(INIT)
    wanted = get(endpoint).replace(**{name: value})
    assert change(endpoint, **{name: value}) == (OK, wanted)
    assert get(endpoint) == wanted


@pytest.mark.parametrize(("name", "value"), each(REFUSED))
def test_a_bad_field_is_refused_while_the_good_ones_apply(name, value):
    endpoint, good = port_in(INIT), {"subnet_timeout": 9, "port_state": ARMED}
    wanted = get(endpoint).replace(**good)
    assert change(endpoint, **good, **{name: value}) == (INVALID, wanted)


@pytest.mark.parametrize("name", IGNORED)
def test_a_read_only_field_or_a_counter_ignores_what_is_written(name):
    endpoint = port_in(INIT)
    before = get(endpoint)
    inverse = getattr(before, name) ^ (1 << PortInfo.FIELDS[name].width) - 1
    assert change(endpoint, **{name: inverse}) == (OK, before)


@pytest.mark.parametrize("name", ZERO_MEANS_NO_CHANGE)
def test_zero_leaves_a_field_as_it_is(name):
    endpoint = port_in(INIT)
    _, before = change(endpoint, **{name: 1})
    assert change(endpoint, **{name: 0}) == (OK, before)


@pytest.mark.parametrize(("kind", "all_ones"), [("link_width", 255), ("link_speed", 15)])
def test_all_ones_enables_all_that_is_supported(kind, all_ones):
    endpoint, enabled = port_in(INIT), f"{kind}_enabled"
    change(endpoint, **{enabled: 1})
    status, port = change(endpoint, **{enabled: all_ones})
    assert (status, getattr(port, enabled)) == (OK, getattr(port, f"{kind}_supported"))


def test_operational_vls_go_up_to_vl_cap():
    endpoint = port_in(INIT)
    most = get(endpoint).vl_cap
    statuses = [change(endpoint, operational_vls=vls)[0] for vls in (most, most + 1)]
    assert (statuses, get(endpoint).operational_vls) == ([OK, INVALID], most)


def test_client_reregister_is_echoed_once():
    endpoint = port_in(ACTIVE)
    assert change(endpoint, client_reregister=1)[1].client_reregister == 1
    assert get(endpoint).client_reregister == 0
