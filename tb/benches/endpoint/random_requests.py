"""Seeded random requests, most of them odd. The scoreboard and the harness do the checking."""

import os
import random

import cocotb

from endpoint import stimulus
from endpoint.bench import Bench, data, now_and_then, outbound
from ibgold import LinkPacket, NodeInfo, PortState, subn_get

MOST_OUTSTANDING = 4  # what the endpoint promises to hold
ROUNDS = int(os.environ.get("ROUNDS", 3))


def goes_alone(packet, port):
    """The model acts at once and the RTL some clocks later, so what reads or changes state that
    the next packet touches must not have one on its heels."""
    if isinstance(packet, LinkPacket):
        return False
    mad = packet.mad
    reads_state = mad and not (packet.smp and mad.attribute_id == NodeInfo.ID)
    offends = packet.smp and packet.smp.m_key != port.m_key
    return port.port_state == PortState.ARMED or reads_state or offends


async def play(link, count):
    for _ in range(count):
        port = link.model.port_info
        if port.port_state == PortState.DOWN:
            await link.reset()
        burst = [stimulus.any_packet(port)]
        while len(burst) < MOST_OUTSTANDING and not goes_alone(burst[0], port):
            if not goes_alone(packet := stimulus.any_packet(port), port):
                burst.append(packet)
        link.send(*burst, bad=random.random() < 0.02)
        await link.compare()


@cocotb.test()
@cocotb.parametrize(hindered=[False, True])
async def requests(dut, hindered):
    async with Bench(dut) as link:
        if hindered:
            link.source.pauses = now_and_then(0.1)
            link.sink.stall(now_and_then(0.2))
            link.user_sink.stall(now_and_then(0.1))
        await play(link, 10)
        for _ in range(ROUNDS):
            await link.reset()
            await link.activate(subnet_timeout=18)
            await play(link, 25)


@cocotb.test()
async def resets_in_mid_packet(dut):
    async with Bench(dut) as link:
        link.sink.stall(now_and_then(0.1))
        for _ in range(2 * ROUNDS):
            await link.activate()
            link.send(data(200), subn_get(NodeInfo), data(0), subn_get(NodeInfo))
            link.send_from_user(outbound(200), outbound(0), outbound(250))
            await link.wait(random.randint(1, 300))
            await link.reset(clocks=random.choice([1, 1, 2, 5]))
            assert await link.request(subn_get(NodeInfo))
