"""The golden host as a program uses it: what completes, what fails, and what it refuses."""

import pytest

from ibgold import Packet
from ibgold.rdma import Faults, QPState, RdmaHost, WorkStatus, ip_service_id
from support.network import Network

SERVICE = ip_service_id(7471)


@pytest.fixture(params=["infiniband", "roce"])
def net(request):
    return Network(request.param)


@pytest.mark.parametrize(
    ("offset", "key", "access", "words"),
    [
        (0, 1, ["write"], "no region has the R_Key"),
        (57, 0, ["write"], "reach outside"),
        (-1, 0, ["write"], "reach outside"),
        (0, 0, ["read"], "allows no write"),
    ],
)
def test_a_region_is_protected(net, offset, key, access, words):
    (a, b), region = net.pair(), net.b.register(64, access=access)
    works = [a.write(b"12345678", region.address + offset, region.r_key ^ key), a.send(b"")]
    net.run()
    assert [each.status.name for each in works] == ["REM_ACCESS_ERR", "WR_FLUSH_ERR"]
    assert (a.state, b.state, words in b.error) == (QPState.ERROR, QPState.ERROR, True)
    assert not any(region.data)
    assert a.send(b"").status is WorkStatus.WR_FLUSH_ERR


def test_an_unaligned_atomic_and_too_long_a_send_are_invalid(net):
    region = net.b.register(64)
    works = [
        net.pair()[0].fetch_add(1, region.address + 4, region.r_key),
        net.pair(receive_size=8)[0].send(bytes(9)),
        net.pair(receive_size=8)[0].send(bytes(8)),
    ]
    net.run()
    assert [each.status.name for each in works] == ["REM_INV_REQ_ERR"] * 2 + ["SUCCESS"]


def test_it_gives_up_after_its_retries(net):
    a, _ = net.pair(retries=2, timeout=50_000)
    a.send(b"first")
    net.run()
    net.change, work, start = lambda data: None, a.send(b"second"), net.now
    net.run()
    assert (work.status, (net.now - start) // 50_000) == (WorkStatus.RETRY_EXC_ERR, 3)


def test_a_send_waits_for_a_receive_buffer(net):
    a, b = net.pair(receive_buffers=0, rnr_timer=14)  # 1.28 ms
    work = a.send(b"data", immediate=7)
    net.run(lambda: net.now > 1_000_000)
    assert (work.status, len(net.records)) == (None, 2)
    b.post_receive()
    net.run()
    assert (work.status, [*b.received]) == (
        WorkStatus.SUCCESS,
        [(b"data", 7, net.a.address, a.qpn)],
    )
    assert b.settings.receive_buffers == 0
    work = net.pair(receive_buffers=0, rnr_retries=3)[0].send(b"")
    net.run()
    assert work.status is WorkStatus.RNR_RETRY_EXC_ERR


def test_the_window_and_the_reads_in_flight_are_limited():
    net = Network()
    a, _ = net.pair(window=5, mtu=256)
    a.send(bytes(4096))
    packets = [Packet(each) for each in iter(net.a.transmit, None)]
    assert [each.bth.ack_req for each in packets] == [0, 0, 0, 0, 1]
    a, _ = net.pair(reads=2)
    for _ in range(3):
        a.read(0, 0, 0)
    assert len(list(iter(net.a.transmit, None))) == 2


def test_uc_loses_only_the_message_that_lacks_a_packet(net):
    (a, b), sent = net.pair("UC", mtu=256), []
    net.change = lambda data: None if len(data) > 256 and len(sent.append(0) or sent) == 2 else data
    for fill in b"abc":
        a.send(bytes([fill]) * 600)
    net.run()
    assert [each.data for each in b.received] == [b"b" * 600, b"c" * 600]


def test_ud_needs_the_q_key(net):
    receiver = net.b.create_qp("UD", q_key=5)
    for q_key in (5, 6):
        sender = net.a.create_qp("UD", q_key=q_key)
        sender.connect(net.b.address, receiver.qpn)
        sender.send(bytes([q_key]))
    net.run()
    assert [each.data for each in receiver.received] == [b"\5"]
    assert "its Q_Key is 0x00000006" in net.b.drops[0]


@pytest.mark.parametrize("lost", range(6))
def test_the_cm_survives_the_loss_of_any_message(net, lost):
    a, b, count = net.a.create_qp(mtu=512), net.b.create_qp(), iter(range(1000))
    net.change = lambda data: None if len(data) > 256 and next(count) == lost else data
    net.b.listen(b, SERVICE, private_data=b"welcome")
    net.a.connect(a, net.b.address, SERVICE, private_data=b"hello")
    works = [a.send(b"ping"), b.send(b"pong")]
    net.run()
    assert [each.status for each in works] == [WorkStatus.SUCCESS] * 2
    assert (a.private_data[:8], b.private_data[:6], b.settings.mtu) == (
        b"welcome\0",
        b"hello\0",
        512,
    )
    net.a.disconnect(a)
    net.run()
    assert (b.error, net.a.deadline) == ("the peer disconnected", None)


@pytest.mark.parametrize(
    ("service", "service_id", "words"),
    [("RC", 5, "reason 8"), ("UC", SERVICE, "reason 9"), ("UD", SERVICE, "status 1")],
)
def test_the_cm_rejects_what_nobody_listens_for(net, service, service_id, words):
    net.b.listen(net.b.create_qp(), SERVICE)
    net.a.connect(a := net.a.create_qp(service), net.b.address, service_id)
    net.run()
    assert words in a.error


def test_the_cm_gives_up(net):
    net.change = lambda data: None
    net.a.connect(a := net.a.create_qp(), net.b.address, SERVICE)
    net.run()
    assert a.error == "its REQ was sent 16 times, with no answer"


def test_any_damage_is_dropped_with_its_reason(net):
    a, b = net.pair()
    a.send(b"first")
    net.run()
    a.send(b"second")
    data = net.a.transmit()
    # Nothing covers the Ethernet source, the UDP checksum or what a router may change.
    free = {*range(6, 14), 40, 41, 46} if isinstance(net.a.address, str) else set()
    for at in sorted(set(range(len(data))) - free):
        net.b.receive(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        net.b.receive(data[:at])
    assert len(b.received) == 1
    assert all(each.startswith("The host dropped") for each in net.b.drops)


def test_the_same_seed_gives_the_same_faults():
    def run(seed):
        net = Network()
        net.b.faults = Faults(seed=seed, lose=0.1, duplicate=0.1, nak=0.1)
        net.pair(mtu=256)[0].send(bytes(9000))
        return [each.data for each in net.run().records]

    assert run(1) == run(1) != run(2)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda host: RdmaHost(0), "a LID must be"),
        (lambda host: RdmaHost("192.0.2"), "4 octets"),
        (lambda host: RdmaHost("192.0.2.1", mac="02:00"), "not a MAC address"),
        (lambda host: host.create_qp("RD"), "service must be"),
        (lambda host: host.create_qp(mtu=1500), "mtu must be"),
        (lambda host: host.create_qp(retries=8), "from 0 to 7"),
        (lambda host: host.create_qp(qpn=1), "a QP number must be"),
        (lambda host: [host.create_qp(qpn=5) for _ in "ab"], "in use"),
        (lambda host: host.create_qp().connect("192.0.2.1", 5), "LID 1 cannot reach"),
        (lambda host: host.create_qp().connect(2, 5, send_psn=1 << 24), "24 bits"),
        (lambda host: host.create_qp("UC").read(4, 0, 0), "UC has no Read"),
        (lambda host: host.create_qp("UD").send(bytes(1025)), "0 to 1024 bytes"),
        (lambda host: host.create_qp().write(b"", 0, 1 << 32), "R_Key is 32 bits"),
        (lambda host: host.register(8, access=["exec"]), "not 'exec'"),
        (lambda host: host.disconnect(host.create_qp()), "has not connected"),
        (lambda host: host.connect(host.create_qp(), 2, 5, private_data=bytes(93)), "92 bytes"),
        (lambda host: Faults(lose=2), "probability"),
        (lambda host: host.advance(-1), "cannot go back"),
    ],
)
def test_a_wrong_argument_is_refused_at_once(call, words):
    with pytest.raises(ValueError, match=words):
        call(RdmaHost())
