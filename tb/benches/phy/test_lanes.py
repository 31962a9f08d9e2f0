"""The symbol-level RTL, and the commands on a transceiver-side port.

Those marked `phy` are too long for `make test`, and `make phy` runs them.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest
from encdec8b10b import EncDec8B10B

from cocotbext.ib import RtlFabric, simulate
from cocotbext.ib.sim.simulators import why_unusable
from cocotbext.ib.verify.jobs import Job, verify
from ibgold import BringUpError
from ibgold.check.phy import rules as phy_rules
from ibgold.check.phy import training_rules
from ibgold.check.rule import Rule
from ibgold.cli.training import warn_if_training_is_slow
from ibgold.config.dut import Dut, TimeScale
from ibgold.config.file import load_config
from ibgold.fabric import tools
from ibgold.suite.plan import plan
from mutants.listed import MUTANTS, edited_copy, first_finding
from paths import BENCHES, LAST_STAGE, REFERENCE, SYMBOLS, needs, report
from variants import toml, with_lanes

SOURCES = [str(each) for each in load_config(SYMBOLS).sources()]
# Lanes cannot stall, and have no link_up input.
NOT_ON_LANES = {
    "back_pressure_changes_nothing",
    "a_brief_retrain_keeps_the_port_active",
    "a_port_that_is_disabled_stays_down",
    "data_waits_for_the_end_of_a_retrain",
    "each_entry_gets_the_share_of_its_weight",
    "only_an_active_port_outlasts_a_retrain",
    "replies_that_must_wait_stay_whole",
    "retrains_and_lost_links_are_counted",
    "the_least_weight_counts_in_every_entry",
    "the_high_limit_lets_the_low_table_in",
    "the_high_table_goes_first_and_weight_0_never",
}
NOT_AT_1X = {"each_lane_may_be_first_or_last", "a_1x_peer_gets_a_1x_link"}
CABLES = [{"LANES_A": 4}, {"LANES_A": 1, "LANES_B": 1}, {"BROKEN": 2}]  # for two_ports.sv


def long(*values):
    return pytest.param(*values, marks=pytest.mark.phy)


def rules_found():
    return [each["rule"] for each in report()["findings"]]


@pytest.mark.phy
@pytest.mark.parametrize("lanes", [4, 1])
def test_the_reference_passes_every_stage_and_hits_every_bin(ibgold, lanes):
    needs(why_unusable("verilator"))
    config = with_lanes(SYMBOLS, lanes, Path())
    status, text = ibgold("verify", config, "--sim", "verilator", "--strict")
    assert status == 0, text
    not_run = {each["name"] for each in report()["tests"] if each["result"] != "pass"}
    assert not_run == NOT_ON_LANES | (NOT_AT_1X if lanes == 1 else set())
    assert all(hits for bins in report()["coverage"].values() for hits in bins.values())


@pytest.mark.parametrize(
    ("lanes", "only"), [long(4, "shortest"), long(4, None), long(1, None)], ids=str
)
def test_the_reference_in_detail(lanes, only, build_dir, monkeypatch):
    simulator = "icarus" if only else "verilator"
    needs(why_unusable(simulator))
    if not only:
        for name, value in {"SHORTEST": "10000", "BURSTS": "200", "WATCHDOG": "1"}.items():
            monkeypatch.setenv(name, value)
    config, seed = with_lanes(SYMBOLS, lanes, build_dir), int(os.environ.get("SEED") or 0)
    options = {"simulator": simulator, "build_dir": build_dir, "only": only, "seed": seed}
    run = simulate(config, [BENCHES / "phy/symbol_endpoint.py"], **options)
    assert len(run.passed) == (1 if only else 9)
    print(*re.findall(r"FIGURE (.*)", run.log.read_text()), sep="\n")


@pytest.mark.parametrize(
    "values",
    [
        *CABLES,
        *(long(each | {"ROUNDS": 1000}) for each in [*CABLES, {"LANES_B": 1}]),
        long({"SCALE": 1}),  # the real timers
    ],
    ids=str,
)
def test_two_copies_train_and_recover(values, tmp_path):
    is_short, values = values in CABLES, {"ROUNDS": 1} | values
    if is_short:
        build = ["iverilog", "-g2012", "-stwo_ports"]
        build += [f"-Ptwo_ports.{name}={value}" for name, value in values.items()]
        simulator, run = "icarus", ["vvp", "-n", "a.out"]
    else:
        build = ["verilator", "--binary", "-Wno-fatal", "--top-module", "two_ports"]
        build += [f"-G{name}={value}" for name, value in values.items()]
        simulator, run = "verilator", ["obj_dir/Vtwo_ports"]
    needs(why_unusable(simulator))
    for command in ([*build, *SOURCES, BENCHES / "phy/two_ports.sv"], run):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
    assert f"PASS: {values['ROUNDS']} rounds" in done.stdout
    print(done.stdout.splitlines()[0])


@pytest.mark.parametrize(
    ("lanes", "simulator"), [(4, "icarus"), long(1, "icarus"), long(4, "verilator")]
)
def test_opensm_brings_it_to_active_and_again_after_a_reset_of_the_link(lanes, simulator, tmp_path):
    needs(tools.why_unusable() or why_unusable(simulator))
    config = with_lanes(SYMBOLS, lanes, tmp_path)
    with RtlFabric(config, simulator=simulator, build_dir=tmp_path) as fabric:

        def shown():
            text = fabric.run("smpquery", "portinfo", fabric.lid).stdout
            return re.findall(r"^(?:LinkWidthActive|LinkState):\.*(\w+)", text, re.MULTILINE)

        assert shown() == [f"{lanes}X", "Active"]
        if (lanes, simulator) != (4, "icarus"):
            assert fabric.run("ibportstate", fabric.lid, 1, "width", 1).returncode == 0
            assert fabric.run("ibportstate", fabric.lid, 1, "down").returncode == 0
            assert fabric.until(lambda: fabric.port_info.port_state == 4)
            assert shown() == ["1X", "Active"]
    assert ("ERR" not in fabric.sm_log, fabric.findings) == (True, [])


@pytest.mark.parametrize("lanes", [1, long(4)])
def test_a_second_vcrc_in_the_last_stage_is_named(ibgold, lanes):
    status, text = ibgold("verify", with_lanes(LAST_STAGE, lanes, Path()), "--test=get_node_info")
    assert (status, rules_found()) == (1, ["frame.double-vcrc"])
    assert "a later stage recomputed it" in text


def write_tables():
    """The gearbox's 8b/10b is encdec8b10b's, so the bench's own code has a witness."""
    encoded, decoded = [0] * 1024, [0x200] * 1024
    controls = [0x11C + 32 * y for y in range(8)] + [0x1F7, 0x1FB, 0x1FD, 0x1FE]
    for disparity in (0, 1):
        for symbol in [*range(256), *controls]:
            after, code = EncDec8B10B.enc_8b10b(symbol & 0xFF, disparity, symbol >> 8)
            encoded[disparity << 9 | symbol], decoded[code] = after << 10 | code, symbol
    for name, table in (("encoded", encoded), ("decoded", decoded)):
        Path(f"{name}.hex").write_text("".join(f"{each:x}\n" for each in table))


def any_lanes(lanes, symbols, bits=8, order="lsb", said_order=None, **parameters):
    streams = {
        way: {"lanes": lanes, "first_byte": said_order or order}
        | ({"codes": f"{way}data"} if bits == 10 else {"data": f"{way}data", "k": f"{way}charisk"})
        for way in ("rx", "tx")
    }
    parameters |= {"LANES": lanes, "SYMBOLS": symbols, "BITS": bits, "MSB_FIRST": +(order == "msb")}
    dut = {
        "top": "any_lanes",
        "sources": [*SOURCES, str(BENCHES / "phy/any_lanes.sv")],
        "parameters": parameters,
        "clock": {"mhz": 250 / symbols},
        "reset": {"clocks": 16},
        "time_scale": {"training": 10_000},
    }
    write_tables()
    Path("ibgold.toml").write_text(f"dut = {toml(dut | streams)}")
    return load_config(Path("ibgold.toml"))


EVERY_SHAPE = [
    (lanes, symbols, bits, order, transactor)
    for lanes in (1, 4)
    for symbols in (1, 2, 4)
    for bits, order in ((8, "lsb"), (8, "msb"), (10, "lsb"))
    for transactor in (True, False)
]
A_FEW_SHAPES = [(1, 1, 10, "lsb", False), (4, 4, 8, "msb", True)]


@pytest.mark.parametrize(
    "shape", [each if each in A_FEW_SHAPES else long(each) for each in EVERY_SHAPE], ids=str
)
def test_every_shape_of_port_trains_and_answers(ibgold, shape):
    job = Job(plan([], ["get_node_info"], range(1)))
    verdict = verify(any_lanes(*shape[:4]), job, Path(), "icarus", transactor=shape[4])
    assert [(each.result, each.findings) for each in verdict.results] == [("pass", [])]


def test_a_wrong_disparity_is_named(ibgold):
    any_lanes(1, 2, 10, FIXED_DISPARITY=1)
    assert (ibgold("verify", "--test=get_node_info")[0], rules_found()[0]) == (1, "phy.coding")


def test_a_link_held_in_reset_is_a_verdict_though_no_packet_crossed(ibgold):
    status, text = ibgold("verify", with_lanes(SYMBOLS, 1, Path(), reset={"active": "low"}))
    assert (status, rules_found(), report()["packets"]) == (1, ["phy.no-link"], 0)
    assert 'It trains with active = "high" in dut.reset.' in text


@pytest.mark.phy
def test_a_link_that_never_trains_gets_one_violation_and_the_map_that_works(ibgold):
    any_lanes(4, 2, order="msb", said_order="lsb")
    status, text = ibgold("verify")
    assert (status, rules_found()) == (1, ["phy.no-link", "phy.training-set"])
    assert 'It trains with first_byte = "msb" and first_lane = "msb"' in " ".join(text.split())
    assert [each["result"] for each in report()["tests"]].count("fail") == 1


@pytest.mark.phy
def test_the_fabric_says_why_a_link_does_not_train(tmp_path):
    needs(tools.why_unusable() or why_unusable("icarus"))
    config = edited_copy(MUTANTS["TS2 never sent"].edits, tmp_path, SYMBOLS).path
    # With this run's seed the device's sets stop before the host has received 8 in RcvrCfg.
    says = r"did not train.*no-link.*Config\.RcvrCfg.*4x: \d+ TS1, ending in data symbols"
    with pytest.raises(BringUpError, match=f"(?s){says}"):
        RtlFabric(config, simulator="icarus", build_dir=tmp_path).__enter__()


@pytest.mark.parametrize("lanes", [4, long(1)])
def test_a_device_that_does_not_train_may_start_up(ibgold, lanes):
    edits = ["phy/ib_training.sv", "{DISABLED, POLLING_ACTIVE}", "{LINK_UP, LINK_UP}"]
    edits += ["if (start_recovery_q) next = RECOVERY_RETRAIN;", ";"]
    config = edited_copy(edits, Path(), SYMBOLS).path
    with_lanes(config, lanes, Path(), link_starts_up=True, time_scale={})
    status, text = ibgold("verify", "--strict", "--test=get_node_info", "--test=one_error_is_borne")
    assert (status, [each["result"] for each in report()["tests"]]) == (0, ["not-run", "pass"]), (
        text
    )


def test_a_planted_fault_is_caught_and_named(tmp_path):
    needs(why_unusable("icarus"))
    mutant, test = MUTANTS["one coding error starts recovery"], "one_error_is_borne"
    failed, finding = first_finding(mutant, tmp_path, "icarus", [test])
    assert (failed["name"], finding["rule"]) == (test, "phy.retrain")


def test_every_rule_of_the_lanes_has_a_planted_fault():
    every = [*vars(phy_rules).values(), *vars(training_rules).values()]
    untripped = {each.id for each in every if isinstance(each, Rule)}
    untripped -= {mutant.rule for mutant in MUTANTS.values()}
    # The first is tripped above, and the others in test_phy_monitor.py.
    assert untripped == {"phy.coding", "phy.sequence", "phy.skew-assumed"}


def test_a_port_of_packets_has_no_train_stage(ibgold):
    status, text = ibgold("verify", REFERENCE, "--stage", "train")
    assert (status, "rx and tx carry packets, not symbols" in text) == (2, True)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"clock": {"mhz": 250}}, "mhz must be 125"),
        ({"attach": "body"}, "symbols carry whole packets"),
        ({"lane_skew": 7}, "lane_skew must be 0 to 6"),
        ({"tx": {"prefix": "m_axis_user_"}}, "dut.tx: k or codes must be in both rx and tx"),
        ({"rx": {"data": "rx_data", "k": "rx_kk", "lanes": 4}}, "rx_k"),
        ({"rx": {"data": "rx_data", "k": "rx_k"}}, "with lanes = 1 must be 8 or 16 or 32"),
        ({"rx": {"data": "tx_data", "k": "tx_k", "lanes": 4}}, "must be an input"),
    ],
)
def test_a_map_that_cannot_be_is_refused_in_one_line(ibgold, keys, words):
    status, text = ibgold("verify", with_lanes(SYMBOLS, 4, Path(), **keys))
    assert (status, words in text, text.count("\n")) == (2, True, 1), text


def test_timers_that_are_not_scaled_get_a_word_before_the_long_wait(capsys):
    port = load_config(SYMBOLS).dut.rx
    for keys in ({"time_scale": TimeScale(training=10_000)}, {"link_starts_up": True}, {}):
        warn_if_training_is_slow(Dut(rx=port, tx=port, **keys))
        assert ("12,500,000 clocks" in capsys.readouterr().err) == (not keys)


@pytest.mark.parametrize("lanes", [1, 4])
def test_init_finds_the_lanes_and_the_users_streams(ibgold, lanes):
    assert ibgold("init", *SOURCES, "--top", "ib_symbol_endpoint", f"-PLANES={lanes}")[0] == 0
    drafted = load_config(Path("ibgold.toml")).dut
    wanted = load_config(with_lanes(SYMBOLS, lanes, Path("wanted"))).dut
    assert (drafted.rx, drafted.tx, drafted.clock) == (wanted.rx, wanted.tx, wanted.clock)
    assert (drafted.user_in.data, drafted.tie) == ("s_axis_user_tdata", wanted.tie)


@pytest.mark.parametrize(
    ("ports", "rx", "mhz"),
    [
        (
            "input [31:0] gt_rxdata, input [3:0] gt_rxcharisk, gt_rxnotintable, input rxelecidle, "
            "output [31:0] gt_txdata, output [3:0] gt_txcharisk",
            {"k": "gt_rxcharisk", "error": "gt_rxnotintable", "quiet": "rxelecidle", "lanes": 1},
            62.5,
        ),
        (
            "input [7:0] rx_parallel_data, input rx_datak, output [7:0] TxD, output TxK",
            {"data": "rx_parallel_data", "k": "rx_datak"},
            250,
        ),
        (
            "input [79:0] serdes_in, output [79:0] serdes_out",
            {"codes": "serdes_in", "lanes": 4},
            125,
        ),
    ],
)
def test_init_knows_the_names_that_transceivers_use(ibgold, ports, rx, mhz):
    Path("top.v").write_text(f"module top (input clk, rst, {ports});\nendmodule\n")
    assert ibgold("init", "top.v", "--top", "top")[0] == 0
    dut = load_config(Path("ibgold.toml")).dut
    assert ({key: getattr(dut.rx, key) for key in rx}, dut.clock.mhz) == (rx, mhz)
    assert (dut.tx.has_symbols, dut.tie) == (True, {})
