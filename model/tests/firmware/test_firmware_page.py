"""docs/firmware.md says what the commands print."""

from ibgold.config.software import HOOKS, Firmware
from ibgold.dut.backends.firmware.hooks import SIGNATURES
from ibgold.fabric.tools import why_unusable
from ibgold.pytest_plugin import needs
from support.pages import walk_through
from support.specimens import ROOT

PAGE = (ROOT / "docs/firmware.md").read_text()


def test_the_walk_through_runs(tmp_path):
    needs(why_unusable())
    assert walk_through("firmware.md", tmp_path / "my sma") == 7


def test_it_lists_every_key_and_every_hook():
    for key in Firmware.__dataclass_fields__:
        signature = f" `{SIGNATURES[key].format('f')}` |" if key in HOOKS else ""
        assert f"\n| `{key}` |{signature}" in PAGE
