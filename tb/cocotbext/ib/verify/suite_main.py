"""The cocotb test that `ibgold verify` runs: it plays its share of the suite."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import Timer

from cocotbext.ib.backend import CocotbBackend, running_config
from cocotbext.ib.verify.jobs import JOB_VARIABLE, PULSE_FILE, RESULTS_FILE
from cocotbext.ib.verify.map_hints import why_no_link, why_no_reply
from ibgold.suite.context import TestContext
from ibgold.suite.plan import Job
from ibgold.suite.runner import run_job

_PULSE_CLOCKS = 1000


@cocotb.test()
async def suite(dut: Any) -> None:
    path, config = Path(os.environ[JOB_VARIABLE]), running_config()
    job, backend = Job(**json.loads(path.read_text())), CocotbBackend(dut, config.dut)
    (path.parent / PULSE_FILE).write_text(json.dumps({"pid": os.getpid()}))
    cocotb.start_soon(_pulse(backend.period, path.parent / PULSE_FILE))
    t = TestContext(backend, config)
    async for result in run_job(t, job, why_no_link=why_no_link, why_no_reply=why_no_reply):
        with (path.parent / RESULTS_FILE).open("a") as file:
            file.write(json.dumps(dataclasses.asdict(result)) + "\n")


async def _pulse(period: int, path: Path) -> None:
    """Shows the parent that simulated time is passing."""
    while True:
        await Timer(_PULSE_CLOCKS * period)
        path.touch()
