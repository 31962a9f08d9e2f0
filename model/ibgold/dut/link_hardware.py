"""Stands in for the link hardware around an SMA, as far as that hardware checks keys."""

from ibgold.endpoint.keys import p_key_matches
from ibgold.endpoint.link.checks import check_frame
from ibgold.mad.attributes import PKeyTable, PortInfo, PortState
from ibgold.mad.datagram import Method, Status
from ibgold.mad.notice import Trap
from ibgold.mad.packet import GSI_Q_KEY, GSI_QP, Packet
from ibgold.wire.headers import DEFAULT_P_KEY, MANAGEMENT_VL, MULTICAST_LIDS, port_lids


class LinkHardware:
    """Real firmware writes its settings to registers. This reads them from the SMA's replies."""

    def __init__(self, port: int) -> None:
        self._port = port
        self.port_info = PortInfo()
        self._p_keys: dict[int, tuple[int, ...]] = {0: (DEFAULT_P_KEY,)}  # by block

    def observe(self, reply: Packet) -> None:
        if not (smp := reply.smp) or (smp.method, smp.status) != (Method.GET_RESP, Status.OK):
            return
        if smp.attribute_id == PortInfo.ID and smp.attribute_modifier & 0xFF in (0, self._port):
            self.port_info = reply.attribute(PortInfo)
        elif smp.attribute_id == PKeyTable.ID:
            self._p_keys[smp.attribute_modifier & 0xFFFF] = reply.attribute(PKeyTable).p_keys

    def violation(self, packet: Packet) -> Trap | None:
        """The trap that a packet calls for, if it is valid data for this port with a bad key."""
        port, lrh, bth = self.port_info, packet.lrh, packet.bth
        if not (lrh and bth) or lrh.vl == MANAGEMENT_VL or check_frame(packet):
            return None
        if port.port_state < PortState.ARMED:
            return None
        if lrh.dlid not in port_lids(port.lid, port.lmc) and lrh.dlid not in MULTICAST_LIDS:
            return None
        if not p_key_matches(bth.p_key, [key for keys in self._p_keys.values() for key in keys]):
            return Trap.BAD_P_KEY
        if bth.dest_qp == GSI_QP and packet.deth and packet.deth.q_key != GSI_Q_KEY:
            return Trap.BAD_Q_KEY
        return None
