import json
import shutil

import pytest

from ibgold.config.file import load_config
from ibgold.dut.backends.firmware.build import build_firmware
from ibgold.pytest_plugin import needs


@pytest.fixture(scope="session", autouse=True)
def _needs_a_compiler():
    needs(None if shutil.which("cc") else "there is no C compiler")


@pytest.fixture(scope="session")
def build():
    """Writes the files and an ibgold.toml with these keys into a folder, and builds there."""

    def build(folder, files, **keys):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        keys = {"sources": ["sma.c"], "handle": "handle", **keys}
        lines = (f"{key.replace('__', '.')} = {json.dumps(value)}\n" for key, value in keys.items())
        (folder / "ibgold.toml").write_text("[firmware]\n" + "".join(lines))
        return build_firmware(load_config(folder / "ibgold.toml"), folder / "build")

    return build
