import contextlib
import json
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ibgold.capture.files import read_packets
from ibgold.check.rule import Severity
from ibgold.cli import options
from ibgold.cli.common import name_and_value, show, show_json
from ibgold.cli.results_folder import DEFAULT, own_folder
from ibgold.cli.signals import exit_on_signals
from ibgold.cli.training import warn_if_training_is_slow
from ibgold.config.file import Config, load_config
from ibgold.config.software import Adapter
from ibgold.errors import InputError
from ibgold.mad.datagram import RESPONSE_BIT, Method
from ibgold.report.results import Verdict
from ibgold.report.suite import suite_document, suite_junit, suite_text
from ibgold.report.suite_page import suite_page
from ibgold.report.words import printable

if TYPE_CHECKING:
    from ibgold.suite.plan import Job


@click.command()
@click.argument("config", type=options.PATH, default="ibgold.toml", metavar="[ibgold.toml]")
@click.option("--sim", metavar="NAME", help="icarus, verilator, ghdl, or another of cocotb's.")
@click.option(
    "--stage",
    multiple=True,
    metavar="NAME",
    help="train, discover, configure, protect, traffic or transport.",
)
@click.option("--test", multiple=True, metavar="NAME", help="One test.")
@click.option("--skip", multiple=True, metavar="NAME", help="Leave out one test.")
@click.option("--list", "only_list", is_flag=True, help="List the tests, and run none.")
@options.parameter
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="The first seed.")
@click.option(
    "--seeds",
    type=click.IntRange(1, 10_000),
    default=1,
    metavar="N",
    help="Runs of each random sequence.",
)
@click.option("--steps", default="", metavar="N,N", help="Only these steps of a random sequence.")
@click.option(
    "--replay", type=options.PATH, metavar="FILE", help="Play a capture's requests instead."
)
@click.option(
    "--jobs", "-j", type=click.IntRange(1), default=1, metavar="N", help="Simulators at once."
)
@click.option("--shard", default="1/1", metavar="I/N", help="The I-th of N shares of the tests.")
@click.option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    help=f"For the reports, pcap and logs; default {DEFAULT}.",
)
@click.option("--waves", is_flag=True, help="Record waves.")
@click.option("--allow-sets", is_flag=True, help="Let [adapter] change the board's settings.")
@options.strict
@click.option("--exit-first", "-x", is_flag=True, help="Stop at a failure.")
@options.as_json
def verify(
    config: Path,
    sim: str | None,
    stage: Sequence[str],
    test: Sequence[str],
    skip: Sequence[str],
    only_list: bool,
    parameter: Sequence[str],
    seed: int,
    seeds: int,
    steps: str,
    replay: Path | None,
    jobs: int,
    shard: str,
    out: Path | None,
    waves: bool,
    allow_sets: bool,
    strict: bool,
    exit_first: bool,
    as_json: bool,
) -> int:
    """Run the conformance suite against your RTL, firmware or board."""
    from ibgold.suite.plan import (
        REPLAY,
        Job,
        check_names,
        check_transport,
        check_waivers,
        has_no_sma,
        plan,
        stage_of,
    )
    from ibgold.suite.stages import TESTS

    # With no ibgold.toml, --list gives the tests of every kind of device.
    loaded = None if only_list and not config.exists() else load_config(config)
    is_board = bool(loaded and isinstance(loaded.software, Adapter))
    tests = [(REPLAY, 0)]
    if loaded:
        check_transport(loaded, stage, test)
    if not replay:
        has_lanes = not loaded or loaded.dut.has_symbols
        is_software = not loaded or bool(loaded.software)
        every_seed = range(seed, seed + seeds)
        tests = plan(
            stage,
            test,
            every_seed,
            has_lanes=has_lanes,
            is_software=is_software,
            is_board=is_board or not loaded,
            has_transport=not loaded or bool(loaded.transport),
            only_transport=bool(loaded and has_no_sma(loaded)),
        )
    check_names(skip, list(TESTS), "test")
    tests = _share(tests, shard)
    if only_list or not loaded:
        for name in dict.fromkeys(name for name, _ in tests if name not in skip):
            print(f"{stage_of(name):<10} {name}")
        return 0

    check_waivers(loaded)
    failing = [Severity.VIOLATION, Severity.WARNING] if strict else [Severity.VIOLATION]
    requests = _requests(replay) if replay else []
    job = Job(tests, _steps(steps), requests, failing if exit_first else [], skip, allow_sets)
    if replay and replay.resolve().is_relative_to((out or DEFAULT).resolve()):
        raise InputError(f"this run would replace {replay}; copy it out of {out or DEFAULT} first")
    if loaded.software and (sim or parameter or waves):
        raise InputError(f"--sim, -P and --waves are for RTL, and {config} has no [dut]")
    if allow_sets and not is_board:
        raise InputError(f"--allow-sets is for a board, and {config} has no [adapter]")

    with exit_on_signals(), own_folder(out) as folder:
        command = ["ibgold", "verify", str(config), *["--strict"] * strict]
        command += ["--allow-sets"] * allow_sets
        if loaded.software:
            verdict = _verify_software(loaded, job, folder)
        else:
            verdict = _verify_rtl(loaded, job, folder, sim, parameter, jobs=jobs, waves=waves)
            command += ["--sim", verdict.simulator, *(f"-P{each}" for each in parameter)]
        verdict.strict, verdict.waivers = strict, loaded.waivers
        for result in verdict.results:
            which = ["--replay", str(replay)] if replay else ["--test", result.name]
            which += ["--seed", str(result.seed)] if result.seed else []
            which += ["--steps", ",".join(map(str, result.steps))] if result.steps else []
            result.replay = shlex.join(
                [*command, *which, *([] if loaded.software else ["--waves"])]
            )
        _report(verdict, folder, as_json=as_json)
    if verdict.passed and not (verdict.having("pass") or verdict.has_waived):
        raise InputError("no test could run")
    if verdict.passed and is_board and (left := loaded.saved_settings).exists():
        raise InputError(f"the port is not as it was found; its old settings are in {left}")
    return 0 if verdict.passed else 1


def _verify_software(config: Config, job: "Job", out: Path) -> Verdict:
    from ibgold.suite import software

    with _progress(job) as progress:
        return software.verify(config, job, out, progress=progress)


def _verify_rtl(
    config: Config,
    job: "Job",
    out: Path,
    sim: str | None,
    parameter: Sequence[str],
    *,
    jobs: int,
    waves: bool,
) -> Verdict:
    from cocotbext.ib.sim.build import default_simulator  # these load cocotb
    from cocotbext.ib.verify.jobs import verify

    simulator = (sim or default_simulator(config)).lower()
    parameters = dict(map(name_and_value, parameter))
    warn_if_training_is_slow(config.dut)
    with _progress(job) as progress:
        return verify(
            config,
            job,
            out,
            simulator,
            parameters=parameters,
            jobs=jobs,
            waves=waves,
            progress=progress,
        )


@contextlib.contextmanager
def _progress(job: "Job") -> Iterator[Callable[[int], None]]:
    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Building", total=len(job.tests))
        yield lambda done: bar.update(task, description="Testing", completed=done)


def _report(verdict: Verdict, out: Path, *, as_json: bool) -> None:
    document = suite_document(verdict)
    (out / "report.json").write_text(json.dumps(document, indent=2))
    (out / "report.html").write_bytes(suite_page(verdict))
    (out / "junit.xml").write_bytes(suite_junit(verdict))
    if as_json:
        show_json(document)
    else:
        show(suite_text(verdict) + f"\nReport: {printable(str(out / 'report.html'))}")


def _share(tests: list[tuple[str, int]], shard: str) -> list[tuple[str, int]]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard)
    if not (match and 1 <= int(match[1]) <= int(match[2]) <= len(tests)):
        raise InputError(
            f"--shard takes I/N, with I from 1 to N and N at most {len(tests)}, not {shard!r}"
        )
    return tests[int(match[1]) - 1 :: int(match[2])]


def _steps(text: str) -> list[int]:
    if not re.fullmatch(r"(\d{1,9}(,\d{1,9})*)?", text):
        raise InputError(f"--steps takes numbers such as 3,17, not {text!r}")
    return [int(each) for each in text.split(",") if each]


def _requests(path: Path) -> list[str]:
    """Replies and traps in a capture were the device's to send."""
    packets = read_packets(path)
    asked = [
        p
        for p in packets
        if not (p.mad and (p.mad.method & RESPONSE_BIT or p.mad.method == Method.TRAP))
    ]
    if not asked:
        raise InputError(f"{path} holds no request")
    return [packet.hex() for packet in asked]
