"""RMPP transfers from an SA at LID 1 to a client at LID 2, over a wire that may be bad."""

import heapq
import random
from itertools import count

from ibgold import NodeDescription, NodeInfo
from ibgold.rmpp import Receiver, Sender, segments
from ibgold.sa import NodeRecord, mad_packet, table

TID = 0x0123_4567_89AB_CDEF
TIMEOUT = 1000  # ns, where a MAD takes from 10 to 60


def node(number):
    return NodeRecord(
        lid=number + 1,
        node_info=NodeInfo(node_type=1, node_guid=0x0002C903_00000000 + number),
        node_description=NodeDescription(node_string=b"node %d" % number),
    )


NODES = [node(number) for number in range(1000)]


def nodes(size, tid=TID):
    return table(NodeRecord, NODES[:size], tid=tid)


def down(mad, **fields):
    return mad_packet(mad, dlid=2, slid=1, **fields)


def up(mad, **fields):
    return mad_packet(mad, dlid=1, slid=2, **fields)


def data(size, **options):
    return [down(mad) for mad in segments(nodes(size), **options)]


def control(kind, status=0, number=0, window_last=0):
    """An ACK (2), STOP (3) or ABORT (4) from the client, byte by byte as Linux makes one."""
    common = bytes.fromhex(f"01030212 00000000 {TID:016x} 00110000 00000000")
    rmpp = bytes.fromhex(f"01{kind:02x}f9{status:02x} {number:08x} {window_last:08x}")
    return (common + rmpp + bytes(8) + b"\0\x0e").ljust(256, b"\0")


def ack(number, window_last):
    return up(control(2, 0, number, window_last))


def carry(message, *, seed, trouble=0.0, window=8):
    """Both ends after a transfer, and the (MAD, is it going down) that a tap in the middle saw.

    Each half of the wire loses, and duplicates, the share `trouble` of what it carries.
    """
    dice, order, flying, tapped, now = random.Random(seed), count(), [], [], 0
    sender = Sender(message, timeout=TIMEOUT, retries=50, declare_length=seed % 4 != 3)
    receiver = Receiver(window=window)

    def fly(mad, to, is_past_tap):
        for _ in range((dice.random() >= trouble) * (1 + (dice.random() < trouble))):
            delay = dice.randint(5, 30) if trouble else 5
            heapq.heappush(flying, (now + delay, next(order), mad, to, is_past_tap))

    while True:
        for end, other in (sender, receiver), (receiver, sender):
            while mad := end.transmit():
                fly(mad, other, False)
        if not flying and sender.deadline is None:
            return sender, receiver, tapped
        now = flying[0][0] if flying else sender.deadline
        sender.advance(now)
        receiver.advance(now)
        if flying:
            _, _, mad, to, is_past_tap = heapq.heappop(flying)
            if is_past_tap:
                to.receive(mad)
            else:
                tapped.append((mad, to is receiver))
                fly(mad, to, True)


def capture(tapped):
    return [down(mad) if is_down else up(mad) for mad, is_down in tapped]
