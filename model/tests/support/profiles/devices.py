"""Whole deployed devices, each made of several behaviours."""

import copy
from typing import ClassVar

from ibgold import (
    Drop,
    GUIDInfo,
    LedInfo,
    Method,
    MKeyViolation,
    NodeDescription,
    NodeInfo,
    Notice,
    Packet,
    PhysicalState,
    PKeyTable,
    PortInfo,
    PortState,
    Status,
)
from ibgold.mad.packet import GSI_Q_KEY
from ibgold.mad.requests import trap_repress
from support.profiles.behaviours import (
    AnswersAnySmp,
    LidStartsPermissive,
    NoPma,
    NoReplyAtHopCount0,
    NoReplyToLinkDown,
    OneKeyOfEachPartition,
    OneVlWithArbitrationCaps,
    PktLenOf16Bits,
    Qp1PKeyNotCounted,
    ReplyFromOwnLid,
    SlowReplies,
    SmLidStartsPermissive,
    TakesGrhOnQp0,
    is_for_qp1,
)


class Qib(
    SlowReplies,
    TakesGrhOnQp0,
    NoReplyToLinkDown,
    NoReplyAtHopCount0,
    ReplyFromOwnLid,
    Qp1PKeyNotCounted,
    PktLenOf16Bits,
    OneKeyOfEachPartition,
    OneVlWithArbitrationCaps,
    SmLidStartsPermissive,
):
    """A QLogic 7322 with one VL, under Linux's qib. What follows is from qib_mad.c and qib_ud.c."""

    DEVICE: ClassVar = {"partition_cap": 4, "guid_cap": 5, "system_image_guid": 0x0200 << 48 | 1}
    # Traps, path migration, SL mapping, SystemImageGUID, three kinds of notice, and reregistration.
    PORT_INFO: ClassVar = {"capability_mask": 0x0660_0868}

    def power_up(self):
        super().power_up()
        del self.handlers[LedInfo.ID]
        self.wrap_set(PortInfo, self._set_port_info)

    def dispatch(self, packet):
        if is_for_qp1(packet) and packet.deth and packet.deth.q_key != GSI_Q_KEY:
            return Drop.Q_KEY  # with no count and no trap
        return super().dispatch(packet)

    def transmit(self):
        packet = super().transmit()
        if not (isinstance(packet, Packet) and packet.is_trap):
            return packet
        self.traps.repress(trap_repress(packet).smp)  # it sends each trap only once
        notice = packet.attribute(Notice)
        if notice.trap_number != 256:
            return packet
        return packet.edit(packet.attribute(MKeyViolation).replace(lid=notice.issuer_lid))

    def _set_port_info(self, smp, serve):
        """Armed or Active is never refused: it is done if it can be. Active may go to Armed."""
        wanted, link = PortInfo.unpack(smp.data), self.link_port.link
        wanted = wanted.replace(multicast_p_key_trap_suppression_enabled=0)
        if wanted.port_state in (PortState.ARMED, PortState.ACTIVE):
            if (link.state, wanted.port_state) == (PortState.ACTIVE, PortState.ARMED):
                link.state = PortState.ARMED
            if not (wanted.port_physical_state or copy.copy(link).set(wanted)):
                wanted = wanted.replace(port_state=PortState.NO_CHANGE)
        return serve(smp.replace(data=wanted.pack()))


class Ipxe(AnswersAnySmp, NoPma, PktLenOf16Bits, LidStartsPermissive):
    """iPXE's ib_sma.c and ib_mi.c, on its qib7322 driver.

    It has five attributes, reads no modifier, refuses no Set, and sends no trap.
    """

    DEVICE: ClassVar = {"data_vls": 1, "mtu": 2048, "partition_cap": 1, "guid_cap": 1}
    DEVICE |= {"vendor_id": 0, "device_id": 0, "revision": 0}
    PORT_INFO: ClassVar = {"capability_mask": 0, "resp_time_value": 0, "gid_prefix": 0}

    def power_up(self):
        super().power_up()
        port, sma = self.link_port, self.node.sma
        sma.identity = sma.identity.replace(system_image_guid=sma.identity.node_guid)
        self.traps.report = lambda notice: None
        read = {
            NodeInfo.ID: lambda smp: sma.node_info(port),
            NodeDescription.ID: lambda smp: NodeDescription(node_string=b"iPXE"),
            GUIDInfo.ID: lambda smp: GUIDInfo(guids=port.guids),
            PortInfo.ID: self._port_info,
            PKeyTable.ID: self._p_key_table,
        }
        self.handlers.clear()
        self.handlers |= dict.fromkeys(
            read, lambda _, smp: (Status.OK, read[smp.attribute_id](smp))
        )

    def smp_reply(self, request, reply):
        if reply.smp.status:
            return None  # it has no agent for that attribute or version
        port = self.link_port
        return reply.edit(slid=port.settings.lid, sl=request.lrh.sl, p_key=port.p_keys[0])

    def _port_info(self, smp):
        port = self.link_port
        if smp.method == Method.SET:
            wanted = PortInfo.unpack(smp.data)
            stored = ["gid_prefix", "lid", "master_sm_lid", "master_sm_sl"]
            stored += [
                it for it in ("link_width_enabled", "link_speed_enabled") if getattr(wanted, it)
            ]
            port.configure(**{name: getattr(wanted, name) for name in stored})
            # The driver gives the chip PortState less 1 as its command: Down becomes "no change".
            if wanted.port_state == PortState.INIT:
                port.link.restart()
            elif wanted.port_state > PortState.INIT:
                port.link.set(PortInfo(port_state=wanted.port_state))
        return port.settings.replace(
            port_state=port.link.state, port_physical_state=PhysicalState.POLLING
        )

    def _p_key_table(self, smp):
        if smp.method == Method.SET:
            self.link_port.p_keys[0] = PKeyTable.unpack(smp.data).p_keys[0]
        return PKeyTable(p_keys=self.link_port.p_keys)


class ConnectX(LidStartsPermissive):
    """A ConnectX-4 at EDR. Its firmware is closed, so all else is the golden model's.

    The LID, CapabilityMask, DeviceID and speeds are from posted output of `ibstat` and `smpquery`.
    The sizes of the tables are from memory.
    """

    DEVICE: ClassVar = {"vendor_id": 0x0002C9, "device_id": 4115}
    DEVICE |= {"partition_cap": 128, "guid_cap": 8, "data_vls": 4}
    PORT_INFO: ClassVar = {
        "capability_mask": 0x2651_E848,
        "link_speed_supported": 0b111,
        "link_speed_enabled": 0b111,
        "link_speed_active": 0b100,
        "link_speed_ext_supported": 0b11,
        "link_speed_ext_enabled": 0b11,
        "link_speed_ext_active": 0b10,
    }
    EXTENDED_PORT_INFO = 0xFF90  # which OpenSM asks of a node with this DeviceID

    def power_up(self):
        super().power_up()
        sma = self.node.sma
        sma.identity = sma.identity.replace(system_image_guid=sma.identity.node_guid)
        del self.handlers[LedInfo.ID]  # its CapabilityMask does not claim it
        self.handlers[self.EXTENDED_PORT_INFO] = lambda port, smp: (Status.OK, None)
