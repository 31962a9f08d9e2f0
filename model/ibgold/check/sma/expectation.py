"""What a device must do with a packet that it receives: answer it, drop it, or either."""

from typing import NamedTuple

from ibgold.check.link import rules as link_rules
from ibgold.check.rule import Rule
from ibgold.check.sma import rules
from ibgold.check.sma.port_model import PortModel
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.keys import p_key_matches
from ibgold.endpoint.link.checks import check_frame
from ibgold.endpoint.pma import pma_request
from ibgold.endpoint.smi import check_smp
from ibgold.mad.attributes import ATTRIBUTES, SM_INFO, Capability, PortState
from ibgold.mad.datagram import RESPONSE_BIT, SMP, SMP_CLASS_VERSION, Method
from ibgold.mad.packet import GSI_Q_KEY, GSI_QP, SMI_QP, Packet
from ibgold.wire.headers import LNH, LRH, MANAGEMENT_VL, MULTICAST_LIDS, PERMISSIVE_LID, port_lids

_GET, _SET, _TRAP_REPRESS = Method.GET, Method.SET, Method.TRAP_REPRESS
_ARMED, _ACTIVE = PortState.ARMED, PortState.ACTIVE


class Expectation(NamedTuple):
    """The rule that a missing reply breaks; or the rule that a reply breaks, and the reason."""

    rule_if_no_reply: Rule | None = None
    rule_if_reply: Rule | None = None
    drop: Drop | None = None


DONT_CARE = Expectation()
_MUST_ANSWER, _SHOULD_REFUSE = Expectation(rules.NO_REPLY), Expectation(rules.LENIENT)


def expectation_for(
    packet: Packet, model: PortModel, now: int, *, bad: bool, has_pma: bool
) -> Expectation:
    """For any packet. It also updates `model` with the effects that no reply will show."""
    if drop := Drop.BAD_END if bad else check_frame(packet):
        return _forbidden(link_rules.ACCEPTED, drop)
    return expectation_for_intact(packet, model, now, has_pma=has_pma)


def expectation_for_intact(
    packet: Packet, model: PortModel, now: int, *, has_pma: bool
) -> Expectation:
    """For a packet whose length and CRCs are right."""
    lrh = packet.lrh or LRH.unpack(packet)
    is_ours = _is_ours(lrh.dlid, model)
    if is_ours is False or (lrh.dlid == PERMISSIVE_LID and lrh.vl != MANAGEMENT_VL):
        return _forbidden(link_rules.MISADDRESSED, Drop.DLID)
    if lrh.vl != MANAGEMENT_VL:
        return _of_data(packet, lrh, model, bool(is_ours) and not model.is_restarting, has_pma)
    if lrh.dlid in MULTICAST_LIDS or lrh.lnh != LNH.LOCAL:
        return _forbidden(
            link_rules.MISADDRESSED, Drop.VL if lrh.lnh == LNH.LOCAL else Drop.VL15_LNH
        )
    drop, smp = check_smp(packet), packet.smp
    if drop or not smp:
        # Deployed devices differ on a Send, a Trap and a Report.
        is_disputed = drop == Drop.METHOD and smp and not smp.method & RESPONSE_BIT
        return _forbidden(rules.LENIENT if is_disputed else rules.ANSWERED, drop or Drop.NOT_SMP)
    return expectation_for_smp(smp, lrh.dlid, model, now)


def expectation_for_smp(smp: SMP, dlid: int, model: PortModel, now: int) -> Expectation:
    """For a well-formed request whose route ends here. Only the headers of `smp` are read."""
    is_ours = dlid == PERMISSIVE_LID or _is_ours(dlid, model)
    if is_ours is False:
        return _forbidden(link_rules.MISADDRESSED, Drop.DLID)
    is_sure, method = is_ours is True and not model.is_restarting, smp.method
    if smp.class_version != SMP_CLASS_VERSION or method not in (_GET, _SET, _TRAP_REPRESS):
        model.count("m_key_violations", surely=False)  # if it looks at the key first
        return DONT_CARE
    if model.takes_key(smp.m_key):
        model.lease = None
    elif not (is_admitted := _is_admitted(smp, model)):
        model.count("m_key_violations", surely=is_sure and is_admitted is False)
        # Whether a Get is dropped depends on the level, which a lease changes.
        rule = rules.LEASE if model.had_lease and method == _GET else rules.M_KEY
        model.start_lease(now, surely=is_admitted is False)
        return DONT_CARE if is_admitted is None else _forbidden(rule, Drop.M_KEY)
    elif model.had_lease and model.port and model.port.m_key_protect_bits >= 2:
        return Expectation(rules.LEASE) if is_sure else DONT_CARE
    if method == _TRAP_REPRESS:
        return Expectation(rule_if_reply=rules.ANSWERED)
    if not is_sure:
        return DONT_CARE
    attribute = smp.attribute_id
    is_served = attribute in ATTRIBUTES or (attribute == SM_INFO and model.claims(Capability.IS_SM))
    return _MUST_ANSWER if is_served else _SHOULD_REFUSE


def _forbidden(rule: Rule, drop: Drop) -> Expectation:
    return Expectation(rule_if_reply=rule, drop=drop)


def _is_ours(dlid: int, model: PortModel) -> bool | None:
    if dlid >= MULTICAST_LIDS.start:
        return True
    allowed = model.allowed_values
    lids = allowed.get("lid", ())
    if dlid and dlid in lids and len(lids) == len(allowed.get("lmc", ())) == 1:
        return True  # the usual case, and the quickest
    lid, lmc = model.value_if_known("lid"), model.value_if_known("lmc")
    if not lid or lmc is None or lid >= MULTICAST_LIDS.start:
        return None
    return dlid == lid or dlid in port_lids(lid, lmc)


def _is_admitted(smp: SMP, model: PortModel) -> bool | None:
    if "m_key" not in model.allowed_values:
        return (smp.method == _GET and smp.m_key == model.served_key) or None
    verdicts = {
        key in (0, smp.m_key) or (smp.method == _GET and level < 2)
        for key in model.allowed_values["m_key"]
        for level in model.allowed_values.get("m_key_protect_bits", range(4))
    }
    return verdicts.pop() if len(verdicts) == 1 else None


def _of_data(
    packet: Packet, lrh: LRH, model: PortModel, is_sure: bool, has_pma: bool
) -> Expectation:
    states = model.states
    # In a capture, the port's own host may have armed it.
    if max(states) < _ARMED and not (model.from_capture or model.tolerated_states):
        return _forbidden(link_rules.ACCEPTED, Drop.VL)
    vls = model.value_if_known("operational_vls")
    if vls and lrh.vl >> vls - 1:
        return _forbidden(link_rules.MISADDRESSED, Drop.VL)
    is_sure = is_sure and states == {_ACTIVE}
    if _ARMED in states:
        states.add(_ACTIVE)
    if not (bth := packet.bth):
        return DONT_CARE
    if bth.dest_qp == SMI_QP:
        return _forbidden(rules.ANSWERED, Drop.NOT_SMP)
    # Any other QP may not exist, and then nothing looks at its keys.
    is_for_gsi = bth.dest_qp == GSI_QP and packet.mad is not None
    if packet.mad and packet.mad.method == _SET:
        model.counters.clear()
    p_keys = model.p_keys
    if p_keys is None or not p_key_matches(bth.p_key, p_keys):
        is_unicast = lrh.dlid not in MULTICAST_LIDS
        model.count(
            "p_key_violations", surely=bool(is_sure and is_for_gsi and is_unicast and p_keys)
        )
        return DONT_CARE if p_keys is None else _forbidden(rules.P_KEY, Drop.P_KEY)
    if is_for_gsi and packet.deth and packet.deth.q_key != GSI_Q_KEY:
        model.count("q_key_violations", surely=False)  # Linux's qib driver does not count them
        return _forbidden(rules.Q_KEY, Drop.Q_KEY)
    request = is_sure and has_pma and pma_request(packet)
    is_plain = request and request.class_version == 1 and request.method in (_GET, _SET)
    return _MUST_ANSWER if is_plain else DONT_CARE
