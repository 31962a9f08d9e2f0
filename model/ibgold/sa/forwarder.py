"""Event forwarding: who is told of a trap, and which subscriptions it ends."""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from ibgold.endpoint.keys import FULL_MEMBER
from ibgold.mad.datagram import Method, MgmtClass, SAStatus, Status
from ibgold.mad.notice import Notice, NoticeType, Trap
from ibgold.mad.packet import GSI_QP, Packet
from ibgold.mad.records import (
    ANY_LID,
    CLASS_MANAGER,
    GROUP_TRAPS,
    PORT_TRAPS,
    RECORD_UNIT,
    GIDNotice,
    InformInfo,
)
from ibgold.mad.requests import SM_LID, mad_packet
from ibgold.sa.mads import report
from ibgold.sa.matching import asks_for, essence, lids_of, share_a_partition, subject_of
from ibgold.wire.headers import DEFAULT_P_KEY, UNICAST_LIDS


class Subscription(NamedTuple):
    subscriber: int  # its port's GID
    info: InformInfo
    qp: int = GSI_QP


class _Port(NamedTuple):
    lid: int
    p_keys: tuple[int, ...]


class Forwarder:
    """The part of an SA that turns traps into Reports, one for each subscription that matches.

    A subscriber is told only of sources with which it shares a partition. A trap that it may not
    receive ends its subscription for good, unless LIDRangeBegin is 0xFFFF.

    `gid` and `lid` are those of the manager's own port. Each method that can cause an event
    returns its Reports.
    """

    def __init__(self, gid: int, lid: int = SM_LID) -> None:
        self._gid = gid
        self._ports = {gid: _Port(lid, (DEFAULT_P_KEY,))}
        self._groups: dict[int, int] = {}
        self._subscriptions: dict[Subscription, Subscription] = {}  # by essence
        self._tids = count(1)

    @property
    def subscriptions(self) -> list[Subscription]:
        return list(self._subscriptions.values())

    def set_port(
        self, gid: int, lid: int, p_keys: Iterable[int] = (DEFAULT_P_KEY,)
    ) -> list[Packet]:
        """Change a port's LID and partitions. A new port causes trap 64."""
        if lid not in UNICAST_LIDS or self._gid_at(lid) not in (None, gid):
            raise ValueError(f"LID {lid:#x} is not unicast, or another port has it")
        is_new = gid not in self._ports
        self._ports[gid] = _Port(lid, tuple(p_keys))
        return self._announce(Trap.GID_IN_SERVICE, gid) if is_new else []

    def remove_port(self, gid: int) -> list[Packet]:
        """Trap 65. The port's own subscriptions wait for it to return."""
        if gid not in self._ports or gid == self._gid:
            raise ValueError(f"GID {gid:#x} is not that of a port which can be removed")
        # The port must outlast its trap, since its P_Keys decide who is told.
        reports = self._announce(Trap.GID_OUT_OF_SERVICE, gid)
        del self._ports[gid]
        return reports

    def create_group(self, mgid: int, p_key: int = DEFAULT_P_KEY) -> list[Packet]:
        """Trap 66, for the members of the multicast group's partition."""
        self._groups[mgid] = p_key
        return self._announce(Trap.GROUP_CREATED, mgid)

    def delete_group(self, mgid: int) -> list[Packet]:
        """Trap 67."""
        if mgid not in self._groups:
            raise ValueError(f"there is no multicast group {mgid:#x}")
        reports = self._announce(Trap.GROUP_DELETED, mgid)
        del self._groups[mgid]
        return reports

    def subscribe(self, lid: int, info: InformInfo, *, qp: int = GSI_QP) -> bool:
        """Start a subscription, or end it if Subscribe is 0. False is a refusal."""
        gid = self._gid_at(lid)
        if gid is None or info.subscribe > 1:
            return False
        key = Subscription(gid, essence(info), qp)
        if not info.subscribe:
            return self._subscriptions.pop(key, None) is not None
        if not self._may_subscribe(self._ports[gid], info):
            return False
        self._subscriptions[key] = Subscription(gid, info, qp)
        return True

    def respond(self, request: bytes) -> Packet:
        """`subscribe`, from a packet with Set(InformInfo) to the packet that answers it."""
        packet = Packet.of(request)
        lrh, deth, mad = packet.lrh, packet.deth, packet.mad
        call = mad and (mad.mgmt_class, mad.method, mad.attribute_id)
        if not lrh or not deth or call != (MgmtClass.SUBN_ADM, Method.SET, InformInfo.ID):
            raise ValueError(f"{packet} is not a Set(InformInfo) for the SA")
        info = packet.attribute(InformInfo)
        is_done = self.subscribe(lrh.slid, info, qp=deth.src_qp)
        reply = packet.edit(
            method=Method.GET_RESP,
            status=Status.OK if is_done else SAStatus.REQUEST_INVALID,
            sm_key=0,
            attribute_offset=InformInfo.SIZE // RECORD_UNIT if is_done else 0,
            subscribe=0 if info.subscribe == 1 and not is_done else info.subscribe,
        )
        return self._packet(reply.payload, lrh.slid, deth.src_qp)

    def forward(self, notice: Notice) -> list[Packet]:
        """The Reports of a trap. One from a LID that no port has, or about no port, has none."""
        issuer = self._gid_at(notice.issuer_lid)
        if issuer is None:
            return []
        group, subject = subject_of(notice, GROUP_TRAPS), subject_of(notice, PORT_TRAPS)
        source = issuer if subject is None else subject
        if group is not None:
            p_keys = [self._groups[group] | FULL_MEMBER] if group in self._groups else []
        elif source in self._ports:
            p_keys = list(self._ports[source].p_keys)
        else:
            return []
        gone = subject_of(notice, [Trap.GID_OUT_OF_SERVICE])
        reports = []
        for key, (subscriber, info, qp) in list(self._subscriptions.items()):
            port = self._ports.get(subscriber)
            if not port or subscriber == gone or not asks_for(info, notice, issuer):
                continue
            if share_a_partition(port.p_keys, p_keys):
                reports.append(self._packet(report(notice, issuer, next(self._tids)), port.lid, qp))
            elif group is None and info.lid_range_begin != ANY_LID:
                del self._subscriptions[key]
        return reports

    def _announce(self, trap: Trap, gid: int) -> list[Packet]:
        notice = GIDNotice(
            type=NoticeType.SUBNET_MANAGEMENT,
            producer_type=CLASS_MANAGER,
            trap_number=trap,
            issuer_lid=self._ports[self._gid].lid,
            gid=gid,
        )
        return self.forward(notice)

    def _may_subscribe(self, subscriber: _Port, info: InformInfo) -> bool:
        if info.gid:
            if info.gid not in self._ports:
                return False
            named = [self._ports[info.gid]]
        elif info.lid_range_begin == ANY_LID:
            return True
        else:
            named = [port for port in self._ports.values() if port.lid in lids_of(info)]
        return all(share_a_partition(subscriber.p_keys, port.p_keys) for port in named)

    def _gid_at(self, lid: int) -> int | None:
        return next((gid for gid, port in self._ports.items() if port.lid == lid), None)

    def _packet(self, mad: bytes, dlid: int, qp: int) -> Packet:
        packet = mad_packet(mad, dlid=dlid, slid=self._ports[self._gid].lid)
        return packet if qp == GSI_QP else packet.edit(dest_qp=qp)
