"""The cocotb test that `ibgold verify` runs: it plays its share of the suite."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import cocotb
from cocotb.triggers import Timer

from cocotbext.ib.drivers.stream import now
from cocotbext.ib.sim.map_hints import why_no_link, why_no_reply
from ibgold.check.finding import finding
from ibgold.check.link import rules
from ibgold.check.record import Found, Record
from ibgold.dut.scoreboard import Mismatch
from ibgold.mad.packet import Packet
from ibgold.report.results import Crossing, LocatedFinding, Result
from ibgold.signals.stream import StreamError
from ibgold.suite.context import TESTS, Body, NotRun, TestContext
from ibgold.suite.plan import (
    JOB_VARIABLE,
    PULSE_FILE,
    REPLAY,
    RESULTS_FILE,
    is_random,
    stage_of,
)

_NEED_NO_REPLY = ("train", REPLAY)
_PULSE_CLOCKS = 1000
_MOST_ATTEMPTS = 40  # at shrinking one sequence


@cocotb.test()
async def suite(dut: Any) -> None:
    job = json.loads(Path(os.environ[JOB_VARIABLE]).read_text())
    t, folder = TestContext(dut), Path(os.environ[JOB_VARIABLE]).parent
    (folder / PULSE_FILE).write_text(
        json.dumps({"pid": os.getpid(), "is_exact": t.sink.shape.is_exact})
    )
    cocotb.start_soon(_pulse(t, folder / PULSE_FILE))
    await t.start()
    stopped = ""  # why the rest are not run
    for name, seed in job["tests"]:
        if stopped:
            result = Result(name, stage_of(name), seed, "not-run", stopped)
        else:
            body = _replay(job["replay"]) if name == REPLAY else TESTS[name].body
            result = await _run(t, name, body, seed, job["steps"])
        if result.result == "fail" and t.pins.lanes and not t.lanes.has_trained:
            result.hint = await why_no_link(t)
            stopped = f"the link never trained in {name}"
        elif result.result == "fail" and not t.has_answered and result.stage not in _NEED_NO_REPLY:
            result.hint = await why_no_reply(t)
            stopped = f"no usable reply came in {name}" * bool(result.hint)
        elif result.result == "fail" and len(result.steps) > 1 and not job["steps"]:
            result = await _shrink(t, result)
        if any(each.finding.severity in job["stop_at"] for each in result.findings):
            stopped = stopped or f"the run stopped at {name}"
        with (folder / RESULTS_FILE).open("a") as file:
            file.write(json.dumps(dataclasses.asdict(result)) + "\n")


async def _pulse(t: TestContext, path: Path) -> None:
    """Shows the parent that simulated time is passing."""
    while True:
        await Timer(_PULSE_CLOCKS * t.pins.period)
        path.touch()


def _replay(packets: list[str]) -> Body:
    async def play(t: TestContext) -> None:
        for packet in packets:
            await t.shake_hands(await t.request(Packet.fromhex(packet)))

    return play


async def _run(t: TestContext, name: str, body: Body, seed: int, steps: list[int]) -> Result:
    result, found = Result(name, stage_of(name), seed, "pass"), list[Found]()
    t.scoreboard.warnings.clear()
    t.coverage.hits.clear()
    t.seed, t.steps = seed, list(steps)
    t.random.seed(f"{seed} {name}")
    try:
        await t.begin()
        await body(t)
        await t.finish()
    except NotRun as reason:
        result.result, result.reason = "not-run", str(reason)
    except (Mismatch, StreamError) as error:
        found = list(error.found) if isinstance(error, Mismatch) else []
        if not found:
            rule = rules.STREAM if isinstance(error, StreamError) else rules.STALLED
            message = f"{str(error)[0].upper()}{str(error)[1:]}."
            found = [(Record(b"", number=t.scoreboard.packets + 1), finding(rule, message))]
        result.result, result.reason, result.step = "fail", found[0][1].message, t.step
        result.steps = t.steps if is_random(name) else []
    times = {number: frame.time for number, _, frame in t.transcript}
    once: dict[tuple[str, str], Found] = {}
    for record, each in t.scoreboard.warnings:
        once.setdefault((each.rule, each.message), (record, each))
    result.findings = [
        LocatedFinding.of(record, each, record.time or times.get(record.number, now()))
        for record, each in [*found, *once.values()]
    ]
    result.transcript = [
        Crossing(number, frame.time, from_device, frame.link_packet, frame.data.hex())
        for number, from_device, frame in t.transcript
    ]
    result.coverage = dict(t.coverage.hits)
    return result


async def _shrink(t: TestContext, failure: Result) -> Result:
    """Leave out runs of steps, ever shorter, for as long as the same rule still trips."""
    attempts, size = iter(range(_MOST_ATTEMPTS)), len(failure.steps)
    while size:
        at = 0
        while at < len(failure.steps) - 1 and next(attempts, None) is not None:
            fewer = failure.steps[:at] + failure.steps[min(at + size, len(failure.steps) - 1) :]
            again = await _run(t, failure.name, TESTS[failure.name].body, failure.seed, fewer)
            if again.result == "fail" and again.findings[0].rule == failure.findings[0].rule:
                failure = again
            else:
                at += size
        size //= 2
    return failure
