"""Stage `protect`: M_Key, P_Key and traps."""

from ibgold.check.sma import rules
from ibgold.check.sma.attributes import SUPPRESSION
from ibgold.dut.features import Feature
from ibgold.endpoint.traps import TIMEOUT_UNIT
from ibgold.mad.attributes import NodeInfo, PKeyTable, PortInfo
from ibgold.mad.counters import PortCounters
from ibgold.mad.notice import Notice, Trap
from ibgold.mad.packet import Packet
from ibgold.mad.requests import perf_get, subn_get, subn_set, trap_repress
from ibgold.suite.context import KEY, LID, TestContext
from ibgold.suite.options import Option
from ibgold.suite.registry import test

_TRAP_GAP = 80_000  # ns, well clear of the time that a trap may wait behind a packet
_SLOW_TRAP_GAP = 50_000_000  # ns, for firmware whose timer counts milliseconds
_NEVER = 31  # as SubnetTimeout: about two and a half hours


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


async def activate_for_traps(t: TestContext) -> int:
    """Returns the least gap between traps, in ns. A device with no timers gets no resends."""
    key, scale = KEY if t.has(Option.M_KEY) else 0, t.backend.time_scale.management
    if not t.has(Feature.TIMERS):
        await t.activate(m_key=key, subnet_timeout=_NEVER)
        return round(t.timeout * t.backend.clock_ns / 3)
    gap = _SLOW_TRAP_GAP if t.backend.longest_wait > 100 * _SLOW_TRAP_GAP else _TRAP_GAP
    timeout = (gap * scale // TIMEOUT_UNIT).bit_length()
    t.skip_unless(timeout <= _NEVER, "the longest SubnetTimeout is too short, as scaled")
    await t.activate(m_key=key, subnet_timeout=timeout)
    return (TIMEOUT_UNIT << timeout) // scale


def traps(t: TestContext) -> list[Packet]:
    return [each for each in t.received if each.is_trap]


async def trap_comes(t: TestContext, number: Trap, gap: int) -> bool:
    def has_come() -> bool:
        return any(each.attribute(Notice).trap_number == number for each in traps(t))

    if await t.within(3 * gap, has_come) or not traps(t):
        return has_come()
    # A device may hold one trap at a time, so another trap must be repressed, as a manager would.
    await t.drops(trap_repress(traps(t)[-1], m_key=t.m_key))
    return False


async def expect_trap(t: TestContext, number: Trap, gap: int, cause: str) -> None:
    if not await trap_comes(t, number, gap):
        t.stop(rules.TRAP_MISSING, f"No trap {number:d} came after {cause}.")


async def bad_p_key_raises_a_trap(t: TestContext, gap: int, **fields: int) -> None:
    """Many devices have no QP but QP1, and Linux's qib driver raises traps only for the others."""
    await t.send_request(query(t), **fields)
    if not await trap_comes(t, Trap.BAD_P_KEY, gap):
        t.send(query(t).edit(dest_qp=0x42, **fields))
        cause = f"packets with P_Key 0x{fields['p_key']:04X}, to QP1 and to another QP"
        await expect_trap(t, Trap.BAD_P_KEY, gap, cause)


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
    for key, bits in ((KEY, range(0, 64, 7)), (1 << 63, [63]), (1, [0])):
        await t.set_port(m_key=key, m_key_protect_bits=0)
        for bit in bits:
            await set_with_wrong_m_key(t, key ^ 1 << bit)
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


@test("protect", Option.TRAPS, Feature.TRAPS, Option.M_KEY)
async def a_wrong_m_key_raises_trap_256(t: TestContext) -> None:
    gap = await activate_for_traps(t)
    await t.send_request(subn_set(PKeyTable(), 0x1234, to_lid=LID), m_key=0x1122_3344_5566_7788)
    await expect_trap(t, Trap.BAD_M_KEY, gap, "a Set with a wrong M_Key")


@test("protect", Option.TRAPS, Feature.TRAPS, Option.M_KEY, Feature.TIMERS)
async def traps_keep_their_distance_and_stop_when_repressed(t: TestContext) -> None:
    gap = await activate_for_traps(t)
    for _ in range(10):
        await set_with_wrong_m_key(t)
        await t.within(gap // 4)
    await expect_trap(t, Trap.BAD_M_KEY, gap, "a Set with a wrong M_Key")
    repress = trap_repress(traps(t)[-1], m_key=KEY)
    await t.drops(repress)
    await t.within(5 * gap // 2)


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


@test("protect", Feature.LRH, Option.PMA)
async def a_wrong_q_key_is_dropped(t: TestContext) -> None:
    await t.activate()
    t.expect_pma()
    await t.request_ok(query(t))
    await t.drops(
        *(t.with_tid_and_key(query(t), q_key=q_key) for q_key in (0, 0x0001_0000, 0x8001_0001))
    )
    await t.get(PortInfo)


@test("protect", Option.TRAPS, Feature.TRAPS, Feature.KEY_VIOLATIONS)
async def a_wrong_p_key_raises_trap_257(t: TestContext) -> None:
    gap = await activate_for_traps(t)
    await bad_p_key_raises_a_trap(t, gap, p_key=0x8765, slid=0x321)


@test(
    "protect",
    Option.TRAPS,
    Feature.TRAPS,
    Feature.KEY_VIOLATIONS,
    Option.TRAP_SUPPRESSION,
    Option.PARTITIONS,
)
async def multicast_p_key_traps_can_be_suppressed(t: TestContext) -> None:
    gap = await activate_for_traps(t)
    await t.set_p_keys(0x7FFF)
    await t.set_port(**{SUPPRESSION: 1})
    await t.drops(query(t).edit(dlid=0xC000, p_key=0x7FFF, dest_qp=0xFF_FFFF))
    await t.within(gap // 2)
    await bad_p_key_raises_a_trap(t, gap, p_key=0x7FFF)  # a unicast is not suppressed
