"""One port: its state machine, and what a Set does to each field of its PortInfo."""

from ibgold.config.device import Device
from ibgold.mad.attributes import Capability, Mtu, PhysicalState, PortInfo, PortState
from ibgold.wire.headers import UNICAST_LIDS

PORT_NUMBER = 1
DEFAULT_GID_PREFIX = 0xFE80 << 48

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
_COUNTERS = ("m_key_violations", "p_key_violations", "q_key_violations")
_NEXT_STATE: dict[int, int] = {PortState.INIT: PortState.ARMED, PortState.ARMED: PortState.ACTIVE}
_LINK_DOWN = {"port_state": PortState.DOWN, "port_physical_state": PhysicalState.POLLING}
_LINK_UP = {"port_state": PortState.INIT, "port_physical_state": PhysicalState.LINK_UP}
_DISABLED = {"port_state": PortState.DOWN, "port_physical_state": PhysicalState.DISABLED}


class Port:
    """A 4x SDR port with one data VL, whose link has just come up."""

    def __init__(self, device: Device) -> None:
        self.info = PortInfo(
            gid_prefix=DEFAULT_GID_PREFIX,
            capability_mask=Capability.SYSTEM_IMAGE_GUID if device.system_image_guid else 0,
            local_port_num=PORT_NUMBER,
            link_width_enabled=0b11,
            link_width_supported=0b11,
            link_width_active=0b10,
            link_speed_supported=1,
            link_speed_active=1,
            link_speed_enabled=1,
            link_down_default_state=PhysicalState.POLLING,
            neighbor_mtu=Mtu.BYTES_4096,
            mtu_cap=Mtu.BYTES_4096,
            vl_cap=1,
            operational_vls=1,
            guid_cap=1,
            resp_time_value=8,  # 4.096 us * 2**8, about 1 ms
        ).replace(**_LINK_UP)

    def set_link(self, up: bool) -> None:
        """Follow the physical link. The configuration outlives it."""
        if self.info.port_physical_state == PhysicalState.DISABLED:
            return
        if not up:
            self.info = self.info.replace(**_LINK_DOWN)
        elif self.info.port_state == PortState.DOWN:
            self.info = self.info.replace(**_LINK_UP)

    def data_received(self) -> None:
        """Data shows that the other end is Active, so an Armed port follows."""
        if self.info.port_state == PortState.ARMED:
            self.info = self.info.replace(port_state=PortState.ACTIVE)

    def set(self, wanted: PortInfo) -> bool:
        """Apply each valid field and say whether all were. Read-only fields are ignored."""
        info = self.info
        changes = {name: getattr(wanted, name) for name in _ANY_VALUE}
        changes |= {name: 0 for name in _COUNTERS if getattr(wanted, name) == 0}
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
        self.info = info.replace(**changes)
        state_valid = self._set_state(wanted.port_state, wanted.port_physical_state)
        return state_valid and None not in checked.values()

    def _set_state(self, state: int, physical: int) -> bool:
        may_go_down = state in (PortState.NO_CHANGE, PortState.DOWN)
        steps_up = state == _NEXT_STATE.get(self.info.port_state)
        retrains = may_go_down and PhysicalState.SLEEP <= physical <= PhysicalState.DISABLED
        if retrains and physical == PhysicalState.DISABLED:
            self.info = self.info.replace(**_DISABLED)
        elif retrains or state == PortState.DOWN:
            # With no training to wait for, the port is back before the reply is built. That
            # matters: OpenSM never arms a port that it saw Down.
            self.info = self.info.replace(**_LINK_UP)
        elif steps_up:
            self.info = self.info.replace(port_state=state)
        return (may_go_down or steps_up) and (retrains or physical == PhysicalState.NO_CHANGE)


def _among(value: int, allowed: range) -> int | None:
    return value if value in allowed else None


def _subset(bits: int, supported: int, all_supported: int) -> int | None:
    if bits == all_supported:
        return supported
    return None if bits & ~supported else bits
