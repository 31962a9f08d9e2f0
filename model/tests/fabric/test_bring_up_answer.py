"""The report's answer to "would OpenSM bring this port up?", against what real OpenSM does."""

import contextlib

import pytest

from ibgold import BringUpError, Endpoint, PortState
from ibgold.fabric import fabric as fabric_module
from ibgold.wire.link_packet import LinkPacket, Op
from support.suite import findings, run_suite
from support.variants import variant

pytestmark = pytest.mark.usefixtures("ib_fabric")  # which skips without the tools


def opensm_brings_up(device, monkeypatch):
    """An error in OpenSM's log does not count, if the sweep still ends well."""
    monkeypatch.setattr(fabric_module, "Endpoint", device)
    fabric = fabric_module.Fabric()
    with contextlib.suppress(BringUpError), fabric:
        return True
    port = fabric.port_info
    is_active = bool(port) and port.port_state == PortState.ACTIVE and port.lid != 0
    return is_active and "SUBNET UP" in fabric.sm_log


@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(n, marks=pytest.mark.long) for n in range(5, 150))]
)
def test_the_answer_is_opensms(seed, monkeypatch):
    description, device = variant(seed)
    answer = run_suite(device, "opensm_brings_the_port_to_active").bring_up
    assert answer.succeeds == opensm_brings_up(device, monkeypatch), (description, answer)


class WaitsForAnEdge(Endpoint):
    """Once it has had Op 0 in Init, it never learns that its peer is armed."""

    has_missed_it = False

    def receive(self, data, **options):
        if isinstance(data, LinkPacket) and data.fields.op == Op.NORMAL:
            self.has_missed_it |= self.port_info.port_state == PortState.INIT
            data = LinkPacket.build(op=Op.INIT) if self.has_missed_it else data
        return super().receive(data, **options)


class RestartsWhileArmed(Endpoint):
    def receive(self, data, **options):
        if isinstance(data, LinkPacket) and data.fields.op == Op.INIT:
            self.link_port.link.restart()
        return super().receive(data, **options)


@pytest.mark.parametrize(
    ("device", "comes_up", "rule", "severity", "words"),
    [
        (WaitsForAnEdge, False, "smp.status", "violation", "the peer may be armed first"),
        (RestartsWhileArmed, True, "port.state", "warning", "its peer still sent Op 1"),
    ],
)
def test_either_end_may_be_armed_first(device, comes_up, rule, severity, words, monkeypatch):
    tests = "opensm_brings_the_port_to_active", "an_armed_port_waits_for_a_peer_in_init"
    verdict = run_suite(device, *tests)
    [found] = findings(verdict)
    assert (found.rule, found.severity) == (rule, severity)
    assert words in found.message + found.cause
    assert (verdict.bring_up.succeeds, opensm_brings_up(device, monkeypatch)) == (comes_up,) * 2
