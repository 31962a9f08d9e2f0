"""The device as a requester. It sends what it likes, and the host makes its life hard."""

from ibgold.check.transport import rules
from ibgold.rdma.packet import TransportPacket
from ibgold.report.words import duration
from ibgold.suite.context import TestContext
from ibgold.suite.registry import test
from ibgold.suite.stages.transport.connection import (
    Connection,
    always,
    is_request,
    never,
    once,
    table_of,
)
from ibgold.wire.opcodes import Operation, opcode_of
from ibgold.wire.psn import PSN_MASK, unwrapped
from ibgold.wire.transport import (
    ACK,
    AETH,
    NAK_REMOTE_ACCESS_ERROR,
    NAK_SEQUENCE_ERROR,
    RNR_NAK,
    rnr_wait,
)

_RNR_TIMER = 4  # 40 us


class Requester(Connection):
    def __init__(self, t: TestContext, *, is_reliable: bool = True) -> None:
        table = table_of(t)
        t.skip_unless(table.is_requester, "[transport] has the role responder")
        t.skip_unless(table.service == "RC" or not is_reliable, "UC has no ACK and no retry")
        super().__init__(t)

    @property
    def expected(self) -> int:
        """The PSN that the host waits for, unwrapped."""
        return self.qp.responder.expected

    def requests(self, count: int = 0) -> list[tuple[int, int]]:
        """The time and the unwrapped PSN of each, lost or not, after the first `count` packets."""
        return [
            (time, unwrapped(each.bth.psn, self.expected))
            for time, each in zip(self.cable.times[count:], self.cable.seen[count:], strict=True)
            if is_request(each)
        ]

    async def messages(self, after: str = "") -> None:
        """Wait until the host has executed as many as [transport] promises."""
        wanted = self.table.messages
        awaited = f"message {self.qp.responder.messages + 1} of {wanted}"
        if after:
            awaited = f"the device to go on, after {after}"
        await self.wait(lambda: self.qp.responder.messages >= wanted, rules.RETRY, awaited)

    async def takes_its_acks(self, after: str = "") -> None:
        """One that does not also gets its messages across, and then starts again."""
        done = self.expected
        await self.t.within(self.ack_timeout * 3 // 2)  # an ACK may have been lost
        count = len(self.cable.seen)
        await self.t.within(2 * self.ack_timeout)
        if old := [psn for _, psn in self.requests(count) if psn < done]:
            asked = any(each.bth.ack_req for each in self.cable.seen if is_request(each))
            message = f"PSN {old[0] & PSN_MASK} is sent again, long after the host has "
            message += "acknowledged it." if asked else "got it. No request has set AckReq."
            message += f"\nThat is after {after}." * bool(after)
            self.fail(rules.RETRY if asked else rules.NO_ACK, message)

    async def cut_cable(self) -> int:
        """Lose all requests from the second on, and give the PSN of that one."""
        first = self.expected + (self.table.messages > 1)
        self.cable.loses_in = lambda it: is_request(it) and unwrapped(it.bth.psn, first) >= first
        await self.wait(lambda: self.cable.lost, rules.RETRY, "a request")
        return self.expected

    async def retry_of(self, psn: int, count: int, after: str) -> int:
        """Wait until `psn`, or one before it, is sent again. Gives the time of that."""

        def times() -> list[int]:
            return [time for time, each in self.requests(count) if each <= psn]

        if not await self.t.within(self.patience, times):
            message = f"PSN {psn & PSN_MASK} is not sent again in {duration(self.patience)}."
            self.fail(rules.RETRY, f"{message}\nThat is after {after}.")
        return times()[0]

    def acknowledge(self, psn: int, syndrome: int = ACK) -> TransportPacket:
        aeth = AETH(syndrome=syndrome, msn=self.qp.responder.messages & PSN_MASK)
        return self.qp.settings.packet(opcode_of(Operation.ACKNOWLEDGE), psn, aeth)


async def _requester(t: TestContext) -> Requester:
    await (r := Requester(t)).open()
    return r


@test("transport")
async def requester_sends_valid_messages(t: TestContext) -> None:
    await (r := Requester(t, is_reliable=False)).open()
    await r.messages()
    if r.table.service == "RC":
        await r.takes_its_acks()


@test("transport")
async def requester_goes_back_on_a_nak(t: TestContext) -> None:
    r = await _requester(t)
    # The first packet of a message, and one that is not, if the device has such.
    for is_first in (True, False):
        start = r.expected

        def is_chosen(packet: TransportPacket) -> bool:
            is_later = unwrapped(packet.bth.psn, start) == r.expected > start  # noqa: B023
            return is_request(packet) and is_later and packet.meaning.is_first == is_first  # noqa: B023

        r.cable.loses_in, lost = once(is_chosen), r.cable.lost
        await r.wait(
            lambda: r.cable.lost > lost or r.qp.responder.messages >= r.table.messages,  # noqa: B023
            rules.RETRY,
            "a request",
        )
        if r.cable.lost > lost:
            await _expect_recovery(r)
    r.cable.loses_in = never
    t.skip_unless(r.cable.lost, "it sends too few packets for one to be lost between two others")
    await r.messages("a NAK")
    await r.takes_its_acks("a NAK")


async def _expect_recovery(r: Requester) -> None:
    psn, sent, t = r.expected, len(r.cable.sent), r.t

    def has_naked() -> bool:
        aeths = (each.header(AETH) for each in r.cable.sent[sent:])
        return any(each and each.syndrome == NAK_SEQUENCE_ERROR for each in aeths)

    await t.within(r.patience, lambda: has_naked() or r.expected > psn)
    start, was_told = t.now(), has_naked()
    after = f"a NAK for PSN {psn & PSN_MASK}" if was_told else f"PSN {psn & PSN_MASK} was lost"
    await r.wait(lambda: r.expected > psn, rules.RETRY, f"the device to go back, after {after}")
    t.expect(
        not was_told or t.now() - start < r.ack_timeout // 2,
        rules.RETRY,
        f"After a NAK, it goes back only {duration(t.now() - start)} later, as if by its timer.",
        only_warn="It recovers, but each loss stops the data for a whole timeout.",
    )


@test("transport")
async def requester_retries_when_no_ack_comes(t: TestContext) -> None:
    r = await _requester(t)
    psn = await r.cut_cable()
    await r.retry_of(psn, len(r.cable.seen), "it was lost, with all that followed it")
    # The next retry comes in part, and its ACKs are lost.
    r.cable.loses_in, r.cable.loses_out = never, always
    await r.wait(lambda: r.expected > psn, rules.RETRY, "a second retry")
    await t.within(r.ack_timeout // 4)
    r.cable.loses_out = never
    await r.messages("a timeout")


@test("transport")
async def requester_ignores_a_stray_ack(t: TestContext) -> None:
    r = await _requester(t)
    psn = await r.cut_cable()
    await t.within(r.ack_timeout // 4)
    last, count = max(each for _, each in r.requests()), len(r.cable.seen)
    other = r.acknowledge(last)
    r.inject(other.edit(dest_qp=other.bth.dest_qp ^ 0x40_0000))
    r.inject(r.acknowledge(psn - 1))
    r.inject(r.acknowledge(psn - 200))
    after = "an ACK for another QP, and two ACKs for old PSNs"
    await r.retry_of(psn, count, after)
    r.cable.loses_in = never
    await r.messages(after)
    await r.takes_its_acks(after)


@test("transport")
async def requester_waits_after_an_rnr_nak(t: TestContext) -> None:
    r, refused = await _requester(t), list[tuple[int, int]]()
    r.qp.settings.rnr_timer = _RNR_TIMER

    def turn_down(packet: TransportPacket, needs_buffer: bool) -> int | None:
        if refused or not needs_buffer:
            return None
        refused.append((t.now(), r.expected))
        return RNR_NAK

    r.cable.turns_down = turn_down
    await r.wait(
        lambda: refused or r.qp.responder.messages >= r.table.messages, rules.RETRY, "a request"
    )
    t.skip_unless(refused, "it sends nothing that needs a receive buffer")
    (start, psn), wait = refused[0], rnr_wait(RNR_NAK | _RNR_TIMER)
    r.patience += wait
    again = await r.retry_of(psn, len(r.cable.seen), "an RNR NAK")
    t.expect(
        again - start >= wait,
        rules.RETRY,
        f"An RNR NAK asks for a wait of {duration(wait)}, and it waits {duration(again - start)}.",
        only_warn="The responder only has to refuse it again.",
    )
    await r.messages("an RNR NAK")


@test("transport")
async def requester_stops_after_a_fatal_nak(t: TestContext) -> None:
    r = await _requester(t)
    psn = await r.cut_cable()
    r.inject(r.acknowledge(psn, NAK_REMOTE_ACCESS_ERROR))
    await t.within(r.ack_timeout // 2)
    count = len(r.cable.seen)
    await t.within(2 * r.ack_timeout)
    t.forget_connections()
    t.expect(
        not r.requests(count),
        rules.RETRY,
        "It goes on sending after a NAK for a remote access error.",
        only_warn="The responder drops all of it, and nobody is told why no data arrives.",
    )


@test("transport")
async def random_faults_against_the_requester(t: TestContext) -> None:
    r = await _requester(t)
    r.cable.lose = r.cable.duplicate = r.cable.reorder = r.cable.nak = r.cable.rnr = 0.05
    await r.messages("lost, repeated and reordered packets")
    r.cable.lose = r.cable.duplicate = r.cable.reorder = r.cable.nak = r.cable.rnr = 0
