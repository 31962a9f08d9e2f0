"""The link layer's checks on a received data packet."""

from ibgold.endpoint.drops import Drop
from ibgold.mad.attributes import PortInfo, PortState
from ibgold.wire.crc import ICRC_SIZE, VCRC_SIZE, icrc, vcrc
from ibgold.wire.data_packet import MAX_PKT_LEN, MIN_PKT_LEN, DataPacket, wire_size
from ibgold.wire.headers import LNH, LRH, MANAGEMENT_VL, MULTICAST_LIDS, PERMISSIVE_LID


def check_frame(packet: DataPacket) -> Drop | None:
    """The checks that every port makes alike, whatever its state and address."""
    lrh, size = packet.lrh, len(packet)
    # A size that no packet can have leaves no place to look for the CRCs, so it goes first.
    if not lrh or size % 4 != VCRC_SIZE or size < wire_size(MIN_PKT_LEN[LNH(lrh.lnh)]):
        return Drop.LENGTH
    covered = packet[:-VCRC_SIZE]
    if packet[-VCRC_SIZE:] != vcrc(covered):
        return Drop.VCRC
    if lrh.lnh >= LNH.LOCAL and covered[-ICRC_SIZE:] != icrc(covered[:-ICRC_SIZE]):
        return Drop.ICRC
    if lrh.lver != 0:
        return Drop.LVER
    if size != wire_size(lrh.pkt_len) or lrh.pkt_len > MAX_PKT_LEN:
        return Drop.LENGTH
    return None


def check_address(lrh: LRH, port: PortInfo) -> Drop | None:
    """Whether a sound packet is for this port, on a VL that is open."""
    management, multicast = lrh.vl == MANAGEMENT_VL, lrh.dlid in MULTICAST_LIDS
    ours = port.lid != 0 and lrh.dlid != 0 and lrh.dlid >> port.lmc == port.lid >> port.lmc
    if not (ours or multicast or (management and lrh.dlid == PERMISSIVE_LID)):
        return Drop.DLID
    if not management:
        return None if lrh.vl == 0 and port.port_state >= PortState.ARMED else Drop.VL
    if multicast:
        return Drop.VL
    return None if lrh.lnh == LNH.LOCAL else Drop.VL15_LNH
