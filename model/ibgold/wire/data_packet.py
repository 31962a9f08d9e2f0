"""A data packet, from LRH to VCRC."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any, Self, cast

from ibgold.wire import crc
from ibgold.wire.crc import ICRC_SIZE, VCRC_SIZE
from ibgold.wire.dissect import Difference, Placed, differences
from ibgold.wire.headers import BTH, DETH, GRH, LNH, LRH
from ibgold.wire.layers import Plan, Slot, fields_by_name, tiles_of
from ibgold.wire.layout import Layout
from ibgold.wire.lazy import lazy
from ibgold.wire.opcodes import EXTENDED_HEADERS, UD_OPCODES

if TYPE_CHECKING:
    from ibgold.wire.transport import AETH, RETH

TRAILER_SIZE = ICRC_SIZE + VCRC_SIZE
_LONGEST_HEADERS = 124  # with the ICRC
MAX_PKT_LEN = (4096 + _LONGEST_HEADERS) // 4
MAX_PACKET_SIZE = 16384  # twice what PktLen can express
MIN_PKT_LEN: dict[int, int] = {LNH.RAW: 5, LNH.RAW_IPV6: 5, LNH.LOCAL: 6, LNH.GLOBAL: 16}


_PKT_LEN = LRH.FIELDS["pkt_len"]
_LRH_END, _LOCAL, _GLOBAL = LRH.SIZE, LNH.LOCAL.value, LNH.GLOBAL.value


def wire_size(pkt_len: int) -> int:
    """The bytes between the delimiters of a packet with this PktLen."""
    return 4 * pkt_len + VCRC_SIZE


def stated_size(start: bytes | bytearray | memoryview) -> int:
    """The size that PktLen gives the packet that starts with these bytes."""
    return wire_size(_PKT_LEN.read(bytes(start[:_LRH_END])))


def max_pkt_len(mtu: int) -> int:
    return (mtu + _LONGEST_HEADERS) // 4


@cache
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
        rest = (bth if bth.pad_cnt == pad else bth.replace(pad_cnt=pad)).pack()
        rest += deth.pack() if deth else b""
        if extended or bth.opcode in EXTENDED_HEADERS:
            rest += _pack_extended(bth.opcode, extended)
        rest += payload + bytes(pad)
        if grh:
            rest = grh.replace(pay_len=len(rest) + ICRC_SIZE).pack() + rest
        pkt_len = (LRH.SIZE + len(rest) + ICRC_SIZE) // 4
        lnh = _GLOBAL if grh else _LOCAL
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

    @lazy
    def lrh(self) -> LRH | None:
        return LRH.unpack(self) if len(self) >= _LRH_END else None

    @lazy
    def grh(self) -> GRH | None:
        return self._read_headers()[0]

    @lazy
    def bth(self) -> BTH | None:
        return self._read_headers()[1]

    @lazy
    def deth(self) -> DETH | None:
        return self._read_headers()[2]

    @lazy
    def extended(self) -> tuple[Layout, ...]:
        """The headers that the OpCode puts behind the BTH or DETH, as far as there is room."""
        bth = self.bth
        if not bth or bth.opcode not in EXTENDED_HEADERS:
            return ()
        if bth.opcode in UD_OPCODES and not self.deth:
            return ()
        headers, at, stop = [], self._extended_at, min(self._pad_at, len(self))
        for kind in _extended_layouts(bth.opcode):
            if at + kind.SIZE > stop:
                break
            headers.append(kind.unpack(self, at))
            at += kind.SIZE
        return tuple(headers)

    @property
    def addresses(self) -> tuple[int, int]:
        """Source and destination: the LIDs, or the GIDs where it has no LIDs, as on RoCE.

        It is for ibgold's own use, and may change.
        """
        lrh, grh = self.lrh or LRH(), self.grh
        return (grh.sgid, grh.dgid) if grh and not lrh.dlid else (lrh.slid, lrh.dlid)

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
        plan = self.plan
        places = fields_by_name(plan)
        for name in fields.keys() - places.keys():
            import difflib  # slow to import

            near = difflib.get_close_matches(name, places, n=1)
            hint = f"; did you mean {near[0]}?" if near else ""
            raise TypeError(f"this packet has no field {name}{hint}")
        for name, value in fields.items():
            if name != "vcrc":
                places[name].write(data, value)
        icrc_at, vcrc_at = plan.icrc_at, plan.vcrc_at
        if icrc_at + ICRC_SIZE == vcrc_at <= len(data) and "icrc" not in fields:
            data[icrc_at:vcrc_at] = crc.icrc(bytes(data[:icrc_at]))
        if vcrc_at + VCRC_SIZE <= len(data):
            vcrc = fields["vcrc"] if "vcrc" in fields else crc.vcrc(bytes(data[:vcrc_at]))
            data[vcrc_at : vcrc_at + VCRC_SIZE] = places["vcrc"].checked(vcrc)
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
        return list(tiles_of(self.plan))

    def offset_of(self, layout: type[Layout]) -> int:
        """The byte at which a header or attribute starts."""
        plan = self.plan
        for at, kind in (*plan.lower, *(slot[:2] for slot in plan.upper)):
            if issubclass(kind, layout):
                return at
        raise ValueError(f"this packet has no {layout.TITLE}")

    @lazy
    def plan(self) -> Plan:
        """Where each part of the packet lies. It is for ibgold's own use, and may change."""
        ends = self._payload_at, self._pad_at, self._icrc_at, self._vcrc_at, len(self)
        return Plan(tuple(self._lower_slots()), self._upper_slots(), *ends)

    def _lower_slots(self) -> list[tuple[int, type[Layout]]]:
        slots, at = [], 0
        for header in (self.lrh, self.grh, self.bth, self.deth, *self.extended):
            if header:
                slots.append((at, type(header)))
                at += header.SIZE
        return slots

    def _upper_slots(self) -> tuple[Slot, ...]:
        return ()

    def _extended_header(self, title: str) -> Layout | None:
        for header in self.extended:
            if title == header.TITLE:
                return header
        return None

    def _read_headers(self) -> tuple[GRH | None, BTH | None, DETH | None, int, int, int, int]:
        """Read the headers after the LRH, and find the trailer. One pass is quicker than seven."""
        lrh, size = self.lrh, len(self)
        grh = bth = deth = None
        at = _LRH_END if lrh else 0
        if lrh and lrh.lnh == _GLOBAL and size >= at + GRH.SIZE:
            grh, at = GRH.unpack(self, at), at + GRH.SIZE
        if (grh or (lrh and lrh.lnh == _LOCAL)) and size >= at + BTH.SIZE:
            bth, at = BTH.unpack(self, at), at + BTH.SIZE
            if bth.opcode in UD_OPCODES and size >= at + DETH.SIZE:
                deth, at = DETH.unpack(self, at), at + DETH.SIZE
        vcrc_at = size - VCRC_SIZE if lrh else size
        if lrh and 4 * lrh.pkt_len != vcrc_at:
            vcrc_at = self._choose_vcrc_at(4 * lrh.pkt_len, vcrc_at, at)
        icrc_at = vcrc_at - ICRC_SIZE if bth else vcrc_at
        pad_at = icrc_at - bth.pad_cnt if bth else icrc_at
        if pad_at < at:
            pad_at, icrc_at, vcrc_at = at, max(at, icrc_at), max(at, vcrc_at)
        self.grh, self.bth, self.deth, self._extended_at = grh, bth, deth, at
        self._pad_at, self._icrc_at, self._vcrc_at = pad_at, icrc_at, vcrc_at
        return grh, bth, deth, at, pad_at, icrc_at, vcrc_at

    @lazy
    def _extended_at(self) -> int:
        return self._read_headers()[3]

    @lazy
    def _pad_at(self) -> int:
        return self._read_headers()[4]

    @lazy
    def _icrc_at(self) -> int:
        return self._read_headers()[5]

    @lazy
    def _vcrc_at(self) -> int:
        return self._read_headers()[6]

    @property
    def _payload_at(self) -> int:
        at = self._extended_at
        for header in self.extended:
            at += header.SIZE
        return at

    def _choose_vcrc_at(self, by_pkt_len: int, by_size: int, headers_end: int) -> int:
        """Where PktLen and the size disagree, an ICRC in the last bytes proves PktLen wrong."""
        is_possible = by_pkt_len > headers_end
        if is_possible and (self._ends_in_icrc(by_pkt_len) or not self._ends_in_icrc(by_size)):
            return by_pkt_len
        return by_size

    def _ends_in_icrc(self, stop: int) -> bool:
        return self[stop - ICRC_SIZE : stop] == crc.icrc(self[: stop - ICRC_SIZE])
