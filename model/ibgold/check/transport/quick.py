"""The two packets that come at the highest rate, when they are simply the next of their flow.

Each function says whether it has dealt with the packet. Tests hold them to the whole path.
"""

from ibgold.check.record import Record
from ibgold.check.transport.flow import MOST_REMEMBERED, Flow
from ibgold.wire.headers import BTH
from ibgold.wire.psn import MTUS, PSN_MASK
from ibgold.wire.transport import AETH, is_ack

_BTH_SIZE, _ACK_SIZE, _LARGEST_MTU = BTH.SIZE, BTH.SIZE + AETH.SIZE, MTUS[-1]
_PAD_AND_TVER = 0x3F


def takes_send(flow: Flow, record: Record, at: int, end: int, flags: int, word: int) -> bool:
    """An RC Send Only. `flags` is byte 1 of its BTH, and `word` has its AckReq and its PSN."""
    psn, size = flow.next_psn, end - at - _BTH_SIZE - (flags >> 4 & 3)
    if (word - psn) & PSN_MASK or flags & 15 or not flow.takes_whole_send:
        return False
    if not 0 <= size <= (flow.mtu or _LARGEST_MTU):
        return False
    recent = flow.history.recent
    recent[flow.base + psn] = flow.last = record, at, end
    flow.last_psn, flow.next_psn = psn, psn + 1
    flow.whole_sends += 1
    flow.size += size
    if word > PSN_MASK:
        flow.is_active = flow.is_active or bool(word >> 31)
    if len(recent) >= MOST_REMEMBERED:
        flow.history.age()
    return True


def takes_ack(flow: Flow, record: Record, at: int, end: int, flags: int, word: int) -> bool:
    """An Acknowledge, which is in `flow` and answers its reverse."""
    asked = flow.reverse
    if not (asked and asked.last) or asked.gaps or asked.naks or end - at != _ACK_SIZE:
        return False
    psn = asked.next_psn - 1
    if (word - psn) & PSN_MASK or psn < asked.acknowledged or flags & _PAD_AND_TVER:
        return False
    if not is_ack(record.data[at + _BTH_SIZE]):
        return False
    asked.acknowledged, asked.last_response = psn + 1, record
    return True
