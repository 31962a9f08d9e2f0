"""The suite against hdl/: it passes whole, and each planted fault is caught and named."""

import pytest

from cocotbext.ib.sim.simulators import why_unusable
from ibgold.check.link import rules as link_rules
from ibgold.check.rule import Rule
from ibgold.check.sma import rules as sma_rules
from mutants.listed import MUTANTS, first_finding, is_reproduced
from paths import REFERENCE, needs, report

# A handful of `make mutants`, each with the test that catches it there.
A_HANDFUL = {
    "a second VCRC (the FPGA case)": "get_node_info",
    "a Set's reply has the old state (field case 4)": "opensm_brings_the_port_to_active",
    "half the M_Key compared": "every_bit_of_the_m_key_counts",
    "a block of overdraft": "a_packet_waits_for_its_last_block_of_credit",
}


def test_the_reference_passes_every_stage_and_hits_every_bin(ibgold):
    needs(why_unusable("verilator"))
    status, text = ibgold("verify", REFERENCE, "--sim", "verilator", "--strict")
    assert status == 0, text
    assert {each["result"] for each in report()["tests"]} == {"pass"}
    assert all(hits for bins in report()["coverage"].values() for hits in bins.values())


@pytest.mark.parametrize("name", A_HANDFUL)
def test_a_planted_fault_is_caught_and_named(name, tmp_path):
    needs(why_unusable("icarus"))
    mutant, test = MUTANTS[name], A_HANDFUL[name]
    failed, finding = first_finding(mutant, tmp_path, "icarus", [test])
    assert (failed["name"], finding["rule"]) == (test, mutant.rule)


def test_silence_after_gaps_names_them(tmp_path):
    needs(why_unusable("icarus"))
    mutant = MUTANTS["the receive CRC runs on in a gap"]
    _, finding = first_finding(mutant, tmp_path, "icarus", ["gaps_in_a_request_change_nothing"])
    assert "valid was low in 10% of the request's clocks" in finding["message"]


def test_the_again_command_gives_the_same_finding(tmp_path):
    needs(why_unusable("icarus"))
    mutant = MUTANTS["a stall loses a beat"]
    caught = first_finding(mutant, tmp_path, "icarus", ["get_node_info", "random_discovery"])
    assert is_reproduced(*caught, tmp_path)


def test_every_rule_of_an_exchange_has_a_planted_fault():
    every = [*vars(link_rules).values(), *vars(sma_rules).values()]
    rules = {each.id for each in every if isinstance(each, Rule)}
    untripped = rules - {mutant.rule for mutant in MUTANTS.values()}
    # hdl/ has a keep and one port. See test_verify_ports.py, and test_offline.py.
    assert untripped == {"frame.spare-bytes", "smp.guid-clash"}
