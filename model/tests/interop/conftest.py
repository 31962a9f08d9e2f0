"""Debian's kernel in QEMU. Its only network is a socket pair, whose other end the test holds."""

import os
import re
import select
import socket
import subprocess
import time

import pytest

from support.specimens import ROOT

FOLDER = ROOT / ".tools/linux"


class Guest:
    def __init__(self):
        self.cable, theirs = socket.socketpair()
        self.console, self._stream, qemu = "", b"", FOLDER / "qemu"
        libraries = [qemu / each / "x86_64-linux-gnu" for each in ("usr/lib", "lib")]
        self.process = subprocess.Popen(
            [
                qemu / "usr/bin/qemu-system-x86_64",
                *("-L", qemu / "usr/share/qemu", "-L", qemu / "usr/share/seabios"),
                *("-accel", "tcg", "-m", "384", "-nographic", "-nodefaults", "-no-reboot"),
                *("-serial", "stdio", "-append", "console=ttyS0 quiet panic=-1"),
                *("-kernel", FOLDER / "vmlinuz", "-initrd", FOLDER / "initramfs"),
                *("-netdev", f"socket,id=cable,fd={theirs.fileno()}"),
                *("-device", "virtio-net-pci,netdev=cable,romfile="),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[theirs.fileno()],
            env=os.environ
            | {
                "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
                "QEMU_MODULE_DIR": str(libraries[0] / "qemu"),
            },
        )
        theirs.close()

    def type(self, line):
        self.console = ""
        os.write(self.process.stdin.fileno(), f"{line}\n".encode())

    def send(self, frame):
        self.cable.sendall(len(frame).to_bytes(4) + frame)

    def poll(self, seconds):
        """Wait for the console or the cable, and give the frames that have come."""
        ready = select.select([self.cable, self.process.stdout], [], [], seconds)[0]
        if self.process.stdout in ready:
            text = os.read(self.process.stdout.fileno(), 4096)
            assert text, f"QEMU has ended: {self.console}"
            self.console += text.decode(errors="replace")
        if self.cable in ready:
            self._stream += self.cable.recv(1 << 16)
        frames = []
        while len(self._stream) >= (end := 4 + int.from_bytes(self._stream[:4])):
            frames.append(self._stream[4:end])
            self._stream = self._stream[end:]
        return frames

    def expect(self, pattern, seconds):
        """Frames that come meanwhile are lost."""
        limit = time.monotonic() + seconds
        while not (match := re.search(pattern, self.console)):
            assert time.monotonic() < limit, f"no {pattern!r} in: {self.console}"
            self.poll(0.1)
        return match


@pytest.fixture(scope="session")
def guest():
    assert (FOLDER / "initramfs").exists(), "run `make interop`, which builds the guest"
    guest = Guest()
    with guest.process, guest.cable:
        try:
            print("Linux", guest.expect(r"booted (\S+)\s", 300)[1])
            yield guest
        finally:
            guest.process.kill()
