"""Compiled designs, stored under a hash of all that went into them."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

CACHE_VARIABLE = "IBGOLD_CACHE"

_MOST_BYTES = 1 << 30
_ENTRY = re.compile(r"[0-9a-f]{32}")
_VARIABLE = re.compile(rb"\$[({]?([A-Z_][A-Z0-9_]*)")


class Compiled(NamedTuple):
    """`inputs` are the files that were read, and those that would be read if they existed.

    They are None if some cannot be known. A relative path starts at the build's folder.
    """

    program: bytes
    log: str
    inputs: Collection[Path] | None


class Cache:
    """Any number of processes may share one. `directory` is where the compiler runs."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self._root = Path(os.environ.get(CACHE_VARIABLE) or f"{home}/ibgold").resolve() / "sim"
        with contextlib.suppress(OSError):
            self._root.mkdir(parents=True, exist_ok=True)
        if not os.access(self._root, os.W_OK):
            self._root = directory / "cache"

    def get(self, key: object, build: Callable[[], Compiled]) -> Compiled:
        """Call `build`, unless it was called with the same `key` and none of its inputs changed."""
        with self.entry(key) as folder:
            if found := self._load(folder / "build.zip"):
                return found
            started = time.time()
            compiled = build()
            with contextlib.suppress(OSError):  # a full cache must not stop the run
                self._store(folder / "build.zip", compiled, started)
                self._trim()
            return compiled

    @contextlib.contextmanager
    def entry(self, key: object) -> Iterator[Path]:
        """The folder for `key`. Other processes wait for it, so that they do not build it too."""
        folder = self._root / hashlib.sha256(repr(key).encode()).hexdigest()[:32]
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as held:
            # Files appear in one step, so a system without locks only does some work twice.
            with contextlib.suppress(OSError):
                os.utime(folder)
                if sys.platform != "win32":
                    import fcntl

                    held.callback(os.close, lock := os.open(folder, os.O_RDONLY))
                    fcntl.flock(lock, fcntl.LOCK_EX)
            yield folder

    def copy_of(self, file: Path) -> Path:
        """A lasting copy of `file`, with no quote in its path."""
        with self.entry(digest(file)) as folder:
            with replacing(copy := folder / file.name.replace('"', "_")) as new:
                shutil.copy2(file, new)
            return copy

    def _load(self, path: Path) -> Compiled | None:
        with contextlib.suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as stored:
            inputs = json.loads(stored.read("inputs.json"))
            if all(digest(self._directory / name) == old for name, old in inputs.items()):
                log = f"Nothing has changed, so this build comes from {path.parent}\n"
                return Compiled(stored.read("program"), log + stored.read("log").decode(), None)
        return None

    def _store(self, path: Path, compiled: Compiled, started: float) -> None:
        if compiled.inputs is None:
            return
        files = {str(name): self._directory / name for name in compiled.inputs}
        inputs = {name: digest(file) for name, file in files.items()}
        times = [file.stat().st_mtime for name, file in files.items() if inputs[name]]
        if any(started <= each <= time.time() for each in times):
            return  # a file was saved during the build, so either version may be in it
        with replacing(path) as new, zipfile.ZipFile(new, "w") as stored:
            stored.writestr("inputs.json", json.dumps(inputs))
            stored.writestr("program", compiled.program)
            stored.writestr("log", compiled.log)

    def _trim(self) -> None:
        """Remove the entries that were used longest ago."""
        entries = [each for each in self._root.iterdir() if _ENTRY.fullmatch(each.name)]
        total = 0
        for folder in sorted(entries, key=os.path.getmtime, reverse=True):
            total += sum(map(os.path.getsize, folder.iterdir()))
            if total > _MOST_BYTES:
                shutil.rmtree(folder, ignore_errors=True)


def digest(file: Path) -> str | None:
    """None if there is no such file. A list of sources can name environment variables."""
    if not os.path.isfile(file):
        return None
    content = file.read_bytes()
    values = [os.environ.get(name.decode()) for name in _VARIABLE.findall(content)]
    return hashlib.sha256(content + repr(values).encode()).hexdigest()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A new file that takes the place of `path` in one step, once it is complete."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        yield (new := Path(folder, "new"))
        new.replace(path)
