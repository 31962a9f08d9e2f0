"""Builds a device, spreads the suite's tests over simulators, and gathers their results."""

import contextlib
import dataclasses
import itertools
import json
import os
import re
import shutil
import signal
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from cocotbext.ib.sim.build import Build
from ibgold.capture.pcap.pcap import HEADER_SIZE
from ibgold.capture.pcap.writer import count_records
from ibgold.config.file import Config
from ibgold.errors import InputError
from ibgold.report.results import Result, Verdict
from ibgold.suite.plan import Job, stage_of
from ibgold.suite.verdict import verdict_of

JOB_VARIABLE = "IBGOLD_JOB"
PULSE_FILE = "pulse.json"
RESULTS_FILE = "results.jsonl"
STALL_SECONDS = 60  # for a thousand clocks
_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows, SIGTERM cannot be caught
_RESULT = TypeAdapter(Result)


def verify(
    config: Config,
    job: Job,
    out: Path,
    simulator: str,
    *,
    parameters: Mapping[str, int | float | str] = {},
    jobs: int = 1,
    waves: bool = False,
    transactor: bool = True,
    progress: Callable[[int], None] = lambda done: None,
) -> Verdict:
    """Leaves logs, packets.pcap and any waves in `out`. Raises InputError."""
    for stale in out.glob("job-*"):
        if stale.is_dir() and re.fullmatch(r"job-\d+", stale.name):
            shutil.rmtree(stale)
    count = min(jobs, len(job.tests))
    shares = {
        out / f"job-{n + 1}": dataclasses.replace(job, tests=job.tests[n::count])
        for n in range(count)
    }
    with ThreadPoolExecutor(count) as pool:
        options: dict[str, Any] = {
            "parameters": parameters,
            "transactor": transactor,
            "waves": waves,
        }
        build = Build(config, out / "build", simulator, log=out / "build.log", **options)
        running = {
            job_dir: pool.submit(_simulate, build, job_dir, share)
            for job_dir, share in shares.items()
        }
        progress(0)
        try:
            while wait(running.values(), timeout=0.2).not_done:
                progress(sum(len(_lines(each)) for each in shares))
                for job_dir in (each for each in running if not running[each].done()):
                    _check_pulse(job_dir)
        finally:
            for job_dir in (each for each in running if not running[each].done()):
                if pulse := _pulse(job_dir):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pulse["pid"], _KILL)
        for each in running.values():
            each.result()

    results, packets = _gather(shares, out / "packets.pcap")
    results.sort(key=lambda result: list(job.tests).index((result.name, result.seed)))
    return verdict_of(
        results,
        top=config.dut.top or "",
        simulator=simulator,
        config=config.path,
        pcap=out / "packets.pcap",
        packets=packets,
        messages=list(dict.fromkeys(line for each in shares for line in _complaints(each))),
    )


def _simulate(build: Build, directory: Path, job: Job) -> None:
    directory.mkdir()
    (path := directory.resolve() / "job.json").write_text(json.dumps(dataclasses.asdict(job)))
    build.run(["cocotbext.ib.verify.suite_main"], directory, environment={JOB_VARIABLE: str(path)})


def _pulse(directory: Path) -> dict[str, Any]:
    """What a simulator says of itself, once it has started."""
    with contextlib.suppress(OSError, ValueError):
        return dict(json.loads((directory / PULSE_FILE).read_text()))
    return {}


def _check_pulse(directory: Path) -> None:
    if _pulse(directory) and time.time() - (directory / PULSE_FILE).stat().st_mtime > STALL_SECONDS:
        raise InputError(
            f"simulated time has stood still for {STALL_SECONDS} seconds, as in a "
            f"combinational loop (see {directory / 'run.log'})"
        )


def _lines(directory: Path) -> list[str]:
    path = directory / RESULTS_FILE
    return path.read_text().splitlines() if path.exists() else []


def _gather(shares: Mapping[Path, Job], pcap: Path) -> tuple[list[Result], int]:
    """The jobs' pcaps are joined, and their packets numbered as they then stand."""
    results, packets = [], 0
    with pcap.open("wb") as joined:
        for directory, job in shares.items():
            found = [_RESULT.validate_json(line) for line in _lines(directory)]
            if lost := job.tests[len(found) :]:
                reason = f"the simulation ended in {lost[0][0]}: {_why(directory)}"
                if not any(each.result == "fail" for each in found):
                    raise InputError(reason)
                found += [
                    Result(name, stage_of(name), seed, "not-run", reason) for name, seed in lost
                ]
            for result in found:
                for crossing in (*result.transcript, *(each.packet for each in result.findings)):
                    crossing.number += packets * bool(crossing.number)  # 0 is no packet
            results += found
            if (part := directory / "packets.pcap").exists():
                with part.open("rb") as file:
                    file.seek(HEADER_SIZE if joined.tell() else 0)
                    shutil.copyfileobj(file, joined)
                    packets += count_records(file)
                part.unlink()
    return results, packets


def _matching(directory: Path, pattern: str) -> list[str]:
    with (directory / "run.log").open(errors="replace") as log:
        return list(itertools.islice((line.strip() for line in log if re.search(pattern, line)), 3))


def _complaints(directory: Path) -> list[str]:
    """The first few errors that the RTL or the simulator printed."""
    return _matching(
        directory,
        r"^(ERROR|FATAL):|%Error|%Warning.*readmem|\((assertion|report) (error|failure)\)",
    )


def _why(directory: Path) -> str:
    causes = _complaints(directory) or _matching(directory, r"Error: |\$finish|\$stop|:error:")
    return f"{causes[0] if causes else 'the simulator stopped'} (see {directory / 'run.log'})"
