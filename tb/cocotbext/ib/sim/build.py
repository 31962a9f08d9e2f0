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

from cocotbext.ib.rtl.top import is_vhdl, read_top
from cocotbext.ib.rtl.wiring import check_wiring
from cocotbext.ib.sim.cache import Cache
from cocotbext.ib.sim.compilers import COMPILERS, CompileError, Design, compile_design
from cocotbext.ib.sim.simulators import why_unusable
from cocotbext.ib.sim.wrapper import HARNESS, harness
from ibgold.config.file import Config
from ibgold.errors import InputError
from ibgold.signals.stream import no_such_port

CONFIG_VARIABLE = "IBGOLD_CONFIG"
PCAP_VARIABLE = "IBGOLD_PCAP"
WIRING_VARIABLE = "IBGOLD_WIRING"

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
        dut, sources = config.dut, config.sources()
        if not (dut.top and sources):
            raise InputError(f"{config.path}: [dut] needs both top and sources")
        self._vhdl = is_vhdl(sources[-1])
        if simulator in ("icarus", "verilator") and any(map(is_vhdl, sources)):
            raise InputError(f"{simulator} does not take VHDL; use ghdl")
        if problem := why_unusable(simulator):
            raise InputError(problem)
        self.config, self.simulator, self.directory = config, simulator, directory.resolve()
        waves = waves or os.environ.get("WAVES", "").lower() in _TRUE  # as cocotb's runner does
        self._waves, self._top = waves, dut.top.lower() if self._vhdl else dut.top
        self._parameters = {
            name: str(value) if self._vhdl else literal(value)
            for name, value in {**dut.parameters, **parameters}.items()
        }
        includes = [(config.path.parent / each).resolve() for each in dut.includes]
        self.directory.mkdir(parents=True, exist_ok=True)

        self.undriven: list[str] = []
        shapes, lanes = {}, {}
        try:
            top = read_top(
                sources,
                dut.top,
                includes=includes,
                defines=dut.defines,
                parameters=self._parameters,
            )
            if top:
                for name in (each for each in self._parameters if each not in top.parameters):
                    raise InputError(
                        no_such_port(name, top.parameters).replace("port", "parameter", 1)
                    )
                wiring = check_wiring(dut, top)
                self.undriven = wiring.undriven
                if transactor and not self._vhdl:
                    shapes, lanes = wiring.shapes, wiring.lanes
        except InputError as error:
            raise InputError(f"{config.path}: {error}") from None
        wrapper = ""
        if shapes or lanes:
            wrapper = harness(dut, wiring, self._parameters)
            (self.directory / f"{HARNESS}.sv").write_text(wrapper)
            sources.append(_TRANSACTOR)
            self._top, self._parameters = HARNESS, {}
        self._wiring = {
            "undriven": self.undriven,
            "shapes": {key: dataclasses.asdict(shape) for key, shape in shapes.items()},
            "lanes": {key: dataclasses.asdict(port) for key, port in lanes.items()},
        }

        log = log or self.directory / "build.log"
        arguments = [*dut.build_args, *build_args]
        design = Design(
            self._top, sources, includes, dut.defines, self._parameters, arguments, waves, wrapper
        )
        try:
            if simulator in COMPILERS:
                compile_design(design, simulator, self.directory, log)
            else:
                self._build_with_cocotb(design, log)
        except (CompileError, RuntimeError):
            marked = [each for each in sources if each.read_bytes().startswith(codecs.BOM_UTF8)]
            hint = f"; save {marked[0].name} without its byte-order mark" if marked else ""
            raise InputError(f"{dut.top} does not build: {first_error(log)}{hint}") from None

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
            WIRING_VARIABLE: json.dumps(self._wiring),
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
            sources.append(self.directory / f"{HARNESS}.sv")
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
    """GHDL for VHDL. Otherwise Icarus, which shows an X, though Verilator runs faster."""
    if any(map(is_vhdl, config.sources())):
        return "ghdl"
    return "verilator" if why_unusable("icarus") and not why_unusable("verilator") else "icarus"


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


def literal(value: int | float | str) -> str:
    """`value` in Verilog. The simulators differ on escapes, so awkward text goes as its bytes."""
    if isinstance(value, int):
        return str(value) if value < 1 << 31 else f"{-value.bit_length() // 32 * -32}'h{value:x}"
    if isinstance(value, float) or re.fullmatch(r"\d*'s?[bodh][\da-f_]+", value, re.I | re.ASCII):
        return str(value)
    if re.fullmatch(r"[\w .,:/+-]*", value, re.ASCII):
        return f'"{value}"'
    return f"{8 * len(value.encode())}'h{value.encode().hex()}"
