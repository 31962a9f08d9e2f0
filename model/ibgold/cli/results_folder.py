"""The folder that `verify` writes. One run owns it at a time."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from ibgold.errors import InputError

DEFAULT = Path("ibgold-results")
_MARKER = ".ibgold"  # shows that a folder is ours to overwrite
_OUTPUTS = ("report.json", "report.html", "junit.xml", "packets.pcap")


@contextlib.contextmanager
def own_folder(wanted: Path | None) -> Iterator[Path]:
    """While another run has the default folder, this one takes ibgold-results/run-2, and so on."""
    from filelock import FileLock, Timeout

    others = (DEFAULT / f"run-{number}" for number in itertools.count(2))
    for folder in [wanted] if wanted else itertools.chain([DEFAULT], others):
        _mark(folder)
        lock = FileLock(folder / f"{_MARKER}.lock", timeout=0)
        with contextlib.suppress(Timeout):
            lock.acquire()
            break
    else:
        raise InputError(f"another run is writing to {wanted}; name another folder with --out")
    try:
        for name in _OUTPUTS:
            (folder / name).unlink(missing_ok=True)
        yield folder
    finally:
        lock.release()


def _mark(folder: Path) -> None:
    # One listing, since a run that starts at the same moment may be filling the folder.
    names = {each.name for each in folder.iterdir()} if folder.is_dir() else set()
    if folder.is_file() or (names and _MARKER not in names):
        raise InputError(f"{folder} exists, and ibgold did not make it; name another with --out")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
