"""ib_symbol_endpoint, in what the suite cannot ask of every device. It looks at the pins too."""

import itertools
import os
import random

import cocotb

from cocotbext.ib import LinkPartner
from cocotbext.ib.drivers.stream import now
from ibgold import (
    BTH,
    LRH,
    NodeInfo,
    Packet,
    PhysicalState,
    PortCounters,
    PortInfo,
    PortState,
    perf_get,
    subn_get,
    subn_set,
)
from ibgold.endpoint.training import State, Training
from ibgold.wire.data_packet import TRAILER_SIZE

LID, CREDITS = 2, 2 * 255  # on two VLs
SDP = 0xFB
SHORTEST = int(os.environ.get("SHORTEST", 0))  # packets in a long run of them


def body(size, number=0, sl=0):
    bth = BTH(opcode=0x04, dest_qp=0x42, psn=number)
    return Packet.build(LRH(dlid=LID, slid=1, sl=sl), bth, random.randbytes(size))[:-TRAILER_SIZE]


def by_sl(bodies):
    """Order holds within an SL, and the VL is the sending port's to set."""
    return sorted((each[1:] for each in bodies), key=lambda rest: rest[0] >> 4)


def states_of(dut):
    """A list that follows the training state from now on."""
    states = [State(int(dut.training_state.value))]

    async def follow():
        while True:
            await dut.training_state.value_change
            states.append(State(int(dut.training_state.value)))

    cocotb.start_soon(follow())
    return states


async def counts(link):
    got = (await link.request(perf_get(PortCounters, to_lid=LID))).attribute(PortCounters)
    return got.symbol_errors, got.link_error_recoveries, got.link_downed, got.rcv_errors


async def change(link, **fields):
    port = (await link.request(subn_get(PortInfo))).attribute(PortInfo)
    wanted = port.replace(port_state=0, port_physical_state=0).replace(**fields)
    return (await link.request(subn_set(wanted))).attribute(PortInfo)


@cocotb.test()
async def the_shortest_packets_use_all_their_credit_with_no_gap(dut):
    starts, lanes = [], len(dut.rx_quiet)

    async def watch_lane_0():
        for clock in itertools.count():
            await dut.clk.rising_edge
            data, k = int(dut.rx_data.value), int(dut.rx_k.value)
            starts.extend(
                2 * clock + n for n in (0, 1) if k >> n & 1 and data >> 8 * n & 255 == SDP
            )

    async with LinkPartner(dut) as link:
        await link.bring_up()
        await link.within(2000)
        cocotb.start_soon(watch_lane_0())
        runs = [(True, CREDITS), (False, SHORTEST)]  # with the user stalled, and taking all
        for is_stalled, count in runs[: 1 + bool(SHORTEST)]:
            starts.clear(), link.delivered.clear()
            link.user_sink.throttle(is_stalled)
            link.send_with_credit(*(bodies := [body(0, n, n % 2) for n in range(count)]))
            assert await link.until(lambda: not link.port.backlog)
            await link.drain()
            assert await link.until(lambda count=count: len(link.delivered) >= count)
            assert by_sl(link.delivered) == by_sl(bodies)
            gaps = [later - earlier for earlier, later in itertools.pairwise(starts)]
            close = gaps.count(28 // lanes)
            print(f"FIGURE {lanes}x: {count} packets of 26 bytes, {close} with no gap; none lost")
            assert close >= CREDITS - 5  # a skip set or a link packet may come between
            assert lanes == 1 or {at % 2 for at in starts} == {0, 1}
            await link.within(2000)
        assert await counts(link) == (0, 0, 0, 0)


@cocotb.test()
async def a_flood_beyond_the_credit_loses_packets_and_damages_none(dut):
    async with LinkPartner(dut) as link:
        await link.bring_up()
        bodies = [body(0, n) for n in range(SHORTEST or 600)]
        link.send(*map(Packet.seal, bodies))
        await link.drain()
        await link.within(10_000)
        rest = iter(bodies)
        assert all(each in rest for each in link.delivered)
        assert len(link.delivered) > CREDITS
        assert await link.request(subn_get(NodeInfo))
        print(
            f"FIGURE with no credit, {len(link.delivered)} of {len(bodies)} delivered, all intact"
        )


@cocotb.test()
async def three_errors_are_only_counted_and_four_start_recovery(dut):
    async with LinkPartner(dut) as link:
        await link.bring_up()
        states = states_of(dut)
        link.cable.inject_errors(3)
        await link.within(2000)
        assert (states, await counts(link)) == ([State.LINK_UP], (3, 0, 0, 0))
        link.cable.inject_errors(4)
        await link.within(2000)
        await link.trained()
        recovery = [State.RECOVERY_RETRAIN, State.RECOVERY_WAIT_RMT, State.RECOVERY_IDLE]
        assert await counts(link) == (7, 1, 0, 0)
        assert (states[1:], dut.port_state.value) == ([*recovery, State.LINK_UP], PortState.ACTIVE)


@cocotb.test()
async def errors_among_packets_lose_some_and_damage_none(dut):
    lanes, rounds = len(dut.rx_quiet), int(os.environ.get("BURSTS", 10))
    async with LinkPartner(dut) as link:
        await link.bring_up()
        link.cable.vary_skip_sets(150)
        sent, numbers = [], itertools.count()
        for _ in range(rounds):
            bodies = [body(random.choice([0, 4, 40, 300]), next(numbers)) for _ in range(30)]
            sent += [each[1:] for each in bodies]
            link.send_with_credit(*bodies)
            await link.wait(random.randint(1, 200))
            on_lanes = random.sample(range(lanes), random.randint(1, lanes))
            link.cable.inject_errors(random.choice([1, 2, 5, 30, 100]), on_lanes)
            await link.within(1500)
            await link.trained()
            link.port.announce()  # which wins back the credit of those lost
            assert await link.until(lambda: not link.port.backlog)
            await link.drain()
        errors, recoveries, downs, _ = await counts(link)
        got, rest = [each[1:] for each in link.delivered], iter(sent)
        assert all(each in rest for each in got), "a packet was damaged, doubled or out of order"
        assert 0 < len(got) < len(sent)
        assert (downs, dut.port_state.value) == (0, PortState.ACTIVE)
        print(
            f"FIGURE {lanes}x: {rounds} bursts, {errors} errors counted, {recoveries} recoveries; "
            f"{len(got)} of {len(sent)} packets delivered, none damaged"
        )


@cocotb.test()
async def each_lane_may_correct_its_own_clock(dut):
    async with LinkPartner(dut) as link:
        link.cable.retrain()
        link.cable.set_skew([5, 0, 2, 3][: len(dut.rx_quiet)])
        link.cable.vary_skip_sets(70, by_lane=True)
        await link.trained()
        await link.within(500)
        states = states_of(dut)
        for _ in range(10):
            assert await link.request(subn_get(NodeInfo))
        assert states == [State.LINK_UP]


@cocotb.test()
async def it_falls_asleep_if_that_is_its_default_and_a_polling_peer_wakes_it(dut):
    async with LinkPartner(dut) as link:
        await link.bring_up()
        await change(link, link_down_default_state=PhysicalState.SLEEP)
        states, link.cable.is_cut = states_of(dut), True
        await link.within(55_000)
        assert states[1:] == [State.RECOVERY_RETRAIN, State.SLEEPING_DELAY, State.SLEEPING_QUIET]
        assert (set(str(dut.tx_quiet.value)), dut.port_state.value) == ({"1"}, PortState.DOWN)
        link.cable.is_cut = False
        await link.trained()
        await link.bring_up()
        assert (await counts(link))[1:3] == (0, 1)


@cocotb.test()
async def a_disabled_port_answers_and_then_stays_silent(dut):
    async with LinkPartner(dut) as link:
        states = states_of(dut)
        await change(link, lid=LID, master_sm_lid=1, port_physical_state=PhysicalState.DISABLED)
        await link.within(30_000)
        assert (states[-1], set(str(dut.tx_quiet.value))) == (State.DISABLED, {"1"})
        await link.reset()


@cocotb.test()
async def each_timer_runs_as_the_models_does(dut):
    longest = {}  # by state: its longest stay, and the state that followed

    async def follow():
        while True:
            state, since = State(int(dut.training_state.value)), now()
            await dut.training_state.value_change
            stay = now() - since, State(int(dut.training_state.value))
            longest[state] = max(longest.get(state, stay), stay)

    async with LinkPartner(dut) as link:
        cocotb.start_soon(follow())
        for stuck_in in (State.CONFIG_DEBOUNCE, State.CONFIG_WAIT_RMT):  # TS1, or TS2, for ever
            host = link.cable.phy.training
            host.enter(stuck_in)
            host.deadline, host.received_set = None, lambda kind, width: None
            if stuck_in == State.CONFIG_WAIT_RMT:  # TS2 wakes no port, so a few TS1 come between
                await link.within(11_000)
                host.state = State.CONFIG_DEBOUNCE
                await link.within(1000)
                host.state = stuck_in
            await link.within(32_000)
            await link.reset()
        link.cable.is_cut = True
        await link.within(30_000)
        link.cable.is_cut = False
        await link.within(30_000, lambda: dut.training_state.value == State.CONFIG_DEBOUNCE)
        link.cable.is_cut = True
        await link.within(27_000)
        await link.reset()

    model = Training({1}, link.config.dut.time_scale.training)
    for state in set(State) - {
        State.DISABLED,
        State.LINK_UP,
        State.SLEEPING_DELAY,
        State.SLEEPING_QUIET,
    }:
        model.advance(0)
        model.enter(state)
        model.advance(timeout := model.deadline)
        stay, then = longest[state]
        assert (0 <= stay - timeout <= 40, then) == (True, model.state), (state, stay, then)


@cocotb.test(skip=not os.environ.get("WATCHDOG"))
async def the_watchdog_starts_recovery(dut):
    async with LinkPartner(dut) as link:
        await link.bring_up()
        states, link.port_paused = states_of(dut), True
        assert await link.within(1_700_000, lambda: State.RECOVERY_RETRAIN in states)
        link.port_paused = False
        await link.within(2000)
        await link.trained()
        assert (await counts(link))[1:3] == (1, 0)
