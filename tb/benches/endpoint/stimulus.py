"""Random packets. Most are valid but for one thing, so that each check is met on its own."""

import random

from ibgold import (
    BTH,
    GRH,
    LRH,
    ClassPortInfo,
    GUIDInfo,
    LedInfo,
    LinkPacket,
    Method,
    NodeDescription,
    NodeInfo,
    Packet,
    PhysicalState,
    PKeyTable,
    PortCounters,
    PortCountersExtended,
    PortInfo,
    SLtoVLMappingTable,
    VLArbitrationTable,
    perf_get,
    subn_get,
    subn_set,
    vcrc,
)

# Each attribute, with its usual modifiers.
ATTRIBUTES = {
    NodeInfo: [0],
    NodeDescription: [0],
    PortInfo: [0, 0, 1, 2],
    PKeyTable: [0, 0, 1, 2],
    GUIDInfo: [0],
    SLtoVLMappingTable: [0, 1],
    VLArbitrationTable: [1 << 16, 3 << 16, 1 << 16 | 1, 2 << 16, 4 << 16],
    LedInfo: [0],
}


def edgy(width, *likely):
    """A value of `width` bits; often an extreme, a single bit, or one of `likely`."""
    top = (1 << width) - 1
    return random.choice([0, top, 1 << random.randrange(width), random.randint(0, top), *likely])


def modifier(attribute):
    usual = random.choice(ATTRIBUTES[attribute])
    return usual if random.random() < 0.85 else edgy(32, 1 << 31 | 1, 1 << 16, 3, 4)


def port_info(port):
    """The port as it stands, with a few fields changed; now and then, all of them."""
    fields = PortInfo.FIELDS
    names = fields if random.random() < 0.15 else random.sample(list(fields), 3)
    wanted = port.replace(
        port_state=random.choice([0, 0, 1, 2, 3, 4, min(port.port_state + 1, 4)]),
        port_physical_state=random.choice([0] * 12 + [1, 2, 4, 5]),
        lid=port.lid or 2,
        master_sm_lid=1,
    ).replace(**{name: edgy(fields[name].width, 1) for name in names})
    # A trap that came again would race with the packets that end it.
    wanted = wanted.replace(subnet_timeout=wanted.subnet_timeout | 16)
    disables = wanted.port_physical_state == PhysicalState.DISABLED  # for good, so tested apart
    return wanted.replace(port_physical_state=0) if disables else wanted


def smp(port):
    attribute = random.choice(list(ATTRIBUTES))
    to_lid = port.lid if random.random() < 0.3 else None
    if random.random() < 0.6:
        packet = subn_get(attribute, modifier(attribute), to_lid=to_lid)
    elif random.random() < 0.6:
        packet = subn_set(port_info(port), modifier(PortInfo), to_lid=to_lid)
    else:
        packet = subn_set(
            attribute.unpack(random.randbytes(64)), modifier(attribute), to_lid=to_lid
        )
    if to_lid is None:
        hops = random.choice([0, 1, 2, 63, random.randrange(64)])
        paths = {"initial_path": random.randbytes(64), "return_path": random.randbytes(64)}
        packet = packet.edit(hop_count=hops, hop_pointer=hops + (random.random() < 0.1), **paths)
    m_key = port.m_key if random.random() < 0.85 else edgy(64)
    return packet.edit(tid=edgy(64), m_key=m_key, p_key=edgy(16), psn=edgy(24), sl=edgy(4))


def query(port):
    attribute = random.choice([ClassPortInfo, PortCounters, PortCountersExtended])
    packet = perf_get(attribute, to_lid=port.lid, tid=edgy(64), src_qp=edgy(24), sl=edgy(4))
    if attribute is not ClassPortInfo and random.random() < 0.3:
        return packet.edit(method=Method.SET, counter_select=edgy(16))
    return packet


def data(port, most=96):
    near = port.lid ^ 1 << random.randrange(8)  # ours or not, by the LMC
    lrh = LRH(
        vl=random.choice([0, 0, 1, edgy(4)]),
        sl=edgy(4),
        dlid=random.choice([port.lid, port.lid, near, edgy(16, 0xBFFF, 0xC000, 0xFFFE)]),
        slid=edgy(16),
    )
    grh = GRH.unpack(random.randbytes(GRH.SIZE)) if random.random() < 0.4 else None
    bth = BTH.unpack(random.randbytes(BTH.SIZE))
    bth = bth.replace(p_key=random.choice([0xFFFF, 0xFFFF, 0x7FFF, bth.p_key]))
    return Packet.build(lrh, bth, random.randbytes(random.randint(0, most)), grh=grh)


def with_a_field_changed(packet):
    """The CRCs are made right again. Reserved bits count as fields."""
    headers = [each for each in packet.dissect() if each.field.offset < 8 * 64]
    field = random.choice(headers).field
    body = bytearray(packet[:-6])
    if field.span.stop <= len(body):
        field.write(body, field.from_bits(edgy(field.width, 1 if field.width < 3 else 5)))
    return Packet.seal(body)


def damaged(packet):
    at = random.randrange(len(packet))
    flipped = packet[:at] + bytes([packet[at] ^ 1 << random.randrange(8)]) + packet[at + 1 :]
    return random.choice(
        [
            flipped,
            flipped[:-2] + vcrc(flipped[:-2]),
            packet[: at + 1],
            packet[: random.randint(1, 12)],
            packet + random.randbytes(random.randint(1, 9)),
            packet + packet.vcrc,
            packet + vcrc(packet),
            Packet.seal(packet[:-6] + bytes(4)),
            Packet.seal(packet[:-10]),
        ]
    )


def damaged_link_packet():
    good = LinkPacket.build(vl=edgy(4), fctbs=edgy(12), fccl=edgy(12))
    flipped = (int.from_bytes(good) ^ 1 << random.randrange(48)).to_bytes(6)
    wrong_op = LinkPacket.build(op=random.randrange(2, 16))
    return random.choice([flipped, wrong_op, good[: random.randint(1, 5)], good + good[4:]])


def any_packet(port):
    if random.random() < 0.05:
        return LinkPacket(damaged_link_packet())
    packet = random.choices([smp, query, data], [5, 2, 4])[0](port)
    corrupt = random.choices([bytes, with_a_field_changed, damaged], [5, 3, 2])[0]
    return Packet(corrupt(packet))
