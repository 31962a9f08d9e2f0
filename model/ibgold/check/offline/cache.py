"""A MAD's packet without its TransactionID, PSN and CRCs: all that most rules look at.

A manager asks the same few things again and again, so a capture has far fewer gists than packets,
and each is parsed and judged once.
"""

from enum import IntEnum
from typing import NamedTuple

from ibgold.check.packet.headers import Identity, check_headers
from ibgold.check.rule import Severity
from ibgold.endpoint.pma import pma_request
from ibgold.mad.attributes import NodeInfo, PKeyTable, PortInfo, PortState
from ibgold.mad.datagram import (
    MAD_SIZE,
    RESPONSE_BIT,
    DirectedSMP,
    MadHeader,
    Method,
    PerfMAD,
    Status,
)
from ibgold.mad.packet import MAD_AT, METHOD_AT, Packet
from ibgold.wire.headers import BTH, LRH, PERMISSIVE_LID

# Places in a MAD's packet that has no GRH.
_PSN_AT, _PSN_END = LRH.SIZE + BTH.FIELDS["psn"].span.start, LRH.SIZE + BTH.SIZE
_TID_AT = MAD_AT + MadHeader.FIELDS["tid"].span.start
TID_SIZE = 8
KEPT = slice(_PSN_AT), slice(_PSN_END, _TID_AT), slice(_TID_AT + TID_SIZE, MAD_AT + MAD_SIZE)
# What a reply carries back, and is found by: TransactionID, attribute and modifier.
TRANSACTION = slice(_TID_AT, MAD_AT + MadHeader.SIZE)

_PARTITIONS = (NodeInfo.ID, PortInfo.ID, PKeyTable.ID)  # together, they tell who is in which

ADJACENT = b""  # the route to the node at the end of the cable
Route = bytes | int  # a directed route, or a LID


class Role(IntEnum):
    OTHER = 0
    REQUEST = 1
    REPLY = 2
    TRAP = 3


class Stage(IntEnum):
    """How far bring-up must have got, for a packet to be sent."""

    NONE = 0
    ASKED = 1
    DISCOVERED = 2
    READ = 3
    ADDRESSED = 4
    ARMED = 5
    ACTIVE = 6


class Progress(NamedTuple):
    is_adjacent: bool = False  # the port on this cable matters more than those beyond it
    stage: Stage = Stage.NONE
    lid: int = 0


def key_of(data: bytes) -> bytes:
    return b"".join(data[part] for part in KEPT)


class CachedMad:
    """Gists are compared by identity, so that a cache finds one at no cost."""

    def __init__(self, key: bytes, identity: Identity) -> None:
        middle = _PSN_AT + _TID_AT - _PSN_END
        parts = key[:_PSN_AT], bytes(_PSN_END - _PSN_AT), key[_PSN_AT:middle], bytes(TID_SIZE)
        self.packet = packet = Packet.seal(b"".join(parts) + key[middle:])
        self.findings = tuple(check_headers(packet, identity))
        self.is_faulty = any(each.severity == Severity.VIOLATION for each in self.findings)
        self.role = _role(packet)
        self.is_plain = self.role is not Role.OTHER and not self.findings and not packet.grh
        self.vl, self.method, self.is_smp = packet[0] >> 4, packet[METHOD_AT], bool(packet.smp)
        self.is_set = self.is_smp and self.method == Method.SET
        # An Enum's members are slow to look up, so what is asked of each packet is a flag.
        self.is_request, self.is_reply = self.role is Role.REQUEST, self.role is Role.REPLY
        self.is_repress = self.is_smp and self.method == Method.TRAP_REPRESS
        self.shows_partition = (
            self.is_smp and self.method == Method.GET_RESP and _attribute(packet) in _PARTITIONS
        )
        self.route = _route(packet, self.role)
        stage, lid = (Stage.NONE, 0) if self.is_faulty else _stage(packet)
        self.progress = Progress(self.route == ADJACENT and stage > Stage.NONE, stage, lid)


def _attribute(packet: Packet) -> int | None:
    return packet.mad.attribute_id if packet.mad else None


def _role(packet: Packet) -> Role:
    mad = packet.mad
    if isinstance(mad, PerfMAD):
        is_reply = mad.method == Method.GET_RESP
        return Role.REPLY if is_reply else Role.REQUEST if pma_request(packet) else Role.OTHER
    if not (smp := packet.smp):
        return Role.OTHER
    if smp.method & RESPONSE_BIT or (isinstance(smp, DirectedSMP) and smp.direction):
        return Role.REPLY
    return Role.TRAP if smp.method == Method.TRAP else Role.REQUEST


def _route(packet: Packet, role: Role) -> Route:
    """Where the agent is: the one that a request is for, or that a reply or trap is from."""
    lrh, smp = LRH.unpack(packet), packet.smp
    lid = lrh.dlid if role is Role.REQUEST else lrh.slid
    if not isinstance(smp, DirectedSMP):
        return lid
    if smp.dr_dlid != PERMISSIVE_LID:
        return smp.dr_dlid
    if smp.hop_pointer == smp.hop_count > 0 or (
        lid == PERMISSIVE_LID and smp.hop_pointer >= smp.hop_count
    ):
        return ADJACENT
    ahead = smp.initial_path[smp.hop_pointer + 1 : smp.hop_count + 1]
    return lid.to_bytes(2) + ahead if ahead else lid


def _stage(packet: Packet) -> tuple[Stage, int]:
    smp = packet.smp
    if smp and smp.attribute_id == NodeInfo.ID and smp.method == Method.GET:
        return Stage.ASKED, 0
    if not smp or smp.method != Method.GET_RESP or smp.status != Status.OK:
        return Stage.NONE, 0
    if smp.attribute_id != PortInfo.ID:
        return Stage.DISCOVERED if smp.attribute_id == NodeInfo.ID else Stage.NONE, 0
    port = packet.attribute(PortInfo)
    stages: dict[int, Stage] = {PortState.ARMED: Stage.ARMED, PortState.ACTIVE: Stage.ACTIVE}
    return stages.get(port.port_state, Stage.ADDRESSED if port.lid else Stage.READ), port.lid
