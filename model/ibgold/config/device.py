"""The [device] table: who an endpoint says it is, and how much it can do."""

from dataclasses import dataclass

_DESCRIPTION_SIZE = 64
# OpenSM ignores a node with a zero GUID, and logs an error for one with no P_Key.
_RANGES = {
    "node_guid": range(1, 1 << 64),
    "port_guid": range(1, 1 << 64),
    "system_image_guid": range(1 << 64),
    "vendor_id": range(1 << 24),
    "device_id": range(1 << 16),
    "revision": range(1 << 32),
    "partition_cap": range(1, 1 << 16),
    "guid_cap": range(1, 1 << 8),
    "num_ports": range(1, 255),
}
_CHOICES = {"data_vls": (1, 2, 4, 8), "mtu": (256, 512, 1024, 2048, 4096)}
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

    def __post_init__(self) -> None:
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

    def guid_of_port(self, number: int) -> int:
        """The ports' GUIDs count up from that of port 1."""
        return (self.port_guid or self.node_guid) + number - 1
