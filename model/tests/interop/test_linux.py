"""Linux's Soft-RoCE and its CM, with rdma-core's own programs, against the golden host."""

import os
import re
import time

import pytest

from support import recordings
from support.linux_peers import CASES, HOST, Run

pytestmark = pytest.mark.interop

START = 10**9  # ns
LIMIT = 180  # seconds


@pytest.mark.parametrize("name", CASES)
def test_linux_and_the_golden_host_agree(guest, ibgold, saved, name):
    run, frames = Run(name), []
    # Each case has a new host, which knows no neighbour, and so Linux must forget it too.
    guest.type(f"ip neigh flush dev eth0; {run.command}; echo exit=$?")
    if HOST not in run.command:  # Linux is the server
        ready = time.monotonic() + 3
        while time.monotonic() < ready:
            guest.poll(0.1)
    zero = time.monotonic_ns() - START

    def step(now, frame=None):
        frames.extend([(now, frame)] if frame else [])
        for each in run.step(now, frame):
            frames.append((now, each))
            guest.send(each)

    step(START)
    try:
        while not (run.is_done and (status := re.search(r"exit=(\d+)\s", guest.console))):
            arrived, now = guest.poll(0.002), time.monotonic_ns() - zero
            assert now < LIMIT * 10**9, f"it never ended: {guest.console}"
            for frame in arrived or [None] * (now >= (run.host.deadline or now + 1)):
                step(now, frame)
    finally:
        path = saved(recordings.pcap_of(frames), f"{name}.pcap.gz")
        print(guest.console, *run.host.drops, path, sep="\n")
    assert status[1] == "0"
    assert (run.host.faults.lost > 0) == ("lossy" in name)
    assert ibgold("check", path).status == 0
    if os.environ.get("RECORD"):
        (recordings.FOLDER / path.name).write_bytes(path.read_bytes())
