"""Runs cocotb tests against the RTL that an ibgold.toml describes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from cocotbext.ib.sim.build import Build, importable
from ibgold.config.file import load_config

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
    parameters: Mapping[str, int | float | str] | None = None,
    only: str | None = None,
    seed: int = 0,
    waves: bool = False,
    transactor: bool = False,
    build_args: Sequence[str] = (),
) -> Run:
    """Run the cocotb tests in the files `tests`; with `only`, those whose name it matches.

    `parameters` go on top of those in `config`. Logs, packets.pcap and waves are left in
    `build_dir`. With `transactor`, LinkPartner is much faster, and the device itself is out of the
    test's reach. Raises InputError if the RTL cannot be built, and SimulationError unless a test
    ran and all passed.
    """
    build = Build(
        load_config(Path(config)),
        Path(build_dir),
        simulator,
        parameters=parameters or {},
        transactor=transactor,
        waves=waves,
        build_args=build_args,
    )
    files = [Path(test).resolve() for test in tests]
    with importable(files):
        # Assertions get pytest's messages in the tests, and in the modules beside them.
        rewrite = [each.name for file in files for each in file.parent.glob("[!_]*.py")]
        modules = [file.stem for file in files]
        build.run(modules, build.directory, only=only, seed=seed, rewrite=rewrite)
    run = Run([], {}, build.directory / "run.log", build.directory / "packets.pcap")
    _read_results(build.directory / "results.xml", run)
    if run.failures:
        lines = [f"{name}: {message}" for name, message in run.failures.items()]
        raise SimulationError("\n".join([*lines, f"seed {seed}; see {run.log}"]), run)
    if not run.passed:
        raise SimulationError(f"no test ran; see {run.log}", run)
    return run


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
