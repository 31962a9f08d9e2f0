"""Reads the top of a design in either language."""

import re
from collections.abc import Mapping

from ibgold.errors import InputError
from ibgold.rtl import vhdl
from ibgold.rtl.file_list import Sources
from ibgold.rtl.sources import is_dpi, is_vhdl
from ibgold.rtl.top import Top
from ibgold.signals.guess import words


def read_top(
    sources: Sources, top: str, parameters: Mapping[str, int | float | str] = {}
) -> Top | None:
    """None if `top` cannot be made out, which the simulator will explain better."""
    texts = {name: str(value) for name, value in parameters.items()}
    if found := vhdl.Design([*filter(is_vhdl, sources.files)]).read(top, texts):
        return found
    if not _has_verilog(sources):
        return None
    from ibgold.rtl import verilog  # slow to import

    return verilog.Design(sources, top).read(top, {k: literal(v) for k, v in parameters.items()})


def find_top(sources: Sources) -> str:
    """The one module or entity that no other uses; of several, the one called top.

    Raises InputError.
    """
    names = vhdl.Design([*filter(is_vhdl, sources.files)]).tops()
    if _has_verilog(sources):
        from ibgold.rtl import verilog

        names += verilog.Design(sources).tops()
    names = [name for name in names if "top" in words(name)] or names
    if len(names) != 1:
        choice = f"; it may be {' or '.join(names[:8])}" if names else ""
        raise InputError(f"RTL needs --top, with the name of its top module or entity{choice}")
    return names[0]


def literal(value: int | float | str) -> str:
    """`value` in Verilog. The simulators differ on escapes, so awkward text goes as its bytes."""
    if isinstance(value, int):
        return str(value) if value < 1 << 31 else f"{-value.bit_length() // 32 * -32}'h{value:x}"
    if isinstance(value, float) or re.fullmatch(r"\d*'s?[bodh][\da-f_]+", value, re.I | re.ASCII):
        return str(value)
    if re.fullmatch(r"[\w .,:/+-]*", value, re.ASCII):
        return f'"{value}"'
    return f"{8 * len(value.encode())}'h{value.encode().hex()}"


def _has_verilog(sources: Sources) -> bool:
    return any(not (is_vhdl(each) or is_dpi(each)) for each in sources.files)
