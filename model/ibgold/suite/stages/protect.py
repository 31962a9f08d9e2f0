"""Stage `protect`: M_Key, P_Key and Q_Key."""

from ibgold.check.sma import rules
from ibgold.dut.features import Feature
from ibgold.endpoint.keys import FULL_MEMBER
from ibgold.mad.attributes import NodeInfo, PKeyTable, PortInfo
from ibgold.mad.counters import PortCounters
from ibgold.mad.packet import GSI_Q_KEY, Packet
from ibgold.mad.requests import perf_get, subn_get, subn_set
from ibgold.suite.context import KEY, LID, TestContext
from ibgold.suite.options import Option
from ibgold.suite.patterns import complementary
from ibgold.suite.registry import test
from ibgold.wire.headers import BTH

_MOST_P_KEYS = 16


def query(t: TestContext) -> Packet:
    """A packet for QP1, whose reply shows that its keys were accepted."""
    return perf_get(PortCounters, to_lid=LID, port=t.port_number)


async def set_with_wrong_m_key(t: TestContext, wrong_key: int = 0) -> None:
    await t.send_request(subn_set(t.port_info_with(gid_prefix=0xBAD)), m_key=wrong_key)


async def lease_of_two_seconds(t: TestContext, level: int) -> int:
    """Returns a second in ns, as scaled."""
    second = 1_000_000_000 // t.backend.time_scale.management
    reason = f"a second is {second / t.backend.clock_ns:,.0f} clocks; give the device a time_scale"
    t.skip_unless(2.5 * second <= t.backend.longest_wait, reason)
    t.skip_unless(
        second >= 40 * t.scoreboard.conversation.latency, "a second is too short, as scaled"
    )
    await t.set_port(m_key=KEY, m_key_protect_bits=level, m_key_lease_period=2)
    return second


@test("protect", Option.M_KEY)
async def m_key_protects_at_each_level(t: TestContext) -> None:
    await t.learn()
    for level in range(4):
        await t.set_port(m_key=KEY, m_key_protect_bits=level)
        for kind in (PortInfo, NodeInfo):
            await t.send_request(subn_get(kind), m_key=0)
        await set_with_wrong_m_key(t)
        await t.get(PortInfo)
    await t.set_port(m_key=0)
    await t.request_ok(subn_set(t.port_info_with()), m_key=KEY)


@test("protect", Option.M_KEY)
async def every_bit_of_the_m_key_counts(t: TestContext) -> None:
    await t.learn()
    for key, bits in ((KEY, range(64)), (1 << 63, [63]), (1, [0])):
        await t.set_port(m_key=key, m_key_protect_bits=0)
        for bit in bits:
            await set_with_wrong_m_key(t, key ^ 1 << bit)
        await t.get(PortInfo)


@test("protect", Option.M_KEY)
async def the_m_key_and_its_lease_read_back(t: TestContext) -> None:
    await t.learn()
    for fields in complementary(t.random, m_key=64, m_key_lease_period=16, m_key_protect_bits=2):
        await t.set_port(**fields)
        await t.get(PortInfo)


@test("protect", Option.M_KEY, Option.PARTITIONS)
async def m_key_guards_the_tables_too(t: TestContext) -> None:
    await t.learn()
    await t.set_p_keys(0xFFFF)
    await t.set_port(m_key=KEY)
    await t.send_request(subn_set(PKeyTable(p_keys=(0x8BAD,))), m_key=0)
    await t.get(PKeyTable)


@test("protect", Option.M_KEY)
async def m_key_violations_are_counted_and_cleared(t: TestContext) -> None:
    await t.learn()
    await t.set_port(m_key=KEY)
    for _ in range(2):
        await set_with_wrong_m_key(t)
        await set_with_wrong_m_key(t)
        await t.get(PortInfo)
        await t.set_port(m_key_violations=0)


@test("protect", Option.M_KEY, Feature.TIMERS)
async def the_lease_runs_out_whatever_wrong_keys_come(t: TestContext) -> None:
    await t.learn()
    second = await lease_of_two_seconds(t, level=1)
    start = t.now()
    await set_with_wrong_m_key(t)
    for seconds in (1.2, 1.6, 2.4):
        await t.within(start + int(seconds * second) - t.now())
        await t.request_ok(subn_get(PortInfo), m_key=0)
        if seconds < 1.5:
            await set_with_wrong_m_key(t)


@test("protect", Option.M_KEY, Feature.TIMERS)
async def the_right_key_stops_the_lease(t: TestContext) -> None:
    await t.learn()
    second = await lease_of_two_seconds(t, level=2)
    await set_with_wrong_m_key(t)
    await t.get(PortInfo)
    await t.within(5 * second // 2)
    await t.get(PortInfo)


@test("protect", Feature.LRH, Option.PARTITIONS, Option.PMA)
async def p_keys_match_by_partition_and_membership(t: TestContext) -> None:
    await t.activate()
    t.expect_pma()
    last = t.node.partition_cap - 1
    for own in (0x8421, 0x0421):
        await t.set_p_keys(*[0] * last, own)
        for p_key in (0x8421, 0x0421, 0x8420, 0xC421, 0x8000, 0x0000, 0xFFFF):
            await t.send_request(query(t), p_key=p_key)
            await t.get(PortInfo)
    await t.set_port(p_key_violations=0)


@test("protect", Feature.LRH, Option.PARTITIONS, Option.PMA)
async def every_entry_of_the_p_key_table_counts(t: TestContext) -> None:
    await t.activate()
    t.expect_pma()
    rng, count = t.random, min(t.node.partition_cap, _MOST_P_KEYS)
    partitions, memberships = rng.sample(range(1, 0x7FFF), count), rng.getrandbits(count)
    for flip in (0, 1):
        own = [each | (memberships >> n & 1 ^ flip) << 15 for n, each in enumerate(partitions)]
        await t.set_p_keys(*own)
        for p_key in own:
            # A full member answers a limited one, and a limited member only a full one.
            reply = await t.request_ok(query(t), p_key=p_key ^ FULL_MEMBER)
            more, harmless = "That is the port's own key.", "The sender accepts either key."
            t.expect_field(reply, BTH, "p_key", [p_key], rules.ECHO, more, only_warn=harmless)
            t.send(
                t.with_tid_and_key(query(t), p_key=(p_key | FULL_MEMBER) ^ 1 << rng.randrange(15))
            )


@test("protect", Feature.LRH, Option.PMA)
async def a_wrong_q_key_is_dropped(t: TestContext) -> None:
    await t.activate()
    t.expect_pma()
    await t.request_ok(query(t))
    wrong = [0, *(GSI_Q_KEY ^ 1 << bit for bit in range(32))]
    await t.drops(*(t.with_tid_and_key(query(t), q_key=q_key) for q_key in wrong))
    await t.get(PortInfo)
    await t.set_port(q_key_violations=0)
