"""Puts the tools of `make setup` on PATH, so that plain `pytest` finds them too."""

import os
from pathlib import Path

os.environ["PATH"] = os.pathsep.join(
    [str(Path(__file__).parent / ".tools/bin"), os.environ["PATH"]]
)
