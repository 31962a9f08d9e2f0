"""Captures of what deployed devices do, and of faults that are easy to overlook."""

import pytest

from support.specimens import DATA

LEGAL, FAULTY = DATA / "false-alarms", DATA / "missed"
FINDINGS = {
    "active-with-lid-0": [("violation", "port.info", 6)],
    "counters-fall": [("warning", "counter.value", 16)],
    "local-port-num": [("violation", "smp.changed", 4)],
    "physical-state-ignored": [("warning", "port.state", 6), ("warning", "port.state", 8)],
    "trap-carries-key": [("violation", "mkey.enforcement", 12)],
}


def faults(run):
    found = [(it["severity"], it["rule"], it["packet"]) for it in run.json["findings"]]
    return [each for each in found if each[0] != "note"]


@pytest.mark.parametrize("path", sorted(LEGAL.iterdir()), ids=lambda path: path.name)
def test_what_works_on_a_real_fabric_passes(ibgold, path):
    assert ibgold("check", path).status == 0


@pytest.mark.parametrize(
    ("name", "packets"), [("two-port-adapter.pcap", 8), ("fixed-length-records.erf", 2)]
)
def test_some_give_no_warning_either(ibgold, name, packets):
    run = ibgold("check", LEGAL / name, "--json")
    assert (run.json["packets"], faults(run)) == (packets, [])


def test_lid_0xffff_is_no_lid(ibgold):
    assert "the port has no LID yet" in ibgold("check", LEGAL / "lid-ffff.pcap").out


@pytest.mark.parametrize("name", FINDINGS)
def test_a_fault_is_found_in_its_packet(ibgold, name):
    assert faults(ibgold("check", FAULTY / f"{name}.pcap", "--json")) == FINDINGS[name]


def test_a_vl_whose_link_packets_stop_is_named(ibgold):
    [found] = ibgold("check", FAULTY / "vl1-updates-stop.pcap", "--json").json["findings"]
    assert (found["severity"], found["rule"]) == ("violation", "credit.update")
    assert "VL1" in found["message"]
