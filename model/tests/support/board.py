"""Runs `ibgold verify` through [adapter], on a fabric that is simulated.

Only libumad2sim has an adapter called ibsim0, so no test can open a real port.
"""

import json
import sys
from pathlib import Path

from ibgold import Device

IBGOLD = [sys.executable, "-m", "ibgold"]
# PortInfo, then a block of each table.
_SETTINGS = [
    (0x15, 0),
    (0x16, 0),
    (0x14, 0),
    (0x17, 0),
    (0x18, 0x10001),
    (0x18, 0x30001),
    (0x31, 0),
]


def write_board(folder, node_guid=Device.node_guid, **keys):
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items()]
    text = f'[device]\nnode_guid = "{node_guid:#x}"\n[adapter]\nname = "ibsim0"\n{"".join(lines)}'
    (path := Path(folder, "board.toml")).write_text(text)
    return path


def settings(run, route="0,1"):
    """As smpdump reads them, with no code of ours."""
    dumps = [run("smpdump", "-D", route, *each) for each in _SETTINGS]
    assert len(dumps[0].stdout) > 128, dumps[0].stderr
    return [each.stdout for each in dumps]


def verify_board(run, board, *options):
    """Gives the process, and the tests that passed."""
    out = board.parent / "results"
    done = run(*IBGOLD, "verify", board, "--out", out, "--json", *options)
    tests = json.loads(done.stdout)["tests"] if done.stdout else []
    return done, {each["name"] for each in tests if each["result"] == "pass"}


def passes_and_is_left_as_it_was(fabric, folder):
    """For a fabric with no manager. OpenSM sweeps once first, as a user would have it do."""
    assert fabric.run("opensm", "--once", "-f", folder / "opensm.log").returncode == 0
    before = settings(fabric.run)
    done, passed = verify_board(
        fabric.run, write_board(folder, reply_seconds=15), "--allow-sets", "--strict"
    )
    assert (done.returncode, done.stderr, len(passed)) == (0, "", 16), done.stdout
    assert {
        "port_info_reads_back",
        "m_key_protects_at_each_level",
        "p_key_table_reads_back",
    } < passed
    assert settings(fabric.run) == before
    assert list(folder.glob("ibgold-saved*")) == []
