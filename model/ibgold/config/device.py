"""The [device] table: who an endpoint says it is, and how much it can do."""

from dataclasses import dataclass

# The fields of PortInfo that [device] may state as they are on the wire, each with its width.
READ_ONLY_FIELDS = {
    "capability_mask": 32,
    "capability_mask2": 16,
    "diag_code": 16,
    "link_width_supported": 8,
    "link_width_active": 8,
    "link_speed_supported": 4,
    "link_speed_active": 4,
    "link_speed_ext_supported": 4,
    "link_speed_ext_active": 4,
    "init_type": 4,
    "vl_arbitration_high_cap": 8,
    "vl_arbitration_low_cap": 8,
    "resp_time_value": 5,
    "max_credit_hint": 16,
    "link_round_trip_latency": 24,
}
RESET_FIELDS = {
    "gid_prefix": 64,
    "lid": 16,
    "lmc": 3,
    "master_sm_lid": 16,
    "master_sm_sl": 4,
    "m_key_lease_period": 16,
    "link_width_enabled": 8,
    "link_speed_enabled": 4,
    "link_speed_ext_enabled": 5,
    "link_down_default_state": 4,
    "neighbor_mtu": 4,
    "operational_vls": 4,
    "vl_high_limit": 8,
    "init_type_reply": 4,
    "vl_stall_count": 3,
    "hoq_life": 5,
    "partition_enforcement_inbound": 1,
    "partition_enforcement_outbound": 1,
    "filter_raw_inbound": 1,
    "filter_raw_outbound": 1,
    "multicast_p_key_trap_suppression_enabled": 2,
    "subnet_timeout": 5,
    "local_phy_errors": 4,
    "overrun_errors": 4,
}

_DESCRIPTION_SIZE = 64
# OpenSM ignores a node with a zero GUID, and logs an error for one with no P_Key.
_RANGES = {
    **{name: range(1 << width) for name, width in (READ_ONLY_FIELDS | RESET_FIELDS).items()},
    "vl_arbitration_high_cap": range(65),
    "vl_arbitration_low_cap": range(65),
    "base_version": range(1, 1 << 8),
    "class_version": range(1, 1 << 8),
    "node_guid": range(1, 1 << 64),
    "port_guid": range(1, 1 << 64),
    "system_image_guid": range(1 << 64),
    "vendor_id": range(1 << 24),
    "device_id": range(1 << 16),
    "revision": range(1 << 32),
    "partition_cap": range(1, 1 << 16),
    "guid_cap": range(1 << 8),
    "num_ports": range(1, 255),
}
_CHOICES = {"node_type": (1, 3), "data_vls": (1, 2, 4, 8), "mtu": (256, 512, 1024, 2048, 4096)}
_MOST_CREDITS = 2048


@dataclass(frozen=True, kw_only=True)
class Device:
    """An identity and its capacities. The defaults are those of the reference RTL.

    The default GUID and vendor are locally administered, so they belong to no real vendor.
    """

    node_guid: int = 0x0200_0000_0000_0001
    port_guid: int | None = None  # of port 1; None means the same as node_guid
    system_image_guid: int = 0
    vendor_id: int = 0x020000
    device_id: int = 0
    revision: int = 0
    partition_cap: int = 8
    description: str = "ibgold endpoint"
    guid_cap: int = 2
    data_vls: int = 2
    mtu: int = 4096  # in bytes
    rx_blocks: int = 255  # each VL's receive buffer, in credits of 64 bytes
    num_ports: int = 1
    local_port_num: int = 1  # the port that has the cable
    base_version: int = 1
    class_version: int = 1
    node_type: int = 1  # a channel adapter; 3 is a router

    # PortInfo's read-only fields. None means the model's own value.
    capability_mask: int | None = None
    capability_mask2: int | None = None
    diag_code: int | None = None
    link_width_supported: int | None = None
    link_width_active: int | None = None
    link_speed_supported: int | None = None
    link_speed_active: int | None = None
    link_speed_ext_supported: int | None = None
    link_speed_ext_active: int | None = None
    init_type: int | None = None
    vl_arbitration_high_cap: int | None = None
    vl_arbitration_low_cap: int | None = None
    resp_time_value: int | None = None
    max_credit_hint: int | None = None
    link_round_trip_latency: int | None = None

    # Its other fields, as they are after a reset.
    gid_prefix: int | None = None
    lid: int | None = None
    lmc: int | None = None
    master_sm_lid: int | None = None
    master_sm_sl: int | None = None
    m_key_lease_period: int | None = None
    link_width_enabled: int | None = None
    link_speed_enabled: int | None = None
    link_speed_ext_enabled: int | None = None
    link_down_default_state: int | None = None
    neighbor_mtu: int | None = None
    operational_vls: int | None = None
    vl_high_limit: int | None = None
    init_type_reply: int | None = None
    vl_stall_count: int | None = None
    hoq_life: int | None = None
    partition_enforcement_inbound: int | None = None
    partition_enforcement_outbound: int | None = None
    filter_raw_inbound: int | None = None
    filter_raw_outbound: int | None = None
    multicast_p_key_trap_suppression_enabled: int | None = None
    subnet_timeout: int | None = None
    local_phy_errors: int | None = None
    overrun_errors: int | None = None

    def __post_init__(self) -> None:
        if (mtu := self.neighbor_mtu) and mtu in _CHOICES["mtu"]:  # in bytes, as `mtu` is
            object.__setattr__(self, "neighbor_mtu", mtu.bit_length() - 8)
        for name, allowed in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not allowed.start <= value < allowed.stop:
                raise ValueError(
                    f"{name} must be from {allowed.start} to {allowed.stop - 1:#x}, not {value:#x}"
                )
        if self.guid_of_port(self.num_ports) >> 64:
            raise ValueError(
                f"port_guid leaves no GUID for port {self.num_ports}, as they count up"
            )
        if (size := len(self.description.encode())) > _DESCRIPTION_SIZE:
            raise ValueError(f"description takes {size} bytes as UTF-8; {_DESCRIPTION_SIZE} fit")
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {str(choices)[1:-1]}, not {value}")
        if not (least := self.mtu // 64 + 2) <= self.rx_blocks <= _MOST_CREDITS:
            raise ValueError(
                f"rx_blocks must be from {least}, which the longest packet takes, "
                f"to {_MOST_CREDITS}, not {self.rx_blocks}"
            )
        if not 1 <= self.local_port_num <= self.num_ports:
            raise ValueError(
                f"local_port_num must be from 1 to num_ports, not {self.local_port_num}"
            )
        if self.operational_vls not in (None, *range(1, (most := self.data_vls.bit_length()) + 1)):
            raise ValueError(
                f"operational_vls is PortInfo's code, so with {self.data_vls} data_vls it must be "
                f"from 1 to {most}, not {self.operational_vls}"
            )

    @property
    def port_fields(self) -> dict[str, int]:
        """The fields of PortInfo that are stated."""
        values = {name: getattr(self, name) for name in READ_ONLY_FIELDS | RESET_FIELDS}
        return {name: value for name, value in values.items() if value is not None}

    def guid_of_port(self, number: int) -> int:
        """The ports' GUIDs count up from that of port 1."""
        return (self.port_guid or self.node_guid) + number - 1
