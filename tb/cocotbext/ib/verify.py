"""Builds a device, spreads the suite's tests over simulators, and gathers their results."""

import contextlib
import dataclasses
import json
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from cocotbext.ib.build import Build
from cocotbext.ib.suite.coverage import BINS
from cocotbext.ib.suite.plan import JOB_VARIABLE, RESULTS_FILE
from ibgold.capture.files import read_records
from ibgold.capture.pcap import HEADER_SIZE
from ibgold.check import rules
from ibgold.config.file import Config
from ibgold.errors import InputError
from ibgold.report.results import Result, Verdict

_RESULT = TypeAdapter(Result)


@dataclasses.dataclass(frozen=True)
class Job:
    tests: Sequence[tuple[str, int]]  # each with its seed
    steps: Sequence[int] = ()
    replay: Sequence[str] = ()  # packets, in hex
    stop_at: Sequence[str] = ()  # severities


def verify(
    config: Config,
    job: Job,
    out: Path,
    simulator: str,
    *,
    parameters: Mapping[str, int | str] = {},
    jobs: int = 1,
    waves: bool = False,
    transactor: bool = True,
    progress: Callable[[int], None] = lambda done: None,
) -> Verdict:
    """Leaves logs, packets.pcap and any waves in `out`. Raises InputError."""
    for stale in out.glob("job-*"):
        shutil.rmtree(stale)
    count = min(jobs, len(job.tests))
    shares = {
        out / f"job-{n + 1}": dataclasses.replace(job, tests=job.tests[n::count])
        for n in range(count)
    }
    with _build_directory(out, simulator) as directory, ThreadPoolExecutor(count) as pool:
        options: dict[str, Any] = {
            "parameters": parameters,
            "transactor": transactor,
            "waves": waves,
        }
        build = Build(config, directory, simulator, log=out / "build.log", **options)
        running = [pool.submit(_simulate, build, *each) for each in shares.items()]
        progress(0)
        while wait(running, timeout=0.2).not_done:
            progress(sum(len(_lines(each)) for each in shares))
        for each in running:
            each.result()

    results, packets = _gather(shares, out / "packets.pcap")
    results.sort(key=lambda result: list(job.tests).index((result.name, result.seed)))
    hits = sum((Counter(result.coverage) for result in results), Counter[str]())
    coverage = {
        group: {name: hits[f"{group}/{name}"] for name in names} for group, names in BINS.items()
    }
    pcap, top = str(out / "packets.pcap"), config.dut.top or ""
    return Verdict(top, simulator, results, packets, pcap, coverage, _not_checked(config, build))


@contextlib.contextmanager
def _build_directory(out: Path, simulator: str) -> Iterator[Path]:
    """Verilator's makefiles cannot bear a space or the like in their path."""
    if simulator != "verilator" or re.fullmatch(r"[\w./+-]+", str(out.resolve())):
        yield out / "build"
    else:
        with tempfile.TemporaryDirectory(prefix="ibgold-") as directory:
            yield Path(directory)


def _simulate(build: Build, directory: Path, job: Job) -> None:
    directory.mkdir()
    (path := directory.resolve() / "job.json").write_text(json.dumps(dataclasses.asdict(job)))
    build.run(["cocotbext.ib.suite.worker"], directory, environment={JOB_VARIABLE: str(path)})


def _lines(directory: Path) -> list[str]:
    path = directory / RESULTS_FILE
    return path.read_text().splitlines() if path.exists() else []


def _gather(shares: Mapping[Path, Job], pcap: Path) -> tuple[list[Result], int]:
    """The jobs' pcaps are joined, and their packets numbered as they then stand."""
    results, packets = [], 0
    with pcap.open("wb") as joined:
        for directory, job in shares.items():
            found = [_RESULT.validate_json(line) for line in _lines(directory)]
            if len(found) < len(job.tests):
                raise InputError(
                    f"the simulation ended in {job.tests[len(found)][0]}: {_why(directory)}"
                )
            for result in found:
                for crossing in (*result.transcript, *(each.packet for each in result.findings)):
                    crossing.number += packets
            results += found
            if (part := directory / "packets.pcap").exists():
                with part.open("rb") as file:
                    file.seek(HEADER_SIZE if joined.tell() else 0)
                    shutil.copyfileobj(file, joined)
                packets += sum(1 for _ in read_records(str(part)))
                part.unlink()
    return results, packets


def _why(directory: Path) -> str:
    log = directory / "run.log"
    lines = log.read_text(errors="replace").splitlines()
    causes = [
        line.strip() for line in lines if re.search(r"Error: |\$finish|\$fatal|FATAL|:error:", line)
    ]
    return f"{causes[0] if causes else 'the simulator stopped'} (see {log})"


def _not_checked(config: Config, build: Build) -> list[dict[str, Any]]:
    framing = [rules.LENGTH.id, rules.DOUBLE_VCRC.id]
    if config.dut.attach != "link":
        ids, reason = (
            [rules.ICRC.id, rules.VCRC.id, *framing],
            "the CRCs, which are added below this device",
        )
    elif not build.shows_length:
        ids, reason = framing, "the exact length of its packets, since tx has no keep or count"
    else:
        return []
    return [
        {"file": str(config.path), "packet": None, "line": None, "rules": ids, "reason": reason}
    ]
