"""SMPs, wrapped as the packets that carry them."""

from typing import Any

from ibgold.mad.attributes import Attribute
from ibgold.mad.datagram import SMP, DirectedSMP, Method
from ibgold.mad.packet import SMI_QP, Packet
from ibgold.wire.headers import BTH, LRH, MANAGEMENT_VL, PERMISSIVE_LID

SM_LID = 1
SPEED_NEGOTIATION = 0x02C9  # a vendor's attribute ID, after Mellanox's vendor ID


def smp_packet(
    smp: SMP, *, dlid: int = PERMISSIVE_LID, slid: int = PERMISSIVE_LID, psn: int = 0
) -> Packet:
    lrh = LRH(vl=MANAGEMENT_VL, dlid=dlid, slid=slid)
    return Packet.build(lrh, BTH(dest_qp=SMI_QP, psn=psn), smp.pack())


def subn_get(
    attribute: type[Attribute], modifier: int = 0, *, to_lid: int | None = None, **fields: Any
) -> Packet:
    """A Get, as it arrives from a subnet manager at the other end of the cable.

    It goes by directed route unless `to_lid` is given. `fields` go to `Packet.edit`.
    """
    return _request(Method.GET, attribute.ID, modifier, b"", to_lid).edit(**fields)


def subn_set(
    attribute: Attribute, modifier: int = 0, *, to_lid: int | None = None, **fields: Any
) -> Packet:
    """A Set of `attribute`; otherwise as `subn_get`."""
    return _request(Method.SET, attribute.ID, modifier, attribute.pack(), to_lid).edit(**fields)


def _request(method: int, attribute: int, modifier: int, data: bytes, to_lid: int | None) -> Packet:
    one_hop = DirectedSMP(hop_pointer=1, hop_count=1, initial_path=b"\0\1")
    smp = one_hop if to_lid is None else SMP()
    smp = smp.replace(method=method, attribute_id=attribute, attribute_modifier=modifier, data=data)
    return smp_packet(smp) if to_lid is None else smp_packet(smp, dlid=to_lid, slid=SM_LID)
