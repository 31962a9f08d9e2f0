"""Receive checks and port states. Every packet that the endpoint sends is held to the model's."""

import itertools

import cocotb

from endpoint.bench import LID, Bench, data, outbound
from ibgold import (
    GRH,
    LRH,
    Drop,
    LedInfo,
    LinkPacket,
    Method,
    NodeInfo,
    Packet,
    PhysicalState,
    PortCounters,
    PortInfo,
    PortState,
    Status,
    lpcrc,
    perf_get,
    subn_get,
    subn_set,
    vcrc,
)

GET = subn_get(NodeInfo)
QUERY = perf_get(PortCounters, to_lid=LID)


def raw(words):
    covered = LRH(lnh=0, dlid=LID, pkt_len=words).pack().ljust(4 * words, b"\xa5")
    return covered + vcrc(covered)


@cocotb.test()
async def each_fault_gives_its_own_pulse_and_feeds_its_counter(dut):
    update = LinkPacket.build(vl=8)
    malformed = {
        Drop.VCRC: [GET.edit(vcrc=b"\0\0"), raw(5)[:-1] + b"\0"],
        Drop.ICRC: [GET.edit(icrc=bytes(4)), data(grh=GRH(), icrc=bytes(4))],
        Drop.LPCRC: [LinkPacket(update[:4] + update[:3:-1])],
        Drop.LVER: [GET.edit(lver=1)],
        Drop.OP: [LinkPacket.build(op=2)],
        Drop.LENGTH: [
            *(GET + GET.vcrc, GET + vcrc(GET), GET.edit(pkt_len=0x49), b"\xf0", raw(4)),
            *(LinkPacket(update + lpcrc(update)), LinkPacket(update[:4]), LinkPacket(data())),
        ],
        Drop.VL: [data(vl=14), GET.edit(dlid=0xC000), LinkPacket.build(vl=15), update],
        Drop.VL15_LNH: [data(vl=15, grh=GRH())],
    }
    unwanted = {
        Drop.DLID: [data(dlid=LID + 1), data(dlid=0), data(dlid=0xFFFF)],
        Drop.NOT_SMP: [GET.edit(dest_qp=1), GET.edit(mgmt_class=1), GET.edit(vl=0, dlid=LID)],
        Drop.ROUTE: [GET.edit(hop_pointer=0), GET.edit(direction=1), GET.edit(dr_dlid=LID)],
        Drop.METHOD: [GET.edit(method=Method.SEND), GET.edit(method=Method.GET_RESP)],
        Drop.RAW: [raw(5), raw(6)],
        Drop.P_KEY: [data(p_key=0x8001), data(p_key=0), QUERY.edit(p_key=0x8001)],
        Drop.NOT_MAD: [data(dest_qp=1)],
        Drop.Q_KEY: [QUERY.edit(q_key=0)],
    }
    async with Bench(dut) as link:
        await link.activate(subnet_timeout=18)
        for drop, packets in (malformed | unwanted).items():
            link.send(*packets, GET)
            assert await link.compare() == [f"drop_{drop.name.lower()}"] * len(packets) + ["rx_smp"]
        link.send(GET, data(), update, bad=True)
        assert await link.compare() == ["drop_bad_end"] * 3
        counters = await link.counters()
        assert counters.rcv_errors == sum(map(len, malformed.values()))
        assert counters.rcv_remote_physical_errors == 3
        assert not link.delivered


@cocotb.test()
async def packets_of_every_ending_cross_in_both_directions(dut):
    shapes = list(itertools.product(range(17), (None, GRH(hop_lmt=9, tclass=3))))
    inbound = [data(*shape) for shape in shapes] + [data(dlid=0xC000)]
    async with Bench(dut) as link:
        await link.activate()
        link.send(*inbound)
        link.send_from_user(*(outbound(*shape, sl=shape[0] % 16) for shape in shapes))
        await link.drain()
        assert link.delivered == [packet[:-6] for packet in inbound]
        assert len(link.host_delivered) == len(shapes)


@cocotb.test()
async def the_longest_packet_passes_and_a_longer_one_does_not(dut):
    async with Bench(dut) as link:
        await link.activate()
        longest = link.device.mtu + 100
        # The last one is long enough to wrap an 11-bit count of words back to its PktLen.
        link.send(data(longest), data(longest + 1), Packet.seal(data()[:-6] + bytes(4 * 2048)))
        assert await link.compare() == ["rx_data", "drop_length", "drop_length"]


@cocotb.test()
async def lmc_widens_the_range_of_lids(dut):
    async with Bench(dut) as link:
        await link.activate()
        await link.set_port(lid=8, lmc=2)
        await link.compare()
        link.send(*(data(dlid=dlid) for dlid in (7, 8, 11, 12)))
        assert await link.compare() == ["drop_dlid", "rx_data", "rx_data", "drop_dlid"]


@cocotb.test()
async def every_state_change_that_a_set_can_ask_for(dut):
    async with Bench(dut) as link:
        for start, wanted in itertools.product((2, 3, 4), range(6)):
            for step in range(link.model.port_info.port_state + 1, start + 1):
                await link.set_port(port_state=step)
            reply = await link.set_port(port_state=wanted)
            legal = wanted <= PortState.DOWN or (wanted == start + 1 <= PortState.ACTIVE)
            assert reply.smp.status == (Status.OK if legal else Status.INVALID_FIELD)
            assert dut.port_state.value == reply.attribute(PortInfo).port_state
            if dut.port_state.value.to_unsigned() > start:
                await link.set_port(port_state=PortState.DOWN)


@cocotb.test()
async def an_armed_port_goes_active_only_once_the_peer_is_armed(dut):
    async with Bench(dut) as link:
        await link.set_port()
        await link.compare()
        link.send(data())
        assert await link.compare() == ["drop_vl"]
        link.port_paused = True
        await link.set_port(port_state=PortState.ARMED)
        assert (await link.set_port(port_state=PortState.ACTIVE)).smp.status == Status.INVALID_FIELD
        await link.request(data())
        assert dut.port_state.value == PortState.ARMED
        link.port_paused = False
        await link.request(data())
        assert dut.port_state.value == PortState.ACTIVE


@cocotb.test()
async def a_peer_that_restarts_takes_an_active_port_back_to_init(dut):
    async with Bench(dut) as link:
        await link.activate()
        await link.request(LinkPacket.build(op=1))
        assert dut.port_state.value == PortState.INIT
        await link.activate()


@cocotb.test()
async def a_link_lost_before_active_returns_in_init_with_its_lid(dut):
    async with Bench(dut) as link:
        await link.set_port(port_state=PortState.ARMED)
        await link.compare()
        await link.set_link(False)
        link.send(GET)
        assert "drop_link_down" in await link.compare()
        await link.set_link(True)
        port = await link.get(PortInfo)
        assert (port.port_state, port.lid) == (PortState.INIT, LID)


@cocotb.test()
async def a_disabled_port_says_so_and_stays_down(dut):
    async with Bench(dut) as link:
        port = (await link.set_port(port_physical_state=3)).attribute(PortInfo)
        assert (port.port_state, port.port_physical_state) == (1, PhysicalState.DISABLED)
        await link.set_link(False)
        await link.set_link(True)
        assert await link.request(GET) is None


@cocotb.test()
async def a_flood_of_smps_loses_the_excess_and_nothing_else(dut):
    async with Bench(dut) as link:
        await link.activate()
        link.received.clear()
        link.sink.stall(itertools.repeat(True))
        for tid in range(7):  # two wait as replies, and four as requests
            link.model.agents_full = tid == 6
            link.send(GET.edit(tid=tid))
            await link.wait(200)
        link.model.agents_full = False
        link.sink.release()
        await link.request(GET.edit(tid=7))
        assert [reply.smp.tid for reply in link.received] == [0, 1, 2, 3, 4, 5, 7]
        assert (await link.counters()).vl15_dropped == 1


@cocotb.test()
async def requests_still_queued_when_the_link_falls_are_not_acted_on(dut):
    async with Bench(dut) as link:
        await link.compare()
        link.sink.stall(itertools.repeat(True))
        link.send(GET, GET)  # their replies fill the buffer
        link.source.put(subn_set(LedInfo(led_mask=1)))  # past the model, which would act at once
        await link.wait(600)
        dut.link_up.value = 0
        await link.wait(10)
        dut.link_up.value = 1
        await link.drain()
        await link.wait(300)
        assert (len(link.received), dut.led.value) == (2, 0)
        await link.reset()
