"""The device's side of the CM."""

from ibgold.check.transport import rules
from ibgold.mad import cm
from ibgold.mad.attributes import Attribute
from ibgold.mad.packet import GSI_QP
from ibgold.rdma import QPState
from ibgold.rdma.packet import TransportPacket
from ibgold.suite.context import TestContext
from ibgold.suite.registry import test
from ibgold.suite.stages.transport.connection import Connection, connected, once, table_of


def _message(packet: TransportPacket) -> Attribute | None:
    is_mad = packet.bth.dest_qp == GSI_QP and len(packet.payload) == 256
    return cm.read_message(packet.payload) if is_mad else None


def _needs_cm(t: TestContext) -> None:
    t.skip_unless(table_of(t).service_id is not None, "[transport] has no service_id")


@test("transport")
async def cm_connects_and_disconnects(t: TestContext) -> None:
    _needs_cm(t)
    c = await connected(t)
    c.host.disconnect(c.qp)

    def has_answered() -> bool:
        return any(isinstance(_message(each), cm.DREP) for each in c.cable.seen)

    await t.within(c.patience, has_answered)
    t.expect(has_answered(), rules.CM_NO_REPLY, "No DREP answers the host's DREQ.")


@test("transport")
async def cm_survives_a_lost_message(t: TestContext) -> None:
    """The device gets the host's REQ twice, or its own REQ is lost."""
    _needs_cm(t)
    c = Connection(t)
    c.cable.loses_in = once(lambda packet: isinstance(_message(packet), cm.REQ | cm.REP))
    await c.open()
    replies = {each.pack() for each in map(_message, c.cable.seen) if isinstance(each, cm.REP)}
    if len(replies) > 1:
        c.fail(rules.MISMATCH, "The same REQ came twice, and the two REPs differ.")


@test("transport")
async def cm_rejects_an_unknown_service(t: TestContext) -> None:
    _needs_cm(t)
    table = table_of(t)
    t.skip_unless(not table.connects, "the device sends the REQ")
    c = Connection(t)
    await c.bring_up()
    c.host.connect(c.qp, c.peer, (table.service_id or 0) ^ 0x5A5A)
    with t.unjudged():
        await t.within(c.patience, lambda: c.qp.state is not QPState.INIT)
    message = "The device accepts a REQ for a service ID that is not its own."
    why = "Only a program with a wrong port number sends one."
    t.expect(c.qp.state is not QPState.RTS, rules.MISMATCH, message, only_warn=why)
    t.expect(
        c.qp.error or c.qp.state is QPState.RTS,
        rules.CM_NO_REPLY,
        "No REJ answers a REQ for an unknown service.",
    )
    c.qp.fail("the test is over")
