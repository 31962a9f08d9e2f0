"""Stage `discover`: directed-route Get(NodeInfo), and dropping what must be dropped."""

from ibgold.dut.features import Feature
from ibgold.mad.attributes import NodeInfo
from ibgold.mad.datagram import Method
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SPEED_NEGOTIATION, subn_get
from ibgold.suite import corrupt
from ibgold.suite.context import TestContext
from ibgold.suite.registry import test
from ibgold.wire.data_packet import TRAILER_SIZE

GET = subn_get(NodeInfo)


async def drops_each(t: TestContext, corruptions: list[corrupt.Corruption]) -> None:
    await t.get(NodeInfo)
    for corruption in corruptions:
        await t.drops(corruption(t.with_tid_and_key(GET)))


@test("discover")
async def get_node_info(t: TestContext) -> None:
    for _ in range(3):
        await t.get(NodeInfo)


@test("discover")
async def reply_follows_the_route(t: TestContext) -> None:
    for hops in (1, 2, 3, 4, 5, 17, 62, 63):
        await t.request_ok(GET, **corrupt.route(hops, t.random))
    await t.send_request(GET, hop_pointer=0, hop_count=0, initial_path=b"")


@test("discover")
async def reply_has_the_whole_tid(t: TestContext) -> None:
    for tid in ((1 << 64) - 1, 0x0123_4567_89AB_CDEF):
        await t.request_ok(GET, tid=tid)
    await t.send_request(GET, tid=0)


@test("discover")
async def qp0_checks_no_key(t: TestContext) -> None:
    await t.request_ok(GET, p_key=0)
    await t.request_ok(GET, p_key=0x0001, q_key=0xDEAD_BEEF, m_key=0x5A5A)


@test("discover")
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


@test("discover")
async def speed_negotiation_is_dropped(t: TestContext) -> None:
    strange = GET.edit(method=Method.SEND, hop_pointer=0, attribute_id=SPEED_NEGOTIATION, p_key=0)
    await t.get(NodeInfo)
    t.send(*[strange] * 8)
    await t.get(NodeInfo)


@test("discover", Feature.CRCS)
async def bad_vcrc_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_VCRC)


@test("discover", Feature.CRCS)
async def bad_icrc_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_ICRC)


@test("discover", Feature.PACKET_END)
async def bad_length_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_LENGTH)


@test("discover", Feature.EXACT_LENGTH)
async def second_vcrc_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.SECOND_VCRC)


@test("discover", Feature.CRCS)
async def bad_link_version_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_VERSION)


@test("discover", Feature.BAD_END)
async def bad_end_is_dropped(t: TestContext) -> None:
    await t.get(NodeInfo)
    await t.drops(t.with_tid_and_key(GET), bad=True)


@test("discover", Feature.LRH)
async def what_is_no_smp_is_dropped(t: TestContext) -> None:
    await drops_each(t, [*corrupt.NOT_SMP, corrupt.edited(vl=0), corrupt.with_grh])


@test("discover")
async def another_class_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_MAD)


@test("discover")
async def a_route_that_ends_elsewhere_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.BAD_ROUTE)


@test("discover")
async def a_response_is_dropped(t: TestContext) -> None:
    await drops_each(t, corrupt.NO_REQUEST)


@test("discover")
async def a_burst_of_requests_gets_whole_replies(t: TestContext) -> None:
    """OpenSM keeps four SMPs outstanding. VL15 may drop some, and must not mix them up."""
    await t.get(NodeInfo)
    for count in (4, 9):
        routes = (corrupt.route(t.random.randint(1, 8), t.random) for _ in range(count))
        t.send(*(t.with_tid_and_key(GET, **route) for route in routes))
        t.tell(f"{count} requests came with no gap between them")
        await t.get(NodeInfo)


@test("discover", Feature.TX_READY)
async def replies_that_must_wait_stay_whole(t: TestContext) -> None:
    await t.get(NodeInfo)
    await t.burst_while_stalled(*[GET] * 9)
    await t.get(NodeInfo)


@test("discover", Feature.PINS)
async def gaps_in_a_request_change_nothing(t: TestContext) -> None:
    for probability in (0.1, 0.5):
        t.source.throttle(probability)
        t.tell(f"valid was low in {probability:.0%} of the request's clocks")
        await t.get(NodeInfo)


@test("discover", Feature.PINS, Feature.TX_READY)
async def back_pressure_changes_nothing(t: TestContext) -> None:
    for probability in (0.1, 0.5, 0.5, 0.8):
        t.sink.throttle(probability)
        t.tell(f"ready was low in {probability:.0%} of the clocks")
        await t.get(NodeInfo)


@test("discover", Feature.PINS)
async def reset_in_mid_packet_leaves_no_trace(t: TestContext) -> None:
    await t.get(NodeInfo)
    beats = t.backend.clocks_for(len(GET))
    for clocks in (beats // 2, beats + 8, 2 * beats, 3 * beats, beats + 140):
        t.send(t.with_tid_and_key(GET))
        await t.wait(clocks)
        await t.reset()
        t.tell(f"a reset came {clocks} clocks after a request began")
        await t.get(NodeInfo)
