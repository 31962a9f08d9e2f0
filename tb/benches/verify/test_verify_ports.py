"""`ibgold verify` on every shape of port, through the transactor and the per-clock drivers."""

from pathlib import Path

import pytest

from cocotbext.ib import simulate
from cocotbext.ib.verify.jobs import Job, verify
from ibgold.config.file import load_config
from ibgold.suite.plan import plan
from paths import BENCHES, report
from variants import toml

A_FEW = ["get_node_info", "second_vcrc_is_dropped", "back_pressure_changes_nothing"]


def any_width(bits, size="keep", order="lsb", attach="link", second_vcrc=0):
    streams = {
        way: {role: f"{way}_{role}" for role in ("data", "valid", "last", size) if role}
        | {"first_byte": order}
        for way in ("rx", "tx")
    }
    streams["tx"] |= {"ready": "tx_ready", "first": "tx_first"}
    parameters = {
        "LANES": bits // 8,
        "MSB_FIRST": int(order == "msb"),
        "ATTACH": ["link", "body", "mad"].index(attach),
        "SECOND_VCRC": second_vcrc,
    }
    dut = {"top": "any_width", "sources": [str(BENCHES / "verify/any_width.sv")], "attach": attach}
    Path("ibgold.toml").write_text(f"dut = {toml(dut | streams | {'parameters': parameters})}")


@pytest.mark.parametrize("bits", range(8, 129, 8))
def test_a_second_vcrc_is_named_at_every_width(ibgold, bits):
    any_width(bits, second_vcrc=1)
    status, _ = ibgold("verify", "--test", "get_node_info")
    assert (status, [each["rule"] for each in report()["findings"]]) == (1, ["frame.double-vcrc"])


@pytest.mark.parametrize("transactor", [True, False], ids=["transactor", "per-clock"])
@pytest.mark.parametrize(
    "shape", [(24, "keep", "msb"), (64, "count", "msb"), (128, "empty", "lsb")], ids=str
)
def test_each_framing_and_byte_order_passes(ibgold, shape, transactor):
    any_width(*shape)
    job = Job(plan([], A_FEW, range(1)))
    verdict = verify(load_config(Path("ibgold.toml")), job, Path(), "icarus", transactor=transactor)
    assert [each.result for each in verdict.results] == ["pass"] * len(A_FEW)
    assert Path("build/ibgold_harness.sv").exists() == transactor


@pytest.mark.parametrize(("attach", "not_run"), [("body", 6), ("mad", 7)])
def test_a_device_above_the_crcs_is_spared_the_checks_below_it(ibgold, attach, not_run):
    any_width(64, attach=attach)
    status, text = ibgold("verify", "--stage", "discover")
    assert status == 0, text
    assert sum(each["result"] == "not-run" for each in report()["tests"]) == not_run
    assert "crc.icrc" in report()["not_checked"][0]["rules"]


@pytest.mark.parametrize(("second_vcrc", "rules"), [(0, []), (1, ["frame.spare-bytes"])])
def test_without_keep_the_length_is_not_checked_and_spare_bytes_warn(ibgold, second_vcrc, rules):
    any_width(64, size=None, second_vcrc=second_vcrc)
    status, text = ibgold("verify", *(f"--test={name}" for name in A_FEW[:2]))
    assert (status, [each["rule"] for each in report()["findings"]]) == (0, rules)
    assert "not checked: the exact length" in text
    assert [each["result"] for each in report()["tests"]] == ["pass", "not-run"]
    assert ibgold("verify", "--test", A_FEW[0], "--strict")[0] == second_vcrc


@pytest.mark.parametrize("transactor", [True, False], ids=["transactor", "per-clock"])
def test_a_seed_repeats_the_gaps_and_stalls(ibgold, transactor):
    any_width(32)
    bench = BENCHES / "library/seeded_throttle.py"
    simulate("ibgold.toml", [bench], build_dir="build", transactor=transactor)
