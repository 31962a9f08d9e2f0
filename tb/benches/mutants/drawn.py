"""Mutants that nobody chose: drawn by seed, and run against the whole suite. `make mutants`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from mutants import model_mutants, rtl_mutants
from paths import ROOT

LEAST_SHARE = 0.9
PATIENCE = 120  # seconds; the whole suite takes about a tenth of that
EXCUSED = ("equivalent", "legal")
SURVIVORS = tomllib.loads(Path(__file__).with_name("survivors.toml").read_text())


def outcome_of(mutant, directory, *options):
    """The rule of the first complaint, or None if the mutant survives."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    command = [sys.executable, "-m", "ibgold", "verify", mutant.write(directory), *options]
    command += ["--strict", "--exit-first", "--json", "--out", directory / "results"]
    try:
        done = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=False)
    except subprocess.TimeoutExpired:
        return "device.hang"
    if done.returncode == 2:  # Python code that cannot even be loaded, or a combinational loop
        assert re.search(rb"python\.factory|stood still|Converge", done.stderr), done.stderr
        return "device.crash"
    if not done.returncode:
        return None
    found = json.loads(done.stdout)["findings"]
    shutil.rmtree(directory)
    return next(each["rule"] for each in found if each["severity"] != "note")


def class_of(mutant, directory):
    """How survivors.toml classes a survivor, by the start of its name; or else a proof."""
    for kind, groups in SURVIVORS.items():
        if any(mutant.name.startswith(tuple(group["mutants"])) for group in groups):
            return kind
    return "equivalent" if mutant.is_proved_equivalent(directory) else "not examined"


def judge(title, mutants, directory, *options):
    def run(number, mutant):
        rule = outcome_of(mutant, directory / str(number), *options)
        outcome = rule or class_of(mutant, directory / str(number))
        if not rule and outcome not in EXCUSED:
            print(f"SURVIVED ({outcome}) {mutant.name}", flush=True)
        return outcome, bool(rule)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(run, range(1, len(mutants) + 1), mutants))
    rows = [f"{it[0]}\t{mutant.name}\n" for mutant, it in zip(mutants, results, strict=True)]
    (directory / "outcomes.tsv").write_text("".join(rows))
    counts, caught = Counter(it[0] for it in results), sum(it[1] for it in results)
    faults = len(mutants) - sum(counts[kind] for kind in EXCUSED)
    print(
        f"{title}: {caught} of {len(mutants)} caught, {counts['device.crash']} of them by a crash; "
        f"{counts['equivalent']} equivalent, {counts['legal']} legal, {faults - caught} missed. "
        f"That is {caught / faults:.1%} of the faults, and {LEAST_SHARE:.0%} is the least allowed."
    )
    return caught >= LEAST_SHARE * faults


def judge_model(count, seed, directory):
    mutants, population = model_mutants.draw(count, seed)
    unchanged = mutants[0]._replace(source=(model_mutants.ENDPOINT / mutants[0].file).read_text())
    assert not outcome_of(unchanged, directory / "0"), "the copy with no fault fails"
    return judge(f"The model, seed {seed}, from {population} mutants", mutants, directory)


def judge_rtl(count, seed, directory):
    mutants, unchanged = rtl_mutants.draw(count, seed, directory)
    options = "--sim", "verilator"
    assert not outcome_of(unchanged, directory / "0", *options), "the netlist with no fault fails"
    return judge(f"hdl/, seed {seed}", mutants, directory, *options)


@click.command()
@click.argument("only", nargs=-1, type=click.Choice(["model", "rtl"]))
@click.option("--seed", default=3)
def main(only, seed):
    verdicts = []
    for name, count, run in (("model", 300, judge_model), ("rtl", 200, judge_rtl)):
        if name in only or not only:
            (directory := ROOT / f"build/mutants/{name}-{seed}").mkdir(parents=True, exist_ok=True)
            verdicts.append(run(count, seed, directory))
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
