"""`make demo`: runs bench.py on a faulty endpoint and a good one, then real OpenSM."""

import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

from cocotbext.ib import RtlFabric, Run, SimulationError, simulate
from cocotbext.ib.sim.build import default_simulator
from ibgold import (
    BringUpError,
    Endpoint,
    InputError,
    NodeInfo,
    Packet,
    PortInfo,
    PortState,
    check_packet,
    load_device,
    read_packets,
)
from ibgold.config.file import load_config
from ibgold.fabric import tools

HERE = Path(__file__).parent
FAULTY, GOOD = HERE.parent / "double_vcrc/ibgold.toml", HERE / "ibgold.toml"
console = Console(soft_wrap=True, highlight=False)


def play(config: Path, simulator: str) -> Run:
    directory = Path("build/demo", f"{config.parent.name}-{simulator}")
    try:
        return simulate(config, [HERE / "bench.py"], simulator=simulator, build_dir=directory)
    except SimulationError as error:
        if not error.run.pcap.exists():
            raise
        return error.run


def line(sender: str, packet: Packet, remark: str) -> None:
    console.print(Text(f"  {sender}  {packet!s:<20}{remark}"))


def ending(packet: Packet) -> str:
    return f"{len(packet)} bytes, ending {packet[284:].hex(' ', -4).upper()}"


def steps(packets: list[Packet]) -> str:
    ports = [each.attribute(PortInfo) for each in packets if str(each) == "GetResp(PortInfo)"]
    return " -> ".join(dict.fromkeys(PortState(port.port_state).name.title() for port in ports))


def faulty_endpoint(simulator: str) -> bool:
    console.print("\n[bold]1. An endpoint with a second VCRC stage[/] (tb/examples/double_vcrc)")
    run = play(FAULTY, simulator)
    *strange, get, reply = read_packets(run.pcap)
    line("->", strange[0], f"{len(strange)} times, no reply: {check_packet(strange[0])[0].rule}")
    line("->", get, "")
    line("<-", reply, ending(reply))
    for message in run.failures.values():
        finding = message.partition("\npacket ")[0]
        console.print(Text.assemble(("FAIL ", "bold red"), finding))
    return any("frame.double-vcrc" in message for message in run.failures.values())


def good_endpoint(simulator: str) -> bool:
    console.print("\n[bold]2. The reference endpoint[/] (hdl), given the same packets")
    run = play(GOOD, simulator)
    if run.failures:
        console.print(Text.assemble(("FAIL ", "bold red"), *run.failures.values()))
        return False
    packets = read_packets(run.pcap)
    get, reply = [each for each in packets if each.smp and each.smp.attribute_id == NodeInfo.ID][:2]
    golden = Endpoint(load_device(GOOD)).respond(get)
    line("<-", reply, f"{ending(reply)}: {'golden' if reply == golden else 'WRONG'}")
    console.print(f"[bold green]PASS[/] {steps(packets)}, in lock-step with the model")
    return reply == golden


def real_opensm(simulator: str) -> bool:
    console.print("\n[bold]3. Real, unmodified OpenSM[/], on the same RTL")
    if tools.why_unusable():
        console.print("  Not run: OpenSM is not here. docs/fabric.md says how to get it.")
        return True
    try:
        with RtlFabric(GOOD, simulator=simulator, build_dir="build/demo") as fabric:
            last = fabric.sm_log.splitlines()[-1].partition("-> ")[2]
            outcome = f"{steps(fabric.packets)}, LID {fabric.lid}; it logged {last}, and no error"
    except BringUpError as error:
        console.print(Text.assemble(("FAIL ", "bold red"), str(error)))
        return False
    console.print(Text.assemble(("PASS ", "bold green"), outcome))
    console.print("Next: .venv/bin/ibgold fabric -- smpquery nodeinfo 2")
    return True


def main(simulator: str | None = None) -> int:
    simulator = simulator or default_simulator(load_config(GOOD))
    console.print("In 2013 an FPGA answered every Get(NodeInfo), yet its link never came up.")
    console.print(Text(f"Playing the packets it received into Verilog, on {simulator.title()}."))
    try:
        passed = [part(simulator) for part in (faulty_endpoint, good_endpoint, real_opensm)]
        return 0 if all(passed) else 1
    except (InputError, SimulationError) as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
