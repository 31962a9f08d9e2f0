"""What happens with time. These run on a slow clock, with management timers 1000 times faster."""

import itertools

import cocotb
from cocotb.triggers import Timer

from cocotbext.ib.drivers.stream import now
from endpoint.bench import LID, Bench, data, outbound
from ibgold import (
    KeyViolation,
    LedInfo,
    Method,
    Notice,
    PKeyTable,
    PortInfo,
    PortState,
    subn_get,
    subn_set,
    trap_repress,
)

KEY = 0xC0FFEE
SYMBOL = 4  # ns
SECOND = 1_000_000  # ns, as scaled
TRAP_GAP = (4096 << 16) // 1000
ARP = data(dlid=0xC000, slid=3, p_key=0x7FFF)  # a multicast from another limited member


async def sleep_until(link, time):
    await Timer(time - now(), "ns")
    await link.wait(1)


def record(link, wanted):
    """A list that gathers the frames for which `wanted` is true."""
    frames = []
    link.sink.add_callback(lambda frame: wanted(frame) and frames.append(frame))
    return frames


def record_traps(link):
    return record(
        link, lambda f: not f.link_packet and f.data.smp and f.data.smp.method == Method.TRAP
    )


def gaps(frames):
    return [later.time - earlier.time for earlier, later in itertools.pairwise(frames)]


@cocotb.test()
async def a_wrong_key_does_not_stop_the_lease(dut):
    async with Bench(dut) as link:
        await link.set_port(m_key=KEY, m_key_protect_bits=1, m_key_lease_period=2)
        start = now()
        assert await link.request(subn_set(LedInfo())) is None
        await sleep_until(link, start + SECOND)
        assert await link.request(subn_set(LedInfo())) is None  # nor start it again
        for seconds, level in [(1.8, 1), (2.2, 0)]:
            await sleep_until(link, start + int(seconds * SECOND))
            port = (await link.request(subn_get(PortInfo))).attribute(PortInfo)
            assert (port.m_key_protect_bits, port.m_key) == (level, 0 if level else KEY)


@cocotb.test()
async def the_right_key_stops_the_lease(dut):
    async with Bench(dut) as link:
        await link.set_port(m_key=KEY, m_key_protect_bits=2, m_key_lease_period=1)
        assert await link.request(subn_get(PortInfo)) is None
        await link.get(PortInfo)
        await sleep_until(link, now() + 3 * SECOND // 2)
        assert (await link.get(PortInfo)).m_key_protect_bits == 2


@cocotb.test()
async def a_limited_members_trap_storm_is_bounded_repressed_and_suppressed(dut):
    async def storm(count=12):
        for _ in range(count):
            link.send(ARP)
            await sleep_until(link, now() + TRAP_GAP // 4)

    async def repress(**fields):
        """Just after a resend, so that none is on its way."""
        count = len(traps)
        assert await link.until(lambda: len(traps) > count)
        await link.request(trap_repress(traps[-1].data, **fields))

    async with Bench(dut) as link:
        traps = record_traps(link)
        await link.activate(subnet_timeout=16)
        await link.set(PKeyTable(p_keys=[0x7FFF]))
        await storm()
        assert len(traps) == 3
        assert all(TRAP_GAP <= gap < 1.3 * TRAP_GAP for gap in gaps(traps))
        assert {trap.data for trap in traps} == {traps[0].data}
        notice = traps[0].data.attribute(KeyViolation)
        assert (notice.trap_number, notice.issuer_lid, notice.lid1) == (257, LID, 3)

        await repress(tid=1)  # not this trap's
        await repress()
        count = len(traps)
        await sleep_until(link, now() + 2 * TRAP_GAP)
        assert len(traps) == count

        await link.set_port(multicast_p_key_trap_suppression_enabled=1)
        await storm(6)
        assert len(traps) == count
        assert (await link.get(PortInfo)).p_key_violations == 18
        await link.request(ARP.edit(dlid=LID))
        assert traps[count].data.smp.tid != traps[0].data.smp.tid


@cocotb.test()
async def trap_144_waits_its_turn(dut):
    async with Bench(dut) as link:
        traps = record_traps(link)
        await link.activate(subnet_timeout=17)
        await link.request(data(p_key=1))
        dut.user_capabilities.value = 1 << 16
        link.model.set_capabilities(1 << 16)
        await link.request(trap_repress(traps[0].data))
        assert await link.until(lambda: len(traps) == 2)
        assert [trap.data.attribute(Notice).trap_number for trap in traps] == [257, 144]


@cocotb.test()
async def a_brief_retrain_keeps_state_counters_and_queues(dut):
    async with Bench(dut) as link:
        await link.activate()
        link.send(data(lver=1))
        await link.compare()
        await link.set_link(False)
        link.send_from_user(held := outbound())
        await sleep_until(link, now() + 900_000)  # ActDefer lasts 1 ms, as scaled
        assert (dut.port_state.value, link.host_delivered) == (PortState.ACTIVE, [])
        await link.set_link(True)
        counts = await link.counters()
        assert link.host_delivered[0] == held
        assert (counts.link_error_recoveries, counts.link_downed, counts.rcv_errors) == (1, 0, 1)


@cocotb.test()
async def a_long_retrain_takes_the_port_down(dut):
    async with Bench(dut) as link:
        await link.activate()
        await link.set_link(False)
        await sleep_until(link, now() + 1_020_000)
        assert dut.port_state.value == PortState.DOWN
        await link.set_link(True)
        await link.activate()
        counts = await link.counters()
        assert (counts.link_error_recoveries, counts.link_downed) == (0, 1)


@cocotb.test()
async def an_idle_vl_is_updated_in_time_while_another_is_saturated(dut):
    async with Bench(dut) as link:
        await link.activate()
        updates = record(link, lambda frame: frame.link_packet and frame.data.fields.vl == 1)
        link.send_from_user(*(outbound(1000) for _ in range(25)))
        await link.drain()
        assert len(updates) > 4
        assert max(gaps(updates)) <= 65_536 * SYMBOL


@cocotb.test()
async def the_watchdog_barks_only_when_updates_stop(dut):
    async with Bench(dut) as link:
        await link.activate()
        await sleep_until(link, now() + 450_000 * SYMBOL)
        link.port_paused, silent_from = True, now()
        # The last update came up to 32,768 symbol times before the silence.
        await sleep_until(link, silent_from + (196_000 - 32_768) * SYMBOL)
        assert (link.retrains, link.model.retrains) == ([], 0)
        await sleep_until(link, silent_from + 400_100 * SYMBOL)
        assert link.retrains
        assert link.model.retrains
