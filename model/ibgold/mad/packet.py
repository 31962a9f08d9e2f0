"""A data packet that also knows the MAD or the SRP command inside it.

The layouts of RMPP, the SA, the CM and SRP take time to define, and most captures need none of
them, so they are imported when a packet first does.
"""

from typing import TYPE_CHECKING, TypeVar

from ibgold.mad.attributes import ATTRIBUTES, Attribute
from ibgold.mad.counters import PERF_ATTRIBUTES
from ibgold.mad.datagram import (
    MAD,
    MAD_SIZE,
    RMPP_DATA_AT,
    SMP,
    AdministrationMAD,
    DirectedSMP,
    MadHeader,
    Method,
    MgmtClass,
    PerfMAD,
    describe,
)
from ibgold.mad.notice import Notice, notice_form
from ibgold.wire.data_packet import TRAILER_SIZE, DataPacket
from ibgold.wire.headers import BTH, DETH, LRH, MANAGEMENT_VL, UD_SEND_ONLY
from ibgold.wire.layers import Layer, Slot
from ibgold.wire.layout import Layout
from ibgold.wire.lazy import lazy
from ibgold.wire.opcodes import RC_SEND_FIRST, RC_SEND_ONLY

if TYPE_CHECKING:
    from ibgold.srp import Command

A = TypeVar("A", bound=Attribute)

SMI_QP = 0
GSI_QP = 1
GSI_Q_KEY = 0x8001_0000
_FORMS: dict[int, type[MAD | SMP]] = {
    MgmtClass.PERF: PerfMAD,
    MgmtClass.SUBN_ADM: AdministrationMAD,
    MgmtClass.SUBN_LID_ROUTED: SMP,
    MgmtClass.SUBN_DIRECTED_ROUTE: DirectedSMP,
}
_GET = Method.GET.value
# In a packet with a MAD and no GRH, as every SMP is:
MAD_AT = LRH.SIZE + BTH.SIZE + DETH.SIZE
PACKET_SIZE = MAD_AT + MAD_SIZE + TRAILER_SIZE
_CLASS_AT = MadHeader.FIELDS["mgmt_class"].span.start
METHOD_AT = MAD_AT + MadHeader.FIELDS["method"].span.start


class Packet(DataPacket):
    """An InfiniBand data packet, LRH to VCRC: any bytes, with views of what they hold."""

    @lazy
    def mad(self) -> MAD | SMP | None:
        """The MAD, if this is a UD Send of 256 bytes to QP0 or QP1."""
        bth = self.bth
        if not bth or bth.opcode != UD_SEND_ONLY or bth.dest_qp not in (SMI_QP, GSI_QP):
            return None
        at = self._extended_at
        if min(self._pad_at, len(self)) - at != MAD_SIZE:
            return None
        return _FORMS.get(self[at + _CLASS_AT], MAD).unpack(self, at)

    @lazy
    def smp(self) -> SMP | None:
        """The MAD, if it is of a subnet management class."""
        mad = self.mad
        return mad if isinstance(mad, SMP) else None

    @property
    def is_trap(self) -> bool:
        """Whether this is an SMP on VL15 whose method is Trap."""
        smp = self.smp
        return smp is not None and smp.method == Method.TRAP and self.vl == MANAGEMENT_VL

    @lazy
    def srp(self) -> "Command | None":
        """The payload, if it starts an RC Send and has the shape of an SRP_CMD."""
        is_start = self.bth and self.bth.opcode in (RC_SEND_FIRST, RC_SEND_ONLY)
        if not is_start or not self.payload.startswith(b"\2"):
            return None
        from ibgold.srp.command import recognise

        return recognise(self.payload)

    def attribute(self, kind: type[A]) -> A:
        """The attribute that this MAD carries, as in ``reply.attribute(NodeInfo).node_guid``.

        Of a table from the SA, it is the first record.
        """
        if type(own := self._attribute) is kind:
            return own
        carried = [own] if own else [it.header for it in self._upper_layers]
        for each in carried:
            if isinstance(each, kind):
                return each if type(each) is kind else kind.unpack(each.pack())
        raise ValueError(f"{self} carries no {kind.TITLE}")

    def __str__(self) -> str:
        if self.mad:
            summary = describe(self.mad)
        elif self.bth:
            opcode = BTH.FIELDS["opcode"].text(self.bth.opcode)
            summary = f"OpCode {opcode} to QP 0x{self.bth.dest_qp:06X}"
        else:
            return "packet with no BTH" if self.lrh else "fragment"
        return f"{summary}: {remark}" if (remark := self._remark()) else summary

    def __repr__(self) -> str:
        return f"<Packet {self}, {len(self)} bytes>"

    def _remark(self) -> str:
        if self.mad:
            if self.mad.mgmt_class == MgmtClass.COM_MGT:
                from ibgold.mad.cm import cm_remark

                return cm_remark(self.payload)
            if self.mad.mgmt_class not in RMPP_DATA_AT:
                return ""
            from ibgold.mad.message import mad_remark

            return mad_remark(self.payload)
        if reth := self.reth:
            return f"0x{reth.dma_len:X} bytes at 0x{reth.va:016X}, R_Key 0x{reth.r_key:08X}"
        if (aeth := self.aeth) and aeth.is_nak:
            return f"Syndrome {aeth.FIELDS['syndrome'].text(aeth.syndrome)}"
        return str(self.srp or "")

    def _lower_slots(self) -> list[tuple[int, type[Layout]]]:
        slots, mad = super()._lower_slots(), self.mad
        if not mad:
            return slots
        at = self._extended_at
        slots.append((at, type(mad)))
        # The data of an SMP's Get means nothing.
        if not (mad.method == _GET and isinstance(mad, SMP)) and (kind := self._attribute_kind):
            slots.append((at + mad.FIELDS["data"].span.start, kind))
        return slots

    def _upper_slots(self) -> tuple[Slot, ...]:
        layers = self._upper_layers
        return tuple(layer.slot for layer in layers) if layers else ()

    @lazy
    def _upper_layers(self) -> list[Layer]:
        if self.mad and self.mad.mgmt_class in RMPP_DATA_AT:
            from ibgold.mad.message import mad_layers

            return mad_layers(self.payload, self._payload_at)
        if self.mad and self.mad.mgmt_class == MgmtClass.COM_MGT:
            from ibgold.mad.cm import cm_layers

            return cm_layers(self.payload, self._payload_at)
        if self.mad or not self.srp:
            return []
        return [layer._replace(at=self._payload_at + layer.at) for layer in self.srp._layers()]

    @lazy
    def _attribute(self) -> Attribute | None:
        kind = self._attribute_kind
        return kind.unpack(self.mad.data) if kind and self.mad else None

    @property
    def _attribute_kind(self) -> type[Attribute] | None:
        mad = self.mad
        if isinstance(mad, SMP):
            is_notice = mad.attribute_id == Notice.ID
            return notice_form(mad.data) if is_notice else ATTRIBUTES.get(mad.attribute_id)
        return PERF_ATTRIBUTES.get(mad.attribute_id) if isinstance(mad, PerfMAD) else None
