"""Unpacks OpenSM, its tools and ibsim in .tools/ib, for `make setup`.

Run from the top of the checkout. Where they cannot be had it says so, and still succeeds.
After a failure it tries again only with `--retry`, so that `make` stays quick with no network.
"""

import shutil
import sys
from pathlib import Path

from ibgold.fabric.errors import FabricError
from ibgold.fabric.tools import why_unusable
from ibgold.fabric.tools.unpack import unpack

TOOLS = Path(".tools").resolve()
TARGET, FAILURE = TOOLS / "ib", TOOLS / "ib.failed"


def set_up(*, retry: bool) -> None:
    is_whole = (TARGET / "usr/bin/ibsim").exists()
    if not is_whole and shutil.which("apt-get") and (retry or not FAILURE.exists()):
        print("Unpacking OpenSM and the InfiniBand tools in .tools/ib", flush=True)
        FAILURE.unlink(missing_ok=True)
        try:
            unpack(fresh := TOOLS / "ib.new")
            shutil.rmtree(TARGET, ignore_errors=True)
            fresh.rename(TARGET)
        except FabricError as error:
            print(error)
            FAILURE.touch()
    if problem := why_unusable():
        print(f"Going on without `ibgold fabric`: {problem}.")


if __name__ == "__main__":
    set_up(retry="--retry" in sys.argv)
