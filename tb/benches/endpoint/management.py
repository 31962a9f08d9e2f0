"""Attributes, keys, traps and counters. Nothing here waits for a timer."""

import itertools
import random

import cocotb

from endpoint.bench import LID, Bench, data, outbound
from ibgold import (
    GRH,
    ClassPortInfo,
    GUIDInfo,
    KeyViolation,
    LedInfo,
    LocalChange,
    Method,
    MKeyViolation,
    NodeDescription,
    NodeInfo,
    Packet,
    PKeyTable,
    PortCounters,
    PortCountersExtended,
    PortInfo,
    SLtoVLMappingTable,
    Status,
    VLArbitrationTable,
    perf_clear,
    perf_get,
    subn_get,
    subn_set,
    trap_repress,
)

KEY = 0x1122334455667788
QUERY = perf_get(PortCounters, to_lid=LID)


@cocotb.test()
async def every_attribute_reads_back_as_the_models_does(dut):
    async with Bench(dut) as link:
        for kind in (NodeInfo, NodeDescription, PortInfo):
            await link.get(kind)
        tables = {
            PKeyTable: range(4),
            GUIDInfo: range(2),
            SLtoVLMappingTable: [0],
            VLArbitrationTable: [block << 16 | 1 for block in range(5)],
            LedInfo: range(2),
        }
        for kind, modifiers in tables.items():
            for modifier in modifiers:
                await link.get(kind, modifier)
                await link.set(kind.unpack(random.randbytes(64)), modifier)
        for lit in (1, 0):
            await link.set(LedInfo(led_mask=lit))
            assert dut.led.value == lit


@cocotb.test()
async def the_m_key_protects_at_each_level(dut):
    async with Bench(dut) as link:
        for level in range(4):
            await link.set_port(m_key=KEY, m_key_protect_bits=level, m_key_violations=0)
            reply = await link.request(subn_get(PortInfo, m_key=KEY ^ 1 << 63))
            assert (reply and reply.attribute(PortInfo).m_key) == [KEY, 0, None, None][level]
            assert await link.request(subn_set(LedInfo(led_mask=1), m_key=KEY ^ 1)) is None
            assert dut.led.value == 0
            assert (await link.get(PortInfo)).m_key_violations == 1 + (level >= 2)


@cocotb.test()
@cocotb.parametrize(number=[256, 257, 258])
async def each_violation_raises_its_trap(dut, number):
    offence = {
        256: subn_set(LedInfo(), 9, to_lid=LID, m_key=5),
        257: QUERY.edit(p_key=0x8123, sl=3, src_qp=0x456),
        258: QUERY.edit(q_key=0x789, sl=3, src_qp=0x456),
    }[number]
    async with Bench(dut) as link:
        await link.activate(m_key=KEY, subnet_timeout=18, master_sm_sl=2)
        assert await link.request(offence) is None
        trap = link.received[-1]
        assert (trap.smp.method, trap.lrh.dlid, trap.lrh.sl) == (Method.TRAP, 1, 2)
        notice = trap.attribute(MKeyViolation if number == 256 else KeyViolation)
        assert (notice.trap_number, notice.key) == (
            number,
            {256: 5, 257: 0x8123, 258: 0x789}[number],
        )
        assert await link.request(trap_repress(trap, m_key=KEY)) is None


@cocotb.test()
async def a_change_of_the_users_capabilities_raises_trap_144(dut):
    async with Bench(dut) as link:
        await link.activate(subnet_timeout=18)
        before = (await link.get(PortInfo)).capability_mask
        dut.user_capabilities.value = 0xFFFF_FFFF
        link.model.set_capabilities(0xFFFF_FFFF)
        await link.settle()
        mask = link.received[-1].attribute(LocalChange).capability_mask
        assert mask == before | 0x190000 == (await link.get(PortInfo)).capability_mask


@cocotb.test()
async def a_limited_member_hears_only_full_members(dut):
    async with Bench(dut) as link:
        await link.activate(subnet_timeout=18)
        for own, pulses in [(0x8001, ["rx_data"] * 2), (0x0001, ["drop_p_key", "rx_data"])]:
            await link.set(PKeyTable(p_keys=[own]))
            await link.compare()
            link.send(data(p_key=0x0001), data(grh=GRH(), p_key=0x8001))
            assert await link.compare() == pulses
            assert (await link.request(QUERY.edit(p_key=0x8001))).bth.p_key == own
        assert await link.request(subn_get(NodeInfo, p_key=0))


@cocotb.test()
async def other_mads_on_qp1_go_to_the_user(dut):
    with_grh = Packet.build(QUERY.lrh, QUERY.bth, QUERY.payload, grh=GRH(), deth=QUERY.deth)
    others = [QUERY.edit(mgmt_class=7), QUERY.edit(method=Method.GET_RESP), with_grh]
    async with Bench(dut) as link:
        await link.activate()
        for packet in others:
            await link.request(packet)
        await link.drain()
        assert link.delivered == [packet[:-6] for packet in others]


@cocotb.test()
async def the_pma_refuses_what_it_does_not_serve(dut):
    async with Bench(dut) as link:
        await link.activate()
        for request, status in [
            (perf_get(ClassPortInfo, to_lid=LID), Status.OK),
            (perf_get(ClassPortInfo, to_lid=LID, method=Method.SET), Status.UNSUPPORTED_ATTRIBUTE),
            (QUERY.edit(class_version=2), Status.BAD_VERSION),
            (QUERY.edit(method=0x10), Status.UNSUPPORTED_METHOD),
            (QUERY.edit(attribute_id=0x10), Status.UNSUPPORTED_ATTRIBUTE),
            (QUERY.edit(attribute_modifier=1), Status.INVALID_FIELD),
            (QUERY.edit(port_select=0xFF), Status.INVALID_FIELD),
        ]:
            assert (await link.request(request)).mad.status == status


@cocotb.test()
async def each_bit_of_counter_select_clears_its_own_counter(dut):
    async with Bench(dut) as link:
        await link.activate()
        link.send(data(dlid=0xC000), data(lver=1))
        link.send(data(), bad=True)
        link.send_from_user(outbound(dlid=0xC000), outbound(lnh=0))
        await link.drain()
        for kind, bits in [
            (PortCountersExtended, range(8)),
            (PortCounters, [3, 4, 6, 12, 13, 14, 15]),
        ]:
            for bit in bits:
                assert await link.request(perf_clear(kind, to_lid=LID, counter_select=1 << bit))


@cocotb.test()
async def counters_stop_at_all_ones(dut):
    async with Bench(dut) as link:
        await link.activate()
        counters = dut.u_core.u_port.u_counters
        for name, counter in [
            ("rcv_errors", counters.u_rcv_errors),
            ("xmit_discards", counters.u_discards),
        ]:
            counter.sum_q.value = 0xFFFE
            link.model.link_port.counters.add(name, 0xFFFE)
        for _ in range(3):
            link.send(data(lver=1))
            link.send_from_user(outbound(lnh=0))
            await link.drain()
            counts = await link.counters()
            assert counts.rcv_errors == counts.xmit_discards == 0xFFFF
        cleared = await link.request(perf_clear(PortCounters, to_lid=LID))
        assert cleared.attribute(PortCounters).rcv_errors == 0


@cocotb.test()
async def traffic_counters_carry_and_stop_at_all_ones(dut):
    near_the_top = {1: (1 << 64) - 9, 3: (1 << 32) - 1, 9: (1 << 32) - 9}  # by address
    async with Bench(dut) as link:
        await link.activate()
        await link.counters()
        ram, totals = dut.u_core.u_port.u_counters.u_traffic.ram, link.model.link_port.counters
        for _ in range(8):  # longer than the scan takes to write back what it has read
            for address, count in near_the_top.items():
                ram[address].value = count
            await link.clock.falling_edge
        totals.clear(PortCountersExtended, 0b1010)
        totals.clear(PortCounters, 1 << 13)
        for key, count in zip(
            [
                (PortCountersExtended, "rcv_data"),
                (PortCountersExtended, "rcv_pkts"),
                (PortCounters, "rcv_data"),
            ],
            near_the_top.values(),
            strict=True,
        ):
            totals._cleared_at[key] -= count
        for _ in range(2):
            reply = await link.request(perf_get(PortCountersExtended, to_lid=LID))
            wide = reply.attribute(PortCountersExtended)
            assert (wide.rcv_data, wide.rcv_pkts >> 32) == ((1 << 64) - 1, 1)
            assert (await link.counters()).rcv_data == (1 << 32) - 1


@cocotb.test()
async def each_checked_field_of_port_info_meets_its_limits(dut):
    values = {
        "lid": [0, 0xC000, 0xBFFF],
        "master_sm_lid": [0, 0xC000, 0xBFFF],
        "link_width_enabled": [1, 0, 4, 255],
        "link_speed_enabled": [0, 2, 15],
        "link_down_default_state": [1, 0, 3],
        "neighbor_mtu": [1, 0, 5, 6, 9],
        "operational_vls": [1, 0, 2, 4, 5, 9],
    }
    async with Bench(dut) as link:
        for name, each in values.items():
            statuses = {(await link.set_port(**{name: value})).smp.status for value in each}
            assert statuses == {Status.OK, Status.INVALID_FIELD}


@cocotb.test()
async def a_trap_waits_for_room_among_the_replies(dut):
    async with Bench(dut) as link:
        await link.activate(subnet_timeout=18)
        link.sink.stall(itertools.repeat(True))
        link.send(subn_get(NodeInfo), subn_get(NodeInfo), subn_get(NodeInfo))
        await link.wait(600)
        link.send(data(p_key=1))
        await link.wait(100)
        await link.drain()
        assert [str(each) for each in link.received[-2:]] == ["Trap(Notice)", "GetResp(NodeInfo)"]


@cocotb.test()
async def resends_keep_even_the_shortest_gap(dut):
    async with Bench(dut) as link:
        await link.activate(subnet_timeout=0)
        link.received.clear()
        link.send(data(p_key=1))
        assert await link.until(lambda: len(link.received) == 4)  # the scoreboard times each
        await link.request(trap_repress(link.received[0]))
