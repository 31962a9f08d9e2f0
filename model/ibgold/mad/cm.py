"""The messages of the communication manager (CM), which sets connections up and takes them down."""

import ipaddress

from ibgold.mad.attributes import Attribute, show_mtu
from ibgold.mad.datagram import MadHeader
from ibgold.wire.headers import show_gid, show_lid
from ibgold.wire.layers import Layer
from ibgold.wire.layout import Layout, named, octets, uint

_SIZE = 232
_IP_PREFIX = 1  # the top 40 bits of a service ID that stands for a port number
_PORT_SPACES = {0x06: "TCP", 0x11: "UDP", 0x3F: "IB"}
_PATH_FIELDS = ("GID", "LID", "SL", "traffic class", "hop limit", "packet rate")
REJECT_REASONS = {
    1: "no QP available",
    2: "no EEC available",
    3: "no resources available",
    4: "timeout",
    5: "unsupported request",
    6: "invalid communication ID",
    7: "invalid communication instance",
    8: "invalid service ID",
    9: "invalid transport service type",
    10: "stale connection",
    11: "RDC does not exist",
    **{code: f"primary {name} rejected" for code, name in enumerate(_PATH_FIELDS, 12)},
    **{code: f"alternate {name} rejected" for code, name in enumerate(_PATH_FIELDS, 18)},
    24: "port and CM redirection",
    25: "port redirection",
    26: "invalid path MTU",
    27: "insufficient responder resources",
    28: "consumer reject",
    29: "RNR retry count rejected",
    30: "duplicate local communication ID",
    31: "unsupported class version",
    32: "invalid primary flow label",
    33: "invalid alternate flow label",
    35: "vendor's option not supported",
}
SIDR_STATUSES = {
    0: "valid",
    1: "service ID not supported",
    2: "rejected by the service provider",
    3: "no QP available",
    4: "redirect",
    5: "unsupported class version",
}


def ip_service_id(port: int, protocol: str = "TCP") -> int:
    """The service ID for a port number of rdma_cm. UD services have the protocol "UDP"."""
    spaces = {name: code for code, name in _PORT_SPACES.items()}
    if protocol not in spaces or not 0 <= port <= 0xFFFF:
        raise ValueError(f"there is no {protocol} port {port}")
    return _IP_PREFIX << 24 | spaces[protocol] << 16 | port


def is_ip_service(service_id: int) -> bool:
    return service_id >> 24 == _IP_PREFIX


def _port_of(service_id: int) -> str:
    space = _PORT_SPACES.get(service_id >> 16 & 0xFF) if is_ip_service(service_id) else None
    return f"{space} port {service_id & 0xFFFF}" if space else ""


def show_service(service_id: int) -> str:
    return f"0x{service_id:016X}" + (f" ({port})" if (port := _port_of(service_id)) else "")


def name_service(service_id: int) -> str:
    return _port_of(service_id) or f"service 0x{service_id:016X}"


def _show_timeout(code: int) -> str:
    return f"{code} ({4.096e-3 * 2**code:.5g} ms)"


def _show_address(address: int) -> str:
    return str(ipaddress.IPv6Address(address) if address >> 32 else ipaddress.IPv4Address(address))


_show_retries = named({7: "without end"})


class REQ(Attribute, size=_SIZE):
    """A request for a connection. StartingPSN is the first that its sender expects to receive."""

    ID = 0x0010

    local_comm_id: int = uint("LocalCommID", 0, 32)
    service_id: int = uint("ServiceID", 64, 64, show_service)
    local_ca_guid: int = uint("LocalCAGUID", 128, 64)
    local_q_key: int = uint("LocalQ_Key", 224, 32)
    local_qpn: int = uint("LocalQPN", 256, 24)
    responder_resources: int = uint("ResponderResources", 280, 8)
    local_eecn: int = uint("LocalEECN", 288, 24)
    initiator_depth: int = uint("InitiatorDepth", 312, 8)
    remote_eecn: int = uint("RemoteEECN", 320, 24)
    remote_cm_response_timeout: int = uint("RemoteCMResponseTimeout", 344, 5, _show_timeout)
    transport_service_type: int = uint(
        "TransportServiceType", 349, 2, named({0: "RC", 1: "UC", 2: "RD"})
    )
    end_to_end_flow_control: int = uint("EndToEndFlowControl", 351, 1)
    starting_psn: int = uint("StartingPSN", 352, 24)
    local_cm_response_timeout: int = uint("LocalCMResponseTimeout", 376, 5, _show_timeout)
    retry_count: int = uint("RetryCount", 381, 3)
    partition_key: int = uint("PartitionKey", 384, 16)
    path_mtu: int = uint("PathMTU", 400, 4, show_mtu)
    rdc_exists: int = uint("RDCExists", 404, 1)
    rnr_retry_count: int = uint("RNRRetryCount", 405, 3, _show_retries)
    max_cm_retries: int = uint("MaxCMRetries", 408, 4)
    srq: int = uint("SRQ", 412, 1)
    extended_transport_type: int = uint("ExtendedTransportType", 413, 3)
    primary_path: bytes = octets("PrimaryPath", 416, 352)
    alternate_path: bytes = octets("AlternatePath", 768, 352)
    private_data: bytes = octets("PrivateData", 1120, 736)


class CMPath(Layout, size=44, title="Path"):
    """The primary or the alternate path of a REQ. Local is its sender."""

    local_lid: int = uint("LocalLID", 0, 16, show_lid)
    remote_lid: int = uint("RemoteLID", 16, 16, show_lid)
    local_gid: int = uint("LocalGID", 32, 128, show_gid)
    remote_gid: int = uint("RemoteGID", 160, 128, show_gid)
    path_flow_label: int = uint("FlowLabel", 288, 20)
    packet_rate: int = uint("PacketRate", 314, 6)
    traffic_class: int = uint("TrafficClass", 320, 8)
    hop_limit: int = uint("HopLimit", 328, 8)
    path_sl: int = uint("SL", 336, 4)
    subnet_local: int = uint("SubnetLocal", 340, 1)
    local_ack_timeout: int = uint("LocalACKTimeout", 344, 5, _show_timeout)


class IPHeader(Layout, size=36, title="IP"):
    """What rdma_cm puts at the start of the private data of a REQ or a SIDR_REQ."""

    major_version: int = uint("MajorVersion", 0, 4)
    minor_version: int = uint("MinorVersion", 4, 4)
    ip_version: int = uint("IPVersion", 8, 4)
    source_port: int = uint("SourcePort", 16, 16, str)
    source_address: int = uint("SourceAddress", 32, 128, _show_address)
    destination_address: int = uint("DestinationAddress", 160, 128, _show_address)


class _IPInREQ(IPHeader, size=92, title="IP"):
    consumer_data: bytes = octets("PrivateData", 288, 448)


class _IPInSIDRRequest(IPHeader, size=216, title="IP"):
    consumer_data: bytes = octets("PrivateData", 288, 1440)


class Later(Attribute, size=8):
    """Each message after the REQ starts with the IDs that the two ends gave the connection."""

    local_comm_id: int = uint("LocalCommID", 0, 32)
    remote_comm_id: int = uint("RemoteCommID", 32, 32)


class MRA(Later, size=_SIZE):
    """It asks for more time to answer."""

    ID = 0x0011

    message_mraed: int = uint("MessageMRAed", 64, 2, named({0: "REQ", 1: "REP", 2: "LAP"}))
    service_timeout: int = uint("ServiceTimeout", 72, 5, _show_timeout)
    private_data: bytes = octets("PrivateData", 80, 1776)


class REJ(Later, size=_SIZE):
    ID = 0x0012

    message_rejected: int = uint("MessageREJected", 64, 2, named({0: "REQ", 1: "REP", 2: "none"}))
    reject_info_length: int = uint("RejectInfoLength", 72, 7)
    reason: int = uint("Reason", 80, 16, named(REJECT_REASONS))
    ari: bytes = octets("ARI", 96, 576)
    private_data: bytes = octets("PrivateData", 672, 1184)


class REP(Later, size=_SIZE):
    ID = 0x0013

    local_q_key: int = uint("LocalQ_Key", 64, 32)
    local_qpn: int = uint("LocalQPN", 96, 24)
    local_eecn: int = uint("LocalEECN", 128, 24)
    starting_psn: int = uint("StartingPSN", 160, 24)
    responder_resources: int = uint("ResponderResources", 192, 8)
    initiator_depth: int = uint("InitiatorDepth", 200, 8)
    target_ack_delay: int = uint("TargetACKDelay", 208, 5, _show_timeout)
    failover_accepted: int = uint("FailoverAccepted", 213, 2)
    end_to_end_flow_control: int = uint("EndToEndFlowControl", 215, 1)
    rnr_retry_count: int = uint("RNRRetryCount", 216, 3, _show_retries)
    srq: int = uint("SRQ", 219, 1)
    local_ca_guid: int = uint("LocalCAGUID", 224, 64)
    private_data: bytes = octets("PrivateData", 288, 1568)


class RTU(Later, size=_SIZE):
    ID = 0x0014

    private_data: bytes = octets("PrivateData", 64, 1792)


class DREQ(Later, size=_SIZE):
    ID = 0x0015

    remote_qpn: int = uint("RemoteQPN", 64, 24)
    private_data: bytes = octets("PrivateData", 96, 1760)


class DREP(Later, size=_SIZE):
    ID = 0x0016

    private_data: bytes = octets("PrivateData", 64, 1792)


class SIDRRequest(Attribute, size=_SIZE, title="SIDR_REQ"):
    """It asks which UD queue pair offers a service."""

    ID = 0x0017

    request_id: int = uint("RequestID", 0, 32)
    partition_key: int = uint("PartitionKey", 32, 16)
    service_id: int = uint("ServiceID", 64, 64, show_service)
    private_data: bytes = octets("PrivateData", 128, 1728)


class SIDRReply(Attribute, size=_SIZE, title="SIDR_REP"):
    ID = 0x0018

    request_id: int = uint("RequestID", 0, 32)
    sidr_status: int = uint("Status", 32, 8, named(SIDR_STATUSES))
    additional_info_length: int = uint("AdditionalInfoLength", 40, 8)
    qpn: int = uint("QPN", 64, 24)
    service_id: int = uint("ServiceID", 96, 64, show_service)
    service_q_key: int = uint("Q_Key", 160, 32)
    additional_info: bytes = octets("AdditionalInfo", 192, 576)
    private_data: bytes = octets("PrivateData", 768, 1088)


MESSAGES: dict[int, type[Attribute]] = {
    kind.ID: kind for kind in (REQ, MRA, REJ, REP, RTU, DREQ, DREP, SIDRRequest, SIDRReply)
}


def read_message(mad: bytes) -> Attribute | None:
    """That of a MAD of the CM's class, if ibgold knows its kind."""
    kind = MESSAGES.get(MadHeader.FIELDS["attribute_id"].read(mad))
    return kind.unpack(mad, MadHeader.SIZE) if kind else None


def cm_layers(mad: bytes, at: int) -> list[Layer]:
    """The layers of one MAD that starts at byte `at`, after its common header."""
    if not (message := read_message(mad)):
        return []
    layers = [Layer(at + MadHeader.SIZE, message)]

    def add(name: str, layout: type[Layout], title: str = "") -> None:
        start = MadHeader.SIZE + message.FIELDS[name].span.start
        layers.append(Layer(at + start, layout.unpack(mad, start), title))

    if isinstance(message, REQ):
        add("primary_path", CMPath, "Primary path")
        if any(message.alternate_path):
            add("alternate_path", CMPath, "Alternate path")
    if isinstance(message, REQ | SIDRRequest) and is_ip_service(message.service_id):
        add("private_data", _IPInREQ if isinstance(message, REQ) else _IPInSIDRRequest)
    return layers


def cm_remark(mad: bytes) -> str:
    """What a one-line summary adds to the message's name, if anything."""
    match message := read_message(mad):
        case REQ() | SIDRRequest():
            return f"service {show_service(message.service_id)}"
        case REJ():
            return f"reason {REJ.FIELDS['reason'].text(message.reason)}"
    return ""
