"""Each guard of [adapter] refuses. The port is a stand-in, so libibumad is not even loaded."""

import json
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from ibgold import (
    Device,
    Endpoint,
    Host,
    Method,
    NodeInfo,
    PortInfo,
    read_packets,
    subn_set,
)
from ibgold.dut.backends.adapter import backend, guards
from ibgold.errors import InputError
from ibgold.mad.attributes import (
    SM_INFO,
    Capability,
    LedInfo,
    NodeType,
    PhysicalState,
    PKeyTable,
    VLArbitrationTable,
)
from ibgold.mad.requests import smp_packet
from support.board import write_board

SETS = "--allow-sets"
KEY = 0x1122_3344_5566_7788
SAVED = Path("ibgold-saved-0200000000000001.json")


class StandIn:
    """A cable between two models. `alter` may change or drop a reply of the board."""

    def __init__(self):
        self.local, self.board = Endpoint(Device(node_guid=0x99)), Endpoint()
        Host().bring_up(self.board)
        self.sent, self.alter = [], lambda request, reply: reply

    def exchange(self, request, dlid, seconds):
        is_local = request.hop_count == 0
        packet = smp_packet(request.replace(hop_pointer=request.hop_count))
        reply = (self.local if is_local else self.board).receive(packet).reply
        if not is_local:
            self.sent.append(packet)
            reply = self.alter(packet, reply)
        return reply and reply.payload

    def close(self):
        pass

    @property
    def sets(self):
        return [each for each in self.sent if each.smp.method == Method.SET]

    @property
    def settings(self):
        port = self.board.link_port
        tables = [
            VLArbitrationTable(entries=it.entries) for it in (port.arbiter.low, port.arbiter.high)
        ]
        return port.info, port.sl_to_vl, port.led, [*port.p_keys], [*port.guids], tables

    def set_port(self, **fields):
        port = self.board.port_info.replace(port_state=0, port_physical_state=0)
        self.board.respond(subn_set(port.replace(**fields), m_key=port.m_key))


@pytest.fixture
def cable(monkeypatch):
    monkeypatch.setattr(backend, "UmadPort", lambda name, port: stand_in)
    return (stand_in := StandIn())


@pytest.fixture
def verify(ibgold, cable):
    return lambda *options, **keys: ibgold("verify", write_board(".", **keys), "--json", *options)


def having(run, result):
    return {each["name"]: each["reason"] for each in run.json["tests"] if each["result"] == result}


def test_by_default_only_gets_are_sent(verify, cable):
    run = verify()
    assert (run.status, {each.smp.method for each in cable.sent}) == (0, {Method.GET})
    assert "every_attribute_can_be_read_twice" in having(run, "pass")
    assert "--allow-sets" in having(run, "not-run")["port_info_reads_back"]
    assert {"crc.icrc", "smp.transport"} < set(run.json["not_checked"][0]["rules"])
    assert run.json["bring_up"] is None


def test_no_set_harms_the_link_or_gives_a_key_without_a_short_lease(verify, cable):
    def is_saved_first(request, reply):
        if request.smp.method == Method.SET:
            keys = [int(each, 16) for each in json.loads(SAVED.read_text())["m_keys"]]
            assert cable.board.port_info.m_key in (0, *keys)
            assert SAVED.stat().st_mode & 0o077 == 0
        return reply

    before, cable.alter = cable.settings, is_saved_first
    run = verify(SETS, "--strict", "--seeds=5")
    assert (run.status, cable.settings, SAVED.exists()) == (0, before, False)
    wanted = [
        each.attribute(PortInfo) for each in cable.sets if each.smp.attribute_id == PortInfo.ID
    ]
    assert {(each.port_state, each.port_physical_state) for each in wanted} == {(0, 0)}
    assert {each.m_key_lease_period for each in wanted if each.m_key} == {60}
    assert NodeInfo.ID not in {each.smp.attribute_id for each in cable.sets}
    recorded = [
        it for it in read_packets("ibgold-results/adapter.pcap") if it.smp.method == Method.SET
    ]
    assert [each.smp.data for each in recorded] == [each.smp.data for each in cable.sets]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"node_guid": 7}, "has NodeGUID 0x0000000000000007, and device.node_guid is 0x02000"),
        ({"node_type": NodeType.SWITCH}, "is a switch"),
        ({"status": 0x1C}, "refuses Get(NodeInfo)"),
        (None, "no reply to Get(NodeInfo) came from route 0,1"),
    ],
)
def test_another_node_gets_nothing_but_get_node_info(verify, cable, fields, message):
    cable.alter = lambda request, reply: fields and reply.edit(**fields)
    run = verify(SETS)
    assert (run.status, message in run.err, run.err.count("\n")) == (2, True, 1), run.err
    assert [str(each) for each in cable.sent] == ["Get(NodeInfo)"]


def test_a_cable_that_moves_ends_the_run_and_the_new_node_gets_no_set(verify, cable):
    def move(request, reply):
        if cable.sets and not moved:
            moved.append(len(cable.sets))
            cable.board = Endpoint(Device(node_guid=7))
        return reply

    moved, cable.alter = [], move
    run = verify(SETS, "--test=led_info_reads_back")
    assert (run.status, "has NodeGUID 0x0000000000000007" in run.err) == (2, True)
    assert SAVED.exists()
    assert PortInfo.ID not in [each.smp.attribute_id for each in cable.sets[moved[0] :]]


@pytest.mark.parametrize(
    ("level", "m_key", "message"),
    [
        (0, 0, "has an M_Key that adapter.m_key does not give"),
        (1, 0, "has an M_Key that adapter.m_key does not give"),
        (1, KEY + 1, "has an M_Key that adapter.m_key does not give"),
        (2, 0, "that adapter.m_key is right"),
    ],
)
def test_an_m_key_that_the_file_does_not_give_bars_sets(verify, cable, level, m_key, message):
    cable.set_port(m_key=KEY, m_key_protect_bits=level)
    run = verify(SETS, m_key=hex(m_key))
    assert (run.status, message in run.err, cable.sets) == (2, True, []), run.err


def test_with_its_own_m_key_a_port_is_tested_and_keeps_that_key(verify, cable):
    cable.set_port(m_key=KEY, m_key_protect_bits=2)
    before = cable.settings
    run = verify(SETS, m_key=hex(KEY))
    assert (run.status, run.err, cable.settings) == (0, "", before)
    assert "m_key_protects_at_each_level" in having(run, "pass")


def test_a_manager_on_this_host_bars_sets_and_not_gets(verify, cable):
    cable.local.link_port.configure(capability_mask=Capability.IS_SM)
    run = verify(SETS)
    assert (run.status, "a subnet manager is running on this host" in run.err) == (2, True)
    assert (verify().status, cable.sets) == (0, [])


def test_a_manager_that_starts_in_mid_run_ends_it_with_the_port_put_back(verify, cable):
    def start_manager(request, reply):
        if len(cable.sets) > 20:
            cable.local.link_port.configure(capability_mask=Capability.IS_SM)
        return reply

    before, cable.alter = cable.settings, start_manager
    run = verify(SETS)
    assert (run.status, "subnet manager" in run.err, cable.settings) == (2, True, before)


def test_a_port_with_no_lid_gets_one_only_if_the_file_allows_it(verify, cable):
    cable.board = Endpoint()
    before = cable.settings
    run = verify(SETS)
    assert "may_keep_lid" in having(run, "not-run")["port_info_reads_back"]
    assert ("p_key_table_reads_back" in having(run, "pass"), cable.settings) == (True, before)
    run = verify(SETS, may_keep_lid=True)
    assert (run.status, "port_info_reads_back" in having(run, "pass")) == (0, True)
    assert cable.settings == (before[0].replace(lid=2, master_sm_lid=1), *before[1:])


@pytest.mark.parametrize(
    "fields",
    [
        {"port_physical_state": PhysicalState.DISABLED},
        {"port_state": 1},
        {"link_width_enabled": 1},
        {"operational_vls": 1},
        {"m_key": KEY},
        {"m_key": KEY, "m_key_lease_period": 61},
    ],
    ids=str,
)
def test_the_guards_hold_for_a_replayed_capture_too(verify, cable, saved, fields):
    port = cable.board.port_info.replace(port_state=0, port_physical_state=0)
    run = verify(SETS, "--replay", saved(subn_set(port.replace(**fields)).hex()))
    assert (run.status, list(having(run, "not-run")), cable.sets) == (2, ["replay"], [])
    assert verify(SETS, "--replay", saved(subn_set(port).hex())).status == 0


@pytest.mark.parametrize(
    ("packet", "reason"),
    [
        (subn_set(NodeInfo()), "a Set of NodeInfo cannot be undone"),
        (subn_set(LedInfo(), attribute_id=0x0012), "a Set of that attribute cannot be undone"),
        (subn_set(VLArbitrationTable(), 0x10002), "a Set for another port"),
        (subn_set(LedInfo(), attribute_id=0xFF90), "only well-formed Gets and Sets"),
    ],
    ids=["NodeInfo", "SwitchInfo", "another port", "a vendor's"],
)
def test_a_set_that_cannot_be_undone_is_not_sent(verify, cable, saved, packet, reason):
    run = verify(SETS, "--replay", saved(packet.hex()))
    assert (reason in having(run, "not-run")["replay"], cable.sets) == (True, [])


def test_a_count_of_violations_is_not_cleared(verify, cable):
    cable.board.link_port.violations["m_key_violations"] = 3
    run = verify(SETS, "--test=m_key_violations_are_counted_and_cleared")
    assert (
        "would clear a count" in having(run, "not-run")["m_key_violations_are_counted_and_cleared"]
    )
    assert cable.board.port_info.m_key_violations >= 3


@pytest.mark.parametrize(("status", "exit_status"), [(0, 2), (0x0C, 0)])
def test_a_board_that_claims_a_manager_gets_sets_only_if_none_answers(
    verify, cable, status, exit_status
):
    cable.board.link_port.configure(capability_mask=Capability.IS_SM)
    cable.alter = lambda request, reply: (
        reply.edit(status=status) if request.smp.attribute_id == SM_INFO else reply
    )
    run = verify(SETS, "--test=get_node_info")
    assert (run.status, "running on the board" in run.err) == (exit_status, bool(exit_status))


@pytest.mark.parametrize(
    ("switch", "message"),
    [(None, "does not show its PortInfo"), (PortInfo(master_sm_lid=9), "no LID to ask it from")],
)
def test_sets_are_refused_where_a_manager_cannot_be_ruled_out(switch, message):
    ports = {b"\0": PortInfo(), b"\0\1": switch, b"\0\1\4": PortInfo()}
    client = SimpleNamespace(get=lambda route, kind, m_key: ports[route])
    with pytest.raises(InputError, match=message):
        guards.refuse_other_manager(client, b"\0\1\4", 0)
    ports[b"\0\1"] = PortInfo()
    assert guards.refuse_other_manager(client, b"\0\1\4", 0) is None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_the_port_is_put_back_after_a_signal(verify, cable, number):
    def interrupt(request, reply):
        if cable.board.port_info.m_key_protect_bits == 2:
            os.kill(os.getpid(), number)
        return reply

    before, cable.alter = cable.settings, interrupt
    assert (verify(SETS).status, cable.settings, SAVED.exists()) == (128 + number, before, False)


def test_what_a_run_could_not_put_back_is_kept_for_the_next(verify, cable):
    def hang(request, reply):
        if board.port_info.m_key_protect_bits == 2:
            cable.board = Mute()
        return reply

    before, board, cable.alter = cable.settings, cable.board, hang
    run = verify(SETS, "--stage=protect")
    cable.board = board
    assert (run.status, str(SAVED) in run.err) == (1, True), run.err
    cable.alter, count = lambda request, reply: reply, len(cable.sets)
    run = verify()
    assert (run.status, "with --allow-sets" in run.err, len(cable.sets)) == (2, True, count), (
        run.err
    )
    run = verify(SETS, "--test=get_node_info")
    assert (run.status, "they are back now" in run.err, cable.settings) == (0, True, before)


class Mute(Endpoint):
    def dispatch(self, packet):
        return None


def test_a_setting_that_will_not_go_back_stops_all_later_sets(verify, cable):
    def stick(request, reply):
        if request.smp.attribute_id == PKeyTable.ID and request.smp.method == Method.SET:
            cable.board.link_port.p_keys[3] = 0x8BAD
        return reply

    cable.alter = stick
    run = verify(SETS)
    assert "the port did not take back its P_KeyTable" in run.err
    assert "could not be put back" in having(run, "not-run")["led_info_reads_back"]
    assert (run.status, SAVED.exists()) == (2, True)


def test_no_set_is_sent_if_the_old_values_cannot_be_saved(verify, cable):
    SAVED.with_suffix(".new").mkdir()
    run = verify(SETS)
    assert (run.status, "no more Sets were sent" in run.err, cable.sets) == (2, True, [])


def test_saved_values_that_are_damaged_are_named_and_kept(verify, cable):
    SAVED.write_text('{"version": 1, "port_guid": "0x1", "port_info": "00"')
    run = verify(SETS)
    assert (run.status, "cannot be read" in run.err, cable.sent, SAVED.exists()) == (
        2,
        True,
        [],
        True,
    )


def test_a_board_with_only_node_info_passes_discover_and_fails_configure(verify, cable):
    cable.alter = lambda request, reply: reply if request.smp.attribute_id == NodeInfo.ID else None
    assert verify(SETS, "--stage=discover").status == 0
    run = verify(SETS)
    assert (run.status, run.json["findings"][0]["rule"], cable.sets) == (1, "smp.no-reply", [])


def test_a_second_run_on_the_same_board_is_refused(ibgold, verify, cable):
    def run_again(request, reply):
        cable.alter = lambda request, reply: reply
        second.append(ibgold("verify", "board.toml", "--out=second"))
        return reply

    second, cable.alter = [], run_again
    assert verify().status == 0
    assert (second[0].status, "another run is using the board" in second[0].err) == (2, True)


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ('[adapter]\nname = "ibsim0"', [], "[adapter] needs device.node_guid"),
        ("[device]\nnode_guid = 1\n[adapter]", [], "adapter.name must be an adapter's"),
        ('[adapter]\nname = "ibsim0"\nroute = "0"', [], 'adapter.route must be "0,1"'),
        ('[adapter]\nname = "ibsim0"\nroute = "0,2,3"', [], 'adapter.route must be "0,1"'),
        ('[adapter]\nname = "ibsim0"\nroute = "0,1,x"', [], 'adapter.route must be "0,1"'),
        ('[python]\nfactory = "ibgold:Endpoint"', [SETS], "--allow-sets is for a board"),
    ],
)
def test_a_mistake_in_the_table_is_one_line(ibgold, cable, saved, text, arguments, message):
    run = ibgold("verify", saved(text, "ibgold.toml"), *arguments)
    assert (run.status, message in run.err, cable.sent) == (2, True, []), run.err


def test_a_simulated_fabric_does_not_take_a_board(ibgold, cable):
    run = ibgold("fabric", write_board("."), "--", "true")
    assert (run.status, "describes a board" in run.err, cable.sent) == (2, True, [])
