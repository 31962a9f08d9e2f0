"""The Subnet Management Agent: a request's status and data."""

from collections.abc import Callable

from ibgold.config.device import Device
from ibgold.endpoint.port import PORT_NUMBER, Port
from ibgold.mad.attributes import (
    P_KEYS_PER_BLOCK,
    Attribute,
    NodeDescription,
    NodeInfo,
    NodeType,
    PKeyTable,
    PortInfo,
)
from ibgold.mad.datagram import BASE_VERSION, SMP, SMP_CLASS_VERSION, Method, Status
from ibgold.wire.headers import DEFAULT_P_KEY

Answer = tuple[Status, Attribute | None]

_EXTENDED_SPEEDS = 1 << 31  # in PortInfo's modifier: says what the SM knows, not which port


class Sma:
    def __init__(self, device: Device, port: Port) -> None:
        self._port = port
        self._p_keys = [DEFAULT_P_KEY] + [0] * (device.partition_cap - 1)
        node_info = NodeInfo(
            base_version=BASE_VERSION,
            class_version=SMP_CLASS_VERSION,
            node_type=NodeType.CHANNEL_ADAPTER,
            num_ports=1,
            system_image_guid=device.system_image_guid,
            node_guid=device.node_guid,
            port_guid=device.port_guid or device.node_guid,
            partition_cap=device.partition_cap,
            device_id=device.device_id,
            revision=device.revision,
            local_port_num=PORT_NUMBER,
            vendor_id=device.vendor_id,
        )
        description = NodeDescription(node_string=device.description.encode())
        self._handlers: dict[int, Callable[[SMP], Answer]] = {
            NodeInfo.ID: lambda request: _read_only(request, node_info),
            NodeDescription.ID: lambda request: _read_only(request, description),
            PortInfo.ID: self._port_info,
            PKeyTable.ID: self._p_key_table,
        }

    def serve(self, request: SMP) -> Answer:
        """A Set is answered with the attribute as it then stands, even if a field was refused."""
        if request.class_version != SMP_CLASS_VERSION:
            return Status.BAD_VERSION, None
        if request.method not in (Method.GET, Method.SET):
            return Status.UNSUPPORTED_METHOD, None
        if request.attribute_id not in self._handlers:
            return Status.UNSUPPORTED_ATTRIBUTE, None
        return self._handlers[request.attribute_id](request)

    def _port_info(self, request: SMP) -> Answer:
        if request.attribute_modifier & ~_EXTENDED_SPEEDS not in (0, PORT_NUMBER):
            return Status.INVALID_FIELD, None
        if request.method == Method.GET:
            return Status.OK, self._port.info
        wanted = PortInfo.unpack(request.data)
        status = Status.OK if self._port.set(wanted) else Status.INVALID_FIELD
        return status, self._port.info.replace(client_reregister=wanted.client_reregister)

    def _p_key_table(self, request: SMP) -> Answer:
        first = (request.attribute_modifier & 0xFFFF) * P_KEYS_PER_BLOCK
        block = slice(first, first + P_KEYS_PER_BLOCK)
        held = len(self._p_keys[block])
        if not held:
            return Status.INVALID_FIELD, None
        if request.method == Method.SET:
            self._p_keys[block] = PKeyTable.unpack(request.data).p_keys[:held]
        return Status.OK, PKeyTable(p_keys=tuple(self._p_keys[block]))


def _read_only(request: SMP, attribute: Attribute) -> Answer:
    if request.method == Method.SET:
        return Status.UNSUPPORTED_ATTRIBUTE, None
    if request.attribute_modifier:
        return Status.INVALID_FIELD, None
    return Status.OK, attribute
