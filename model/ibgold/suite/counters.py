"""The steps that read, clear and judge the PMA's counters."""

from typing import TypeVar

from ibgold.check.sma import rules
from ibgold.mad.counters import PortCounters, PortCountersExtended
from ibgold.mad.requests import perf_clear, perf_get
from ibgold.suite.context import LID, TestContext

C = TypeVar("C", PortCounters, PortCountersExtended)


async def counters(t: TestContext, kind: type[C]) -> C:
    t.expect_pma()
    return (await t.request_ok(perf_get(kind, to_lid=LID, port=t.port_number))).attribute(kind)


def expect_counts(
    t: TestContext, counts: PortCounters | PortCountersExtended, **allowed: range
) -> None:
    for name, values in allowed.items():
        value, label = getattr(counts, name), counts.FIELDS[name].label
        words = f"{values[0]} to {values[-1]}" if len(values) > 1 else str(values[0])
        t.expect(value in values, rules.COUNTER, f"{label} is {value}, and should be {words}.")


def exactly(count: int) -> range:
    return range(count, count + 1)


async def clear(t: TestContext, kind: type[C], counter_select: int = 0xFFFF) -> None:
    t.expect_pma()
    request = perf_clear(kind, to_lid=LID, port=t.port_number, counter_select=counter_select)
    await t.request_ok(request)
