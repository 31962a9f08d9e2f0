"""Seeded random traffic. The scoreboard and the harness do the checking."""

import random

import cocotb

import stimulus
from harness import Bench, now_and_then
from ibgold import Method, NodeInfo, PortState, subn_get

MOST_OUTSTANDING = 4  # what the endpoint promises to hold


async def play(link, count):
    for _ in range(count):
        port = link.scoreboard.model.port_info
        if port.port_state == PortState.DOWN:
            await link.reset()
        # The model changes state at once, and the RTL within some clocks. Packets that can
        # change it therefore go alone, and all others back to back.
        burst = [stimulus.any_packet(port)]
        while len(burst) < MOST_OUTSTANDING and not changes_state(burst[0], port):
            if not changes_state(packet := stimulus.any_packet(port), port):
                burst.append(packet)
        link.send(*burst)
        await link.settle()


def changes_state(packet, port):
    return port.port_state == PortState.ARMED or (packet.smp and packet.smp.method == Method.SET)


@cocotb.test()
@cocotb.parametrize(gaps=[False, True], stalls=[False, True])
async def traffic(dut, gaps, stalls):
    async with Bench(dut) as link:
        if gaps:
            link.source.pauses = now_and_then(0.1)
        if stalls:
            link.stall(now_and_then(0.3))
        await play(link, 10)
        await link.compare()
        await link.reset()
        await link.bring_up()
        await play(link, 40)


@cocotb.test()
async def resets_in_mid_packet(dut):
    async with Bench(dut) as link:
        link.stall(now_and_then(0.1))
        for _ in range(20):
            port = link.scoreboard.model.port_info
            link.send(stimulus.smp(port), subn_get(NodeInfo), subn_get(NodeInfo))
            await link.wait(random.randint(1, 400))
            await link.reset(clocks=random.choice([1, 1, 2, 5]))
            assert await link.request(subn_get(NodeInfo))
            await link.compare()
