"""Times `ibgold check` and `ibgold decode` against tshark, in the CPU time of whole processes.

usage: check_speed.py [--runs N] [FILE...]

Each FILE is a key of ROWS, and the default is all of them. The files are made once, in
build/check-speed. Only `repeated` holds two packets that are alike.
"""

import argparse
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import check_speed_files as files  # type: ignore[import-not-found]  # it is beside this script

from ibgold.capture.pcap.pcap import HEADER_SIZE

MOST_MEGABYTES = 150
FOLDER = Path("build/check-speed")
IBGOLD = Path(sys.executable).with_name("ibgold")
FIELDS = ("lrh.vl", "lrh.dlid", "lrh.slid", "lrh.pktlen", "bth.opcode")


class Row(NamedTuple):
    title: str
    write: Callable[[BinaryIO], None]
    least: float  # times tshark's speed
    status: int = 0
    command: str = "check"


ROWS = {
    "sweep": Row("a sweep of 3,000 nodes", files.sweep, 0.4),
    "polling": Row("counters of 3,000 nodes, by LID", files.polling, 0.4),
    "rc": Row("RC data with ACKs", files.rc_data, 1),
    "roce": Row("RoCEv2", files.roce, 1),
    "bad-crc": Row("every CRC bad, by one mistake", files.reversed_crcs, 0.5, status=1),
    "noise": Row("every CRC bad, by random damage", files.damaged, 0.5, status=1),
    "repeated": Row("repeated SMPs and data", files.repeated, 2),
    "decode": Row("decode, against tshark -V", files.mixed, 0.25, command="decode"),
}


class Run(NamedTuple):
    seconds: float
    megabytes: float


def made(name: str) -> Path:
    version = zlib.crc32(Path(files.__file__).read_bytes())
    path = FOLDER / f"{name}-{version:08x}.pcap"
    if not path.exists():
        # A child's peak memory starts from its parent's, so this process must stay small.
        maker = multiprocessing.Process(target=write, args=(name, path))
        maker.start()
        maker.join()
    return path


def write(name: str, path: Path) -> None:
    for old in FOLDER.glob(f"{name}-????????.pcap"):
        old.unlink()
    with (part := path.with_suffix(".part")).open("wb") as file:
        ROWS[name].write(file)
    part.rename(path)


def run(*command: object, status: int = 0) -> Run:
    words = [*map(str, command)]
    child = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, ended, usage = os.wait4(child.pid, 0)
    if (got := os.waitstatus_to_exitcode(ended)) != status:
        sys.exit(f"{' '.join(words)} gave status {got}, and not {status}")
    return Run(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def ours(row: Row, path: Path) -> Run:
    options = ["--strict"] if row.command == "check" else []
    result = run(IBGOLD, row.command, *options, path, status=row.status)
    if result.megabytes > MOST_MEGABYTES:
        sys.exit(f"{path} took {result.megabytes:.0f} MB, and the limit is {MOST_MEGABYTES}")
    return result


def theirs(row: Row, path: Path) -> Run:
    fields = [word for field in FIELDS for word in ("-e", f"infiniband.{field}")]
    return run(
        "tshark", "-r", path, *(["-T", "fields", *fields] if row.command == "check" else ["-V"])
    )


def is_fast_enough(name: str, runs: int) -> bool:
    row, path = ROWS[name], made(name)
    pairs = [(ours(row, path), theirs(row, path)) for _ in range(runs)]
    ibgold, tshark = (
        Run(*map(statistics.median, zip(*each, strict=True))) for each in zip(*pairs, strict=True)
    )
    ratio = tshark.seconds / ibgold.seconds
    print(
        f"  {row.title + ':':<34}{ratio:5.2f} times tshark's speed (at least {row.least});",
        f"{ibgold.seconds:.2f} s and {ibgold.megabytes:.0f} MB,",
        f"against {tshark.seconds:.2f} s and {tshark.megabytes:.0f} MB",
        flush=True,
    )
    return ratio >= row.least


def show_scaling() -> None:
    row, path = ROWS["repeated"], made("repeated")
    with (long := FOLDER / "long.pcap").open("wb") as file:
        for copy in range(10):
            with path.open("rb") as part:
                part.seek(HEADER_SIZE if copy else 0)
                shutil.copyfileobj(part, file)
    print("  repeated, ten times the size: {:.1f} s and {:.0f} MB".format(*ours(row, long)))
    long.unlink()
    (single := FOLDER / "one.hex").write_text(files.one_packet().hex())
    print(f"  one packet: {statistics.median(ours(row, single).seconds for _ in range(5)):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    if unknown := set(options.names) - ROWS.keys():
        parser.error(f"{min(unknown)} is none of {', '.join(ROWS)}")
    if not shutil.which("tshark"):
        sys.exit("`ibgold check` is timed against tshark, which is not on PATH.")
    FOLDER.mkdir(parents=True, exist_ok=True)
    print(f"ibgold against tshark, CPU time, median of {options.runs} runs in turn:", flush=True)
    slow = [name for name in options.names or ROWS if not is_fast_enough(name, options.runs)]
    if not options.names:
        show_scaling()
    if slow:
        sys.exit(f"too slow: {', '.join(slow)}")


if __name__ == "__main__":
    main()
