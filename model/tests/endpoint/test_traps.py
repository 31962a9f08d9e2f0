"""Traps: their bytes, their pace and their end. Then `deadline`, with every timer running."""

import pytest

from ibgold import (
    Drop,
    Endpoint,
    Host,
    LedInfo,
    LinkPacket,
    LocalChange,
    Notice,
    Outcome,
    PortCounters,
    PortState,
    TimeScale,
    check_packet,
    perf_get,
    subn_set,
    trap_repress,
)
from support.manager import (
    KEY,
    MS,
    SECOND,
    UPDATE_PERIOD,
    WATCHDOG,
    active_port,
    change,
    credited_port,
    errors,
    port_in,
    sent,
    sent_until,
    traps_of,
)
from support.specimens import data_packet

CM, DEVICE_MANAGEMENT, VENDOR = 1 << 16, 1 << 19, 1 << 20
GAP = 4096  # ns, at a SubnetTimeout of 0
STRANGER = data_packet(p_key=0x8001)
UD = perf_get(PortCounters, to_lid=2, slid=0x0777, sl=9, src_qp=0xABCDEF)

# Each cause, and its Notice up to the last byte that is not 0.
CAUSES = {
    "144": (
        lambda port: port.set_capabilities(CM),
        "84000001 0090 0002 0000 0000 0002 0000 20410248",
    ),
    "256": (
        lambda port: port.receive(
            subn_set(LedInfo(), 0x0A0B0C0D, to_lid=2, slid=0x777, m_key=~KEY % 2**64)
        ),
        "82000001 0100 0002 0000 0000 0777 0000 02 00 0031 0a0b0c0d eeddccbbaa998877",
    ),
    "257": (
        lambda port: port.receive(UD.edit(p_key=0x8123, dest_qp=0x123456)),
        "82000001 0101 0002 0000 0000 0777 0002 00008123 90abcdef 00123456",
    ),
    "257 with no DETH": (
        lambda port: port.receive(data_packet(b"not a DETH", p_key=0x8123, dlid=0xC001)),
        "82000001 0101 0002 0000 0000 0001 c001 00008123 00000000 00000005",
    ),
    "257 with no room for its DETH": (
        lambda port: port.receive(data_packet(b"1234", p_key=0x8123, opcode=0x64)),
        "82000001 0101 0002 0000 0000 0001 0002 00008123 00000000 00000005",
    ),
    "257 with a DETH and no payload": (
        lambda port: port.receive(data_packet(b"Q_Ky\0abc", p_key=0x8123, opcode=0x64)),
        "82000001 0101 0002 0000 0000 0001 0002 00008123 00616263 00000005",
    ),
    "258": (
        lambda port: port.receive(UD.edit(q_key=0xDEADBEEF)),
        "82000001 0102 0002 0000 0000 0777 0002 deadbeef 90abcdef 00000001",
    ),
}


def trapped(port):
    port.receive(STRANGER)
    [trap] = traps_of(sent(port))
    return trap


def numbers(log):
    return [packet.attribute(Notice).trap_number for _, packet in log]


@pytest.mark.parametrize(("cause", "notice"), CAUSES.values(), ids=CAUSES)
def test_a_trap_tells_the_master_sm_its_cause(cause, notice):
    port = active_port(m_key=KEY, master_sm_lid=0x0345, master_sm_sl=6)
    cause(port)
    [trap] = sent(port)
    assert trap[:8].hex(" ", 2) == "f062 0345 0048 0002"
    assert trap[28:36].hex(" ", 4) == "01010105 00000000"
    assert trap[44:92] == b"\0\2".ljust(48, b"\0"), "Notice, with no modifier and no M_Key"
    assert trap[92:284] == bytes.fromhex(notice).ljust(192, b"\0")
    assert (trap.bth.dest_qp, check_packet(trap)) == (0, [])
    assert trap.smp.tid != 0


@pytest.mark.parametrize("cause", [cause for cause, _ in CAUSES.values()], ids=CAUSES)
def test_nothing_that_happens_before_active_is_trapped(cause):
    port = port_in(PortState.ARMED, settings={"m_key": KEY}, flow_control=True)
    cause(port)
    assert traps_of(sent(port)) == []
    port.receive(LinkPacket.build())
    assert change(port, port_state=PortState.ACTIVE)[0] == 0
    assert traps_of(sent(port)) == []


def test_a_port_that_knows_no_sm_sends_no_trap():
    port = Endpoint()
    for state in (PortState.ARMED, PortState.ACTIVE):
        change(port, lid=2, port_state=state)
    assert port.receive(STRANGER).drop == Drop.P_KEY
    assert (port.port_info.port_state, sent(port)) == (PortState.ACTIVE, [])


@pytest.mark.parametrize(
    ("timeout", "scale", "gap"),
    [
        (0, 1, GAP),
        (18, 1, 1_073_741_824),
        (31, 1, GAP << 31),
        (18, 1024, 1 << 20),
        (0, 10**6, 4096),
    ],
)
def test_a_trap_is_sent_again_unchanged_at_each_subnet_timeout(timeout, scale, gap):
    scales = TimeScale(management=scale, training=7)
    port = port_in(PortState.ACTIVE, settings={"subnet_timeout": timeout}, time_scale=scales)
    port.advance(50)
    trap = trapped(port)
    port.advance(50 + gap - 1)
    port.receive(STRANGER.edit(p_key=0x8002))
    assert sent(port) == []
    assert sent_until(port, 50 + 3 * gap) == [(50 + n * gap, trap) for n in (1, 2, 3)]
    assert errors(port) == {"p_key_violations": 2}


def test_trap_repress_ends_the_resends_and_gets_no_answer():
    port = active_port(m_key=KEY)
    trap = trapped(port)
    port.receive(STRANGER)
    assert port.receive(trap_repress(trap, m_key=KEY)) == Outcome()
    assert (port.deadline, sent_until(port, SECOND)) == (None, [])


@pytest.mark.parametrize(
    "fault",
    [
        {"tid": 1},
        {"tid": 1 << 32 | 0x10001},
        {"attribute_id": 0x15},
        {"class_version": 2},
        {"m_key": 0},
    ],
    ids=str,
)
def test_a_trap_repress_that_does_not_fit_ends_nothing(fault):
    port = active_port(m_key=KEY)
    trap = trapped(port)
    assert port.receive(trap_repress(trap, **{"m_key": KEY} | fault)).reply is None
    assert sent_until(port, GAP) == [(GAP, trap)]


def test_the_next_trap_has_a_new_tid_and_keeps_the_gap():
    port = active_port()
    first = trapped(port)
    port.receive(trap_repress(first))
    port.receive(STRANGER)
    port.receive(trap_repress(first))
    [(at, second)] = sent_until(port, GAP)
    assert at == GAP
    assert second.smp.tid != first.smp.tid


def test_a_resend_goes_to_a_new_master():
    port = active_port()
    trap = trapped(port)
    change(port, master_sm_lid=9)
    assert sent_until(port, GAP) == [(GAP, trap.edit(dlid=9))]


def test_leaving_active_forgets_the_trap_and_the_change_behind_it():
    port = active_port()
    trap = trapped(port)
    port.set_capabilities(CM)
    for state in (PortState.DOWN, PortState.ARMED, PortState.ACTIVE):
        change(port, port_state=state)
    port.receive(trap_repress(trap))
    assert sent_until(port, MS) == []


def test_changes_of_capabilities_wait_their_turn_and_make_one_trap():
    port = active_port()
    own, trap = port.port_info.capability_mask, trapped(port)
    port.set_capabilities(CM)
    port.set_capabilities(CM | VENDOR)
    assert numbers(sent_until(port, GAP)) == [257]
    port.receive(trap_repress(trap))
    [(_, trap)] = sent_until(port, 2 * GAP)
    assert trap.attribute(LocalChange).capability_mask == own | CM | VENDOR
    port.receive(trap_repress(trap))
    assert sent_until(port, MS) == []


def test_the_user_claims_only_its_own_agents_and_only_a_change_is_trapped():
    port = active_port()
    own, users = port.port_info.capability_mask, CM | DEVICE_MANAGEMENT | VENDOR
    port.set_capabilities(0xFFFF_FFFF ^ users)
    assert (port.port_info.capability_mask, sent(port)) == (own, [])
    port.set_capabilities(0xFFFF_FFFF)
    assert (port.port_info.capability_mask, len(sent(port))) == (own | users, 1)
    port.set_capabilities(0)
    assert port.port_info.capability_mask == own


@pytest.mark.parametrize(
    ("suppression", "packet", "traps"),
    [
        (0, STRANGER.edit(dlid=0xC000), [257]),
        (1, STRANGER.edit(dlid=0xC000), []),
        (1, STRANGER, [257]),
        (1, UD.edit(dlid=0xC000, q_key=1), [258]),
    ],
)
def test_suppression_silences_only_multicast_p_key_traps_and_still_counts(
    suppression, packet, traps
):
    port = active_port(multicast_p_key_trap_suppression_enabled=suppression)
    port.receive(packet)
    assert numbers(sent_until(port, 0)) == traps
    assert sum(errors(port).values()) == 1


def test_bring_up_keeps_a_trap_that_was_waiting(active):
    active.receive(STRANGER)
    assert len(traps_of(Host().bring_up(active))) == 1


def _first_trap(port):
    port.advance(MS)
    port.receive(STRANGER)


def _trap_long_after_the_last(port):
    port.receive(trap_repress(trapped(port)))
    _first_trap(port)


def _trap_held_up_by_a_retrain(port):
    trapped(port)
    port.set_link(False)
    assert sent_until(port, MS) == []
    port.set_link(True)


@pytest.mark.parametrize(
    "history", [_first_trap, _trap_long_after_the_last, _trap_held_up_by_a_retrain]
)
def test_the_deadline_of_an_overdue_trap_is_now(history):
    port = active_port()
    history(port)
    assert [at for at, _ in sent_until(port, MS + GAP)] == [MS, MS + GAP]


def test_a_loop_on_the_deadline_wakes_for_each_timer_and_for_nothing_else():
    settings = {
        "m_key": KEY,
        "m_key_protect_bits": 1,
        "m_key_lease_period": 2,
        "subnet_timeout": 17,
    }
    scales = TimeScale(management=1000, training=10)
    port = port_in(PortState.ACTIVE, settings=settings, flow_control=True, time_scale=scales)
    port.advance(7)
    port.receive(subn_set(LedInfo()))
    woken = {}
    while (now := port.deadline) < 2.1 * MS:
        assert now not in woken
        port.advance(now)
        woken[now] = len(sent(port)), port.retrains, port.port_info.m_key_protect_bits
    traps = dict.fromkeys(range(7, 2_100_000, (GAP << 17) // 1000), 1)
    updates = dict.fromkeys(range(UPDATE_PERIOD, 2_100_000, UPDATE_PERIOD), 2)
    lease = 7 + 2 * MS
    packets = traps | updates | {WATCHDOG: 0, lease: 0}
    assert woken == {at: (n, at >= WATCHDOG, at < lease) for at, n in packets.items()}


def test_time_cannot_go_back():
    port = credited_port()
    port.advance(10)
    with pytest.raises(ValueError, match="from 10 ns to 9"):
        port.advance(9)
