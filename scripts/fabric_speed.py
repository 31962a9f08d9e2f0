"""Times `ibgold fabric -- true` from launch to exit: start-up, OpenSM's bring-up and clean-up."""

import statistics
import subprocess
import sys
import time

from cocotbext.ib.sim import simulators
from ibgold.fabric import tools

RUNS = 5


def seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "ibgold", "fabric", *arguments, "--", "true"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def measure(name: str, arguments: list[str]) -> None:
    seconds(arguments)  # builds the RTL
    times = sorted(seconds(arguments) for _ in range(RUNS))
    print(f"  {name}: {statistics.median(times):.1f} s ({times[0]:.1f} to {times[-1]:.1f})")


def main() -> None:
    if problem := tools.why_unusable():
        print(f"OpenSM is not timed: {problem}.")
        return
    print(f"ibgold fabric, launch to exit, median and range of {RUNS} runs:", flush=True)
    measure("the model", [])
    for name in simulators.SIMULATORS:
        if not simulators.why_unusable(name):
            measure(f"hdl/ on {name.title()}", ["hdl/ibgold.toml", "--sim", name])


if __name__ == "__main__":
    main()
