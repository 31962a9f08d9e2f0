"""Naming the mistake behind a wrong CRC, by making each known one and comparing.

A mistake lies in the bytes covered, in how the register takes them, or in how the result is
put on the wire. The explanation with the fewest mistakes wins.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, product

import crcmod

from ibgold.wire import crc
from ibgold.wire.crc import GLOBAL_MASKS, ICRC_SIZE, LOCAL_MASKS
from ibgold.wire.data_packet import DataPacket

Mistakes = tuple[str, ...]
Engine = Callable[[bytes, int], int]

BYTES_REVERSED = "bytes reversed: the low byte goes on the wire first"
BITS_REFLECTED = "bits reflected: each byte enters bit 0 first, and the result keeps that order"
NOT_INVERTED = "not inverted: the register is complemented before it is sent"
WRONG_SEED = "wrong seed: the register starts at zero, and must start at all ones"
SHORT_SEED = "wrong seed: the register starts at 0x0000FFFF, and must start at all ones"
PAD_LEFT_OUT = "pad left out: the CRC covers the pad bytes too"
ICRC_LEFT_OUT = "VCRC does not cover the ICRC: it must run on through the ICRC's four bytes"
MASKED_VCRC = "masks applied: they belong to the ICRC alone, and the VCRC covers the bytes as sent"
ZERO_MASKS = "wrong mask: the masked fields count as zeros, and must count as ones"
LOCAL_FOR_GLOBAL = "wrong mask: a packet with a GRH has the masks of one without"
LRH_MASKED = "wrong mask: with no GRH only the VL is masked, not the whole LRH"
NOT_COMPUTED = "never computed: it is all zeros, as in captures made before the hardware adds it"

_MIRROR = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
# Beyond this, 16 bits would too often match by chance.
_MOST_VCRC_MISTAKES = 2
_OTHER_CRC16: dict[str, Engine] = {
    f"wrong polynomial: 0x{poly:04X} in place of 0x100B": crcmod.mkCrcFun(
        1 << 16 | poly, initCrc=0, rev=True, xorOut=0xFFFF
    )
    for poly in (0x1021, 0x8005)
}


def explain_icrc(body: bytes, actual: bytes) -> Mistakes | None:
    """The mistakes that turn `body`, LRH to pad, into `actual`; () if none, None if unknown."""
    if actual == crc.icrc(body):
        return ()
    return explain_crc32(actual, _icrc_inputs(body))


def explain_crc32(actual: bytes, inputs: Iterable[tuple[Mistakes, bytes]]) -> Mistakes | None:
    """`inputs` are the bytes that may have been covered, each with its mistakes."""
    # Which half a 16-bit seed fills depends on the way that the register shifts.
    seeds = {0xFFFF_FFFF: WRONG_SEED, 0xFFFF_0000: SHORT_SEED, 0x0000_FFFF: SHORT_SEED}
    return _explain(actual, inputs, {(): crc.crc32}, seeds)


def explain_vcrc(covered: bytes, actual: bytes, *, link_packet: bool = False) -> Mistakes | None:
    """As `explain_icrc`, for the VCRC of the bytes from LRH to ICRC, or for an LPCRC."""
    if actual == crc.vcrc(covered):
        return ()
    inputs: list[tuple[Mistakes, bytes]] = [((), covered)]
    if not link_packet:
        body, icrc = covered[:-ICRC_SIZE], covered[-ICRC_SIZE:]
        inputs += [
            ((ICRC_LEFT_OUT,), body),
            ((PAD_LEFT_OUT,), _without_pad(body) + icrc),
            ((MASKED_VCRC,), crc.icrc_input(body) + icrc),
        ]
    engines: dict[Mistakes, Engine] = {(): crc.crc16}
    engines |= {(name,): engine for name, engine in _OTHER_CRC16.items()}
    found = _explain(actual, inputs, engines, {0xFFFF: WRONG_SEED})
    return found if found and len(found) <= _MOST_VCRC_MISTAKES else None


def mask_left_out(names: Iterable[str]) -> str:
    return f"mask left out: {', '.join(names)} must count as all ones"


def _icrc_inputs(body: bytes) -> Iterator[tuple[Mistakes, bytes]]:
    masks = crc.icrc_masks(body)
    right = sum(masks.values())
    yield (), crc.masked(body, right)
    yield (PAD_LEFT_OUT,), crc.masked(_without_pad(body), right)
    for count in range(1, len(masks) + 1):
        for names in combinations(masks, count):
            left = right - sum(masks[name] for name in names)
            yield (mask_left_out(names),), crc.masked(body, left)
    ones = crc.masked(bytes(len(body)), right)
    yield (ZERO_MASKS,), (int.from_bytes(body) & ~int.from_bytes(ones)).to_bytes(len(body))
    lrh, vl = GLOBAL_MASKS["the whole LRH"], LOCAL_MASKS["LRH.VL"]
    if masks is GLOBAL_MASKS:
        mistake = "mask left out: with a GRH the whole LRH must count as all ones, not just VL"
        yield (mistake,), crc.masked(body, right - lrh + vl)
        yield (LOCAL_FOR_GLOBAL,), crc.masked(body, sum(LOCAL_MASKS.values()))
    else:
        yield (LRH_MASKED,), crc.masked(body, right | lrh)


def _without_pad(body: bytes) -> bytes:
    bth = DataPacket(body).bth
    return body[: len(body) - bth.pad_cnt] if bth else body


def _explain(
    actual: bytes,
    inputs: Iterable[tuple[Mistakes, bytes]],
    engines: dict[Mistakes, Engine],
    wrong_seeds: dict[int, str],
) -> Mistakes | None:
    if not any(actual):
        return (NOT_COMPUTED,)
    results = _results(actual)
    seeds: dict[int, Mistakes] = {0: ()}
    seeds |= {seed: (mistake,) for seed, mistake in wrong_seeds.items()}
    found = []
    for coverage, data in inputs:
        orders: dict[Mistakes, bytes] = {(): data, (BITS_REFLECTED,): data.translate(_MIRROR)}
        for order, engine, seed in product(orders, engines, seeds):
            output = results.get(engines[engine](orders[order], seed))
            if output is not None:
                found.append(tuple(dict.fromkeys(coverage + engine + order + seeds[seed] + output)))
    return min(found, key=len, default=None)


def _results(actual: bytes) -> dict[int, Mistakes]:
    """Each result that some way of sending it would turn into `actual`."""
    mirrored = actual.translate(_MIRROR)
    sent: list[tuple[Mistakes, bytes]] = [
        ((), actual),
        ((BYTES_REVERSED,), actual[::-1]),
        ((BITS_REFLECTED,), mirrored),  # within each byte
        ((BITS_REFLECTED,), mirrored[::-1]),  # across the whole register
    ]
    results: dict[int, Mistakes] = {}
    for inversion, flip in (((), 0), ((NOT_INVERTED,), (1 << 8 * len(actual)) - 1)):
        for mistakes, wire in sent:
            results.setdefault(int.from_bytes(wire, "little") ^ flip, mistakes + inversion)
    return results
