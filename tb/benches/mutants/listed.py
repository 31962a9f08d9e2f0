"""Copies of hdl/ with one thing changed, and what `ibgold verify` makes of them. `make mutants`."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from cocotbext.ib.sim.simulators import why_unusable
from cocotbext.ib.verify.jobs import Job, verify
from ibgold.config.file import load_config
from ibgold.suite.plan import plan
from paths import REFERENCE, ROOT, SYMBOLS


class Mutant(NamedTuple):
    stage: str
    rule: str
    edits: list
    config: Path


def _load(name):
    return tomllib.loads(Path(__file__).with_name(name).read_text())


MUTANTS = {
    name: Mutant(stage, rule, edits, config)
    for file, config in (("mutants.toml", REFERENCE), ("lane_mutants.toml", SYMBOLS))
    for stage, entries in _load(file).items()
    for name, (rule, *edits) in entries.items()
}
LEGAL_VARIANTS = _load("legal_variants.toml")


def edited_texts(edits):
    texts, items = {}, iter(edits)
    for item in items:
        if item.endswith(".sv"):
            texts.setdefault(name := item, (REFERENCE.parent / item).read_text())
            continue
        count = texts[name].count(item)
        assert count == 1, f"{name} has {item!r} {count} times"
        texts[name] = texts[name].replace(item, next(items))
    return texts


def edited_copy(edits, directory, config=REFERENCE):
    shutil.rmtree(hdl := directory / "hdl", ignore_errors=True)
    shutil.copytree(REFERENCE.parent, hdl)
    for name, text in edited_texts(edits).items():
        (hdl / name).write_text(text)
    return load_config(hdl / config.name)


def run_ibgold(arguments, directory):
    """The report of `ibgold verify`, which is run as a user would run it."""
    command = [sys.executable, "-m", "ibgold", *map(str, arguments), "--json"]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def first_finding(mutant, directory, simulator, tests=()):
    """The test that first complains of a mutant, and its finding; None if it survives."""
    config = edited_copy(mutant.edits, directory, mutant.config)
    chosen = [f"--test={name}" for name in tests] or [f"--stage={mutant.stage}"]
    arguments = ["verify", config.path, "--sim", simulator, "--strict", "--exit-first", *chosen]
    report = run_ibgold(arguments, directory)
    if not (found := [each for each in report["findings"] if each["severity"] != "note"]):
        return None
    # A test goes on after a warning, so the earliest finding may not be the gravest.
    earliest = min(found, key=lambda each: each["time_ns"])
    named = earliest if earliest["rule"] == mutant.rule else found[0]
    return next(each for each in report["tests"] if each["name"] in named["tests"]), named


def is_reproduced(test, finding, directory):
    """Whether the test's `again:` command, as printed, gives the same finding."""
    again = run_ibgold(shlex.split(test["replay"])[1:], directory)
    same = ("rule", "severity", "message", "expected", "actual")
    return any(all(each[key] == finding[key] for key in same) for each in again["findings"])


def _judge(number, name):
    directory, has_verilator = ROOT / f"build/mutants/{number}", not why_unusable("verilator")
    if name in LEGAL_VARIANTS:
        config, job = edited_copy(LEGAL_VARIANTS[name], directory), Job(plan([], [], range(1)))
        failed = verify(config, job, directory, "verilator" if has_verilator else "icarus").having(
            "fail"
        )
        is_right, outcome = (
            not failed,
            f"{failed[0].name}: {failed[0].reason}" if failed else "passes",
        )
    else:
        mutant = MUTANTS[name]
        # Icarus builds at once and shows an X, and Verilator is worth its build for a long stage.
        is_long = mutant.stage in ("protect", "traffic") or mutant.config == SYMBOLS
        simulator = "verilator" if is_long and has_verilator else "icarus"
        caught = first_finding(mutant, directory, simulator)
        is_right, outcome = False, "SURVIVED"
        if caught:
            test, finding = caught
            outcome = f"{finding['rule']} in {test['name']}"
            if finding["rule"] != mutant.rule:
                outcome += f", and should be {mutant.rule}"
            elif not (is_right := is_reproduced(test, finding, directory)):
                outcome += ", which its `again:` command does not reproduce"
    print(f"{'ok  ' if is_right else 'FAIL'} {name}: {outcome}", flush=True)
    if is_right:
        shutil.rmtree(directory)
    return is_right


def _matches(word, name):
    if word == "legal":
        return name in LEGAL_VARIANTS
    if word == "phy":
        return name in MUTANTS and MUTANTS[name].config == SYMBOLS
    return word in name


def main(words):
    every = enumerate([*MUTANTS, *LEGAL_VARIANTS], start=1)
    chosen = [
        (number, name)
        for number, name in every
        if not words or any(_matches(word, name) for word in words)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        right = dict(zip(chosen, pool.map(_judge, *zip(*chosen, strict=True)), strict=True))
    for group, verb in (
        (MUTANTS, "faults caught, named and reproduced"),
        (LEGAL_VARIANTS, "legal variants pass"),
    ):
        results = [is_right for (_, name), is_right in right.items() if name in group]
        print(f"{sum(results)} of {len(results)} {verb}")
    return not (right and all(right.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
