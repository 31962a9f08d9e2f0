"""The captures that check_speed.py times. Each is seeded, and is written to an open file."""

import random
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count, islice
from typing import BinaryIO

import ibgold
from ibgold import BTH, LRH, Device, Endpoint, Host, NodeInfo, Packet, PortInfo, PortState
from ibgold.capture.pcap.pcap import PcapWriter
from ibgold.mad.datagram import DirectedSMP, Method, PerfMAD
from ibgold.mad.requests import mad_packet, smp_packet, subn_get, subn_set
from ibgold.wire.crc import vcrc
from ibgold.wire.roce import checksum

PACKETS = 200_000
NODES = 3000
_SWITCH_PORTS, _SPINES, _LEAVES = 36, 12, 14  # _LEAVES for each spine
_SWITCH_INFO, _FORWARDING_TABLE = 0x12, 0x19
_IN_FLIGHT = 4  # OpenSM's default
_MTU = 2048

Traffic = Iterable[tuple[bytes, bool]]  # each packet, and whether the far end sent it


@dataclass
class _Node:
    lid: int
    path: bytes
    endpoint: Endpoint | None  # None for a switch
    ports: dict[int, PortInfo] = field(default_factory=dict)  # a switch's cabled ports, and port 0

    def answer(self, request: DirectedSMP) -> bytes:
        if self.endpoint:
            arrived = smp_packet(request.replace(hop_pointer=request.hop_count))
            reply = self.endpoint.respond(arrived).smp
            assert reply
            assert not reply.status
            return reply.data
        number = request.attribute_modifier
        if request.attribute_id == NodeInfo.ID:
            guid = 0x0002_C900_0000_0000 | self.lid
            node = NodeInfo(base_version=1, class_version=1, node_type=2, num_ports=_SWITCH_PORTS)
            return node.replace(
                node_guid=guid, port_guid=guid, partition_cap=8, local_port_num=1
            ).pack()
        if request.attribute_id != PortInfo.ID:
            return request.data
        if request.method == Method.SET:
            wanted = PortInfo.unpack(request.data)
            state = wanted.port_state or self.ports[number].port_state
            self.ports[number] = wanted.replace(port_state=state, port_physical_state=5)
        return self.ports.get(number, PortInfo(port_state=1, port_physical_state=2)).pack()

    def port_set(self, number: int, state: int) -> tuple[int, int, int, bytes]:
        port = self.endpoint.port_info if self.endpoint else self.ports[number]
        port = port.replace(port_state=state, port_physical_state=0)
        if self.endpoint or not number:
            port = port.replace(lid=self.lid, master_sm_lid=1, subnet_timeout=18)
        return Method.SET, PortInfo.ID, number, port.pack()


def _fabric() -> list[_Node]:
    """A tree of switches, three deep, with adapters on its leaves."""
    spines = [bytes([0, 1, 2 + each]) for each in range(_SPINES)]
    leaves = [spine + bytes([2 + each]) for spine in spines for each in range(_LEAVES)]
    adapters = (leaf + bytes([port]) for port in count(2) for leaf in leaves)
    nodes, port = {}, Endpoint().port_info
    for lid, path in enumerate(islice(chain([b"\0\1"], spines, leaves, adapters), NODES), start=2):
        if len(path) > len(leaves[0]):
            device = Device(node_guid=lid << 8, port_guid=lid << 8 | 1, description=f"node {lid}")
            nodes[path] = _Node(lid, path, Endpoint(device))
        else:
            nodes[path] = _Node(lid, path, None, {0: port, 1: port})
        if parent := nodes.get(path[:-1]):
            parent.ports[path[-1]] = port
    return list(nodes.values())


def _requests(nodes: list[_Node]) -> Iterator[tuple[_Node, tuple[int, int, int, bytes]]]:
    """Each request's method, attribute, modifier and data, in the order of OpenSM's first sweep."""
    rng = random.Random(0)
    for node in nodes:
        asked = [(NodeInfo.ID, 0), (ibgold.NodeDescription.ID, 0), (ibgold.PKeyTable.ID, 0)]
        if node.endpoint:
            asked += [(PortInfo.ID, 1)]
        else:
            asked += [(_SWITCH_INFO, 0), *((PortInfo.ID, n) for n in range(_SWITCH_PORTS + 1))]
        yield from ((node, (Method.GET, *each, b"")) for each in asked)
    for node in nodes:
        table = ibgold.PKeyTable(p_keys=(0xFFFF, 0x8000 | node.lid))
        yield node, (Method.SET, table.ID, 0, table.pack())
    for node in nodes:
        yield node, node.port_set(1 if node.endpoint else 0, PortState.NO_CHANGE)
    for block in range(NODES // 64 + 1):
        for node in nodes:
            if not node.endpoint:
                ports = bytes(rng.choices(range(1, _SWITCH_PORTS + 1), k=64))
                yield node, (Method.SET, _FORWARDING_TABLE, block, ports)
    for state in (PortState.NO_CHANGE, PortState.ARMED, PortState.ACTIVE):
        for node in nodes:
            for number in [1] if node.endpoint else [*filter(None, node.ports)]:
                yield node, node.port_set(number, state)


def _sweep() -> Traffic:
    """As seen on the manager's cable. A switch is asked one thing at a time."""
    replies: list[tuple[_Node, bytes]] = []
    for tid, (node, (method, attribute, modifier, data)) in enumerate(_requests(_fabric()), 1):
        while len(replies) >= _IN_FLIGHT or any(each is node for each, _ in replies):
            yield replies.pop(0)[1], True
        hops = len(node.path) - 1
        request = DirectedSMP(
            method=method,
            tid=7 << 32 | tid,
            attribute_id=attribute,
            attribute_modifier=modifier,
            data=data,
            hop_pointer=1,
            hop_count=hops,
            initial_path=node.path,
        )
        reply = request.replace(
            method=Method.GET_RESP,
            direction=1,
            data=node.answer(request),
            return_path=b"\0" + b"\1" * hops,
        )
        yield smp_packet(request, psn=tid), False
        replies.append((node, smp_packet(reply, psn=tid)))
    yield from ((reply, True) for _, reply in replies)


def _polling() -> Traffic:
    """A monitor reads both sets of counters from every port."""
    rng, tids = random.Random(0), count(1)
    for turn in range(1, 9):
        for lid in range(2, NODES + 2):
            for kind in (ibgold.PortCounters, ibgold.PortCountersExtended):
                mad = PerfMAD(tid=next(tids), attribute_id=kind.ID, data=kind(port_select=1).pack())
                words = turn << 24 | rng.getrandbits(24)
                counters = kind(port_select=1, xmit_data=words, xmit_pkts=words >> 6)
                reply = mad.replace(method=Method.GET_RESP, data=counters.pack())
                yield mad_packet(mad.pack(), dlid=lid, slid=1), False
                yield mad_packet(reply.pack(), dlid=1, slid=lid), True


def _transport() -> Iterator[tuple[int, bytes, bool]]:
    """Sends and RDMA Writes of up to 8 KB on 64 connections, each with its ACK.

    It gives the connection, the bytes from BTH to pad, and whether the responder sent them.
    """
    rng, psns, msns = random.Random(0), [0] * 64, [0] * 64

    def packet(opcode: int, qp: int, psn: int, rest: bytes) -> bytes:
        pad = -len(rest) % 4
        return struct.pack(">BBHII", opcode, pad << 4, 0xFFFF, qp, psn) + rest + bytes(pad)

    while True:
        connection, size = rng.randrange(64), int(2 ** rng.uniform(3, 13))
        is_write, starts = rng.random() < 0.5, range(0, size, _MTU)
        for start in starts:
            is_first, is_last = start == 0, start == starts[-1]
            opcode = (4 if is_last else 0) if is_first else (2 if is_last else 1)
            data = rng.randbytes(min(_MTU, size - start))
            if is_write and is_first:
                data = struct.pack(">QII", rng.getrandbits(40), 0x1234, size) + data
            psns[connection] += 1
            psn = is_last << 31 | psns[connection]
            yield connection, packet(opcode + 6 * is_write, 0x100 + connection, psn, data), False
        msns[connection] += 1
        aeth = (0x1F << 24 | msns[connection]).to_bytes(4)
        yield connection, packet(0x11, 0x200 + connection, psns[connection], aeth), True


def rc_traffic() -> Traffic:
    for connection, rest, is_ack in _transport():
        lids = (1, 2 + connection % 16)[:: 1 if is_ack else -1]
        lrh = struct.pack(">HHHH", 2, lids[0], len(rest) // 4 + 3, lids[1])
        yield Packet.seal(lrh + rest), is_ack


def _repeated() -> Traffic:
    """A bring-up, then Gets of six attributes by both routes, a few Sets, and as much data."""
    rng, endpoint = random.Random(0), Endpoint()
    for number, packet in enumerate(Host(lid=2).bring_up(endpoint)):
        yield packet, bool(number % 2)
    kinds = NodeInfo, ibgold.NodeDescription, PortInfo, ibgold.PKeyTable, ibgold.GUIDInfo
    requests = [
        subn_get(kind, to_lid=lid) for kind in (*kinds, ibgold.LedInfo) for lid in (None, 2)
    ]
    requests += [subn_set(ibgold.LedInfo(led_mask=on)) for on in (0, 1)]
    for tid in count(1000):
        request = rng.choice(requests).edit(tid=tid, psn=tid)
        yield from ((request, False), (endpoint.respond(request), True))
        for dlid, slid in ((2, 1), (1, 2)):
            bth, payload = BTH(opcode=0x04, dest_qp=5, psn=tid), rng.randbytes(rng.randint(4, 272))
            yield Packet.build(LRH(dlid=dlid, slid=slid), bth, payload), slid == 2


def _write(file: BinaryIO, traffic: Traffic) -> None:
    writer = PcapWriter(file)
    for number, (packet, from_device) in enumerate(islice(traffic, PACKETS), start=1):
        writer.write(packet, nanoseconds=2000 * number, from_device=from_device)


def _write_corrupted(file: BinaryIO, corrupt: Callable[[bytes], bytes]) -> None:
    """Half SMPs and half data."""
    both = chain.from_iterable(zip(_sweep(), rc_traffic(), strict=False))
    _write(file, ((corrupt(packet), from_device) for packet, from_device in both))


def sweep(file: BinaryIO) -> None:
    _write(file, _sweep())


def polling(file: BinaryIO) -> None:
    _write(file, _polling())


def rc_data(file: BinaryIO) -> None:
    _write(file, rc_traffic())


def repeated(file: BinaryIO) -> None:
    _write(file, _repeated())


def mixed(file: BinaryIO) -> None:
    _write(file, chain(islice(_sweep(), 15_000), islice(rc_traffic(), 15_000)))


def reversed_crcs(file: BinaryIO) -> None:
    def corrupt(packet: bytes) -> bytes:
        covered = packet[:-6] + packet[-6:-2][::-1]
        return covered + vcrc(covered)[::-1]

    _write_corrupted(file, corrupt)


def damaged(file: BinaryIO) -> None:
    """No known mistake explains these CRCs, so the search for one runs to its end."""
    rng = random.Random(0)

    def corrupt(packet: bytes) -> bytes:
        data = bytearray(packet)
        data[rng.randrange(20, len(data) - 6)] ^= 1 << rng.randrange(8)
        return bytes(data)

    _write_corrupted(file, corrupt)


def roce(file: BinaryIO) -> None:
    file.write(struct.pack("<IHHIIII", 0xA1B23C4D, 2, 4, 0, 0, 0xFFFF, 1))
    for number, (connection, rest, is_ack) in enumerate(islice(_transport(), PACKETS), start=1):
        hosts = (bytes([192, 0, 2, 1]), bytes([192, 0, 2, 2 + connection % 16]))
        addresses, size = b"".join(hosts[:: -1 if is_ack else 1]), 8 + len(rest) + 4
        ip = struct.Struct(">BBHHHBBH8sHHHH")  # and UDP
        same = 20 + size, number % 0x10000, 0x4000
        udp = 0xC000 + connection, 4791, size
        masked = ip.pack(0x45, 0xFF, *same, 0xFF, 17, 0xFFFF, addresses, *udp, 0xFFFF)
        icrc = zlib.crc32(b"\xff" * 8 + masked + rest[:4] + b"\xff" + rest[5:])
        total = checksum(ip.pack(0x45, 2, *same, 64, 17, 0, addresses, *udp, 0)[:20])
        frame = b"\2\0\0\0\0\1\2\0\0\0\0\2\x08\0"
        frame += ip.pack(0x45, 2, *same, 64, 17, total, addresses, *udp, 0)
        frame += rest + icrc.to_bytes(4, "little")
        file.write(struct.pack("<IIII", 1, 2000 * number, len(frame), len(frame)) + frame)


def one_packet() -> Packet:
    return Endpoint().respond(subn_get(NodeInfo))
