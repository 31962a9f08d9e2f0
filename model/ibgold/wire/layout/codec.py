"""Writes the Python code that unpacks and packs one layout.

A loop over the fields is several times slower. For the DETH, the code is:

    def unpack(cls, data, at=0):
        try:
            w0, w1 = unpack_from(data, at)      # ">I1x3s"
        except error:
            raise too_short(cls, data, at) from None
        self = new(cls)
        set_values(self, {"q_key": w0, "src_qp": from_bytes(w1)})
        return self

    def pack(self):
        return pack_words(self.q_key, self.src_qp.to_bytes(3))
"""

import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ibgold.wire.layout.field import STRUCT_CODES, Field, Octets

_UNPACK = """
def unpack(cls, data, at=0):
    try:
        [{words}] = unpack_from(data, at)
    except error:
        raise too_short(cls, data, at) from None
    self = new(cls)
    set_values(self, {{{values}}})
    return self
"""
_PACK = """
def pack(self):
    return pack_words({words})
"""


class _Word(NamedTuple):
    """Whole bytes that no field crosses the edge of, and the fields in them."""

    start: int  # in bits, as is `end`
    end: int
    fields: dict[str, Field]

    @property
    def size(self) -> int:
        return (self.end - self.start) // 8

    @property
    def is_octets(self) -> bool:
        first = next(iter(self.fields.values()))
        return type(first) is Octets and first.width == self.end - self.start

    @property
    def code(self) -> str:
        number = None if self.is_octets else STRUCT_CODES.get(self.end - self.start)
        return number or f"{self.size}s"

    def read(self, variable: str) -> list[str]:
        """The items of a dict, from the variable that `struct` has filled."""
        is_bytes = self.code.endswith("s") and not self.is_octets
        items, word = [], f"from_bytes({variable})" if is_bytes else variable
        for name, field in self.fields.items():
            value = f"{word} >> {self.end - field.end}" if field.end < self.end else word
            if field.offset > self.start:
                value += f" & {(1 << field.width) - 1}"
            if type(field) is not Field and not self.is_octets:
                value = f"fields[{name!r}].from_bits({value})"
            items.append(f"{name!r}: {value}")
        return items

    def write(self) -> str:
        """The argument for `struct`, from the attributes of `self`."""
        parts = []
        for name, field in self.fields.items():
            value = f"self.{name}"
            if type(field) is not Field and not self.is_octets:
                value = f"fields[{name!r}].to_bits({value})"
            parts.append(f"{value} << {self.end - field.end}" if field.end < self.end else value)
        word, is_bytes = " | ".join(parts), self.code.endswith("s") and not self.is_octets
        return f"({word}).to_bytes({self.size})" if is_bytes else word


def unpacker(
    fields: Mapping[str, Field], size: int, set_values: Callable[[Any, dict[str, Any]], None]
) -> Callable[..., Any]:
    """`fields` are in the order of their offsets. `set_values` gives an object its `__dict__`."""
    words = _words(fields)
    source = _UNPACK.format(
        words=", ".join(f"w{at}" for at in range(len(words))),
        values=", ".join(item for at, word in enumerate(words) for item in word.read(f"w{at}")),
    )
    names = {"new": object.__new__, "set_values": set_values, "from_bytes": int.from_bytes}
    names |= {"unpack_from": _struct(words, size).unpack_from, "too_short": _too_short}
    return _compiled("unpack", source, names | {"fields": fields, "error": struct.error})


def packer(fields: Mapping[str, Field], size: int) -> Callable[[Any], bytes]:
    words = _words(fields)
    source = _PACK.format(words=", ".join(word.write() for word in words))
    return _compiled("pack", source, {"fields": fields, "pack_words": _struct(words, size).pack})


def _words(fields: Mapping[str, Field]) -> list[_Word]:
    words: list[_Word] = []
    for name, field in fields.items():
        start, held = 8 * field.span.start, {name: field}
        if words and start < words[-1].end:
            start, _, earlier = words.pop()
            held = earlier | held
        words.append(_Word(start, 8 * field.span.stop, held))
    return words


def _struct(words: list[_Word], size: int) -> struct.Struct:
    codes, end = ">", 0
    for word in words:
        codes, end = f"{codes}{(word.start - end) // 8}x{word.code}", word.end
    return struct.Struct(f"{codes}{size - end // 8}x")


def _too_short(layout: Any, data: bytes, at: int) -> ValueError:
    return ValueError(f"{layout.TITLE} takes {layout.SIZE} bytes, not {max(len(data) - at, 0)}")


def _compiled(name: str, source: str, names: dict[str, Any]) -> Callable[..., Any]:
    exec(compile(source, f"<generated {name}>", "exec"), names)
    function: Callable[..., Any] = names[name]
    return function
