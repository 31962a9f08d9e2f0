"""A seed fixes the gaps and the stalls, whatever came before."""

import cocotb
from cocotb.simtime import get_sim_time

from cocotbext.ib import LinkPartner
from ibgold import NodeInfo, subn_get


@cocotb.test
@cocotb.parametrize(name=["source", "sink"])
async def a_seed_repeats_the_timing(dut, name):
    async with LinkPartner(dut) as link:
        stream, times = getattr(link, name), []
        for seed in (1, 1, 2, 1):
            await link.reset()
            stream.seed(seed)
            stream.throttle(0.8)
            start = get_sim_time()
            link.received.clear()
            link.send(subn_get(NodeInfo))
            assert await link.until(lambda: link.received)
            times.append(get_sim_time() - start)
        assert times[0] == times[1] == times[3] != times[2]
