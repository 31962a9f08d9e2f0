"""However an exchange is written, `check` gives the right verdict or none."""

import os
from collections import Counter

from ibgold.capture.files import read_capture
from ibgold.check.offline.checker import CaptureChecker
from ibgold.check.record import Record
from support.layouts import case

ONE_A_LINE = ("words_log", "packets_log")


def outcome(ibgold, saved, example):
    """The text is "read" if it gives the status and the number of packets that were written."""
    (checker := CaptureChecker()).follow(
        Record(each, number=number, link_packet=len(each) == 6)
        for number, each in enumerate(example.packets, start=1)
    )
    expected, path = 0 if checker.passed() else 1, saved(example.text)
    assert example.fault or expected == 0
    run = ibgold("check", path, "--json")
    if run.status == 2:
        return "refused"
    if run.status != expected:
        return "wrong"
    if expected == 1:
        return "read" if run.json["packets"] == len(example.packets) else "partly read"
    found = [each.data for each in read_capture(str(path)) if each.number]
    return "read" if sorted(found) == sorted(example.packets) else "wrong"


def test_no_layout_gives_a_wrong_verdict_and_most_are_read(ibgold, saved):
    count = int(os.environ.get("LAYOUTS") or 250)
    first, results = count * int(os.environ.get("SEED") or 0), {}
    for seed in range(first, first + count):
        example = case(seed)
        results[seed] = example.layout, outcome(ibgold, saved, example)
    tally = Counter(results.values())
    print(*(f"{layout}, {result}: {n}" for (layout, result), n in sorted(tally.items())), sep="\n")
    assert [seed for seed, (_, result) in results.items() if result == "wrong"] == []
    read = [result == "read" for layout, result in results.values() if layout in ONE_A_LINE]
    assert sum(read) >= 0.9 * len(read)
