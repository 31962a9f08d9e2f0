import json
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ibgold.capture.files import read_packets
from ibgold.check.rule import Severity
from ibgold.cli import options
from ibgold.cli.common import name_and_value, show, show_json
from ibgold.cli.training import warn_if_training_is_slow
from ibgold.config.file import load_config
from ibgold.errors import InputError
from ibgold.mad.datagram import RESPONSE_BIT, Method
from ibgold.report.suite import suite_document, suite_junit, suite_text
from ibgold.report.suite_page import suite_page
from ibgold.report.words import printable

_MARKER = ".ibgold"  # shows that a folder is ours to overwrite


@click.command()
@click.argument("config", type=options.PATH, default="ibgold.toml", metavar="[ibgold.toml]")
@click.option("--sim", metavar="NAME", help="icarus, verilator, ghdl, or another of cocotb's.")
@click.option(
    "--stage", multiple=True, metavar="NAME", help="train, discover, configure, protect or traffic."
)
@click.option("--test", multiple=True, metavar="NAME", help="One test.")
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
    default="ibgold-results",
    show_default=True,
    metavar="DIR",
    help="For the reports, pcap and logs.",
)
@click.option("--waves", is_flag=True, help="Record waves.")
@options.strict
@click.option("--exit-first", "-x", is_flag=True, help="Stop at a failure.")
@options.as_json
def verify(
    config: Path,
    sim: str | None,
    stage: Sequence[str],
    test: Sequence[str],
    parameter: Sequence[str],
    seed: int,
    seeds: int,
    steps: str,
    replay: Path | None,
    jobs: int,
    shard: str,
    out: Path,
    waves: bool,
    strict: bool,
    exit_first: bool,
    as_json: bool,
) -> int:
    """Run the conformance suite against your RTL."""
    from cocotbext.ib.sim import jobs as runner  # these load cocotb
    from cocotbext.ib.sim.build import default_simulator
    from ibgold.suite.plan import REPLAY, plan

    loaded, parameters = load_config(config), dict(map(name_and_value, parameter))
    tests = [(REPLAY, 0)]
    if not replay:
        every_seed = range(seed, seed + seeds)
        tests = plan(stage, test, every_seed, has_lanes=loaded.dut.has_symbols)
    failing = [Severity.VIOLATION, *[Severity.WARNING] * strict]
    job = runner.Job(
        _share(tests, shard),
        _steps(steps),
        _requests(replay) if replay else [],
        failing * exit_first,
    )
    simulator = (sim or default_simulator(loaded)).lower()
    if replay and replay.resolve().is_relative_to(out.resolve()):
        raise InputError(f"this run would replace {replay}; copy it out of {out} first")
    _claim(out)
    warn_if_training_is_slow(loaded.dut)

    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Building", total=len(job.tests))
        verdict = runner.verify(
            loaded,
            job,
            out,
            simulator,
            parameters=parameters,
            jobs=jobs,
            waves=waves,
            progress=lambda done: bar.update(task, description="Testing", completed=done),
        )

    verdict.strict = strict
    command = [
        "ibgold",
        "verify",
        str(config),
        "--sim",
        simulator,
        *(f"-P{each}" for each in parameter),
    ]
    for result in verdict.results:
        which = ["--replay", str(replay)] if replay else ["--test", result.name]
        which += ["--seed", str(result.seed)] * bool(result.seed)
        which += ["--steps", ",".join(map(str, result.steps))] * bool(result.steps)
        result.replay = shlex.join([*command, *which, "--waves"])
    document = suite_document(verdict)
    (out / "report.json").write_text(json.dumps(document, indent=2))
    (out / "report.html").write_bytes(suite_page(verdict))
    (out / "junit.xml").write_bytes(suite_junit(verdict))
    if as_json:
        show_json(document)
    else:
        show(suite_text(verdict) + f"\nReport: {printable(str(out / 'report.html'))}")
    if not verdict.having("pass") and not verdict.having("fail"):
        raise InputError("no test could run")
    return 0 if verdict.passed else 1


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


def _claim(out: Path) -> None:
    if out.exists() and not (out / _MARKER).exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists, and ibgold did not make it; name another with --out")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARKER).touch()
    for stale in ("report.json", "report.html", "junit.xml", "packets.pcap"):
        (out / stale).unlink(missing_ok=True)
