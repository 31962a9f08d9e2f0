"""Why a host discards a reply."""

from ibgold.endpoint.link.checks import check_frame
from ibgold.mad.datagram import BASE_VERSION, RESPONSE_BIT, DirectedSMP, MadHeader, Method
from ibgold.mad.packet import SMI_QP, Packet
from ibgold.wire.headers import MANAGEMENT_VL, PERMISSIVE_LID

_HOST_PORT = 1


def why_discarded(reply: Packet, request: Packet) -> str | None:
    """Why a host's MAD layer would not give `reply` to the program that sent `request`."""
    got, asked, smp = MadHeader.unpack(reply.payload), MadHeader.unpack(request.payload), reply.smp
    if not got.method & RESPONSE_BIT:
        return "its Method is not a response"
    if got.base_version != BASE_VERSION:
        return f"its BaseVersion is not {BASE_VERSION}"
    if isinstance(smp, DirectedSMP) and not _ends_at_host(smp):
        return "its directed route does not end at the host"
    return _not_echoed(got, asked, "mgmt_class", "tid")


def why_sweep_discards(reply: Packet, request: Packet) -> str | None:
    """Why the host's port, its MAD layer or its manager would discard a reply in a sweep."""
    if drop := check_frame(reply):
        return drop.value
    lrh, bth, smp, asked = reply.lrh, reply.bth, reply.smp, request.smp
    if not (lrh and bth and asked and isinstance(smp, DirectedSMP)) or reply.grh:
        return "it is not a directed-route SMP"
    if (lrh.vl, bth.dest_qp) != (MANAGEMENT_VL, SMI_QP) or lrh.dlid != PERMISSIVE_LID:
        return "it is not addressed to the host's QP0 on VL15"  # a new host has no LID yet
    if smp.method != Method.GET_RESP or not smp.direction:
        return "it is not a GetResp with the D bit set"
    reason = why_discarded(reply, request)
    # OpenSM takes the route to a new node from the reply, so HopCount 0 would be its own port.
    return reason or _not_echoed(smp, asked, "attribute_id", "attribute_modifier", "hop_count")


def _ends_at_host(smp: DirectedSMP) -> bool:
    if smp.hop_pointer == 0:
        return True
    # Linux takes one step back from HopCount + 1, if ReturnPath names its own port there.
    steps_back = (smp.hop_pointer, smp.hop_count, smp.return_path[1]) == (2, 1, _HOST_PORT)
    return (smp.hop_pointer == 1 or steps_back) and smp.dr_slid == PERMISSIVE_LID


def _not_echoed(got: MadHeader, asked: MadHeader, *names: str) -> str | None:
    for name in names:
        if getattr(got, name) != getattr(asked, name):
            return f"its {got.FIELDS[name].label} is not the request's"
    return None
