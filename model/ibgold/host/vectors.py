"""A fixed exchange with its golden replies, for benches that cannot run Python."""

from collections.abc import Iterator
from typing import NamedTuple

from ibgold.config.device import Device
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.endpoint import Endpoint
from ibgold.host.host import Host
from ibgold.mad.attributes import (
    GUIDInfo,
    LedInfo,
    NodeInfo,
    PKeyTable,
    PortInfo,
    PortState,
    SLtoVLMappingTable,
    VLArbitrationTable,
)
from ibgold.mad.counters import ClassPortInfo, PortCounters, PortCountersExtended
from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SPEED_NEGOTIATION, perf_get, port_info_set, subn_get, subn_set
from ibgold.wire.crc import vcrc

_ENABLED = ("link_width_enabled", "link_speed_enabled")


class Vector(NamedTuple):
    title: str
    request: Packet
    reply: Packet | None
    drop: Drop | None = None


def vectors(device: Device) -> list[Vector]:
    """Discovery comes first, so that a device with only NodeInfo passes the leading vectors."""
    endpoint, found = Endpoint(device), []
    # A manager writes back what it read. For a port whose value is not stated, 0 does the same.
    unknown = [
        it
        for it in _ENABLED
        if not {it, it.replace("enabled", "supported")} & {*device.port_fields}
    ]

    def play(title: str, data: bytes) -> Packet | None:
        request = Packet(data)
        if port_info_set(request):
            request = request.edit(**dict.fromkeys(unknown, 0))
        outcome = endpoint.receive(request)
        found.append(Vector(title, request, outcome.reply, outcome.drop))
        return outcome.reply

    for title, request in _discovery():
        play(f"discover: {title}", request)
    host = Host()
    while host.request:
        host.receive(play(f"bring-up: {host.request}", host.request))
    for tid, (title, packet) in enumerate(_configured(endpoint, device), start=0x2000):
        play(f"Active: {title}", packet.edit(tid=tid))
    return found


def _discovery() -> Iterator[tuple[str, bytes]]:
    get = subn_get(NodeInfo, tid=1)
    yield "Get(NodeInfo)", get
    must_be_dropped = {
        "speed negotiation": get.edit(
            method=Method.SEND,
            hop_pointer=0,
            attribute_id=SPEED_NEGOTIATION,
            attribute_modifier=SPEED_NEGOTIATION,
        ),
        "ICRC with its bytes reversed": get.edit(icrc=get.icrc[::-1]),
        "VCRC with its bytes reversed": get.edit(vcrc=get.vcrc[::-1]),
        "VCRC repeated": get + get.vcrc,
        "VCRC computed a second time": get + vcrc(get),
        "PktLen one too large": get.edit(pkt_len=0x49),
        "LVer 1": get.edit(lver=1),
        "a route that goes further": get.edit(hop_count=2),
    }
    for tid, (title, request) in enumerate(must_be_dropped.items(), start=2):
        yield f"{title}, to be dropped", request
        yield "Get(NodeInfo), still answered", get.edit(tid=tid)
    yield "Get(NodeInfo) with P_Key 0, which QP0 ignores", get.edit(tid=0x10, p_key=0)
    three_hops = {"initial_path": bytes([0, 1, 7, 3]), "return_path": bytes([0, 4, 9])}
    yield "Get(NodeInfo), 3 hops", get.edit(tid=0x11, hop_pointer=3, hop_count=3, **three_hops)


def _configured(endpoint: Endpoint, device: Device) -> Iterator[tuple[str, Packet]]:
    port, absent = endpoint.port_info, device.num_ports + 1
    yield "Get(NodeInfo) for another LID, to be dropped", subn_get(NodeInfo, to_lid=port.lid + 1)
    yield "Get(PortInfo) by LID", subn_get(PortInfo, to_lid=port.lid)
    yield "Set(P_KeyTable)", subn_set(PKeyTable(p_keys=(0x7FFF,)))
    for optional in (
        subn_get(GUIDInfo),
        subn_set(SLtoVLMappingTable(vls=(0,) * 15 + (15,))),
        subn_get(VLArbitrationTable, VLArbitrationTable.LOW),
        subn_set(LedInfo(led_mask=1)),
    ):
        if optional.smp and optional.smp.attribute_id in endpoint.node.sma.handlers:
            yield str(optional), optional
    yield "ClassVersion 2, status 0x04", subn_get(NodeInfo, class_version=2)
    yield "an undefined method, status 0x08", subn_get(NodeInfo, method=0x10)
    yield "an unknown attribute, status 0x0C", subn_get(NodeInfo, attribute_id=0x00FF)
    yield "Set(NodeInfo), status 0x0C", subn_set(NodeInfo())
    yield f"Get(PortInfo) of port {absent}, status 0x1C", subn_get(PortInfo, absent)
    back_to_armed = port.replace(port_state=PortState.ARMED, port_physical_state=0)
    yield "Set(PortInfo) from Active to Armed, status 0x1C", subn_set(back_to_armed)
    # Last, so that a device with no PMA passes all the others.
    for attribute in (ClassPortInfo, PortCounters, PortCountersExtended):
        yield (
            f"Get({attribute.TITLE})",
            perf_get(attribute, to_lid=port.lid, port=device.local_port_num),
        )
