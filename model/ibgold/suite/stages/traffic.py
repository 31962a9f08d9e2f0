"""Stage `traffic`: credits, data VLs, counters, and replies under load."""

import itertools
from typing import TypeVar

from ibgold.check.link import rules as link_rules
from ibgold.check.sma import rules
from ibgold.dut.features import Feature
from ibgold.endpoint.link.credits import LONGEST_UPDATE_GAP
from ibgold.mad.attributes import (
    NodeInfo,
    PortState,
    VLArbitrationTable,
)
from ibgold.mad.counters import EXTENDED_COUNTERS, ClassPortInfo, PortCounters, PortCountersExtended
from ibgold.mad.packet import Packet
from ibgold.mad.requests import perf_clear, perf_get, subn_get
from ibgold.signals.stream import Frame
from ibgold.suite import corrupt
from ibgold.suite.context import LID, TestContext
from ibgold.suite.data_path import (
    activate,
    all_sent,
    data_out,
    inbound,
    mtu,
    outbound,
    same_by_sl,
    send_in,
    set_arbitration,
    shapes,
    transfer_and_compare,
    vls,
)
from ibgold.suite.options import Option
from ibgold.suite.registry import test
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.link_packet import CREDIT_MODULUS, LinkPacket, Op, blocks

C = TypeVar("C", PortCounters, PortCountersExtended)


async def counters(t: TestContext, kind: type[C]) -> C:
    t.expect_pma()
    return (await t.request_ok(perf_get(kind, to_lid=LID, port=t.port_number))).attribute(kind)


async def credit_is_offered(t: TestContext) -> None:
    def has_come() -> bool:
        return any((each.op, each.vl) == (Op.NORMAL, 0) for _, each in t.updates)

    if not await t.within(LONGEST_UPDATE_GAP, has_come):
        t.stop(link_rules.UPDATE, "The port is Active, and has sent no credit for VL0.")


async def packets_leave(t: TestContext, count: int, when: str) -> None:
    if not await t.until(lambda: len(data_out(t)) >= count):
        message = f"{len(data_out(t))} of {count} packets left, though {when}."
        t.stop(link_rules.STALLED, message)


def expect_counts(
    t: TestContext, counts: PortCounters | PortCountersExtended, **allowed: range
) -> None:
    for name, values in allowed.items():
        value, label = getattr(counts, name), counts.FIELDS[name].label
        words = f"{values[0]} to {values[-1]}" if len(values) > 1 else str(values[0])
        t.expect(value in values, rules.COUNTER, f"{label} is {value}, and should be {words}.")


@test("traffic", Feature.LRH, Feature.LINK_PACKETS)
async def every_vl_is_updated_in_time(t: TestContext) -> None:
    await activate(t)
    start = t.now()
    if t.has(Feature.USER_IN):  # one VL is kept busy, and the others idle
        t.send_from_user(*(outbound(t, mtu(t))[:-TRAILER_SIZE] for _ in range(8)))
    await t.within(LONGEST_UPDATE_GAP + 20_000)
    for vl in vls(t):
        times = [start, *(at for at, each in t.updates if each.vl == vl and at > start), t.now()]
        gap = max(later - earlier for earlier, later in itertools.pairwise(times))
        t.expect(
            gap <= LONGEST_UPDATE_GAP, link_rules.UPDATE, f"VL{vl} had no link packet for {gap} ns."
        )


@test("traffic", Feature.LRH, Feature.LINK_PACKETS)
async def link_packets_start_from_zero(t: TestContext) -> None:
    await t.learn()
    t.expect(
        await t.within(LONGEST_UPDATE_GAP, lambda: t.updates),
        link_rules.UPDATE,
        "No link packet came in Init.",
    )
    for _, each in t.updates:
        is_fresh = (each.op, each.fctbs) == (Op.INIT, 0) and each.fccl <= CREDIT_MODULUS // 2
        t.expect(
            is_fresh,
            link_rules.CREDIT_COUNT,
            f"In Init it sent Op {each.op}, FCTBS {each.fctbs} and FCCL {each.fccl}.",
        )


@test("traffic", Feature.LRH, Feature.USER_OUT)
async def data_of_every_length_comes_in(t: TestContext) -> None:
    await activate(t)
    await transfer_and_compare(
        t, ins=[inbound(t, *shape, sl=shape[0] % 16) for shape in [*shapes(), (mtu(t), None)]]
    )


@test("traffic", Feature.LRH, Feature.USER_IN)
async def data_of_every_length_goes_out(t: TestContext) -> None:
    await activate(t)
    await transfer_and_compare(
        t, outs=[outbound(t, *shape, sl=shape[0] % 16) for shape in [*shapes(), (mtu(t), None)]]
    )


@test("traffic", Feature.LRH, Feature.USER_OUT)
async def bad_data_never_reaches_the_user(t: TestContext) -> None:
    await t.learn()
    await t.set_port()
    corruptions = [
        corrupt.edited(dlid=LID + 1),
        corrupt.edited(vl=14),
        corrupt.edited(p_key=0x8BAD),
    ]
    if t.has(Feature.CRCS):
        corruptions += [
            corrupt.flipped(-1),
            corrupt.flipped(24, new_vcrc=True),
            corrupt.edited(pkt_len=9),
        ]
    for state, faulty in ((PortState.INIT, [bytes]), (PortState.ACTIVE, corruptions)):
        if state == PortState.ACTIVE:
            await t.activate()
        for corruption in faulty:
            t.send(corruption(inbound(t)))
            await t.settle()
            rule, drop = t.last_expectation.rule_if_reply, t.last_expectation.drop
            if rule and drop:
                t.expect(not t.delivered, rule, f"The user got a packet in which {drop.value}.")
            t.delivered.clear()
    await transfer_and_compare(t, ins=[inbound(t)])


@test("traffic", Feature.LRH, Feature.LINK_PACKETS)
async def credits_wrap_in_both_directions(t: TestContext) -> None:
    await activate(t)
    count = CREDIT_MODULUS // blocks(mtu(t)) + 8
    outs = [outbound(t, mtu(t)) for _ in range(count)] if t.has(Feature.USER_IN) else []
    await transfer_and_compare(t, [inbound(t, mtu(t)) for _ in range(count)], outs)


@test("traffic", Feature.LRH, Feature.LINK_PACKETS, Feature.USER_OUT, Feature.USER_READY)
async def the_credit_offered_can_all_be_used(t: TestContext) -> None:
    await activate(t)
    await credit_is_offered(t)
    window = max(each.fccl for _, each in t.updates if each.vl == 0)
    packets = [inbound(t, 228) for _ in range(min(window, CREDIT_MODULUS // 2) // 4 + 8)]
    user_sink = t.backend.sinks[-1]
    user_sink.throttle(1)
    send_in(t, packets)
    await t.settle()
    user_sink.throttle(0)
    await all_sent(t)
    message = "Packets that were sent with credit never reached the user's port."
    await t.require(lambda: len(t.delivered) >= len(packets), link_rules.DATA, message)
    same_by_sl(t, [packet[:-TRAILER_SIZE] for packet in packets], t.delivered, "the user's port")


@test("traffic", Feature.LRH, Feature.LINK_PACKETS, Feature.CRCS)
async def credit_for_lost_packets_comes_back(t: TestContext) -> None:
    await activate(t)
    t.corrupt_in = lambda frame: (
        frame if frame.link_packet else Frame(corrupt.flipped(30)(Packet(frame.data)))
    )
    await credit_is_offered(t)
    window = min(max(each.fccl for _, each in t.updates), CREDIT_MODULUS // 2)
    send_in(t, [inbound(t, mtu(t)) for _ in range(window // blocks(mtu(t)) + 2)])
    await all_sent(t)


@test("traffic", Feature.LRH, Feature.LINK_PACKETS)
async def a_packet_waits_for_its_last_block_of_credit(t: TestContext) -> None:
    t.port.ration()
    await activate(t)
    if t.has(Feature.USER_IN):
        t.send_from_user(outbound(t, 256)[:-TRAILER_SIZE])
    else:
        t.needs(Option.PMA)
        t.send(t.with_tid_and_key(perf_get(ClassPortInfo, to_lid=LID, port=t.port_number)))
    t.port.grant(0, 4)
    await t.wait(600)
    if t.has(Feature.CRCS):
        generous = LinkPacket.build(fccl=100)
        t.send(
            LinkPacket(generous[:-1] + bytes([generous[-1] ^ 1])), LinkPacket.build(op=2, fccl=100)
        )
    await t.wait(1000)
    await t.get(NodeInfo)  # a stalled VL must not hold up an SMP
    t.port.grant(0, 1)
    await t.require(
        lambda: data_out(t), link_rules.STALLED, "The device has credit, and does not send."
    )


@test(
    "traffic",
    Feature.LRH,
    Feature.LINK_PACKETS,
    Feature.USER_IN,
    Feature.TX_READY,
    Option.ARBITRATION,
    Option.SL_MAPPING,
)
async def the_high_table_goes_first_and_weight_0_never(t: TestContext) -> None:
    t.port.ration()
    await activate(t)
    t.skip_unless(
        len(vls(t)) > 1 and t.info.vl_arbitration_high_cap, "it needs two VLs and both tables"
    )
    await t.set_port(vl_high_limit=255)
    await set_arbitration(t, VLArbitrationTable.HIGH, 1 << 8 | 200)
    await set_arbitration(t, VLArbitrationTable.LOW, 0)
    t.port.grant(0, 1)
    t.send_from_user(*(outbound(t, sl=sl)[:-TRAILER_SIZE] for sl in (0, 1, 1, 1)))
    await t.wait(1000)
    t.expect(not data_out(t), link_rules.DATA_VL, "VL0 has weight 0, and was served.")
    t.port.grant(1, 3)
    await packets_leave(t, 3, "VL1 has credit, and is in the high-priority table")

    # A stalled reply holds the cable while both VLs get their credit.
    await set_arbitration(t, VLArbitrationTable.LOW, 200)
    await packets_leave(t, 4, "VL0 now has credit and a weight")
    t.received.clear()
    t.send_from_user(*(outbound(t, sl=sl)[:-TRAILER_SIZE] for sl in (0, 0, 0, 0, 1, 1)))
    t.sink.throttle(1)
    t.send(t.with_tid_and_key(subn_get(NodeInfo)))
    await t.wait(600)
    t.port.grant(1, 2)
    t.port.grant(0, 4)
    await t.wait(600)
    t.sink.throttle(0)
    await packets_leave(t, 6, "both VLs have credit and a weight")
    order = [each.vl for each in data_out(t)]
    t.expect(
        order[-2:] == [0, 0],
        link_rules.DATA_VL,
        f"VL1 is of high priority, and the order was {order}.",
    )


@test("traffic", Feature.LRH)
async def an_smp_is_answered_in_time_under_load(t: TestContext) -> None:
    await activate(t)
    count = 8 * 4096 // mtu(t)
    if t.has(Feature.LINK_PACKETS):
        send_in(t, [inbound(t, mtu(t)) for _ in range(count)])
    else:
        t.needs(Feature.USER_IN)  # without either, there would be no load
    if t.has(Feature.USER_IN):
        t.send_from_user(*(outbound(t, mtu(t))[:-TRAILER_SIZE] for _ in range(count)))
    for _ in range(4):
        await t.wait(300)
        t.received.clear()
        t.send(t.with_tid_and_key(subn_get(NodeInfo)))
        message = "No reply came to Get(NodeInfo) while data was crossing."
        await t.require(lambda: len(t.received) > len(data_out(t)), rules.NO_REPLY, message)
    await all_sent(t)


@test("traffic", Feature.LRH, Feature.CRCS, Feature.PACKET_END, Option.PMA)
async def errors_are_counted_and_cleared(t: TestContext) -> None:
    await activate(t)
    await counters(t, PortCounters)
    await t.request_ok(perf_clear(PortCounters, to_lid=LID, port=t.port_number))
    corruptions = [
        *corrupt.BAD_VCRC[:1],
        *corrupt.BAD_ICRC[:1],
        *corrupt.BAD_LENGTH[:1],
        *corrupt.BAD_VERSION[:1],
    ]
    await t.drops(
        *(corruption(t.with_tid_and_key(subn_get(NodeInfo))) for corruption in corruptions)
    )
    bad_ends = 2 * t.has(Feature.BAD_END)
    await t.drops(*[inbound(t)] * bad_ends, bad=True)
    remote = range(bad_ends, bad_ends + 1)
    expect_counts(
        t,
        await counters(t, PortCounters),
        rcv_errors=range(4, 5),
        rcv_remote_physical_errors=remote,
    )
    await t.request_ok(
        perf_clear(PortCounters, to_lid=LID, port=t.port_number, counter_select=1 << 3)
    )
    expect_counts(
        t, await counters(t, PortCounters), rcv_errors=range(1), rcv_remote_physical_errors=remote
    )


@test("traffic", Feature.LRH, Option.PMA)
async def packets_and_words_are_counted(t: TestContext) -> None:
    await activate(t)
    t.expect_pma()
    info = (await t.request_ok(perf_get(ClassPortInfo, to_lid=LID, port=t.port_number))).attribute(
        ClassPortInfo
    )
    for kind in (PortCounters, PortCountersExtended)[
        : 1 + bool(info.capability_mask & EXTENDED_COUNTERS)
    ]:
        await t.request_ok(perf_clear(kind, to_lid=LID, port=t.port_number))
        await transfer_and_compare(t, ins=[inbound(t, 200) for _ in range(20)])
        for _ in range(5):
            await t.get(NodeInfo)
        counts = (await t.request_ok(perf_get(kind, to_lid=LID, port=t.port_number))).attribute(
            kind
        )
        # The query, the Set and their replies may or may not be in the counts.
        words = 20 * 56 + 5 * 72
        expect_counts(
            t,
            counts,  # type: ignore[arg-type]
            rcv_pkts=range(25, 28),
            rcv_data=range(words, words + 2 * 72 + 1),
            xmit_pkts=range(5, 8),
            xmit_data=range(5 * 72, 7 * 72 + 1),
        )
