"""The link layer's checks on what it receives."""

from ibgold.endpoint.drops import Drop
from ibgold.endpoint.link.attributes import PortAttributes
from ibgold.mad.attributes import PortState
from ibgold.wire.crc import ICRC_SIZE, VCRC_SIZE, icrc, lpcrc, vcrc
from ibgold.wire.data_packet import MIN_PKT_LEN, DataPacket, max_pkt_len, wire_size
from ibgold.wire.headers import LNH, LRH, MANAGEMENT_VL, MULTICAST_LIDS, PERMISSIVE_LID, port_lids
from ibgold.wire.link_packet import LinkPacket, Op


def check_frame(packet: DataPacket, mtu: int = 4096) -> Drop | None:
    """The checks that every port makes alike, whatever its state and address."""
    lrh, size = packet.lrh, len(packet)
    # A size that no packet can have leaves no place to look for the CRCs, so it goes first.
    if not lrh or size % 4 != VCRC_SIZE or size < wire_size(MIN_PKT_LEN[lrh.lnh]):
        return Drop.LENGTH
    covered = packet[:-VCRC_SIZE]
    if packet[-VCRC_SIZE:] != vcrc(covered):
        return Drop.VCRC
    if lrh.lnh >= LNH.LOCAL and covered[-ICRC_SIZE:] != icrc(covered[:-ICRC_SIZE]):
        return Drop.ICRC
    if lrh.lver != 0:
        return Drop.LVER
    if size != wire_size(lrh.pkt_len) or lrh.pkt_len > max_pkt_len(mtu):
        return Drop.LENGTH
    return None


def check_address(lrh: LRH, port: PortAttributes) -> Drop | None:
    """Whether a valid packet is for this port, on a VL that is open."""
    management, multicast = lrh.vl == MANAGEMENT_VL, lrh.dlid in MULTICAST_LIDS
    ours = lrh.dlid in port_lids(port.settings.lid, port.settings.lmc)
    if not (ours or multicast or (management and lrh.dlid == PERMISSIVE_LID)):
        return Drop.DLID
    if not management:
        is_open = lrh.vl in port.operational_vls and port.link.state >= PortState.ARMED
        return None if is_open else Drop.VL
    if multicast:
        return Drop.VL
    return None if lrh.lnh == LNH.LOCAL else Drop.VL15_LNH


def check_link_packet(packet: LinkPacket, port: PortAttributes) -> Drop | None:
    if not (fields := packet.fields):
        return Drop.LENGTH
    if fields.lpcrc != lpcrc(packet[:-VCRC_SIZE]):
        return Drop.LPCRC
    if fields.op > Op.INIT:
        return Drop.OP
    # Before Active, the two ends may not yet agree on their VLs.
    vls = port.operational_vls if port.link.state == PortState.ACTIVE else range(MANAGEMENT_VL)
    return None if fields.vl in vls else Drop.VL
