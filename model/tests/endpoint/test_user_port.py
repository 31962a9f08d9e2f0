"""The user's side of an endpoint: `send`, `deliver`, and the way from an SL to a VL."""

import pytest

from ibgold import (
    GRH,
    Device,
    Drop,
    Endpoint,
    Outcome,
    Packet,
    Refusal,
    SLtoVLMappingTable,
    check_packet,
)
from support.manager import active_port, body, errors, sent, store
from support.specimens import data_body, data_packet, flipped, sealed

MTUS = {1: 256, 2: 512, 3: 1024, 4: 2048, 5: 4096}
LONGEST_HEADERS = 120


@pytest.mark.parametrize("grh", [False, True])
@pytest.mark.parametrize("size", [0, 1, 2, 3, 2048])
def test_the_port_sets_the_vl_and_adds_both_crcs(grh, size):
    port, given = active_port(), data_body(grh=grh, payload=bytes(size))  # it says VL2 and SL3
    store(port, SLtoVLMappingTable(vls=(0, 0, 0, 1)))
    assert port.send(given) is None
    [packet] = sent(port)
    assert packet == sealed(b"\x10" + given[1:])
    assert check_packet(packet) == []


def test_each_sl_goes_on_the_vl_that_the_table_gives():
    port, vls = active_port(Device(data_vls=8)), (3, 1, 4, 1, 5, 7, 2, 6, 5, 3, 5, 0, 7, 7, 0, 2)
    store(port, SLtoVLMappingTable(vls=vls))
    for sl in range(16):
        port.send(body(sl=sl))
    assert {each.lrh.sl: each.lrh.vl for each in sent(port)} == dict(enumerate(vls))


def test_until_a_table_is_set_every_sl_is_on_vl0(active):
    for sl in range(16):
        active.send(body(sl=sl, vl=1))
    assert [(each.lrh.sl, each.lrh.vl) for each in sent(active)] == [(sl, 0) for sl in range(16)]


# For a port with 2 of its 4 VLs operational, and a NeighborMTU of 256.
REFUSED = {
    Refusal.LENGTH: {
        "empty": b"",
        "half an LRH": body()[:4],
        "with an ICRC": Packet.seal(body())[:-2],
        "with both CRCs": Packet.seal(body()),
        "without its pad": data_packet(b"x")[:-9],
        "no room for a BTH": body(20, pkt_len=5)[:16],
        "no room for a GRH": body(56, lnh=3),
        "ahead of the VL": body(sl=2) + bytes(4),
    },
    Refusal.RAW: {"Ethertype": body(lnh=0), "IPv6": body(lnh=1)},
    Refusal.VL: {
        "not operational": body(sl=2),
        "beyond VLCap": body(sl=4),
        "VL15": body(sl=15),
        "ahead of the MTU": body(1000, sl=2),
    },
    Refusal.MTU: {"by a word": body(256 + LONGEST_HEADERS + 4)},
}


@pytest.mark.parametrize(
    ("given", "refusal"),
    [
        pytest.param(given, refusal, id=f"{refusal.name}: {title}")
        for refusal, cases in REFUSED.items()
        for title, given in cases.items()
    ],
)
def test_a_refusal_gives_its_reason_and_is_counted(given, refusal):
    port = active_port(Device(data_vls=4), operational_vls=2, neighbor_mtu=1)
    assert port.send(given) == refusal
    assert (sent(port), errors(port)) == ([], {"xmit_discards": 1})


def test_the_one_other_refusal_is_that_of_a_port_that_is_not_active():
    port = Endpoint()
    assert {port.send(body())} == set(Refusal) - set(REFUSED) == {Refusal.NOT_ACTIVE}
    assert errors(port) == {"xmit_discards": 1}


@pytest.mark.parametrize(("code", "mtu"), MTUS.items())
def test_neighbor_mtu_bounds_what_leaves_but_not_what_arrives(code, mtu):
    port, most = active_port(neighbor_mtu=code), mtu + LONGEST_HEADERS
    assert [port.send(body(size)) for size in (most, most + 4)] == [None, Refusal.MTU]
    assert port.receive(data_packet(bytes(4096))) == Outcome()


@pytest.mark.parametrize(("code", "mtu"), MTUS.items())
def test_mtu_cap_bounds_what_arrives(code, mtu):
    port, most = active_port(Device(mtu=mtu)), mtu + LONGEST_HEADERS - 20
    drops = [port.receive(data_packet(bytes(size))).drop for size in (most, most + 4)]
    assert (port.port_info.mtu_cap, drops) == (code, [None, Drop.LENGTH])


def test_the_user_gets_each_good_packet_in_order_from_lrh_to_pad():
    port = active_port()
    good = [data_packet(b"x", vl=1), data_packet(b"yz", grh=GRH()), data_packet(b"", vl=1)]
    for packet in good:
        port.receive(flipped(packet, 9))
        port.receive(packet.edit(p_key=0x8001))
        assert port.receive(packet, bad=True) == Outcome(drop=Drop.BAD_END)
        port.receive(packet)
    assert list(iter(port.deliver, None)) == [packet[:-6] for packet in good]


@pytest.mark.parametrize(
    ("lmc", "unicast"), [(0, [0x180]), (2, [0x180, 0x183]), (7, [0x180, 0x183, 0x184, 0x1FF])]
)
def test_data_is_taken_for_each_lid_of_the_port_and_any_multicast_lid(lmc, unicast):
    port = active_port(lid=0x180, lmc=lmc)
    for dlid in (0x17F, 0x180, 0x183, 0x184, 0x1FF, 0x200, 0xBFFF, 0xC000, 0xFFFE, 0xFFFF):
        port.receive(data_packet(dlid=dlid, grh=GRH()))
    taken = [int.from_bytes(each[2:4]) for each in iter(port.deliver, None)]
    assert taken == [*unicast, 0xC000, 0xFFFE]


@pytest.mark.parametrize(("code", "count"), [(1, 1), (2, 2), (3, 4), (4, 8)])
def test_only_operational_vls_carry_data_either_way(code, count):
    port, vls = active_port(Device(data_vls=8), operational_vls=code), range(15)
    assert [vl for vl in vls if not port.receive(data_packet(vl=vl)).drop] == [*range(count)]
    assert [vl for vl in vls if not port.send(body(sl=vl))] == [*range(count)]
