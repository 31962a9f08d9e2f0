"""The suite on devices that are right."""

from functools import partial

from ibgold import Device, Endpoint
from support.suite import findings, names, run_suite

NEED_PINS = {
    "gaps_in_a_request_change_nothing",
    "back_pressure_changes_nothing",
    "reset_in_mid_packet_leaves_no_trace",
}


def test_the_model_passes_all_that_needs_no_pins_and_hits_every_bin():
    verdict = run_suite(Endpoint)
    assert (findings(verdict), names(verdict, "not-run")) == ([], NEED_PINS)
    assert verdict.bring_up.succeeds
    assert all(hits for bins in verdict.coverage.values() for hits in bins.values())


def test_the_second_of_two_ports_passes_and_the_first_is_said_to_be_untested():
    tests = "packets_and_words_are_counted", "errors_are_counted_and_cleared", "random_keys"
    second = partial(Endpoint, port=2)
    verdict = run_suite(second, *tests, stages=["configure"], device=Device(num_ports=2))
    assert (findings(verdict), names(verdict, "not-run")) == ([], set())
    assert "port 1, since the cable is in port 2" in [it["reason"] for it in verdict.not_checked]


def test_the_other_port_is_read_through_the_one_under_test():
    asked = []

    class Watched(Endpoint):
        def dispatch(self, packet):
            asked.append((str(packet), packet.mad.attribute_modifier))
            return super().dispatch(packet)

    run_suite(partial(Watched, Device(num_ports=2), port=2), "port_starts_in_init")
    assert ("Get(PortInfo)", 1) in asked


def test_a_test_sees_the_same_packets_alone_as_after_others():
    def packets(*tests):
        transcript = run_suite(Endpoint, *tests, seed=3).results[-1].transcript
        return [(each.time - transcript[0].time, each.data) for each in transcript]

    assert packets("random_keys") == packets("get_node_info", "port_info_reads_back", "random_keys")
