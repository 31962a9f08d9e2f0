"""docs/firmware.md says what the commands print."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from ibgold.config.software import HOOKS, Firmware
from ibgold.dut.backends.firmware.hooks import SIGNATURES
from ibgold.fabric.tools import why_unusable
from ibgold.pytest_plugin import needs
from support.specimens import ROOT

PAGE = (ROOT / "docs/firmware.md").read_text()


def test_the_walk_through_runs(tmp_path):
    """It runs in a folder with a space. Three dots, and no more, stand for any output."""
    (folder := tmp_path / "my sma").mkdir()
    for name in ("sma.c", "sma.h"):
        shutil.copy(ROOT / "tb/examples/c_sma" / name, folder)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", PAGE, re.MULTILINE)
    assert sum("ibgold" in command.split() for command, _ in steps) == 5
    for command, shown in steps:
        if "fabric" in command:
            needs(why_unusable())
        ran = subprocess.run(
            command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
        )
        printed = ran.stderr + ran.stdout
        parts = re.split(r"(?<!\.)\.\.\.\n", shown)
        assert re.fullmatch(".*".join(map(re.escape, parts)), printed, re.DOTALL), printed
        assert ran.returncode == ("FAIL" in shown)


def test_it_lists_every_key_and_every_hook():
    for key in Firmware.__dataclass_fields__:
        signature = f" `{SIGNATURES[key].format('f')}` |" if key in HOOKS else ""
        assert f"\n| `{key}` |{signature}" in PAGE
