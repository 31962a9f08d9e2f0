"""The user's port, credits and arbitration."""

import itertools
import random

import cocotb

from endpoint.bench import LID, Bench, data, outbound
from ibgold import (
    GRH,
    LinkPacket,
    NodeInfo,
    Packet,
    PortCounters,
    PortState,
    SLtoVLMappingTable,
    VLArbitrationTable,
    perf_get,
    subn_get,
)

GET = subn_get(NodeInfo)


def sent_data(link):
    return [packet for packet in link.received if packet.lrh.vl != 15]


async def activate_without_credit(link):
    """The test then plays the host's half of flow control by hand."""
    await link.activate()
    link.port_paused = True
    link.send(*(LinkPacket.build(vl=vl, fccl=0) for vl in range(link.device.data_vls)))
    await link.compare()


@cocotb.test()
async def a_bad_packet_from_the_user_is_refused_for_its_own_reason_and_counted(dut):
    good = outbound(8)
    refusals = {
        "length": [
            *(Packet.seal(good), Packet.seal(good)[:-2], good[:-4], good[:4], outbound(4)[:-1]),
            *(outbound(0, pkt_len=5)[:16], outbound(0, lnh=3), good + bytes(4 * 2048)),
        ],
        "raw": [outbound(lnh=0)],
        "vl": [outbound(sl=15), outbound(sl=14)],
        "mtu": [outbound(256 + 101)],
    }
    async with Bench(dut) as link:
        link.send_from_user(good)
        await link.drain()
        assert await link.compare() == ["refuse_not_active"]
        await link.activate(neighbor_mtu=1)
        await link.set(SLtoVLMappingTable(vls=[0] * 14 + [link.device.data_vls, 15]))
        await link.compare()
        for reason, bodies in refusals.items():
            link.send_from_user(*bodies, good)
            await link.drain()
            assert await link.compare() == [f"refuse_{reason}"] * len(bodies)
        link.send_from_user(longest := outbound(256 + 100))
        await link.drain()
        assert link.host_delivered == [good] * len(refusals) + [longest]
        assert (await link.counters()).xmit_discards == 1 + sum(map(len, refusals.values()))


@cocotb.test()
async def a_packet_waits_for_its_last_block_of_credit(dut):
    async with Bench(dut) as link:
        await activate_without_credit(link)
        # 62 bytes on the wire are one block, and 66 are two.
        link.send_from_user(outbound(36), outbound(37), outbound(0, GRH()))
        await link.drain()
        for fccl, sent in enumerate([0, 1, 1, 2, 2, 3]):
            await link.request(LinkPacket.build(fccl=fccl))
            assert len(sent_data(link)) == sent


@cocotb.test()
async def a_stalled_vl_never_delays_an_smp(dut):
    async with Bench(dut) as link:
        await activate_without_credit(link)
        idle = await link.time_reply(GET)
        link.user_sink.stall(itertools.repeat(True))
        link.send(data(), perf_get(PortCounters, to_lid=LID))
        await link.settle()
        link.send_from_user(*(outbound(200) for _ in range(40)))
        await link.wait(3000)
        assert not link.user_source.idle
        assert await link.time_reply(GET) == idle
        link.send(LinkPacket.build(fccl=2048))


@cocotb.test()
async def a_stalled_vl_does_not_hold_up_another(dut):
    async with Bench(dut) as link:
        await activate_without_credit(link)
        last = link.device.data_vls - 1
        link.send_from_user(outbound(sl=0), outbound(sl=last), outbound(sl=last))
        await link.drain()
        await link.request(LinkPacket.build(vl=last, fccl=9))
        assert [packet.lrh.sl for packet in sent_data(link)] == [last] * (2 if last else 3)


@cocotb.test()
async def a_sender_with_no_credit_overruns_only_its_own_packet(dut):
    async with Bench(dut) as link:
        await link.activate()
        link.user_sink.stall(itertools.repeat(True))
        threes, ones = divmod(link.device.rx_blocks - 1, 3)
        fill = [data(160) for _ in range(threes)] + [data() for _ in range(ones)]
        last = data(0)
        link.send(*fill, data(200), data(40), last, data(0))
        assert (await link.compare())[-4:] == ["drop_overrun"] * 2 + ["rx_data", "drop_overrun"]
        await link.drain()
        assert link.delivered == [packet[:-6] for packet in [*fill, last]]
        assert (await link.counters()).rcv_errors == 3


@cocotb.test()
async def the_peers_count_makes_good_a_lost_packet(dut):
    async with Bench(dut) as link:
        await activate_without_credit(link)
        await link.request(data(100, icrc=bytes(4)))
        assert link.last_update[0].fccl == link.device.rx_blocks
        await link.request(LinkPacket.build(fctbs=2))
        assert link.last_update[0].fccl == link.device.rx_blocks + 2


@cocotb.test()
async def leaving_active_empties_the_queues(dut):
    async with Bench(dut) as link:
        await activate_without_credit(link)
        link.send_from_user(*(outbound(size, sl=size) for size in range(5)))
        await link.drain()
        link.port_paused = False
        await link.set_port(port_state=PortState.DOWN)
        await link.activate()
        link.send_from_user(fresh := outbound(9))
        await link.drain()
        assert link.host_delivered == [fresh]
        assert (await link.counters()).xmit_discards == len(link.flushes) == 5


@cocotb.test()
async def a_flood_of_queries_loses_the_excess_and_nothing_else(dut):
    async with Bench(dut) as link:
        await activate_without_credit(link)
        link.send_from_user(*(outbound(200) for _ in range(20)))
        await link.wait(2000)
        for number in range(7):  # two wait as replies, and four as requests
            link.model.agents_full = number == 6
            link.send(perf_get(PortCounters, to_lid=LID, attribute_id=1, tid=number))
            await link.wait(200)
        link.model.agents_full = False
        assert await link.compare() == ["rx_pma"] * 6 + ["drop_pma_full"]
        link.send(LinkPacket.build(fccl=2048))
        await link.drain()
        assert [packet.mad.tid for packet in sent_data(link) if packet.mad] == list(range(6))


@cocotb.test()
@cocotb.parametrize(limit=[0, 1, 255])
async def the_order_of_vls_is_the_models(dut, limit):
    async with Bench(dut) as link:
        vls = range(link.device.data_vls)
        await activate_without_credit(link)
        await link.set_port(vl_high_limit=limit)
        low = [vl << 8 | random.randint(1, 20) for vl in [*vls, *random.choices(vls, k=8)]]
        high = [random.choice([0, 15, vls[-1]]) << 8 | random.choice([0, 5, 30]) for _ in range(8)]
        await link.set(VLArbitrationTable(entries=low), VLArbitrationTable.LOW)
        await link.set(VLArbitrationTable(entries=[9, *high]), VLArbitrationTable.HIGH)
        # VL0 holds more than 4096 bytes, the unit of the limit.
        for vl, _ in itertools.product(vls, range(12)):
            link.send_from_user(
                outbound(random.randint(*(400, 600) if vl == 0 else (0, 150)), sl=vl)
            )
        await link.drain()

        # A stalled reply holds the cable while every VL gets its credit.
        link.sink.stall(itertools.repeat(True))
        link.send(GET)
        await link.wait(300)
        link.send(*(LinkPacket.build(vl=vl, fccl=2048) for vl in vls))
        await link.wait(100)
        link.model.strict_order = True
        await link.drain()
        assert {packet.lrh.vl for packet in sent_data(link)} == set(vls)
