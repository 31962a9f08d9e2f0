"""A data packet, from LRH to VCRC."""

import difflib
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self, TypeVar

from ibgold.wire import crc
from ibgold.wire.crc import ICRC_SIZE, VCRC_SIZE
from ibgold.wire.dissect import Difference, Placed, differences, place, place_bytes, tile
from ibgold.wire.headers import BTH, DETH, GRH, LNH, LRH, UD_OPCODES
from ibgold.wire.layout import Layout

L = TypeVar("L", bound=Layout)

TRAILER_SIZE = ICRC_SIZE + VCRC_SIZE
_LONGEST_HEADERS = 124  # with the ICRC
MAX_PKT_LEN = (4096 + _LONGEST_HEADERS) // 4
MIN_PKT_LEN = {LNH.RAW: 5, LNH.RAW_IPV6: 5, LNH.LOCAL: 6, LNH.GLOBAL: 16}


def wire_size(pkt_len: int) -> int:
    """The bytes between the delimiters of a packet with this PktLen."""
    return 4 * pkt_len + VCRC_SIZE


def max_pkt_len(mtu: int) -> int:
    return (mtu + _LONGEST_HEADERS) // 4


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
    ) -> Self:
        """A well-formed packet: LNH, PktLen, PayLen, PadCnt, the pad and both CRCs are derived."""
        if deth is None and bth.opcode in UD_OPCODES:
            deth = DETH()
        pad = -len(payload) % 4
        rest = bth.replace(pad_cnt=pad).pack() + (deth.pack() if deth else b"")
        rest += payload + bytes(pad)
        if grh:
            rest = grh.replace(pay_len=len(rest) + ICRC_SIZE).pack() + rest
        pkt_len = (LRH.SIZE + len(rest) + ICRC_SIZE) // 4
        lnh = LNH.GLOBAL if grh else LNH.LOCAL
        return cls.seal(lrh.replace(lnh=lnh, pkt_len=pkt_len).pack() + rest)

    @classmethod
    def seal(cls, body: bytes) -> Self:
        """`body`, which runs from LRH to pad, with its ICRC and VCRC appended."""
        covered = bytes(body) + crc.icrc(body)
        return cls(covered + crc.vcrc(covered))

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
        for at, layer in self._layers():
            if isinstance(layer, layout):
                return at
        raise ValueError(f"this packet has no {layout.TITLE}")

    def _layers(self) -> list[tuple[int, Layout]]:
        layers: list[tuple[int, Layout]] = []
        at = 0
        for header in self._headers:
            layers.append((at, header))
            at += header.SIZE
        return layers

    def _places(self) -> Iterator[Placed]:
        size, end = len(self), self._vcrc_at + VCRC_SIZE
        yield from place_bytes("Payload", self._payload_at, min(self._pad_at, size))
        for at, layer in self._layers():
            yield from place(type(layer), at)
        yield from place_bytes("Pad", self._pad_at, min(self._icrc_at, size))
        yield from place_bytes("ICRC", self._icrc_at, min(self._vcrc_at, size))
        yield from place_bytes("VCRC", self._vcrc_at, min(end, size))
        yield from place_bytes("Surplus", end, size)

    def _view(self, layout: type[L], at: int) -> L | None:
        data = self[at : at + layout.SIZE]
        return layout.unpack(data) if len(data) == layout.SIZE else None

    @property
    def _headers(self) -> list[Layout]:
        return [header for header in (self.lrh, self.grh, self.bth, self.deth) if header]

    @cached_property
    def _payload_at(self) -> int:
        return sum(header.SIZE for header in self._headers)

    @property
    def _pad_at(self) -> int:
        return max(self._payload_at, self._icrc_at - (self.bth.pad_cnt if self.bth else 0))

    @property
    def _icrc_at(self) -> int:
        return max(self._payload_at, self._vcrc_at - (ICRC_SIZE if self.bth else 0))

    @cached_property
    def _vcrc_at(self) -> int:
        """Where PktLen and the size disagree, an ICRC in the last bytes proves PktLen wrong."""
        if not self.lrh:
            return len(self)
        by_pkt_len, by_size = 4 * self.lrh.pkt_len, len(self) - VCRC_SIZE
        if by_pkt_len == by_size or (
            by_pkt_len > self._payload_at
            and (self._ends_in_icrc(by_pkt_len) or not self._ends_in_icrc(by_size))
        ):
            return max(self._payload_at, by_pkt_len)
        return max(self._payload_at, by_size)

    def _ends_in_icrc(self, stop: int) -> bool:
        return self[stop - ICRC_SIZE : stop] == crc.icrc(self[: stop - ICRC_SIZE])
