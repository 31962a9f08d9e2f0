"""Each class adds one deployed behaviour to the model, and names the source that shows it."""

import copy
import dataclasses
from collections import deque
from typing import ClassVar

from ibgold import (
    GRH,
    Device,
    DirectedSMP,
    Drop,
    Endpoint,
    LinkPacket,
    Method,
    Outcome,
    Packet,
    PhysicalState,
    PKeyTable,
    PortInfo,
    PortState,
    Status,
    TimeScale,
    VLArbitrationTable,
)
from ibgold.endpoint.keys import FULL_MEMBER, p_key_matches
from ibgold.endpoint.link.attributes import apply_fields
from ibgold.endpoint.link.checks import check_frame
from ibgold.endpoint.pma import pma_request
from ibgold.mad.attributes import Capability, takes_link_down
from ibgold.mad.datagram import MAX_HOP_COUNT
from ibgold.mad.notice import NoticeType, OtherNotice
from ibgold.mad.packet import GSI_QP
from ibgold.mad.requests import port_info_set
from ibgold.wire.headers import MANAGEMENT_VL, PERMISSIVE_LID, UNICAST_LIDS

US = 1000


class Profile(Endpoint):
    """The `DEVICE` and `PORT_INFO` of all of a class's bases apply, the first base's last."""

    DEVICE: ClassVar = {}  # fields of Device
    PORT_INFO: ClassVar = {}  # after a reset
    PORT = 1

    def __init__(self, device=Device(), flow_control=False, time_scale=TimeScale()):
        device = dataclasses.replace(device, **self._merged("DEVICE"))
        super().__init__(device, flow_control=flow_control, time_scale=time_scale, port=self.PORT)
        self.handlers, self.traps = self.node.sma.handlers, self.node.traps[self.PORT]
        self.link_port.configure(**self._merged("PORT_INFO"))
        self.power_up()

    def power_up(self):
        """Set up what a behaviour needs."""

    def dispatch(self, packet):
        result = super().dispatch(packet)
        return (
            self.smp_reply(packet, result) if isinstance(result, Packet) and result.smp else result
        )

    def smp_reply(self, request, reply):
        """What is sent in place of the model's reply to an SMP."""
        return reply

    def wrap_set(self, attribute, handler):
        """`handler` takes a Set of this port, and a function that serves one as before."""
        before, port = self.handlers[attribute.ID], self.link_port

        def serve(_, smp):
            if smp.method == Method.SET and self.node.sma.named_port(port, smp) is port:
                return handler(smp, lambda changed: before(port, changed))
            return before(port, smp)

        self.handlers[attribute.ID] = serve

    def _merged(self, name):
        tables = [vars(base).get(name, {}) for base in reversed(type(self).__mro__)]
        return {key: value for table in tables for key, value in table.items()}


class SmLidStartsPermissive(Profile):
    """qib_verbs.c, init_ibport."""

    PORT_INFO: ClassVar = {"master_sm_lid": PERMISSIVE_LID}


class LidStartsPermissive(Profile):
    """iPXE's alloc_ibdev; and `ibstat` of ConnectX-4 and later, in Init."""

    PORT_INFO: ClassVar = {"lid": PERMISSIVE_LID}


class ShowsDown(Profile):
    """The reply to a Set that takes the link down shows Down.

    OpenSM's link_mgr_process_node skips such a port, until the next sweep has read it again.
    """

    def smp_reply(self, request, reply):
        if _took_link_down(request, reply) and self.link_port.link.state != PortState.DOWN:
            reply = reply.edit(port_state=PortState.DOWN, port_physical_state=PhysicalState.POLLING)
        return super().smp_reply(request, reply)


class NoReplyToLinkDown(Profile):
    """qib_mad.c, subn_set_portinfo.

    It withholds the reply to Disabled. For the rest it replies only after taking the link down, so
    this profile loses those replies too.
    """

    def smp_reply(self, request, reply):
        return None if _took_link_down(request, reply) else super().smp_reply(request, reply)


class AllOrNothingSet(Profile):
    """Firmware that checks every field of a Set(PortInfo) before it applies any."""

    def power_up(self):
        super().power_up()
        self.wrap_set(PortInfo, self._set_if_valid)

    def _set_if_valid(self, smp, serve):
        port, wanted = self.link_port, PortInfo.unpack(smp.data)
        if apply_fields(port.settings, wanted)[1] and copy.copy(port.link).set(wanted):
            return serve(smp)
        return Status.INVALID_FIELD, port.info


class Qp1PKeyNotCounted(Profile):
    """qib_ud.c, qib_ud_rcv: only QPs above 1 count a bad P_Key and raise the trap."""

    def dispatch(self, packet):
        if is_for_qp1(packet) and not p_key_matches(packet.bth.p_key, self.link_port.p_keys):
            return Drop.P_KEY
        return super().dispatch(packet)


class SlowReplies(Profile):
    """qib_mad.c gives RespTimeValue 3, which is 33 us, though its SMA is host software.

    The replies in the hardware capture take 66 to 72 us. These come from `transmit`.
    """

    PORT_INFO: ClassVar = {"resp_time_value": 3}
    DELAY = 70 * US

    def power_up(self):
        super().power_up()
        self._waiting = deque()  # the time at which each is served, and the request

    @property
    def deadline(self):
        own = max(self._waiting[0][0], self.node.now) if self._waiting else None
        return _earliest(super().deadline, own)

    def dispatch(self, packet):
        if packet.vl != MANAGEMENT_VL:
            return super().dispatch(packet)
        self._waiting.append((self.node.now + self.DELAY, packet))
        return None

    def transmit(self):
        port = self.link_port
        while self._waiting and self._waiting[0][0] <= self.node.now:
            was_usable = port.link.is_usable
            reply = super().dispatch(self._waiting.popleft()[1])
            port.follow_state()
            if isinstance(reply, Packet) and was_usable:
                return port.count_sent(reply)
        return super().transmit()


class PktLenOf16Bits(Profile):
    """iPXE's ib_pull reads the five reserved bits above PktLen as a part of it."""

    def receive(self, data, *, bad=False):
        if not isinstance(data, LinkPacket) and len(data) > 4 and data[4] >> 3:
            data = data[:-1]  # which the model also drops for its length
        return super().receive(data, bad=bad)


class NoReplyAtHopCount0(Profile):
    """Linux's smi.c takes the reply to be for its own host, so it never reaches the cable."""

    def smp_reply(self, request, reply):
        smp = request.smp
        is_local = _is_purely_directed(smp) and smp.hop_count == 0
        return None if is_local else super().smp_reply(request, reply)


class DirectedReplyToPermissive(Profile):
    """A directed reply goes to 0xFFFF, though the request had its sender's LID as SLID.

    qib_make_ud_req sends such requests, and OpenSM answers SMInfo in this way.
    """

    def smp_reply(self, request, reply):
        if _is_purely_directed(request.smp):
            reply = reply.edit(dlid=PERMISSIVE_LID)
        return super().smp_reply(request, reply)


class ReplyFromOwnLid(Profile):
    """qib_ud.c, qib_make_ud_req: SLID is the LID that the port has by now, in any reply."""

    def smp_reply(self, request, reply):
        port, dlid = self.link_port.settings, request.lrh.dlid
        path_bits = dlid % (1 << port.lmc) if dlid in UNICAST_LIDS else 0
        slid = port.lid | path_bits if port.lid else PERMISSIVE_LID
        return super().smp_reply(request, reply.edit(slid=slid))


class _ChangesOnceActive(Profile):
    """It calls `change` once, some time after the port is first Active."""

    AFTER = 20 * US

    def power_up(self):
        super().power_up()
        self._change_at, self._has_changed = None, False

    @property
    def deadline(self):
        return _earliest(super().deadline, self._change_at)

    def receive(self, data, *, bad=False):
        outcome = super().receive(data, bad=bad)
        if self.link_port.link.state == PortState.ACTIVE and not self._has_changed:
            self._change_at = self._change_at or self.node.now + self.AFTER
        return outcome

    def advance(self, now):
        super().advance(now)
        if self._change_at is not None and now >= self._change_at:
            self._change_at, self._has_changed = None, True
            self.change()


class CapabilitiesChange(_ChangesOnceActive):
    """qib_mad.c, qib_cap_mask_chg: trap 144, as when Linux loads its connection manager."""

    def change(self):
        self.set_capabilities(Capability.COMMUNICATION_MANAGEMENT)


class SystemImageGuidChanges(_ChangesOnceActive):
    """qib_mad.c, qib_sys_guid_chg: trap 145."""

    DEVICE: ClassVar = {"system_image_guid": 0x0200_0000_0000_0100}
    NEW_GUID = 0x0200_0000_0000_0200

    def change(self):
        sma, lid = self.node.sma, self.link_port.settings.lid
        sma.identity = sma.identity.replace(system_image_guid=self.NEW_GUID)
        details = bytes(2) + lid.to_bytes(2) + bytes(2) + self.NEW_GUID.to_bytes(8)
        self.traps.report(OtherNotice(type=NoticeType.INFO, trap_number=145, details=details))


class StoresFewFields(Profile):
    """iPXE's ib_sma_port_info keeps none of these fields, and always shows Polling."""

    DEVICE: ClassVar = {"mtu": 2048}
    _NOT_STORED = (
        "subnet_timeout",
        "m_key",
        "m_key_lease_period",
        "m_key_protect_bits",
        "lmc",
        "neighbor_mtu",
    )

    def power_up(self):
        super().power_up()
        self.wrap_set(PortInfo, self._set_the_rest)

    def smp_reply(self, request, reply):
        if reply.smp.attribute_id == PortInfo.ID and any(reply.smp.data):
            reply = reply.edit(port_physical_state=PhysicalState.POLLING)
        return super().smp_reply(request, reply)

    def _set_the_rest(self, smp, serve):
        kept = {name: getattr(self.link_port.settings, name) for name in self._NOT_STORED}
        return serve(smp.replace(data=PortInfo.unpack(smp.data).replace(**kept).pack()))


class AnswersAnySmp(Profile):
    """iPXE's ib_mi_handle looks at neither the method, the route nor a port's number.

    Its ib_mi_send puts a TID of its own in the place of 0.
    """

    _TID_BASE = int.from_bytes(b"iPXE") << 32

    def power_up(self):
        super().power_up()
        self._tids = 0

    def dispatch(self, packet):
        smp = packet.smp
        if packet.vl != MANAGEMENT_VL or not smp or smp.attribute_id not in self.handlers:
            return super().dispatch(packet)
        # The model gets a request that it accepts, and the reply gets the real fields back.
        accepted = {"attribute_modifier": 0} if smp.attribute_id == PortInfo.ID else {}
        restored = {"attribute_modifier": smp.attribute_modifier}
        if smp.method != Method.SET:
            accepted["method"] = Method.GET
        if isinstance(smp, DirectedSMP) and smp.hop_pointer <= MAX_HOP_COUNT:
            accepted |= {"direction": 0, "hop_count": smp.hop_pointer, "dr_dlid": PERMISSIVE_LID}
            restored |= {"hop_count": smp.hop_count, "dr_dlid": smp.dr_dlid}
        reply = super().dispatch(packet.edit(**accepted))
        if not isinstance(reply, Packet):
            return reply
        if not smp.tid:
            self._tids += 1
            restored["tid"] = self._TID_BASE + self._tids
        return reply.edit(**restored)


class NoPma(Profile):
    """iPXE has no agent for the class, so ib_mi_handle ignores its requests."""

    def dispatch(self, packet):
        return None if is_for_qp1(packet) and pma_request(packet) else super().dispatch(packet)


class OneVlWithArbitrationCaps(Profile):
    """qib_iba7322.c always gives caps of 16, but with one VL subn_get_vl_arb refuses the table."""

    DEVICE: ClassVar = {"data_vls": 1}
    PORT_INFO: ClassVar = {"vl_arbitration_high_cap": 16, "vl_arbitration_low_cap": 16}

    def power_up(self):
        super().power_up()
        self.handlers[VLArbitrationTable.ID] = lambda port, smp: (Status.UNSUPPORTED_METHOD, None)


class OneKeyOfEachPartition(Profile):
    """qib_mad.c, add_pkey: a key is stored as 0 if the table has its other membership.

    The default partition may have both.
    """

    def power_up(self):
        super().power_up()
        self.wrap_set(PKeyTable, self._set_keys)

    def _set_keys(self, smp, serve):
        table, first = self.link_port.p_keys[:], 32 * (smp.attribute_modifier & 0xFFFF)
        for at, key in zip(
            range(first, len(table)), PKeyTable.unpack(smp.data).p_keys, strict=False
        ):
            table[at] = 0
            is_twin = key & ~FULL_MEMBER not in (0, 0x7FFF) and key ^ FULL_MEMBER in table
            table[at] = 0 if is_twin else key
        return serve(smp.replace(data=PKeyTable(p_keys=table[first : first + 32]).pack()))


class TakesGrhOnQp0(Profile):
    """qib_ud.c, qib_ud_rcv, does not refuse one. Linux's reply then has a GRH too."""

    def power_up(self):
        super().power_up()
        self._grhs = {}  # by TID

    def receive(self, data, *, bad=False):
        packet = None if isinstance(data, LinkPacket) else Packet.of(data)
        if packet and packet.grh and packet.smp and packet.vl == MANAGEMENT_VL:
            if drop := check_frame(packet):
                self.link_port.counters.dropped(drop)
                return Outcome(drop=drop)
            self._grhs[packet.smp.tid], data = packet.grh, _with_grh(packet, None)
        return super().receive(data, bad=bad)

    def smp_reply(self, request, reply):
        if grh := self._grhs.pop(request.smp.tid, None):
            reply = _with_grh(reply, GRH(sgid=grh.dgid, dgid=grh.sgid, hop_lmt=0xFF))
        return super().smp_reply(request, reply)


class CableInPort2(Profile):
    DEVICE: ClassVar = {"num_ports": 2}
    PORT = 2


def _took_link_down(request, reply):
    wanted = port_info_set(request)
    return bool(wanted and takes_link_down(wanted) and any(reply.smp.data))


def is_for_qp1(packet):
    return packet.vl != MANAGEMENT_VL and packet.bth and packet.bth.dest_qp == GSI_QP


def _is_purely_directed(smp):
    return isinstance(smp, DirectedSMP) and smp.dr_slid == smp.dr_dlid == PERMISSIVE_LID


def _with_grh(packet, grh):
    return Packet.build(packet.lrh, packet.bth, packet.payload, grh=grh, deth=packet.deth)


def _earliest(*times):
    return min((at for at in times if at is not None), default=None)
