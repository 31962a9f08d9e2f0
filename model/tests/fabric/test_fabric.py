"""Real OpenSM against the model, and against models that are slow or wrong on purpose."""

import re

import pytest

from ibgold import (
    BTH,
    LRH,
    BringUpError,
    Device,
    LinkPacket,
    Method,
    Packet,
    PortInfo,
    PortState,
)
from ibgold.capture.files import read_records
from ibgold.fabric import OpenSM
from ibgold.fabric import fabric as fabric_module
from ibgold.fabric.cable import Crossing, Progress, SoftwareCable
from ibgold.rdma import RdmaHost, WorkStatus
from ibgold.sa import PathRecord, get_path

pytestmark = pytest.mark.usefixtures("ib_fabric")  # which skips without the tools

BAD_P_KEY = Packet.build(LRH(dlid=2, slid=1), BTH(p_key=0x8123, dest_qp=5))


@pytest.fixture
def corrupt(monkeypatch):
    """Passes each packet from the endpoint through a function, which may give None to lose it."""

    def install(change):
        class Corrupting(SoftwareCable):
            def carry(self, order):
                progress = super().carry(order)
                changed = [
                    each._replace(data=change(each.data)) if each.from_device else each
                    for each in progress.crossings
                ]
                return progress._replace(crossings=[each for each in changed if each.data])

        monkeypatch.setattr(fabric_module, "SoftwareCable", Corrupting)

    return install


def replies(name, change):
    return lambda data: change(data) if str(data) == f"GetResp({name})" else data


def sent(fabric, method):
    return [each for each in fabric.packets if each.smp and each.smp.method == method]


def test_the_pcap_has_every_packet_and_passes_the_checker(ibgold, tmp_path):
    with fabric_module.Fabric(pcap=tmp_path / "run.pcap") as fabric:
        assert fabric.run("perfquery", fabric.lid, 1).returncode == 0
    records = list(read_records(str(tmp_path / "run.pcap")))
    assert [each.data for each in records if not each.link_packet] == fabric.packets
    assert any(each.link_packet for each in records)
    assert ibgold("check", "--strict", "run.pcap").status == 0


def test_with_no_sm_the_port_stays_in_init(ib_fabric):
    fabric = ib_fabric(sm=None)
    assert "Initialize" in fabric.run("smpquery", "-D", "portinfo", "0,1", 1).stdout
    assert (fabric.lid, sent(fabric, Method.SET)) == (0, [])


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("sminfo", "SMINFO_MASTER"),
        ("saquery NR 2", "ibgold endpoint"),
        ("smpquery -G nodedesc 0x0200000000000001", "ibgold endpoint"),
        ("smpquery -c nodedesc 2 0", "ibgold endpoint"),
        ("ibqueryerrors", "2 nodes checked, 0 bad nodes found"),
        ("ibhosts", "ibgold endpoint"),
    ],
)
def test_the_host_serves_its_own_side(ib_fabric, command, printed):
    assert printed in ib_fabric().run(*command.split()).stdout


def test_a_request_to_nowhere_fails_and_the_fabric_goes_on(ib_fabric):
    fabric = ib_fabric()
    for target in (["9"], ["-D", "0,2"], ["-D", "0,1,1"]):
        assert fabric.run("smpquery", "nodeinfo", *target, seconds=30).returncode != 0
    assert fabric.run("smpquery", "nodeinfo", 2).returncode == 0


def test_the_host_finds_its_default_p_key_anywhere_in_its_table(ib_fabric, saved):
    partitions = saved("Default=0x7fff : ALL=limited, SELF=full ;\nblue=0x10 : ALL=both ;\n")
    fabric = ib_fabric(sm=OpenSM(options=["-W"], partitions=partitions))
    assert fabric.run("perfquery", 2, 1).returncode == 0


def test_three_lost_replies_are_made_good_by_retries(ib_fabric, corrupt):
    losses = [None] * 3
    corrupt(replies("NodeInfo", lambda reply: losses.pop() if losses else reply))
    fabric = ib_fabric()
    asked = [each.smp.tid for each in fabric.packets if str(each) == "Get(NodeInfo)"]
    assert asked == asked[:1] * 4


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("NodeInfo", lambda p: None, "never discovered.*4 times; nothing came back.*ERR 5411"),
        ("NodeInfo", lambda p: p.edit(icrc=p.icrc[::-1]), "the ICRC is wrong.*ERR 5411.*crc.icrc"),
        ("NodeInfo", lambda p: p.edit(tid=7), "TransactionID is not the request's"),
        ("NodeInfo", lambda p: p.edit(local_port_num=0), "SIGSEGV.*LocalPortNum is"),
        ("NodeInfo", lambda p: p.edit(partition_cap=0), "is Active, but .* error.*ERR 0512"),
        ("NodeInfo", lambda p: p.edit(attribute_modifier=5), "never discovered.*ERR 541A"),
        ("P_KeyTable", lambda p: None, r"in .*Init.*Get\(P_KeyTable\) went out 4 times"),
    ],
)
def test_a_failed_bring_up_says_why(ib_fabric, corrupt, name, change, words):
    corrupt(replies(name, change))
    with pytest.raises(BringUpError) as failure:
        ib_fabric()
    assert re.search(words, " ".join(str(failure.value).split()))


def test_a_lid_that_opensm_replaces_is_no_failure(ib_fabric, corrupt, caplog):
    corrupt(replies("PortInfo", lambda p: p if p.attribute(PortInfo).lid else p.edit(lid=0xFFFF)))
    assert ib_fabric().lid == 2
    assert "ERR 0F04" in caplog.text


@pytest.mark.parametrize("is_answered", [True, False])
def test_a_vendors_attribute_that_opensm_does_without_is_no_failure(
    ib_fabric, corrupt, is_answered
):
    corrupt(replies("0xFF90", lambda reply: reply if is_answered else None))
    fabric = ib_fabric(Device(device_id=0x1003))
    assert (fabric.lid, "MLNXExtendedPortInfo" in fabric.sm_log) == (2, True)


def test_an_endpoint_with_no_link_packets_to_show_is_named(ib_fabric, corrupt):
    corrupt(lambda data: None if isinstance(data, LinkPacket) else data)
    with pytest.raises(BringUpError, match="no link packet with Op 0"):
        ib_fabric()


class Retraining(SoftwareCable):
    """After a Set that takes the link down, it is deaf for longer than OpenSM's four tries."""

    DEAF = 10 * 2000 * 8  # ns
    back_at = 0

    def carry(self, order):
        now = self._backend.now()
        if now < self.back_at and order.packets:
            return Progress(now, [Crossing(each, now, False) for each in order.packets])
        for packet in order.packets:
            if str(packet) == "Set(PortInfo)" and packet.attribute(PortInfo).port_state == 1:
                self.back_at = now + self.DEAF
        return super().carry(order)


def test_mads_are_held_while_the_link_retrains(ib_fabric, monkeypatch, saved):
    monkeypatch.setattr(fabric_module, "SoftwareCable", Retraining)
    fabric = ib_fabric(Device(data_vls=4), sm=OpenSM(config=saved("max_op_vls 1\n")))
    assert fabric.now > Retraining.DEAF
    assert (fabric.port_info.port_state, fabric.port_info.operational_vls) == (PortState.ACTIVE, 1)


def test_a_disabled_port_takes_the_hosts_down_too(ib_fabric):
    fabric = ib_fabric()
    fabric.run("ibportstate", "-D", "0,1", 1, "disable")
    assert "State: Down" in fabric.run("ibstat").stdout


def test_a_trap_repress_has_the_whole_tid_of_its_trap(ib_fabric, corrupt):
    tid = 0xABCD_1234_0000_0001
    corrupt(lambda data: data.edit(tid=tid) if str(data) == "Trap(Notice)" else data)
    fabric = ib_fabric()
    fabric.send(BAD_P_KEY)
    assert fabric.until(lambda: sent(fabric, Method.TRAP_REPRESS))
    [repress] = sent(fabric, Method.TRAP_REPRESS)
    assert (repress.smp.tid, repress.payload[224:]) == (tid, bytes(32))


def test_a_trap_repress_ends_the_trap(ib_fabric, saved):
    fabric = ib_fabric(sm=OpenSM(config=saved("subnet_timeout 4\n")))  # 65 us between traps
    fabric.send(BAD_P_KEY)
    assert fabric.until(lambda: sent(fabric, Method.TRAP_REPRESS))
    traps, later = len(sent(fabric, Method.TRAP)), fabric.now + 1_000_000
    assert fabric.until(lambda: fabric.now > later)
    assert len(sent(fabric, Method.TRAP)) == traps


def test_a_violation_after_bring_up_fails_the_command(ibgold, corrupt):
    corrupt(replies("GUIDInfo", lambda reply: Packet(reply + reply.vcrc)))
    run = ibgold("fabric", "--", "sh", "-c", "smpquery guidinfo 2; true")
    assert run.status == 1
    assert "frame.double-vcrc" in run.err


def test_the_users_logic_asks_opensm_for_a_path(ib_fabric):
    fabric = ib_fabric()
    fabric.send_from_user(get_path(1, from_lid=fabric.lid, tid=7)[:-6])
    assert fabric.until(lambda: fabric.delivered)
    reply = Packet.seal(fabric.delivered[0])
    path = reply.attribute(PathRecord)
    assert (reply.mad.tid, reply.mad.status, path.slid, path.dlid) == (7, 0, fabric.lid, 1)
    assert path.sgid & (1 << 64) - 1 == Device().node_guid


def test_the_golden_host_connects_over_the_fabric(ib_fabric):
    """A second golden host plays the user's logic."""
    fabric = ib_fabric()
    user, host = RdmaHost(fabric.lid), fabric.rdma
    region = host.register(8)
    host.listen(host.create_qp(), 5)
    user.connect(qp := user.create_qp(), host.address, 5)
    work = qp.write(b"12345678", region.address, region.r_key)
    for _ in range(3):
        fabric.send_from_user(*(each[:-6] for each in iter(user.transmit, None)))
        while fabric.delivered:
            user.receive(Packet.seal(fabric.delivered.pop(0)))
    assert (work.status, region.data, fabric.findings) == (WorkStatus.SUCCESS, b"12345678", [])
    assert fabric.run("perfquery", fabric.lid, 1).returncode == 0
