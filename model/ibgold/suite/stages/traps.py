"""Stage `protect`: the traps that key violations raise."""

from ibgold.check.sma import rules
from ibgold.check.sma.attributes import SUPPRESSION
from ibgold.check.sma.stimulus import fault_in
from ibgold.dut.features import Feature
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.keys import FULL_MEMBER
from ibgold.endpoint.traps import TIMEOUT_UNIT
from ibgold.mad.attributes import PKeyTable
from ibgold.mad.notice import KeyViolation, MKeyViolation, Notice, NoticeType, Trap
from ibgold.mad.packet import Packet
from ibgold.mad.requests import subn_set, trap_repress
from ibgold.suite.context import KEY, LID, NotRun, TestContext
from ibgold.suite.options import Option
from ibgold.suite.patterns import complementary
from ibgold.suite.registry import test
from ibgold.suite.stages.protect import query, set_with_wrong_m_key
from ibgold.wire.headers import DEFAULT_P_KEY, LRH, UNICAST_LIDS

_DROPS = {Trap.BAD_M_KEY: Drop.M_KEY, Trap.BAD_P_KEY: Drop.P_KEY}
_ONLY_LOGGED = "OpenSM only writes this field to its log."
_TRAP_GAP = 80_000  # ns, well clear of the time that a trap may wait behind a packet
_SLOW_TRAP_GAP = 50_000_000  # ns, for firmware whose timer counts milliseconds
_NEVER = 31  # as SubnetTimeout: about two and a half hours


async def activate_for_traps(t: TestContext) -> int:
    """Returns the least gap between traps, in ns. A device with no timers gets no resends."""
    key, scale = KEY if t.has(Option.M_KEY) else 0, t.backend.time_scale.management
    manager = {}
    if t.has(Feature.LRH):  # or else the bench addresses the trap
        manager["master_sm_lid"] = t.random.choice(UNICAST_LIDS)
        manager["master_sm_sl"] = t.random.randrange(16)
    if not t.has(Feature.TIMERS):
        await t.activate(m_key=key, subnet_timeout=_NEVER, **manager)
        return round(t.timeout * t.backend.clock_ns / 3)
    gap = _SLOW_TRAP_GAP if t.backend.longest_wait > 100 * _SLOW_TRAP_GAP else _TRAP_GAP
    timeout = (gap * scale // TIMEOUT_UNIT).bit_length()
    t.skip_unless(timeout <= _NEVER, "the longest SubnetTimeout is too short, as scaled")
    await t.activate(m_key=key, subnet_timeout=timeout, **manager)
    return (TIMEOUT_UNIT << timeout) // scale


def traps(t: TestContext) -> list[Packet]:
    return [each for each in t.received if each.is_trap]


async def wait_for_trap(t: TestContext, number: Trap, gap: int) -> Packet | None:
    def latest() -> Packet | None:
        wanted = (each for each in traps(t)[::-1] if each.attribute(Notice).trap_number == number)
        return next(wanted, None)

    await t.within(3 * gap, latest)
    return latest()


async def raise_trap(t: TestContext, number: Trap, gap: int, *offences: Packet) -> Packet:
    """Send each offence until one raises the trap."""
    for offence in offences:
        for _ in range(2):
            t.received.clear()
            await t.request(offence)
            if trap := await wait_for_trap(t, number, gap):
                expect_security_trap(t, trap)
                return trap
            if not traps(t):
                break
            # A device may hold one trap at a time, so repress the other, as a manager would.
            await repress(t, traps(t)[-1])
    cause = fault_in(offences[0], _DROPS[number])
    return t.stop(rules.TRAP_MISSING, f"No trap {number:d} came after a packet with {cause}.")


async def repress(t: TestContext, trap: Packet) -> None:
    await t.drops(trap_repress(trap, m_key=t.m_key))


def expect_security_trap(t: TestContext, trap: Packet) -> None:
    for layout, name, value, reason in (
        (LRH, "sl", t.info.master_sm_sl, "On VL15 the SL changes nothing."),
        (Notice, "type", NoticeType.SECURITY, _ONLY_LOGGED),
        (Notice, "producer_type", t.node.node_type, _ONLY_LOGGED),
    ):
        t.expect_field(trap, layout, name, [value], rules.TRAP_FIELDS, only_warn=reason)


async def bad_p_key_raises_a_trap(t: TestContext, gap: int, dest_qp: int, **fields: int) -> Packet:
    """Many devices have no QP but QP1, and Linux's qib driver raises traps only for the others."""
    offence = t.with_tid_and_key(query(t), **fields)
    other_qp = offence.edit(dest_qp=min(max(dest_qp, 2), 0xFF_FFFE))
    return await raise_trap(t, Trap.BAD_P_KEY, gap, offence, other_qp)


def rounds(t: TestContext, **widths: int) -> list[dict[str, int]]:
    """The fields of each offence. A device with no timers may never send a second trap."""
    return complementary(t.random, **widths)[: 2 if t.has(Feature.TIMERS) else 1]


@test("protect", Option.TRAPS, Feature.TRAPS, Option.M_KEY)
async def a_wrong_m_key_raises_trap_256(t: TestContext) -> None:
    gap, sender = await activate_for_traps(t), {"slid": 16} if t.has(Feature.LRH) else {}
    for fields in rounds(t, attribute_modifier=32, m_key=64, **sender):
        offence = t.with_tid_and_key(subn_set(PKeyTable(), to_lid=LID), **fields)
        trap = await raise_trap(t, Trap.BAD_M_KEY, gap, offence)
        if sender:  # Linux's qib driver gives the port's own LID
            lids = fields["slid"], LID
            t.expect_field(
                trap, MKeyViolation, "lid", lids, rules.TRAP_FIELDS, only_warn=_ONLY_LOGGED
            )
        await repress(t, trap)


@test("protect", Option.TRAPS, Feature.TRAPS, Option.M_KEY, Feature.TIMERS)
async def traps_keep_their_distance_and_stop_when_repressed(t: TestContext) -> None:
    gap = await activate_for_traps(t)
    await raise_trap(
        t, Trap.BAD_M_KEY, gap, t.with_tid_and_key(subn_set(t.port_info_with()), m_key=0)
    )
    for _ in range(10):
        await set_with_wrong_m_key(t)
        await t.within(gap // 4)
    await repress(t, traps(t)[-1])
    await t.within(5 * gap // 2)


@test("protect", Option.TRAPS, Feature.TRAPS, Feature.KEY_VIOLATIONS)
async def a_wrong_p_key_raises_trap_257(t: TestContext) -> None:
    gap = await activate_for_traps(t)
    for fields in rounds(t, p_key=16, slid=16, sl=4, src_qp=24, dest_qp=24):
        if fields["p_key"] | FULL_MEMBER != DEFAULT_P_KEY:
            trap = await bad_p_key_raises_a_trap(t, gap, **fields)
            expect_sender(t, trap, fields)
            await repress(t, trap)


def expect_sender(t: TestContext, trap: Packet, fields: dict[str, int]) -> None:
    for name, value in (("key_sl", fields["sl"]), ("qp1", fields["src_qp"])):
        t.expect_field(trap, KeyViolation, name, [value], rules.TRAP_FIELDS, only_warn=_ONLY_LOGGED)


@test("protect", Option.TRAPS, Feature.TRAPS, Feature.LRH, Feature.TIMERS, Option.PMA)
async def a_trap_for_a_wrong_q_key_tells_the_truth(t: TestContext) -> None:
    """Trap 258 need not come. The scoreboard judges it if it does."""
    gap = await activate_for_traps(t)
    for fields in rounds(t, q_key=32, slid=16, sl=4, src_qp=24):
        t.received.clear()
        await t.send_request(query(t), **fields)
        trap = await wait_for_trap(t, Trap.BAD_Q_KEY, gap)
        if not trap:
            raise NotRun("it sends no trap 258, which is optional")
        expect_security_trap(t, trap)
        expect_sender(t, trap, fields)
        await repress(t, trap)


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
    # A unicast is not suppressed.
    await bad_p_key_raises_a_trap(t, gap, dest_qp=0x42, p_key=0x7FFF)
