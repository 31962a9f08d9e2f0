"""Two golden hosts against each other, on a bad cable, with the monitor watching."""

import os
import random

import pytest

from ibgold.rdma import Faults, WorkStatus, ip_service_id
from support.network import Network, checked, serious

SIZE = 32768


class Side:
    """One host's work, and what its peer's memory must then hold."""

    def __init__(self, qp, peer, rng):
        self.qp, self.rng, self.posted, self.sent = qp, rng, [], []
        self.region = peer.register(SIZE)
        # A Read that is repeated may see a later Write, so Reads have a region of their own.
        self.constant = peer.register(rng.randbytes(SIZE), access=["read"])
        self.memory = bytearray(SIZE)

    def post(self):
        rng, qp, region = self.rng, self.qp, self.region
        mtu = qp.settings.mtu
        size = rng.choice([0, rng.randrange(9), mtu, 2 * mtu, rng.randrange(5 * mtu)])
        at, data, kind = rng.randrange(SIZE - size), rng.randbytes(size), rng.randrange(5)
        immediate = rng.choice([None, rng.getrandbits(32)])
        if kind == 0:
            self.sent.append((data, immediate))
            self.posted.append((qp.send(data, immediate=immediate), {}))
        elif kind == 1:
            self.memory[at : at + size] = data
            self.sent += [(b"", immediate)] * (immediate is not None)
            work = qp.write(data, region.address + at, region.r_key, immediate=immediate)
            self.posted.append((work, {}))
        elif kind == 2:
            work = qp.read(size, self.constant.address + at, self.constant.r_key)
            self.posted.append((work, {"data": self.constant.data[at : at + size]}))
        else:
            at, value = at // 8 * 8, rng.getrandbits(64)
            old, where = int.from_bytes(self.memory[at : at + 8], "little"), region.address + at
            if kind == 3:
                work, new = qp.fetch_add(value, where, region.r_key), (old + value) % 2**64
            else:
                compare = rng.choice([old, old ^ 1])
                work = qp.compare_swap(compare, value, where, region.r_key)
                new = value if compare == old else old
            self.memory[at : at + 8] = new.to_bytes(8, "little")
            self.posted.append((work, {"original": old}))

    def check(self, peer_qp):
        for work, results in self.posted:
            assert work.status is WorkStatus.SUCCESS, self.qp.error
            assert {name: getattr(work, name) for name in results} == results
        assert self.region.data == self.memory
        assert [each[:2] for each in peer_qp.received] == self.sent


def exchange(link, operations, seed, *, with_cm, fault=0.02, mtu=256):
    rng, net = random.Random(seed), Network(link)
    psns = [2**24 - operations // 2 - each for each in (7, 33)]
    for number, host in enumerate(net.hosts):
        chances = dict.fromkeys(("lose", "duplicate", "reorder", "nak", "rnr"), fault)
        host.faults = Faults(seed=2 * seed + number, **chances)
    if with_cm:
        qps = [host.create_qp(mtu=mtu) for host in net.hosts]
        net.b.listen(qps[1], ip_service_id(7), receive_psn=psns[0])
        net.a.connect(qps[0], net.b.address, ip_service_id(7), receive_psn=psns[1])
    else:
        qps = net.pair(psns=psns, mtu=mtu)
    sides = [Side(qps[0], net.b, rng), Side(qps[1], net.a, rng)]
    for _ in range(operations):
        rng.choice(sides).post()
        if rng.random() < 0.1:
            net.run(lambda: rng.random() < 0.02)
    net.run()
    for side, peer_qp in zip(sides, qps[::-1], strict=True):
        side.check(peer_qp)
    return net, qps


def test_ten_thousand_operations_cross_the_wrap_on_a_bad_cable():
    net, qps = exchange("infiniband", 10_000, 0, with_cm=True)
    assert all(qp.requester.oldest > 2**24 for qp in qps)
    assert all(host.faults.lost > 500 for host in net.hosts)
    checker = checked(net.records)
    assert {(each.rule, str(each.severity)) for _, each in checker.findings} == {("rc.nak", "note")}
    [connection] = checker.connections
    assert sum(count for end in connection.ends for _, count in end.messages) == 10_000
    assert [end.unacknowledged for end in connection.ends] == [0, 0]


@pytest.mark.parametrize("link", ["infiniband", "roce"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS") or 5)))
def test_no_part_of_a_healthy_exchange_gives_a_violation(link, seed):
    """The capture starts and ends anywhere, may hold one direction, and loses packets itself."""
    net, _ = exchange(link, 150, seed, with_cm=seed % 2, fault=0.03, mtu=256 << seed % 5)
    rng, records = random.Random(seed), net.records
    for _ in range(12):
        start, loss, side = rng.choice([0, rng.randrange(len(records))]), rng.random() / 8, None
        if rng.random() < 0.3:
            side = slice(6, 12) if link == "roce" else slice(6, 8)
        part = [
            each
            for each in records[start : start + rng.randrange(1, 400)]
            if rng.random() > loss and (not side or each.data[side] == records[start].data[side])
        ]
        assert [each for each in serious(part) if each[2] == "violation"] == []
        assert checked(part).findings == checked(part, fast=False).findings
