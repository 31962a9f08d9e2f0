"""How a layout is declared.

A layout is a frozen dataclass whose fields give their place as the specification's tables do:
an offset and a width in bits, where offset 0 is the top bit of the first byte. Bits that no
field claims are reserved: packed as zero and ignored on receipt.
"""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import Any, ClassVar, Self, dataclass_transform

from ibgold.wire.layout.codec import packer, unpacker
from ibgold.wire.layout.field import Field, Octets, Show, Table
from ibgold.wire.lazy import memoized


def _declare(field: Field, default: object) -> Any:
    return dataclasses.field(default=default, metadata={"field": field})


def uint(label: str, offset: int, width: int, show: Show | None = None, *, default: int = 0) -> Any:
    return _declare(Field(label, offset, width, show), default)


def octets(label: str, offset: int, width: int, show: Show | None = None) -> Any:
    return _declare(Octets(label, offset, width, show), b"")


def table(label: str, offset: int, width: int, *, entry_width: int) -> Any:
    return _declare(Table(label, offset, width, entry_width=entry_width), ())


def titles(codes: type[IntEnum]) -> dict[int, str]:
    """The specification's spelling of each code: GET_RESP is GetResp."""
    return {code.value: code.name.title().replace("_", "") for code in codes}


def named(names: Mapping[int, str], number: str = "{}") -> Show:
    """Show a code with its name, where it has one."""
    return lambda code: number.format(code) + (f" ({names[code]})" if code in names else "")


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Layout:
    """Base of every header and attribute: ``class DETH(Layout, size=8)``."""

    SIZE: ClassVar[int]
    TITLE: ClassVar[str]
    FIELDS: ClassVar[dict[str, Field]]
    _DEFAULTS: ClassVar[dict[str, Any]]
    _LIMITS: ClassVar[dict[str, int]]  # the first number too large; 0 if the field is no number

    def __init_subclass__(cls, *, size: int, title: str | None = None) -> None:
        # The methods that a dataclass generates would slow every start.
        declared = dataclasses.fields(dataclass(init=False, repr=False, eq=False)(cls))  # type: ignore[arg-type]
        fields = {each.name: each.metadata["field"] for each in declared}
        cls.SIZE, cls.TITLE = size, title or cls.__name__
        cls.FIELDS = dict(sorted(fields.items(), key=lambda item: item[1].offset))
        for field, following in pairwise([*cls.FIELDS.values(), Field("the end", 8 * size, 0)]):
            if field.end > following.offset:
                raise TypeError(f"{cls.TITLE}.{field.label} runs into {following.label}")
        cls._DEFAULTS = {name: f.checked(getattr(cls, name)) for name, f in cls.FIELDS.items()}
        cls._LIMITS = {n: 1 << f.width if type(f) is Field else 0 for n, f in cls.FIELDS.items()}
        for name in ("unpack", "pack"):  # or it would inherit the code of another layout
            setattr(cls, name, vars(Layout)[name])

    def __init__(self, **given: Any) -> None:
        self._fill(self._DEFAULTS, given)

    def __eq__(self, other: object) -> bool:
        return self.__dict__ == other.__dict__ if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self.__dict__.values()))

    def __setattr__(self, name: str, value: object) -> None:
        raise dataclasses.FrozenInstanceError(f"a {self.TITLE} is changed with replace()")

    # Each of these two puts generated code in its own place, when it is first called.
    @classmethod
    def unpack(cls, data: bytes, at: int = 0) -> Self:
        """Read the layout from `data`, starting at byte `at`."""
        cls.unpack = classmethod(_unpacker(cls))  # type: ignore[assignment, method-assign]
        return cls.unpack(data, at)

    def pack(self) -> bytes:
        type(self).pack = _packer(type(self))  # type: ignore[method-assign]
        return self.pack()

    def replace(self, **fields: Any) -> Self:
        """A copy with these fields changed."""
        copy = object.__new__(type(self))
        copy._fill(self.__dict__, fields)
        return copy

    def _fill(self, values: dict[str, Any], changes: dict[str, Any]) -> None:
        limits = self._LIMITS
        for name, value in changes.items():
            if name not in limits:
                raise TypeError(f"{self.TITLE} has no field {name!r}")
            if type(value) is not int or not 0 <= value < limits[name]:
                changes[name] = self.FIELDS[name].checked(value)
        _set_values(self, values | changes)

    def __repr__(self) -> str:
        values = ((name, getattr(self, name)) for name in self.FIELDS)
        shown = (f"{name}={_literal(value)}" for name, value in values if _nonzero(value))
        return f"{type(self).__name__}({', '.join(shown)})"


_set_values = vars(Layout)["__dict__"].__set__  # the quickest way past `__setattr__`


# A caller may have kept the method from before it was replaced.
@memoized(None)
def _unpacker(layout: type[Layout]) -> Callable[..., Any]:
    return unpacker(layout.FIELDS, layout.SIZE, _set_values)


@memoized(None)
def _packer(layout: type[Layout]) -> Callable[..., Any]:
    return packer(layout.FIELDS, layout.SIZE)


def _nonzero(value: int | bytes | tuple[int, ...]) -> bool:
    return bool(value) if isinstance(value, int) else any(value)


def _literal(value: int | bytes | tuple[int, ...]) -> str:
    if isinstance(value, int):
        return str(value) if value < 16 else f"{value:#x}"
    return repr(value.rstrip(b"\0") if isinstance(value, bytes) else value)
