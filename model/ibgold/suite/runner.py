"""Plays a job's tests on one device, and turns what happens in each into its result."""

import dataclasses
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from pathlib import Path

from ibgold.check import device_rules
from ibgold.check.finding import finding
from ibgold.check.link import rules
from ibgold.check.record import Found, Record
from ibgold.check.rule import Severity
from ibgold.check.sma.rules import NO_REPLY
from ibgold.dut.errors import DeviceFault, Unsendable
from ibgold.dut.features import Feature
from ibgold.dut.scoreboard import Mismatch
from ibgold.errors import InputError
from ibgold.mad.packet import Packet
from ibgold.report.results import BringUp, Crossing, LocatedFinding, NotChecked, Result
from ibgold.signals.stream import StreamError
from ibgold.suite.context import NotRun, TestContext
from ibgold.suite.no_reply import why_no_reply_to
from ibgold.suite.options import Option
from ibgold.suite.plan import REPLAY, Job, has_no_sma, stage_of
from ibgold.suite.registry import Test
from ibgold.suite.stages import TESTS
from ibgold.suite.stages.transport.connection import unseen
from ibgold.suite.survey import ever_answers, survey, try_bring_up

Hint = Callable[[TestContext], Awaitable[str]]

_NEED_NO_REPLY = ("train", REPLAY)
_USE_OPTIONS = ("configure", "protect", "traffic")
_EXPLAIN_THEMSELVES = (
    device_rules.BENCH_ERROR.id,
    device_rules.CRASH.id,
    device_rules.SANITIZER.id,
    device_rules.HANG.id,
)
_BRING_UP = "opensm_brings_the_port_to_active"
_MOST_ATTEMPTS = 40  # at shrinking one sequence


async def _no_hint(t: TestContext) -> str:
    return ""


async def run_job(
    t: TestContext, job: Job, *, why_no_link: Hint = _no_hint, why_no_reply: Hint = _no_hint
) -> AsyncIterator[Result]:
    """A back end may pass functions that explain a device which never trains or never answers."""
    await t.start()
    is_surveyed = is_dead = False
    stopped = ""  # why the rest are not run
    explained: set[str] = set()
    without_sma = (*_NEED_NO_REPLY, *["transport"] * has_no_sma(t.config))
    for name, seed in job.tests:
        if reason := stopped or ("--skip names it" if name in job.skip else ""):
            result = Result(name, stage_of(name), seed, "not-run", reason)
            if name == _BRING_UP and is_dead:
                result.bring_up = BringUp(False, stopped)
            yield result
            continue
        test = _replay(job.replay) if name == REPLAY else TESTS[name]
        if test.stage in _USE_OPTIONS and not is_surveyed:
            t.prepare("survey", 0)
            await survey(t)
            is_surveyed = True
        result = await run_test(t, test, seed, job.steps)
        has_failed = result.result == "fail" and result.findings[0].rule not in _EXPLAIN_THEMSELVES
        if has_failed and t.has(Feature.LANES) and not t.lanes.has_trained:
            result.hint = await why_no_link(t)
            stopped = f"the link never trained in {name}"
        elif has_failed and test.stage not in without_sma and not await ever_answers(t):
            result.hint = await why_no_reply(t)
            stopped = f"no usable reply came in {name}" if result.hint else ""
        else:
            hint = await _explain_no_reply(t, result, explained)
            if len(result.steps) > 1 and not job.steps:
                result = await _shrink(t, test, result)
            result.hint = hint
        is_dead = bool(stopped)
        if name == _BRING_UP and t.has(Feature.RESET):
            result.bring_up = BringUp(True) if result.result == "pass" else await try_bring_up(t)
        if any(each.counts and each.finding.severity in job.stop_at for each in result.findings):
            stopped = stopped or f"the run stopped at {name}"
        yield result


async def run_test(t: TestContext, test: Test, seed: int, steps: Sequence[int] = ()) -> Result:
    """Only InputError ends the run. Any other exception is this test's result."""
    result, found = Result(test.name, test.stage, seed, "pass"), list[Found]()
    t.prepare(test.name, seed, steps)
    try:
        t.needs(*test.needs)
        await t.begin()
        await test.body(t)
        await t.finish()
    except NotRun as reason:
        result.result, result.reason = "not-run", str(reason)
        found = [_absent(reason.option)] if reason.option else []
    except Unsendable as reason:
        result.result, result.reason = "not-run", str(reason)
    except InputError:
        raise
    except Exception as error:
        found = _findings_of(t, error)
        result.result, result.step = "fail", t.step
        result.reason = found[0][1].message.partition("\n")[0]
        result.steps = t.steps if test.is_random else []

    times = {number: frame.time for number, _, frame in t.transcript}
    warnings: dict[tuple[str, str], Found] = {}
    for record, each in t.scoreboard.warnings:
        warnings.setdefault((each.rule, each.message), (record, each))
    result.findings = [
        LocatedFinding.of(
            record,
            each,
            record.time or times.get(record.number, t.now()),
            t.scoreboard.waiver_of(each),
        )
        for record, each in [*found, *warnings.values()]
    ]
    violations = [each for each in result.findings if each.finding.severity == Severity.VIOLATION]
    if violations and all(each.waiver for each in violations):
        result.result, result.reason = "not-run", f"{violations[0].waiver} is waived"
    result.transcript = [
        Crossing(number, frame.time, from_device, frame.link_packet, frame.data.hex())
        for number, from_device, frame in t.transcript
    ]
    result.coverage = dict(t.coverage.hits)
    result.not_checked = [*t.backend.not_checked, *_other_ports(t)]
    if test.stage == "transport":
        result.not_checked += unseen(t)
    return result


async def _explain_no_reply(t: TestContext, result: Result, explained: set[str]) -> str:
    """A report shows the hint of a cause's first test, so each cause is narrowed down once."""
    first = result.findings[0] if result.findings and result.result != "pass" else None
    if not first or first.rule != NO_REPLY.id or first.finding.message in explained:
        return ""
    explained.add(first.finding.message)
    return await why_no_reply_to(t, Packet.fromhex(first.packet.data))


def _findings_of(t: TestContext, error: Exception) -> list[Found]:
    if isinstance(error, Mismatch) and error.found:
        return list(error.found)
    if isinstance(error, DeviceFault):
        numbers = [number for number, _, frame in t.transcript if frame.data == error.request]
        return [(Record(error.request, number=max(numbers, default=0)), error.finding)]
    nowhere = Record(b"", number=t.scoreboard.packets + 1)
    if isinstance(error, Mismatch | StreamError):
        has_credits = isinstance(error, Mismatch) and not t.config.is_roce
        rule = rules.STALLED if has_credits else rules.STREAM
        return [(nowhere, finding(rule, f"{str(error)[0].upper()}{str(error)[1:]}."))]
    place = traceback.extract_tb(error.__traceback__)[-1]
    message = (
        f"The test raised {type(error).__name__}: {error}, "
        f"at {Path(place.filename).name}:{place.lineno}."
    )
    return [(nowhere, finding(device_rules.BENCH_ERROR, message))]


def _absent(option: Option) -> Found:
    """A device that says in PortInfo what it lacks misleads nobody, so that is only a note."""
    reason, loss, is_declared = option.value
    found = finding(device_rules.FEATURE_ABSENT, f"{reason[0].upper()}{reason[1:]}. {loss}")
    if is_declared:
        found = dataclasses.replace(found, severity=Severity.NOTE)
    return Record(b"", number=0), found


def _other_ports(t: TestContext) -> Iterator[NotChecked]:
    others = [str(n) for n in range(1, t.node.num_ports + 1) if n != t.port_number]
    if others:
        which = f"port {others[0]}" if len(others) == 1 else f"{len(others)} other ports"
        yield NotChecked([], f"{which}, since the cable is in port {t.port_number}")


def _replay(packets: Sequence[str]) -> Test:
    async def play(t: TestContext) -> None:
        for packet in packets:
            await t.shake_hands(await t.request(Packet.fromhex(packet)))

    return Test(REPLAY, REPLAY, play)


async def _shrink(t: TestContext, test: Test, failure: Result) -> Result:
    """Leave out runs of steps, ever shorter, for as long as the same rule still trips."""
    attempts, size = iter(range(_MOST_ATTEMPTS)), len(failure.steps)
    if failure.findings[0].rule == device_rules.HANG.id:
        return failure  # each attempt would wait for the hang again
    while size:
        at = 0
        while at < len(failure.steps) - 1 and next(attempts, None) is not None:
            fewer = failure.steps[:at] + failure.steps[min(at + size, len(failure.steps) - 1) :]
            again = await run_test(t, test, failure.seed, fewer)
            if again.result == "fail" and again.findings[0].rule == failure.findings[0].rule:
                failure = again
            else:
                at += size
        size //= 2
    return failure
