"""The golden host's side of rping and udaddy, two programs of rdma-core.

Each is a generator that yields whenever it waits. A `Run` moves only when it is given the time or
a frame, so a recording of those repeats it exactly.
"""

import struct
from typing import NamedTuple

from ibgold.rdma import Faults, QPState, RdmaHost, WorkStatus, ip_service_id

HOST, GUEST = "192.0.2.1", "192.0.2.2"
TIMEOUT = 400_000_000  # ns; the guest's processor is emulated
BUFFER = struct.Struct(">QII")  # what rping tells its peer: an address, an R_Key and a size
SIZE, DATAGRAMS, DATAGRAM_SIZE = 3001, 10, 101
UDADDY_PORT = 7174  # it has no option for another
NEAR_THE_WRAP = 0xFFFFF8


def until(condition, qp):
    while not condition():
        assert qp.state is not QPState.ERROR, qp.error
        yield


def completed(work, qp):
    yield from until(lambda: work.status, qp)
    assert work.status is WorkStatus.SUCCESS, qp.error
    return work


def next_message(qp):
    yield from until(lambda: qp.received, qp)
    return qp.received.popleft()


def rping_server(host, port, count):
    """It reads the client's buffer, and writes that back to another. The client compares."""
    qp = host.create_qp(timeout=TIMEOUT)
    host.listen(qp, ip_service_id(port), receive_psn=NEAR_THE_WRAP)
    for number in range(count):
        address, r_key, size = BUFFER.unpack((yield from next_message(qp)).data)
        read = yield from completed(qp.read(size, address, r_key), qp)
        assert read.data.startswith(b"rdma-ping-%d: " % number)
        qp.send(bytes(BUFFER.size))
        address, r_key, _ = BUFFER.unpack((yield from next_message(qp)).data)
        yield from completed(qp.write(read.data, address, r_key), qp)
        qp.send(bytes(BUFFER.size))
    while qp.state is not QPState.ERROR:
        yield
    assert qp.error == "the peer disconnected"


def rping_client(host, port, count):
    qp, source, sink = host.create_qp(timeout=TIMEOUT), host.register(SIZE), host.register(SIZE)
    host.connect(qp, GUEST, ip_service_id(port), receive_psn=NEAR_THE_WRAP)
    for number in range(count):
        # The server writes back as far as the first zero.
        source.data[:] = bytes((number + at) % 90 + 33 for at in range(SIZE - 1)) + b"\0"
        for region in (source, sink):
            sent = qp.send(BUFFER.pack(region.address, region.r_key, SIZE))
            yield from next_message(qp)
            yield from completed(sent, qp)
        assert sink.data == source.data
    host.disconnect(qp)
    while host.deadline is not None:
        yield


def udaddy_server(host, port, count):
    qp = host.create_qp("UD")
    host.listen(qp, ip_service_id(UDADDY_PORT, "UDP"))
    yield from until(lambda: len(qp.received) == count, qp)
    first = qp.received[0]
    assert (len(first.data), first.immediate, first.source) == (
        DATAGRAM_SIZE,
        first.source_qpn,
        GUEST,
    )
    qp.connect(first.source, first.source_qpn)
    for each in qp.received:
        yield from completed(qp.send(each.data, immediate=qp.qpn), qp)


def udaddy_client(host, port, count):
    qp = host.create_qp("UD", timeout=TIMEOUT)
    host.connect(qp, GUEST, ip_service_id(UDADDY_PORT, "UDP"))
    for number in range(count):
        qp.send(bytes([number]) * DATAGRAM_SIZE, immediate=qp.qpn)
    yield from until(lambda: len(qp.received) == count, qp)
    # The server sends back its one receive buffer: room for a GRH, and then the last datagram.
    assert {it.data[40:] for it in qp.received} == {bytes([count - 1]) * (DATAGRAM_SIZE - 40)}


def refused_client(host, port, count):
    qp = host.create_qp(timeout=TIMEOUT)
    host.connect(qp, GUEST, ip_service_id(port))
    while qp.state is not QPState.ERROR:
        yield
    assert qp.error == "it was rejected, with reason 8 (invalid service ID)"


class Case(NamedTuple):
    program: object
    command: str  # for the guest
    count: int
    faults: dict | None = None


RPING = f"rping -V -S {SIZE} -C {{count}} -p {{port}}"
UDADDY = f"udaddy -S {DATAGRAM_SIZE} -C {{count}}"
LOSSY = {"lose": 0.02}
MOODY = {"duplicate": 0.05, "reorder": 0.02, "nak": 0.05, "rnr": 0.2}
CASES = {
    "rping-client": Case(rping_server, f"{RPING} -c -a {HOST}", 4),
    "rping-server": Case(rping_client, f"{RPING} -s -a {GUEST}", 4),
    "rping-client-lossy": Case(rping_server, f"{RPING} -c -a {HOST}", 30, LOSSY),
    "rping-server-lossy": Case(rping_client, f"{RPING} -s -a {GUEST}", 30, LOSSY),
    "rping-server-naks": Case(rping_client, f"{RPING} -s -a {GUEST}", 10, MOODY),
    "udaddy-client": Case(udaddy_server, f"{UDADDY} -s {HOST}", DATAGRAMS),
    "udaddy-server": Case(udaddy_client, f"{UDADDY} -b {GUEST}", DATAGRAMS),
    "nobody-listens": Case(refused_client, "true", 0),
}


class Run:
    """One case. Each is named for what Linux does in it."""

    def __init__(self, name):
        case, port = CASES[name], 7000 + list(CASES).index(name)
        self.command = case.command.format(count=case.count, port=port)
        self.host = RdmaHost(HOST, faults=Faults(seed=port, **case.faults or {}))
        self.is_done, self._program = False, case.program(self.host, port, case.count)

    def step(self, now, frame=None):
        """Gives the frames that the host then sends."""
        self.host.advance(now)
        if frame:
            self.host.receive(frame)
        frames = []
        while True:
            self.is_done = next(self._program, True) is True
            if not (more := list(iter(self.host.transmit, None))):
                return frames
            frames += more
