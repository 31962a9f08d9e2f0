"""Makes sure that there are simulators: those on PATH if new enough, else conda-forge's in .tools.

Run from the top of the checkout. With `--need NAME`, installs nothing and fails if NAME is absent.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import find_libpython

from cocotbext.ib.sim.simulators import SIMULATORS, why_unusable

TOOLS = Path(".tools").resolve()
PREFIX = TOOLS / "conda"
CONDA_CLIENTS = ("micromamba", "mamba", "conda")
GET_CONDA = "put micromamba, mamba or conda on PATH (macOS: brew install micromamba)"


def install(client: str) -> None:
    print(f"Installing Icarus and Verilator in .tools, with {Path(client).name}", flush=True)
    shutil.rmtree(PREFIX, ignore_errors=True)
    where = [
        "--yes",
        "--quiet",
        "--prefix",
        str(PREFIX),
        "--override-channels",
        "-c",
        "conda-forge",
    ]
    # Verilator's dependencies are a compiler, Perl and Python: 1.2 GB that the system already has.
    for command in (
        ["create", *where, "iverilog=13", "libzlib"],
        ["install", *where, "--no-deps", "verilator=5.052"],
    ):
        subprocess.run([client, *command], check=True, capture_output=True, text=True)

    makefile = PREFIX / "share/verilator/include/verilated.mk"
    text = makefile.read_text()
    for name, value in {"CXX": "g++", "LINK": "g++", "AR": "ar", "OBJCACHE": ""}.items():
        text = re.sub(rf"^{name} \??=.*$", f"{name} = {value}", text, count=1, flags=re.MULTILINE)
    makefile.unlink()  # it may be a hard link into the client's package cache
    makefile.write_text(text)

    (TOOLS / "bin").mkdir(exist_ok=True)
    for name in ("iverilog", "vvp", "verilator"):
        (TOOLS / "bin" / name).unlink(missing_ok=True)
        (TOOLS / "bin" / name).symlink_to(PREFIX / "bin" / name)


def set_up() -> str | None:
    """Returns what is missing, if no simulation can run."""
    if not find_libpython.find_libpython():
        return "cocotb needs Python's shared library: sudo apt install python3-dev"
    client = next(filter(None, map(shutil.which, CONDA_CLIENTS)), None)
    if client and not (TOOLS / "bin/verilator").exists() and any(map(why_unusable, SIMULATORS)):
        try:
            install(client)
        except subprocess.CalledProcessError as error:
            print(f"{Path(client).name} failed:\n{error.stderr.strip()[-1000:]}")
    problems = {name: problem for name in SIMULATORS if (problem := why_unusable(name))}
    if len(problems) == len(SIMULATORS):
        return f"No simulator found: sudo apt install iverilog, or {GET_CONDA}"
    for name, problem in problems.items():
        (other,) = SIMULATORS.keys() - {name}
        print(f"Running on {other.title()} only: {problem}.")
        if not client:
            print(f"To have {name.title()} installed in .tools, {GET_CONDA}.")
    return None


if __name__ == "__main__":
    if sys.argv[1:2] != ["--need"]:
        sys.exit(set_up())
    elif problem := why_unusable(sys.argv[2], to_build=False):
        sys.exit(f"This needs {sys.argv[2].title()}, but {problem}: {GET_CONDA}.")
