"""Traps: one at a time, sent again until repressed, as often as SubnetTimeout allows.

Key violations that come meanwhile are only counted. A change of capabilities waits its turn.
"""

from ibgold.endpoint.link.attributes import PortAttributes
from ibgold.mad.attributes import Capability, PortState
from ibgold.mad.datagram import SMP, Method
from ibgold.mad.notice import KeyViolation, LocalChange, MKeyViolation, Notice, NoticeType, Trap
from ibgold.mad.packet import Packet
from ibgold.mad.requests import smp_packet
from ibgold.wire.data_packet import MIN_PKT_LEN
from ibgold.wire.headers import BTH, DETH, LRH, MULTICAST_LIDS, UNICAST_LIDS

TIMEOUT_UNIT = 4096  # ns
_SERIALS = 1 << 16  # a TID is this, plus a serial number below it, so it is never 0


class Traps:
    def __init__(self, port: PortAttributes, scale: int) -> None:
        self._port, self._scale = port, scale
        self._pending: Notice | None = None
        self.is_new = False  # the pending trap has not been sent yet
        self._changed = False
        self._serial = 0
        self._sent_at: int | None = None

    @property
    def due_at(self) -> int | None:
        if not (self._pending and self._port.link.is_usable):
            return None
        gap = (TIMEOUT_UNIT << self._port.settings.subnet_timeout) // self._scale
        # However fast the timers run, traps must leave room on the line for link packets.
        return 0 if self._sent_at is None else self._sent_at + max(gap, TIMEOUT_UNIT)

    def take(self, now: int) -> Packet | None:
        if not self._pending or (due_at := self.due_at) is None or now < due_at:
            return None
        self._sent_at, self.is_new, port = now, False, self._port.settings
        notice = self._pending.replace(issuer_lid=port.lid)
        if isinstance(notice, LocalChange):
            notice = notice.replace(lid=port.lid, capability_mask=port.capability_mask)
        smp = SMP(method=Method.TRAP, tid=self._tid, attribute_id=Notice.ID, data=notice.pack())
        return smp_packet(smp, dlid=port.master_sm_lid, slid=port.lid, sl=port.master_sm_sl)

    def report(self, notice: Notice) -> None:
        """Make a trap due, unless one is pending or the port may not send any."""
        if self._enabled and not self._pending:
            self._pending, self._serial, self.is_new = notice, self._serial + 1, True

    def repress(self, smp: SMP) -> None:
        if self._pending and (smp.attribute_id, smp.tid) == (Notice.ID, self._tid):
            self._pending = None
            if self._changed:
                self.capabilities_changed()

    def follow_port(self) -> None:
        if not self._enabled:
            self._pending, self._changed = None, False

    def capabilities_changed(self) -> None:
        if not self._port.claims(Capability.CAPABILITY_MASK_NOTICE):
            return
        self._changed = self._pending is not None
        self.report(LocalChange(type=NoticeType.INFO, trap_number=Trap.LOCAL_CHANGE))

    def bad_m_key(self, smp: SMP, slid: int) -> None:
        self._port.violations["m_key_violations"] += 1
        notice = MKeyViolation(
            type=NoticeType.SECURITY,
            trap_number=Trap.BAD_M_KEY,
            lid=slid,
            bad_method=smp.method,
            bad_attribute_id=smp.attribute_id,
            bad_attribute_modifier=smp.attribute_modifier,
            key=smp.m_key,
        )
        self.report(notice)

    def bad_p_key(self, packet: Packet, lrh: LRH, bth: BTH) -> None:
        self._port.violations["p_key_violations"] += 1
        suppression = self._port.settings.multicast_p_key_trap_suppression_enabled
        if not (suppression and lrh.dlid in MULTICAST_LIDS):
            self.report(_key_violation(Trap.BAD_P_KEY, bth.p_key, packet, lrh, bth))

    def bad_q_key(self, packet: Packet, lrh: LRH, bth: BTH, q_key: int) -> None:
        self._port.violations["q_key_violations"] += 1
        self.report(_key_violation(Trap.BAD_Q_KEY, q_key, packet, lrh, bth))

    @property
    def _enabled(self) -> bool:
        has_manager = self._port.settings.master_sm_lid in UNICAST_LIDS
        is_active = self._port.link.state == PortState.ACTIVE
        return has_manager and is_active and self._port.claims(Capability.TRAP)

    @property
    def _tid(self) -> int:
        return _SERIALS + self._serial % _SERIALS


def _key_violation(trap: Trap, key: int, packet: Packet, lrh: LRH, bth: BTH) -> KeyViolation:
    """The GIDs stay zero, as in Linux's qib driver."""
    has_room = lrh.pkt_len >= MIN_PKT_LEN[lrh.lnh] + DETH.SIZE // 4
    return KeyViolation(
        type=NoticeType.SECURITY,
        trap_number=trap,
        lid1=lrh.slid,
        lid2=lrh.dlid,
        key=key,
        key_sl=lrh.sl,
        qp1=packet.deth.src_qp if packet.deth and has_room else 0,
        qp2=bth.dest_qp,
    )
