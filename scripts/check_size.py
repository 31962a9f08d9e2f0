"""Holds `ibgold check` to its memory on large texts, and to a time that grows with their size.

usage: check_size.py [SCALE]

Each file is checked at its size times SCALE, and at a tenth of that. No two packets are alike.
"""

import multiprocessing
import statistics
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import check_speed_files as files  # type: ignore[import-not-found]  # they are beside this script
from check_speed import FOLDER, IBGOLD, run  # type: ignore[import-not-found]

MOST_MEGABYTES = 300
MOST_GROWTH = 13  # of the time, at ten times the size
_IDLE_CLOCKS = 8

Blocks = Iterator[str]  # the lines of one packet at a time


def _beats(packet: bytes, size: int) -> list[bytes]:
    return [packet[at : at + size] for at in range(0, len(packet), size)]


def dump() -> Blocks:
    for packet, _ in files.rc_traffic():
        rows = enumerate(_beats(packet, 16))
        yield "".join(f"{16 * number:08x}: {row.hex(' ', -2)}\n" for number, row in rows)


def log() -> Blocks:
    time = 0
    for packet, is_ack in files.rc_traffic():
        label, lines = "TX" if is_ack else "RX", []
        for word in _beats(packet, 8):
            lines.append(f"[{(time := time + 8):12d}] {label} {word.hex():0<16}\n")
        yield "".join(lines)


def ila() -> Blocks:
    yield "Sample in Buffer,Sample in Window,TRIGGER,"
    yield "rx_tdata[63:0],rx_tkeep[7:0],rx_tvalid,rx_tlast\n"
    yield "Radix - UNSIGNED,UNSIGNED,UNSIGNED,HEX,HEX,HEX,HEX\n"
    sample = 0
    for packet, _ in files.rc_traffic():
        beats = _beats(packet, 8)
        cells = [
            f"{it[::-1].hex():0>16},{(1 << len(it)) - 1:02x},1,{n == len(beats):d}"
            for n, it in enumerate(beats, start=1)
        ] + [f"{0:016},00,0,0"] * _IDLE_CLOCKS
        yield "".join(f"{n},{n},0,{each}\n" for n, each in enumerate(cells, start=sample))
        sample += len(cells)


KINDS: dict[str, tuple[Callable[[], Blocks], int]] = {
    "a hex dump": (dump, 60),
    "a log with one word a line": (log, 60),
    "an ILA export": (ila, 100),
}


def write(blocks: Callable[[], Blocks], megabytes: float, path: Path) -> None:
    size = 0
    with path.open("w") as file:
        for block in blocks():
            if (size := size + file.write(block)) > megabytes * 1e6:
                return


def made(blocks: Callable[[], Blocks], megabytes: float, path: Path) -> Path:
    # A child's peak memory starts from its parent's, so this process must stay small.
    maker = multiprocessing.Process(target=write, args=(blocks, megabytes, path))
    maker.start()
    maker.join()
    return path


def measured(blocks: Callable[[], Blocks], megabytes: float) -> tuple[float, float, float]:
    """The seconds and the memory that the file takes, and the seconds that a tenth of it takes."""
    large = made(blocks, megabytes, FOLDER / "large.txt")
    tenth = made(blocks, megabytes / 10, FOLDER / "tenth.txt")
    # A shared machine changes its speed, so the tenth is timed again and again beside the whole.
    with ThreadPoolExecutor() as pool:
        whole, times = pool.submit(run, IBGOLD, "check", "--strict", large), list[float]()
        while not (times and whole.done()):
            times.append(run(IBGOLD, "check", "--strict", tenth).seconds)
    large.unlink()
    tenth.unlink()
    seconds, memory = whole.result()
    return seconds, memory, statistics.mean(times)


def main(scale: float) -> bool:
    FOLDER.mkdir(parents=True, exist_ok=True)
    print("`ibgold check` on large texts, in CPU time:", flush=True)
    verdicts = []
    for title, (blocks, size) in KINDS.items():
        seconds, memory, short = measured(blocks, size * scale)
        print(
            f"  {title}, {size * scale:.0f} MB: {seconds:.1f} s and {memory:.0f} MB (at most",
            f"{MOST_MEGABYTES}); {seconds / short:.1f} times as long as a tenth of it",
            flush=True,
        )
        verdicts.append(memory <= MOST_MEGABYTES and seconds <= MOST_GROWTH * short)
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(0 if main(float(sys.argv[1]) if sys.argv[1:] else 1) else "too large, or too slow")
