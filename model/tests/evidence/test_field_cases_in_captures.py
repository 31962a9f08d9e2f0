"""Each numbered field case, as a tap on the cable would see it, beside a device that is right."""

import pytest

from ibgold import (
    Device,
    Endpoint,
    LinkPacket,
    NodeDescription,
    NodeInfo,
    PortCounters,
    PortInfo,
    PortState,
    VLArbitrationTable,
    subn_get,
    subn_set,
)
from ibgold.mad.requests import perf_get
from ibgold.wire.crc import icrc, vcrc
from support.lab import MS, US, Lab, findings_in
from support.specimens import FPGA_REPLY, data_packet

GET, PORT = subn_get(NodeInfo), subn_get(PortInfo)
COUNTERS = perf_get(PortCounters, to_lid=2)
SECOND = 1000 * MS


def with_icrc(body, sent):
    return body + sent + vcrc(body + sent)


def pad_left_out(is_faulty):
    body = data_packet(b"x")[:-6]
    return Lab().send(with_icrc(body, icrc(body[:-3] if is_faulty else body)))


def icrc_order(sent):
    right = bytes.fromhex("FE92F80D")
    return lambda is_faulty: Lab(is_active=False).send(
        with_icrc(FPGA_REPLY[:284], bytes.fromhex(sent) if is_faulty else right), 1
    )


def local_port_num(is_faulty):
    lab = Lab(Endpoint(Device(num_ports=2)))
    return lab.ask(subn_get(PortInfo, 2), local_port_num=2 if is_faulty else 1)


def old_state(is_faulty):
    lab = Lab(is_active=False).ask(GET).ask(PORT)
    shown = PortState.INIT if is_faulty else PortState.ARMED
    return lab.set_port({"port_state": shown}, lid=2, master_sm_lid=1, port_state=PortState.ARMED)


def starts_active(is_faulty):
    state = PortState.ACTIVE if is_faulty else PortState.INIT
    return Lab(is_active=False).ask(GET).ask(PORT, port_state=state)


def bad_field_blocks(is_faulty):
    """Only another port of the node can be read while it is Down."""
    lab, other = Lab(Endpoint(Device(num_ports=2))), subn_get(PortInfo, 2)
    lab.ask(other, port_physical_state=3)
    lab.ask(
        subn_set(PortInfo(lid=0, port_physical_state=2), 2),
        port_physical_state=3 if is_faulty else 2,
    )
    return lab.ask(other, port_physical_state=3 if is_faulty else 2)


def capability_absent(is_faulty):
    lab, table = (
        Lab(Endpoint(Device(data_vls=1)), is_active=False),
        subn_get(VLArbitrationTable, 0x10001),
    )
    caps = dict.fromkeys(("vl_arbitration_low_cap", "vl_arbitration_high_cap"), 8 * is_faulty)
    return lab.ask(GET).ask(PORT, **caps).ask(table)


def identity_by_port(is_faulty):
    lab, first = Lab(is_active=False), Endpoint(Device(num_ports=2))
    for number, port in enumerate((first, first.connect(2)), start=1):
        route = {"hop_count": 2, "initial_path": bytes([0, 1, number])}
        for kind in (NodeInfo, NodeDescription):
            reply = port.respond(subn_get(kind)).edit(return_path=bytes([0, 9, number]), **route)
            if kind is NodeDescription and is_faulty:
                reply = reply.edit(node_string=b"port %d" % number)
            lab.ask(subn_get(kind, **route), instead=reply)
    return lab


def slow_sma(is_faulty):
    return Lab().ask(GET, after=(5000 if is_faulty else 500) * US)


def lease_stopped(is_faulty):
    lab = Lab().set_port(m_key=7, m_key_protect_bits=1, m_key_lease_period=2)
    lab.ask(PORT.edit(m_key=7)).ask(subn_set(lab.endpoint.port_info, m_key=9))
    lab.now += SECOND
    lab.ask(PORT.edit(m_key=9))
    lab.now += 2 * SECOND
    return lab.ask(PORT.edit(m_key=7), m_key_protect_bits=int(is_faulty))


def idle_vl_forgotten(is_faulty):
    lab = Lab()
    for turn in range(40):
        for side, vl in ((0, 0), (0, 1), (1, 0), (1, 1)):
            if not (is_faulty and turn > 1 and (side, vl) == (1, 1)):
                lab.send(LinkPacket.build(vl=vl, fccl=100), side, 25 * US)
    return lab


def retrain_clears_counts(is_faulty):
    lab = Lab().ask(COUNTERS, rcv_errors=5)
    return lab.ask(COUNTERS, link_error_recoveries=1, rcv_errors=0 if is_faulty else 5)


def p_key_checked_on_qp0(is_faulty):
    return Lab().ask(GET.edit(p_key=0), tries=4 if is_faulty else 1, lost=is_faulty).ask(GET)


CASES = {
    "1": (pad_left_out, "violation crc.icrc", "pad"),
    "2, reversed": (icrc_order("0DF892FE"), "violation crc.icrc", "revers"),
    "2, not inverted": (icrc_order("016D07F2"), "violation crc.icrc", "inver"),
    "3": (local_port_num, "violation smp.changed", "LocalPortNum is 2, and should be 1"),
    "4": (old_state, "violation port.state", "built before the state changes"),
    "5": (starts_active, "violation port.info", "PortState is 4 (Active)"),
    "6": (bad_field_blocks, "warning port.state", "first bad field"),
    "7": (capability_absent, "warning port.capability", "0x10001"),
    "8": (identity_by_port, "warning smp.guid-clash", "Port 1 of this node showed that"),
    "9": (slow_sma, "warning smp.late", "RespTimeValue promises"),
    "10": (lease_stopped, "warning mkey.lease", "M_KeyProtectBits is 1"),
    "11": (idle_vl_forgotten, "violation credit.update", "VL1 had no link packet"),
    "12": (retrain_clears_counts, "warning counter.value", "a retrain clears the counters"),
    "13": (p_key_checked_on_qp0, "violation smp.no-reply", "P_Key 0x0000"),
}


def faults(lab):
    return [each for each in findings_in(lab.records) if each.severity != "note"]


@pytest.mark.parametrize("case", CASES)
def test_the_fault_is_named_and_its_absence_is_not(case):
    play, verdict, words = CASES[case]
    found = faults(play(True))
    assert {f"{each.severity} {each.rule}" for each in found} == {verdict}
    assert words in f"{found[0].message} {found[0].cause}"
    assert faults(play(False)) == []
