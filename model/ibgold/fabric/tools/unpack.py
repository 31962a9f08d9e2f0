"""Unpacks Debian's OpenSM, infiniband-diags and ibsim in a folder.

They are never installed, since the opensm package starts a subnet manager on every real port.
"""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from ibgold.fabric.errors import FabricError

_PACKAGES = ("opensm", "infiniband-diags", "libumad2sim0", "ibsim-utils")
# Their libraries are numbered anew in each release. The rest come with any system.
_LIBRARIES = re.compile(r"^lib(?:opensm|osm|ibmad|ibumad|ibnetdisc|wrap|nsl)\S*", re.MULTILINE)


Apt = Callable[..., str]  # it runs apt-get or apt-cache with some words, and gives the output


def _fabric_tools(apt: Apt) -> Iterable[str]:
    needed = apt("apt-cache", "depends", "--recurse", "--important", *_PACKAGES)
    return [*_PACKAGES, *_LIBRARIES.findall(needed)]


def unpack(root: Path, packages: Callable[[Apt], Iterable[str]] = _fabric_tools) -> None:
    """`root` must be new or empty. Raises FabricError."""
    if not shutil.which("apt-get"):
        raise FabricError(
            "there is no apt-get here; install OpenSM, infiniband-diags and ibsim with this "
            "system's own package manager, and keep its opensm service off"
        )
    if root.exists() and any(root.iterdir()):
        raise FabricError(f"{root} has other files in it; remove it, or name another folder")
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as name:
        folder = Path(name)
        try:
            _download(folder, packages)
        except FabricError:
            # The system's package lists are absent or stale. Lists of our own need no root.
            (folder / "lists/partial").mkdir(parents=True)
            own = f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}"
            _run(folder, "apt-get", *own, "update")
            _download(folder, packages, *own)
        for package in folder.glob("*.deb"):
            _run(folder, "dpkg-deb", "--extract", package, "root")
        (folder / "root").rename(root)


def _download(folder: Path, packages: Callable[[Apt], Iterable[str]], *options: str) -> None:
    def apt(program: str, *words: str) -> str:
        return _run(folder, program, *options, *words)

    apt("apt-get", "download", *set(packages(apt)))


def _run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        raise FabricError(f"{command[0]} failed: {reason}")
    return done.stdout
