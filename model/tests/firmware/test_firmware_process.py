"""Calls into firmware, and what is said when it fails."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ibgold.dut.backends.firmware.build import is_sanitized
from ibgold.dut.backends.firmware.process import FirmwareProcess
from ibgold.dut.errors import DeviceFault
from ibgold.pytest_plugin import needs

FAULTY = Path(__file__).with_name("faulty.c").read_text()
HOOKS = {"reset": "init", "link": "on_link"} | {
    name: name for name in ("tick", "arrival", "violation", "trap")
}


def mad(*first):
    return bytes(first).ljust(256, b"\0")


def line(comment):
    return f"sma.c:{FAULTY[: FAULTY.index(f'/* {comment} */')].count(chr(10)) + 1}"


@pytest.fixture(scope="module")
def program(build, tmp_path_factory):
    return build(tmp_path_factory.mktemp("faulty"), {"sma.c": FAULTY}, **HOOKS)


@pytest.fixture
def start(program, tmp_path, monkeypatch):
    monkeypatch.chdir(program.parents[1])
    with contextlib.ExitStack() as stack:
        yield lambda program=program, **limits: stack.enter_context(
            contextlib.closing(FirmwareProcess(program, tmp_path / "log", **limits))
        )


@pytest.fixture
def _sanitized(program):
    needs(None if is_sanitized(program) else "the C compiler has no sanitizers")


def fault_of(firmware, request):
    with pytest.raises(DeviceFault) as caught:
        firmware.handle(request)
    return caught.value.finding.rule, str(caught.value)


def test_each_hook_gets_its_arguments(start):
    firmware = start()
    firmware.reset()
    firmware.link(2, True)
    firmware.arrival(3, 0x0405)
    for _ in range(200):
        firmware.tick(6 << 40)
    firmware.violation(7, 258, b"\1\2\x09")
    assert list(firmware.handle(mad(1))[:10]) == [1, 2, 1, 3, 4, 6, 200, 7, 2, 9]
    assert firmware.handle(mad(0)) is None
    assert firmware.trap(1) is None
    assert firmware.trap(2) == b"\1" + b"\xa5" * 255


def test_each_process_starts_from_power_up(start):
    start().reset()
    assert start().handle(mad(1))[0] == 0


def test_what_firmware_prints_goes_to_the_log_and_its_input_is_empty(start, tmp_path):
    assert start().handle(mad(2))[0] == 1
    assert (tmp_path / "log").read_text() == "before main\nhello world\n"


def test_a_byte_shifted_into_the_sign_bit_is_no_fault(start):
    assert start().handle(mad(3, 0x80))[0] == 1


@pytest.mark.usefixtures("_sanitized")
@pytest.mark.parametrize(
    ("case", "comment", "rule", "words"),
    [
        (10, "out", "sanitizer", "wrote 1 byte and went past the end of a 256-byte buffer"),
        (11, "in", "sanitizer", "read 256 bytes and went past the end"),
        (12, "index", "sanitizer", "index 4 out of bounds"),
        (13, "local", "sanitizer", "past the end of 'local'"),
        (14, "shift", "sanitizer", "shift exponent 32"),
        (15, "alignment", "sanitizer", "load of misaligned address for type"),
        (16, "kept", "sanitizer", "a pointer that is no longer valid"),
        (17, "register", "crash", "perhaps a register of the board"),
        (25, "high register", "crash", "perhaps a register of the board"),
        (18, "assert", "crash", "failed the assertion `in[1] == 0`"),
        (19, "recursion", "crash", "overflowed its stack"),
        (20, "exit", "crash", "called exit()"),
        (21, "loop", "hang", f"spin() at {line('loop')}, from handle() at {line('spin')}"),
        (22, "sleep", "hang", "waiting for something"),
    ],
)
def test_a_fault_is_named_with_its_line(start, case, comment, rule, words):
    firmware = start(**{21: {"cpu_seconds": 0.1}, 22: {"real_seconds": 2}}.get(case, {}))
    firmware.handle(mad(3))
    found, message = fault_of(firmware, mad(case, 4))
    assert found == f"device.{rule}"
    assert f"() at {line(comment)}" in message
    assert words in message
    assert "\n" not in message


@pytest.mark.usefixtures("_sanitized")
def test_a_fault_in_a_queued_call_names_that_hook(start):
    firmware = start()
    firmware.tick(13)
    assert f"in tick() at {line('tick')}" in fault_of(firmware, mad(1))[1]


def test_a_fault_stays_and_is_not_blamed_on_the_next_process(start):
    first = start()
    assert fault_of(first, mad(18, 1)) == fault_of(first, mad(1))
    expected = ("device.crash", "The firmware exited with status 3, in handle().")
    assert fault_of(start(), mad(24)) == expected


def test_firmware_that_turns_off_the_timer_is_stopped(start):
    firmware = start(real_seconds=1)
    assert fault_of(firmware, mad(23))[0] == "device.hang"
    assert firmware._process.returncode is not None


def test_without_sanitizers_a_fault_names_the_hook(build, start, tmp_path):
    program = build(tmp_path, {"sma.c": FAULTY}, build_args=["-fno-sanitize=all"])
    assert not is_sanitized(program)
    crash = ("device.crash", "The firmware used a bad address, in handle().")
    assert fault_of(start(program), mad(17)) == crash
    assert fault_of(start(program, cpu_seconds=0.1), mad(21))[0] == "device.hang"

    unnamed = start(program)  # this table names no hook but `handle`
    unnamed.reset()
    unnamed.tick(13)
    assert unnamed.trap(2) is None
    assert unnamed.handle(mad(1))[:32] == bytes(32)


def test_whole_packets_have_lengths(build, start, tmp_path):
    source = """
        int handle(const char *in, unsigned size, char *out)
        { __builtin_memcpy(out, in, size); return in[0] == 'x' ? 9000 : (int)size - 2; }"""
    firmware = start(build(tmp_path, {"sma.c": source}, attach="link"))
    assert firmware.handle(b"a" * 4222) == b"a" * 4220
    assert firmware.handle(b"a") is None
    assert "returned the length 9000" in fault_of(firmware, b"x")[1]


def test_close_ends_the_process(start):
    firmware = start()
    firmware.reset()
    firmware.close()
    firmware.close()
    assert firmware._process.returncode == 0


@pytest.mark.parametrize("state", ["f.reset()", "f._read = lambda: die(); f.handle(bytes([21]))"])
def test_the_process_ends_when_ibgold_is_killed(program, tmp_path, state):
    # The log is a FIFO, so reading it ends only when the firmware's process has ended.
    os.mkfifo(fifo := tmp_path / "log")
    script = f"""
import os, subprocess, sys
from pathlib import Path
from ibgold.dut.backends.firmware.process import FirmwareProcess
die = lambda: os._exit(0)
popen = subprocess.Popen
subprocess.Popen = lambda *a, **k: popen(*a, **k | {{"stderr": open({str(fifo)!r}, "wb")}})
f = FirmwareProcess(Path({str(program)!r}), Path({str(tmp_path / "unused")!r}), cpu_seconds=0.1)
{state}
die()"""
    with subprocess.Popen([sys.executable, "-c", script]):
        printed = subprocess.run(["cat", fifo], capture_output=True, timeout=60).stdout
    assert printed.startswith(b"before main")
