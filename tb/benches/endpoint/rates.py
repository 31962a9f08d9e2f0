"""Throughput and latency in simulated clocks."""

import itertools

import cocotb

from endpoint.bench import Bench, data, figure, outbound
from ibgold import NodeInfo, subn_get

CLOCK = 8  # ns


def share_of_line(frames, lanes):
    """The bytes of all but the first packet, over those that the line could have carried."""
    clocks = (frames[-1].time - frames[0].time) / CLOCK
    return sum(len(frame.data) for frame in frames[1:]) / (clocks * lanes)


@cocotb.test()
async def long_packets_fill_the_line_in_both_directions(dut):
    count, lanes, inbound, outward = 60, len(dut.s_axis_rx_tkeep), [], []
    async with Bench(dut) as link:
        await link.activate()
        link.sink.add_callback(lambda frame: frame.link_packet or outward.append(frame))
        link.watch_cable_in(lambda frame: frame.link_packet or inbound.append(frame))
        for number in range(count):
            link.send_with_credit(data(2048, sl=number % 2)[:-6])
            link.send_from_user(outbound(2048, sl=number % 2))
        await link.drain()
        assert len(link.delivered) == len(link.host_delivered) == count
    shares = [share_of_line(frames, lanes) for frames in (inbound, outward)]
    figure("2 KB packets, both ways at once: {:.2%} of the line in, {:.2%} out".format(*shares))
    assert min(shares) >= 0.98


@cocotb.test()
async def shortest_packets_are_all_accepted_back_to_back(dut):
    count, inbound = 1000, []
    async with Bench(dut) as link:
        await link.activate()
        link.port_paused = True  # so that no link packet comes between them
        link.watch_cable_in(inbound.append)
        link.send(*(data(0, vl=number // 3 % 2) for number in range(count)))
        await link.drain()
    beats = -(-len(data(0)) // len(dut.s_axis_rx_tkeep))
    assert {b.time - a.time for a, b in itertools.pairwise(inbound)} == {beats * CLOCK}
    figure(f"26-byte packets with no idle clock: {len(link.delivered)} of {count} delivered")
    assert len(link.delivered) == count


@cocotb.test()
async def an_smp_on_an_idle_link_is_answered_within_2_us(dut):
    request = subn_get(NodeInfo)
    async with Bench(dut) as link:
        await link.activate()
        on_the_way_in = -(-len(request) // len(dut.s_axis_rx_tkeep)) * CLOCK
        time = on_the_way_in + await link.time_reply(request)
    figure(f"Get(NodeInfo), its first beat to the reply's last: {time / 1000:.2f} us")
    assert time <= 2000


@cocotb.test()
async def an_smp_under_full_load_is_answered_within_its_advertised_time(dut):
    async with Bench(dut) as link:
        await link.activate()
        replies, requests = [], []
        link.sink.add_callback(lambda frame: frame.data[0] == 0xF0 and replies.append(frame))
        link.watch_cable_in(lambda frame: frame.data[0] == 0xF0 and requests.append(frame))
        for _ in range(12):
            link.send_with_credit(data(4096)[:-6])
            link.send_from_user(outbound(4096))
        for _ in range(5):
            await link.wait(1000)
            link.send(subn_get(NodeInfo))
        await link.drain()
    worst = max(reply.time - asked.time for asked, reply in zip(requests, replies, strict=True))
    figure(
        f"Get(NodeInfo) among 4 KB packets, last beat to last beat: {worst / 1000:.2f} us at most"
    )
    assert worst < 4096 << link.model.port_info.resp_time_value
