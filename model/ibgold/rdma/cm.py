"""Both sides of the communication manager (CM): it connects queue pairs, and finds UD services."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from ibgold.mad import cm
from ibgold.mad.attributes import Attribute
from ibgold.mad.datagram import MAD, MAD_SIZE, MadHeader, Method, MgmtClass
from ibgold.mad.packet import GSI_Q_KEY, GSI_QP
from ibgold.rdma.addresses import is_lid
from ibgold.rdma.links import Link
from ibgold.rdma.packet import DroppedError, TransportPacket
from ibgold.rdma.queue_pair import QueuePair
from ibgold.rdma.work import QPState
from ibgold.wire.headers import DEFAULT_P_KEY, DETH, PERMISSIVE_LID
from ibgold.wire.psn import MTUS, PSN_MASK

_CLASS_VERSION = 2
_RETRIES = 15
_TIME_UNIT = 4096  # ns; a timeout is given as this times a power of two
_SERVICE_TYPES = {"RC": 0, "UC": 1}
_INVALID_SERVICE_ID, _INVALID_SERVICE_TYPE, _INVALID_MTU = 8, 9, 26  # reasons of a REJ
_NOT_SUPPORTED = 1  # a status of a SIDR_REP
_RATE_10_GBPS, _HOP_LIMIT, _SOURCE_PORT = 3, 64, 0xC000
_LOW_32 = 0xFFFF_FFFF


@dataclass(eq=False)
class _Connection:
    qp: QueuePair
    local_id: int
    psn: int  # the first that this side expects
    private_data: bytes
    service_id: int
    peer: int = 0
    remote_id: int = 0
    tid: int = 0
    last: Attribute | None = None  # the last message that it sent
    deadline: int | None = None  # for an answer to that
    tries: int = 0


class ConnectionManager:
    """What it has to send waits in `outbox`."""

    def __init__(self, link: Link, guid: int) -> None:
        self.outbox: deque[TransportPacket] = deque()
        self._link, self._guid = link, guid
        self._connections: dict[int, _Connection] = {}  # by their local ID
        self._psn = 0

    @property
    def deadline(self) -> int | None:
        deadlines = (each.deadline for each in self._connections.values())
        return min((each for each in deadlines if each is not None), default=None)

    def listen(self, qp: QueuePair, service_id: int, private_data: bytes, psn: int) -> None:
        kind = cm.SIDRReply if qp.settings.service == "UD" else cm.REP
        kind(private_data=private_data)  # it checks that they fit
        self._add(qp, service_id, private_data, psn)

    def connect(
        self, qp: QueuePair, peer: int, service_id: int, private_data: bytes, psn: int, now: int
    ) -> None:
        is_datagram = qp.settings.service == "UD"
        if cm.is_ip_service(service_id):
            private_data = self._ip_header(peer) + private_data
        (cm.SIDRRequest if is_datagram else cm.REQ)(private_data=private_data)
        connection = self._add(qp, service_id, private_data, psn)
        connection.peer, connection.tid = peer, connection.local_id
        self._ask(connection, (self._sidr if is_datagram else self._req)(connection), now)

    def disconnect(self, qp: QueuePair, now: int) -> None:
        found = [each for each in self._connections.values() if each.qp is qp and each.remote_id]
        if not found or qp.settings.service == "UD":
            raise ValueError(f"the CM has not connected QP 0x{qp.qpn:X}")
        found[0].tid += 1 << 32
        qp.fail("it was disconnected")
        self._ask(found[0], cm.DREQ(**_ids(found[0]), remote_qpn=qp.settings.peer_qpn), now)

    def advance(self, now: int) -> None:
        for each in self._connections.values():
            if each.deadline is None or each.deadline > now or not each.last:
                continue
            each.deadline = None
            if isinstance(each.last, cm.REP) and each.qp.state is not QPState.RTR:
                continue  # a request has come in place of the RTU
            if each.tries > _RETRIES:
                each.qp.fail(f"its {each.last.TITLE} was sent {each.tries} times, with no answer")
            else:
                self._ask(each, each.last, now, each.tries)

    def receive(self, packet: TransportPacket, now: int) -> None:
        """Any packet for QP1. Raises DroppedError."""
        mad, deth = packet.payload, packet.header(DETH)
        if not deth or len(mad) != MAD_SIZE:
            raise DroppedError("it is for QP1, and is no MAD")
        header = MadHeader.unpack(mad)
        if header.mgmt_class != MgmtClass.COM_MGT:
            return
        if deth.q_key != GSI_Q_KEY:
            raise DroppedError(f"its Q_Key is 0x{deth.q_key:08X}, and QP1 has 0x{GSI_Q_KEY:08X}")
        if (header.class_version, header.method) != (_CLASS_VERSION, Method.SEND):
            raise DroppedError("the CM takes only the method Send, with ClassVersion 2")
        message, peer, tid = cm.read_message(mad), packet.peer, header.tid
        if isinstance(message, cm.REQ):
            self._requested(message, peer, tid, now)
        elif isinstance(message, cm.SIDRRequest):
            self._send(peer, tid, self._resolve(message))
        elif isinstance(message, cm.SIDRReply):
            self._resolved(self._named(message.request_id, peer), message)
        elif isinstance(message, cm.DREQ):
            if (connection := self._connections.get(message.remote_comm_id)) and connection.peer:
                connection.deadline = None
                connection.qp.fail("the peer disconnected")
            own, other = message.remote_comm_id, message.local_comm_id
            self._send(peer, tid, cm.DREP(local_comm_id=own, remote_comm_id=other))
        elif isinstance(message, cm.Later):
            self._answered(self._named(message.remote_comm_id, peer), message, now)

    def _add(self, qp: QueuePair, service_id: int, private_data: bytes, psn: int) -> _Connection:
        cm.REQ(service_id=service_id, starting_psn=psn)  # it checks that they fit
        if qp.state is not QPState.INIT or any(it.qp is qp for it in self._connections.values()):
            raise ValueError(f"QP 0x{qp.qpn:X} is in use already")
        local_id = (self._guid & 0xFFFF) << 16 | len(self._connections) + 1
        self._connections[local_id] = _Connection(qp, local_id, psn, private_data, service_id)
        return self._connections[local_id]

    def _named(self, local_id: int, peer: int) -> _Connection:
        if (connection := self._connections.get(local_id)) and connection.peer == peer:
            return connection
        raise DroppedError(
            f"it names the ID 0x{local_id:08X}, which the host never gave to that peer"
        )

    def _listeners(self, service_id: int) -> list[_Connection]:
        return [
            each
            for each in self._connections.values()
            if each.service_id == service_id and not each.peer
        ]

    def _requested(self, request: cm.REQ, peer: int, tid: int, now: int) -> None:
        for each in self._connections.values():
            if (each.peer, each.remote_id) == (peer, request.local_comm_id):
                if isinstance(each.last, cm.REP) and each.qp.state is QPState.RTR:
                    self._send(peer, tid, each.last)
                return
        listeners, mtu = self._listeners(request.service_id), 128 << request.path_mtu
        fitting = [
            each
            for each in listeners
            if _SERVICE_TYPES.get(each.qp.settings.service) == request.transport_service_type
        ]
        if not fitting or mtu not in MTUS:
            reason = _INVALID_SERVICE_TYPE if listeners else _INVALID_SERVICE_ID
            reason = _INVALID_MTU if fitting else reason
            self._send(peer, tid, cm.REJ(remote_comm_id=request.local_comm_id, reason=reason))
            return
        connection, qp = fitting[0], fitting[0].qp
        connection.peer, connection.remote_id, connection.tid = peer, request.local_comm_id, tid
        qp.settings.mtu, qp.settings.p_key = mtu, request.partition_key
        qp.private_data = request.private_data[
            cm.IPHeader.SIZE * cm.is_ip_service(request.service_id) :
        ]
        self._join(connection, request)
        qp.state = QPState.RTR
        reply = cm.REP(
            **_ids(connection),
            local_qpn=qp.qpn,
            starting_psn=connection.psn,
            responder_resources=request.initiator_depth,
            initiator_depth=min(qp.settings.reads, request.responder_resources),
            target_ack_delay=_timeout_code(qp.settings.timeout),
            rnr_retry_count=qp.settings.rnr_retries,
            local_ca_guid=self._guid,
            private_data=connection.private_data,
        )
        self._ask(connection, reply, now)

    def _join(self, connection: _Connection, message: cm.REQ | cm.REP) -> None:
        qp = connection.qp
        qp.prepare(connection.peer, message.local_qpn, message.starting_psn, connection.psn)
        qp.settings.reads = max(min(qp.settings.reads, message.responder_resources), 1)

    def _answered(self, connection: _Connection, message: cm.Later, now: int) -> None:
        qp, last = connection.qp, connection.last
        if isinstance(message, cm.MRA):
            if connection.deadline is not None:
                connection.deadline = now + (_TIME_UNIT << message.service_timeout)
                connection.deadline += qp.settings.timeout
        elif isinstance(message, cm.REJ):
            connection.deadline = None
            qp.fail(f"it was rejected, with reason {cm.REJ.FIELDS['reason'].text(message.reason)}")
        elif isinstance(message, cm.REP) and isinstance(last, cm.REQ | cm.RTU):
            if qp.state is QPState.INIT:
                connection.remote_id, qp.private_data = message.local_comm_id, message.private_data
                self._join(connection, message)
                qp.state = QPState.RTS
            connection.last, connection.deadline = cm.RTU(**_ids(connection)), None
            self._send(connection.peer, connection.tid, connection.last)
        elif isinstance(message, cm.RTU) and qp.state is QPState.RTR:
            connection.deadline, qp.state = None, QPState.RTS
        elif isinstance(message, cm.DREP) and isinstance(last, cm.DREQ):
            connection.deadline = None

    def _req(self, connection: _Connection) -> cm.REQ:
        qp, own, peer = connection.qp, self._link.address, connection.peer
        timeout = _timeout_code(qp.settings.timeout)
        path = cm.CMPath(
            local_lid=own if is_lid(own) else PERMISSIVE_LID,
            remote_lid=peer if is_lid(own) else PERMISSIVE_LID,
            local_gid=self._link.gid_of(own),
            remote_gid=self._link.gid_of(peer),
            packet_rate=_RATE_10_GBPS,
            hop_limit=0 if is_lid(own) else _HOP_LIMIT,
            subnet_local=int(is_lid(own)),
            local_ack_timeout=timeout,
        )
        return cm.REQ(
            local_comm_id=connection.local_id,
            service_id=connection.service_id,
            local_ca_guid=self._guid,
            local_qpn=qp.qpn,
            responder_resources=qp.settings.reads,
            initiator_depth=qp.settings.reads,
            remote_cm_response_timeout=timeout,
            transport_service_type=_SERVICE_TYPES[qp.settings.service],
            starting_psn=connection.psn,
            local_cm_response_timeout=timeout,
            retry_count=qp.settings.retries,
            partition_key=qp.settings.p_key,
            path_mtu=MTUS.index(qp.settings.mtu) + 1,
            rnr_retry_count=qp.settings.rnr_retries,
            max_cm_retries=_RETRIES,
            primary_path=path.pack(),
            private_data=connection.private_data,
        )

    def _sidr(self, connection: _Connection) -> cm.SIDRRequest:
        return cm.SIDRRequest(
            request_id=connection.local_id,
            partition_key=connection.qp.settings.p_key,
            service_id=connection.service_id,
            private_data=connection.private_data,
        )

    def _resolve(self, request: cm.SIDRRequest) -> cm.SIDRReply:
        reply = cm.SIDRReply(request_id=request.request_id, service_id=request.service_id)
        for each in self._listeners(request.service_id):
            if each.qp.settings.service == "UD":
                found = {"qpn": each.qp.qpn, "service_q_key": each.qp.settings.q_key}
                return reply.replace(**found, private_data=each.private_data)
        return reply.replace(sidr_status=_NOT_SUPPORTED)

    def _resolved(self, connection: _Connection, reply: cm.SIDRReply) -> None:
        qp, connection.deadline = connection.qp, None
        if reply.sidr_status:
            status = cm.SIDRReply.FIELDS["sidr_status"].text(reply.sidr_status)
            qp.fail(f"it was rejected, with status {status}")
        elif qp.state is QPState.INIT:
            qp.prepare(connection.peer, reply.qpn, connection.psn, 0)
            qp.settings.q_key, qp.private_data = reply.service_q_key, reply.private_data
            qp.state = QPState.RTS

    def _ip_header(self, peer: int) -> bytes:
        own = self._link.address
        ends = {"source_address": own & _LOW_32, "destination_address": peer & _LOW_32}
        return cm.IPHeader(ip_version=4, source_port=_SOURCE_PORT, **ends).pack()

    def _ask(self, connection: _Connection, message: Attribute, now: int, tries: int = 0) -> None:
        """Send a message, and send it again until it is answered."""
        connection.last, connection.tries = message, tries + 1
        connection.deadline = now + connection.qp.settings.timeout
        self._send(connection.peer, connection.tid, message)

    def _send(self, peer: int, tid: int, message: Attribute) -> None:
        mad = MAD(
            mgmt_class=MgmtClass.COM_MGT,
            class_version=_CLASS_VERSION,
            method=Method.SEND,
            tid=tid % (1 << 64),
            attribute_id=message.ID,
            data=message.pack(),
        )
        deth = DETH(q_key=GSI_Q_KEY, src_qp=GSI_QP)
        fields = {"p_key": DEFAULT_P_KEY, "psn": self._psn}
        self.outbox.append(TransportPacket.datagram(peer, GSI_QP, deth, mad.pack(), **fields))
        self._psn = self._psn + 1 & PSN_MASK


def _ids(connection: _Connection) -> dict[str, Any]:
    return {"local_comm_id": connection.local_id, "remote_comm_id": connection.remote_id}


def _timeout_code(nanoseconds: int) -> int:
    """The least that stands for no shorter a time. The code 0 would mean no timeout."""
    return max(((nanoseconds - 1) // _TIME_UNIT).bit_length(), 1)
