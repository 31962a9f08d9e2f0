"""Writes the VHDL that takes a top's records apart, since GHDL does not show their members."""

from ibgold.config.dut import Dut
from ibgold.rtl.vhdl import AnyCase, Entity
from ibgold.rtl.wiring import Wiring


def needs_harness(dut: Dut, wiring: Wiring) -> bool:
    has_members = any("." in it.net for it in (*wiring.inputs.values(), *wiring.outputs.values()))
    return has_members or any(each.also for each in dut.clocks().values())


def vhdl_harness(name: str, dut: Dut, top: Entity, wiring: Wiring) -> tuple[str, dict[str, str]]:
    """The text, and the plain signal for each member. All its words come from the design."""
    inputs = {port.net: None for port in wiring.inputs.values()} | dict.fromkeys(wiring.undriven)
    members = [it for it in (*inputs, *(port.net for port in wiring.outputs.values())) if "." in it]
    plain = AnyCase({member: f"ibgold_{n}" for n, member in enumerate(dict.fromkeys(members))})
    actuals = {port: port for port in top.declarations}
    lines = [f"  signal {port} : {kind};" for port, kind in top.declarations.items()]
    for member, signal in plain.items():
        kind = "ieee.std_logic_1164.std_logic" if member in top.booleans else f"{member}'subtype"
        lines.append(f"  signal {signal} : {kind};")
    lines.append("begin")

    def signal_of(port: str) -> str:
        net = top[port].net
        return plain.get(net, net)

    sources = dict(plain)
    for clock in dut.clocks().values():
        # An assignment would delay a clock by one delta, and a port map does not.
        for net in (top[each].net for each in clock.also):
            (sources if net in plain else actuals)[net] = signal_of(clock.signal)
    for member, signal in sources.items():
        if member in inputs:
            lines.append(f"  {member} <= {signal}" + " = '1'" * (member in top.booleans) + ";")
        else:
            value = f"'1' when {member} else '0'" if member in top.booleans else member
            lines.append(f"  {signal} <= {value};")
    generics = ", ".join(f"{each} => {each}" for each in top.parameters)
    text = [
        "library ieee;",
        "use ieee.std_logic_1164.all;",
        top.context,
        f"entity {name} is",
        f"  generic ({top.generics});" if generics else "",
        "end entity;",
        f"architecture harness of {name} is",
        *lines,
        f"  ibgold_dut : entity work.{top.name}",
        f"    generic map ({generics})" if generics else "",
        f"    port map ({', '.join(f'{port} => {actual}' for port, actual in actuals.items())});",
        "end architecture;",
    ]
    return "\n".join([*text, ""]), plain
