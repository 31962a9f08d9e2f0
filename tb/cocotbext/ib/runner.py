"""Builds the RTL that an ibgold.toml describes, and runs cocotb tests against it."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from cocotb_tools.runner import get_runner

from cocotbext.ib.simulators import why_unusable
from ibgold.config.file import load_config
from ibgold.errors import InputError

CONFIG_VARIABLE = "IBGOLD_CONFIG"
PCAP_VARIABLE = "IBGOLD_PCAP"

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """What a simulation left behind. `failures` has a message for each test that failed."""

    passed: list[str]
    failures: dict[str, str]
    log: Path
    pcap: Path


class SimulationError(AssertionError):
    """A test failed, or none ran."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


def simulate(
    config: StrPath,
    tests: Sequence[StrPath],
    *,
    build_dir: StrPath,
    simulator: str = "icarus",
    parameters: Mapping[str, int | str] | None = None,
    only: str | None = None,
    seed: int = 0,
    waves: bool = False,
    build_args: Sequence[str] = (),
) -> Run:
    """Run the cocotb tests in the files `tests`; with `only`, those whose name it matches.

    `parameters` go on top of those in `config`. Logs, packets.pcap and waves are left in
    `build_dir`. Raises InputError if the RTL cannot be built, and SimulationError unless a test
    ran and all passed.
    """
    loaded = load_config(Path(config))
    top, sources = loaded.dut.top, loaded.sources()
    if not (top and sources):
        raise InputError(f"{config}: [dut] needs both top and sources")
    if problem := why_unusable(simulator):
        raise InputError(problem)
    directory = Path(build_dir).resolve()
    build_log, results = directory / "build.log", directory / "results.xml"
    run = Run([], {}, directory / "run.log", directory / "packets.pcap")
    directory.mkdir(parents=True, exist_ok=True)
    run.pcap.unlink(missing_ok=True)

    runner = get_runner(simulator)
    runner.log.disabled = True
    try:
        runner.build(
            sources=sources,
            hdl_toplevel=top,
            parameters={
                name: _literal(value)
                for name, value in {**loaded.dut.parameters, **(parameters or {})}.items()
            },
            build_args=["-Wno-fatal"] * (simulator == "verilator") + [*build_args],
            build_dir=directory,
            always=True,  # Icarus's runner would miss a change of parameter
            timescale=("1ns", "1ps"),
            waves=waves,
            log_file=build_log,
        )
    except RuntimeError:
        raise InputError(f"{top} does not build: {_first_error(build_log)}") from None

    files = [Path(test).resolve() for test in tests]
    # Whichever way the runner reports a failure, results.xml has the facts.
    with _importable(files), contextlib.suppress(SystemExit, RuntimeError):
        runner.test(
            [file.stem for file in files],
            top,
            test_filter=only,
            seed=seed,
            waves=waves,
            extra_env={CONFIG_VARIABLE: str(loaded.path.resolve()), PCAP_VARIABLE: str(run.pcap)},
            results_xml=str(results),
            log_file=run.log,
        )
    _read_results(results, run)
    if run.failures:
        lines = [f"{name}: {message}" for name, message in run.failures.items()]
        raise SimulationError("\n".join([*lines, f"seed {seed}; see {run.log}"]), run)
    if not run.passed:
        raise SimulationError(f"no test ran; see {run.log}", run)
    return run


def _literal(value: int | str) -> str:
    """`value` in Verilog. The simulators differ on escapes, so awkward text goes as its bytes."""
    if isinstance(value, int):
        return str(value) if value < 1 << 31 else f"{-value.bit_length() // 32 * -32}'h{value:x}"
    if re.fullmatch(r"[\w .,:/+-]*", value, re.ASCII):
        return f'"{value}"'
    return f"{8 * len(value.encode())}'h{value.encode().hex()}"


def _first_error(log: Path) -> str:
    lines = log.read_text(errors="replace").splitlines()
    first = next((line for line in lines if "error" in line.lower()), "no error was printed")
    return f"{first.strip()} (see {log})"


@contextlib.contextmanager
def _importable(files: list[Path]) -> Iterator[None]:
    """The runner hands the simulator this process's sys.path, and offers no other way."""
    before = sys.path[:]
    sys.path[:0] = {str(file.parent): None for file in files}
    try:
        yield
    finally:
        sys.path[:] = before


def _read_results(results: Path, run: Run) -> None:
    if not results.exists():
        return
    for case in ElementTree.parse(results).iter("testcase"):
        name = case.get("name", "")
        faults = [*case.iter("failure"), *case.iter("error")]
        if faults:
            run.failures[name] = faults[0].get("message") or (faults[0].text or "failed").strip()
        elif case.find("skipped") is None:
            run.passed.append(name)
