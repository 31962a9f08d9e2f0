"""A subnet manager's port: it numbers requests, judges replies and tries again."""

from collections.abc import Sequence

from ibgold.endpoint.endpoint import Endpoint
from ibgold.endpoint.link import check_frame
from ibgold.host.port import HostPort
from ibgold.host.sweep import BringUpError, sweep
from ibgold.mad.datagram import BASE_VERSION, DirectedSMP, Method
from ibgold.mad.packet import SMI_QP, Packet
from ibgold.mad.requests import SM_LID
from ibgold.wire.headers import DEFAULT_P_KEY, MANAGEMENT_VL, PERMISSIVE_LID, UNICAST_LIDS
from ibgold.wire.link_packet import LinkPacket

TRIES = 4  # OpenSM's default: once, and three retries
_FIRST_TID = 0x1234


class Host:
    """Takes the port at the other end from Init to Active, giving it `lid` and `p_keys`.

    It does no I/O: send `request`, pass what comes back to `receive`, and repeat until
    `request` is None.
    """

    def __init__(self, *, lid: int = 2, p_keys: Sequence[int] = (DEFAULT_P_KEY,)) -> None:
        if lid not in UNICAST_LIDS or lid == SM_LID:
            raise ValueError(f"lid must be from 2 to 0xbfff (the host has LID 1), not {lid:#x}")
        self._sweep = sweep(lid, p_keys)
        self._sent = 0
        self._tries = 0
        self.request: Packet | None = self._numbered(next(self._sweep))

    def receive(self, reply: bytes | None) -> None:
        """Take the reply to `request`, or None if the wait for it ran out.

        A reply that a real host would discard counts as silence, and `request` stays as it is
        for another try. Raises BringUpError when the port cannot reach Active.
        """
        if self.request is None:
            raise RuntimeError("bring-up is over, so no reply is awaited")
        packet = Packet(reply or b"")
        fault = "nothing came back" if reply is None else _why_discarded(packet, self.request)
        if fault:
            self._tries += 1
            if self._tries >= TRIES:
                raise BringUpError(f"no usable reply to {self.request} in {TRIES} tries: {fault}")
            return
        try:
            self.request = self._numbered(self._sweep.send(packet))
        except StopIteration:
            self.request = None

    def bring_up(self, endpoint: Endpoint) -> list[Packet]:
        """Run the whole exchange against a model, and return its packets in order.

        Link packets, which an endpoint with flow control needs to go Active, are left out.
        """
        packets, port = [], HostPort()
        while request := self.request:
            reply = endpoint.receive(request).reply
            packets += [request, reply] if reply else [request]
            self.receive(reply)
            port.use_vls(endpoint.port_info.operational_vls)
            while (sent := endpoint.transmit()) is not None:
                if not isinstance(sent, LinkPacket):
                    packets.append(sent)  # a trap, or the user's data
                    continue
                port.receive(sent)
                while answer := port.transmit():
                    endpoint.receive(answer)
        return packets

    def _numbered(self, request: Packet) -> Packet:
        number = self._sent
        self._sent, self._tries = number + 1, 0
        return request.edit(tid=_FIRST_TID + number, psn=number)


def _why_discarded(reply: Packet, request: Packet) -> str | None:
    if drop := check_frame(reply):
        return drop.value
    lrh, bth, smp, asked = reply.lrh, reply.bth, reply.smp, request.smp
    if not (lrh and bth and asked and isinstance(smp, DirectedSMP)) or reply.grh:
        return "it is not a directed-route SMP"
    if (lrh.vl, bth.dest_qp) != (MANAGEMENT_VL, SMI_QP) or lrh.dlid not in (PERMISSIVE_LID, SM_LID):
        return "it is not addressed to the host's QP0 on VL15"
    if smp.base_version != BASE_VERSION:
        return f"its BaseVersion is not {BASE_VERSION}"
    if smp.hop_pointer > smp.hop_count + 1 or (smp.hop_pointer and smp.dr_slid != PERMISSIVE_LID):
        return "its directed route does not end at the host"
    if smp.method != Method.GET_RESP or not smp.direction:
        return "it is not a GetResp with the D bit set"
    for name in ("tid", "attribute_id", "attribute_modifier"):
        if getattr(smp, name) != getattr(asked, name):
            return f"its {smp.FIELDS[name].label} is not the request's"
    return None
