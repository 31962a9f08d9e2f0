"""Times `ibgold check` against tshark on the same files, whole process against whole process."""

import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import ibgold
from ibgold import BTH, LRH, Device, Endpoint, Host, NodeInfo, Packet, PortInfo, subn_get, subn_set
from ibgold.capture.pcap.pcap import HEADER_SIZE, PcapWriter

PACKETS, RUNS = 200_000, 5
LEAST_RATIO, MOST_MEGABYTES = 2, 150
FOLDER = Path("build/check-speed")
FIELDS = ("lrh.vl", "lrh.dlid", "lrh.slid", "lrh.pktlen", "bth.opcode")

Exchanges = Callable[[random.Random], Iterator[tuple[Packet, Packet]]]


class Run(NamedTuple):
    seconds: float
    megabytes: float


def one_port(dice: random.Random) -> Iterator[tuple[Packet, Packet]]:
    """A bring-up, then Gets of six attributes by both routes, and now and then a Set."""
    endpoint = Endpoint()
    packets = iter(Host(lid=2).bring_up(endpoint))
    yield from zip(packets, packets, strict=True)
    kinds = NodeInfo, ibgold.NodeDescription, PortInfo, ibgold.PKeyTable, ibgold.GUIDInfo
    requests = [
        subn_get(kind, to_lid=lid) for kind in (*kinds, ibgold.LedInfo) for lid in (None, 2)
    ]
    requests += [subn_set(ibgold.LedInfo(led_mask=on)) for on in (0, 1)]
    for tid in count(1000):
        request = dice.choice(requests).edit(tid=tid, psn=tid)
        yield request, endpoint.respond(request)


def ever_new_ports(dice: random.Random) -> Iterator[tuple[Packet, Packet]]:
    """The worst case: no SMP is like any other, so each is taken apart."""
    reply = Endpoint(Device()).respond(subn_get(NodeInfo))
    for tid in count(1000):
        path = bytes([0, 1, *(1 + tid // 36**hop % 36 for hop in range(4))])
        fields: dict[str, Any] = {"tid": tid, "psn": tid, "hop_count": 5, "initial_path": path}
        guids = {"node_guid": tid, "port_guid": tid, "return_path": b"\0\1\1\1\1\1"}
        yield subn_get(NodeInfo, **fields), reply.edit(**fields, **guids)


def traffic(exchanges: Exchanges) -> Iterator[tuple[Packet, bool]]:
    """Half SMPs and half data packets of 30 to 300 bytes, each with whether the device sent it."""
    dice = random.Random(0)
    for psn, (request, reply) in enumerate(exchanges(dice)):
        yield from ((request, False), (reply, True))
        for dlid, slid in ((2, 1), (1, 2)):
            bth, payload = (
                BTH(opcode=0x04, dest_qp=5, psn=psn),
                dice.randbytes(dice.randint(4, 272)),
            )
            yield Packet.build(LRH(dlid=dlid, slid=slid), bth, payload), slid == 2


def written(name: str, exchanges: Exchanges, packets: int) -> Path:
    with (path := FOLDER / name).open("wb") as file:
        writer = PcapWriter(file)
        for number, (packet, from_device) in enumerate(
            islice(traffic(exchanges), packets), start=1
        ):
            writer.write(packet, nanoseconds=2000 * number, from_device=from_device)
    return path


def run(*command: object) -> Run:
    start = time.perf_counter()
    child = subprocess.Popen(
        [*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024)


def check(path: Path) -> Run:
    result = run(Path(sys.executable).with_name("ibgold"), "check", "--strict", path)
    if result.megabytes > MOST_MEGABYTES:
        sys.exit(f"{path} took {result.megabytes:.0f} MB, and the limit is {MOST_MEGABYTES}")
    return result


def compare(title: str, path: Path, runs: int) -> float:
    fields = [word for field in FIELDS for word in ("-e", f"infiniband.{field}")]
    pairs = [(check(path), run("tshark", "-r", path, "-T", "fields", *fields)) for _ in range(runs)]
    ours, theirs = (
        Run(*map(statistics.median, zip(*each, strict=True))) for each in zip(*pairs, strict=True)
    )
    print(
        f"  {title}: {ours.seconds:.2f} s and {ours.megabytes:.0f} MB;",
        f"tshark {theirs.seconds:.2f} s and {theirs.megabytes:.0f} MB;",
        f"{theirs.seconds / ours.seconds:.2f} times as fast",
        flush=True,
    )
    return theirs.seconds / ours.seconds


def main() -> None:
    if not shutil.which("tshark"):
        sys.exit("`ibgold check` is timed against tshark, which is not on PATH.")
    FOLDER.mkdir(parents=True, exist_ok=True)
    print(f"ibgold check, {PACKETS:,} packets, median of {RUNS} runs in turn:", flush=True)
    path = written("one-port.pcap", one_port, PACKETS)
    ratio = compare("one port", path, RUNS)

    with (long := FOLDER / "long.pcap").open("wb") as file:
        for copy in range(10):
            with path.open("rb") as part:
                part.seek(HEADER_SIZE if copy else 0)
                shutil.copyfileobj(part, file)
    print("  ten times the size: {:.1f} s and {:.0f} MB".format(*check(long)), flush=True)
    long.unlink()
    compare("no two SMPs alike", written("worst.pcap", ever_new_ports, PACKETS), 1)

    (single := FOLDER / "one.hex").write_text(Endpoint().respond(subn_get(NodeInfo)).hex())
    print(f"  one packet: {statistics.median(check(single).seconds for _ in range(RUNS)):.2f} s")
    if ratio < LEAST_RATIO:
        sys.exit(f"`ibgold check` must be {LEAST_RATIO} times as fast as tshark on one port")


if __name__ == "__main__":
    main()
