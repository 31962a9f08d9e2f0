"""The [transport] table: a device's queue pair, and how the host reaches it."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Literal

Operation = Literal["send", "write", "read", "atomic"]

_MAC = re.compile(r"[0-9a-f]{2}([:-][0-9a-f]{2}){5}", re.IGNORECASE)
_MOST_MEMORY = 1 << 28  # that the host allocates


def _check_ranges(table: object, **ranges: range) -> None:
    for name, allowed in ranges.items():
        if (value := getattr(table, name)) is not None and value not in allowed:
            raise ValueError(
                f"{name} must be from {allowed[0]} to {allowed[-1]:#x}, not {value:#x}"
            )


@dataclass(frozen=True, kw_only=True)
class Memory:
    """A region, as the requester names it."""

    address: int = 0
    size: int = 4096
    r_key: int = 0

    def __post_init__(self) -> None:
        _check_ranges(self, address=range(1 << 64), r_key=range(1 << 32))
        _check_ranges(self, size=range(8, (1 << 64) - self.address + 1))


@dataclass(frozen=True, kw_only=True)
class Transport:
    link: Literal["infiniband", "rocev2", "rocev2-ip"] = "infiniband"
    role: Literal["responder", "requester", "both"] = "responder"
    service: Literal["RC", "UC"] = "RC"
    mtu: Literal[256, 512, 1024, 2048, 4096] = 1024
    p_key: int = 0xFFFF
    # A queue pair that is set up already,
    qpn: int | None = None
    host_qpn: int = 0x11
    psn: int = 0  # the first that the device sends
    host_psn: int = 0  # the first that the host sends
    # or one that the CM connects.
    service_id: int | None = None
    connects: bool = False  # the device sends the REQ

    set_up: tuple[str, ...] = ()  # packets in hex, for a device with a protocol of its own
    lid: int | None = None  # that of a device with no SMA
    ip: str = "192.0.2.2"
    host_ip: str = "192.0.2.1"
    mac: str | None = None  # by default the host asks by ARP
    host_mac: str | None = None

    # As a responder:
    operations: tuple[Operation, ...] = ("write",)
    memory: Memory | None = None
    reads: int = 1  # the Reads and atomics that it takes at once
    # As a requester:
    host_memory: Memory | None = None
    messages: int = 4  # that it sends after a reset, at least
    ack_timeout_us: float = 100

    def __post_init__(self) -> None:
        if (self.qpn is None) == (self.service_id is None):
            raise ValueError("qpn or service_id must be given, and not both")
        qpns, psns = range(2, 0xFF_FFFF), range(1 << 24)
        _check_ranges(self, qpn=qpns, host_qpn=qpns, psn=psns, host_psn=psns)
        _check_ranges(self, service_id=range(1 << 64), p_key=range(1, 1 << 16))
        _check_ranges(self, lid=range(2, 0xC000), reads=range(1, 256), messages=range(1, 1001))
        if not 0 < self.ack_timeout_us <= 1e7:
            raise ValueError(
                f"ack_timeout_us must be above 0, and at most 10 seconds, not {self.ack_timeout_us}"
            )
        for name in ("ip", "host_ip"):
            try:
                ipaddress.IPv4Address(address := getattr(self, name))
            except ValueError:
                raise ValueError(f"{name} must be an IPv4 address, not {address!r}") from None
        for name in ("mac", "host_mac"):
            if (mac := getattr(self, name)) is not None and not _MAC.fullmatch(mac):
                raise ValueError(f'{name} must be such as "02:00:00:00:00:01", not {mac!r}')
        for number, packet in enumerate(self.set_up, start=1):
            if not re.fullmatch(r"\s*([0-9a-fA-F]{2}\s*)+", packet):
                raise ValueError(
                    f"set_up must hold packets in hex, and its entry {number} does not"
                )
        if self.connects and self.service_id is None:
            raise ValueError("connects needs a service_id, on which the host listens")
        if self.lid is not None and self.is_roce:
            raise ValueError("lid is for InfiniBand; on RoCEv2 the device has an ip")
        if self.is_responder and not self.memory and set(self.operations) - {"send"}:
            raise ValueError("memory is missing: give the address, size and r_key of its region")
        if self.host_memory and self.host_memory.size > _MOST_MEMORY:
            raise ValueError(f"host_memory.size must be at most {_MOST_MEMORY >> 20} MiB")

    @property
    def is_roce(self) -> bool:
        return self.link != "infiniband"

    @property
    def is_responder(self) -> bool:
        return self.role != "requester"

    @property
    def is_requester(self) -> bool:
        return self.role != "responder"
