"""The one monitor of connections, for captures and benches: the CM, and the packets after it."""

from typing import TYPE_CHECKING

from ibgold.check.record import Form, Record
from ibgold.check.transport.monitor import Report, Skip, TransportMonitor
from ibgold.mad.datagram import MgmtClass
from ibgold.mad.packet import GSI_QP, Packet
from ibgold.wire import roce
from ibgold.wire.headers import BTH, MANAGEMENT_VL

if TYPE_CHECKING:
    from ibgold.check.transport.handshakes import CMMonitor

_DEST_QP = BTH.FIELDS["dest_qp"].span


class ConnectionMonitor:
    """`report` gets each finding, and `skip` each reason why something could not be judged."""

    def __init__(self, report: Report, skip: Skip, *, fast: bool = True) -> None:
        self.transport = TransportMonitor(report, skip, fast=fast)
        self._report = report
        self._cm: CMMonitor | None = None

    def see(self, record: Record) -> None:
        """Any packet or frame whose lengths and CRCs are right."""
        data = record.data
        if record.tap.form is not Form.ROCE:
            packet = Packet.of(data)
            if packet.bth and packet.bth.dest_qp > GSI_QP and packet.vl != MANAGEMENT_VL:
                at, end = packet.offset_of(BTH), packet.plan.icrc_at
                self.transport.see(record, *packet.addresses, at, end)
        elif not (parts := roce.locate(data)):
            return
        elif int.from_bytes(data[parts.bth :][_DEST_QP]) > GSI_QP:
            self.transport.see(record, *roce.addresses(data, parts), parts.bth, parts.icrc)
            return
        else:
            packet = Packet(roce.as_native(data) or b"")
        if packet.mad and packet.mad.mgmt_class == MgmtClass.COM_MGT:
            from ibgold.check.transport.handshakes import CMMonitor  # its layouts are many

            self._cm = self._cm or CMMonitor(self.transport)
            for found in self._cm.see(record, packet):
                self._report(*found)

    def gap(self) -> None:
        """Packets are missing here, so nothing that is still open can be judged."""
        self.transport.gap()
        if self._cm:
            self._cm.gap()

    def finish(self) -> None:
        for found in self._cm.finish() if self._cm else ():
            self._report(*found)
        self.transport.finish()
