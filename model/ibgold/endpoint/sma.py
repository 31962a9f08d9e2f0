"""The Subnet Management Agent: the status and data for a request that its M_Key admits."""

from collections.abc import Callable

from ibgold.config.device import Device
from ibgold.endpoint.arbiter import Arbiter
from ibgold.endpoint.keys import MKey
from ibgold.endpoint.port import PORT_NUMBER, Port
from ibgold.mad.attributes import (
    GUIDS_PER_BLOCK,
    P_KEYS_PER_BLOCK,
    Attribute,
    GUIDInfo,
    LedInfo,
    NodeDescription,
    NodeInfo,
    NodeType,
    PKeyTable,
    PortInfo,
    SLtoVLMappingTable,
    VLArbitrationTable,
)
from ibgold.mad.datagram import BASE_VERSION, SMP, SMP_CLASS_VERSION, Method, Status

Answer = tuple[Status, Attribute | None]

_EXTENDED_SPEEDS = 1 << 31  # in PortInfo's modifier: says what the SM knows, not which port


class Sma:
    def __init__(self, device: Device, port: Port, m_key: MKey, arbiter: Arbiter) -> None:
        self._port, self._m_key = port, m_key
        self._arbitration = {
            VLArbitrationTable.LOW: arbiter.low,
            VLArbitrationTable.HIGH: arbiter.high,
        }
        node_info = NodeInfo(
            base_version=BASE_VERSION,
            class_version=SMP_CLASS_VERSION,
            node_type=NodeType.CHANNEL_ADAPTER,
            num_ports=1,
            system_image_guid=device.system_image_guid,
            node_guid=device.node_guid,
            port_guid=port.guids[0],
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
            GUIDInfo.ID: self._guid_info,
            SLtoVLMappingTable.ID: self._sl_to_vl,
            LedInfo.ID: self._led_info,
        }
        if device.data_vls > 1:
            self._handlers[VLArbitrationTable.ID] = self._vl_arbitration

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
            info = self._port.info
            return Status.OK, info.replace(m_key=0) if self._m_key.hides_from(request) else info
        wanted = PortInfo.unpack(request.data)
        status = Status.OK if self._port.set(wanted) else Status.INVALID_FIELD
        return status, self._port.info.replace(client_reregister=wanted.client_reregister)

    def _p_key_table(self, request: SMP) -> Answer:
        first = (request.attribute_modifier & 0xFFFF) * P_KEYS_PER_BLOCK
        block = slice(first, first + P_KEYS_PER_BLOCK)
        held = len(self._port.p_keys[block])
        if not held:
            return Status.INVALID_FIELD, None
        if request.method == Method.SET:
            self._port.p_keys[block] = PKeyTable.unpack(request.data).p_keys[:held]
        return Status.OK, PKeyTable(p_keys=tuple(self._port.p_keys[block]))

    def _guid_info(self, request: SMP) -> Answer:
        guids, first = self._port.guids, request.attribute_modifier * GUIDS_PER_BLOCK
        block = range(first, min(first + GUIDS_PER_BLOCK, len(guids)))
        if not block:
            return Status.INVALID_FIELD, None
        if request.method == Method.SET:
            for index, guid in zip(block, GUIDInfo.unpack(request.data).guids, strict=False):
                guids[index] = guid if index else guids[0]
        return Status.OK, GUIDInfo(guids=tuple(guids[index] for index in block))

    def _sl_to_vl(self, request: SMP) -> Answer:
        # Only a switch reads the modifier.
        if request.method == Method.SET:
            self._port.sl_to_vl = SLtoVLMappingTable.unpack(request.data)
        return Status.OK, self._port.sl_to_vl

    def _vl_arbitration(self, request: SMP) -> Answer:
        if not (table := self._arbitration.get(request.attribute_modifier & ~0xFFFF)):
            return Status.INVALID_FIELD, None
        if request.method == Method.SET:
            table.load(VLArbitrationTable.unpack(request.data).entries)
        return Status.OK, VLArbitrationTable(entries=table.entries)

    def _led_info(self, request: SMP) -> Answer:
        if request.attribute_modifier:
            return Status.INVALID_FIELD, None
        if request.method == Method.SET:
            self._port.led = LedInfo.unpack(request.data)
        return Status.OK, self._port.led


def _read_only(request: SMP, attribute: Attribute) -> Answer:
    if request.method == Method.SET:
        return Status.UNSUPPORTED_ATTRIBUTE, None
    if request.attribute_modifier:
        return Status.INVALID_FIELD, None
    return Status.OK, attribute
