import logging
import os
import shlex
import signal
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ibgold.check.rule import Severity
from ibgold.cli import options
from ibgold.cli.common import config_from, refuse_to_replace
from ibgold.cli.signals import exit_on_signals
from ibgold.cli.training import warn_if_training_is_slow
from ibgold.config.device import Device
from ibgold.errors import InputError
from ibgold.host.sweep import BringUpError
from ibgold.report.words import printable
from ibgold.rtl.sources import sources_of

if TYPE_CHECKING:
    from ibgold.fabric import Fabric


class _FabricCommand(click.Command):
    """Sets aside what follows `--`, of which the parser would take a word for ibgold.toml."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[at + 1 :]
        return super().parse_args(ctx, args[:at])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND]"]


_BUILD_DIR = "build/fabric"
_file = partial(click.option, type=options.PATH, metavar="FILE")


@click.command(cls=_FabricCommand, short_help="Have real OpenSM bring up the model or your device.")
@click.argument("config", type=options.PATH, required=False, metavar="[TOML]")
@options.device
@click.option("--sim", metavar="S", help="icarus or verilator.")
@click.option("--no-sm", is_flag=True, help="Leave the port in Init.")
@click.option("--sm-options", default="", metavar="TEXT", help="OpenSM's, as in '-Q -l 2'.")
@_file("--sm-config", help="OpenSM's configuration file.")
@_file("--partitions", help="OpenSM's partition file.")
@_file("--sm-log", help="Keep OpenSM's log.")
@_file("--pcap", help="Keep every packet.")
@click.option("--timeout", type=int, metavar="CLOCKS", help="For each reply; default 2000.")
@_file("--build-dir", metavar="DIR", help="Default: build/fabric.")
@click.option("--get-tools", is_flag=True, help="Unpack OpenSM for this user, and run nothing.")
@options.force
@click.pass_context
def fabric(
    context: click.Context,
    config: Path | None,
    device: Path | None,
    sim: str | None,
    no_sm: bool,
    sm_options: str,
    sm_config: Path | None,
    partitions: Path | None,
    sm_log: Path | None,
    pcap: Path | None,
    timeout: int | None,
    build_dir: Path | None,
    get_tools: bool,
    force: bool,
) -> int:
    """Have real OpenSM bring up the model or your device, then run COMMAND or a shell."""
    from ibgold.fabric import Fabric, OpenSM

    if get_tools:
        return _get_tools()
    if config and device:
        raise InputError("give an ibgold.toml for your device, or --device for the model, not both")
    if config and not config.exists():
        raise InputError(f"{config}: no such ibgold.toml; a command goes after --")
    loaded = config_from(config or device)
    is_rtl = bool(config and loaded and not loaded.software)
    if (sim and not is_rtl) or (build_dir and not config):
        raise InputError("--sim and --build-dir need the ibgold.toml of some RTL")
    if no_sm and (sm_options or sm_config or partitions or sm_log):
        raise InputError("with --no-sm there is no OpenSM to take options or files")
    inputs = [
        config,
        device,
        sm_config,
        partitions,
        *(loaded.sources() if config and loaded else []),
        *(sources_of(loaded).files if is_rtl and loaded else []),
    ]
    refuse_to_replace(filter(None, (pcap, sm_log)), force=force, inputs=inputs)
    try:
        sm = OpenSM(options=shlex.split(sm_options), config=sm_config, partitions=partitions)
    except ValueError as error:
        raise InputError(f"--sm-options: {error}") from None

    given: dict[str, Any] = {"sm": None if no_sm else sm, "pcap": pcap}
    given |= {} if timeout is None else {"timeout": timeout}
    chosen: Fabric
    if config and loaded and is_rtl:
        from cocotbext.ib import RtlFabric

        chosen = RtlFabric(config, simulator=sim, build_dir=build_dir or _BUILD_DIR, **given)
        warn_if_training_is_slow(loaded.dut)
    elif config:
        chosen = Fabric(config, build_dir=build_dir or _BUILD_DIR, **given)
    elif loaded and loaded.software:
        chosen = Fabric(loaded.device, **given)  # --device reads only [device]
    else:
        chosen = Fabric(device or Device(), **given)
    logging.basicConfig(format="ibgold: %(message)s")
    try:
        with exit_on_signals():
            return _run(chosen, context.meta["command"])
    finally:
        if sm_log and chosen.sm_log:
            sm_log.write_text(chosen.sm_log)


def _get_tools() -> int:
    from ibgold.fabric import tools
    from ibgold.fabric.tools.unpack import unpack

    if tools.why_unusable():
        unpack(tools.users_root())
    print(f"OpenSM and its tools are in {printable(str(tools.find_tools().programs))}")
    return 0


def _run(chosen: "Fabric", command: list[str]) -> int:
    from ibgold.fabric.child import ending
    from ibgold.fabric.fabric import complaints, run_attached

    try:
        with chosen:
            state = f"Active, with LID {chosen.lid}" if chosen.lid else "in Init, with no OpenSM"
            _say(f"ibgold: the port is {state}{'' if command else '; `exit` ends the fabric'}")
            command = command or [os.environ.get("SHELL") or "sh"]
            status = run_attached(chosen, command)
    except BringUpError as error:
        _say(f"FAIL: {error}")
        return 1
    if status - 128 in set(signal.Signals) - {signal.SIGPIPE}:
        _say(f"ibgold: {printable(command[0])} {ending(status)}")
    for complaint in complaints(chosen):
        _say(complaint)
    return status or any(each.severity == Severity.VIOLATION for each in chosen.findings)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # standard output is the command's
