"""Stage `configure`: the port's states, and what takes it from one to another."""

import itertools

from ibgold.check.sma import rules
from ibgold.dut.features import Feature
from ibgold.endpoint.link.state import DEFER_TIME
from ibgold.mad.attributes import PhysicalState, PortInfo, PortState
from ibgold.mad.requests import subn_get, subn_set
from ibgold.suite.context import TestContext, is_ok
from ibgold.suite.data_path import vls
from ibgold.suite.registry import test
from ibgold.wire.link_packet import LinkPacket, Op

_BRIEF_CLOCKS, _LONG_CLOCKS = 20, 2000
_OP_1_FROM_MEMORY = "No capture has shown that a peer in Init sends Op 1."


@test("configure")
async def every_change_of_state(t: TestContext) -> None:
    await t.learn()
    states = range(PortState.INIT, PortState.ACTIVE + 1)
    for start, wanted in itertools.product(states, (*reversed(states), PortState.DOWN)):
        if t.info.port_state > start:
            await t.begin()
            await t.learn()
        for step in range(t.info.port_state + 1, start + 1):
            await t.set_port(port_state=step)
        await t.try_port(port_state=wanted)


@test("configure", Feature.LINK_PACKETS)
async def an_armed_port_waits_for_a_peer_in_init(t: TestContext) -> None:
    """A manager arms the two ends of a cable one at a time. Here the device is the first."""
    await t.learn()
    t.port_paused = True  # or else it would follow the device to Armed at once
    await t.set_port(port_state=PortState.ARMED)
    t.port_model.tolerated_states[PortState.INIT] = _OP_1_FROM_MEMORY
    t.send(*(LinkPacket.build(op=Op.INIT, vl=vl) for vl in vls(t)))
    t.tell("the port was armed, and its peer still sent Op 1 from Init")
    await t.get(PortInfo)
    t.skip_unless(t.info.port_state == PortState.ARMED, "the port did not stay Armed")
    t.port_paused = False
    t.port.announce()
    await t.set_port(port_state=PortState.ACTIVE)


@test("configure")
async def a_bad_field_does_not_block_a_retrain(t: TestContext) -> None:
    await t.learn()
    await t.set_port(port_state=PortState.ARMED)
    await t.try_port(lid=0, port_physical_state=PhysicalState.POLLING)


@test("configure")
async def a_port_that_is_told_to_poll_comes_back(t: TestContext) -> None:
    """This is what `ibportstate reset` and `ibportstate enable` end with."""
    await t.activate()
    reply = await t.send_request(
        subn_set(t.port_info_with(port_physical_state=PhysicalState.POLLING))
    )
    t.tell("a Set asked for PortPhysicalState 2 (Polling)")
    if reply and is_ok(reply):
        allowed = [
            each for each in (PhysicalState.POLLING, *range(16)) if each != PhysicalState.DISABLED
        ]
        t.expect_field(reply, PortInfo, "port_physical_state", allowed, rules.PORT_STATE)
    await t.port_is_back()
    t.skip_unless(t.info.port_state == PortState.INIT, "it ignores the Set")
    await t.activate()


@test("configure", Feature.LINK_UP)
async def a_port_that_is_disabled_stays_down(t: TestContext) -> None:
    await t.activate()
    await t.send_request(subn_set(t.port_info_with(port_physical_state=PhysicalState.DISABLED)))
    await t.drop_link(_LONG_CLOCKS * t.backend.clock_ns)
    t.tell("a Set asked for PortPhysicalState 3 (Disabled)")
    with t.unjudged():
        reply = await t.send_request(subn_get(PortInfo))
    if reply and is_ok(reply):
        harmless = "Only `ibportstate disable` sends that Set, and iPXE ignores it too."
        t.expect_field(
            reply, PortInfo, "port_state", [PortState.DOWN], rules.PORT_STATE, only_warn=harmless
        )


@test("configure", Feature.ACT_DEFER, Feature.LINK_UP)
async def a_brief_retrain_keeps_the_port_active(t: TestContext) -> None:
    await t.activate()
    await brief_retrain(t)
    await t.get(PortInfo)


async def brief_retrain(t: TestContext) -> None:
    t.skip_unless(t.backend.time_scale.training <= 1000, "ActDefer is too short, as scaled")
    async with t.link_down():
        await t.wait(_BRIEF_CLOCKS)
    await t.wait(64)


@test("configure", Feature.ACT_DEFER, Feature.LINK_UP)
async def only_an_active_port_outlasts_a_retrain(t: TestContext) -> None:
    await t.learn()
    await t.set_port(port_state=PortState.ARMED)
    await lose_link_while_armed(t)
    await t.activate()


async def lose_link_while_armed(t: TestContext) -> None:
    await t.settle()
    t.scoreboard.conversation.link_lost()
    t.port_model.tolerated_states[PortState.ARMED] = "The port may wait longer to go Down."
    await t.drop_link(_LONG_CLOCKS * t.backend.clock_ns)
    await t.port_is_back()
    t.skip_unless(t.info.port_state == PortState.INIT, "the port did not go Down")


@test("configure", Feature.VIRTUAL_TIME, Feature.LINK_UP)
async def a_lost_link_takes_the_port_back_to_init(t: TestContext) -> None:
    await t.activate()
    await t.settle()
    t.scoreboard.conversation.link_lost()
    await t.drop_link(2 * DEFER_TIME // t.backend.time_scale.training)
    await t.port_is_back()
    await t.activate()
