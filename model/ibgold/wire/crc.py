"""ICRC, VCRC and LPCRC, each returned as the bytes that go on the wire.

All three start from all ones, take each byte least significant bit first, invert the result
and send its low byte first.
"""

import zlib
from collections.abc import Callable

import crcmod

from ibgold.wire.headers import BTH, GRH, LNH, LRH
from ibgold.wire.layout import Field

ICRC_SIZE = 4
VCRC_SIZE = 2

# Both take (data, the result so far) and give the result; 0 stands for a register of all ones.
crc32: Callable[[bytes, int], int] = zlib.crc32
crc16: Callable[[bytes, int], int] = crcmod.mkCrcFun(0x1100B, initCrc=0, rev=True, xorOut=0xFFFF)

_MASKED_SIZE = LRH.SIZE + GRH.SIZE + BTH.SIZE
_BTH_BYTE_4 = Field("FECN, BECN and reserved", 32, 8)


def _ones(field: Field, header_at: int = 0) -> int:
    return (1 << field.width) - 1 << 8 * (_MASKED_SIZE - header_at) - field.end


# What switches and routers may rewrite counts as all ones in the ICRC.
LOCAL_MASKS = {
    "LRH.VL": _ones(LRH.FIELDS["vl"]),
    "BTH byte 4": _ones(_BTH_BYTE_4, LRH.SIZE),
}
GLOBAL_MASKS = {
    "the whole LRH": _ones(Field("LRH", 0, 8 * LRH.SIZE)),
    "GRH.TClass": _ones(GRH.FIELDS["tclass"], LRH.SIZE),
    "GRH.FlowLabel": _ones(GRH.FIELDS["flow_label"], LRH.SIZE),
    "GRH.HopLmt": _ones(GRH.FIELDS["hop_lmt"], LRH.SIZE),
    "BTH byte 4": _ones(_BTH_BYTE_4, LRH.SIZE + GRH.SIZE),
}


def _masked_bytes(masks: dict[str, int]) -> list[tuple[int, int]]:
    return [
        (at, bits) for at, bits in enumerate(sum(masks.values()).to_bytes(_MASKED_SIZE)) if bits
    ]


# The same masks byte by byte, which is quicker to apply.
_LOCAL_BYTES, _GLOBAL_BYTES = _masked_bytes(LOCAL_MASKS), _masked_bytes(GLOBAL_MASKS)
_LNH_AT = LRH.FIELDS["lnh"].span.start
_LNH_GLOBAL = LNH.GLOBAL.value  # all of the field's bits, which are the lowest of their byte


def icrc_masks(body: bytes) -> dict[str, int]:
    """The masks that apply to a packet, by the name of what each one hides."""
    return GLOBAL_MASKS if LRH.FIELDS["lnh"].read(body) == LNH.GLOBAL else LOCAL_MASKS


def masked(body: bytes, mask: int) -> bytes:
    """`body` with ones wherever `mask`, a sum of the masks above, has them."""
    head = body[:_MASKED_SIZE]
    bits = int.from_bytes(head) | mask >> 8 * (_MASKED_SIZE - len(head))
    return bits.to_bytes(len(head)) + body[_MASKED_SIZE:]


def icrc_input(body: bytes) -> bytes:
    return masked(body, sum(icrc_masks(body).values()))


def icrc(body: bytes) -> bytes:
    """The Invariant CRC of a packet's bytes from LRH through pad."""
    covered = bytearray(body)
    try:
        is_global = covered[_LNH_AT] & _LNH_GLOBAL == _LNH_GLOBAL
        for at, bits in _GLOBAL_BYTES if is_global else _LOCAL_BYTES:
            covered[at] |= bits
    except IndexError:  # it ends inside its headers
        return crc32(icrc_input(body), 0).to_bytes(ICRC_SIZE, "little")
    return zlib.crc32(covered).to_bytes(ICRC_SIZE, "little")


def vcrc(data: bytes) -> bytes:
    """The Variant CRC of a packet's bytes from LRH through ICRC."""
    return crc16(data, 0).to_bytes(VCRC_SIZE, "little")


def lpcrc(data: bytes) -> bytes:
    """The Link Packet CRC of a link packet's first four bytes."""
    return vcrc(data)


def is_second_vcrc(packet: bytes, spare: bytes) -> bool:
    """Whether the bytes after a packet start with its VCRC again, or with the VCRC of all of it."""
    first = packet[-VCRC_SIZE:]
    return spare[:VCRC_SIZE] in (first, vcrc(packet)) and any(first)
