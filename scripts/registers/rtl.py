"""Writes the module ib_registers."""

from collections.abc import Iterable, Iterator
from textwrap import indent

from scripts.registers.map import SOURCE, Field, Register

_MODULE = """\
// The registers of ib_axi_endpoint. Do not edit: `make docs` writes this from {source}.
//
// An access takes four clocks: one to decode, one to write or fetch, and two to gather the word.
`default_nettype none

module ib_registers #(
    parameter logic         FIRMWARE_SMA = 1'b0,
    parameter logic [ 23:0] VENDOR_ID    = '0,
    parameter logic [ 15:0] DEVICE_ID    = '0,
    parameter logic [ 31:0] REVISION     = '0,
    parameter logic [511:0] DESCRIPTION  = '0   // its first byte lowest
) (
    input wire clk,
    input wire rst,

{ports}

    input  wire         request,
    input  wire         write,
    input  wire         whole_word,
    input  wire  [11:2] address,
    input  wire  [31:0] write_data,
    output logic        done,
    output logic        error,
    output logic [31:0] read_data
);

  logic [4:1] step_q;
  logic readable_q, writable_q, writing;

  assign done    = step_q[4];
  assign writing = step_q[1] && write && whole_word;

{registers}

{words}

  always_ff @(posedge clk) begin
    step_q <= rst ? '0 : {{step_q[3:1], request && step_q == '0}};
    error  <= !(write ? writable_q && whole_word : readable_q);
{gathered}
  end

endmodule

`default_nettype wire
"""
_ONLY = {"": "", "rtl": " && !FIRMWARE_SMA", "firmware": " && FIRMWARE_SMA"}
_MAY_WRITE = {
    "identity": " && !identity_valid",
    "setting": " && FIRMWARE_SMA",
    "table": " && FIRMWARE_SMA",
}
_STORED = ("control", "identity", "setting")


def module(registers: list[Register]) -> str:
    groups = {it.group: [each for each in registers if each.group == it.group] for it in registers}
    readable = [_hit(it) for it in registers if it.is_readable]
    writable = [_may_write(it) for it in registers if it.is_writable]
    gathered = [
        _any("readable_q", "||", readable),
        _any("writable_q", "||", writable),
        *(
            _any(f"{group}_word_q", "|", [_shown(it) for it in members if it.is_readable])
            for group, members in groups.items()
        ),
        _any("read_data", "|", [f"{group}_word_q" for group in groups]),
    ]
    return _MODULE.format(
        source=SOURCE,
        ports=_lines((port for it in registers for port in _ports(it)), 4),
        registers="\n\n".join(_lines(_logic(it), 2) for it in registers),
        words=_lines((f"logic [31:0] {group}_word_q;" for group in groups), 2),
        gathered=_lines(gathered, 4),
    )


def _lines(lines: Iterable[str], depth: int) -> str:
    return indent("\n".join(lines), " " * depth)


def _any(target: str, operator: str, terms: list[str]) -> str:
    return f"{target} <= " + f"\n    {operator} ".join(terms) + ";"


def _hit(register: Register) -> str:
    return f"at_{register.name.lower()}_q"


def _may_write(register: Register) -> str:
    return _hit(register) + _MAY_WRITE.get(register.access, "")


def _index(register: Register) -> str:
    return f"address[{register.index_bits + 1}:2]"


def _range(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def _stored(register: Register, field: Field) -> str:
    """What the CPU wrote has a name of its own, where a read may show another value."""
    return (
        f"cpu_{field.name}" if register.access == "setting" or register.overridden else field.name
    )


def _ports(register: Register) -> Iterator[str]:
    name, access = register.name.lower(), register.access
    for field in register.fields:
        bits = _range(field.width)
        if access in _STORED:
            yield f"output logic {bits}{_stored(register, field)},"
        if (
            access in ("setting", "table", "event")
            or register.overridden
            or (access == "status" and not register.value)
        ):
            yield f"input  wire  {bits}{field.name},"
        elif access == "command":
            yield f"output logic {bits}{field.name},"
    if access in ("command", "table", "outbox"):
        yield f"output logic write_{name},"
    elif access == "event":
        yield f"output logic {_range(len(register.fields))}{name},"
    elif access == "counter":
        yield f"input  wire  stat_{name},"
    elif access == "inbox":
        yield f"input  wire  [31:0] {name},"


def _logic(register: Register) -> Iterator[str]:
    name, access, low = register.name.lower(), register.access, register.index_bits + 2
    decoded = f"address[11:{low}] == {12 - low}'h{register.at >> low:X}"
    if register.words < 1 << register.index_bits:
        decoded += f" && {_index(register)} < {register.index_bits}'d{register.words}"
    written = f"writing && {_may_write(register)}"

    yield f"// {register.name}"
    yield f"logic {_hit(register)};"
    yield f"always_ff @(posedge clk) {_hit(register)} <= {decoded}{_ONLY[register.only]};"
    if access in _STORED:
        yield from _storage(register, written)
    elif access == "counter":
        yield f"logic {_range(register.bits)}{name};"
        step = f"{register.bits}'(stat_{name})"
        yield f"always_ff @(posedge clk) {name} <= rst ? '0 : {name} + {step};"
    elif access == "event":
        pulses = ", ".join(it.name for it in reversed(register.fields))
        cleared = f"{written} ? write_data[{len(register.fields) - 1}:0] : '0"
        yield "always_ff @(posedge clk) begin"
        yield f"  {name} <= {name} & ~({cleared})\n      | {{{pulses}}};"
        yield f"  if (rst) {name} <= '0;"
        yield "end"
    elif register.is_writable:
        yield f"always_ff @(posedge clk) write_{name} <= {written} && !rst;"
        for field in register.named_fields:
            yield f"assign {field.name} = write_data[{field.low}+:{field.width}];"


def _storage(register: Register, written: str) -> Iterator[str]:
    yield "always_ff @(posedge clk) begin"
    yield f"  if ({written}) begin"
    for field in register.fields:
        target = _stored(register, field)
        if register.words == 1:
            yield f"    {target} <= write_data[{field.low}+:{field.width}];"
        else:
            yield f"    for (int n = 0; n < {register.words}; n++) begin"
            is_chosen = f"{_index(register)} == {register.index_bits}'(n)"
            yield f"      if ({is_chosen}) {target}[32*n+:32] <= write_data;"
            yield "    end"
    yield "  end"
    for field in register.fields:
        yield f"  if (rst) {_stored(register, field)} <= {register.value or chr(39) + '0'};"
    yield "end"


def _shown(register: Register) -> str:
    name = register.name.lower()
    if register.access == "status" and register.value:
        word = register.value
    elif register.access in ("event", "inbox"):
        word = f"32'({name})"
    elif register.words > 1:
        word = f"{name}[{{{_index(register)}, 5'd0}}+:32]"
    else:
        parts = (f"32'({it.name})" + f" << {it.low}" * bool(it.low) for it in register.fields)
        word = "\n        | ".join(parts)
    return f"({_hit(register)} ? {word} : '0)"
