"""The report's answer to "would OpenSM bring this port up?", against what real OpenSM does."""

import contextlib

import pytest

from ibgold import BringUpError, PortState
from ibgold.fabric import fabric as fabric_module
from support.suite import run_suite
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
