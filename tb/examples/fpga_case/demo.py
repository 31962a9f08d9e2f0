"""`make demo`: runs bench.py on a faulty endpoint and a good one, and narrates their pcaps."""

import os
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

from cocotbext.ib import Run, SimulationError, simulate
from cocotbext.ib.simulators import SIMULATORS, why_unusable
from ibgold import (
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
    ports = [each.attribute(PortInfo) for each in packets if str(each) == "GetResp(PortInfo)"]
    states = dict.fromkeys(PortState(port.port_state).name.title() for port in ports)
    console.print(f"  then OpenSM's bring-up sequence: {' -> '.join(states)}, LID {ports[-1].lid}")
    console.print(f"[bold green]PASS[/] {len(packets)} packets, in lock-step with the model")
    console.print(Text(f"\nNext: .venv/bin/ibgold decode {os.path.relpath(run.pcap)}"))
    return reply == golden and ports[-1].port_state == PortState.ACTIVE


def main(simulator: str | None = None) -> int:
    simulator = simulator or min(SIMULATORS, key=lambda name: bool(why_unusable(name)))
    console.print("In 2013 an FPGA answered every Get(NodeInfo), yet its link never came up.")
    console.print(Text(f"Playing the packets it received into Verilog, on {simulator.title()}."))
    try:
        return 0 if faulty_endpoint(simulator) & good_endpoint(simulator) else 1
    except (InputError, SimulationError) as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
