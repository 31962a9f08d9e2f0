"""What the lanes' faults do to packets, to the port's state and to its counters, stage by stage."""

from collections.abc import Iterator

from ibgold.check.link import rules as link_rules
from ibgold.check.phy import rules as phy_rules
from ibgold.check.sma import rules
from ibgold.dut.features import Feature
from ibgold.mad.attributes import NodeInfo, PortInfo, PortState
from ibgold.mad.counters import PortCounters
from ibgold.mad.packet import Packet
from ibgold.mad.requests import perf_clear
from ibgold.suite import data_path
from ibgold.suite.context import LID, TestContext
from ibgold.suite.counters import counters, expect_counts
from ibgold.suite.options import Option
from ibgold.suite.registry import test
from ibgold.suite.stages.discover import GET
from ibgold.suite.stages.train import outlast_recovery, retrains, sees_errors, trains
from ibgold.wire.symbols import BAD, EGP, SDP, SLP, K, framed

_WIDTH_CODES = {1: 1, 4: 2}


def corrupted(t: TestContext, packet: Packet) -> Iterator[tuple[str, str]]:
    """The packet's symbols with one fault each, none of which a CRC can show."""
    whole, zero = framed(packet), packet.index(0, 8) + 1
    yield "no start delimiter", "\xfb" + whole[1:]
    yield "SLP for its start", SLP + whole[1:]
    yield "no end delimiter", whole[:-1] + "\xfd"
    yield "a start delimiter for its end", whole[:-1] + SDP
    for at in (n for n in range(zero, zero + 4) if whole[n] == "\0"):
        yield "a K flag on one of its bytes", whole[:at] + chr(K) + whole[at + 1 :]
        if t.lanes.rx.is_coded or "error" in t.lanes.rx.names:
            yield "a coding error", whole[:at] + BAD + whole[at + 1 :]


@test("discover", Feature.LANES)
async def a_packet_spoilt_on_the_lanes_is_dropped(t: TestContext) -> None:
    await t.get(NodeInfo)
    for _, symbols in corrupted(t, request := t.with_tid_and_key(GET)):
        await t.send_corrupted(request, symbols)
        await t.get(NodeInfo)
    t.cable.send_symbols(EGP * t.lanes.rx.lanes)
    await t.get(NodeInfo)


@test("discover", Feature.LANES)
async def a_packet_may_start_at_any_symbol(t: TestContext) -> None:
    t.cable.vary_skip_sets(300)
    t.source.throttle(1)
    for _ in range(8):
        await t.get(NodeInfo)


@test("configure", Feature.LANES)
async def port_info_shows_the_width(t: TestContext) -> None:
    lanes = trains(t)
    for enabled in (None, 1):
        port = await t.learn()
        if enabled:
            t.skip_unless(port.link_width_supported & 3 == 3, "it supports one width")
            await t.try_port(link_width_enabled=enabled, port_state=PortState.DOWN)
            await t.try_port(port_physical_state=2)
            port = await t.get(PortInfo)
        width = t.cable.phy.training.width
        message = f"The link is {width}x, and LinkWidthActive is {port.link_width_active}."
        t.expect(port.link_width_active == _WIDTH_CODES[width], rules.READ_BACK, message)
        message = f"The link is {width}x, and LinkWidthEnabled is {port.link_width_enabled}."
        t.expect(port.link_width_enabled & _WIDTH_CODES[width], phy_rules.LANES, message)
        if lanes.rx.lanes == 1:
            break


@test("configure", Feature.LANES)
async def recovery_keeps_the_port_active(t: TestContext) -> None:
    training = trains(t).cable.phy.training
    await t.activate()
    t.cable.retrain()
    await t.trained()
    t.skip_unless(not training.failures, "recovery failed")
    await t.get(PortInfo)


@test("traffic", Feature.LANES, Option.PMA)
async def a_short_burst_loses_no_state_and_is_counted(t: TestContext) -> None:
    trains(t)
    sees_errors(t)
    await data_path.activate(t)
    await counters(t, PortCounters)
    await t.request_ok(perf_clear(PortCounters, to_lid=LID, port=t.port_number))
    await t.drops(t.with_tid_and_key(GET), bad=True)
    t.cable.inject_errors(40)
    await retrains(t, "40 coding errors in a row")
    t.skip_unless(not t.cable.phy.training.failures, "recovery failed")
    await t.get(PortInfo)
    expect_counts(
        t,
        await counters(t, PortCounters),
        symbol_errors=range(1, 41),
        link_error_recoveries=range(1, 2),
        link_downed=range(1),
        rcv_remote_physical_errors=range(1, 2),
    )
    await data_path.transfer_and_compare(t, [data_path.inbound(t)])


@test("traffic", Feature.LANES, Option.PMA)
async def a_long_burst_takes_the_port_down(t: TestContext) -> None:
    lanes = trains(t)
    sees_errors(t)
    await data_path.activate(t)
    await counters(t, PortCounters)
    await t.request_ok(perf_clear(PortCounters, to_lid=LID, port=t.port_number))
    t.cable.inject_errors(1 << 40, range(lanes.rx.lanes))
    await outlast_recovery(t)
    t.cable.inject_errors(0, range(lanes.rx.lanes))
    await t.trained()
    await data_path.activate(t)
    expect_counts(t, await counters(t, PortCounters), link_downed=range(1, 2))
    await data_path.transfer_and_compare(t, [data_path.inbound(t)])


@test("traffic", Feature.LANES, Feature.USER_OUT)
async def no_packet_spoilt_on_the_lanes_is_delivered(t: TestContext) -> None:
    await data_path.activate(t)
    packet = data_path.inbound(t, 0).edit(psn=0)
    for fault, symbols in corrupted(t, packet):
        await t.send_corrupted(packet, symbols)
        t.expect(not t.delivered, link_rules.ACCEPTED, f"The user got a packet that had {fault}.")
        await data_path.transfer_and_compare(t, [data_path.inbound(t)])
        t.delivered.clear()


@test("traffic", Feature.LANES, Feature.USER_OUT)
async def the_shortest_packets_come_back_to_back(t: TestContext) -> None:
    await data_path.activate(t)
    # At 4x each is seven symbol times long, so they start at every place in a clock by turns.
    await data_path.transfer_and_compare(t, [data_path.inbound(t, 0, sl=n % 2) for n in range(300)])
