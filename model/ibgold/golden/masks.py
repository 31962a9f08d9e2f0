"""Which bits of a golden reply a device may choose.

A bit is free if `ibgold verify` would not even warn of another value: a field that peers ignore,
or one that only the device knows and [device] does not state.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ibgold.check.sma.port_info import NO_CHANGE_IF_0, writable
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.link.attributes import VIOLATION_COUNTERS
from ibgold.host.vectors import Vector
from ibgold.mad.attributes import (
    ATTRIBUTES,
    Attribute,
    GUIDInfo,
    NodeDescription,
    NodeInfo,
    PKeyTable,
    PortInfo,
    PortState,
    VLArbitrationTable,
    entries_of,
    takes_link_down,
)
from ibgold.mad.counters import PERF_ATTRIBUTES
from ibgold.mad.datagram import MAD_SIZE, SMP, DirectedSMP, Method, Status
from ibgold.mad.packet import Packet
from ibgold.mad.requests import port_info_set
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.headers import BTH, DETH, LRH
from ibgold.wire.layout import Layout

_SEEN_BY_AN_SMA = (None, Drop.ROUTE, Drop.METHOD, Drop.M_KEY)
# The fields whose key in [device] has another name.
_KEYS = {"mtu_cap": "mtu", "vl_cap": "data_vls", "node_string": "description"}
# The requests rest on these, and every port starts with no M_Key.
_ALWAYS_FIXED = (
    *("base_version", "class_version", "node_type", "num_ports", "local_port_num", "port_select"),
    *("m_key", "m_key_protect_bits", "port_state", "port_physical_state", *VIOLATION_COUNTERS),
)
_THRESHOLDS = ("local_phy_errors", "overrun_errors")
_PORT_CAPS = ("guid_cap", "vl_arbitration_low_cap", "vl_arbitration_high_cap")
_ENTRY_SIZES = {PKeyTable: 2, GUIDInfo: 8, VLArbitrationTable: 2}


class Golden(NamedTuple):
    """With no reply, `reply` and `mask` are empty. A 1 in `mask` is a bit that may differ."""

    title: str
    request: bytes
    reply: bytes
    mask: bytes
    restarts_link: bool  # after its reply the port takes its link down, and it comes up again


def with_masks(
    vectors: Iterable[Vector], stated: dict[str, int | str], *, as_mads: bool = False
) -> list[Golden]:
    """`vectors` are one device's, in order from its reset, and `stated` is its [device].

    With `as_mads`, those that the link layer or the PMA would take are left out.
    """
    masks, found = _Masks(stated), []
    for title, request, reply, drop in vectors:
        mask = masks.of(request, reply) if reply else b""
        wanted = port_info_set(request)
        restarts = bool(reply and wanted and takes_link_down(wanted))
        if not as_mads:
            found.append(Golden(title, request, reply or b"", mask, restarts))
        elif request.smp and drop in _SEEN_BY_AN_SMA:
            mad = slice(-MAD_SIZE - TRAILER_SIZE, -TRAILER_SIZE)
            found.append(Golden(title, request.payload, (reply or b"")[mad], mask[mad], restarts))
    return found


class _Masks:
    """It follows the Sets, since a value that a manager has written is no longer free."""

    def __init__(self, stated: dict[str, int | str]) -> None:
        self._stated = stated
        self._fixed = {*_ALWAYS_FIXED, *stated, *(n for n, key in _KEYS.items() if key in stated)}
        self._written: set[tuple[int, int]] = set()  # tables, by attribute and modifier

    def of(self, request: Packet, reply: Packet) -> bytes:
        bits = 0
        for layout, name in self._free_fields(request, reply):
            field, at = layout.FIELDS[name], 8 * reply.offset_of(layout)
            bits |= (1 << field.width) - 1 << 8 * len(reply) - at - field.end
        mask = bytearray(bits.to_bytes(len(reply)))
        if (smp := reply.smp) and (kind := ATTRIBUTES.get(smp.attribute_id)) in _ENTRY_SIZES:
            assert kind
            start, fixed = reply.offset_of(kind), self._fixed_entries(kind, request, smp)
            free = slice(start + fixed * _ENTRY_SIZES[kind], start + kind.SIZE)
            mask[free] = b"\xff" * (free.stop - free.start)
        # The PSN is always free, so the CRCs are too. They must be checked by computing them.
        return bytes(mask[:-TRAILER_SIZE]) + b"\xff" * TRAILER_SIZE

    def _free_fields(self, request: Packet, reply: Packet) -> Iterator[tuple[type[Layout], str]]:
        assert reply.mad
        mad, form = reply.mad, type(reply.mad)
        yield from ((BTH, name) for name in ("se", "mig_req", "psn"))
        if isinstance(mad, SMP):
            yield from [(LRH, "sl"), (BTH, "p_key"), (DETH, "q_key"), (form, "m_key")]
            yield from [(LRH, "slid")] * isinstance(mad, DirectedSMP)
        kind = (ATTRIBUTES if reply.smp else PERF_ATTRIBUTES).get(mad.attribute_id)
        wanted = port_info_set(request)
        if mad.status != Status.OK or not kind:
            yield form, "data"
            if wanted and self._is_disputed(wanted, PortInfo.unpack(mad.data)):
                yield form, "status"
        elif kind in (NodeInfo, NodeDescription, PortInfo) or not reply.smp:
            fixed: Collection[str] = self._fixed if reply.smp else _ALWAYS_FIXED
            if wanted:
                self._follow(wanted, PortInfo.unpack(mad.data))
                if takes_link_down(wanted):  # the reply may show Down or Init
                    fixed = self._fixed - {"port_state", "port_physical_state"}
            yield from ((kind, name) for name in kind.FIELDS if name not in fixed)
        elif kind not in _ENTRY_SIZES and not self._is_written(request):
            yield from ((kind, name) for name in kind.FIELDS)

    def _follow(self, wanted: PortInfo, shown: PortInfo) -> None:
        names = {*writable(shown), *_THRESHOLDS}
        names -= {name for name in NO_CHANGE_IF_0 if not getattr(wanted, name)}
        if "capability_mask" not in self._stated:
            names.discard("multicast_p_key_trap_suppression_enabled")
        self._fixed |= names

    @staticmethod
    def _is_disputed(wanted: PortInfo, shown: PortInfo) -> bool:
        """A repeated or backward change of state may be refused, ignored or obeyed."""
        return PortState.ARMED <= wanted.port_state <= shown.port_state

    def _is_written(self, request: Packet) -> bool:
        assert request.smp
        block = request.smp.attribute_id, request.smp.attribute_modifier
        if request.smp.method == Method.SET:
            self._written.add(block)
        return block in self._written

    def _fixed_entries(self, kind: type[Attribute], request: Packet, reply: SMP) -> int:
        """Of a table whose size is not stated, only the first entry is sure to exist."""
        modifier = reply.attribute_modifier
        if reply.status != Status.OK:
            return 0
        is_written, has_own_guid = self._is_written(request), kind is GUIDInfo and not modifier
        if has_own_guid and "port_guid" not in self._stated:
            return 0
        if not is_written:
            return int(has_own_guid)
        caps = {name: int(self._stated.get(name, 1)) for name in _PORT_CAPS}
        node = NodeInfo(partition_cap=int(self._stated.get("partition_cap", 1)))
        block = modifier >> 16 if kind is VLArbitrationTable else modifier & 0xFFFF
        return entries_of(kind.ID, block, node, PortInfo(**caps))
