"""Where a device goes silent, the hint names the field or the event."""

import pytest

from ibgold import Endpoint
from support.suite import changed, run_suite


def hint(device, test):
    [result] = run_suite(device, test).results
    assert result.findings[0].rule == "smp.no-reply"
    return result.hint


@pytest.mark.parametrize(
    ("is_served", "test", "words"),
    [
        (
            lambda packet: getattr(packet.smp, "hop_count", 0) < 16,
            "reply_follows_the_route",
            "answered at HopCount 15, and silent at 16",
        ),
        (
            lambda packet: packet.bth.p_key == 0xFFFF,
            "qp0_checks_no_key",
            "answered with P_Key 0xffff, and not with 0x0",
        ),
        (
            lambda packet: packet.mad.tid < 1 << 32,
            "reply_has_the_whole_tid",
            "TransactionID 0x1, and not with 0xffffffffffffffff",
        ),
        (
            lambda packet: not 0x4C <= packet.lrh.dlid <= 0x4F,
            "only_the_ports_own_lids_are_heard",
            "answered at DLID 75, and silent at 76",
        ),
    ],
)
def test_the_field_is_named(is_served, test, words):
    assert words in hint(changed(lambda packet: packet if is_served(packet) else None), test)


@pytest.mark.parametrize(("lost", "words"), [(1, "what came before it"), (1000, "it is stuck")])
def test_a_device_that_a_bad_packet_upsets_is_told_from_one_that_it_stops(lost, words):
    class Upset(Endpoint):
        to_lose = 0

        def receive(self, data, *, bad=False):
            if self.to_lose and len(data) == 290:
                self.to_lose -= 1
                return None
            outcome = super().receive(data, bad=bad)
            self.to_lose += lost if outcome.drop else 0
            return outcome

    assert words in hint(Upset, "bad_vcrc_is_dropped")
