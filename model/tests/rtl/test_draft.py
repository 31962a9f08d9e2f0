"""What `ibgold init` makes of ports in several house styles. It needs no simulator."""

from pathlib import Path

import pytest

from ibgold.config.dut import Clock, TimeScale
from ibgold.config.file import load_config
from ibgold.rtl.reader import read_top
from ibgold.rtl.sources import sources_of
from ibgold.rtl.wiring import check_wiring
from support.specimens import ROOT

STREAMS = """input [31:0] rx_data, input rx_valid, rx_last,
    output [31:0] tx_data, output tx_valid, tx_last"""


@pytest.fixture
def draft(ibgold, saved):
    """The [dut] that is drafted from this text. It must fit the ports."""

    def run(text, *options, name="top.sv"):
        ran = ibgold("init", saved(text, name), *options)
        assert (ran.status, "TODO" in ran.out) == (0, False), ran
        config = load_config(Path("ibgold.toml"))
        top = read_top(sources_of(config), config.dut.top, config.dut.parameters)
        assert check_wiring(config.dut, top).undriven == []
        return config.dut

    return run


@pytest.mark.parametrize(
    ("ports", "main", "rx", "tx"),
    [
        ("input clk", "clk", None, None),
        ("input rx_clk, tx_clk", "tx_clk", "rx_clk", None),
        ("input clk_rx_i, clk_tx_i, clk_sys_i", "clk_sys_i", "clk_rx_i", "clk_tx_i"),
        ("input CoreClk, RecoveredClk", "CoreClk", "RecoveredClk", None),
        ("input clk, output tx_clk_out", "clk", None, "tx_clk_out"),
    ],
)
def test_each_stream_gets_the_clock_that_is_named_for_it(draft, ports, main, rx, tx):
    dut = draft(f"module top ({ports}, input rst, {STREAMS}); endmodule")
    own = [each.clock and each.clock.signal for each in (dut.rx, dut.tx)]
    assert [dut.clock.signal, *own] == [main, rx, tx]


def test_a_frequency_comes_from_a_parameter_or_a_name(draft):
    ports = f"input clk, clk_50, clk_en, rst, {STREAMS}"
    dut = draft(f"module top #(parameter CLK_FREQ_KHZ = 200_000) ({ports}); endmodule")
    assert (dut.clock, dut.other_clocks) == (Clock(mhz=200), (Clock(signal="clk_50", mhz=50),))
    assert dut.tie == {"clk_en": 1}


def test_each_reset_gets_its_own_polarity(draft):
    dut = draft(f"module top (input clk, aresetn, rx_rst, nReset, rst_ni, {STREAMS}); endmodule")
    assert {each.signal: each.active for each in dut.resets} == {
        "aresetn": "low",
        "rx_rst": "high",
        "nReset": "low",
        "rst_ni": "low",
    }


def test_members_of_nested_structs_and_of_interfaces_are_found(draft):
    dut = draft("""
        typedef struct packed { logic valid, last; } marks_t;
        typedef struct packed { logic [3:0][7:0] data; marks_t is; } beat_t;
        interface axis #(parameter W = 8);
          logic [W-1:0] tdata; logic tvalid, tlast, tready;
          modport src(output tdata, tvalid, tlast, input tready);
        endinterface
        module top (input clk, rst, input beat_t rx, axis.src m_tx); endmodule
    """)
    assert (dut.rx.data, dut.rx.valid, dut.rx.last) == ("rx.data", "rx.is.valid", "rx.is.last")
    assert (dut.tx.data, dut.tx.ready) == ("m_tx.tdata", "m_tx.tready")


@pytest.mark.parametrize(("options", "scale"), [([], 1000), (["-PTRAINING_SCALE=200"], 200)])
def test_the_drafted_training_scale_leaves_the_shortest_timer_long_enough(ibgold, options, scale):
    assert ibgold("init", ROOT / "hdl/files.f", "--top=ib_symbol_endpoint", *options).status == 0
    dut = load_config(Path("ibgold.toml")).dut
    assert dut.time_scale == TimeScale(management=5000, training=scale)
    assert dut.parameters["TRAINING_SCALE"] == scale


def test_a_testbench_is_not_taken_for_the_top_and_a_doubt_is_named(draft, ibgold, saved):
    core = f"module core (input clk, rst, {STREAMS}); endmodule\n"
    assert draft(core + "module bench; core u (); endmodule").top == "core"
    ran = ibgold("init", saved(core + "module other (input a); endmodule", "two.sv"), "--force")
    assert (ran.status, "needs --top" in ran.err, "core or other" in ran.err) == (2, True, True)
