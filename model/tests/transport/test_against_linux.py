"""The golden host against recordings of Linux 6.1's Soft-RoCE."""

import pytest

from ibgold.capture.files import read_records
from ibgold.rdma import RdmaHost, WorkStatus
from ibgold.rdma.packet import TransportPacket
from ibgold.wire import roce
from ibgold.wire.transport import AtomicAckETH, AtomicETH
from support import recordings
from support.linux_peers import CASES, Run
from support.monitors import cut_anywhere
from support.network import serious
from support.specimens import DATA

BETWEEN_GUESTS = sorted((DATA / "rxe").glob("*.pcap"))


@pytest.mark.parametrize("name", CASES)
def test_the_host_still_sends_what_linux_accepted(name):
    """After a change that is meant, `make interop RECORD=1` renews the recordings."""
    run, frames = Run(name), list(recordings.frames_in(recordings.FOLDER / f"{name}.pcap.gz"))
    own = run.host.link.mac.to_bytes(6)
    replayed = [(10**9, each) for each in run.step(10**9)]
    while len(replayed) < len(frames):
        now, frame = frames[len(replayed)]
        arrived = [] if frame[6:12] == own else [frame]
        step = [*arrived, *run.step(now, *arrived)]
        assert step, f"frame {len(replayed) + 1} is missing"
        replayed += [(now, each) for each in step]
    assert replayed == frames
    assert run.is_done


@pytest.mark.parametrize("name", CASES)
def test_the_monitor_finds_no_fault_in_those_runs(name):
    records = list(read_records(str(recordings.FOLDER / f"{name}.pcap.gz")))
    assert serious(records) == ([(4, "cm.rejected", "warning")] if name == "nobody-listens" else [])


@pytest.mark.parametrize("path", BETWEEN_GUESTS, ids=lambda path: path.stem)
def test_two_linux_hosts_give_no_violation_from_any_packet_on(path):
    records = list(read_records(str(path)))
    assert cut_anywhere(records) == []
    assert cut_anywhere(records[::2]) == []
    assert len(serious(records)) == (path.stem == "cm-reject")


def packets_of(name):
    """Each with its frame, by the last byte of its sender's address."""
    by_sender = {1: [], 2: []}
    for record in read_records(str(DATA / "rxe" / name)):
        parts = roce.locate(frame := record.data)
        packet = TransportPacket.unpack(0, frame[parts.bth : parts.icrc])
        by_sender[roce.addresses(frame, parts)[0] & 0xFF].append((packet, frame))
    return by_sender


def sent_by(host):
    """From the BTH to the pad."""
    frames = iter(host.transmit, None)
    return [it[parts.bth : parts.icrc] for it in frames if (parts := roce.locate(it))]


def host_like(frame, side):
    """One that takes the place of the frame's sender (0) or its receiver (1)."""
    host = RdmaHost(f"192.0.2.{frame[29 + 4 * side]}", mac=frame[6 - 6 * side :][:6].hex(":"))
    host.link.neighbours = {roce.addresses(frame, roce.locate(frame))[1 - side]: 1}
    return host


def test_atomics_are_byte_for_byte_those_of_linux():
    responses, requests = packets_of("atomic.pcap").values()
    (first, frame), answer = requests[0], responses[0][0]
    word = first.header(AtomicETH)
    client, server = host_like(frame, 0), host_like(frame, 1)
    asking = client.create_qp(qpn=answer.bth.dest_qp, reads=1)
    asking.connect(server.address, first.bth.dest_qp, send_psn=first.bth.psn)
    server.create_qp(qpn=first.bth.dest_qp).connect(
        client.address, asking.qpn, receive_psn=first.bth.psn
    )
    start = answer.header(AtomicAckETH).orig_rem_dt.to_bytes(8, "little")
    server.register(start, address=word.va, r_key=word.r_key)
    for (request, request_frame), (response, response_frame) in zip(
        requests, responses, strict=True
    ):
        work = asking.fetch_add(request.header(AtomicETH).swap_dt, word.va, word.r_key)
        assert sent_by(client) == [request.pack()]
        server.receive(request_frame)
        assert sent_by(server) == [response.pack()]
        client.receive(response_frame)
        assert work.status is WorkStatus.SUCCESS


def test_uc_is_byte_for_byte_that_of_linux():
    packets, frames = zip(*packets_of("uc-pingpong.pcap")[2], strict=True)
    first = packets[0].bth
    client, server = host_like(frames[0], 0), host_like(frames[0], 1)
    sender, receiver = client.create_qp("UC"), server.create_qp("UC", qpn=first.dest_qp)
    sender.connect(server.address, first.dest_qp, send_psn=first.psn)
    receiver.connect(client.address, sender.qpn, receive_psn=first.psn)
    for frame in frames:
        server.receive(frame)
    for message in receiver.received:
        sender.send(message.data)
    assert [len(each.data) for each in receiver.received] == [2501] * 4
    assert sent_by(client) == [each.pack() for each in packets]
