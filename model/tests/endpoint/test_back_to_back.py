"""Two endpoints carry random traffic on every VL, over a cable that damages 1% of everything.

PACKETS in the environment says how many packets, and SEED which. `pytest -s` shows the tally.
"""

import os
import random
from collections import Counter, deque

from ibgold import BTH, GRH, LRH, Device, Endpoint, LinkPacket, Packet, PortState
from support.cable import Cable, unharmed
from support.manager import HIGH, LOW, MS, US, arbitration, nonzero

SHORT_RUN = 16_000
PACKETS = int(os.environ.get("PACKETS") or SHORT_RUN)
SEED = int(os.environ.get("SEED") or 0)
VLS = range(8)
BACKLOG = 24  # packets that a user keeps waiting in its port
PAYLOADS = [range(64), range(64, 1024), range(1024, 4097), range(4090, 4097)]
TABLES = [
    (arbitration((7, 16), (6, 255)), HIGH),
    (arbitration(*((vl, 1 + 20 * vl) for vl in range(7))), LOW),
]


def assorted_bodies(rng, side):
    """Packets of many shapes for each VL, from LRH to pad. A serial number goes in the PSN."""

    def one(vl):
        multicast = rng.random() < 0.1
        lrh = LRH(vl=vl, sl=vl, dlid=0xC001 if multicast else 2 - side, slid=1 + side)
        bth = BTH(opcode=0x64 if multicast else 0x04, dest_qp=0xFFFFFF if multicast else 5)
        grh = GRH() if multicast or rng.random() < 0.1 else None
        packet = Packet.build(lrh, bth, rng.randbytes(rng.choice(rng.choice(PAYLOADS))), grh=grh)
        psn_at = packet.offset_of(BTH) + 9
        return packet[:psn_at], packet[psn_at + 3 : -6]

    return [[one(vl) for _ in range(64)] for vl in VLS]


class User:
    """The logic behind one port, with what it has sent that is still on its way."""

    def __init__(self, endpoint, rng, side, packets):
        self.endpoint, self.rng, self.left = endpoint, rng, packets
        self.bodies = assorted_bodies(rng, side)
        self.queued = [deque() for _ in VLS]  # in its own port
        self.backlog = 0
        self.due = [deque() for _ in VLS]  # arrived unharmed from the other user
        self.stalled_until = 0
        self.blocks = Counter()

    def send(self):
        while self.left and self.backlog < BACKLOG:
            vl = self.rng.choice(VLS)
            head, tail = self.rng.choice(self.bodies[vl])
            body = head + (self.left % (1 << 24)).to_bytes(3) + tail
            assert self.endpoint.send(body) is None
            self.queued[vl].append(body)
            self.left, self.backlog = self.left - 1, self.backlog + 1

    def take(self, now, tally):
        while now >= self.stalled_until and (body := self.endpoint.deliver()):
            due = self.due[body[0] >> 4]
            assert due, "a packet was delivered that was damaged, or never sent"
            assert body == due.popleft(), "a packet was lost, changed or overtaken"
            tally["packets delivered"] += 1
            if self.rng.random() < 0.005:
                self.stalled_until = now + self.rng.randrange(400 * US)
                tally["stalls"] += 1

    @property
    def busy(self):
        return self.left or self.backlog or any(self.due)


class Traffic:
    def __init__(self, cable, packets, seed):
        self.cable, self.rng, self.tally = cable, random.Random(seed), Counter()
        self.users = [
            User(end.endpoint, self.rng, side, (packets + side) // 2)
            for side, end in enumerate(cable.ends)
        ]
        self.moved_at = cable.now
        self.limits = {}  # the last FCCL for each sender and VL
        cable.damage, cable.watch = self.damage, self.watch

    def run(self):
        cable = self.cable
        while any(user.busy for user in self.users):
            assert cable.now < self.moved_at + 10 * MS, "deadlock"
            until = cable.now + MS
            for user in self.users:
                user.take(cable.now, self.tally)
                user.send()
                if cable.now < user.stalled_until < until:
                    until = user.stalled_until
            before = cable.now
            cable.step(until)
            for user, end in zip(self.users, cable.ends, strict=True):
                if user.backlog and end.packet is None and cable.now - before > 10 * US:
                    self.tally["long waits for credit"] += 1

    def damage(self, packet):
        rng = self.rng
        if rng.random() >= 0.01:
            return packet, False
        flipped, at = bytearray(packet), rng.randrange(len(packet))
        flipped[at] ^= 1 << rng.randrange(8)
        cut_short = packet[:at]
        return rng.choice([(flipped, False), (cut_short, False), (packet, True), (None, False)])

    def watch(self, side, packet, whole, drop):
        assert not (whole and drop), f"a good packet was dropped: {drop}"
        kind = "link packets" if isinstance(packet, LinkPacket) else "packets"
        self.tally[kind] += 1
        self.tally[f"{kind} damaged"] += not whole
        if kind == "link packets":
            self.limits[1 - side, packet.fields.vl] = packet.fields.fccl
            return
        sender, vl, body = self.users[side], packet[0] >> 4, packet[:-6]
        assert body == sender.queued[vl].popleft(), "a packet left changed, or out of its turn"
        sender.backlog -= 1
        sender.blocks[vl] += (len(packet) + 63) // 64
        self.moved_at = self.cable.now
        if whole:
            self.users[1 - side].due[vl].append(body)


def test_random_traffic_survives_damage_and_stalls():
    sizes = (66, 255)  # one end's buffers hold just one of the longest packets
    ports = [Endpoint(Device(data_vls=8, rx_blocks=size), flow_control=True) for size in sizes]
    cable = Cable(*ports)
    cable.bring_up(*TABLES, vl_high_limit=2)
    traffic = Traffic(cable, PACKETS, SEED)
    traffic.run()
    cable.damage = unharmed
    cable.run(MS)

    tally = traffic.tally
    wraps = min(user.blocks[vl] for user in traffic.users for vl in VLS) // 4096
    print(f"\nModel to model, seed {SEED}, {cable.now / MS:.1f} ms of line time")
    for name, count in [*sorted(tally.items()), ("credit wraps of the quietest VL", wraps)]:
        print(f"{count:>12,} {name}")

    assert tally["packets"] == PACKETS == tally["packets delivered"] + tally["packets damaged"]
    for side, (port, end) in enumerate(zip(ports, cable.ends, strict=True)):
        assert (port.port_info.port_state, port.retrains) == (PortState.ACTIVE, 0)
        assert port.deliver() is None
        for counters in (port.port_counters, port.port_counters_extended):
            most = {name: (1 << field.width) - 1 for name, field in counters.FIELDS.items()}
            assert nonzero(counters) == {
                name: min(count, most[name]) for name, count in end.tally.items() if name in most
            }
        # No credit has leaked: each VL may again fill the whole of the far buffer.
        sent = traffic.users[side].blocks
        credit = {(traffic.limits[side, vl] - sent[vl]) % 4096 for vl in VLS}
        assert credit == {sizes[1 - side]}
    if PACKETS >= SHORT_RUN:
        assert wraps >= 3
        assert all(tally[name] for name in ("stalls", "long waits for credit"))
        assert all(tally[f"{kind} damaged"] > 50 for kind in ("packets", "link packets"))
