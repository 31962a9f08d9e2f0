"""`make formal`: runs every task of the .sby files in hdl/formal, and fails unless all pass.

Run from the top of the checkout. An argument picks the tasks whose names start with it, as in
`credits` or `framer.prove_64`.
"""

import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

PROOFS = Path("hdl/formal")
BUILD = Path("build/formal")
AT_A_TIME = 2
# sby looks for the tools under their native names unless it is told.
TOOLS = {
    "--yosys": "yowasp-yosys",
    "--smtbmc": "yowasp-yosys-smtbmc",
    "--witness": "yowasp-yosys-witness",
}
SBY = ["yowasp-sby", *(word for pair in TOOLS.items() for word in pair)]


class Task(NamedTuple):
    file: Path
    name: str

    def __str__(self) -> str:
        return f"{self.file.stem}.{self.name}"


def tasks_of(file: Path) -> list[Task]:
    listing = subprocess.run(
        [*SBY, "--dumptasks", str(file)], capture_output=True, text=True, check=False
    )
    if listing.returncode or not listing.stdout.split():
        sys.exit(f"{file} lists no tasks\n{listing.stdout}{listing.stderr}".strip())
    return [Task(file, name) for name in listing.stdout.split()]


def verdict(returncode: int, log: str) -> tuple[bool, str]:
    """Whether a task passed, and a few words on what it showed."""

    def properties(event: str) -> list[str]:
        return sorted({name.lstrip("\\") for name in re.findall(rf"{event} (\S+)", log)})

    if returncode == 0:
        if "successful proof by k-induction" in log:
            return True, "proved by k-induction"
        if reached := properties(r"Reached cover statement in step \d+ at \S+:"):
            return True, f"covers reached: {len(reached)}"
        return False, "nothing was proved or covered"
    if failed := properties(r"Assert failed in \S+:"):
        # A failed induction starts from a state that may not be reachable.
        kind = "not inductive" if "DONE (UNKNOWN" in log else "fails"
        return False, f"{kind}: {', '.join(failed)}"
    if missed := properties(r"Unreached cover statement at \S+:"):
        return False, f"not reached: {', '.join(missed)}"
    return False, "timed out" if "DONE (TIMEOUT" in log else "error"


def run(task: Task) -> bool:
    log = BUILD / f"{task}.log"
    command = [*SBY, "-f", "-d", str(BUILD / str(task)), str(task.file), task.name]
    start = time.monotonic()
    with log.open("w") as file:
        returncode = subprocess.run(command, stdout=file, stderr=file, check=False).returncode
    seconds = time.monotonic() - start
    passed, detail = verdict(returncode, log.read_text())
    line = f"{'PASS' if passed else 'FAIL'}  {task!s:34}{seconds:4.0f} s  {detail}"
    print(line if passed else f"{line}; see {log}", flush=True)
    return passed


def main(prefixes: list[str]) -> int:
    for tool in (SBY[0], *TOOLS.values(), "z3"):
        if not shutil.which(tool):
            sys.exit(f"{tool} is not on PATH; `make formal` installs it")
    tasks = [task for file in sorted(PROOFS.glob("*.sby")) for task in tasks_of(file)]
    for prefix in prefixes:
        if not any(str(task).startswith(prefix) for task in tasks):
            sys.exit(f"No task in {PROOFS} has a name that starts with {prefix!r}")
    tasks = [task for task in tasks if str(task).startswith(tuple(prefixes))]

    BUILD.mkdir(parents=True, exist_ok=True)
    start = time.monotonic()
    # The first call compiles Yosys, which two tasks would otherwise each do at once.
    subprocess.run([TOOLS["--yosys"], "-V"], check=True)
    with ThreadPoolExecutor(AT_A_TIME) as pool:
        results = list(pool.map(run, tasks))
    print(f"{sum(results)} of {len(results)} tasks passed, in {time.monotonic() - start:.0f} s")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or [""]))
