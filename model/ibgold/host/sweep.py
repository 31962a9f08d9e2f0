"""What a subnet manager asks of a new port, in OpenSM's order and with its defaults."""

import contextlib
from collections.abc import Generator, Sequence

from ibgold.endpoint.link.attributes import DEFAULT_GID_PREFIX
from ibgold.mad.attributes import (
    P_KEYS_PER_BLOCK,
    Capability,
    Mtu,
    NodeDescription,
    NodeInfo,
    PhysicalState,
    PKeyTable,
    PortInfo,
    PortState,
    unusable_fields,
)
from ibgold.mad.datagram import SMP, Status, show_status
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SM_LID, subn_get, subn_set

# The host's own port: a link runs with the lesser of the two ends' values.
_HOST_MTU_CAP = Mtu.BYTES_2048
_HOST_VL_CAP = 3
_SUBNET_TIMEOUT = 18
_ERROR_THRESHOLD = 8


class BringUpError(Exception):
    """The port did not reach Active. The message names the step that failed."""


class NoReplyError(BringUpError):
    """Every try of a request went without a usable reply."""


def sweep(lid: int, p_keys: Sequence[int]) -> Generator[Packet, Packet, None]:
    """Yield each request, and take its reply or a NoReplyError."""
    node = _accepted((yield subn_get(NodeInfo))).attribute(NodeInfo)
    if name := next(unusable_fields(node), None):
        field = NodeInfo.FIELDS[name]
        raise BringUpError(f"NodeInfo.{field.label} is {field.text(getattr(node, name))}")
    with contextlib.suppress(NoReplyError):  # OpenSM carries on without one
        yield subn_get(NodeDescription)
    number = node.local_port_num
    port = _shown((yield subn_get(PortInfo, number)))
    if port.local_port_num > node.num_ports:
        raise BringUpError(f"PortInfo.LocalPortNum is {port.local_port_num}, above NumPorts")

    if len(p_keys) > max(node.partition_cap, 1):
        raise BringUpError(f"{len(p_keys)} P_Keys do not fit PartitionCap {node.partition_cap}")
    stale = {}
    for block, first in enumerate(range(0, node.partition_cap, P_KEYS_PER_BLOCK)):
        table = PKeyTable(p_keys=tuple(p_keys[first : first + P_KEYS_PER_BLOCK]))
        if _accepted((yield subn_get(PKeyTable, block))).attribute(PKeyTable) != table:
            stale[block] = table
    for block, table in stale.items():
        _accepted((yield subn_set(table, block)))

    port = yield from _address(port, lid, number)
    for state in (PortState.ARMED, PortState.ACTIVE):
        if port.port_state not in (state, PortState.ACTIVE):
            # Each Set carries the manager's values again, but the MTU and the VLs as shown.
            kept = {"neighbor_mtu": port.neighbor_mtu, "operational_vls": port.operational_vls}
            wanted = _addressed(port, lid).replace(port_state=state, client_reregister=0, **kept)
            port = yield from _set(wanted, number)
            _reads_back(port, "port_state", state)


def _address(port: PortInfo, lid: int, number: int) -> Generator[Packet, Packet, PortInfo]:
    """A port that goes down may say so, or lose its reply. OpenSM finds it in the next sweep."""
    wanted = _addressed(port, lid)
    try:
        port = yield from _set(wanted, number)
    except NoReplyError:
        if wanted.port_state != PortState.DOWN:
            raise
    else:
        if port.port_state != PortState.DOWN:
            return port
    port = _shown((yield subn_get(PortInfo, number)))
    _reads_back(port, "lid", lid)
    if port.port_state == PortState.DOWN:
        raise BringUpError("PortInfo still shows Down in the next sweep, so OpenSM does not arm it")
    return port


def _addressed(port: PortInfo, lid: int) -> PortInfo:
    mtu, vls = min(port.mtu_cap or 1, _HOST_MTU_CAP), min(port.vl_cap, _HOST_VL_CAP)
    # A new MTU or VL count takes effect only when the link restarts.
    restart = (mtu, vls) != (port.neighbor_mtu, port.operational_vls)
    return port.replace(
        m_key=0,
        gid_prefix=DEFAULT_GID_PREFIX,
        lid=lid,
        lmc=0,
        master_sm_lid=SM_LID,
        port_state=PortState.DOWN if restart else PortState.NO_CHANGE,
        link_down_default_state=PhysicalState.POLLING,
        neighbor_mtu=mtu,
        operational_vls=vls,
        client_reregister=bool(port.capability_mask & Capability.CLIENT_REREGISTER),
        subnet_timeout=_SUBNET_TIMEOUT,
        local_phy_errors=_ERROR_THRESHOLD,
        overrun_errors=_ERROR_THRESHOLD,
    )


def _set(wanted: PortInfo, number: int) -> Generator[Packet, Packet, PortInfo]:
    wanted = wanted.replace(port_physical_state=PhysicalState.NO_CHANGE)
    port = _accepted((yield subn_set(wanted, number))).attribute(PortInfo)
    _reads_back(port, "lid", wanted.lid)
    _reads_back(port, "lmc", wanted.lmc)
    return port


def _shown(reply: Packet) -> PortInfo:
    """OpenSM logs a bad status of a Get, but uses the data if there is any."""
    port = reply.attribute(PortInfo)
    return port if port.port_state else _accepted(reply).attribute(PortInfo)


def _accepted(reply: Packet) -> Packet:
    status = (reply.smp or SMP()).status
    if status != Status.OK:
        raise BringUpError(f"{reply} has status {show_status(status)}")
    return reply


def _reads_back(port: PortInfo, name: str, wanted: int) -> None:
    field, actual = PortInfo.FIELDS[name], getattr(port, name)
    if actual != wanted:
        raise BringUpError(
            f"Set(PortInfo) asked for {field.label} {field.text(int(wanted))}, "
            f"but its reply shows {field.text(actual)}"
        )
