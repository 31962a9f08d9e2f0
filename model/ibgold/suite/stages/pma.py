"""Stage `traffic`: the Performance Management Agent, and its counters."""

import itertools
from typing import Any

from ibgold.check.sma import rules
from ibgold.dut.features import Feature
from ibgold.endpoint.link.attributes import VIOLATION_COUNTERS
from ibgold.mad.attributes import (
    NodeInfo,
    PortInfo,
    PortState,
)
from ibgold.mad.counters import EXTENDED_COUNTERS, ClassPortInfo, PortCounters, PortCountersExtended
from ibgold.mad.datagram import BASE_VERSION, PERF_CLASS_VERSION, Method, PerfMAD, Status
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SM_LID, perf_get, subn_get
from ibgold.suite import corrupt
from ibgold.suite.context import LID, TestContext, is_ok
from ibgold.suite.counters import clear, counters, exactly, expect_counts
from ibgold.suite.data_path import (
    activate,
    all_sent,
    inbound,
    mtu,
    outbound,
    send_in,
    transfer_and_compare,
)
from ibgold.suite.options import Option
from ibgold.suite.patterns import complementary
from ibgold.suite.registry import test
from ibgold.suite.stages.link_state import brief_retrain, lose_link_while_armed
from ibgold.suite.stages.protect import query
from ibgold.wire.headers import BTH, DETH, GRH, LRH, MULTICAST_LIDS, UD_SEND_ONLY

_MAD_WORDS = 72
_ALL_PORTS = 0xFF  # as PortSelect
_FIRST_TRAFFIC_BIT = 12  # in the CounterSelect of PortCounters
_ERRORS = (
    *("symbol_errors", "link_error_recoveries", "link_downed", "rcv_errors", "vl15_dropped"),
    *("rcv_remote_physical_errors", "xmit_discards"),
)


async def kinds_of_counters(t: TestContext) -> list[type[Any]]:
    t.expect_pma()
    reply = await t.request_ok(perf_get(ClassPortInfo, to_lid=LID, port=t.port_number))
    has_extended = reply.attribute(ClassPortInfo).capability_mask & EXTENDED_COUNTERS
    return [PortCounters, PortCountersExtended] if has_extended else [PortCounters]


@test("traffic", Feature.LRH, Option.PMA)
async def the_pma_answers_whoever_asks(t: TestContext) -> None:
    await activate(t)
    t.expect_pma()
    senders = complementary(t.random, slid=16, sl=4, tid=64)
    for kind, sender in itertools.product((ClassPortInfo, PortCounters), senders):
        reply = await t.request_ok(perf_get(kind, to_lid=LID, port=t.port_number), **sender)
        harmless = "Linux accepts the reply with any value here."
        t.expect_field(reply, LRH, "sl", [sender["sl"]], rules.ECHO, only_warn=harmless)
        wanted = {"port_select": t.port_number}
        if kind is ClassPortInfo:
            wanted = {"base_version": BASE_VERSION, "class_version": PERF_CLASS_VERSION}
        for name, value in wanted.items():
            t.expect_field(reply, kind, name, [value], rules.ECHO, only_warn=harmless)
    t.send(*(t.with_tid_and_key(query(t)) for _ in range(8)))
    t.tell("8 requests came with no gap between them")
    await counters(t, PortCounters)


@test("traffic", Feature.LRH, Option.PMA)
async def the_pma_refuses_what_it_does_not_serve(t: TestContext) -> None:
    await activate(t)
    await t.request_ok(query(t))
    near = (t.port_number ^ 1 << bit for bit in range(8))
    absent_ports = [each for each in near if t.node.num_ports < each < _ALL_PORTS]
    for name, value, status in (
        ("class_version", 2, Status.BAD_VERSION),
        ("method", 0x10, Status.UNSUPPORTED_METHOD),
        *(
            ("attribute_id", PortCounters.ID | 1 << bit, Status.UNSUPPORTED_ATTRIBUTE)
            for bit in range(8, 15)
        ),
        ("attribute_modifier", 1 << t.random.randrange(32), Status.INVALID_FIELD),
        *(("port_select", port, Status.INVALID_FIELD) for port in absent_ports),
    ):
        if reply := await t.send_request(query(t), **{name: value}):
            field = (PerfMAD.FIELDS | PortCounters.FIELDS)[name]
            more = f"The request had {field.label} {field.text(value)}."
            t.expect_field(reply, PerfMAD, "status", [status], rules.LENIENT, more)
    for name, value in (
        *(("method", each) for each in (Method.GET_RESP, Method.TRAP_REPRESS)),
        *(("base_version", 2), ("mgmt_class", 0x24), ("dest_qp", 0x42)),
    ):
        reply, field = (
            await t.send_request(query(t), **{name: value}),
            (PerfMAD.FIELDS | BTH.FIELDS)[name],
        )
        # Linux refuses a Get of a class that no agent serves, and that is no answer of the PMA.
        message = f"{reply} answers a packet that had {field.label} {field.text(value)}."
        t.expect(
            not is_ok(reply) if name == "mgmt_class" else not reply, rules.ANSWERED, message, reply
        )
    await counters(t, PortCounters)


@test("traffic", Feature.LRH, Option.PMA)
async def a_clean_bring_up_counts_no_error(t: TestContext) -> None:
    await activate(t)
    reply = await t.request_ok(subn_get(PortInfo))
    for name in VIOLATION_COUNTERS:
        t.expect_field(reply, PortInfo, name, [0], rules.COUNTER, "No key was wrong.")
    if not t.has(Feature.LANES):  # training may cut a packet short
        expect_counts(t, await counters(t, PortCounters), rcv_errors=exactly(0))


@test("traffic", Feature.LRH, Feature.CRCS, Feature.PACKET_END, Option.PMA)
async def errors_are_counted_and_cleared(t: TestContext) -> None:
    await activate(t)
    await counters(t, PortCounters)
    await clear(t, PortCounters)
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
    remote = exactly(bad_ends)
    expect_counts(
        t,
        await counters(t, PortCounters),
        rcv_errors=exactly(4),
        rcv_remote_physical_errors=remote,
    )
    await clear(t, PortCounters, 1 << 3)
    expect_counts(
        t, await counters(t, PortCounters), rcv_errors=exactly(0), rcv_remote_physical_errors=remote
    )


@test("traffic", Feature.LRH, Feature.CRCS, Option.PMA)
async def many_errors_are_counted(t: TestContext) -> None:
    """The two totals set each of a counter's low eight bits."""
    await activate(t)
    await clear(t, PortCounters)
    short, has_ebp = inbound(t), t.has(Feature.BAD_END)
    for total in (0x55, 0xAA):
        for _ in range(0x55):
            t.send(corrupt.flipped(-1)(short))
            t.send(*[short] * has_ebp, bad=True)
        t.port.announce()  # its FCTBS gives back the credit of these packets
        await t.wait(600)
        remote = exactly(total * has_ebp)
        counts = await counters(t, PortCounters)
        expect_counts(t, counts, rcv_errors=exactly(total), rcv_remote_physical_errors=remote)
    await clear(t, PortCounters, 1 << 4)
    expect_counts(t, await counters(t, PortCounters), rcv_remote_physical_errors=exactly(0))


@test("traffic", Feature.LRH, Feature.ACT_DEFER, Feature.LINK_UP, Option.PMA)
async def retrains_and_lost_links_are_counted(t: TestContext) -> None:
    await t.learn()
    await t.set_port(port_state=PortState.ARMED)
    await lose_link_while_armed(t)
    await activate(t)
    expect_counts(t, await counters(t, PortCounters), link_downed=range(1, 256))
    await clear(t, PortCounters)
    for _ in range(3):
        await brief_retrain(t)
    counts = await counters(t, PortCounters)
    expect_counts(t, counts, link_error_recoveries=exactly(3), link_downed=exactly(0))
    await clear(t, PortCounters, 1 << 1)
    expect_counts(t, await counters(t, PortCounters), link_error_recoveries=exactly(0))


@test("traffic", Feature.LRH, Option.PMA)
async def packets_and_words_are_counted(t: TestContext) -> None:
    await activate(t)
    rng = t.random
    for kind in await kinds_of_counters(t):
        await clear(t, kind)
        ins = [inbound(t, rng.randint(0, 256)) for _ in range(19)] + [inbound(t, mtu(t))]
        outs = [outbound(t, size) for size in (*rng.sample(range(256), 6), mtu(t))]
        outs = outs if t.has(Feature.USER_IN) else []
        for at in range(min(len(outs), 3)):
            outs[at] = outs[at].edit(dlid=rng.choice(MULTICAST_LIDS))
        await transfer_and_compare(t, ins, outs)
        for _ in range(5):
            await t.get(NodeInfo)
        counts = await counters(t, kind)
        expect_traffic(t, counts, "rcv", ins)
        expect_traffic(t, counts, "xmit", outs)
        if kind is PortCounters:
            expect_counts(t, counts, **dict.fromkeys(_ERRORS, exactly(0)))


def expect_traffic(
    t: TestContext, counts: PortCounters | PortCountersExtended, way: str, data: list[Packet]
) -> None:
    """Five SMPs are in the counts. The query, the Set and their replies may be."""
    packets, words = len(data) + 5, sum(len(each) // 4 for each in data) + 5 * _MAD_WORDS
    allowed = {
        f"{way}_pkts": range(packets, packets + 3),
        f"{way}_data": range(words, words + 2 * _MAD_WORDS + 1, _MAD_WORDS),
    }
    if isinstance(counts, PortCountersExtended):
        multicast = sum(LRH.unpack(each).dlid in MULTICAST_LIDS for each in data)
        allowed[f"multicast_{way}_pkts"] = exactly(multicast)
        allowed[f"unicast_{way}_pkts"] = range(packets - multicast, packets - multicast + 3)
    expect_counts(t, counts, **allowed)


@test("traffic", Feature.LRH, Feature.USER_OUT, Option.PMA)
async def multicasts_are_counted_apart(t: TestContext) -> None:
    await activate(t)
    t.skip_unless(PortCountersExtended in await kinds_of_counters(t), "it has no extended counters")
    await clear(t, PortCountersExtended)
    header = BTH(opcode=UD_SEND_ONLY, dest_qp=0xFF_FFFF)
    dlids = MULTICAST_LIDS[0], MULTICAST_LIDS[-1], t.random.choice(MULTICAST_LIDS)
    send_in(
        t,
        [
            Packet.build(LRH(dlid=dlid, slid=SM_LID), header, grh=GRH(), deth=DETH())
            for dlid in dlids
        ],
    )
    await all_sent(t)
    await t.wait(600)
    t.skip_unless(t.delivered, "it takes no multicast packets")
    counts = await counters(t, PortCountersExtended)
    expect_counts(t, counts, multicast_rcv_pkts=exactly(len(dlids)), unicast_rcv_pkts=range(3))


@test("traffic", Feature.LRH, Option.PMA)
async def counter_select_clears_only_what_it_names(t: TestContext) -> None:
    await activate(t)
    for kind in await kinds_of_counters(t):
        first = _FIRST_TRAFFIC_BIT if kind is PortCounters else 0
        names = [name for name in kind.FIELDS if "select" not in name][first:16][:6]
        for bit, name in enumerate(names, start=first):
            for _ in range(2):
                await t.get(NodeInfo)
            before = await counters(t, kind)
            await clear(t, kind, 1 << bit)
            after = await counters(t, kind)
            allowed = {each: range(getattr(before, each), 1 << 32) for each in names}
            allowed[name] = range(2 * (_MAD_WORDS if "data" in name else 1) + 1)
            expect_counts(t, after, **allowed)
