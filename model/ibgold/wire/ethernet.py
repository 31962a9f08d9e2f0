"""The headers that RoCE has in place of an LRH, and ARP, by which a host finds its peer."""

import ipaddress

from ibgold.wire import roce
from ibgold.wire.headers import GRH
from ibgold.wire.layout import Layout, named, uint

ARP_REQUEST, ARP_REPLY = 1, 2
BROADCAST = 0xFFFF_FFFF_FFFF

_show_type = named(
    {
        roce.IPV4_TYPE: "IPv4",
        roce.IPV6_TYPE: "IPv6",
        roce.V1_TYPE: "RoCEv1",
        **dict.fromkeys(roce.VLAN_TYPES, "VLAN"),
    },
    "0x{:04X}",
)
_show_protocol = named({roce.UDP_PROTOCOL: "UDP"})


def show_mac(address: int) -> str:
    return address.to_bytes(6).hex(":")


def _show_ipv4(address: int) -> str:
    return str(ipaddress.IPv4Address(address))


def _show_ipv6(address: int) -> str:
    return str(ipaddress.IPv6Address(address))


class Ethernet(Layout, size=14):
    destination: int = uint("Destination", 0, 48, show_mac)
    source: int = uint("Source", 48, 48, show_mac)
    ether_type: int = uint("EtherType", 96, 16, _show_type, default=roce.IPV4_TYPE)


class VLAN(Layout, size=4):
    priority: int = uint("Priority", 0, 3)
    drop_eligible: int = uint("DropEligible", 3, 1)
    vlan_id: int = uint("ID", 4, 12, str)
    ether_type: int = uint("EtherType", 16, 16, _show_type)


class IPv4(Layout, size=20):
    """Length counts from this header through the ICRC."""

    version: int = uint("Version", 0, 4, default=4)
    ihl: int = uint("IHL", 4, 4, default=5)
    dscp: int = uint("DSCP", 8, 6)
    ecn: int = uint("ECN", 14, 2)
    length: int = uint("Length", 16, 16, str)
    identification: int = uint("Identification", 32, 16)
    flags: int = uint("Flags", 48, 3, named({2: "do not fragment"}), default=2)
    fragment_offset: int = uint("FragmentOffset", 51, 13, str)
    ttl: int = uint("TTL", 64, 8, default=64)
    protocol: int = uint("Protocol", 72, 8, _show_protocol, default=roce.UDP_PROTOCOL)
    checksum: int = uint("Checksum", 80, 16)
    source: int = uint("Source", 96, 32, _show_ipv4)
    destination: int = uint("Destination", 128, 32, _show_ipv4)


class IPv6(Layout, size=40):
    """Length counts the bytes after this header through the ICRC."""

    version: int = uint("Version", 0, 4, default=6)
    traffic_class: int = uint("TrafficClass", 4, 8)
    flow_label: int = uint("FlowLabel", 12, 20)
    length: int = uint("Length", 32, 16, str)
    next_header: int = uint("NextHeader", 48, 8, _show_protocol)
    hop_limit: int = uint("HopLimit", 56, 8)
    source: int = uint("Source", 64, 128, _show_ipv6)
    destination: int = uint("Destination", 192, 128, _show_ipv6)


class UDP(Layout, size=8):
    """Length counts from this header through the ICRC. A checksum of 0 means that there is none."""

    source_port: int = uint("SourcePort", 0, 16, str)
    destination_port: int = uint("DestinationPort", 16, 16, str, default=roce.UDP_PORT)
    length: int = uint("Length", 32, 16, str)
    checksum: int = uint("Checksum", 48, 16)


class ARP(Layout, size=28):
    """For IPv4 on Ethernet."""

    hardware_type: int = uint("HardwareType", 0, 16, default=1)
    protocol_type: int = uint("ProtocolType", 16, 16, default=roce.IPV4_TYPE)
    hardware_size: int = uint("HardwareSize", 32, 8, default=6)
    protocol_size: int = uint("ProtocolSize", 40, 8, default=4)
    operation: int = uint("Operation", 48, 16, default=ARP_REQUEST)
    sender_mac: int = uint("SenderMAC", 64, 48, show_mac)
    sender_ip: int = uint("SenderIP", 112, 32, _show_ipv4)
    target_mac: int = uint("TargetMAC", 144, 48, show_mac)
    target_ip: int = uint("TargetIP", 192, 32, _show_ipv4)


def envelope_of(parts: roce.Frame) -> list[tuple[int, type[Layout]]]:
    """Each header before the BTH, with the byte at which it starts."""
    slots: list[tuple[int, type[Layout]]] = [(0, Ethernet)] if parts.ip else []
    slots += [(at, VLAN) for at in range(Ethernet.SIZE, parts.ip, VLAN.SIZE)]
    if parts.is_v1:
        return [*slots, (parts.ip, GRH)]
    return [*slots, (parts.ip, IPv4 if parts.is_ipv4 else IPv6), (parts.udp, UDP)]
