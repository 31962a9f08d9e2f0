"""`make docs`: writes the RTL, the C header and the page of the registers from their one map."""

from collections.abc import Iterator

from scripts.registers.map import ROOT, SOURCE, Register, load
from scripts.registers.rtl import module

_HEADER = """\
/* The registers of ib_axi_endpoint. Do not edit: `make docs` writes this from {source}.
 * Each is an offset in bytes. One of several words has its lowest word first. */
#ifndef IB_REGISTERS_H
#define IB_REGISTERS_H

/* As in IB_GET(IB_STATUS_PORT_STATE, word) and IB_PUT(IB_ADDRESS_LID, 2) */
#define IB_GET(field, word)  (((word) & (field)) >> field##_SHIFT)
#define IB_PUT(field, value) ((unsigned long)(value) << field##_SHIFT & (field))
{registers}

#endif
"""
_PAGE = """\
# Registers

These are the registers of [`ib_axi_endpoint`](integration.md). This page,
[the C header](../hdl/axi/ib_registers.h) and the RTL are made from [one map](../{source}).

- Write whole words. A write of fewer bytes, a write that the table does not allow, and a read of
  what cannot be read each change nothing and give SLVERR.
- A register of several words is one number, with its lowest word first. So is a packet or a text,
  whose first byte is lowest, and a table, whose first entry is lowest.
- Counters wrap, so take the difference of two reads. Only `user_rst` clears them.

| Offset | Register | Bits | The CPU | Holds |
|---|---|---|---|---|
{rows}
"""
_ACCESS = {
    "status": "reads",
    "inbox": "reads",
    "counter": "reads a count",
    "control": "reads and writes",
    "identity": "reads; writes until IDENTITY_VALID",
    "setting": "reads; writes with FIRMWARE_SMA",
    "table": "reads; writes with FIRMWARE_SMA",
    "event": "reads; writes 1 to clear",
    "command": "writes",
    "outbox": "writes",
}
_ONLY = {"": "", "rtl": ", without FIRMWARE_SMA", "firmware": ", with FIRMWARE_SMA"}


def defines(register: Register) -> Iterator[str]:
    name = f"IB_{register.name}"
    yield f"\n/* {register.about} */"
    yield f"#define {name} 0x{register.at:03X}u"
    if register.words > 1:
        yield f"#define {name}_WORDS {register.words}u"
    for field in register.named_fields:
        mask = (1 << field.width) - 1 << field.low
        yield f"#define {name}_{field.name.upper()} 0x{mask:08X}ul"
        yield f"#define {name}_{field.name.upper()}_SHIFT {field.low}"


def rows(register: Register) -> Iterator[str]:
    bits = "" if register.named_fields else f"{register.bits - 1}:0"
    access = _ACCESS[register.access] + _ONLY[register.only]
    yield f"| `0x{register.at:03X}` | {register.name} | {bits} | {access} | {register.about} |"
    for name, low, width, about in register.named_fields:
        bits = f"{low + width - 1}:{low}" if width > 1 else str(low)
        yield f"| | .{name.upper()} | {bits} | | {about} |"


def files() -> dict[str, str]:
    registers = load()
    macros = "\n".join(line for each in registers for line in defines(each))
    table = "\n".join(line for each in registers for line in rows(each))
    return {
        "hdl/axi/ib_registers.sv": module(registers),
        "hdl/axi/ib_registers.h": _HEADER.format(source=SOURCE, registers=macros),
        "docs/registers.md": _PAGE.format(source=SOURCE, rows=table),
    }


if __name__ == "__main__":
    for path, text in files().items():
        (ROOT / path).write_text(text)
