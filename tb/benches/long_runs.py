"""`make bench`, `make soak` and `make coverage`: the benches, run for their figures."""

import os
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from cocotbext.ib import SimulationError, simulate
from cocotbext.ib.sim.simulators import why_unusable
from ibgold import InputError
from paths import BENCHES, REFERENCE, ROOT, SYMBOLS
from variants import FAST_TIMERS, FUNCTIONAL, SLOW_MHZ, with_lanes, write_variant

LEAST_COVERAGE = 0.95
LEAST_SPEED_UP = 7


def play(name, variant, benches, simulator="verilator", seed=0, build_args=()):
    """Run one simulation, print its figures, and return its directory.

    `variant` is the arguments of `write_variant`, or the lanes of the symbol-level top.
    """
    directory = ROOT / "build" / name
    try:
        log = simulate(
            with_lanes(SYMBOLS, variant, directory)
            if isinstance(variant, int)
            else write_variant(directory, **variant),
            [BENCHES / bench for bench in benches],
            build_dir=directory,
            simulator=simulator,
            seed=seed + int(os.environ.get("SEED") or 0),
            build_args=build_args,
        ).log
    except (InputError, SimulationError) as error:
        sys.exit(f"FAIL {name}: {error}")
    for figure in re.findall(r"FIGURE (.*)", log.read_text()):
        print(f"  {figure}", flush=True)
    return directory


def play_all(jobs):
    with ProcessPoolExecutor() as pool:
        return [future.result() for future in [pool.submit(play, *job) for job in jobs]]


def bench():
    print("64 bits at 125 MHz, which is 4x SDR, with 2 data VLs:", flush=True)
    play("bench", {}, ["endpoint/rates.py"], "icarus" if why_unusable("verilator") else "verilator")
    if not why_unusable("verilator"):
        speed()


def speed():
    print("290-byte SMPs a CPU second, through hdl/ at 64 bits in Verilator:", flush=True)
    rates = [0, 0]
    # The machine's speed varies, so the two take turns, with rounds that last about as long.
    for transactor in (False, True) * 6:
        os.environ["REQUESTS"] = "280" if transactor else "40"
        run = simulate(
            REFERENCE,
            [BENCHES / "endpoint/speed.py"],
            build_dir=ROOT / "build" / f"speed-{transactor:d}",
            simulator="verilator",
            transactor=transactor,
        )
        rate = int(re.findall(r"RATE (\d+)", run.log.read_text())[0])
        rates[transactor] = max(rates[transactor], rate)
    for name, rate in zip(("per-clock drivers", "the transactor"), rates, strict=True):
        print(f"  {name}: {rate}, or {rate / rates[0]:.1f} times", flush=True)
    if rates[1] < LEAST_SPEED_UP * rates[0]:
        sys.exit(f"FAIL: the transactor must be {LEAST_SPEED_UP} times as fast")


def soak():
    variants = [{"data_vls": 8, "rx_blocks": 100}, {"width": 32}]
    os.environ["PACKETS"] = str(-(-int(os.environ["PACKETS"]) // len(variants)))
    print("The model against the RTL, at 64 bits with 8 VLs and at 32 bits with 2:", flush=True)
    play_all(
        (f"soak/{seed}", each | {"mhz": 4 * SLOW_MHZ}, ["endpoint/traffic.py"], "verilator", seed)
        for seed, each in enumerate(variants)
    )


def coverage():
    runs = {
        "64": ({}, [*FUNCTIONAL, "endpoint/random_requests.py"]),
        "32": ({"width": 32}, FUNCTIONAL),
        "timers": (FAST_TIMERS, ["endpoint/timers.py"]),
        "4x": (4, ["phy/symbol_endpoint.py"]),
        "1x": (1, ["phy/symbol_endpoint.py"]),
    }
    jobs = [
        (f"coverage/{name}", *run, "verilator", 0, ["--coverage-line"])
        for name, run in runs.items()
    ]
    hits = Counter()
    for directory in play_all(jobs):
        # A point is a block or a branch. Its keys are set apart by bytes 1 and 2.
        for keys, count in re.findall(
            r"^C '(.*)' (\d+)$", (directory / "coverage.dat").read_text(), re.M
        ):
            point = dict(each.split("\2") for each in keys.split("\1")[1:])
            hits[os.path.relpath(point["f"], ROOT), int(point["l"]), point["n"], point["o"]] += int(
                count
            )
    missed = sorted(point for point, count in hits.items() if not count)
    for file, line, _, kind in missed:
        print(f"not reached: {file}:{line} ({kind})")
    share = 1 - len(missed) / len(hits)
    print(f"Line coverage of hdl/: {share:.1%}, {len(hits) - len(missed)} of {len(hits)} points")
    if share < LEAST_COVERAGE:
        sys.exit(f"FAIL: the least allowed is {LEAST_COVERAGE:.0%}")


if __name__ == "__main__":
    {"bench": bench, "soak": soak, "coverage": coverage}[sys.argv[1]]()
