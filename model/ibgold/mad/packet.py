"""A data packet that also knows the MAD inside it."""

from functools import cached_property
from typing import TypeVar

from ibgold.mad.attributes import ATTRIBUTES, Attribute
from ibgold.mad.counters import PERF_ATTRIBUTES
from ibgold.mad.datagram import (
    CLASS_NAMES,
    MAD,
    MAD_SIZE,
    METHOD_NAMES,
    PERF_ATTRIBUTE_NAMES,
    SMP,
    SMP_ATTRIBUTE_NAMES,
    DirectedSMP,
    MadHeader,
    Method,
    MgmtClass,
    PerfMAD,
)
from ibgold.mad.notice import Notice, notice_form
from ibgold.wire.data_packet import DataPacket
from ibgold.wire.headers import BTH, UD_SEND_ONLY
from ibgold.wire.layout import Layout

A = TypeVar("A", bound=Attribute)

SMI_QP = 0
GSI_QP = 1
GSI_Q_KEY = 0x8001_0000
_FORMS: dict[int, type[MAD | SMP]] = {
    MgmtClass.PERF: PerfMAD,
    MgmtClass.SUBN_LID_ROUTED: SMP,
    MgmtClass.SUBN_DIRECTED_ROUTE: DirectedSMP,
}


class Packet(DataPacket):
    """An InfiniBand data packet, LRH to VCRC: any bytes, with views of what they hold."""

    @cached_property
    def mad(self) -> MAD | SMP | None:
        """The MAD, if this is a UD Send of 256 bytes to QP0 or QP1."""
        bth, payload = self.bth, self.payload
        if not bth or bth.opcode != UD_SEND_ONLY or bth.dest_qp not in (SMI_QP, GSI_QP):
            return None
        if len(payload) != MAD_SIZE:
            return None
        return _FORMS.get(MadHeader.FIELDS["mgmt_class"].read(payload), MAD).unpack(payload)

    @cached_property
    def smp(self) -> SMP | None:
        """The MAD, if it is of a subnet management class."""
        return self.mad if isinstance(self.mad, SMP) else None

    def attribute(self, kind: type[A]) -> A:
        """The attribute that this MAD carries, as in ``reply.attribute(NodeInfo).node_guid``."""
        if not isinstance(self._attribute, kind):
            raise ValueError(f"{self} carries no {kind.TITLE}")
        return (
            self._attribute
            if type(self._attribute) is kind
            else kind.unpack(self._attribute.pack())
        )

    def __str__(self) -> str:
        if mad := self.mad:
            method = METHOD_NAMES.get(mad.method, f"Method 0x{mad.method:02X}")
            attribute = f"0x{mad.attribute_id:04X}"
            if self.smp:
                return f"{method}({SMP_ATTRIBUTE_NAMES.get(mad.attribute_id, attribute)})"
            if isinstance(mad, PerfMAD):
                attribute = PERF_ATTRIBUTE_NAMES.get(mad.attribute_id, attribute)
            mgmt_class = CLASS_NAMES.get(mad.mgmt_class, f"Class 0x{mad.mgmt_class:02X}")
            return f"{mgmt_class} {method}({attribute})"
        if self.bth:
            opcode = BTH.FIELDS["opcode"].text(self.bth.opcode)
            return f"OpCode {opcode} to QP 0x{self.bth.dest_qp:06X}"
        return "packet with no BTH" if self.lrh else "fragment"

    def __repr__(self) -> str:
        return f"<Packet {self}, {len(self)} bytes>"

    def _layers(self) -> list[tuple[int, Layout]]:
        layers = super()._layers()
        if self.mad:
            layers.append((self._payload_at, self.mad))
        # The data of an SMP's Get means nothing.
        mad = self.mad
        if mad and not (self.smp and mad.method == Method.GET) and self._attribute:
            layers.append((self._payload_at + mad.FIELDS["data"].span.start, self._attribute))
        return layers

    @cached_property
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
