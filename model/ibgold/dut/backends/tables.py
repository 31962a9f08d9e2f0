"""Which back end serves each table of ibgold.toml."""

import sys
from pathlib import Path

from ibgold.config.dut import TimeScale
from ibgold.config.file import Config
from ibgold.config.software import Adapter, Firmware, Program, Python
from ibgold.dut.backends.firmware.backend import FirmwareBackend
from ibgold.dut.backends.program import ProgramBackend
from ibgold.dut.backends.python import PythonBackend, load_factory
from ibgold.dut.backends.virtual_time import SoftwareBackend
from ibgold.errors import InputError


def open_backend(
    config: Config,
    directory: Path,
    *,
    time_scale: TimeScale | None = None,
    allow_sets: bool = False,
) -> SoftwareBackend:
    """Builds and logs go in `directory`. Raises InputError.

    `time_scale` is for a Python device whose table gives none, and `allow_sets` for a board.
    """
    match table := config.software:
        case Firmware():
            return FirmwareBackend(config, table, directory)
        case Program():
            return ProgramBackend(table, config.path.parent, directory / "program.log")
        case Adapter():
            if sys.platform != "linux":
                raise InputError("[adapter] works only on Linux")
            from ibgold.dut.backends.adapter.backend import AdapterBackend

            return AdapterBackend(config, table, directory, allow_sets=allow_sets)
        case Python():
            return PythonBackend(
                load_factory(table.factory, config.path.parent),
                table.factory,
                config.device,
                attach=table.attach,
                time_scale=table.time_scale or time_scale,
            )
    raise ValueError(f"{config.path} describes RTL, which needs a simulator")
