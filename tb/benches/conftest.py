import os
import re

import pytest

from cocotbext.ib import simulate
from cocotbext.ib.sim.simulators import SIMULATORS, why_unusable
from ibgold.cli.main import main
from paths import BENCHES, ROOT, needs
from variants import write_variant

# Each is slow, and `make test` covers the same ground on another simulator, width or device.
LONG = {
    "test_directed[icarus-32]",
    "test_directed[icarus-64]",
    "test_directed[verilator-32]",
    "test_random[icarus-32]",
    "test_random[icarus-64]",
    "test_random[verilator-32]",
    "test_traffic[icarus-32]",
    "test_traffic[verilator-32]",
    "test_traffic[verilator-64]",
    "test_timers[icarus]",
    "test_timers[verilator]",
    "test_fpga_case[icarus-32]",
    "test_fpga_case[verilator-32]",
    "test_fpga_case[verilator-64]",
    "test_extreme_parameters[icarus-largest]",
    "test_extreme_parameters[verilator-largest]",
    "test_extreme_parameters[verilator-smallest]",
    "test_opensm_on_verilator",
    "test_opensm[icarus-m_key_at_level_2]",
    "test_opensm[icarus-limited_partitions]",
    "test_opensm[icarus-qos_with_fewer_vls]",
    "test_the_rtl_passes_through_an_adapter_and_is_left_as_it_was",
    "test_any_name_or_path_will_do_and_verify_builds_again_only_after_a_change[verilator]",
    "test_the_again_command_gives_the_same_finding",
    "test_a_second_vcrc_is_named[verilator-0-repeated]",
    "test_a_second_vcrc_is_named[verilator-1-recomputed]",
    "test_the_demo_names_the_fault_and_fits_one_screen[verilator]",
    *(
        f"test_a_second_vcrc_is_named_at_every_width[{bits}]"
        for bits in (40, 48, 56, 72, 80, 88, 96, 104, 112, 120)
    ),
}


@pytest.hookimpl(tryfirst=True)  # before -m picks by the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name in LONG:
            item.add_marker("long")


@pytest.fixture(params=SIMULATORS)
def simulator(request):
    needs(why_unusable(request.param))
    return request.param


@pytest.fixture
def build_dir(request):
    """Where this test leaves its log, pcap and waves."""
    return ROOT / "build/sim" / re.sub(r"\W+", "-", request.node.name).strip("-")


@pytest.fixture
def run_bench(simulator, build_dir):
    def run(config, *benches, only=None, **parameters):
        """`config` is an ibgold.toml, or the arguments of a variant of the reference."""
        if isinstance(config, dict):
            config = write_variant(build_dir, **config)
        return simulate(
            config,
            [BENCHES / bench for bench in benches],
            simulator=simulator,
            build_dir=build_dir,
            parameters=parameters,
            only=only,
            seed=int(os.environ.get("SEED") or 0),
            waves=bool(os.environ.get("WAVES")),
        )

    return run


@pytest.fixture
def ibgold(capsys, monkeypatch, tmp_path):
    """The command, run in this process in an empty folder. Gives its status and its output."""
    monkeypatch.chdir(tmp_path)
    needs(why_unusable("icarus"))

    def run(*arguments):
        status = main([str(each) for each in arguments])
        return status, "".join(capsys.readouterr())

    return run
