"""Reads hdl/axi/registers.toml, which declares the registers of ib_axi_endpoint."""

import tomllib
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SOURCE = "hdl/axi/registers.toml"


class Field(NamedTuple):
    name: str
    low: int
    width: int
    about: str = ""


@dataclass(frozen=True)
class Register:
    name: str
    group: str
    at: int
    access: str
    about: str
    named_fields: tuple[Field, ...] = ()
    bits: int = 32
    only: str = ""
    value: str = ""
    overridden: bool = False  # it reads as an input, which may be other than what was written

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.named_fields or (Field(self.name.lower(), 0, self.bits),)

    @property
    def words(self) -> int:
        return -(-self.bits // 32)

    @property
    def index_bits(self) -> int:
        return (self.words - 1).bit_length()

    @property
    def is_readable(self) -> bool:
        return self.access not in ("command", "outbox")

    @property
    def is_writable(self) -> bool:
        return self.access not in ("status", "counter", "inbox")


def load() -> list[Register]:
    """In the order of their offsets."""
    groups = tomllib.loads((ROOT / SOURCE).read_text())
    first = (counters := groups.pop("counters")).pop("at")
    registers = [
        Register(name.upper(), f"counters{n // 12}", first + 4 * n, "counter", about, bits=bits)
        for n, (name, (bits, about)) in enumerate(counters.items())
    ]
    for group, members in groups.items():
        for name, keys in members.items():
            fields = tuple(Field(it, *rest) for it, rest in keys.pop("fields", {}).items())
            registers.append(Register(name, group, named_fields=fields, **keys))
    registers.sort(key=lambda it: it.at)
    for each in registers:
        if each.at % (4 << each.index_bits):
            raise ValueError(f"{each.name} must start at a multiple of {4 << each.index_bits}")
    for before, after in pairwise(registers):
        if before.at + 4 * before.words > after.at:
            raise ValueError(f"{before.name} overlaps {after.name}")
    return registers
