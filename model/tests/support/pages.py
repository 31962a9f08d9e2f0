"""Runs the commands on a page of the docs, as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support.specimens import ROOT


def walk_through(page, folder, environment=None):
    """Each must print the lines shown, where `...` stands for any. Gives how many were ibgold."""
    folder.mkdir()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = environment or os.environ | {"PATH": path}
    text = (ROOT / "docs" / page).read_text()
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", text, re.MULTILINE)
    for command, shown in steps:
        ran = subprocess.run(
            command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
        )
        printed = ran.stderr + ran.stdout
        parts = re.split(r"(?<!\.)\.\.\.\n", shown)
        assert re.fullmatch(".*".join(map(re.escape, parts)), printed, re.DOTALL), printed
        assert ran.returncode == ("FAIL" in shown)
    return sum(command.startswith("ibgold") for command, _ in steps)
