"""Follows the CM's handshakes in a capture, on InfiniBand or on RoCE."""

from collections.abc import Iterator

from ibgold.check.cm import rules
from ibgold.check.finding import finding
from ibgold.check.record import Found, Record
from ibgold.check.retries import Retries
from ibgold.mad import cm
from ibgold.mad.packet import Packet

_CAUSES = {
    4: "The other end gave up waiting. Look at the answer that it never got, or got too late.",
    8: "Nothing listens on that service ID. With rdma_cm it holds the server's port number.",
    10: "The receiver still has a connection with that QP number and GUID, from before a reset. "
    "Linux drops the old one now, so a second try can succeed.",
    26: "The receiver cannot take the PathMTU of the REQ.",
    28: "The program at the other end refused. Its private data may say why.",
}


class CMMonitor:
    def __init__(self) -> None:
        self._open = Retries[tuple[int, int]]()  # by the sender's address, and its ID

    def see(self, record: Record, packet: Packet) -> Iterator[Found]:
        """`packet` is the record's, or for RoCE its native form."""
        message, (source, destination) = cm.read_message(packet.payload), packet.addresses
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
            yield (
                record,
                finding(
                    rules.NO_REPLY, f"{_name(packet)} was sent {tries} times, and no answer came."
                ),
            )


def _name(packet: Packet | None) -> str:
    if not (packet and (message := cm.read_message(packet.payload))):
        return "The connection"
    service = cm.cm_remark(packet.payload)
    return f"The {message.TITLE} for {service}" if service else f"The {message.TITLE}"
