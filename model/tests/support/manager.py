"""The part of a subnet manager and of a peer: they set a port up, and collect what it sends."""

from ibgold import (
    Device,
    Endpoint,
    LinkPacket,
    Method,
    PortInfo,
    PortState,
    SLtoVLMappingTable,
    VLArbitrationTable,
    subn_get,
    subn_set,
)
from support.specimens import data_packet

US, MS, SECOND = 10**3, 10**6, 10**9
UPDATE_PERIOD, WATCHDOG = 32_768 * 4, 400_000 * 4  # a symbol takes 4 ns
LOW, HIGH = 0x1_0000, 0x3_0000  # the modifiers of the two arbitration tables
KEY = 0x1122334455667788


def get(endpoint):
    request = subn_get(PortInfo, m_key=endpoint.port_info.m_key)
    return endpoint.respond(request).attribute(PortInfo)


def change(endpoint, **fields):
    """Read, modify and write as a subnet manager does. Gives the reply's status and PortInfo."""
    port = get(endpoint)
    wanted = port.replace(port_state=0, port_physical_state=0).replace(**fields)
    reply = endpoint.respond(subn_set(wanted, m_key=port.m_key))
    return reply.smp.status, reply.attribute(PortInfo)


def store(endpoint, attribute, modifier=0):
    reply = endpoint.respond(subn_set(attribute, modifier, m_key=endpoint.port_info.m_key))
    assert reply.smp.status == 0


def arbitration(*entries):
    """A table of (VL, weight) pairs."""
    return VLArbitrationTable(entries=tuple(vl << 8 | weight for vl, weight in entries))


def port_in(state, device=Device(), *, settings=None, **options):
    """A port with LID 2 and nothing to send. SL n is on VL n, and the peer has given no credit."""
    endpoint = Endpoint(device, **options)
    store(endpoint, SLtoVLMappingTable(vls=tuple(range(16))))
    assert change(endpoint, **{"lid": 2, "master_sm_lid": 1} | (settings or {}))[0] == 0
    for step in range(PortState.ARMED, state + 1):
        if step == PortState.ACTIVE:
            endpoint.receive(LinkPacket.build())
        change(endpoint, port_state=step)
    assert endpoint.port_info.port_state == state
    sent(endpoint)
    return endpoint


def active_port(device=Device(), **settings):
    return port_in(PortState.ACTIVE, device, settings=settings)


def credited_port(device=Device(), **settings):
    """An Active port with flow control."""
    return port_in(PortState.ACTIVE, device, settings=settings, flow_control=True)


def body(size=28, **fields):
    """What a user sends: `size` bytes from LRH to pad, which are 6 more on the cable."""
    return data_packet(bytes(size - 20), **{"dlid": 1, "slid": 2} | fields)[:-6]


def sent(endpoint):
    """All that the port has to send now."""
    packets = []
    while (packet := endpoint.transmit()) is not None:
        packets.append(packet)
        assert len(packets) < 5000, "it never stops sending"
    return packets


def sent_until(endpoint, end):
    """Go from deadline to deadline as far as `end`, and give each packet sent behind its time."""
    log, last = [], None
    while (now := endpoint.deadline) is not None and now <= end:
        assert now != last, "the deadline has not moved on"
        endpoint.advance(last := now)
        log += [(now, packet) for packet in sent(endpoint)]
    endpoint.advance(end)
    return log


def data_of(packets):
    return [packet for packet in packets if not isinstance(packet, LinkPacket)]


def traps_of(packets):
    return [each for each in data_of(packets) if each.smp and each.smp.method == Method.TRAP]


def nonzero(attribute):
    return {name: value for name, value in vars(attribute).items() if value}


def errors(endpoint):
    """The counters of PortCounters and PortInfo that are not 0, apart from those of traffic."""
    counts = nonzero(endpoint.port_counters) | nonzero(endpoint.port_info)
    kinds = ("_errors", "_discards", "_dropped", "_downed", "_recoveries", "_violations")
    thresholds = ("local_phy_errors", "overrun_errors")
    return {n: count for n, count in counts.items() if n.endswith(kinds) and n not in thresholds}
