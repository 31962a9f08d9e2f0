"""What goes around the transport: an LRH on InfiniBand, or Ethernet, IP and UDP for RoCEv2."""

from abc import ABC, abstractmethod
from collections import deque

from ibgold.endpoint.link.checks import check_frame
from ibgold.mad.packet import Packet
from ibgold.rdma.packet import DroppedError, TransportPacket
from ibgold.wire import roce
from ibgold.wire.crc import ICRC_SIZE
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.ethernet import ARP, ARP_REPLY, ARP_REQUEST, BROADCAST, UDP, Ethernet, IPv4
from ibgold.wire.headers import BTH, GRH, LNH, LRH, MANAGEMENT_VL, MULTICAST_LIDS
from ibgold.wire.link_packet import LinkPacket

_MOST_WAITING = 64  # packets, for an answer to ARP
_MOST_PEERS = 4096
_SOURCE_PORT = 0xC000
_LINK_LOCAL = 0xFE80 << 112


class Link(ABC):
    """What is ready for the cable waits in `outbox`."""

    address: int

    def __init__(self) -> None:
        self.outbox: deque[bytes] = deque()

    @abstractmethod
    def send(self, packet: TransportPacket) -> None: ...

    @abstractmethod
    def receive(self, data: bytes) -> TransportPacket | None:
        """None if it is no business of the transport. Raises DroppedError."""

    @abstractmethod
    def gid_of(self, address: int) -> int:
        """As a path in a REQ gives it."""


class InfiniBandLink(Link):
    """It sends on SL 0, and with a GRH to a peer that has sent one."""

    def __init__(self, lid: int) -> None:
        super().__init__()
        self.address = lid
        self.gids: dict[int, int] = {}  # by LID, where they are known
        self._grhs: dict[int, GRH] = {}

    def send(self, packet: TransportPacket) -> None:
        body, grh = packet.pack(), self._grhs.get(packet.peer)
        if grh:
            body = grh.replace(pay_len=len(body) + ICRC_SIZE).pack() + body
        lrh = LRH(
            lnh=LNH.GLOBAL if grh else LNH.LOCAL,
            dlid=packet.peer,
            pkt_len=(LRH.SIZE + len(body) + ICRC_SIZE) // 4,
            slid=self.address,
        )
        self.outbox.append(Packet.seal(lrh.pack() + body))

    def receive(self, data: bytes) -> TransportPacket | None:
        if isinstance(data, LinkPacket):
            return None
        packet = Packet.of(data)
        if drop := check_frame(packet):
            raise DroppedError(drop.value)
        lrh, grh = packet.lrh, packet.grh
        if not (lrh and packet.bth) or lrh.vl == MANAGEMENT_VL or lrh.dlid in MULTICAST_LIDS:
            return None
        if lrh.dlid != self.address:
            raise DroppedError(f"its DLID is {lrh.dlid}, and the host has LID {self.address}")
        if grh and len(self._grhs) < _MOST_PEERS:
            self._grhs[lrh.slid] = grh.replace(sgid=grh.dgid, dgid=grh.sgid)
        return TransportPacket.unpack(lrh.slid, packet[packet.offset_of(BTH) : -TRAILER_SIZE])

    def gid_of(self, address: int) -> int:
        return self.gids.get(address, _LINK_LOCAL)


class RoceLink(Link):
    """RoCEv2 on IPv4. With no `mac`, its packets start at the IP header."""

    def __init__(self, address: int, mac: int | None) -> None:
        super().__init__()
        self.address, self.mac = address, mac
        self.neighbours: dict[int, int] = {}  # each address with its MAC
        self._waiting: deque[TransportPacket] = deque(maxlen=_MOST_WAITING)
        self._identification = 0

    def send(self, packet: TransportPacket) -> None:
        if self.mac is not None and packet.peer not in self.neighbours:
            self._waiting.append(packet)
            self._send_arp(ARP_REQUEST, packet.peer, 0)
            return
        body = packet.pack()
        udp = UDP(source_port=_SOURCE_PORT, length=UDP.SIZE + len(body) + ICRC_SIZE)
        self._identification = self._identification + 1 & 0xFFFF
        ip = IPv4(
            length=IPv4.SIZE + udp.length,
            identification=self._identification,
            source=_ip(self.address),
            destination=_ip(packet.peer),
        )
        data = ip.replace(checksum=roce.checksum(ip.pack())).pack() + udp.pack() + body
        data += roce.icrc(data, roce.Frame(0, IPv4.SIZE, IPv4.SIZE + UDP.SIZE, ip.length, True))
        self._send_frame(self.neighbours.get(packet.peer, 0), roce.IPV4_TYPE, data)

    def receive(self, data: bytes) -> TransportPacket | None:
        parts = roce.locate(data)
        if not parts:
            if not roce.is_network_traffic(data):
                raise DroppedError(
                    f"it is no frame of IP or ARP: it starts {data[:16].hex(' ', -4)}"
                )
            self._receive_arp(data)
            return None
        if not parts.is_ipv4 or bool(parts.ip) != (self.mac is not None):
            start = "an IP" if self.mac is None else "an Ethernet"
            raise DroppedError(f"the host takes only RoCEv2 on IPv4, behind {start} header")
        _check_frame(data, parts)
        source, destination = roce.addresses(data, parts)
        if destination != self.address:
            names = map(roce.show_address, (destination, self.address))
            raise DroppedError("it is for {}, and the host is {}".format(*names))
        if self.mac is not None:
            ethernet = Ethernet.unpack(data)
            if ethernet.destination not in (self.mac, BROADCAST):
                show = Ethernet.FIELDS["destination"].text
                raise DroppedError(
                    f"it is for {show(ethernet.destination)}, and the host is {show(self.mac)}"
                )
            self._learn(source, ethernet.source)
        return TransportPacket.unpack(source, data[parts.bth : parts.icrc])

    def gid_of(self, address: int) -> int:
        return address

    def _receive_arp(self, frame: bytes) -> None:
        at = roce.ether_type_at(frame) + 2
        is_arp = int.from_bytes(frame[at - 2 : at]) == roce.ARP_TYPE and len(frame) >= at + ARP.SIZE
        if is_arp and (arp := ARP.unpack(frame, at)).target_ip == _ip(self.address):
            if arp.operation == ARP_REQUEST:
                self._send_arp(ARP_REPLY, arp.sender_ip, arp.sender_mac)
            self._learn(roce.IPV4_MAPPED | arp.sender_ip, arp.sender_mac)

    def _learn(self, address: int, mac: int) -> None:
        if address in self.neighbours or len(self.neighbours) < _MOST_PEERS:
            self.neighbours[address] = mac
            for packet in [each for each in self._waiting if each.peer == address]:
                self._waiting.remove(packet)
                self.send(packet)

    def _send_arp(self, operation: int, peer: int, mac: int) -> None:
        own = {"sender_mac": self.mac or 0, "sender_ip": _ip(self.address)}
        arp = ARP(operation=operation, target_mac=mac, target_ip=_ip(peer), **own)
        self._send_frame(mac or BROADCAST, roce.ARP_TYPE, arp.pack())

    def _send_frame(self, destination: int, ether_type: int, data: bytes) -> None:
        if self.mac is not None:
            header = Ethernet(destination=destination, source=self.mac, ether_type=ether_type)
            data = (header.pack() + data).ljust(roce.LEAST_FRAME, b"\0")
        self.outbox.append(data)


def _check_frame(data: bytes, parts: roce.Frame) -> None:
    if not parts.fits(len(data)) or UDP.unpack(data, parts.udp).length != parts.end - parts.udp:
        raise DroppedError("its IP length or its UDP length is wrong")
    if roce.checksum(data[parts.ip : parts.udp]):
        raise DroppedError("its IP checksum is wrong")
    if not roce.has_valid_icrc(data, parts):
        raise DroppedError("its ICRC is wrong")


def _ip(address: int) -> int:
    return address & 0xFFFF_FFFF
