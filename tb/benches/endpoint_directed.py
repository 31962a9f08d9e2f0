"""One test for each thing that the endpoint promises. Every reply is also held to the model's."""

import itertools

import cocotb

from harness import Bench
from ibgold import (
    BTH,
    GRH,
    LRH,
    Device,
    Drop,
    Host,
    Method,
    NodeInfo,
    Packet,
    PhysicalState,
    PortInfo,
    PortState,
    Status,
    subn_get,
    subn_set,
    vcrc,
)
from ibgold.host.vectors import vectors

LID = 2
GET = subn_get(NodeInfo)


def data(size=5, grh=None, **lrh):
    return Packet.build(LRH(dlid=LID, slid=1).replace(**lrh), BTH(dest_qp=7), bytes(size), grh=grh)


def raw(words):
    covered = LRH(lnh=0, dlid=LID, pkt_len=words).pack().ljust(4 * words, b"\xa5")
    return covered + vcrc(covered)


async def set_port(link, **fields):
    port = link.scoreboard.model.port_info.replace(port_state=0, port_physical_state=0)
    return await link.request(subn_set(port.replace(lid=LID, master_sm_lid=1).replace(**fields)))


@cocotb.test()
async def the_vectors_pass(dut):
    async with Bench(dut) as link:
        for vector in vectors(Device()):
            assert await link.request(vector.request) == vector.reply, vector.title
        assert dut.port_state.value == PortState.ACTIVE


@cocotb.test()
async def each_fault_gives_its_own_pulse_and_the_next_get_is_answered(dut):
    faults = {
        Drop.VCRC: [GET.edit(vcrc=b"\0\0"), raw(5)[:-1] + b"\0"],
        Drop.ICRC: [GET.edit(icrc=bytes(4)), data(grh=GRH()).edit(icrc=bytes(4))],
        Drop.LVER: [GET.edit(lver=1)],
        Drop.LENGTH: [GET + GET.vcrc, GET + vcrc(GET), GET.edit(pkt_len=0x49), b"\xf0", raw(4)],
        Drop.DLID: [data(dlid=LID + 1), data(dlid=0), data(dlid=0xFFFF)],
        Drop.VL: [data(vl=14), GET.edit(dlid=0xC000)],
        Drop.VL15_LNH: [data(vl=15, grh=GRH())],
        Drop.NOT_SMP: [GET.edit(dest_qp=1), GET.edit(base_version=2), GET.edit(mgmt_class=1)],
        Drop.ROUTE: [GET.edit(hop_pointer=0), GET.edit(direction=1), GET.edit(dr_dlid=LID)],
        Drop.METHOD: [GET.edit(method=Method.SEND), GET.edit(method=Method.GET_RESP)],
    }
    async with Bench(dut) as link:
        await link.bring_up(Host(lid=LID))
        for drop, packets in faults.items():
            for packet in packets:
                link.send(packet, GET)
                await link.compare()
                assert link.pulses[-2:] == [f"drop_{drop.name.lower()}", "rx_smp"], packet.hex()


@cocotb.test()
async def packets_of_every_ending_are_taken_back_to_back(dut):
    packets = [data(size, grh) for size in range(17) for grh in (None, GRH(hop_lmt=9, tclass=3))]
    packets += [raw(5), raw(6), data(dlid=0xC000)]
    async with Bench(dut) as link:
        await link.bring_up(Host(lid=LID))
        link.send(*packets)
        await link.compare()
        assert link.pulses.count("rx_data") == len(packets)


@cocotb.test()
async def the_longest_packet_passes_and_a_longer_one_does_not(dut):
    async with Bench(dut) as link:
        await link.bring_up(Host(lid=LID))
        # The last one is long enough to wrap an 11-bit count of words back to its PktLen.
        link.send(raw(1055), raw(1056), Packet.seal(data()[:-6] + bytes(4 * 2048)))
        await link.compare()
        assert link.pulses[-3:] == ["rx_data", "drop_length", "drop_length"]


@cocotb.test()
async def every_state_change_that_a_set_can_ask_for(dut):
    async with Bench(dut) as link:
        for start, wanted in itertools.product((2, 3, 4), range(6)):
            await set_port(link, port_state=PortState.DOWN)
            for step in range(PortState.ARMED, start + 1):
                await set_port(link, port_state=step)
            reply = await set_port(link, port_state=wanted)
            legal = wanted <= PortState.DOWN or (wanted == start + 1 <= PortState.ACTIVE)
            assert reply.smp.status == (Status.OK if legal else Status.INVALID_FIELD)
            assert dut.port_state.value == reply.attribute(PortInfo).port_state


@cocotb.test()
async def data_is_dropped_in_init_and_makes_an_armed_port_active(dut):
    async with Bench(dut) as link:
        await set_port(link)
        await link.request(data())
        assert (link.pulses[-1], dut.port_state.value) == ("drop_vl", PortState.INIT)
        await set_port(link, port_state=PortState.ARMED)
        await link.request(data())
        assert (link.pulses[-1], dut.port_state.value) == ("rx_data", PortState.ACTIVE)


@cocotb.test()
async def a_lost_link_returns_in_init_with_its_lid(dut):
    async with Bench(dut) as link:
        await link.bring_up(Host(lid=LID))
        await link.set_link(False)
        assert await link.request(GET) is None
        assert link.pulses[-1] == "drop_link_down"
        await link.set_link(True)
        port = (await link.request(subn_get(PortInfo))).attribute(PortInfo)
        assert (port.port_state, port.lid) == (PortState.INIT, LID)


@cocotb.test()
async def a_disabled_port_says_so_and_stays_down(dut):
    async with Bench(dut) as link:
        port = (await set_port(link, port_physical_state=3)).attribute(PortInfo)
        assert (port.port_state, port.port_physical_state) == (1, PhysicalState.DISABLED)
        await link.set_link(False)
        await link.set_link(True)
        assert await link.request(GET) is None


@cocotb.test()
async def a_flood_of_requests_loses_the_excess_and_nothing_else(dut):
    async with Bench(dut) as link:
        link.stall(itertools.repeat(True))
        for tid in range(6):  # two wait as replies, and four as requests
            link.send(GET.edit(tid=tid))
            await link.wait(200)
        link.source.put(GET.edit(tid=6))  # past the scoreboard: the model has no limit
        await link.wait(200)
        assert link.pulses.pop() == "drop_vl15_full"
        link.stall(itertools.repeat(False))
        assert (await link.request(GET.edit(tid=7))).smp.tid == 7
        assert [reply.smp.tid for reply in link.received] == [0, 1, 2, 3, 4, 5, 7]
