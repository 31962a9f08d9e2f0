"""The Subnet Management Agent: the status and data for a request that its M_Key admits."""

from collections.abc import Callable, Mapping

from ibgold.config.device import Device
from ibgold.endpoint.keys import MKey
from ibgold.endpoint.link.port import LinkPort
from ibgold.mad.attributes import (
    ARBITRATION_ENTRIES_PER_BLOCK,
    GUIDS_PER_BLOCK,
    P_KEYS_PER_BLOCK,
    Attribute,
    Capability,
    GUIDInfo,
    LedInfo,
    NodeDescription,
    NodeInfo,
    PKeyTable,
    PortInfo,
    SLtoVLMappingTable,
    VLArbitrationTable,
)
from ibgold.mad.datagram import SMP, SMP_CLASS_VERSION, Method, Status

Answer = tuple[Status, Attribute | None]

_EXTENDED_SPEEDS = 1 << 31  # in PortInfo's modifier: says what the SM knows, not which port


class Sma:
    """Only PortInfo can name another port. Every other attribute is that of the request's port."""

    def __init__(
        self, device: Device, ports: Mapping[int, LinkPort], m_keys: Mapping[int, MKey]
    ) -> None:
        self._ports, self._m_keys = ports, m_keys
        self.identity = NodeInfo(
            base_version=device.base_version,
            class_version=device.class_version,
            node_type=device.node_type,
            num_ports=device.num_ports,
            system_image_guid=device.system_image_guid,
            node_guid=device.node_guid,
            partition_cap=device.partition_cap,
            device_id=device.device_id,
            revision=device.revision,
            vendor_id=device.vendor_id,
        )
        description = NodeDescription(node_string=device.description.encode())
        self.handlers: dict[int, Callable[[LinkPort, SMP], Answer]] = {
            NodeInfo.ID: lambda port, request: _read_only(request, self.node_info(port)),
            NodeDescription.ID: lambda _, request: _read_only(request, description),
            PortInfo.ID: self._port_info,
            PKeyTable.ID: _p_key_table,
        }
        first = ports[1]
        has_tables = first.settings.vl_arbitration_low_cap or first.settings.vl_arbitration_high_cap
        optional = [
            (GUIDInfo.ID, _guid_info, device.guid_cap),
            (SLtoVLMappingTable.ID, _sl_to_vl, first.claims(Capability.SL_MAPPING)),
            (LedInfo.ID, _led_info, first.claims(Capability.LED_INFO)),
            (VLArbitrationTable.ID, _vl_arbitration, device.data_vls > 1 and has_tables),
        ]
        self.handlers |= {kind: handler for kind, handler, is_there in optional if is_there}

    def serve(self, port: LinkPort, request: SMP) -> Answer:
        """A Set is answered with the attribute as it then stands, even if a field was refused."""
        if request.class_version != SMP_CLASS_VERSION:
            return Status.BAD_VERSION, None
        if request.method not in (Method.GET, Method.SET):
            return Status.UNSUPPORTED_METHOD, None
        if request.attribute_id not in self.handlers:
            return Status.UNSUPPORTED_ATTRIBUTE, None
        return self.handlers[request.attribute_id](port, request)

    def node_info(self, port: LinkPort) -> NodeInfo:
        return self.identity.replace(port_guid=port.guids[0], local_port_num=port.number)

    def named_port(self, port: LinkPort, request: SMP) -> LinkPort | None:
        """The port that a request from `port` is about, or None if the node has no such port."""
        if request.attribute_id != PortInfo.ID:
            return port
        return self._ports.get(request.attribute_modifier & ~_EXTENDED_SPEEDS or port.number)

    def _port_info(self, port: LinkPort, request: SMP) -> Answer:
        if not (named := self.named_port(port, request)):
            return Status.INVALID_FIELD, None
        # As in Linux's qib driver, a Set of another port changes nothing and is answered as a Get.
        if request.method == Method.GET or named is not port:
            info = named.info.replace(local_port_num=port.number)
            is_hidden = self._m_keys[named.number].hides_from(request)
            return Status.OK, info.replace(m_key=0) if is_hidden else info
        wanted = PortInfo.unpack(request.data)
        status = Status.OK if port.set(wanted) else Status.INVALID_FIELD
        return status, port.info.replace(client_reregister=wanted.client_reregister)


def _p_key_table(port: LinkPort, request: SMP) -> Answer:
    first = (request.attribute_modifier & 0xFFFF) * P_KEYS_PER_BLOCK
    block = slice(first, first + P_KEYS_PER_BLOCK)
    held = len(port.p_keys[block])
    if not held:
        return Status.INVALID_FIELD, None
    if request.method == Method.SET:
        port.p_keys[block] = PKeyTable.unpack(request.data).p_keys[:held]
    return Status.OK, PKeyTable(p_keys=tuple(port.p_keys[block]))


def _guid_info(port: LinkPort, request: SMP) -> Answer:
    guids, first = port.guids, request.attribute_modifier * GUIDS_PER_BLOCK
    block = range(first, min(first + GUIDS_PER_BLOCK, len(guids)))
    if not block:
        return Status.INVALID_FIELD, None
    if request.method == Method.SET:
        for index, guid in zip(block, GUIDInfo.unpack(request.data).guids, strict=False):
            guids[index] = guid if index else guids[0]
    return Status.OK, GUIDInfo(guids=tuple(guids[index] for index in block))


def _sl_to_vl(port: LinkPort, request: SMP) -> Answer:
    # Only a switch reads the modifier.
    if request.method == Method.SET:
        port.sl_to_vl = SLtoVLMappingTable.unpack(request.data)
    return Status.OK, port.sl_to_vl


def _vl_arbitration(port: LinkPort, request: SMP) -> Answer:
    is_high, half = divmod((request.attribute_modifier >> 16) - 1, 2)
    caps = {0: port.settings.vl_arbitration_low_cap, 1: port.settings.vl_arbitration_high_cap}
    size, table = ARBITRATION_ENTRIES_PER_BLOCK, port.arbiter.high if is_high else port.arbiter.low
    if half * size >= caps.get(is_high, 0):
        return Status.INVALID_FIELD, None
    block = slice(half * size, (half + 1) * size)
    if request.method == Method.SET:
        entries = [*table.entries, *[0] * 2 * size]
        entries[block] = VLArbitrationTable.unpack(request.data).entries
        table.load(entries)
    return Status.OK, VLArbitrationTable(entries=table.entries[block])


def _led_info(port: LinkPort, request: SMP) -> Answer:
    if request.attribute_modifier:
        return Status.INVALID_FIELD, None
    if request.method == Method.SET:
        port.led = LedInfo.unpack(request.data)
    return Status.OK, port.led


def _read_only(request: SMP, attribute: Attribute) -> Answer:
    if request.method == Method.SET:
        return Status.UNSUPPORTED_ATTRIBUTE, None
    if request.attribute_modifier:
        return Status.INVALID_FIELD, None
    return Status.OK, attribute
