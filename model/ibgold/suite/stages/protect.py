"""Stage `protect`: M_Key, P_Key and traps."""

from cocotbext.ib.drivers.stream import now
from ibgold.check.sma import rules
from ibgold.check.sma.attributes import SUPPRESSION
from ibgold.endpoint.shadow import is_trap
from ibgold.endpoint.traps import TIMEOUT_UNIT
from ibgold.mad.attributes import Capability, NodeInfo, PKeyTable, PortInfo
from ibgold.mad.counters import PortCounters
from ibgold.mad.notice import Notice, Trap
from ibgold.mad.packet import Packet
from ibgold.mad.requests import perf_get, subn_get, subn_set, trap_repress
from ibgold.suite.context import KEY, LID, TestContext, test

QUERY = perf_get(PortCounters, to_lid=LID)
protect = test("protect")

_LONGEST_SECOND = 250_000  # clocks
_TRAP_GAP = 80_000  # ns, well clear of the time that a trap may wait behind a packet


async def set_with_wrong_m_key(t: TestContext, wrong_key: int = 0) -> None:
    await t.send_request(subn_set(t.port_info_with(gid_prefix=0xBAD)), m_key=wrong_key)


async def lease_of_two_seconds(t: TestContext, level: int) -> int:
    """Returns a second in ns, as scaled."""
    second = 1_000_000_000 // t.ports.time_scale.management
    clocks = second * t.ports.clock.mhz / 1000
    t.need(
        clocks <= _LONGEST_SECOND, f"a second is {clocks:,.0f} clocks; give the RTL a time_scale"
    )
    t.need(second >= 40 * t.scoreboard.conversation.latency, "a second is too short, as scaled")
    await t.set_port(m_key=KEY, m_key_protect_bits=level, m_key_lease_period=2)
    return second


async def activate_for_traps(t: TestContext) -> int:
    """Returns the least gap between traps, in ns."""
    await t.learn()
    t.need(t.port_model.claims(Capability.TRAP), "CapabilityMask does not claim traps")
    scale = t.ports.time_scale.management
    timeout = (_TRAP_GAP * scale // TIMEOUT_UNIT).bit_length()
    t.need(timeout < 32, "the longest SubnetTimeout is too short, as scaled")
    await t.activate(m_key=KEY, subnet_timeout=timeout)
    return (TIMEOUT_UNIT << timeout) // scale


def traps(t: TestContext) -> list[Packet]:
    return [each for each in t.received if is_trap(each)]


async def next_trap(t: TestContext, number: Trap, gap: int) -> Packet:
    def wanted() -> list[Packet]:
        return [each for each in traps(t) if each.attribute(Notice).trap_number == number]

    t.expect(await t.within(3 * gap, wanted), rules.TRAP_MISSING, f"No trap {number:d} came.")
    return wanted()[-1]


def need_qp1(t: TestContext) -> None:
    t.need(t.ports.attach != "mad", "a bare SMA sees no data")


@protect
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


@protect
async def every_bit_of_the_m_key_counts(t: TestContext) -> None:
    await t.learn()
    for key, bits in ((KEY, range(0, 64, 7)), (1 << 63, [63]), (1, [0])):
        await t.set_port(m_key=key, m_key_protect_bits=0)
        for bit in bits:
            await set_with_wrong_m_key(t, key ^ 1 << bit)
        await t.get(PortInfo)


@protect
async def m_key_guards_the_tables_too(t: TestContext) -> None:
    await t.learn()
    await t.set_p_keys(0xFFFF)
    await t.set_port(m_key=KEY)
    await t.send_request(subn_set(PKeyTable(p_keys=(0x8BAD,))), m_key=0)
    await t.get(PKeyTable)


@protect
async def m_key_violations_are_counted_and_cleared(t: TestContext) -> None:
    await t.learn()
    await t.set_port(m_key=KEY)
    for _ in range(2):
        await set_with_wrong_m_key(t)
        await set_with_wrong_m_key(t)
        await t.get(PortInfo)
        await t.set_port(m_key_violations=0)


@protect
async def the_lease_runs_out_whatever_wrong_keys_come(t: TestContext) -> None:
    await t.learn()
    second = await lease_of_two_seconds(t, level=1)
    start = now()
    await set_with_wrong_m_key(t)
    for seconds in (1.2, 1.6, 2.4):
        await t.within(start + int(seconds * second) - now())
        await t.request_ok(subn_get(PortInfo), m_key=0)
        if seconds < 1.5:
            await set_with_wrong_m_key(t)


@protect
async def the_right_key_stops_the_lease(t: TestContext) -> None:
    await t.learn()
    second = await lease_of_two_seconds(t, level=2)
    await set_with_wrong_m_key(t)
    await t.get(PortInfo)
    await t.within(5 * second // 2)
    await t.get(PortInfo)


@protect
async def a_wrong_m_key_raises_trap_256(t: TestContext) -> None:
    gap = await activate_for_traps(t)
    await t.send_request(subn_set(PKeyTable(), 0x1234, to_lid=LID), m_key=0x1122_3344_5566_7788)
    await next_trap(t, Trap.BAD_M_KEY, gap)


@protect
async def traps_keep_their_distance_and_stop_when_repressed(t: TestContext) -> None:
    gap = await activate_for_traps(t)
    for _ in range(10):
        await set_with_wrong_m_key(t)
        await t.within(gap // 4)
    await next_trap(t, Trap.BAD_M_KEY, gap)
    repress = trap_repress(traps(t)[-1], m_key=KEY)
    await t.drops(repress)
    await t.within(5 * gap // 2)


@protect
async def p_keys_match_by_partition_and_membership(t: TestContext) -> None:
    need_qp1(t)
    await t.activate()
    last = (t.port_model.node or NodeInfo()).partition_cap - 1
    for own in (0x8421, 0x0421):
        await t.set_p_keys(*[0] * last, own)
        for p_key in (0x8421, 0x0421, 0x8420, 0xC421, 0x8000, 0x0000, 0xFFFF):
            await t.send_request(QUERY, p_key=p_key)
            await t.get(PortInfo)
    await t.set_port(p_key_violations=0)


@protect
async def a_wrong_q_key_is_dropped(t: TestContext) -> None:
    need_qp1(t)
    await t.activate()
    await t.drops(
        *(t.with_tid_and_key(QUERY, q_key=q_key) for q_key in (0, 0x0001_0000, 0x8001_0001))
    )
    await t.get(PortInfo)


@protect
async def a_wrong_p_key_raises_trap_257(t: TestContext) -> None:
    need_qp1(t)
    gap = await activate_for_traps(t)
    await t.send_request(QUERY, p_key=0x8765, slid=0x321)
    await next_trap(t, Trap.BAD_P_KEY, gap)


@protect
async def multicast_p_key_traps_can_be_suppressed(t: TestContext) -> None:
    need_qp1(t)
    gap = await activate_for_traps(t)
    claims = t.port_model.claims(Capability.MULTICAST_P_KEY_TRAP_SUPPRESSION)
    t.need(claims, "CapabilityMask does not claim multicast P_Key trap suppression")
    await t.set_p_keys(0x7FFF)
    await t.set_port(**{SUPPRESSION: 1})
    await t.drops(QUERY.edit(dlid=0xC000, p_key=0x7FFF, dest_qp=0xFF_FFFF))
    await t.within(gap // 2)
    await t.send_request(QUERY, p_key=0x7FFF)  # a unicast still raises one
    await next_trap(t, Trap.BAD_P_KEY, gap)
