"""Which tests a run of the suite plays, and how the two sides of the simulator exchange them."""

import difflib
from collections.abc import Sequence

from ibgold.errors import InputError
from ibgold.suite import stages as _stages  # noqa: F401
from ibgold.suite.context import STAGES, TESTS

JOB_VARIABLE = "IBGOLD_JOB"
PULSE_FILE = "pulse.json"
RESULTS_FILE = "results.jsonl"
REPLAY = "replay"


def stage_of(name: str) -> str:
    return TESTS[name].stage if name in TESTS else REPLAY


def plan(
    stages: Sequence[str], names: Sequence[str], seeds: range, *, has_lanes: bool = False
) -> list[tuple[str, int]]:
    """Each test with its seed, in the order of bring-up. Only random sequences take every seed.

    Without `has_lanes`, the tests of lanes are left out unless they are asked for.
    """
    for given, known, noun in ((stages, STAGES, "stage"), (names, list(TESTS), "test")):
        for each in set(given) - set(known):
            near = difflib.get_close_matches(each, known, n=1) or (known if noun == "stage" else [])
            raise InputError(
                f"there is no {noun} {each!r}" + f"; try {' or '.join(near)}" * bool(near)
            )
    chosen = [
        test
        for test in sorted(TESTS.values(), key=lambda t: (STAGES.index(t.stage), is_random(t.name)))
        if test.name in names or test.stage in stages or not (stages or names)
        if has_lanes
        or not test.on_lanes
        or test.name in names
        or test.stage in set(stages) & {"train"}
    ]
    return [
        (test.name, seed)
        for test in chosen
        for seed in (seeds if is_random(test.name) else seeds[:1])
    ]


def is_random(name: str) -> bool:
    return name.startswith("random_")
