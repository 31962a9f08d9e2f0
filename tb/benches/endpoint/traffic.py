"""Random traffic both ways on every VL, over a cable that damages one packet in a hundred."""

import os
import random
from collections import Counter, deque

import cocotb

from cocotbext.ib import Frame
from endpoint.bench import LID, Bench, data, figure, now_and_then, outbound
from ibgold import GRH, NodeInfo, PortCountersExtended, perf_get, subn_get
from ibgold.wire.link_packet import CREDIT_MODULUS, blocks

PACKETS = int(os.environ.get("PACKETS", 0))  # by default, until each VL's credits wrap WRAPS times
WRAPS = int(os.environ.get("WRAPS", 2))
BATCH = 40


class Direction:
    """What one end has sent. All that arrives whole must be delivered, in order within its VL."""

    def __init__(self):
        self.whole = deque()
        self.blocks = Counter()
        self.packets = self.damaged = self.bad_ends = self.link_packets_damaged = 0

    def carry(self, frame):
        is_data = not frame.link_packet and frame.data[0] >> 4 != 15
        if is_data:
            self.packets += 1
            self.blocks[frame.data[0] >> 4] += blocks(len(frame.data))
        if random.random() >= 0.01 or not (is_data or frame.link_packet):
            if is_data:
                self.whole.append(frame.data[:-6])
            return frame
        self.link_packets_damaged += frame.link_packet
        if random.random() < 0.25:
            self.bad_ends += 1
            return Frame(frame.data, bad=True)
        self.damaged += 1
        bits = int.from_bytes(frame.data) ^ 1 << random.randrange(8 * len(frame.data))
        cut = random.randint(1, len(frame.data) - 1)
        corrupted = bits.to_bytes(len(frame.data)) if random.random() < 0.7 else frame.data[:cut]
        return Frame(type(frame.data)(corrupted))

    def check(self, delivered):
        for body in delivered:
            assert body == self.whole.popleft()
        delivered.clear()


def shape(mtu):
    """Mostly short, for many packets and endings in few clocks; now and then up to the MTU."""
    most = random.choices([40, 200, mtu], [80, 19, 1] if PACKETS else [30, 30, 40])[0]
    return random.randint(0, most), GRH() if random.random() < 0.2 else None


@cocotb.test()
async def nothing_good_is_lost_and_nothing_bad_delivered(dut):
    inbound, outward = Direction(), Direction()

    def finished():
        if PACKETS:
            return inbound.packets + outward.packets >= PACKETS
        least = min(
            way.blocks[vl] for way in (inbound, outward) for vl in range(link.device.data_vls)
        )
        return least > WRAPS * CREDIT_MODULUS

    async with Bench(dut) as link:
        await link.activate()
        link.damage_in, link.damage_out = inbound.carry, outward.carry
        offered = 0
        while not finished():
            if offered % (10 * BATCH) == 0:
                probability = random.choice([0, 0, 0.02, 0.2])
                link.source.pauses = now_and_then(probability / 2)
                link.user_source.pauses = now_and_then(probability / 2)
                for sink in (link.sink, link.user_sink):
                    sink.stall(now_and_then(probability, 20) if random.random() < 0.3 else ())
            for _ in range(BATCH):
                link.send_with_credit(data(*shape(link.device.mtu), sl=random.randrange(16))[:-6])
                link.send_from_user(outbound(*shape(link.device.mtu), sl=random.randrange(16)))
            offered += BATCH
            link.send(subn_get(NodeInfo))
            behind = offered - BATCH
            assert await link.until(lambda n=behind: min(inbound.packets, outward.packets) >= n), (
                "deadlock"
            )
            assert "drop_overrun" not in await link.compare(settle=False)
            inbound.check(link.delivered)
            outward.check(link.host_delivered)
            link.received.clear()

        assert await link.until(lambda: inbound.packets == outward.packets == offered), "deadlock"
        link.damage_in = link.damage_out = lambda frame: frame
        await link.drain()
        inbound.check(link.delivered)
        outward.check(link.host_delivered)
        assert not inbound.whole
        assert not outward.whole

        for way, counts in [(outward, link.port.port_counters), (inbound, await link.counters())]:
            assert (counts.rcv_errors, counts.rcv_remote_physical_errors) == (
                way.damaged,
                way.bad_ends,
            )
            assert counts.xmit_discards == 0
        reply = await link.request(perf_get(PortCountersExtended, to_lid=LID))
        lost = outward.damaged + outward.bad_ends - outward.link_packets_damaged
        sent = reply.attribute(PortCountersExtended).xmit_pkts + 1  # and this reply
        assert link.port.port_counters_extended.rcv_pkts == sent - lost
        assert inbound.damaged
        damaged = sum(way.damaged + way.bad_ends for way in (inbound, outward))
        wraps = min([*inbound.blocks.values(), *outward.blocks.values()]) // CREDIT_MODULUS
        figure(
            f"{2 * offered} packets on {link.device.data_vls} VLs, each VL's credits wrapped "
            f"{wraps} times or more; {damaged} packets and link packets damaged"
        )
