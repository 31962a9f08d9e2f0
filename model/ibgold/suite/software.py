"""Runs the suite on a device that needs no simulator. For RTL, see `cocotbext.ib.verify.jobs`."""

import contextlib
import sys
from collections.abc import Callable
from pathlib import Path

from ibgold.capture.pcap.writer import PcapWriter
from ibgold.config.file import Config
from ibgold.dut.backends.tables import open_backend
from ibgold.dut.backends.virtual_time import SoftwareBackend, complete
from ibgold.report.results import Result, Verdict
from ibgold.suite.context import TestContext
from ibgold.suite.plan import Job
from ibgold.suite.runner import run_job
from ibgold.suite.verdict import verdict_of


def verify(
    config: Config, job: Job, out: Path, *, progress: Callable[[int], None] = lambda done: None
) -> Verdict:
    """Leaves the build, logs and packets.pcap in `out`. Raises InputError."""
    # A Python device may print, and standard output is for the verdict.
    with contextlib.redirect_stdout(sys.stderr):
        return verify_backend(
            open_backend(config, out, allow_sets=job.allow_sets),
            config,
            job,
            out,
            progress=progress,
        )


def verify_backend(
    backend: SoftwareBackend,
    config: Config,
    job: Job,
    out: Path,
    *,
    progress: Callable[[int], None] = lambda done: None,
) -> Verdict:
    t, results, pcap = TestContext(backend, config), list[Result](), out / "packets.pcap"

    async def play() -> None:
        async for result in run_job(t, job, why_no_reply=_why_no_reply):
            results.append(result)
            progress(len(results))

    with contextlib.closing(backend), pcap.open("wb") as file:
        backend.pcap = PcapWriter(file, is_bench=True)
        progress(0)
        complete(play())
    return verdict_of(
        results,
        top=backend.name,
        simulator=backend.host,
        config=config.path,
        pcap=pcap,
        packets=t.scoreboard.packets,
    )


async def _why_no_reply(t: TestContext) -> str:
    given = {
        "link": "whole packets, from LRH to VCRC",
        "body": "packets from LRH to pad",
        "mad": "256-byte MADs, with HopPointer as on the wire",
    }
    attach = t.backend.attach
    return f'With attach = "{attach}", the device must take and give {given[attach]}.'
