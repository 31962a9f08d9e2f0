"""OpenSM: how it is set up, started and read."""

import os
import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ibgold.errors import InputError
from ibgold.fabric.child import Child
from ibgold.fabric.port import PORT_GUID

StrPath = str | os.PathLike[str]

_DEFAULT_PARTITIONS = b"Default=0x7fff : ALL=full ;\n"
_DEFAULT_POLICY = "qos-levels\nqos-level\nname: default\nsl: 0\nend-qos-level\nend-qos-levels\n"
_ERROR = re.compile(r"\bERR [0-9A-F]{4}\b|PARSE ERROR|Errors during initialization")
# OpenSM replaces a LID such as 0xFFFF, which many ports have after a reset. It asks any node with
# one of Mellanox's device IDs for that vendor's attribute 0xFF90, and does without an answer.
_HARMLESS = re.compile(r"ERR 0F04|MLNXExtendedPortInfo|Attr 0xFF90")
_SWEEP_END = re.compile(r"SUBNET UP|Errors during initialization")
_STAMP = re.compile(r"^.*?\[[0-9A-F]+\] 0x[0-9a-fA-F]{2} -> ")
_RESERVED = {
    ("-g", "--guid"): "OpenSM is always bound to the simulated port",
    ("-B", "--daemon"): "OpenSM ends with the fabric",
    ("-f", "--log_file"): "ibgold reads the log; --sm-log keeps a copy",
    ("-F", "--config"): "give the file as --sm-config",
}


@dataclass(frozen=True, kw_only=True)
class OpenSM:
    """What to pass through to OpenSM: its command-line options, and its two files."""

    options: Sequence[str] = ()
    config: StrPath | None = None
    partitions: StrPath | None = None

    def __post_init__(self) -> None:
        if isinstance(self.options, str):
            raise TypeError("options is a sequence of words, such as ['-l', '2']")
        for word in self.options:
            name = word.partition("=")[0]
            for (short, long), reason in _RESERVED.items():
                if name == short or (len(name) > 4 and long.startswith("--" + name.lstrip("-"))):
                    raise InputError(f"OpenSM's option {name} cannot be used: {reason}")


class SubnetManager:
    """OpenSM in a folder of its own. It reads none of the machine's /etc/opensm."""

    def __init__(self, settings: OpenSM, folder: Path) -> None:
        self.log = ""
        self.child: Child | None = None
        self._folder, self._offset = folder, 0
        self._log, self._output = folder / "opensm.log", folder / "opensm.out"
        partitions, config = folder / "partitions.conf", folder / "opensm.conf"
        partitions.write_bytes(_read(settings.partitions) or _DEFAULT_PARTITIONS)
        (folder / "qos-policy.conf").write_text(_DEFAULT_POLICY)
        # Of two lines with one key, the later counts.
        defaults = [
            f"partition_config_file {partitions}",
            f"qos_policy_file {folder}/qos-policy.conf",
            f"prefix_routes_file {folder}/prefix-routes.conf",
        ]
        fixed = [
            "force_log_flush TRUE",
            "daemon FALSE",
            "sweep_interval 0",  # sweeps by the wall clock would swamp a slow simulator
            f"dump_files_dir {folder}",
            *defaults[: settings.partitions is not None],
        ]
        parts = *map(os.fsencode, defaults), _read(settings.config), *map(os.fsencode, fixed), b""
        config.write_bytes(b"\n".join(parts))
        self._log.touch()
        own = "-f", str(self._log), "-g", f"{PORT_GUID:#x}"
        # Twice, so that a stray word among the user's can neither override nor swallow them.
        self._arguments = ["-F", str(config), *own, *settings.options, "-d2", *own]

    def start(self, program: Path, environment: dict[str, str]) -> None:
        with self._output.open("wb") as output:
            command = [str(program), *self._arguments]
            self.child = Child(command, environment, cwd=self._folder, output=output)

    def sweep(self) -> None:
        if self.child:
            self.child.signal(signal.SIGHUP)

    def read_log(self) -> None:
        if self._log.stat().st_size > self._offset:
            with self._log.open("rb") as file:
                file.seek(self._offset)
                self.log += file.read().decode(errors="replace")
                self._offset = file.tell()

    @property
    def has_swept(self) -> bool:
        return bool(_SWEEP_END.search(self.log))

    @property
    def errors(self) -> list[str]:
        """Those that OpenSM does not get over by itself."""
        return [_first_line(entry) for entry in self._errors if not _HARMLESS.search(entry)]

    @property
    def harmless_errors(self) -> list[str]:
        return [_first_line(entry) for entry in self._errors if _HARMLESS.search(entry)]

    @property
    def _errors(self) -> list[str]:
        """An entry of the log goes on in the lines that start with a tab."""
        return [entry for entry in re.split(r"\n(?!\t)", self.log) if _ERROR.search(entry)]

    @property
    def complaint(self) -> str:
        """The best clue to why it has stopped."""
        printed = self._output.read_text(errors="replace").splitlines()
        clues = [line for line in printed if re.match(r".*opensm: | *(Error|ERROR)", line)]
        return next(iter(self.errors + clues), "").strip()

    def close(self) -> None:
        if self.child:
            self.child.signal(signal.SIGKILL)  # a gentle exit would need the fabric's answers
            self.child.close()
            self.read_log()


def _first_line(entry: str) -> str:
    return _STAMP.sub("", entry.partition("\n")[0]).strip()


def _read(path: StrPath | None) -> bytes:
    try:
        return b"" if path is None else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
