"""Narrows down why a request got no reply, by trying requests that are more and more like it."""

import contextlib
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ibgold.dut.features import Feature
from ibgold.mad.attributes import NodeInfo
from ibgold.mad.datagram import SMP, DirectedSMP
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SM_LID, subn_get
from ibgold.suite import corrupt
from ibgold.suite.context import TestContext
from ibgold.wire.headers import DEFAULT_P_KEY

_LATENCIES = 8  # the wait for each reply, as a multiple of the quickest so far
_FEWEST_CLOCKS = 500


class _Field(NamedTuple):
    label: str
    value: int  # in the request that got no reply
    usual: int
    changes: Callable[[int], dict[str, Any]]  # for `Packet.edit`, to give it a value
    is_count: bool = False  # a device may have a limit, so it is worth a bisection


async def why_no_reply_to(t: TestContext, request: Packet) -> str:
    """Call it at once after the failure, while the device is still in that state."""
    if not (smp := request.smp) or not t.has(Feature.RESET):  # a board takes no odd requests
        return ""
    clocks = _LATENCIES * t.scoreboard.conversation.latency / t.backend.clock_ns
    timeout, t.timeout = t.timeout, min(t.timeout, max(round(clocks), _FEWEST_CLOCKS))
    try:
        with t.unjudged(), contextlib.suppress(AssertionError):
            return await _narrow_down(t, request, smp)
    finally:
        t.timeout = timeout
    return ""


async def _narrow_down(t: TestContext, request: Packet, smp: SMP) -> str:
    async def is_answered(**fields: Any) -> bool:
        return bool(await t.request(request.edit(**fields)))

    if await is_answered():
        return "It answers the same request when it is sent again, so look at what came before it."
    if not await t.send_request(subn_get(NodeInfo)):
        return "It no longer answers a plain Get(NodeInfo) either, so it is stuck."
    for field in _fields(t, request, smp):
        if field.value == field.usual or not await is_answered(**field.changes(field.usual)):
            continue
        good, bad = field.usual, field.value
        if not field.is_count:
            return f"It is answered with {field.label} {good:#x}, and not with {bad:#x}."
        while abs(bad - good) > 1:
            middle = (good + bad) // 2
            is_good = await is_answered(**field.changes(middle))
            good, bad = (middle, bad) if is_good else (good, middle)
        return f"It is answered at {field.label} {good}, and silent at {bad}."
    return "It still answers a plain Get(NodeInfo)."


def _fields(t: TestContext, request: Packet, smp: SMP) -> Iterator[_Field]:
    def plain(label: str, name: str, layer: object, usual: int, is_count: bool = False) -> _Field:
        return _Field(label, getattr(layer, name), usual, lambda value: {name: value}, is_count)

    def route(hops: int) -> dict[str, Any]:
        return corrupt.route(hops, random.Random(0))

    if isinstance(smp, DirectedSMP):
        yield _Field("HopCount", smp.hop_count, 1, route, is_count=True)
    else:
        yield plain("DLID", "dlid", request.lrh, t.info.lid, is_count=True)
        yield plain("SLID", "slid", request.lrh, SM_LID)
    yield plain("P_Key", "p_key", request.bth, DEFAULT_P_KEY)
    yield plain("Q_Key", "q_key", request.deth, 0)
    yield plain("PSN", "psn", request.bth, 0)
    yield plain("TransactionID", "tid", smp, 1)
    yield plain("M_Key", "m_key", smp, t.info.m_key)
    yield plain("AttributeModifier", "attribute_modifier", smp, 0)
