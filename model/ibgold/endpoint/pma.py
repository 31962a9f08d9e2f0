"""The Performance Management Agent, on QP1."""

from ibgold.endpoint.keys import FULL_MEMBER
from ibgold.endpoint.link.attributes import RESP_TIME_VALUE
from ibgold.endpoint.link.port import LinkPort
from ibgold.endpoint.smi import asks
from ibgold.mad.attributes import Attribute
from ibgold.mad.counters import EXTENDED_COUNTERS, ClassPortInfo, PortCounters, PortCountersExtended
from ibgold.mad.datagram import BASE_VERSION, PERF_CLASS_VERSION, Method, PerfMAD, Status
from ibgold.mad.packet import GSI_QP, Packet
from ibgold.mad.requests import gsi_packet
from ibgold.wire.headers import BTH, DETH, LRH, MULTICAST_LIDS, PSN_MODULUS

_COUNTERS: dict[int, type[PortCounters | PortCountersExtended]] = {
    kind.ID: kind for kind in (PortCounters, PortCountersExtended)
}
_CLASS_PORT_INFO = ClassPortInfo(
    base_version=BASE_VERSION,
    class_version=PERF_CLASS_VERSION,
    capability_mask=EXTENDED_COUNTERS,
    resp_time_value=RESP_TIME_VALUE,
)


def pma_request(packet: Packet) -> PerfMAD | None:
    """The MAD, if the PMA takes it. All others on QP1 are for the user's logic."""
    lrh, bth = packet.lrh, packet.bth
    if not (lrh and bth) or bth.dest_qp != GSI_QP or packet.grh or lrh.dlid in MULTICAST_LIDS:
        return None
    mad = packet.mad
    if not isinstance(mad, PerfMAD) or mad.base_version != BASE_VERSION:
        return None
    return mad if asks(mad.method) and mad.method != Method.TRAP_REPRESS else None


class Pma:
    """As in Linux's qib driver, PortSelect must name the port that the request came in by."""

    def __init__(self) -> None:
        self._psns: dict[int, int] = {}  # each port has a QP1 of its own

    def reply_to(self, port: LinkPort, request: PerfMAD, lrh: LRH, bth: BTH, deth: DETH) -> Packet:
        status, attribute = self._serve(port, request)
        data = attribute.pack() if attribute else b""
        # The reply carries this port's own key to the partition.
        full = bth.p_key | FULL_MEMBER
        p_key = full if full in port.p_keys else full ^ FULL_MEMBER
        psn = self._psns.get(port.number, 0)
        self._psns[port.number] = (psn + 1) % PSN_MODULUS
        return gsi_packet(
            request.replace(method=Method.GET_RESP, status=status, data=data),
            LRH(sl=lrh.sl, dlid=lrh.slid, slid=lrh.dlid),
            BTH(p_key=p_key, dest_qp=deth.src_qp, psn=psn),
        )

    def _serve(self, port: LinkPort, request: PerfMAD) -> tuple[Status, Attribute | None]:
        if request.class_version != PERF_CLASS_VERSION:
            return Status.BAD_VERSION, None
        if request.method not in (Method.GET, Method.SET):
            return Status.UNSUPPORTED_METHOD, None
        kind = _COUNTERS.get(request.attribute_id)
        if not kind and (request.attribute_id, request.method) != (ClassPortInfo.ID, Method.GET):
            return Status.UNSUPPORTED_ATTRIBUTE, None
        if request.attribute_modifier:
            return Status.INVALID_FIELD, None
        if not kind:
            return Status.OK, _CLASS_PORT_INFO
        asked = kind.unpack(request.data)
        if asked.port_select != port.number:
            return Status.INVALID_FIELD, None
        if request.method == Method.SET:
            port.counters.clear(kind, asked.counter_select)
        counts = port.counters.read(kind)
        return Status.OK, counts.replace(
            port_select=port.number, counter_select=asked.counter_select
        )
