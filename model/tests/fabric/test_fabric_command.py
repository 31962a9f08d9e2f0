"""`ibgold fabric` as a process: its arguments, its safety, and what it leaves behind."""

import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from ibgold.fabric import FabricError, tools
from support.specimens import ROOT

NOBODY = 65534
FABRIC = [sys.executable, "-m", "ibgold", "fabric"]
with_tools = pytest.mark.usefixtures("ib_fabric")  # which skips without them


@pytest.fixture
def launch(tmp_path):
    """Starts the command in an empty folder, which is its TMPDIR too."""
    started = []

    def start(*arguments, **variables):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = os.environ | {"TMPDIR": str(tmp_path)} | variables
        process = subprocess.Popen(
            [*FABRIC, *arguments], cwd=tmp_path, env=environment, text=True, **pipes
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


def descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [each for child in children for each in (int(child), *descendants(child))]


def name_of(pid):
    return Path(f"/proc/{pid}/comm").read_text().strip()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(condition):
    give_up = time.monotonic() + 20
    while not condition() and time.monotonic() < give_up:
        time.sleep(0.02)
    return condition()


@with_tools
def test_the_command_gets_its_words_and_gives_its_status(launch, tmp_path):
    script = 'smpquery nodedesc 2; echo "$1" > said; exit 7'
    process = launch("--", "sh", "-c", script, "sh", "$(touch no) --sim")
    out, err = process.communicate(timeout=60)
    assert (process.returncode, err) == (7, "ibgold: the port is Active, with LID 2\n")
    assert out.endswith(".ibgold endpoint\n")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["$(touch no) --sim\n"]


@with_tools
def test_with_no_command_there_is_a_shell_and_options_pass_through(launch, saved):
    partitions = saved("Default=0x7fff : ALL=full ;\nred=0x20 : ALL=full ;\n", "p.conf").name
    config = saved("subnet_timeout 9\ndaemon TRUE\nlog_file /no/such\n", "sm.conf").name
    options = "--sm-options", "-l 2", "--partitions", partitions, "--sm-config", config
    process = launch(*options, SHELL="/bin/sh")
    out, _ = process.communicate("smpquery pkeys 8; smpquery portinfo 8 1", timeout=60)
    assert "0xffff 0x8020" in out
    assert "SubnetTimeout:...................9\n" in out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["smpquery"], "a command goes after --"),
        (["kept", "--device", "kept"], "not both"),
        (["--sim", "icarus"], "need the ibgold.toml"),
        (["--no-sm", "--sm-options", "-Q"], "there is no OpenSM"),
        (["--pcap", "kept"], "pass --force"),
        (["--sm-log", "kept"], "pass --force"),
        (["--timeout", "0"], "1 clock or more"),
        (["--sm-options", "'"], "No closing quotation"),
        (["--sm-options", "--guid=0x1"], "always bound to the simulated port"),
        (["--sm-options", "-B"], "ends with the fabric"),
        (["--sm-options", "--no-such-option", "--", "true"], "unrecognized option"),
        (["--partitions", "absent"], "absent: No such file"),
        (["--no-sm", "--", "no-such-tool"], "no-such-tool: command not found"),
        ([ROOT / "hdl/ibgold.toml", "--sim", "other"], "is not in supported list"),
    ],
)
@with_tools
def test_bad_input_is_one_line(ibgold, saved, arguments, words):
    kept = saved("", "kept")
    run = ibgold("fabric", *arguments)
    [line] = [each for each in run.err.splitlines() if "the port is" not in each]
    assert (run.status, kept.read_text()) == (2, "")
    assert words in line


def test_without_the_tools_it_says_how_to_get_them(ibgold, monkeypatch, tmp_path):
    monkeypatch.setenv(tools.ROOT_VARIABLE, str(tmp_path))
    run = ibgold("fabric", "--", "true")
    assert run.status == 2
    assert "`ibgold fabric --get-tools`" in run.err


@pytest.mark.parametrize(
    ("loads", "words"), [(False, "does not load"), (True, "does not see just")]
)
def test_nothing_starts_unless_the_preload_works(ib_fabric, monkeypatch, tmp_path, loads, words):
    """All three are mocks: a preload that is empty or does nothing, and programs that only end."""
    programs, preload = tmp_path / "usr/sbin", tmp_path / "usr/lib/umad2sim/libumad2sim.so"
    programs.mkdir(parents=True)
    preload.parent.mkdir(parents=True)
    for name in ("opensm", "ibstat"):
        shutil.copy(shutil.which("true"), programs / name)
    mapped = Path("/proc/self/maps").read_text().split()
    library = next(Path(each) for each in mapped if each.endswith("/libm.so.6"))
    preload.write_bytes(library.read_bytes() if loads else b"")
    monkeypatch.setenv(tools.ROOT_VARIABLE, str(tmp_path))
    with pytest.raises(FabricError, match=f"{words}.*nothing was started"):
        ib_fabric()


def test_a_setuid_command_is_refused(ib_fabric, tmp_path):
    program = Path(shutil.copy(shutil.which("true"), tmp_path))
    program.chmod(0o4700)
    with pytest.raises(FabricError, match="would ignore the preload"):
        ib_fabric(sm=None).run(program)


def test_the_variables_that_lead_to_a_network_are_removed(ib_fabric, monkeypatch):
    monkeypatch.setenv("IBSIM_SERVER_PORT", "1")
    assert ib_fabric(sm=None).run("printenv", "IBSIM_SERVER_PORT").returncode == 1


@with_tools
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_fabric(launch, tmp_path, number):
    process = launch("--", "sh", "-c", "setsid sleep 100 & echo started; wait")
    assert process.stdout.readline() == "started\n"
    family = descendants(process.pid)
    assert "opensm" in map(name_of, family)
    process.send_signal(number)
    _, err = process.communicate(timeout=30)
    if number == signal.SIGKILL:
        assert eventually(lambda: not any(map(is_running, family)))
    else:
        assert not any(map(is_running, family))
        assert (process.returncode, list(tmp_path.iterdir())) == (128 + number, [])
        assert "Traceback" not in err


@with_tools
@pytest.mark.parametrize(("victim", "status"), [("opensm", 2), ("ibping", 137)])
def test_a_killed_client_is_a_clear_error(launch, tmp_path, victim, status):
    process = launch("--", "ibping", "--Server")
    assert eventually(lambda: list(tmp_path.glob("sys-*/sys/class")))
    [pid] = [each for each in descendants(process.pid) if name_of(each) == victim]
    os.kill(pid, signal.SIGKILL)
    _, err = process.communicate(timeout=30)
    assert (process.returncode, list(tmp_path.iterdir())) == (status, [])
    assert f"{victim} was killed by sigkill" in err.lower()


def test_a_command_that_never_ends_is_an_error(ib_fabric):
    with pytest.raises(FabricError, match=r"sleep did not end in 0\.1 seconds"):
        ib_fabric(sm=None).run("sleep", 100, seconds=0.1)


class Client:
    """Stands in for libumad2sim, on the sockets of a fabric that the test started."""

    def __init__(self, fabric):
        self.fabric = fabric
        self.name = fabric.run("printenv", "IBSIM_SOCKNAME").stdout.strip()
        self.control, self.data = (socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in "cd")
        self.control.bind(self.address(f"ctl{os.getpid()}"))
        self.data.bind(self.address(f"in{os.getpid()}"))
        self.control.setblocking(False)

    def address(self, suffix):
        return f"\0{self.name}:{suffix}\0"

    def ask(self, datagram):
        """The answer's type, and the first word of its data."""
        self.control.sendto(datagram, self.address("ctl"))
        self.fabric.run("true")
        return struct.unpack_from("=8xI4xI", self.control.recv(80))

    def close(self):
        self.control.close()
        self.data.close()


def control(kind, client=0, magic=0xDEADBEEF):
    return struct.pack("=IIII64s", magic, client, kind, 44, b"")


@pytest.fixture
def client(ib_fabric):
    client = Client(ib_fabric())
    yield client
    client.close()


def test_a_malformed_datagram_is_a_clear_error_and_the_fabric_goes_on(client, caplog):
    _, number = client.ask(control(1))
    for datagram, words in (
        (b"short", "it has 5 bytes, not 80"),
        (control(1, magic=1), "magic number is 0x1"),
        (control(99, number), "type, 99, is unknown"),
        (control(7, 999), "no client 999"),
    ):
        assert client.ask(datagram)[0] == 0
        assert words in caplog.messages[-1]
    for datagram, words in ((bytes(300), "300 bytes, not 288"), (bytes(288), "MAD has 0 bytes")):
        client.data.sendto(datagram, client.address(f"out{number}"))
        assert client.fabric.run("smpquery", "nodeinfo", 2).returncode == 0
        assert words in caplog.messages[-1]


def test_another_users_datagram_gets_no_answer(client, caplog, monkeypatch):
    other = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: other)
    with pytest.raises(BlockingIOError):
        client.ask(control(1))
    assert "the fabric is private" in caplog.text


def ordinary_user():
    """Arguments for Popen, and a Python that this user may run."""
    if os.getuid():
        return {}, sys.executable
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    user["env"] = {"PATH": os.defpath, "PYTHONPATH": os.pathsep.join(sys.path)}
    for python in (sys.executable, "/usr/bin/python3"):
        probe = ["env", python, "-c", "import ibgold, pydantic; pydantic.TypeAdapter"]
        if not subprocess.run(probe, capture_output=True, check=False, **user).returncode:
            return user, python
    return pytest.skip("user nobody cannot read this checkout, or has no Python for it")


@with_tools
def test_four_fabrics_at_once_as_an_ordinary_user():
    user, python = ordinary_user()
    # Each waits on its fabric until all four are up.
    script = "echo up; read go; id -u; smpquery nodedesc 2"
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        processes = []
        for number in range(4):
            Path(folder, f"{number}.toml").write_text(f'[device]\ndescription = "no. {number}"\n')
            command = [python, *FABRIC[1:], "--device", f"{number}.toml", "--", "sh", "-c", script]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            processes.append(subprocess.Popen(command, cwd=folder, text=True, **pipes, **user))
        assert [each.stdout.readline() for each in processes] == ["up\n"] * 4
        for number, process in enumerate(processes):
            uid, description = process.communicate("go\n", timeout=60)[0].splitlines()
            assert uid != "0"
            assert description.endswith(f".no. {number}")
        assert len(os.listdir(folder)) == 4
