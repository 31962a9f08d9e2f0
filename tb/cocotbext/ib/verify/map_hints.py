"""A device that never trains or never answers is more often mapped wrongly than broken.

Each function tries other maps on the running device, and gives a hint.
"""

import contextlib
import itertools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from cocotbext.ib.backend import CocotbBackend
from ibgold.dut.scoreboard import Mismatch
from ibgold.endpoint.training import scaled
from ibgold.mad.attributes import NodeInfo
from ibgold.mad.requests import subn_get
from ibgold.rtl.draft import TRAINING_SCALE
from ibgold.signals.stream import StreamError
from ibgold.suite.context import TestContext

_PATIENCE = 4000  # clocks, for each guess at a port map
_ENDS = {False: "lsb", True: "msb"}


class _Guess(NamedTuple):
    words: str  # the change to ibgold.toml
    changes: Sequence[tuple[object, str, Any]]  # each an object, its attribute, and a value


def _pins(t: TestContext) -> CocotbBackend:
    assert isinstance(t.backend, CocotbBackend)
    return t.backend


def _other_resets(t: TestContext) -> list[list[_Guess]]:
    """The other polarity for each reset, and then for all of them."""
    resets, guesses = _pins(t).resets, []
    for chosen in dict.fromkeys([*((each,) for each in resets), tuple(resets)]):
        flipped = {
            it: replace(it, active="low" if it.active == "high" else "high") for it in chosen
        }
        words = [
            f'active = "{it.active}"' + f" for {it.signal}" * (len(resets) > 1)
            for it in flipped.values()
        ]
        change = _pins(t), "resets", [flipped.get(each, each) for each in resets]
        guesses.append([_Guess(f"{' and '.join(words)} in dut.reset", [change])])
    return guesses


async def why_no_link(t: TestContext) -> str:
    lanes = t.lanes
    ports, where = (lanes.rx, lanes.tx), "in dut.rx and dut.tx"
    guesses = _other_resets(t)
    if lanes.rx.lanes > 1 and lanes.skew:
        guesses.append([_Guess("lane_skew = 0 in dut", [(lanes, "skew", 0)])])
    for other_byte, other_lane in ((True, False), (False, True), (True, True)):
        msb, is_reversed = lanes.rx.msb ^ other_byte, lanes.rx.lanes_reversed ^ other_lane
        words = f'first_byte = "{_ENDS[msb]}"'
        words += f' and first_lane = "{_ENDS[msb ^ is_reversed]}"' * (lanes.rx.lanes > 1)
        changes = [(port, "msb", msb) for port in ports]
        changes += [(port, "lanes_reversed", is_reversed) for port in ports]
        if lanes.rx.lanes > 1 or not other_lane:
            guesses.append([_Guess(f"{words} {where}", changes)])

    async def trains() -> None:
        await t.begin(train=False)
        # A device that never trains breaks other rules too, which must not end the wait.
        for _ in range(lanes.patience // 1000):
            await t.backend.wait(1000)
            if lanes.has_trained:
                return

    if words := await _first_that_works(t, guesses, trains, lambda: lanes.has_trained):
        return f"It trains with {words}."
    scale = t.backend.time_scale.training
    too_fast = (
        f" At time_scale.training = {scale}, the shortest timer lasts only {scaled(2, scale)} ns, "
        f"which may be too short for the device: try {TRAINING_SCALE}, in the RTL too."
    )
    return (
        "No other reset polarity, skew or order of symbols helps. If the device does not train, "
        f"set link_starts_up in [dut].{too_fast * (scale > TRAINING_SCALE)}{_held(t)}"
    )


async def why_no_reply(t: TestContext) -> str:
    is_silent = not t.received
    if t.backend.lanes and not t.config.dut.link_starts_up:
        return f"The link trains, so the map of rx and tx is right.{_held(t)}" * is_silent

    async def ask(wait: int = 0) -> None:
        await t.begin()
        if wait:
            await t.backend.wait(wait * t.backend.clock_ns)
        await t.request(subn_get(NodeInfo))

    orders = [
        _Guess(
            f'first_byte = "{_ENDS[not shape.msb]}" in dut.{key}', [(shape, "msb", not shape.msb)]
        )
        for key, shape in (("rx", _pins(t).source.shape), ("tx", _pins(t).sink.shape))
    ]
    mixes = itertools.product([[], *_other_resets(t)], [[], orders[:1], orders[1:], orders])
    guesses = sorted((reset + order for reset, order in mixes), key=len)[1:]
    if words := await _first_that_works(t, guesses, ask, lambda: t.has_answered):
        return f"It answers with {words}."
    with contextlib.suppress(Mismatch, StreamError):
        await ask(t.timeout)
    if t.has_answered:
        return f"It answers with settle = {t.timeout} in dut.reset, so it needs time after a reset."
    return f"The other reset polarity and the other byte order do not help.{_held(t)}" * is_silent


def _held(t: TestContext) -> str:
    names = ", ".join(_pins(t).undriven)
    return f" These inputs are held at 0: {names}." if names else ""


async def _first_that_works(
    t: TestContext,
    guesses: Sequence[Sequence[_Guess]],
    attempt: Callable[[], Awaitable[None]],
    has_worked: Callable[[], bool],
) -> str:
    for together in guesses:
        changes = [change for guess in together for change in guess.changes]
        changes.append((t, "timeout", min(t.timeout, _PATIENCE)))
        with _changed(changes), contextlib.suppress(Mismatch, StreamError):
            await attempt()
        if has_worked():
            return " and ".join(guess.words for guess in together)
    return ""


@contextlib.contextmanager
def _changed(changes: Sequence[tuple[object, str, Any]]) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for target, name, value in changes:
            undo.callback(setattr, target, name, getattr(target, name))
            setattr(target, name, value)
        yield
