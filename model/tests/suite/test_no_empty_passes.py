"""A test passes only if it saw what it is named for."""

import dataclasses

import pytest

from ibgold import Device, Endpoint, Method, PortInfo
from ibgold.suite.stages import TESTS
from support.suite import changed, findings, names, on, run_suite

LATER_STAGES = ["configure", "protect", "traffic"]


def test_a_device_that_refuses_every_set_passes_no_test_that_needs_one():
    def is_set(packet):
        return packet.mad and packet.mad.method == Method.SET

    device = changed(
        lambda packet: packet.edit(method=Method.GET) if is_set(packet) else packet,
        lambda reply, asked: reply.edit(status=0x1C) if is_set(asked) else reply,
    )
    verdict = run_suite(device, stages=LATER_STAGES)
    assert names(verdict, "pass") == {
        "port_starts_in_init",
        "identity_outlives_sets_and_a_reset",
        "link_packets_start_from_zero",
    }
    assert not verdict.bring_up.succeeds


def test_a_device_that_answers_only_node_info_passes_no_later_test():
    device = changed(lambda packet: packet if str(packet) == "Get(NodeInfo)" else None)
    assert names(run_suite(device, stages=LATER_STAGES), "pass") == set()


def test_an_arbiter_that_never_serves_the_high_table_fails():
    class NoHighTable(Endpoint):
        def __init__(self, **options):
            super().__init__(**options)
            self.link_port.arbiter.high.next_entry = lambda ready: None

    [found] = findings(run_suite(NoHighTable, "the_high_table_goes_first_and_weight_0_never"))
    assert found.rule == "credit.stalled"
    assert "0 of 3 packets left" in found.message


def no_m_key(packet):
    is_set = str(packet) == "Set(PortInfo)"
    return packet.edit(packet.attribute(PortInfo).replace(m_key=0)) if is_set else packet


def no_pma(packet):
    is_query = packet.mad and not packet.smp and packet.bth.p_key == 0xFFFF
    return None if is_query else packet


@pytest.mark.parametrize(
    ("request_change", "words", "tests"),
    [
        (
            no_m_key,
            "does not store an M_Key",
            ["m_key_protects_at_each_level", "the_right_key_stops_the_lease", "random_keys"],
        ),
        (on("Set(PortInfo)", lmc=0), "does not store LMC", ["only_the_ports_own_lids_are_heard"]),
        (
            on("Set(P_KeyTable)", method=Method.GET),
            "does not store a new P_Key",
            ["p_key_table_reads_back", "p_keys_match_by_partition_and_membership"],
        ),
        (no_pma, "no performance", ["a_wrong_q_key_is_dropped", "packets_and_words_are_counted"]),
    ],
)
def test_an_absent_feature_is_one_warning_and_its_tests_do_not_run(request_change, words, tests):
    others = "port_info_reads_back", "a_wrong_p_key_raises_trap_257", "random_configuration"
    verdict = run_suite(changed(request_change), *tests, *others)
    [found] = findings(verdict)
    assert (found.rule, found.severity) == ("feature.absent", "warning")
    assert words in found.message
    assert (names(verdict, "not-run"), names(verdict, "pass")) == (set(tests), set(others))


def test_a_feature_that_port_info_does_not_claim_is_a_note_that_strict_accepts():
    tests = "arbitration_tables_read_back", "port_starts_in_init"
    verdict = run_suite(Endpoint, *tests, device=Device(data_vls=1))
    verdict.strict = True
    assert [(it.rule, it.severity) for it in findings(verdict)] == [("feature.absent", "note")]
    assert verdict.passed


def test_an_m_key_that_is_stored_and_not_checked_is_a_violation_and_not_absent():
    class Unchecked(Endpoint):
        def dispatch(self, packet):
            key = self.port_info.m_key
            return super().dispatch(packet.edit(m_key=key) if packet.smp else packet)

    verdict = run_suite(Unchecked, "every_bit_of_the_m_key_counts")
    assert [it.rule for it in findings(verdict)] == ["mkey.enforcement"]


@pytest.mark.parametrize("field", ["lid", "master_sm_lid"])
def test_a_lid_of_0xffff_from_reset_is_not_written_back(field):
    def show_permissive(reply, asked):
        is_unset = str(reply) == "GetResp(PortInfo)" and not getattr(
            reply.attribute(PortInfo), field
        )
        return reply.edit(**{field: 0xFFFF}) if is_unset else reply

    tests = "m_key_protects_at_each_level", "smps_arrive_by_lid", "random_configuration"
    assert names(run_suite(changed(reply=show_permissive), *tests), "pass") == set(tests)


def test_an_exception_in_a_test_is_its_result_and_the_run_goes_on(monkeypatch):
    async def broken(t):
        max([])

    test = TESTS["get_node_info"]
    monkeypatch.setitem(TESTS, test.name, dataclasses.replace(test, body=broken))
    verdict = run_suite(Endpoint, "reply_has_the_whole_tid", test.name)
    assert [each.result for each in verdict.results] == ["fail", "pass"]
    [found] = findings(verdict)
    assert found.rule == "bench.error"
    assert "ValueError" in found.message


def test_a_port_that_stays_active_without_a_link_fails():
    class Deaf(Endpoint):
        def set_link(self, up):
            pass

    def without_link_packets():
        return Deaf()

    verdict = run_suite(without_link_packets, "a_lost_link_takes_the_port_back_to_init")
    assert [it.rule for it in findings(verdict)] == ["port.state"]
