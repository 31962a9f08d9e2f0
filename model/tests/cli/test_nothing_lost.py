"""No command replaces its own input, and trouble on the machine is status 2."""

import struct
import subprocess
import sys
from pathlib import Path

import pytest

from ibgold import NodeDescription, subn_get
from support.formats import FORMATS
from support.specimens import FPGA_REPLY

VERILOG = "module t(input clk, input rst); endmodule\n"


@pytest.mark.parametrize(
    "command",
    [
        "init t.v --top t -o t.v",
        "respond in.hex -o in.hex",
        "respond in.hex --device ibgold.toml -o ibgold.toml",
        "check in.hex --device ibgold.toml --html ibgold.toml",
        "check in.hex --map ibgold.toml -o ibgold.toml",
        "check in.hex --html link.hex",
    ],
)
def test_force_never_replaces_an_input(ibgold, saved, tmp_path, command):
    inputs = {"t.v": VERILOG, "in.hex": subn_get(NodeDescription).hex(), "ibgold.toml": "[device]"}
    paths = {saved(content, name): content for name, content in inputs.items()}
    (tmp_path / "link.hex").symlink_to("in.hex")
    run = ibgold(*command.split(), "--force")
    assert (run.status, "is an input of this command" in run.err) == (2, True)
    assert {path: path.read_text() for path in paths} == paths


@pytest.mark.skipif(not Path("/dev/full").is_char_device(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["check", "decode", "decode --json"])
def test_a_full_disk_is_status_2(saved, command):
    with Path("/dev/full").open("w") as full:
        arguments = [sys.executable, "-m", "ibgold", *command.split(), saved(FPGA_REPLY.hex())]
        done = subprocess.run(
            arguments, stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert (done.returncode, done.stderr) == (2, "ibgold: output: No space left on device\n")


def test_running_out_of_memory_is_status_2(ibgold, saved, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("ibgold.capture.text.reader.Columns", exhausted)
    run = ibgold("check", saved(FPGA_REPLY.hex()))
    assert (run.status, run.err) == (2, "ibgold: out of memory\n")


@pytest.mark.parametrize("link_type", [1, 197, 247])
def test_a_run_of_empty_records_is_refused_at_its_start(ibgold, saved, link_type):
    header = struct.pack("<IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 0xFFFF, link_type)
    run = ibgold("check", saved(header + bytes(16 * 100_000)))
    assert (run.status, "by record 4097" in run.err) == (2, True)


def test_control_characters_do_not_reach_the_page(ibgold, saved, tmp_path):
    reply = FPGA_REPLY.edit(attribute_id=NodeDescription.ID, data=b"a\x1b[2J\x07\x7f b")
    ibgold("check", saved((reply + reply.vcrc).hex(), "a\x1b\x01.hex"), "--html", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "frame.double-vcrc" in page
    assert {each for each in page if each < " " or each == "\x7f"} == {"\n"}


def test_only_fabric_needs_the_modules_of_unix(saved):
    waves = saved(FORMATS["VCD"]([FPGA_REPLY]), "waves.vcd")
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['resource', 'fcntl', 'termios', 'pwd']))\n"
        "from ibgold.cli.commands import verify, init, respond, decode\n"
        "from ibgold.cli.main import main; sys.exit(main(['check', sys.argv[1]]))"
    )
    done = subprocess.run([sys.executable, "-c", script, waves], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
