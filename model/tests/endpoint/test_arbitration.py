"""The order in which VLs send. Each expected order is worked out from the rules, not recorded.

A weight counts blocks of 64 bytes, and an entry with any weight left may send a whole packet.
High priority yields for one packet once it has sent more than VLHighLimit times 4 KB.
"""

import pytest

from ibgold import Device, LinkPacket
from support.manager import HIGH, LOW, active_port, arbitration, body, credited_port, sent, store

DEVICE = Device(data_vls=4)


def load(port, waiting, blocks=1):
    """Queue a packet of `blocks` blocks for each digit, on that VL."""
    for vl in waiting:
        assert port.send(body(64 * blocks - 8, sl=int(vl))) is None


def order(port):
    return "".join(str(packet.lrh.vl) for packet in sent(port))


# The low table, the blocks in a packet, the packets that wait, and the order in which they leave.
ROUNDS = {
    "equal weights": ([(0, 1), (1, 1), (2, 1)], 1, "000111222", "012012012"),
    "the table's order": ([(2, 1), (0, 1), (1, 1)], 1, "001122", "201201"),
    "3 to 1": ([(0, 3), (1, 1)], 1, "000000111", "000100011"),
    "weight is in blocks": ([(0, 8), (1, 4)], 4, "000011", "001001"),
    "a last block admits a whole packet": ([(0, 5), (1, 1)], 4, "000011", "001001"),
    "the largest weight": ([(0, 255), (1, 1)], 64, "0000011", "0000101"),
    "weight 0 is skipped": ([(0, 0), (1, 1), (0, 2)], 1, "000011", "100100"),
    "an empty VL is skipped": ([(0, 1), (1, 9), (2, 1)], 1, "0022", "0202"),
    "a VL named twice": ([(0, 1), (1, 1), (0, 2), (2, 1)], 1, "0000001122", "0100201002"),
    "VLs that the port lacks": ([(15, 9), (0, 1), (7, 9), (1, 1)], 1, "0011", "0101"),
    "a VL in no entry never sends": ([(0, 1), (1, 0)], 1, "00112", "00"),
    "the eighth entry is the last": ([(0, 0)] * 7 + [(1, 1), (2, 1)], 1, "1122", "11"),
}


@pytest.mark.parametrize("priority", [LOW, HIGH], ids=["low", "high"])
@pytest.mark.parametrize(("table", "blocks", "waiting", "expected"), ROUNDS.values(), ids=ROUNDS)
def test_one_table_is_a_weighted_round_robin(priority, table, blocks, waiting, expected):
    port = active_port(DEVICE)
    store(port, arbitration(), LOW)
    store(port, arbitration(*table), priority)
    load(port, waiting, blocks)
    assert order(port) == expected


@pytest.mark.parametrize(
    ("limit", "blocks", "expected"),
    [
        (0, 1, "303030333"),
        (1, 32, "333033300"),  # 4 KB is not yet more than the limit
        (1, 33, "330330330"),
        (2, 33, "333303300"),
        (254, 64, "3" * 255 + "03300"),
        (255, 64, "3" * 300 + "000"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_vl_high_limit_says_when_low_priority_gets_a_packet_in(limit, blocks, expected):
    port = active_port(DEVICE, vl_high_limit=limit)
    store(port, arbitration((3, 1)), HIGH)
    store(port, arbitration((0, 255)), LOW)
    load(port, sorted(expected), blocks)
    assert order(port) == expected


def test_each_table_keeps_its_place_while_the_other_sends():
    port = active_port(DEVICE, vl_high_limit=0)
    store(port, arbitration((2, 2), (3, 1)), HIGH)
    store(port, arbitration((0, 1), (1, 2)), LOW)
    load(port, "001111222233")
    assert order(port) == "202131202131"


def test_until_a_table_is_set_the_vls_take_turns():
    port = active_port(DEVICE)
    load(port, "33221100", blocks=7)
    assert order(port) == "01230123"


def test_a_vl_that_runs_dry_loses_the_rest_of_its_turn():
    port = active_port(DEVICE)
    store(port, arbitration((0, 3), (1, 2)), LOW)
    load(port, "01")
    assert order(port) == "01"
    load(port, "000011")
    assert order(port) == "100010"


def test_a_vl_that_is_alone_takes_one_whole_turn_after_another():
    port = active_port(DEVICE)
    store(port, arbitration((0, 2), (1, 1)), LOW)
    load(port, "000")
    assert order(port) == "000"
    load(port, "001")
    assert order(port) == "010"


def test_a_new_table_starts_from_its_first_entry():
    port = active_port(DEVICE)
    load(port, "01")
    sent(port)
    store(port, arbitration((0, 1), (1, 1), (2, 1)), LOW)
    load(port, "012")
    assert order(port) == "012"


def test_high_priority_without_credit_stands_aside():
    port = credited_port(DEVICE, vl_high_limit=255)
    store(port, arbitration((3, 9)), HIGH)
    load(port, "33300", blocks=2)
    port.receive(LinkPacket.build(vl=3, fccl=3))
    port.receive(LinkPacket.build(vl=0, fccl=9))
    assert order(port) == "300"
