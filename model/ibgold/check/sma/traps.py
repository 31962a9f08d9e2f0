"""Whether each trap tells the truth, keeps its distance, and stops when it is repressed."""

from collections import deque
from collections.abc import Iterator

from ibgold.check.finding import Finding, finding
from ibgold.check.packet.headers import wrong_field
from ibgold.check.sma import rules
from ibgold.check.sma.attributes import SUPPRESSION
from ibgold.check.sma.port_model import PortModel
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.traps import TIMEOUT_UNIT
from ibgold.mad.datagram import SMP, MgmtClass
from ibgold.mad.notice import KeyViolation, MKeyViolation, Notice, Trap
from ibgold.mad.packet import Packet
from ibgold.wire.headers import LRH, MULTICAST_LIDS

_TRAP_OF = {Drop.M_KEY: Trap.BAD_M_KEY, Drop.P_KEY: Trap.BAD_P_KEY, Drop.Q_KEY: Trap.BAD_Q_KEY}
IN_FLIGHT = 20_000  # ns: a trap may wait this long behind a packet, at 1x
_MOST_REMEMBERED = 1024


class TrapMonitor:
    """`in_flight` is how many ns a trap may take to be seen, once it is made."""

    def __init__(self, in_flight: int = IN_FLIGHT) -> None:
        self._in_flight = in_flight
        self._offences: dict[int, deque[dict[str, int]]] = {
            trap: deque(maxlen=_MOST_REMEMBERED) for trap in _TRAP_OF.values()
        }
        self._told: dict[int, dict[str, int]] = {}  # what the last trap of each kind said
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
        if (manager := model.value_if_known("master_sm_lid")) and LRH.unpack(trap).dlid != manager:
            yield wrong_field(rules.TRAP_FIELDS, trap, LRH, "dlid", manager)
        if (lid := model.value_if_known("lid")) and notice.issuer_lid != lid:
            yield wrong_field(rules.TRAP_FIELDS, trap, Notice, "issuer_lid", lid)
        # A capture may lack the offence: it came earlier, or the card dropped it unseen.
        if notice.is_generic and notice.trap_number in self._offences and not model.from_capture:
            yield from self._check_details(trap, notice.trap_number, model)
        if now is None:
            return
        tid, repressed_at = self._repressed or (None, now)
        if tid == smp.tid and now > repressed_at + self._in_flight:
            message = f"Trap {notice.trap_number} came again after its TrapRepress."
            yield finding(rules.TRAP_REPRESS, message)
        timeout = min(model.allowed_values.get("subnet_timeout", {0}))
        if self._last and model.scale:
            gap = now - self._last[0]
            least = (TIMEOUT_UNIT << min(timeout, self._last[1])) // model.scale
            if gap < least - self._in_flight:
                message = (
                    f"This trap came {gap} ns after the last, and SubnetTimeout asks for {least}."
                )
                yield finding(rules.TRAP_RATE, message, expected=f"{least} ns", actual=f"{gap} ns")
        self._last = now, timeout

    def _check_details(self, trap: Packet, number: int, model: PortModel) -> Iterator[Finding]:
        kind = MKeyViolation if number == Trap.BAD_M_KEY else KeyViolation
        said, offences = vars(trap.attribute(kind)), self._offences[number]
        if not offences:
            yield finding(rules.TRAP_FIELDS, f"Trap {number} came, and no such violation happened.")
            return
        nearest = max(offences, key=lambda facts: len(facts.items() & said.items()))
        for name, value in nearest.items():
            if said[name] != value:
                yield wrong_field(rules.TRAP_FIELDS, trap, kind, name, value)
        is_new = self._told.get(number) != said
        self._told[number] = said
        is_multicast = number == Trap.BAD_P_KEY and said["lid2"] in MULTICAST_LIDS
        if is_new and is_multicast and model.value_if_known(SUPPRESSION):
            yield finding(rules.TRAP_SUPPRESSION, "Trap 257 tells of a multicast.")
