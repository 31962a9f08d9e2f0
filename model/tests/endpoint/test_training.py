"""The training state machine alone, at its real timers, and then the model on a cable of lanes."""

import random

import pytest

from ibgold import (
    Host,
    NodeInfo,
    Packet,
    PhysicalState,
    PortInfo,
    PortState,
    SymbolEndpoint,
    TimeScale,
    subn_get,
    subn_set,
)
from ibgold.check.phy.monitor import SymbolFinding, SymbolMonitor
from ibgold.endpoint.training import IDLE, State, Training, scaled
from ibgold.host.cable_end import CableEnd
from ibgold.host.port import HostPort
from ibgold.wire.link_packet import LinkPacket
from ibgold.wire.symbols import BAD, EBP, EGP, QUIET, SDP, SKIP_INTERVAL, SKIP_SET, TS, K, framed
from support.manager import MS, US
from support.specimens import data_packet

SCALE = 10_000


def in_state(state):
    training = Training({1, 4})
    training.enter(state)
    return training


@pytest.mark.parametrize(
    ("state", "sends", "shows", "milliseconds", "then"),
    [
        ("POLLING_ACTIVE", TS.TS1, 2, 2, "POLLING_QUIET"),
        ("POLLING_QUIET", None, 2, 100, "POLLING_ACTIVE"),
        ("SLEEPING_DELAY", None, 1, 400, "SLEEPING_QUIET"),
        ("CONFIG_DEBOUNCE", TS.TS1, 4, 100, "CONFIG_RCVR_CFG"),
        ("CONFIG_RCVR_CFG", TS.TS1, 4, 150, "POLLING_ACTIVE"),
        ("CONFIG_WAIT_RMT", TS.TS2, 4, 2, "CONFIG_RCVR_CFG"),
        ("CONFIG_IDLE", IDLE, 4, 2, "CONFIG_RCVR_CFG"),
        ("RECOVERY_RETRAIN", TS.TS1, 6, 2, "POLLING_ACTIVE"),
        ("RECOVERY_WAIT_RMT", TS.TS2, 6, 2, "POLLING_ACTIVE"),
        ("RECOVERY_IDLE", IDLE, 6, 2, "POLLING_ACTIVE"),
    ],
)
def test_each_timer_runs_to_the_nanosecond(state, sends, shows, milliseconds, then):
    training = in_state(State[state])
    training.advance(milliseconds * MS - 1)
    assert (training.state.name, training.sends, training.physical_state) == (state, sends, shows)
    training.advance(milliseconds * MS)
    assert (training.state.name, training.failures) == (then, state.startswith("RECOVERY"))


@pytest.mark.parametrize("state", [State.DISABLED, State.SLEEPING_QUIET, State.LINK_UP])
def test_three_states_have_no_timer(state):
    training = in_state(state)
    training.advance(10**12)
    assert training.state == state


def test_ts1_wakes_a_port_unless_it_is_disabled_or_just_asleep():
    woken = set()
    for state in (each for each in State if each < State.CONFIG_DEBOUNCE):
        (training := in_state(state)).received_set(TS.TS1, 4)
        woken |= {state} if training.state == State.CONFIG_DEBOUNCE else set()
    assert woken == {State.POLLING_ACTIVE, State.POLLING_QUIET, State.SLEEPING_QUIET}


def test_a_receiver_trains_on_eight_valid_sets_in_a_row():
    training = in_state(State.CONFIG_RCVR_CFG)
    for kind in [*[TS.TS1] * 7, None, *[TS.TS1] * 7]:
        training.received_set(kind, 4)
    assert training.state == State.CONFIG_RCVR_CFG
    training.received_set(TS.TS1, 4)
    assert training.state == State.CONFIG_WAIT_RMT


@pytest.mark.parametrize(
    ("received", "sent", "is_done"), [(8, 16, True), (7, 99, False), (99, 15, False)]
)
def test_ts2_goes_on_until_8_are_heard_and_16_sent_since(received, sent, is_done):
    training = in_state(State.CONFIG_WAIT_RMT)
    training.sent(100)
    for _ in range(received):
        training.received_set(TS.TS2, 4)
    training.sent(sent)
    assert (training.state == State.CONFIG_IDLE) == is_done


def test_no_scale_leaves_too_little_time_for_a_handshake():
    assert [scaled(2, scale) for scale in (1, 100, 10**4)] == [2 * MS, 20 * US, 8 * US]
    assert scaled(100, 10**9) == 10 * US


class Link:
    """The model on a cable from the host's end, with a watch on every symbol that it sends."""

    def __init__(self, lanes=4, step=64, seed=0, **options):
        self.device = SymbolEndpoint(lanes=lanes, time_scale=TimeScale(training=SCALE))
        self.cable = CableEnd(lanes, random.Random(seed).random, scale=SCALE, **options)
        self.port = HostPort()
        self.watch, self.step = SymbolMonitor(lanes, from_reset=True), step
        self.replies, self.findings, self.states = [], [], []

    def run(self, microseconds):
        for _ in range(microseconds * 250 // self.step):
            symbols = self.device.transmit_symbols(self.step)
            self.device.receive_symbols(self.cable.transmit(self.step))
            self.findings += [
                e for e in self.watch.feed(symbols, 0) if isinstance(e, SymbolFinding)
            ]
            self.port.advance(self.cable.phy.now)
            for each in self.cable.phy.receive(symbols):
                packet = (LinkPacket if each.link_packet else Packet)(each.data)
                self.port.receive(packet)
                self.replies += [packet] * (not each.link_packet)
            for packet in iter(self.port.transmit, None):
                self.cable.send(packet)
            port = self.device.port_info
            if self.states[-1:] != [state := (port.port_state, port.port_physical_state)]:
                self.states.append(state)
        return self

    def ask(self, request):
        self.replies.clear()
        self.cable.send(request)
        for _ in range(30):  # the link may have to train first
            if self.run(2).replies:
                return self.replies[0]
        return None

    def change(self, **fields):
        port = self.device.port_info.replace(port_state=0, port_physical_state=0)
        return self.ask(subn_set(port.replace(**fields))).attribute(PortInfo)

    def bring_up(self):
        host = Host()
        self.run(30)
        while host.request:
            host.receive(self.ask(host.request))
        assert self.states[-1] == ACTIVE
        self.states.clear()
        return self

    @property
    def counts(self):
        counters = self.device.port_counters
        return counters.symbol_errors, counters.link_error_recoveries, counters.link_downed


POLLING, TRAINING, SLEEP, DISABLED = ((PortState.DOWN, each) for each in (2, 4, 1, 3))
INIT, ACTIVE, RECOVERING = (PortState.INIT, 5), (PortState.ACTIVE, 5), (PortState.ACTIVE, 6)


@pytest.mark.parametrize(
    ("lanes", "skew", "step"), [(1, 0, 2), (1, 0, 64), (4, 6, 1), *((4, n, 37) for n in range(7))]
)
def test_it_trains_at_every_skew_and_answers(lanes, skew, step):
    link = Link(lanes, step, skew=skew, seed=skew).run(15)
    assert link.states[-2:] == [TRAINING, INIT]
    assert link.ask(subn_get(PortInfo)).attribute(PortInfo).link_width_active == {1: 1, 4: 2}[lanes]
    assert (link.findings, link.counts) == ([], (0, 0, 0))


@pytest.mark.parametrize(("lanes", "width"), [((4, 4), 2), ((1, 1), 1), ((4, 1), 1)])
def test_two_models_train_at_the_width_that_they_share(lanes, width):
    ends = [SymbolEndpoint(lanes=each, time_scale=TimeScale(training=SCALE)) for each in lanes]
    for _ in range(100):
        sent = [[*end.transmit_symbols(50), *[QUIET * 50] * 3] for end in ends]
        for end, count, symbols in zip(ends, lanes, reversed(sent), strict=True):
            end.receive_symbols(symbols[:count])
    assert {(e.port_info.port_state, e.port_info.link_width_active) for e in ends} == {(2, width)}


@pytest.mark.parametrize("lead", [0, 300, 700])
@pytest.mark.parametrize("fault", [{0x4A: 0xB5, 0x45: 0xBA}, dict.fromkeys(range(512), QUIET)])
def test_a_lane_that_is_inverted_or_dead_one_way_gives_a_1x_link(fault, lead):
    ours, theirs = ends = [SymbolEndpoint(time_scale=TimeScale(training=SCALE)) for _ in range(2)]
    ours.transmit_symbols(lead)
    for _ in range(250):
        going, coming = (end.transmit_symbols(50) for end in ends)
        theirs.receive_symbols(going)
        ours.receive_symbols([*coming[:2], coming[2].translate(fault), coming[3]])
    assert {(e.port_info.port_state, e.port_info.link_width_active) for e in ends} == {(2, 1)}


def test_with_no_peer_it_polls_for_ever():
    link = Link()
    link.cable.is_cut = True
    link.run(100)
    assert link.states == [POLLING]
    assert link.watch.progress.startswith("still training at 4x")


def test_skip_sets_keep_their_interval_on_an_idle_link():
    link = Link(1).run(20)
    (lane,) = link.device.transmit_symbols(20_000)
    gaps = [len(between) + len(SKIP_SET) for between in lane.split(SKIP_SET)[1:-1]]
    assert len(gaps) >= 3
    assert all(gap in SKIP_INTERVAL for gap in gaps)


@pytest.mark.parametrize("by_lane", [False, True])
def test_skip_sets_of_any_length_disturb_nothing(by_lane):
    link = Link(skew=5).bring_up()
    link.cable.vary_skip_sets(90, by_lane=by_lane)
    assert all(link.ask(subn_get(NodeInfo)) for _ in range(10))
    assert link.states == [ACTIVE]


@pytest.mark.parametrize(("lanes", "faulty"), [(1, [0]), (4, [0]), (4, [3]), (4, range(4))])
def test_three_errors_are_only_counted_and_four_start_recovery(lanes, faulty):
    """Errors on several lanes in one symbol time count once."""
    link = Link(lanes, skew=6).bring_up()
    link.cable.inject_errors(3, faulty)
    assert (link.run(5).states, link.counts) == ([ACTIVE], (3, 0, 0))
    link.cable.inject_errors(4, faulty)
    assert (link.run(10).states, link.counts) == ([ACTIVE, RECOVERING, ACTIVE], (7, 1, 0))
    assert link.ask(subn_get(NodeInfo, to_lid=2))


@pytest.mark.parametrize("lanes", [1, 4])
def test_a_long_burst_takes_it_down_and_it_comes_up_afresh(lanes):
    link = Link(lanes, skew=6).bring_up()
    link.cable.inject_errors(5000, range(lanes))
    assert link.run(80).states == [RECOVERING, POLLING, TRAINING, INIT]
    assert link.bring_up().counts[1:] == (0, 1)
    assert not link.findings


def test_a_set_to_down_is_answered_before_the_link_falls():
    link = Link().bring_up()
    assert link.change(port_state=PortState.DOWN, link_width_enabled=1).port_state == PortState.INIT
    assert link.run(60).states[-2:] == [TRAINING, INIT]
    assert (link.device.port_info.link_width_active, link.counts) == (1, (0, 0, 0))


def test_it_falls_asleep_if_that_is_its_default_and_a_polling_peer_wakes_it():
    link = Link().bring_up()
    link.change(link_down_default_state=PhysicalState.SLEEP)
    link.cable.is_cut = True
    assert link.run(100).states == [ACTIVE, RECOVERING, SLEEP]
    link.cable.is_cut = False
    assert link.run(40).states[3:] == [TRAINING, INIT]


def test_a_disabled_port_stays_silent():
    link = Link().bring_up()
    link.change(port_physical_state=PhysicalState.DISABLED)
    assert link.run(100).states[-1] == DISABLED
    assert set(link.device.transmit_symbols(9)) == {QUIET * 9}


def test_the_watchdog_starts_recovery():
    link = Link(step=250).bring_up()
    link.port.transmit = lambda: None
    assert link.run(1700).states == [ACTIVE, RECOVERING, ACTIVE]


@pytest.mark.parametrize("lanes", [1, 4])
def test_no_packet_with_a_bad_symbol_or_delimiter_is_delivered(lanes):
    link, rng = Link(lanes, skew=6).bring_up(), random.Random(lanes)
    packet = data_packet(dlid=2)
    whole = framed(packet)
    for at, symbol in enumerate(whole):
        others = {BAD, SDP, EGP, EBP, chr(ord(symbol) ^ K)} - {symbol}
        link.cable.send_symbols(whole[:at] + rng.choice(sorted(others)) + whole[at + 1 :])
        link.cable.send(packet)
        link.run(1)
        assert list(iter(link.device.deliver, None)) == [packet[:-6]]
    assert link.states == [ACTIVE]


def test_a_port_has_one_lane_or_four():
    with pytest.raises(ValueError, match="lanes must be 1 or 4, not 12"):
        SymbolEndpoint(lanes=12)


@pytest.mark.parametrize("skew", range(7))
def test_a_cable_has_its_whole_skew_and_lanes_both_odd_and_even(skew):
    for seed in range(20):
        lanes = CableEnd(4, random.Random(seed).random, skew=skew).transmit(16)
        delays = [len(lane) - len(lane.lstrip(QUIET)) for lane in lanes]
        assert (min(delays), max(delays)) == (0, skew)
        assert {each % 2 for each in delays} == ({0, 1} if skew else {0})
