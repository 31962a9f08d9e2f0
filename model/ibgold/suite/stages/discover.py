"""Stage `discover`: directed-route Get(NodeInfo), and dropping what must be dropped."""

from ibgold.mad.attributes import NodeInfo
from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SPEED_NEGOTIATION, subn_get
from ibgold.suite import corrupt
from ibgold.suite.context import TestContext, test
from ibgold.wire.data_packet import TRAILER_SIZE

GET = subn_get(NodeInfo)
discover = test("discover")


async def drops_each(t: TestContext, corruptions: list[corrupt.Corruption], *attached: str) -> None:
    """`attached` are the attachments at which these checks are the device's own."""
    t.need(
        t.ports.attach in attached,
        f"attached as {t.ports.attach!r}, the device is above that check",
    )
    await t.get(NodeInfo)
    for corruption in corruptions:
        await t.drops(corruption(t.with_tid_and_key(GET)))


@discover
async def get_node_info(t: TestContext) -> None:
    for _ in range(3):
        await t.get(NodeInfo)


@discover
async def reply_follows_the_route(t: TestContext) -> None:
    for hops in (1, 2, 3, 4, 5, 17, 62, 63):
        await t.request_ok(GET, **corrupt.route(hops, t.random))
    await t.request_ok(GET, hop_pointer=0, hop_count=0, initial_path=b"")


@discover
async def reply_has_the_whole_tid(t: TestContext) -> None:
    for tid in (0, (1 << 64) - 1, 0x0123_4567_89AB_CDEF):
        await t.request_ok(GET, tid=tid)


@discover
async def qp0_checks_no_key(t: TestContext) -> None:
    await t.request_ok(GET, p_key=0)
    await t.request_ok(GET, p_key=0x0001, q_key=0xDEAD_BEEF, m_key=0x5A5A)


@discover
async def reserved_bits_are_ignored(t: TestContext) -> None:
    await t.request_ok(GET, psn=0xFF_FFFF, mig_req=1, fecn=1, becn=1, data=b"\xa5" * 64)
    body = bytearray(t.with_tid_and_key(GET)[:-TRAILER_SIZE])
    for at, bits in (
        (1, 0x0C),
        (4, 0xF8),
        (12, 0x3F),
        (16, 0x7F),
        (24, 0xFF),
        (46, 0xFF),
        (70, 0xFF),
    ):
        body[at] |= bits
    await t.request_ok(Packet.seal(bytes(body)))


@discover
async def speed_negotiation_is_dropped(t: TestContext) -> None:
    strange = GET.edit(method=Method.SEND, hop_pointer=0, attribute_id=SPEED_NEGOTIATION, p_key=0)
    await t.get(NodeInfo)
    t.send(*[strange] * 8)
    await t.get(NodeInfo)


@discover
async def bad_vcrc_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_VCRC, "link")


@discover
async def bad_icrc_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_ICRC, "link")


@discover
async def bad_length_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_LENGTH, "link")


@discover
async def second_vcrc_is_dropped(t: TestContext) -> None:
    t.need(t.source.shape.is_exact, "rx has no keep or count, so it cannot show two more bytes")
    await drops_each(t, corrupt.SECOND_VCRC, "link")


@discover
async def bad_link_version_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_VERSION, "link")


@discover
async def bad_end_is_dropped(t: TestContext) -> None:
    t.need(t.pins.has_bad_ends and t.ports.attach == "link", "rx has no `bad` signal")
    await t.get(NodeInfo)
    await t.drops(t.with_tid_and_key(GET), bad=True)


@discover
async def what_is_no_smp_is_dropped(t: TestContext) -> None:
    await drops_each(t, [*corrupt.NOT_SMP, corrupt.edited(vl=0), corrupt.with_grh], "link", "body")


@discover
async def another_class_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_MAD, "link", "body", "mad")


@discover
async def a_route_that_ends_elsewhere_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_ROUTE, "link", "body", "mad")


@discover
async def a_response_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.NO_REQUEST, "link", "body", "mad")


@discover
async def gaps_in_a_request_change_nothing(t: TestContext) -> None:
    for probability in (0.1, 0.5):
        t.source.hinder(probability)
        await t.get(NodeInfo)


@discover
async def back_pressure_changes_nothing(t: TestContext) -> None:
    t.need("ready" in t.sink.shape.names, "tx has no ready")
    for probability in (0.1, 0.5, 0.5, 0.8):
        t.sink.hinder(probability)
        await t.get(NodeInfo)


@discover
async def reset_in_mid_packet_leaves_no_trace(t: TestContext) -> None:
    await t.get(NodeInfo)
    beats = len(GET) // (t.lanes.rx.places if t.pins.lanes else t.source.shape.lanes)
    for clocks in (beats // 2, beats + 8, 2 * beats, 3 * beats, beats + 140):
        t.send(t.with_tid_and_key(GET))
        await t.wait(clocks)
        await t.reset()
        await t.get(NodeInfo)
