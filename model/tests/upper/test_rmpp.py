"""The golden RMPP sender and receiver, against the field case and Linux's behaviour."""

import pytest

from ibgold.check.sa.rmpp import RMPPMonitor
from ibgold.rmpp import Message, Reassembler, Receiver, RMPPStatus, Sender, reassembly, segments
from ibgold.sa import NodeRecord, PathRecord, table
from support.monitors import watch
from support.transfers import NODES, ack, capture, carry, control, data, down, nodes

SECOND = 10**9


def sent(end):
    return list(iter(end.transmit, None))


def numbers(end):
    return [int.from_bytes(mad[28:32]) for mad in sent(end)]


def fed(end, *packets):
    for packet in packets:
        end.receive(packet.payload)
    return end


def ending(end):
    """The type and status of the last MAD that an end sends."""
    mad = sent(end)[-1]
    assert end.status == mad[27]
    return mad[25], mad[27]


def test_two_node_records_go_out_as_264_and_44_and_come_back_as_280_bytes():
    first, last = segments(nodes(2))
    assert first[24:36] == bytes.fromhex("0101fb00 00000001") + (264).to_bytes(4)
    assert last[24:36] == bytes.fromhex("0101fd00 00000002") + (44).to_bytes(4)
    assert first[36:56] == last[36:56] == bytes(8) + b"\0\x0e" + bytes(10)
    message = fed(Receiver(), down(first), down(last)).message
    assert (len(message), message.records()) == (280, NODES[:2])


@pytest.mark.parametrize(
    ("size", "lengths"), [(0, [20]), (1, [132]), (4, [508, 0, 68]), (25, [3080, *[0] * 12, 220])]
)
def test_lengths_are_those_that_linux_sends(size, lengths):
    assert [int.from_bytes(mad[32:36]) for mad in segments(nodes(size))] == lengths


def test_a_vendor_class_has_a_header_of_its_own_size():
    message = bytes([1, 0x30, 1, 2]).ljust(37, b"\0") + b"OUI" + bytes(range(250))
    assert [int.from_bytes(mad[32:36]) for mad in segments(message)] == [258, 38]
    assert carry(message, seed=0)[1].message.data == bytes(range(250))


@pytest.mark.parametrize("size", [*range(13), 24, 25, 26, 99, 333, 1000])
def test_a_table_survives_loss_duplication_and_reordering(size):
    message = nodes(size)
    sender, receiver, tapped = carry(message, seed=size, trouble=0.1, window=1 + size % 23)
    assert sender.status == receiver.status == RMPPStatus.NORMAL
    assert receiver.message == message
    assert receiver.message.records() == NODES[:size]

    packets, reassembler = capture(tapped), Reassembler()
    assert {each for each in map(reassembler.see, packets) if each} == {message}
    assert watch(RMPPMonitor(), packets) == []


def test_the_bad_wire_does_lose_duplicate_and_reorder():
    down_the_wire = [mad for mad, is_down in carry(nodes(99), seed=1, trouble=0.1)[2] if is_down]
    assert len(down_the_wire) > len(set(down_the_wire)) == 56
    assert list(dict.fromkeys(down_the_wire)) != segments(nodes(99))


def test_the_sender_waits_at_each_window_and_ignores_stale_acks():
    sender = Sender(nodes(12))
    assert numbers(sender) == [1]
    assert numbers(fed(sender, ack(1, 4))) == [2, 3, 4]
    assert numbers(fed(sender, ack(3, 3), ack(0, 9), ack(4, 9).edit(tid=5))) == []
    assert numbers(fed(sender, ack(4, 99))) == [5, 6, 7]
    assert (sender.status, fed(sender, ack(7, 99)).status) == (None, RMPPStatus.NORMAL)
    assert sender.deadline is None


def test_the_sender_goes_back_after_two_seconds_and_then_gives_up():
    sender = fed(Sender(nodes(12), retries=2), ack(1, 4))
    assert numbers(sender) == [2, 3, 4]
    fed(sender, ack(2, 4)).advance(2 * SECOND - 1)
    assert numbers(sender) == []
    for retry in 1, 2:
        assert sender.deadline == 2 * SECOND * retry
        sender.advance(sender.deadline)
        assert numbers(sender) == [3, 4]
    sender.advance(sender.deadline)
    assert ending(sender) == (4, 126)


def test_the_sender_probes_a_window_that_stays_shut():
    sender = Sender(nodes(12))
    sent(sender)
    fed(sender, ack(1, 1)).advance(sender.deadline)
    assert numbers(sender) == [1]


@pytest.mark.parametrize(
    ("packet", "status"),
    [
        (ack(1, 0), 122),
        (ack(2, 9), 123),
        (ack(1, 9).edit(rmpp_status=1), 124),
        (ack(1, 9).edit(rmpp_version=2), 125),
        (ack(1, 9).edit(rmpp_type=5), 121),
    ],
)
def test_the_sender_aborts_with_the_status_that_linux_gives(packet, status):
    assert ending(fed(Sender(nodes(4)), packet)) == (4, status)


@pytest.mark.parametrize(("kind", "status"), [(3, 1), (4, 118)])
def test_a_stop_or_abort_silences_the_sender(kind, status):
    sender = fed(Sender(nodes(4)), ack(1, 9))
    sender.receive(control(kind, status))
    assert (sender.status, sent(sender), sender.deadline) == (status, [], None)


def test_the_receiver_acknowledges_where_linux_does():
    one, two, three, four, five = data(8)
    receiver = Receiver(window=2)
    for packet, answer in [
        (two, None),  # nothing starts without segment 1
        (one, ack(1, 3)),
        (four, None),  # beyond the window, so dropped
        (three, None),
        (two, ack(3, 5)),
        (two, ack(3, 5)),
        (five, None),
        (four, ack(5, 5)),
        (five, ack(5, 5)),
    ]:
        assert sent(fed(receiver, packet)) == ([answer.payload] if answer else [])
    assert receiver.message == nodes(8)


def test_the_receiver_aborts_or_stops_with_the_right_status():
    first, last = data(2)
    faulty = first.edit(payload_length=440), last.edit(payload_length=100)
    assert ending(fed(Receiver(), *faulty)) == (4, 119)
    assert ending(fed(Receiver(), first, last.edit(last=0))) == (4, 119)
    assert ending(fed(Receiver(), first, last.edit(first=1))) == (4, 120)
    assert ending(fed(Receiver(limit=223), first)) == (3, 1)
    assert ending(fed(Receiver(limit=223), *data(2, declare_length=False))) == (3, 1)
    assert fed(Receiver(limit=224), first, last).status == RMPPStatus.NORMAL

    receiver = fed(Receiver(), first)
    assert receiver.deadline == 40 * SECOND
    receiver.advance(receiver.deadline)
    assert ending(receiver) == (4, 118)
    assert fed(receiver, last).message is None


def test_reassembly_keeps_transfers_apart_and_takes_a_transaction_id_again():
    others = [packet.edit(dlid=3) for packet in data(3)]
    (first, last), see = data(2), Reassembler().see
    packets = [first, others[1], b"", last, last, others[0], *data(4), *data(4)]
    seen = {at: len(message.records()) for at, it in enumerate(packets) if (message := see(it))}
    assert seen == {3: 2, 5: 3, 8: 4, 11: 4}


def test_the_faulty_table_reassembles_as_linux_would_have_it():
    (first, last), see = data(2), Reassembler().see
    see(first.edit(payload_length=440))
    sections = see(last.edit(payload_length=100)).sections()
    assert [(title, len(part)) for title, part, _ in sections] == [
        ("NodeRecord 1", 112),
        ("NodeRecord 2", 112),
        ("Data", 56),
    ]


@pytest.mark.parametrize("limit", ["MOST_TRANSFERS", "MOST_SEGMENTS"])
def test_reassembly_forgets_the_quietest_transfer(monkeypatch, limit):
    monkeypatch.setattr(reassembly, limit, 2)
    (first, last), see = data(2), Reassembler().see
    for tid in 1, 2, 3:
        see(first.edit(tid=tid))
    assert see(last.edit(tid=3))
    assert not see(last.edit(tid=1))


@pytest.mark.parametrize(
    ("misuse", "error", "words"),
    [
        (lambda: Sender(b"\1\3"), ValueError, "too few"),
        (lambda: Message(bytes([1, 4]) + bytes(254)), ValueError, "does not use RMPP"),
        (lambda: table(NodeRecord, [PathRecord()]), TypeError, "cannot hold a PathRecord"),
        (lambda: Receiver(window=0), ValueError, "at least 1"),
        (lambda: Receiver(now=5).advance(4), ValueError, "cannot go back"),
    ],
)
def test_misuse_is_named(misuse, error, words):
    with pytest.raises(error, match=words):
        misuse()
