"""Stage `traffic`: credits, data VLs, and replies under load."""

import itertools
from collections.abc import Iterator
from functools import partial

from ibgold.check.link import rules as link_rules
from ibgold.check.sma import rules
from ibgold.check.sma.stimulus import fault_in
from ibgold.dut.features import Feature
from ibgold.endpoint.link.credits import LONGEST_UPDATE_GAP
from ibgold.mad.attributes import (
    NodeInfo,
    PortState,
    SLtoVLMappingTable,
)
from ibgold.mad.counters import ClassPortInfo, PortCounters
from ibgold.mad.packet import Packet
from ibgold.mad.requests import perf_get, subn_get
from ibgold.signals.stream import Frame
from ibgold.suite import corrupt
from ibgold.suite.context import LID, TestContext
from ibgold.suite.counters import clear, counters, exactly, expect_counts
from ibgold.suite.data_path import (
    activate,
    all_sent,
    data_out,
    inbound,
    mtu,
    outbound,
    payload_of,
    same_by_sl,
    send_in,
    shapes,
    transfer_and_compare,
    vl_of,
    vls,
)
from ibgold.suite.options import Option
from ibgold.suite.registry import test
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.headers import MANAGEMENT_VL, PERMISSIVE_LID
from ibgold.wire.link_packet import CREDIT_MODULUS, LinkPacket, Op, blocks


async def credit_is_offered(t: TestContext) -> None:
    def has_come() -> bool:
        return any((each.op, each.vl) == (Op.NORMAL, 0) for _, each in t.updates)

    if not await t.within(LONGEST_UPDATE_GAP, has_come):
        t.stop(link_rules.UPDATE, "The port is Active, and has sent no credit for VL0.")


def filling(t: TestContext, vl: int) -> Iterator[Packet]:
    """Packets that use a VL's credit to its last block, and then a few that must wait."""
    left = t.port.credit(vl)
    while left > 0:
        size = t.random.randint(1, min(left, blocks(mtu(t)), 24))
        yield inbound(t, payload_of(size), sl=vl)
        left -= size
    yield from (inbound(t, sl=vl) for _ in range(4))


def has_delivered(t: TestContext, count: int) -> bool:
    return len(t.delivered) >= count


async def is_not_delivered(t: TestContext, packet: bytes) -> None:
    t.send(packet)
    await t.settle()
    rule, drop = t.last_expectation.rule_if_reply, t.last_expectation.drop
    if rule and drop:
        fault = fault_in(Packet.of(packet), drop)
        t.expect(not t.delivered, rule, f"The user's port got a packet that had {fault}.")
    t.delivered.clear()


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
    await counts_start_from_zero(t)


async def counts_start_from_zero(t: TestContext) -> None:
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


@test("traffic", Feature.LRH)
async def long_packets_cross_on_every_vl(t: TestContext) -> None:
    """Every bit of PktLen is set in some packet, and each VL's credit counts pass 1024."""
    await activate(t)
    t.skip_unless(t.has(Feature.USER_IN) or t.has(Feature.USER_OUT), "it has no user's port")
    rng, last = t.random, vls(t)[-1]
    sizes = [rng.randrange(1 << bit, 2 << bit) for bit in range(4, mtu(t).bit_length() - 1)]
    shapes = [(size, sl) for size in sizes for sl in vls(t)[:4]]
    shapes += [(mtu(t) - rng.randrange(64), last) for _ in range(1024 // blocks(mtu(t)) + 1)]
    ins = [inbound(t, size, sl=sl) for size, sl in shapes]
    outs = [outbound(t, size, sl=sl) for size, sl in shapes] if t.has(Feature.USER_IN) else []
    await transfer_and_compare(t, ins, outs)


@test("traffic", Feature.LRH, Feature.LINK_PACKETS)
async def all_credit_comes_back(t: TestContext) -> None:
    """A VL that keeps a block of each packet of some size works for a while, and then stops."""
    await activate(t)
    await credit_is_offered(t)
    before = await settled_credit(t)
    most = blocks(mtu(t))
    sizes = [*(1 << bit for bit in range(most.bit_length())), t.random.randint(1, most - 1)]
    payloads = [min(payload_of(size), mtu(t)) for size in sizes] + [mtu(t)]
    await transfer_and_compare(t, [inbound(t, size, sl=vl) for size in payloads for vl in vls(t)])
    for vl, (old, new) in enumerate(zip(before, await settled_credit(t), strict=True)):
        message = (
            f"With an empty buffer, VL{vl} offered {old} blocks before the data, and {new} after."
        )
        t.expect(old == new, link_rules.CREDIT_COUNT, message)


async def settled_credit(t: TestContext) -> list[int]:
    """What each VL offers in its next link packet."""
    t.port.announce()
    await t.wait(600)
    t.updates.clear()
    if not await t.within(LONGEST_UPDATE_GAP, lambda: {*vls(t)} <= {it.vl for _, it in t.updates}):
        t.stop(link_rules.UPDATE, f"A VL had no link packet for {LONGEST_UPDATE_GAP} ns.")
    return [t.port.credit(vl) for vl in vls(t)]


@test("traffic", Feature.LRH, Feature.USER_OUT)
async def an_armed_port_takes_data(t: TestContext) -> None:
    """OpenSM activates the ports one at a time, so the peer may send first."""
    await t.learn()
    await t.set_p_keys(0xFFFF)
    await t.set_port(port_state=PortState.ARMED)
    t.send(inbound(t))
    message = "The port is Armed, and a packet for it never reached the user's port."
    harmless = "The sender's transport sends it again."
    t.expect(await t.until(lambda: t.delivered), link_rules.DATA, message, only_warn=harmless)


@test("traffic", Feature.LRH)
async def only_operational_vls_carry_data(t: TestContext) -> None:
    await t.activate(operational_vls=1)
    t.skip_unless(t.info.operational_vls == 1, "it does not store OperationalVLs")
    t.needs(Feature.USER_OUT)
    for vl in (1, 2, 4, 8):
        await is_not_delivered(t, inbound(t, vl=vl))
    await transfer_and_compare(t, ins=[inbound(t)])


@test("traffic", Feature.LRH, Feature.USER_IN, Option.SL_MAPPING)
async def an_sl_that_maps_to_no_vl_is_discarded(t: TestContext) -> None:
    """OpenSM shuts an SL by mapping it to VL15."""
    await activate(t)
    if t.has(Option.PMA):
        await clear(t, PortCounters)
    shut = t.random.sample(range(1, 16), 3)
    await t.set(SLtoVLMappingTable(vls=tuple(MANAGEMENT_VL * (sl in shut) for sl in range(16))))
    t.received.clear()
    t.send_from_user(*(outbound(t, 100, sl=sl)[:-TRAILER_SIZE] for sl in shut))
    await t.wait(600)
    for packet in (each for each in t.received if not each.mad):
        message = f"SL{packet[1] >> 4} maps to VL15, and a packet of it left on VL{packet.vl}."
        t.stop(link_rules.DATA_VL, message, packet)
    await transfer_and_compare(t, outs=[outbound(t)])
    if t.has(Option.PMA):
        expect_counts(t, await counters(t, PortCounters), xmit_discards=exactly(len(shut)))
        await clear(t, PortCounters, 1 << 6)
        expect_counts(t, await counters(t, PortCounters), xmit_discards=exactly(0))


@test("traffic", Feature.LRH, Feature.LINK_PACKETS)
async def data_crosses_again_after_a_restart(t: TestContext) -> None:
    t.port.ration()
    await activate(t)
    t.port.grant(0, 4)
    ins = [inbound(t, 200, sl=vl) for vl in vls(t)]
    await transfer_and_compare(t, ins, [outbound(t, 200)] if t.has(Feature.USER_IN) else [])
    t.received.clear()
    sizes = [t.random.randint(0, 256) for _ in range(6)] if t.has(Feature.USER_IN) else []
    stale = [outbound(t, size, sl=n % 2) for n, size in enumerate(sizes)]
    t.send_from_user(*(each[:-TRAILER_SIZE] for each in stale))  # they get no credit
    await t.wait(600)
    await t.try_port(port_state=PortState.DOWN)
    t.skip_unless(t.info.port_state == PortState.INIT, "it ignores a Set of PortState Down")
    t.tell("a Set took the link down")
    t.updates.clear()
    await counts_start_from_zero(t)
    for vl in vls(t):
        t.port.grant(vl, 255)
    await activate(t)
    await t.wait(600)  # a device may send what it still held, or discard it
    for packet in data_out(t):
        is_known = any(packet[1:-TRAILER_SIZE] == each[1:-TRAILER_SIZE] for each in stale)
        t.expect(is_known, link_rules.DATA, "After the restart, a packet left that was never sent.")
    outs = [outbound(t, size, sl=n % 2) for n, size in enumerate(sizes)]
    await transfer_and_compare(t, ins, outs)


@test("traffic", Feature.LRH, Feature.USER_OUT)
async def bad_data_never_reaches_the_user(t: TestContext) -> None:
    await t.learn()
    await t.set_port()
    corruptions = [
        corrupt.edited(dlid=LID + 1),
        corrupt.edited(dlid=PERMISSIVE_LID),
        corrupt.edited(vl=14),
        corrupt.edited(dest_qp=0),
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
            await is_not_delivered(t, corruption(inbound(t)))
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
    user_sink = t.backend.sinks[-1]
    for odd in (0, 1):  # the second round starts from other counts
        await transfer_and_compare(t, [inbound(t, sl=vl) for vl in vls(t)[: 2 * odd]])
        await t.wait(200)
        packets = [each for vl in vls(t)[:2] for each in filling(t, vl)]
        t.delivered.clear()
        user_sink.throttle(1)
        send_in(t, packets)
        await t.settle()
        user_sink.throttle(0)
        await all_sent(t)
        message = "Packets that were sent with credit never reached the user's port."
        await t.require(partial(has_delivered, t, len(packets)), link_rules.DATA, message)
        same_by_sl(t, [each[:-TRAILER_SIZE] for each in packets], t.delivered, "the user's port")
    limits = [each.fccl for _, each in t.updates if (each.op, each.vl) == (Op.NORMAL, 0)]
    for earlier, later in itertools.pairwise(limits):
        message = f"FCCL of VL0 fell from {earlier} to {later}, which takes back credit."
        t.expect(
            (later - earlier) % CREDIT_MODULUS <= CREDIT_MODULUS // 2,
            link_rules.CREDIT_COUNT,
            message,
        )


@test("traffic", Feature.LRH, Feature.LINK_PACKETS, Feature.USER_IN)
async def nothing_is_lost_while_credit_is_withheld(t: TestContext) -> None:
    """First many short packets fill the device's queue, and then long ones."""
    t.port.ration()
    await activate(t)

    async def grant_late(sl: int, outs: list[Packet]) -> None:
        await t.wait(300 + t.backend.clocks_for(sum(map(len, outs))))
        t.port.grant(vl_of(t, sl), sum(blocks(len(each)) for each in outs))

    for vl, (count, most) in itertools.product(vls(t)[:2], ((20, 40), (12, min(mtu(t), 2048)))):
        outs = [outbound(t, t.random.randint(most // 2, most), sl=vl) for _ in range(count)]
        await transfer_and_compare(t, outs=outs, meanwhile=partial(grant_late, vl, outs))


@test(
    "traffic",
    Feature.LRH,
    Feature.LINK_PACKETS,
    Feature.USER_IN,
    Feature.ACT_DEFER,
    Feature.LINK_UP,
)
async def data_waits_for_the_end_of_a_retrain(t: TestContext) -> None:
    t.skip_unless(t.backend.time_scale.training <= 100, "ActDefer is too short, as scaled")
    await activate(t)
    await transfer_and_compare(t, outs=[outbound(t)])
    t.received.clear()
    async with t.link_down():
        await t.wait(64)
        t.send_from_user(outbound(t)[:-TRAILER_SIZE])
        await t.wait(400)
        message = "A packet left while link_up was low, and is lost."
        harmless = "The sender's transport sends it again."
        t.expect(not data_out(t), link_rules.DATA, message, only_warn=harmless)
    await t.wait(400)
    await transfer_and_compare(t, outs=[outbound(t)])


@test("traffic", Feature.LRH, Feature.LINK_PACKETS, Feature.USER_IN)
async def link_packets_of_other_vls_give_no_credit(t: TestContext) -> None:
    """Until the manager has set OperationalVLs, a peer sends link packets for all its VLs."""
    t.port.ration()
    await t.learn()
    others = range(len(vls(t)), MANAGEMENT_VL)
    t.send(*(LinkPacket.build(op=Op.INIT, vl=vl, fccl=100) for vl in others))
    await activate(t)
    t.send_from_user(*(outbound(t, sl=vl)[:-TRAILER_SIZE] for vl in vls(t)[:2]))
    t.send(*(LinkPacket.build(vl=vl, fccl=100) for vl in others))
    await t.wait(600)
    for sl in vls(t)[:2]:
        t.port.grant(vl_of(t, sl), 1)
    message = "The device has credit, and does not send."
    await t.require(lambda: len(data_out(t)) >= len(vls(t)[:2]), link_rules.STALLED, message)


@test("traffic", Feature.LRH, Feature.LINK_PACKETS, Feature.USER_IN)
async def the_largest_credit_is_usable(t: TestContext) -> None:
    """An adapter with a large buffer offers 2048 blocks at once."""
    t.port.ration()
    await activate(t)
    t.port.grant(0, CREDIT_MODULUS // 2)
    t.send_from_user(outbound(t)[:-TRAILER_SIZE])
    message = "The device has 2048 blocks of credit, and does not send."
    await t.require(lambda: data_out(t), link_rules.STALLED, message)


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
        t.send(LinkPacket(generous[:-1] + bytes([generous[-1] ^ 1])))
        t.send(*(LinkPacket.build(op=op, fccl=100) for op in (2, 4, 8, 15)))
    await t.wait(1000)
    await t.get(NodeInfo)  # a stalled VL must not hold up an SMP
    t.port.grant(0, 1)
    await t.require(
        lambda: data_out(t), link_rules.STALLED, "The device has credit, and does not send."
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
