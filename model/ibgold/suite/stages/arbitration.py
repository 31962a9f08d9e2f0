"""Stage `traffic`: the order in which the data VLs take the cable.

The bench holds the cable with a stalled reply while the packets and their credit arrive, so the
arbiter starts with a choice on every VL.
"""

import itertools
from collections.abc import Sequence

from ibgold.check.link import rules as link_rules
from ibgold.dut.features import Feature
from ibgold.mad.attributes import (
    NodeInfo,
    VLArbitrationTable,
)
from ibgold.mad.requests import subn_get
from ibgold.report.words import count as count_of
from ibgold.suite.context import TestContext
from ibgold.suite.data_path import (
    activate,
    data_out,
    mtu,
    outbound,
    payload_of,
    set_arbitration,
    vls,
)
from ibgold.suite.options import Option
from ibgold.suite.registry import test
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.link_packet import BLOCK_SIZE

_NEEDS = (
    *(Feature.LRH, Feature.LINK_PACKETS, Feature.USER_IN, Feature.TX_READY),
    *(Option.ARBITRATION, Option.SL_MAPPING),
)
_ONE_SOURCE = "The rule has one source, and only the share of bandwidth is affected."
_MOST_ENTRIES = 8


async def packets_leave(t: TestContext, count: int, when: str) -> None:
    if not await t.until(lambda: len(data_out(t)) >= count):
        message = f"{len(data_out(t))} of {count} packets left, though {when}."
        t.stop(link_rules.STALLED, message)


async def activate_two_vls(t: TestContext) -> None:
    t.port.ration()
    await activate(t)
    t.skip_unless(
        len(vls(t)) > 1 and t.info.vl_arbitration_high_cap, "it needs two VLs and both tables"
    )


def tables_of(t: TestContext) -> list[tuple[str, int, int, int]]:
    """Each table's name, its block, the other table's block, and its number of entries."""
    low, high = VLArbitrationTable.LOW, VLArbitrationTable.HIGH
    return [
        ("low", low, high, t.info.vl_arbitration_low_cap),
        ("high", high, low, t.info.vl_arbitration_high_cap),
    ]


async def order_of(t: TestContext, sls: Sequence[int], size: int) -> list[int]:
    """The VLs on which packets leave, of `size` blocks each, when all can go at once."""
    t.received.clear()
    payload = payload_of(size)
    t.send_from_user(*(outbound(t, payload, sl=sl)[:-TRAILER_SIZE] for sl in sls))
    t.sink.throttle(1)
    t.send(t.with_tid_and_key(subn_get(NodeInfo)))
    await t.wait(600 + (clocks := t.backend.clocks_for(len(sls) * BLOCK_SIZE * size)))
    # The user's port may be narrower than the cable's, or on a slower clock.
    holds_all = await t.within(
        8 * clocks * t.backend.clock_ns, lambda: all(source.idle for source in t.backend.sources)
    )
    for vl in (1, 0):
        t.port.grant(vl, size * sls.count(vl))
    await t.wait(600)
    t.sink.throttle(0)
    await packets_leave(t, len(sls), "both VLs have credit and a weight")
    t.skip_unless(holds_all, f"it cannot hold {len(sls)} packets of {payload} bytes for its VLs")
    return [each.vl for each in data_out(t)]


def while_both_wait(order: list[int]) -> list[int]:
    """The start of the order, for as long as the arbiter had a choice."""
    return order[: min(len(order) - order[::-1].index(vl) for vl in (0, 1))]


def is_round_robin(order: list[int], turns: list[tuple[int, int]]) -> bool:
    """`turns` has a VL and a number of packets for each entry. The order may start anywhere."""
    cycle = [vl for vl, packets in turns for _ in range(packets)]
    return any(
        all(vl == cycle[(start + at) % len(cycle)] for at, vl in enumerate(order))
        for start in range(len(cycle))
    )


@test("traffic", *_NEEDS)
async def the_high_table_goes_first_and_weight_0_never(t: TestContext) -> None:
    await activate_two_vls(t)
    await t.set_port(vl_high_limit=255)
    await set_arbitration(t, VLArbitrationTable.HIGH, 1 << 8 | 200)
    await set_arbitration(t, VLArbitrationTable.LOW, 0)
    t.port.grant(0, 1)
    t.send_from_user(*(outbound(t, sl=sl)[:-TRAILER_SIZE] for sl in (0, 1, 1, 1)))
    await t.wait(1000)
    t.expect(not data_out(t), link_rules.DATA_VL, "VL0 has weight 0, and was served.")
    t.port.grant(1, 3)
    await packets_leave(t, 3, "VL1 has credit, and is in the high-priority table")

    await set_arbitration(t, VLArbitrationTable.LOW, 200)
    await packets_leave(t, 4, "VL0 now has credit and a weight")
    order = await order_of(t, (0, 0, 0, 0, 1, 1), size=1)
    t.expect(
        order[-2:] == [0, 0],
        link_rules.DATA_VL,
        f"VL1 is of high priority, and the order was {order}.",
    )


@test("traffic", *_NEEDS)
async def each_entry_gets_the_share_of_its_weight(t: TestContext) -> None:
    await activate_two_vls(t)
    await t.set_port(vl_high_limit=255)
    rng = t.random
    for (name, table, other, cap), size in itertools.product(tables_of(t), (1, 3, 9)):
        if cap < 2 or payload_of(size) > mtu(t):
            continue
        # The VLs take turns, and some entries between them have weight 0.
        count = min(cap, _MOST_ENTRIES)
        turns = [(rng.getrandbits(1), 0) for _ in range(count)]
        used = sorted(rng.sample(range(count), min(count, size + 3) // 2 * 2))
        for number, place in enumerate(used):
            turns[place] = (number + size) % 2, rng.randint(1, 3)
        await set_arbitration(t, other)
        await set_arbitration(t, table, *(vl << 8 | size * packets for vl, packets in turns))
        order = while_both_wait(await order_of(t, (0, 1) * 10, size))
        entries = ", ".join(f"VL{vl} {size * packets}" for vl, packets in turns)
        message = (
            f"The {name}-priority table has the weights {entries}. "
            f"Packets of {count_of(size, 'block')} left on the VLs {order}."
        )
        t.expect(is_round_robin(order, turns), link_rules.DATA_VL, message, only_warn=_ONE_SOURCE)


@test("traffic", *_NEEDS)
async def the_least_weight_counts_in_every_entry(t: TestContext) -> None:
    await activate_two_vls(t)
    await t.set_port(vl_high_limit=255)
    for name, table, other, cap in tables_of(t):
        await set_arbitration(t, other)
        for place in range(min(cap, _MOST_ENTRIES)):
            await set_arbitration(t, table, *[0] * place, 1 << 8 | 1)
            t.received.clear()
            t.port.grant(1, 1)
            t.send_from_user(outbound(t, sl=1)[:-TRAILER_SIZE])
            when = f"VL1 has credit, and weight 1 in entry {place} of the {name}-priority table"
            await packets_leave(t, 1, when)


@test("traffic", *_NEEDS)
async def the_high_limit_lets_the_low_table_in(t: TestContext) -> None:
    await activate_two_vls(t)
    await set_arbitration(t, VLArbitrationTable.HIGH, 1 << 8 | 255)
    await set_arbitration(t, VLArbitrationTable.LOW, 1)
    # A limit of 0 allows one packet, and a limit of 1 about 4096 bytes.
    for limit, size, allowed in ((0, 1, [1]), (1, 16, [4, 5])):
        if BLOCK_SIZE * size > mtu(t):
            continue
        await t.set_port(vl_high_limit=limit)
        await order_of(t, (0,), size=1)  # this starts the count of high-priority bytes afresh
        order = await order_of(t, (0,) * 3 + (1,) * 7, size)
        runs = [len(list(run)) for vl, run in itertools.groupby(while_both_wait(order)) if vl]
        is_right = runs and runs[0] in allowed and max(runs) <= allowed[-1]
        message = (
            f"VLHighLimit is {limit}, and VL1 is of high priority. "
            f"Packets of {count_of(size, 'block')} left on the VLs {order}."
        )
        t.expect(is_right, link_rules.DATA_VL, message, only_warn=_ONE_SOURCE)
