"""A data packet, from LRH to VCRC."""

import difflib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from ibgold.wire import crc
from ibgold.wire.crc import ICRC_SIZE, VCRC_SIZE
from ibgold.wire.dissect import Difference, Placed, differences, place_bytes, tile
from ibgold.wire.headers import BTH, DETH, GRH, LNH, LRH
from ibgold.wire.layers import Layer
from ibgold.wire.layout import Layout
from ibgold.wire.opcodes import EXTENDED_HEADERS, UD_OPCODES

if TYPE_CHECKING:
    from ibgold.wire.transport import AETH, RETH

L = TypeVar("L", bound=Layout)

TRAILER_SIZE = ICRC_SIZE + VCRC_SIZE
_LONGEST_HEADERS = 124  # with the ICRC
MAX_PKT_LEN = (4096 + _LONGEST_HEADERS) // 4
MAX_PACKET_SIZE = 16384  # twice what PktLen can express
MIN_PKT_LEN = {LNH.RAW: 5, LNH.RAW_IPV6: 5, LNH.LOCAL: 6, LNH.GLOBAL: 16}


def wire_size(pkt_len: int) -> int:
    """The bytes between the delimiters of a packet with this PktLen."""
    return 4 * pkt_len + VCRC_SIZE


def stated_size(start: bytes | bytearray | memoryview) -> int:
    """The size that PktLen gives the packet that starts with these bytes."""
    return wire_size(LRH.FIELDS["pkt_len"].read(bytes(start[: LRH.SIZE])))


def max_pkt_len(mtu: int) -> int:
    return (mtu + _LONGEST_HEADERS) // 4


def _extended_layouts(opcode: int) -> list[type[Layout]]:
    if opcode not in EXTENDED_HEADERS:
        return []
    from ibgold.wire.transport import BY_TITLE

    return [BY_TITLE[title] for title in EXTENDED_HEADERS[opcode]]


def _pack_extended(opcode: int, headers: Iterable[Layout]) -> bytes:
    kinds, given = _extended_layouts(opcode), {type(header): header for header in headers}
    for kind in given.keys() - kinds:
        raise ValueError(f"OpCode 0x{opcode:02X} takes no {kind.TITLE}")
    return b"".join((given.get(kind) or kind()).pack() for kind in kinds)


class DataPacket(bytes):
    """A packet is its bytes, so any malformed one can be held, sliced, joined and compared.

    The headers are views of those bytes; one that is absent or incomplete is None.
    """

    @classmethod
    def build(
        cls,
        lrh: LRH,
        bth: BTH,
        payload: bytes = b"",
        *,
        grh: GRH | None = None,
        deth: DETH | None = None,
        extended: Iterable[Layout] = (),
    ) -> Self:
        """A well-formed packet: LNH, PktLen, PayLen, PadCnt, the pad and both CRCs are derived.

        A DETH or `extended` header that the OpCode calls for is zero unless it is given.
        """
        if deth is None and bth.opcode in UD_OPCODES:
            deth = DETH()
        pad = -len(payload) % 4
        rest = bth.replace(pad_cnt=pad).pack() + (deth.pack() if deth else b"")
        rest += _pack_extended(bth.opcode, extended) + payload + bytes(pad)
        if grh:
            rest = grh.replace(pay_len=len(rest) + ICRC_SIZE).pack() + rest
        pkt_len = (LRH.SIZE + len(rest) + ICRC_SIZE) // 4
        lnh = LNH.GLOBAL if grh else LNH.LOCAL
        return cls.seal(lrh.replace(lnh=lnh, pkt_len=pkt_len).pack() + rest)

    @classmethod
    def of(cls, data: bytes) -> Self:
        """`data` itself if it is a packet already, so that its views are not made twice."""
        return data if isinstance(data, cls) else cls(data)

    @classmethod
    def seal(cls, body: bytes) -> Self:
        """`body`, which runs from LRH to pad, with its ICRC and VCRC appended."""
        covered = bytes(body) + crc.icrc(body)
        return cls(covered + crc.vcrc(covered))

    @property
    def vl(self) -> int:
        """LRH.VL, which even a fragment has. Raises IndexError if the packet is empty."""
        return self[0] >> 4

    @cached_property
    def lrh(self) -> LRH | None:
        return self._view(LRH, 0)

    @cached_property
    def grh(self) -> GRH | None:
        return self._view(GRH, LRH.SIZE) if self.lrh and self.lrh.lnh == LNH.GLOBAL else None

    @cached_property
    def bth(self) -> BTH | None:
        if self.grh:
            return self._view(BTH, LRH.SIZE + GRH.SIZE)
        return self._view(BTH, LRH.SIZE) if self.lrh and self.lrh.lnh == LNH.LOCAL else None

    @cached_property
    def deth(self) -> DETH | None:
        if self.bth and self.bth.opcode in UD_OPCODES:
            return self._view(DETH, LRH.SIZE + (GRH.SIZE if self.grh else 0) + BTH.SIZE)
        return None

    @cached_property
    def extended(self) -> tuple[Layout, ...]:
        """The headers that the OpCode puts behind the BTH or DETH, as far as there is room."""
        if not self.bth or self.bth.opcode not in EXTENDED_HEADERS:
            return ()
        if self.bth.opcode in UD_OPCODES and not self.deth:
            return ()
        headers, at, stop = [], self._extended_at, min(self._pad_at, len(self))
        for kind in _extended_layouts(self.bth.opcode):
            if at + kind.SIZE > stop:
                break
            headers.append(kind.unpack(self[at : at + kind.SIZE]))
            at += kind.SIZE
        return tuple(headers)

    @property
    def reth(self) -> "RETH | None":
        return cast("RETH | None", self._extended_header("RETH"))

    @property
    def aeth(self) -> "AETH | None":
        return cast("AETH | None", self._extended_header("AETH"))

    @property
    def payload(self) -> bytes:
        """The bytes between the headers above and the pad."""
        return self[self._payload_at : self._pad_at]

    @property
    def icrc(self) -> bytes:
        """The ICRC as sent. A raw packet has none."""
        return self[self._icrc_at : self._vcrc_at]

    @property
    def vcrc(self) -> bytes:
        """The VCRC as sent."""
        return self[self._vcrc_at : self._vcrc_at + VCRC_SIZE]

    def edit(self, *layers: Layout, **fields: Any) -> Self:
        """A copy with whole headers or single fields changed, and the CRCs made right again.

        Nothing else follows the change, so ``edit(pkt_len=0x49)`` has that one fault. Give
        `icrc` or `vcrc` to break a CRC. Where two layers share a name, the outer one is meant.
        """
        data = bytearray(self)
        for layer in layers:
            at = self.offset_of(type(layer))
            data[at : at + layer.SIZE] = layer.pack()
        places = {placed.name: placed.field for placed in reversed(list(self._places()))}
        for name in fields.keys() - places.keys():
            near = difflib.get_close_matches(name, places, n=1)
            hint = f"; did you mean {near[0]}?" if near else ""
            raise TypeError(f"this packet has no field {name}{hint}")
        for name, value in fields.items():
            if name != "vcrc":
                places[name].write(data, value)
        if len(self.icrc) == ICRC_SIZE and "icrc" not in fields:
            places["icrc"].write(data, crc.icrc(bytes(data[: self._icrc_at])))
        if len(self.vcrc) == VCRC_SIZE:
            places["vcrc"].write(data, fields.get("vcrc", crc.vcrc(bytes(data[: self._vcrc_at]))))
        return type(self)(data)

    def diff(self, actual: bytes) -> list[Difference]:
        """The fields in which `actual` differs from this packet; empty only if they are equal.

        The CRCs follow from the rest, so they are listed only when nothing else is.
        """
        found = list(differences(self.dissect(), self, actual))
        if len(actual) != len(self):
            sizes = f"{len(self)} bytes", f"{len(actual)} bytes"
            found.append(Difference("Size", min(len(self), len(actual)), *sizes))
        return [each for each in found if each.field not in ("ICRC", "VCRC")] or found

    def dissect(self) -> list[Placed]:
        """Every bit of the packet, field by field."""
        return tile(self._places(), len(self))

    def offset_of(self, layout: type[Layout]) -> int:
        """The byte at which a header or attribute starts."""
        for layer in self._layers():
            if isinstance(layer.header, layout):
                return layer.at
        raise ValueError(f"this packet has no {layout.TITLE}")

    def _layers(self) -> list[Layer]:
        layers, at = [], 0
        for header in (*self._headers, *self.extended):
            layers.append(Layer(at, header))
            at += header.SIZE
        return layers

    def _places(self) -> Iterator[Placed]:
        size, end = len(self), self._vcrc_at + VCRC_SIZE
        yield from place_bytes("Payload", self._payload_at, min(self._pad_at, size))
        yield from self._inner_places()
        yield from place_bytes("Pad", self._pad_at, min(self._icrc_at, size))
        yield from place_bytes("ICRC", self._icrc_at, min(self._vcrc_at, size))
        yield from place_bytes("VCRC", self._vcrc_at, min(end, size))
        yield from place_bytes("Surplus", end, size)

    def _inner_places(self) -> Iterator[Placed]:
        for layer in self._layers():
            yield from layer.places()

    def _extended_header(self, title: str) -> Layout | None:
        return next((header for header in self.extended if title == header.TITLE), None)

    def _view(self, layout: type[L], at: int) -> L | None:
        data = self[at : at + layout.SIZE]
        return layout.unpack(data) if len(data) == layout.SIZE else None

    @property
    def _headers(self) -> list[Layout]:
        return [header for header in (self.lrh, self.grh, self.bth, self.deth) if header]

    @cached_property
    def _extended_at(self) -> int:
        return sum(header.SIZE for header in self._headers)

    @property
    def _payload_at(self) -> int:
        return self._extended_at + sum(header.SIZE for header in self.extended)

    @property
    def _pad_at(self) -> int:
        return max(self._extended_at, self._icrc_at - (self.bth.pad_cnt if self.bth else 0))

    @property
    def _icrc_at(self) -> int:
        return max(self._extended_at, self._vcrc_at - (ICRC_SIZE if self.bth else 0))

    @cached_property
    def _vcrc_at(self) -> int:
        """Where PktLen and the size disagree, an ICRC in the last bytes proves PktLen wrong."""
        if not self.lrh:
            return len(self)
        by_pkt_len, by_size = 4 * self.lrh.pkt_len, len(self) - VCRC_SIZE
        if by_pkt_len == by_size or (
            by_pkt_len > self._extended_at
            and (self._ends_in_icrc(by_pkt_len) or not self._ends_in_icrc(by_size))
        ):
            return max(self._extended_at, by_pkt_len)
        return max(self._extended_at, by_size)

    def _ends_in_icrc(self, stop: int) -> bool:
        return self[stop - ICRC_SIZE : stop] == crc.icrc(self[: stop - ICRC_SIZE])
