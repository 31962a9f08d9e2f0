"""What must hold for any bytes in the traffic above the SMA. They are the same on every run."""

import random
import subprocess
import sys

import pytest

from ibgold import Packet
from ibgold.check.sa.events import EventMonitor
from ibgold.check.sa.rmpp import RMPPMonitor
from ibgold.check.srp.command import check_command
from ibgold.check.srp.monitor import SRPMonitor
from ibgold.rmpp import Reassembler, Receiver, Sender
from ibgold.srp import Command
from support.monitors import watch
from support.specimens import data_packet
from support.transfers import ack, data, nodes
from upper.test_events import CASES as EVENT_CASES
from upper.test_srp import FETCH, RESPONSE, TWO, nak

WATCHERS = RMPPMonitor, EventMonitor, SRPMonitor
EXCHANGES = {
    "rmpp": [*data(4), ack(1, 9), ack(3, 9), *data(1)],
    "events": EVENT_CASES["event.ended"][1][0],
    "srp": [data_packet(TWO), FETCH, nak(), RESPONSE],
}


def damaged(data, dice, start, stop):
    data = bytearray(data)
    for _ in range(dice.randint(0, 3)):
        value = dice.choice([0, 1, 2, 3, 0xFF, dice.randrange(256)])
        data[dice.randrange(start, min(stop, len(data)))] = value
    return bytes(data)


def assert_tiled(places, data):
    """Each bit is in one field, and each field can be shown."""
    ends = [0, *(placed.field.end for placed in places)]
    assert [placed.field.offset for placed in places] + [8 * len(data)] == ends
    assert all(isinstance(placed.text(data), str) for placed in places)


@pytest.mark.parametrize("name", EXCHANGES)
def test_damaged_traffic_decodes_and_is_checked(name):
    dice, see = random.Random(name), Reassembler().see
    for _ in range(300 // len(EXCHANGES[name])):
        packets = [Packet.seal(damaged(it[:-6], dice, 8, 100)) for it in EXCHANGES[name]]
        ends = Sender(nodes(4)), Receiver()
        for packet in packets:
            assert str(packet)
            assert_tiled(packet.dissect(), packet)
            for _, part, places in message.sections() if (message := see(packet)) else ():
                assert_tiled(places, part)
            for end in ends:
                end.receive(packet.payload)
                assert {len(mad) for mad in iter(end.transmit, None)} <= {256}
        for watcher in WATCHERS:
            for number, finding in watch(watcher(), packets):
                assert finding.offset <= len(packets[number - 1])


def test_any_bare_payload_decodes_and_has_at_most_one_violation():
    dice = random.Random(0)
    payloads = [TWO[:size] for size in range(len(TWO))]
    for payload in payloads + [damaged(TWO, dice, 0, 70) for _ in range(300)]:
        assert str(Command(payload))
        assert_tiled(Command(payload).dissect(), payload)
        assert sum(it.severity == "violation" for it in check_command(payload)) <= 1


def test_the_hardware_capture_has_no_finding_wherever_it_starts(captured):
    for cut in range(len(captured)):
        assert [watch(watcher(), captured[cut:], step=10**9) for watcher in WATCHERS] == [[]] * 3


def test_an_smp_loads_none_of_these_layouts():
    program = (
        "import sys, ibgold.cli.main; from ibgold import *; get = subn_get(NodeInfo); "
        "check_packet(get), get.dissect(), str(get); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    late = {"wire.transport", "mad.rmpp", "mad.records", "srp.layouts"}
    assert {f"ibgold.{name}" for name in late | {"mad.packet"}} & loaded == {"ibgold.mad.packet"}
