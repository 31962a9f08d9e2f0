"""How fast the bench carries SMPs, with every check on. `make bench` runs it two ways."""

import os
import time

import cocotb
from cocotb.clock import Clock

from cocotbext.ib import LinkPartner
from cocotbext.ib import backend as pins
from ibgold import NodeInfo, subn_get

ROUNDS = 15
OUTSTANDING = 4  # as OpenSM


@cocotb.test()
async def smps_a_second(dut):
    count = int(os.environ["REQUESTS"])
    pins.Clock = lambda signal, period, impl: Clock(signal, period)  # as cocotb would choose
    rates = []
    async with LinkPartner(dut) as link:
        for _ in range(ROUNDS):
            requests = [subn_get(NodeInfo, tid=tid) for tid in range(count)]
            link.received.clear()
            start = time.process_time()
            for number, request in enumerate(requests):
                assert await link.until(lambda n=number: n - len(link.received) < OUTSTANDING)
                link.send(request)
            assert await link.until(lambda: len(link.received) == count)
            rates.append(2 * count / (time.process_time() - start))
    # Other work on the machine only ever slows a round, so the best one is the truest.
    cocotb.log.info("RATE %d, the best of %s", max(rates), list(map(round, rates)))
