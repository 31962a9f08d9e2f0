"""A subnet manager's port: it numbers requests, judges replies and tries again."""

from collections.abc import Sequence

from ibgold.endpoint.endpoint import Endpoint
from ibgold.host.port import HostPort
from ibgold.host.replies import why_sweep_discards
from ibgold.host.sweep import NoReplyError, sweep
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SM_LID
from ibgold.wire.headers import DEFAULT_P_KEY, UNICAST_LIDS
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

        A reply that a real host would discard counts as no reply, and `request` stays as it is
        for another try. Raises BringUpError when the port cannot reach Active.
        """
        if self.request is None:
            raise RuntimeError("bring-up is over, so no reply is awaited")
        packet = Packet(reply or b"")
        fault = "nothing came back" if reply is None else why_sweep_discards(packet, self.request)
        self._tries += 1
        if fault and self._tries < TRIES:
            return
        try:
            if fault:
                error = NoReplyError(f"no usable reply to {self.request} in {TRIES} tries: {fault}")
                self.request = self._numbered(self._sweep.throw(error))
            else:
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
