"""Whether each trap has the right fields, comes late enough, and stops when it is repressed."""

from collections import deque
from collections.abc import Iterator

from ibgold.check.finding import Finding, downgrade_to_warning, finding
from ibgold.check.packet.headers import wrong_field
from ibgold.check.sma import rules
from ibgold.check.sma.port_info import SUPPRESSION
from ibgold.check.sma.port_model import PortModel
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.traps import TIMEOUT_UNIT
from ibgold.mad.datagram import SMP, MgmtClass
from ibgold.mad.notice import KeyViolation, LocalChange, MKeyViolation, Notice, Trap
from ibgold.mad.packet import Packet
from ibgold.wire.headers import LRH, MULTICAST_LIDS, UNICAST_LIDS

_TRAP_OF = {Drop.M_KEY: Trap.BAD_M_KEY, Drop.P_KEY: Trap.BAD_P_KEY, Drop.Q_KEY: Trap.BAD_Q_KEY}
_FROM_OFFENDER = "That is the value in the packet that had the wrong key."
IN_FLIGHT = 20_000  # ns: a trap may wait this long behind a packet, at 1x
_MOST_REMEMBERED = 1024
_IMAGE_GUID_CHANGED, _NEW_IMAGE_GUID = 145, slice(16, 24)  # a trap, and the place in its Notice


class TrapMonitor:
    """`in_flight` is how many ns a trap may take to be seen, once it is made."""

    def __init__(self, in_flight: int = IN_FLIGHT) -> None:
        self.in_flight = in_flight
        self._offences: dict[int, deque[dict[str, int]]] = {
            trap: deque(maxlen=_MOST_REMEMBERED) for trap in _TRAP_OF.values()
        }
        self._last_details: dict[int, dict[str, int]] = {}  # what the last trap of each kind said
        self._repressed: tuple[int, int] | None = None  # a TID, and when
        self._last: tuple[int, int] | None = None  # when, and the SubnetTimeout then

    def offence(self, packet: Packet, drop: Drop) -> None:
        lrh, bth, deth, smp = packet.lrh, packet.bth, packet.deth, packet.smp
        if drop == Drop.M_KEY and smp:
            facts = {"bad_method": smp.method, "bad_attribute_id": smp.attribute_id}
            facts |= {"bad_attribute_modifier": smp.attribute_modifier, "key": smp.m_key}
        elif drop in _TRAP_OF and lrh and bth:
            key = deth.q_key if deth and drop == Drop.Q_KEY else bth.p_key
            facts = {"key": key, "lid1": lrh.slid, "lid2": lrh.dlid, "qp2": bth.dest_qp}
        else:
            return
        self._offences[_TRAP_OF[drop]].append(facts)

    def repress(self, smp: SMP, now: int | None) -> None:
        if smp.attribute_id == Notice.ID and now is not None:
            self._repressed = smp.tid, now

    def check(self, trap: Packet, smp: SMP, model: PortModel, now: int | None) -> Iterator[Finding]:
        for name, value in (("mgmt_class", MgmtClass.SUBN_LID_ROUTED), ("attribute_id", Notice.ID)):
            if getattr(smp, name) != value:
                yield wrong_field(rules.TRAP_FIELDS, trap, type(smp), name, value)
                return
        notice = trap.attribute(Notice)
        number = notice.trap_number if notice.is_generic else None
        _follow_change(trap, smp, number, model)
        # A standby manager on the port sends trap 144 itself, at any time and to any master.
        if number == Trap.LOCAL_CHANGE and model.from_capture:
            return
        yield from _check_addresses(trap, notice, model)
        if smp.m_key:
            yield _shown_key(trap, smp, model)
        # A capture may lack the offence: it came earlier, or the card dropped it unseen.
        if number in self._offences and not model.from_capture:
            yield from self._check_details(trap, notice.trap_number, model)
        if now is None:
            return
        tid, repressed_at = self._repressed or (None, now)
        if tid == smp.tid and now > repressed_at + self.in_flight:
            message = f"Trap {notice.trap_number} came again after its TrapRepress."
            yield finding(rules.TRAP_REPRESS, message)
        timeout = min(model.allowed_values.get("subnet_timeout", {0}))
        if self._last and model.scale:
            gap = now - self._last[0]
            least = (TIMEOUT_UNIT << min(timeout, self._last[1])) // model.scale
            if gap < least - self.in_flight:
                message = (
                    f"This trap came {gap} ns after the last, and SubnetTimeout asks for {least}."
                )
                yield finding(rules.TRAP_RATE, message, expected=f"{least} ns", actual=f"{gap} ns")
        self._last = now, timeout

    def _check_details(self, trap: Packet, number: int, model: PortModel) -> Iterator[Finding]:
        kind = MKeyViolation if number == Trap.BAD_M_KEY else KeyViolation
        notice, offences = trap.attribute(kind), self._offences[number]
        said = {name: getattr(notice, name) for name in kind.FIELDS}
        if not offences:
            yield finding(rules.TRAP_FIELDS, f"Trap {number} came, and no such violation happened.")
            return
        nearest = max(offences, key=lambda facts: len(facts.items() & said.items()))
        for name, value in nearest.items():
            if said[name] != value:
                yield wrong_field(rules.TRAP_FIELDS, trap, kind, name, value, _FROM_OFFENDER)
        is_new = self._last_details.get(number) != said
        self._last_details[number] = said
        is_multicast = number == Trap.BAD_P_KEY and said["lid2"] in MULTICAST_LIDS
        if is_new and is_multicast and model.value_if_known(SUPPRESSION):
            yield finding(rules.TRAP_SUPPRESSION, "Trap 257 reports a multicast.")


def _check_addresses(trap: Packet, notice: Notice, model: PortModel) -> Iterator[Finding]:
    for layout, name, value, source in (
        (LRH, "dlid", LRH.unpack(trap).dlid, "master_sm_lid"),
        (Notice, "issuer_lid", notice.issuer_lid, "lid"),
    ):
        right = model.value_if_known(source) or 0
        if right in UNICAST_LIDS and value != right:
            yield wrong_field(rules.TRAP_FIELDS, trap, layout, name, right)


def _shown_key(trap: Packet, smp: SMP, model: PortModel) -> Finding:
    cause = "The trap is built in a buffer that still holds an M_Key. Clear that field."
    if smp.m_key == model.value_if_known("m_key"):
        return wrong_field(rules.M_KEY, trap, SMP, "m_key", 0, "It is the port's own key.", cause)
    found = wrong_field(rules.TRAP_FIELDS, trap, SMP, "m_key", 0, cause=cause)
    return downgrade_to_warning(found, "OpenSM does not read it.")


def _follow_change(trap: Packet, smp: SMP, number: int | None, model: PortModel) -> None:
    """Traps 144 and 145 announce a new value of a read-only field."""
    if number == Trap.LOCAL_CHANGE and model.port:
        if mask := trap.attribute(LocalChange).capability_mask:
            model.port = model.port.replace(capability_mask=mask)
    elif number == _IMAGE_GUID_CHANGED and model.node:
        guid = int.from_bytes(smp.data[_NEW_IMAGE_GUID])
        model.learn_node(model.node.replace(system_image_guid=guid).pack())
