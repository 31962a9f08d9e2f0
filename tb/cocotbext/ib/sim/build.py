"""Builds the RTL that an ibgold.toml describes."""

import codecs
import contextlib
import dataclasses
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cocotb_tools.runner import Runner, get_runner

from cocotbext.ib.sim.cache import Cache
from cocotbext.ib.sim.compilers import COMPILERS, CompileError, Design, compile_design
from cocotbext.ib.sim.elaborate import elaborate
from cocotbext.ib.sim.simulators import why_unusable
from cocotbext.ib.sim.verilog_harness import HARNESS
from ibgold.config.file import Config
from ibgold.errors import InputError
from ibgold.rtl.file_list import Sources
from ibgold.rtl.reader import literal, read_top
from ibgold.rtl.sources import is_dpi, is_vhdl, sources_of

CONFIG_VARIABLE = "IBGOLD_CONFIG"
PCAP_VARIABLE = "IBGOLD_PCAP"
HOOKUP_VARIABLE = "IBGOLD_HOOKUP"

_TIMESCALE = ("1ns", "1ps")
_TRUE = ("1", "yes", "y", "on", "true", "enable")
_TRANSACTOR = Path(__file__).parents[1] / "drivers/transactor.sv"


class Build:
    """One compiled design, which several simulations may run at once. Raises InputError.

    With `transactor`, the top is wrapped in transactor.sv wherever its ports allow.
    """

    def __init__(
        self,
        config: Config,
        directory: Path,
        simulator: str,
        *,
        parameters: Mapping[str, int | float | str] = {},
        transactor: bool = False,
        waves: bool = False,
        build_args: Sequence[str] = (),
        log: Path | None = None,
    ) -> None:
        dut, sources = config.dut, sources_of(config)
        if not (dut.top and sources.files):
            raise InputError(f"{config.path}: [dut] needs both top and sources")
        self._vhdl = is_vhdl(sources.files[-1])
        if problem := _why_unfit(simulator, sources) or why_unusable(simulator):
            raise InputError(problem)
        self.config, self.simulator, self.directory = config, simulator, directory.resolve()
        waves = waves or os.environ.get("WAVES", "").lower() in _TRUE  # as cocotb's runner does
        self._waves, self._top = waves, dut.top.lower() if self._vhdl else dut.top
        values = {**dut.parameters, **parameters}
        self._parameters = {k: str(v) if self._vhdl else literal(v) for k, v in values.items()}
        self.directory.mkdir(parents=True, exist_ok=True)
        try:
            self._hookup, harness = elaborate(dut, sources, values, transactor=transactor)
        except InputError as error:
            raise InputError(f"{config.path}: {error}") from None
        files = [*sources.files]
        if harness:
            self._top = HARNESS
            self._harness_file.write_text(harness)
            if not self._vhdl:
                files, self._parameters = [*files, _TRANSACTOR], {}

        log = log or self.directory / "build.log"
        arguments = [*_library_arguments(sources, simulator), *dut.build_args, *build_args]
        settings = sources.includes, sources.defines, self._parameters
        design = Design(self._top, files, *settings, arguments, waves, harness)
        try:
            if simulator in COMPILERS:
                compile_design(design, simulator, self.directory, log)
            else:
                self._build_with_cocotb(design, log)
        except (CompileError, RuntimeError):
            raise InputError(
                f"{dut.top} does not build: {first_error(log)}{self._build_hint(sources)}"
            ) from None

    @property
    def _harness_file(self) -> Path:
        return self.directory / f"{HARNESS}.{'vhd' if self._vhdl else 'sv'}"

    def _build_hint(self, sources: Sources) -> str:
        for path in (it for it in sources.files if it.read_bytes().startswith(codecs.BOM_UTF8)):
            return f"; save {path.name} without its byte-order mark"
        if self.simulator == "icarus" and _has_interface_ports(self.config, sources):
            return "; Icarus has no interface ports, so use --sim verilator"
        left_out = " ".join(sources.ignored)
        return f"; these options of the file list were not used: {left_out}" if left_out else ""

    def run(
        self,
        modules: Sequence[str],
        directory: Path,
        *,
        only: str | None = None,
        seed: int = 0,
        environment: Mapping[str, str] = {},
        rewrite: Sequence[str] = (),
    ) -> None:
        """Run cocotb tests, leaving run.log, results.xml, packets.pcap and waves in `directory`."""
        directory = directory.resolve()
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "packets.pcap").unlink(missing_ok=True)
        variables = {
            CONFIG_VARIABLE: str(self.config.path.resolve()),
            PCAP_VARIABLE: str(directory / "packets.pcap"),
            HOOKUP_VARIABLE: json.dumps(dataclasses.asdict(self._hookup)),
            # By default cocotb rewrites the assertions of every module, which takes seconds.
            "COCOTB_REWRITE_ASSERTION_FILES": " ".join(rewrite),
        }
        # It runs beside ibgold.toml, where $readmemh looks, so the waves need a path of their own.
        arguments, plusargs, waves = [], [], self._waves
        if self.simulator == "ghdl":
            arguments = ["--std=08", f"--workdir={self.directory}", *self.config.dut.build_args]
            plusargs, waves = [f"--wave={directory / 'waves.ghw'}"] if waves else [], False
        elif self.simulator == "icarus":
            # Without -n, $stop and Ctrl-C wait at a prompt that nobody sees.
            arguments, plusargs = ["-n"], [f"+dumpfile_path={directory / 'waves.fst'}"]
        elif self.simulator == "verilator":
            arguments = ["--trace-file", str(directory / "waves.vcd")] if waves else []
        # Whichever way the runner reports a failure, results.xml has the facts.
        with contextlib.suppress(SystemExit, RuntimeError):
            self._runner().test(
                modules,
                self._top,
                hdl_toplevel_lang="vhdl" if self._vhdl else "verilog",
                parameters=self._parameters,
                test_filter=only,
                test_args=arguments,
                plusargs=plusargs,
                seed=seed,
                waves=waves,
                extra_env={**variables, **environment},
                build_dir=self.directory,
                test_dir=self.config.path.parent,
                results_xml=str(directory / "results.xml"),
                log_file=directory / "run.log",
            )

    def _build_with_cocotb(self, design: Design, log: Path) -> None:
        """These builds are not cached."""
        sources = [*design.sources]
        if self.simulator == "ghdl":  # its library's index cannot hold a path with a quote
            copy_of = Cache(self.directory).copy_of
            sources = [copy_of(each) if '"' in str(each) else each for each in sources]
        if design.wrapper:
            sources.append(self._harness_file)
        self._runner().build(
            sources=sources,
            hdl_toplevel=design.top,
            includes=design.includes,
            defines=design.defines,
            parameters=design.parameters,
            build_args=[*(["--std=08"] if self.simulator == "ghdl" else []), *design.arguments],
            build_dir=self.directory,
            always=True,  # a runner would miss a change of parameter
            timescale=None if self._vhdl else _TIMESCALE,
            waves=design.waves,
            log_file=log,
        )

    def _runner(self) -> Runner:
        runner = get_runner(self.simulator)
        runner.log.disabled = True
        # The runner sets these in build(), yet reads them in test().
        vars(runner).update(_sources=[], _verilog_sources=[], _vhdl_sources=[])
        return runner


def default_simulator(config: Config) -> str:
    """Icarus where it can compile the design, since it shows an X, though Verilator runs faster."""
    sources = sources_of(config)
    if any(map(is_vhdl, sources.files)):
        return "ghdl"
    if any(map(is_dpi, sources.files)) or _has_interface_ports(config, sources):
        return "verilator"
    return "verilator" if why_unusable("icarus") and not why_unusable("verilator") else "icarus"


def _has_interface_ports(config: Config, sources: Sources) -> bool:
    with contextlib.suppress(InputError):
        top = read_top(sources, config.dut.top or "", config.dut.parameters)
        return bool(top and top.interfaces)
    return False


def _why_unfit(simulator: str, sources: Sources) -> str | None:
    if simulator in COMPILERS and any(map(is_vhdl, sources.files)):
        return f"{simulator} does not take VHDL; use ghdl"
    if simulator != "verilator" and (dpi := next(filter(is_dpi, sources.files), None)):
        return f"{dpi.name} is a DPI source, which ibgold compiles only for --sim verilator"
    return None


def _library_arguments(sources: Sources, simulator: str) -> list[str]:
    words = []
    for path in sources.library_files:
        words += ["-l" if simulator == "icarus" else "-v", str(path)]
    for path in sources.library_folders:
        words += ["-y", str(path)]
    if sources.library_folders:
        form = "-Y{}" if simulator == "icarus" else "+libext+{}"
        words += map(form.format, sources.library_extensions)
    return words


def first_error(log: Path) -> str:
    lines = log.read_text(errors="replace").splitlines()
    errors = (
        line for line in lines if re.search(r"error|not found|^\S+:\d+:\d+:(?!warning)", line, re.I)
    )
    return f"{next(errors, 'no error was printed').strip()} (see {os.path.relpath(log)})"


@contextlib.contextmanager
def importable(files: list[Path]) -> Iterator[None]:
    """The runner hands the simulator this process's sys.path, and offers no other way."""
    before = sys.path[:]
    sys.path[:0] = {str(file.parent): None for file in files}
    try:
        yield
    finally:
        sys.path[:] = before
