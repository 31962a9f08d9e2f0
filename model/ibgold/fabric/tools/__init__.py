"""Where OpenSM and the diagnostic tools are, and the environment that keeps them off real ports."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ibgold.fabric.errors import FabricError

ROOT_VARIABLE = "IBGOLD_IB_TOOLS"
HOST_NAME = "host"

_OF_A_CHECKOUT = Path(__file__).parents[4] / ".tools/ib"
_NEEDED = ("opensm", "ibstat")
_ADVICE = "on Debian or Ubuntu, `ibgold fabric --get-tools` unpacks them, and needs no root"
# These would send the client to a server on the network, or make every tool a subnet manager.
_UNWANTED = ("IBSIM_SERVER_NAME", "IBSIM_SERVER_PORT", "SIM_SET_ISSM")
# These give up after a second of real time, which a simulator may take for one MAD.
_IMPATIENT = (
    *("ibaddr", "iblinkinfo", "ibnetdiscover", "ibportstate", "ibqueryerrors", "ibroute"),
    *("ibtracert", "perfquery", "saquery", "sminfo", "smpdump", "smpquery", "vendstat"),
)
_PATIENCE = 60_000  # ms


@dataclass(frozen=True)
class Tools:
    programs: Path
    preload: Path

    def environment(self, socket_name: str, folder: Path) -> dict[str, str]:
        """For a program that is to see the fabric behind `socket_name`, and no other."""
        preload = self.preload
        if re.search(r"[\s:]", str(preload)):  # LD_PRELOAD has no way to quote them
            preload = folder / preload.name
            preload.symlink_to(self.preload)
        patient = self._patient_programs(folder / "bin")
        kept = {name: value for name, value in os.environ.items() if name not in _UNWANTED}
        return kept | {
            **self._loading(preload),
            "PATH": f"{patient}:{_before('PATH', self.programs)}",
            "IBPATH": str(self.programs),  # for the tools that are scripts
            "IBSIM_SOCKNAME": socket_name,
            "SIM_HOST": HOST_NAME,
            "OSM_CACHE_DIR": str(folder),
            "OSM_TMP_DIR": str(folder),
        }

    def check_loader(self, environment: dict[str, str]) -> None:
        """ld.so only warns of a preload that it cannot load, so ask it. This runs no program."""
        preload = environment["LD_PRELOAD"].partition(":")[0]
        for name in _NEEDED:
            listing = subprocess.run(
                [self.programs / name, "--version"],
                env=environment | {"LD_TRACE_LOADED_OBJECTS": "1"},
                capture_output=True,
                text=True,
                errors="replace",
                check=False,
            ).stdout
            if missing := re.search(r"(\S+) => not found", listing):
                raise FabricError(f"{name} needs {missing[1]}, which is not found")
            if f"\t{preload} (" not in listing:
                raise FabricError(f"{name} does not load {preload}, so nothing was started")

    def _patient_programs(self, folder: Path) -> Path:
        """A folder of scripts that give the tools a longer default timeout."""
        folder.mkdir()
        for name in _IMPATIENT:
            line = f'exec {shlex.quote(str(self.programs / name))} -t {_PATIENCE} "$@"'
            (folder / name).write_bytes(os.fsencode(f"#!/bin/sh\n{line}\n"))
            (folder / name).chmod(0o700)
        return folder

    def _loading(self, preload: Path) -> dict[str, str]:
        variables = {"LD_PRELOAD": _before("LD_PRELOAD", preload)}
        if self.programs != Path("/usr/sbin"):
            variables["LD_LIBRARY_PATH"] = _before("LD_LIBRARY_PATH", self.preload.parents[1])
        return variables


def users_root() -> Path:
    """Where `--get-tools` puts them."""
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return Path(os.environ.get(ROOT_VARIABLE) or f"{data}/ibgold/ib").resolve()


def find_tools() -> Tools:
    """Those under $IBGOLD_IB_TOOLS if it is set; else a checkout's, user's or system's."""
    if sys.platform != "linux":
        raise FabricError("OpenSM runs only on Linux; use a Debian container or virtual machine")
    chosen = os.environ.get(ROOT_VARIABLE)
    for root in [users_root()] if chosen else [_OF_A_CHECKOUT, users_root(), Path("/")]:
        programs = root / "usr/sbin"
        preloads = (
            path
            for libraries in ("lib/*", "lib64", "lib")
            for path in root.glob(f"usr/{libraries}/umad2sim/libumad2sim.so")
        )
        if all((programs / name).is_file() for name in _NEEDED) and (lib := next(preloads, None)):
            return Tools(programs, lib)
    where = f"under {chosen}" if chosen else "found"
    raise FabricError(f"OpenSM, its tools and libumad2sim are not all {where}: {_ADVICE}")


def why_unusable() -> str | None:
    try:
        find_tools()
    except FabricError as error:
        return str(error)
    return None


def _before(variable: str, path: Path) -> str:
    return ":".join(filter(None, (str(path), os.environ.get(variable))))
