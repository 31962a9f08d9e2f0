"""A finding about a reply that must not come, or about silence, says what the suite did."""

from functools import cache

import pytest

from ibgold import Endpoint, NodeInfo, Outcome, PortCounters, subn_get
from ibgold.mad.requests import perf_get
from support.suite import run_suite

# Each test that sends packets to be dropped, and what is wrong with its first.
DROPS = {
    "speed_negotiation_is_dropped": "HopPointer 0 and HopCount 1",
    "bad_vcrc_is_dropped": "a wrong VCRC",
    "bad_icrc_is_dropped": "a wrong ICRC",
    "bad_length_is_dropped": "290 bytes, and a PktLen that means 286",
    "second_vcrc_is_dropped": "292 bytes, and a PktLen that means 290",
    "bad_link_version_is_dropped": "LVer 1",
    "bad_end_is_dropped": "a bad end (EBP)",
    "what_is_no_smp_is_dropped": "OpCode 0x04",
    "another_class_is_dropped": "BaseVersion 2",
    "a_route_that_ends_elsewhere_is_dropped": "HopPointer 0 and HopCount 1",
    "a_response_is_dropped": "Method 0x81",
    "only_the_ports_own_lids_are_heard": "DLID 0x0047",
    "every_bit_of_the_lid_counts": "DLID 0x0021",
    "m_key_protects_at_each_level": "the wrong M_Key 0x0000000000000000",
    "every_bit_of_the_m_key_counts": "the wrong M_Key 0x0123456789ABCDEE",
    "m_key_guards_the_tables_too": "the wrong M_Key 0x0000000000000000",
    "m_key_violations_are_counted_and_cleared": "the wrong M_Key 0x0000000000000000",
    "the_lease_runs_out_whatever_wrong_keys_come": "the wrong M_Key 0x0000000000000000",
    "the_right_key_stops_the_lease": "the wrong M_Key 0x0000000000000000",
    "p_keys_match_by_partition_and_membership": "P_Key 0x8420",
    "every_entry_of_the_p_key_table_counts": "which matches none in the table",
    "a_wrong_q_key_is_dropped": "the wrong Q_Key 0x00000000",
    "a_wrong_m_key_raises_trap_256": "the wrong M_Key",
    "traps_keep_their_distance_and_stop_when_repressed": "the wrong M_Key",
    "a_wrong_p_key_raises_trap_257": "which matches none in the table",
    "a_trap_for_a_wrong_q_key_tells_the_truth": "the wrong Q_Key",
    "multicast_p_key_traps_can_be_suppressed": "P_Key 0x7FFF",
    "errors_are_counted_and_cleared": "a wrong VCRC",
    "credit_for_lost_packets_comes_back": "a wrong VCRC",
    "random_discovery": "",
    "random_keys": "",
}


class AnswersAll(Endpoint):
    """It answers whatever it should drop, if that is as long as a MAD."""

    def receive(self, data, *, bad=False):
        outcome = super().receive(data, bad=bad)
        if not outcome.drop or len(data) < 290:
            return outcome
        tid, port = int.from_bytes(data[36:44]), self.port_info
        request = subn_get(NodeInfo, m_key=port.m_key)
        if data[0] >> 4 != 15:
            request = perf_get(
                PortCounters, to_lid=port.lid, p_key=max(self.link_port.p_keys) | 0x8000
            )
        return super().receive(request.edit(tid=tid))


class StuckAfterDrop(Endpoint):
    is_stuck = False

    def receive(self, data, *, bad=False):
        if self.is_stuck and len(data) == 290:
            return Outcome()
        outcome = super().receive(data, bad=bad)
        self.is_stuck |= bool(outcome.drop) and len(data) > 6
        return outcome


class StuckAfterRetrain(StuckAfterDrop):
    def set_link(self, up):
        self.is_stuck |= not up
        super().set_link(up)


@cache
def complaints(device):
    """The messages of each test."""
    results = run_suite(device).results
    return {
        it.name: [each.finding.message for each in it.findings if each.counts] for it in results
    }


@pytest.mark.parametrize("test", DROPS)
def test_a_reply_that_must_not_come_names_the_field(test):
    named = [each for each in complaints(AnswersAll)[test] if "the request had" in each]
    assert any(DROPS[test] in each for each in named), complaints(AnswersAll)[test]


def test_no_other_test_complains_of_such_a_reply():
    assert {test for test, messages in complaints(AnswersAll).items() if messages} == {*DROPS}


def test_silence_after_a_dropped_packet_names_that_packet_in_every_test():
    silent = {
        test: each
        for test, messages in complaints(StuckAfterDrop).items()
        for each in messages
        if each.startswith("No reply came")
    }
    assert len(silent) >= 25
    for test, message in silent.items():
        assert (
            "\nIt has been silent since a packet with " in message or "\nBefore that, " in message
        ), test
    assert silent["bad_icrc_is_dropped"].endswith("since a packet with a wrong ICRC.")


@pytest.mark.parametrize(
    ("test", "event"),
    [
        ("a_brief_retrain_keeps_the_port_active", "link_up was low for 0.160 us"),
        ("only_an_active_port_outlasts_a_retrain", "link_up was low for"),
        ("a_lost_link_takes_the_port_back_to_init", "link_up was low for"),
        ("retrains_and_lost_links_are_counted", "link_up was low for"),
    ],
)
def test_silence_after_a_retrain_names_it(test, event):
    assert event in complaints(StuckAfterRetrain)[test][0]
