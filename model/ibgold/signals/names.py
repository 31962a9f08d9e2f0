"""The name of a signal in ibgold.toml, which may end in a slice."""

import difflib
import re
from collections.abc import Collection

from ibgold.errors import InputError

# As Verilog, VHDL and Quartus write one.
_SLICE = re.compile(
    r"(.*\S)\s*[\[(]\s*(\d{1,9})\s*(?:(?::|\.\.|downto|to)\s*(\d{1,9})\s*)?[\])]", re.IGNORECASE
)


def split_slice(name: str) -> tuple[str, tuple[int, int] | None]:
    """ "rx[7:0]" gives "rx" and (7, 0), and "rx[3]" gives "rx" and (3, 3)."""
    match = _SLICE.fullmatch(name)
    return (match[1], (int(match[2]), int(match[3] or match[2]))) if match else (name, None)


def bits_of(
    name: str, indices: tuple[int, int], bounds: tuple[int, int], width: int
) -> tuple[int, int]:
    """The lowest bit and the width of a slice of a signal. Raises InputError."""
    left, right = bounds
    if not min(bounds) <= min(indices) <= max(indices) <= max(bounds):
        raise InputError(f"{name} is outside the signal, whose range is [{left}:{right}]")
    first, last = sorted(abs(index - right) for index in indices)
    element = width // (abs(left - right) + 1)
    return first * element, (last - first + 1) * element


def no_such_port(name: str, ports: Collection[str]) -> str:
    by_case = {port.lower(): port for port in ports}
    near = difflib.get_close_matches(name.lower(), by_case, n=3, cutoff=0.5)
    hint = f"; did you mean {' or '.join(by_case[each] for each in near)}?" if near else ""
    return f"there is no port {name!r}{hint}"
