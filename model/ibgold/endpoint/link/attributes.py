"""A port's attributes, and what a Set does to each field of PortInfo."""

from ibgold.config.device import Device
from ibgold.endpoint.link.arbiter import ARBITRATION_CAP
from ibgold.endpoint.link.state import LinkState
from ibgold.mad.attributes import Capability, LedInfo, PhysicalState, PortInfo, SLtoVLMappingTable
from ibgold.wire.headers import DEFAULT_P_KEY, UNICAST_LIDS

DEFAULT_GID_PREFIX = 0xFE80 << 48
RESP_TIME_VALUE = 8  # 4.096 us * 2**8, about 1 ms

_ANY_VALUE = (
    "m_key",
    "gid_prefix",
    "m_key_lease_period",
    "m_key_protect_bits",
    "lmc",
    "master_sm_sl",
    "vl_high_limit",
    "multicast_p_key_trap_suppression_enabled",
    "subnet_timeout",
    "local_phy_errors",
    "overrun_errors",
)
VIOLATION_COUNTERS = ("m_key_violations", "p_key_violations", "q_key_violations")
_OWN_CAPABILITIES = (
    Capability.TRAP
    | Capability.SL_MAPPING
    | Capability.LED_INFO
    | Capability.CAPABILITY_MASK_NOTICE
    | Capability.MULTICAST_P_KEY_TRAP_SUPPRESSION
)
# The agents that the user's logic may add on QP1.
_USER_CAPABILITIES = (
    Capability.COMMUNICATION_MANAGEMENT | Capability.DEVICE_MANAGEMENT | Capability.VENDOR_CLASS
)


class PortAttributes:
    """By default a 4x SDR port. `settings` is its PortInfo without the state and the counters."""

    def __init__(self, device: Device, number: int, link: LinkState) -> None:
        self.number, self.link = number, link
        self.violations = dict.fromkeys(VIOLATION_COUNTERS, 0)
        self.p_keys = [DEFAULT_P_KEY] + [0] * (device.partition_cap - 1)
        self.guids = [device.guid_of_port(number)] + [0] * (device.guid_cap - 1)
        self.sl_to_vl = SLtoVLMappingTable()
        self.led = LedInfo()
        mtu, vls = device.mtu.bit_length() - 8, device.data_vls.bit_length()
        arbitration_cap = ARBITRATION_CAP if device.data_vls > 1 else 0
        own = PortInfo(
            gid_prefix=DEFAULT_GID_PREFIX,
            capability_mask=_OWN_CAPABILITIES
            | (Capability.SYSTEM_IMAGE_GUID if device.system_image_guid else 0),
            local_port_num=number,
            link_width_enabled=0b11,
            link_width_supported=0b11,
            link_width_active=0b10,
            link_speed_supported=1,
            link_speed_active=1,
            link_speed_enabled=1,
            link_down_default_state=PhysicalState.POLLING,
            neighbor_mtu=mtu,
            mtu_cap=mtu,
            vl_cap=vls,
            operational_vls=vls,
            vl_arbitration_high_cap=arbitration_cap,
            vl_arbitration_low_cap=arbitration_cap,
            guid_cap=device.guid_cap,
            resp_time_value=RESP_TIME_VALUE,
        )
        self.settings = own.replace(**_with_consequences(device.port_fields))

    @property
    def info(self) -> PortInfo:
        return self.settings.replace(
            port_state=self.link.state,
            port_physical_state=self.link.physical_state,
            **{name: min(count, 0xFFFF) for name, count in self.violations.items()},
        )

    @property
    def operational_vls(self) -> range:
        return range(1 << self.settings.operational_vls - 1)

    def claims(self, capability: Capability) -> bool:
        return bool(self.settings.capability_mask & capability)

    def set_capabilities(self, mask: int) -> bool:
        """Take the user's bits of CapabilityMask, and say whether they changed."""
        before = self.settings.capability_mask
        after = before & ~_USER_CAPABILITIES | mask & _USER_CAPABILITIES
        self.settings = self.settings.replace(capability_mask=after)
        return after != before

    def set(self, wanted: PortInfo) -> bool:
        """Apply each valid field and say whether all were. Read-only fields are ignored."""
        self.settings, fields_valid = apply_fields(self.settings, wanted)
        self.violations |= {name: 0 for name in self.violations if getattr(wanted, name) == 0}
        return self.link.set(wanted) and fields_valid


def _with_consequences(stated: dict[str, int]) -> dict[str, int]:
    """Unless more is stated, a port enables all that it supports, and runs at the best of that."""
    implied = {}
    for kind, best_first in (("width", (8, 4, 2, 16, 1)), ("speed", (4, 2, 1))):
        if supported := stated.get(f"link_{kind}_supported"):
            enabled = stated.get(f"link_{kind}_enabled", supported)
            implied[f"link_{kind}_enabled"] = enabled
            implied[f"link_{kind}_active"] = next((it for it in best_first if it & enabled), 0)
    return implied | stated


def apply_fields(info: PortInfo, wanted: PortInfo) -> tuple[PortInfo, bool]:
    """`info` after a Set, state and counters apart, and whether every field was valid."""
    changes = {name: getattr(wanted, name) for name in _ANY_VALUE}
    if not info.capability_mask & Capability.MULTICAST_P_KEY_TRAP_SUPPRESSION:
        del changes["multicast_p_key_trap_suppression_enabled"]
    checked = {
        "lid": _among(wanted.lid, UNICAST_LIDS),
        "master_sm_lid": _among(wanted.master_sm_lid, UNICAST_LIDS),
        "neighbor_mtu": _among(wanted.neighbor_mtu, range(1, info.mtu_cap + 1)),
        # In the rest, 0 means no change.
        "operational_vls": _among(
            wanted.operational_vls or info.operational_vls, range(1, info.vl_cap + 1)
        ),
        "link_down_default_state": _among(
            wanted.link_down_default_state or info.link_down_default_state,
            range(PhysicalState.SLEEP, PhysicalState.POLLING + 1),
        ),
        "link_width_enabled": _subset(
            wanted.link_width_enabled or info.link_width_enabled, info.link_width_supported, 255
        ),
        "link_speed_enabled": _subset(
            wanted.link_speed_enabled or info.link_speed_enabled, info.link_speed_supported, 15
        ),
    }
    changes |= {name: value for name, value in checked.items() if value is not None}
    return info.replace(**changes), None not in checked.values()


def _among(value: int, allowed: range) -> int | None:
    return value if value in allowed else None


def _subset(bits: int, supported: int, all_supported: int) -> int | None:
    if bits == all_supported:
        return supported
    return None if bits & ~supported else bits
