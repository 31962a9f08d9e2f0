"""Follows the CM's handshakes in a capture, on InfiniBand or on RoCE."""

from collections.abc import Iterator

from ibgold.check.finding import finding
from ibgold.check.record import Found, Record
from ibgold.check.retries import MOST_OPEN, Retries
from ibgold.check.transport import rules
from ibgold.check.transport.connection import of_handshake
from ibgold.check.transport.flow import Handshake
from ibgold.check.transport.monitor import TransportMonitor
from ibgold.mad import cm
from ibgold.mad.packet import Packet
from ibgold.wire.psn import MTUS

_NONE = None, None
_SERVICES = {0: "RC", 1: "UC"}
_CAUSES = {
    4: "The other end gave up waiting. Look at the answer that it never got, or got too late.",
    8: "Nothing listens on that service ID. With rdma_cm it holds the server's port number.",
    10: "The receiver still has a connection with that QP number and GUID, from before a reset. "
    "Linux drops the old one now, so a second try can succeed.",
    26: "The receiver cannot take the PathMTU of the REQ.",
    28: "The program at the other end refused. Its private data may say why.",
}


class CMMonitor:
    """It tells `transport` of each connection that is made or closed."""

    def __init__(self, transport: TransportMonitor) -> None:
        self._transport = transport
        self._open = Retries[tuple[int, int]]()  # by the sender's address, and its ID
        self._handshakes: dict[tuple[int, int], tuple[Handshake, cm.REQ]] = {}  # by the client's

    def see(self, record: Record, packet: Packet) -> Iterator[Found]:
        """`packet` is the record's, or for RoCE its native form."""
        message, (source, destination) = cm.read_message(packet.payload), packet.addresses
        self._follow(record, message, source, destination)
        asked = None
        if isinstance(message, cm.Later):
            asked = self._open.answered((destination, message.remote_comm_id))
        elif isinstance(message, cm.SIDRReply):
            asked = self._open.answered((destination, message.request_id))
        if isinstance(message, cm.REQ | cm.REP | cm.DREQ):
            self._open.sent((source, message.local_comm_id), record, packet)
        elif isinstance(message, cm.SIDRRequest):
            self._open.sent((source, message.request_id), record, packet)
        elif isinstance(message, cm.REJ):
            self._open.answered((source, message.local_comm_id))  # it has given up itself
            reason = cm.REJ.FIELDS["reason"].text(message.reason)
            text = f"{_name(asked)} is rejected, with reason {reason}."
            yield (
                record,
                finding(rules.REJECTED, text, actual=reason, cause=_CAUSES.get(message.reason)),
            )
        elif isinstance(message, cm.SIDRReply) and message.sidr_status:
            status = cm.SIDRReply.FIELDS["sidr_status"].text(message.sidr_status)
            text = f"{_name(asked)} is rejected, with status {status}."
            yield record, finding(rules.REJECTED, text, actual=status)

    def finish(self) -> Iterator[Found]:
        for record, packet, tries in self._open.repeated():
            message = f"{_name(packet)} was sent {tries} times, and no answer came."
            if isinstance(request := cm.read_message(packet.payload), cm.REQ):
                handshake, _ = self._handshakes.get(
                    (packet.addresses[0], request.local_comm_id), _NONE
                )
                if handshake:
                    handshake.ending = f"its REQ was sent {tries} times, and no answer came"
            yield record, finding(rules.CM_NO_REPLY, message)
        self.gap()

    def gap(self) -> None:
        self._open = Retries()
        for key in list(self._handshakes):
            self._forget(key)

    def _follow(self, record: Record, message: object, source: int, destination: int) -> None:
        if isinstance(message, cm.REQ):
            self._requested(record, message, source, destination)
        elif isinstance(message, cm.DREQ):
            self._transport.close(source, destination, message.remote_qpn, record)
        elif isinstance(message, cm.REP | cm.RTU | cm.REJ):
            keys = (destination, message.remote_comm_id), (source, message.local_comm_id)
            key = (
                keys[0]
                if isinstance(message, cm.REP) or keys[1] not in self._handshakes
                else keys[1]
            )
            if key in self._handshakes:
                self._answered(record, message, *self._handshakes[key])

    def _requested(self, record: Record, request: cm.REQ, client: int, server: int) -> None:
        key = client, request.local_comm_id
        if key in self._handshakes and self._handshakes[key][1] == request:
            return  # it is sent again
        self._forget(key)
        if service := _SERVICES.get(request.transport_service_type):
            ends = (client, request.local_qpn), (server, None)
            self._handshakes[key] = Handshake(*ends, service, request.service_id, record), request
        if len(self._handshakes) > MOST_OPEN:
            self._forget(next(iter(self._handshakes)))

    def _answered(
        self, record: Record, message: cm.Later, handshake: Handshake, request: cm.REQ
    ) -> None:
        if isinstance(message, cm.REJ):
            reason = cm.REJ.FIELDS["reason"].text(message.reason)
            handshake.ending = f"rejected in packet {record.number}, with reason {reason}"
        elif isinstance(message, cm.REP) and handshake.state == "requested":
            handshake.server = handshake.server[0], message.local_qpn
            handshake.state, handshake.ending = "accepted", ""
            mtu = mtu if (mtu := 128 << request.path_mtu) in MTUS else 0
            psns = message.starting_psn, request.starting_psn
            self._transport.open(
                handshake, psns, mtu, f"the REQ in packet {handshake.record.number}"
            )
        elif isinstance(message, cm.RTU) and handshake.state == "accepted":
            handshake.state = "established"

    def _forget(self, key: tuple[int, int]) -> None:
        handshake, _ = self._handshakes.pop(key, _NONE)
        if handshake and handshake.state == "requested":  # or else its flows stand for it
            self._transport.list_connection(of_handshake(handshake))


def _name(packet: Packet | None) -> str:
    if not (packet and (message := cm.read_message(packet.payload))):
        return "The connection"
    service = cm.cm_remark(packet.payload)
    return f"The {message.TITLE} for {service}" if service else f"The {message.TITLE}"
