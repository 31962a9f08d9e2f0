"""The Subnet Management Interface: which SMPs reach the SMA, and how replies go back."""

from ibgold.endpoint.drops import Drop
from ibgold.mad.datagram import (
    BASE_VERSION,
    MAX_HOP_COUNT,
    RESPONSE_BIT,
    SMP,
    DirectedSMP,
    Method,
)
from ibgold.mad.packet import SMI_QP, Packet
from ibgold.wire.headers import PERMISSIVE_LID

_NEVER_ANSWERED = (Method.SEND, Method.TRAP, Method.REPORT)


def check_smp(packet: Packet) -> Drop | None:
    """Whether a packet that the link accepted on VL15 is a request for this SMA.

    QP0 checks neither P_Key nor Q_Key.
    """
    lrh, bth, smp = packet.lrh, packet.bth, packet.smp
    if not (lrh and bth and smp) or bth.dest_qp != SMI_QP or smp.base_version != BASE_VERSION:
        return Drop.NOT_SMP
    if isinstance(smp, DirectedSMP):
        if not _ends_here(smp):
            return Drop.ROUTE
    elif PERMISSIVE_LID in (lrh.dlid, lrh.slid):
        return Drop.NOT_SMP
    if not asks(smp.method):
        return Drop.METHOD
    return None


def asks(method: int) -> bool:
    """Whether a method is one for an agent to act on."""
    return not (method & RESPONSE_BIT or method in _NEVER_ANSWERED)


def _ends_here(smp: DirectedSMP) -> bool:
    # A channel adapter forwards nothing, and has no subnet manager to take a returning SMP.
    if smp.direction or smp.hop_count > MAX_HOP_COUNT:
        return False
    if smp.hop_pointer == smp.hop_count:
        return smp.dr_dlid == PERMISSIVE_LID
    return smp.hop_pointer == smp.hop_count + 1  # the last part of the route went by LID


def turn_around(request: SMP, status: int, data: bytes, port: int = 1) -> SMP:
    """The GetResp to `request`, which came in by `port`. HopPointer stays as it arrived."""
    reply = request.replace(method=Method.GET_RESP, status=status, data=data)
    if not isinstance(reply, DirectedSMP):
        return reply
    path = bytearray(reply.return_path)
    if 0 < reply.hop_pointer == reply.hop_count:
        path[reply.hop_pointer] = port
    return reply.replace(direction=1, return_path=path)
