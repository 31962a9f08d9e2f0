"""RoCE: a BTH and all that follows it, on Ethernet. RoCEv2 puts it in UDP, and RoCEv1 behind a GRH.

A frame here starts at its Ethernet header, or for RoCEv2 at its IP header.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ibgold.wire.crc import ICRC_SIZE, crc32
from ibgold.wire.data_packet import DataPacket
from ibgold.wire.headers import BTH, GRH, LNH, LRH

UDP_PORT = 4791
UDP_PROTOCOL = 17
UDP_SIZE = 8
IPV4_TYPE, ARP_TYPE, IPV6_TYPE, V1_TYPE = 0x0800, 0x0806, 0x86DD, 0x8915
VLAN_TYPES = (0x8100, 0x88A8, 0x9100, 0x9200)
ETHER_TYPES = {4: IPV4_TYPE.to_bytes(2), 6: IPV6_TYPE.to_bytes(2)}  # by IP version
ADDRESSES_SIZE = 12
LEAST_FRAME = 60  # a shorter one is padded, before its FCS
IPV4_MAPPED = 0xFFFF << 32
NATIVE_BTH_AT = LRH.SIZE + GRH.SIZE
NO_LRH = b"\xff" * LRH.SIZE  # the ICRC starts with these
MARKS = re.compile(rb"\x12\xb7|\x89\x15[\x60-\x6f]")  # each RoCE frame has one of these

_VLAN_TAGS = tuple(each.to_bytes(2) for each in VLAN_TYPES)
_V1_TYPE = V1_TYPE.to_bytes(2)
_IPV4_SIZE, _IPV6_SIZE = 20, 40
_FRAGMENTED = 0x3FFF
# An EtherType and what follows it: IPv4, ARP, IPv6, RoCEv1, pause frames, LLDP and PTP.
_KNOWN_TYPE = re.compile(
    rb"\x08\0[\x45-\x4f]|\x08\x06\0\x01|(\x86\xdd|\x89\x15)[\x60-\x6f]|\x88[\x08\x09\xcc\xf7]"
)


class Frame(NamedTuple):
    """Where each part of a frame starts, and where its IP header says that it ends.

    In RoCEv1, `ip` is the place of the GRH, and `udp` is that of the BTH.
    """

    ip: int
    udp: int
    bth: int
    end: int
    is_ipv4: bool

    @property
    def icrc(self) -> int:
        return self.end - ICRC_SIZE

    @property
    def is_v1(self) -> bool:
        return self.udp == self.bth

    @property
    def has_room(self) -> bool:
        return self.icrc >= self.bth + BTH.SIZE

    def fits(self, size: int) -> bool:
        """Whether a frame of this size holds all of it, with a BTH and an ICRC."""
        return self.has_room and self.end <= size


def ether_type_at(frame: bytes) -> int:
    """The place of the EtherType that follows any VLAN tags."""
    at = ADDRESSES_SIZE
    while frame[at : at + 2] in _VLAN_TAGS:
        at += 4
    return at


def locate(frame: bytes) -> Frame | None:
    """None unless the frame is RoCE."""
    ip = ether_type_at(frame) + 2
    kind, version = frame[ip - 2 : ip], frame[ip] >> 4 if len(frame) > ip else 0
    if kind == ETHER_TYPES.get(version):
        return _in_udp(frame, ip)
    if kind == _V1_TYPE and version == 6:
        bth = ip + GRH.SIZE
        return Frame(ip, bth, bth, bth + int.from_bytes(frame[ip + 4 : ip + 6]), False)
    return _in_udp(frame, 0)


def _in_udp(frame: bytes, ip: int) -> Frame | None:
    head = frame[ip : ip + _IPV4_SIZE]
    if len(head) < _IPV4_SIZE or head[0] >> 4 not in ETHER_TYPES:
        return None
    if is_ipv4 := head[0] >> 4 == 4:
        size, length = 4 * (head[0] & 15), head[2] << 8 | head[3]
        is_udp = head[9] == UDP_PROTOCOL and not (head[6] << 8 | head[7]) & _FRAGMENTED
    else:
        size, length = _IPV6_SIZE, _IPV6_SIZE + (head[4] << 8 | head[5])
        is_udp = head[6] == UDP_PROTOCOL
    udp = ip + size
    if is_udp and size >= _IPV4_SIZE and int.from_bytes(frame[udp + 2 : udp + 4]) == UDP_PORT:
        return Frame(ip, udp, udp + UDP_SIZE, ip + length, is_ipv4)
    return None


def is_network_traffic(data: bytes) -> bool:
    """Whether it starts as an Ethernet frame or an IP packet does, be it RoCE or not."""
    is_ipv4 = data[:1] == b"\x45" and len(data) >= _IPV4_SIZE and not checksum(data[:_IPV4_SIZE])
    return bool(is_ipv4 or _KNOWN_TYPE.match(data, ether_type_at(data)) or locate(data))


def checksum(data: bytes) -> int:
    """The checksum of IP and UDP. It is 0 over bytes that hold their own right checksum."""
    # Since 0x10000 leaves 1, the remainder is the sum of the words with its carries added in.
    return -(int.from_bytes(data) << 8 * (len(data) % 2)) % 0xFFFF


def addresses(frame: bytes, parts: Frame) -> tuple[int, int]:
    """The source and the destination as GIDs, which hold IP addresses as Linux makes them."""
    ip = parts.ip
    if parts.is_ipv4:
        both = int.from_bytes(frame[ip + 12 : ip + 20])
        return IPV4_MAPPED | both >> 32, IPV4_MAPPED | both & 0xFFFF_FFFF
    return int.from_bytes(frame[ip + 8 : ip + 24]), int.from_bytes(frame[ip + 24 : ip + 40])


def show_address(address: int) -> str:
    """A LID, or a GID that holds an IP address."""
    if address >> 32 == IPV4_MAPPED >> 32:
        return ".".join(map(str, address.to_bytes(16)[-4:]))
    if not address >> 16:
        return f"LID {address}"
    import ipaddress  # slow to import

    return str(ipaddress.IPv6Address(address))


def as_native(frame: bytes) -> bytes | None:
    """The packet that would carry the same transport on InfiniBand, if the frame is whole.

    It has LIDs of 0, and a GRH with the frame's addresses.
    """
    parts = locate(frame)
    if not (parts and parts.fits(len(frame))):
        return None
    (source, destination), transport = addresses(frame, parts), frame[parts.bth : parts.icrc]
    words, odd = divmod(NATIVE_BTH_AT + len(transport) + ICRC_SIZE, 4)
    if odd or words >> LRH.FIELDS["pkt_len"].width:
        return None
    grh = GRH(pay_len=len(transport) + ICRC_SIZE, sgid=source, dgid=destination)
    return DataPacket.seal(LRH(lnh=LNH.GLOBAL, pkt_len=words).pack() + grh.pack() + transport)


def masks(parts: Frame) -> dict[str, dict[int, int]]:
    """What the network may rewrite, and so counts as ones: the bits of each byte, by name."""
    ip = parts.ip
    if parts.is_ipv4:
        found = {"IPv4.TOS": {ip + 1: 0xFF}, "IPv4.TTL": {ip + 8: 0xFF}}
        found["the IPv4 checksum"] = {ip + 10: 0xFF, ip + 11: 0xFF}
    else:
        names = ("GRH.TClass", "GRH.HopLmt", "GRH.FlowLabel")
        names = names if parts.is_v1 else ("IPv6.TrafficClass", "IPv6.HopLimit", "IPv6.FlowLabel")
        bits = {ip: 0x0F, ip + 1: 0xF0}, {ip + 7: 0xFF}, {ip + 1: 0x0F, ip + 2: 0xFF, ip + 3: 0xFF}
        found = dict(zip(names, bits, strict=True))
    if not parts.is_v1:
        found["the UDP checksum"] = {parts.udp + 6: 0xFF, parts.udp + 7: 0xFF}
    return found | {"BTH byte 4": {parts.bth + 4: 0xFF}}


def covered(
    frame: bytes, parts: Frame, hidden: Iterable[dict[int, int]], *, ones: bool = True
) -> bytes:
    """The bytes from the IP header up to the ICRC, with the `hidden` bits set, or cleared."""
    data = bytearray(frame)
    for mask in hidden:
        for at, bits in mask.items():
            data[at] = data[at] | bits if ones else data[at] & ~bits
    return bytes(data[parts.ip : parts.icrc])


def icrc(frame: bytes, parts: Frame) -> bytes:
    """The right ICRC, for a frame that holds all the bytes before it."""
    data = NO_LRH + covered(frame, parts, masks(parts).values())
    return crc32(data, 0).to_bytes(ICRC_SIZE, "little")


def has_valid_icrc(frame: bytes, parts: Frame) -> bool:
    return parts.fits(len(frame)) and frame[parts.icrc : parts.end] == icrc(frame, parts)
