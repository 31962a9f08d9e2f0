"""Ways to corrupt a Get, by the check that must catch them, and routes for a good one."""

import random
from collections.abc import Callable, Iterator
from typing import Any

from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.wire.crc import VCRC_SIZE, vcrc
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.headers import GRH, LRH

Corruption = Callable[[Packet], bytes]


def edited(**fields: Any) -> Corruption:
    return lambda packet: packet.edit(**fields)


def flipped(at: int, *, new_vcrc: bool = False) -> Corruption:
    def flip(packet: Packet) -> bytes:
        data = bytearray(packet)
        data[at] ^= 0x20
        return bytes(data[:-VCRC_SIZE]) + (
            vcrc(bytes(data[:-VCRC_SIZE])) if new_vcrc else data[-VCRC_SIZE:]
        )

    return flip


def resized(words: int) -> Corruption:
    """A valid packet, with a MAD of the wrong size."""

    def resize(packet: Packet) -> bytes:
        size = len(packet) - TRAILER_SIZE + 4 * words
        body = packet[:-TRAILER_SIZE].ljust(size, b"\0")[:size]
        return Packet.seal(
            LRH.unpack(body).replace(pkt_len=size // 4 + 1).pack() + body[LRH.SIZE :]
        )

    return resize


def with_grh(packet: Packet) -> bytes:
    if not (packet.lrh and packet.bth):
        return packet
    return Packet.build(packet.lrh, packet.bth, packet.payload, grh=GRH(), deth=packet.deth)


BAD_VCRC = [flipped(-1), flipped(-2), flipped(200)]
BAD_ICRC = [flipped(at, new_vcrc=True) for at in (-3, -6, 200, -7)]
BAD_LENGTH: list[Corruption] = [
    *(edited(pkt_len=pkt_len) for pkt_len in (0x47, 0x49, 0x448)),
    lambda packet: packet[:128],
    lambda packet: packet[:8],
    lambda packet: packet + packet,
]
# These fill no more beats than a good packet, unless the bus is narrow or has byte enables.
SECOND_VCRC: list[Corruption] = [
    lambda packet: packet + packet.vcrc,
    lambda packet: packet + vcrc(packet),
]
BAD_VERSION = [edited(lver=1), edited(lver=8)]
NOT_SMP = [
    *(edited(opcode=opcode) for opcode in (0x04, 0x65)),
    *(edited(dest_qp=qp) for qp in (1, 0x010000)),
    resized(-1),
    resized(1),
]
BAD_MAD = [edited(base_version=2), edited(mgmt_class=0x04), edited(mgmt_class=0x80)]
BAD_ROUTE = [
    edited(hop_pointer=0),
    edited(hop_count=2),
    edited(hop_pointer=3),
    edited(hop_pointer=64, hop_count=64),
    edited(dr_dlid=7),
    edited(direction=1),
]
NO_REQUEST = [
    edited(method=method) for method in (Method.GET_RESP, Method.REPORT_RESP, Method.SEND)
]


def route(hops: int, rng: random.Random) -> dict[str, Any]:
    """The fields of a directed route as it arrives at its last hop."""

    def path(length: int) -> Iterator[int]:
        return (rng.randint(1, 254) if hop else 0 for hop in range(length))

    paths = {"initial_path": bytes(path(hops + 1)), "return_path": bytes(path(hops))}
    return {"hop_pointer": hops, "hop_count": hops, **paths}
