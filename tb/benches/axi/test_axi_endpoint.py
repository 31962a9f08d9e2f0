"""ib_axi_endpoint, with each kind of SMA: the suite, real OpenSM, and the registers."""

import dataclasses
import subprocess
import sys

import pytest

from cocotbext.ib import RtlFabric, simulate
from cocotbext.ib.sim.simulators import why_unusable
from ibgold.config.file import load_config
from ibgold.fabric import tools
from paths import AXI, AXI_CPU, BENCHES, ROOT, SYMBOLS, needs, report
from variants import toml

LONG = pytest.mark.long


def variant(folder, mhz=156.25, last="rst", **keys):
    """hdl/axi.toml with another user's clock. `last` is the reset that is released last."""
    loaded = load_config(AXI)
    dut = dataclasses.asdict(loaded.dut) | {"sources": [str(each) for each in loaded.sources()]}
    dut["reset"] = [{"signal": it, "clocks": 40 if it == last else 4} for it in ("rst", "user_rst")]
    dut["user_in"]["clock"]["mhz"] = dut["user_out"]["clock"]["mhz"] = mhz
    stated = loaded.stated if keys.get("tie", True) else {}
    (path := folder / "ibgold.toml").write_text(
        f"device = {toml(stated)}\ndut = {toml(dut | keys)}"
    )
    return path


def passes_the_suite(ibgold, config, lacks=()):
    needs(why_unusable("verilator"))
    status, text = ibgold("verify", config, "--sim", "verilator", "--strict")
    assert status == 0, text
    assert {each["reason"] for each in report()["tests"] if each["result"] != "pass"} == {*lacks}


def reaches_active(config, folder, guid):
    needs(tools.why_unusable())
    with RtlFabric(config, simulator="verilator", build_dir=folder / "fabric") as fabric:
        assert "Active" in fabric.run("smpquery", "portinfo", fabric.lid, 1).stdout
        assert f"0x{guid:016x}" in fabric.run("smpquery", "nodeinfo", fabric.lid).stdout
        assert fabric.run("perfquery", fabric.lid, 1).returncode == 0
        assert fabric.findings == []


@LONG
@pytest.mark.parametrize("last", ["rst", "user_rst"])
@pytest.mark.parametrize("ratio", [0.5, 1.01, 2])
def test_any_clock_and_either_order_of_resets(ibgold, tmp_path, ratio, last):
    passes_the_suite(ibgold, config := variant(tmp_path, 125 * ratio, last))
    reaches_active(config, tmp_path, 0x0200_0000_0000_0001)


@LONG
def test_with_its_physical_layer(ibgold, tmp_path):
    lanes = dataclasses.asdict(load_config(SYMBOLS).dut)
    keys = {key: lanes[key] for key in ("rx", "tx", "link_up", "parameters", "time_scale")}
    lacks = "tx has no ready", "[dut] names no link_up"
    passes_the_suite(ibgold, config := variant(tmp_path, **keys), lacks)
    reaches_active(config, tmp_path, 0x0200_0000_0000_0001)


@LONG
def test_the_sma_in_c_on_the_link_layer_in_verilog(ibgold, tmp_path):
    passes_the_suite(ibgold, AXI_CPU)
    reaches_active(AXI_CPU, tmp_path, 0x0200_0000_0000_0017)


@LONG
@pytest.mark.parametrize(
    ("file", "old", "new", "rule"),
    [
        ("c_sma/sma.c", "put(reply, DIRECTION, 1);", "", "smp.direction"),
        (
            "sma_driver.c",
            "write_table(IB_P_KEYS, port->p_keys,",
            "if (!info(SMA_LID)) \\0",
            "trap.fields",
        ),
    ],
    ids=["the D bit is left clear", "new P_Keys do not reach the link"],
)
def test_a_bug_in_the_firmware_is_named(ibgold, tmp_path, file, old, new, rule):
    needs(why_unusable("verilator"))
    assert ibgold("example", "axi_cpu", ".")[0] == 0
    (path := tmp_path / file).write_text(path.read_text().replace(old, new.replace("\\0", old)))
    status, text = ibgold("verify", "--sim", "verilator", "-x")
    assert (status, report()["findings"][0]["rule"]) == (1, rule), text


@pytest.mark.parametrize("mhz", [62.5, pytest.param(250, marks=LONG)])
def test_the_registers(tmp_path, build_dir, mhz):
    needs(why_unusable("icarus"))
    config = variant(tmp_path, mhz, tie={})
    simulate(config, [BENCHES / "axi/register_bench.py"], build_dir=build_dir)


def test_two_instances_of_one_build_show_two_guids(tmp_path, build_dir):
    needs(why_unusable("icarus"))
    sources = [*map(str, load_config(AXI).sources()), str(BENCHES / "axi/two_cards.sv")]
    dut = {
        "top": "two_cards",
        "sources": sources,
        "rx": {"prefix": "rx_"},
        "tx": {"prefix": "tx0_"},
    }
    (config := tmp_path / "ibgold.toml").write_text(f"dut = {toml(dut)}")
    simulate(config, [BENCHES / "axi/two_cards_bench.py"], build_dir=build_dir)


def test_the_rtl_the_header_and_the_page_are_those_of_the_map():
    script = "import scripts.registers.__main__ as it; "
    script += "print(*(p for p, text in it.files().items() if (it.ROOT / p).read_text() != text))"
    stale = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert stale.split() == [], "run `make docs`"
