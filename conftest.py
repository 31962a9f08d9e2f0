"""Gives plain `pytest` the tools of `make setup`, and a cache that `make clean` removes."""

import os
from pathlib import Path

os.environ["PATH"] = os.pathsep.join(
    [str(Path(__file__).parent / ".tools/bin"), os.environ["PATH"]]
)
os.environ.setdefault("IBGOLD_CACHE", str(Path(__file__).parent / "build/cache"))
