"""Unpacks Debian's OpenSM, infiniband-diags and libumad2sim in .tools/ib, unless they are at hand.

They are never installed, since the opensm package starts a subnet manager on every real port.
Run from the top of the checkout. Where they cannot be had it says so, and still succeeds.
After a failure it tries again only with `--retry`, so that `make` stays quick with no network.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ibgold.fabric.tools import why_unusable

TOOLS = Path(".tools").resolve()
TARGET, FAILURE = TOOLS / "ib", TOOLS / "ib.failed"
PACKAGES = ("opensm", "infiniband-diags", "libumad2sim0")
# Their libraries are numbered anew in each release. The rest come with any system.
LIBRARIES = re.compile(r"^lib(?:opensm|osm|ibmad|ibumad|ibnetdisc|wrap|nsl)\S*", re.MULTILINE)


def run(folder: Path, *command: str | Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def download(folder: Path, *options: str) -> None:
    needed = run(folder, "apt-cache", *options, "depends", "--recurse", "--important", *PACKAGES)
    run(folder, "apt-get", *options, "download", *PACKAGES, *set(LIBRARIES.findall(needed)))


def unpack(folder: Path) -> None:
    try:
        download(folder)
    except subprocess.CalledProcessError:
        # The system's package lists are absent or stale. Lists of our own need no root.
        (folder / "lists/partial").mkdir(parents=True)
        own = f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}"
        run(folder, "apt-get", *own, "update")
        download(folder, *own)
    for package in folder.glob("*.deb"):
        run(folder, "dpkg-deb", "--extract", package, "root")
    shutil.rmtree(TARGET, ignore_errors=True)
    (folder / "root").rename(TARGET)


def set_up(*, retry: bool) -> None:
    if why_unusable() and shutil.which("apt-get") and (retry or not FAILURE.exists()):
        print("Unpacking OpenSM and the InfiniBand tools in .tools/ib", flush=True)
        TOOLS.mkdir(exist_ok=True)
        FAILURE.unlink(missing_ok=True)
        try:
            with tempfile.TemporaryDirectory(dir=TOOLS) as folder:
                unpack(Path(folder))
        except subprocess.CalledProcessError as error:
            print(f"{error.cmd[0]} failed:\n{error.stderr.strip()[-1000:]}")
        if why_unusable():
            FAILURE.touch()
    if problem := why_unusable():
        print(f"Going on without `ibgold fabric`: {problem}.")


if __name__ == "__main__":
    set_up(retry="--retry" in sys.argv)
