"""Data packets for the tests, and the steps that carry them through an Active port."""

import itertools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from ibgold.check.link import rules
from ibgold.dut.features import Feature
from ibgold.endpoint.link.credits import LONGEST_UPDATE_GAP
from ibgold.mad.attributes import (
    Capability,
    SLtoVLMappingTable,
    VLArbitrationTable,
)
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SM_LID
from ibgold.suite.context import LID, TestContext
from ibgold.suite.options import Option
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.headers import BTH, GRH, LRH, MANAGEMENT_VL
from ibgold.wire.link_packet import BLOCK_SIZE

_OVERHEAD = 28  # bytes of LRH, BTH and CRCs, rounded up to a word


def inbound(t: TestContext, size: int = 8, grh: GRH | None = None, **fields: Any) -> Packet:
    lrh, bth = LRH(dlid=LID, slid=SM_LID), BTH(opcode=0x04, dest_qp=0x42)
    return Packet.build(lrh, bth, t.random.randbytes(size), grh=grh).edit(**fields)


def outbound(t: TestContext, size: int = 8, grh: GRH | None = None, **fields: Any) -> Packet:
    return inbound(t, size, grh, dlid=SM_LID, slid=LID, **fields)


def shapes() -> list[tuple[int, GRH | None]]:
    """Every way that a packet can end on a bus of up to 128 bits."""
    return list(itertools.product(range(18), (None, GRH(tclass=5, flow_label=6, hop_lmt=7))))


def mtu(t: TestContext) -> int:
    return 128 << t.info.neighbor_mtu


def vls(t: TestContext) -> range:
    return range(1 << t.scoreboard.operational_vls - 1)


async def activate(t: TestContext) -> None:
    """Go Active, with the SLs dealt out among the VLs where the device can do that."""
    await t.activate()
    if t.port_model.claims(Capability.SL_MAPPING):
        await t.set(SLtoVLMappingTable(vls=tuple(sl % len(vls(t)) for sl in range(16))))
    if t.has(Option.ARBITRATION) and (cap := t.info.vl_arbitration_low_cap):
        t.skip_unless(cap >= len(vls(t)), "its low-priority table cannot name every VL")
        await set_arbitration(t, VLArbitrationTable.LOW, *(vl << 8 | 4 for vl in vls(t)))


async def set_arbitration(t: TestContext, block: int, *entries: int) -> None:
    await t.set(VLArbitrationTable(entries=entries), block | t.port_number)


def vl_of(t: TestContext, sl: int) -> int:
    return sl % len(vls(t)) if t.port_model.claims(Capability.SL_MAPPING) else 0


def send_in(t: TestContext, packets: Sequence[Packet]) -> None:
    if t.has(Feature.LINK_PACKETS):
        t.send_with_credit(*(packet[:-TRAILER_SIZE] for packet in packets))
    else:
        t.send(*(packet.edit(vl=packet[1] >> 4 & len(vls(t)) - 1) for packet in packets))


async def all_sent(t: TestContext) -> None:
    """Credit may come only with the periodic link packets."""
    while left := t.port.backlog:
        t.port.announce()
        moved = await t.within(2 * LONGEST_UPDATE_GAP, lambda: t.port.backlog < left)
        t.expect(
            moved,
            rules.STALLED,
            f"{left} packets have waited for credit for {2 * LONGEST_UPDATE_GAP} ns.",
        )
    await t.settle()


def data_out(t: TestContext) -> list[Packet]:
    return [each for each in t.received if each.vl != MANAGEMENT_VL]


def user_data_out(t: TestContext) -> list[Packet]:
    """Without the PMA's replies."""
    return [each for each in data_out(t) if not each.mad]


def payload_of(size: int) -> int:
    """The most payload in a packet of so many blocks."""
    return BLOCK_SIZE * size - _OVERHEAD


def same_by_sl(t: TestContext, sent: Sequence[bytes], got: Sequence[bytes], where: str) -> None:
    """Order holds within an SL. The VL is the sending port's to set."""

    def by_sl(bodies: Sequence[bytes]) -> list[bytes]:
        return sorted((body[1:] for body in bodies), key=lambda body: body[0] >> 4)

    for wanted, actual in itertools.zip_longest(by_sl(sent), by_sl(got)):
        size = len(wanted or actual) + 1
        fate = (
            "is missing"
            if actual is None
            else "was never sent"
            if wanted is None
            else "differs, or is missing"
        )
        t.expect(
            wanted == actual,
            rules.DATA,
            f"At {where}, a packet of {size} bytes from LRH to pad {fate}.",
        )


async def transfer_and_compare(
    t: TestContext,
    ins: Sequence[Packet] = (),
    outs: Sequence[Packet] = (),
    *,
    meanwhile: Callable[[], Awaitable[object]] | None = None,
) -> None:
    """Send both ways at once, and see that everything arrives as it was sent."""
    for seen in (t.delivered, t.received):
        seen.clear()
    send_in(t, ins)
    t.send_from_user(*(packet[:-TRAILER_SIZE] for packet in outs))
    if meanwhile:
        await meanwhile()
    await all_sent(t)
    watches_in = t.has(Feature.USER_OUT)
    expected_in = len(ins) if watches_in else 0
    is_complete = await t.until(
        lambda: len(t.delivered) >= expected_in and len(user_data_out(t)) >= len(outs)
    )
    if watches_in:
        same_by_sl(t, [packet[:-TRAILER_SIZE] for packet in ins], t.delivered, "the user's port")
    got = user_data_out(t)
    t.expect(
        is_complete or all(source.idle for source in t.backend.sources),
        rules.STALLED,
        "The device has credit, and has stopped sending.",
    )
    same_by_sl(t, [p[:-TRAILER_SIZE] for p in outs], [p[:-TRAILER_SIZE] for p in got], "the cable")
    for packet in got if t.port_model.claims(Capability.SL_MAPPING) else ():
        vl, sl = packet.vl, packet[1] >> 4
        t.expect(
            vl == vl_of(t, sl),
            rules.DATA_VL,
            f"SL{sl} left on VL{vl}, not VL{vl_of(t, sl)}.",
            packet,
        )
