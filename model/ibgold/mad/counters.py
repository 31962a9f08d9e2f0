"""The performance management attributes that the PMA serves."""

from ibgold.mad.attributes import Attribute
from ibgold.wire.headers import show_gid, show_lid
from ibgold.wire.layout import uint

EXTENDED_COUNTERS = 0x0200  # in ClassPortInfo.CapabilityMask


class ClassPortInfo(Attribute, size=72):
    """The model's PMA neither redirects nor traps, so it leaves those fields zero."""

    ID = 0x0001

    base_version: int = uint("BaseVersion", 0, 8)
    class_version: int = uint("ClassVersion", 8, 8)
    capability_mask: int = uint("CapabilityMask", 16, 16)
    capability_mask2: int = uint("CapabilityMask2", 32, 27)
    resp_time_value: int = uint("RespTimeValue", 59, 5)
    redirect_gid: int = uint("RedirectGID", 64, 128, show_gid)
    redirect_tc: int = uint("RedirectTC", 192, 8)
    redirect_sl: int = uint("RedirectSL", 200, 4)
    redirect_fl: int = uint("RedirectFL", 204, 20)
    redirect_lid: int = uint("RedirectLID", 224, 16, show_lid)
    redirect_p_key: int = uint("RedirectP_Key", 240, 16)
    redirect_qp: int = uint("RedirectQP", 264, 24)
    redirect_q_key: int = uint("RedirectQ_Key", 288, 32)
    trap_gid: int = uint("TrapGID", 320, 128, show_gid)
    trap_tc: int = uint("TrapTC", 448, 8)
    trap_sl: int = uint("TrapSL", 456, 4)
    trap_fl: int = uint("TrapFL", 460, 20)
    trap_lid: int = uint("TrapLID", 480, 16, show_lid)
    trap_p_key: int = uint("TrapP_Key", 496, 16)
    trap_hl: int = uint("TrapHL", 512, 8)
    trap_qp: int = uint("TrapQP", 520, 24)
    trap_q_key: int = uint("TrapQ_Key", 544, 32)


class PortCounters(Attribute, size=44):
    """The data counters are in 4-byte words."""

    ID = 0x0012

    port_select: int = uint("PortSelect", 8, 8)
    counter_select: int = uint("CounterSelect", 16, 16)
    symbol_errors: int = uint("SymbolErrorCounter", 32, 16, str)
    link_error_recoveries: int = uint("LinkErrorRecoveryCounter", 48, 8)
    link_downed: int = uint("LinkDownedCounter", 56, 8)
    rcv_errors: int = uint("PortRcvErrors", 64, 16, str)
    rcv_remote_physical_errors: int = uint("PortRcvRemotePhysicalErrors", 80, 16, str)
    rcv_switch_relay_errors: int = uint("PortRcvSwitchRelayErrors", 96, 16, str)
    xmit_discards: int = uint("PortXmitDiscards", 112, 16, str)
    xmit_constraint_errors: int = uint("PortXmitConstraintErrors", 128, 8)
    rcv_constraint_errors: int = uint("PortRcvConstraintErrors", 136, 8)
    counter_select2: int = uint("CounterSelect2", 144, 8)
    local_link_integrity_errors: int = uint("LocalLinkIntegrityErrors", 152, 4)
    excessive_buffer_overruns: int = uint("ExcessiveBufferOverrunErrors", 156, 4)
    vl15_dropped: int = uint("VL15Dropped", 176, 16, str)
    xmit_data: int = uint("PortXmitData", 192, 32, str)
    rcv_data: int = uint("PortRcvData", 224, 32, str)
    xmit_pkts: int = uint("PortXmitPkts", 256, 32, str)
    rcv_pkts: int = uint("PortRcvPkts", 288, 32, str)
    xmit_wait: int = uint("PortXmitWait", 320, 32, str)


class PortCountersExtended(Attribute, size=72):
    ID = 0x001D

    port_select: int = uint("PortSelect", 8, 8)
    counter_select: int = uint("CounterSelect", 16, 16)
    xmit_data: int = uint("PortXmitData", 64, 64, str)
    rcv_data: int = uint("PortRcvData", 128, 64, str)
    xmit_pkts: int = uint("PortXmitPkts", 192, 64, str)
    rcv_pkts: int = uint("PortRcvPkts", 256, 64, str)
    unicast_xmit_pkts: int = uint("PortUnicastXmitPkts", 320, 64, str)
    unicast_rcv_pkts: int = uint("PortUnicastRcvPkts", 384, 64, str)
    multicast_xmit_pkts: int = uint("PortMulticastXmitPkts", 448, 64, str)
    multicast_rcv_pkts: int = uint("PortMulticastRcvPkts", 512, 64, str)


PERF_ATTRIBUTES: dict[int, type[Attribute]] = {
    kind.ID: kind for kind in (ClassPortInfo, PortCounters, PortCountersExtended)
}
