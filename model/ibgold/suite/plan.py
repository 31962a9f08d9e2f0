"""Which tests a run of the suite plays."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from ibgold.check.rule import RULES
from ibgold.config.file import Config
from ibgold.errors import InputError
from ibgold.suite.registry import STAGES
from ibgold.suite.stages import TESTS

REPLAY = "replay"


@dataclass(frozen=True)
class Job:
    """What one process runs."""

    tests: Sequence[tuple[str, int]]  # each with its seed
    steps: Sequence[int] = ()
    replay: Sequence[str] = ()  # packets, in hex
    stop_at: Sequence[str] = ()  # severities
    skip: Sequence[str] = ()  # tests that are reported as not run
    allow_sets: bool = False  # to a board


def stage_of(name: str) -> str:
    return TESTS[name].stage if name in TESTS else REPLAY


def check_names(given: Sequence[str], valid: Sequence[str], noun: str) -> None:
    for name in (each for each in given if each not in valid):
        near = difflib.get_close_matches(name, valid, n=1) or (valid if noun == "stage" else [])
        hint = f"; try {' or '.join(near)}" if near else ""
        raise InputError(f"there is no {noun} {name!r}{hint}")


def check_waivers(config: Config) -> None:
    try:
        check_names(list(config.waivers), [*RULES, *TESTS], "rule or test")
    except InputError as error:
        raise InputError(f"{config.path}: waivers: {error}") from None


def check_transport(config: Config, stages: Sequence[str], names: Sequence[str]) -> None:
    """Raises InputError if the file rules out a stage that is asked for."""
    asked = {*stages, *(stage_of(name) for name in names if name in TESTS)} & {*STAGES}
    if "transport" in asked and not config.transport:
        raise InputError(
            f"the stage transport needs a [transport] table, and {config.path} has none"
        )
    if has_no_sma(config) and (other := asked - {"transport"}):
        reason = "is on RoCEv2" if config.is_roce else "gives a lid, and so has no SMA"
        raise InputError(
            f"the stage {min(other)} does not apply: the device in {config.path} {reason}"
        )


def has_no_sma(config: Config) -> bool:
    return bool(config.transport and (config.transport.is_roce or config.transport.lid))


def plan(
    stages: Sequence[str],
    names: Sequence[str],
    seeds: range,
    *,
    has_lanes: bool = False,
    is_software: bool = False,
    is_board: bool = False,
    has_transport: bool = False,
    only_transport: bool = False,
) -> list[tuple[str, int]]:
    """Each test with its seed, in the order of bring-up. Only random sequences take every seed.

    A test that is only for another kind of back end is left out, unless it is asked for.
    """
    check_names(stages, STAGES, "stage")
    check_names(names, list(TESTS), "test")
    suits = {"any": True, "lanes": has_lanes, "software": is_software, "board": is_board}
    suits = {kind: it and not only_transport for kind, it in suits.items()}
    suits["transport"] = has_transport
    chosen = [
        test
        for test in sorted(TESTS.values(), key=lambda it: (STAGES.index(it.stage), it.is_random))
        if test.name in names or test.stage in stages or not (stages or names)
        if suits[test.only_for] or test.name in names or test.stage in {*stages} & {"train"}
    ]
    return [
        (test.name, seed) for test in chosen for seed in (seeds if test.is_random else seeds[:1])
    ]
