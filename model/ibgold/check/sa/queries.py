"""Follows the queries to the SA in a capture: which it refuses, and which it never answers."""

from collections.abc import Iterator

from ibgold.check.finding import finding
from ibgold.check.record import Found, Record
from ibgold.check.retries import Retries
from ibgold.check.sa import rules
from ibgold.mad.datagram import RESPONSE_BIT, Method, MgmtClass, SAStatus, is_rmpp, show_sa_status
from ibgold.mad.packet import GSI_QP, Packet
from ibgold.mad.records import MCMemberRecord

_CAUSES: dict[int, str] = {
    SAStatus.NO_RECORDS: "Nothing matches the fields that ComponentMask selects.",
    SAStatus.TOO_MANY_RECORDS: "Get must match just one record. GetTable gives them all.",
    SAStatus.INSUFFICIENT_COMPONENTS: "ComponentMask lacks a field that this request needs.",
}
_JOIN = (
    "A port cannot join a group whose MTU or rate is above its own, or whose partition it is "
    "not in. OpenSM's log names the field."
)


class QueryMonitor:
    def __init__(self) -> None:
        self._open = Retries[tuple[int, int]]()  # by the client's address, and its TID
        self._answered_sls: set[int] = set()
        self.has_other_qps = False  # a client has asked from a QP other than 1

    def see(self, record: Record, packet: Packet) -> Iterator[Found]:
        """Any MAD of the SA's class. Reports, and a client's RMPP, are left to other monitors."""
        mad, (source, destination) = packet.mad, packet.addresses
        if not mad or mad.method & ~RESPONSE_BIT == Method.REPORT:
            return
        if not mad.method & RESPONSE_BIT:
            if not is_rmpp(packet.payload):
                self._open.sent((source, mad.tid), record, packet)
                self.has_other_qps |= bool(packet.deth and packet.deth.src_qp != GSI_QP)
            return
        asked = self._open.answered((destination, mad.tid))
        if asked and asked.lrh:
            self._answered_sls.add(asked.lrh.sl)
        if mad.status:
            status, cause = show_sa_status(mad.status), _CAUSES.get(mad.status)
            if mad.attribute_id == MCMemberRecord.ID and mad.status == SAStatus.REQUEST_INVALID:
                cause = _JOIN
            message = f"The SA refused {asked or 'a request'}, with status {status}."
            yield record, finding(rules.REFUSED, message, actual=status, cause=cause)

    def see_datagram(self, record: Record, packet: Packet) -> Iterator[Found]:
        """Any UD Send to a QP other than 1. One from QP1 may be the SA's reply."""
        if packet.deth and packet.deth.src_qp == GSI_QP:
            mad = (as_mad := packet.edit(dest_qp=GSI_QP)).mad
            if mad and mad.mgmt_class == MgmtClass.SUBN_ADM and mad.method & RESPONSE_BIT:
                yield from self.see(record, as_mad)

    def finish(self) -> Iterator[Found]:
        for record, packet, tries in self._open.repeated():
            message, cause = f"No reply came to {packet}, sent {tries} times.", None
            if packet.lrh and self._answered_sls and packet.lrh.sl not in self._answered_sls:
                message += (
                    f" It is on SL {packet.lrh.sl}, and SL {min(self._answered_sls)} is answered."
                )
                cause = "Send to the SA on PortInfo's MasterSMSL. Another SL may map to no open VL."
            yield record, finding(rules.NO_REPLY, message, cause=cause)
