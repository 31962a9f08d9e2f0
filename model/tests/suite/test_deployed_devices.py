"""The suite on models of devices that work on real fabrics."""

import pytest

from support.profiles import PROFILES
from support.suite import changed, findings, names, on, run_suite


@pytest.mark.parametrize("name", PROFILES)
def test_a_deployed_behaviour_is_no_violation(name):
    verdict = run_suite(PROFILES[name])
    assert [it.message for it in findings(verdict) if it.severity == "violation"] == []
    assert verdict.passed
    assert verdict.bring_up.succeeds
    assert len(names(verdict, "pass")) >= 40


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("ipxe", "every_change_of_state"),
        ("all-or-nothing-set", "a_bad_field_does_not_block_a_retrain"),
    ],
)
def test_a_port_that_does_not_go_down_when_told_gets_a_warning_that_says_so(name, test):
    found = next(it for it in findings(run_suite(PROFILES[name], test)) if it.rule == "port.state")
    assert found.severity == "warning"
    assert "A Set asked for the link to go down, and the port kept its state." in found.message


@pytest.mark.parametrize(("shown", "severity"), [(0, "warning"), (2, "violation")])
def test_only_local_port_num_0_is_tolerated(shown, severity):
    device = changed(reply=on("GetResp(PortInfo)", local_port_num=shown))
    found = findings(run_suite(device, "port_starts_in_init"))
    assert {(each.rule, each.severity) for each in found} == {("smp.changed", severity)}


def test_a_pending_trap_144_is_repressed_and_hides_no_trap_257():
    test = "multicast_p_key_traps_can_be_suppressed"
    verdict = run_suite(PROFILES["capabilities-change"], test)
    assert (findings(verdict), names(verdict, "pass")) == ([], {test})
