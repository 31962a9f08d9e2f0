"""What a packet demands of the device that receives it: an answer, silence, or either."""

from typing import NamedTuple

from ibgold.check.link import rules as link_rules
from ibgold.check.rule import Rule
from ibgold.check.sma import rules
from ibgold.check.sma.port_model import PortModel
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.keys import p_key_matches
from ibgold.endpoint.link import check_frame
from ibgold.endpoint.pma import pma_request
from ibgold.endpoint.smi import check_smp
from ibgold.mad.attributes import ATTRIBUTES, PortState
from ibgold.mad.datagram import RESPONSE_BIT, SMP, SMP_CLASS_VERSION, Method
from ibgold.mad.packet import GSI_Q_KEY, GSI_QP, SMI_QP, Packet
from ibgold.wire.headers import LNH, LRH, MANAGEMENT_VL, MULTICAST_LIDS, PERMISSIVE_LID


class Expectation(NamedTuple):
    """The rule that silence would break, or the rule that an answer would and the reason."""

    rule_if_no_reply: Rule | None = None
    rule_if_reply: Rule | None = None
    drop: Drop | None = None


DONT_CARE = Expectation()


def expectation_for(
    packet: Packet, model: PortModel, now: int, *, bad: bool, has_pma: bool
) -> Expectation:
    """It also tells `model` of what the packet does with no reply to show for it."""
    if drop := Drop.BAD_END if bad else check_frame(packet):
        return _forbidden(link_rules.ACCEPTED, drop)
    lrh = LRH.unpack(packet)
    is_ours = _is_ours(lrh, model)
    if is_ours is False:
        return _forbidden(link_rules.MISADDRESSED, Drop.DLID)
    is_sure = bool(is_ours) and not model.is_restarting
    if lrh.vl == MANAGEMENT_VL:
        expectation = _of_smp(packet, lrh, model, now, is_sure)
    else:
        expectation = _of_data(packet, lrh, model, is_sure, has_pma)
    return expectation if is_sure else expectation._replace(rule_if_no_reply=None)


def _forbidden(rule: Rule, drop: Drop) -> Expectation:
    return Expectation(rule_if_reply=rule, drop=drop)


def _is_ours(lrh: LRH, model: PortModel) -> bool | None:
    if lrh.dlid == PERMISSIVE_LID or lrh.dlid in MULTICAST_LIDS:
        return lrh.dlid != PERMISSIVE_LID or lrh.vl == MANAGEMENT_VL
    lid, lmc = model.value_if_known("lid"), model.value_if_known("lmc")
    return lrh.dlid >> lmc == lid >> lmc if lid and lmc is not None else None


def _of_smp(packet: Packet, lrh: LRH, model: PortModel, now: int, is_sure: bool) -> Expectation:
    if lrh.dlid in MULTICAST_LIDS or lrh.lnh != LNH.LOCAL:
        return _forbidden(
            link_rules.MISADDRESSED, Drop.VL if lrh.lnh == LNH.LOCAL else Drop.VL15_LNH
        )
    drop, smp = check_smp(packet), packet.smp
    if drop or not smp:
        # Deployed devices differ on a Send, a Trap and a Report.
        is_disputed = drop == Drop.METHOD and smp and not smp.method & RESPONSE_BIT
        return _forbidden(rules.LENIENT if is_disputed else rules.ANSWERED, drop or Drop.NOT_SMP)
    is_keyed = smp.method in (Method.GET, Method.SET, Method.TRAP_REPRESS)
    if smp.class_version != SMP_CLASS_VERSION or not is_keyed:
        model.count("m_key_violations", surely=False)  # if it looks at the key first
        return DONT_CARE
    is_admitted = _is_admitted(smp, model)
    if not is_admitted:
        model.count("m_key_violations", surely=is_sure and is_admitted is False)
        model.start_lease(now, surely=is_admitted is False)
        return DONT_CARE if is_admitted is None else _forbidden(rules.M_KEY, Drop.M_KEY)
    if model.takes_key(smp.m_key):
        model.stop_lease()
    if smp.method == Method.TRAP_REPRESS:
        return Expectation(rule_if_reply=rules.ANSWERED)
    return Expectation(
        rule_if_no_reply=rules.NO_REPLY if smp.attribute_id in ATTRIBUTES else rules.LENIENT
    )


def _is_admitted(smp: SMP, model: PortModel) -> bool | None:
    if "m_key" not in model.allowed_values:
        return (smp.method == Method.GET and smp.m_key == model.served_key) or None
    verdicts = {
        key in (0, smp.m_key) or (smp.method == Method.GET and level < 2)
        for key in model.allowed_values["m_key"]
        for level in model.allowed_values.get("m_key_protect_bits", range(4))
    }
    return verdicts.pop() if len(verdicts) == 1 else None


def _of_data(
    packet: Packet, lrh: LRH, model: PortModel, is_sure: bool, has_pma: bool
) -> Expectation:
    if max(model.states) < PortState.ARMED:
        return _forbidden(link_rules.ACCEPTED, Drop.VL)
    vls = model.value_if_known("operational_vls")
    if vls and lrh.vl >> vls - 1:
        return _forbidden(link_rules.MISADDRESSED, Drop.VL)
    is_sure &= model.states == {PortState.ACTIVE}
    if PortState.ARMED in model.states:
        model.states.add(PortState.ACTIVE)
    if not (bth := packet.bth):
        return DONT_CARE
    if bth.dest_qp == SMI_QP:
        return _forbidden(rules.ANSWERED, Drop.NOT_SMP)
    # Any other QP may not exist, and then nothing looks at its keys.
    is_for_gsi = bth.dest_qp == GSI_QP and packet.mad is not None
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
    request = pma_request(packet)
    is_plain = request and request.class_version == 1 and request.method in (Method.GET, Method.SET)
    return (
        Expectation(rule_if_no_reply=rules.NO_REPLY)
        if is_plain and is_sure and has_pma
        else DONT_CARE
    )
