"""RoCEv2: a BTH and all that follows it, in UDP on Ethernet."""

from typing import NamedTuple

from ibgold.wire.crc import ICRC_SIZE
from ibgold.wire.data_packet import DataPacket
from ibgold.wire.headers import BTH, GRH, LNH, LRH

UDP_PORT = 4791
UDP_SIZE = 8
ETHER_TYPES = {4: b"\x08\x00", 6: b"\x86\xdd"}  # by IP version
ADDRESSES_SIZE = 12
_VLAN_TAGS = (b"\x81\x00", b"\x88\xa8")
_UDP = 17
_IPV4_SIZE, _IPV6_SIZE = 20, 40
_FRAGMENTED = 0x3FFF
_IPV4_MAPPED = 0xFFFF << 32
NATIVE_BTH_AT = LRH.SIZE + GRH.SIZE


class Frame(NamedTuple):
    """Where each part of an Ethernet frame starts, and where its IP header says that it ends."""

    ip: int
    udp: int
    end: int

    @property
    def bth(self) -> int:
        return self.udp + UDP_SIZE

    @property
    def icrc(self) -> int:
        return self.end - ICRC_SIZE

    @property
    def has_room(self) -> bool:
        return self.icrc >= self.bth + BTH.SIZE


def locate(frame: bytes) -> Frame | None:
    """None unless the frame is RoCEv2."""
    at = ADDRESSES_SIZE
    while frame[at : at + 2] in _VLAN_TAGS:
        at += 4
    kind, ip = frame[at : at + 2], at + 2
    head = frame[ip : ip + _IPV4_SIZE]
    if len(head) < _IPV4_SIZE or kind != ETHER_TYPES.get(head[0] >> 4):
        return None
    if head[0] >> 4 == 4:
        size, length = 4 * (head[0] & 15), int.from_bytes(head[2:4])
        is_udp = head[9] == _UDP and not int.from_bytes(head[6:8]) & _FRAGMENTED
    else:
        size, length, is_udp = _IPV6_SIZE, _IPV6_SIZE + int.from_bytes(head[4:6]), head[6] == _UDP
    udp = ip + size
    if is_udp and size >= _IPV4_SIZE and frame[udp + 2 : udp + 4] == UDP_PORT.to_bytes(2):
        return Frame(ip, udp, ip + length)
    return None


def as_native(frame: bytes) -> bytes | None:
    """The packet that would carry the same transport on InfiniBand, if the frame is whole.

    It has LIDs of 0, and GIDs that hold the IP addresses, as Linux makes them.
    """
    parts = locate(frame)
    if not parts or not parts.has_room or parts.end > len(frame):
        return None
    ip, transport = frame[parts.ip : parts.udp], frame[parts.bth : parts.icrc]
    if ip[0] >> 4 == 4:
        source, destination = (_IPV4_MAPPED | int.from_bytes(ip[at : at + 4]) for at in (12, 16))
    else:
        source, destination = (int.from_bytes(ip[at : at + 16]) for at in (8, 24))
    words, odd = divmod(NATIVE_BTH_AT + len(transport) + ICRC_SIZE, 4)
    if odd or words >> LRH.FIELDS["pkt_len"].width:
        return None
    grh = GRH(pay_len=len(transport) + ICRC_SIZE, sgid=source, dgid=destination)
    return DataPacket.seal(LRH(lnh=LNH.GLOBAL, pkt_len=words).pack() + grh.pack() + transport)


def masks(frame: bytes, parts: Frame) -> dict[str, dict[int, int]]:
    """What the network may rewrite, and so counts as ones: the bits of each byte, by name."""
    ip = parts.ip
    if frame[ip] >> 4 == 4:
        found = {"IPv4.TOS": {ip + 1: 0xFF}, "IPv4.TTL": {ip + 8: 0xFF}}
        found["the IPv4 checksum"] = {ip + 10: 0xFF, ip + 11: 0xFF}
    else:
        found = {"IPv6.TrafficClass": {ip: 0x0F, ip + 1: 0xF0}, "IPv6.HopLimit": {ip + 7: 0xFF}}
        found["IPv6.FlowLabel"] = {ip + 1: 0x0F, ip + 2: 0xFF, ip + 3: 0xFF}
    found["the UDP checksum"] = {parts.udp + 6: 0xFF, parts.udp + 7: 0xFF}
    return found | {"BTH byte 4": {parts.bth + 4: 0xFF}}
