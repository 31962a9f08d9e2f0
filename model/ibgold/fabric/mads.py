"""From a client's message to a packet and back: what a kernel does between program and port."""

from ibgold.fabric.port import AdapterPort
from ibgold.fabric.protocol import Message
from ibgold.mad.datagram import (
    DirectedSMP,
    MadHeader,
    MgmtClass,
)
from ibgold.mad.packet import GSI_Q_KEY, GSI_QP, SMI_QP, Packet
from ibgold.wire.headers import BTH, DETH, LRH, MANAGEMENT_VL, PERMISSIVE_LID

SMP_CLASSES = (MgmtClass.SUBN_LID_ROUTED, MgmtClass.SUBN_DIRECTED_ROUTE)


def header(packet: Packet) -> MadHeader:
    return MadHeader.unpack(packet.payload[: MadHeader.SIZE])


def wrap(message: Message, port: AdapterPort, psn: int) -> Packet:
    mad, slid = message.mad, message.slid or port.lid
    mgmt_class = MadHeader.FIELDS["mgmt_class"].read(mad)
    if mgmt_class not in SMP_CLASSES:
        bth = BTH(p_key=port.p_key, dest_qp=message.dest_qp, psn=psn)
        deth = DETH(q_key=GSI_Q_KEY, src_qp=GSI_QP)
        return Packet.build(LRH(dlid=message.dlid, slid=slid), bth, mad, deth=deth)
    if mgmt_class == MgmtClass.SUBN_DIRECTED_ROUTE:
        smp = DirectedSMP.unpack(mad)
        if smp.dr_slid == PERMISSIVE_LID and not smp.direction:
            # Programs send HopPointer 0, and the first link carries 1.
            mad, slid = smp.replace(hop_pointer=min(smp.hop_count, 1)).pack(), PERMISSIVE_LID
    lrh = LRH(vl=MANAGEMENT_VL, dlid=message.dlid, slid=slid)
    return Packet.build(lrh, BTH(dest_qp=SMI_QP, psn=psn), mad)


def unwrap(packet: Packet) -> Message:
    lrh, smp, mad = LRH.unpack(packet), packet.smp, packet.payload
    if isinstance(smp, DirectedSMP) and smp.direction:
        mad = smp.replace(hop_pointer=0).pack()
    assert packet.bth
    assert packet.deth
    return Message(lrh.dlid, lrh.slid, packet.bth.dest_qp, packet.deth.src_qp, mad)


def is_local(packet: Packet, port: AdapterPort) -> bool:
    """Whether a packet from the host is for the host itself."""
    dlid, smp = LRH.unpack(packet).dlid, packet.smp
    if isinstance(smp, DirectedSMP) and smp.dr_slid == PERMISSIVE_LID:
        return smp.hop_count == 0
    return port.owns(dlid)


def has_no_route(packet: Packet) -> bool:
    """Whether a directed route starts at a port that the host lacks."""
    smp = packet.smp
    return isinstance(smp, DirectedSMP) and smp.hop_pointer == 1 and smp.initial_path[1] != 1
