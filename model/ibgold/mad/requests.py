"""MADs, wrapped as the packets that carry them."""

from typing import Any

from ibgold.mad.attributes import Attribute, PortInfo
from ibgold.mad.datagram import SMP, DirectedSMP, Method, PerfMAD
from ibgold.mad.packet import GSI_Q_KEY, GSI_QP, SMI_QP, Packet
from ibgold.wire.headers import BTH, DETH, LRH, MANAGEMENT_VL, PERMISSIVE_LID

SM_LID = 1
SPEED_NEGOTIATION = 0x02C9  # a vendor's attribute ID, after Mellanox's vendor ID
_ONE_HOP = DirectedSMP(hop_pointer=1, hop_count=1, initial_path=b"\0\1")


def smp_packet(
    smp: SMP, *, dlid: int = PERMISSIVE_LID, slid: int = PERMISSIVE_LID, sl: int = 0, psn: int = 0
) -> Packet:
    lrh = LRH(vl=MANAGEMENT_VL, sl=sl, dlid=dlid, slid=slid)
    return Packet.build(lrh, BTH(dest_qp=SMI_QP, psn=psn), smp.pack())


def subn_get(
    attribute: type[Attribute], modifier: int = 0, *, to_lid: int | None = None, **fields: Any
) -> Packet:
    """A Get, as it arrives from a subnet manager at the other end of the cable.

    It goes by directed route unless `to_lid` is given. `fields` go to `Packet.edit`.
    """
    return _edited(_request(Method.GET, attribute.ID, modifier, b"", to_lid), fields)


def subn_set(
    attribute: Attribute, modifier: int = 0, *, to_lid: int | None = None, **fields: Any
) -> Packet:
    """A Set of `attribute`; otherwise as `subn_get`."""
    return _edited(_request(Method.SET, attribute.ID, modifier, attribute.pack(), to_lid), fields)


def trap_repress(trap: Packet, **fields: Any) -> Packet:
    """The manager's answer to `trap`, which ends its resends."""
    lrh = LRH.unpack(trap)
    return trap.edit(**{"dlid": lrh.slid, "slid": lrh.dlid, "method": Method.TRAP_REPRESS} | fields)


def port_info_set(packet: Packet) -> PortInfo | None:
    """What the packet asks for, if it is a Set(PortInfo)."""
    smp = packet.smp
    is_set = smp and (smp.method, smp.attribute_id) == (Method.SET, PortInfo.ID)
    return packet.attribute(PortInfo) if is_set else None


def perf_get(attribute: type[Attribute], *, to_lid: int, port: int = 1, **fields: Any) -> Packet:
    """A Get for the PMA, on VL0. `port` is its PortSelect, and `fields` go to `Packet.edit`."""
    selects = {"port_select": port} if "port_select" in attribute.FIELDS else {}
    mad = PerfMAD(attribute_id=attribute.ID, data=attribute(**selects).pack())
    return _edited(mad_packet(mad.pack(), dlid=to_lid, slid=SM_LID), fields)


def perf_clear(attribute: type[Attribute], *, to_lid: int, port: int = 1, **fields: Any) -> Packet:
    """A Set that zeroes counters: all of them, unless `counter_select` is given."""
    fields = {"method": Method.SET, "counter_select": 0xFFFF} | fields
    return perf_get(attribute, to_lid=to_lid, port=port, **fields)


def gsi_packet(mad: PerfMAD, lrh: LRH, bth: BTH) -> Packet:
    return _gsi_packet(mad.pack(), lrh, bth)


def mad_packet(mad: bytes, *, dlid: int, slid: int, **fields: Any) -> Packet:
    """The bytes of a MAD, from QP1 to QP1 on VL0. `fields` go to `Packet.edit`."""
    packet = _gsi_packet(mad, LRH(dlid=dlid, slid=slid), BTH(dest_qp=GSI_QP))
    return _edited(packet, fields)


def _edited(packet: Packet, fields: dict[str, Any]) -> Packet:
    return packet.edit(**fields) if fields else packet


def _gsi_packet(mad: bytes, lrh: LRH, bth: BTH) -> Packet:
    return Packet.build(lrh, bth, mad, deth=DETH(q_key=GSI_Q_KEY, src_qp=GSI_QP))


def _request(method: int, attribute: int, modifier: int, data: bytes, to_lid: int | None) -> Packet:
    smp = _ONE_HOP if to_lid is None else SMP()
    smp = smp.replace(method=method, attribute_id=attribute, attribute_modifier=modifier, data=data)
    return smp_packet(smp) if to_lid is None else smp_packet(smp, dlid=to_lid, slid=SM_LID)
